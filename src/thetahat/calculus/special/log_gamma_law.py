"""The logarithm of a gamma variable, scaled so that it is the standard normal at q = 0 (Prentice 1974).

With G a gamma variable of shape `1 / q**2` and mean 1, the variable is `log(G) / q`. Everything here is
smooth through q = 0, where the gamma's own shape is infinite.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from thetahat.calculus.elementary import polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque, primitive
from thetahat.calculus.special import tails
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI, gammaln, stirling_remainder
from thetahat.calculus.special.incomplete_gamma import gamma_log_odds
from thetahat.calculus.special.pieces import differentiated, either
from thetahat.calculus.special.shaped import shaped_exp, shaped_log

_NEAR = 0.2
"""From this `abs(q)` up, derivatives taken through the gamma's shape keep nine digits."""


@primitive(shaped_exp, None)
def exp_remainder(w: Value, q: Value, order: int) -> Value:
    """`(exp(q * w) - 1 - q * w) / q**2`, and `w**2 / 2` at q = 0."""
    u = q * w
    lower = order * exp_remainder(w, q, order=order - 1) if order else w
    direct = (shaped_exp(w, q, order=order) - lower) / np.where(abs(q) > 1e-100, q, 1.0)
    # Each derivative divides a cancelling difference by q. Eleven terms leave out under 1e-15 at |u| = 0.25.
    terms = [1 / (math.factorial(k) * (k + order + 1) * (k + order + 2)) for k in range(11)]
    series = w ** (order + 2) * polynomial(u, terms)
    return np.where(abs(q) > 0.05, direct, np.where(abs(u) < 0.25, series, direct))


def logpdf(w: Value, q: Value) -> Value:
    return -exp_remainder(w, q) - (HALF_LOG_TWO_PI + stirling_remainder(q * q))


@primitive(lambda z, q: z / (1 + q * z), None)
def _log_remainder(z: Value, q: Value, order: int) -> Value:
    """`(q * z - log1p(q * z)) / q**2`, and `z**2 / 2` at q = 0."""
    u = q * z
    lower = -order * _log_remainder(z, q, order=order - 1) if order else z
    direct = (lower - shaped_log(z, q, order=order)) / np.where(abs(q) > 1e-100, q, 1.0)
    terms = [(-1) ** k * math.perm(k, order) / (k + 2) for k in range(order, order + 16)]
    series = z ** (order + 2) * polynomial(u, terms)
    return np.where(abs(q) > 0.05, direct, np.where(abs(u) < 0.1, series, direct))


def unlogged_logpdf(z: Value, q: Value) -> Value:
    """The log density of `(G - 1) / q`, which has mean 0, variance 1 and skewness `2 * q`."""
    return -_log_remainder(z, q) - np.log1p(q * z) - (HALF_LOG_TWO_PI + stirling_remainder(q * q))


def _log_fall(w: Value, q: Value, s: Value) -> Value:
    """The density at `w + s` over the one at w, in logs."""
    return -shaped_exp(w, q) * s - np.exp(q * w) * exp_remainder(s, q)


def _end(w: Value, q: Value) -> Value:
    # Each derivative in q weights the integrand by the third power, so it is followed further down.
    depth, slope, bend = tails.DEPTH + 6, shaped_exp(w, q), np.exp(q * w)
    s = np.where(w < 0, -2.0, 2.0) * depth / (abs(slope) + np.hypot(slope, np.sqrt(2 * depth * bend)))
    for _ in range(2):
        s = s + (depth + _log_fall(w, q, s)) / (slope + bend * shaped_exp(s, q))
    return s


_tail = tails.integral(_log_fall, _end, 2)


@differentiated
def _near_normal(w: Value, q: Value) -> Value:
    return np.where(w < 0, 1.0, -1.0) * tails.log_odds_of(logpdf(w, q) + np.log(_tail(w, q)))


@differentiated
def _by_gamma(w: Value, q: Value) -> Value:
    return np.sign(q) * gamma_log_odds(q**-2, np.exp(q * w) * q**-2)


@differentiated
def _by_power(w: Value, q: Value) -> Value:
    """Where the gamma variable is so small that it may underflow, its lower tail is a power of it."""
    a = q**-2
    return np.sign(q) * tails.log_odds_of(w / q + a * np.log(a) - gammaln(1 + a))


def _skewed(orders: Sequence[Order], w: Value, q: Value) -> Sequence[Value]:
    return either(q * w < -45, _by_power, _by_gamma, orders, w, q)


def _inside(orders: Sequence[Order], w: Value, q: Value) -> Sequence[Value]:
    return either(abs(q) < _NEAR, _near_normal, _skewed, orders, w, q)


@opaque(None, None)
def log_odds(orders: Sequence[Order], w: Value, q: Value) -> Sequence[Value]:
    """The log odds of the lower tail."""
    with np.errstate(all="ignore"):
        beyond = (abs(w) == np.inf) | (q * w > 700)
        return either(beyond, tails.at_an_end(lambda w, q: w), _inside, orders, w, q)


def quantile(logp: Value, logq: Value, q: Value) -> Value:
    """Newton's method on the smaller tail's logarithm, which is concave, so that any start serves."""
    side, wanted = np.where(logp < logq, 1.0, -1.0), np.minimum(logp, logq)
    z = side * scipy.special.ndtri_exp(wanted)
    w = np.where(q * z > 0, np.log1p(abs(q * z) * (1 + abs(q * z) / 2)) / q, z)
    for _ in range(100):
        tail = tails.log_lower(side * log_odds(w, q))
        step = side * (tail - wanted) * np.exp(tail - logpdf(w, q))
        # A step into the steep tail is held to a factor of e in the gamma variable.
        step = np.where(
            np.isfinite(w),
            np.where(q * (w - step) > np.maximum(q * w, 0) + 1, w - (np.maximum(q * w, 0) + 1) / q, step),
            0.0,
        )
        w = w - step
        if not np.any(abs(step) > 1e-11 * np.maximum(abs(w), 1e-3)):
            break
    return w


def draw(rng: np.random.Generator, size: Value, q: Value) -> Value:
    # Adding 1 to the shape and a power of a uniform keeps the logarithm of a draw that would underflow.
    q = np.where(abs(q) < 1e-8, 1e-8, q)
    shape = q**-2
    return np.log(rng.gamma(shape + 1, size=size) / shape) / q - q * rng.standard_exponential(size)


def cumulants(t: Value, q: Value) -> Value:
    """The logarithm of the mean of `exp(t * w)`, which is infinite from `t * q = -1` down."""
    u = t * q
    remainders = stirling_remainder(q * q / (1 + u)) - stirling_remainder(q * q)
    value = t * shaped_log(t, q) - _log_remainder(t, q) - np.log1p(u) / 2 + remainders
    return np.where(u > -1, value, np.inf)
