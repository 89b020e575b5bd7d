"""Fit a family to a sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.data.gather import checked
from thetahat.data.partitions.lazy import has_lazy
from thetahat.errors import DataError
from thetahat.estimate.single import estimate
from thetahat.families.registry import as_family
from thetahat.fitting.request import task_for
from thetahat.fitting.result import Fit


def fit(
    data: Any,
    family: Any,
    *,
    weights: Any = None,
    truncation: tuple[Any, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, Any] | None = None,
    penalty: Any = None,
    prior: Mapping[str, Any] | None = None,
    method: Any = "auto",
    engine: str = "auto",
    missing: str = "raise",
    seed: int = 0,
) -> Fit:
    """The maximum likelihood estimate of a family's parameters.

    Args:
        data: A list, array or column of numbers, a `Censored`, or a `scipy.stats.CensoredData`.
            A Dask array or series, or a `scan` of files, is fitted without being loaded whole.
        family: A name from `FAMILIES`, a `Family`, or a `scipy.stats` distribution.
        weights: How many times each row counts.
        truncation: `(lower, upper)`, if rows were recorded only inside (lower, upper]. Each end is
            None, a number, or one number for each row.
        fixed: Known parameters. Each is a number, or one number for each row.
        start: Where to begin the search. It is never required.
        bounds: A pair `(low, high)` or an `Interval` for any parameter.
        penalty: `Ridge(strength)`, `Firth()`, or a function of the parameters, which is subtracted.
        prior: A `scipy.stats` distribution for any parameter, to get the MAP estimate.
        method: "auto", "nelder-mead", a `GradientAscent` or a `Grid`.
        engine: "auto", "numpy", "numba" or "cuda".
        missing: "raise" to refuse rows with a NaN, or "drop" to leave them out.
        seed: For any random restarts.

    Raises:
        DataError: The data or an argument cannot be used.
        NoMaximumError: No estimate exists.
        ConvergenceError: The search could not reach a verdict.

    >>> hours = th.Censored.right([20, 35, 50, 80, 80], event=[1, 1, 1, 0, 0])
    >>> round(th.fit(hours, "weibull").params["shape"], 3)
    1.49
    """
    family = as_family(family)
    if type(data) is not np.ndarray and has_lazy(data, weights):
        from thetahat.fitting.partitioned.fit import fit_partitions

        options = {"start": start, "bounds": bounds, "engine": engine, "penalty": penalty, "prior": prior}
        return fit_partitions(data, family, weights, truncation, fixed, missing, **options, method=method, seed=seed)
    if family.multivariate:
        from thetahat.fitting.vectors import fit_vectors

        if penalty is not None or prior or method != "auto":
            raise DataError(
                f"{family.name} takes no penalty=, prior= or method=. Write its likelihood for th.maximize."
            )
        return fit_vectors(data, family, weights, truncation, fixed, start, bounds, missing)
    task = task_for(data, family, weights, truncation, fixed, start, bounds, engine, penalty, prior, method, seed)
    task.sample = checked(task.sample, missing)
    return Fit(estimate(task), task)
