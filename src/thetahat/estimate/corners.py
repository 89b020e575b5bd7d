"""Maxima at corners, where no slope is zero and the two one-sided slopes must decide."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.cliffs import climb_along_cliffs
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.probe import has_run_far
from thetahat.estimate.slices import climb_holding, climb_within, moved, slope, tolerance
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

# A survey tries this many knots, evenly spread, and then as many again between the best of them.
_SURVEYED = 48


def _side_slopes(surface: Surface, point: Point, index: int, nudge: float) -> tuple[float, float]:
    """The slopes just below and just above a point. Where there is no value, it falls without limit."""

    def beside(side: int) -> float:
        position = point[index] + side * nudge
        if surface.low[index] <= position <= surface.high[index]:
            jet = surface.objective(moved(point, index, position))
            if np.isfinite(jet[0] + jet[1 + index]):
                return float(jet[1 + index])
        return -side * np.inf

    return beside(-1), beside(1)


def _level(below: float, above: float) -> float:
    """The greatest slope that counts as level. The jump at a corner, about one row's slope, is its measure."""
    return 1e-7 * abs(below - above) if np.isfinite(below - above) else 0.0


def _held_at(surface: Surface, index: int, position: float, *starts: Point) -> tuple[Ascent, dict[int, str]]:
    """One point of the profile, from the first start that is possible there, and its other corners."""
    # A point on the edge of the support may be possible only at its own knot.
    sides = zip(starts[-1], surface.low, surface.high, strict=True)
    inside = [x + 0.25 * (int(x <= a) - int(x >= b)) for x, a, b in sides]
    for start in (*starts, inside):
        ascent = climb_holding(surface, start, {index: position})
        if ascent.stop != Stop.IMPOSSIBLE:
            break
    # Far from its start, what stalls a climb is rounding.
    at_corner = ascent.stop == Stop.STALLED and not has_run_far(surface, starts[-1], ascent.point)
    if at_corner and (creased := climb_along_crease(surface, ascent, {index: position})):
        return creased.ascent, creased.pinned
    return ascent, {}


def climb_over_knots(surface: Surface, start: Point) -> Finding:
    """Find a peak when one coordinate has a corner at each of a known list of knots."""
    index = surface.kinked
    assert index is not None
    low, high, knots = surface.low[index], surface.high[index], surface.knots()
    knots = np.concatenate(([low], knots[(knots > low) & (knots < high)], [high]))
    if np.isinf(knots).all():
        return Finding(Kind.UNRESOLVED, climb_within(surface, start))
    if not surface.may_have_other_peaks(start):
        return _nearest_peak(surface, start, index, knots)
    origins = _survey(surface, start, index, knots[np.isfinite(knots)])
    findings = [_peak_above(surface, origin, index, knots) for origin in origins]
    if not findings:
        return _nearest_peak(surface, start, index, knots)
    best = max(findings, key=lambda finding: finding.value + finding.is_attained * _tie(surface, finding.value))
    equals = {
        finding.ascent.point[index]: finding
        for finding in findings
        if finding.kind is Kind.PEAK and finding.value >= best.value - _tie(surface, best.value)
    }
    if best.kind is Kind.PEAK and len(equals) > 1:
        peaks = [equals[position].ascent for position in sorted(equals)]
        return Finding(Kind.SEVERAL, peaks[0], best.pinned, [peak.point for peak in peaks])
    return best


def _tie(surface: Surface, value: float) -> float:
    return tolerance(surface, value) / 100 + 1e-14 * abs(value) if np.isfinite(value) else 0.0


