"""What every objective made from a user's function can do, beyond what the solver asks."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.likelihood.surface import Point


class FunctionObjective(ABC):
    derivatives: str
    """Where the derivatives come from: traced, numerical, supplied or jax."""
    grain = 0.0
    """A gain this small is lost in the errors of the value and its derivatives."""
    roughness = 0.0
    """At the last point, by what share the curvature fell with a longer step: near 0 unless at a corner."""

    def guide(self) -> Any:
        """An objective with its own `max_steps` that leads to the peak more cheaply but decides nothing, or None."""
        return None

    def extents(self) -> list[tuple[float, float]]:
        """The least and greatest value of each array of data that the function is known to use."""
        return []

    @abstractmethod
    def __call__(self, point: Point) -> Any:
        """The value, the gradient, and the Hessian row by row."""

    @abstractmethod
    def value(self, point: Point) -> float: ...

    def values(self, points: Floats) -> Floats:
        """The value at each column of `points`."""
        return np.array([self.value(point) for point in points.T.tolist()])

    def coarsen(self, noise: float, value: float) -> None:
        """Allow for a measured rounding error in a value of this size."""
        self.grain = noise

    def subset(self, chosen: Indices) -> Any:
        return OneByOne(self, len(chosen))


class OneByOne:
    """A batch of copies of one problem, evaluated in turn."""

    def __init__(self, single: FunctionObjective, count: int) -> None:
        self._single, self._count, self.grain = single, count, single.grain

    def __call__(self, point: Point) -> Floats:
        points = np.array([np.broadcast_to(lane, self._count) for lane in point], float).reshape(-1, self._count)
        return np.array([self._single(column) for column in points.T.tolist()]).T

    def subset(self, chosen: Indices) -> "OneByOne":
        return OneByOne(self._single, len(chosen))


def value_of(objective: Any, point: Point) -> float:
    """Any objective's value at one point, without derivatives where that saves work. NaN becomes -inf."""
    value = objective.value(point) if isinstance(objective, FunctionObjective) else objective(point)[0]
    return float(value) if value == value else -np.inf


def values_of(objective: Any, points: Floats) -> Floats:
    """Any objective's value at each column of `points`. NaN becomes -inf."""
    if isinstance(objective, FunctionObjective):
        values = objective.values(points)
    else:
        values = objective.subset(np.zeros(points.shape[1], np.int64))(list(points))[0]
    return np.where(np.isnan(values), -np.inf, values)
