"""The likelihood-ratio test of one fit against another, with the reference that their relation calls for."""

from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.errors import ConvergenceError, DataError, Error
from thetahat.estimate.groups import Batch, estimate_groups
from thetahat.estimate.result import Status
from thetahat.estimate.single import estimate
from thetahat.inference import simulate
from thetahat.inference.bootstrap import Replicates
from thetahat.inference.fitted import Fitted, support_edges
from thetahat.inference.offers import HasVectors
from thetahat.inference.quantities import law_of
from thetahat.inference.record import Test
from thetahat.inference.reference import by_chi_square, by_simulation
from thetahat.likelihood.expectation import stand_in
from thetahat.likelihood.model import Model
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.scheme import planned_scheme
from thetahat.likelihood.task import Task

NAME = "Likelihood-ratio test"
REPS = 199
# The size of the ideal sample from the small model, which is as good as infinite.
_IDEAL = 1000.0


def _rows_of(fitted: Fitted) -> list[Any] | None:
    """The columns of a fit's data, if it has any that can be seen."""
    if sample := fitted.sample:
        columns = [sample.lower, sample.upper, sample.weights, *sample.window]
        return [
            np.broadcast_to(d if c is None else c, len(sample))
            for c, d in zip(columns, (0, 0, 1.0, -np.inf, np.inf), strict=True)
        ]
    return [fitted.task.rows, fitted.task.weights] if isinstance(fitted.task, HasVectors) else None


def _same_rows(first: list[Any], second: list[Any]) -> bool:
    if len(first) != len(second):
        return False
    if all(np.array_equal(a, b) for a, b in zip(first, second, strict=True)):
        return True
    one, other = (np.array(columns)[:, np.lexsort(columns)] for columns in (first, second))
    return len(first) > 2 and np.array_equal(one, other)


def _check_comparable(small: Fitted, large: Fitted) -> None:
    for fitted in (small, large):
        fitted.peak("A likelihood-ratio test")
        if fitted.is_penalised or fitted.result.status is Status.APPROXIMATE:
            raise DataError("A likelihood-ratio test needs two exact maxima of plain likelihoods, without penalties.")
    rows = _rows_of(small), _rows_of(large)
    counts_differ = small.result.n and large.result.n and not np.isclose(small.result.n, large.result.n, rtol=1e-12)
    if counts_differ or (rows[0] and rows[1] and not _same_rows(rows[0], rows[1])):
        raise DataError("The two fits are to different data, so their likelihoods cannot be compared.")
    families = small.result.family, large.result.family
    if families[0] and families[1] and families[0].discrete != families[1].discrete:
        raise DataError("One fit gives probabilities and the other densities, so they cannot be compared.")
    if small.result.size >= large.result.size:
        raise DataError(
            f"The first fit must have fewer free parameters than the second, but they have {small.result.size} and "
            f"{large.result.size}. For models of which neither contains the other, use th.compare."
        )


def _not_nested(small: Fitted, large: Fitted) -> DataError:
    return DataError(
        f"The first model ({small.result.name}) is not a special case of the second ({large.result.name}), "
        "so the likelihood ratio has no known distribution. Use th.compare."
    )


def _edges_by_name(small: Fitted, large: Fitted) -> int:
    """How many parameters the small model fixes on an edge of the large one's range."""
    known, result = small.result.params, large.result
    if not (set(known) == set(result.params) and all(np.shape(known[k]) == np.shape(result.params[k]) for k in known)):
        return 0
    peak = large.peak(NAME)
    point = np.array(peak.surface.point(known), dtype=float)
    on_edge = (point <= peak.box[0]) | (point >= peak.box[1])
    return sum(
        bool(edge) and c.name not in small.result.edges
        for c, edge in zip(peak.surface.coordinates, on_edge, strict=True)
    )


