"""The exponentially modified normal law."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller, where
from thetahat.calculus.special import mills
from thetahat.families.builtin.exponential import exponential
from thetahat.families.builtin.normal import normal
from thetahat.families.builtin.signs import stop_short
from thetahat.families.domains import Interval, Parameter, location, positive, scale
from thetahat.families.family import Family, Limit, Params
from thetahat.families.shifted import shifted
from thetahat.families.summary import Summary

# A climb that reaches these ends has all but reached a limit: at the lower one the skewness is 2e-8.
_LEAST = 2e-3
_RATIO = Parameter("ratio", positive, search=Interval(_LEAST, 1e9))


def _by_moments(data: Summary, ratio: Lane = None) -> Params:
    mean, sd = data.moments()
    if ratio is None:
        skew = data.mean(lambda x, mean: np.square(x - mean) * (x - mean), mean) / sd**3
        share = np.cbrt(smaller(larger(skew, 0.0 if data.complete else 0.2), 1.75) / 2)
        ratio = where(share > _LEAST, share / np.sqrt(1 - share**2), _LEAST / 2)
    sigma = sd / np.sqrt(1 + ratio**2)
    return {"mu": mean - sigma * ratio, "sigma": sigma, "tau": sigma * ratio}


def _uncentred(centre: Value, sd: Value, ratio: Value) -> Params:
    sigma = sd / np.sqrt(1 + ratio**2)
    return {"mu": centre - sigma * ratio / np.sqrt(1 + ratio**2), "sigma": sigma, "tau": sigma * ratio}


def _centred(mu: Value, sigma: Value, tau: Value) -> Params:
    sd = np.hypot(sigma, tau)
    return {"centre": mu + sigma * tau / sd, "sd": sd, "ratio": tau / sigma}


class CentredExgaussian(Family):
    """Near the normal, mu and sigma follow tau along a thin, curved ridge, which this straightens.

    `centre` is near the mode: the mean for a small `ratio = tau / sigma`, and `mu` for a large one.
    """

    name = "exgaussian"
    parameters = (location("centre"), scale("sd"), _RATIO)

    def logpdf(self, x: Value, centre: Value, sd: Value, ratio: Value) -> Value:
        return exgaussian.logpdf(x, **_uncentred(centre, sd, ratio))

    def logcdf(self, x: Value, centre: Value, sd: Value, ratio: Value) -> Value:
        return exgaussian.logcdf(x, **_uncentred(centre, sd, ratio))

    def logsf(self, x: Value, centre: Value, sd: Value, ratio: Value) -> Value:
        return exgaussian.logsf(x, **_uncentred(centre, sd, ratio))

    def start(self, data: Summary) -> Params:
        return _centred(**_by_moments(data))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # Symmetric data with long tails can have a peak at the normal and a higher one away from it.
        return (data.count * data.ended < 25) | (params["ratio"] < 0.1)

    def restarts(self, data: Summary) -> Iterator[Params]:
        yield _centred(**_by_moments(data, 1.0))


def _near_exponential(data: Summary, params: Params) -> Lane:
    """The limit can beat a peak only when few values lie on the steep side, or they end abruptly."""
    few = data.count * data.ended < 25 * (1 + params["tau"] / params["sigma"])
    return few | stop_short(data, exgaussian, params, 0)


class Exgaussian(Family):
    """A normal value plus an exponential one with mean `tau`: reaction times and chromatography peaks.

    The best fit can be a limit: the normal at `tau = 0`, or a shifted exponential at `sigma = 0`.
    """

    name = "exgaussian"
    parameters = (location("mu"), scale("sigma"), scale("tau"))
    working = CentredExgaussian()
    limits = (
        Limit(
            normal,
            lambda mu, sigma: {"mu": mu, "sigma": sigma, "tau": 0.0},
            lambda data, p: (p["tau"] < 0.3 * p["sigma"]) | (data.count * data.ended < 25),
        ),
        Limit(shifted(exponential), lambda rate, loc: {"mu": loc, "sigma": 0.0, "tau": 1 / rate}, _near_exponential),
    )
    to_working = staticmethod(_centred)
    from_working = staticmethod(_uncentred)

    def ends(self, mu: Value, sigma: Value, tau: Value) -> Interval:
        return self.support

    def logpdf(self, x: Value, mu: Value, sigma: Value, tau: Value) -> Value:
        return mills.log_carried((x - mu) / sigma, sigma / tau) - np.log(tau)

    def logcdf(self, x: Value, mu: Value, sigma: Value, tau: Value) -> Value:
        return mills.logcdf((x - mu) / sigma, sigma / tau)

    def logsf(self, x: Value, mu: Value, sigma: Value, tau: Value) -> Value:
        return mills.logsf((x - mu) / sigma, sigma / tau)

    def mean(self, mu: Value, sigma: Value, tau: Value) -> Value:
        return mu + tau

    def variance(self, mu: Value, sigma: Value, tau: Value) -> Value:
        return sigma**2 + tau**2

    def draw(self, rng: np.random.Generator, size: Any, mu: Value, sigma: Value, tau: Value) -> Any:
        return rng.normal(mu, sigma, size) + rng.exponential(tau, size)

    def start(self, data: Summary) -> Params:
        return _by_moments(data, 1.0)

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return "sigma" not in data.known or "tau" not in data.known

    def restarts(self, data: Summary) -> Iterator[Params]:
        return (_by_moments(data, ratio) for ratio in (0.3, 5.0))


exgaussian = Exgaussian()
