"""The spread of rows of vectors as a triangular root, or the reason that they have none."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import NoMaximumError

# Cholesky's method loses twice the digits that QR does, so it serves only columns this distinct.
_DISTINCT = 1e-2
_BLOCK_ENTRIES = 1 << 16


def _residuals(rows: Floats, weights: Floats, origin: Any) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of the rows less `origin`, and their shares of the weight. Blocks stay in cache."""
    step, total = _BLOCK_ENTRIES // rows.shape[1], weights.sum()
    for first in range(0, len(rows), step):
        yield rows[first : first + step] - origin, weights[first : first + step] / total


def mean_offset(rows: Floats, weights: Floats, origin: Any) -> Any:
    """The weighted mean of the rows less `origin`."""
    return sum(shares @ block for block, shares in _residuals(rows, weights, origin))


def scatter_root(rows: Floats, weights: Floats, origin: Any = 0.0, offset: Any = 0.0) -> Floats:
    """The lower triangular L for which `L @ L.T` is the weighted mean of the rows' outer products.

    They are taken about `origin + offset`, a sum that is never formed, since that would round it.
    """

    def scaled() -> Iterator[Floats]:
        for block, shares in _residuals(rows, weights, origin):
            block -= offset
            block *= np.sqrt(shares)[:, None]
            yield block

    columns = rows.shape[1]
    scatter = sum((block.T @ block for block in scaled()), np.zeros((columns, columns)))
    sizes = np.sqrt(scatter.diagonal())
    if np.all((sizes > 1e-140) & (sizes < 1e140)):
        correlation = scatter / sizes / sizes[:, None]
        if np.linalg.eigvalsh(correlation)[0] > _DISTINCT**2:
            return np.asarray(np.linalg.cholesky(correlation) * sizes[:, None])
    root = np.transpose(np.linalg.qr(np.vstack([*scaled(), np.zeros((columns, columns))]), mode="r"))
    return np.asarray(root * np.where(root.diagonal() < 0, -1.0, 1.0))


def require_spread(family: str, matrix: str, root: Floats, centre: Any, rows: int, least_rows: int) -> None:
    """Refuse rows that lie in a plane, up to the rounding of values of the size of `centre`."""
    sizes = np.hypot.reduce(root, axis=1)
    noise = 1e-12 * sizes + 4e-16 * np.abs(centre)
    flat = np.flatnonzero(~(root.diagonal() > noise))
    if rows >= least_rows and not len(flat):
        return
    if rows < least_rows:
        cause = f"{len(root)} columns need at least {least_rows} rows, but there {'is' if rows == 1 else 'are'} {rows}"
        cure = "Use fewer columns"
    elif sizes[flat[0]] <= noise[flat[0]]:
        cause, cure = f"Column {flat[0]} is constant", "Leave it out"
    else:
        cause, cure = f"Column {flat[0]} is a linear function of the columns before it", "Leave it out"
    raise NoMaximumError(
        f"Cannot fit {family}: no maximum exists. {cause}, so the likelihood keeps rising as {matrix} "
        f"becomes singular. {cure}, or give {matrix} in fixed=."
    )
