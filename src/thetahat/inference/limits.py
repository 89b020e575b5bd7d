"""The profile limits of any targets: by Newton's method where that is safe, and by more careful ways elsewhere."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from thetahat.engines.table import Floats, Indices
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

Scout = Callable[[int, float], list[Limit]]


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
            found[:, entries] = _along_coordinate(aims, entries, used[0], drop)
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
    return found.reshape(2, -1)


def _maxima(peak: Peak) -> list[Floats]:
    others = (np.array(peak.surface.point(params), dtype=float) for params in peak.result.maximizers)
    return [peak.point, *(np.clip(point, *peak.box) for point in others)]


def _along_coordinate(aims: Targets, entries: Indices, index: int, drop: float) -> Floats:
    """The limits of entries that rise or fall with one coordinate."""
    peak, values = aims.peak, []
    for start in _maxima(peak):
        for side in (-1, 1):
            point, place = march(peak, AlongCoordinate(peak, index), start, side, drop)
            points = np.tile(point, (len(entries), 1))
            points[:, index] = place
            values.append(aims.at(points, entries))
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def _coordinate_limits(peak: Peak, index: int, drop: float) -> list[Limit]:
    """The points, just inside the contour, at which a coordinate is least and greatest."""
    return [march(peak, AlongCoordinate(peak, index), peak.point, side, drop * (1 - 1e-3)) for side in (-1, 1)]


def _of_functions(aims: Targets, entries: Indices, used: list[int], drop: float, scout: Scout) -> Iterator[Floats]:
    """The two limits of each of some entries that use the same coordinates."""
    peak = aims.peak
    # The limits of the coordinates show where a function has a pole, a jump or a second slope.
    scouted = [] if len(used) > _MOST_SCOUTED else used or range(len(peak.point))
    ends = [(index, end) for index in scouted for end in scout(index, drop)]
    plausible = np.array([*_maxima(peak), *(end.point for _, end in ends)])
    reached = _by_barrier(aims, entries, plausible, drop, scout) if used else None
    for rank, entry in enumerate(tracked(entries.tolist(), len(entries), "Profiling")):
        slicer, searches = AlongFunction(aims, entry), [rank, rank + len(entries)]
        points = np.vstack((plausible, reached.points[searches])) if reached else plausible
        places = aims.at(points, np.full(len(points), entry))
        values = places.tolist()
        values += [_far_value(slicer, peak, i, end.point, drop) for i, end in ends if math.isinf(end.place)]
        finite = np.flatnonzero(np.isfinite(places))
        for side, search, bound in zip((-1, 1), searches, (aims.low, aims.high), strict=True):
            if not len(finite) or {side * math.inf, bound} & set(values):
                continue
            best = finite[(side * places[finite]).argmax()]
            if reached and reached.settled[search] and side * (reached.values[search] - places[best]) > -1e-12:
                values.append(reached.values[search])
            else:
                values.append(_by_march(aims, entry, points[best], side, drop))
        yield np.clip([np.fmin.reduce(values), np.fmax.reduce(values)], aims.low, aims.high)


def _by_barrier(
    aims: Targets, entries: Indices, plausible: Floats, drop: float, scout: Scout
) -> barrier.Reached | None:
    peak, surface = aims.peak, aims.peak.surface
    if not peak.is_batchable or any(coordinate.domain.whole for coordinate in surface.coordinates):
        return None
    starts = barrier.in_whole_box(peak, plausible)
    if surface.kinked is not None:
        least, greatest = (end.place for end in scout(surface.kinked, drop))
        margin = np.nan_to_num((greatest - least) / 3, posinf=1.0)
        starts = barrier.between_corners(peak, least - margin, greatest + margin, peak.top - drop)
    if not 0 < 2 * len(entries) * len(starts.points) * len(peak.sample or ()) <= _MOST_BARRED:
        return None
    reached = barrier.outermost(aims, *_both_sides(entries), starts, peak.top - drop)
    for point in reached.points:
        check_height(peak, summit(peak)._replace(point=point, value=value_at(peak, point)))
    return reached


def _far_value(slicer: AlongFunction, peak: Peak, index: int, point: Floats, drop: float) -> float:
    """What a function tends to as a coordinate without a limit runs on alone; NaN if it cannot do so alone."""
    farther = point.copy()
    farther[index] += 1e6 * (point[index] - peak.point[index])
    if not value_at(peak, farther) >= peak.top - drop:
        return math.nan
    origin, near, far = map(slicer.place_of, (peak.point, point, farther))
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
