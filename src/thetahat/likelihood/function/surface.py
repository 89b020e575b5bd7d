"""A user's whole log-likelihood as a surface."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.capture import Trace, trace
from thetahat.calculus.graph import TraceError
from thetahat.calculus.lanes import Lane, power_of_two
from thetahat.errors import DataError
from thetahat.families.domains import Interval
from thetahat.families.family import Params
from thetahat.likelihood.function import supplied
from thetahat.likelihood.function.call import Call, roaming, written
from thetahat.likelihood.function.checks import values_agree, wrong_slope
from thetahat.likelihood.function.differenced import Differenced
from thetahat.likelihood.function.layout import Layout
from thetahat.likelihood.function.objective import FunctionObjective
from thetahat.likelihood.function.traced import Traced, coordinate_symbols
from thetahat.likelihood.surface import Edge, Point, Surface

# The graph of a Hessian grows as the square of this.
_MOST_TRACED = 16
DISAGREED = "the trace disagreed with direct calls"


@dataclass(slots=True)
class Function:
    """A log-likelihood and what the user said of its parameters, all checked."""

    loglik: Callable[..., Any]
    start: Params
    bounds: Mapping[str, Interval] = field(default_factory=dict)
    fixed: Params = field(default_factory=dict)
    gradient: Callable[..., Any] | None = None
    hessian: Callable[..., Any] | None = None
    engine: str = "auto"


class FunctionSurface(Surface):
    objective: FunctionObjective
    may_lose_digits = True
    max_steps = 500
    advice = "Limit {names} with bounds= or fixed=, or add a penalty such as th.Ridge."

    def __init__(self, function: Function, scales: list[float] | None = None) -> None:
        self.function, self._call = function, Call(function.loglik, "log-likelihood")
        name = getattr(function.loglik, "__name__", "")
        self.name = name if name.isidentifier() else "loglik"
        self._lay_out(scales)
        self.free = tuple(c.name for c in self.coordinates)
        first = self._call.result(self.layout.arguments(self.start()))
        self.n = first.size if first.size > 1 else None
        """The number of rows, if the function returns one value for each."""
        self.start_value = float(first.sum(dtype=float))
        self.untraced = ""
        """Why the function was not traced."""
        self._trace: Trace | None = None
        self._given = self._given_derivatives()
        self._bind()
        self._check_start()
        if scales is None:
            self._rescale()

    def __copy__(self) -> FunctionSurface:
        # Without this, `copy` would go by way of `__reduce__` and trace the function again.
        other = object.__new__(FunctionSurface)
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.function, self.layout.scales, self.walls, self.untraced)

    def _lay_out(self, scales: list[float] | None) -> None:
        self.layout = Layout(self.function.start, self.function.bounds, self.function.fixed, scales)
        self.coordinates, self.low, self.high = self.layout.coordinates, self.layout.low, self.layout.high
        self._start = [float(c.position(value)) for c, value in zip(self.coordinates, self.layout.start, strict=True)]
        self.walls: dict[tuple[int, int], float] = {}

    def direct(self, point: Point) -> float:
        """The value, from the function itself."""
        return self.start_value if list(point) == self._start else self._call(self.layout.arguments(point))

    def scores(self, point: Point) -> Any:
        """Each row's slopes (a line for each), by differences a small share of a standard error wide."""
        if self.n is None:
            raise DataError(f"This needs one value for each row, but {self.name} returns a total.")
        size, columns = len(point), []
        for i, (x, curvature) in enumerate(zip(point, self.objective(point)[1 + size :: size + 1], strict=True)):
            step = min(1e-3 / np.sqrt(abs(curvature)), 1e-4 * max(abs(x), 1.0))
            a, b = max(x - step, self.low[i]), min(x + step, self.high[i])
            below, above = (self._call.result(self.layout.arguments([*point[:i], t, *point[i + 1 :]])) for t in (a, b))
            columns.append((above - below).ravel() / (b - a))
        return np.transpose(columns)

    # Where the derivatives come from.

    def _given_derivatives(self) -> Any:
        """The user's or JAX's derivatives. Failing those, the function is traced if it can be."""
        function, layout = self.function, self.layout
        if any(layout.whole):
            self.untraced = "a whole-number parameter cannot be traced"
        elif function.gradient:
            hessian = function.hessian and supplied.from_user(function.hessian, 2, layout, function.start)
            return supplied.from_user(function.gradient, 1, layout, function.start), hessian, "supplied"
        elif self._call.uses_jax:
            try:
                return *supplied.from_jax(function.loglik, layout), "jax"
            except (TypeError, ValueError, IndexError, NotImplementedError):
                self.untraced = "JAX could not differentiate the function"
        elif not 0 < len(self.free) <= _MOST_TRACED:
            self.untraced = f"only 1 to {_MOST_TRACED} free parameters can be traced"
        else:
            symbols = [graph.variable(f"p{i}") for i in range(len(self.free))]
            try:
                self._trace = trace(function.loglik, layout.with_fixed(layout.gathered(symbols)))
            except TraceError as error:
                self.untraced = str(error)
        return None

    def _bind(self) -> None:
        layout, size = self.layout, len(self.free)
        self.rows = float(self.n or 1)
        if self._given:
            self.objective = supplied.Supplied(self.direct, layout, *self._given)
        elif self._trace:
            scales = {graph.constant(f"scale{i}"): scale for i, scale in enumerate(layout.scales)}
            meanings = {
                graph.variable(f"p{i}"): t * scale if scalable else c.value(t)
                for i, (t, scale, scalable, c) in enumerate(
                    zip(coordinate_symbols(size), scales, layout.scalable, layout.unscaled, strict=True)
                )
            }
            try:
                self.objective = traced = Traced.of(self._trace, meanings, size, scales, self.function.engine)
                self.rows = float(traced.rows)
            except TraceError as error:
                self.untrace(str(error))
        else:
            self.objective = Differenced(self.direct, self.low, self.high, layout.whole)

    def untrace(self, reason: str) -> None:
        """Fall back on numerical derivatives."""
        self._trace, self._given, self.untraced = None, None, reason
        self._bind()

    def _check_start(self) -> None:
        if np.isfinite(self.start_value) and not self._is_sound_at(self.start()):
            self.untrace(DISAGREED)

    def _is_sound_at(self, point: Point) -> bool:
        """Whether direct calls bear out the derivatives. Wrong ones from the user are an error."""
        objective = self.objective
        if isinstance(objective, Differenced):
            return True
        jet = objective(point)
        if isinstance(objective, Traced) and not values_agree(self.direct(point), jet[0], objective.grain):
            return False
        if not np.isfinite(jet).all() and objective.derivatives != "supplied":
            return False
        if isinstance(objective, Traced) and not objective.plan.branches:
            return True
        wrong = wrong_slope(self.direct, point, jet, self.low, self.high)
        if isinstance(objective, supplied.Supplied) and objective.derivatives == "supplied":
            place = written(self.layout.arguments(point))
            if wrong is not None:
                raise DataError(
                    f"gradient= is not the slope of the log-likelihood in {self.free[wrong]} at {place}. "
                    "Correct it, or leave it out."
                )
            if (row := objective.wrong_curvature(point, jet)) is not None:
                raise DataError(
                    f"hessian= is not the slope of gradient= in {self.free[row]} at {place}. "
                    "Correct it, or leave it out."
                )
        return wrong is None

    def is_sound_around(self, peak: Point, jet: Any) -> bool:
        """Whether direct calls bear out the derivatives that led to a peak."""
        objective, size = self.objective, len(peak)
        if not isinstance(objective, Traced):
            return self._is_sound_at(peak)
        if objective.plan.branches and not self._is_sound_at(peak):
            return False
        # Two functions can cross at the peak. Agreeing at an arbitrary place close by, they are the same.
        beside = [
            min(max(x + min(0.3 / (abs(curvature) ** 0.5 + 1e-300), 0.01 * max(abs(x), 1.0)), a), b)
            for x, curvature, a, b in zip(peak, jet[1 + size :: size + 1], self.low, self.high, strict=True)
        ]
        with roaming():
            direct = self.direct(beside)
        return values_agree(direct, objective.value(beside)) if np.isfinite(direct) else self._is_sound_at(peak)

    def is_sound_where_finite(self, point: Point) -> bool:
        """The check for a point that may lie far out, where plain code and a trace overflow differently."""
        if not isinstance(self.objective, Traced):
            return True
        with roaming():
            is_finite = np.isfinite(self.objective(point)).all() and np.isfinite(self.direct(point))
            return not is_finite or self._is_sound_at(point)

    def require_repeatable(self) -> None:
        again = self._call(self.layout.arguments(self.start()))
        if np.isfinite(self.start_value) and not values_agree(again, self.start_value):
            raise DataError(
                f"{self.name} gave {self.start_value:.10g} and then {again:.10g} for the same parameters. If it "
                "simulates, draw the random numbers once, outside it. It must not change its data either."
            )

    def _rescale(self) -> None:
        """Take a scale from the function wherever the start gives none, or one far too small."""
        if not np.isfinite(self.start_value):
            return
        start, layout = self.start(), self.layout
        scales = list(layout.scales)
        for i in (i for i in range(len(start)) if layout.scalable[i]):
            slope, curvature = map(abs, self._bending(start, i))
            if slope + curvature < 1e-2:
                scales[i] *= self._reach(start, i)
            elif not start[i] and 1e3 * self.rows < curvature < np.inf:
                scales[i] *= power_of_two((self.rows / curvature) ** 0.5)
        if scales != list(layout.scales):
            self._lay_out(scales)
            self._bind()

    def _bending(self, start: Point, index: int) -> tuple[float, float]:
        """The slope and the second derivative in one coordinate, roughly."""
        if isinstance(self.objective, Traced):
            jet, size = self.objective(start), len(start)
            return jet[1 + index], jet[1 + size + index * (size + 1)]
        step = 1e-3 if start[index] + 2e-3 < self.high[index] else -1e-3
        near, far = (
            self.direct([*start[:index], start[index] + move, *start[index + 1 :]]) - self.start_value
            for move in (step, 2 * step)
        )
        return near / step, (far - 2 * near) / step**2

    def _reach(self, start: Point, index: int) -> float:
        """How far a coordinate must move for the value to notice; 1 if it never does."""
        with roaming():
            for step in (16.0**k for k in range(16)):
                for x in (start[index] - step, start[index] + step):
                    if self.low[index] <= x <= self.high[index]:
                        change = self.direct([*start[:index], x, *start[index + 1 :]]) - self.start_value
                        if not abs(change) < 0.1:
                            return max(step / 16, 1.0)
        return 1.0

    def thinned(self) -> FunctionSurface | None:
        """The surface on a share of the rows."""
        if not (isinstance(self.objective, Traced) and (objective := self.objective.thinned())):
            return None
        coarse = copy.copy(self)
        coarse.objective, coarse.rows = objective, float(objective.rows)
        return coarse

    def add_wall(self, index: int, side: int, position: float) -> None:
        """Make an edge of the box of a place beyond which the function is not finite."""
        (self.layout.low, self.layout.high)[side][index] = position
        self.walls[index, side] = position
        self._bind()

    # The surface.

    def params(self, point: Point) -> Params:
        return self.layout.with_fixed(self.layout.gathered(self.layout.entries(point)))

    def point(self, params: Params) -> Point:
        return self.layout.point(params)

    def start(self) -> Point:
        return list(self._start)

    def report(self, point: Point, inverse_curvature: Any, held: Point, at_start: Lane) -> tuple[Params, Params, Any]:
        layout, size = self.layout, len(point)
        lanes = np.shape(point[0]) if size else ()
        rates = [
            np.where(h, np.nan, rate) + np.zeros(lanes) for h, rate in zip(held, layout.rates(point)[0], strict=True)
        ]
        factors = np.reshape(rates, (size, *lanes))
        inverse = np.reshape(
            [entry + np.zeros(lanes) for entry in inverse_curvature] if lanes else inverse_curvature,
            (size, size, *lanes),
        )
        errors = np.abs(factors) * np.sqrt(np.einsum("ii...->i...", inverse))
        entries = layout.entries(point)
        for (index, side), position in self.walls.items():
            if not lanes and point[index] == position:
                entries[index] = self.edge(index, side).value
        params = layout.with_fixed(layout.gathered(entries if lanes else list(map(float, entries))))
        cov = (inverse * factors * factors[:, None]).reshape(size * size, *lanes)
        return params, layout.gathered(list(errors) if lanes else errors.tolist()), cov

    def edge(self, index: int, side: int) -> Edge:
        coordinate, position = self.coordinates[index], (self.low, self.high)[side][index]
        domain, upper = coordinate.domain, bool(side) == coordinate.rising
        if (index, side) in self.walls:
            wall, end = float(coordinate.value(position)), domain.high if upper else domain.low
            if (domain.has_high if upper else domain.has_low) and math.isclose(wall, end, rel_tol=1e-15, abs_tol=1e-80):
                return Edge("bound", True, end)
            return Edge("support", True, wall)
        if np.isinf(position):
            return Edge("domain", False, domain.high if upper else domain.low)
        closed = domain.whole or (domain.has_high if upper else domain.has_low)
        return Edge("bound", closed, float(coordinate.value(position)))


@np.errstate(all="ignore")
def _rebuilt(function: Function, scales: list[float], walls: Mapping[Any, float], untraced: str) -> FunctionSurface:
    surface = FunctionSurface(function, scales)
    if untraced:
        surface.untrace(untraced)
    for (index, side), position in walls.items():
        surface.add_wall(index, side, position)
    return surface
