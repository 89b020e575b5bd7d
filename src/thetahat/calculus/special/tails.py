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
from thetahat.calculus.special.shaped import shaped_log

DEPTH = 40.0
"""An integral stops where the logarithm of its integrand has fallen this far."""


def log_lower(log_odds: Value) -> Value:
    """The logarithm of the lower tail."""
    return -softplus(-log_odds)


def log_upper(log_odds: Value) -> Value:
    """The logarithm of the upper tail."""
    return -softplus(log_odds)


@primitive(lambda log_p: -1 / np.expm1(log_p))
def log_odds_of(log_p: Value) -> Value:
    """`log(p / (1 - p))`, from `log(p)`."""
    return log_p - np.log(-np.expm1(log_p))


def at_an_end(sign: Callable[..., Value]) -> Piece:
    """Log odds that are infinite with this sign, and do not move with the arguments."""

    def piece(orders: Sequence[Order], *args: Value) -> list[Value]:
        value = sign(*args) * np.inf + np.zeros(np.broadcast(*args).shape)
        return [np.zeros_like(value) if any(order) else value for order in orders]

    return piece


def with_library(lower: Callable[..., Value], upper: Callable[..., Value], careful: Piece) -> Piece:
    """Log odds from SciPy's two tails, unless a derivative is wanted or a tail is near underflow."""

    def piece(orders: Sequence[Order], *args: Value) -> Sequence[Value]:
        if len(orders) > 1 or any(orders[0]):
            return careful(orders, *args)

        def rows(chosen: Value) -> list[Value]:
            return [np.broadcast_to(arg, chosen.shape)[chosen] if np.ndim(arg) else arg for arg in args]

        p = lower(*args)
        value = np.array(np.log(p / (1 - p)))
        if (high := p > 0.99).any():
            q = upper(*rows(high))
            value[high] = np.log((1 - q) / q)
        if (lost := ~(abs(value) < 500)).any():
            value[lost] = careful(orders, *rows(lost))[0]
        return [value[()]]

    return piece


@cache
def legendre_rule(count: int) -> tuple[Any, Any]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def integral(log_integrand: Callable[..., Value], end: Callable[..., Value], arguments: int, count: int = 32) -> Opaque:
    """The integral of `exp(log_integrand(*args, s))` over s between 0 and `end(*args)`.

    The rule has `count` nodes. The end is not differentiated: nothing of the integrand may lie beyond it.
    """
    integrand = differentiated(lambda *args: np.exp(log_integrand(*args)))

    @in_blocks
    def summed(orders: Sequence[Order], last: Value, *args: Value) -> list[Value]:
        nodes, weights = legendre_rule(count)
        tables = integrand(tuple((*order, 0) for order in orders), *map(across, args), across(last) * nodes)
        length = abs(last)
        return [(table @ weights) * length for table in tables]

    def body(orders: Sequence[Order], *args: Value) -> Sequence[Value]:
        with np.errstate(all="ignore"):
            return summed(orders, end(*args), *args)

    body.__name__ = f"integral{log_integrand.__name__}"
    return opaque(*[None] * arguments)(body)


def span(a: Value, m: Value, x: Value, leftwards: Value) -> Value:
    """Where `a * s - m * log1p(x * expm1(s)) / x` has fallen to about `-DEPTH`, downhill from s = 0.

    At the peak either way is downhill, so the caller says which tail it takes the integral for.
    """
    slope = a - m
    s = 2 * DEPTH / (abs(slope) + np.hypot(slope, np.sqrt(2 * DEPTH * m * (1 - x))))
    s = np.where(leftwards, -s, s)
    # The parabola's answer, corrected twice by the power law that touches the curve there.
    for _ in range(2):
        growth = np.expm1(s)
        fall = m * shaped_log(growth, x) - a * s
        s = s * (DEPTH / fall) ** (fall / (s * (m * (1 + growth) / (1 + x * growth) - a)))
    return s
