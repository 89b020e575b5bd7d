"""What the distribution functions share: both tails from one number, and tails as integrals.

Each distribution function is computed as the log odds of its lower tail. That one number holds both
tails to full relative accuracy, so a program that wants both pays once.

The smaller tail is the density times the integral of a falling, log-concave function. A fixed
Gauss-Legendre rule over the span where that function matters is equally good at every shape, where
series and continued fractions need about `sqrt(shape)` terms, and its derivatives are the same rule
applied to the derivatives of the integrand.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Opaque, Order, opaque, primitive
from thetahat.calculus.special.logs import softplus
from thetahat.calculus.special.pieces import Piece, across, differentiated, in_blocks

DEPTH = 40.0
"""An integral stops where the logarithm of its integrand has fallen this far."""

_NODES = 32


def log_lower(log_odds: Value) -> Value:
    """The logarithm of the lower tail."""
    return -softplus(-log_odds)


def log_upper(log_odds: Value) -> Value:
    """The logarithm of the upper tail."""
    return -softplus(log_odds)


@primitive(lambda log_p: _log_odds_slope(log_p))
def log_odds_of(log_p: Value) -> Value:
    """`log(p / (1 - p))`, from `log(p)`."""
    return log_p - np.log(-np.expm1(log_p))


def _log_odds_slope(log_p: Value) -> Value:
    return -1 / np.expm1(log_p)


def at_an_end(sign: Callable[..., Value]) -> Piece:
    """Log odds that are infinite with this sign, and do not move with the arguments."""

    def piece(orders: Sequence[Order], *args: Value) -> list[Value]:
        value = sign(*args) * np.inf + np.zeros(np.broadcast(*args).shape)
        return [np.zeros_like(value) if any(order) else value for order in orders]

    return piece


def by_library(quick: Callable[..., Value], careful: Piece, orders: Sequence[Order], *args: Value) -> Any:
    """Use SciPy's log odds, `quick`, when no derivative is wanted and no tail is near underflow."""
    if len(orders) > 1 or any(orders[0]):
        return careful(orders, *args)
    value = np.array(quick(*args))
    lost = ~(abs(value) < 500)
    if lost.any():
        value[lost] = careful(orders, *(np.broadcast_to(arg, lost.shape)[lost] for arg in args))[0]
    return [value[()]]


@cache
def _rule() -> tuple[Any, Any]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


def integral(log_integrand: Callable[..., Value], end: Callable[..., Value], arguments: int) -> Opaque:
    """The integral of `exp(log_integrand(*args, s))` over s between 0 and `end(*args)`.

    The end is not differentiated: nothing of the integrand may lie beyond it.
    """
    integrand = differentiated(lambda *args: np.exp(log_integrand(*args)))

    @in_blocks
    def summed(orders: Sequence[Order], last: Value, *args: Value) -> list[Value]:
        nodes, weights = _rule()
        tables = integrand(tuple((*order, 0) for order in orders), *map(across, args), across(last) * nodes)
        length = abs(last)
        return [(table @ weights) * length for table in tables]

    def body(orders: Sequence[Order], *args: Value) -> Sequence[Value]:
        with np.errstate(all="ignore"):
            return summed(orders, end(*args), *args)

    body.__name__ = f"integral{log_integrand.__name__}"
    return opaque(*[None] * arguments)(body)


def span(a: Value, m: Value, x: Value) -> Value:
    """Where `a * s - m * log1p(x * expm1(s)) / x` has fallen to about `-DEPTH`, downhill from s = 0."""
    slope, x = a - m, x + 1e-100
    s = 2 * DEPTH / (abs(slope) + np.hypot(slope, np.sqrt(2 * DEPTH * m * (1 - x))))
    s = np.where(m < a, -s, s)
    # The parabola's answer, corrected twice by the power law that touches the curve there.
    for _ in range(2):
        growth = np.expm1(s)
        fall = m * (np.log1p(x * growth) / x) - a * s
        s = s * (DEPTH / fall) ** (fall / (s * (m * (1 + growth) / (1 + x * growth) - a)))
    return s
