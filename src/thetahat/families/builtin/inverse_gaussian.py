"""The inverse Gaussian law."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import mills
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI
from thetahat.families.domains import Parameter, Units, positive, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def _tail_arguments(x: Value, mean: Value, shape: Value) -> tuple[Value, Value]:
    root = np.sqrt(shape) / np.sqrt(x)
    return root * (1 - x * (1 / mean)), 2 * root


class InverseGaussian(Family):
    """The time that a drifting random walk takes to reach a level. The variance is `mean**3 / shape`.

    At `mean = inf` the walk has no drift, which is Lévy's law. Censored data can be best fitted there.
    """

    name = "inverse_gaussian"
    parameters = (Parameter("mean", positive, Units.SCALE, reaches_infinity=True), scale("shape"))
    support = positive
    closed_form = True

    def logpdf(self, x: Value, mean: Value, shape: Value) -> Value:
        misfit = (x * (1 / mean) - 1) ** 2 / x
        return (np.log(shape) - shape * misfit) / 2 - 1.5 * np.log(x) - LOG_ROOT_TWO_PI

    def logcdf(self, x: Value, mean: Value, shape: Value) -> Value:
        return mills.logsf(*_tail_arguments(x, mean, shape))

    def logsf(self, x: Value, mean: Value, shape: Value) -> Value:
        return mills.logcdf(*_tail_arguments(x, mean, shape))

    def mean(self, mean: Value, shape: Value) -> Value:
        return mean

    def variance(self, mean: Value, shape: Value) -> Value:
        return mean**3 / shape

    def draw(self, rng: np.random.Generator, size: Any, mean: Value, shape: Value) -> Any:
        # Michael, Schucany and Haas (1976), with the smaller root in a form that does not cancel.
        half = rng.standard_normal(size) ** 2 / (2 * shape)
        root = 1 / (1 / mean + half + np.sqrt(half * (half + 2 / mean)))
        return np.where(rng.random(size) * (1 + root / mean) <= 1, root, mean * (mean / root))

    def start(self, data: Summary) -> Params:
        mean = data.known["mean"] if "mean" in data.known else data.mean()
        return {"mean": mean, "shape": 1 / data.mean(lambda x, mean: (x * (1 / mean) - 1) ** 2 / x, mean)}


inverse_gaussian = InverseGaussian()
