"""A family of vectors or labels on its rows, as a surface to search."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.engines.table import Floats
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Params
from thetahat.families.vectors import VectorFamily
from thetahat.likelihood.coordinates import Coordinate, coordinate_for
from thetahat.likelihood.surface import Edge, Point, Surface


@dataclass(slots=True)
class VectorTask:
    family: VectorFamily
    rows: Floats
    weights: Floats
    fixed: Params = field(default_factory=dict)
    bounds: Mapping[str, Interval] = field(default_factory=dict)
    start: Params = field(default_factory=dict)

    def surface(self) -> VectorSurface:
        return VectorSurface(self)


def _sides(axis: Parameter, coordinate: Coordinate, bound: Interval | None) -> list[tuple[float, Edge]]:
    """Where an axis ends and why, on its low side and its high side."""
    domain = axis.domain
    edges = [
        Edge("domain", domain.has_low, domain.low),
        Edge("domain", domain.has_high or axis.reaches_infinity, domain.high),
    ]
    if bound and bound.low > domain.low:
        edges[0] = Edge("bound", bound.has_low, bound.low)
    if bound and bound.high < domain.high:
        edges[1] = Edge("bound", bound.has_high, bound.high)
    sides = [(float(coordinate.position(np.float64(edge.value))), edge) for edge in edges]
    return sides if coordinate.rising else sides[::-1]


class VectorSurface(Surface):
    @np.errstate(all="ignore")
    def __init__(self, task: VectorTask) -> None:
        self.task, self.name, self.rows = task, task.family.name, float(task.weights.sum())
        self.likelihood = likelihood = task.family.likelihood(task.rows, task.weights, task.fixed)
        self.free, self.spikes = tuple(likelihood.free), bool(likelihood.spike)
        self.objective = self._jet

    # A closed form never asks for the box, which has thousands of sides when the rows are wide.

    @cached_property
    def coordinates(self) -> list[Coordinate]:  # type: ignore[override]
        return [coordinate_for(a.name, a.domain, a.reaches_infinity) for a in self.likelihood.axes]

    @cached_property
    @np.errstate(all="ignore")
    def _sides(self) -> list[list[tuple[float, Edge]]]:
        return [
            _sides(axis, coordinate, self.task.bounds.get(self.likelihood.free[axis.name][0]))
            for axis, coordinate in zip(self.likelihood.axes, self.coordinates, strict=True)
        ]

    @cached_property
    def low(self) -> Point:  # type: ignore[override]
        return [low for (low, _), _ in self._sides]

    @cached_property
    def high(self) -> Point:  # type: ignore[override]
        return [high for _, (high, _) in self._sides]

    def _jet(self, point: Point) -> list[float]:
        jet = self.likelihood.jet(np.array(point, dtype=float))
        if jet is None:
            return [-np.inf] + [0.0] * (len(point) * (len(point) + 1))
        return [float(jet[0]), *jet[1].tolist(), *jet[2].ravel().tolist()]

    def params(self, point: Point) -> Params:
        return self.likelihood.params(np.array(point, dtype=float))

    def point(self, params: Params) -> Point:
        point: Point = self.likelihood.point({**params, **self.task.fixed}).tolist()
        return point

    def report(self, point: Point, inverse_curvature: Any, held: Point, at_start: Lane) -> tuple[Params, Params, Any]:
        params, jacobian = self.params(point), self.likelihood.jacobian(np.array(point, dtype=float))
        cov = jacobian @ np.reshape(inverse_curvature, (len(point), len(point))) @ jacobian.T
        blank = (jacobian != 0) @ np.array(held, dtype=bool)
        for coordinate, sides, position in zip(self.coordinates, self._sides, point, strict=True):
            for edge in (edge for at, edge in sides if at == position and edge.source == "bound"):
                _put(params, self.likelihood.free[coordinate.name], edge.value)
        cov[blank] = cov[:, blank] = np.nan
        return params, self.errors(params, cov.diagonal()), in_units(cov, self.likelihood.units)

    def errors(self, params: Params, variances: Floats) -> Params:
        """Standard errors in the user's units, and in the shape of each parameter."""
        places = self.likelihood.free.values()
        se = {name: np.full(np.shape(params[name]), np.nan) for name in dict.fromkeys(n for n, _ in places)}
        for place, error in zip(places, (self.likelihood.units * np.sqrt(variances)).tolist(), strict=True):
            _put(se, place, error)
        return se

    def scores(self, point: Point) -> Floats:
        """Each row's slope along each axis, by differences at a thousandth of a standard error."""
        here, task = np.array(point, dtype=float), self.task
        curvature = np.abs(self.objective(point)[1 + len(here) :: len(here) + 1])
        slopes = np.empty((len(task.rows), len(here)))
        for i, step in enumerate(np.diag(1e-3 / np.sqrt(curvature))):
            ahead, behind = (task.family.logpdf(task.rows, **self.likelihood.params(here + s)) for s in (step, -step))
            slopes[:, i] = (ahead - behind) / (2 * step[i])
        return slopes

    def edge(self, index: int, side: int) -> Edge:
        return self._sides[index][side][1]

    def start(self) -> Point:
        guess = self.likelihood.start()
        return self.point(self.likelihood.params(guess) | self.task.start) if self.task.start else guess.tolist()

    def restarts(self) -> Iterator[Point]:
        if self.task.start:
            yield self.likelihood.start().tolist()
        yield from (point.tolist() for point in self.likelihood.restarts())

    def may_have_other_peaks(self, point: Point) -> Lane:
        return bool(self.task.start) or self.likelihood.may_have_other_peaks(np.array(point))

    def degenerate(self, point: Point) -> str | None:
        return self.likelihood.spike if self.likelihood.is_degenerate(np.array(point)) else None

    def reason_for_no_maximum(self) -> str:
        alike = (self.task.rows == self.task.rows[0]).all()
        return "All the rows are equal, so there is no spread to measure." if alike else ""


def in_units(cov: Floats, units: Any) -> Floats:
    """A covariance in the user's units. It is scaled in place."""
    cov *= units
    cov *= np.reshape(units, (-1, 1))
    return cov


def _put(values: Params, place: tuple[str, tuple[int, ...]], value: float) -> None:
    """Set one entry of a parameter. Matrices are symmetric."""
    name, index = place
    if index:
        values[name][index] = values[name][index[::-1]] = value
    else:
        values[name] = value
