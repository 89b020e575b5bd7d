"""The Laplace law."""

import math
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.domains import location, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

_LOG_TWO = math.log(2)


def _standard_logcdf(z: Value) -> Value:
    # Not abs(z), whose slope at 0 is 0: the tails are smooth there, and a search does stop there.
    return np.where(z < 0, z - _LOG_TWO, np.log1p(-np.exp(np.where(z < 0, 0.0, -z)) / 2))


class Laplace(Family):
    """A peak with an exponential tail on each side.

    The estimate of `loc` is the median. With an even count, every value between the middle two is
    equally likely, and the fit says so.

    >>> fit = th.fit([1.0, 2.0, 4.0, 9.0], "laplace")
    >>> fit.status, [params["loc"] for params in fit.maximizers]
    ('not_unique', [2.0, 4.0])
    """

    name = "laplace"
    parameters = (location(), scale())
    closed_form = True
    kinks = "loc"

    def logpdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return -abs(x - loc) / scale - np.log(scale) - _LOG_TWO

    def logcdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return _standard_logcdf((x - loc) / scale)

    def logsf(self, x: Value, loc: Value, scale: Value) -> Value:
        return _standard_logcdf((loc - x) / scale)

    def quantile(self, logp: Value, logq: Value, loc: Value, scale: Value) -> Value:
        return loc + scale * np.where(logp < logq, logp + _LOG_TWO, -logq - _LOG_TWO)

    def mean(self, loc: Value, scale: Value) -> Value:
        return loc

    def variance(self, loc: Value, scale: Value) -> Value:
        return 2 * scale**2

    def draw(self, rng: np.random.Generator, size: Any, loc: Value, scale: Value) -> Any:
        return rng.laplace(loc, scale, size)

    def start(self, data: Summary) -> Params:
        loc = data.known["loc"] if "loc" in data.known else data.quantile(0.5)
        return {"loc": loc, "scale": data.mean(lambda x, loc: abs(x - loc), loc)}

    def kink_information(self, loc: Value, scale: Value) -> Value:
        return 1 / (scale * scale)


laplace = Laplace()
