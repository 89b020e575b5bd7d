"""Profile likelihoods, and the intervals that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.inference import branches, contour, targets
from thetahat.inference.entries import entry, with_entries
from thetahat.inference.fitted import Fitted, refuse_collinear, support_edges
from thetahat.inference.limits import drop_for, limits
from thetahat.inference.march import check_height
from thetahat.inference.peak import Peak
from thetahat.inference.quantities import Jumps, Quantity
from thetahat.inference.slicing import AlongCoordinate, Slice, best_meeting, summit, walk
from thetahat.likelihood.model import Model
from thetahat.progress import tracked

__all__ = ["Profile", "curve", "drop_for", "limits", "of_parameters", "of_quantity", "slice_at", "summit"]

_PURPOSE = "A profile likelihood"
_FARTHEST = 2.0**50


@dataclass(frozen=True)
class Profile:
    """The log-likelihood at each of `values` of one parameter, maximised over the others."""

    name: str
    values: Floats
    loglik: Floats


def _own_coordinates(peak: Peak) -> Peak | None:
    """The same peak with a coordinate for each of the family's own parameters, if it has other ones."""
    surface = peak.surface
    if not isinstance(surface, Model) or surface.chart.solved is surface.task.family:
        return None
    if len(surface.free) != len(surface.coordinates) or not surface.task.is_plain:
        return None
    # On the way to a limit law, the family's own parameters may lie along too thin a ridge to follow.
    if peak.result.limit and not support_edges(peak.result):
        return None
    plain = Model(surface.task, surface.standard, plain=True)
    inward = np.where(peak.point <= peak.box[0], 1.0, np.where(peak.point >= peak.box[1], -1.0, 0.0))
    for nudge in (0.0, 1e-5):
        point = np.array(plain.point(surface.params((peak.point + nudge * inward * peak.widths).tolist())), dtype=float)
        if np.isfinite(point).all() and np.isfinite(jet := np.array(plain.objective(point.tolist()))).all():
            return replace(peak, surface=plain, point=point, jet=jet)
    return None


def _checks_for(peak: Peak) -> Any:
    """The module that looks for other branches of this kind of surface."""
    if isinstance(peak.surface, Model) or not (peak.result.family and peak.result.family.limits):
        return branches
    from thetahat.inference.regression import branches as of_regression

    return of_regression


@np.errstate(all="ignore")
def of_parameters(peak: Peak, names: Sequence[str], level: float) -> Floats:
    if not names:
        return np.zeros((2, 0))
    plain = _own_coordinates(peak)
    if (quick := contour.coordinate_limits(plain or peak, names, drop_for(level))) is not None:
        if not branches.branched(peak):
            return quick
        known = branches.at_limit_laws(peak, names, level)
        return branches.widened(peak, names, np.where(np.isnan(known), quick, known), level)
    checks = _checks_for(peak)
    known, found = checks.at_limit_laws(peak, names, level), np.empty((2, len(names)))
    # A parameter that mixes several working coordinates is easier to follow as a coordinate of its own.
    is_mixed = (targets.of_parameters(peak, names).dependence().sum(1) > 1) & bool(plain)
    for chosen, place in ((is_mixed, plain or peak), (~is_mixed, peak)):
        if chosen.any():
            aims = targets.of_parameters(place, list(compress(names, chosen)))
            found[:, chosen] = limits(replace(aims, is_known=~np.isnan(known[:, chosen])), level, monotone=True)
    found = checks.widened(peak, names, np.where(np.isnan(known), found, known), level)
    if not peak.result.edges:
        return np.asarray(found)
    # The estimate may be at a limit, or on an end of the support, that the coordinates miss by a rounding.
    estimates = np.array([entry(peak.result.params, name) for name in names], dtype=float)
    found = np.where(abs(found - estimates) <= 4 * np.spacing(abs(estimates)), estimates, found)
    return np.array([np.minimum(found[0], estimates), np.maximum(found[1], estimates)])


@np.errstate(all="ignore")
def of_quantity(fitted: Fitted, quantity: Quantity, value: Floats, level: float) -> Floats:
    peak = fitted.peak(_PURPOSE)
    if quantity.jumps:
        return np.array([_whole_quantiles(peak, quantity.jumps, value, side, level) for side in (-1, 1)])
    found = limits(targets.of_quantity(peak, quantity, value.size), level)
    return branches.widened_quantity(peak, quantity, found, level).reshape(2, *value.shape)


