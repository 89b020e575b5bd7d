"""The delta method: the standard error of a function of the parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.source import evaluator
from thetahat.engines.table import Floats
from thetahat.estimate.result import Result
from thetahat.families.family import Params
from thetahat.inference.entries import entry, with_entries

Function = Callable[[Params], Any]

# Differences of order 6 at this share of a standard error leave about 10 digits.
_STEP = 0.01
_WEIGHTS = {1: 3 / 4, 2: -3 / 20, 3: 1 / 60}


@np.errstate(all="ignore")
def standard_error(function: Function, result: Result) -> Floats:
    """NaN where the function depends on a parameter that has no standard error itself."""
    value = np.asarray(function(result.params), dtype=float)
    errors = np.array([entry(result.se, name) for name in result.free], dtype=float)
    slopes = _differenced(function, result, errors, value.shape)
    if not value.ndim and (traced := traced_slopes(function, result.params, result.free)):
        exact = np.array(traced[1:], dtype=float)
        # A trace can be wrong where the function tests for a special value, so it has to agree.
        slopes = np.where(abs(exact - slopes) * errors <= 1e-4 * np.nansum(abs(slopes) * errors), exact, slopes)
    parts = np.where(slopes == 0, 0.0, slopes * errors)
    correlation = np.nan_to_num(result.cov / errors / errors[:, None], nan=0.0, posinf=0.0, neginf=0.0)
    np.fill_diagonal(correlation, 1.0)
    # Dividing by the largest part keeps the squares in range, whatever the units.
    size = abs(parts).max(-1, initial=np.finfo(float).tiny, keepdims=True)
    square = ((parts / size) @ correlation * (parts / size)).sum(-1)
    return np.where(np.isfinite(value), size[..., 0] * np.sqrt(np.maximum(square, 0.0)), np.nan)


def traced_slopes(function: Callable[..., Any], params: Params, free: tuple[str, ...], *columns: Any) -> Any:
    """The value of `function(params, *columns)` and then its slope in each free parameter, or None if untraceable."""
    rows = [graph.column(f"column {i}") for i in range(len(columns))]
    symbols = {name: graph.variable(f"parameter {name}") for name in free}
    try:
        root = graph.number(function(params | symbols, *rows))
        outputs = [root, *(Derivative(symbol)(root) for symbol in symbols.values())]
        return evaluator([*rows, *symbols.values()], outputs)(*columns, *(params[name] for name in free))
    except Exception:  # Code that was not written for tracing can fail in any way.
        return None


def _differenced(function: Function, result: Result, errors: Floats, shape: tuple[int, ...]) -> Floats:
    slopes = np.zeros((*shape, len(errors)))
    for i, name in enumerate(result.free):
        centre = float(entry(result.params, name))

        def at(value: float, name: str = name) -> Any:
            moved = with_entries(result.params, {name: np.float64(value)}, result.free)
            try:
                return np.asarray(function(moved), dtype=float)
            except (ArithmeticError, ValueError):
                return np.nan

        if not np.isfinite(errors[i]):
            # All that matters is whether the function depends on this parameter.
            other = centre + 1e-3 * (abs(centre) or 1.0) if np.isfinite(centre) else 7.0
            slopes[..., i] = np.where(at(other) == at(centre), 0.0, np.nan)
            continue
        found = np.full(shape, np.nan)
        for share in (_STEP, _STEP**2, _STEP**3):
            step = (centre + max(share * errors[i], 4 * np.spacing(abs(centre)))) - centre
            slope = sum(w * (at(centre + k * step) - at(centre - k * step)) for k, w in _WEIGHTS.items()) / step
            found = np.where(np.isfinite(found), found, slope)
            if np.isfinite(found).all():
                break
        slopes[..., i] = found
    return slopes
