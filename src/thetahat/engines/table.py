"""Rows as engines see them: named float64 columns, sorted by group and cut into fixed blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thetahat.calculus.lanes import Lane

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# Blocks keep NumPy's temporaries in cache and stay under the length at which BLAS starts threads.
# Their sums are added in order, so the number of threads never changes a result.
BLOCK = 8192


@dataclass(slots=True)
class Table:
    """Contiguous columns of one length. A column named `weight` multiplies every sum."""

    columns: dict[str, Floats]
    rows: int
    offsets: Indices | None = None
    """Where each group's rows begin, and where the last one's end; None for a single sample."""
    on_device: dict[str, Any] | None = None
    """The copies of the columns that a GPU holds."""

    def total_weight(self) -> Lane:
        weights = self.columns.get("weight")
        if self.offsets is None:
            return float(self.rows if weights is None else weights.sum())
        return np.diff(self.offsets).astype(float) if weights is None else reduce_groups(weights, self.offsets)

    def segments(self, groups: Indices) -> tuple[Indices, Indices, Indices | None]:
        """The first and one-past-last row of each block of these groups.

        The third result gives each group's number of blocks, or is None when each has exactly one.
        """
        offsets = np.array([0, self.rows]) if self.offsets is None else self.offsets
        starts, stops = offsets[groups], offsets[groups + 1]
        if (stops - starts).max(initial=0) <= BLOCK:
            return starts, stops, None
        blocks = np.maximum((stops - starts + BLOCK - 1) // BLOCK, 1)
        starts = np.repeat(starts, blocks) + BLOCK * positions_within(blocks)
        return starts, np.minimum(starts + BLOCK, np.repeat(stops, blocks)), blocks


def offsets_of(lengths: Any) -> Indices:
    """Where runs of these lengths begin, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(lengths)), dtype=np.int64)


def positions_within(lengths: Indices) -> Indices:
    """0, 1, ... within each of some runs that are laid end to end."""
    offsets = offsets_of(lengths)
    positions: Indices = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    return positions


def reduce_groups(values: Any, offsets: Indices, ufunc: np.ufunc = np.add, empty: float = 0.0) -> Floats:
    """One reduction along the last axis for each run of values; `empty` for a run with none."""
    filled = offsets[1:] > offsets[:-1]
    if filled.all():
        return np.asarray(ufunc.reduceat(values, offsets[:-1], axis=-1), dtype=float)
    result = np.full((*np.shape(values)[:-1], len(filled)), empty)
    if filled.any():
        result[..., filled] = ufunc.reduceat(values, offsets[:-1][filled], axis=-1)
    return result
