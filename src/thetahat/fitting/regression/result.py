"""What a regression returns: a fit that can also predict."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat import inference
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.regression.limits import counterpart
from thetahat.estimate.result import Result
from thetahat.families.distribution import Distribution
from thetahat.families.family import Params
from thetahat.fitting.features import Features
from thetahat.fitting.regression.new_rows import NewRows
from thetahat.fitting.regression.request import Sources
from thetahat.fitting.result import Fit
from thetahat.inference.regression.covariates import Covariates, quantile_residuals
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.links import link_for

if TYPE_CHECKING:
    from thetahat.inference.estimates import Estimate
    from thetahat.inference.record import Test

_FEATURES = {"mean": "mean", "median": "median", "variance": "var", "sd": "std"}


class Conditional(Features):
    """A regression's law at given covariates. With several rows of them, each estimate is an array."""

    def __init__(self, fit: RegressionFit, covariates: Covariates, outer: Conditional | None = None) -> None:
        """Where `fit` is of a limit law, `outer` is the whole family there, whose other members may be plausible."""
        self._fit, self._covariates, self._outer = fit, covariates, outer

    @property
    def params(self) -> Params:
        """The family's own parameters there."""
        params = self._covariates.law(self._fit.params)
        return {name: value if np.ndim(value) else float(value) for name, value in params.items()}

    @property
    def distribution(self) -> Distribution:
        law: Distribution = self._covariates.family.law(self.params)
        return law

    def _feature(self, kind: str, at: Any = 0.0) -> Estimate:
        outer = self._outer._feature(kind, at) if self._outer else None
        return inference.Estimate(self._fit._fitted, self._covariates.feature(self._fit._result, kind, at), outer)

    def estimate(self, function: Any) -> Estimate:
        """A function of the family's own parameters, which takes those that it needs by name."""
        return inference.Estimate(self._fit._fitted, self._covariates.function(self._fit._result, function))

    def __repr__(self) -> str:
        return f"<{self.distribution!r} at given covariates>"


