"""The slopes of a user's function in the parameters: exact if it can be traced, and else by differences."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.errors import DataError
from thetahat.families.family import Params
from thetahat.inference.delta import traced_slopes
from thetahat.inference.entries import entry, with_entries


def _traced(function: Callable[..., Any], params: Params, free: tuple[str, ...], columns: Any, values: Any) -> Any:
    if not (outputs := traced_slopes(function, params, free, *columns)):
        return None
    traced, *found = (np.broadcast_to(output, values.shape) for output in outputs)
    agrees = np.allclose(traced, values, rtol=0, atol=1e-6 * abs(values).max())
    return found if agrees and np.isfinite(found).all() else None


def _differenced(function: Callable[[float], Any], centre: float) -> Any:
    """Differences of order 4, at the step where two in a row agree best. None if no two agree.

    No one step serves: a frequency needs one that shrinks with the length of the record.
    """
    last, best, least = np.nan, None, 1e-5

    def change(step: float) -> Any:
        return np.subtract(function(centre + step), function(centre - step))

    for power in range(2, 34):
        step = (centre + max(abs(centre), 1.0 * (power < 8 or not centre)) * math.exp(-power)) - centre
        try:
            slope = (8 * change(step) - change(2 * step)) / (12 * step)
        except (ArithmeticError, ValueError):
            continue
        size = np.linalg.norm(slope)
        if size == 0 and not np.any(last != 0):
            return slope if best is None else best
        if (gap := np.linalg.norm(slope - last) / size) < least:
            best, least = slope, float(gap)
        elif least < 1e-9:
            break
        last = slope
    return best


def slopes(function: Callable[..., Any], params: Params, free: tuple[str, ...], *columns: Any) -> Any:
    """Those of `function(params, *columns)`, with the free parameters along a new last axis."""
    values = np.asarray(function(params, *columns))
    values = values if values.ndim or not columns else np.broadcast_to(values, len(columns[0]))
    found = _traced(function, params, free, columns, values) or []
    for name in free[len(found) :]:

        def along(value: float, name: str = name) -> Any:
            return function(with_entries(params, {name: np.float64(value)}, free), *columns)

        if (slope := _differenced(along, float(entry(params, name)))) is None:
            raise DataError(f"The function has no finite slope in {name} at {entry(params, name):g}.")
        found.append(np.broadcast_to(slope, values.shape))
    return np.stack(found, axis=-1)
