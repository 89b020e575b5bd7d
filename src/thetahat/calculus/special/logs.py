"""Sums, differences and products of numbers that are held as logarithms."""

import math

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive

# The logistic functions are all written in exp(-|z|), which cannot overflow and is computed once.


def _decay(z: Value) -> Value:
    return np.exp(-abs(z))


def _shares(z: Value) -> tuple[Value, Value]:
    """The larger and the smaller of `expit(z)` and `expit(-z)`."""
    larger = 1 / (1 + _decay(z))
    return larger, _decay(z) * larger


def _logistic_density_slope(z: Value) -> Value:
    return _logistic_density(z) * (_expit_complement(z) - expit(z))


@primitive(_logistic_density_slope)
def _logistic_density(z: Value) -> Value:
    larger, smaller = _shares(z)
    return larger * smaller


@primitive(_logistic_density)
def expit(z: Value) -> Value:
    """`1 / (1 + exp(-z))`."""
    return np.where(z > 0, *_shares(z))


@primitive(lambda z: -_logistic_density(z))
def _expit_complement(z: Value) -> Value:
    return np.where(z > 0, *_shares(z)[::-1])


@primitive(expit)
def softplus(z: Value) -> Value:
    """`log(1 + exp(z))`."""
    return np.maximum(z, 0.0) + np.log1p(_decay(z))


@primitive(lambda a, b: 1.0, lambda a, b: -1.0)
def _lead(a: Value, b: Value) -> Value:
    """`a - b`, but never NaN when both are -inf."""
    return np.maximum(a, -1e308) - b


@primitive(lambda a, b: expit(_lead(a, b)), lambda a, b: _expit_complement(_lead(a, b)))
def logaddexp(a: Value, b: Value) -> Value:
    """`log(exp(a) + exp(b))`. Either may be -inf, or both."""
    return np.maximum(a, b) + np.log1p(_decay(_lead(a, b)))


def _log1mexp_curvature(a: Value) -> Value:
    return _log1mexp_slope(a) * (1 - _log1mexp_slope(a))


@primitive(_log1mexp_curvature)
def _log1mexp_slope(a: Value) -> Value:
    return np.exp(a) / np.expm1(a)


@primitive(_log1mexp_slope)
def log1mexp(a: Value) -> Value:
    """`log(1 - exp(a))`, for `a <= 0`."""
    # Each form loses every digit at one end; they cross at -log 2 (Maechler 2012).
    return np.where(a > -math.log(2), np.log(-np.expm1(a)), np.log1p(-np.exp(a)))


@primitive(None)
def _bounded_exp(z: Value, order: int) -> Value:
    """`exp(z)`, kept from 0 and stopped where `exp(-exp(z))` is already 0."""
    return np.exp(np.minimum(np.maximum(z, -700.0), 7.0))


def _gumbel_curvature(z: Value) -> Value:
    return _gumbel_slope(z) * _gumbel_bend(z)


@primitive(_gumbel_curvature)
def _gumbel_slope(z: Value) -> Value:
    w = _bounded_exp(z)
    return -w * _log1mexp_slope(-w)


@primitive(lambda z: -_gumbel_curvature(z) - _bounded_exp(z))
def _gumbel_bend(z: Value) -> Value:
    """The relative slope of `_gumbel_slope`. Its series takes over where `1 - slope` cancels."""
    w = _bounded_exp(z)
    return np.where(w < 5e-4, w * (-0.5 - w / 12), 1 - _gumbel_slope(z) - w)


@primitive(_gumbel_slope)
def log1mexp_exp(z: Value) -> Value:
    """`log(1 - exp(-exp(z)))`, which is `z` itself long before `exp(z)` underflows."""
    return np.where(z < -40, z, log1mexp(-_bounded_exp(z)))


def _scaled_log_slope(x: Value, y: Value, order: int) -> Value:
    return x * ((-1) ** (order - 1) * math.factorial(order - 1) * (1 / y) ** order)


@primitive(lambda x, y: np.log(y), None)
def xlogy(x: Value, y: Value, order: int) -> Value:
    """`x * log(y)`. Where x is 0, it and its derivatives in y are 0, even at y = 0."""
    y = np.where(abs(x) > 0, y, 1.0)
    return _scaled_log_slope(x, y, order) if order else x * np.log(y)


@primitive(lambda x, y: np.log1p(y), None)
def xlog1py(x: Value, y: Value, order: int) -> Value:
    """`x * log1p(y)`. Where x is 0, it and its derivatives in y are 0, even at y = -1."""
    y = np.where(abs(x) > 0, y, 0.0)
    return _scaled_log_slope(x, 1 + y, order) if order else x * np.log1p(y)
