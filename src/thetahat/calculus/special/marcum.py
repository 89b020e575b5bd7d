"""The length of a plane normal vector with unit variances, whose upper tail is Marcum's Q function.

`signal` is the squared length of the vector's mean, in which everything is smooth at 0.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque
from thetahat.calculus.special import tails
from thetahat.calculus.special.bessel import bessel_ratio_sqrt, log_i0_sqrt, log_i0e
from thetahat.calculus.special.pieces import across, either, in_blocks


def logpdf_over_length(b: Value, signal: Value) -> Value:
    """`log(density / b)` at the length b."""
    a = np.sqrt(signal)
    # The first form has no slope at a signal of 0, and the second cancels when it is strong.
    strong = log_i0e(a * b) - (b - a) ** 2 / 2
    return np.where(signal > 1, strong, log_i0_sqrt(signal * b * b) - (b * b + signal) / 2)


def _slope_in_length(b: Value, signal: Value) -> Value:
    odds = log_odds(b, signal)
    return b * np.exp(logpdf_over_length(b, signal) - tails.log_lower(odds) - tails.log_upper(odds))


def _slope_in_signal(b: Value, signal: Value) -> Value:
    return -b / 2 * bessel_ratio_sqrt(signal * b * b) * _slope_in_length(b, signal)


@in_blocks
def _by_quadrature(orders: Sequence[Order], b: Value, signal: Value) -> list[Value]:
    a, upper = np.sqrt(signal), b * b > signal + 1.4
    ahead, depth = np.where(upper, b - a, a - b), 2 * (tails.DEPTH + 2)
    reach = depth / (np.hypot(ahead, np.sqrt(depth)) + ahead)
    reach = np.where(upper, reach, -np.minimum(reach, b))
    nodes, weights = tails.legendre_rule(32)
    s = reach[..., None] * nodes
    t = across(b) + s
    heights = t / across(b) * scipy.special.i0e(across(a) * t) * np.exp(-s * (across(b - a) + s / 2))
    smaller = np.log(heights @ weights) + np.log(abs(reach)) + np.log(b) - (b - a) ** 2 / 2
    return [np.where(upper, -1.0, 1.0) * tails.log_odds_of(smaller)]


@opaque(_slope_in_length, _slope_in_signal)
def log_odds(orders: Sequence[Order], b: Value, signal: Value) -> Sequence[Value]:
    """The log odds that the length is below b."""
    with np.errstate(all="ignore"):
        ends = tails.at_an_end(lambda b, signal: b - 1)
        return either((b == 0) | (b == np.inf), ends, _by_quadrature, orders, b, signal)
