"""The search for the highest peak of a surface whose shape nobody has declared.

After the first climb, the value is looked at along each coordinate through the peak. Any other
rise on those lines is climbed, and new peaks are looked out from in turn.
"""

from collections.abc import Iterator

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.rough import ascend_warily, settled
from thetahat.estimate.search import _blind_starts, _distinct, _ranked
from thetahat.estimate.slices import moved, tolerance
from thetahat.likelihood.function.call import roaming
from thetahat.likelihood.function.objective import value_of, values_of
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Stop

_LOOKOUTS = 8
_CLIMBS_A_LOOKOUT = 4
_SCATTERED = 8
_FINEST_LINE = 16_384
_LINE_WORK = 4e7
_SHIFTS = np.array([-7.0, -2.0, -1.1, -0.45, 0.4, 1.6, 6.0])
# Uneven, so that no regular ripple can hide between them.
_SHARES = np.array([0.01, 0.09, 0.21, 0.3, 0.43, 0.52, 0.66, 0.77, 0.86, 0.99])


def _line(surface: Surface, point: Point, index: int, dense: bool) -> Floats:
    low, high, x = surface.low[index], surface.high[index], point[index]
    coordinate = surface.coordinates[index]
    if high - low < np.inf:
        if coordinate.domain.whole and high - low <= 1000:
            return np.arange(low, high + 1)
        positions = low + (high - low) * _SHARES
    else:
        positions = np.clip(x + _SHIFTS * (0.7 if coordinate.logarithmic else max(abs(x), 1.0)), low, high)
    positions = np.array(sorted({x, *positions.tolist()}))
    if dense:
        positions = np.sort(np.concatenate([positions, positions[:-1] + np.diff(positions) * 0.382]))
    return np.unique(positions.round()) if coordinate.domain.whole else positions


def _full_turn(surface: Surface, peak: Finding, index: int) -> float | None:
    """A full turn in the coordinate's units, if it is an angle that is free to go round."""
    coordinate, point = surface.coordinates[index], peak.ascent.point
    if coordinate.logarithmic or surface.low[index] > -np.inf or surface.high[index] < np.inf:
        return None
    turn = float(coordinate.position(2 * np.pi))
    tie = tolerance(surface, peak.value)

    def drop(turns: float) -> float:
        return peak.value - value_of(surface.objective, moved(point, index, point[index] + turns * turn))

    is_angle = abs(drop(1.0)) < tie and abs(drop(0.3) - drop(-0.7)) < tie < drop(0.3)
    return turn if is_angle else None


def _rises(surface: Surface, peak: Finding, index: int, turn: float | None = None) -> Iterator[tuple[float, Point]]:
    """The tops of other rises along one coordinate. A rippled line is refined until each ripple shows."""
    point = peak.ascent.point

    def heights_at(positions: Floats) -> Floats:
        points = np.repeat(np.array(point)[:, None], len(positions), axis=1)
        points[index] = positions
        return values_of(surface.objective, points)

    positions = _line(surface, point, index, surface.rows <= 200 and len(point) <= 2)
    if turn:
        positions = point[index] + turn * np.arange(-5, 6) / 11
    heights = np.full(len(positions), peak.value)
    others = positions != point[index]
    heights[others] = heights_at(positions[others])
    finest, margin = min(_FINEST_LINE, _LINE_WORK / surface.rows), 1e3 * tolerance(surface, peak.value)
    while True:
        # An end of the line is a top only if it beats the peak, since a plateau often lies beyond.
        padded = np.concatenate([[max(peak.value, heights[1 % len(heights)])], heights, [peak.value]])
        tops = np.flatnonzero(
            (heights >= np.maximum(padded[:-2], padded[2:]))
            & (heights > np.minimum(padded[:-2], padded[2:]) + margin)
            & (positions != point[index])
        )
        if 16 * len(tops) < len(positions) or 2 * len(positions) > finest or surface.coordinates[index].domain.whole:
            break
        between = positions[:-1] + np.diff(positions) * np.random.default_rng(0).uniform(0.4, 0.6, len(positions) - 1)
        slots = np.arange(1, len(positions))
        positions, heights = np.insert(positions, slots, between), np.insert(heights, slots, heights_at(between))
    return ((float(heights[top]), moved(point, index, positions[top])) for top in tops)


