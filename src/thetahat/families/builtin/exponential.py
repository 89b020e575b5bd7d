"""The exponential law."""

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families.domains import Parameter, Units, nonnegative, positive
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class Exponential(Family):
    """The wait between events that arrive at a steady rate.

    `rate` counts events for each unit of x; SciPy's `scale` is its reciprocal. The estimate is
    events over total time, so a right-censored row adds time but no event.

    >>> th.fit([1.0, 2.0, 9.0], "exponential").params["rate"]
    0.25
    """

    name = "exponential"
    parameters = (Parameter("rate", positive, Units.RATE),)
    support = nonnegative
    closed_form = True

    def logpdf(self, x: Value, rate: Value) -> Value:
        return np.log(rate) - rate * x

    def logsf(self, x: Value, rate: Value) -> Value:
        return -rate * x

    def quantile(self, logp: Value, logq: Value, rate: Value) -> Value:
        return -logq / rate

    def mean(self, rate: Value) -> Value:
        return 1 / rate

    def variance(self, rate: Value) -> Value:
        return 1 / rate**2

    def start(self, data: Summary) -> Params:
        return {"rate": data.ended / data.mean()}

    def condense(self, data: Summary) -> list[float]:
        return [data.mean()]


exponential = Exponential()
AT_SHAPE_ONE = Limit(exponential, lambda rate: {"shape": 1.0, "scale": 1 / rate})
"""As a special case of the Weibull and the gamma."""
