"""The logistic law and the log-logistic."""

import math

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import softplus
from thetahat.families.builtin.weibull import log_power
from thetahat.families.domains import location, positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

SD_PER_SCALE = math.pi / math.sqrt(3)


def _standard_logpdf(z: Value) -> Value:
    return z - 2 * softplus(z)


class Logistic(Family):
    """A bell curve with exponential tails, heavier than the normal's."""

    name = "logistic"
    parameters = (location(), scale())

    def logpdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return _standard_logpdf((x - loc) / scale) - np.log(scale)

    def logcdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return -softplus(-(x - loc) / scale)

    def logsf(self, x: Value, loc: Value, scale: Value) -> Value:
        return -softplus((x - loc) / scale)

    def quantile(self, logp: Value, logq: Value, loc: Value, scale: Value) -> Value:
        return loc + scale * (logp - logq)

    def mean(self, loc: Value, scale: Value) -> Value:
        return loc

    def variance(self, loc: Value, scale: Value) -> Value:
        return (SD_PER_SCALE * scale) ** 2

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments()
        return {"loc": mean, "scale": sd / SD_PER_SCALE}


class Loglogistic(Family):
    """Lifetimes whose hazard rises and then falls. `scale` is the median."""

    name = "loglogistic"
    parameters = (shape(), scale())
    support = positive

    def logpdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return _standard_logpdf(log_power(x, shape, scale)) + np.log(shape) - np.log(x)

    def logcdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return -softplus(-log_power(x, shape, scale))

    def logsf(self, x: Value, shape: Value, scale: Value) -> Value:
        return -softplus(log_power(x, shape, scale))

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale * np.exp((logp - logq) / shape)

    def mean(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 1, scale / np.sinc(1 / shape), np.inf)

    def variance(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 2, scale**2 / np.sinc(2 / shape) - self.mean(shape, scale) ** 2, np.inf)

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments(np.log)
        return {"shape": SD_PER_SCALE / sd, "scale": np.exp(mean)}


logistic, loglogistic = Logistic(), Loglogistic()