def scattered(surface: Surface, origin: Point, count: int, rng: np.random.Generator) -> list[Point]:
    """Starts spread over each coordinate's range, or around the origin where the range has no end."""
    columns = []
    for coordinate, x, low, high in zip(surface.coordinates, origin, surface.low, surface.high, strict=True):
        shares = (rng.permutation(count) + rng.random(count)) / max(count, 1)
        if high - low < np.inf:
            columns.append(low + (high - low) * shares)
        else:
            reach = 1.0 if coordinate.logarithmic else max(abs(x), 1.0)
            column = x + reach * np.sinh(4.5 * (shares - 0.5))
            columns.append(np.where(column < low, 2 * low - column, np.where(column > high, 2 * high - column, column)))
    return list(np.transpose(columns).tolist())


def _is_spike(finding: Finding, surface: Surface, origin: Point) -> bool:
    """Whether the value shoots up while no parameter grows large, as when a component collapses on a row."""
    if finding.kind is not Kind.RUNAWAY or finding.ascent.stop == Stop.FLAT:
        return finding.kind is Kind.UNRESOLVED
    moves = zip(surface.coordinates, origin, finding.ascent.point, strict=True)
    return not any(x - x0 > 14 if c.logarithmic else abs(x) > 1e6 * (1 + abs(x0)) for c, x0, x in moves)


class _Expedition:
    def __init__(self, surface: Surface, origin: Point, first: Finding) -> None:
        self.surface, self.origin, self.findings = surface, origin, [first]
        self.set_aside: list[Finding] = []
        self._patience = 6
        self._turns: dict[int, float | None] = {}

    @property
    def peaks(self) -> list[Finding]:
        return sorted((f for f in self.findings if f.is_attained), key=lambda finding: -finding.value)

    def climb_from(self, start: Point) -> None:
        surface, peaks = self.surface, self.peaks
        finding = ascend_warily(surface, start)
        for index, turn in self._turns.items():
            if turn and peaks:
                x, anchor = finding.ascent.point[index], peaks[0].ascent.point[index]
                nearest = anchor if finding.value < peaks[0].value + 1e-6 else self.origin[index]
                finding.ascent.point = moved(finding.ascent.point, index, x - turn * np.round((x - nearest) / turn))
        best = peaks[0].value if peaks else -np.inf
        margin = tolerance(surface, finding.value) + 10 * getattr(surface.objective, "grain", 0.0)
        if finding.kind is Kind.UNRESOLVED:
            is_news = finding.value > best + margin or (finding.value > best - margin and peaks[0].kind is Kind.PEAK)
            if not (finding.value > -np.inf and is_news and self._patience) or (
                peaks and len(_distinct([peaks[0], finding])) == 1
            ):
                return
            self._patience -= 1
            finding = settled(surface, finding, self.origin)
        is_spike = _is_spike(finding, surface, self.origin)
        (self.set_aside if is_spike else self.findings).append(finding)

    def _seen_from(self, peak: Finding, index: int) -> list[tuple[float, Point]]:
        """The rises along a coordinate. Those that are whole turns of an angle away are the same peak."""
        if index not in self._turns:
            self._turns[index] = _full_turn(self.surface, peak, index)
        return list(_rises(self.surface, peak, index, self._turns.get(index)))

    def look_out(self) -> bool:
        """Climb the rises to be seen from each of the highest peaks. True if other peaks turned up."""
        visited: list[Finding] = []
        while len(visited) < _LOOKOUTS:
            peaks = self.peaks
            highest = [p for p in peaks if p.value > peaks[0].value - tolerance(self.surface, p.value)]
            fresh = _distinct(visited + highest)[len(visited) :]
            if not fresh or (visited and fresh[0].kind is not Kind.PEAK and fresh[0].value < visited[-1].value + 1e-6):
                break
            visited.append(fresh[0])
            rises = [rise for index in range(len(self.origin)) for rise in self._seen_from(fresh[0], index)]
            for _, start in sorted(rises, reverse=True)[:_CLIMBS_A_LOOKOUT]:
                self.climb_from(start)
        return len(_distinct(self.peaks)) > 1


def explore(surface: Surface, first: Finding, origin: Point, starts: int | None, seed: int) -> list[Finding]:
    """The findings, the deciding one first, and last any higher places at which no maximum was found."""
    if starts == 1 or not len(origin):
        return [first]
    expedition, rng = _Expedition(surface, origin, first), np.random.default_rng(seed)
    with roaming():
        if not first.is_attained:
            for start in _blind_starts(surface, origin):
                expedition.climb_from(start)
        if expedition.look_out() or starts or not first.is_attained:
            for start in scattered(surface, origin, starts - 1 if starts else _SCATTERED, rng):
                expedition.climb_from(start)
            expedition.look_out()
        findings = [f for f in expedition.findings if f.kind is not Kind.UNRESOLVED] or [first]
        ranked = _ranked(surface, findings, origin)
    higher = [f for f in (first, *expedition.set_aside) if f.value > ranked[0].value + 1e-3]
    return ranked + higher
