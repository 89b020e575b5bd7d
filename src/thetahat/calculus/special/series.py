"""Sums of slowly falling terms: a few one by one, and the rest by Euler and Maclaurin (DLMF 2.10.1)."""

import math

import numpy as np

from thetahat.calculus.elementary import library, polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive

# After this many terms, eight corrections leave out under 1e-15 of either sum.
_DIRECT = 12
_CORRECTIONS = [
    bernoulli / math.factorial(2 * k)
    for k, bernoulli in enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510), 1)
]

_exp1 = library("exp1", lambda z: -np.exp(-z) / z)


def log_zeta(s: Value, first: Value) -> Value:
    """The logarithm of the sum of `k ** -s` over k = first, first + 1, ..., for s > 1 and first >= 1."""
    terms = [np.exp(-s * np.log1p(j / first)) for j in range(1, _DIRECT + 1)]
    last = first + _DIRECT
    nested: Value = 0.0
    for k in reversed(range(len(_CORRECTIONS))):
        nested = _CORRECTIONS[k] + nested * ((s + (2 * k + 1)) / last) * ((s + (2 * k + 2)) / last)
    rest = terms.pop() * (last / (s - 1) + 0.5 + nested * s / last)
    return np.log1p(sum(reversed(terms), rest)) - s * np.log(first)


def _scaled_exp1_slope(z: Value) -> Value:
    return _scaled_exp1_near(z) - 1 / z


@primitive(_scaled_exp1_slope)
def _scaled_exp1_near(z: Value) -> Value:
    return np.exp(z) * _exp1(z)


def _scaled_exp1(z: Value) -> Value:
    """`exp(z) * E1(z)`. Its slope cancels for a large z, where the series (DLMF 6.12.1) takes over."""
    far = z > 50
    series = polynomial(1 / np.maximum(z, 50.0), [0.0, *((-1.0) ** k * math.factorial(k) for k in range(26))])
    return np.where(far, series, _scaled_exp1_near(np.where(far, 1.0, z)))


def lerch_sum(p: Value, first: Value) -> Value:
    """The sum of `p ** j / (first + j)` over j = 0, 1, ..., for 0 <= p < 1 and first >= 1."""
    matters = p > 1e-3
    decay, inverse = -np.log(np.where(matters, p, 0.5)), 1 / (first + _DIRECT)
    rest, slope = _scaled_exp1(decay * (first + _DIRECT)) + inverse / 2, inverse
    power: Value = 1.0
    for order in range(1, 2 * len(_CORRECTIONS)):
        power = power * decay
        slope = inverse * (power + order * slope)
        if order % 2:
            rest = rest + _CORRECTIONS[order // 2] * slope
    total = np.where(matters, rest, inverse)
    for j in reversed(range(_DIRECT)):
        total = 1 / (first + j) + p * total
    return total
