"""Beta tails that tend to a normal or a Poisson tail, written to be smooth at the limit t = 0.

Derivatives in `t` taken through a beta shape of `1 / t` cancel as t falls. Near the limit each tail
is integrated in its own right instead, with the power of the density written by `shaped_log`.
"""

import math
from collections.abc import Sequence

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque
from thetahat.calculus.special import tails
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI, log_gamma_ratio
from thetahat.calculus.special.incomplete_beta import beta_log_odds
from thetahat.calculus.special.incomplete_gamma import log_gamma_kernel
from thetahat.calculus.special.pieces import choose, differentiated, either
from thetahat.calculus.special.shaped import shaped_exp, shaped_log, shaped_log_excess

_NEAR = 50
"""Up to this `1 / t`, the beta function's second derivative in t is good to 1e-10."""


def _student_logpdf(z: Value, t: Value) -> Value:
    return log_gamma_ratio(0.5, 2 * t) - HALF_LOG_TWO_PI - 0.5 * (1 + t) * shaped_log(z * z, t)


def _student_tail(w: Value, t: Value, s: Value) -> Value:
    """The density at `w + s` over the one at w, in logs."""
    return -0.5 * (1 + t) * shaped_log(s * (2 * w + s) / (1 + t * w * w), t)


def _student_end(w: Value, t: Value) -> Value:
    # Each derivative in t weights the integrand by the fourth power, so it is followed further down.
    rise = shaped_exp(2 * (tails.DEPTH + 8) / (1 + t), t) * (1 + t * w * w)
    return rise / (w + np.sqrt(w * w + rise))


_student_integral = tails.integral(_student_tail, _student_end, 2, count=40)


def _distance(z: Value) -> Value:
    """`abs(z)`, with the slope at 0 of the side that `_side` takes 0 to be on."""
    return _side(z) * z


def _side(z: Value) -> Value:
    return np.where(z < 0, -1.0, 1.0)


@differentiated
def _student_near_normal(z: Value, t: Value) -> Value:
    w = _distance(z)
    return -_side(z) * tails.log_odds_of(_student_logpdf(w, t) + np.log(_student_integral(w, t)))


@differentiated
def _student_tail_by_beta(w: Value, t: Value) -> Value:
    v = -np.log(t) - 2 * np.log(np.maximum(w, 1e-100))
    return tails.log_lower(beta_log_odds(0.5 / t, 0.5, v)) - math.log(2)


def _student_logsf_slope(w: Value, t: Value) -> Value:
    """The slope in w comes from the density, since the beta function's argument is singular at w = 0."""
    return -np.exp(_student_logpdf(w, t) - _student_logsf(w, t))


@opaque(_student_logsf_slope, None)
def _student_logsf(orders: Sequence[Order], w: Value, t: Value) -> Sequence[Value]:
    return _student_tail_by_beta(tuple((0, n) for (n,) in orders), w, t)


@differentiated
def _student_heavy(z: Value, t: Value) -> Value:
    return -_side(z) * tails.log_odds_of(_student_logsf(_distance(z), t))


def _student_inside(orders: Sequence[Order], z: Value, t: Value) -> Sequence[Value]:
    return either(t * _NEAR < 1, _student_near_normal, _student_heavy, orders, z, t)


@opaque(None, None)
def _student_log_odds(orders: Sequence[Order], z: Value, t: Value) -> Sequence[Value]:
    return either(abs(z) == np.inf, tails.at_an_end(lambda z, t: z), _student_inside, orders, z, t)


def student_t_logcdf(z: Value, t: Value) -> Value:
    """The log distribution function of Student's t with `1 / t` degrees of freedom."""
    return tails.log_lower(_student_log_odds(z, t))


def student_t_logsf(z: Value, t: Value) -> Value:
    """The upper tail. It shares its work with `student_t_logcdf` at the same arguments."""
    return tails.log_upper(_student_log_odds(z, t))


def _count_tail(k: Value, mean: Value, t: Value, r: Value) -> Value:
    """The slope of `P(X > k)` in the mean at `mean * (1 + r)`, over the one at `mean`, in logs."""
    return k * np.log1p(r) - (1 + (k + 1) * t) * shaped_log(mean / (1 + mean * t) * r, t)


def _count_end(k: Value, mean: Value, t: Value) -> Value:
    a, damped = k + 1, mean / (1 + mean * t)
    return np.expm1(tails.span(a, damped * (1 + a * t), damped * t, mean < a))


_count_integral = tails.integral(_count_tail, _count_end, 3)


@differentiated
def _count_near_poisson(k: Value, mean: Value, t: Value) -> Value:
    a = k + 1
    spread = log_gamma_ratio(a, t) - shaped_log_excess(mean, t) - a * np.log1p(mean * t)
    smaller = log_gamma_kernel(a, mean) + spread + np.log(_count_integral(k, mean, t))
    return np.where(mean < a, -1.0, 1.0) * tails.log_odds_of(smaller)


@differentiated
def _count_spread_out(k: Value, mean: Value, t: Value) -> Value:
    return -beta_log_odds(k + 1, 1 / t, np.log(mean * t))


def _count_inside(orders: Sequence[Order], k: Value, mean: Value, t: Value) -> Sequence[Value]:
    near = t * (k + mean + _NEAR * np.minimum(mean, 1.0)) < 1
    return either(near, _count_near_poisson, _count_spread_out, orders, k, mean, t)


@opaque(lambda k, mean, t: 0.0, None, None)
def _count_log_odds(orders: Sequence[Order], k: Value, mean: Value, t: Value) -> Sequence[Value]:
    certain = tails.at_an_end(lambda k, mean, t: np.where(k < 0, -1.0, 1.0))
    orders = tuple((0, *order) for order in orders)
    return either((k < 0) | (k == np.inf) | (mean == 0), certain, _count_inside, orders, k, mean, t)


def negative_binomial_logcdf(k: Value, mean: Value, t: Value) -> Value:
    """`log P(X <= k)` for whole k, with `t = 1 / size`. At t = 0 it is the Poisson's."""
    # At k = 0 the closed form also has the right slope at a mean of 0.
    return choose(abs(k) < 0.5, -shaped_log(mean, t), tails.log_lower(_count_log_odds(k, mean, t)))


def negative_binomial_logsf(k: Value, mean: Value, t: Value) -> Value:
    """`log P(X > k)` for whole k, with `t = 1 / size`. At t = 0 it is the Poisson's."""
    return tails.log_upper(_count_log_odds(k, mean, t))
