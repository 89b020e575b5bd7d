"""A request to fit a family, with its options checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.data.sample import Sample
from thetahat.errors import DataError, unknown_name
from thetahat.families.domains import Interval, Parameter
from thetahat.families.family import Family
from thetahat.likelihood.surface import Surface


@dataclass(slots=True)
class Task:
    family: Family
    sample: Sample
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """A float for each, or for groups a lane. Those that differ by row are in `sample.known`."""
    bounds: Mapping[str, Interval] = field(default_factory=dict)
    start: Mapping[str, Any] = field(default_factory=dict)
    engine: str = "auto"
    penalty: Any = None
    prior: Mapping[str, Any] = field(default_factory=dict)
    method: Any = "auto"
    seed: int = 0

    @property
    def is_penalised(self) -> bool:
        return self.penalty is not None or bool(self.prior)

    @property
    def is_plain(self) -> bool:
        """Whether the bare likelihood is to be maximised by the usual search."""
        return not self.is_penalised and self.method == "auto" and not self.family.rough

    def surface(self) -> Surface:
        """Every kind of request has this method, which is how inference gets back to the likelihood."""
        from thetahat.likelihood.model import Model

        if not self.is_penalised:
            return Model(self)
        from thetahat.likelihood.penalties import penalised

        return penalised(Model(self), self.penalty, self.prior)


def _by_parameter(family: Family, given: Any, option: str) -> list[tuple[Parameter, Any]]:
    if not isinstance(given, Mapping):
        raise DataError(f"{option}= takes a dict by parameter name, such as {{{family.names[0]!r}: ...}}.")
    for name in given:
        if name not in family.names:
            raise unknown_name(f"parameter of {family.name} in {option}=:", name, family.names)
    return [(parameter, given[parameter.name]) for parameter in family.parameters if parameter.name in given]


def checked_values(family: Family, given: Any, option: str) -> dict[str, Any]:
    """Parameter values by name, each a float or an array, and each within its domain."""
    checked: dict[str, Any] = {}
    for parameter, value in _by_parameter(family, given, option):
        numbers, domain = as_numbers(value, f"{parameter.name} in {option}="), parameter.domain
        fits = domain.holds(numbers) | (parameter.reaches_infinity & (numbers == np.inf))
        if domain.whole:
            fits &= np.floor(numbers) == numbers
        # A gap in a column is a missing row, which the sample deals with.
        if not np.all(fits | (np.isnan(numbers) & (numbers.ndim > 0))):
            index = int(np.argmin(fits))
            raise DataError(
                f"{parameter.name} of {family.name} takes {'whole ' * domain.whole}values {domain.describe()}, "
                f"but {option}= gives {numbers.flat[index]:g}{f' at index {index}' * (numbers.ndim > 0)}.",
                index if numbers.ndim else None,
            )
        checked[parameter.name] = numbers if numbers.ndim else float(numbers)
    return checked


def as_interval(name: str, bound: Any) -> Interval:
    """An `Interval`, or a pair (low, high) in which None is no limit."""
    if not isinstance(bound, Interval):
        if not isinstance(bound, tuple | list | np.ndarray) or len(bound) != 2:
            raise DataError(f"The bounds of {name} must be a pair (low, high) or a th.Interval, not {bound!r}.")
        ends = (default if end is None else end for end, default in zip(bound, (-math.inf, math.inf), strict=True))
        low, high = (float(as_numbers(end, f"the bounds of {name}")) for end in ends)
        bound = Interval(low, high)
    if not bound.low < bound.high:
        raise DataError(
            f"The bounds of {name} must have low below high, but are {bound.low:g} and {bound.high:g}. "
            "To hold it at one value, use fixed=."
        )
    assert isinstance(bound, Interval)
    return bound


def checked_bounds(family: Family, given: Any, fixed: Mapping[str, Any]) -> dict[str, Interval]:
    bounds = {}
    for parameter, bound in _by_parameter(family, given, "bounds"):
        name, interval, domain = parameter.name, as_interval(parameter.name, bound), parameter.domain
        if interval.high <= domain.low or interval.low >= domain.high:
            raise DataError(f"The bounds {interval} leave no room for {name}, which takes values {domain.describe()}.")
        if (domain.whole or interval.whole) and interval.closed != "both":
            low = interval.low if interval.has_low else np.floor(interval.low) + 1
            high = interval.high if interval.has_high else np.ceil(interval.high) - 1
            interval = Interval(float(low), float(high), whole=interval.whole)
        if name not in fixed:
            bounds[name] = interval
        elif not np.all(interval.holds(fixed[name])):
            raise DataError(f"{name} is fixed outside its bounds {interval}.")
    return bounds


def require_known(family: Family, fixed: Mapping[str, Any]) -> None:
    free = [name for name in family.names if name not in fixed]
    for name in family.constants:
        if name in free and len(free) > 1:
            raise DataError(f"{family.name} needs to know {name}: pass fixed={{{name!r}: ...}}.")
