"""Let covariates drive the parameters of a family."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.data.partitions.lazy import has_lazy
from thetahat.errors import DataError
from thetahat.families.registry import as_family
from thetahat.fitting.regression.constraints import with_penalties, with_search_options
from thetahat.fitting.regression.options import Options
from thetahat.fitting.regression.request import task_for
from thetahat.fitting.regression.result import RegressionFit


def regress(
    data: Any,
    formula: Any,
    family: Any,
    *,
    on: Mapping[str, Any] | None = None,
    links: Mapping[str, str] | str | None = None,
    event: Any = None,
    censored: tuple[Any, Any] | None = None,
    weights: Any = None,
    offset: Any = None,
    truncation: tuple[Any, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, Any] | None = None,
    penalty: Any = None,
    prior: Mapping[str, Any] | None = None,
    engine: str = "auto",
    missing: str = "raise",
) -> RegressionFit:
    """The maximum likelihood estimate of a family whose parameters depend on covariates.

    A formula is Python code and is run as such, so never take one from someone you do not trust.
    Wherever a column's name is accepted, so is an array.

    Args:
        data: A pandas, Polars or Arrow table, or a dict of columns. With a matrix, the response.
        formula: Such as `"hours ~ load + C(site)"`, which drives the family's leading parameter. Or a
            matrix, dense or sparse, whose columns become the terms x0, x1, ... with no intercept added.
        family: A name from `FAMILIES`, a `Family`, or a `scipy.stats` distribution.
        on: A one-sided formula, or a matrix, for each other parameter that is driven.
        links: "identity", "log", "logit", "probit", "cloglog" or "inverse", by parameter or for the
            leading one. The default follows the parameter's domain.
        event: The column that is 1 where the response was seen and 0 where it is right-censored.
        censored: The columns `(lower, upper)` between which the response lies, in place of the left side.
        weights: The column of how many times each row counts.
        offset: The column that is added to the linear predictor, by parameter or for the leading one.
            A formula can also compute it, as in `"claims ~ age + offset(np.log(years))"`.
        truncation: `(lower, upper)`, each None, a number or a column.
        fixed: Known parameters, each a number or a column, and known coefficients.
        start: Where to begin the search. It is never required.
        bounds: A pair `(low, high)` or an `Interval` for any coefficient or undriven parameter.
        penalty: `Ridge`, `Firth`, or a function of the parameters, which is subtracted.
        prior: A frozen SciPy distribution for any coefficient or undriven parameter.
        engine: "auto", "numpy" or "numba".
        missing: "raise" to refuse rows with a missing value, or "drop" to leave them out.

    Raises:
        DataError: The data or an argument cannot be used.
        NoMaximumError: No estimate exists, for instance because the outcomes are separated.
        ConvergenceError: The search could not reach a verdict.

    >>> table = {"faults": [1, 3, 2, 7, 9], "line": ["a", "a", "a", "b", "b"]}
    >>> fit = th.regress(table, "faults ~ line", "poisson")
    >>> {name: round(float(np.exp(value)), 6) for name, value in fit.params.items()}
    {'rate:Intercept': 2.0, 'rate:line[T.b]': 4.0}
    """
    is_ambiguous = isinstance(family, str) and family.lower() == "logistic"
    family = as_family(family).current()
    options = Options(on, links, event, censored, weights, offset, truncation, fixed, missing)
    if has_lazy(formula, *(data.values() if isinstance(data, Mapping) else [data])):
        from thetahat.fitting.partitioned.regress import partitioned_task

        task, sources = partitioned_task(data, formula, family, options)
    else:
        task, sources = task_for(data, formula, family, options)
    if is_ambiguous and np.isin(task.sample.lower, (0, 1)).all():
        raise DataError(
            "Logistic regression of a yes-or-no response has the family 'bernoulli'; 'logistic' is a continuous law."
        )
    task = with_search_options(task, start, bounds, engine)
    if penalty is not None or prior is not None:
        task = with_penalties(task, penalty, prior)
    return RegressionFit(task.estimate(), task, sources)
