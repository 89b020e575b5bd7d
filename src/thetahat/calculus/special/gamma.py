"""The log-gamma function, and the differences of it that cancel at large arguments."""

import math
from collections.abc import Sequence

import numpy as np

from thetahat.calculus.elementary import library, polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque, primitive
from thetahat.calculus.special.pieces import differentiated, either
from thetahat.calculus.special.shaped import shaped_log_excess

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)

_BERNOULLI = (
    *(1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510),
    *(43867 / 798, -174611 / 330, 854513 / 138, -236364091 / 2730),
)
_STIRLING = {2 * k - 1: b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)}
"""Stirling's series, as the coefficient of each power of 1 / a (DLMF 5.11.1)."""

_LARGE = 8
"""From this argument up, the series leaves out under 1e-16 of the remainder."""


def _reflected_trigamma(x: Value) -> Value:
    """The trigamma function on the whole line, which users' own calls of SciPy may need (DLMF 5.15.6)."""
    right = polygamma(1, np.where(x > 0, x, 1 - x))
    return np.where(x > 0, right, (math.pi / np.sin(math.pi * np.where(x > 0, 0.5, x))) ** 2 - right)


_psi = library("psi", _reflected_trigamma)
_gammaln = library("gammaln", _psi)
_gamma: Value = library("gamma", lambda x: _gamma(x) * _psi(x))
library("loggamma", _psi)


def _polygamma_terms(n: int) -> list[float]:
    """The series' share of the n-th polygamma: `r**(n + 2)` times these in `r**2`, but for its sign."""
    return [c * math.perm(power + n, n + 1) for power, c in list(_STIRLING.items())[: 7 + n]]


@primitive(None)
def gammaln(x: Value, order: int) -> Value:
    """`log(gamma(x))`, for `x > 0`. Its derivatives are the digamma and polygamma functions."""
    if order < 2:
        return _psi(x) if order else _gammaln(x)
    # SciPy has no compiled polygamma: step up to where the series holds (DLMF 5.15.5, 5.15.8).
    n, r = order - 1, 1 / (x + _LARGE)
    series = math.factorial(n - 1) + r * (math.factorial(n) / 2 + r * polynomial(r * r, _polygamma_terms(n)))
    steps = sum((1 / (x + j)) ** order for j in reversed(range(_LARGE)))
    return (-1) ** order * (r**n * series + math.factorial(n) * steps)


def digamma(x: Value) -> Value:
    """The slope of `gammaln`."""
    return gammaln(x, order=1)


def polygamma(n: int, x: Value) -> Value:
    """The n-th derivative of `digamma`, for `x > 0`."""
    return gammaln(x, order=n + 1)


@primitive(None)
def _stirling_series(t: Value, order: int) -> Value:
    terms = [c * math.perm(power, order) for power, c in _STIRLING.items() if power >= order]
    even = polynomial(t * t, terms)
    return even if order % 2 else t * even


@primitive(None)
def stirling_remainder(t: Value, order: int) -> Value:
    """`gammaln(a) - ((a - 1/2) * log(a) - a + log(2 pi) / 2)` at `a = 1 / t`. It is smooth at t = 0."""
    small = t < 1 / _LARGE
    a = 1 / np.where(small, 1.0, t)
    if order == 0:
        direct = gammaln(a) - (a - 0.5) * np.log(a) + a - HALF_LOG_TWO_PI
    else:
        # The chain rule for a = 1 / t weights the derivatives in a by the Lah numbers.
        lah = [math.comb(order - 1, k - 1) * math.perm(order, order - k) for k in range(1, order + 1)]
        direct = (-a) ** order * sum(c * _scaled_remainder_slope(a, k) for k, c in enumerate(lah, 1))
    return np.where(small, _stirling_series(t, order=order), direct)


def _scaled_remainder_slope(a: Value, k: int) -> Value:
    """`a**k` times the k-th derivative of Stirling's remainder in a."""
    if k == 1:
        return a * (digamma(a) - np.log(a)) + 0.5
    return a**k * gammaln(a, order=k) - (-1) ** k * math.factorial(k - 2) * (a + (k - 1) / 2)


@differentiated
def _ratio_by_series(x: Value, t: Value) -> Value:
    u = x * t
    remainders = _stirling_series(t / (1 + u)) - _stirling_series(t)
    return shaped_log_excess(x, t) + (x - 0.5) * np.log1p(u) + remainders


