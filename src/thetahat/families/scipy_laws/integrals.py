"""Densities that hold a sum or an integral of positive terms: the noncentral laws and the Gauss hypergeometric.

The derivatives of its logarithm are cumulants under those terms as weights, so one pass gives them all.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque
from thetahat.calculus.special import betaln, expit, gammaln, softplus, stirling_remainder
from thetahat.calculus.special.pieces import across, in_blocks
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI

_NODES = np.arange(64.0)
# Past this term of a series, rounding would pass for a gain.
_FARTHEST = 1e8


def _log_sum(orders: Sequence[Order], logs: Any, slope: Callable[..., Any]) -> list[Value]:
    """Up to three derivatives of the log of the sum of `exp(logs)` along the last axis.

    `slope(i, j, ...)` is the derivative of `logs` in these arguments, or None if that is 0.
    """
    top = logs.max(-1, keepdims=True)
    weights = np.exp(logs - top)
    total = weights.sum(-1)

    def mean(values: Any) -> Any:
        return np.einsum("...j,...j->...", weights, values) / total

    @cache
    def part(*moved: int) -> tuple[Any, Any]:
        values = slope(*moved)
        return (0.0, 0.0) if values is None else ((centre := mean(values)), values - centre[..., None])

    def derivative(order: Order) -> Value:
        moved = [i for i, count in enumerate(order) for _ in range(count)]
        if len(moved) < 2:
            return part(*moved)[0] if moved else top[..., 0] + np.log(total)
        first = [part(i)[1] for i in moved]
        if len(moved) == 2:
            return part(*moved)[0] + mean(first[0] * first[1])
        pairs = (part(*moved[:k], *moved[k + 1 :])[1] * first[k] for k in range(3))
        return part(*moved)[0] + mean(first[0] * first[1] * first[2] + sum(pairs))

    return [derivative(order) for order in orders]


@in_blocks
def _series(orders: Sequence[Order], log_y: Value, b: Value, *above: Value) -> list[Value]:
    y = np.exp(log_y)
    # The terms peak where one is as large as the next. Far out they change slowly, and a stride samples them.
    linear, constant = (b - y, above[0] * y) if above else (b, y)
    peak = (np.sqrt(linear * linear + 4 * constant) - linear) / 2
    peak = np.where(peak < _FARTHEST, peak, np.nan)
    width = (1 / (peak + 1) + 1 / (peak + 1 + b) - sum(1 / (peak + 1 + np.maximum(a, b)) for a in above)) ** -0.5
    stride = np.ceil((14 * width + 14) / len(_NODES))
    j = np.nan_to_num(across(np.maximum(np.floor(peak - 7 * width), 0)) + across(stride) * _NODES)
    index = j.astype(int)

    def rising(c: Value, k: int) -> Any:
        """The k-th derivative of the log of `c (c + 1) ... (c + j - 1)`."""
        if np.ndim(c) or index.max() > 4 * index.size:
            return gammaln(across(c) + j, order=k) - gammaln(across(c), order=k)
        factors = c + np.arange(index.max())
        terms = np.log(factors) if k == 0 else (1, -1, 2)[k - 1] / factors**k
        return np.concatenate([[0.0], terms.cumsum()])[index]

    def slope(*moved: int) -> Any:
        i, k = moved[0], len(moved)
        if moved[-1] != i:
            return None
        return (j if k == 1 else None) if i == 0 else -rising(b, k) if i == 1 else rising(above[0], k)

    logs = j * across(log_y) + across(np.log(stride)) - rising(1.0, 0) - rising(b, 0) + sum(rising(a, 0) for a in above)
    return _log_sum(orders, logs, slope)


_SERIES = [opaque(*[None] * count)(_series) for count in (2, 3)]


def _log_hypergeometric(y: Value, b: Value, *above: Value) -> Value:
    """`log 0F1(; b; y)`, or with one number above `log 1F1(a; b; y)`, for `y >= 0`."""
    first, second = (y * above[0] / b, y * (above[0] + 1) / (b + 1)) if above else (y / b, y / (b + 1))
    # Slopes in log(y) say nothing at 0, where the first terms are enough.
    small = first + second < 1e-5
    series = _SERIES[len(above)](np.log(np.where(small, 1.0, y)), b, *above)
    return np.where(small, np.log1p(first * (1 + second / 2)), series)


def ncx2(x: Value, df: Value, nc: Value) -> Value:
    central = (df / 2 - 1) * np.log(x / 2) - x / 2 - np.log(2) - gammaln(df / 2)
    return central - nc / 2 + _log_hypergeometric(nc * x / 4, df / 2)


def ncf(x: Value, dfn: Value, dfd: Value, nc: Value) -> Value:
    logit, a, b = np.log(x * dfn / dfd), dfn / 2, dfd / 2
    central = -a * softplus(-logit) - b * softplus(logit) - betaln(a, b) - np.log(x)
    return central - nc / 2 + _log_hypergeometric(nc / 2 * np.exp(-softplus(-logit)), a, a + b)


@opaque(None, None)
@in_blocks
def _log_tilted(orders: Sequence[Order], power: Value, y: Value) -> list[Value]:
    """The log of the integral of `exp(power * (w - expm1(2 * w) / 2) + y * expm1(w))` over the line."""
    root = np.sqrt(y * y + 4 * power * power)
    mode = np.where(y > 0, (y + root) / (2 * power), 2 * power / (root - y))
    width = across((power * (1 + mode * mode)) ** -0.5)
    # The left tail is only exponential, so the nodes spread out there.
    t = 0.3 * _NODES - 10.8
    spread = np.exp(-0.6 * t - 3)
    w = across(np.log(mode)) + width * (t - spread)
    excess = np.expm1(w)
    parts = w - excess * (1 + excess / 2), excess
    logs = across(power) * parts[0] + across(y) * parts[1] + np.log(0.3 * width * (1 + 0.6 * spread))
    return _log_sum(orders, logs, lambda i, *more: None if more else parts[i])


def nct(x: Value, df: Value, nc: Value) -> Value:
    # The mean over a chi variable of a normal density, with that variable in units of its mode at nc = 0.
    log_mode = (np.log1p(1 / df) - np.log1p(x * x / df)) / 2
    y = nc * x * np.exp(log_mode)
    constant = np.log(df / np.pi) / 2 - stirling_remainder(2 / df) - LOG_ROOT_TWO_PI - (1 + nc * nc) / 2
    return constant + (df + 1) * log_mode + y + _log_tilted(df + 1, y)


@opaque(None, None, None, None)
@in_blocks
def _log_euler(orders: Sequence[Order], *args: Value) -> list[Value]:
    """The log of the integral of `x**(a - 1) * (1 - x)**(b - 1) * (1 + z * x)**-c` from 0 to 1.

    SciPy's `hyp2f1` is off by whole factors at shapes that a search reaches, and the search would seek those out.
    """
    a, b, c, z = map(across, args)
    low, high = -80.0, 80.0
    while True:
        # Evenly spaced in the logit of x, but for the far tails, and ever closer around the mass.
        step = (high - low) / 799
        u = low + step * np.arange(800.0)
        logit = u + np.sinh(u / 4) / 70
        x, rest = expit(logit), expit(-logit)
        parts = -softplus(-logit), -softplus(logit), -np.log(rest + (1 + z) * x)
        logs = a * parts[0] + b * parts[1] + c * parts[2] + np.log(step * (1 + np.cosh(u / 4) / 280))
        matters = logs > logs.max(-1, keepdims=True) - 40
        first, last = matters.argmax(-1, keepdims=True), 799 - matters[..., ::-1].argmax(-1, keepdims=True)
        if np.all((last - first > 200) | (step < 1e-9)):
            break
        low, high = low + step * (first - 1), low + step * (last + 1)

    def slope(*moved: int) -> Any:
        k = moved.count(3)
        if not k:
            return parts[moved[0]] if len(moved) == 1 else None
        in_z = (-1, 1, -2)[k - 1] * (x * np.exp(parts[2])) ** k
        return c * in_z if k == len(moved) else in_z if moved[:-k] == (2,) else None

    return _log_sum(orders, logs, slope)


def gausshyper(x: Value, a: Value, b: Value, c: Value, z: Value) -> Value:
    return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - c * np.log1p(z * x) - _log_euler(a, b, c, z)
