"""The Pareto law."""

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.domains import Interval, positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class Pareto(Family):
    """A power law that begins at `scale`: the chance of exceeding x is `(scale / x) ** shape`.

    The estimate of `scale` is the smallest value, which is an edge and has no standard error.

    >>> th.fit([2.0, 3.0, 8.0], "pareto").params["scale"]
    2.0
    """

    name = "pareto"
    parameters = (shape(), scale())
    support = positive
    closed_form = True

    def ends(self, shape: Value, scale: Value) -> Interval:
        return Interval(scale, np.inf)

    def logpdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return np.log(shape) + self.logsf(x, shape, scale) - np.log(x)

    def logsf(self, x: Value, shape: Value, scale: Value) -> Value:
        return -shape * (np.log(x) - np.log(scale))

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale * np.exp(-logq / shape)

    def mean(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 1, scale * shape / (shape - 1), np.inf)

    def variance(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 2, (scale / (shape - 1)) ** 2 * shape / (shape - 2), np.inf)

    def start(self, data: Summary) -> Params:
        least = data.known.get("scale", data.min)
        excess = data.mean(lambda x, least: np.maximum(np.log(x / least), 0.0), least)
        return {"shape": data.ended / excess, "scale": least}


pareto = Pareto()
