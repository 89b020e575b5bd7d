"""The arguments that the calls of this folder share, checked."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family, Params
from thetahat.families.registry import as_family
from thetahat.likelihood.task import checked_values


@dataclass(frozen=True)
class Target:
    """A function of the parameters, which names those that it needs."""

    function: Callable[..., Any]
    needs: tuple[str, ...]

    def __call__(self, params: Params) -> Any:
        return self.function(**{name: params[name] for name in self.needs})

    def on_lanes(self, params: Params) -> Any:
        """Its values where the parameters are arrays, even if it was written for single numbers."""
        shape = np.broadcast_shapes(*map(np.shape, params.values()))
        try:
            return np.broadcast_to(np.asarray(self(params), dtype=float), shape)
        except (TypeError, ValueError):
            each = np.vectorize(self.function, otypes=[float])
            return np.broadcast_to(each(**{name: params[name] for name in self.needs}), shape)


def as_target(function: Any, names: Iterable[str]) -> Target:
    names = tuple(names)
    if not callable(function):
        raise DataError(f"of= takes a function of the parameters, such as lambda {names[0]}: 1 / {names[0]}.")
    arguments = inspect.signature(function).parameters.values()
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
        return Target(function, names)
    for argument in arguments:
        if argument.name not in names and argument.default is argument.empty:
            raise unknown_name("parameter in of=:", argument.name, names)
    return Target(function, tuple(argument.name for argument in arguments if argument.name in names))


def label_of(function: Any, otherwise: str) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise


def as_targets(of: Any, names: Iterable[str]) -> dict[str, Target]:
    """A dict of functions by name, or one function."""
    names = tuple(names)
    given = {} if of is None else of if isinstance(of, Mapping) else {label_of(of, "target"): of}
    if taken := [name for name in given if name in names]:
        raise DataError(f"{taken[0]!r} in of= is already the name of a parameter. Choose another.")
    return {str(name): as_target(function, names) for name, function in given.items()}


def scalar_family(family: Any, call: str) -> Family:
    found = as_family(family).current()
    if found.multivariate:
        raise DataError(f"{call} is for families whose rows are single numbers, which {found.name} is not.")
    return found


def numbers_for(family: Family, given: Any, option: str) -> dict[str, float]:
    """Some of a family's parameters, each one number in its domain."""
    values = {} if given is None else checked_values(family, given, option)
    if any(map(np.ndim, values.values())):
        raise DataError(f"{option}= takes one number for each parameter.")
    return values


def free_names(family: Family, known: Iterable[str]) -> tuple[str, ...]:
    """The parameters to estimate, as in a fit. A constant such as `trials` is one only if nothing else is."""
    known = (*known, *family.assumed)
    for name in known:
        if name not in family.names:
            raise unknown_name(f"parameter of {family.name}:", name, family.names)
    left = [parameter for parameter in family.parameters if parameter.name not in known]
    if not left:
        raise DataError(f"Every parameter of {family.name} is known, so there is nothing to estimate.")
    return tuple(parameter.name for parameter in left if not parameter.known or len(left) == 1)


def listed(names: Sequence[object]) -> str:
    return " and ".join(filter(None, [", ".join(map(str, names[:-1])), str(names[-1])]))


def names_in(known: Any) -> tuple[str, ...]:
    return () if known is None else (known,) if isinstance(known, str) else tuple(known)


def require_all(family: Family, values: Params, option: str) -> None:
    if missing := [name for name in family.names if name not in values]:
        raise DataError(f"{option}= gives no value for {', '.join(missing)} of {family.name}.")


def law_at(family: Family, params: Any, fixed: Any, option: str) -> tuple[dict[str, float], tuple[str, ...]]:
    """Every parameter's value, and the free names. `fixed` holds values, or names that are in `params`."""
    values = numbers_for(family, params, option)
    if isinstance(fixed, Mapping):
        for name, value in numbers_for(family, fixed, "fixed").items():
            if values.setdefault(name, value) != value:
                raise DataError(f"{name} is {values[name]:g} in {option}= but {value:g} in fixed=.")
    values = {**family.assumed, **values}
    require_all(family, values, option)
    family.check_fixed(values)
    with np.errstate(all="ignore"):
        ends = family.ends(**{name: np.float64(value) for name, value in values.items()})
    if not (ends.low <= ends.high if family.discrete else ends.low < ends.high):
        raise DataError(f"At the values in {option}=, {family.name} has nothing in its support.")
    return {name: values[name] for name in family.names}, free_names(family, names_in(fixed))


def whole_number(value: Any, name: str, least: int = 1) -> int:
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if not (is_number and float(value).is_integer() and value >= least):
        raise DataError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
