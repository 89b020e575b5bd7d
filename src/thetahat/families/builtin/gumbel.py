"""The Gumbel law of largest values."""

import math

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger
from thetahat.calculus.special import log1mexp_exp
from thetahat.families.domains import location, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

SD_PER_SCALE = math.pi / math.sqrt(6)


def best_location(data: Summary, slope: Lane) -> Lane:
    """`log(mean(exp(slope * x))) / slope`: the best location of an extreme-value law of known scale."""
    peak = larger(slope * data.max, slope * data.min)
    return (peak + np.log(data.mean(lambda x, slope, peak: np.exp(slope * x - peak), slope, peak))) / slope


class Gumbel(Family):
    """The largest of many light-tailed values, such as a year's highest flow."""

    name = "gumbel"
    parameters = (location(), scale())

    def logpdf(self, x: Value, loc: Value, scale: Value) -> Value:
        z = (x - loc) / scale
        return -z - np.exp(-z) - np.log(scale)

    def logcdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return -np.exp(-(x - loc) / scale)

    def logsf(self, x: Value, loc: Value, scale: Value) -> Value:
        return log1mexp_exp(-(x - loc) / scale)

    def quantile(self, logp: Value, logq: Value, loc: Value, scale: Value) -> Value:
        return loc - scale * np.log(-logp)

    def mean(self, loc: Value, scale: Value) -> Value:
        return loc + np.euler_gamma * scale

    def variance(self, loc: Value, scale: Value) -> Value:
        return (SD_PER_SCALE * scale) ** 2

    def start(self, data: Summary) -> Params:
        scale = data.known["scale"] if "scale" in data.known else data.moments()[1] / SD_PER_SCALE
        return {"loc": best_location(data, -np.reciprocal(scale)), "scale": scale}


gumbel = Gumbel()
