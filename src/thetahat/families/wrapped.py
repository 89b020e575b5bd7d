"""What families built from other families share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Value
from thetahat.errors import DataError
from thetahat.families.domains import Interval
from thetahat.families.family import Family, Params
from thetahat.families.registry import as_family
from thetahat.families.summary import Summary


def on_a_line(family: Any, maker: str) -> Family:
    """The family that `as_family` gives, if its values are plain numbers."""
    found = as_family(family)
    if found.multivariate or found.period is not None:
        kind = "vectors or labels" if found.multivariate else "angles"
        raise DataError(f"{maker} needs a family of plain numbers, but {found.name} describes {kind}.")
    return found


def refuse_clash(family: Family, name: str, maker: str) -> None:
    if name in family.names:
        raise DataError(f"{maker} adds a parameter named {name}, but {family.name} already has one.")


def viewed(data: Summary, x: Any, known: Mapping[str, Any], weights: Any = None) -> Summary:
    """The same rows as an inner family sees them."""
    return replace(data.replaced(x, weights), known=dict(known))


def without(params: Mapping[str, Any], *names: str) -> Params:
    return {name: value for name, value in params.items() if name not in names}


def guess(family: Family, data: Summary) -> Params:
    """A family's start, with the known parameters in their place."""
    return family.start(data) | data.known


def traced_ends(family: Family) -> Interval:
    """The support, in which an end that moves with the parameters is an expression."""
    return family.ends(**{name: graph.variable(name) for name in family.names})


def is_endless(end: Value) -> bool:
    return isinstance(end, float) and bool(np.isinf(end))


def moved_ends(ends: Interval, loc: Value, scale: Value = 1.0) -> Interval:
    """The support of `loc + scale * x`. An infinite end stays a plain number."""
    low, high = (end if is_endless(end) else loc + scale * end for end in (ends.low, ends.high))
    return replace(ends, low=low, high=high)


def typical_values(family: Family, size: float) -> Params:
    """A value inside each parameter's domain, at about this distance from its end."""

    def inside(domain: Interval) -> float:
        if is_endless(domain.high):
            value = size if is_endless(domain.low) else domain.low + size
        elif is_endless(domain.low):
            value = domain.high - size
        else:
            value = domain.low + (domain.high - domain.low) * size / (1 + size)
        return float(np.ceil(value) if domain.whole else value)

    return {parameter.name: np.float64(inside(parameter.domain)) for parameter in family.parameters}
