"""Climbs on one surface, with some coordinates confined or held."""

from collections.abc import Mapping

from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, climb

Ranges = Mapping[int, tuple[float, float]]


def climb_within(surface: Surface, start: Point, ranges: Ranges | None = None) -> Ascent:
    """Climb with each coordinate in `ranges` kept between those ends."""
    low, high = surface.low, surface.high
    if ranges:
        low, high = list(low), list(high)
        for index, (a, b) in ranges.items():
            low[index], high[index] = float(a), float(b)
    return climb(surface.objective, start, low, high, surface.rows, surface.max_steps)


def climb_holding(surface: Surface, start: Point, held: Mapping[int, float]) -> Ascent:
    """Climb with some coordinates held at given positions: one point of their profile."""
    return climb_within(surface, start, {index: (at, at) for index, at in held.items()})


def slope(ascent: Ascent, index: int) -> float:
    """The slope in a coordinate. For one that was held, this is the slope of its profile."""
    return float(ascent.jet[1 + index])


def moved(point: Point, index: int, position: float) -> list[float]:
    return [float(position if i == index else x) for i, x in enumerate(point)]


def tolerance(surface: Surface, value: float) -> float:
    """Differences in the value below this are taken as ties."""
    return float(1e-7 * min(surface.rows, 1.0) + 1e-13 * abs(value))
