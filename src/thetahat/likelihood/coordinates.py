"""The map from a solver's coordinate to a parameter, chosen by the parameter's domain.

An open end is mapped to infinity. A closed end stays at a finite place, where it can be reached.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import expit
from thetahat.families.domains import Interval


@dataclass(frozen=True)
class Coordinate:
    name: str
    domain: Interval
    value: Callable[[Value], Value]
    """The parameter at a position."""
    position: Callable[[Value], Value]
    rising: bool = True
    logarithmic: bool = False
    """Whether a unit step multiplies the parameter, or its distance from an end."""


def is_infinite(end: Value) -> bool:
    return isinstance(end, float) and math.isinf(end)


def coordinate_for(name: str, domain: Interval, reaches_infinity: bool = False) -> Coordinate:
    low, high = domain.low, domain.high
    if reaches_infinity:
        # Like 1 / value near the limit, which is then an ordinary edge at 0; a logarithm far from it.
        return Coordinate(name, domain, lambda t: 1 / np.expm1(t), lambda p: np.log1p(np.reciprocal(p)), False, True)
    if domain.has_low or domain.has_high or domain.whole or (is_infinite(low) and is_infinite(high)):
        return Coordinate(name, domain, lambda t: t, lambda p: p)
    if is_infinite(high):
        return Coordinate(name, domain, lambda t: low + np.exp(t), lambda p: np.log(p - low), True, True)
    if is_infinite(low):
        return Coordinate(name, domain, lambda t: high - np.exp(t), lambda p: np.log(high - p), False, True)
    return Coordinate(
        name,
        domain,
        lambda t: low + (high - low) * expit(t),
        lambda p: np.log(p - low) - np.log(high - p),
        True,
        True,
    )
