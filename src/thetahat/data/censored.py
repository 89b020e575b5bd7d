"""Values that are known only to lie in an interval."""

from typing import Any, Self, cast

import numpy as np

from thetahat.data.columns import as_column, as_number_or_column, as_numbers
from thetahat.data.partitions.lazy import deferred, has_lazy
from thetahat.engines.table import Floats
from thetahat.errors import DataError


class Censored:
    """Rows whose value lies in (lower, upper]. Equal ends are an exact value; `±inf` is an open end.

    For counts too the lower end is left out: `Censored.right([4], censored=[True])` means
    "more than 4".

    >>> th.Censored([1.0, 2.0, 5.0], [1.0, 3.0, np.inf])
    Censored(1 exact, 1 right-censored, 1 interval-censored)
    """

    lower: Floats
    upper: Floats
    counts: Floats | None = None
    """How many values each row stands for, if it came from `binned`."""

    def __new__(cls, lower: Any = None, upper: Any = None) -> Self:
        # Columns that are not in memory are censored later, a partition at a time.
        return cast(Self, deferred(cls, lower, upper)) if has_lazy(lower, upper) else super().__new__(cls)

    def __init__(self, lower: Any, upper: Any) -> None:
        low, high = as_numbers(lower, "the lower ends"), as_numbers(upper, "the upper ends")
        if low.ndim and high.ndim and len(low) != len(high):
            raise DataError(f"There are {len(low)} lower ends but {len(high)} upper ends.")
        self.lower = np.array(as_column(low if low.ndim else np.full(high.shape, low), "the lower ends"))
        self.upper = np.array(as_column(high if high.ndim else np.full(low.shape, high), "the upper ends"))

    @classmethod
    def right(cls, x: Any, *, event: Any = None, censored: Any = None) -> Self:
        """Times to an event. Where `event` is 0, or `censored` is 1, the event comes after `x`."""
        if has_lazy(x, event, censored):
            return cast(Self, deferred(cls.right, x, event=event, censored=censored))
        values, exact = _flagged(x, "event", event, censored)
        return cls._of(values, np.where(exact, values, np.inf))

    @classmethod
    def left(cls, x: Any, *, detected: Any = None, censored: Any = None) -> Self:
        """Measurements. Where `detected` is 0, or `censored` is 1, the value is at most `x`."""
        if has_lazy(x, detected, censored):
            return cast(Self, deferred(cls.left, x, detected=detected, censored=censored))
        values, exact = _flagged(x, "detected", detected, censored)
        return cls._of(np.where(exact, values, -np.inf), values)

    @classmethod
    def _of(cls, lower: Floats, upper: Floats) -> Self:
        data = object.__new__(cls)
        data.lower, data.upper = lower, upper
        return data

    def __len__(self) -> int:
        return len(self.lower)

    def __repr__(self) -> str:
        exact, right, left = self.lower == self.upper, self.upper == np.inf, self.lower == -np.inf
        kinds = {
            "exact": exact,
            "right-censored": right & ~exact,
            "left-censored": left & ~right & ~exact,
            "interval-censored": ~(exact | right | left),
        }
        return f"Censored({', '.join(f'{rows.sum()} {kind}' for kind, rows in kinds.items() if rows.any())})"


def _flagged(x: Any, seen_name: str, seen: Any, censored: Any) -> tuple[Floats, Any]:
    """A copy of the values, NaN where the flag is missing, and which of them are exact."""
    if (seen is None) == (censored is None):
        raise DataError(f"Give exactly one of {seen_name}= and censored=.")
    values = np.array(as_column(x, "the data"))
    name, given = ("censored", censored) if seen is None else (seen_name, seen)
    if type(given) is np.ndarray and given.dtype == bool and given.shape == values.shape:
        return values, ~given if seen is None else given
    flags = np.broadcast_to(as_number_or_column(given, f"{name}=", len(values)), values.shape)
    ones = flags == 1
    odd = ~ones & (flags != 0)
    if odd.any():
        missing = np.isnan(flags)
        if (wrong := np.flatnonzero(odd & ~missing)).size:
            first = int(wrong[0])
            raise DataError(f"{name}= must be 0 or 1, but index {first} holds {flags[first]:g}.", first)
        values[missing] = np.nan
    return values, ~ones if seen is None else ones


def binned(edges: Any, counts: Any) -> Censored:
    """A histogram as data: `counts[i]` values lie in (`edges[i]`, `edges[i + 1]`].

    Values beyond the outer edges are taken to be possible but absent. If they could not have been
    recorded at all, also pass `truncation=(edges[0], edges[-1])` to the fit.
    """
    ends, tallies = as_column(edges, "the edges"), as_column(counts, "the counts")
    if len(ends) != len(tallies) + 1:
        raise DataError(f"{len(tallies)} counts need {len(tallies) + 1} edges, but there are {len(ends)}.")
    if (wrong := np.flatnonzero(~(ends[1:] > ends[:-1]))).size:
        i = int(wrong[0]) + 1
        raise DataError(f"The edges must rise, but index {i} holds {ends[i]:g} after {ends[i - 1]:g}.", i)
    data = Censored(ends[:-1], ends[1:])
    data.counts = tallies.copy()
    return data


def from_scipy(data: Any) -> Censored:
    """A `scipy.stats.CensoredData`, which offers its rows only through private names."""
    exact, left, right, interval = data._uncensored, data._left, data._right, data._interval
    return Censored(
        np.concatenate([exact, np.full(len(left), -np.inf), right, interval[:, 0]]),
        np.concatenate([exact, left, np.full(len(right), np.inf), interval[:, 1]]),
    )
