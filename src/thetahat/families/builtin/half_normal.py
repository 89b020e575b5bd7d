"""The half-normal law."""

import math
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.special import log1mexp, log_ndtr
from thetahat.families.builtin.normal import standard_logpdf
from thetahat.families.domains import nonnegative, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def _within(z: Value) -> Value:
    return scipy.special.erf(z * math.sqrt(0.5))


def _log_beyond(z: Value) -> Value:
    return math.log(2) + log_ndtr(-z)


class HalfNormal(Family):
    """The size of a normal error whose mean is 0, without its sign.

    >>> th.fit([1.0, 7.0], "half_normal").params
    {'sigma': 5.0}
    """

    name = "half_normal"
    parameters = (scale("sigma"),)
    support = nonnegative
    closed_form = True

    def logpdf(self, x: Value, sigma: Value) -> Value:
        return standard_logpdf(x / sigma) - np.log(sigma / 2)

    def logcdf(self, x: Value, sigma: Value) -> Value:
        z = x / sigma
        return np.where(z < 1, np.log(_within(z)), log1mexp(_log_beyond(z)))

    def logsf(self, x: Value, sigma: Value) -> Value:
        z = x / sigma
        return np.where(z < 1, np.log1p(-_within(z)), _log_beyond(z))

    def quantile(self, logp: Value, logq: Value, sigma: Value) -> Value:
        lower = math.sqrt(2) * scipy.special.erfinv(np.exp(logp))
        return sigma * np.where(logp < logq, lower, -scipy.special.ndtri_exp(logq - math.log(2)))

    def mean(self, sigma: Value) -> Value:
        return sigma * math.sqrt(2 / math.pi)

    def variance(self, sigma: Value) -> Value:
        return sigma**2 * (1 - 2 / math.pi)

    def draw(self, rng: np.random.Generator, size: Any, sigma: Value) -> Any:
        return abs(rng.normal(0.0, sigma, size))

    def start(self, data: Summary) -> Params:
        return {"sigma": np.sqrt(data.mean(np.square) / data.ended)}

    def condense(self, data: Summary) -> list[float]:
        return [np.sqrt(data.mean(np.square))]


half_normal = HalfNormal()
