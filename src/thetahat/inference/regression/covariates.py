"""A regression's law at given covariates, and what the rows say of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError
from thetahat.estimate.result import Result
from thetahat.families import tails
from thetahat.families.family import Family, Params
from thetahat.inference import quantities
from thetahat.inference.quantities import Feature, Jumps, Quantity
from thetahat.likelihood.regression.task import Predictor, RegressionTask, laws_at
from thetahat.likelihood.windows import Window


@dataclass(frozen=True)
class Covariates:
    """Some rows, with all that sets their laws but the estimates."""

    family: Family
    predictors: tuple[Predictor, ...]
    known: Mapping[str, Floats]
    single: bool = False
    """Whether there is one row, whose parameters are wanted as numbers."""

    def law(self, params: Params) -> Params:
        """The family's own parameters on these rows, given a regression's."""
        laws = laws_at(self.family, self.predictors, self.known, params)
        return {name: value.item() * np.float64(1) for name, value in laws.items()} if self.single else laws

    def _as_one_law(self, result: Result) -> Result:
        """A stand-in for a plain fit, against which a request is checked and phrased."""
        return replace(result, params=dict.fromkeys(self.family.names, np.nan), limit=None)

    def _through(self, inner: Quantity, label: str) -> Quantity:
        def of_params(params: Params) -> Any:
            return inner.of_params(self.law(params))

        return Quantity(label, of_params, inner.low, inner.high, inner.may_have_poles)

    def feature(self, result: Result, kind: str, at: Any) -> Quantity:
        inner, count = quantities.feature(self._as_one_law(result), kind, at), len(self.predictors[0].design)
        if count > 1 and np.shape(inner.at)[-1:] not in ((), (1,), (count,)):
            raise DataError(f"With {count} rows of covariates, {kind} takes one number, or one for each row.")
        return self._feature(result, inner)

    def _feature(self, result: Result, inner: Feature) -> Quantity:
        kind, family, count = inner.kind, self.family, len(self.predictors[0].design)
        label = kind if kind == "mean" or np.ndim(inner.at) else f"{kind}({inner.at:.10g})"
        at, rows = map(np.ravel, np.broadcast_arrays(inner.at, np.arange(count)))
        quantity = self._through(inner, label)

        @cache
        def guesses() -> Floats:
            return np.nan_to_num(np.ravel(quantity.of_params(result.params)), posinf=0.0, neginf=0.0)

        def of_lanes(params: Params, entries: Indices) -> Floats:
            laws = self._lanes(params, rows[entries])
            if kind == "quantile" and quantities.has_no_quantile_formula(family):
                return quantities.quantile_from(guesses()[entries], family, at[entries], laws)
            return np.broadcast_to(quantities.feature_of(family, kind, at[entries], laws), entries.shape)

        jumps = inner.jumps and Jumps(inner.jumps.shares, partial(self.feature, result, "cdf"))
        return replace(quantity, jumps=jumps, of_lanes=of_lanes)

    def _lanes(self, params: Params, rows: Indices) -> Params:
        """The family's own parameters, with each lane of the regression's taken at a row of its own."""
        laws = {**params, **{name: column[rows] for name, column in self.known.items()}}
        for each in (predictor.take(rows) for predictor in self.predictors):
            coefficients = np.transpose([np.broadcast_to(params[name], rows.shape) for name in each.names])
            eta = (each.design.matrix * coefficients).sum(1)
            laws[each.parameter] = each.link.value(eta if each.offset is None else eta + each.offset)
        return {name: np.float64(1) * laws[name] for name in self.family.names}

    def function(self, result: Result, function: Callable[..., Any]) -> Quantity:
        inner = quantities.function_of(self._as_one_law(result), function)
        return self._through(inner, inner.label)


def _normal_scores(family: Family, x: Floats, laws: Params) -> Floats:
    """The residuals of exact values. A tail may cost an integral a row, so the upper is found only where needed."""
    below = np.minimum(tails.logcdf(family, x, laws), 0.0)
    scores = np.asarray(scipy.special.ndtri_exp(below))
    if (high := scores > 2).any():
        own = {name: value[high] if np.ndim(value) else value for name, value in laws.items()}
        scores[high] = -scipy.special.ndtri_exp(tails.logsf(family, x[high], own))
    return scores


@np.errstate(all="ignore")
def quantile_residuals(task: RegressionTask, params: Params, rng: np.random.Generator) -> Floats:
    task.needs_rows("A residual for each row")
    family, sample, laws = task.family, task.sample, task.laws_at(params)
    lower, upper = sample.lower, sample.upper
    if family.discrete:
        lower, upper = np.floor(lower) - (lower == upper), np.floor(upper)
    elif family.period is not None:
        # The fitted law's own turn, which is where its tails are measured.
        lower = upper = (start := family.law(laws).support()[0]) + (lower - start) % family.period
    if not family.discrete and sample.is_complete:
        return _normal_scores(family, lower, laws)
    low, high = (
        np.float64(default) if end is None else np.floor(end) if family.discrete else np.float64(1) * end
        for end, default in zip(sample.window, (-np.inf, np.inf), strict=True)
    )
    share = rng.random(len(sample))

    def log_mass(a: Any, b: Any) -> Any:
        return Window(family, laws, a, b).log_mass

    # Both tails are kept in logs, so that a gross outlier still gets a finite residual.
    own, seen = log_mass(lower, upper), log_mass(low, high)
    below = np.logaddexp(log_mass(low, lower), own + np.log(share)) - seen
    above = np.logaddexp(log_mass(upper, high), own + np.log1p(-share)) - seen
    return np.asarray(np.where(below < above, 1.0, -1.0) * scipy.special.ndtri_exp(np.minimum(below, above)))