@differentiated
def _ratio_directly(x: Value, t: Value) -> Value:
    return gammaln(1 / t + x) - gammaln(1 / t) + x * np.log(t)


def _ratio_of_counts(orders: Sequence[Order], counts: Value, top: float, t: float) -> list[Value]:
    """For whole x the ratio is the sum of `log1p(j * t)` over j below x, so one table serves all."""
    j = np.arange(-1.0, top)
    j[0] = 0.0
    u = j * t
    slope = j / (1 + u)
    terms = ((-1) ** (n - 1) * math.factorial(n - 1) * slope**n if n else np.log1p(u) for _, n in orders)
    return [term.cumsum()[counts] for term in terms]


@opaque(None, None)
def log_gamma_ratio(orders: Sequence[Order], x: Value, t: Value) -> Sequence[Value]:
    """`gammaln(a + x) - gammaln(a) - x * log(a)` at `a = 1 / t`, for `x >= 0`. It is 0 at t = 0."""
    if isinstance(x, np.ndarray) and x.size and isinstance(t, float) and not any(n for n, _ in orders):
        top = x.max()
        if top < 1000 and x.min() >= 0 and not np.count_nonzero((counts := x.astype(np.intp)) - x):
            return _ratio_of_counts(orders, counts, top, t)
    return either(t < 1 / _LARGE, _ratio_by_series, _ratio_directly, orders, x, t)


@primitive(None, lambda a, b: polygamma(1, a + b))
def digamma_gap(a: Value, b: Value, order: int) -> Value:
    """`digamma(a + b) - digamma(a)`, to full relative accuracy however small b is."""
    # The sums of `gammaln`, with each difference of two terms divided out by hand.
    n, gap = order, 0.0
    for j in range(_LARGE):
        gap = gap + _polynomial_gap(a + j, b, [0.0] * n + [math.factorial(n)])
    terms = [0.0] * n + [math.factorial(n) / 2]
    for term in _polygamma_terms(n):
        terms += [term, 0.0]
    if n:
        terms[n - 1] = math.factorial(n - 1)
    gap = gap + _polynomial_gap(a + _LARGE, b, terms)
    return (-1) ** n * gap if n else gap + np.log1p(b / (a + _LARGE))


def _polynomial_gap(a: Value, b: Value, terms: list[float]) -> Value:
    """`P(1 / a) - P(1 / (a + b))`, where `P(r) = terms[0] * r + terms[1] * r**2 + ...`."""
    p, q = 1 / a, 1 / (a + b)
    partial = quotient = 0.0
    for term in reversed(terms):
        partial = partial * p + term
        quotient = quotient * q + partial
    return b * q * p * quotient


@primitive(lambda a, b: -digamma_gap(a, b), lambda a, b: -digamma_gap(b, a))
def _stable_betaln(a: Value, b: Value) -> Value:
    remainders = stirling_remainder(1 / a) + stirling_remainder(1 / b) - stirling_remainder(1 / (a + b))
    powers = (a - 0.5) * np.log1p(b / a) + (b - 0.5) * np.log1p(a / b)
    return HALF_LOG_TWO_PI - powers - 0.5 * np.log(a + b) + remainders


_betaln_with_care = differentiated(_stable_betaln)
_betaln_directly = differentiated(lambda a, b: gammaln(a) + gammaln(b) - gammaln(a + b))


@opaque(None, None)
def betaln(orders: Sequence[Order], a: Value, b: Value) -> Sequence[Value]:
    """The logarithm of the beta function, for positive a and b of any size."""
    # The plain sum loses under three digits here, and is several times cheaper.
    moderate = (a + b < 200) & (a < 500 * b) & (b < 500 * a)
    return either(moderate, _betaln_directly, _betaln_with_care, orders, a, b)


@primitive(lambda a, b: digamma_gap(a, b), lambda a, b: digamma(a + b))
def log_rising(a: Value, b: Value) -> Value:
    """`gammaln(a + b) - gammaln(a)`, to full relative accuracy however small b is."""
    large = a + _LARGE
    terms = [_STIRLING.get(power, 0.0) for power in range(1, 20)]
    stirling = (large - 0.5) * np.log1p(b / large) + b * (np.log(large + b) - 1)
    return stirling - _polynomial_gap(large, b, terms) - sum(np.log1p(b / (a + j)) for j in range(_LARGE))
