"""The estimate as a place on a surface, with the local shape that profiles start from."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from thetahat.data.partitions.excerpt import Excerpt
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats, Indices
from thetahat.estimate.result import Result
from thetahat.families.mixture_law import Blend
from thetahat.likelihood.model import Model
from thetahat.likelihood.surface import Surface
from thetahat.solve.step import inverse_curvature

# Points are evaluated together if there are this many, and the rows are few enough for that to save time.
_LEAST_BATCH, _MOST_BATCHED_ROWS = 5, 2000


@dataclass
class Wrapper:
    """Stands in for an objective. A subclass says what a call does, and keeps its own fields in a subset."""

    objective: Any

    @property
    def grain(self) -> float:
        return getattr(self.objective, "grain", 0.0)

    def subset(self, chosen: Indices) -> Self:
        return replace(self, objective=self.objective.subset(chosen))


@dataclass(frozen=True)
class Peak:
    """Use it with floating-point warnings silenced."""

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

    def with_objective(self, objective: Any) -> Self:
        surface = copy.copy(self.surface)
        surface.objective = objective
        return replace(self, surface=surface)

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
