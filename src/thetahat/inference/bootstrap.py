"""The bootstrap: refits to new samples, and the intervals that they give."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import scipy

from thetahat.data.partitions.excerpt import require_rows
from thetahat.engines.cluster import spread
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, unknown_name
from thetahat.estimate.groups import estimate_groups
from thetahat.estimate.groups_batch import Batch
from thetahat.estimate.groups_stacked import Stacked, arrays_of
from thetahat.estimate.result import Status
from thetahat.inference import simulate, targets
from thetahat.inference.covariance import loose_inverse, row_scores
from thetahat.inference.fitted import Fitted, unwrapped
from thetahat.inference.offers import Replicable
from thetahat.inference.quantities import Feature, Quantity, feature_of, law_of
from thetahat.inference.reference import MOST_FAILED
from thetahat.likelihood.reduce import tallied
from thetahat.likelihood.task import Task
from thetahat.progress import Progress

if TYPE_CHECKING:
    from thetahat.inference.intervals import Request

KINDS = ("parametric", "cases")
_PURPOSE = "The bootstrap"
# A batch has at most so many rows, to bound memory, and so many samples, to give a cluster work to share.
_BATCH_ROWS, _BATCH_SAMPLES = 250_000, 500

Outcome = TypeVar("Outcome")


class Replicates:
    """New samples for a task, in batches. Each batch has its own seed, so it is the same wherever it is drawn."""

    def __init__(self, task: Task, sampler: simulate.Sampler, reps: int, seed: Any) -> None:
        self._task, self._sampler, self._reps = task, sampler, reps
        self._seed = int(simulate.generator(seed).integers(2**63))
        self._size = min(max(_BATCH_ROWS // sampler.width, 1), _BATCH_SAMPLES)
        self._latest: tuple[int, Batch] | None = None

    def _drawn(self, first: int) -> Task:
        sample = self._sampler.draw(min(self._size, self._reps - first), np.random.default_rng([self._seed, first]))
        return replace(self._task, sample=sample)

    def map(self, function: Callable[[Batch], Outcome], description: str) -> list[Outcome]:
        """A function of each batch's fits, on the user's Dask cluster if there is one."""

        def outcome_of(first: int) -> Outcome:
            with np.errstate(all="ignore"):
                return function(estimate_groups(self._drawn(first)))

        firsts, outcomes = range(0, self._reps, self._size), []
        with Progress(self._reps, description, self._size) as progress:
            for outcome in (spread if len(firsts) > 1 else map)(outcome_of, firsts):
                outcomes.append(outcome)
                progress.advance(min(self._size, self._reps - firsts[len(outcomes) - 1]))
        return outcomes

    @np.errstate(all="ignore")
    def task_of(self, index: int) -> Task:
        first = index - index % self._size
        if self._latest is None or self._latest[0] != first:
            self._latest = first, Batch(self._drawn(first))
        return self._latest[1].task_of(index - first)


def refits(fitted: Fitted, reps: int, kind: str, seed: Any) -> Any:
    reps = simulate.checked_reps(reps)
    if kind not in KINDS:
        raise unknown_name("kind of bootstrap", kind, KINDS)
    fitted.peak(_PURPOSE)
    task, seed = fitted.task, int(simulate.generator(seed).integers(2**63))
    if not isinstance(task, Task):
        return _one_by_one(fitted, reps, kind, seed)
    require_rows(task.sample, _PURPOSE)
    sampler: simulate.Sampler
    if kind == "cases":
        sampler = simulate.Cases(tallied(task.sample) if task.family.discrete else task.sample)
    else:
        try:
            scheme = simulate.scheme_of(task)
        except DataError as error:
            raise DataError(f"{error} Resample the rows instead, with kind='cases'.") from None
        sampler = simulate.from_law(fitted.result, scheme)
    replicates = Replicates(task, sampler, reps, seed)
    return Stacked(replicates.map(arrays_of, "Refitting"), task, replicates.task_of)


def _one_by_one(fitted: Fitted, reps: int, kind: str, seed: int) -> Stacked:
    """Refits of any other kind of request that can make replicates of itself."""
    task = fitted.task
    if not isinstance(task, Replicable):
        raise DataError("The bootstrap needs the rows themselves, which this kind of fit does not hold.")

    def task_of(index: int) -> Any:
        return task.replicate(np.random.default_rng([seed, index]), kind)

    return Stacked.one_by_one(task_of, reps, "Refitting", task, fitted.result)


def usable_refits(loglik: Floats) -> Any:
    """Which refits have an estimate, with a warning if some have none and an error if many do."""
    usable = ~np.isnan(loglik)
    if failed := int((~usable).sum()):
        counted = f"{failed} of the {len(usable)} refits to new samples have no estimate"
        if failed > MOST_FAILED * len(usable):
            raise ConvergenceError(f"{counted}, which is too many to leave out. fit.bootstrap() gives their reasons.")
        warnings.warn(f"{counted} and are left out. fit.bootstrap() gives their reasons.", stacklevel=2)
    return usable


def _replicate_value(fitted: Fitted, quantity: Quantity, found: Stacked, index: int) -> Any:
    result = fitted.result
    params = result.params | {name: unwrapped(result, name, column[index]) for name, column in found.params.items()}
    if not isinstance(quantity, Feature):
        return quantity.of_params(params)
    law = law_of(found.result(index))
    assert law.family is not None
    return feature_of(law.family, quantity.kind, quantity.at, {k: np.float64(v) for k, v in law.params.items()})


def _values(fitted: Fitted, quantity: Quantity, found: Stacked, usable: Any) -> Floats:
    """The quantity's entries, with a line for each usable refit."""
    indices, family = np.flatnonzero(usable).tolist(), fitted.result.family
    if not (isinstance(quantity, Feature) and family):
        return np.array([np.ravel(_replicate_value(fitted, quantity, found, i)) for i in indices], dtype=float)
    params = {name: unwrapped(fitted.result, name, column[usable, None]) for name, column in found.params.items()}
    at = np.ravel(quantity.at)
    values = np.array(np.broadcast_to(feature_of(family, quantity.kind, at, params), (len(indices), len(at))))
    # At a limit the family's own parameters may no longer tell the law.
    for line in np.flatnonzero(np.isnan(values).any(1) & (found.status[usable] == Status.BOUNDARY)):
        values[line] = _replicate_value(fitted, quantity, found, indices[line])
    return values


