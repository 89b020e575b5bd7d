"""Better columns for a design: centred, scaled and, where they are nearly dependent, made orthogonal."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.engines.matrix import WIDE_BLOCK, BlockMatrix, DenseBlock, is_sparse, spans
from thetahat.engines.table import BLOCK, Floats

# Any basis gives the same fit, so a tall design is judged by about this many of its rows.
_PROBED = 4096
# The least eigenvalue of the columns' correlations below which they are made orthogonal. Sparse
# columns cannot be, and a factor's many levels alone bring it down to 1 / levels.
_WEAK, _WEAK_IF_SPARSE = 1e-3, 3e-5
# What is left of a dependent column, as a share of the terms that cancel: some hundred roundings.
_DEPENDENT = 3e-14


@dataclass(slots=True)
class Basis:
    """The coefficients are `transform @ coordinates`."""

    transform: Floats
    columns: list[int]
    """The design's column that each coordinate stands for."""
    sizes: Floats
    """About the largest entry of each of the design's columns."""
    intercept: int | None
    """The design's constant column, if it has one."""
    dependent: dict[int, Floats] = field(default_factory=dict)
    """The columns that others make redundant, each with the combination that is 0. They have no coordinate."""


def _power_of_two(sizes: Floats) -> Floats:
    """Scaling by these is exact, so that centring a column of timestamps loses nothing."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _summaries(matrix: Any) -> tuple[Floats, Floats, Floats]:
    """The least entry, the greatest and the sum, of each column."""
    if is_sparse(matrix):
        return matrix.min(0).toarray().ravel(), matrix.max(0).toarray().ravel(), matrix.sum(0)
    # Reductions along rows that are short cost several times more than this copy does.
    lines = np.ascontiguousarray(matrix.T, float) if len(matrix) <= 2 * _PROBED else matrix.T
    return np.minimum.reduce(lines, 1, float), np.maximum.reduce(lines, 1, float), np.add.reduce(lines, 1, float)


def basis_for(matrix: Any, fixed: Collection[int], bounded: Collection[int], keep_dependent: bool) -> Basis:
    """A basis for the columns that are not fixed. A bounded coefficient keeps a coordinate to itself."""
    stride = 1 if is_sparse(matrix) else matrix.shape[0] // _PROBED
    if stride > 1:
        basis = _judged_by(matrix[:: stride | 1], fixed, bounded, False)
        constant = matrix[:1, 0] if basis.intercept is None else matrix[:, basis.intercept]
        if not basis.dependent and (constant == constant[:1]).all():
            return basis
    return _judged_by(matrix, fixed, bounded, keep_dependent)


def _judged_by(matrix: Any, fixed: Collection[int], bounded: Collection[int], keep_dependent: bool) -> Basis:
    (rows, width), sparse = matrix.shape, is_sparse(matrix)
    least, greatest, totals = _summaries(matrix)
    sizes = _power_of_two(np.maximum(-least, greatest))
    columns, constants = [j for j in range(width) if j not in fixed], least.tolist()
    intercept = next((j for j in columns if 0 != constants[j] == greatest[j]), None)
    filled: Any = np.bincount(matrix.indices, minlength=width) > rows / 2 if sparse else True
    transform = np.zeros((width, width))
    if intercept is not None and intercept not in bounded:
        transform[intercept] = (totals * filled if sparse else totals) / sizes * (-1 / (rows * constants[intercept]))
    transform.flat[:: width + 1] = 1 / sizes
    transform = transform[:, columns] if fixed else transform

    def blocks(length: int = BLOCK) -> Any:
        if sparse:
            return BlockMatrix(matrix, transform, length).blocks
        return (DenseBlock(transform.T.dot(matrix[span].T)[None]) for span in spans(rows))

    if sparse or rows > BLOCK:
        gram: Any = sum(block.squared() for block in blocks(WIDE_BLOCK))
    else:
        gram = (lines := transform.T.dot(matrix.T)).dot(lines.T)
    spread = np.sqrt(gram.diagonal())
    if min(spread.tolist(), default=1) > 1e-12 * rows**0.5:
        lowered = gram.copy()
        lowered.flat[:: len(gram) + 1] *= 1 - (_WEAK_IF_SPARSE if sparse else _WEAK)
        # This has a Cholesky factor just when no eigenvalue of the correlations is below that limit.
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(lowered)
            return Basis(transform / _power_of_two(spread / (2 * rows) ** 0.5), columns, sizes, intercept)
    basis = Basis(transform, columns, sizes, intercept)
    root = _square_root(gram, blocks) / np.sqrt(rows)
    return _orthogonal(basis, root, np.broadcast_to(filled, width), bounded, keep_dependent)


def _square_root(gram: Floats, blocks: Callable[[], Iterable[Any]]) -> Floats:
    """A small matrix whose columns have the lengths and the angles of the design's.

    Squaring has lost the digits of the weak directions, so those alone are measured again on the rows.
    A QR factorisation of the whole would do too, but it would make a sparse design dense.
    """
    spread = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    values, axes = np.linalg.eigh(gram / spread / spread[:, None])
    is_weak = values < _WEAK_IF_SPARSE
    roots = np.sqrt(values[~is_weak])
    units, weak = axes[:, ~is_weak] / spread[:, None] / roots, axes[:, is_weak] / spread[:, None]
    shared = units.T @ sum(block.against((block.plain() @ weak).T) for block in blocks())
    rest, triangle = weak - units @ shared, np.empty((0, weak.shape[1]))
    for block in blocks():
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block.plain() @ rest]), mode="r"))
    by_axis = np.block([[shared, np.diag(roots)], [triangle, np.zeros((len(triangle), len(roots)))]])
    return np.asarray(by_axis @ axes.T * spread)


def _orthogonal(rough: Basis, root: Floats, filled: Any, bounded: Collection[int], keep_dependent: bool) -> Basis:
    """Gram-Schmidt in the order of the terms, so that of several dependent columns the last gives way."""
    columns, count = rough.columns, len(rough.columns)
    order = sorted(
        range(count), key=lambda k: (columns[k] in bounded, columns[k] != rough.intercept, filled[columns[k]])
    )
    units, recipes, rank = np.zeros((count, len(root))), np.zeros((count, count)), 0
    chosen: dict[int, Floats] = {}
    dependent: dict[int, Floats] = {}
    for k in order:
        column, recipe, left = columns[k], np.eye(1, count, k)[0], root[:, k]
        for _ in range(2):
            along = units[:rank] @ left
            left, recipe = left - along @ units[:rank], recipe - along @ recipes[:rank]
        length, coefficients = np.linalg.norm(left), rough.transform @ recipe
        parts = np.abs(coefficients) * rough.sizes
        if length <= _DEPENDENT * parts.sum():
            coefficients[parts < 1e-7 * parts.max()] = 0.0
            (chosen if keep_dependent or column in bounded else dependent)[column] = coefficients
            continue
        whole = np.linalg.norm(root[:, k])
        chosen[column] = coefficients / length if filled[column] else rough.transform[:, k] / whole
        if column not in bounded:
            units[rank], recipes[rank], rank = left / length, recipe / length, rank + 1
    kept = sorted(chosen)
    transform = np.array([chosen[column] for column in kept]).reshape(len(kept), len(rough.sizes)).T
    return Basis(transform, kept, rough.sizes, rough.intercept, dependent)
