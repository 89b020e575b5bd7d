"""The keywords of `regress` that say what the rows are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from thetahat.errors import DataError


@dataclass(frozen=True)
class Options:
    on: Any
    links: Any
    event: Any
    censored: Any
    weights: Any
    offset: Any
    truncation: Any
    fixed: Any
    missing: str

    def columns(self) -> list[str]:
        """The columns that they name."""
        ends = (*(as_pair(self.censored, "censored") or ()), *(as_pair(self.truncation, "truncation") or ()))
        by_parameter = (*by_name(self.offset, "offset", "").values(), *by_name(self.fixed, "fixed").values())
        return [given for given in (self.event, self.weights, *ends, *by_parameter) if isinstance(given, str)]


def by_name(given: Any, option: str, leading: str | None = None) -> dict[str, Any]:
    """An option as a dict. If it has a `leading` parameter, anything else is taken to be for that."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    if leading is None:
        raise DataError(f"{option}= takes a dict by parameter name.")
    return {leading: given}


def as_pair(given: Any, option: str, read: Callable[[Any], Any] = lambda end: end) -> tuple[Any, Any] | None:
    if given is not None and (not isinstance(given, tuple | list) or len(given) != 2):
        raise DataError(f"{option}= takes a pair (lower, upper).")
    return None if given is None else (read(given[0]), read(given[1]))