def _accelerations(fitted: Fitted, quantity: Quantity, count: int) -> Floats:
    """A sixth of the skewness of each entry's influence function (Efron 1987)."""
    peak = fitted.peak(_PURPOSE)
    scores, weights = row_scores(fitted, peak)
    slopes = targets.of_quantity(peak, quantity, count).jets(np.tile(peak.point, (count, 1)), np.arange(count))[1]
    scores = np.where(peak.held, 0.0, scores)
    information = peak.curvature if peak.is_smooth else (scores.T * weights) @ scores
    influence = scores @ loose_inverse(information, peak.held) @ slopes.T
    influence = influence / abs(influence).max(0)
    return np.asarray(np.nan_to_num(weights @ influence**3 / (6 * (weights @ influence**2) ** 1.5)))


def _can_simulate(fitted: Fitted) -> bool:
    task = fitted.require_task(_PURPOSE)
    try:
        if isinstance(task, Task):
            simulate.scheme_of(task)
        elif isinstance(task, Replicable):
            task.replicate(np.random.default_rng(0), "parametric")
    except DataError:
        return False
    return True


@np.errstate(all="ignore")
def limits(fitted: Fitted, quantity: Quantity, value: Floats, request: Request) -> Floats:
    """Percentile or BCa limits of each entry of a quantity, as two lines."""
    kind = request.kind or ("parametric" if _can_simulate(fitted) else "cases")
    found = refits(fitted, request.reps, kind, request.seed)
    values = _values(fitted, quantity, found, usable_refits(found.loglik))
    shares = np.tile([[0.5 - request.level / 2], [0.5 + request.level / 2]], value.size)
    if request.method == "bca":
        below = ((values < value.ravel()).sum(0) + (values == value.ravel()).sum(0) / 2 + 0.5) / (len(values) + 1)
        shift = scipy.special.ndtri(below)
        reach = shift + scipy.special.ndtri(shares)
        shares = scipy.special.ndtr(
            shift + reach / np.maximum(1 - _accelerations(fitted, quantity, value.size) * reach, 1e-9)
        )
    # The order statistic at (reps + 1) * share, rounded outwards, which suits infinite values too.
    ranks = (len(values) + 1) * shares
    ranks = np.clip([np.floor(ranks[0] + 1e-9), np.ceil(ranks[1] - 1e-9)], 1, len(values)).astype(np.int64)
    ends = np.take_along_axis(np.sort(values, axis=0), ranks - 1, axis=0)
    # Where every refit is the same, as with no success in any trial, the bootstrap has learnt nothing.
    return np.where(np.isnan(values).any(0) | ((values == values[0]).all(0) & bool(fitted.result.edges)), np.nan, ends)
