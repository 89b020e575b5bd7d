"""The Numba engine: a kernel as one fused, vectorised loop, run on every core."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from thetahat.calculus.elementary import LibraryOp
from thetahat.calculus.graph import Expr
from thetahat.calculus.source import Writer
from thetahat.calculus.special.inlined import inlined
from thetahat.calculus.split import Kernel
from thetahat.engines import cache
from thetahat.engines.runner import Runner, Sums
from thetahat.engines.table import BLOCK, Floats, Indices, Table
from thetahat.engines.threads import share_out


class LoopWriter(Writer):
    def __init__(self, names: dict[Expr, str]) -> None:
        super().__init__(names)
        self.library: dict[str, int] = {}

    def spell(self, f: Expr, args: list[str]) -> str:
        if isinstance(f.op, LibraryOp):
            self.library[f.op.name] = len(args)
            return f"{f.op.name}({', '.join(args)}, 0)"
        return super().spell(f, args)


def loop_header(columns: int) -> str:
    """The first line of every loop, which `compiler` and `machine_code` rely on."""
    names = "".join(f", column{i}" for i in range(columns))
    return f"def generated(first, last, width, starts, stops, scalars, out{names}):\n"


def loop_source(kernel: Kernel) -> tuple[str, dict[str, int]]:
    """The loop, and the number of arguments of each library function that it calls."""
    scalars = kernel.settled + kernel.moving
    writer = LoopWriter(
        {f: f"x{i}" for i, f in enumerate(kernel.columns)} | {f: f"p{i}" for i, f in enumerate(scalars)}
    )
    columns, sums = range(len(kernel.columns)), range(len(kernel.products))
    writer.lines += [f"p{i} = scalars[{i} * width + j]{' != 0.0' * f.op.logical}" for i, f in enumerate(scalars)]
    writer.lines += [f"s{i} = 0.0" for i in sums]
    before = writer.take(2)
    writer.lines += [f"x{i} = column{i}[i]" for i in columns]
    texts = iter(writer.write(inlined([factor for product in kernel.products for factor in product], writer.names)))
    for i, product in enumerate(kernel.products):
        writer.lines.append(f"s{i} = accumulate(s{i}, {' * '.join(next(texts) for _ in product)})")
    body = writer.take(3)
    writer.lines += [f"out[{i} * width + j] = s{i}" for i in sums]
    source = (
        f"{loop_header(len(columns))}"
        f"    for j in range(first, last):\n{before}"
        f"        for i in range(starts[j], stops[j]):\n{body}{writer.take(2)}"
    )
    return source, writer.library


def load_loop(source: str, library: dict[str, int], columns: int) -> Any:
    """A loop as machine code, from the cache if it is there."""
    from thetahat.engines import machine_code

    machine_code.link_library(library.items())
    path, target = cache.path_for(source), machine_code.target()
    code = cache.read(path, target)
    if code is None:
        from thetahat.engines.compiler import compile_module

        code = machine_code.target_machine().emit_object(compile_module(source, columns, library))
        cache.write(path, target, code)
    return machine_code.load(code, columns)


class FusedRunner(Runner):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._size = kernel.size
        self._scalars: Any = ctypes.c_double * (len(kernel.settled) + len(kernel.moving))
        self._sums = ctypes.c_double * self.outputs
        self._loop = load_loop(*loop_source(kernel), len(self.names))

    def _addresses(self, table: Table) -> list[int]:
        columns = [table.columns[name] for name in self.names]
        for column in columns:
            if column.dtype != np.float64 or not column.flags.c_contiguous or len(column) != table.rows:
                raise TypeError("a table's columns must be contiguous float64 arrays of its length")
        return [column.ctypes.data for column in columns]

    def single(self, table: Table, settled: Sequence[float]) -> Sums:
        if table.rows > 4 * BLOCK:
            in_blocks = self.batch(table, np.zeros(1, np.int64), settled)
            return lambda *moving: [float(lane[0]) for lane in in_blocks(*moving)]
        scalars, out, loop, count = self._scalars(*settled), self._sums(), self._loop, len(settled)
        ends = (ctypes.c_int64 * 1)(0), (ctypes.c_int64 * 1)(table.rows)
        arguments = (0, 1, 1, *ends, scalars, out, *self._addresses(table))

        def sums(*moving: float, keep_alive: Table = table) -> Any:
            scalars[count:] = moving
            loop(*arguments)
            return out[:]

        return sums

    def sum_segments(self, table: Table, starts: Indices, stops: Indices, scalars: Floats) -> Floats:
        out = np.empty((self.outputs, len(starts)))
        addresses = [array.ctypes.data for array in (starts, stops, scalars, out)] + self._addresses(table)
        share_out(
            lambda first, last: self._loop(first, last, len(starts), *addresses),
            (stops - starts) * (self._size + 20),
        )
        return out
