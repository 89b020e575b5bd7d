"""What a regression returns: a fit that can also predict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat import inference
from thetahat.data.columns import as_number_or_column
from thetahat.data.design.matrix import design_of
from thetahat.data.faults import Fault, refuse_any
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.result import Result
from thetahat.families.distribution import Distribution
from thetahat.families.family import Family, Params
from thetahat.fitting.regression.request import Sources, by_name
from thetahat.fitting.result import Fit
from thetahat.inference.regression.covariates import Covariates, quantile_residuals
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.links import link_for
from thetahat.likelihood.regression.task import Predictor
from thetahat.likelihood.task import checked_values

if TYPE_CHECKING:
    from thetahat.inference.estimates import Estimate
    from thetahat.inference.record import Test

_FEATURES = {"mean": "mean", "median": "median", "variance": "var", "sd": "std"}
_NO_ONE_LAW = "A regression has a law for each value of its covariates, so say which: fit.at({...})."


class Conditional:
    """A regression's law at given covariates. With several rows of them, each estimate is an array."""

    def __init__(self, fit: RegressionFit, covariates: Covariates) -> None:
        self._fit, self._covariates = fit, covariates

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
        return inference.Estimate(self._fit._fitted, self._covariates.feature(self._fit._result, kind, at))

    def quantile(self, q: Any) -> Estimate:
        """The value with probability `q` at or below it."""
        return self._feature("quantile", q)

    def cdf(self, x: Any) -> Estimate:
        """The probability of a value at or below `x`."""
        return self._feature("cdf", x)

    def sf(self, x: Any) -> Estimate:
        """The probability of a value above `x`."""
        return self._feature("sf", x)

    def mean(self) -> Estimate:
        return self._feature("mean")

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
        (name,), (lead,), own = limit.details["links"], self._sources.predictors, self._sources
        link = link_for(limit.family.parameters[limit.family.names.index(name)], None)
        sources = Sources(predictors=[replace(lead, parameter=name, link=link)])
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
        raise DataError(f"{_NO_ONE_LAW}{kind}(...).")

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
        fit = self._law
        covariates, params = fit._covariates(new, on, offset, fixed), fit._result.params
        family, count = covariates.family, len(covariates.predictors[0].design)
        if (what == "quantile") != (q is not None):
            raise DataError('A quantile needs its probability, and nothing else does: predict(new, "quantile", q=0.1).')
        with np.errstate(all="ignore"):
            law = family.law(covariates.law(params))
            if what == "distribution":
                return law
            if what == "quantile":
                values = covariates.feature(fit._result, what, q).of_params(params)
            elif what == "linear":
                values = covariates.predictors[0].linear(params)
            elif what in _FEATURES:
                values = getattr(law, _FEATURES[what])()
            elif what in family.names:
                values = law.params[what]
            else:
                choices = dict.fromkeys([*_FEATURES, "quantile", *family.names, "linear", "distribution"])
                raise unknown_name("thing to predict", what, choices)
        return values + np.zeros(count)

    def at(self, covariates: Any, *, on: Any = None, offset: Any = None, fixed: Any = None) -> Conditional:
        """The law at one row of covariates or several, whose quantiles, tails and mean come with intervals.

        >>> fit = th.regress({"y": [1, 3, 6, 10], "line": list("aabb")}, "y ~ line", "poisson")
        >>> np.round(fit.at({"line": "b"}).mean().confint(), 2)
        array([ 4.69, 12.58])
        """
        found = (fit := self._law)._covariates(covariates, on, offset, fixed)
        return Conditional(fit, replace(found, single=len(found.predictors[0].design) == 1))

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

    def _covariates(self, new: Any, on: Any, offset: Any, fixed: Any) -> Covariates:
        family, sources = self._result.family, self._sources
        assert family is not None
        if new is None:
            if not (on is None and offset is None and fixed is None):
                raise DataError("on=, offset= and fixed= describe new rows, so they need the new rows too.")
            task = self._rows("A prediction for the fitted rows")
            return Covariates(family, task.predictors, task.sample.known)
        leading = sources.predictors[0].parameter
        matrices = {leading: new} | by_name(on, "on")
        offsets = sources.offsets | by_name(offset, "offset", leading)
        known = sources.known | by_name(fixed, "fixed")
        frame = None
        if sources.recipes:
            from thetahat.data.design.frame import Frame

            frame = Frame(new)
        designs = [
            sources.recipes[p.parameter].design(frame) if frame is not None else _matrix_for(p, matrices)
            for p in sources.predictors
        ]
        count = len(designs[0])
        if any(len(design) != count for design in designs):
            raise DataError("The matrices have different numbers of rows.")
        rows = Sample(zeros := np.zeros(count), zeros)

        def column(given: Any, what: str, hint: str) -> Floats:
            if given is None:
                raise DataError(f"The fit was given {what} as an array, so give it for the new rows too: {hint}.")
            given = frame.column(given) if isinstance(given, str) and frame is not None else given
            values = zeros + as_number_or_column(given, what, count)
            refuse_any(rows, [Fault(~np.isfinite(values), f"Every row needs {what}", "missing or infinite")])
            return values

        predictors = []
        for predictor, design in zip(sources.predictors, designs, strict=True):
            refuse_any(rows, design.faults())
            refuse_any(rows, _undetermined(replace(predictor, design=design), self._result))
            name = predictor.parameter
            shift = column(offsets.pop(name), "the offset", "offset=...") if name in offsets else None
            predictors.append(replace(predictor, design=design, offset=shift))
            refuse_any(rows, _out_of_range(predictors[-1], family, self._result))
        for name in offsets:
            raise unknown_name("driven parameter in offset=:", name, [p.parameter for p in predictors])
        known = {name: column(given, name, f"fixed={{{name!r}: ...}}") for name, given in known.items()}
        return Covariates(family, tuple(predictors), checked_values(family, known, "fixed"))


