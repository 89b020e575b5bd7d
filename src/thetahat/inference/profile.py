"""Profile likelihoods, and the intervals that they give."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError, unknown_name
from thetahat.inference import branches, contour, targets
from thetahat.inference.entries import entry, with_entries
from thetahat.inference.fitted import Fitted, Peak, refuse_collinear, support_edges
from thetahat.inference.links import normal_quantile
from thetahat.inference.march import Limit, check_height, march
from thetahat.inference.quantities import Feature, Quantity, feature
from thetahat.inference.slicing import AlongCoordinate, AlongFunction, Slice, best_meeting
from thetahat.inference.targets import Targets
from thetahat.likelihood.model import Model
from thetahat.progress import tracked

_PURPOSE = "A profile likelihood"
_MOST_SCOUTED = _MOST_SURVEYS = 6


@dataclass(frozen=True)
class Profile:
    """The log-likelihood at each of `values` of one parameter, maximised over the others."""

    name: str
    values: Floats
    loglik: Floats


def drop_for(level: float, at_support_edge: bool = False) -> float:
    """Half the chi-square quantile: on 1 degree of freedom, or on 2 for an end of the support."""
    return -math.log1p(-level) if at_support_edge else normal_quantile(0.5 + level / 2) ** 2 / 2


def limits(aims: Targets, level: float, *, monotone: bool = False) -> Floats:
    """The lower and upper limit of each entry, as two lines.

    `monotone` says that an entry which depends on one coordinate alone rises or falls with it.
    """
    peak, count = aims.peak, aims.count
    found = np.full(2 * count, np.nan)
    if not len(peak.point):
        return np.tile(aims.at(np.zeros((count, 0)), np.arange(count)), (2, 1))
    entries, sides = np.tile(np.arange(count), 2), np.repeat([-1.0, 1.0], count)
    uses = aims.dependence() if monotone or not peak.is_smooth else None
    if peak.is_smooth:
        jets = _coordinate_jets(uses) if uses is not None and (uses.sum(1) == 1).all() else None
        points = contour.limit_points(
            peak, jets or (lambda p, e: aims.jets(p, e, link=True)), entries, sides, drop_for(level)
        )
        done = ~np.isnan(points[:, 0])
        found[done] = aims.at(points[done], entries[done]) if done.any() else np.nan
    left = np.flatnonzero(np.isnan(found.reshape(2, count)).any(0))
    if len(left):
        uses = aims.dependence() if uses is None else uses
        scout = cache(partial(_coordinate_limits, peak))
        for index in tracked(left.tolist(), len(left), "Profiling"):
            found[index::count] = _marched(aims, index, uses[index], level, monotone, scout)
    return np.sort(found.reshape(2, count), axis=0)


def _coordinate_jets(uses: Any) -> contour.Jets:
    units, flat = uses * 1.0, np.zeros((1, uses.shape[1], uses.shape[1]))

    def jets(points: Floats, entries: Indices) -> tuple[Floats, Floats, Floats]:
        return (points * units[entries]).sum(1), units[entries], flat

    return jets


def _coordinate_limits(peak: Peak, index: int, drop: float) -> list[Limit]:
    """The points, just inside the contour, at which a coordinate is least and greatest."""
    return [march(peak, AlongCoordinate(peak, index), peak.point, side, drop * (1 - 1e-4)) for side in (-1, 1)]


def _marched(
    aims: Targets, index: int, uses: Any, level: float, monotone: bool, scout: Callable[[int, float], list[Limit]]
) -> tuple[float, float]:
    peak, surface, which = aims.peak, aims.peak.surface, np.array([index])
    edges = support_edges(peak.result)
    used: list[int] = np.flatnonzero(uses).tolist()
    # An error of order 1/n matters only when no regular parameter adds one of order 1/sqrt(n).
    drop = drop_for(level, bool(len(used)) and all(surface.coordinates[i].name in edges for i in used))
    others = (np.array(surface.point(params), dtype=float) for params in peak.result.maximizers)
    starts = [peak.point, *(np.clip(point, *peak.box) for point in others)]
    values = []
    if len(used) == 1 and (monotone or surface.coordinates[used[0]].domain.whole):
        for start in starts:
            for side in (-1, 1):
                point, place = march(peak, AlongCoordinate(peak, used[0]), start, side, drop)
                values.append(aims.at(np.where(uses, place, point)[None], which)[0])
        return min(values), max(values)
    slicer = AlongFunction(aims, index)
    # The limits of the coordinates show where the function has a pole, a jump or a second slope.
    scouted = used if 0 < len(used) <= _MOST_SCOUTED else range(len(uses) * (len(used) == 0))
    points = [*starts, *(end.point for i in scouted for end in scout(i, drop))]
    places = np.array([slicer.place_of(point) for point in points])
    values += places.tolist()
    values += [
        _far_value(slicer, peak, i, end.point, drop) for i in scouted for end in scout(i, drop) if math.isinf(end.place)
    ]
    for side in (-1, 1):
        finite = np.flatnonzero(np.isfinite(places))
        if len(finite) and not {side * math.inf, aims.high if side > 0 else aims.low} & set(values):
            values.append(_function_limit(aims, index, points[finite[(side * places[finite]).argmax()]], side, drop))
    low, high = np.clip([np.fmin.reduce(values), np.fmax.reduce(values)], aims.low, aims.high)
    return low, high


def _far_value(slicer: AlongFunction, peak: Peak, index: int, point: Floats, drop: float) -> float:
    """What a function tends to as a coordinate without a limit runs on alone; NaN if it cannot do so alone."""
    farther = point.copy()
    farther[index] += 1e6 * (point[index] - peak.point[index])
    if not peak.surface.objective(farther.tolist())[0] >= peak.top - drop:
        return math.nan
    origin, near, far = map(slicer.place_of, (peak.point, point, farther))
    if abs(far - origin) > 1e3 * abs(near - origin):
        return math.copysign(math.inf, far - origin)
    return 0.0 if abs(far) < 1e-9 * abs(origin) else far


def _function_limit(aims: Targets, index: int, start: Floats, side: int, drop: float) -> float:
    """A survey of corners is dear, so it is made only at the limit, from which the march may then go on."""
    peak, slicer = aims.peak, AlongFunction(aims, index)
    for _ in range(_MOST_SURVEYS):
        point, place = march(peak, slicer, start, side, drop)
        if peak.surface.kinked is None or not (
            math.isfinite(place) and peak.surface.may_have_other_peaks(point.tolist())
        ):
            break
        reach = peak.reach_of(slicer.gradient(point)) / 20
        found = AlongFunction(aims, index, survey=True)(
            place + side * reach / 10, summit(peak)._replace(point=point), reach
        )
        if not (found.value > peak.top - drop and side * (found.place - place) > 0):
            break
        start = found.point
    return place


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
        if np.isfinite(point).all() and np.isfinite(sum(plain.objective(point.tolist()))):
            return replace(peak, surface=plain, point=point)
    return None


@np.errstate(all="ignore")
def of_parameters(peak: Peak, names: Sequence[str], level: float) -> Floats:
    if not names:
        return np.zeros((2, 0))
    plain = _own_coordinates(peak)
    if (quick := contour.coordinate_limits(plain or peak, names, drop_for(level))) is not None:
        return branches.widened(peak, names, quick, drop_for(level))
    aims = targets.of_parameters(peak, names)
    if plain and (shared := aims.dependence().sum(1) > 1).any():
        found = np.empty((2, len(names)))
        for chosen, place in ((shared, plain), (~shared, peak)):
            if chosen.any():
                chosen_aims = targets.of_parameters(place, np.array(names)[chosen].tolist())
                found[:, chosen] = limits(chosen_aims, level, monotone=True)
    else:
        found = limits(aims, level, monotone=True)
    found = branches.widened(peak, names, found, drop_for(level))
    # The estimate may be at a limit, or on an end of the support, that the coordinates miss by a rounding.
    estimates = np.array([entry(peak.result.params, name) for name in names], dtype=float)
    if peak.result.edges:
        found = np.where(abs(found - estimates) <= 4 * np.spacing(abs(estimates)), estimates, found)
        return np.array([np.minimum(found[0], estimates), np.maximum(found[1], estimates)])
    return found


@np.errstate(all="ignore")
def of_quantity(fitted: Fitted, quantity: Quantity, value: Floats, level: float) -> Floats:
    peak, family = fitted.peak(_PURPOSE), fitted.result.family
    if isinstance(quantity, Feature) and quantity.kind == "quantile" and family and family.discrete:
        pairs = zip(np.ravel(quantity.at), value.ravel(), strict=True)
        found = np.array([[_whole_quantile(peak, q, x, side, level) for side in (-1, 1)] for q, x in pairs]).T
    else:
        found = limits(targets.of_quantity(peak, quantity, value.size), level)
    return found.reshape(2, *value.shape)


def _whole_quantile(peak: Peak, share: float, estimate: float, side: int, level: float) -> float:
    """A quantile that moves in jumps has no slope, so its limit comes from the limits of the cdf."""

    def is_plausible(x: float) -> bool:
        aims = targets.of_quantity(peak, feature(peak.result, "cdf", x - (side > 0)), 1)
        low, high = limits(aims, level)[:, 0]
        return bool(low < share if side > 0 else high >= share)

    inner, stride = estimate, 1.0
    while is_plausible(inner + side * stride):
        inner, stride = inner + side * stride, 2 * stride
        if stride > 2**50:
            return side * math.inf
    while (stride := stride / 2) >= 1:
        inner += side * stride * is_plausible(inner + side * stride)
    return inner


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
        return slicer(float(np.clip(place, *slicer.ends)), near, 0.0)
    return best_meeting(aims, np.array([value]), near)


def summit(peak: Peak) -> Slice:
    return Slice(peak.point, math.nan, peak.top, 0.0, True)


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
