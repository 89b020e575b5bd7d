"""A tall matrix cut into fixed blocks of rows, with the products that a chain rule through it needs."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import scipy

from thetahat.engines.table import BLOCK, Floats
from thetahat.engines.threads import share_out

Outcome = TypeVar("Outcome")

# BLAS works on one tile of a narrow matrix without starting threads, which would fight with ours.
_TILE = 256
MOST_UNTILED = 4 * _TILE
# Past this many columns the threads are left to BLAS, and the blocks take turns.
_NARROW = 48
# From this many columns, a symmetric product repays the square roots that it needs.
_LEAST_SYMMETRIC = 12
# A matrix with more entries than this is used where it lies, unless the terms that cancel in its product
# are over `_MOST_CANCELLED` times their sum. Squared, that leaves ten digits in a Hessian.
_MOST_COPIED, _MOST_CANCELLED = 200_000, 1e3
# Each block of a wide matrix makes a whole dense Hessian, which takes this many rows to repay.
WIDE_BLOCK = 32 * BLOCK
# Up to this many columns, one product on a usual block is too brief for threads to overlap.
_MOST_SLENDER = 8


def is_sparse(matrix: Any) -> bool:
    return not isinstance(matrix, np.ndarray)


class DenseBlock:
    """Rows held as (tile, column, row), so that weighting them runs along memory."""

    def __init__(self, tiles: Floats) -> None:
        self._tiles = tiles

    def times(self, vector: Floats) -> Floats:
        tiles = self._tiles
        return vector.dot(tiles[0]) if len(tiles) == 1 else (vector @ tiles).ravel()

    def against(self, vectors: Floats) -> Floats:
        """`Z' v` for each row `v` of `vectors`, as columns."""
        tiles = self._tiles
        if len(tiles) == 1:
            return np.asarray(tiles[0].dot(vectors.T))
        products: Floats = (tiles @ vectors.reshape(len(vectors), len(tiles), _TILE).transpose(1, 2, 0)).sum(0)
        return products

    def squared(self) -> Floats:
        """`Z' Z`."""
        tiles = self._tiles
        square: Floats = tiles[0].dot(tiles[0].T) if len(tiles) == 1 else (tiles @ tiles.mT).sum(0)
        return square

    def gram(self, weights: Floats, other: Any) -> Floats:
        """`Z' diag(weights) Y`, for the block `Y` of the same rows."""
        tiles = self._tiles
        if type(other) is not DenseBlock:
            flipped: Floats = other.gram(weights, self).T
            return flipped
        if len(tiles) != len(other._tiles):
            return np.asarray((self.plain().T * weights) @ other.plain())
        if len(tiles) == 1:
            single: Floats = (tiles[0] * weights).dot(other._tiles[0].T)
            return single
        weights = weights.reshape(len(tiles), 1, -1)
        if other is self and tiles.shape[1] >= _LEAST_SYMMETRIC and weights.max() <= 0:
            return -DenseBlock(tiles * np.sqrt(-weights)).squared()
        products: Floats = ((tiles * weights) @ other._tiles.mT).sum(0)
        return products

    def plain(self) -> Any:
        """The rows as an ordinary matrix."""
        return self._tiles.mT.reshape(len(self._tiles) * self._tiles.shape[2], self._tiles.shape[1])

    dense = plain


class ProductBlock:
    """Rows times a small matrix, which is applied to the results, so that the rows need no copy."""

    def __init__(self, rows: DenseBlock, transform: Floats) -> None:
        self._rows, self._transform = rows, transform

    def times(self, vector: Floats) -> Floats:
        return self._rows.times(self._transform @ vector)

    def against(self, vectors: Floats) -> Floats:
        return self._transform.T @ self._rows.against(vectors)

    def squared(self) -> Floats:
        return self._transform.T @ self._rows.squared() @ self._transform

    def gram(self, weights: Floats, other: Any) -> Floats:
        if type(other) is ProductBlock:
            return self._transform.T @ self._rows.gram(weights, other._rows) @ other._transform
        return self._transform.T @ self._rows.gram(weights, other)

    def plain(self) -> Any:
        return self._rows.plain() @ self._transform

    dense = plain


class SparseBlock:
    """Rows held as CSR. A product of two sparse matrices is slow, so columns that are mostly filled stay out of it."""

    def __init__(self, rows: Any) -> None:
        self._rows, columns = rows, rows.T.tocsr()
        is_full = np.diff(columns.indptr) > rows.shape[0] / 2
        self._full, self._thin = np.flatnonzero(is_full), np.flatnonzero(~is_full)
        self._full_columns, self._thin_columns = columns[self._full].toarray(), columns[self._thin]
        self._thin_rows = self._thin_columns.T.tocsr()

    def times(self, vector: Floats) -> Floats:
        return np.asarray(vector[self._full] @ self._full_columns + self._thin_rows @ vector[self._thin])

    def against(self, vectors: Floats) -> Floats:
        products = np.empty((self._rows.shape[1], len(vectors)))
        products[self._full] = self._full_columns @ vectors.T
        products[self._thin] = self._thin_columns @ vectors.T
        return products

    def squared(self) -> Floats:
        return self.gram(np.ones(self._rows.shape[0]), self)

    def gram(self, weights: Floats, other: Any) -> Floats:
        if type(other) is not SparseBlock:
            return self.against(other.plain().T * weights)
        thin, gram = self._thin_columns, np.empty((self._rows.shape[1], other._rows.shape[1]))
        gram[:, other._full] = self.against(other._full_columns * weights)
        gram[self._full] = (gram[:, self._full] if other is self else other.against(self._full_columns * weights)).T
        weighted = scipy.sparse.csr_array((thin.data * weights[thin.indices], thin.indices, thin.indptr), thin.shape)
        gram[np.ix_(self._thin, other._thin)] = (weighted @ other._thin_rows).toarray()
        return gram

    def plain(self) -> Any:
        return self._rows

    def dense(self) -> Any:
        return self._rows.toarray()


def block_length(matrices: Sequence[Any]) -> int:
    """How many rows to take at a time from matrices that are used together."""
    if any(map(is_sparse, matrices)):
        return WIDE_BLOCK
    return 2 * BLOCK if sum(matrix.shape[1] for matrix in matrices) <= _MOST_SLENDER else BLOCK


def spans(rows: int, length: int = BLOCK) -> list[slice]:
    """The blocks. Past a few tiles' worth of rows, all but the last hold whole tiles."""
    if rows <= MOST_UNTILED:
        return [slice(0, rows)]
    cuts = sorted({*range(0, rows, length), rows - rows % _TILE, rows})
    return [slice(*pair) for pair in pairwise(cuts)]


