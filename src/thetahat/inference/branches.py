"""Profile limits checked by fits of their own.

A profile is followed from the estimate, along one branch of the likelihood. In a family with limit laws and
several peaks, another branch may be higher by the time that a limit is reached, and the true limit lies beyond.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error
from thetahat.estimate.limits import limit_task, limits_of
from thetahat.estimate.single import estimate
from thetahat.families.family import Limit
from thetahat.inference import contour, extremes, targets
from thetahat.inference.fitted import Fitted, domains, support_edges
from thetahat.inference.limits import drop_for, limits
from thetahat.inference.links import linked, unlinked
from thetahat.inference.peak import Peak
from thetahat.inference.quantities import Feature, Quantity
from thetahat.inference.slicing import best_with
from thetahat.likelihood.model import Model
from thetahat.likelihood.task import Task

# After this many steps, each four times the last, a profile that has not dropped never will.
_MOST_STEPS, _MOST_FAILURES = 14, 3
_FARTHEST_LOG, _LONG_STEP = 16.0, 10.0
_PURPOSE = "A profile likelihood"


def holding(task: Task, values: Mapping[str, float]) -> Task:
    """The same task with more parameters fixed."""
    bounds, start = ({k: v for k, v in given.items() if k not in values} for given in (task.bounds, task.start))
    return replace(task, fixed={**task.fixed, **values}, bounds=bounds, start=start)


def _ends(task: Task, name: str) -> tuple[float, float]:
    domain = domains(task.family)[name]
    bound = task.bounds.get(name, domain)
    return float(max(domain.low, bound.low)), float(min(domain.high, bound.high))


def _plausible_laws(task: Task, cutoff: float) -> Iterator[tuple[Limit, Fitted]]:
    """The fit of each limit law that is above the cutoff."""
    for limit in limits_of(task):
        if inner := limit_task(task, limit):
            with suppress(Error):
                if (result := estimate(inner)).loglik > cutoff:
                    yield limit, Fitted(result, inner)


def _is_of_whole_law(task: Task, limit: Limit) -> bool:
    """Whether the family itself tends to this limit, and not just the part of it that truncation leaves."""
    return limit in task.family.limits and limit.beyond is None


def at_limit_laws(peak: Peak, names: Sequence[str], level: float) -> Floats:
    """The lower and upper ends of their ranges that some parameters reach in a plausible limit law; else NaN."""
    model = peak.surface
    if not isinstance(model, Model) or not model.task.is_plain or model.task.family.has_aliases:
        return np.full((2, len(names)), np.nan)
    values = []
    for limit, law in _plausible_laws(model.task, peak.top - drop_for(level)):
        params, free = law.result.params, law.result.free
        members = [params]
        if limit not in model.task.family.limits:
            # Which way a family runs towards the law of its tail depends on that law's own parameters.
            own = law.peak(_PURPOSE)
            found = limits(targets.of_parameters(own, free), level, monotone=True, short=peak.top - own.top)
            members += [params | {name: value} for line in found for name, value in zip(free, line, strict=True)]
        reached = (limit.values(**{k: np.float64(1) * v for k, v in member.items()}) for member in members)
        values += [[float(each[name]) for name in names] for each in reached]
    ends = np.transpose([_ends(model.task, name) for name in names])
    return np.where((np.reshape(values, (-1, 1, len(names))) == ends).any(0), ends, np.nan)


def branched(peak: Peak) -> Model | None:
    """The peak's surface, if it is a plain likelihood on which a profile may have more than one branch."""
    model = peak.surface
    if not isinstance(model, Model) or not model.task.is_plain:
        return None
    family = model.task.family
    if not family.may_doubt or family.has_aliases or model.chart.solved.has_aliases:
        return None
    if limits_of(model.task) or (model.kinked is None and model.may_have_other_peaks(peak.point.tolist())):
        return model
    # A spike can draw a profile away from the branch that is higher at the limit.
    return model if model.spikes and not (peak.is_smooth and contour.is_closed(peak, drop_for(0.99))) else None


def _plausible_points(model: Model, cutoff: float, top: float) -> Floats:
    """Where the family's own restarts and scan lead, wherever that is plausible."""
    index, starts = model.scan() or (0, [])
    climbs = [best_with(model, start, {index: start[index]}) for start in starts]
    climbs += [best_with(model, start) for start in model.restarts()]
    return np.array([c.point for c in climbs if cutoff + 1e-3 < c.value < top + 1e-5 and not model.degenerate(c.point)])