def edges_of_law(small: Fitted, large: Fitted) -> int | None:
    """On how many edges of the large family the small one's law lies, or None if it is no regular point.

    The large family is fitted to an ideal sample of that law. It can match the law only if it contains it.
    """
    law, task = law_of(small.result), large.task
    assert law.family is not None
    if task.sample.known or small.task.sample.known:
        scheme = simulate.scheme_of(task)
    else:
        window = (None, None) if any(map(np.ndim, task.sample.window)) else task.sample.window
        scheme = planned_scheme(law.family, _IDEAL, window=window)
    ideal = stand_in(law.family, law.params, scheme, 2)
    ideal = ideal.select(ideal.weights > 1e-13 * ideal.total_weight)
    fixed = {name: value for name, value in law.params.items() if not np.ndim(value)}
    matched = Model(Task(law.family, ideal, fixed)).objective([])[0]
    try:
        task = replace(task, sample=ideal, start={})
        result = estimate(task)
    except Error:
        return None
    if result.loglik < matched - 1e-7 * ideal.total_weight and result.status is not Status.NOT_UNIQUE:
        raise _not_nested(small, large)
    if result.status is Status.NOT_UNIQUE or support_edges(result) or result.point is None:
        return None
    peak = Fitted(result, task).peak(NAME)
    gaps = np.minimum(peak.point - peak.box[0], peak.box[1] - peak.point) / peak.widths
    edges = int((gaps < 0.02).sum()) - len(small.result.edges)
    inner = np.ix_(gaps >= 0.02, gaps >= 0.02)
    scale = abs(peak.curvature.diagonal()) ** -0.5
    firmness = np.linalg.eigvalsh(np.nan_to_num(peak.curvature * scale * scale[:, None])[inner]).min(initial=1.0)
    return max(edges, 0) if firmness > 1e-5 or peak.surface.kinked is not None else None


def by_theory(small: Fitted, large: Fitted, on_edge: bool, ends: int = 0) -> Test:
    df, statistic = large.result.size - small.result.size, 2 * (large.result.loglik - small.result.loglik)
    if statistic < -1e-5 - 1e-9 * abs(large.result.loglik):
        raise ConvergenceError(
            "The smaller model fits better than the larger, so either it is not a special case of it, "
            "or the larger fit is not at its maximum."
        )
    return by_chi_square(NAME, statistic, df, on_edge=on_edge, support_ends=ends)


def by_bootstrap(small: Fitted, large: Fitted, df: int, reps: int, seed: Any) -> Test:
    small_task, large_task = (fitted.family_task("A test of this irregular null") for fitted in (small, large))
    sampler = simulate.from_law(small.result, simulate.scheme_of(large_task if large_task.sample.known else small_task))

    def gains_of(batch: Batch) -> Any:
        sample = batch.task.sample
        known = {name: sample.known[name] for name in small_task.sample.known}
        base = estimate_groups(replace(small_task, sample=replace(sample, known=known))).loglik
        # With no peak of its own, the large model does no better than the small one that it contains.
        return np.where(batch.status == Status.NO_MAXIMUM, 0 * base, np.maximum(batch.loglik - base, 0.0))

    gains = Replicates(large_task, sampler, reps, seed).map(gains_of, "Simulating the null")
    return by_simulation(NAME, max(2 * (large.result.loglik - small.result.loglik), 0.0), df, 2 * np.concatenate(gains))


@np.errstate(all="ignore")
def lr_test(small: Fitted, large: Fitted, reps: int, seed: Any) -> Test:
    _check_comparable(small, large)
    reps, df = simulate.checked_reps(reps), large.result.size - small.result.size
    ends = 0
    if isinstance(large.task, RegressionTask):
        from thetahat.inference.regression import nesting as regression_nesting

        return regression_nesting.lr_test(small, large, reps, seed)
    edges: int | None
    if not (isinstance(small.task, Task) and isinstance(large.task, Task)):
        edges = _edges_by_name(small, large)
    elif small.task.family is large.task.family and not large.task.sample.known.keys() ^ small.task.sample.known.keys():
        if any(small.task.fixed.get(name) != value for name, value in large.task.fixed.items()):
            raise _not_nested(small, large)
        edges = None if small.result.status is Status.NOT_UNIQUE else _edges_by_name(small, large)
        ends = sum(name in small.task.fixed for name in support_edges(large.result))
    else:
        edges = edges_of_law(small, large)
    if edges is None or edges > 1:
        return by_bootstrap(small, large, df, reps, seed)
    return by_theory(small, large, bool(edges), ends)