def over_blocks(work: Callable[[int], Outcome], blocks: Sequence[slice], width: int) -> Any:
    """`work` for the index of each block of a matrix with `width` columns, as an iterable in order."""
    count = len(blocks)
    if count <= 2 or width > _NARROW:
        return map(work, range(count))
    outcomes: list[Any] = [None] * count

    @np.errstate(all="ignore")
    def run(first: int, last: int) -> None:
        outcomes[first:last] = map(work, range(first, last))

    share_out(run, np.array([span.stop - span.start for span in blocks]) * (100 + 10 * width))
    return outcomes


def _can_stay(matrix: Floats, transform: Floats) -> bool:
    if matrix.size <= _MOST_COPIED or matrix.dtype != np.float64 or not matrix.flags.forc:
        return False
    sizes = np.abs(matrix[:: len(matrix) // _TILE + 1]).max(0)
    is_moderate = np.abs(np.frexp(np.abs(transform).max(1, initial=0))[1]).max() < 300
    return bool(is_moderate and (sizes @ np.abs(transform)).max(initial=0) < _MOST_CANCELLED)


class BlockMatrix:
    """The product of a tall matrix and a small one, with entries of about unit size. At most one copy is made."""

    def __init__(self, matrix: Any, transform: Floats, length: int = BLOCK) -> None:
        """`length` is the number of rows in a block."""
        self.rows, self.width = matrix.shape[0], transform.shape[1]
        self.spans = spans(self.rows, length)
        self.blocks: list[Any]
        if is_sparse(matrix):
            sparse = scipy.sparse.csr_array(transform)
            self.blocks = [SparseBlock(matrix[span] @ sparse) for span in self.spans]
            return

        def tiled(span: slice) -> Floats:
            count = span.stop - span.start
            tile = count if count % _TILE or self.width > _NARROW else _TILE
            return np.asarray(matrix[span].reshape(count // tile, tile, len(transform)).mT)

        if _can_stay(matrix, transform):
            self.blocks = [ProductBlock(DenseBlock(tiled(span)), transform) for span in self.spans]
            return
        store, turned = np.empty(self.rows * self.width), np.ascontiguousarray(transform.T)

        def fill(index: int) -> DenseBlock:
            span = self.spans[index]
            given, place = tiled(span), store[span.start * self.width : span.stop * self.width]
            return DenseBlock(np.matmul(turned, given, out=place.reshape(len(given), self.width, given.shape[2])))

        self.blocks = list(over_blocks(fill, self.spans, self.width))

    def times(self, vector: Floats) -> Floats:
        return np.concatenate([block.times(vector) for block in self.blocks])

    def against(self, vector: Floats) -> Floats:
        pairs = zip(self.blocks, self.spans, strict=True)
        return np.asarray(sum(block.against(vector[None, span])[:, 0] for block, span in pairs))

    def gram(self, weights: Floats) -> Floats:
        pairs = zip(self.blocks, self.spans, strict=True)
        return np.asarray(sum(block.gram(weights[span], block) for block, span in pairs))

    def take(self, rows: Any) -> Any:
        """Some rows, given in rising order, as a sparse matrix."""
        parts = np.split(rows, np.searchsorted(rows, [span.start for span in self.spans[1:]]))
        triples = zip(self.blocks, self.spans, parts, strict=True)
        return scipy.sparse.vstack(
            [scipy.sparse.csr_array(block.plain()[part - span.start]) for block, span, part in triples]
        )
