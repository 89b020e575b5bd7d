"""A result together with the likelihood that it came from, which is rebuilt only when needed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from thetahat.data.partitions.excerpt import Excerpt, require_rows
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.estimate.ascend import ascend
from thetahat.estimate.result import Result, Status
from thetahat.estimate.search import search
from thetahat.estimate.slices import climb_holding
from thetahat.families.mixture_law import Blend
from thetahat.likelihood.model import Model
from thetahat.likelihood.surface import Point, Surface
from thetahat.likelihood.task import Task
from thetahat.solve.step import inverse_curvature

# Points are evaluated together if there are this many, and the rows are few enough for that to save time.
_LEAST_BATCH, _MOST_BATCHED_ROWS = 5, 2000


@dataclass(frozen=True)
class Peak:
    """The estimate as a place on a surface. Use it with floating-point warnings silenced."""

    surface: Surface
    point: Floats
    top: float
    """The value there, with any penalty."""
    result: Result
    jet: Floats
    """The value, gradient and Hessian there."""

    @property
    def sample(self) -> Sample | None:
        return self.surface.sample if isinstance(self.surface, Model) else None

    @property
    def is_batchable(self) -> bool:
        """Whether many points cost little more than one."""
        return type(self.sample) is Sample and len(self.sample) < _MOST_BATCHED_ROWS

    @property
    def has_copies(self) -> bool:
        """Whether the same peak stands elsewhere too, as a mixture's does with its components renumbered."""
        return isinstance(self.surface, Model) and isinstance(self.surface.chart.solved, Blend)

    def jets_at(self, points: Floats) -> Floats:
        """The value, gradient and Hessian, as a line for each line of `points`."""
        objective = self.surface.objective
        # For rows in partitions, a batch is one pass over them all.
        if isinstance(self.sample, Excerpt) or (self.is_batchable and len(points) >= _LEAST_BATCH):
            return np.asarray(objective.subset(np.zeros(len(points), np.int64))(list(points.T.copy())).T)
        return np.array([objective(point) for point in points.tolist()], dtype=float)

    @cached_property
    def box(self) -> Floats:
        return np.array([self.surface.low, self.surface.high], dtype=float)

    @cached_property
    def maxima(self) -> list[Floats]:
        """The point, and any others that are as high."""
        others = (np.array(self.surface.point(params), dtype=float) for params in self.result.maximizers)
        return [self.point, *(np.clip(point, *self.box) for point in others)]

    @cached_property
    def held(self) -> Any:
        """Which coordinates are on an edge."""
        return (self.point <= self.box[0]) | (self.point >= self.box[1])

    @cached_property
    def curvature(self) -> Floats:
        size = len(self.point)
        return -self.jet[1 + size :].reshape(size, size)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether a quadratic describes the surface around the estimate."""
        result, surface = self.result, self.surface
        if result.edges or result.limit or result.maximizers or surface.kinked is not None:
            return False
        is_inside = all(a < x < b for a, x, b in zip(surface.low, self.point.tolist(), surface.high, strict=True))
        return is_inside and math.isfinite(sum(result.cov.ravel().tolist()) + sum(self.spread.ravel().tolist()))

    @cached_property
    def spread(self) -> Floats:
        """The inverse curvature, which is the covariance of the coordinates where normal theory holds."""
        size = len(self.point)
        return np.array(inverse_curvature(self.jet.tolist(), [False] * size), dtype=float).reshape(size, size)

    @cached_property
    def widths(self) -> Floats:
        """For each coordinate, about how far it can move alone before the value drops by a half."""
        slope = abs(self.jet[1 : 1 + len(self.point)])
        steepness = np.sqrt(abs(self.curvature.diagonal())) + 2 * slope
        if self.surface.kinked is not None:
            steepness[self.surface.kinked] += np.sqrt(self.surface.rows)
        widest = np.where([c.logarithmic for c in self.surface.coordinates], 1.0, np.inf)
        usual = np.where(steepness > 1e-150, 1 / steepness, 0.1 * np.maximum(abs(self.point), 1.0))
        usual = np.where(usual > 0, usual, 1e-3)
        return np.asarray(np.minimum(usual, np.minimum(widest, (self.box[1] - self.box[0]) / 4)))

    def reach_of(self, gradient: Floats) -> float:
        """About one standard error of a function with this gradient."""
        size = abs(gradient).max()
        if not 0 < size < np.inf:
            return np.nan
        unit = gradient / size
        least = np.sqrt(((unit * self.widths) ** 2).sum())
        return float(
            size * (np.clip(np.sqrt(unit @ self.spread @ unit), least / 10, 10 * least) if self.is_smooth else least)
        )


class Fitted:
    def __init__(self, result: Result, task: Any) -> None:
        self.result, self.task = result, task
        self.bounds: Mapping[str, Any] = getattr(task, "bounds", None) or {}
        """The user's, which a loaded fit keeps without its task."""
        self.intervals: dict[Any, Any] = {}
        """Those already worked out, by request."""

    def require_task(self, purpose: str) -> Any:
        if self.task is None:
            raise DataError(
                f"{purpose} needs the data, which are not saved with a fit. Fit again, or use what the "
                "estimates and their covariance give: Wald intervals and Wald tests."
            )
        return self.task

    def family_task(self, purpose: str) -> Task:
        """The task, which has to be that of a family of single numbers fitted to rows in memory."""
        self.peak(purpose)
        if not isinstance(self.task, Task):
            raise DataError(f"{purpose} needs a family of single numbers fitted with th.fit.")
        require_rows(self.task.sample, purpose)
        return self.task

    @property
    def is_penalised(self) -> bool:
        return getattr(self.task, "penalty", None) is not None or bool(getattr(self.task, "prior", None))

    @np.errstate(all="ignore")
    def peak(self, purpose: str) -> Peak:
        """The estimate on its surface, once the data are known to be still those that were fitted."""
        self.require_task(purpose)
        surface, result = self.task.surface(), self.result
        point: Point = result.point if result.point is not None else self._nearest
        jet = surface.objective(list(point))
        value = float(jet[0])
        if result.limit and value < result.loglik:
            # The point only approaches the limit.
            value = result.loglik
        loglik = value + result.details.get("penalty", 0.0)
        # A user's function guards its own data, knowing its rounding error.
        if result.family and not abs(loglik - result.loglik) <= 1e-5 + 1e-11 * abs(value):
            raise DataError(
                f"{purpose} needs the data, but they have changed since the fit: the log-likelihood at the "
                f"estimate was {result.loglik:.10g} and is now {loglik:.10g}. Fit again, or fit a copy."
            )
        if result.status is Status.APPROXIMATE:
            finding = ascend(surface, list(point))
            if not finding.is_attained:
                raise DataError(f"{purpose} needs a maximum, but this fit is approximate and there is none near it.")
            point, value, jet = finding.ascent.point, finding.value, surface.objective(finding.ascent.point)
        return Peak(surface, np.array(point, dtype=float), value, result, np.array(jet, dtype=float))

    @cached_property
    def _nearest(self) -> Point:
        """A point far along the way to a limit that the surface does not reach."""
        surface, result = self.task.surface(), self.result
        found: Point = search(surface)[0].ascent.point
        # The search may have ended on a lesser peak. The limit lies at the end of some coordinate's range.
        running = {name: result.params[name] for name, reason in result.edges.items() if reason == "domain"}
        large = {name: np.sign(value) * 1e4 if np.isinf(value) else value or 1e-4 for name, value in running.items()}
        best, height = found, surface.objective(found)[0]
        ends = [
            {index: end} for side in (surface.low, surface.high) for index, end in enumerate(side) if np.isfinite(end)
        ]
        near = list(map(float, surface.point(result.params | large)))
        for start, held in product((near, found), [*ends, {}]):
            if height > result.loglik - 1e-3:
                break
            ascent = climb_holding(surface, start, held)
            if height < ascent.value < result.loglik + 1e-5:
                best, height = ascent.point, ascent.value
        return _no_farther_than_needed(surface, best, result.loglik - 1e-3)

    def model(self, purpose: str) -> tuple[Model, Peak]:
        """The peak of a plain likelihood of a family, at which normal theory holds."""
        self.family_task(purpose)
        peak = self.peak(purpose)
        if self.is_penalised or not isinstance(peak.surface, Model):
            raise DataError(f"{purpose} is for plain maximum likelihood, without a penalty or a prior.")
        return peak.surface, peak


