"""Runaways in which a second predictor becomes a step, which no climb from an ordinary start can see.

A formula for the chance of an extra zero can be made ever steeper, until the rows beyond a plane are
certain to be 0 and the others have no extra zeros. That needs only that no count beyond the plane is
above 0, as when the row with the largest covariate happens to be a zero.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.estimate.finding import Finding
from thetahat.likelihood.regression.links import IDENTITY
from thetahat.likelihood.regression.objective import Objective
from thetahat.likelihood.regression.surface import Regression
from thetahat.solve.newton import Ascent, climb

# A predictor this far out has taken its parameter to the end of its range.
_FAR = 30.0
_WIDEST, _MOST_FACED, _MOST_TRIED, _MOST_SEEDS = 30, 20, 60, 6
# Near a step that is this much lower than a peak, there may be a higher peak.
_CONTENDING = 3.0
# The spreads over the rows of the predictors that lead towards a step.
_STEEPNESS = (3.0, 12.0)


class Step(NamedTuple):
    predictor: int
    value: float
    """The log-likelihood that the step tends to."""
    course: Floats
    """The direction in which the predictor's coordinates run."""
    rows: Any
    """True for the rows that it makes certain."""
    starts: list[Floats]
    """Points on the way, near which a peak may be higher still."""


def steps_near(surface: Regression, finding: Finding) -> Iterator[Step]:
    """The steps that may be about as high as a finding, or higher."""
    task, point = surface.task, np.array(finding.ascent.point, float)
    if not task.family.discrete or surface.penalty is not None or task.whole is not None:
        return
    for a, part in enumerate(surface.parts[1:], 1):
        is_open = np.isinf([surface.low[part], surface.high[part]]).all()
        if is_open and 1 < part.stop - part.start <= _WIDEST and task.predictors[a].link is not IDENTITY:
            yield from _steps_of(surface, a, point, finding.value)


def _steps_of(surface: Regression, a: int, point: Floats, height: float) -> Iterator[Step]:
    # With plenty of extra zeros, a few of the rows show that no step can make up for doing without them.
    if (coarse := surface.coarser()) and not _Stepping(coarse, a, point).may_reach(coarse.objective(point)[0]):
        return
    if (stepping := _Stepping(surface, a, point)).may_reach(height):
        yield from stepping.steps(height - _CONTENDING)


