"""Estimates for many groups at once.

All the groups climb together. Those that end on a firm peak are finished together too; each of the
rest gets the same careful search as a single sample, so every group has the verdict of `estimate`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from thetahat.calculus.lanes import take
from thetahat.data.faults import value_faults, weight_faults
from thetahat.data.gather import checked, cut_to_window, without_unused_rows
from thetahat.engines.table import Floats, Indices, reduce_groups
from thetahat.errors import ConvergenceError, DataError, Error, NoMaximumError
from thetahat.estimate.ascend import is_firm
from thetahat.estimate.limits import limit_task
from thetahat.estimate.result import Result, Status
from thetahat.estimate.single import estimate
from thetahat.estimate.verdict import on_edges
from thetahat.estimate.wording import FOUND
from thetahat.likelihood.model import Model
from thetahat.likelihood.reduce import LEAST_THINNED
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.task import Task
from thetahat.progress import Progress
from thetahat.solve.newton import climb
from thetahat.solve.step import inverse_curvature

# A chunk's rows and lanes stay in cache, and Ctrl-C is heard between chunks.
_CHUNK_ROWS = 250_000
# A batch is not kept waiting for its slowest members.
_BATCH_STEPS = 25

REFUSALS = {DataError: Status.INVALID, NoMaximumError: Status.NO_MAXIMUM, ConvergenceError: Status.FAILED}


class Batch:
    """Arrays with an entry for each group. A group without an estimate has NaN."""

    def __init__(self, task: Task, missing: str = "raise") -> None:
        assert task.sample.offsets is not None
        self.task, self._missing = task, missing
        count, given = len(task.sample.offsets) - 1, {*task.fixed, *task.sample.known}
        self.free = tuple(name for name in task.family.names if name not in given)
        names = [name for name in task.family.names if name not in task.sample.known]
        self.params = {name: np.full(count, np.nan) for name in names}
        self.se = {name: np.full(count, np.nan) for name in self.free}
        self.cov = np.full((count, len(self.free), len(self.free)), np.nan)
        self.loglik = np.full(count, np.nan)
        self.n: Floats = np.zeros(count)
        self.status = np.full(count, Status.INVALID.value, f"U{max(map(len, Status))}")
        self.messages = np.full(count, "", object)
        """Empty for an invalid group, whose rows are looked through only if its message is asked for."""

    def __len__(self) -> int:
        return len(self.loglik)

    def task_of(self, index: int) -> Task:
        """One group's own task, or the `DataError` that its rows deserve."""
        fixed = {name: float(take(lane, index)) for name, lane in self.task.fixed.items()}
        return replace(self.task, sample=checked(self.task.sample.group(index), self._missing), fixed=fixed)

    def result(self, index: int) -> Result:
        """One group's full result, or the error that says why it has none."""
        return estimate(self.task_of(index))

    def message(self, index: int) -> str:
        return str(self.messages[index] or message_of(self.result, index))

    def settle_alone(self, index: int) -> None:
        try:
            result = self.result(index)
        except Error as error:
            self.status[index], self.messages[index] = REFUSALS[type(error)], str(error)
            return
        self.messages[index] = result.message
        self.store(index, result.status, result.loglik, result.params, result.se, result.cov)

    def store(self, where: Any, status: Any, loglik: Any, params: Any, se: Any, cov: Any) -> None:
        self.status[where], self.loglik[where], self.cov[where] = status, loglik, cov
        for kept, given in ((self.params, params), (self.se, se)):
            for name, column in kept.items():
                column[where] = given[name]


def message_of(result_of: Callable[[int], Result], index: int) -> str:
    try:
        return result_of(index).message
    except Error as error:
        return str(error)


def _subtask(task: Task, groups: Indices) -> Task:
    fixed = {name: take(lane, groups) for name, lane in task.fixed.items()}
    return replace(task, sample=task.sample.groups(groups), fixed=fixed)


