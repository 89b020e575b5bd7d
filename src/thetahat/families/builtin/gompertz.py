"""The Gompertz law."""

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import larger
from thetahat.calculus.special import log1mexp_exp, shaped_exp, softplus
from thetahat.families.builtin.exponential import exponential
from thetahat.families.builtin.gumbel import SD_PER_SCALE
from thetahat.families.domains import Parameter, Units, nonnegative, real, scale, shape
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class GompertzByHazard(Family):
    """The hazard is `exp(growth * x - log_wait)`. The likelihood is concave in these two."""

    name = "gompertz"
    parameters = (Parameter("log_wait", real, Units.LOG_SCALE), Parameter("growth", nonnegative, Units.RATE))
    support = nonnegative

    def logpdf(self, x: Value, log_wait: Value, growth: Value) -> Value:
        return growth * x - log_wait + self.logsf(x, log_wait, growth)

    def logcdf(self, x: Value, log_wait: Value, growth: Value) -> Value:
        return log1mexp_exp(growth * x - log_wait + np.log(shaped_exp(x, -growth)))

    def logsf(self, x: Value, log_wait: Value, growth: Value) -> Value:
        # Counted back from the hazard at x, since the hazard at 0 may underflow.
        return -np.exp(growth * x - log_wait) * shaped_exp(x, -growth)

    def quantile(self, logp: Value, logq: Value, log_wait: Value, growth: Value) -> Value:
        rising = softplus(np.log(-logq * growth) + log_wait) / growth
        return np.where(growth > 0, rising, -logq * np.exp(log_wait))

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments()
        # A curve from the exponential, where sd = mean, to the Gumbel law of smallest values.
        growth = SD_PER_SCALE / sd * larger(1 - (sd / mean) ** 2, 0.0) ** 1.4
        growth = data.known.get("growth", growth)
        peak = growth * data.max
        exposure = data.mean(lambda x, g, peak: np.exp(g * x - peak) * shaped_exp(x, -g), growth, peak)
        return {"log_wait": peak + np.log(exposure / data.ended), "growth": growth}


class Gompertz(Family):
    """Adult lifetimes: the hazard starts at `shape / scale` and grows by a factor of e every `scale`.

    If the hazard does not rise with age, the best fit is the exponential limit.
    """

    name = "gompertz"
    parameters = (shape(), scale())
    support = nonnegative
    working = GompertzByHazard()
    limits = (Limit(exponential, lambda rate: {"shape": np.inf, "scale": np.inf}),)

    def to_working(self, shape: Value, scale: Value) -> Params:
        return {"log_wait": np.log(scale) - np.log(shape), "growth": 1 / scale}

    def from_working(self, log_wait: Value, growth: Value) -> Params:
        return {"shape": np.exp(-log_wait) / growth, "scale": 1 / growth}

    def start(self, data: Summary) -> Params:
        shape = data.known.get("shape", 1.0)
        # The largest value is put at a cumulative hazard that a sample of this size could reach.
        return {"shape": shape, "scale": data.max / np.log1p(np.log1p(data.count) / shape)}


gompertz = Gompertz()
