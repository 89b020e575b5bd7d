"""Profile limits of functions where the likelihood is not quadratic: on edges, at corners, or in several lobes.

A limit is the greatest value that the function takes among the plausible points. Many starts climb towards
theirs together, each kept inside the contour by a logarithmic barrier that is then lowered.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.inference.links import linked, unlinked
from thetahat.inference.peak import Peak
from thetahat.inference.targets import Targets
from thetahat.solve.newton import Stop, climb

# In standard errors. A climb comes to rest about this far short of its limit, and the last two extrapolate to it.
_BARRIERS = (0.05, 3e-3, 2e-4)
_MOST_STEPS = 40


class Starts(NamedTuple):
    """Plausible points, each with the box that it must stay in. Each array has a line for each start."""

    points: Floats
    low: Floats
    high: Floats

    def take(self, chosen: Indices) -> Starts:
        return Starts(self.points[chosen], self.low[chosen], self.high[chosen])

    def climb(self, objective: Any) -> Any:
        return climb(objective, list(self.points.T), list(self.low.T), list(self.high.T), 1.0, _MOST_STEPS)


class Reached(NamedTuple):
    """The outcome of each search."""

    points: Floats
    values: Floats
    settled: Any
    """Whether the value is the limit, and not just a plausible value on the way to it."""


def in_whole_box(peak: Peak, points: Floats) -> Starts:
    return Starts(points, *(np.broadcast_to(side, points.shape) for side in peak.box))


def between_corners(peak: Peak, least: float, greatest: float, cutoff: float) -> Starts:
    """The best point of each smooth piece in this range of the kinked coordinate, if it is plausible."""
    index, knots = peak.surface.kinked, peak.surface.knots()
    first, last = peak.box[:, index]
    ends = np.concatenate(([first], knots[(first < knots) & (knots < last)], [last]))
    pieces = np.flatnonzero((ends[1:] >= least) & (ends[:-1] <= greatest))
    inset = 1e-9 * np.minimum(np.diff(ends)[pieces], 1.0)
    starts = Starts(*(np.tile(line, (len(pieces), 1)) for line in (peak.point, *peak.box)))
    starts.low[:, index], starts.high[:, index] = ends[pieces] + inset, ends[pieces + 1] - inset
    ascent = starts.climb(peak.surface.objective.subset(np.zeros(len(pieces), np.int64)))
    return starts._replace(points=ascent.point.T).take(np.flatnonzero(ascent.value > cutoff))


@dataclass(frozen=True)
class _Barred:
    """For each climb, how far its function has moved outwards, plus the barrier."""

    aims: Targets
    cutoff: float
    entries: Indices
    origins: Floats
    units: Floats
    """A standard error of the linked function, signed so that outwards is up."""
    barrier: float = 0.0
    grain = 1e-8

    def __call__(self, point: Any) -> Floats:
        points = np.array(point, dtype=float).T
        size = points.shape[1]
        jet = self.aims.peak.jets_at(points)
        slack = jet[:, :1] - self.cutoff
        push, bend = jet[:, 1 : 1 + size] / slack, jet[:, 1 + size :] / slack
        found = self.barrier * np.hstack((np.log(slack), push, bend - _squared(push)))
        if len(inside := np.flatnonzero(slack > 0)):
            value, slope, bend = self.aims.jets(points[inside], self.entries[inside], link=True)
            unit = self.units[inside, None]
            # The inverse sine tames a function that grows exponentially, and moves no limit.
            moved = (value - self.origins[inside])[:, None] / unit
            damping = 1 / np.hypot(1, moved)
            slope, bend = slope * damping / unit, bend.reshape(len(inside), -1) * damping / unit
            found[inside] += np.hstack((np.arcsinh(moved), slope, bend - moved * damping * _squared(slope)))
        return found.T

    def subset(self, chosen: Indices) -> _Barred:
        return replace(self, entries=self.entries[chosen], origins=self.origins[chosen], units=self.units[chosen])

    def progress(self, points: Floats) -> Floats:
        values = linked(self.aims.at(points, self.entries), self.aims.low, self.aims.high)
        return np.asarray(np.nan_to_num(np.arcsinh((values - self.origins) / self.units), nan=-np.inf))


def _squared(vectors: Floats) -> Floats:
    return (vectors[:, :, None] * vectors[:, None]).reshape(len(vectors), -1)


def outermost(aims: Targets, entries: Indices, sides: Floats, starts: Starts, fence: Floats, cutoff: float) -> Reached:
    """For each entry and side (-1 or 1), the farthest that a climb from any of the starts gets.

    The `fence` is a box that keeps climbs from wandering along a level ridge until the floats fail.
    """
    peak, count = aims.peak, len(entries)
    origins, slopes, _ = aims.jets(np.tile(peak.point, (count, 1)), entries, link=True)
    units = sides * np.array([peak.reach_of(slope) for slope in slopes])
    searches, ranks = np.indices((count, len(starts.points))).reshape(2, -1)
    barred, starts = _Barred(aims, cutoff, entries, origins, units).subset(searches), starts.take(ranks)
    starts = Starts(starts.points, *(np.clip(side, starts.low, starts.high) for side in fence))
    progress = np.zeros(len(searches))
    for barrier in _BARRIERS:
        barred = replace(barred, barrier=barrier)
        ascent = starts.climb(barred)
        starts = starts._replace(points=ascent.point.T)
        before, progress = progress, np.where(ascent.stop == Stop.IMPOSSIBLE, -np.inf, barred.progress(starts.points))
        order = np.lexsort((-progress, searches))
        leaders = order[np.diff(searches[order], prepend=-1) > 0]
        if barrier != _BARRIERS[-1]:
            # Those far behind their leader cannot overtake it, and those level with it are the same climb.
            behind = progress[leaders][searches] - progress
            kept = np.union1d(leaders, np.flatnonzero((behind > 1e-6) & (behind < 2 * barrier)))
            barred, starts, searches, progress = barred.subset(kept), starts.take(kept), searches[kept], progress[kept]
    last_gain = (progress - before)[leaders]
    points, slopes = starts.points[leaders], ascent.jet[1 : 1 + len(peak.point), leaders].T
    beyond_fence = np.where((points <= fence[0]) | (points >= fence[1]), abs(slopes * (points - peak.point)), 0.0)
    settled = np.isin(ascent.stop[leaders], (Stop.CONVERGED, Stop.FLAT))
    settled &= (last_gain < 3 * _BARRIERS[-2]) & (beyond_fence.sum(1) < 1e-4)
    # A function may also be greatest inside the contour, where the barrier hardly holds it back.
    is_held_back = settled & (peak.jets_at(points)[:, 0] - cutoff < 100 * _BARRIERS[-1])
    # If it still moved, the standard error was a poor unit, and even the last barrier has kept the climb well short.
    settled &= is_held_back | (last_gain < 1e-4 * np.minimum(abs(progress[leaders]), 1.0))
    final = progress[leaders] + np.where(is_held_back, last_gain / (_BARRIERS[-2] / _BARRIERS[-1] - 1), 0.0)
    values = unlinked(origins + units * np.sinh(final), aims.low, aims.high)
    return Reached(points, np.where(np.isfinite(final), values, np.nan), settled)
