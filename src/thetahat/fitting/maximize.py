"""Maximise a log-likelihood that the user has written."""

import inspect
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines import ENGINES
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.function import FunctionTask, estimate_function
from thetahat.estimate.methods import checked_method
from thetahat.families.domains import Interval, real
from thetahat.families.family import Params
from thetahat.fitting.result import Fit
from thetahat.likelihood.function.layout import entry_names
from thetahat.likelihood.function.surface import Function
from thetahat.likelihood.penalties import checked_penalty, checked_prior, within_prior
from thetahat.likelihood.task import as_interval

MOST_PARAMETERS = 1000


def maximize(
    loglik: Callable[..., Any],
    start: Mapping[str, Any],
    *,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    penalty: Any = None,
    prior: Mapping[str, Any] | None = None,
    method: Any = "auto",
    gradient: Callable[..., Any] | None = None,
    hessian: Callable[..., Any] | None = None,
    starts: int | None = None,
    engine: str = "auto",
    seed: int = 0,
) -> Fit:
    """The maximum of any log-likelihood, with a verdict and standard errors.

    Plain NumPy is traced, which gives exact derivatives. A function written in JAX gets JAX's, and
    anything else gets numerical ones. `fit.details["derivatives"]` says which.

    Args:
        loglik: Takes the parameters by name, and returns a total or one value for each row. It is
            the log-likelihood itself, not its negative.
        start: A number or an array for each parameter, with at most 1,000 free numbers in all.
        bounds: A pair `(low, high)` or an `Interval`, such as `positive` or `integer`, for any parameter
            or for one entry of it, named as `beta[0]`.
        fixed: Parameters to hold at these values.
        penalty: `Ridge(strength)`, `Firth()`, or a function of the parameters, which is subtracted.
        prior: A `scipy.stats` distribution for any parameter, to get the MAP estimate.
        method: "auto", "nelder-mead", a `GradientAscent` or a `Grid`.
        gradient: Takes what `loglik` takes, and returns its slopes as a dict or in the order of `start`.
        hessian: Likewise, the matrix of second derivatives. It needs `gradient`.
        starts: How many starts to climb from. By default more are tried where there are signs of
            other peaks; 1 keeps to the peak above `start`.
        engine: "auto", "numpy" or "numba", for a function that is traced.
        seed: For the scattered starts.

    Raises:
        DataError: An argument cannot be used.
        NoMaximumError: No estimate exists.
        ConvergenceError: The search could not reach a verdict.

    >>> waits = np.array([1.0, 2.0, 9.0])
    >>> fit = th.maximize(lambda rate: np.log(rate) - rate * waits, {"rate": 1.0}, bounds={"rate": th.positive})
    >>> round(fit.params["rate"], 9), fit.details["derivatives"]
    (0.25, 'traced')
    """
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    if starts is not None and not (isinstance(starts, Integral) and starts >= 1):
        raise DataError(f"starts= is how many starts to try, a whole number of at least 1, not {starts!r}.")
    if hessian is not None and gradient is None:
        raise DataError("hessian= needs gradient= as well.")
    values, held = _values(start, "start"), _values({} if fixed is None else fixed, "fixed")
    names = list({**values, **held})
    for role, given in (("loglik", loglik), ("gradient=", gradient), ("hessian=", hessian)):
        if given is not None or role == "loglik":
            _check_signature(given, role, names)
    if (count := sum(np.size(value) for name, value in values.items() if name not in held)) > MOST_PARAMETERS:
        raise DataError(f"start= holds {count:,} numbers, and the limit is {MOST_PARAMETERS:,}.")
    priors = checked_prior(prior, names)
    ranges = _ranges({} if bounds is None else bounds, values, held, priors)
    function = Function(loglik, values, ranges, held, gradient, hessian, engine)
    task = FunctionTask(function, checked_penalty(penalty), priors, checked_method(method), starts, seed)
    return Fit(estimate_function(task), task)


def _values(given: Any, option: str) -> Params:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise DataError(f"{option}= takes a dict by parameter name, such as {{'mu': 0.0}}.")
    values: Params = {}
    for name, value in given.items():
        numbers = np.array(as_numbers(value, f"{name} in {option}="))
        if not numbers.size or not (np.isfinite(numbers) if option == "start" else numbers == numbers).all():
            raise DataError(f"{name} in {option}= must hold finite numbers, but is {value!r}.")
        # A fixed whole number may be meant as an index or a count.
        values[name] = (
            numbers if numbers.ndim else value if option == "fixed" and type(value) is int else float(numbers)
        )
    return values


def _check_signature(function: Any, role: str, names: list[str]) -> None:
    if not callable(function):
        raise DataError(f"{role} must be a function of the parameters, not a {type(function).__name__}.")
    try:
        inspect.signature(function).bind(**dict.fromkeys(names))
    except TypeError as error:
        raise DataError(
            f"{role} must take by name exactly the parameters in start= and fixed= ({', '.join(names)}): {error}."
        ) from None


def _ranges(bounds: Any, start: Params, fixed: Params, priors: Mapping[str, Any]) -> dict[str, Interval]:
    """Where each free parameter may lie. A start that only its prior rules out is moved to the median."""
    if not isinstance(bounds, Mapping):
        raise DataError("bounds= takes a dict by parameter name, such as {'sigma': th.positive}.")
    values, ranges = {**start, **fixed}, {}
    for name, value in start.items():
        if np.ndim(value):
            values.update(zip(entry_names(name, value.shape), value.flat, strict=True))
    for name, bound in bounds.items():
        if name not in values:
            raise unknown_name("parameter in bounds=:", name, values)
        if isinstance(bound, tuple | list) and any(map(np.ndim, bound)):
            raise DataError(f"The bounds of {name} must be two numbers. To bound one entry, name it, as '{name}[0]'.")
        ranges[name] = allowed = as_interval(name, bound)
        if not np.all(allowed.holds(values[name])) or (allowed.whole and np.any(values[name] % 1)):
            raise DataError(
                f"{name} takes {'whole ' * allowed.whole}values {allowed.describe()}, "
                f"but {'fixed' if name in fixed else 'start'}= gives {values[name]}."
            )
    for name in priors.keys() - fixed.keys():
        ranges[name] = allowed = within_prior(name, priors[name], ranges.get(name, real))
        if not np.all(allowed.holds(start[name])):
            middle = priors[name].median()
            middle = middle if allowed.holds(middle) else (allowed.low + allowed.high) / 2
            start[name] = np.where(allowed.holds(start[name]), start[name], middle)[()]
    return ranges
