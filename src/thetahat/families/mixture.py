"""Mixtures: each value comes from one of several components, and nobody recorded which."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.errors import DataError
from thetahat.families.domains import Parameter, Units, real, unit
from thetahat.families.family import Family, Params
from thetahat.families.mixture_law import Blend, numbered
from thetahat.families.mixture_starts import even_start, promising_starts
from thetahat.families.summary import Summary
from thetahat.families.wrapped import on_a_line, refuse_clash, wide_logpdf, wide_logtail

# A component is degenerate if it holds few rows and is narrower than this share of the rest.
# Among many rows chance makes larger clumps, so "few" is a tenth of them, between these counts.
_FEW_ROWS, _NARROW = (5.0, 10.0), 0.1
_MOST_COMPONENTS = 10
_QUARTILES = np.array([0.25, 0.5, 0.75, 1e-3, 1 - 1e-3])
_COUNTS = np.arange(-1.0, 500.0)


def _landmarks(component: Family, params: Params) -> Any:
    """The three quartiles, and the ends of the range that holds nearly all of a component."""
    values = {name: np.float64(value) for name, value in params.items()}
    return component.quantile(np.log(_QUARTILES), np.log1p(-_QUARTILES), **values)


def _median(component: Family, params: Params) -> Any:
    if component.discrete:
        # One look at the small counts costs a fiftieth of a search for the quantile.
        reached = wide_logtail(component, real, _COUNTS, params, False) >= np.log(0.5) * (1 + 1e-12)
        if reached[-1] and not reached[0]:
            return _COUNTS[reached.argmax()]
    return _landmarks(component, params)[1]


class _Simplex(Blend):
    """A mixture whose weights sum to 1 by construction.

    The `direct` weights are parameters as they stand. Each other weight but the last is a `share` of
    what those before it have left, so that every weight can reach 0 and 1.
    """

    reports_spikes = True

    def __init__(
        self, components: tuple[Family, ...], direct: tuple[int, ...], held: frozenset[str], is_bounded: bool
    ) -> None:
        numbers = range(1, len(components) + 1)
        self._direct, self._others, self._held = direct, [i for i in numbers if i not in direct], held
        self._is_bounded = is_bounded
        names = [f"weight_{i}" for i in direct] + [f"share_{i}" for i in self._others[:-1]]
        super().__init__(components, [Parameter(name, unit) for name in names])
        self._estimated = [
            [p for p in component.parameters if f"{p.name}_{i}" not in held]
            for i, component in enumerate(components, 1)
        ]
        self.spikes = not self.discrete and any(self._estimated)

    def weights(self, params: Mapping[str, Value]) -> list[Value]:
        weights = {i: params[f"weight_{i}"] for i in self._direct}
        left: Value = 1 - sum(weights.values())
        left = np.where(left > -1e-12, np.maximum(left, 0.0), np.nan) if len(weights) > 1 else left
        for i in self._others[:-1]:
            weights[i], left = left * params[f"share_{i}"], left * (1 - params[f"share_{i}"])
        return [weights.get(i, left) for i in range(1, len(self.components) + 1)]

    def public(self, params: Params) -> Params:
        return numbered(self.weights(params), [own for _, own in self.parts(params)])

    def own(self, public: Params) -> Params:
        shares = {}
        for place, i in enumerate(self._others[:-1]):
            left = sum(public[f"weight_{j}"] for j in self._others[place:])
            shares[f"share_{i}"] = public[f"weight_{i}"] / (left + 1e-300)
        return {name: shares[name] if name in shares else public[name] for name in self.names}

    def start(self, data: Summary) -> Params:
        return self.own(even_start(self, data))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # In the weights alone the likelihood is concave.
        return any(self._estimated)

    def restarts(self, data: Summary) -> Iterator[Params]:
        starts = promising_starts(self, data, lambda public: self.degenerate(data, self.own(public)), self._is_bounded)
        return map(self.own, starts)

    def canonical(self, params: Params) -> Params | None:
        weights, parts = self.weights(params), self.parts(params)
        # With all but one weight fixed, the last is fixed too.
        settled = sum(f"weight_{i}" in self._held for i in self._direct) >= len(parts) - 1
        places: dict[Any, list[int]] = {}
        for i, (component, own) in enumerate(parts):
            # Only components with the same fixed values can change places.
            weight = round(float(weights[i]), 12) if settled or f"weight_{i + 1}" in self._held else None
            fixed = [(name, value) for name, value in own.items() if f"{name}_{i + 1}" in self._held]
            places.setdefault((component, weight, *fixed), []).append(i)
        order = list(range(len(parts)))
        for alike in (alike for alike in places.values() if len(alike) > 1):
            ranked = sorted(alike, key=lambda i: (_median(*parts[i]), *parts[i][1].values()))
            for place, i in zip(alike, ranked, strict=True):
                order[place] = i
        if order == sorted(order):
            return None
        swapped = self.own(numbered([weights[i] for i in order], [parts[i][1] for i in order]))
        return swapped | {name: params[name] for name in self._held & params.keys()}

    def _membership(self, params: Params, index: int, x: Any) -> Any:
        """The chance that each value came from one component."""
        component, own = self.parts(params)[index]
        ratio = np.exp(wide_logpdf(component, self.support, x, own) - self.logpdf(x, **params))
        return self.weights(params)[index] * np.nan_to_num(ratio)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        if not self.spikes:
            # No probability exceeds 1, so a component that holds a single count is an estimate like any other.
            return None
        weights, parts = np.array(self.weights(params)), self.parts(params)
        marks = np.array([_landmarks(*part) for part in parts])
        widths = marks[:, 2] - marks[:, 0]
        for i, estimated in enumerate(self._estimated):
            rest = np.arange(len(parts)) != i
            if all(p.units is Units.LOCATION for p in estimated) or not weights[rest].sum() * weights[i] > 0:
                continue
            usual = np.average(widths[rest], weights=weights[rest])
            if widths[i] > _NARROW * usual and widths[i] > 1e-9 * (data.max - data.min):
                continue
            covered = data.x[(data.x >= marks[i, 3]) & (data.x <= marks[i, 4])]
            if not len(covered) or covered.min() == covered.max():
                return "one component shrinks onto a single value"
            amid = np.any((marks[rest, 3] < marks[i, 1]) & (marks[i, 1] < marks[rest, 4]))
            # Under truncation a weight says little of how many rows a component holds.
            share = weights[i] if data.complete else data.mean(partial(self._membership, params, i))
            # Weights that have been scaled down still stand for at least a row each.
            rows = max(data.count, len(data.raw))
            if share * rows < (np.clip(rows / 10, *_FEW_ROWS) if amid else 2.5):
                return "one narrow component sits on a few close values"
        return None


class Mixture(Blend):
    """The mixture as users name it, with every weight a parameter."""

    reports_spikes = True

    def __init__(
        self, components: tuple[Family, ...], fixed: tuple[str, ...] = (), bounded: tuple[str, ...] = ()
    ) -> None:
        numbers = range(1, len(components) + 1)
        super().__init__(components, [Parameter(f"weight_{i}", unit) for i in numbers])
        direct = tuple(i for i in numbers if f"weight_{i}" in fixed + bounded)
        if len(direct) == len(components) and any(f"weight_{i}" in bounded for i in numbers):
            raise DataError("The weights of a mixture sum to 1, so leave one of them without a bound.")
        self._simplex = self.working = _Simplex(components, direct or (1,), frozenset(fixed), bool(bounded))

    def __reduce__(self) -> tuple[Any, ...]:
        return _mixture, (self.components,)

    def holding(self, fixed: tuple[str, ...], bounded: tuple[str, ...]) -> Family:
        return Mixture(self.components, fixed, bounded) if fixed or bounded else self

    def check_fixed(self, fixed: Mapping[str, Any]) -> None:
        for component, own in self.parts(fixed):
            component.check_fixed(own)
        given = [fixed[name] for name in self.names[: len(self.components)] if name in fixed]
        excess = sum(given) - 1
        if np.any((abs(excess) if len(given) == len(self.components) else excess) > 1e-9):
            raise DataError(
                f"The weights of a mixture sum to 1, but those in fixed= come to {np.max(excess) + 1:.10g}."
            )

    def weights(self, params: Mapping[str, Value]) -> list[Value]:
        return [params[name] for name in self.names[: len(self.components)]]

    def to_working(self, **params: Value) -> Params:
        return self._simplex.own(params)

    def from_working(self, **params: Value) -> Params:
        return self._simplex.public(params)

    def start(self, data: Summary) -> Params:
        return even_start(self, data)


@cache
def _mixture(components: tuple[Family, ...]) -> Mixture:
    return Mixture(components)


def mixture(*families: Any) -> Family:
    """A mixture of these families, with `weight_1`, `weight_2`, ... and parameters such as `mu_1`.

    Like components are numbered in order of their medians. A component can always shrink onto a
    value or two and make the likelihood as high as it likes; such fits are set aside.

    >>> x = [0.9, 1.0, 1.1, 1.3, 0.7, 1.0, 8.0, 9.0, 10.0, 9.0]
    >>> fit = th.fit(x, th.mixture("normal", "normal"))
    >>> [round(fit.params[name], 6) for name in ("weight_1", "mu_1", "mu_2")]
    [0.6, 1.0, 9.0]
    """
    if not 2 <= len(families) <= _MOST_COMPONENTS:
        raise DataError(
            f"mixture takes from 2 to {_MOST_COMPONENTS} families, as in mixture('normal', 'normal'), "
            f"but was given {len(families)}."
        )
    components = tuple(on_a_line(family, "mixture") for family in families)
    for component in components:
        if isinstance(component, Blend):
            raise DataError("A component cannot itself be a mixture: list all the components in one call.")
        refuse_clash(component, "weight", "mixture")
        refuse_clash(component, "share", "mixture")
        if component.discrete != components[0].discrete:
            raise DataError(
                f"Cannot mix {components[0].name} with {component.name}: one gives probabilities of counts "
                "and the other densities, which cannot be added."
            )
    return _mixture(components)
