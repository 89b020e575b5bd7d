"""A family whose support is, say, centre ± width, searched over the two ends themselves.

The data then limit each parameter separately, so that the search has an edge to stop on.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Expr, Value
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

_ENDS = ("the lower end", "the upper end")


def linear_terms(end: Value, names: tuple[str, ...]) -> dict[str, float] | None:
    """The coefficient of each parameter in an end of the support; None unless it is linear."""
    slopes = {name: Derivative(graph.variable(name))(graph.lift(end)) for name in names}
    if any(slope.op is not graph.NUMBER for slope in slopes.values()):
        return None
    return {name: slope.static for name, slope in slopes.items() if slope.static}


class ByEnds(Family):
    def __init__(self, family: Family, pair: list[str], inverse: Any, offsets: list[float]) -> None:
        self._family, self._pair, self._inverse, self._offsets = family, pair, inverse.tolist(), offsets
        self.name, self.support, self.kinks = family.name, family.support, family.kinks
        self._kept = [parameter for parameter in family.parameters if parameter.name not in pair]
        self.parameters = (*map(Parameter, _ENDS), *self._kept)

    @classmethod
    def of(cls, family: Family, ends: Interval) -> "ByEnds | None":
        """The family by its traced `ends`, if they are linear in two parameters and mix them."""
        low, high = (linear_terms(end, family.names) for end in (ends.low, ends.high))
        if not low or not high or len(pair := list(low | high)) != 2 or len(low) + len(high) == 2:
            return None
        matrix = np.array([[terms.get(name, 0.0) for name in pair] for terms in (low, high)])
        whole = any(p.domain.whole for p in family.parameters if p.name in pair)
        if whole or family.discrete or not np.linalg.det(matrix):
            return None
        origin: dict[Expr, Expr] = {graph.variable(name): graph.ZERO for name in pair}
        offsets = [end.static for end in graph.substitute([ends.low, ends.high], origin)]
        return cls(family, pair, np.linalg.inv(matrix), offsets)

    def to_ends(self, params: Params) -> Params:
        ends = self._family.ends(**params)
        return dict(zip(_ENDS, (ends.low, ends.high), strict=True)) | {p.name: params[p.name] for p in self._kept}

    def from_ends(self, params: Params) -> Params:
        low, high = (params[name] - offset for name, offset in zip(_ENDS, self._offsets, strict=True))
        solved = {name: a * low + b * high for name, (a, b) in zip(self._pair, self._inverse, strict=True)}
        return {name: solved[name] if name in solved else params[name] for name in self._family.names}

    def ends(self, **params: Any) -> Interval:
        closed = self._family.ends(**self.from_ends(params)).closed
        return Interval(params[_ENDS[0]], params[_ENDS[1]], closed)

    def logpdf(self, x: Value, /, **params: Any) -> Value:
        own = self.from_ends(params)
        first, second = (p.domain.holds(own[p.name]) for p in self._family.parameters if p.name in self._pair)
        return self._family.logpdf(x, **own) + np.where(first & second, 0.0, -np.inf)

    def logcdf(self, x: Value, /, **params: Any) -> Value:
        return self._family.logcdf(x, **self.from_ends(params))

    def logsf(self, x: Value, /, **params: Any) -> Value:
        return self._family.logsf(x, **self.from_ends(params))

    def start(self, data: Summary) -> Params:
        return self.to_ends(self._family.start(data))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Any:
        return self._family.may_have_other_peaks(data, self.from_ends(params))

    def restarts(self, data: Summary) -> Iterator[Params]:
        return map(self.to_ends, self._family.restarts(data))
