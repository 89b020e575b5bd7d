"""The logarithm of the Bessel function I0, and the ratio `I1 / I0` that is its slope.

The ratio A obeys `A' = 1 - A / x - A**2`. That cancels at both ends, so each end has its own series,
whose coefficients follow from the same equation.
"""

import math

import numpy as np

from thetahat.calculus.elementary import library, polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive
from thetahat.calculus.special.pieces import choose

# Between these the equation keeps 11 digits of A'; beyond them the series leave out under 1e-15.
_SMALL, _LARGE = 0.2, 100.0

_i0e = library("i0e")
_i1e = library("i1e")


def _series() -> tuple[list[float], list[float]]:
    """The coefficients of `A / x` in `x**2`, and of A in `1 / x`."""
    near, far = [0.5], [1.0]
    for n in range(1, 8):
        near.append(-sum(near[i] * near[n - 1 - i] for i in range(n)) / (2 * n + 2))
    for n in range(1, 10):
        far.append(((n - 2) * far[n - 1] - sum(far[i] * far[n - i] for i in range(1, n))) / 2)
    return near, far


_RATIO_NEAR, _RATIO_FAR = _series()
_LOG_NEAR = [0.0, *(c / (2 * n + 2) for n, c in enumerate(_RATIO_NEAR))]
_LOG_FAR = [-0.5 * math.log(2 * math.pi), *(-c / n for n, c in enumerate(_RATIO_FAR[2:], 1))]


def _ratio_slope(x: Value) -> Value:
    return 1 - _ratio(x) / x - _ratio(x) ** 2


@primitive(_ratio_slope)
def _ratio(x: Value) -> Value:
    return _i1e(x) / _i0e(x)


@primitive(lambda x: _ratio(x) - 1)
def _log_scaled(x: Value) -> Value:
    return np.log(_i0e(x))


def _log_i0e_off_zero(x: Value) -> Value:
    return np.where(x > _LARGE, polynomial(1 / x, _LOG_FAR) - 0.5 * np.log(x), _log_scaled(x))


def _small_part(x: Value, small: Value) -> Value:
    """x where it is small. Elsewhere 0, so that a series that is not used cannot overflow."""
    return np.where(small, x, 0.0)


def log_i0e(x: Value) -> Value:
    """`log(I0(x)) - abs(x)`. At x = 0 its derivatives are those from the right."""
    w = np.where(x < 0, -x, x)
    small = w < _SMALL
    near = polynomial(_small_part(w, small) ** 2, _LOG_NEAR) - w
    return choose(small, near, _log_i0e_off_zero(np.where(small, 1.0, w)))


def log_i0_sqrt(s: Value) -> Value:
    """`log(I0(sqrt(s)))`, which is smooth at s = 0."""
    small = s < _SMALL**2
    x = np.sqrt(np.where(small, 1.0, s))
    return choose(small, polynomial(_small_part(s, small), _LOG_NEAR), x + _log_i0e_off_zero(x))


def bessel_ratio(x: Value) -> Value:
    """`I1(x) / I0(x)`."""
    small = abs(x) < _SMALL
    w = np.where(small, 1.0, abs(x))
    far = np.sign(x) * np.where(w > _LARGE, polynomial(1 / w, _RATIO_FAR), _ratio(w))
    return choose(small, x * polynomial(_small_part(x, small) ** 2, _RATIO_NEAR), far)


def bessel_ratio_sqrt(s: Value) -> Value:
    """`I1(x) / (x * I0(x))` at `x = sqrt(s)`, which is smooth at s = 0."""
    small = s < _SMALL**2
    x = np.sqrt(np.where(small, 1.0, s))
    far = np.where(x > _LARGE, polynomial(1 / x, _RATIO_FAR), _ratio(x))
    return choose(small, polynomial(_small_part(s, small), _RATIO_NEAR), far / x)
