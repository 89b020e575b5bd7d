"""The dearest way to a profile limit, and the surest: a whole fit at each value of the parameter."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error
from thetahat.estimate.result import Result
from thetahat.families.domains import real
from thetahat.families.family import Params
from thetahat.inference.fitted import domains
from thetahat.inference.links import linked, unlinked

# After this many steps, each four times the last, a profile that has not dropped never will.
_MOST_STEPS, _MOST_FAILURES = 14, 3
_FARTHEST_LOG, _LONG_STEP = 16.0, 10.0


def holding(task: Any, values: Mapping[str, float]) -> Any:
    """The same request, of a family or a regression, with more parameters fixed."""
    bounds, start = ({k: v for k, v in given.items() if k not in values} for given in (task.bounds, task.start))
    return replace(task, fixed={**task.fixed, **values}, bounds=bounds, start=start)


def ends_of(task: Any, name: str) -> tuple[float, float]:
    domain = domains(task.family).get(name, real)
    bound = task.bounds.get(name, domain)
    return float(max(domain.low, bound.low)), float(min(domain.high, bound.high))


def ends_reached(task: Any, names: Sequence[str], members: Sequence[Params]) -> Floats:
    """The lower and upper end of each parameter's range, as two lines, where one of these has it; else NaN."""
    ends = np.transpose([ends_of(task, name) for name in names])
    values = np.reshape([[float(params[name]) for name in names] for params in members], (-1, 1, len(names)))
    return np.where((values == ends).any(0), ends, np.nan)


class Refits:
    """One parameter's profile, on the scale that makes its range the whole line."""

    def __init__(self, task: Any, estimate: Callable[[Any], Result], name: str, cutoff: float) -> None:
        self._ends = ends = ends_of(task, name)

        @cache
        def excess(position: float) -> float:
            try:
                return estimate(holding(task, {name: float(unlinked(position, *ends))})).loglik - cutoff
            except DataError:
                return -1.0
            except Error:
                return math.nan

        self._excess = excess

    def widened(self, limits: Floats, estimate: float, unit: float) -> list[float]:
        """Both limits, each moved out until no fit there is plausible. `unit` is an ordinary change in the value."""
        ends, found = self._ends, []
        usual, centre = 1.0 if np.isfinite(ends).any() else unit, linked(np.float64(estimate), *ends)
        for side, limit in ((-1, min(limits[0], estimate)), (1, max(limits[1], estimate))):
            position = linked(np.float64(limit), *ends)
            distance = np.nan_to_num(abs(position - centre), posinf=0.0) or max(usual, abs(position))
            is_plausible = math.isfinite(position) and self._excess(position) > 1e-4
            found.append(self._beyond(position, side * distance / 10, usual) if is_plausible else limit)
        return found

    def _beyond(self, origin: float, step: float, usual: float) -> float:
        ends, excess, inner = self._ends, self._excess, origin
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
