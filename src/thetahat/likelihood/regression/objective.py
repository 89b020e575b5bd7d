"""The chain rule through design matrices, a block of rows at a time."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from thetahat.engines.matrix import BlockMatrix, over_blocks
from thetahat.engines.rowwise import RowProgram
from thetahat.engines.table import Floats, Indices, Table
from thetahat.likelihood.regression.rows import jet_layout

# A search takes about this many passes over its rows.
PASSES = 5

POSITION = "position"
"""The name under which each row's index travels with it into the tables."""


class Linear(NamedTuple):
    """A predictor in standard units: `matrix @ coordinates + offset`."""

    matrix: BlockMatrix
    offset: Floats | None


class _Piece(NamedTuple):
    """The rows of one term within one block."""

    term: int
    rows: Indices | None
    """None for all of them."""
    columns: dict[str, Floats]


def _shuffle(pieces: Sequence[_Piece], span: slice) -> tuple[int, Indices | None]:
    """How many leading pieces hold each of a block's rows once, and the order that puts them back in place.

    Gathering by that order takes a third of the time of adding each piece into its rows.
    """
    length, parts = span.stop - span.start, []
    for piece in pieces:
        if piece.rows is None:
            break
        parts.append(piece.rows)
        if sum(map(len, parts)) == length:
            order = np.full(length, -1)
            order[np.concatenate(parts)] = np.arange(length)
            return (len(parts), order) if order.min() >= 0 else (0, None)
    return int(bool(pieces) and pieces[0].rows is None), None


class RowSum:
    """A weighted sum over rows, and its derivatives in the predictors' coordinates and then the shared ones."""

    def __init__(
        self,
        programs: Sequence[RowProgram],
        tables: Sequence[Table],
        linears: Sequence[Linear],
        weights: Floats | None,
        shared: int,
        constants: Sequence[float],
        engine: str,
    ) -> None:
        self._programs, self.linears, self.weights = programs, linears, weights
        self.constants, self._shared = list(constants), shared
        self.spans = linears[0].matrix.spans
        ends = [0, *accumulate(linear.matrix.width for linear in linears)]
        self.parts = [slice(*pair) for pair in pairwise(ends)]
        self._rest, self.size = ends[-1], ends[-1] + shared
        self._eta_names = [f"eta{a}" for a in range(len(linears))]
        self._outputs = len(jet_layout(len(linears), shared))
        pairs = list(zip(programs, tables, strict=True))
        self._runs = [program.each.runners.choose(engine, table.rows, PASSES) for program, table in pairs]
        settlers = [program.settler(constants, engine, table.rows) for program, table in pairs]

        def pieces(index: int) -> list[_Piece]:
            span, found = self.spans[index], []
            for term, table in enumerate(tables):
                first, last, rows = span.start, span.stop, None
                if table.rows < self.spans[-1].stop:
                    positions = table.columns[f"known_{POSITION}"]
                    first, last = positions.searchsorted([float(first), float(last)])
                    rows = positions[first:last].astype(np.intp) - span.start
                if last > first:
                    columns = {name: column[first:last] for name, column in table.columns.items()}
                    found.append(_Piece(term, rows, settlers[term](last - first, columns)))
            return found

        self._pieces: list[list[_Piece]] = self.over_blocks(pieces, list)
        self._shuffles = [_shuffle(each, span) for each, span in zip(self._pieces, self.spans, strict=True)]

    def over_blocks(self, work: Callable[[int], Any], gather: Callable[[Any], Any] = sum) -> Any:
        return gather(over_blocks(work, self.spans, self.size))

    def etas(self, index: int, point: Floats) -> list[Floats]:
        """The predictors on the rows of a block."""
        etas = []
        for (matrix, offset), part in zip(self.linears, self.parts, strict=True):
            eta = matrix.blocks[index].times(point[part])
            etas.append(eta if offset is None else eta + offset[self.spans[index]])
        return etas

    def evaluator(self, point: Floats) -> Callable[..., Floats]:
        """From a block, and if given other values of its predictors, to each row's derivatives, unweighted."""
        inputs = point[self._rest :].tolist() + self.constants
        shared = [program.each.shared.single(*inputs) for program in self._programs]

        def by_row(index: int, etas: Sequence[Floats] = ()) -> Floats:
            etas = etas or self.etas(index, point)
            pieces, (whole, order), outs = self._pieces[index], self._shuffles[index], []
            for term, rows, columns in pieces:
                given = columns.copy()
                for name, eta in zip(self._eta_names, etas, strict=True):
                    given[name] = eta if rows is None else eta.take(rows)
                ordered = [given[name] for name in self._programs[term].each.names]
                outs.append(self._runs[term](len(given["eta0"]), ordered, shared[term]))
            if order is not None:
                total = np.concatenate(outs[:whole], axis=1).take(order, axis=1, mode="clip")
            else:
                total = outs[0] if whole else np.zeros((self._outputs, len(etas[0])))
            for piece, out in zip(pieces[whole:], outs[whole:], strict=True):
                total[:, slice(None) if piece.rows is None else piece.rows] += out
            return total

        return by_row

    def weighted(self, index: int, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights[self.spans[index]]

    def assemble(self, index: int, rows: Floats) -> Floats:
        """A block's share of the jet, from its rows' derivatives in the order of `jet_layout`."""
        size, rest, shared = self.size, self._rest, self._shared
        jet = np.empty(1 + size + size * size)
        gradient, hessian = jet[1 : 1 + size], jet[1 + size :].reshape(size, size)
        at = 1 + shared + shared * shared
        sums = np.add.reduce(rows[:at], 1)
        jet[0] = sums[0]
        if shared:
            gradient[rest:], hessian[rest:, rest:] = sums[1 : 1 + shared], sums[1 + shared :].reshape(shared, -1)
        blocks = [linear.matrix.blocks[index] for linear in self.linears]
        for a, (block, part) in enumerate(zip(blocks, self.parts, strict=True)):
            once = block.against(rows[at : at + 1 + shared])
            gradient[part], at = once[:, 0], at + 1 + shared
            if shared:
                hessian[part, rest:], hessian[rest:, part] = once[:, 1:], once[:, 1:].T
            for b in range(a + 1):
                hessian[part, self.parts[b]] = twice = block.gram(rows[at + b], blocks[b])
                if b < a:
                    hessian[self.parts[b], part] = twice.T
            at += a + 1
        return jet

    def __call__(self, point: Floats) -> Floats:
        by_row = self.evaluator(point)
        if len(self.spans) == 1:
            return self.assemble(0, self.weighted(0, by_row(0)))
        return np.asarray(self.over_blocks(lambda i: self.assemble(i, self.weighted(i, by_row(i)))))


class Objective:
    """A function from an array to a jet, as the solver takes it. A batch is a loop."""

    def __init__(self, jet: Callable[[Floats], Floats], count: int | None = None) -> None:
        self._jet, self._count = jet, count

    def __call__(self, point: Any) -> Any:
        if self._count is None:
            jet = self._jet(np.array(point, float))
            # The solver unrolls a small problem into arithmetic on Python floats.
            return jet.tolist() if len(point) <= 8 else jet
        points = np.array([np.broadcast_to(lane, self._count) for lane in point], float).T
        return np.array([self._jet(each) for each in np.ascontiguousarray(points)]).T

    def subset(self, chosen: Indices) -> "Objective":
        return Objective(self._jet, len(chosen))
