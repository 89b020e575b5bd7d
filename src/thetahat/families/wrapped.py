"""What families built from other families share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.primitive import held
from thetahat.calculus.special import log1mexp
from thetahat.errors import DataError
from thetahat.families.domains import Interval
from thetahat.families.family import Family, Limit, Params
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


def closedness(has_low: bool, has_high: bool) -> str:
    """The word for which ends an `Interval` includes."""
    return (("neither", "right"), ("left", "both"))[bool(has_low)][bool(has_high)]


def moved_ends(ends: Interval, loc: Value, scale: Value = 1.0) -> Interval:
    """The support of `loc + scale * x`. An infinite end stays a plain number."""
    low, high = (end if is_endless(end) else loc + scale * end for end in (ends.low, ends.high))
    return replace(ends, low=low, high=high)


def widened(ends: Interval, loc: Value) -> Interval:
    """Closed ends moved out by the rounding in their sum with `loc`, so that a value on one stays inside."""

    def moved(end: Value, closed: bool, sign: int) -> Value:
        if not closed or type(end) is Expr or type(loc) is Expr:
            return end
        return np.where((end == loc) | np.isinf(end), end, end + sign * 4 * np.spacing(abs(end) + abs(loc)))[()]

    return replace(ends, low=moved(ends.low, ends.has_low, -1), high=moved(ends.high, ends.has_high, 1))


@dataclass(frozen=True, eq=False)
class HeldLimit(Limit):
    """A limit with some of its parameters held, such as a shape so far out that it has ceased to matter."""

    held: Mapping[str, float] = field(default_factory=dict)


class WithTailLaw(Family):
    """A family that, truncated below, tends to another law as its body sinks out of sight."""

    def tail_law(self, floor: float) -> Limit:
        """That limit, where `floor` is the lowest truncation point."""
        raise NotImplementedError


def carried_rival(limit: Limit, convert: Callable[[Summary, Params], tuple[Summary, Params]]) -> Any:
    """A limit's `rival` for an outer family. `convert` gives the inner family's view."""
    rival = limit.rival
    return (lambda data, params: rival(*convert(data, params))) if callable(rival) else rival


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


def _guarded(family: Family, outer: Interval, params: Params) -> tuple[Interval, bool, bool]:
    """The support, and for each of its ends whether a value within `outer` can lie beyond it."""
    ends = family.ends(**params)
    low, high = (
        not (isinstance(end, float) and end == limit and has == should)
        for end, limit, has, should in (
            (ends.low, outer.low, ends.has_low, outer.has_low),
            (ends.high, outer.high, ends.has_high, outer.has_high),
        )
    )
    return ends, low, high


def wide_logpdf(family: Family, outer: Interval, x: Value, params: Params) -> Value:
    """A family's log density at any value within `outer`, which may be wider than its support."""
    ends, low, high = _guarded(family, outer, params)
    inside = family.logpdf(x, **params)
    return np.where(ends.holds(x), inside, -np.inf) if low or high else inside


def wide_logtail(family: Family, outer: Interval, x: Value, params: Params, upper: bool) -> Value:
    """The same for the log probability above `x`, or at or below it."""
    ends, low, high = _guarded(family, outer, params)
    tail = (family.logsf if upper else family.logcdf)(x, **params)
    if high:
        tail = np.where(x >= ends.high, -np.inf if upper else 0.0, tail)
    if low:
        tail = np.where(x < ends.low if family.discrete else x <= ends.low, 0.0 if upper else -np.inf, tail)
    return tail


def hull(*supports: Interval) -> Interval:
    """The smallest interval that holds all of these."""
    low, high = min(support.low for support in supports), max(support.high for support in supports)
    has_low = any(support.low == low and support.has_low for support in supports)
    has_high = any(support.high == high and support.has_high for support in supports)
    return Interval(low, high, closedness(has_low, has_high))


def log_blend(weights: Sequence[Value], logs: Sequence[Value]) -> Value:
    """`log(sum(weight * exp(log)))`, with the right slope in a weight that is 0."""
    top = reduce(np.maximum, (np.where(w > 0, log, -np.inf) for w, log in zip(weights, logs, strict=True)))
    # The largest term cancels, and so need not be differentiated.
    top = held(np.maximum(top, -1e300))
    # A negligible term may have an infinite slope, which must not reach the result.
    terms = (np.where(log - top > -700, np.exp(np.minimum(log - top, 300.0)), 0.0) for log in logs)
    return top + np.log(sum(w * term for w, term in zip(weights, terms, strict=True)))


def blended_tail(weights: Sequence[Value], logs: Sequence[Value], others: Sequence[Value]) -> Value:
    """The blend of log tails. Near 0 it keeps its digits by way of the opposite tails, `others`."""
    tail = log_blend(weights, logs)
    if type(tail) is Expr:
        # In a likelihood only the absolute error counts.
        return tail
    return np.where(tail > -0.5, log1mexp(log_blend(weights, others)), tail)


def condensed(data: Summary, most: int) -> Summary:
    """One sample as about `most` weighted values in rising order, which lie closest in the tails."""
    unended = data.unended
    kinds = [np.ones(len(data.x), bool)] if unended is None else [~unended, unended]
    columns = []
    for flag, rows in enumerate(kinds):
        x, place = np.unique(data.x[rows], return_inverse=True)
        weights = np.bincount(place, None if data.weights is None else data.weights[rows], len(x))
        if len(x) > most:
            even = np.sin(np.linspace(0, np.pi / 2, most + 1)) ** 2
            edges = np.unique(np.rint(len(x) * even).astype(int))
            x, weights = x[(edges[:-1] + edges[1:]) // 2], np.add.reduceat(weights, edges[:-1])
        columns.append(np.array([x, weights, np.full(len(x), flag)]))
    table = np.concatenate(columns, axis=1)
    x, weights, flags = table[:, table[0].argsort(kind="stable")]
    short = viewed(data, x, data.known, weights * 1.0)
    return short if unended is None else replace(short, unended=flags > 0)
