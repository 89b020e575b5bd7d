"""The least and greatest that a function takes in a plausible region which is far from an ellipse."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.inference import barrier
from thetahat.inference.march import Limit, check_height, is_far_out, march
from thetahat.inference.peak import Peak
from thetahat.inference.slicing import AlongCoordinate, AlongFunction, summit, value_at
from thetahat.inference.targets import Targets, both_sides
from thetahat.progress import tracked

MOST_SCOUTED = _MOST_SURVEYS = 6
# Climbs times rows.
_MOST_BARRED = 4_000_000
_UNDERFLOWING = 1e-300
_ZOOMS, _NODES = 9, 16
# In widths. A coordinate that has gone this far while another was profiled may have no limit itself.
_RUN_OFF, _LOPSIDED = 1e4, 300.0
# How far a climb may go beyond the points that it starts among, in coordinates.
_FENCE = 8.0

Scout = Callable[[int, float], list[Limit]]
"""From a coordinate and a drop, to the points just inside that contour at which it is least and greatest."""


def scout_for(peak: Peak) -> Scout:
    @cache
    def scout(index: int, drop: float) -> list[Limit]:
        return [march(peak, AlongCoordinate(peak, index), peak.point, side, drop * (1 - 1e-3)) for side in (-1, 1)]

    return scout


def _scouted(peak: Peak, used: list[int], drop: float, scout: Scout) -> list[int]:
    """The coordinates whose limits can show where a function has a pole, a jump or a second slope."""
    kinked = peak.surface.kinked
    if kinked is None or not peak.is_batchable:
        return [] if len(used) > MOST_SCOUTED else used or list(range(len(peak.point)))
    # Among corners a march is dear, and the search between them finds every limit that is finite.
    travel = np.max([abs(end.point - peak.point) for end in scout(kinked, drop)], 0)
    return [kinked, *(i for i in used if i != kinked and travel[i] > _RUN_OFF * peak.widths[i])]


def of_functions(aims: Targets, entries: Indices, used: list[int], drop: float, scout: Scout) -> Iterator[Floats]:
    """The two limits of each of some entries that use the same coordinates."""
    peak = aims.peak
    ends = [(index, end) for index in _scouted(peak, used, drop, scout) for end in scout(index, drop)]
    plausible = np.array([*peak.maxima, *(end.point for _, end in ends)])
    reached = by_barrier(aims, entries, ends, drop, scout) if used else None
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
            elif is_far_out(peak, points[best]) and _is_lopsided(side * (places[finite] - places[0])):
                values.append(side * math.inf)
            else:
                values.append(_by_march(aims, entry, points[best], side, drop))
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        yield np.clip(np.where(abs(extremes) < _UNDERFLOWING, 0.0, extremes), aims.low, aims.high)


def _is_lopsided(moves: Floats) -> bool:
    """Whether a function has gone so much farther one way than the other that it is running off with a coordinate."""
    return bool(moves.max() > -_LOPSIDED * moves.min() > 0)


def by_barrier(
    aims: Targets, entries: Indices, ends: list[tuple[int, Limit]], drop: float, scout: Scout
) -> barrier.Reached | None:
    peak, surface = aims.peak, aims.peak.surface
    if not peak.is_batchable or any(coordinate.domain.whole for coordinate in surface.coordinates):
        return None
    if surface.kinked is not None:
        least, greatest = (end.place for end in scout(surface.kinked, drop))
        ends = [*ends, *((surface.kinked, end) for end in scout(surface.kinked, drop))]
        margin = np.nan_to_num((greatest - least) / 3, posinf=1.0)
        starts = barrier.between_corners(peak, least - margin, greatest + margin, peak.top - drop)
    else:
        starts = barrier.in_whole_box(peak, np.array([*peak.maxima, *(end.point for _, end in ends)]))
    fence = np.outer([-np.inf, np.inf], np.ones(len(peak.point)))
    for index, end in ends:
        if math.isinf(end.place):
            fence[int(end.place > 0), index] = end.point[index]
    if not 0 < 2 * len(entries) * len(starts.points) * len(peak.sample or ()) <= _MOST_BARRED:
        return None
    reached = barrier.outermost(aims, *both_sides(entries), starts, fence, peak.top - drop)
    for point in reached.points:
        check_height(peak, summit(peak)._replace(point=point, value=value_at(peak, point)))
    return reached


def from_points(aims: Targets, points: Floats, found: Floats, drop: float) -> Floats:
    """Limits, as two lines, moved out to wherever a climb from any of these plausible points gets farther."""
    peak, (entries, sides) = aims.peak, both_sides(np.arange(aims.count))
    fence = np.array([points.min(0) - _FENCE, points.max(0) + _FENCE])
    reached = barrier.outermost(aims, entries, sides, barrier.in_whole_box(peak, points), fence, peak.top - drop)
    # A climb to the limit that is already known ends within this of it.
    beyond = sides * (reached.values - found.ravel()) > 1e-4 * np.tile(np.nan_to_num(np.ptp(found, 0), posinf=0), 2)
    return np.where(beyond, reached.values, found.ravel()).reshape(found.shape)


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
