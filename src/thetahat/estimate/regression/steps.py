"""Runaways in which a second predictor becomes a step, which no climb from an ordinary start can see.

A formula for the chance of an extra zero can be made ever steeper, until the rows beyond a plane are
certain to be 0 and the others have no extra zeros. That needs only that no count beyond the plane is
above 0, as when the row with the largest covariate happens to be a zero.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.estimate.finding import Finding
from thetahat.likelihood.regression.links import IDENTITY
from thetahat.likelihood.regression.objective import Objective
from thetahat.likelihood.regression.surface import Regression
from thetahat.solve.newton import climb

# A predictor this far out has taken its parameter to the end of its range.
_FAR = 30.0
_WIDEST, _MOST_TRIED, _MOST_SEEDS = 30, 60, 6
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
            yield from _Stepping(surface, a, point).steps(finding.value)


class _Stepping:
    """The likelihood with one predictor at an end of its range on every row."""

    def __init__(self, surface: Regression, a: int, point: Floats) -> None:
        self.surface, self.a, self.point, self.part = surface, a, point, surface.parts[a]

    def _by_row(self, point: Floats, far: Floats, index: int) -> Floats:
        loglik = self.surface.loglik
        etas = loglik.etas(index, point)
        etas[self.a] = far[loglik.spans[index]]
        return loglik.weighted(index, loglik.evaluator(point)(index, etas))

    def _values(self, far: float) -> Floats:
        etas = np.full(len(self.surface.task.sample), far)
        return np.concatenate(self.surface.loglik.over_blocks(lambda i: self._by_row(self.point, etas, i)[0], list))

    def _jet(self, point: Floats, far: Floats) -> Any:
        loglik = self.surface.loglik
        return loglik.over_blocks(lambda i: loglik.assemble(i, self._by_row(point, far, i)))

    def _hope(self, far: Floats) -> float:
        """A generous bound on the value once the other coordinates have moved: four times Newton's gain."""
        jet, size = self._jet(self.point, far), len(self.point)
        rest = np.delete(np.arange(size), self.part)
        slope, curvature = jet[1 + rest], -jet[1 + size :].reshape(size, size)[np.ix_(rest, rest)]
        try:
            return float(jet[0] + 2 * np.sum(np.linalg.solve(np.linalg.cholesky(curvature), slope) ** 2))
        except np.linalg.LinAlgError:
            return np.inf

    def steps(self, height: float) -> Iterator[Step]:
        surface, part, floor = self.surface, self.part, height - 3.0
        ends = {sign: self._values(sign * _FAR) for sign in (1.0, -1.0)}
        sign = min(ends, key=lambda sign: np.nan_to_num(ends[sign].sum(), nan=-np.inf))
        is_certain, gains = ends[sign] > -1e-6 * surface.task.row_weights, ends[sign] - ends[-sign]
        if is_certain.all() or not is_certain.any():
            return
        most = np.sort(gains[is_certain])[-_MOST_TRIED:].sum()
        if self._hope(np.full(len(gains), -sign * _FAR)) + most < floor:
            return
        matrix = surface.linears[self.a].matrix
        design = np.vstack([block.plain() @ np.eye(matrix.width) for block in matrix.blocks])
        for course in _planes(design, is_certain, gains):
            sides = design @ course
            far = np.where(rows := sides > 0, sign * _FAR, -sign * _FAR)
            if self._hope(far) < floor:
                continue
            low, high = np.array(surface.low), np.array(surface.high)
            low[part] = high[part] = self.point[part]
            objective = Objective(lambda point, far=far: self._jet(point, far))  # type: ignore[misc]
            top = climb(objective, self.point.tolist(), low.tolist(), high.tolist(), surface.rows)
            if top.value > floor:
                starts = np.array([top.point] * len(_STEEPNESS), float)
                starts[:, part] = np.outer(_STEEPNESS, sign * course / sides.std())
                yield Step(self.a, top.value, sign * course, rows, list(starts))


def _planes(design: Floats, is_eligible: Any, gains: Floats) -> Iterator[Floats]:
    """Directions that are positive on eligible rows alone, and on as much gain as can be added row by row."""
    others = design[~is_eligible]
    eligible = np.flatnonzero(is_eligible)
    spread = np.linalg.pinv(others.T @ others / len(others) + 1e-6 * np.eye(design.shape[1]), hermitian=True)
    eligible = eligible[np.argsort(-(design[eligible] @ spread * design[eligible]).sum(1))]
    outside = _outside(design, others, eligible)
    outside = outside[np.argsort(-gains[outside])]
    seeds = outside
    for _ in range(_MOST_SEEDS):
        if not len(seeds):
            return
        chosen, course = seeds[:1], _separating(design[seeds[:1]], others)
        if course is None:
            seeds = seeds[1:]
            continue
        for row in outside:
            trial = np.append(chosen, row)
            wider = course if design[row] @ course >= 1 else _separating(design[trial], others)
            if wider is not None:
                chosen, course = trial, wider
        seeds = seeds[~np.isin(seeds, chosen)]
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
