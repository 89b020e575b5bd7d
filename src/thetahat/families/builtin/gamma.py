"""The gamma law."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Formula, Lane, where
from thetahat.calculus.special import log_gammainc, log_gammaincc, stirling_remainder
from thetahat.families.builtin.exponential import AT_SHAPE_ONE
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI
from thetahat.families.domains import positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def _shortfall(ratio: Value) -> Value:
    return np.log(ratio) - (ratio - 1)


def _log_normaliser(shape: Value) -> Value:
    """`shape * log(shape) - shape - gammaln(shape)`, without the terms that cancel for a large shape."""
    return np.log(shape) / 2 - LOG_ROOT_TWO_PI - stirling_remainder(1 / shape)


@cache
def _refine_shape() -> Formula:
    inverse, gap = graph.variable("inverse"), graph.constant("gap")
    slope = Derivative(inverse)
    miss = -inverse * inverse * slope(_log_normaliser(1 / inverse)) - gap
    return Formula([inverse, gap], [inverse - miss / slope(miss)])


def shape_for_gap(gap: Lane) -> Lane:
    """The shape at which `log(mean x) - mean(log x)` is expected to be `gap`."""
    # Minka's (2002) guess is within 1.5%, and the equation is nearly linear in 1 / shape.
    inverse = 12 * gap / (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap))
    for _ in range(3):
        (inverse,) = _refine_shape()(inverse, gap)
    return np.reciprocal(inverse)


def shape_for_log(mean_log: Lane) -> Lane:
    """Roughly the shape at which a standard gamma value has this mean logarithm."""
    return where(mean_log > -2.22, np.exp(mean_log) + 0.5, -1 / (mean_log + np.euler_gamma))


def shape_and_mean(data: Summary, mean: Lane = None, of: Callable[[Any], Any] | None = None) -> tuple[Lane, Lane]:
    """The estimate from `of(x)`, or from the values themselves. The mean may be given."""
    mean = data.mean(of) if mean is None else mean
    return shape_for_gap(_gap(data, mean, of)), mean


def _gap(data: Summary, mean: Lane, of: Callable[[Any], Any] | None = None) -> Lane:
    return -data.mean(lambda x, mean: _shortfall((of(x) if of else x) * (1 / mean)), mean)


class GammaByMean(Family):
    """Shape and mean are orthogonal, where shape and scale lie along a thin ridge."""

    name = "gamma"
    parameters = (shape(), scale("mean"))
    support = positive
    closed_form = True

    def logpdf(self, x: Value, shape: Value, mean: Value) -> Value:
        return shape * _shortfall(x / mean) + _log_normaliser(shape) - np.log(x)

    def logcdf(self, x: Value, shape: Value, mean: Value) -> Value:
        return log_gammainc(shape, x * (shape / mean))

    def logsf(self, x: Value, shape: Value, mean: Value) -> Value:
        return log_gammaincc(shape, x * (shape / mean))

    def start(self, data: Summary) -> Params:
        shape, mean = shape_and_mean(data, data.known.get("mean"))
        return {"shape": shape, "mean": mean}


by_mean = GammaByMean()


def standard_quantile(logp: Value, logq: Value, shape: Value) -> Value:
    lower, upper = scipy.special.gammaincinv, scipy.special.gammainccinv
    return np.where(logp < logq, lower(shape, np.exp(logp)), upper(shape, np.exp(logq)))


class Gamma(Family):
    """Positive, right-skewed amounts: the wait for `shape` events that each take `scale` on average."""

    name = "gamma"
    parameters = (shape(), scale())
    support = positive
    working = by_mean
    special_cases = (AT_SHAPE_ONE,)

    def to_working(self, shape: Value, scale: Value) -> Params:
        return {"shape": shape, "mean": shape * scale}

    def from_working(self, shape: Value, mean: Value) -> Params:
        return {"shape": shape, "scale": mean / shape}

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale * standard_quantile(logp, logq, shape)

    def mean(self, shape: Value, scale: Value) -> Value:
        return shape * scale

    def variance(self, shape: Value, scale: Value) -> Value:
        return shape * scale**2

    def draw(self, rng: np.random.Generator, size: Any, shape: Value, scale: Value) -> Any:
        return rng.gamma(shape, scale, size)

    def start(self, data: Summary) -> Params:
        if "shape" in data.known:
            return self.from_working(data.known["shape"], data.mean())
        if "scale" in data.known:
            return {"shape": shape_for_log(data.mean(np.log) - np.log(data.known["scale"])), **data.known}
        return super().start(data)

    def condense(self, data: Summary) -> list[float]:
        """Two values with the same arithmetic and geometric mean."""
        mean = data.mean()
        log_product = -2 * _gap(data, mean)
        larger = 1 + np.sqrt(-np.expm1(log_product))
        return [mean * np.exp(log_product) / larger, mean * larger]


gamma = Gamma()