def _undetermined(predictor: Predictor, result: Result) -> Iterator[Fault]:
    """Where terms were collinear, the data say nothing of a row in which they are not."""
    for nil in result.details.get("dependences", ()):
        weights, matrix = np.array([nil.get(name, 0.0) for name in predictor.names]), predictor.design.matrix
        broken = abs(matrix @ weights) > 1e-6 * (abs(matrix) @ abs(weights))
        need = f"The fit's terms were collinear ({', '.join(list(nil)[:6])}), so new rows must be collinear too"
        yield Fault(broken, need, "not", (), "Drop the redundant term and fit again.")


def _out_of_range(predictor: Predictor, family: Family, result: Result) -> Iterator[Fault]:
    """A link such as the identity can take a parameter where the family has no law."""
    domain, link = family.parameters[family.names.index(predictor.parameter)].domain, predictor.link
    if link.reach.low < domain.low or link.reach.high > domain.high:
        with np.errstate(all="ignore"):
            values = link.value(predictor.linear(result.params))
        need = f"Every row needs its {predictor.parameter} {domain.describe()}"
        yield Fault((values < domain.low) | (values > domain.high), need, f"not, by the {link.name} link", (values,))


def _matrix_for(predictor: Predictor, matrices: dict[str, Any]) -> Any:
    name, width = predictor.parameter, len(predictor.design.terms)
    if name not in matrices:
        raise DataError(f"{name} is driven too, so give its matrix for the new rows: on={{{name!r}: ...}}.")
    matrix = matrices[name]
    is_one_row = np.ndim(matrix) == 0 or (np.ndim(matrix) == 1 and width > 1)
    design = design_of(np.reshape(matrix, (1, -1)) if is_one_row else matrix, f"the matrix for {name}")
    if len(design.terms) != width:
        raise DataError(f"The fit has {width} columns for {name}, but the new matrix has {len(design.terms)}.")
    return design
