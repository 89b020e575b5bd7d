"""The NumPy engine: no compiling, a block of rows at a time."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import ROW, VARIABLE
from thetahat.calculus.lanes import Formula
from thetahat.calculus.source import ArrayWriter
from thetahat.calculus.split import Kernel
from thetahat.engines.runner import Runner, Sums
from thetahat.engines.table import BLOCK, Floats, Indices, Table, offsets_of, positions_within, reduce_groups

_ONES = np.ones(BLOCK)

# glibc hands freed memory back to the system after every block, and each block then faults its pages in
# again, until one large allocation has raised its threshold. This one is never touched, so it costs nothing.
np.empty(3_000_000)

# Row work that no variable enters is kept between passes while it fits in this many numbers.
_MOST_KEPT = 4_000_000


class BlockedRunner(Runner):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._kernel = kernel

    @cached_property
    def _one_row(self) -> Formula:
        """A shared truncation window or censoring time is one row, and floats are quicker than arrays of one."""
        kernel = self._kernel
        return Formula(kernel.columns + kernel.settled + kernel.moving, list(map(math.prod, kernel.products)))

    @cached_property
    def _prepare_block(self) -> Any:
        return _generate(self._kernel, "float({}.dot({}))", "float({}.dot(ones))")

    @cached_property
    def _prepare_ragged(self) -> Any:
        return _generate(self._kernel, "{} * {}", "{}")

    def single(self, table: Table, settled: Sequence[float]) -> Sums:
        columns = [table.columns[name] for name in self.names]
        if table.rows == 1:
            return partial(self._one_row.single, *[column.item() for column in columns], *settled)
        if table.rows <= BLOCK:
            whole: Sums = self._prepare_block(_ONES[: table.rows], *columns, *settled)
            return whole

        def prepare(first: int) -> Any:
            block = [column[first : first + BLOCK] for column in columns]
            return self._prepare_block(_ONES[: len(block[0])], *block, *settled)

        firsts = range(0, table.rows, BLOCK)
        keep = self._kernel.moving and table.rows * self._prepare_block.kept <= _MOST_KEPT
        kept = [prepare(first) for first in firsts] if keep else None

        def sums(*moving: float) -> Sequence[float]:
            totals: list[float] = np.sum([block(*moving) for block in kept or map(prepare, firsts)], 0).tolist()
            return totals

        return sums

    def sum_segments(self, table: Table, starts: Indices, stops: Indices, scalars: Floats) -> Floats:
        kernel, lengths = self._kernel, stops - starts
        result = np.empty((self.outputs, len(starts)))
        cuts = np.flatnonzero(np.diff(offsets_of(lengths)[:-1] // BLOCK)) + 1
        for first, last in pairwise([0, *cuts, len(starts)]):
            sizes = lengths[first:last]
            rows = np.repeat(starts[first:last], sizes) + positions_within(sizes)
            spread = [
                _spread(lane[first:last], sizes, f.op.logical)
                for f, lane in zip(kernel.settled + kernel.moving, scalars, strict=True)
            ]
            columns = [table.columns[name][rows] for name in self.names]
            count = len(kernel.settled)
            terms = self._prepare_ragged(None, *columns, *spread[:count])(*spread[count:])
            result[:, first:last] = reduce_groups(np.array(terms), offsets_of(sizes))
        return result


def _spread(values: Floats, sizes: Indices, logical: bool) -> Any:
    """A number for each row from a number for each run. Runs that agree share one."""
    lane = values.astype(bool) if logical else values
    return lane[0].item() if (lane == lane[0]).all() else np.repeat(lane, sizes)


def _generate(kernel: Kernel, pair: str, alone: str) -> Any:
    """A function that does the work no variable enters and returns one that does the rest.

    Its attribute `kept` is how many arrays the first keeps for the second.
    """
    fixed = {f: f"c{i}" for i, f in enumerate(kernel.columns + kernel.settled)}
    moving = {f: f"p{i}" for i, f in enumerate(kernel.moving)}
    writer = ArrayWriter(fixed | moving)
    factors = [factor for product in kernel.products for factor in product]
    kept = [
        f
        for f in graph.walk(factors, lambda f: f.depends != ROW | VARIABLE)
        if f.depends == ROW and f.op is not graph.SYMBOL
    ]
    # Listed twice, a node is named rather than written in line.
    writer.write(kept, kept)
    prelude = writer.take(1)
    texts = iter(writer.write(factors))
    sums = "".join(
        (pair if len(product) == 2 else alone).format(*(next(texts) for _ in product)) + ", "
        for product in kernel.products
    )
    source = (
        f"def generated(ones, {', '.join(fixed.values())}):\n{prelude}"
        f"    def sums({', '.join(moving.values())}):\n{writer.take(2)}"
        f"        return ({sums})\n"
        "    return sums"
    )
    function = writer.define(source)
    function.kept = prelude.count("\n")
    return function
