"""The highest vertex of a regression with corners, where truncation or a formula for the spread gives many peaks.

Either bends the likelihood upwards between the corners. So each line on which all but one of a vertex's
rows stay fitted is followed across its dips, and that one row is exchanged for the best.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.slices import climb_holding, tolerance
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.surface import Point
from thetahat.solve.newton import Ascent, Stop

# How many vertices along a line are tried on each side, counted from the nearest.
_PLACES = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 32, 48, 96])
# Rows times the square of the terms, times the starts. In a large sample the peaks are close and nearly equal.
_MOST_WORK = 500_000
_MOST_EXCHANGES = 30

Rows = tuple[int, ...]


def highest_vertex(surface: Regression, starts: list[Point]) -> Ascent | None:
    """The best that exchanges reach from these points and from resistant fits, if the problem is small enough."""
    matrix, offset = surface.linears[0]
    allowed, response = _MOST_WORK // max(matrix.rows * matrix.width**2, 1), surface.starts.response
    if response is None or not (allowed and matrix.width):
        return None
    walk = _Walk(surface, matrix.take(np.arange(matrix.rows)).toarray(), response - (0.0 if offset is None else offset))
    starts = [*starts, *([*position, *starts[0][matrix.width :]] for position in surface.starts.resistant())]
    tops = [top for top in map(walk.upwards, starts[:allowed]) if top and top.value > -np.inf]
    return max(tops, key=lambda top: top.value, default=None)


class _Walk:
    def __init__(self, surface: Regression, design: Floats, response: Floats) -> None:
        self._surface, self._design, self._response, self._width = surface, design, response, design.shape[1]
        self._tried: set[Rows] = set()

    def upwards(self, start: Point) -> Ascent | None:
        """The vertex at which exchanges stop gaining. Those that an earlier walk has left are not searched again."""
        rows = self._nearest_rows(np.array(start[: self._width], float))
        if len(rows) < self._width:
            return None
        top = self._settled(rows, start)
        for _ in range(_MOST_EXCHANGES):
            if rows in self._tried:
                break
            self._tried.add(rows)
            likely = sorted(self._neighbours(rows), key=lambda each: -self._hope(each, top.point))[:3]
            best = max(((self._settled(each, top.point), each) for each in likely), key=_height, default=(top, rows))
            if best[0].value > top.value + tolerance(self._surface, top.value):
                top, rows = best
        return top

    def _nearest_rows(self, position: Floats) -> Rows:
        """Independent rows, as many as there are terms, that are most nearly fitted."""
        order = np.abs(self._response - self._design @ position).argsort()
        left, rows = self._design[order], list[int]()
        while len(rows) < self._width and (lengths := np.linalg.norm(left, axis=1)).max() > 1e-6:
            first = int((lengths > 1e-6).argmax())
            left = left - np.outer(left @ left[first], left[first] / lengths[first] ** 2)
            rows.append(int(order[first]))
        return tuple(sorted(rows))

    def _neighbours(self, rows: Rows) -> list[Rows]:
        inverse, found = np.linalg.inv(self._design[list(rows)]), []
        misses = self._response - self._design @ inverse @ self._response[list(rows)]
        for k, rates in enumerate((self._design @ inverse).T):
            crossed = np.setdiff1d(np.flatnonzero(np.abs(rates) > 1e-8), rows)
            places, firsts = np.unique((misses[crossed] / rates[crossed]).round(12), return_index=True)
            chosen = np.searchsorted(places, 0.0) + np.append(_PLACES, -1 - _PLACES)
            for row in crossed[firsts[chosen[(chosen >= 0) & (chosen < len(places))]]].tolist():
                found.append(tuple(sorted([*rows[:k], row, *rows[k + 1 :]])))
        return found

    def _point(self, rows: Rows, others: Point) -> Point:
        width, position = self._width, np.linalg.solve(self._design[list(rows)], self._response[list(rows)])
        return [*position.clip(self._surface.low[:width], self._surface.high[:width]).tolist(), *others[width:]]

    def _hope(self, rows: Rows, others: Point) -> float:
        """The value at a vertex, with what one Newton step in the other coordinates promises."""
        size, width = len(others), self._width
        jet = np.asarray(self._surface.objective(self._point(rows, others)))
        slope, gain = jet[1 + width : 1 + size], 0.0
        with suppress(np.linalg.LinAlgError):
            gain = slope @ np.linalg.solve(-jet[1 + size :].reshape(size, size)[width:, width:], slope) / 2
        return float(np.nan_to_num(jet[0] + max(gain, 0.0), nan=-np.inf))

    def _settled(self, rows: Rows, others: Point) -> Ascent:
        point = self._point(rows, others)
        ascent = climb_holding(self._surface, point, dict(enumerate(point[: self._width])))
        # A spread can collapse on the rows that are fitted exactly, which is no peak.
        return ascent if ascent.stop == Stop.CONVERGED else replace(ascent, value=-np.inf)


def _height(pair: tuple[Ascent, Rows]) -> float:
    return float(pair[0].value)
