"""What every engine does with a kernel: sum it over one sample, or over the groups of a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.calculus.split import Kernel
from thetahat.engines.table import Floats, Indices, Table, offsets_of, reduce_groups

Sums = Callable[..., Sequence[Lane]]
"""From a kernel's moving numbers to its sums."""


class Runner(ABC):
    """One kernel, made ready by one engine."""

    def __init__(self, kernel: Kernel) -> None:
        self.names = [column.static for column in kernel.columns]
        self.outputs = len(kernel.products)

    @abstractmethod
    def single(self, table: Table, settled: Sequence[float]) -> Sums:
        """The sums over a whole table, on Python floats."""

    @abstractmethod
    def sum_segments(self, table: Table, starts: Indices, stops: Indices, scalars: Floats) -> Floats:
        """The sums over each run of rows, given a column of settled and moving numbers for each."""

    def batch(self, table: Table, groups: Indices, settled: Sequence[Lane]) -> Sums:
        """The sums for a batch of problems, each over the rows of its group."""
        starts, stops, blocks = table.segments(groups)

        def sums(*moving: Lane) -> Sequence[Lane]:
            scalars = np.empty((len(settled) + len(moving), len(groups)))
            for row, lane in zip(scalars, (*settled, *moving), strict=True):
                row[:] = lane
            if blocks is None:
                return list(self.sum_segments(table, starts, stops, scalars))
            by_block = self.sum_segments(table, starts, stops, np.repeat(scalars, blocks, axis=1))
            return list(reduce_groups(by_block, offsets_of(blocks)))

        return sums
