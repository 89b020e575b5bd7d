"""Fit a family to a sample."""

from collections.abc import Mapping
from typing import Any

from thetahat.data.gather import checked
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
    engine: str = "auto",
    missing: str = "raise",
    seed: int = 0,
) -> Fit:
    """The maximum likelihood estimate of a family's parameters.

    Args:
        data: A list, array or column of numbers, a `Censored`, or a `scipy.stats.CensoredData`.
        family: A name from `FAMILIES`, a `Family`, or a `scipy.stats` distribution.
        weights: How many times each row counts.
        truncation: `(lower, upper)`, if rows were recorded only inside (lower, upper]. Each end is
            None, a number, or one number for each row.
        fixed: Known parameters. Each is a number, or one number for each row.
        start: Where to begin the search. It is never required.
        bounds: A pair `(low, high)` or an `Interval` for any parameter.
        engine: "auto", "numpy" or "numba".
        missing: "raise" to refuse rows with a NaN, or "drop" to leave them out.
        seed: For any random restarts.

    Raises:
        DataError: The data or an argument cannot be used.
        NoMaximumError: No estimate exists.
        ConvergenceError: The search could not reach a verdict.

    >>> hours = th.Censored.right([20, 35, 50, 80, 80], event=[1, 1, 1, 0, 0])
    >>> round(th.fit(hours, "weibull").params["shape"], 3)
    1.486
    """
    family = as_family(family)
    if family.multivariate:
        from thetahat.fitting.vectors import fit_vectors

        return fit_vectors(data, family, weights, truncation, fixed, start, bounds, missing)
    task = task_for(data, family, weights, truncation, fixed, start, bounds, engine)
    task.sample = checked(task.sample, missing)
    return Fit(estimate(task), task)
