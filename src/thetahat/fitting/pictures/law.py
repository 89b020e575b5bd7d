"""What the pictures of one fitted law against its data show."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from scipy.special import expit, logit

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.families.distribution import Distribution
from thetahat.fitting.pictures import empirical
from thetahat.fitting.pictures.bands import cdf_band, quantile_band, share_limits
from thetahat.fitting.pictures.bins import bin_edges
from thetahat.fitting.result import Fit
from thetahat.likelihood.reduce import tallied
from thetahat.likelihood.windows import Window
from thetahat.report.plots.law import (
    Band,
    Cumulative,
    Curve,
    Histogram,
    ProbabilityPaper,
    Quantiles,
    ReturnLevels,
    Values,
)

_MOST_POINTS, _CURVE_POINTS = 600, 300
# Positive values whose largest is this many times their median get a logarithmic axis.
_HEAVY_TAIL = 20
_LEAST_RETURN_PERIOD, _USUAL_RETURN_PERIOD = 1.05, 1000


class LawAndData:
    """A fit of one law to single numbers. Use it with floating-point warnings silenced."""

    def __init__(self, fit: Fit, sample: Sample, label: str, level: float) -> None:
        self._fit, self._label, self._level = fit, label or "value", level
        self._law = fit.distribution
        self._name, self._family = self._law.family.name, self._law.family
        self._sample = tallied(sample) if self._family.discrete else sample
        low, high = (
            default if end is None else end for end, default in zip(sample.window, (-np.inf, np.inf), strict=True)
        )
        self._row_windows, self._low, self._high = (low, high), float(np.min(low)), float(np.max(high))
        self._window = self._window_of(self._law)

    def _window_of(self, law: Distribution) -> Window:
        return Window(
            law.family, {name: np.float64(value) for name, value in law.params.items()}, self._low, self._high
        )

    # The data.

    @cached_property
    def _steps(self) -> empirical.Steps:
        lower, upper = self._sample.lower, self._sample.upper
        if period := self._family.period:
            turns = np.floor((lower - self._law.support()[0]) / period) * period
            lower, upper = (wrapped := lower - turns), wrapped if self._sample.is_exact else upper - turns
        if self._family.discrete and not self._sample.is_exact:
            lower, upper = np.floor(np.maximum(lower, self._family.support.low - 1)), np.floor(upper)
            lower = np.where(upper - lower == 1, upper, lower)
        elif not self._sample.is_exact:
            lower, upper = np.maximum(lower, self._family.support.low), np.minimum(upper, self._family.support.high)
        return empirical.estimate(lower, upper, self._sample.weights, *self._row_windows)

    @cached_property
    def _points(self) -> tuple[Floats, Floats, Any]:
        """Where the data are plotted: values, their probabilities within the window, and the steps they are of.

        A measured value goes half way up its step. The probability
        is known only at the top of any other.
        """
        steps = self._steps
        chosen = steps.sparse(_MOST_POINTS)
        left, right, before, after = (column[chosen] for column in (steps.left, steps.right, steps.before, steps.cdf))
        is_point = left == right
        if steps.sizes is None:
            # Turnbull's estimate crowds its probability into slivers, which are points in all but name.
            is_point |= np.isfinite(right - left) & (
                self._window.share(right) - self._window.share(left) < (after - before) / 2
            )
        is_point &= not self._family.discrete
        x, shares = np.where(is_point, left / 2 + right / 2, right), np.where(is_point, (before + after) / 2, after)
        usable = (shares < 1) & np.isfinite(x)
        return x[usable], shares[usable], chosen[usable]

    @cached_property
    def _extent(self) -> tuple[float, float]:
        """The least and the greatest value that the data speak of."""
        steps = self._steps
        ends = np.array([steps.left[0], steps.right[0], steps.left[-1], steps.right[-1]])
        return float(ends[np.isfinite(ends)].min()), float(ends[np.isfinite(ends)].max())

    @property
    def has_survivors(self) -> bool:
        """Whether some rows are known only to exceed a value."""
        return "right" in self._fit._result.counts

    @cached_property
    def _is_positive(self) -> bool:
        """Whether the law is one of positive values, for which ratios matter more than differences."""
        family = self._family
        return bool(family.support.low >= 0 and family.support.high == np.inf and self._steps.right[0] > 0)

    @cached_property
    def _values(self) -> Values:
        steps = self._steps
        median = steps.right[np.searchsorted(steps.cdf, 0.5)]
        return Values(self._label, self._is_positive and self._extent[1] > _HEAVY_TAIL * median, self._family.discrete)

    @property
    def _condition(self) -> str:
        if self._window.log_mass > -1e-3:
            return ""
        sides = (("above", self._low), ("up to", self._high))
        return "given a value " + " and ".join(f"{side} {end:,.7g}" for side, end in sides if np.isfinite(end))

    @cached_property
    def _unconditional(self) -> Curve:
        """The points on the scale of the whole law, which supplies the share that truncation hides."""
        x, shares, _ = self._points
        return Curve(x, self._law.cdf(self._low) + shares * np.exp(self._window.log_mass))

    # The law.

    def _grid(self, least: float, greatest: float, logarithmic: bool) -> Floats:
        x = (np.geomspace if logarithmic else np.linspace)(least, greatest, _CURVE_POINTS)
        return np.unique(np.round(x)) if self._family.discrete else x

    def _stepped(self, curve: Curve) -> Curve:
        """The curve of a discrete law is level between whole numbers."""
        if not self._family.discrete:
            return curve
        return Curve(np.c_[curve.x, curve.x + 1].ravel(), np.repeat(curve.p, 2))

    def _law_between(self, least: float, most: float) -> tuple[Curve, Band | None]:
        """The fitted cdf and its confidence band, from one probability to another."""
        fitted = self._curve(least, most)
        if self._family.discrete:
            x = np.unique(np.r_[fitted.x, self._grid(fitted.x[0], fitted.x[-1], False)])
            p = self._law.cdf(x)
            fitted = Curve(x[p < 1], p[p < 1]) if p[0] < 1 else Curve(x, p)
            return fitted, cdf_band(self._fit, fitted, self._level)
        # The band runs on beyond the curve, so that its cut ends are out of sight.
        return fitted, quantile_band(self._fit, self._curve(least, most, beyond=2.0), self._level, self._is_positive)

    def _curve(self, least: float, most: float, beyond: float = 0.0) -> Curve:
        """The fitted cdf at even steps of the log odds."""
        first, last = np.clip([logit(least) - beyond, logit(most) + beyond], -32, 32)
        p = expit(np.linspace(first, last, _CURVE_POINTS))
        return Curve(self._law.ppf(p), p)

    @cached_property
    def _over_data(self) -> tuple[Curve, Band | None]:
        """The law over the range of the data, and a little beyond."""
        odds = logit(self._unconditional.p) if len(self._unconditional.p) else np.zeros(1)
        least, most = logit(self._law.cdf(np.array(self._extent)))
        # A value that the law all but rules out must not stretch the scale without end.
        least, most = np.clip(least, odds[0] - 2, odds[0]), np.clip(most, odds[-1], odds[-1] + 3)
        return self._law_between(expit(least - 0.3), expit(most + 0.3))

    @cached_property
    def _edges(self) -> Floats:
        values, floor = self._values, max(self._low, self._family.support.low)
        return bin_edges(self._steps, self._fit.n or 1, values.logarithmic, values.whole, floor)

    # The pictures.

    def density(self, others: Sequence[Fit] = ()) -> Histogram:
        """`others` are more fits to the same data."""
        steps, values, edges = self._steps, self._values, self._edges
        shares = np.diff(steps.cdf_at(np.floor(edges) if values.whole else edges))
        if not values.whole:
            shares[0] += steps.cdf[0] * (steps.right[0] == edges[0])
        per_decade = values.logarithmic and not values.whole
        margin = 0.0 if values.whole else 0.04
        there, back = values.maps
        first, last = back(there(edges[[0, -1]]) + margin * np.ptp(there(edges)) * np.array([-1, 1]))
        x = self._grid(first + values.whole / 2, last - values.whole / 2, values.logarithmic)
        densities = {}
        for fit in (self._fit, *others):
            law = fit.distribution
            density = np.exp(law.logpdf(x) - self._window_of(law).log_mass) * (x * np.log(10) if per_decade else 1)
            inside = (x > self._low) & (x <= self._high) & (x >= law.family.support.low)
            densities[fit._result.name if others else self._name] = np.where(inside, density, np.nan)
        unseen = 1 - shares.sum()
        notes = [self._condition, f"{100 * unseen:.1f}% lies beyond the bars" * bool(unseen > 0.001)]
        heights = shares / np.diff(np.log10(edges) if per_decade else edges)
        return Histogram(values, edges, heights, x, densities, steps.name, "\n".join(filter(None, notes)))

    def cdf(self, survival: bool = False) -> Cumulative:
        steps, values = self._steps, self._values
        chosen = steps.sparse(2 * _MOST_POINTS)
        x = np.c_[steps.left[chosen], steps.right[chosen]].ravel()
        p = np.c_[steps.before[chosen], steps.cdf[chosen]].ravel()
        known = np.isfinite(x) & (x > 0 if values.logarithmic else True)
        data = Curve(x[known], p[known])
        fitted, band = self._over_data
        x = np.union1d(fitted.x.clip(self._low, self._high), self._grid(data.x[0], data.x[-1], values.logarithmic))
        fitted = self._stepped(Curve(x, self._window.share(x)))
        # The band is that of the whole law, so it does not apply within a window.
        band = (
            Band(band.label, self._stepped(band.low), self._stepped(band.high))
            if band and not self._condition
            else None
        )
        is_squeezed = np.ptp(x) > 4 * np.ptp(self._edges) and not values.logarithmic
        view = (self._edges[0], self._edges[-1]) if is_squeezed else None
        return Cumulative(values, self._name, fitted, band, data, steps.name, self._condition, survival, view)

    def survival(self) -> Cumulative:
        return self.cdf(survival=True)

    def qq(self) -> Quantiles:
        steps = self._steps
        observed, shares, chosen = self._points
        if self._family.discrete:
            chosen = steps.sparse(_MOST_POINTS)
            chosen = (
                chosen[steps.left[chosen] == steps.right[chosen]] if (steps.left == steps.right).any() else chosen[:-1]
            )
            observed, shares = steps.right[chosen], (steps.before[chosen] + steps.cdf[chosen]) / 2

        def quantile(p: Floats) -> Any:
            return self._window.quantile(np.log(p), np.log1p(-p))

        envelope = None
        if steps.sizes is not None:
            low, high = (quantile(p) for p in share_limits(shares, steps.sizes[chosen], self._level))
            envelope = low, high
        return Quantiles(self._values, f"{self._name} quantile", quantile(shares), observed, envelope, self._level)

    def probability(self) -> ProbabilityPaper:
        """On the paper that makes the fitted law a straight line: for a Weibull law, Weibull paper."""
        values = Values(self._label, self._is_positive and not self._family.discrete, self._family.discrete)
        fitted, band = self._over_data
        if self._family.discrete:
            values, p = self._values, expit(np.linspace(-33, 33, _CURVE_POINTS))
            ruling = Curve(scipy.special.ndtri(p), p)
        else:
            # The paper reaches far beyond this fit, so that another can be drawn on it.
            wide = self._curve(fitted.p[0], fitted.p[-1], beyond=8.0)
            heights = values.maps[0](wide.x)
            ruling = Curve(heights[np.isfinite(heights)], wide.p[np.isfinite(heights)])
        return ProbabilityPaper(values, self._name, fitted, band, self._unconditional, self._steps.name, ruling)

    def return_level(self) -> ReturnLevels:
        data, least = self._unconditional, 1 - 1 / _LEAST_RETURN_PERIOD
        most = max(1 - 1 / _USUAL_RETURN_PERIOD, 1 - (1 - data.p.max(initial=0.5)) / 3)
        fitted, band = self._law_between(max(least, data.p.min(initial=0.5)), most)
        shown = Curve(data.x[data.p >= least], data.p[data.p >= least])
        return ReturnLevels(self._values, self._name, fitted, band, shown, self._steps.name)
