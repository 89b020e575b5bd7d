"""Profile limits checked by fits of their own.

A profile is followed from the estimate, along one branch of the likelihood. In a family with limit laws and
several peaks, another branch may be higher by the time that a limit is reached, and the true limit lies beyond.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import Error
from thetahat.estimate.limits import limit_task, limits_of
from thetahat.estimate.single import estimate
from thetahat.families.family import Limit
from thetahat.families.mixture_law import Blend
from thetahat.inference import contour, extremes, targets
from thetahat.inference.fitted import Fitted, support_edges
from thetahat.inference.limits import drop_for, limits
from thetahat.inference.peak import Peak
from thetahat.inference.quantities import Feature, Quantity
from thetahat.inference.refits import Refits, ends_of, ends_reached
from thetahat.inference.slicing import best_with
from thetahat.likelihood.model import Model
from thetahat.likelihood.task import Task

_PURPOSE = "A profile likelihood"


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
    reached = []
    for limit, law in _plausible_laws(model.task, peak.top - drop_for(level)):
        params, free = law.result.params, law.result.free
        members = [params]
        if limit not in model.task.family.limits:
            # Which way a family runs towards the law of its tail depends on that law's own parameters.
            own = law.peak(_PURPOSE)
            found = limits(targets.of_parameters(own, free), level, monotone=True, short=peak.top - own.top)
            members += [params | {name: value} for line in found for name, value in zip(free, line, strict=True)]
        reached += [limit.values(**{k: np.float64(1) * v for k, v in member.items()}) for member in members]
    return ends_reached(model.task, names, reached)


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


def _without_components(task: Task, family: Blend, names: Sequence[str], found: Floats) -> Floats:
    """A component whose weight may be 0 may have any parameters at all, though no slope leads to them."""
    found, labels = found.copy(), {name: name for name in family.names}
    for weight, (_, own) in zip(family.weights(labels), family.parts(labels), strict=True):
        if weight in names and found[0, names.index(weight)] == 0:
            for name in set(own.values()).intersection(names):
                found[:, names.index(name)] = ends_of(task, name)
    return found


def widened(peak: Peak, names: Sequence[str], found: Floats, level: float) -> Floats:
    """The limits of some parameters, as two lines, each moved out until no fit with it fixed is plausible."""
    if isinstance(peak.surface, Model) and isinstance(mixture := peak.result.family, Blend):
        return _without_components(peak.surface.task, mixture, names, found)
    if not (model := branched(peak)):
        return found
    result, family, found = peak.result, model.task.family, found.copy()
    if model.may_have_other_peaks(peak.point.tolist()):
        for point in _plausible_points(model, peak.top - drop_for(level), peak.top):
            params = model.params(point.tolist())
            found = _hull(found, np.array([[params[name] for name in names]] * 2))
    for index, name in enumerate(names):
        unit = float(model.standard.factor(family.parameters[family.names.index(name)].units))
        refits = Refits(model.task, estimate, name, peak.top - drop_for(level, name in support_edges(result)))
        found[:, index] = refits.widened(found[:, index], result.params[name], unit)
    return found
