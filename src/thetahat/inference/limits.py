"""The profile limits of any targets: by Newton's method where that is safe, and by more careful ways elsewhere."""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.estimate.slices import moved
from thetahat.inference import contour, extremes
from thetahat.inference.fitted import support_edges
from thetahat.inference.links import normal_quantile
from thetahat.inference.march import march
from thetahat.inference.slicing import AlongCoordinate
from thetahat.inference.targets import Targets, both_sides


@lru_cache(maxsize=64)
def drop_for(level: float, at_support_edge: bool = False) -> float:
    """Half the chi-square quantile: on 1 degree of freedom, or on 2 for an end of the support."""
    return -math.log1p(-level) if at_support_edge else normal_quantile(0.5 + level / 2) ** 2 / 2


def limits(aims: Targets, level: float, *, monotone: bool = False, short: float = 0.0) -> Floats:
    """The lower and upper limit of each entry, as two lines.

    `monotone` says that an entry which depends on one coordinate alone rises or falls with it. `short` is how far
    this peak lies below the estimate, if it is a lesser one.
    """
    peak = aims.peak
    if not len(peak.point):
        return np.tile(aims.at(np.zeros((aims.count, 0)), np.arange(aims.count)), (2, 1))
    uses = aims.dependence() if monotone else None
    found = _by_newton(aims, drop_for(level) - short, uses) if peak.is_smooth else np.full((2, aims.count), np.nan)
    if not np.isnan(found).any():
        return np.sort(found, axis=0)
    uses = aims.dependence() if uses is None else uses
    edges, coordinates = support_edges(peak.result), peak.surface.coordinates
    left, scout = np.flatnonzero(np.isnan(found).any(0)), extremes.scout_for(peak)
    for pattern in np.unique(uses[left], axis=0):
        entries, used = left[(uses[left] == pattern).all(1)], np.flatnonzero(pattern).tolist()
        # An error of order 1/n matters only when no regular parameter adds one of order 1/sqrt(n).
        drop = drop_for(level, bool(used) and all(coordinates[i].name in edges for i in used)) - short
        if len(used) == 1 and (monotone or coordinates[used[0]].domain.whole):
            found[:, entries] = _along_coordinate(aims, entries, used[0], drop, scout)
        else:
            found[:, entries] = np.transpose(list(extremes.of_functions(aims, entries, used, drop, scout)))
    return np.sort(found, axis=0)


def _by_newton(aims: Targets, drop: float, uses: Any) -> Floats:
    """The limits that Newton's method finds and can be trusted with; NaN for the rest."""
    peak, found = aims.peak, np.full(2 * aims.count, np.nan)
    entries, sides = both_sides(np.arange(aims.count))
    if uses is not None and (uses.sum(1) == 1).all():
        points = contour.limit_points(peak, contour.coordinate_jets(uses), entries, sides, drop)
    elif peak.is_batchable and 1 < len(peak.point) <= extremes.MOST_SCOUTED and not contour.is_closed(peak, drop):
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


def _along_coordinate(aims: Targets, entries: Indices, index: int, drop: float, scout: extremes.Scout) -> Floats:
    """The limits of entries that rise or fall with one coordinate."""
    peak, values, sides = aims.peak, [], [-1, 1]
    # Any corner may be a peak, and a march would have to try them all at every step.
    has_peaked_corners = peak.surface.kinked is not None and peak.surface.may_have_other_peaks(peak.point.tolist())
    if has_peaked_corners and (reached := extremes.by_barrier(aims, entries, [], drop, scout)):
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
            ends = (march(peak, AlongCoordinate(peak, index), start, side, drop) for start in peak.maxima)
            values += [values_at(end.point, end.place) for end in ends]
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
