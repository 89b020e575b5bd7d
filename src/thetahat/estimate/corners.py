"""Maxima at corners, where no slope is zero and the two one-sided slopes must decide."""

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, climb_within, moved, slope
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop


def _side_slopes(surface: Surface, point: Point, index: int, nudge: float) -> tuple[float, float]:
    """The slopes just below and just above a point. Beyond the box, the value falls without limit."""
    at = point[index]
    below = (
        surface.objective(moved(point, index, at - nudge))[1 + index] if at > surface.low[index] else np.inf
    )
    above = (
        surface.objective(moved(point, index, at + nudge))[1 + index] if at < surface.high[index] else -np.inf
    )
    return (below if below == below else np.inf), (above if above == above else -np.inf)


def climb_over_knots(surface: Surface, start: Point) -> Finding:
    """Find a peak when one coordinate has a corner at each of a known list of knots.

    Steps that double, and then bisection, close in on a knot whose two slopes disagree, or on a
    gap between knots that holds a smooth peak.
    """
    index = surface.kinked
    assert index is not None
    low, high, knots = surface.low[index], surface.high[index], surface.knots()
    knots = np.concatenate(([low], knots[(knots > low) & (knots < high)], [high]))
    # The ends of the box count as knots only where they are finite.
    first, last = int(low == -np.inf), len(knots) - 1 - int(high == np.inf)
    if first > last:
        return Finding(Kind.UNRESOLVED, climb_within(surface, start))
    rises, falls = first - 1, last + 1
    at, stride = first + int(np.abs(knots[first : last + 1] - start[index]).argmin()), 1
    while falls - rises > 1:
        ascent = climb_holding(surface, start, {index: knots[at]})
        if ascent.stop != Stop.CONVERGED:
            return Finding(Kind.UNRESOLVED, ascent, {index: "kink"})
        start, gaps = ascent.point, np.diff(knots[max(at - 1, 0) : at + 2])
        nudge = max(min(1e-6 * gaps.min(), 1e-9), 2 * np.spacing(abs(knots[at])))
        below, above = _side_slopes(surface, start, index, nudge)
        # The jump at a knot is about one row's slope, which makes it the measure of "level".
        level = 1e-7 * min(abs(below - above), abs(below) + abs(above) + 1, 1e300)
        level = level if np.isfinite(below - above) else 0.0
        if above > level:
            rises, at = at, min(at + stride, (at + falls + 1) // 2)
        elif below < -level:
            falls, at = at, max(at - stride, (at + rises) // 2)
        else:
            side = 1 if above >= -level else -1 if below <= level else 0
            return _at_knot(surface, ascent, index, knots[at + side] if side else None)
        at, stride = min(max(at, rises + 1), falls - 1), 2 * stride
    a, b = knots[max(rises, 0)], knots[min(falls, len(knots) - 1)]
    inset = 1e-9 * min(b - a, 1.0)
    between = climb_within(surface, start, {index: (a + inset, b - inset)})
    return Finding(Kind.UNRESOLVED, between)


def _at_knot(surface: Surface, ascent: Ascent, index: int, level_towards: float | None) -> Finding:
    pinned = {index: "kink"}
    if level_towards is not None and np.isfinite(level_towards):
        other = climb_holding(surface, ascent.point, {index: level_towards})
        middle = climb_holding(surface, ascent.point, {index: (ascent.point[index] + level_towards) / 2})
        if min(other.value, middle.value) > ascent.value - 1e-10 - 1e-14 * abs(ascent.value):
            ends = sorted([ascent.point, other.point], key=lambda point: point[index])
            return Finding(Kind.STRETCH, middle, pinned, ends)
    elif level_towards is not None:
        return Finding(Kind.UNRESOLVED, ascent)
    return Finding(Kind.PEAK, ascent, pinned)


def climb_along_crease(surface: Surface, ascent: Ascent) -> Finding | None:
    """Carry on from a climb that has stalled on corners that nobody declared, each across one coordinate."""
    for _ in range(50):
        corners = {
            index: at
            for index in range(len(ascent.point))
            if (at := _corner_near(surface, ascent, index)) is not None
        }
        if not corners:
            return None
        ascent = climb_holding(surface, ascent.point, corners)
        if ascent.stop != Stop.CONVERGED:
            return None
        onward = list(ascent.point)
        for index, at in corners.items():
            nudge = 1e-9 * max(abs(at), 1e-3)
            below, above = _side_slopes(surface, ascent.point, index, nudge)
            level = 1e-7 * (below - above) if np.isfinite(below - above) else 0.0
            onward[index] += 1e3 * nudge * (1 if above > level else -1 if below < -level else 0)
        if onward == list(ascent.point):
            return Finding(Kind.UNRESOLVED, ascent, dict.fromkeys(corners, "kink"))
        ascent = climb_within(surface, onward)
        if ascent.stop in (Stop.CONVERGED, Stop.FLAT):
            return Finding(Kind.UNRESOLVED, ascent)
    return None


def _corner_near(surface: Surface, ascent: Ascent, index: int) -> float | None:
    """Where the slope in one coordinate jumps down, if it does so right beside the point."""
    point, size = ascent.point, len(ascent.point)
    reach = 1e-6 * max(abs(point[index]), 1e-3)
    a, b = max(point[index] - reach, surface.low[index]), min(point[index] + reach, surface.high[index])

    def slope_at(position: float) -> float:
        return float(surface.objective(moved(point, index, position))[1 + index])

    at_a, at_b = slope_at(a), slope_at(b)
    smooth = abs(ascent.jet[1 + size + index * (size + 1)]) * (b - a)
    if not at_a - at_b > 100 * smooth + 1e-9 * abs(slope(ascent, index)):
        return None
    while a < (middle := (a + b) / 2) < b and b - a > 1e-11 * reach:
        a, b = (middle, b) if slope_at(middle) > (at_a + at_b) / 2 else (a, middle)
    return b if slope_at(a) - slope_at(min(b + (b - a), surface.high[index])) > (at_a - at_b) / 4 else None
