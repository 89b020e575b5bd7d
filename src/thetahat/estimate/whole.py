"""Parameters that take only whole values."""

import math
from functools import cache

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, climb_within, slope, tolerance
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

_FARTHEST = 2**40
# A value that is still level this many steps on is taken to stay so.
_PLATEAU = 100
_LEAPS = 12


def climb_whole(surface: Surface, start: Point, indices: list[int]) -> Finding:
    """Climb as if the parameters were continuous, then move between whole values while that gains."""
    relaxed = climb_within(surface, start)
    near = relaxed.point if relaxed.stop == Stop.CONVERGED else start
    pinned = dict.fromkeys(indices, "whole")

    def is_pressed(i: int) -> bool:
        side = 1 if slope(relaxed, i) > 0 else -1
        if not slope(relaxed, i) or near[i] != (surface.high if side > 0 else surface.low)[i]:
            return False
        if surface.low[i] == surface.high[i]:
            return True
        # A tail is a step function, so under truncation the slope can mislead.
        inwards = climb_holding(surface, near, {j: near[j] - side * (j == i) for j in indices})
        return bool(inwards.value <= relaxed.value + tolerance(surface, relaxed.value))

    # The edges are whole. Far apart, as serial numbers can be, a step from one is lost in rounding.
    if relaxed.stop == Stop.CONVERGED and all(map(is_pressed, indices)):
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

    def around(stride: int) -> list[tuple[int, ...]]:
        return [shifted(best, axis, step) for axis in axes for step in (-stride, stride)]

    stride = 1
    while 0 < stride <= _FARTHEST:
        better = max(around(stride), key=lambda place: at(place).value)
        tie = 1e-13 * (1 + abs(at(better).value))
        level = [p for p in dict.fromkeys(around(stride)) if p != best and abs(at(p).value - at(best).value) <= tie]
        if level and stride == 1:
            # Beyond a truncation point the value is level, and the peak lies at the plateau's brink.
            better = max((p for k in range(_LEAPS) for p in around(2**k)), key=lambda place: at(place).value)
        if at(better).value > at(best).value + tie:
            best, stride = better, 2 * stride
        else:
            stride //= 2
    if stride or (level and max(abs(a - b) for a, b in zip(best, first, strict=True)) > 1e5):
        return Finding(Kind.RUNAWAY, at(best), pinned, [at(first).point, at(best).point])
    if level and at(best).stop == Stop.CONVERGED:
        for place in level:
            far = tuple(a + _PLATEAU * (b - a) for a, b in zip(best, place, strict=True))
            is_inside = all(surface.low[i] <= x <= surface.high[i] for i, x in zip(indices, far, strict=True))
            if is_inside and abs(at(far).value - at(best).value) < 1e3 * tie:
                return Finding(Kind.RIDGE, at(best), pinned, [at(best).point, at(far).point])
        places = sorted([best, *level])
        return Finding(Kind.SEVERAL, at(places[0]), pinned, [at(place).point for place in places])
    return Finding(Kind.UNRESOLVED, at(best), pinned)