class RegressionFit(Fit):
    """A `Fit` whose `params` are coefficients, named `parameter:term`, and the parameters with no formula."""

    __slots__ = ("_sources",)
    _task: Request | None

    def __init__(self, result: Result, task: Request | None, sources: Sources) -> None:
        super().__init__(result, task)
        self._sources = sources

    def __reduce__(self) -> tuple[Any, ...]:
        return RegressionFit, (self._result, self._task, self._sources), super().__reduce__()[2]

    def to_dict(self) -> dict[str, Any]:
        from thetahat.fitting.regression.saved import record_of

        return super().to_dict() | {"regression": record_of(self._result, self._sources)}

    @property
    def _law(self) -> RegressionFit:
        """The fit that gives the laws, which is the limit's where a limit wins."""
        if (limit := self._result.limit) is None:
            return self
        assert limit.family is not None
        # Only the leading parameter is driven, and it has another name in the limit.
        (lead,), own, family = self._sources.predictors, self._sources, self._result.family
        assert family is not None
        reached = (each for each in family.limits if each.family.name == limit.family.name)
        found = next(filter(None, (counterpart(family, lead.parameter, lead.link, each) for each in reached)), None)
        (name,), ratio = limit.details["links"], found[2] if found else 1.0
        link = link_for(limit.family.parameters[limit.family.names.index(name)], None)
        predictors = [replace(lead, parameter=name, link=link)]
        sources = Sources(known=own.known, predictors=predictors, offset_ratio=ratio)
        for renamed, given in ((sources.recipes, own.recipes), (sources.offsets, own.offsets)):
            if given:
                renamed[name] = given[lead.parameter]
        return RegressionFit(limit, self._task and self._task.law, sources)

    def _rows(self, purpose: str) -> Request:
        task: Request = self._fitted.require_task(purpose)
        task.needs_rows(purpose)
        return task

    @property
    def distribution(self) -> Distribution:
        """The fitted law of each row that was used, with arrays for the parameters that differ."""
        law: Distribution = self.predict(None, "distribution")
        return law

    def _feature(self, kind: str, at: Any = 0.0) -> Estimate:
        raise DataError(
            f"A regression has a law for each value of its covariates, so say which: fit.at({{...}}).{kind}(...)."
        )

    def predict(
        self,
        new: Any = None,
        what: str = "mean",
        *,
        q: Any = None,
        on: Any = None,
        offset: Any = None,
        fixed: Any = None,
    ) -> Any:
        """A number for each new row or, with no `new`, for each row that was fitted.

        Args:
            new: A table with the formulas' columns. For a fit to arrays, the matrix.
            what: "mean", "median", "variance", "sd", "quantile", a parameter's name, "linear" for
                the leading linear predictor, or "distribution" for the laws themselves.
            q: The probability, for "quantile".
            on: For a fit to arrays, the matrix of each other driven parameter.
            offset: The new rows' offset, if the fit's was not a column's name.
            fixed: Likewise for a parameter that is known row by row.

        >>> fit = th.regress({"y": [1, 3, 6, 10], "line": list("aabb")}, "y ~ line", "poisson")
        >>> fit.predict({"line": ["b", "a"]}).round(6)
        array([8., 2.])
        """
        if (what == "quantile") != (q is not None):
            raise DataError('A quantile needs its probability, and nothing else does: predict(new, "quantile", q=0.1).')
        fit = self._law
        params, driven = fit._result.params, [each.parameter for each in fit._sources.predictors]
        # The chance of success needs no number of trials.
        covariates = fit._covariates(new, on, offset, fixed, with_known=what not in ("linear", *driven))
        family, lead = covariates.family, covariates.predictors[0]
        with np.errstate(all="ignore"):
            if what == "distribution":
                return family.law(covariates.law(params))
            if what == "linear":
                values = lead.linear(params)
            elif what in driven:
                values = covariates.predictors[driven.index(what)].value(params)
            elif what == "quantile":
                values = covariates.feature(fit._result, what, q).of_params(params)
            elif what in _FEATURES:
                values = getattr(family.law(covariates.law(params)), _FEATURES[what])()
            elif what in family.names:
                values = covariates.law(params)[what]
            else:
                choices = dict.fromkeys([*_FEATURES, "quantile", *family.names, "linear", "distribution"])
                raise unknown_name("thing to predict", what, choices)
        return values + np.zeros(len(lead.design))

    def at(self, covariates: Any, *, on: Any = None, offset: Any = None, fixed: Any = None) -> Conditional:
        """The law at one row of covariates or several, whose quantiles, tails and mean come with intervals.

        >>> fit = th.regress({"y": [1, 3, 6, 10], "line": list("aabb")}, "y ~ line", "poisson")
        >>> np.round(fit.at({"line": "b"}).mean().confint(), 2)
        array([ 4.69, 12.58])
        """

        def conditional(fit: RegressionFit, outer: Conditional | None = None) -> Conditional:
            found = fit._covariates(covariates, on, offset, fixed)
            return Conditional(fit, replace(found, single=len(found.predictors[0].design) == 1), outer)

        return conditional(self._law, conditional(self) if self._result.limit else None)

    def residuals(self, seed: int = 0) -> Floats:
        """Randomised quantile residuals (Dunn and Smyth 1996), which are standard normal if the model is right.

        There is one for each row that was used. For a count or a censored value it is drawn at random
        from the range that the row covers.
        """
        return quantile_residuals(
            self._rows("A residual for each row").law, self._law._result.params, np.random.default_rng(seed)
        )

    def goodness_of_fit(self, statistic: str = "ad", reps: int = 999, seed: int = 0) -> Test:
        """Test that each row follows its fitted law, with a p-value from refits to simulated responses."""
        from thetahat.inference.regression.checks import goodness_of_fit

        return goodness_of_fit(self._fitted, statistic, reps, seed)

    def bias_corrected(self) -> Params:
        """The parameters without their bias of order 1/n (Cox and Snell 1968)."""
        from thetahat.inference.regression.checks import bias_corrected

        return bias_corrected(self._fitted)

    def _covariates(self, new: Any, on: Any, offset: Any, fixed: Any, *, with_known: bool = True) -> Covariates:
        family = self._result.family
        assert family is not None
        if new is None:
            if not (on is None and offset is None and fixed is None):
                raise DataError("on=, offset= and fixed= describe new rows, so they need the new rows too.")
            task = self._rows("A prediction for the fitted rows")
            return Covariates(family, task.predictors, task.sample.known)
        rows = NewRows(self._result, self._sources, new, on)
        return Covariates(family, rows.predictors(offset), rows.known(fixed) if with_known else {})
