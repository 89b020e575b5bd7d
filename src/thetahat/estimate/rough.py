"""What to do when a climb has stalled on a surface that nobody has described: noise, walls, corners."""

from typing import Any

import numpy as np

from thetahat.estimate.ascend import ascend, examine
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.probe import has_run_far
from thetahat.estimate.slices import climb_holding, moved, tolerance
from thetahat.likelihood.function.call import roaming
from thetahat.likelihood.function.objective import FunctionObjective, value_of, values_of
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop, climb
from thetahat.solve.simplex import climb_without_slopes

# A smooth function's curvature changes by far less when the step of a difference is doubled.
_ROUGH = 0.02


def _is_at_corner(surface: Surface, finding: Finding) -> bool:
    """Whether differences have rounded a corner off into what looks like a smooth peak."""
    is_rough = isinstance(surface.objective, FunctionObjective) and surface.objective.roughness > _ROUGH
    return is_rough and finding.ascent.stop == Stop.CONVERGED


def ascend_warily(surface: Surface, start: Point) -> Finding:
    """`ascend` by way of any guide that the objective has, and with a corner never taken for a smooth peak."""
    origin = start
    if isinstance(surface.objective, FunctionObjective) and (guide := surface.objective.guide()):
        approach = climb(
            guide, start, surface.low, surface.high, surface.rows, min(guide.max_steps, 4 * surface.max_steps)
        )
        start = start if approach.stop == Stop.IMPOSSIBLE else approach.point
        if collapse := _collapse(surface, origin, start):
            return collapse
    finding = ascend(surface, start)
    if finding.kind is Kind.UNRESOLVED and (collapse := _collapse(surface, origin, finding.ascent.point)):
        return collapse
    is_stuck = finding.kind is Kind.UNRESOLVED and finding.ascent.stop != Stop.FLAT
    if (is_stuck or _is_at_corner(surface, finding)) and _raise_grain(surface, finding.ascent.point):
        finding = ascend(surface, finding.ascent.point)
    if _is_at_corner(surface, finding):
        finding.kind, finding.ascent.stop, finding.note = Kind.UNRESOLVED, Stop.STALLED, "corner"
    return _closed_in_on(surface, finding) if finding.kind is Kind.PEAK and not finding.pinned else finding


def _closed_in_on(surface: Surface, peak: Finding) -> Finding:
    """Newton's method nears a peak without curvature, such as that of `-x**4`, only by a share at each step."""
    first, size = peak.ascent, len(peak.ascent.point)
    inner = [i for i, x in enumerate(first.point) if surface.low[i] < x < surface.high[i]]

    def curvatures(ascent: Ascent) -> list[float]:
        return [abs(ascent.jet[1 + size + i * (size + 1)]) for i in inner]

    if all(
        curvature * max(first.point[i] ** 2, 1.0) > 1e-2 for i, curvature in zip(inner, curvatures(first), strict=True)
    ):
        return peak
    for _ in range(12):
        closer = climb_holding(surface, peak.ascent.point, {})
        if not closer.value > peak.value:
            break
        peak.ascent, closer.moved = closer, True
    peak.regular &= bool(np.all(np.greater(curvatures(peak.ascent), np.divide(curvatures(first), 2))))
    return peak


def _is_creased(surface: Surface, point: Point) -> bool:
    """Whether a corner passes by the point. There a step four times as long bends four times as much, not sixteen."""
    value = value_of(surface.objective, point)
    for index, x in enumerate(point):
        step = 1e-5 * max(abs(x), 1.0)
        if surface.low[index] < x - 4 * step and x + 4 * step < surface.high[index]:
            near, far = (
                sum(value - value_of(surface.objective, moved(point, index, x + sign * k * step)) for sign in (-1, 1))
                for k in (1, 4)
            )
            if 1e3 * _tie(value) < 3 * near < far < 7 * near < 1:
                return True
    return False


def _without_derivatives(point: Point, value: float) -> Ascent:
    size = len(point)
    return Ascent(list(point), value, [value, *[0.0] * (size + size * size)], Stop.STALLED, 0.0, True)


