"""The logarithm and exponential with a shape, which are smooth through shape 0."""

import math

import numpy as np

from thetahat.calculus.elementary import polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive


def _divisor(shape: Value) -> tuple[Value, Value]:
    """Whether the shape can be divided by, and a stand-in for it that always can."""
    usable = abs(shape) > 1e-100
    return usable, np.where(usable, shape, 1.0)


@primitive(lambda z, shape: 1 / (1 + shape * z), None)
def shaped_log(z: Value, shape: Value, order: int) -> Value:
    """`log1p(shape * z) / shape`, and `z` at shape 0. With z = 1 it is `log1p(u) / u`."""
    u = shape * z
    usable, divisor = _divisor(shape)
    if order == 0:
        return np.where(usable, np.log1p(u) / divisor, z)
    # Each derivative in the shape subtracts two nearly equal terms and divides by the shape, which
    # leaves nothing of the second at shape 1e-8. Small u takes the series of log1p instead; 12 terms
    # leave out under 1e-13 at |u| = 0.05. From |shape| = 0.02 up, the direct form is within
    # 1e-12 * z of the second derivative on every row, so the series is skipped altogether.
    leading = (-1) ** (order - 1) * math.factorial(order - 1) * (z / (1 + u)) ** order
    direct = (leading - order * shaped_log(z, shape, order=order - 1)) / divisor
    terms = [(-1) ** k * math.perm(k, order) / (k + 1) for k in range(order, order + 12)]
    series = z ** (order + 1) * polynomial(u, terms)
    return np.where(abs(shape) > 0.02, direct, np.where(abs(u) < 0.05, series, direct))


@primitive(lambda z, shape: np.exp(shape * z), None)
def shaped_exp(z: Value, shape: Value, order: int) -> Value:
    """`expm1(shape * z) / shape`, and `z` at shape 0: the inverse of `shaped_log`."""
    u = shape * z
    usable, divisor = _divisor(shape)
    if order == 0:
        return np.where(usable, np.expm1(u) / divisor, z)
    # The same cancellation as in `shaped_log`, with the same cure.
    direct = (z**order * np.exp(u) - order * shaped_exp(z, shape, order=order - 1)) / divisor
    terms = [1 / (math.factorial(k) * (k + order + 1)) for k in range(8)]
    series = z ** (order + 1) * polynomial(u, terms)
    return np.where(abs(shape) > 0.02, direct, np.where(abs(u) < 0.05, series, direct))


@primitive(None)
def log1pmx(u: Value, order: int) -> Value:
    """`log1p(u) - u`, which is near `-u**2 / 2` for small u."""
    if order == 1:
        return -u / (1 + u)
    if order > 1:
        return (-1) ** (order - 1) * math.factorial(order - 1) * (1 / (1 + u)) ** order
    # log1p(u) = 2 artanh(w), whose first term cancels against u by hand (DLMF 4.6.4).
    w = u / (2 + u)
    series = w * (w * w * polynomial(w * w, [2 / k for k in range(3, 14, 2)]) - u)
    return np.where(abs(u) < 0.1, series, np.log1p(u) - u)


@primitive(lambda z, shape: -shape * z / (1 + shape * z), None)
def shaped_log_excess(z: Value, shape: Value, order: int) -> Value:
    """`shaped_log(z, shape) - z`, which is 0 at shape 0."""
    if order:
        return shaped_log(z, shape, order=order)
    usable, divisor = _divisor(shape)
    return np.where(usable, log1pmx(shape * z) / divisor, -0.5 * shape * z * z)
