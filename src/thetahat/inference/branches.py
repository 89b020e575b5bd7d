"""Profile limits checked by fits of their own.

A profile is followed from the estimate, along one branch of the likelihood. In a family with limit laws and
several peaks, another branch may be higher by the time that a limit is reached, and the true limit lies beyond.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error
from thetahat.estimate.limits import fit_limit
from thetahat.estimate.single import estimate
from thetahat.inference.fitted import Peak
from thetahat.inference.links import linked, unlinked
from thetahat.likelihood.model import Model
from thetahat.likelihood.task import Task

# After this many steps, each four times the last, a profile that has not dropped never will.
_MOST_STEPS, _MOST_FAILURES = 14, 3
_FARTHEST_LOG = 16.0


def holding(task: Task, values: Mapping[str, float]) -> Task:
    """The same task with more parameters fixed."""
    bounds, start = ({k: v for k, v in given.items() if k not in values} for given in (task.bounds, task.start))
    return replace(task, fixed={**task.fixed, **values}, bounds=bounds, start=start)


def at_limit_laws(peak: Peak, names: Sequence[str], drop: float) -> Floats:
    """The values that some parameters tend to in each limit law that is plausible, as a line for each law."""
    model = peak.surface
    if not isinstance(model, Model) or not model.task.is_plain or model.task.family.has_aliases:
        return np.zeros((0, len(names)))
    fits = filter(None, (fit_limit(model, limit, estimate) for limit in model.task.family.limits))
    values = [[fit.params[name] for name in names] for fit in fits if fit.loglik >= peak.top - drop]
    return np.reshape(values, (-1, len(names)))


def widened(peak: Peak, names: Sequence[str], limits: Floats, drop: float) -> Floats:
    """The limits of some parameters, as two lines, each moved out until no fit with it fixed is plausible."""
    model, result = peak.surface, peak.result
    if not isinstance(model, Model) or not model.task.is_plain:
        return limits
    family = model.task.family
    if not (family.limits and family.may_doubt) or family.has_aliases or model.chart.solved.has_aliases:
        return limits
    limits = limits.copy()
    for index, name in enumerate(names):
        parameter = next(p for p in family.parameters if p.name == name)
        domain = parameter.domain
        bound = model.task.bounds.get(name, domain)
        ends = float(max(domain.low, bound.low)), float(min(domain.high, bound.high))
        low, high = min(limits[0, index], result.params[name]), max(limits[1, index], result.params[name])
        usual = 1.0 if np.isfinite(ends).any() else float(model.standard.factor(parameter.units))
        width = np.nan_to_num(linked(high, *ends) - linked(low, *ends), nan=usual, posinf=usual) or usual
        limits[:, index] = [
            _limit_beyond(model.task, name, ends, limit, side * width / 20, peak.top - drop)
            for side, limit in ((-1, low), (1, high))
        ]
    return limits


def _limit_beyond(task: Task, name: str, ends: tuple[float, float], limit: float, step: float, cutoff: float) -> float:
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
        if math.isnan(beyond := excess(outer)):
            # Either the step was too long, or the family has all but reached a limit law that is plausible too.
            step, failures = step / 4, failures + 1
            if failures > _MOST_FAILURES:
                break
            continue
        if beyond < 0:
            crossing = scipy.optimize.brentq(
                lambda at: np.nan_to_num(excess(at), nan=1.0), inner, outer, xtol=1e-5 * abs(step)
            )
            return float(unlinked(crossing, *ends))
        if outer == inner:
            break
        inner, step = outer, step * (1 if failures else 4)
    return ends[int(step > 0)]
