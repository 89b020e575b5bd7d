"""The logarithm with a shape, `log1p(shape * z) / shape`, which is smooth through shape 0."""

import math

import numpy as np

from thetahat.calculus.elementary import polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive


@primitive(lambda z, shape: 1 / (1 + shape * z), None)
def shaped_log(z: Value, shape: Value, order: int) -> Value:
    """`log1p(shape * z) / shape`, and `z` at shape 0. With z = 1 it is `log1p(u) / u`."""
    u = shape * z
    if order == 0:
        return np.where(abs(shape) > 1e-100, np.log1p(u) / shape, z)
    # Each derivative in the shape subtracts two nearly equal terms and divides by the shape, which
    # leaves nothing of the second at shape 1e-8. Small u takes the series of log1p instead; 16 terms
    # leave out under 1e-15 at |u| = 0.05. From |shape| = 0.02 up, the direct form is within
    # 1e-12 * z of the second derivative on every row, so the series is skipped altogether.
    leading = (-1) ** (order - 1) * math.factorial(order - 1) * (z / (1 + u)) ** order
    direct = (leading - order * shaped_log(z, shape, order=order - 1)) / shape
    terms = [(-1) ** k * math.perm(k, order) / (k + 1) for k in range(order, order + 16)]
    series = z ** (order + 1) * polynomial(u, terms)
    return np.where(abs(shape) > 0.02, direct, np.where(abs(u) < 0.05, series, direct))
