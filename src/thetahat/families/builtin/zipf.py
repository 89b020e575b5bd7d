"""The zeta law, known as Zipf's."""

from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Formula, larger
from thetahat.calculus.special.series import log_zeta
from thetahat.families.builtin.geometric import FROM_ONE
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class AlwaysOne(Family):
    name = "always 1"
    parameters = ()
    support = Interval(1.0, 1.0)
    discrete = True
    closed_form = True

    def logpdf(self, x: Value) -> Value:
        return 0.0

    def logcdf(self, x: Value) -> Value:
        return 0.0

    def start(self, data: Summary) -> Params:
        return {}


@cache
def _refine_exponent() -> Formula:
    """A Newton step towards the exponent at which `log x` has a given mean."""
    a, mean = graph.variable("a"), graph.constant("mean")
    slope = Derivative(a)
    # The mean goes from 1 / (a - 1) to log(2) / 2**a, so this function of it is nearly linear in a.
    miss: Value = np.log1p(-1 / slope(log_zeta(a, 1.0))) - np.log1p(1 / mean)
    return Formula([a, mean], [a - miss / slope(miss)])


class Zipf(Family):
    """Counts 1, 2, ... whose probability falls as `x ** -a`: words by frequency, links to a page.

    For a power law that holds only from k upwards, pass those rows with `truncation=(k - 1, None)`.
    """

    name = "zipf"
    parameters = (Parameter("a", Interval(1.0, np.inf, "neither")),)
    support = FROM_ONE
    discrete = True
    closed_form = True
    limits = (Limit(AlwaysOne(), lambda: {"a": np.inf}),)

    def logpdf(self, x: Value, a: Value) -> Value:
        return -a * np.log(x) - log_zeta(a, 1.0)

    def logsf(self, x: Value, a: Value) -> Value:
        return log_zeta(a, x + 1) - log_zeta(a, 1.0)

    def _moment(self, a: Value, power: int) -> Value:
        return np.where(a > power + 1, np.exp(log_zeta(a - power, 1.0) - log_zeta(a, 1.0)), np.inf)

    def mean(self, a: Value) -> Value:
        return self._moment(a, 1)

    def variance(self, a: Value) -> Value:
        return np.where(a > 3, self._moment(a, 2) - self._moment(a, 1) ** 2, np.inf)

    def draw(self, rng: np.random.Generator, size: Any, a: Value) -> Any:
        # NumPy's own sampler leaves out values beyond its integers, which are common for `a` near 1.
        return rng.zipf(a, size) if np.all(a > 1.5) else super().draw(rng, size, a=a)

    def start(self, data: Summary) -> Params:
        mean = larger(data.mean(np.log), 1e-15)
        a = 1 + np.log1p(1 / mean)
        for _ in range(4):
            (a,) = _refine_exponent()(a, mean)
        return {"a": a}


zipf = Zipf()
