"""Families that users declare by writing a log density."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from thetahat.errors import DataError
from thetahat.families.custom.declared import Declaration, Declared
from thetahat.families.domains import Interval, Parameter, nonnegative, real
from thetahat.families.family import Family


def family(
    logpdf: Callable[..., Any] | None = None,
    /,
    *,
    support: Interval | tuple[float, float] | Callable[..., Interval] | None = None,
    discrete: bool = False,
    normalized: bool = True,
    logcdf: Callable[..., Any] | None = None,
    logsf: Callable[..., Any] | None = None,
    start: Mapping[str, float] | Callable[..., Mapping[str, float]] | None = None,
    sample: Callable[..., Any] | None = None,
    **domains: Interval | tuple[float, float],
) -> Any:
    """Turn a log density, `logpdf(x, **params)` in plain NumPy, into a family like any built-in one.

    The function gives the log of the density, not the density, and need hold only on the support.

    Args:
        support: Where x can lie: an `Interval`, or a function from parameters to one. The default
            is the real line, or 0, 1, 2, ... for a discrete family.
        discrete: Whether x is a whole number and the function its log probability.
        normalized: False for a density that is known only up to a factor, which is then integrated.
            A density that is declared normalised and is not gets an error.
        logcdf: `logcdf(x, **params)`. Tails that are left out are integrated numerically.
        logsf: The same for the upper tail.
        start: Values for any of the parameters, or a function from the data to them.
        sample: `sample(rng, size, **params)`. The default inverts the distribution function.
        domains: For each parameter, `real` (the default), `positive`, `unit`, `integer` or an `Interval`.

    >>> @th.family(rate=th.positive, support=th.Interval(0, np.inf))
    ... def waiting(x, rate):
    ...     return np.log(rate) - rate * x
    >>> round(th.fit([1.0, 2.0, 9.0], waiting).params["rate"], 9)
    0.25
    """

    def declare(function: Callable[..., Any]) -> Family:
        name = getattr(function, "__name__", "")
        name = name if name.isidentifier() else "custom"
        names = _parameter_names(function, name, domains)
        for option, given in (("logcdf", logcdf), ("logsf", logsf), ("sample", sample)):
            if given is not None and not callable(given):
                raise DataError(f"{option}= of {name} must be a function, not {given!r}.")
        if not (start is None or callable(start) or isinstance(start, Mapping)):
            raise DataError(f"start= of {name} must be a dict by parameter name, or a function that returns one.")
        parameters = tuple(Parameter(key, _interval(domains.get(key, real), f"The domain of {key}")) for key in names)
        given_support = (nonnegative if discrete else real) if support is None else support
        ends = given_support if callable(given_support) else _interval(given_support, "support=")
        return Declared(
            Declaration(name, parameters, function, ends, discrete, normalized, logcdf, logsf, start, sample)
        )

    return declare if logpdf is None else declare(logpdf)


def _parameter_names(function: Any, name: str, domains: Mapping[str, Any]) -> list[str]:
    """The function's arguments after x, except those with a default and no domain."""
    if not callable(function):
        raise DataError(f"th.family takes a function such as logpdf(x, rate), not {function!r}.")
    slots = list(inspect.signature(function).parameters.values())[1:]
    named = [slot for slot in slots if slot.kind not in (slot.VAR_KEYWORD, slot.VAR_POSITIONAL)]
    names = [slot.name for slot in named if slot.default is slot.empty or slot.name in domains]
    extra = [key for key in domains if key not in names]
    if extra and not any(slot.kind is slot.VAR_KEYWORD for slot in slots):
        raise DataError(f"th.family gives a domain for {extra[0]}, but after x, {name} takes: {', '.join(names)}.")
    if not names + extra:
        raise DataError(f"{name} must take x and then at least one parameter.")
    return names + extra


def _interval(given: Any, what: str) -> Interval:
    interval = Interval(float(given[0]), float(given[1])) if isinstance(given, tuple) and len(given) == 2 else given
    if not isinstance(interval, Interval) or not interval.low < interval.high:
        raise DataError(f"{what} must be a th.Interval with low below high, such as th.positive, not {given!r}.")
    return interval
