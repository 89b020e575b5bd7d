"""Counts with extra zeros."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller, where
from thetahat.calculus.special import log1mexp
from thetahat.errors import DataError
from thetahat.families import numeric
from thetahat.families.domains import Interval, Parameter, unit
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary
from thetahat.families.wrapped import (
    guess,
    hull,
    is_endless,
    log_blend,
    on_a_line,
    refuse_clash,
    viewed,
    wide_logpdf,
    wide_logtail,
    without,
)


def _inflated_limit(limit: Limit) -> Limit:
    def values(zero: Value, **params: Value) -> Params:
        return limit.values(**params) | {"zero": zero}

    return Limit(_inflated(limit.family), values, bool(limit.rival), limit.beyond)


class ZeroInflated(Family):
    """With probability `zero` the count is 0; otherwise it follows the base family, and may still be 0."""

    discrete = True

    def __init__(self, base: Family) -> None:
        self.base, self.name = base, f"zero-inflated {base.name}"
        self.parameters = (*base.parameters, Parameter("zero", unit))
        self.support = hull(base.support, Interval(0.0, 0.0))
        self.working = base.working and _inflated(base.working)
        self.limits = tuple(map(_inflated_limit, base.limits))
        self.may_doubt, self.assumed = base.may_doubt, base.assumed

    def __reduce__(self) -> tuple[Any, ...]:
        return _inflated, (self.base,)

    @cached_property
    def leading(self) -> str:
        return self.base.leading

    def to_working(self, zero: Value, **params: Value) -> Params:
        return self.base.to_working(**params) | {"zero": zero}

    def from_working(self, zero: Value, **params: Value) -> Params:
        return self.base.from_working(**params) | {"zero": zero}

    def check_fixed(self, fixed: Mapping[str, Any]) -> None:
        self.base.check_fixed(without(fixed, "zero"))

    def ends(self, zero: Value, **params: Value) -> Interval:
        ends = self.base.ends(**params)
        if ends is self.base.support:
            return self.support
        low = ends.low if is_endless(ends.low) else np.minimum(ends.low, 0.0)
        high = ends.high if is_endless(ends.high) or self.support.low == 0 else np.maximum(ends.high, 0.0)
        return replace(ends, low=low, high=high)

    def logpdf(self, x: Value, /, zero: Value, **params: Value) -> Value:
        # The chance of a zero depends on no row, so it is worked out once.
        at_zero = log_blend((zero, 1 - zero), (0.0, wide_logpdf(self.base, self.support, 0.0, params)))
        others = np.log1p(-zero) + wide_logpdf(self.base, self.support, x, params)
        return np.where(abs(x) < 0.5, at_zero, others)

    def _tail(self, x: Value, zero: Value, params: Params, upper: bool) -> Value:
        near, far = (
            np.log1p(-zero) + wide_logtail(self.base, self.support, x, params, side) for side in (upper, not upper)
        )
        own = wide_logtail(self.base, self.support, x, params, upper)
        with_zero = np.where(far < -1, log1mexp(far), log_blend((zero, 1 - zero), (0.0, own)))
        return np.where(x < 0 if upper else x >= 0, with_zero, near)

    def logcdf(self, x: Value, /, zero: Value, **params: Value) -> Value:
        return self._tail(x, zero, params, False)

    def logsf(self, x: Value, /, zero: Value, **params: Value) -> Value:
        return self._tail(x, zero, params, True)

    def quantile(self, logp: Value, logq: Value, /, **params: Value) -> Value:
        return numeric.quantile(self, logp, logq, params)

    def mean(self, zero: Value, **params: Value) -> Value:
        return (1 - zero) * self.base.mean(**params)

    def variance(self, zero: Value, **params: Value) -> Value:
        return (1 - zero) * (self.base.variance(**params) + zero * self.base.mean(**params) ** 2)

    def draw(self, rng: np.random.Generator, count: Any, /, zero: Value, **params: Value) -> Any:
        return np.where(rng.random(count) < zero, 0.0, self.base.draw(rng, count, **params))

    def _seen(self, data: Summary, kept: Lane) -> Summary:
        """The rows with only this share of the zeros."""
        zeros, lowest = data.x == 0, max(self.base.support.low, 0.0)
        weights = np.where(zeros, data.by_row(kept), 1.0) * (1.0 if data.weights is None else data.weights)
        return viewed(data, np.where(zeros, lowest, data.x), without(data.known, "zero"), weights)

    def start(self, data: Summary) -> Params:
        share = data.mean(lambda x: (x == 0) * 1.0)
        kept = where(share < 1, 0.3 if self.base.support.holds(0.0) else 0.0, 1.0)
        # Expectation and maximisation in turn, which a few rounds bring near enough.
        for _ in range(2):
            params = guess(self.base, self._seen(data, kept))
            chance = np.exp(wide_logpdf(self.base, self.support, np.float64(0), params))
            zero = smaller(larger((share - chance) / (1 - chance), 0.1 * share), 0.999)
            kept = where(share < 1, 1 - zero / (zero + (1 - zero) * chance + 1e-300), 1.0)
        return params | {"zero": zero}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return self.may_doubt

    def restarts(self, data: Summary) -> Iterator[Params]:
        share = data.mean(lambda x: (x == 0) * 1.0)
        yield guess(self.base, self._seen(data, 1.0)) | {"zero": 0.01 * share}
        for params in self.base.restarts(self._seen(data, 0.1)):
            yield params | {"zero": 0.9 * share}


@cache
def _inflated(base: Family) -> ZeroInflated:
    return ZeroInflated(base)


def zero_inflated(family: Any) -> Family:
    """A family of counts with `zero` added: the probability of an extra zero.

    When the family already explains the zeros, `zero` is exactly 0 and the status is `boundary`.

    >>> fit = th.fit([0, 0, 0, 0, 0, 0, 7, 9, 10, 14], th.zero_inflated("poisson"))
    >>> round(fit.params["zero"], 3), round(fit.params["rate"], 2)
    (0.6, 10.0)
    """
    base = on_a_line(family, "zero_inflated")
    if not base.discrete:
        raise DataError(
            f"zero_inflated needs a family of counts, but {base.name} is continuous. With exact zeros among "
            f"amounts the two parts are separate: fit 'bernoulli' to x == 0, and {base.name} to the other "
            'values. If 0 means "too small to measure", pass those rows as censored instead.'
        )
    refuse_clash(base, "zero", "zero_inflated")
    return _inflated(base)