class _Stepping:
    """The likelihood with one predictor at an end of its range on every row."""

    def __init__(self, surface: Regression, a: int, point: Floats) -> None:
        self.surface, self.a, self.point, self.part = surface, a, point, surface.parts[a]
        ends = {sign: self._values(sign * _FAR) for sign in (1.0, -1.0)}
        self.sign = sign = min(ends, key=lambda sign: np.nan_to_num(ends[sign].sum(), nan=-np.inf))
        """The end at which some rows are certain, and the others impossible."""
        self.is_certain, self.gains = ends[sign] > -1e-6 * surface.task.row_weights, ends[sign] - ends[-sign]
        matrix = surface.linears[a].matrix
        self.design = np.vstack([block.plain() @ np.eye(matrix.width) for block in matrix.blocks])

    def _by_row(self, point: Floats, far: Floats, index: int) -> Floats:
        loglik = self.surface.loglik
        etas = loglik.etas(index, point)
        etas[self.a] = far[loglik.spans[index]]
        return loglik.weighted(index, loglik.evaluator(point)(index, etas))

    def _values(self, far: float) -> Floats:
        etas = np.full(len(self.surface.task.sample), far)
        return np.concatenate(self.surface.loglik.over_blocks(lambda i: self._by_row(self.point, etas, i)[0], list))

    def _climb(self, rows: Any, steps: int) -> Ascent:
        """Up the other coordinates, with these rows certain and the rest at the other end."""
        loglik, far = self.surface.loglik, np.where(rows, self.sign * _FAR, -self.sign * _FAR)
        low, high = np.array(self.surface.low), np.array(self.surface.high)
        low[self.part] = high[self.part] = self.point[self.part]
        objective = Objective(lambda at: loglik.over_blocks(lambda i: loglik.assemble(i, self._by_row(at, far, i))))
        return climb(objective, self.point.tolist(), low.tolist(), high.tolist(), self.surface.rows, steps)

    def _hope(self, rows: Any) -> float:
        """A generous bound on where that climb ends: one step, and four times what Newton's method still offers."""
        ascent, size = self._climb(rows, 1), len(self.point)
        jet, rest = np.array(ascent.jet), np.delete(np.arange(size), self.part)
        slope, curvature = jet[1 + rest], -jet[1 + size :].reshape(size, size)[rest][:, rest]
        try:
            return float(jet[0] + 2 * np.sum(np.linalg.solve(np.linalg.cholesky(curvature), slope) ** 2))
        except np.linalg.LinAlgError:
            return np.inf

    @cached_property
    def _outermost(self) -> tuple[Any, Floats]:
        """The rows that can be certain, from the farthest inwards, and a direction outwards through each."""
        others, rows = self.design[~self.is_certain], np.flatnonzero(self.is_certain)
        spread = others.T @ others / len(others) + 1e-6 * np.eye(others.shape[1])
        outwards = self.design[rows] @ np.linalg.inv(spread)
        order = np.argsort(-(outwards * self.design[rows]).sum(1))
        return rows[order], outwards[order]

    def may_reach(self, height: float) -> bool:
        """Judged by planes that face the farthest rows. Tilting one may gain as much again for each term."""
        if self.is_certain.all() or not self.is_certain.any():
            return False
        rows, outwards = (self._outermost[0], self._outermost[1][:_MOST_FACED])
        brinks = (outwards @ self.design[~self.is_certain].T).max(1, keepdims=True)
        gain = ((outwards @ self.design[rows].T > brinks) @ self.gains[rows]).max()
        most = min(self.design.shape[1] * (gain + _CONTENDING), self.gains[rows].sum() + _CONTENDING)
        return not self._hope(np.zeros(len(self.design), bool)) + most < height

    def steps(self, floor: float) -> Iterator[Step]:
        misses = 0
        for course in _planes(self.design, self.design[~self.is_certain], self._outermost[0], self.gains):
            sides = self.design @ course
            if (hope := self._hope(rows := sides > 0)) > floor and (top := self._climb(rows, 200)).value > floor:
                starts = np.array([top.point] * len(_STEEPNESS), float)
                starts[:, self.part] = np.outer(_STEEPNESS, self.sign * course / sides.std())
                yield Step(self.a, top.value, self.sign * course, rows, list(starts))
            # The most promising come first, so two that would fall short with twice their gain end the search.
            if (misses := misses + (hope + self.gains[rows].sum() < floor)) == 2:
                return


def _planes(design: Floats, others: Floats, eligible: Any, gains: Floats) -> Iterator[Floats]:
    """Directions that are negative on the other rows, and positive on as much gain as can be added row by row."""
    outside = _outside(design, others, eligible)
    seeds = outside = outside[np.argsort(-gains[outside])]
    for _ in range(min(_MOST_SEEDS, len(outside))):
        chosen, course = list[int](), np.zeros(design.shape[1])
        for row in [*seeds[:1], *outside] if len(seeds) else ():
            wider = course if design[row] @ course > 1 - 1e-6 else _separating(design[[*chosen, row]], others)
            if wider is not None:
                chosen, course = [*chosen, row], wider
        seeds = seeds[1:][~np.isin(seeds[1:], chosen)]
        if chosen:
            yield course


def _outside(design: Floats, others: Floats, rows: Any) -> Any:
    """Those of the first rows that are no combination of the others with weights of 0 or more."""
    found = []
    for _ in range(_MOST_TRIED):
        if not len(rows):
            break
        weights, distance = scipy.optimize.nnls(others.T, design[rows[0]])
        first, rows = rows[0], rows[1:]
        if distance > 1e-7:
            found.append(first)
        elif weights.any():
            # The few rows that enclose this one usually enclose most of the rest too.
            corners, rest = others[weights > 0], design[rows]
            shares = rest @ np.linalg.pinv(corners)
            rows = rows[(shares.min(1) < -1e-9) | (np.abs(shares @ corners - rest).max(1) > 1e-9)]
    return np.array(found, np.intp)


def _separating(above: Floats, below: Floats) -> Any:
    """The shortest direction that is at least 1 on some rows and at most -1 on others, or None if there is none.

    This is least distance programming (Lawson and Hanson 1974).
    """
    system = np.vstack([np.vstack([above, -below]).T, np.ones(len(above) + len(below))])
    target = np.eye(len(system))[-1]
    weights, distance = scipy.optimize.nnls(system, target)
    course = (system @ weights)[:-1] / distance**2
    return course if distance > 1e-7 and (above @ course).min() > 0 > (below @ course).max() else None
