"""Parameters that take only whole values."""

import math
from functools import cache

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, climb_within, slope
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

_FARTHEST = 2**40


def climb_whole(surface: Surface, start: Point, indices: list[int]) -> Finding:
    """Climb as if the parameters were continuous, then move between whole values while that gains."""
    relaxed = climb_within(surface, start)
    near = relaxed.point if relaxed.stop == Stop.CONVERGED else start
    pinned = dict.fromkeys(indices, "whole")
    # The edges are whole. Far apart, as serial numbers can be, a step from one is lost in rounding.
    if relaxed.stop == Stop.CONVERGED and all(
        near[i] == (surface.high if slope(relaxed, i) > 0 else surface.low)[i] and slope(relaxed, i) for i in indices
    ):
        return Finding(Kind.UNRESOLVED, relaxed, pinned)

    @cache
    def at(place: tuple[int, ...]) -> Ascent:
        return climb_holding(surface, near, dict(zip(indices, place, strict=True)))

    def shifted(place: tuple[int, ...], axis: int, step: int) -> tuple[int, ...]:
        index = indices[axis]
        value = min(max(place[axis] + step, surface.low[index]), surface.high[index])
        return (*place[:axis], int(value), *place[axis + 1 :])

    axes = range(len(indices))
    best = first = tuple(round(near[i]) if math.isfinite(near[i]) else 0 for i in indices)
    for axis in axes:
        best = first = shifted(best, axis, 0)
    stride = 1
    while stride:
        around = [shifted(best, axis, step) for axis in axes for step in (-stride, stride)]
        better = max(around, key=lambda place: at(place).value)
        tie = 1e-13 * (1 + abs(at(better).value))
        if at(better).value > at(best).value + tie:
            best, stride = better, 2 * stride
        else:
            stride //= 2
        if stride > _FARTHEST:
            break
    level = [place for place in dict.fromkeys(around) if place != best and at(place).value > at(best).value - tie]
    if stride or (level and max(abs(a - b) for a, b in zip(best, first, strict=True)) > 1e5):
        return Finding(Kind.RUNAWAY, at(best), pinned, [at(first).point, at(best).point])
    if level and at(best).stop == Stop.CONVERGED:
        places = sorted([best, *level])
        return Finding(Kind.SEVERAL, at(places[0]), pinned, [at(place).point for place in places])
    return Finding(Kind.UNRESOLVED, at(best), pinned)
