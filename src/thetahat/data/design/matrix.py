"""A design matrix: a row for each observation and a named column for each term."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from thetahat.data.columns import as_numbers
from thetahat.data.faults import Fault
from thetahat.engines.matrix import is_sparse, over_blocks, spans
from thetahat.errors import DataError

# A design with fewer columns than this, or more entries than this share, is faster held dense.
LEAST_SPARSE_WIDTH, _MOST_SPARSE_SHARE = 32, 0.2
# Up to this many entries are copied, so that the user may reuse the array.
_MOST_COPIED = 200_000
# The Hessian is dense, so memory grows with the square of the number of terms and time with its cube.
MOST_TERMS = 10_000


@dataclass(frozen=True, slots=True)
class Design:
    matrix: Any
    """A 2-D array, which may be the user's own, or a sparse CSR array."""
    terms: tuple[str, ...]

    @classmethod
    def without_rows(cls, terms: tuple[str, ...]) -> Design:
        return cls(np.empty((0, len(terms))), terms)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, rows: Any) -> Design:
        return Design(self.matrix[rows], self.terms)

    def gaps(self) -> Any:
        """True for each row with a missing entry."""
        if is_sparse(self.matrix):
            return self._rows_with(np.isnan(self.matrix.data))
        return np.isnan(self.matrix.max(axis=1, initial=0))

    def _rows_with(self, flagged: Any) -> Any:
        return np.diff(np.append(0, flagged.cumsum())[self.matrix.indptr]) > 0

    def faults(self) -> list[Fault]:
        """The first term with an entry that is missing or infinite, if there is one."""
        matrix = self.matrix
        if is_sparse(matrix):
            suspects = np.unique(matrix.indices[~np.isfinite(matrix.data)])
        elif _is_finite(matrix):
            return []
        else:
            suspects = np.arange(len(self.terms))
        for j in suspects:
            column = self.matrix[:, [j]].toarray()[:, 0] if is_sparse(self.matrix) else self.matrix[:, j]
            if not np.isfinite(column).all():
                advice = 'Pass missing="drop" to leave out rows with a NaN.' if np.isnan(column).any() else ""
                need = f"Every row needs a finite value of {self.terms[j]}"
                return [Fault(~np.isfinite(column), need, "not finite", (column,), advice)]
        return []


def _is_finite(matrix: Any) -> bool:
    """A large matrix is checked a block at a time, to spare memory."""
    if matrix.size <= _MOST_COPIED:
        return bool(np.isfinite(matrix).all())
    blocks = spans(len(matrix))
    return all(over_blocks(lambda index: np.isfinite(matrix[blocks[index]]).all(), blocks, 1))


def stored(matrix: Any) -> Any:
    """A sparse matrix in the form that is quicker to work with."""
    rows, width = matrix.shape
    if width < LEAST_SPARSE_WIDTH or matrix.nnz > _MOST_SPARSE_SHARE * rows * width:
        return np.asarray(matrix.toarray(), dtype=float)
    return scipy.sparse.csr_array(matrix, dtype=float, copy=True)


def design_of(values: Any, what: str) -> Design:
    """An array or sparse matrix as a design, whose terms are x0, x1, ... A 1-D array is one column."""
    if hasattr(values, "tocsr"):
        matrix = stored(values)
    else:
        usable = type(values) is np.ndarray and values.dtype.kind in "biuf"
        matrix = values if usable else as_numbers(values, what)
        if matrix.ndim not in (1, 2):
            raise DataError(f"Expected a row of numbers for each observation in {what}, not shape {matrix.shape}.")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        matrix = matrix.astype(float) if matrix.size <= _MOST_COPIED else matrix
    return Design(matrix, tuple(f"x{j}" for j in range(matrix.shape[1])))