def _survey(surface: Surface, start: Point, index: int, knots: Floats) -> list[Ascent]:
    """The highest points of the profile at the knots, when any of them may be a peak."""
    profile: dict[int, Ascent] = {}
    if len(knots) < _SURVEYED / 4:
        # So few knots are the edges of bins, and the peaks of binned data lie between them.
        knots = np.interp(np.arange(3 * len(knots) - 2) / 3, np.arange(len(knots)), knots)
    chosen = np.linspace(0, len(knots) - 1, 3 * _SURVEYED if len(knots) <= 3 * _SURVEYED else _SURVEYED)
    wanted = {*chosen.round().astype(int).tolist(), int(np.abs(knots - start[index]).argmin())}
    while wanted:
        near = start
        for at in sorted(wanted):
            profile[at] = ascent = _held_at(surface, index, knots[at], near, start)[0]
            near = ascent.point if ascent.stop == Stop.CONVERGED else start
            if near is start and surface.degenerate(ascent.point):
                # The height of a spike must not draw the survey away from the peaks.
                ascent.value = -np.inf
        gaps = [(a, b) for a, b in pairwise(sorted(profile)) if b - a > 1]
        gaps.sort(key=lambda gap: -max(profile[at].value for at in gap))
        top = max(ascent.value for ascent in profile.values())
        # The profile wanders by about the root of the number of knots passed, over their total.
        wanted = {
            at
            for a, b in gaps[: _SURVEYED // 4]
            if max(profile[a].value, profile[b].value) > top - 4 * ((b - a) / len(knots)) ** 0.5
            for at in np.linspace(a, b, 6).round().astype(int).tolist()
        } - profile.keys()
    values = {at: ascent.value for at, ascent in profile.items() if ascent.value > -np.inf}
    ranked = sorted(values, key=lambda at: -values[at])
    tied = sum(values[at] >= values[ranked[0]] - _tie(surface, values[at]) for at in ranked)
    return [profile[at] for at in ranked[: min(max(tied, 3), 12)]]


def _peak_above(surface: Surface, origin: Ascent, index: int, knots: Floats) -> Finding:
    """The peak nearest to a point of the profile, and no lower than that point."""
    finding = _nearest_peak(surface, origin.point, index, knots)
    margin = tolerance(surface, origin.value)
    if finding.value >= origin.value - margin and origin.point[index] in knots:
        return finding
    # At the edge of a bin the profile can be level without being at a peak.
    after = knots.searchsorted(origin.point[index], "right" if slope(origin, index) > 0 else "left")
    after = min(max(int(after), 1), len(knots) - 1)
    between = climb_within(surface, origin.point, {index: (knots[after - 1], knots[after])})
    return Finding(Kind.UNRESOLVED, between) if between.value > finding.value + margin else finding


def _nearest_peak(surface: Surface, start: Point, index: int, knots: Floats) -> Finding:
    """Steps that double, and then bisection, close in on a knot whose two slopes disagree, or on a
    gap between knots that holds a smooth peak. The first and last knot are the ends of the box.
    """
    first, last = int(knots[0] == -np.inf), len(knots) - 1 - int(knots[-1] == np.inf)
    rises, falls, origin = first - 1, last + 1, start
    at = min(max(int(knots.searchsorted(start[index])), first), last)
    at -= at > first and start[index] - knots[at - 1] < knots[at] - start[index]
    stride = 1
    while falls - rises > 1:
        ascent, creases = _held_at(surface, index, knots[at], start, origin)
        if ascent.stop == Stop.IMPOSSIBLE and stride > 1:
            below = above = 1.0 if knots[at] < start[index] else -1.0
        elif ascent.stop not in (Stop.CONVERGED, Stop.FLAT):
            return Finding(Kind.UNRESOLVED, ascent, {index: "kink"})
        else:
            start, gaps = ascent.point, np.diff(knots[max(at - 1, 0) : at + 2])
            nudge = max(min(1e-6 * gaps.min(), 1e-9), 2 * np.spacing(abs(knots[at])))
            below, above = _side_slopes(surface, start, index, nudge)
        level = _level(below, above)
        if above > level:
            rises, at = at, min(at + stride, (at + falls + 1) // 2)
        elif below < -level:
            falls, at = at, max(at - stride, (at + rises) // 2)
        elif ascent.stop == Stop.FLAT:
            return Finding(Kind.UNRESOLVED, ascent, {index: "kink"})
        else:
            side = 1 if above >= -level else -1 if below <= level else 0
            finding = _at_knot(surface, ascent, index, knots[at::side] if side else None)
            finding.pinned |= creases
            return finding
        at, stride = min(max(at, rises + 1), falls - 1), 2 * stride
    a, b = knots[max(rises, 0)], knots[min(falls, len(knots) - 1)]
    inset = 1e-9 * min(b - a, 1.0)
    between = climb_within(surface, start, {index: (a + inset, b - inset)})
    creased = climb_along_crease(surface, between) if between.stop == Stop.STALLED else None
    return creased or Finding(Kind.UNRESOLVED, between)


def _at_knot(surface: Surface, ascent: Ascent, index: int, ahead: Floats | None) -> Finding:
    """The finding at a knot. `ahead` lists it and the knots beyond, on a side where the slope is level."""
    pinned = {index: "kink"}
    if ahead is None or len(ahead) < 2:
        return Finding(Kind.PEAK, ascent, pinned)
    floor, far = ascent.value - 1e-10 * min(surface.rows, 1.0) - 1e-14 * abs(ascent.value), ascent
    for position in ahead[1:]:
        endless = np.isinf(position)
        place = far.point[index] + np.sign(position) if endless else position
        other = climb_holding(surface, far.point, {index: place})
        if not other.value > floor:
            break
        if endless:
            return Finding(Kind.UNRESOLVED, ascent)
        far = other
    middle = climb_holding(surface, ascent.point, {index: (ascent.point[index] + far.point[index]) / 2})
    if far is ascent or not middle.value > floor:
        return Finding(Kind.PEAK, ascent, pinned)
    return Finding(Kind.STRETCH, middle, pinned, sorted([ascent.point, far.point], key=lambda p: p[index]))


def climb_along_crease(surface: Surface, ascent: Ascent, held: Mapping[int, float] = {}) -> Finding | None:
    """Carry on from a climb that has stalled on corners that nobody declared, each across one coordinate."""
    if not held and (finding := climb_along_cliffs(surface, ascent)):
        return finding
    corners: dict[int, float] = {}
    aslant = 0
    for _ in range(50):
        loose = (index for index in range(len(ascent.point)) if index not in held and index not in corners)
        found = {index: at for index in loose if (at := _corner_near(surface, ascent, index)) is not None}
        # One crease that lies aslant shows in several coordinates time after time, and cannot be followed.
        aslant += len(found) > 1
        if not found or aslant > 2:
            return None
        corners |= found
        ascent = climb_holding(surface, ascent.point, {**held, **corners})
        if ascent.stop == Stop.IMPOSSIBLE:
            return None
        if ascent.stop not in (Stop.CONVERGED, Stop.FLAT):
            continue
        onward = list(ascent.point)
        for index, at in corners.items():
            nudge = 1e-9 * max(abs(at), 1e-3)
            below, above = _side_slopes(surface, ascent.point, index, nudge)
            level = _level(below, above)
            onward[index] += 1e3 * nudge * (1 if above > level else -1 if below < -level else 0)
        if onward == list(ascent.point):
            return Finding(Kind.UNRESOLVED, ascent, dict.fromkeys(corners, "kink"))
        ascent, corners = climb_holding(surface, onward, held), {}
        if ascent.stop in (Stop.CONVERGED, Stop.FLAT):
            return Finding(Kind.UNRESOLVED, ascent)
    return None


def _corner_near(surface: Surface, ascent: Ascent, index: int) -> float | None:
    """Where the slope in one coordinate jumps down, if it does so right beside the point."""
    point, size = ascent.point, len(ascent.point)

    def slope_at(position: float) -> float:
        return float(surface.objective(moved(point, index, position))[1 + index])

    # A climb stalls where the gain on offer is lost in rounding, which for a gentle slope is farther off.
    for reach in (1e-6 * max(abs(point[index]), 1e-3), 1e-4 * max(abs(point[index]), 0.1)):
        a, b = max(point[index] - reach, surface.low[index]), min(point[index] + reach, surface.high[index])
        at_a, at_b = slope_at(a), slope_at(b)
        smooth = abs(ascent.jet[1 + size + index * (size + 1)]) * (b - a)
        if at_a - at_b > 100 * smooth + 1e-9 * abs(slope(ascent, index)):
            break
    else:
        return None
    # Corners are often at round numbers, so each cut is made at the roundest one that is left.
    while a < (middle := _roundest(a, b)) < b and b - a > 1e-11 * reach:
        nudge = min(1e-12 * reach + np.spacing(abs(middle)), (middle - a) / 2, (b - middle) / 2)
        if slope_at(middle + nudge) > (at_a + at_b) / 2:
            a = middle + nudge
        elif (before := slope_at(middle - nudge)) <= (at_a + at_b) / 2:
            b = middle - nudge
        else:
            return middle if before - slope_at(middle + nudge) > (at_a - at_b) / 4 else None
    return b if slope_at(a) - slope_at(min(b + (b - a), surface.high[index])) > (at_a - at_b) / 4 else None


def _roundest(a: float, b: float) -> float:
    """The number strictly between these with the fewest binary digits, or `a` if there is none."""
    if a < 0 < b:
        return 0.0
    step = math.ldexp(1.0, math.frexp(b - a)[1] + 1)
    while step >= np.spacing(min(abs(a), abs(b))):
        if a < (middle := math.ceil(b / step) * step - step) < b:
            return middle
        step /= 2
    return a


def onto_closed_edge(surface: Surface, finding: Finding) -> Finding:
    """Finish a climb towards a closed edge where every row is certain, whose slope dies out on the way."""
    point, value = finding.ascent.point, finding.value
    if not -tolerance(surface, value) < value < 0:
        return finding
    for index, x in enumerate(point):
        for side, end in enumerate((surface.low[index], surface.high[index])):
            if x != end and np.isfinite(end) and surface.edge(index, side).closed:
                there = climb_holding(surface, point, {index: end})
                if there.value == 0 and there.stop == Stop.CONVERGED:
                    return Finding(Kind.PEAK, there, finding.pinned)
    return finding
