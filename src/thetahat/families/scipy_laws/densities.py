"""Standard log densities for SciPy laws whose own code cannot be traced, or loses its digits at large shapes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.polynomial.polynomial import polyval

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque
from thetahat.calculus.special import (
    betaln,
    gammaln,
    log1mexp,
    log1pmx,
    log_i0e,
    log_ndtr,
    log_rising,
    logaddexp,
    reversed_hazard,
    shaped_exp,
    shaped_log,
    softplus,
)
from thetahat.calculus.special.numerical import numerical
from thetahat.calculus.special.pieces import across, in_blocks
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI, standard_logpdf
from thetahat.families.scipy_laws import integrals

# Differences of one special function cost far less than those of a whole density in all its parameters.
_log_scaled_k = numerical(lambda order, log: np.log(scipy.special.kve(order, np.exp(log))), stacks=True)


def _log_bessel_k(order: Value, x: Value) -> Value:
    return _log_scaled_k(order, np.log(x)) - x


def _log_normal_with_tail(z: Value, rate: Value) -> Value:
    """Of a standard normal plus an exponential, over its rate. Each form is free of cancellation on its side."""
    t = z - rate
    by_hazard = standard_logpdf(z) - np.log(reversed_hazard(np.minimum(t, 0.0)))
    return np.where(t < 0, by_hazard, log_ndtr(t) + rate * (rate / 2 - z))


def _log_beta_kernel(logit: Value, a: Value, b: Value) -> Value:
    """The log density of the logit of a beta variable."""
    return -a * softplus(-logit) - b * softplus(logit) - betaln(a, b)


def _betanbinom(k: Value, n: Value, a: Value, b: Value) -> Value:
    # The law is the same with n and b exchanged, and only the smaller may set the size of what cancels.
    small, large = np.where(n < b, n, b), np.where(n < b, b, n)
    counts = log_rising(small, k) + log_rising(large, k) - gammaln(k + 1)
    return counts + log_rising(a, small) - log_rising(a + large, small + k)


def _betaprime(x: Value, a: Value, b: Value) -> Value:
    return _log_beta_kernel(np.log(x), a, b) - np.log(x)


def _f(x: Value, dfn: Value, dfd: Value) -> Value:
    return _log_beta_kernel(np.log(x * dfn / dfd), dfn / 2, dfd / 2) - np.log(x)


def _jf_skew_t(x: Value, a: Value, b: Value) -> Value:
    return _log_beta_kernel(2 * np.arcsinh(x / np.sqrt(a + b)), a, b) + np.log(4 / (a + b + x * x)) / 2


def _burr(x: Value, c: Value, d: Value) -> Value:
    logit = c * np.log(x)
    return np.log(c * d / x) - softplus(logit) - d * softplus(-logit)


def _crystalball_parts(x: Value, beta: Value, m: Value) -> tuple[Value, Value, Value]:
    """In logarithms: the fall of the power tail from its start down to `x`, its mass, and the whole mass."""
    tail_mass = np.log(m / (beta * (m - 1))) - beta**2 / 2
    fall = shaped_log(beta * np.maximum(-x - beta, 0.0), 1 / m)
    return fall, tail_mass, logaddexp(tail_mass, LOG_ROOT_TWO_PI + log_ndtr(beta))


def _crystalball(x: Value, beta: Value, m: Value) -> Value:
    fall, _, total = _crystalball_parts(x, beta, m)
    return np.where(x > -beta, -x * x / 2, -(beta**2) / 2 - fall) - total


def _crystalball_tail(upper: bool, x: Value, beta: Value, m: Value) -> Value:
    fall, tail_mass, total = _crystalball_parts(x, beta, m)
    in_core = x > -beta
    outer = np.where(in_core, LOG_ROOT_TWO_PI + log_ndtr(-x), tail_mass - (1 - 1 / m) * fall) - total
    return np.where(in_core, outer, log1mexp(outer)) if upper else np.where(in_core, log1mexp(outer), outer)


def _dpareto_lognorm(x: Value, u: Value, s: Value, a: Value, b: Value) -> Value:
    z = (np.log(x) - u) / s
    return logaddexp(_log_normal_with_tail(z, a * s), _log_normal_with_tail(-z, b * s)) - np.log(x / a + x / b)


def _dpareto_lognorm_tail(upper: bool, x: Value, u: Value, s: Value, a: Value, b: Value) -> Value:
    z = (np.log(x) - u) / s
    z, a, b = (z, a, b) if upper else (-z, b, a)
    normal, pushed, pulled = log_ndtr(-z), _log_normal_with_tail(z, a * s), _log_normal_with_tail(-z, b * s)
    left = log1mexp(np.minimum(pulled - normal, 0.0) - np.log1p(b / a))
    return logaddexp(normal + left, pushed - np.log1p(a / b))


def _genhyperbolic(x: Value, p: Value, a: Value, b: Value) -> Value:
    root, radius = np.sqrt((a - b) * (a + b)), np.sqrt(1 + x * x)
    kernel = b * x + (p - 0.5) * np.log(radius / a) + _log_bessel_k(p - 0.5, a * radius)
    return kernel + p * np.log(root) - _log_bessel_k(p, root) - LOG_ROOT_TWO_PI


def _geninvgauss(x: Value, p: Value, b: Value) -> Value:
    return (p - 1) * np.log(x) - b * (x - 1) ** 2 / (2 * x) - np.log(2) - _log_scaled_k(p, np.log(b))


def _genexpon_tail(upper: bool, x: Value, a: Value, b: Value, c: Value) -> Value:
    drop = np.expm1(-c * x)
    logsf = -a * x - b / c * np.where(c * x < 0.1, -log1pmx(drop), c * x + drop)
    return logsf if upper else log1mexp(logsf)


def _genexpon(x: Value, a: Value, b: Value, c: Value) -> Value:
    return np.log(a - b * np.expm1(-c * x)) + _genexpon_tail(True, x, a, b, c)


def _genhalflogistic(x: Value, c: Value) -> Value:
    y = shaped_log(x, -c)
    return np.log(2) + (c - 1) * y - 2 * softplus(-y)


def _genhalflogistic_tail(upper: bool, x: Value, c: Value) -> Value:
    y = shaped_log(x, -c)
    return np.log(2) - softplus(y) if upper else log1mexp(-y) - softplus(-y)


@lru_cache(maxsize=32)
def _irwinhall_pieces(n: int) -> Any:
    """The polynomial between each two whole numbers, as a row. Each term added is an integral over a unit window."""
    pieces = np.ones((1, 1))
    for m in range(1, n):
        integrals, pieces = pieces / np.arange(1, m + 1), np.zeros((m + 1, m + 1))
        pieces[1:, 0] = integrals.sum(1)
        pieces[:-1, 1:] = integrals
        pieces[1:, 1:] -= integrals
    return pieces


def _irwinhall(x: Any, n: Any) -> Any:
    x, n = np.broadcast_arrays(np.minimum(x, n - x), n)
    logs = np.full(x.shape, -np.inf)
    for count in np.unique(n[(x >= 0) & (n >= 1)]):
        at = (n == count) & (x >= 0)
        part, whole = np.modf(x[at])
        logs[at] = np.log(polyval(part, _irwinhall_pieces(int(count))[whole.astype(int)].T, tensor=False))
    return logs[()]


@in_blocks
@np.errstate(all="ignore")
def _ksone(orders: Sequence[Order], x: Value, n: Value) -> list[Value]:
    """The slope of Birnbaum and Tingey's sum, which SciPy takes in far slower, double-length arithmetic."""
    x, n, j = across(x), across(n), np.arange(np.max(n))
    up, down = np.where(j > 0, x + j / n, 1.0), 1 - x - j / n
    ways = -np.log1p(n) - scipy.special.betaln(n - j + 1, j + 1)
    terms = np.exp(ways + (n - j) * np.log(down) + (j - 1) * np.log(up))
    slopes = terms * (np.where(j > 0, x, 1.0) * (n - j) / down - j * (x + 1 / n) / up)
    return [np.log(np.where(down > 0, slopes, 0.0).sum(-1))]


