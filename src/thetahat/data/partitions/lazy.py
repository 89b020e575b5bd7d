"""Arguments that stand for rows which are not in memory, and their replacement by one partition's rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.errors import Error

_IN_MEMORY = frozenset({np.ndarray, list, type(None), float, str})


class Lazy:
    """Rows that only the verbs which work partition by partition can use."""

    def __array__(self, *_: object, **__: object) -> Any:
        raise Error(
            f"{self!r} is not in memory. It can be the data of th.fit, th.compare, th.regress and "
            "th.fit_groups, where every other argument with an entry for each row must be lazy too."
        )

    def read_as(self, kind: str) -> "Lazy":
        """The same rows, for use as "flags" or "labels"."""
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Deferred(Lazy):
    """A call to be made on each partition, once its lazy arguments are arrays."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @property
    def parts(self) -> tuple[Any, ...]:
        return (*self.arguments, *self.keywords.values())

    def __repr__(self) -> str:
        return f"<lazy rows from {', '.join(repr(part) for part in self.parts if has_lazy(part))}>"


def deferred(function: Callable[..., Any], *arguments: Any, **flags: Any) -> Any:
    """What stands for the result of a constructor of `Censored`, given lazy columns."""
    return Deferred(function, arguments, {name: read_as(value, "flags") for name, value in flags.items()})


@dataclass(frozen=True)
class _Slot:
    """The place of a lazy column among the arguments."""

    index: int


def has_lazy(*values: Any) -> bool:
    """Whether any is a scan, a Dask collection or a CuPy array, none of which is in this process's memory."""
    for value in values:
        if type(value) not in _IN_MEMORY and (isinstance(value, Lazy) or is_dask(value) or is_on_device(value)):
            return True
    return False


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "to_delayed")


def is_on_device(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "cupy"


def read_as(value: Any, kind: str) -> Any:
    return value.read_as(kind) if isinstance(value, Lazy) else value


def hollowed(arguments: Any, columns: list[Any]) -> Any:
    """Nested arguments with a slot in place of each lazy column, which is appended to `columns`."""
    if isinstance(arguments, Deferred):
        return Deferred(arguments.function, *hollowed((arguments.arguments, arguments.keywords), columns))
    if has_lazy(arguments):
        columns.append(arguments)
        return _Slot(len(columns) - 1)
    return _each(arguments, lambda part: hollowed(part, columns))


def filled(template: Any, columns: Sequence[Any]) -> Any:
    """The inverse of `hollowed`, with one partition's columns."""
    if isinstance(template, Deferred):
        return template.function(*filled(template.arguments, columns), **filled(template.keywords, columns))
    if isinstance(template, _Slot):
        return columns[template.index]
    return _each(template, lambda part: filled(part, columns))


def _each(nested: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(nested, Mapping):
        return {name: change(part) for name, part in nested.items()}
    return type(nested)(map(change, nested)) if type(nested) in (tuple, list) else nested
