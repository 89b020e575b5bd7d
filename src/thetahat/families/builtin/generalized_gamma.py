"""Stacy's generalised gamma law."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller, where
from thetahat.calculus.special import digamma, log_gamma_law, polygamma, tails
from thetahat.families.builtin.gamma import shape_and_mean
from thetahat.families.builtin.gumbel import best_location
from thetahat.families.builtin.normal import lognormal
from thetahat.families.builtin.pareto import pareto
from thetahat.families.builtin.power_law import power_law
from thetahat.families.builtin.signs import stop_short
from thetahat.families.domains import Interval, Parameter, Units, positive, real, scale, shape
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary

# A climb that reaches these ends has all but reached a power law, and need go no further.
_BEND = Parameter("bend", real, search=Interval(-10.0, 10.0))


def _prentice(spread: Value, bend: Value) -> tuple[Value, Value]:
    """Prentice's sigma and q."""
    return spread / np.cosh(bend), np.sinh(bend)


class GeneralizedGammaByLog(Family):
    """Prentice's (1974) form, in which the lognormal lies between the two signs of `c`.

    His q is `sinh(bend)` and his sigma `spread / cosh(bend)`, so that the way to each power law is straight.
    """

    name = "generalized_gamma"
    parameters = (Parameter("mu", real, Units.LOG_SCALE), shape("spread"), _BEND)
    support = positive

    def logpdf(self, x: Value, mu: Value, spread: Value, bend: Value) -> Value:
        sigma, q = _prentice(spread, bend)
        return log_gamma_law.logpdf((np.log(x) - mu) / sigma, q) - np.log(sigma) - np.log(x)

    def logcdf(self, x: Value, mu: Value, spread: Value, bend: Value) -> Value:
        sigma, q = _prentice(spread, bend)
        return tails.log_lower(log_gamma_law.log_odds((np.log(x) - mu) / sigma, q))

    def logsf(self, x: Value, mu: Value, spread: Value, bend: Value) -> Value:
        sigma, q = _prentice(spread, bend)
        return tails.log_upper(log_gamma_law.log_odds((np.log(x) - mu) / sigma, q))

    def quantile(self, logp: Value, logq: Value, mu: Value, spread: Value, bend: Value) -> Value:
        sigma, q = _prentice(spread, bend)
        return np.exp(mu + sigma * log_gamma_law.quantile(logp, logq, q))

    def mean(self, mu: Value, spread: Value, bend: Value) -> Value:
        return np.exp(mu + log_gamma_law.cumulants(*_prentice(spread, bend)))

    def variance(self, mu: Value, spread: Value, bend: Value) -> Value:
        sigma, q = _prentice(spread, bend)
        first, second = log_gamma_law.cumulants(sigma, q), log_gamma_law.cumulants(2 * sigma, q)
        return np.where(second < np.inf, np.exp(2 * (mu + first)) * np.expm1(second - 2 * first), np.inf)

    def draw(self, rng: np.random.Generator, size: Any, mu: Value, spread: Value, bend: Value) -> Any:
        sigma, q = _prentice(spread, bend)
        return np.exp(mu + sigma * log_gamma_law.draw(rng, size, q))

    def start(self, data: Summary) -> Params:
        logs = data.replaced(np.log(data.x))
        mean, sd = logs.moments()
        # The skewness of the logarithm is -q for small q, and tends to -2.
        skew = smaller(larger(logs.mean(lambda y, mean: np.square(y - mean) * (y - mean), mean) / sd**3, -1.6), 1.6)
        bend = data.known.get("bend", np.arcsinh(-skew * (1 - 0.1 * abs(skew))))
        q = np.sinh(bend)
        q = where(abs(q) > 1e-3, q, 1e-3)
        sigma = sd * abs(q) / np.sqrt(polygamma(1, q**-2))
        return {"mu": best_location(logs, q / sigma), "spread": sigma * np.cosh(bend), "bend": bend}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count * data.ended < 25

    def scan(self, data: Summary) -> tuple[str, Any]:
        return "bend", (-2.6, -1.9, -1.2, -0.5, 0.5, 1.2, 1.9, 2.6)


def _power_law_limit(side: int) -> Limit:
    """The power law whose sharp end is below (side 0) or above (side 1)."""
    sign = 2 * side - 1

    def is_near(data: Summary, params: Params) -> Lane:
        # It can beat a peak only when few values lie on the steep side, or they end abruptly.
        share = np.where(sign * params["c"] > 0, np.minimum(params["a"], 1.0), 4.0)
        return (data.count * data.ended * share < 100) | stop_short(data, generalized_gamma, params, side)

    law = power_law if side else pareto
    return Limit(law, lambda shape, scale: {"a": 0.0, "c": sign * np.inf, "scale": scale}, is_near)


class GeneralizedGamma(Family):
    """Lifetimes for which `(x / scale) ** c` is gamma with shape `a`. `c` may have either sign.

    It holds the gamma (`c = 1`) and the Weibull (`a = 1`). The lognormal is its limit as `a` grows, and a
    power law its limit as `a` falls to 0.
    """

    name = "generalized_gamma"
    parameters = (shape("a"), Parameter("c"), scale())
    support = positive
    working = GeneralizedGammaByLog()
    limits = (
        Limit(lognormal, lambda mu, sigma: {"a": np.inf, "c": 0.0, "scale": 0.0}, lambda _, p: p["a"] > 1e9),
        _power_law_limit(0),
        _power_law_limit(1),
    )

    def to_working(self, a: Value, c: Value, scale: Value) -> Params:
        q = np.sign(c) / np.sqrt(a)
        return {
            "mu": np.log(scale) + np.log(a) / c,
            "spread": q / c * np.sqrt(1 + 1 / a),
            "bend": np.arcsinh(q),
        }

    def from_working(self, mu: Value, spread: Value, bend: Value) -> Params:
        sigma, q = _prentice(spread, bend)
        return {"a": q**-2, "c": q / sigma, "scale": np.exp(mu + sigma / q * np.log(q * q))}

    def start(self, data: Summary, sign: float = 1.0) -> Params:
        logs, a = data.replaced(np.log(data.x)), data.known.get("a", 1.0)
        mean, sd = logs.moments()
        c = data.known.get("c", sign * np.sqrt(polygamma(1, a)) / sd)
        if "scale" in data.known:
            centre = np.log(data.known["scale"])
            if "c" not in data.known:
                c = c / larger(abs(c * (mean - centre)) / (2 + abs(digamma(a))), 1.0)
            return {"a": larger(np.exp(c * (mean - centre)), 0.1), "c": c, "scale": data.known["scale"]}
        centre = best_location(logs, c)
        if "a" not in data.known:
            a, _ = shape_and_mean(
                logs.replaced(np.exp(np.maximum(logs.by_row(c) * (logs.x - logs.by_row(centre)), -700)))
            )
        return {"a": a, "c": c, "scale": np.exp(centre - np.log(a) / c)}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return "c" not in data.known

    def restarts(self, data: Summary) -> Iterator[Params]:
        yield self.start(data, -1.0)


generalized_gamma = GeneralizedGamma()
