"""The Rayleigh law."""

import math

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import log1mexp_exp
from thetahat.families.domains import positive, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class Rayleigh(Family):
    """The length of a plane vector whose two parts are normal with mean 0 and deviation `sigma`.

    >>> th.fit([6.0, 8.0], "rayleigh").params
    {'sigma': 5.0}
    """

    name = "rayleigh"
    parameters = (scale("sigma"),)
    support = positive
    closed_form = True

    def logpdf(self, x: Value, sigma: Value) -> Value:
        return np.log(x) - 2 * np.log(sigma) + self.logsf(x, sigma)

    def logcdf(self, x: Value, sigma: Value) -> Value:
        return log1mexp_exp(2 * np.log(x / sigma) - math.log(2))

    def logsf(self, x: Value, sigma: Value) -> Value:
        return -((x / sigma) ** 2) / 2

    def quantile(self, logp: Value, logq: Value, sigma: Value) -> Value:
        return sigma * np.sqrt(-2 * logq)

    def mean(self, sigma: Value) -> Value:
        return sigma * math.sqrt(math.pi / 2)

    def variance(self, sigma: Value) -> Value:
        return sigma**2 * (2 - math.pi / 2)

    def start(self, data: Summary) -> Params:
        return {"sigma": np.sqrt(data.mean(np.square) / (2 * data.ended))}


rayleigh = Rayleigh()
