"""What values alone tell of the ground around a point: noise, corners, walls, level stretches, far hills."""

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import moved, tolerance
from thetahat.likelihood.function.call import roaming
from thetahat.likelihood.function.objective import FunctionObjective, value_of, values_of
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop


def margin(surface: Surface, value: float) -> float:
    """A difference in the value that noise could make."""
    grain = surface.objective.grain if isinstance(surface.objective, FunctionObjective) else 0.0
    return tolerance(surface, value) + 10 * grain


def rounding_tie(value: float) -> float:
    return 1e-11 + 1e-14 * abs(value)


def is_creased(surface: Surface, point: Point) -> bool:
    """Whether a corner passes by the point. There a step four times as long bends four times as much, not sixteen."""
    value = value_of(surface.objective, point)
    for index, x in enumerate(point):
        step = 1e-5 * max(abs(x), 1.0)
        if surface.low[index] < x - 4 * step and x + 4 * step < surface.high[index]:
            near, far = (
                sum(value - value_of(surface.objective, moved(point, index, x + sign * k * step)) for sign in (-1, 1))
                for k in (1, 4)
            )
            if 1e3 * rounding_tie(value) < 3 * near < far < 7 * near < 1:
                return True
    return False


def _has_shrunk(surface: Surface, index: int, before: float, after: float) -> bool:
    return after < before - 14 if surface.coordinates[index].logarithmic else 0 < abs(after) < 1e-6 * abs(before)


def without_derivatives(point: Point, value: float) -> Ascent:
    size = len(point)
    return Ascent(list(point), value, [value, *[0.0] * (size + size * size)], Stop.STALLED, 0.0, True)


def collapse_at(surface: Surface, origin: Point, point: Point) -> Finding | None:
    """A runaway that is not `regular`, if a spread has shrunk until the peak is no wider than the floats are spaced."""
    shrunk = [i for i, (x, x0) in enumerate(zip(point, origin, strict=True)) if _has_shrunk(surface, i, x0, x)]
    if not shrunk:
        return None
    value = value_of(surface.objective, point)
    for index, x in enumerate(point):
        beside = (value_of(surface.objective, moved(point, index, x + k * np.spacing(x or 1.0))) for k in (-8, 8))
        if index not in shrunk and all(abs(height - value) > 0.01 for height in beside):
            before = [origin[i] if i in shrunk else y for i, y in enumerate(point)]
            return Finding(Kind.RUNAWAY, without_derivatives(point, value), points=[before, point], regular=False)
    return None


def raise_grain(surface: Surface, point: Point) -> bool:
    """Measure the noise in the value, and tell the solver if it is larger than supposed.

    A sum of squares that is nearly 0 has few digits left. So has a value in single precision or from an
    adaptive integrator, which shows it only over longer steps.
    """
    objective, here = surface.objective, np.array(point)
    if not isinstance(objective, FunctionObjective) or not np.isfinite(value := objective.value(point)):
        return False
    multiples = np.random.default_rng(0).integers(1, 4, len(here))
    steps = [np.spacing(here), *[1e-6 * np.maximum(np.abs(here), 1.0)] * (objective.derivatives == "numerical")]
    noise = 0.0
    for step in steps:
        line = np.clip(here + np.arange(-12, 13)[:, None] * multiples * step, surface.low, surface.high)
        # The median leaves out the few differences that span a corner.
        noise = max(noise, float(np.median(np.abs(np.diff(values_of(objective, line.T), 4)))) / 2)
    if not 3 * max(objective.grain, 1e-9) < noise < 0.1:
        return False
    objective.coarsen(noise, value)
    return True


def higher_far_off(surface: Surface, point: Point) -> Point | None:
    """A hill that lies orders of magnitude away along one coordinate, where a climb saw only level ground.

    That happens when a start is in the wrong units: a mean of 0 for data near 1e9.
    """
    value = value_of(surface.objective, point)
    for index, x in enumerate(point):
        if surface.coordinates[index].logarithmic or surface.coordinates[index].domain.whole:
            continue
        for sign in (-1, 1):
            best, top = x, value
            for power in range(1, 50):
                position = x + sign * max(abs(x), 1.0) * 4.0**power
                if not surface.low[index] < position < surface.high[index]:
                    break
                with roaming():
                    height = value_of(surface.objective, moved(point, index, position))
                if height < top - 1e-3:
                    if height > -np.inf and top > value + 1e-2:
                        return moved(point, index, best)
                    break
                best, top = (position, height) if height > top else (best, top)
    return None


def wall_beside(surface: Surface, point: Point) -> tuple[int, int, float] | None:
    """A coordinate, a side and the last position with a finite value, if that ends just beside the point."""

    def is_possible(place: Point) -> bool:
        return value_of(surface.objective, place) > -np.inf

    for index, x in enumerate(point):
        for side, sign in enumerate((-1, 1)):
            # `0 * log(0)` is NaN, so a closed bound can be impossible where its neighbour is the maximum.
            end = (surface.low, surface.high)[side][index]
            if 0 < abs(x - end) < 1e-6 and not is_possible(moved(point, index, end)):
                inside = end - sign * max(float(np.spacing(abs(end))), 1e-100)
                gain = value_of(surface.objective, moved(point, index, inside)) - value_of(surface.objective, point)
                if 0 <= gain < 1 and inside != x:
                    return index, side, inside
            inside, outside = x, x + sign * 1e-4 * max(abs(x), 1e-3)
            if surface.coordinates[index].domain.whole or not surface.low[index] < outside < surface.high[index]:
                continue
            if is_possible(moved(point, index, outside)):
                continue
            while (middle := (inside + outside) / 2) not in (inside, outside):
                inside, outside = (middle, outside) if is_possible(moved(point, index, middle)) else (inside, middle)
            # A wall that moves with another coordinate is no edge of a box.
            others = (
                moved(point, other, y + shift * 1e-6 * max(abs(y), 1e-3))
                for other, y in enumerate(point)
                for shift in (-1, 1)
                if other != index
            )
            inwards = x - sign * 1e-3 * max(abs(x), 1e-3)
            upright = all(
                is_possible(moved(other, index, inside)) and not is_possible(moved(other, index, outside))
                for other in others
                if is_possible(moved(other, index, inwards))
            )
            # A value that sinks on the way to the wall, as a logarithm does, makes no edge either.
            if (
                upright
                and value_of(surface.objective, moved(point, index, inside)) > value_of(surface.objective, point) - 1
            ):
                return index, side, inside
    return None


def level_until(surface: Surface, point: Point, value: float, index: int, sign: int) -> float | None:
    """How far one coordinate can move before the value falls; None if it never does."""

    def is_level(position: float) -> bool:
        return value_of(surface.objective, moved(point, index, position)) >= value - rounding_tie(value)

    inside, span = point[index], max(abs(point[index]), 1.0)
    for power in range(-12, 11):
        outside = min(max(point[index] + sign * span * 4.0**power, surface.low[index]), surface.high[index])
        if not is_level(outside):
            for _ in range(50 if power > -12 else 0):
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if is_level(middle) else (inside, middle)
            return float(inside)
        if outside == inside:
            return float(inside)
        inside = outside
    return None
