"""The rows of one sample, or of many groups, in the one form that the rest of the package uses."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.engines.table import Floats, Indices, offsets_of, positions_within, reduce_groups


@dataclass(slots=True)
class Sample:
    """Each row's value is `lower` if that equals `upper`, and otherwise lies in (lower, upper].

    The arrays may be the user's own, so nothing ever writes to them.
    """

    lower: Floats
    upper: Floats
    """The same object as `lower` when every row is exact."""
    weights: Floats | None = None
    window: tuple[Any, Any] = (None, None)
    """Rows were seen only between these ends, each None, a float, or an array by row."""
    known: dict[str, Floats] = field(default_factory=dict)
    """Parameters whose known value differs from row to row."""
    offsets: Indices | None = None
    """Where each group's rows begin, and the last one's end; None for a single sample."""
    origin: Indices | None = None
    """Each row's index in the user's data, if rows have been dropped or moved."""
    _extent: tuple[Lane, Lane] | None = None

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def is_exact(self) -> bool:
        return self.lower is self.upper

    @property
    def is_truncated(self) -> bool:
        return self.window[0] is not None or self.window[1] is not None

    @property
    def is_complete(self) -> bool:
        """Whether nothing is censored or truncated."""
        return self.is_exact and not self.is_truncated

    @property
    def is_plain(self) -> bool:
        """Whether it is one column of values and nothing else."""
        low, high = self.window
        return self.lower is self.upper and self.weights is low is high is None and not self.known

    @property
    def extent(self) -> tuple[Lane, Lane]:
        """The smallest upper end and the largest lower end, which any support must reach.

        For exact rows these are the smallest and largest value. A NaN in the data shows in them.
        """
        if self._extent is None:
            self._extent = smallest(self.upper, self.offsets), largest(self.lower, self.offsets)
        return self._extent

    @property
    def total_weight(self) -> Lane:
        if self.offsets is None:
            return float(len(self.lower) if self.weights is None else self.weights.sum())
        return np.diff(self.offsets) * 1.0 if self.weights is None else reduce_groups(self.weights, self.offsets)

    def take(self, rows: Any, offsets: Indices | None = None) -> Sample:
        """The rows at these indices or in this slice, as a single sample or as groups with these offsets."""

        def pick(column: Any) -> Any:
            return column[rows] if isinstance(column, np.ndarray) else column

        lower = self.lower[rows]
        upper = lower if self.is_exact else self.upper[rows]
        return Sample(
            lower,
            lower if upper is lower or np.array_equal(lower, upper) else upper,
            pick(self.weights),
            (pick(self.window[0]), pick(self.window[1])),
            {name: column[rows] for name, column in self.known.items()},
            offsets,
            self.origin[rows]
            if self.origin is not None
            else np.arange(rows.start, rows.stop)
            if isinstance(rows, slice)
            else rows,
        )

    def select(self, keep: Any) -> Sample:
        """The rows where `keep` is true, still in their groups."""
        rows = np.flatnonzero(keep)
        return self.take(rows, offsets_after(self.offsets, rows))

    def groups(self, chosen: Indices) -> Sample:
        """Some of the groups, given in rising order."""
        assert self.offsets is not None
        if chosen[-1] - chosen[0] == len(chosen) - 1:
            offsets = self.offsets[chosen[0] : chosen[-1] + 2]
            return self.take(slice(offsets[0], offsets[-1]), offsets - offsets[0])
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        return self.take(np.repeat(starts, lengths) + positions_within(lengths), offsets_of(lengths))

    def group(self, index: int) -> Sample:
        """One group, as a single sample."""
        assert self.offsets is not None
        return self.take(slice(self.offsets[index], self.offsets[index + 1]))


def offsets_after(offsets: Indices | None, kept_rows: Indices) -> Indices | None:
    """The offsets of groups once only these rows, in rising order, are kept."""
    return None if offsets is None else np.searchsorted(kept_rows, offsets)


def smallest(values: Floats, offsets: Indices | None) -> Lane:
    if offsets is not None:
        return reduce_groups(values, offsets, np.minimum, np.inf)
    # On a short array, argmin costs a quarter of min.
    return values.item(values.argmin()) if len(values) else np.inf


def largest(values: Floats, offsets: Indices | None) -> Lane:
    if offsets is not None:
        return reduce_groups(values, offsets, np.maximum, -np.inf)
    return values.item(values.argmax()) if len(values) else -np.inf
