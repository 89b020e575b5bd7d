"""A program joined to its tables and constants: a function of the variables alone."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane, take
from thetahat.calculus.split import Kernel, Program
from thetahat.engines.choice import runner_for
from thetahat.engines.runner import Sums
from thetahat.engines.table import Indices, Table

# A search takes about this many passes over its rows.
_PASSES = 5
# One that takes many more, over many rows, thinks again about its engine this often.
_LONG_SEARCH, _MANY_ROWS = 40, 50_000


class BoundProgram:
    """Evaluates a program for one problem (on floats) or for a batch (on arrays).

    With grouped tables there is a problem for each group, and `subset` picks or repeats problems.
    Sufficient statistics are computed here, once. Use it with floating-point warnings silenced.
    """

    def __init__(
        self, program: Program, tables: Sequence[Table], constants: Sequence[Lane], engine: str = "auto"
    ) -> None:
        self._program, self._tables, self._engine = program, tables, engine
        offsets = tables[0].offsets if tables else None
        self._groups = None if offsets is None else np.arange(len(offsets) - 1)
        settled = iter((program.settle.single if offsets is None else program.settle.batch)(*constants))
        self.counts = [table.total_weight() for table in tables]
        self._given = [*constants, *self.counts]
        for kernel in program.statistics:
            self._given += self._sums(kernel, list(islice(settled, len(kernel.settled))), 1)()
        self._settled = [list(islice(settled, len(kernel.settled))) for kernel in program.passes]
        self._arguments: list[Any] | None = None
        self._calls, self._is_large = 0, offsets is None and any(table.rows >= _MANY_ROWS for table in tables)

    def _sums(self, kernel: Kernel, settled: Sequence[Lane], passes: int) -> Sums:
        table, groups = self._tables[kernel.table], self._groups
        if groups is None:
            return runner_for(kernel, self._engine, table.rows, passes).single(table, settled)
        rows = table.rows * len(groups) // (1 if table.offsets is None else len(table.offsets) - 1)
        return runner_for(kernel, self._engine, rows, passes).batch(table, groups, settled)

    def __call__(self, point: Sequence[Lane]) -> Any:
        """The outputs: a tuple of floats, or an array with a row for each and a column a problem."""
        self._calls += 1
        is_long = self._is_large and not self._calls % _LONG_SEARCH
        if self._arguments is None or is_long:
            kernels = zip(self._program.passes, self._settled, strict=True)
            self._arguments = self._given + [
                self._sums(*pair, _LONG_SEARCH if is_long else _PASSES) for pair in kernels
            ]
        if self._groups is None:
            return self._program.single(*point, *self._arguments)
        outputs = self._program.batch(*point, *self._arguments)
        stacked = np.empty((len(outputs), len(self._groups)))
        for row, lane in zip(stacked, outputs, strict=True):
            row[:] = lane
        return stacked

    def subset(self, chosen: Indices) -> BoundProgram:
        """The batch of these problems, which may repeat. A single problem has the index 0."""
        other = copy.copy(self)
        other._groups = np.zeros(len(chosen), np.int64) if self._groups is None else self._groups[chosen]
        other.counts = [take(lane, chosen) for lane in self.counts]
        other._given = [take(lane, chosen) for lane in self._given]
        other._settled = [[take(lane, chosen) for lane in lanes] for lanes in self._settled]
        other._arguments = None
        return other
