"""The logarithm of the regularised incomplete beta function, with derivatives in every argument.

Inside, the point is `v = log(x / (1 - x))`, which is as accurate near 1 as near 0. By symmetry only
`v <= 0` is worked out.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque, primitive
from thetahat.calculus.special import tails
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI, betaln, log_rising, stirling_remainder
from thetahat.calculus.special.incomplete_gamma import SERIES_LIMIT, share_slope
from thetahat.calculus.special.logs import expit, softplus
from thetahat.calculus.special.pieces import across, differentiated, either, in_blocks
from thetahat.calculus.special.shaped import log1pmx

# The terms fall at least as fast as 2**-n in the end.
_POWERS = np.arange(1.0, 53)


@in_blocks
def _series_terms(orders: Sequence[Order], a: Value, b: Value, log_x: Value) -> list[Value]:
    # A product's k-th derivative is the product times k! times the k-th elementary symmetric sum of
    # its factors' relative slopes. No factor is divided by twice, so one that is 0 can be 1e-60.
    factors = (_POWERS - across(b)) + 1e-60
    terms = (factors / _POWERS * across(np.exp(log_x))).cumprod(axis=-1)
    symmetric: list[Value] = [1.0]
    for k in range(max(in_b for _, in_b, _ in orders)):
        earlier = np.ones_like(factors)
        if k:
            earlier[..., 0], earlier[..., 1:] = 0.0, symmetric[k][..., :-1]
        symmetric.append((-(k + 1) * earlier / factors).cumsum(axis=-1))
    shares = {in_a: share_slope(across(a), _POWERS, in_a) for in_a in {order[0] for order in orders}}
    return [np.vecdot(terms, shares[i] * symmetric[j] * _POWERS**k) for i, j, k in orders]


@opaque(None, None, None)
def _beta_series(orders: Sequence[Order], a: Value, b: Value, log_x: Value) -> Sequence[Value]:
    """The sum of `(1 - b)_n * x**n / n! * a / (a + n)` from n = 1 (DLMF 8.17.7)."""
    return _series_terms(orders, a, b, log_x)


@opaque(None, None)
def _log_series_factor(orders: Sequence[Order], a: Value, b: Value) -> Sequence[Value]:
    """`-log(a * beta(a, b))`, which keeps its digits at small a, where the upper tail is made of them."""
    return either(a < 0.1, _small_factor, _large_factor, orders, a, b)


_small_factor = differentiated(lambda a, b: log_rising(b, a) - log_rising(1.0, a))
_large_factor = differentiated(lambda a, b: -np.log(a) - betaln(a, b))


@differentiated
def _by_series(a: Value, b: Value, v: Value) -> Value:
    log_x = -softplus(-v)
    return tails.log_odds_of(a * log_x + _log_series_factor(a, b) + np.log1p(_beta_series(a, b, log_x)))


def _excess(a: Value, b: Value, v: Value) -> Value:
    """`(a + b) * x - a`, which is 0 at the peak of the density of v."""
    return b * expit(v) - a * expit(-v)


@primitive(lambda a, b, v: -b / a / (a + b), lambda a, b, v: 1 / (a + b), lambda a, b, v: expit(-v))
def _log_ratio(a: Value, b: Value, v: Value) -> Value:
    """The logarithm of x over its value at the peak."""
    u = _excess(a, b, v) / a
    return np.where(u > -0.5, np.log1p(np.maximum(u, -0.5)), np.log1p(b / a) - softplus(-v))


@primitive(_log_ratio, lambda a, b, v: _log_ratio(b, a, -v), lambda a, b, v: -_excess(a, b, v))
def _fall_from_peak(a: Value, b: Value, v: Value) -> Value:
    """The logarithm of `x**a * (1 - x)**b` over its value at the peak."""

    def half(a: Value, b: Value, v: Value) -> Value:
        u = _excess(a, b, v) / a
        return a * np.where(u > -0.5, log1pmx(np.maximum(u, -0.5)), _log_ratio(a, b, v) - u)

    return half(a, b, v) + half(b, a, -v)


def _beta_tail(a: Value, b: Value, v: Value, side: Value, s: Value) -> Value:
    """The density at `v + s` over the one at v, in logs."""
    return a * s - (a + b) * np.log1p(expit(v) * np.expm1(s))


def _end(a: Value, b: Value, v: Value, side: Value) -> Value:
    x = expit(v)
    return tails.span(a, (a + b) * x, x, side > 0)


_tail = tails.integral(_beta_tail, _end, 4)


@differentiated
def _by_quadrature(a: Value, b: Value, v: Value) -> Value:
    remainders = stirling_remainder(1 / a) + stirling_remainder(1 / b) - stirling_remainder(1 / (a + b))
    peak = 0.5 * np.log(a * b / (a + b)) - HALF_LOG_TWO_PI - remainders
    # Worked out twice, the side could differ by a rounding at the peak, so it is passed on.
    side = np.where(_excess(a, b, v) < 0, 1.0, -1.0)
    return side * tails.log_odds_of(peak + _fall_from_peak(a, b, v) + np.log(_tail(a, b, v, side)))


def _inside(orders: Sequence[Order], a: Value, b: Value, v: Value) -> Sequence[Value]:
    return either(b <= SERIES_LIMIT * (1 + np.exp(-v)), _by_series, _by_quadrature, orders, a, b, v)


def _anywhere(orders: Sequence[Order], a: Value, b: Value, v: Value) -> Sequence[Value]:
    return either(v == -np.inf, tails.at_an_end(lambda a, b, v: -1.0), _inside, orders, a, b, v)


_with_scipy = tails.with_library(
    lambda a, b, v: scipy.special.betainc(a, b, scipy.special.expit(v)),
    lambda a, b, v: scipy.special.betaincc(a, b, scipy.special.expit(v)),
    _anywhere,
)


def _lower_half(orders: Sequence[Order], a: Value, b: Value, v: Value) -> Sequence[Value]:
    return either(a + b < 500, _with_scipy, _anywhere, orders, a, b, v)


def _upper_half(orders: Sequence[Order], a: Value, b: Value, v: Value) -> Sequence[Value]:
    mirrored = _lower_half(tuple((j, i, k) for i, j, k in orders), b, a, -v)
    return [result if k % 2 else -result for result, (_, _, k) in zip(mirrored, orders, strict=True)]


@opaque(None, None, None)
def beta_log_odds(orders: Sequence[Order], a: Value, b: Value, v: Value) -> Sequence[Value]:
    """The log odds that a beta variable is below the point whose own log odds are v."""
    with np.errstate(all="ignore"):
        return either(v > 0, _upper_half, _lower_half, orders, a, b, v)


def log_betainc(a: Value, b: Value, x: Value, y: Value) -> Value:
    """The logarithm of the probability that a beta variable is below x, where `y = 1 - x`.

    Only the ratio of x to y is used. The upper tail is `log_betainc(b, a, y, x)`, or `log_betaincc`.
    """
    return tails.log_lower(_log_odds_at(a, b, x, y))


def log_betaincc(a: Value, b: Value, x: Value, y: Value) -> Value:
    """The upper tail. It shares its work with `log_betainc` at the same arguments."""
    return tails.log_upper(_log_odds_at(a, b, x, y))


def _log_odds_at(a: Value, b: Value, x: Value, y: Value) -> Value:
    return beta_log_odds(a, b, _log_quotient(x, y))


def _log_slope(x: Value) -> Value:
    """The slope of `log(x)`, left finite at 0, where the tails no longer move with it."""
    return 1 / np.where(x > 0, x, 1.0)


@primitive(lambda x, y: _log_slope(x), lambda x, y: -_log_slope(y))
def _log_quotient(x: Value, y: Value) -> Value:
    return np.log(x / y)
