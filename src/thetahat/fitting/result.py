"""The object that every fit returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from thetahat import inference
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.estimate.result import Result, Status
from thetahat.families.family import Family, Params
from thetahat.fitting import pictures
from thetahat.fitting.features import Features

if TYPE_CHECKING:
    from os import PathLike

    from matplotlib.figure import Figure

    from thetahat.families.distribution import Distribution
    from thetahat.fitting.groups import Fits
    from thetahat.fitting.summary import Summary
    from thetahat.inference.estimates import Estimate
    from thetahat.inference.fitted import Fitted
    from thetahat.inference.profile import Profile
    from thetahat.inference.record import Test


class SavedIntervals(NamedTuple):
    """The intervals that a fit showed when it was saved, which may not be had again without the data."""

    level: float
    method: str | None
    limits: dict[str, tuple[float, float]]


class Fit(Features):
    """An estimate, with its verdict and its uncertainty. `print(fit)` gives a summary."""

    __slots__ = ("_kept", "_result", "_saved", "_task")

    def __init__(self, result: Result, task: Any = None) -> None:
        self._result = result
        self._task = task
        self._kept: Fitted | None = None
        self._saved: SavedIntervals | None = None

    def _restore(self, intervals: SavedIntervals, bounds: Mapping[str, Any]) -> None:
        """Take what a file holds in place of the data."""
        self._saved, self._fitted.bounds = intervals, bounds

    @property
    def _fitted(self) -> Fitted:
        """What inference works on. It keeps the likelihood and the intervals between calls."""
        if self._kept is None:
            self._kept = inference.Fitted(self._result, self._task)
        return self._kept

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self._result, self._task), self._saved and (self._saved, self._fitted.bounds)

    def __setstate__(self, state: tuple[SavedIntervals, Mapping[str, Any]]) -> None:
        self._restore(*state)

    @property
    def params(self) -> Params:
        """Every parameter by name, the fixed ones included."""
        return dict(self._result.params)

    @property
    def se(self) -> Params:
        """The standard error of each estimated parameter; NaN where normal theory does not apply."""
        return dict(self._result.se)

    @property
    def free(self) -> tuple[str, ...]:
        """The estimated parameters, in the order of `cov`."""
        return self._result.free

    @property
    def cov(self) -> Floats:
        """The covariance of the estimates, from the observed information."""
        return self._result.cov.copy()

    @property
    def loglik(self) -> float:
        """The log-likelihood, with no constant dropped and no penalty included."""
        return self._result.loglik

    @property
    def aic(self) -> float:
        return self._result.aic

    @property
    def aicc(self) -> float | None:
        return self._result.aicc

    @property
    def bic(self) -> float | None:
        return self._result.bic

    @property
    def n(self) -> float | None:
        """The number of observations: the sum of the weights."""
        n = self._result.n
        return int(n) if n is not None and float(n).is_integer() else n

    @property
    def status(self) -> Status:
        return self._result.status

    @property
    def message(self) -> str:
        """The verdict, as a sentence."""
        return self._result.message

    @property
    def maximizers(self) -> list[Params]:
        """Every separate global maximum, or the two ends of a level stretch."""
        return [dict(params) for params in self._result.maximizers] or [self.params]

    @property
    def details(self) -> dict[str, Any]:
        """Facts about how the estimate was found, such as the kind of derivatives."""
        return dict(self._result.details)

    @property
    def family(self) -> Family | None:
        return self._result.family

    @property
    def distribution(self) -> Distribution:
        """The fitted law. Where a limit wins, it is the limit law."""
        law = self._result.limit or self._result
        if law.family is None:
            raise DataError("This fit is not of a family, so it has no distribution.")
        distribution: Distribution = law.family.law(law.params)
        return distribution

    def confint(
        self,
        level: float = 0.95,
        method: str = "profile",
        *,
        reps: int = 2000,
        kind: str | None = None,
        seed: int = 0,
    ) -> dict[str, tuple[float, float]]:
        """The lower and upper confidence limit of each estimated parameter.

        Args:
            level: The confidence.
            method: "profile" follows the likelihood itself, and a limit is infinite where the data set
                none. "wald" uses the standard error, on a scale that keeps the limits in the domain.
                "bootstrap" takes percentiles of refits, and "bca" corrects them for bias and skew.
            reps: The number of bootstrap refits.
            kind: As for `bootstrap`. By default it is "parametric" where that is possible.
            seed: For the bootstrap.

        >>> np.round(th.fit([1.0, 2.0, 9.0], "exponential").confint()["rate"], 3)
        array([0.062, 0.648])
        """
        if self._saved and (level, method) == (self._saved.level, self._saved.method):
            return dict(self._saved.limits)
        return inference.intervals.of_parameters(
            self._fitted, inference.intervals.Request(level, method, reps, kind, seed)
        )

    def estimate(self, function: Callable[..., Any]) -> Estimate:
        """A function of the parameters, which takes those that it needs by name.

        >>> th.fit([1.0, 2.0, 9.0], "exponential").estimate(lambda rate: 1 / rate).value
        4.0
        """
        return inference.Estimate(self._fitted, inference.quantities.function_of(self._result, function))

    def _feature(self, kind: str, at: Any = 0.0) -> Estimate:
        return inference.Estimate(self._fitted, inference.quantities.feature(self._result, kind, at))

    def profile(self, name: str, values: Any = None) -> Profile:
        """The log-likelihood at each of some values of one parameter, maximised over the others."""
        return inference.profile.curve(self._fitted, name, values)

    def bootstrap(self, reps: int = 1000, kind: str = "parametric", seed: int = 0) -> Fits:
        """Refits to samples drawn from the fitted law ("parametric") or from the rows ("cases").

        Drawn samples are censored, binned and truncated as the data were. A refit that has no
        estimate stays in the result, with NaN and its status.
        """
        from thetahat.fitting.groups import Fits

        return Fits(inference.bootstrap.refits(self._fitted, reps, kind, seed))

    def covariance(self, kind: str = "observed", clusters: Any = None) -> Floats:
        """The covariance of the estimates, in the order of `free`.

        `kind` is "observed" (as in `cov`), "expected", or "sandwich", which holds even if the family
        is wrong. With `clusters`, a label for each row, the sandwich lets rows of a cluster be dependent.
        """
        return inference.covariance.covariance(self._fitted, kind, clusters)

    def test(self, null: Mapping[str, float], kind: str = "lr") -> Test:
        """Test that some parameters have given values, by likelihood ratio ("lr"), "wald" or "score"."""
        return inference.significance.of_values(self._fitted, null, kind)

    def goodness_of_fit(self, statistic: str = "ad", reps: int = 999, seed: int = 0) -> Test:
        """Test that the data come from this family, allowing for the parameters having been estimated.

        `statistic` is "ad" (Anderson-Darling), "ks" (Kolmogorov-Smirnov), "cvm" (Cramér-von Mises) or "chi2".
        """
        return inference.goodness.goodness_of_fit(self._fitted, statistic, reps, seed)

    def bias_corrected(self) -> Params:
        """The parameters without their bias of order 1/n (Cox and Snell 1968)."""
        return inference.bias.corrected(self._fitted)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, ready for strict JSON."""
        from thetahat.report.record import to_dict

        return to_dict(self._result)

    def summary(
        self, level: float = 0.95, method: str | None = None, *, quantiles: Sequence[float] = (), seed: int = 0
    ) -> Summary:
        """The estimates with their intervals, to print, or to take as `columns()` or `to_dict()`.

        `method` is one of those of `confint`, or "none". By default it is "profile", or "wald" where
        that would be slow. `quantiles` are probabilities, whose quantiles follow the parameters.

        >>> th.fit([1.0, 2.0, 9.0], "exponential").summary(0.9, quantiles=[0.5]).columns()["name"]
        ['rate', 'quantile(0.5)']
        """
        from thetahat.fitting.summary import Summary, quantile_lines

        if method is None and self._saved and level == self._saved.level:
            _, method, limits = self._saved
        elif method is None:
            found, method = inference.intervals.for_summary(self._fitted, level)
            limits = found or {}
        elif method == "none":
            method, limits = None, {}
        else:
            limits = self.confint(level, method, seed=seed)
        if self._saved and len(quantiles) and method == "profile":  # The quantiles' own profiles need the data.
            method, limits = "wald", self.confint(level, "wald")
        return Summary(self, self._result, level, method, limits, quantile_lines(self, quantiles, level, method, seed))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit, without its data, as JSON that `th.load` opens in this release and every later one."""
        from thetahat.fitting.saving import save

        save(path, self.summary().to_dict(), self._result, self._fitted.bounds)

    def plot(self, kind: str | None = None, *, ax: Any = None, label: str = "", level: float = 0.95) -> Figure:
        """A picture of the fit against the data, or with no `kind`, the few that suit it best.

        Args:
            kind: "density", "cdf", "survival", "qq", "probability", "return_level" or "profiles"; for a
                regression, "residuals", "qq" or "profiles".
            ax: The Matplotlib axes to draw on, one for each panel. By default a new figure is made.
            label: What the values are, for their axis.
            level: The confidence of the bands.
        """
        return pictures.plot_fit(self, kind, ax, label, level)

    def plot_likelihood(self, *names: str, truth: Mapping[str, Any] | None = None, ax: Any = None) -> Figure:
        """The log-likelihood as a curve in one parameter, or as confidence contours in two.

        Any other parameters are maximised over. The estimate is marked, as are the values in `truth`
        and the path of a `GradientAscent`.
        """
        return pictures.plot_likelihood(self, names, truth, ax)

    def report(
        self,
        path: str | PathLike[str],
        *,
        title: str = "",
        label: str = "",
        quantiles: Sequence[float] = (),
        level: float = 0.95,
    ) -> None:
        """Write one self-contained HTML page: the verdict, estimates, intervals, a test of fit and pictures."""
        pictures.write_report(self, path, title=title, label=label, quantiles=quantiles, level=level)

    def __str__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return f"<Fit of {self._result.name}: {self.status}, {self.params}>"


def lr_test(small: Fit, large: Fit, *, reps: int = 199, seed: int = 0) -> Test:
    """The likelihood-ratio test of a model against a larger one that contains it, on the same data.

    The p-value comes from chi-square, or from a mixture of two where the small model lies on an edge
    of the large one. Where neither holds, as for the number of components in a mixture, it comes
    from `reps` samples drawn from the small model.

    >>> hours = [12, 19, 23, 25, 31, 38, 44]
    >>> round(th.lr_test(th.fit(hours, "exponential"), th.fit(hours, "weibull")).pvalue, 4)
    0.0041
    """
    if not (isinstance(small, Fit) and isinstance(large, Fit)):
        raise DataError("lr_test takes two fits: that of the smaller model, and then that of the larger.")
    return inference.nesting.lr_test(small._fitted, large._fitted, reps, seed)