def _hull(one: Floats, other: Floats) -> Floats:
    return np.array([np.fmin(one[0], other[0]), np.fmax(one[1], other[1])])


def widened_quantity(peak: Peak, quantity: Quantity, found: Floats, level: float) -> Floats:
    """The limits of a quantity, as two lines, moved out to its values in any other plausible part of the family."""
    if not (model := branched(peak)):
        return found
    count, cutoff = found.shape[1], peak.top - drop_for(level)
    laws = [(limit, law) for limit, law in _plausible_laws(model.task, cutoff) if limit.rival]
    for law in (law for limit, law in laws if isinstance(quantity, Feature) and _is_of_whole_law(model.task, limit)):
        lesser = law.peak(_PURPOSE)
        aims = replace(targets.of_quantity(lesser, quantity, count), is_known=np.isinf(found))
        own = limits(aims, level, short=peak.top - lesser.top)
        found = _hull(found, own)
    in_doubt = laws or peak.result.limit or model.may_have_other_peaks(peak.point.tolist())
    if in_doubt and peak.is_batchable and len(points := _plausible_points(model, cutoff, peak.top)):
        found = extremes.from_points(targets.of_quantity(peak, quantity, count), points, found, drop_for(level))
    return found


def widened(peak: Peak, names: Sequence[str], found: Floats, level: float) -> Floats:
    """The limits of some parameters, as two lines, each moved out until no fit with it fixed is plausible."""
    if not (model := branched(peak)):
        return found
    result, family, found = peak.result, model.task.family, found.copy()
    if model.may_have_other_peaks(peak.point.tolist()):
        for point in _plausible_points(model, peak.top - drop_for(level), peak.top):
            params = model.params(point.tolist())
            found = _hull(found, np.array([[params[name] for name in names]] * 2))
    for index, name in enumerate(names):
        ends, value = _ends(model.task, name), np.float64(result.params[name])
        units = next(p.units for p in family.parameters if p.name == name)
        usual = 1.0 if np.isfinite(ends).any() else float(model.standard.factor(units))
        cutoff = peak.top - drop_for(level, name in support_edges(result))
        for side, limit in enumerate((min(found[0, index], value), max(found[1, index], value))):
            distance = np.nan_to_num(abs(linked(limit, *ends) - linked(value, *ends)), posinf=0.0)
            distance = distance or max(usual, abs(linked(limit, *ends)))
            step = (2 * side - 1) * distance / 10
            found[side, index] = _limit_beyond(model.task, name, limit, step, usual, cutoff)
    return found


def _limit_beyond(task: Task, name: str, limit: float, step: float, usual: float, cutoff: float) -> float:
    """Step outwards on the linked scale, on which `usual` is an ordinary distance."""
    ends = _ends(task, name)

    @cache
    def excess(position: float) -> float:
        try:
            return estimate(holding(task, {name: float(unlinked(position, *ends))})).loglik - cutoff
        except DataError:
            return -1.0
        except Error:
            return math.nan

    inner = origin = linked(np.float64(limit), *ends)
    if not math.isfinite(inner) or not excess(inner) > 1e-4:
        return limit
    reach = _FARTHEST_LOG if np.isfinite(ends).any() else math.inf
    failures = 0
    for _ in range(_MOST_STEPS):
        outer = np.clip(inner + step, origin - reach, origin + reach)
        if math.isnan(excess(outer)):
            # Either the step was too long, or the family has all but reached a limit law that is plausible too.
            step, failures = step / 4, failures + 1
            if failures > _MOST_FAILURES:
                break
            continue
        if excess(outer) < 0:
            crossing = scipy.optimize.brentq(
                lambda at: np.nan_to_num(excess(at), nan=1.0), inner, outer, xtol=1e-5 * abs(step)
            )
            return float(unlinked(crossing, *ends))
        is_level = abs(excess(outer) - excess(inner)) < excess(outer) / 1000
        if outer == inner or (is_level and abs(step) > _LONG_STEP * usual):
            break
        inner, step = outer, step * (1 if failures else 4)
    return ends[int(step > 0)]