def _valid_groups(task: Task) -> Any:
    sample = task.sample
    assert sample.offsets is not None
    valid = np.diff(sample.offsets) > 0
    fixed = {name: np.repeat(v, np.diff(sample.offsets)) if np.ndim(v) else v for name, v in task.fixed.items()}
    for fault in chain(weight_faults(sample), value_faults(sample), support_faults(task.family, sample, fixed)):
        if fault.rows.any():
            valid &= reduce_groups(fault.rows, sample.offsets, np.logical_or) == 0
    return valid


def _chunks(groups: Indices, lengths: Indices) -> list[Indices]:
    cuts = np.flatnonzero(np.diff((lengths[groups] + 8).cumsum() // _CHUNK_ROWS)) + 1
    return [groups[first:last] for first, last in pairwise([0, *cuts, len(groups)]) if last > first]


def _climb_together(task: Task, batch: Batch, places: Indices) -> Indices:
    """Store what a joint climb settles, and return the places of the groups that it does not."""
    try:
        model = Model(task)
    except DataError:
        return places
    if (
        not task.is_plain
        or model.kinked is not None
        or not model.coordinates
        or any(c.domain.whole for c in model.coordinates)
    ):
        return places
    ascent = climb(model.objective, model.start(), model.low, model.high, model.rows, _BATCH_STEPS)
    point, held = list(ascent.point), on_edges(model, ascent.point)
    on_edge = np.any(held, axis=0)
    doubt = model.may_have_other_peaks(point) | (ascent.moved & model.chart.solved.has_aliases)
    for low, high in zip(model.low, model.high, strict=True):
        doubt = doubt | (low > high)
    settled = is_firm(model, ascent) & ~(doubt | (on_edge.any() and model.is_on_open_edge(point)))
    for limit in task.family.limits:
        rivalled = np.flatnonzero(settled & model.rivals(limit, point, on_edge))
        if len(rivalled) and (rival := limit_task(_subtask(task, rivalled), limit)):
            # On an edge, a limit that merely ties is that edge.
            margin = np.where(on_edge[rivalled], 1e-6, -1e-6)
            settled[rivalled] = ~(estimate_groups(rival).loglik > ascent.value[rivalled] + margin)
    irregular = model.irregular(point)
    held = [flag | irregular for flag in held]
    params, se, cov = model.report(point, inverse_curvature(ascent.jet, held), held, ~(ascent.moved | on_edge))
    for name in batch.free:
        settled &= np.where(on_edge, ~np.isnan(params[name]), np.isfinite(params[name]) & (se[name] != 0))
    size = len(batch.free)
    batch.store(
        places[settled],
        np.where(on_edge[settled], Status.BOUNDARY.value, Status.MAXIMUM.value),
        ascent.value[settled],
        {name: take(params[name], settled) for name in batch.params},
        {name: take(lane, settled) for name, lane in se.items()},
        np.transpose([np.broadcast_to(lane, places.shape) for lane in cov])[settled].reshape(-1, size, size),
    )
    batch.messages[places[settled & ~on_edge & ~np.any(held, axis=0)]] = FOUND
    unsettled: Indices = places[~settled]
    return unsettled


def _work(task: Task, batch: Batch) -> Iterator[int]:
    """Settle every group, yielding after each step how many it has finished."""
    assert task.sample.offsets is not None
    lengths, valid = np.diff(task.sample.offsets), _valid_groups(task)
    task = replace(task, sample=cut_to_window(task.sample))
    alone = [np.flatnonzero(valid & (lengths >= LEAST_THINNED))]
    for groups in _chunks(np.flatnonzero(valid & (lengths < LEAST_THINNED)), lengths):
        alone.append(_climb_together(_subtask(task, groups), batch, groups))
        yield len(groups) - len(alone[-1])
    for index in np.concatenate(alone).tolist():
        batch.settle_alone(index)
        yield 1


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
