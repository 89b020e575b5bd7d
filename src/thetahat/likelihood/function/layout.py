"""Named parameters, numbers or arrays, laid out as a solver's coordinates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import power_of_two
from thetahat.families.domains import Interval, real
from thetahat.families.family import Params
from thetahat.likelihood.coordinates import Coordinate, coordinate_for
from thetahat.likelihood.surface import Point


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(shape)] if shape else [name]


class Layout:
    """An open end of a range is mapped to infinity, and any other coordinate is divided by its scale."""

    def __init__(
        self,
        start: Mapping[str, Any],
        bounds: Mapping[str, Interval],
        fixed: Mapping[str, Any],
        scales: Sequence[float] | None = None,
    ) -> None:
        self.fixed, self._order = fixed, list({**start, **fixed})
        self.shapes = {name: np.shape(value) for name, value in start.items() if name not in fixed}
        self.unscaled = [
            coordinate_for(entry, bounds.get(entry) or bounds.get(name, real))
            for name, shape in self.shapes.items()
            for entry in entry_names(name, shape)
        ]
        self.start = self.flat(start)
        self.whole = [c.domain.whole for c in self.unscaled]
        self._is_plain = not any(self.whole) and not any(self.shapes.values())
        self.scalable = [not (c.logarithmic or c.domain.whole) for c in self.unscaled]
        self.scales = scales or [
            power_of_two(min(abs(value) or 1.0, c.domain.high - c.domain.low)) / 2 if scalable else 1.0
            for c, value, scalable in zip(self.unscaled, self.start, self.scalable, strict=True)
        ]
        self.coordinates = list(map(_scaled, self.unscaled, self.scales, self.scalable))
        self.low, self.high = ([_end(c, side) for c in self.coordinates] for side in (0, 1))

    def flat(self, params: Mapping[str, Any]) -> list[Any]:
        """The free entries of some parameters, in order."""
        return [
            entry
            for name, shape in self.shapes.items()
            for entry in (np.ravel(params[name]).tolist() if shape else [params[name]])
        ]

    def gathered(self, entries: Sequence[Value]) -> Params:
        """The inverse of `flat`."""
        params, first = {}, 0
        for name, shape in self.shapes.items():
            count = math.prod(shape)
            params[name] = _as_array(entries[first : first + count], shape) if shape else entries[first]
            first += count
        return params

    def with_fixed(self, params: Params) -> Params:
        return {name: params[name] if name in params else self.fixed[name] for name in self._order}

    def entries(self, point: Point) -> list[Value]:
        return [c.value(np.float64(t) if type(t) is float else t) for c, t in zip(self.coordinates, point, strict=True)]

    def arguments(self, point: Point) -> Params:
        """What the user's function is called with at a point. Whole numbers are `int`s."""
        entries = self.entries(point)
        if self._is_plain:
            return dict(zip(self.shapes, entries, strict=True), **self.fixed)
        if any(self.whole):
            entries = [round(e) if whole else e for e, whole in zip(entries, self.whole, strict=True)]
        return self.with_fixed(self.gathered(entries))

    def point(self, params: Params) -> Point:
        return [c.position(np.float64(1) * e) for c, e in zip(self.coordinates, self.flat(params), strict=True)]

    def rates(self, point: Point) -> tuple[list[Any], list[Any]]:
        """The first and second derivative of each entry in its coordinate."""
        first, second = [], []
        for c, t, scale in zip(self.unscaled, point, self.scales, strict=True):
            width = c.domain.high - c.domain.low
            if not c.logarithmic:
                slope, bend = scale, 0.0
            elif math.isinf(width):
                slope = bend = np.exp(t) * (1 if c.rising else -1)
            else:
                slope = width / (2 * np.cosh(t / 2)) ** 2
                bend = -slope * np.tanh(t / 2)
            first.append(slope)
            second.append(bend)
        return first, second


def _as_array(entries: Sequence[Value], shape: tuple[int, ...]) -> Any:
    if all(isinstance(entry, float | int | np.ndarray) for entry in entries):
        stacked = np.array(entries)
        return stacked.reshape(shape + stacked.shape[1:])
    return np.fromiter(entries, object, len(entries)).reshape(shape)


def _scaled(coordinate: Coordinate, scale: float, scalable: bool) -> Coordinate:
    if not scalable:
        return coordinate
    return replace(coordinate, value=lambda t: t * scale, position=lambda p: p / scale)


def _end(coordinate: Coordinate, side: int) -> float:
    domain = coordinate.domain
    end, closed = (domain.high, domain.has_high) if side else (domain.low, domain.has_low)
    if coordinate.logarithmic or math.isinf(end):
        return math.inf if side else -math.inf
    if domain.whole:
        inner = math.floor(end) if side else math.ceil(end)
        return float(inner if closed or inner != end else inner + 1 - 2 * side)
    return float(coordinate.position(end))