def _kappa4(x: Value, h: Value, k: Value) -> Value:
    y = shaped_log(x, -k)
    return (k - 1) * y + (1 - h) * shaped_log(-np.exp(-y), h)


def _powerlognorm(x: Value, c: Value, s: Value) -> Value:
    z = np.log(x) / s
    # The normal density over its tail, so that nothing cancels when the power is tiny.
    return np.log(c) - np.log(s) - np.log(x) + np.log(reversed_hazard(-z)) + c * log_ndtr(-z)


def _recipinvgauss(x: Value, mu: Value) -> Value:
    return -((1 - mu * x) ** 2) / (2 * x * mu**2) - np.log(x) / 2 - LOG_ROOT_TWO_PI


def _trapezoid(x: Value, c: Value, d: Value) -> Value:
    rises, falls = (x < c) & (c > 0), (x > d) & (d < 1)
    height = np.where(rises, x, np.where(falls, 1 - x, 1.0)) / np.where(rises, c, np.where(falls, 1 - d, 1.0))
    return np.log(height) + np.log(2 / (1 + d - c))


def _truncnorm(x: Value, a: Value, b: Value) -> Value:
    # Reflected so that the window lies mostly below 0, where the lower tail keeps its digits.
    near, far = log_ndtr(np.where(a + b > 0, -a, b)), log_ndtr(np.where(a + b > 0, -b, a))
    return standard_logpdf(x) - near - log1mexp(far - near)


def _power_gap(low: Value, high: Value, c: Value) -> Value:
    """`high**c - low**c`."""
    return high**c * np.where(low > 0, -np.expm1(c * np.log(np.where(low > 0, low, 1.0) / high)), 1.0)


def _truncweibull_min(x: Value, c: Value, a: Value, b: Value) -> Value:
    return np.log(c) + (c - 1) * np.log(x) - _power_gap(a, x, c) - log1mexp(-_power_gap(a, b, c))


