"""The uniform law on whole numbers."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.builtin.uniform import Ordered, covering_ends
from thetahat.families.domains import Interval, Parameter, integer
from thetahat.families.family import Params
from thetahat.families.summary import Summary


class DiscreteUniform(Ordered):
    """Every whole number from `low` to `high`, both included, is equally likely: serial numbers.

    >>> th.fit([19, 40, 42, 60], "discrete_uniform", fixed={"low": 1}).params
    {'low': 1.0, 'high': 60.0}
    """

    name = "discrete_uniform"
    parameters = (Parameter("low", integer), Parameter("high", integer))
    discrete = True
    closed_form = True

    def ends(self, low: Value, high: Value) -> Interval:
        return Interval(low, high)

    def logpdf(self, x: Value, low: Value, high: Value) -> Value:
        return -np.log1p(high - low)

    def logcdf(self, x: Value, low: Value, high: Value) -> Value:
        return np.log1p(x - low) - np.log1p(high - low)

    def logsf(self, x: Value, low: Value, high: Value) -> Value:
        return np.log(high - x) - np.log1p(high - low)

    def quantile(self, logp: Value, logq: Value, low: Value, high: Value) -> Value:
        # A step that is met exactly must count, despite rounding.
        return low + np.maximum(np.ceil(np.exp(logp) * (high - low + 1) * (1 - 1e-15)) - 1, 0)

    def mean(self, low: Value, high: Value) -> Value:
        return (low + high) / 2

    def variance(self, low: Value, high: Value) -> Value:
        return (high - low) * (high - low + 2) / 12

    def draw(self, rng: np.random.Generator, size: Any, low: Value, high: Value) -> Any:
        return rng.integers(np.asarray(low, np.int64), np.asarray(high, np.int64), size, endpoint=True)

    def start(self, data: Summary) -> Params:
        low, high = covering_ends(data)
        return {"low": np.floor(low), "high": np.ceil(high)}


discrete_uniform = DiscreteUniform()
