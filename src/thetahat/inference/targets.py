"""Quantities as functions of a surface's coordinates, with their first and second derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.families.domains import Units
from thetahat.families.family import Params
from thetahat.inference.entries import entry
from thetahat.inference.links import linked
from thetahat.inference.peak import Peak
from thetahat.inference.quantities import (
    Feature,
    Quantity,
    feature_of,
    has_no_quantile_formula,
    quantile_from,
    quantiles_around,
)
from thetahat.likelihood.expectation import law_at
from thetahat.likelihood.model import Model

# As a share of a coordinate's width. A limit errs only by the square of the error in a slope.
_STEP = 2e-3
# Beyond this many coordinates, mixed second derivatives cost more than the steps that they save.
_MOST_MIXED = 8

Values = Callable[[Floats, Indices], Floats]
"""From points (coordinate, problem, node) and each problem's entry, to values (problem, node)."""


@cache
def _stencil(size: int) -> tuple[Floats, Floats, Floats]:
    """Offsets by coordinate and node, and the weights that make a gradient and a Hessian of the values."""
    unit = np.eye(size)
    pairs = list(combinations(range(size), 2)) if size <= _MOST_MIXED else []
    offsets = np.array([np.zeros(size), *unit, *-unit, *(s * (unit[i] + unit[j]) for i, j in pairs for s in (1, -1))])
    first, second = np.zeros((len(offsets), size)), np.zeros((len(offsets), size, size))
    for i in range(size):
        first[[1 + i, 1 + size + i], i] = 0.5, -0.5
        second[[0, 1 + i, 1 + size + i], i, i] = -2, 1, 1
    for k, (i, j) in enumerate(pairs):
        second[1 + 2 * size + 2 * k : 3 + 2 * size + 2 * k, i, j] = 0.5
        second[:, i, j] -= (second[:, i, i] + second[:, j, j]) / 2
        second[0, i, j] -= 1
        second[:, j, i] = second[:, i, j]
    return offsets.T, first, second.reshape(len(offsets), -1)


def both_sides(entries: Indices) -> tuple[Indices, Floats]:
    """Each entry twice, with the side of its lower limit (-1) and then of its upper one (1)."""
    return np.tile(entries, 2), np.repeat([-1.0, 1.0], len(entries))


@dataclass
class Targets:
    """Some numbers that depend on the point. Each is called an entry."""

    peak: Peak
    values: Values
    count: int
    low: float = -np.inf
    high: float = np.inf
    may_have_poles: bool = False
    is_known: Any = None
    """Which lower and upper limits, as two lines, the caller already has and need not be looked for."""
    around: Values | None = None
    """A quicker `values`, for when each problem's points lie close to its first."""

    def at(self, points: Floats, entries: Indices) -> Floats:
        """One value for each line of `points`."""
        return self.values(points.T[:, :, None], entries)[:, 0]

    def jets(self, points: Floats, entries: Indices, *, link: bool = False) -> tuple[Floats, Floats, Floats]:
        """Values, gradients and Hessians by central differences, which stay inside the box."""
        peak, size = self.peak, points.shape[1]
        offsets, first, second = _stencil(size)
        steps = np.maximum(_STEP * peak.widths, 1e-12 * abs(peak.point))
        centres = np.minimum(np.maximum(points, peak.box[0] + 1.001 * steps), peak.box[1] - 1.001 * steps)
        values = (self.around or self.values)(centres.T[:, :, None] + (steps[:, None] * offsets)[:, None], entries)
        values = linked(values, self.low, self.high) if link else values
        changes = values - values[:, :1]
        slopes = changes @ first / steps
        bends = (changes @ second).reshape(-1, size, size) / (steps * steps[:, None])
        if (centres == points).all():
            return values[:, 0], slopes, bends
        shifts = points - centres
        turned = (bends @ shifts[:, :, None])[:, :, 0]
        return values[:, 0] + ((slopes + turned / 2) * shifts).sum(1), slopes + turned, bends

    def dependence(self) -> Any:
        """For each entry and coordinate, whether the one changes with the other."""
        peak, size = self.peak, len(self.peak.point)
        inward = np.where(peak.box[1] - peak.point < peak.point - peak.box[0], -1.0, 1.0) * peak.widths
        # A little off the estimate, where no coordinate hides behind a zero or an infinity.
        base = peak.point + 0.0137 * inward
        nodes = base[:, None] + np.hstack((np.zeros((size, 1)), np.diag(0.31 * inward)))
        values = self.values(np.repeat(nodes[:, None], self.count, 1), np.arange(self.count))
        return values[:, 1:] != values[:, :1]