def _no_farther_than_needed(surface: Surface, point: Point, floor: float) -> Point:
    """Back along a runaway while the value stays above a floor. Farther out, the parameters lose their digits."""
    travel = np.where([c.logarithmic for c in surface.coordinates], np.subtract(point, surface.start()), 0.0)
    index = int(abs(travel).argmax())
    for _ in range(int(min(np.nan_to_num(abs(travel[index])), 100))):
        nearer = climb_holding(surface, point, {index: point[index] - np.sign(travel[index])})
        if not nearer.value > floor:
            break
        point = nearer.point
    return point


def support_edges(result: Result) -> list[str]:
    """The parameters that are estimated by an extreme observation, as an end of the support."""
    return [name for name, reason in result.edges.items() if reason == "support"]


def collinear(result: Result) -> list[str]:
    """The coefficients that can trade off against each other without limit."""
    return [name for dependence in result.details.get("dependences", ()) for name in dependence]


def refuse_collinear(result: Result, name: str) -> None:
    if name in collinear(result):
        raise DataError(
            f"{name} is collinear with other terms, so the data say nothing of it alone. Drop the redundant term."
        )


def refuse_at_support_edge(result: Result, what: str) -> None:
    if names := support_edges(result):
        raise DataError(
            f"{what} would be wrong here: {names[0]} is an end of the support, estimated by the most extreme "
            "value, so its error is one-sided and not normal. "
            "Profile intervals and likelihood-ratio tests allow for that."
        )