def _truncweibull_min_tail(upper: bool, x: Value, c: Value, a: Value, b: Value) -> Value:
    below, above = np.maximum(_power_gap(a, x, c), 0.0), np.maximum(_power_gap(x, b, c), 0.0)
    return (log1mexp(-above) - below if upper else log1mexp(-below)) - log1mexp(-_power_gap(a, b, c))


def _tukey_rise(logit: Value, lam: Value) -> Value:
    """The slope of the quantile in the logit of its probability."""
    logp, logq = -softplus(-logit), -softplus(logit)
    return np.exp(lam * logp + logq) + np.exp(lam * logq + logp)


def _tukey_quantile(logit: Value, lam: Value, order: int = 0) -> Value:
    return shaped_exp(-softplus(-logit), lam, order=order) - shaped_exp(-softplus(logit), lam, order=order)


def _tukey_slope_in_x(x: Value, lam: Value) -> Value:
    return 1 / _tukey_rise(_tukey_logit(x, lam), lam)


def _tukey_slope_in_shape(x: Value, lam: Value) -> Value:
    return -_tukey_quantile(_tukey_logit(x, lam), lam, 1) * _tukey_slope_in_x(x, lam)


@opaque(_tukey_slope_in_x, _tukey_slope_in_shape)
def _tukey_logit(orders: Sequence[Order], x: Value, lam: Value) -> list[Value]:
    """The logit of the probability below x <= 0. SciPy's bisection keeps no digits of a small one."""
    p = scipy.special.tklmbda(x, lam)
    logit = np.where(p > 1e-10, scipy.special.logit(p), np.minimum(shaped_log(x, lam), -20.0))
    return [logit + (x - _tukey_quantile(logit, lam)) / _tukey_rise(logit, lam)]


def _tukeylambda(x: Value, lam: Value) -> Value:
    # Above a shape of 1 the density ends in a step of height 1, and a value may rest there.
    on_end = (lam > 1) & (abs(x) * lam > 1 - 1e-12)
    logit = _tukey_logit(np.where(on_end, 0.0, np.where(x < 0, x, -x)), lam)
    return np.where(on_end, 0.0, -logaddexp((1 - lam) * softplus(-logit), (1 - lam) * softplus(logit)))


DENSITIES: dict[str, Callable[..., Value]] = {
    "betanbinom": _betanbinom,
    "betaprime": _betaprime,
    "burr": _burr,
    "cosine": lambda x: 2 * np.log(np.cos(x / 2)) - np.log(np.pi),
    "crystalball": _crystalball,
    "dpareto_lognorm": _dpareto_lognorm,
    "f": _f,
    "gausshyper": integrals.gausshyper,
    "genexpon": _genexpon,
    "genhalflogistic": _genhalflogistic,
    "genhyperbolic": _genhyperbolic,
    "geninvgauss": _geninvgauss,
    "gibrat": lambda x: standard_logpdf(np.log(x)) - np.log(x),
    "irwinhall": numerical(_irwinhall, stacks=True),
    "jf_skew_t": _jf_skew_t,
    "kappa4": _kappa4,
    "ksone": numerical(lambda x, n: _ksone([()], x, n)[0], stacks=True),
    "mielke": lambda x, k, s: _burr(x, s, k / s),
    "ncf": integrals.ncf,
    "nct": integrals.nct,
    "ncx2": integrals.ncx2,
    "norminvgauss": lambda x, a, b: _genhyperbolic(x, -0.5, a, b),
    "powerlognorm": _powerlognorm,
    "recipinvgauss": _recipinvgauss,
    "trapezoid": _trapezoid,
    "truncnorm": _truncnorm,
    "truncpareto": lambda x, b, c: -(b + 1) * np.log(x) - np.log(shaped_exp(np.log(c), -b)),
    "truncweibull_min": _truncweibull_min,
    "tukeylambda": _tukeylambda,
    "vonmises_line": lambda x, kappa: -2 * kappa * np.sin(x / 2) ** 2 - log_i0e(kappa) - 2 * LOG_ROOT_TWO_PI,
}

ON_NUMBERS = {
    "dpareto_lognorm",
    "gausshyper",
    "genexpon",
    "genhalflogistic",
    "trapezoid",
    "truncweibull_min",
    "tukeylambda",
}
"""Laws whose density in SciPy is wrong at some estimates, so that ours serves for plain numbers too."""

ENDS: dict[str, Callable[..., tuple[Value, Value]]] = {
    "tukeylambda": lambda lam: (np.where(lam > 0, -1 / lam, -np.inf), np.where(lam > 0, 1 / lam, np.inf))
}
"""Supports that SciPy works out in code that cannot be traced."""

TAILS: dict[str, Callable[..., Value]] = {
    "crystalball": _crystalball_tail,
    "dpareto_lognorm": _dpareto_lognorm_tail,
    "genexpon": _genexpon_tail,
    "genhalflogistic": _genhalflogistic_tail,
    "truncweibull_min": _truncweibull_min_tail,
}
"""Log tails, upper or lower, where SciPy's overflow or lose their digits at shapes that a fit can reach."""
