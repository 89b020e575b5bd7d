"""Row work whose results are wanted row by row, and not as sums."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import ADD, MULTIPLY, ROW, SUBTRACT, SYMBOL, VARIABLE, WHERE, Expr
from thetahat.calculus.lanes import Formula
from thetahat.calculus.primitive import lower
from thetahat.calculus.source import ArrayWriter
from thetahat.calculus.split import Kernel
from thetahat.engines import fused
from thetahat.engines.choice import Runners
from thetahat.engines.table import BLOCK, Floats

# Handing a short block to compiled code, as each pass must, costs as much as this many calls of NumPy.
_SHORT, _FEW_CALLS = 1000, 15

Run = Callable[[int, Sequence[Floats], Sequence[float]], Floats]
"""From a count of rows, their columns and the shared numbers, to an array for each output."""


def row_variable(name: str) -> Expr:
    """A number that differs by row, changes from pass to pass, and that derivatives are taken in."""
    return graph.node(SYMBOL, static=name, depends=ROW | VARIABLE)


def _names(kernel: Kernel) -> dict[Expr, str]:
    shared = kernel.settled + kernel.moving
    return {f: f"x{i}" for i, f in enumerate(kernel.columns)} | {f: f"p{i}" for i, f in enumerate(shared)}


def _loop_source(kernel: Kernel) -> tuple[str, dict[str, int]]:
    writer, columns = fused.LoopWriter(_names(kernel)), range(len(kernel.columns))
    shared = enumerate(kernel.settled + kernel.moving)
    writer.lines += [f"p{i} = scalars[{i}]{' != 0.0' * f.op.logical}" for i, f in shared]
    before = writer.take(1)
    writer.lines += [f"x{i} = column{i}[i]" for i in columns]
    texts = writer.write([output for (output,) in kernel.products])
    # With a constant stride LLVM can see that the outputs do not overlap, and so vectorises.
    writer.lines += [f"out[{k * BLOCK} + i] = {text}" for k, text in enumerate(texts)]
    source = f"{fused.loop_header(len(columns))}{before}    for i in range(first, last):\n{writer.take(2)}"
    return source, writer.library


def _address(array: Any) -> Any:
    """Where an array's entries are. Asking its buffer is quicker, but that has to be writeable."""
    return ctypes.byref(ctypes.c_char.from_buffer(array)) if array.flags.writeable and array.size else array.ctypes.data


def _in_blocks(run: Run) -> Run:
    """A runner for up to `BLOCK` rows, as one for any number."""

    def run_all(rows: int, columns: Sequence[Floats], shared: Sequence[float]) -> Floats:
        if rows <= BLOCK:
            return run(rows, columns, shared)
        starts = range(0, rows, BLOCK)
        return np.hstack([run(min(BLOCK, rows - i), [x[i : i + BLOCK] for x in columns], shared) for i in starts])

    return run_all


class _RowRunners(Runners):
    def choose(self, engine: str, rows: int, passes: int) -> Any:
        if engine == "auto" and rows < _SHORT and self._kernel.size < _FEW_CALLS:
            return self._blocked
        # The results of each row would have to come back from a GPU, which costs more than it saves.
        return super().choose("auto" if engine == "cuda" else engine, rows, passes)

    @cached_property
    def _blocked(self) -> Any:
        names = _names(self._kernel)
        writer = ArrayWriter(names)
        texts = writer.write([output for (output,) in self._kernel.products])
        writer.lines += [f"out[{k}] = {text}" for k, text in enumerate(texts)]
        fill = writer.define(f"def generated(out, {', '.join(names.values())}):\n{writer.take(1)}")

        def run(rows: int, columns: Sequence[Floats], shared: Sequence[float]) -> Floats:
            out = np.empty((len(texts), rows))
            fill(out, *columns, *shared)
            return out

        return _in_blocks(run)

    def _source(self) -> str:
        return _loop_source(self._kernel)[0]

    def _compiled(self) -> Any:
        outputs = len(self._kernel.products)
        loop = fused.load_loop(*_loop_source(self._kernel), len(self._kernel.columns))

        def run(rows: int, columns: Sequence[Floats], shared: Sequence[float]) -> Floats:
            columns = [np.ascontiguousarray(column, float) for column in columns]
            if rows > BLOCK or set(map(len, columns)) - {rows}:
                raise TypeError("the columns must be one block, of one length")
            out = np.empty((outputs, BLOCK))
            loop(0, rows, 0, None, None, (ctypes.c_double * len(shared))(*shared), *map(_address, (out, *columns)))
            return out[:, :rows]

        return _in_blocks(run)


class _Stage:
    def __init__(self, outputs: Sequence[Expr], inputs: Sequence[Expr]) -> None:
        kernel = Kernel.of(0, [(output,) for output in outputs])
        self.names: list[str] = [column.static for column in kernel.columns]
        self.shared = Formula(inputs, kernel.settled + kernel.moving)
        self.runners: Any = _RowRunners(kernel)


def _is_costly(f: Expr) -> bool:
    cheap = (ADD, SUBTRACT, MULTIPLY, WHERE)
    return any(g.depends & ROW and g.args and g.op not in cheap and not g.op.logical for g in graph.walk([f]))


class RowProgram:
    """Expressions in columns, row variables, variables and constants, evaluated for each row of a block."""

    def __init__(self, outputs: Sequence[Expr], variables: Sequence[Expr], constants: Sequence[Expr]) -> None:
        outputs = lower(outputs)
        nodes = graph.walk(outputs, lambda f: not f.depends & VARIABLE and not f.op.logical)
        kept = [f for f in nodes if f.depends == ROW and not f.op.logical and _is_costly(f)]
        self._kept = [f"kept{i}" for i in range(len(kept))]
        self._once = _Stage(kept, constants) if kept else None
        outputs = graph.substitute(outputs, dict(zip(kept, map(graph.column, self._kept), strict=True)))
        self.each = _Stage(outputs, [*variables, *constants])

    def settler(
        self, constants: Sequence[float], engine: str, rows: int
    ) -> Callable[[int, Mapping[str, Floats]], dict[str, Floats]]:
        """A function that adds to a block's columns the costly row work that no variable enters."""
        if (once := self._once) is None:
            return lambda _, columns: dict(columns)
        run, shared = once.runners.choose(engine, rows, 1), once.shared.single(*constants)

        def settle(count: int, columns: Mapping[str, Floats]) -> dict[str, Floats]:
            kept = run(count, [columns[name] for name in once.names], shared)
            return {**columns, **dict(zip(self._kept, kept, strict=True))}

        return settle
