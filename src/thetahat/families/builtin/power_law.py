"""The power law with an upper end, which is a limit of other families and has no public name."""

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.builtin.weibull import log_power
from thetahat.families.domains import Interval, Parameter, Units, positive, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class PowerLaw(Family):
    """The distribution function is `(x / scale) ** shape` up to `scale`. Its reciprocal is Pareto."""

    name = "power_law"
    parameters = (shape(), Parameter("scale", Interval(0.0, np.inf, "left"), Units.SCALE))
    support = positive

    def ends(self, shape: Value, scale: Value) -> Interval:
        return Interval(0.0, scale, "right")

    def logpdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return log_power(x, shape, scale) + np.log(shape) - np.log(x)

    def logcdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return log_power(x, shape, scale)

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale * np.exp(logp / shape)

    def mean(self, shape: Value, scale: Value) -> Value:
        return scale * shape / (shape + 1)

    def variance(self, shape: Value, scale: Value) -> Value:
        return self.mean(shape, scale) ** 2 / (shape * (shape + 2))

    def start(self, data: Summary) -> Params:
        # A row censored at the largest value needs room above it.
        scale = data.known.get("scale", data.max * (1.0 if data.complete else 1.05))
        return {"shape": 1 / (np.log(scale) - data.mean(np.log)), "scale": scale}


power_law = PowerLaw()