def _collapse(surface: Surface, origin: Point, point: Point) -> Finding | None:
    """A runaway that is not `regular`, if a spread has shrunk until the peak is no wider than the floats are spaced."""
    shrunk = [i for i, (x, x0) in enumerate(zip(point, origin, strict=True)) if _has_shrunk(surface, i, x0, x)]
    if not shrunk:
        return None
    value = value_of(surface.objective, point)
    for index, x in enumerate(point):
        beside = (value_of(surface.objective, moved(point, index, x + k * np.spacing(x or 1.0))) for k in (-8, 8))
        if index not in shrunk and all(abs(height - value) > 0.01 for height in beside):
            before = [origin[i] if i in shrunk else y for i, y in enumerate(point)]
            return Finding(Kind.RUNAWAY, _without_derivatives(point, value), points=[before, point], regular=False)
    return None


def _has_shrunk(surface: Surface, index: int, before: float, after: float) -> bool:
    return after < before - 14 if surface.coordinates[index].logarithmic else 0 < abs(after) < 1e-6 * abs(before)


def _smooth_verdict(surface: Surface, finding: Finding, origin: Point) -> Finding:
    """What derivatives make of a finding. It stays unresolved where a corner makes them untrustworthy."""
    if finding.note == "corner" or finding.ascent.stop == Stop.IMPOSSIBLE:
        return finding
    is_stuck = finding.kind is Kind.UNRESOLVED and finding.ascent.stop in (Stop.STALLED, Stop.EXHAUSTED)
    if is_stuck and _is_creased(surface, finding.ascent.point):
        return finding
    examined = examine(surface, finding, origin)
    if collapse := _collapse(surface, origin, examined.ascent.point):
        return collapse
    if examined.is_attained and _is_at_corner(surface, examined):
        return Finding(Kind.UNRESOLVED, examined.ascent)
    if examined.kind is Kind.RIDGE:
        return _unless_levelled_off(surface, examined, origin)
    if examined.kind is Kind.PEAK and not examined.regular and examined.ascent.stop == Stop.STALLED:
        return Finding(Kind.UNRESOLVED, examined.ascent)
    if examined.kind is Kind.PEAK and not examined.pinned:
        return _closed_in_on(surface, examined)
    return _with_level_stretch(surface, examined)


def settled(surface: Surface, finding: Finding, origin: Point) -> Finding:
    """A verdict on an unresolved finding, by every means there is."""
    if finding.kind is not Kind.UNRESOLVED or finding.ascent.stop == Stop.IMPOSSIBLE:
        return finding
    finding = _smooth_verdict(surface, finding, origin)
    return without_slopes(surface, finding.ascent.point, origin) if finding.kind is Kind.UNRESOLVED else finding


def _raise_grain(surface: Surface, point: Point) -> bool:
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


def without_slopes(surface: Surface, start: Point, origin: Point) -> Finding:
    """Climb by Nelder-Mead. Derivatives then give the verdict if they can, and one-sided values if not."""
    whole = [coordinate.domain.whole for coordinate in surface.coordinates]

    def rounded(point: Any) -> list[float]:
        return [float(np.round(x)) if is_whole else x for x, is_whole in zip(point, whole, strict=True)]

    def height(point: Any) -> float:
        return value_of(surface.objective, rounded(point))

    point, value, is_settled = climb_without_slopes(height, start, surface.low, surface.high)
    blank = _without_derivatives(point := rounded(point), value)
    if collapse := _collapse(surface, origin, point):
        return collapse
    if value == np.inf and point == list(origin):
        origin = np.clip(point, np.add(surface.low, 1e-3), np.subtract(surface.high, 1e-3)).tolist()
    if value == np.inf or (not is_settled and has_run_far(surface, origin, point)):
        return Finding(Kind.RUNAWAY, blank, points=[origin, point])
    if not _is_creased(surface, point):
        smooth = _smooth_verdict(surface, ascend_warily(surface, point), origin)
        if smooth.kind is not Kind.UNRESOLVED and smooth.value > value - margin(surface, value):
            smooth.ascent.moved = True
            return smooth
    if not is_settled:
        return Finding(Kind.UNRESOLVED, blank)
    return _with_level_stretch(surface, _at_corner(surface, blank))


