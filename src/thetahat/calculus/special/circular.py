"""The tail of the von Mises density, by quadrature over the part of it that matters."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Order, opaque
from thetahat.calculus.special.pieces import across, in_blocks
from thetahat.calculus.special.sums import log_derivatives

# The integrand is followed until its logarithm has fallen this far, which 40 nodes resolve to rounding.
_FALL, _NODES = 45.0, 40
_PI_REMAINDER = 1.2246467991473532e-16


@cache
def _rule() -> tuple[Any, Any]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


def tail_nodes(angle: Value, kappa: Value) -> tuple[Any, Any, Any]:
    """Distances beyond the angle, how far the cosine has fallen at each, and their weights in the tail."""
    # In the distance from the far pole, the limit keeps its digits where the tail is short.
    left = np.maximum(np.pi - angle, 0.0) + _PI_REMAINDER
    reach = np.sin(angle / 2) ** 2 + _FALL / (2 * kappa)
    span = across(np.asarray(np.where(reach < 1, 2 * np.arcsin(np.sqrt(reach)) - angle, left)))
    nodes, weights = _rule()
    distance = span * nodes
    fall = 2 * np.sin(distance / 2) * np.sin(across(angle) + distance / 2)
    return distance, fall, span * weights * np.exp(-across(kappa) * fall)


@in_blocks
def _by_quadrature(orders: Sequence[Order], angle: Value, kappa: Value) -> Sequence[Value]:
    _, fall, weights = tail_nodes(angle, kappa)
    total = weights.sum(-1)
    moments: dict[Order, Value] = {(n,): (weights * (-fall) ** n).sum(-1) / total for n in range(1, max(orders)[0] + 1)}
    derivatives = log_derivatives(moments) | {(0,): np.log(total)}
    return [derivatives[order] for order in orders]


def _slope_in_angle(angle: Value, kappa: Value) -> Value:
    return kappa * np.sin(angle) - np.exp(-log_circular_mills(angle, kappa))


@opaque(_slope_in_angle, None)
def log_circular_mills(orders: Sequence[Order], angle: Value, kappa: Value) -> Sequence[Value]:
    """The logarithm of the integral of `exp(kappa * (cos(t) - cos(angle)))` from `angle >= 0` to pi."""
    return _by_quadrature(orders, angle, kappa)
