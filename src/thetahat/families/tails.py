"""A family's formulas extended beyond its support, and the probability of an interval."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.special import log1mexp

if TYPE_CHECKING:
    from thetahat.families.family import Family, Params


def _beyond(family: Family, x: Value, params: Params, inside: Value, below: float, above: float) -> Value:
    ends = family.ends(**params)
    # A likelihood has already cut its rows to the ends that no parameter moves.
    if type(x) is not Expr or type(ends.high) is Expr:
        inside = np.where(x >= ends.high, above, inside)
    if type(x) is not Expr or type(ends.low) is Expr:
        inside = np.where(x < ends.low if family.discrete else x <= ends.low, below, inside)
    return inside


def logpdf(family: Family, x: Value, params: Params) -> Value:
    return np.where(family.ends(**params).holds(x), family.logpdf(x, **params), -np.inf)


def logcdf(family: Family, x: Value, params: Params) -> Value:
    return _beyond(family, x, params, family.logcdf(x, **params), -np.inf, 0.0)


def logsf(family: Family, x: Value, params: Params) -> Value:
    return _beyond(family, x, params, family.logsf(x, **params), 0.0, -np.inf)


def nearer_tails(cdf: tuple[Any, Any], sf: tuple[Any, Any]) -> tuple[Value, Value]:
    """The logs of two tails whose difference is an interval's probability, the larger first.

    `cdf` and `sf` hold the log tails at the interval's lower and upper end.
    """
    left = cdf[0] < math.log(0.5)
    return np.where(left, cdf[1], sf[0]), np.where(left, cdf[0], sf[1])


def log_difference(larger: Value, smaller: Value) -> Value:
    """`log(exp(larger) - exp(smaller))`."""
    gap = smaller - larger
    # A tail that is negligible here may have an infinite slope, which must not reach the result.
    return larger + np.where(gap > -700, log1mexp(gap), 0.0)
