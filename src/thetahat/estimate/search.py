"""The search for the highest peak: a first climb, and more wherever it leaves doubt."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from thetahat.estimate.approach import approach, with_curvature_at_peak
from thetahat.estimate.ascend import ascend, examine
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.rounding import short_of_rounding, sobered
from thetahat.estimate.slices import climb_within, moved, slope, tolerance
from thetahat.estimate.trails import Trails
from thetahat.estimate.verdict import on_edges
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop, climb

# A peak this far below the best on a thinned sample will not be the best on all the rows.
_CONTENDING = 8.0
_MOST_EXAMINED = 3
# A point of a profile that takes longer than this is running away, and is left out.
_SCAN_STEPS = 60
# A peak with less curvature than this in some direction has its profile tried this far away.
_LOOSE, _AFIELD = 4.0, 4.0

Chooser = Callable[[Finding], bool]
Scan = tuple[int, list[Point]]
"""A coordinate, and starts at rising values of it."""


def search(surface: Surface, truncated: bool = False, leave: Chooser | None = None) -> list[Finding]:
    """The findings, of which the first is the one that the verdict rests on.

    Those that `leave` picks are not examined, because the caller has a better way to settle them.
    """
    if coarse := surface.coarser():
        rough = search(coarse, truncated, leave)
        peaks = contenders(rough)
        # A faint, narrow peak needs all the rows to show, unless each look at them is a pass over files.
        in_doubt = peaks and coarse.may_have_other_peaks(top := peaks[0].ascent.point)
        if in_doubt and not is_marked(coarse, peaks) and surface.guides(top) is None:
            peaks = []
        findings = [ascend(surface, approach(surface, peak.ascent.point)) for peak in peaks[:3]]
        if findings and all(finding.is_attained for finding in findings):
            return ranked(surface, [with_curvature_at_peak(surface, coarse, f) for f in findings], ())
    origin = surface.start()
    trails = Trails(surface)
    (first,) = trails.follow([origin])
    afield = list(_far_afield(surface, first)) if truncated else []
    if first.is_attained and not afield and not surface.may_have_other_peaks(first.ascent.point):
        return [sobered(surface, first)]
    origin = [
        min(max(x if abs(x) < np.inf else 0.0, a), b) for x, a, b in zip(origin, surface.low, surface.high, strict=True)
    ]
    scan = surface.scan()
    others = trails.follow([*surface.restarts(), *_scanned(surface, scan), *afield])
    if not scan and first.kind is Kind.SPIKE and not any(finding.is_attained for finding in others):
        others += trails.follow(_scanned(surface, _away_from_spike(surface, origin, first)))
    if not any(finding.is_attained for finding in (first, *others)):
        others += trails.follow(start for start in blind_starts(surface, origin) if list(start) != origin)
    left = [finding for finding in (first, *others) if leave and leave(finding)]
    rest = [finding for finding in (first, *others) if all(finding is not each for each in left)]
    return (ranked(surface, rest, origin) if rest else []) + left


def contenders(rough: list[Finding]) -> list[Finding]:
    """The separate peaks of a thinned sample that may be the highest on all the rows."""
    return distinct([f for f in rough if f.is_attained and f.value > rough[0].value - _CONTENDING])


def is_marked(surface: Surface, peaks: list[Finding]) -> bool:
    """Whether a thinned sample has one peak, which chance cannot have made.

    Eight standard errors away, a parabola has fallen by 32. Beside a chance bump, such as a component
    on a few close rows, there is a plateau only a few units down.
    """
    top, *others = peaks
    point, size = top.ascent.point, len(top.ascent.point)
    if others or top.kind not in (Kind.PEAK, Kind.SEVERAL):
        return False
    for i, x in enumerate(point):
        reach = 8 / np.sqrt(abs(top.ascent.jet[1 + size + i * (size + 1)]))
        for there in (max(x - reach, surface.low[i]), min(x + reach, surface.high[i])):
            if there != x and i not in top.pinned and surface.objective(moved(point, i, there))[0] > top.value - 12:
                return False
    return True


def _far_afield(surface: Surface, peak: Finding) -> Iterator[Point]:
    """Points well along a loose peak's profile, if it is rising again there.

    A truncated law can move nearly all of its mass out of sight, and so has a plateau at each far end.
    """
    point, size = peak.ascent.point, len(peak.ascent.point)
    if peak.kind is not Kind.PEAK or peak.pinned or not size:
        return
    curvatures, directions = np.linalg.eigh(-np.reshape(peak.ascent.jet[1 + size :], (size, size)))
    if curvatures[0] > _LOOSE:
        return
    index = int(abs(directions[:, 0]).argmax())
    for step in (-_AFIELD, _AFIELD):
        start = np.clip(point + step * directions[:, 0] / directions[index, 0], surface.low, surface.high).tolist()
        low, high = (moved(side, index, start[index]) for side in (surface.low, surface.high))
        there = climb(surface.objective, start, low, high, surface.rows, _SCAN_STEPS)
        if there.value > peak.value + tolerance(surface, peak.value) or (
            there.value > peak.value - 1 and step * slope(there, index) > 0
        ):
            yield there.point


def _away_from_spike(surface: Surface, origin: Point, spike: Finding) -> Scan | None:
    """A scan of the logarithm that ran up a spike, in case the climb leapt over a peak on its way."""
    travel = np.subtract(spike.ascent.point, origin) * [c.logarithmic for c in surface.coordinates]
    if not (travel < -10).any():
        return None
    index = int(np.nanargmin(travel))
    places = (origin[index] + step for step in (-4.0, -2.0, -1.0, 0.0, 1.0, 2.5))
    return index, [moved(origin, index, at) for at in places if surface.low[index] <= at <= surface.high[index]]


def _scanned(surface: Surface, scan: Scan | None) -> Iterator[Point]:
    """A point near each peak of one coordinate's profile."""
    index, starts = scan or (0, [])
    profile: list[Ascent] = []
    for start in starts:
        low, high = (moved(side, index, start[index]) for side in (surface.low, surface.high))
        ascent = climb(surface.objective, start, low, high, surface.rows, _SCAN_STEPS)
        if ascent.stop != Stop.CONVERGED and profile:
            ascent = climb(surface.objective, profile[-1].point, low, high, surface.rows, _SCAN_STEPS)
        if ascent.stop == Stop.CONVERGED:
            profile.append(ascent)
    for a, b in pairwise(profile):
        if (slope(a, index) > 0 or b.value > a.value) and (slope(b, index) < 0 or b.value < a.value):
            inner = a if slope(a, index) > 0 and (a.value > b.value or slope(b, index) >= 0) else b
            yield climb_within(surface, inner.point, {index: (a.point[index], b.point[index])}).point
    for end, outwards in zip(profile[:1] + profile[-1:], (-1, 1), strict=False):
        if outwards * slope(end, index) >= 0:
            yield end.point


