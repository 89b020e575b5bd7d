"""The profile limits of any targets: by Newton's method where that is safe, and by more careful ways elsewhere."""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.estimate.slices import moved
from thetahat.inference import barrier, contour
from thetahat.inference.fitted import Peak, support_edges
from thetahat.inference.links import normal_quantile
from thetahat.inference.march import Limit, check_height, march
from thetahat.inference.slicing import AlongCoordinate, AlongFunction, summit, value_at
from thetahat.inference.targets import Targets
from thetahat.progress import tracked

_MOST_SCOUTED = _MOST_SURVEYS = 6
# Climbs times rows.
_MOST_BARRED = 4_000_000
_UNDERFLOWING = 1e-300
_ZOOMS, _NODES = 9, 16

Scout = Callable[[int, float], list[Limit]]


@lru_cache(maxsize=64)
def drop_for(level: float, at_support_edge: bool = False) -> float:
    """Half the chi-square quantile: on 1 degree of freedom, or on 2 for an end of the support."""
    return -math.log1p(-level) if at_support_edge else normal_quantile(0.5 + level / 2) ** 2 / 2


def limits(aims: Targets, level: float, *, monotone: bool = False) -> Floats:
    """The lower and upper limit of each entry, as two lines.

    `monotone` says that an entry which depends on one coordinate alone rises or falls with it.
    """
    peak = aims.peak
    if not len(peak.point):
        return np.tile(aims.at(np.zeros((aims.count, 0)), np.arange(aims.count)), (2, 1))
    uses = aims.dependence() if monotone else None
    found = _by_newton(aims, drop_for(level), uses) if peak.is_smooth else np.full((2, aims.count), np.nan)
    if not np.isnan(found).any():
        return np.sort(found, axis=0)
    uses = aims.dependence() if uses is None else uses
    edges, coordinates = support_edges(peak.result), peak.surface.coordinates
    left, scout = np.flatnonzero(np.isnan(found).any(0)), cache(partial(_coordinate_limits, peak))
    for pattern in np.unique(uses[left], axis=0):
        entries, used = left[(uses[left] == pattern).all(1)], np.flatnonzero(pattern).tolist()
        # An error of order 1/n matters only when no regular parameter adds one of order 1/sqrt(n).
        drop = drop_for(level, bool(used) and all(coordinates[i].name in edges for i in used))
        if len(used) == 1 and (monotone or coordinates[used[0]].domain.whole):
            found[:, entries] = _along_coordinate(aims, entries, used[0], drop, scout)
        else:
            found[:, entries] = np.transpose(list(_of_functions(aims, entries, used, drop, scout)))
    return np.sort(found, axis=0)


def _both_sides(entries: Indices) -> tuple[Indices, Floats]:
    return np.tile(entries, 2), np.repeat([-1.0, 1.0], len(entries))


def _by_newton(aims: Targets, drop: float, uses: Any) -> Floats:
    """The limits that Newton's method finds and can be trusted with; NaN for the rest."""
    peak, found = aims.peak, np.full(2 * aims.count, np.nan)
    entries, sides = _both_sides(np.arange(aims.count))
    if uses is not None and (uses.sum(1) == 1).all():
        points = contour.limit_points(peak, contour.coordinate_jets(uses), entries, sides, drop)
    elif peak.is_batchable and 1 < len(peak.point) <= _MOST_SCOUTED and not contour.is_closed(peak, drop):
        # Where the plausible region runs off to an edge, a function may go farther there than nearby.
        return found.reshape(2, -1)
    else:
        points = contour.limit_points(peak, partial(aims.jets, link=True), entries, sides, drop)
    if (done := ~np.isnan(points[:, 0])).any():
        found[done] = aims.at(points[done], entries[done])
    ends = found.reshape(2, -1)
    return ends if uses is not None else np.where(_spans_inner_points(aims, ends, drop), ends, np.nan)


