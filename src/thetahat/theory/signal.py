"""The Cramér-Rao bound for a known form of signal in Gaussian noise."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.source import evaluator
from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Params
from thetahat.theory.arguments import names_in, whole_number
from thetahat.theory.bounds import bound_for
from thetahat.theory.linear import pseudo_inverse, require_finite, whitened

Signal = Callable[..., Any]


def _traced_slopes(signal: Signal, k: Floats, params: Params, free: tuple[str, ...], values: Any) -> Any:
    row, symbols = graph.column("k"), {name: graph.variable(f"parameter {name}") for name in free}
    try:
        root = graph.number(signal(row, **params | symbols))
        outputs = [root, *(Derivative(symbol)(root) for symbol in symbols.values())]
        traced, *slopes = evaluator([row, *symbols.values()], outputs)(k, *(params[name] for name in free))
        slopes = [np.broadcast_to(slope, values.shape) for slope in slopes]
    except Exception:  # Code that was not written for tracing can fail in any way.
        return None
    agrees = np.allclose(traced, values, rtol=0, atol=1e-6 * abs(values).max())
    return slopes if agrees and np.isfinite(slopes).all() else None


def _differenced_slope(signal: Signal, k: Floats, params: Params, name: str) -> Any:
    """Differences of order 4, at the step where two in a row agree best.

    No one step serves: a frequency needs one that shrinks with the length of the record.
    """
    centre, last, best, least = params[name], np.nan, np.nan, math.inf

    def change(step: float) -> Any:
        return np.subtract(signal(k, **params | {name: centre + step}), signal(k, **params | {name: centre - step}))

    for power in range(2, 34):
        step = (centre + max(abs(centre), 1.0 * (power < 8 or not centre)) * math.exp(-power)) - centre
        try:
            slope = (8 * change(step) - change(2 * step)) / (12 * step)
        except (ArithmeticError, ValueError):
            continue
        size = np.linalg.norm(slope)
        if size == 0 and not np.any(last != 0):
            return slope if least == math.inf else best
        if (gap := np.linalg.norm(slope - last) / size) < least:
            best, least = slope, gap
        elif least < 1e-8:
            break
        last = slope
    if not least < 1e-5:
        raise DataError(f"The signal has no slope in {name} at {centre:g} that differences can find.")
    return best


@np.errstate(all="ignore")
def signal_crlb(
    signal: Signal, params: Mapping[str, float], k: Any, noise_cov: Any, of: Any = None, *, fixed: Any = None
) -> Any:
    """The bound for `y[k] = signal(k, **params) + w[k]`, over the free parameters in the order of `params`.

    Args:
        signal: A NumPy function. If it is complex, the noise is circular with total variance `noise_cov`.
        k: The sample times, or a count n for 0, ..., n - 1.
        noise_cov: The noise's variance (not its standard deviation), one for each sample, or a matrix.
        of: As in `crlb`.
        fixed: The known parameters: a dict of values, or names whose values are in `params`.

    >>> th.signal_crlb(lambda k, level: level, {"level": 3.0}, 10, noise_cov=2.0).round(12)
    array([[0.2]])
    """
    if not isinstance(params, Mapping) or not callable(signal):
        raise DataError("Give a function such as lambda k, a: a * k, and a dict such as {'a': 2.0}.")
    given = {**params, **(fixed if isinstance(fixed, Mapping) else {})}
    numbers = {name: require_finite(as_numbers(value, name), name) for name, value in given.items()}
    for name in names_in(fixed):
        if name not in given:
            raise unknown_name("parameter in fixed=:", name, given)
    free = tuple(name for name in given if name not in names_in(fixed))
    if not free or any(numbers[name].ndim for name in free):
        raise DataError("params= needs one or more free parameters, each a single number.")
    at = {name: value[()] for name, value in numbers.items()}
    k = require_finite(as_numbers(k, "k"), "k").copy() if np.ndim(k) else np.arange(float(whole_number(k, "k")))
    values = np.asarray(signal(k, **at))
    values = require_finite(values if values.ndim else np.full(len(k), values), "the signal")
    if not values.size:
        raise DataError("There are no samples.")
    slopes = _traced_slopes(signal, k, at, free, values) or [
        np.broadcast_to(_differenced_slope(signal, k, at, name), values.shape) for name in free
    ]
    columns = whitened(np.reshape(slopes, (len(free), -1)).T, noise_cov)
    if np.iscomplexobj(values):
        columns = math.sqrt(2) * np.concatenate((columns.real, columns.imag))
    inverse = pseudo_inverse(columns, list(free), 1e-10)
    return bound_for(of, at, free, inverse @ inverse.T)
