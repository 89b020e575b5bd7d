"""The Fréchet law."""

from dataclasses import replace

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.builtin.gumbel import gumbel
from thetahat.families.builtin.weibull import log_power, weibull
from thetahat.families.domains import positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class Frechet(Family):
    """The largest of many values with a power-law tail of index `shape`. Its reciprocal is Weibull.

    Most of the Weibull's formulas serve as they are, with the shape negated and the tails exchanged.
    """

    name = "frechet"
    parameters = (shape(), scale())
    support = positive

    def logpdf(self, x: Value, shape: Value, scale: Value) -> Value:
        y = log_power(x, -shape, scale)
        return y - np.exp(y) + np.log(shape) - np.log(x)

    def logcdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return weibull.logsf(x, -shape, scale)

    def logsf(self, x: Value, shape: Value, scale: Value) -> Value:
        return weibull.logcdf(x, -shape, scale)

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return weibull.quantile(logq, logp, -shape, scale)

    def mean(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 1, weibull.mean(-shape, scale), np.inf)

    def variance(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 2, weibull.variance(-shape, scale), np.inf)

    def start(self, data: Summary) -> Params:
        known = {"scale": np.reciprocal(data.known["shape"])} if "shape" in data.known else {}
        logs = gumbel.start(replace(data.replaced(np.log(data.x)), known=known))
        return {"shape": np.reciprocal(logs["scale"]), "scale": np.exp(logs["loc"])}


frechet = Frechet()