def _spans_inner_points(aims: Targets, found: Floats, drop: float) -> Any:
    """Whether each entry's limits hold its values well inside the contour, as they do not across a pole."""
    peak = aims.peak
    spokes = 0.8 * peak.spread * np.sqrt(2 * drop / peak.spread.diagonal())
    points = peak.point[:, None] + np.hstack((np.zeros((len(spokes), 1)), spokes, -spokes))
    points = np.clip(points, peak.box[0, :, None], peak.box[1, :, None])
    values = aims.values(np.repeat(points[:, None], aims.count, 1), np.arange(aims.count))
    return ~((values < found[0, :, None]) | (values > found[1, :, None])).any(1)


def _maxima(peak: Peak) -> list[Floats]:
    others = (np.array(peak.surface.point(params), dtype=float) for params in peak.result.maximizers)
    return [peak.point, *(np.clip(point, *peak.box) for point in others)]


def _along_coordinate(aims: Targets, entries: Indices, index: int, drop: float, scout: Scout) -> Floats:
    """The limits of entries that rise or fall with one coordinate."""
    peak, values, sides = aims.peak, [], [-1, 1]
    # Any corner may be a peak, and a march would have to try them all at every step.
    has_peaked_corners = peak.surface.kinked is not None and peak.surface.may_have_other_peaks(peak.point.tolist())
    if has_peaked_corners and (reached := _by_barrier(aims, entries, [], drop, scout)):
        values += list(reached.values.reshape(2, -1))
        if reached.settled.all():
            sides = []

    def values_at(point: Floats, place: float) -> Floats:
        return aims.at(np.tile(moved(point.tolist(), index, place), (len(entries), 1)), entries)

    at_low, at_high = (values_at(peak.point, end) for end in peak.box[:, index])
    for side in sides:
        rise = side * (at_high - at_low)
        if aims.is_known is not None and (aims.is_known[(rise > 0).astype(int), entries] & (abs(rise) > 0)).all():
            values.append(at_high if side > 0 else at_low)
        else:
            values += [values_at(*march(peak, AlongCoordinate(peak, index), at, side, drop)) for at in _maxima(peak)]
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def _coordinate_limits(peak: Peak, index: int, drop: float) -> list[Limit]:
    """The points, just inside the contour, at which a coordinate is least and greatest."""
    return [march(peak, AlongCoordinate(peak, index), peak.point, side, drop * (1 - 1e-3)) for side in (-1, 1)]


def _of_functions(aims: Targets, entries: Indices, used: list[int], drop: float, scout: Scout) -> Iterator[Floats]:
    """The two limits of each of some entries that use the same coordinates."""
    peak = aims.peak
    # The limits of the coordinates show where a function has a pole, a jump or a second slope.
    scouted = [] if len(used) > _MOST_SCOUTED else used or range(len(peak.point))
    if peak.surface.kinked is not None and peak.is_batchable:
        scouted = [peak.surface.kinked]
    ends = [(index, end) for index in scouted for end in scout(index, drop)]
    plausible = np.array([*_maxima(peak), *(end.point for _, end in ends)])
    reached = _by_barrier(aims, entries, ends, drop, scout) if used else None
    for rank, entry in enumerate(tracked(entries.tolist(), len(entries), "Profiling")):
        slicer, searches = AlongFunction(aims, entry), [rank, rank + len(entries)]
        points = np.vstack((plausible, reached.points[searches])) if reached else plausible
        places = aims.at(points, np.full(len(points), entry))
        values = places.tolist()
        values += [_far_value(slicer, peak, i, end.point, drop) for i, end in ends if math.isinf(end.place)]
        if aims.may_have_poles:
            values += [_extreme_on_way(aims, entry, end.point, side, drop) for _, end in ends for side in (-1, 1)]
        finite = np.flatnonzero(np.isfinite(places))
        for side, search, bound in zip((-1, 1), searches, (aims.low, aims.high), strict=True):
            is_known = aims.is_known is not None and aims.is_known[int(side > 0), entry]
            if is_known or not len(finite) or {side * math.inf, bound} & set(values):
                continue
            best = finite[(side * places[finite]).argmax()]
            if reached and reached.settled[search] and side * (reached.values[search] - places[best]) > -1e-12:
                values.append(reached.values[search])
            else:
                values.append(_by_march(aims, entry, points[best], side, drop))
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        yield np.clip(np.where(abs(extremes) < _UNDERFLOWING, 0.0, extremes), aims.low, aims.high)