def blind_starts(surface: Surface, origin: Point) -> list[Point]:
    """The best of a spread of points, so that a poor start is never taken for the lack of a maximum."""
    candidates = [[0.0] * len(origin), [1.0] * len(origin), list(origin)]
    candidates += [
        moved(origin, i, x + s * 4.0**k) for i, x in enumerate(origin) for s in (-1, 1) for k in range(-1, 4)
    ]
    clipped = {tuple(np.clip(point, surface.low, surface.high).tolist()): None for point in candidates}
    jets = [(surface.objective(point), point) for point in clipped]
    possible = [(jet[0], point) for jet, point in jets if np.isfinite(jet).all()]
    near = [point for _, point in possible if np.abs(np.subtract(point, origin)).max(initial=0) <= 4]
    best = [point for _, point in sorted(possible, reverse=True) if point in near or not near]
    return list(dict.fromkeys([point for _, point in possible[:1]] + best[:1]))


def distinct(peaks: list[Finding]) -> list[Finding]:
    """One finding for each separate place, among findings in falling order of value."""
    kept: list[Finding] = []
    for peak in peaks:
        if all(_are_apart(peak, other) for other in kept):
            kept.append(peak)
    return kept


def _are_apart(a: Finding, b: Finding) -> bool:
    size, gap = len(a.ascent.point), np.subtract(a.ascent.point, b.ascent.point)
    # At a corner the curvature says nothing, so the other's is the measure if it has none.
    curvature = np.abs((b if a.pinned and not b.pinned else a).ascent.jet[1 + size :: size + 1])
    return bool((curvature * gap * gap).sum() > 1e-4 or (a.pinned and b.pinned and np.abs(gap).max() > 1e-6))


