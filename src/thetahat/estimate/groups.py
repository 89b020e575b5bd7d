"""Estimates for many groups at once.

All the groups climb together, and those that end on a firm peak are finished together. So are the
common kinds of group that do not. Each of the rest gets the search of a single sample.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from thetahat.data.faults import value_faults, weight_faults
from thetahat.data.gather import cut_to_window, without_unused_rows
from thetahat.data.sample import Sample
from thetahat.engines.table import Indices, reduce_groups
from thetahat.errors import DataError
from thetahat.estimate.ascend import is_firm
from thetahat.estimate.groups_batch import Batch, subtask
from thetahat.estimate.groups_search import Groups, Outcome, search_groups
from thetahat.estimate.groups_store import store_best, store_medians
from thetahat.estimate.result import Status
from thetahat.families.domains import Units
from thetahat.likelihood.reduce import LEAST_THINNED
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.task import Task
from thetahat.progress import Progress
from thetahat.solve.newton import climb

__all__ = ["Batch", "estimate_groups"]

# A chunk's rows and lanes stay in cache, and Ctrl-C is heard between chunks.
_CHUNK_ROWS, _SEARCHED_ROWS = 250_000, 15_000
# A batch is not kept waiting for its slowest members.
_BATCH_STEPS = 25
# Fewer groups than this are as quickly searched one by one.
_LEAST_SEARCHED = 6


def _valid_groups(task: Task) -> Any:
    sample = task.sample
    assert sample.offsets is not None
    valid = np.diff(sample.offsets) > 0
    fixed = {name: np.repeat(v, np.diff(sample.offsets)) if np.ndim(v) else v for name, v in task.fixed.items()}
    for fault in chain(weight_faults(sample), value_faults(sample), support_faults(task.family, sample, fixed)):
        if fault.rows.any():
            valid &= reduce_groups(fault.rows, sample.offsets, np.logical_or) == 0
    return valid


def _chunks(groups: Indices, lengths: Indices, rows: int) -> list[Indices]:
    cuts = np.flatnonzero(np.diff((lengths[groups] + 8).cumsum() // rows)) + 1
    return [groups[first:last] for first, last in pairwise([0, *cuts, len(groups)]) if last > first]


def _joint_model(task: Task) -> Groups | None:
    """The model of these groups, unless they cannot climb together."""
    try:
        model = Groups(task)
    except DataError:
        return None
    assert isinstance(model, Groups)
    # Constraints may single out a special case, whose maximum only the single search looks for.
    special = model.spikes and task.family.special_cases and (task.fixed or task.bounds)
    return model if task.is_plain and model.coordinates and not special else None


def _climb_together(task: Task, batch: Batch, places: Indices) -> tuple[Any, Any]:
    """Store what one joint climb settles. Say which groups those are, and which have a peak at all."""
    nothing = np.zeros(len(places), bool)
    if (model := _joint_model(task)) is None:
        return nothing, nothing
    if model.kinked is not None:
        return store_medians(model, batch, places), nothing
    ascent = climb(model.objective, model.start(), model.low, model.high, model.rows, _BATCH_STEPS)
    firm = is_firm(model, ascent)
    doubt = model.may_have_other_peaks(list(ascent.point)) | (ascent.moved & model.chart.solved.has_aliases)
    if not (peaks := firm & ~doubt).any():
        return nothing, firm
    return store_best(model, Outcome(ascent, peaks, nothing, {}), batch, places, estimate_groups), firm


def _search_together(task: Task, batch: Batch, places: Indices) -> Any:
    """Store what restarts and scans settle, and say which groups those are."""
    model = _joint_model(task)
    if model is None or model.kinked is not None or model.chart.solved.has_aliases or task.start:
        return np.zeros(len(places), bool)
    outcome = search_groups(model)
    settled = store_best(model, outcome, batch, places, estimate_groups)
    for group, note in () if task.family.limits else outcome.spikes.items():
        message = f"Cannot fit {model.name}: no maximum exists. The likelihood keeps rising as {note}."
        batch.refuse(places[group], Status.NO_MAXIMUM, message)
        settled[group] = True
    return settled


def _kinds_without_spread(task: Task) -> list[Any]:
    """Masks of groups that a change of units makes alike, as far as the existence of a maximum goes."""
    family, sample = task.family, task.sample
    anchors = [
        p for p in family.parameters if p.name in task.fixed and (p.units is not Units.NONE or not family.scales)
    ]
    if anchors or task.bounds or sample.known or not task.is_plain or any(map(np.ndim, task.fixed.values())):
        return []
    least, greatest = sample.extent
    kinds = [least == np.inf, greatest == -np.inf]
    if not family.discrete:
        assert sample.offsets is not None
        one_value = (least == greatest) & (least != 0)
        inexact, exact = (
            reduce_groups(rows, sample.offsets, np.logical_or) > 0
            for rows in (sample.lower < sample.upper, sample.lower == sample.upper)
        )
        # With other rows censored short of the one value, a family with spikes may still have a customary peak.
        kinds += [one_value & ~inexact, one_value & inexact & exact & (not family.spikes)]
    return kinds


def _refuse_together(task: Task, batch: Batch, places: Indices) -> Any:
    """Refuse the groups of each kind without spread, if a few of that kind are refused. Say which they are."""
    refused = np.zeros(len(places), bool)
    for kind in _kinds_without_spread(task):
        members = np.flatnonzero(kind)
        if len(members) < _LEAST_SEARCHED:
            continue
        tried = members[np.argsort(np.fmin(*map(abs, task.sample.extent))[members])[[0, len(members) // 2, -1]]]
        for index in places[tried].tolist():
            batch.settle_alone(index)
        if (batch.status[places[tried]] == Status.NO_MAXIMUM).all():
            batch.refuse(places[members], Status.NO_MAXIMUM)
            refused[members] = True
    return refused


def _tally_of(sample: Sample) -> bytes:
    """What two groups share if and only if they have the same rows, in any order."""
    columns: list[Any] = [sample.lower, sample.upper, sample.weights, *sample.window, *sample.known.values()]
    rows = np.array([column for column in columns if np.ndim(column)])
    return bytes(rows[:, np.lexsort(rows)].tobytes())


def _settle_singly(task: Task, batch: Batch, places: Indices) -> Iterator[int]:
    """Small samples of counts are often the same, and are then searched once."""
    seen: dict[bytes, int] = {}
    may_repeat = task.family.discrete and not any(map(np.ndim, task.fixed.values()))
    for index in places.tolist():
        first = seen.setdefault(_tally_of(task.sample.group(index)), index) if may_repeat else index
        if first == index:
            batch.settle_alone(index)
        else:
            batch.copy(first, index)
        yield 1


def _work(task: Task, batch: Batch) -> Iterator[int]:
    """Settle every group, yielding after each step how many it has finished."""
    assert task.sample.offsets is not None
    lengths, left = np.diff(task.sample.offsets), _valid_groups(task)
    task, peaked = replace(task, sample=cut_to_window(task.sample)), np.zeros(len(batch), bool)
    small = lengths < LEAST_THINNED
    yield int((~left).sum())
    for groups in _chunks(np.flatnonzero(left & small), lengths, _CHUNK_ROWS):
        settled, peaked[groups] = _climb_together(subtask(task, groups), batch, groups)
        left[groups[settled]] = False
        yield int(settled.sum())
    if len(groups := np.flatnonzero(left & ~peaked)) >= _LEAST_SEARCHED:
        settled = _refuse_together(subtask(task, groups), batch, groups)
        left[groups[settled]] = False
        yield int(settled.sum())
    promising = peaked | task.family.spikes | bool(task.family.limits)
    for groups in _chunks(np.flatnonzero(left & small & promising), lengths, _SEARCHED_ROWS):
        if len(groups) >= _LEAST_SEARCHED:
            settled = _search_together(subtask(task, groups), batch, groups)
            left[groups[settled]] = False
            yield int(settled.sum())
    yield from _settle_singly(task, batch, np.flatnonzero(left))


@np.errstate(all="ignore")
def estimate_groups(task: Task, missing: str = "raise") -> Batch:
    """Estimate each group of a task's sample. Its rows need not have been checked."""
    task.family.check_fixed(task.fixed)
    batch = Batch(task, missing)
    task = replace(task, sample=without_unused_rows(task.sample, missing))
    batch.n = task.sample.total_weight
    with Progress(len(batch), "Fitting groups") as progress:
        for finished in _work(task, batch):
            progress.advance(finished)
    return batch
