"""Fisher's logarithmic series."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import smaller, where
from thetahat.calculus.special import shaped_log, xlogy
from thetahat.calculus.special.series import lerch_sum
from thetahat.families.builtin.geometric import FROM_ONE
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def _normaliser(p: Value) -> Value:
    """`-log(1 - p) / p`, which is 1 at p = 0."""
    return shaped_log(1.0, -p)


class LogSeries(Family):
    """Counts 1, 2, ... with probability in proportion to `p ** x / x`: individuals of each species seen."""

    name = "logseries"
    parameters = (Parameter("p", Interval(0.0, 1.0, "left")),)
    support = FROM_ONE
    discrete = True
    closed_form = True

    def logpdf(self, x: Value, p: Value) -> Value:
        return xlogy(x - 1, p) - np.log(x) - np.log(_normaliser(p))

    def logcdf(self, x: Value, p: Value) -> Value:
        # At p = 0 the logarithm of p would spoil a slope that is finite.
        return np.where(p > 0, super().logcdf(x, p=p), np.where(x < 2, -np.log(_normaliser(p)), 0.0))

    def logsf(self, x: Value, p: Value) -> Value:
        return xlogy(x, p) + np.log(lerch_sum(p, x + 1)) - np.log(_normaliser(p))

    def mean(self, p: Value) -> Value:
        return 1 / ((1 - p) * _normaliser(p))

    def variance(self, p: Value) -> Value:
        return self.mean(p) * (1 / (1 - p) - self.mean(p))

    def draw(self, rng: np.random.Generator, size: Any, p: Value) -> Any:
        return rng.logseries(p, size)

    def start(self, data: Summary) -> Params:
        mean = data.mean() + (0.0 if data.complete else 0.01)
        # The mean is expm1(t) / t at t = -log(1 - p), and its logarithm is nearly linear in t.
        target = np.log(mean)
        t = target + np.log1p(target)
        for _ in range(4):
            t = t - (np.log(np.expm1(t) / t) - target) / (-1 / np.expm1(-t) - 1 / t)
        return {"p": where(target > 1e-7, smaller(-np.expm1(-t), 1 - 1e-15), 2 * target)}


logseries = LogSeries()
