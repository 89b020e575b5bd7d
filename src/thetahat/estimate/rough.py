"""What to do when a climb has stalled on a surface that nobody has described: noise, walls, corners."""

from typing import Any

import numpy as np

from thetahat.estimate.ascend import ascend, examine
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.probe import has_run_far
from thetahat.estimate.slices import climb_holding, moved, tolerance
from thetahat.estimate.terrain import (
    collapse_at,
    is_creased,
    level_until,
    margin,
    raise_grain,
    rounding_tie,
    without_derivatives,
)
from thetahat.likelihood.function.objective import FunctionObjective, value_of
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
        if collapse := collapse_at(surface, origin, start):
            return collapse
    finding = ascend(surface, start)
    if finding.kind is Kind.UNRESOLVED and (collapse := collapse_at(surface, origin, finding.ascent.point)):
        return collapse
    is_stuck = finding.kind is Kind.UNRESOLVED and finding.ascent.stop != Stop.FLAT
    if (is_stuck or _is_at_corner(surface, finding)) and raise_grain(surface, finding.ascent.point):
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


def _smooth_verdict(surface: Surface, finding: Finding, origin: Point) -> Finding:
    """What derivatives make of a finding. It stays unresolved where a corner makes them untrustworthy."""
    if finding.note == "corner" or finding.ascent.stop == Stop.IMPOSSIBLE:
        return finding
    is_stuck = finding.kind is Kind.UNRESOLVED and finding.ascent.stop in (Stop.STALLED, Stop.EXHAUSTED)
    if is_stuck and is_creased(surface, finding.ascent.point):
        return finding
    examined = examine(surface, finding, origin)
    if collapse := collapse_at(surface, origin, examined.ascent.point):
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


def without_slopes(surface: Surface, start: Point, origin: Point) -> Finding:
    """Climb by Nelder-Mead. Derivatives then give the verdict if they can, and one-sided values if not."""
    whole = [coordinate.domain.whole for coordinate in surface.coordinates]

    def rounded(point: Any) -> list[float]:
        return [float(np.round(x)) if is_whole else x for x, is_whole in zip(point, whole, strict=True)]

    def height(point: Any) -> float:
        return value_of(surface.objective, rounded(point))

    point, value, is_settled = climb_without_slopes(height, start, surface.low, surface.high)
    blank = without_derivatives(point := rounded(point), value)
    if collapse := collapse_at(surface, origin, point):
        return collapse
    if value == np.inf and point == list(origin):
        origin = np.clip(point, np.add(surface.low, 1e-3), np.subtract(surface.high, 1e-3)).tolist()
    if value == np.inf or (not is_settled and has_run_far(surface, origin, point)):
        return Finding(Kind.RUNAWAY, blank, points=[origin, point])
    if not is_creased(surface, point):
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
            if np.inf in drops or not sum(drops[2:]) > 3.5 * sum(drops[:2]) > rounding_tie(ascent.value):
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
        low, high = (level_until(surface, point, value, index, sign) for sign in (-1, 1))
        if low is None or high is None:
            far = moved(point, index, point[index] + (1e6 if high is None else -1e6) * max(abs(point[index]), 1))
            return Finding(Kind.RIDGE if low is high else Kind.RUNAWAY, finding.ascent, finding.pinned, [point, far])
        if high - low > 1e-6 * max(abs(point[index]), 1e-1):
            # Round a smooth peak the value is level to rounding error too, but falls gently beyond.
            beyond = value_of(surface.objective, moved(point, index, min(2 * high - low, surface.high[index])))
            if value - beyond > 1e3 * rounding_tie(value) or high == surface.high[index]:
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