def _at_corner(surface: Surface, ascent: Ascent) -> Finding:
    """A peak found without slopes. Coordinates in which it is smooth keep their standard errors."""
    point, pinned = ascent.point, {}
    for index, x in enumerate(point):
        step = 1e-5 * max(abs(x), 1e-2)
        places = [x + k * step for k in (-1, 1, -2, 2)]
        if surface.coordinates[index].domain.whole:
            pinned[index] = "whole"
        elif surface.low[index] < places[2] and places[3] < surface.high[index]:
            drops = [ascent.value - value_of(surface.objective, moved(point, index, at)) for at in places]
            # Twice as far from a smooth peak, the drop is four times as great.
            if np.inf in drops or not sum(drops[2:]) > 3.5 * sum(drops[:2]) > _tie(ascent.value):
                pinned[index] = "support" if np.inf in drops else "kink"
    if 0 < len(pinned) < len(point):
        smooth = climb_holding(surface, point, {index: point[index] for index in pinned})
        if smooth.stop == Stop.CONVERGED and smooth.value > ascent.value - tolerance(surface, ascent.value):
            return Finding(Kind.PEAK, smooth, pinned)
    return Finding(Kind.PEAK, ascent, dict.fromkeys(range(len(point)), "kink") | pinned)


def _with_level_stretch(surface: Surface, finding: Finding) -> Finding:
    """A peak at a corner, unless the corner is the end of a level stretch."""
    point = finding.ascent.point
    for index in (i for i, reason in finding.pinned.items() if reason != "whole" and finding.kind is Kind.PEAK):
        value = value_of(surface.objective, point)
        low, high = (_level_until(surface, point, value, index, sign) for sign in (-1, 1))
        if low is None or high is None:
            far = moved(point, index, point[index] + (1e6 if high is None else -1e6) * max(abs(point[index]), 1))
            return Finding(Kind.RIDGE if low is high else Kind.RUNAWAY, finding.ascent, finding.pinned, [point, far])
        if high - low > 1e-6 * max(abs(point[index]), 1e-1):
            # Round a smooth peak the value is level to rounding error too, but falls gently beyond.
            beyond = value_of(surface.objective, moved(point, index, min(2 * high - low, surface.high[index])))
            if value - beyond > 1e3 * _tie(value) or high == surface.high[index]:
                finding.ascent.point = moved(point, index, (low + high) / 2)
                ends: list[Point] = [moved(point, index, low), moved(point, index, high)]
                return Finding(Kind.STRETCH, finding.ascent, finding.pinned, ends)
    return finding


def _unless_levelled_off(surface: Surface, finding: Finding, origin: Point) -> Finding:
    """A ridge, unless it is a runaway whose gain has sunk below rounding, as with separated data.

    A climb reaches a ridge in a few steps that shorten. It follows a runaway in many that do not.
    """
    visits: list[tuple[float, Point]] = []

    def recorded(point: Point) -> Any:
        jet = surface.objective(point)
        visits.append((finding.value - jet[0], point))
        return jet

    climb(recorded, origin, surface.low, surface.high, surface.rows, surface.max_steps)  # type: ignore[arg-type]
    near, nearer = (next((i for i, (gap, _) in enumerate(visits) if gap < most), 0) for most in (1e-3, 1e-7))
    before, after = visits[near][1], visits[nearer][1]
    if nearer - near > 4 and np.max(np.abs(np.subtract(after, before)) / np.maximum(np.abs(before), 1.0)) > 0.1:
        return Finding(Kind.RUNAWAY, finding.ascent, finding.pinned, [before, after])
    return finding


def margin(surface: Surface, value: float) -> float:
    """A difference in the value that noise could make."""
    grain = surface.objective.grain if isinstance(surface.objective, FunctionObjective) else 0.0
    return tolerance(surface, value) + 10 * grain


def _tie(value: float) -> float:
    return 1e-11 + 1e-14 * abs(value)


def _level_until(surface: Surface, point: Point, value: float, index: int, sign: int) -> float | None:
    """How far one coordinate can move before the value falls; None if it never does."""

    def is_level(position: float) -> bool:
        return value_of(surface.objective, moved(point, index, position)) >= value - _tie(value)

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