def _point_by_point(peak: Peak, of_params: Callable[[Params], Any], count: int) -> Values:
    """A user's function need not take arrays, so it gets one point at a time."""

    def values(points: Floats, entries: Indices) -> Floats:
        found = np.empty(points.shape[1:])
        known: dict[bytes, Floats] = {}
        for problem, node in np.ndindex(found.shape):
            point = points[:, problem, node]
            if (key := point.tobytes()) not in known:
                try:
                    known[key] = np.ravel(of_params(peak.surface.params(list(point))))
                except (ArithmeticError, ValueError):
                    known[key] = np.full(count, np.nan)
            found[problem, node] = known[key][entries[problem]]
        return found

    return values


def _by_lanes(peak: Peak, of_lanes: Callable[[Params, Indices], Floats]) -> Values:
    def values(points: Floats, entries: Indices) -> Floats:
        params = peak.surface.params(list(points.reshape(len(points), -1)))
        return of_lanes(params, np.repeat(entries, points.shape[2])).reshape(points.shape[1:])

    return values


def of_parameters(peak: Peak, names: Sequence[str]) -> Targets:
    surface = peak.surface

    def values(points: Floats, entries: Indices) -> Floats:
        params = surface.params(list(points))
        found = np.empty((len(names), *points.shape[1:]))
        for line, name in zip(found, names, strict=True):
            line[...] = params[name]
        return found[entries, np.arange(len(entries))]

    if isinstance(surface, Model):
        return Targets(peak, values, len(names))
    return Targets(
        peak, _point_by_point(peak, lambda params: [entry(params, name) for name in names], len(names)), len(names)
    )


def _means(model: Model, points: Floats) -> Floats | None:
    """By the family's own formula, if it holds at all these points; NaN where it has lost its digits."""
    family, params = model.task.family, model.params(list(points))
    means = np.broadcast_to(family.mean(**params), points.shape[1:])
    if not np.isfinite(means).all():
        return None
    standard = partial(model.standard.from_user, Units.LOCATION)
    for location in (params[p.name] for p in family.parameters if p.units is Units.LOCATION):
        means = np.where(abs(standard(location)) > 1e10 * (1 + abs(standard(means))), np.nan, means)
    return means


def of_quantity(peak: Peak, quantity: Quantity, count: int) -> Targets:
    surface, family = peak.surface, peak.result.family
    if not isinstance(quantity, Feature):
        values = _by_lanes(peak, quantity.of_lanes) if quantity.of_lanes else None
        values = values or _point_by_point(peak, quantity.of_params, count)
        return Targets(peak, values, count, quantity.low, quantity.high, quantity.may_have_poles)
    kind, at = quantity.kind, np.ravel(quantity.at)
    assert family is not None
    if not isinstance(surface, Model):
        values = _point_by_point(peak, lambda params: feature_of(family, kind, at, params), count)
        return Targets(peak, values, count, quantity.low, quantity.high)

    @cache
    def median() -> float:
        law, params = law_at(surface, list(peak.point))
        return float(feature_of(law, "quantile", 0.5, params))

    def of_law(points: Floats, entries: Indices) -> Floats:
        # A working family may know its mean only as an integral. It is needed only at a limit.
        if kind == "mean" and (means := _means(surface, points)) is not None:
            return means
        law, params = law_at(surface, list(points))
        if kind == "quantile" and has_no_quantile_formula(law):
            return quantile_from(median(), law, np.broadcast_to(at[entries, None], points.shape[1:]), params)
        return np.broadcast_to(feature_of(law, kind, at[entries, None], params), points.shape[1:])

    def around(points: Floats, entries: Indices) -> Floats:
        law, params = law_at(surface, list(points))
        found = quantiles_around(law, at[entries, None], params)
        return found if found.shape == points.shape[1:] and np.isfinite(found).all() else of_law(points, entries)

    is_dear = kind == "quantile" and family.dear_quantiles
    return Targets(peak, of_law, count, quantity.low, quantity.high, around=around if is_dear else None)
