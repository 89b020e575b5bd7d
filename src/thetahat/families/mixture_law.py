"""A weighted blend of laws, however its weights are expressed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.families import numeric
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family, Params
from thetahat.families.wrapped import blended_tail, closedness, hull, is_endless, log_blend, wide_logpdf, wide_logtail


class Blend(Family):
    """The formulas of a mixture. A subclass says which parameters give the weights."""

    def __init__(self, components: tuple[Family, ...], weights: Sequence[Parameter]) -> None:
        self.components, self.discrete = components, components[0].discrete
        self.name = f"mixture({', '.join(component.name for component in components)})"
        own = (
            replace(parameter, name=f"{parameter.name}_{i}", threshold=False)
            for i, component in enumerate(components, 1)
            for parameter in component.parameters
        )
        self.parameters = (*weights, *own)
        self.support = hull(*(component.support for component in components))
        self.assumed = numbered([], [component.assumed for component in components])
        self.shifts = all(component.shifts for component in components)
        self.scales = all(component.scales for component in components)

    @cached_property
    def leading(self) -> str:
        return f"{self.components[0].leading}_1"

    def weights(self, params: Mapping[str, Value]) -> list[Value]:
        raise NotImplementedError

    def parts(self, params: Mapping[str, Value]) -> list[tuple[Family, Params]]:
        """Each component, with those of its parameters that are given, under its own names."""
        return [
            (component, {name: params[f"{name}_{i}"] for name in component.names if f"{name}_{i}" in params})
            for i, component in enumerate(self.components, 1)
        ]

    def ends(self, **params: Value) -> Interval:
        each = [component.ends(**own) for component, own in self.parts(params)]

        def farthest(ends: list[Value], limit: float, pick: Any) -> Value:
            reached = any(isinstance(end, float) and end == limit for end in ends)
            return limit if reached else reduce(pick, ends)

        low = farthest([ends.low for ends in each], self.support.low, np.minimum)
        high = farthest([ends.high for ends in each], self.support.high, np.maximum)
        has_low = any(ends.has_low for ends in each) if is_endless(self.support.low) else self.support.has_low
        has_high = any(ends.has_high for ends in each)
        return Interval(low, high, closedness(has_low, has_high))

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        logs = [wide_logpdf(component, self.support, x, own) for component, own in self.parts(params)]
        return log_blend(self.weights(params), logs)

    def _tail(self, x: Value, params: Params, upper: bool) -> Value:
        logs, others = (
            [wide_logtail(component, self.support, x, own, side) for component, own in self.parts(params)]
            for side in (upper, not upper)
        )
        return blended_tail(self.weights(params), logs, others)

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._tail(x, params, False)

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._tail(x, params, True)

    def quantile(self, logp: Value, logq: Value, /, **params: Value) -> Value:
        return numeric.quantile(self, logp, logq, params)

    def _average(self, params: Params, values: Sequence[Value]) -> Value:
        return sum(np.where(w > 0, w * v, 0.0) for w, v in zip(self.weights(params), values, strict=True))

    def mean(self, **params: Value) -> Value:
        return self._average(params, [component.mean(**own) for component, own in self.parts(params)])

    def variance(self, **params: Value) -> Value:
        mean = self.mean(**params)
        squares = [law.variance(**own) + (law.mean(**own) - mean) ** 2 for law, own in self.parts(params)]
        return np.where(np.isinf(mean), np.inf, self._average(params, squares))

    def draw(self, rng: np.random.Generator, count: Any, /, **params: Value) -> Any:
        left, values = rng.random(count), np.array(np.nan)
        for weight, (component, own) in zip(self.weights(params), self.parts(params), strict=True):
            values = np.where(left >= 0, component.draw(rng, count, **own), values)
            left = left - weight
        return values


def numbered(weights: Sequence[Value], parts: Sequence[Mapping[str, Value]]) -> Params:
    """A mixture's public parameters, from its weights and its components' own."""
    params = {f"weight_{i}": weight for i, weight in enumerate(weights, 1)}
    return params | {f"{name}_{i}": value for i, own in enumerate(parts, 1) for name, value in own.items()}