def _whole_quantiles(peak: Peak, jumps: Jumps, estimates: Floats, side: int, level: float) -> Floats:
    """The limits on one side of quantiles that move in jumps, which come from the limits of the cdf."""

    def is_plausible(x: Floats, wanted: Any) -> Any:
        aims = targets.of_quantity(peak, jumps.cdf(x - (side > 0)), x.size)
        unwanted = np.array([(side < 0) | ~wanted, (side > 0) | ~wanted]).reshape(2, -1)
        low, high = limits(replace(aims, is_known=unwanted), level).reshape(2, *x.shape)
        return wanted & (low < jumps.shares if side > 0 else high >= jumps.shares)

    inner, stride, growing = estimates, np.ones(estimates.shape), np.ones(estimates.shape, bool)
    while (growing := is_plausible(inner + side * stride, growing & (stride <= _FARTHEST))).any():
        inner, stride = inner + side * stride * growing, stride * (1 + growing)
    endless = stride > _FARTHEST
    while (closing := ~endless & ((stride := stride / 2) >= 1)).any():
        inner = inner + side * stride * is_plausible(inner + side * stride, closing)
    return np.where(endless, side * math.inf, inner)


def slice_at(peak: Peak, name: str, value: float, near: Slice) -> Slice:
    """The best point at which a parameter has this value; of value -inf if there is none."""
    aims = targets.of_parameters(peak, [name])
    used = np.flatnonzero(aims.dependence()[0])
    nowhere = near._replace(value=-math.inf, settled=False)
    if len(used) == 1:
        params = with_entries(peak.surface.params(peak.point.tolist()), {name: value}, peak.result.free)
        place, slicer = float(peak.surface.point(params)[used[0]]), AlongCoordinate(peak, used[0])
        slack = 1e-13 * abs(place)
        if not (slicer.ends[0] - slack <= place <= slicer.ends[1] + slack and math.isfinite(place)):
            return nowhere
        return walk(peak, slicer, float(np.clip(place, *slicer.ends)), near)
    return best_meeting(aims, np.array([value]), near)


@np.errstate(all="ignore")
def curve(fitted: Fitted, name: str, values: Any) -> Profile:
    result = fitted.result
    if name not in result.free:
        raise unknown_name("estimated parameter", name, result.free)
    refuse_collinear(result, name)
    peak, centre = fitted.peak(_PURPOSE), float(entry(result.params, name))
    if targets.of_parameters(peak, [name]).dependence().sum() > 1:
        peak = _own_coordinates(peak) or peak
    values = _default_values(peak, name, centre) if values is None else np.array(as_numbers(values, "values"), ndmin=1)
    if values.ndim > 1 or np.isnan(values).any():
        raise DataError("values must be a list of numbers.")
    loglik, near = np.empty(len(values)), {side: summit(peak) for side in (False, True)}
    outwards = np.argsort(abs(values - centre) if math.isfinite(centre) else -np.sign(centre) * values)
    for index in tracked(outwards.tolist(), len(values), "Profiling"):
        side = bool(values[index] > centre)
        found = slice_at(peak, name, float(values[index]), near[side])
        check_height(peak, found)
        loglik[index], near[side] = found.value, found if found.settled else near[side]
    return Profile(name, values, loglik)


def _default_values(peak: Peak, name: str, centre: float) -> Floats:
    """About 40 values across the 99.9% interval, or as far as is worth showing where that has no end."""
    low, high = of_parameters(peak, [name], 0.999)[:, 0]
    known = [x for x in (low, centre, high) if math.isfinite(x)] or [0.0]
    width = (max(known) - min(known)) or abs(known[0]) or 1.0
    low, high = max(low, min(known) - 10 * width), min(high, max(known) + 10 * width)
    middle = min(max(centre, low), high)
    values = np.concatenate((np.linspace(low, middle, 21), np.linspace(middle, high, 21)))
    whole = any(c.name == name and c.domain.whole for c in peak.surface.coordinates)
    return np.unique(np.round(values) if whole else values)
