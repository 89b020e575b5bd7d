"""How values that are yet to be drawn will be recorded."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.data.columns import as_column, as_numbers
from thetahat.errors import DataError
from thetahat.families.family import Family
from thetahat.likelihood.scheme import Scheme, planned_scheme

Limits = tuple[float | None, float | None] | None
_EVERYTHING = (-math.inf, math.inf)


def _checked_limits(pair: Any, option: str) -> tuple[float, float]:
    if pair is None:
        return _EVERYTHING
    if not isinstance(pair, tuple | list) or len(pair) != 2 or any(map(np.ndim, pair)):
        raise DataError(f"{option}= takes a pair (lower, upper), each a number or None.")
    low, high = (
        default if end is None else float(as_numbers(end, f"{option}="))
        for end, default in zip(pair, _EVERYTHING, strict=True)
    )
    if not (low < high or (low == high and option == "censoring")):
        raise DataError(f"{option}= must have its lower limit below its upper, but has {low:g} and {high:g}.")
    return low, high


@dataclass(frozen=True)
class Observation:
    censoring: tuple[float, float] = _EVERYTHING
    truncation: tuple[float, float] = _EVERYTHING
    bins: tuple[float, ...] = ()

    @classmethod
    def checked(cls, censoring: Limits, truncation: Limits, bins: Any) -> Observation:
        edges = np.zeros(0) if bins is None else as_column(bins, "bins=")
        if bins is not None and (censoring is not None or np.isnan(edges).any() or not np.isfinite(edges).any()):
            raise DataError("bins= takes one or more edges. Its outer bins are open, so it replaces censoring=.")
        limits = _checked_limits(censoring, "censoring"), _checked_limits(truncation, "truncation")
        return cls(*limits, tuple(edges.tolist()))

    @property
    def is_complete(self) -> bool:
        return self == Observation()

    @property
    def exact_range(self) -> tuple[float, float]:
        """Where a value is recorded as it is."""
        if self.bins:
            return math.inf, -math.inf
        return max(self.censoring[0], self.truncation[0]), min(self.censoring[1], self.truncation[1])

    def less(self, origin: float) -> Observation:
        """The same, for values measured from this origin."""
        (left, right), (low, high) = self.censoring, self.truncation
        edges = tuple(edge - origin for edge in self.bins)
        return Observation((left - origin, right - origin), (low - origin, high - origin), edges)

    def scheme(self, family: Family, count: int = 1) -> Scheme:
        low, high = (end if math.isfinite(end) else None for end in self.truncation)
        return planned_scheme(family, count, self.censoring, (low, high), self.bins or None)

    def describe(self) -> list[str]:
        """A clause for each way in which it is not complete."""
        clauses = [f"in bins with edges {', '.join(f'{edge:g}' for edge in self.bins)}"] if self.bins else []
        for how, limits in (("censored", self.censoring), ("truncated", self.truncation)):
            sides = zip(("below", "above"), limits, strict=True)
            clauses += [f"{how} {side} {end:g}" for side, end in sides if math.isfinite(end)]
        return clauses
