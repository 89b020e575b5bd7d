"""The Weibull law."""

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import gammaln, log1mexp_exp
from thetahat.families.builtin.exponential import AT_SHAPE_ONE
from thetahat.families.builtin.gumbel import SD_PER_SCALE, best_location
from thetahat.families.domains import positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def log_power(x: Value, shape: Value, scale: Value) -> Value:
    """`log((x / scale) ** shape)`. The logarithm of the data stands alone, to be taken only once."""
    return shape * (np.log(x) - np.log(scale))


class Weibull(Family):
    """Time to failure of the weakest link.

    The hazard falls with age for `shape` below 1 and rises above it. By `scale`, 63.2% have failed.
    """

    name = "weibull"
    parameters = (shape(), scale())
    support = positive
    special_cases = (AT_SHAPE_ONE,)

    def logpdf(self, x: Value, shape: Value, scale: Value) -> Value:
        y = log_power(x, shape, scale)
        return y - np.exp(y) + np.log(shape) - np.log(x)

    def logcdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return log1mexp_exp(log_power(x, shape, scale))

    def logsf(self, x: Value, shape: Value, scale: Value) -> Value:
        return -np.exp(log_power(x, shape, scale))

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale * (-logq) ** (1 / shape)

    def mean(self, shape: Value, scale: Value) -> Value:
        return scale * np.exp(gammaln(1 + 1 / shape))

    def variance(self, shape: Value, scale: Value) -> Value:
        return self.mean(shape, scale) ** 2 * np.expm1(gammaln(1 + 2 / shape) - 2 * gammaln(1 + 1 / shape))

    def start(self, data: Summary) -> Params:
        logs = data.replaced(np.log(data.x))
        shape = data.known["shape"] if "shape" in data.known else SD_PER_SCALE / logs.moments()[1]
        return {"shape": shape, "scale": np.exp(best_location(logs, shape) - np.log(data.ended) / shape)}


weibull = Weibull()
