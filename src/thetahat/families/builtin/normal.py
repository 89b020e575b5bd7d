"""The normal law and the lognormal."""

import math
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.special import log_ndtr
from thetahat.families.domains import Parameter, Units, location, positive, real, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def standard_logpdf(z: Value) -> Value:
    return -z * z / 2 - LOG_ROOT_TWO_PI


def standard_quantile(logp: Value, logq: Value) -> Value:
    return np.where(logp < logq, 1.0, -1.0) * scipy.special.ndtri_exp(np.minimum(logp, logq))


def _estimate(data: Summary, of: Any = None) -> Params:
    if "mu" not in data.known:
        return dict(zip(("mu", "sigma"), data.moments(of), strict=True))
    mu = data.known["mu"]
    return {"mu": mu, "sigma": np.sqrt(data.mean(lambda x, mu: ((of(x) if of else x) - mu) ** 2, mu))}


class Normal(Family):
    """The bell curve: a sum of many small effects.

    The estimate of `sigma` divides by n, not n - 1.

    >>> th.fit([1.0, 3.0], "normal").params
    {'mu': 2.0, 'sigma': 1.0}
    """

    name = "normal"
    parameters = (location("mu"), scale("sigma"))
    closed_form = True

    def logpdf(self, x: Value, mu: Value, sigma: Value) -> Value:
        return standard_logpdf((x - mu) / sigma) - np.log(sigma)

    def logcdf(self, x: Value, mu: Value, sigma: Value) -> Value:
        return log_ndtr((x - mu) / sigma)

    def logsf(self, x: Value, mu: Value, sigma: Value) -> Value:
        return log_ndtr(-(x - mu) / sigma)

    def quantile(self, logp: Value, logq: Value, mu: Value, sigma: Value) -> Value:
        return mu + sigma * standard_quantile(logp, logq)

    def mean(self, mu: Value, sigma: Value) -> Value:
        return mu

    def variance(self, mu: Value, sigma: Value) -> Value:
        return sigma**2

    def draw(self, rng: np.random.Generator, size: Any, mu: Value, sigma: Value) -> Any:
        return rng.normal(mu, sigma, size)

    def start(self, data: Summary) -> Params:
        return _estimate(data)

    def condense(self, data: Summary) -> list[float]:
        mean, sd = data.moments()
        return [mean - sd, mean + sd]


normal = Normal()


class Lognormal(Family):
    """A product of many small effects: the logarithm is normal.

    `mu` and `sigma` are the mean and standard deviation of the logarithm, so the median is `exp(mu)`.
    """

    name = "lognormal"
    parameters = (Parameter("mu", real, Units.LOG_SCALE), shape("sigma"))
    support = positive
    closed_form = True

    def logpdf(self, x: Value, mu: Value, sigma: Value) -> Value:
        return normal.logpdf(np.log(x), mu, sigma) - np.log(x)

    def logcdf(self, x: Value, mu: Value, sigma: Value) -> Value:
        return normal.logcdf(np.log(x), mu, sigma)

    def logsf(self, x: Value, mu: Value, sigma: Value) -> Value:
        return normal.logsf(np.log(x), mu, sigma)

    def quantile(self, logp: Value, logq: Value, mu: Value, sigma: Value) -> Value:
        return np.exp(normal.quantile(logp, logq, mu, sigma))

    def mean(self, mu: Value, sigma: Value) -> Value:
        return np.exp(mu + sigma**2 / 2)

    def variance(self, mu: Value, sigma: Value) -> Value:
        return self.mean(mu, sigma) ** 2 * np.expm1(sigma**2)

    def draw(self, rng: np.random.Generator, size: Any, mu: Value, sigma: Value) -> Any:
        return rng.lognormal(mu, sigma, size)

    def start(self, data: Summary) -> Params:
        return _estimate(data, np.log)

    def condense(self, data: Summary) -> list[float]:
        mean, sd = data.moments(np.log)
        return [np.exp(mean - sd), np.exp(mean + sd)]


lognormal = Lognormal()
