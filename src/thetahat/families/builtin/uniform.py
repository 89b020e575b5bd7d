"""The uniform law."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, where
from thetahat.errors import DataError
from thetahat.families.domains import Interval, Parameter, Units, location, nonnegative
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def covering_ends(data: Summary) -> tuple[Lane, Lane]:
    """The range of the data, with room beyond it for censored rows, whose chance is 0 at an end."""
    least, greatest = data.min, data.max
    if data.complete:
        return least, greatest
    room = where(greatest > least, greatest - least, 1.0) * (1 / data.count + 1 - data.ended)
    return least - room, greatest + room


class Ordered(Family):
    """A family whose parameters are places on the line, in rising order."""

    def check_fixed(self, fixed: Mapping[str, Any]) -> None:
        for first, second in combinations((name for name in self.names if name in fixed), 2):
            needs_width = not self.discrete and (first, second) == (self.names[0], self.names[-1])
            if np.any(fixed[first] >= fixed[second] if needs_width else fixed[first] > fixed[second]):
                raise DataError(f"In fixed=, {first} must be below {second} for {self.name}.")


class Uniform(Ordered):
    """Every value from `low` to `high` is equally likely.

    The estimates are the smallest and largest value, which are edges and have no standard errors.

    >>> th.fit([0.7, 0.5, 0.1], "uniform", fixed={"low": 0}).params
    {'low': 0.0, 'high': 0.7}
    """

    name = "uniform"
    parameters = (location("low"), location("high"))
    closed_form = True

    def ends(self, low: Value, high: Value) -> Interval:
        return Interval(low, high)

    def logpdf(self, x: Value, low: Value, high: Value) -> Value:
        return -np.log(high - low)

    def logcdf(self, x: Value, low: Value, high: Value) -> Value:
        return np.log(x - low) - np.log(high - low)

    def logsf(self, x: Value, low: Value, high: Value) -> Value:
        return np.log(high - x) - np.log(high - low)

    def quantile(self, logp: Value, logq: Value, low: Value, high: Value) -> Value:
        return np.where(logp < logq, low + (high - low) * np.exp(logp), high - (high - low) * np.exp(logq))

    def mean(self, low: Value, high: Value) -> Value:
        return low / 2 + high / 2

    def variance(self, low: Value, high: Value) -> Value:
        return (high - low) ** 2 / 12

    def start(self, data: Summary) -> Params:
        return dict(zip(self.names, covering_ends(data), strict=True))


class UniformFromZero(Family):
    """The uniform whose lower end is known to be 0, as a family of its own."""

    name = "uniform (low = 0)"
    parameters = (Parameter("high", nonnegative, Units.SCALE),)
    support = nonnegative

    def ends(self, high: Value) -> Interval:
        return Interval(0.0, high)

    def logpdf(self, x: Value, high: Value) -> Value:
        return -np.log(high)

    def logcdf(self, x: Value, high: Value) -> Value:
        return uniform.logcdf(x, 0.0, high)

    def quantile(self, logp: Value, logq: Value, high: Value) -> Value:
        return high * np.exp(logp)

    def start(self, data: Summary) -> Params:
        return {"high": covering_ends(data)[1]}


uniform = Uniform()
