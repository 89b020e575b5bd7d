"""The standard normal distribution function, its logarithm and its inverse."""

import math

import numpy as np

from thetahat.calculus.elementary import library, polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive

ROOT_TWO_PI = math.sqrt(2 * math.pi)
_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)


def _erfcx_slope(x: Value) -> Value:
    # The plain form cancels to the right, where erfcx is a constant over the normal hazard.
    z = -math.sqrt(2) * np.where(x > 0, x, 0.0)
    right = reversed_hazard(z, order=1) / reversed_hazard(z) ** 2
    return np.where(x > 0, _TWO_OVER_ROOT_PI * right, 2 * x * _erfcx(x) - _TWO_OVER_ROOT_PI)


_erfcx = library("erfcx", _erfcx_slope)
library("erf", lambda x: _TWO_OVER_ROOT_PI * np.exp(-x * x))
library("erfc", lambda x: -_TWO_OVER_ROOT_PI * np.exp(-x * x))


def _hazard_series(count: int) -> list[int]:
    """The c[k] in `hazard(x) = x + sum(c[k] / x**(2k + 1))`, from `h' = h * (h - x)`."""
    c = [1]
    for k in range(count - 1):
        c.append(-(2 * k + 1) * c[k] - sum(c[i] * c[k - i] for i in range(k + 1)))
    return c


@primitive(None)
def reversed_hazard(z: Value, order: int) -> Value:
    """The normal density over the distribution function, which is the slope of `log_ndtr`."""
    h = [(2 / ROOT_TWO_PI) / _erfcx(-math.sqrt(0.5) * z)]
    if order == 0:
        return h[0]
    gap = [z + h[0]]
    for n in range(order):
        h.append(-sum(math.comb(n, k) * h[k] * gap[n - k] for k in range(n + 1)))
        gap.append(h[-1] if n else 1 + h[-1])
    # Far to the left, `z + h` loses z**2 of its digits, and each further derivative more. The series
    # takes over where both are good to 1e-11 for the first derivative and 1e-8 for the second.
    edge, count = (-100.0, 3) if order == 1 else (-12.0, 18)
    r = -1 / np.minimum(z, edge)
    terms = [float(c * math.perm(2 * k + order, order)) for k, c in enumerate(_hazard_series(count))]
    series = r ** (order + 1) * polynomial(r * r, terms) - float(order == 1)
    return np.where(z < edge, series, h[order])


log_ndtr = library("log_ndtr", reversed_hazard)
ndtr = library("ndtr", lambda z: np.exp(-0.5 * z * z) / ROOT_TWO_PI)
ndtri: Value = library("ndtri", lambda p: ROOT_TWO_PI * np.exp(0.5 * ndtri(p) ** 2))
