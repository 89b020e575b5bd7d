"""The logarithms of the regularised incomplete gamma functions, with derivatives in both arguments."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque, primitive
from thetahat.calculus.special import tails
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI, gammaln, log_rising, stirling_remainder
from thetahat.calculus.special.pieces import across, differentiated, either, in_blocks
from thetahat.calculus.special.shaped import log1pmx

SERIES_LIMIT = 3.0
"""Up to this x the alternating series loses under three digits, and 28 terms of it are enough."""

_POWERS = np.arange(28.0)
_FACTORIALS = np.maximum(_POWERS, 1).cumprod()


@primitive(lambda a, x: -1 / a, lambda a, x: 1 / x)
def _log_ratio(a: Value, x: Value) -> Value:
    return np.where(2 * x > a, np.log1p(np.maximum((x - a) / a, -0.5)), np.log(x / a))


@primitive(_log_ratio, lambda a, x: (a - x) / x)
def _fall_from_peak(a: Value, x: Value) -> Value:
    """`a * log(x / a) + a - x`, which is near `-(x - a)**2 / (2 * a)`."""
    return np.where(2 * x > a, a * log1pmx(np.maximum((x - a) / a, -0.5)), a * np.log(x / a) + (a - x))


def log_gamma_kernel(a: Value, x: Value) -> Value:
    """`a * log(x) - x - gammaln(a)`, without the cancellation at large a (Loader 2000)."""
    return _fall_from_peak(a, x) + (0.5 * np.log(a) - HALF_LOG_TWO_PI - stirling_remainder(1 / a))


def share_slope(a: Value, n: Value, order: int) -> Value:
    """A derivative in a of `a / (a + n)`, the factor that both incomplete functions' series have."""
    return (-1) ** (order + 1) * math.factorial(order) * n / (a + n) ** (order + 1) if order else a / (a + n)


@in_blocks
def _series_terms(orders: Sequence[Order], a: Value, x: Value) -> list[Value]:
    powers = np.where(_POWERS > 0, -across(x), 1.0).cumprod(axis=-1)
    results = []
    for in_a, in_x in orders:
        weights = share_slope(across(a), _POWERS + in_x, in_a) / ((-1) ** in_x * _FACTORIALS)
        first = 0 if in_x else 1
        results.append(np.vecdot(powers[..., first:], weights[..., first:]))
    return results


@opaque(None, None)
def _gamma_series(orders: Sequence[Order], a: Value, x: Value) -> Sequence[Value]:
    """The sum of `(-x)**n / n! * a / (a + n)` from n = 1 (DLMF 8.7.1)."""
    return _series_terms(orders, a, x)


@opaque(None)
def _log_factorial(orders: Sequence[Order], a: Value) -> Sequence[Value]:
    """`gammaln(1 + a)`, which keeps its digits at small a, where the upper tail is made of them."""
    return either(a < 0.1, _small_log_factorial, _large_log_factorial, orders, a)


_small_log_factorial = differentiated(lambda a: log_rising(1.0, a))
_large_log_factorial = differentiated(lambda a: gammaln(1 + a))


@differentiated
def _by_series(a: Value, x: Value) -> Value:
    return tails.log_odds_of(a * np.log(x) - _log_factorial(a) + np.log1p(_gamma_series(a, x)))


def _gamma_tail(a: Value, x: Value, s: Value) -> Value:
    """The density of the logarithm at `log(x) + s`, over the one at `log(x)`, in logs."""
    return a * s - x * np.expm1(s)


_tail = tails.integral(_gamma_tail, lambda a, x: tails.span(a, x, 0.0, x < a), 2)


@differentiated
def _by_quadrature(a: Value, x: Value) -> Value:
    return np.where(x < a, 1.0, -1.0) * tails.log_odds_of(log_gamma_kernel(a, x) + np.log(_tail(a, x)))


def _inside(orders: Sequence[Order], a: Value, x: Value) -> Sequence[Value]:
    return either(x <= SERIES_LIMIT, _by_series, _by_quadrature, orders, a, x)


def _anywhere(orders: Sequence[Order], a: Value, x: Value) -> Sequence[Value]:
    return either((x == 0) | (x == np.inf), tails.at_an_end(lambda a, x: x - 1), _inside, orders, a, x)


_with_scipy = tails.with_library(
    lambda a, x: scipy.special.gammainc(a, x), lambda a, x: scipy.special.gammaincc(a, x), _anywhere
)


@opaque(None, None)
def gamma_log_odds(orders: Sequence[Order], a: Value, x: Value) -> Sequence[Value]:
    with np.errstate(all="ignore"):
        # SciPy's tails lose digits as the shape grows, and stop converging near a million.
        return either(a < 500, _with_scipy, _anywhere, orders, a, x)


def log_gammainc(a: Value, x: Value) -> Value:
    """The logarithm of the probability that a gamma variable of shape a is below x."""
    return tails.log_lower(gamma_log_odds(a, x))


def log_gammaincc(a: Value, x: Value) -> Value:
    """The logarithm of the probability that a gamma variable of shape a is above x."""
    return tails.log_upper(gamma_log_odds(a, x))