def _by_barrier(
    aims: Targets, entries: Indices, ends: list[tuple[int, Limit]], drop: float, scout: Scout
) -> barrier.Reached | None:
    peak, surface = aims.peak, aims.peak.surface
    if not peak.is_batchable or any(coordinate.domain.whole for coordinate in surface.coordinates):
        return None
    if surface.kinked is not None:
        ends = [(surface.kinked, end) for end in scout(surface.kinked, drop)]
        least, greatest = (end.place for _, end in ends)
        margin = np.nan_to_num((greatest - least) / 3, posinf=1.0)
        starts = barrier.between_corners(peak, least - margin, greatest + margin, peak.top - drop)
    else:
        starts = barrier.in_whole_box(peak, np.array([*_maxima(peak), *(end.point for _, end in ends)]))
    fence = np.outer([-np.inf, np.inf], np.ones(len(peak.point)))
    for index, end in ends:
        if math.isinf(end.place):
            fence[int(end.place > 0), index] = end.point[index]
    if not 0 < 2 * len(entries) * len(starts.points) * len(peak.sample or ()) <= _MOST_BARRED:
        return None
    reached = barrier.outermost(aims, *_both_sides(entries), starts, fence, peak.top - drop)
    for point in reached.points:
        check_height(peak, summit(peak)._replace(point=point, value=value_at(peak, point)))
    return reached


def _extreme_on_way(aims: Targets, entry: int, end: Floats, side: int, drop: float) -> float:
    """A function's extreme strictly between the peak and a plausible point: infinite at a pole, NaN if it has none."""
    peak, first, last, spans = aims.peak, 0.0, 1.0, []
    for _ in range(_ZOOMS):
        shares = np.linspace(first, last, _NODES)
        points = peak.point + shares[:, None] * (end - peak.point)
        values = side * aims.at(points, np.full(_NODES, entry))
        best = int(np.nan_to_num(values, nan=-np.inf).argmax())
        first, last = shares[max(best - 1, 0)], shares[min(best + 1, _NODES - 1)]
        spans.append(np.ptp(values))
    if not (0 < shares[best] < 1 and value_at(peak, points[best]) >= peak.top - drop):
        return math.nan
    return side * (math.inf if spans[-1] > 1e3 * spans[1] > 0 else float(values[best]))


def _far_value(slicer: AlongFunction, peak: Peak, index: int, point: Floats, drop: float) -> float:
    """What a function tends to as a coordinate without a limit runs on alone; NaN if it cannot do so alone."""
    way = np.eye(len(point))[index] * (point - peak.point)
    if not value_at(peak, point + 1e6 * way) >= peak.top - drop:
        return math.nan
    origin, halfway, near, far = map(slicer.place_of, (peak.point, point - way / 2, point, point + 1e6 * way))
    # A function that has already levelled off can only seem to move on, as its formula loses its digits.
    if abs(near - halfway) < 1e-3 * min(abs(near), peak.reach_of(slicer.gradient(peak.point))):
        return math.nan
    if abs(far - origin) > 1e3 * abs(near - origin):
        return math.copysign(math.inf, far - origin)
    return 0.0 if abs(far) < 1e-9 * abs(origin) else far


def _by_march(aims: Targets, entry: int, start: Floats, side: int, drop: float) -> float:
    """A survey of corners is dear, so it is made only at the limit, from which the march may then go on."""
    peak, slicer = aims.peak, AlongFunction(aims, entry)
    for _ in range(_MOST_SURVEYS):
        point, place = march(peak, slicer, start, side, drop)
        if peak.surface.kinked is None or math.isinf(place) or not peak.surface.may_have_other_peaks(point.tolist()):
            break
        reach, surveyor = peak.reach_of(slicer.gradient(point)) / 20, AlongFunction(aims, entry, survey=True)
        found = surveyor(place + side * reach / 10, summit(peak)._replace(point=point), reach)
        if not (found.value > peak.top - drop and side * (found.place - place) > 0):
            break
        start = found.point
    return place
