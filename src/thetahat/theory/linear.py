"""The best linear unbiased estimator, and the whitened least squares under it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from thetahat.data.columns import as_column, as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.report import html, text
from thetahat.report.digits import rounded
from thetahat.report.record import strict


@dataclass(frozen=True, repr=False, eq=False)
class LinearEstimate:
    """A coefficient for each column of the design, and their covariance."""

    params: Floats
    cov: Floats

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.cov))

    def _rows(self) -> list[list[str]]:
        pairs = enumerate(zip(self.params.tolist(), self.se.tolist(), strict=True))
        rows = [[f"x{i}", rounded(value, se), rounded(se, se)] for i, (value, se) in pairs]
        return [["", "estimate", "std. error"], *rows]

    def __repr__(self) -> str:
        return f"best linear unbiased estimate\n\n{text.table(self._rows())}"

    def _repr_html_(self) -> str:
        return html.table(self._rows())

    def to_dict(self) -> dict[str, Any]:
        return {"params": strict(self.params), "se": strict(self.se), "cov": strict(self.cov)}


def require_finite(values: Floats, what: str) -> Floats:
    if not np.isfinite(values).all():
        row = int(np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0])
        raise DataError(f"There is a missing or infinite value in {what}, first at index {row}.", row)
    return values


def whitened(columns: Floats, noise_cov: Any) -> Floats:
    """The columns in units in which the noise is independent, with variance 1."""
    cov, rows = require_finite(as_numbers(noise_cov, "noise_cov"), "noise_cov"), len(columns)
    if cov.shape not in ((), (rows,), (rows, rows)):
        raise DataError(
            f"noise_cov takes one variance, one for each of the {rows} rows, or a {rows} by {rows} "
            f"covariance matrix, but has the shape {cov.shape}."
        )
    variances = np.diag(cov) if cov.ndim == 2 else cov
    if (variances <= 0).any():
        raise DataError(f"The variances in noise_cov must be above 0, but one is {variances.min():g}.")
    sd = np.sqrt(variances)[..., None]
    if cov.ndim < 2:
        return np.asarray(columns / sd)
    correlation = cov / sd / sd.T
    if abs(correlation - correlation.T).max() > 1e-8:
        raise DataError("noise_cov is not symmetric, so it is not a covariance matrix.")
    try:
        root = np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        raise DataError("noise_cov is not positive definite: some combination of the rows has no noise.") from None
    return np.asarray(scipy.linalg.solve_triangular(root, columns / sd, lower=True))


def pseudo_inverse(columns: Floats, names: list[str], tolerance: float = 1e-14) -> Floats:
    """The matrix that takes observations to least-squares coefficients, for independent columns."""
    # Equal scales make the test of rank, and the digits kept, independent of each column's units.
    sizes = abs(columns).max(axis=0)
    sizes[sizes == 0] = 1.0
    left, singular, right = np.linalg.svd(columns / sizes, full_matrices=False)
    if len(columns) < len(names):
        raise DataError(f"{len(columns)} rows cannot determine {len(names)} parameters.")
    if singular[-1] <= tolerance * singular[0]:
        tied = [name for name, share in zip(names, right[-1], strict=True) if abs(share) > 1e-6]
        fault = "has no effect" if len(tied) == 1 else "cannot be told apart"
        raise DataError(f"{', '.join(tied)} {fault}, so no unbiased estimate exists. Leave one out.")
    return np.asarray((right.T / singular / sizes[:, None]) @ left.T)


def blue(y: Any, design: Any, noise_cov: Any = None) -> LinearEstimate:
    """The best linear unbiased estimate of `theta` in `y = design @ theta + noise`.

    This is generalised least squares, and the MLE if the noise is Gaussian. No intercept is added.

    Args:
        noise_cov: One variance, one for each row, or a covariance matrix. Without it the noise is
            white with variance 1, so `cov` is to be multiplied by the true variance.

    >>> th.blue([1.0, 4.0], [1.0, 1.0], noise_cov=[1.0, 2.0]).params.round(12)
    array([2.])
    """
    y, columns = require_finite(as_column(y, "y"), "y"), as_numbers(design, "the design")
    columns = columns[:, None] if columns.ndim == 1 else columns
    if columns.ndim != 2 or len(columns) != len(y) or not columns.size:
        raise DataError(
            f"The design needs a row for each of the {len(y)} values and a column for each coefficient, "
            f"but has the shape {columns.shape}."
        )
    both = np.column_stack((require_finite(columns, "the design"), y))
    both = both if noise_cov is None else whitened(both, noise_cov)
    columns, y = both[:, :-1], both[:, -1]
    inverse = pseudo_inverse(columns, [f"column {i}" for i in range(columns.shape[1])])
    params = inverse @ y
    # One step of refinement recovers the digits that nearly dependent columns cost.
    return LinearEstimate(params + inverse @ (y - columns @ params), inverse @ inverse.T)
