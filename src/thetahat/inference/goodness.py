"""Goodness of fit, with a p-value from refitting samples of the fitted law (Stute et al. 1993)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.groups import Batch
from thetahat.estimate.result import Result, Status
from thetahat.families.family import Family, Params
from thetahat.inference import distances, simulate
from thetahat.inference.bootstrap import Replicates
from thetahat.inference.fitted import Fitted
from thetahat.inference.quantities import law_of
from thetahat.inference.record import Test
from thetahat.inference.reference import by_simulation
from thetahat.likelihood.scheme import Scheme
from thetahat.likelihood.windows import Window

_NAMES = {"ad": "Anderson-Darling", "ks": "Kolmogorov-Smirnov", "cvm": "Cramér-von Mises", "chi2": "Chi-square"}
_DISTANCES = {"ad": distances.anderson_darling, "ks": distances.kolmogorov_smirnov, "cvm": distances.cramer_von_mises}
_LEAST_EXPECTED = 5.0
_MOST_CELLS = 100

Measure = Callable[[Family, Params, Sample], Floats]
"""A statistic for each group of a sample, from parameters that have a line for each group."""


def _window(family: Family, params: Params, sample: Sample) -> Window:
    low, high = (
        default if end is None else simulate.rectangular(end, sample)
        for end, default in zip(sample.window, (-np.inf, np.inf), strict=True)
    )
    by_row = {
        name: simulate.rectangular(column, sample) for name, column in sample.known.items() if name in family.names
    }
    return Window(family, params | by_row, low, high)


def _uniforms(family: Family, window: Window, sample: Sample) -> tuple[Floats, Floats, Floats]:
    """Each row's interval on the scale of its own cdf, and its weight."""
    lower, upper = simulate.rectangular(sample.lower, sample), simulate.rectangular(sample.upper, sample)
    above = below = window.share(upper)
    if family.discrete or not sample.is_exact:
        below = window.share(lower - (family.discrete & (lower == upper)))
    return (
        below,
        above,
        np.ones(upper.shape) if sample.weights is None else simulate.rectangular(sample.weights, sample),
    )


def even_cuts(total: float) -> Floats:
    """The probabilities that part chi-square cells of equal chance, for this many rows."""
    count = int(np.clip(min(2 * total**0.4, total / _LEAST_EXPECTED), 2, _MOST_CELLS))
    return np.arange(1, count) / count


def _cells(law: Result, scheme: Scheme) -> tuple[Floats, bool]:
    """Where the chi-square cells are cut, and whether those are values (or else probabilities)."""
    assert law.family is not None
    total, sample = scheme.weights.sum(), scheme.sample
    if scheme.by_row or (scheme.edges is None and not law.family.discrete):
        return even_cuts(total), False
    window = _window(law.family, law.params, sample)
    shares = np.arange(1, _MOST_CELLS) / _MOST_CELLS
    edges = scheme.edges
    if edges is None:
        ends = window.quantile(np.log(shares), np.log1p(-shares))
        edges = np.unique(
            np.concatenate((ends, np.minimum(ends[0] - 1, sample.extent[0] + np.arange(50)), ends[-1] + np.arange(50)))
        )
    cuts, last = [], 0.0
    for edge, below in zip(edges, total * window.share(edges), strict=True):
        if min(below - last, total - below) >= _LEAST_EXPECTED:
            cuts.append(edge)
            last = below
    if not cuts:
        raise DataError("The data are too few for two cells that each expect 5 values. Use statistic='ad'.")
    return np.array(cuts), True


def title(statistic: str) -> str:
    if statistic not in _NAMES:
        raise unknown_name("statistic", statistic, _NAMES)
    return f"{_NAMES[statistic]} test of fit"


def measure_for(statistic: str, cuts: Floats, are_values: bool) -> Measure:
    """The `cuts` are those of the chi-square cells, as values or else as probabilities."""

    def measure(family: Family, params: Params, sample: Sample) -> Floats:
        window = _window(family, params, sample)
        rows = _uniforms(family, window, sample)
        if statistic != "chi2":
            return _DISTANCES[statistic](*rows)
        found = distances.chi_square(*rows, window.share(cuts) if are_values else cuts)
        return np.where(np.isnan(rows[1]).any(1), np.nan, found)

    return measure


def _of_result(measure: Measure, result: Result, sample: Sample) -> float:
    law = law_of(result)
    assert law.family is not None
    return float(measure(law.family, {k: np.float64(v) for k, v in law.params.items() if not np.ndim(v)}, sample)[0])


def _of_batch(measure: Measure, batch: Batch) -> Floats:
    sample, usable = batch.task.sample, ~np.isnan(batch.loglik)
    params = {name: column[:, None] for name, column in batch.params.items()}
    found = np.where(usable, measure(batch.task.family, params, sample), np.nan)
    # At a limit the family's own parameters may no longer tell the law.
    for index in np.flatnonzero(np.isnan(found) & (batch.status == Status.BOUNDARY)).tolist():
        found[index] = _of_result(measure, batch.result(index), sample.group(index))
    return found


@np.errstate(all="ignore")
def goodness_of_fit(fitted: Fitted, statistic: str, reps: int, seed: Any) -> Test:
    name = title(statistic)
    reps, task, result = simulate.checked_reps(reps), fitted.family_task("A test of fit"), fitted.result
    try:
        scheme = simulate.scheme_of(task)
    except DataError as error:
        raise DataError(f"A test of fit has to simulate the data. {error} Compare families with th.compare.") from None
    cells = _cells(law_of(result), scheme) if statistic == "chi2" else (np.zeros(0), False)
    sampler, measure = simulate.from_law(result, scheme), measure_for(statistic, *cells)
    simulated = Replicates(task, sampler, reps, seed).map(partial(_of_batch, measure), "Testing the fit")
    observed = _of_result(measure, result, scheme.sample)
    return by_simulation(name, observed, None, np.concatenate(simulated))
