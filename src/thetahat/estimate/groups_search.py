"""The careful search, for many groups at once: every restart and scan of every group climbs together.

It settles the clear cases, in which one firm peak is the highest or every climb ends on a spike.
"""

from dataclasses import fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thetahat.calculus.lanes import take
from thetahat.engines.table import Floats, Indices
from thetahat.estimate.ascend import is_firm
from thetahat.families.family import Params
from thetahat.families.summary import Summary
from thetahat.likelihood.model import Model
from thetahat.likelihood.reduce import summarise
from thetahat.likelihood.surface import Point
from thetahat.likelihood.units import Standard
from thetahat.solve.newton import Ascent, Stop, climb

_SCAN_STEPS, _STEPS = 30, 60
_TIE = 1e-6


class Starts(NamedTuple):
    groups: Indices
    points: Floats
    """A line for each coordinate."""


class Groups(Model):
    """The model of many groups, which can also put a family's questions to each group alone."""

    @cached_property
    def count(self) -> int:
        return len(self.rows)

    def lanes(self, point: Point) -> Floats:
        return np.array([np.broadcast_to(lane, self.count) for lane in point], dtype=float)

    @cached_property
    def _summaries(self) -> list[Summary]:
        return [
            summarise(
                self.task.family,
                self.sample.group(group),
                Standard(*(float(take(lane, group)) for lane in self.standard)),
                {name: float(take(lane, group)) for name, lane in self._known.items()},
            )
            for group in range(self.count)
        ]

    def all_restarts(self) -> Starts:
        """Each group's start, and then its restarts."""
        guesses = [list(self.chart.solved.restarts(summary)) for summary in self._summaries]
        points = [self.lanes(self.start())]
        for rank in range(max(map(len, guesses))):
            lanes = {
                p.name: np.array([own[rank][p.name] if rank < len(own) else np.nan for own in guesses], dtype=float)
                for p in self.chart.moving
            }
            points.append(self.lanes(self._place(lanes)))
        return _flattened(points)

    def all_scans(self) -> tuple[int, Starts] | None:
        """The scanned coordinate, and starts at rising values of it within each group."""
        solved = self.chart.solved
        scans = [solved.scan(summary) or ("", ()) for summary in self._summaries]
        names = {name for name, _ in scans if name}
        if len(names) != 1 or (index := self._index(name := names.pop())) is None:
            return None
        points = []
        for rank in range(max(len(values) for _, values in scans)):
            held = np.array([values[rank] if rank < len(values) else np.nan for _, values in scans], dtype=float)
            known = {**self.summary.known, name: held}
            point = self.lanes(self._place(solved.start(replace(self.summary, known=known)) | known))
            points.append(
                np.where((self.low[index] <= point[index]) & (point[index] <= self.high[index]), point, np.nan)
            )
        groups, flat = _flattened(points)
        order = np.lexsort((flat[index], groups))
        return index, Starts(groups[order], flat[:, order])

    def spike_at(self, group: int, point: Floats) -> str:
        """What has happened, if this point of a group is on a spike."""
        if not self.spikes:
            return ""
        own = [float(take(lane, group)) for lane in self._inputs]
        values = self.chart.to_values.single(*point.tolist(), *own)
        params: Params = {name: take(lane, group) for name, lane in self._known.items()}
        params |= {p.name: value for p, value in zip(self.chart.moving, values, strict=True)}
        return self.chart.solved.degenerate(self._summaries[group], params) or ""

    def climb_from(self, starts: Starts, steps: int, index: int | None = None, ends: Any = ()) -> Ascent:
        """Climb from each start, with one coordinate perhaps confined between two ends."""
        low, high = ([take(lane, starts.groups) for lane in side] for side in (self.low, self.high))
        if index is not None:
            low[index], high[index] = ends
        return climb(
            self.objective.subset(starts.groups), list(starts.points), low, high, self.rows[starts.groups], steps
        )


def _flattened(points: list[Floats]) -> Starts:
    """Starts from lanes by rank, less those that are NaN."""
    flat = np.hstack(points)
    usable = ~np.isnan(flat).any(0)
    return Starts(np.tile(np.arange(points[0].shape[1]), len(points))[usable], flat[:, usable])


