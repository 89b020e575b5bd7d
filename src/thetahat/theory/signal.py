"""The Cramér-Rao bound for a known form of signal in Gaussian noise."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.errors import DataError, unknown_name
from thetahat.theory.arguments import names_in, whole_number
from thetahat.theory.bounds import variance_bound
from thetahat.theory.linear import pseudo_inverse, require_finite, whitened
from thetahat.theory.slopes import slopes


@np.errstate(all="ignore")
def signal_crlb(
    signal: Callable[..., Any],
    params: Mapping[str, float],
    k: Any,
    noise_cov: Any,
    of: Any = None,
    *,
    fixed: Any = None,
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
    try:
        inspect.signature(signal).bind(k, **at)
    except TypeError as error:
        raise DataError(f"The signal must take k and then {', '.join(at)} by name: {error}.") from None
    values = np.asarray(signal(k, **at))
    values = require_finite(values if values.ndim else np.full(len(k), values), "the signal")
    if not values.size:
        raise DataError("There are no samples.")
    columns = slopes(lambda at, k: signal(k, **at), at, free, k)
    columns = whitened(columns.reshape(-1, len(free)), noise_cov)
    if np.iscomplexobj(values):
        columns = math.sqrt(2) * np.concatenate((columns.real, columns.imag))
    root = pseudo_inverse(columns, list(free), 1e-10)
    return root @ root.T if of is None else variance_bound(of, at, free, root)
