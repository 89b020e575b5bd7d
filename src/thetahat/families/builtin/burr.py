"""Burr's twelfth law, which economists call Singh-Maddala."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import (
    digamma,
    gammaln,
    log1mexp,
    log_gamma_ratio,
    polygamma,
    shaped_log,
    softplus,
)
from thetahat.families.builtin.pareto import pareto
from thetahat.families.builtin.signs import stop_short
from thetahat.families.builtin.weibull import log_power, weibull
from thetahat.families.domains import Interval, Parameter, positive, scale, shape
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary

# A climb that reaches this k has all but reached the Pareto limit, and need go no further.
_K = Parameter("k", positive, reaches_infinity=True, search=Interval(1e-9, np.inf))


def _cumulative_hazard(y: Value, tail: Value) -> Value:
    """`log1p(tail * exp(y)) / tail`: smooth at a tail of 0, and free of overflow elsewhere."""
    shifted = y + np.log(tail)
    heavy = softplus(shifted) / tail
    return np.where(tail > 0.02, heavy, np.where(shifted > 0, heavy, shaped_log(np.exp(y), tail)))


class BurrAsWeibull(Family):
    """With `spread = scale / k ** (1 / c)` held, the Weibull is a plain edge."""

    name = "burr"
    parameters = (shape("c"), _K, scale("spread"))
    support = positive

    def logpdf(self, x: Value, c: Value, k: Value, spread: Value) -> Value:
        y, tail = log_power(x, c, spread), 1 / k
        # As one logistic term the density would cancel for a small k, where y is huge.
        light = y - tail * _cumulative_hazard(y, tail)
        hazard = np.where(tail > 50, -softplus(-y - np.log(tail)) - np.log(tail), light)
        return hazard - _cumulative_hazard(y, tail) + np.log(c) - np.log(x)

    def logcdf(self, x: Value, c: Value, k: Value, spread: Value) -> Value:
        y = log_power(x, c, spread)
        return np.where(y + np.log1p(1 / k) < -40, y, log1mexp(self.logsf(x, c, k, spread)))

    def logsf(self, x: Value, c: Value, k: Value, spread: Value) -> Value:
        return -_cumulative_hazard(log_power(x, c, spread), 1 / k)

    def quantile(self, logp: Value, logq: Value, c: Value, k: Value, spread: Value) -> Value:
        y = np.where(k < np.inf, np.log(k) - logq / k + log1mexp(logq / k), np.log(-logq))
        return spread * np.exp(y / c)

    def _log_moment(self, power: Value, k: Value) -> Value:
        """`log(E[(x / spread) ** (c * power)])`."""
        return gammaln(1 + power) - log_gamma_ratio(power, 1 / (k - power)) - power * np.log1p(-power / k)

    def mean(self, c: Value, k: Value, spread: Value) -> Value:
        return np.where(c * k > 1, spread * np.exp(self._log_moment(1 / c, k)), np.inf)

    def variance(self, c: Value, k: Value, spread: Value) -> Value:
        excess = np.expm1(self._log_moment(2 / c, k) - 2 * self._log_moment(1 / c, k))
        return np.where(c * k > 2, self.mean(c, k, spread) ** 2 * excess, np.inf)

    def start(self, data: Summary) -> Params:
        # The logarithm's L-skewness runs from -0.17 at the Weibull, through 0 at k = 1, to 1/3 at the Pareto.
        mean, spread, third = data.replaced(np.log(data.x)).l_moments()
        share = smaller(larger((third / spread + 0.17) / 0.503, 0.03), 0.9)
        k = data.known.get("k", (1 - share) ** 0.75 / (2.17 * share))
        finite = smaller(k, 1e6)
        c = data.known.get("c", np.sqrt(polygamma(1, finite) + np.pi**2 / 6) / (1.85 * spread))
        offset = np.euler_gamma + digamma(finite) - np.log(finite)
        return {"c": c, "k": k, "spread": np.exp(mean + offset / c)}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count * data.ended < 25

    def scan(self, data: Summary) -> tuple[str, Any]:
        return "k", (np.inf, 3.0, 1.0, 0.4, 0.15, 0.05, 0.015)


def _near_pareto(data: Summary, params: Params) -> Lane:
    """The limit can beat a peak only when few values lie below the bend, or they end abruptly."""
    few = data.count * data.ended * np.minimum(params["k"], 1.0) ** 2 < 60
    return few | stop_short(data, burr, params, 0)


class Burr(Family):
    """Incomes and losses: a power `c` near 0, and a power-law tail of index `c * k`.

    The best fit can be a limit: the Weibull as `k` grows, or the Pareto as `k` falls to 0.
    """

    name = "burr"
    parameters = (shape("c"), shape("k"), scale())
    support = positive
    working = BurrAsWeibull()
    limits = (
        Limit(
            weibull,
            lambda shape, scale: {"c": shape, "k": np.inf, "scale": np.inf},
            lambda _, p: p["k"] > 1e4,
        ),
        Limit(
            pareto,
            lambda shape, scale: {"c": np.inf, "k": 0.0, "scale": scale},
            _near_pareto,
        ),
    )

    def to_working(self, c: Value, k: Value, scale: Value) -> Params:
        return {"c": c, "k": k, "spread": scale * np.exp(-np.log(k) / c)}

    def from_working(self, c: Value, k: Value, spread: Value) -> Params:
        return {"c": c, "k": k, "scale": spread * np.exp(np.log(k) / c)}

    def start(self, data: Summary) -> Params:
        logs = data.replaced(np.log(data.x))
        centre, sd = logs.moments()
        centre = np.log(data.known["scale"]) if "scale" in data.known else centre
        c = data.known.get("c", 1.5 / sd)
        k = data.ended / logs.mean(lambda y, c, centre: softplus(c * (y - centre)), c, centre)
        return {"c": c, "k": k, "scale": np.exp(centre)}


burr = Burr()
