"""The geometric law."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import log1mexp, xlog1py
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

FROM_ONE = Interval(1.0, np.inf, "left")


class Geometric(Family):
    """The number of the first trial that succeeds: 1, 2, ...

    For counts of the failures before it, which begin at 0, add 1 to the data.

    >>> th.fit([1, 2, 9], "geometric").params
    {'p': 0.25}
    """

    name = "geometric"
    parameters = (Parameter("p", Interval(0.0, 1.0, "right")),)
    support = FROM_ONE
    discrete = True
    closed_form = True

    def logpdf(self, x: Value, p: Value) -> Value:
        return np.log(p) + xlog1py(x - 1, -p)

    def logcdf(self, x: Value, p: Value) -> Value:
        # At p = 1 the logarithm of 1 - p would spoil a slope that is finite.
        return np.where(p < 1, log1mexp(self.logsf(x, p)), np.where(x < 2, np.log(p), 0.0))

    def logsf(self, x: Value, p: Value) -> Value:
        return xlog1py(x, -p)

    def quantile(self, logp: Value, logq: Value, p: Value) -> Value:
        # A step that is met exactly must count, despite rounding.
        return np.maximum(np.ceil(logq / np.log1p(-p) * (1 - 1e-14)), 1.0)

    def mean(self, p: Value) -> Value:
        return 1 / p

    def variance(self, p: Value) -> Value:
        return (1 - p) / p**2

    def draw(self, rng: np.random.Generator, size: Any, p: Value) -> Any:
        return self.quantile(np.nan, -rng.standard_exponential(size), p)

    def start(self, data: Summary) -> Params:
        return {"p": data.ended / (data.mean() + (0.0 if data.complete else 0.01))}


geometric = Geometric()
