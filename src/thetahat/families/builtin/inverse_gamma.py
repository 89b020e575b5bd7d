"""The inverse gamma law."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.builtin.gamma import by_mean, shape_and_mean, shape_for_log, standard_quantile
from thetahat.families.domains import Parameter, Units, positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class InverseGammaByMean(Family):
    """The mean of the reciprocal is orthogonal to the shape."""

    name = "inverse_gamma"
    parameters = (shape(), Parameter("reciprocal_mean", positive, Units.RATE))
    support = positive
    closed_form = True

    def logpdf(self, x: Value, shape: Value, reciprocal_mean: Value) -> Value:
        return by_mean.logpdf(1 / x, shape, reciprocal_mean) - 2 * np.log(x)

    def logcdf(self, x: Value, shape: Value, reciprocal_mean: Value) -> Value:
        return by_mean.logsf(1 / x, shape, reciprocal_mean)

    def logsf(self, x: Value, shape: Value, reciprocal_mean: Value) -> Value:
        return by_mean.logcdf(1 / x, shape, reciprocal_mean)

    def start(self, data: Summary) -> Params:
        return dict(zip(self.names, shape_and_mean(data, of=np.reciprocal), strict=True))


class InverseGamma(Family):
    """`scale` over a gamma variable: positive amounts with a power-law tail of index `shape`."""

    name = "inverse_gamma"
    parameters = (shape(), scale())
    support = positive
    working = InverseGammaByMean()

    def to_working(self, shape: Value, scale: Value) -> Params:
        return {"shape": shape, "reciprocal_mean": shape / scale}

    def from_working(self, shape: Value, reciprocal_mean: Value) -> Params:
        return {"shape": shape, "scale": shape / reciprocal_mean}

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale / standard_quantile(logq, logp, shape)

    def mean(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 1, scale / (shape - 1), np.inf)

    def variance(self, shape: Value, scale: Value) -> Value:
        return np.where(shape > 2, self.mean(shape, scale) ** 2 / (shape - 2), np.inf)

    def draw(self, rng: np.random.Generator, size: Any, shape: Value, scale: Value) -> Any:
        return scale / rng.gamma(shape, 1.0, size)

    def start(self, data: Summary) -> Params:
        if "shape" in data.known:
            return self.from_working(data.known["shape"], data.mean(np.reciprocal))
        if "scale" in data.known:
            return {"shape": shape_for_log(np.log(data.known["scale"]) - data.mean(np.log)), **data.known}
        return super().start(data)


inverse_gamma = InverseGamma()