def _scanned(model: Groups) -> list[Starts]:
    """A point near each peak of each group's profile, as the single search finds them."""
    index, starts = model.all_scans() or (0, None)
    if starts is None or not len(starts.groups):
        return []
    profile = model.climb_from(starts, _SCAN_STEPS, index, [starts.points[index]] * 2)
    kept = profile.stop == Stop.CONVERGED
    groups, points = starts.groups[kept], profile.point[:, kept]
    value, slope = profile.value[kept], profile.jet[1 + index, kept]
    first, last = np.diff(groups, prepend=-1) != 0, np.diff(groups, append=-1) != 0
    outer = (first & (slope <= 0)) | (last & (slope >= 0))
    found = [Starts(groups[outer], points[:, outer])]
    a = np.flatnonzero(~last)
    a = a[((slope[a] > 0) | (value[a + 1] > value[a])) & ((slope[a + 1] < 0) | (value[a + 1] < value[a]))]
    if len(a):
        inner = np.where((slope[a] > 0) & ((value[a] > value[a + 1]) | (slope[a + 1] >= 0)), a, a + 1)
        ends = points[index, a], points[index, a + 1]
        found.append(
            Starts(groups[a], model.climb_from(Starts(groups[a], points[:, inner]), _STEPS, index, ends).point)
        )
    return found


class Outcome(NamedTuple):
    ascent: Ascent
    """Each group's best climb."""
    is_peak: Any
    """Whether that is certainly the group's estimate, apart from any limit law."""
    is_runaway: Any
    """Whether the climb ended on neither a peak nor a spike, and no other climb did."""
    spikes: dict[int, str]
    """For each group that has only spikes, what happens on the way to the highest."""


def search_groups(model: Groups) -> Outcome:
    parts = [model.all_restarts(), *_scanned(model)]
    starts = Starts(np.hstack([part.groups for part in parts]), np.hstack([part.points for part in parts]))
    ascent, chosen = model.climb_from(starts, _STEPS), np.zeros(model.count, np.int64)
    surface: Any = _Repeated(model, starts.groups)
    firm, converged = is_firm(surface, ascent), np.isin(ascent.stop, (Stop.CONVERGED, Stop.FLAT))
    is_peak, is_runaway, spikes = np.zeros(model.count, bool), np.zeros(model.count, bool), {}
    order = np.lexsort((-ascent.value, starts.groups))
    for climbs in np.split(order, np.flatnonzero(np.diff(starts.groups[order])) + 1):
        group, note = int(starts.groups[climbs[0]]), ""
        highest_firm = ascent.value[climbs].max(where=firm[climbs], initial=-np.inf)
        for place, each in enumerate(climbs):
            if spike := model.spike_at(group, ascent.point[:, each]):
                note = note or spike
            elif firm[each]:
                chosen[group], is_peak[group] = each, not _is_tied(ascent, each, climbs[place + 1 :])
                break
            # Where spikes are known of, a climb that never ends is on its way to one.
            elif (converged[each] or not model.spikes) and ascent.value[each] > highest_firm + _TIE / 1000:
                break
        else:
            if note:
                spikes[group] = note
        if not (note or is_peak[group] or (model.spikes and firm[climbs].any()) or firm[climbs[0]]):
            chosen[group], is_runaway[group] = climbs[0], np.isfinite(ascent.value[climbs[0]])
    best = Ascent(*(np.asarray(getattr(ascent, field.name))[..., chosen] for field in fields(Ascent)))
    best.moved = np.ones(model.count, bool)
    return Outcome(best, is_peak, is_runaway, spikes)


class _Repeated:
    """As much of a surface as `is_firm` reads, with a lane for each climb."""

    def __init__(self, model: Groups, groups: Indices) -> None:
        self.coordinates, self.rows = model.coordinates, model.rows[groups]
        self.may_lose_digits = model.may_lose_digits
        self.low, self.high = ([take(lane, groups) for lane in side] for side in (model.low, model.high))


def _is_tied(ascent: Ascent, best: int, others: Indices) -> bool:
    """Whether another climb has ended as high, but somewhere else."""
    others = others[ascent.value[others] > ascent.value[best] - _TIE]
    point = ascent.point[:, best, None]
    return bool((abs(ascent.point[:, others] - point) > 1e-3 * (1 + abs(point))).any())