def _ties_with_a_peak(surface: Surface, finding: Finding, findings: list[Finding]) -> bool:
    """Whether an interior peak elsewhere is just as high, and so may be only a point on a curved ridge."""
    return not surface.spikes and any(
        peak.kind is Kind.PEAK
        and abs(peak.value - finding.value) < tolerance(surface, peak.value)
        and not (peak.pinned or any(on_edges(surface, peak.ascent.point)))
        and len(distinct([peak, finding])) == 2
        for peak in findings
    )


def _settled(surface: Surface, findings: list[Finding], origin: Point) -> list[Finding]:
    """The findings, with the highest unresolved ones examined where that could change the verdict."""
    best = max((finding.value for finding in findings if finding.is_attained), default=-np.inf)
    findings = [short_of_rounding(surface, f, origin) if f.value > best else f for f in findings]
    settled: list[Finding] = []
    examined, runaway = 0, None
    for finding in sorted(findings, key=lambda finding: -finding.value):
        margin = tolerance(surface, finding.value)
        # Below a runaway, a climb that is still going or has reached the same height is on the same slope.
        follows = runaway and (finding.ascent.stop == Stop.EXHAUSTED or finding.value > runaway.value - 100 * margin)
        is_open = finding.kind is Kind.UNRESOLVED and not follows
        outcome = finding
        if is_open and (finding.value > best + margin or _ties_with_a_peak(surface, finding, findings)):
            examined += 1
            if examined <= _MOST_EXAMINED:
                outcome = short_of_rounding(surface, examine(surface, finding, origin), origin)
        elif follows and runaway and finding.kind is Kind.UNRESOLVED and finding.value > runaway.value:
            continue
        settled.append(outcome)
        runaway = outcome if outcome.kind is Kind.RUNAWAY else runaway
        if outcome.is_attained or (outcome is runaway and not surface.spikes):
            best = max(best, outcome.value)
    return settled


def _standing(surface: Surface, finding: Finding) -> tuple[int, float]:
    margin = tolerance(surface, finding.value)
    if finding.is_attained:
        # A peak that ties with a ridge is a point on it.
        return 1, finding.value + margin * (2.0 if finding.kind is Kind.RIDGE else 1.0)
    # Where the likelihood is known to be unbounded, a peak of any height is the customary estimate.
    if finding.kind is Kind.UNRESOLVED:
        return -2 if surface.spikes or finding.value == -np.inf else 1, finding.value - margin
    return -1 if finding.kind is Kind.SPIKE else 0 if surface.spikes else 1, finding.value


def ranked(surface: Surface, findings: list[Finding], origin: Point) -> list[Finding]:
    """The findings with the deciding one first, once all that could change the verdict is examined."""
    findings = [sobered(surface, finding) for finding in _settled(surface, findings, origin)]
    findings.sort(key=partial(_standing, surface), reverse=True)
    top = findings[0]
    if top.kind is Kind.RUNAWAY and top.ascent.stop == Stop.STALLED:
        # It may have stalled on its way up a spike, which the family can describe better.
        top.note = next((f.note for f in findings if f.kind is Kind.SPIKE and f.value > top.value), top.note)
    if top.kind is Kind.PEAK and top.regular:
        tie = top.value - tolerance(surface, top.value) / 100
        equals = distinct([f for f in findings if f.kind is Kind.PEAK and f.regular and f.value > tie])
        if len(equals) > 1:
            equals.sort(
                key=lambda finding: [np.ravel(v).tolist() for v in surface.params(finding.ascent.point).values()]
            )
            findings[0] = Finding(Kind.SEVERAL, equals[0].ascent, equals[0].pinned, [f.ascent.point for f in equals])
    findings[0].ascent.moved = True
    return findings
