"""The likelihood that the multivariate normal and t share. The normal is the t with `1 / df = 0`.

The rows are whitened by a first guess at the centre and the matrix, so that neither units nor
correlations matter. The axes are the centre and the upper triangle of the matrix in those terms.
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.special import log_gamma_ratio, shaped_log
from thetahat.calculus.special.pieces import differentiated
from thetahat.engines.table import Floats
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI
from thetahat.families.domains import Parameter, positive
from thetahat.families.family import Params
from thetahat.families.vectors import VectorLikelihood, entry_names

DF = Parameter("df", positive, reaches_infinity=True)

# The slopes of this many rows and axes are held at once.
_ENTRIES = 1 << 18


def radial_logpdf(square: Value, tail: Value, columns: Value) -> Value:
    """The standard log density at this squared distance from the centre, with `tail = 1 / df`."""
    constant = log_gamma_ratio(columns / 2, 2 * tail) - columns * LOG_ROOT_TWO_PI
    return constant - (1 + columns * tail) / 2 * shaped_log(square, tail)


radial_slopes = differentiated(lambda square, t, columns: radial_logpdf(square, np.expm1(t), columns))
"""The derivatives of that in the squared distance and in the position of df on its axis."""


def root_inverse(root: Floats) -> Floats:
    sizes = np.abs(root).max(axis=1)
    return np.asarray(np.tril(np.linalg.inv(root / sizes[:, None])) / sizes)


def logpdf(x: Floats, centre: Floats, matrix: Floats, tail: Value) -> Value:
    root = np.asarray(np.linalg.cholesky(matrix), float)
    square = np.square((x - centre) @ root_inverse(root).T).sum(-1)
    return radial_logpdf(square, tail, float(len(root))) - np.log(root.diagonal()).sum()


def standardised(x: Floats, centre: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """The values in units of their own scales, and the correlations."""
    sizes = np.sqrt(matrix.diagonal())
    return (x - centre) / sizes, matrix / sizes / sizes[:, None]


def pair_products(a: Floats, b: Floats, i: Any, j: Any) -> Floats:
    """`a[i, k] * b[j, l] + a[i, l] * b[j, k]`, for every two entries (i, j) and (k, l) of a triangle."""
    a_rows, b_rows = a[i], b[j]
    products: Floats = a_rows[:, i] * b_rows[:, j]
    products += a_rows[:, j] * b_rows[:, i]
    return products


def information(df: float, matrix: Floats) -> Floats:
    """One row's, over the centre and the upper triangle with df known (Lange, Little and Taylor 1989)."""
    precision, (i, j) = np.asarray(np.linalg.inv(matrix), np.float64), np.triu_indices(len(matrix))
    copies, spare = 2.0 - (i == j), 1 / (df + len(matrix) + 2)
    traces, pairs = copies * precision[i, j], np.outer(copies, copies) * pair_products(precision, precision, i, j)
    of_matrix = (1 - 2 * spare) * pairs / 4 - spare * np.outer(traces, traces) / 2
    return np.asarray(scipy.linalg.block_diag((1 - 2 * spare) * precision, of_matrix))


class Elliptical(VectorLikelihood):
    def __init__(
        self,
        names: tuple[str, str],
        rows: Floats,
        weights: Floats,
        fixed: Params,
        guess: tuple[Floats, Floats, float],
        has_df: bool,
    ) -> None:
        """`names` are those of the centre and the matrix; `guess` is the centre, the root and `1 / df`."""
        self._names, self._rows, self.weights, self._fixed = names, rows, weights, fixed
        self.centre, self.root, self._tail = guess
        self._has_df, self.count, columns = has_df, float(weights.sum()), rows.shape[1]
        self._df_axes = int(has_df and "df" not in fixed)
        self._places = np.arange(0 if names[0] in fixed else columns)
        self.triangle = i, j = np.triu_indices(0 if names[1] in fixed else columns)
        self._halves = np.where(i == j, 0.5, 1.0)
        self.free = {"df": ("df", ())} if self._df_axes else {}
        self.free |= entry_names(names[0], self._places) | entry_names(names[1], i, j)
        self.axes = [DF if name == "df" else Parameter(name) for name in self.free]
        self.sizes = np.hypot.reduce(self.root, axis=1)
        self.units = np.concatenate([[1.0] * self._df_axes, self.sizes[self._places], self.sizes[i] * self.sizes[j]])
        self._matrix_from = self._df_axes + len(self._places)

    @cached_property
    def white(self) -> Floats:
        return (self._rows - self.centre) @ root_inverse(self.root).T

    def unpacked(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The position of df, and the whitened centre and matrix."""
        centre, matrix, (i, j) = np.zeros(len(self.root)), np.eye(len(self.root)), self.triangle
        centre[self._places] = point[self._df_axes : self._matrix_from]
        matrix[i, j] = matrix[j, i] = point[self._matrix_from :]
        return float(point[0] if self._df_axes else np.log1p(self._tail)), centre, matrix

    def packed(self, t: float, centre: Floats, matrix: Floats) -> Floats:
        return np.concatenate([[t] * self._df_axes, centre[self._places], matrix[self.triangle]])

    def start(self) -> Floats:
        return self.packed(np.log1p(self._tail), np.zeros(len(self.root)), np.eye(len(self.root)))

    def params(self, point: Floats) -> Params:
        t, centre, matrix = self.unpacked(point)
        matrix = self.root @ matrix @ self.root.T
        found = {"df": float(1 / np.expm1(t))} if self._has_df else {}
        values = self.centre + self.root @ centre, matrix / 2 + matrix.T / 2
        return found | dict(zip(self._names, values, strict=True)) | self._fixed

    def point(self, params: Params) -> Floats:
        inverse, (centre, matrix) = root_inverse(self.root), (params[name] for name in self._names)
        t = np.log1p(1 / params.get("df", np.inf))
        return self.packed(t, inverse @ (centre - self.centre), inverse @ matrix @ inverse.T)

    def jacobian(self, point: Floats) -> Floats:
        slopes, root, first = (
            np.zeros((len(point), len(point))),
            self.root / self.sizes[:, None],
            self._df_axes,
        )
        if self._df_axes:
            slopes[0, 0] = -np.exp(point[0]) / np.expm1(point[0]) ** 2 if point[0] else 1.0
        slopes[first : self._matrix_from, first : self._matrix_from] = root[np.ix_(self._places, self._places)]
        slopes[self._matrix_from :, self._matrix_from :] = pair_products(root, root, *self.triangle) * self._halves
        return slopes

    def jet(self, point: Floats) -> tuple[float, Floats, Floats] | None:
        t, centre, matrix = self.unpacked(point)
        try:
            root = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            return None
        inverse = np.linalg.inv(root)
        precision, size, columns, (i, j) = inverse.T @ inverse, len(point), len(root), self.triangle
        value = -self.count * (np.log(root.diagonal()).sum() + np.log(self.root.diagonal()).sum())
        gradient, hessian = np.zeros(size), np.zeros((size, size))
        total, first_moment, second_moment = 0.0, np.zeros(columns), np.zeros((columns, columns))
        first, step = self._df_axes, max(_ENTRIES // max(size, columns), 256)
        orders = ((0, 0, 0), (1, 0, 0), (2, 0, 0), (0, 1, 0), (1, 1, 0), (0, 2, 0))[: 3 + 3 * first]
        for top in range(0, len(self.weights), step):
            residuals, weights = (self.white[top : top + step] - centre).T, self.weights[top : top + step]
            pulls = precision @ residuals
            square = np.einsum("cr,cr->r", pulls, residuals)
            level, slope, bend, *by_df = (weights * g for g in radial_slopes(orders, square, t, float(columns)))
            value += level.sum()
            total += slope.sum()
            first_moment += pulls @ slope
            second_moment += (pulls * slope) @ pulls.T
            if not (t or first):
                continue
            # Minus half the slopes of each row's squared distance. The density is convex in that distance.
            slopes = np.concatenate([pulls[self._places], pulls[i] * pulls[j] * self._halves[:, None]])
            if first:
                gradient[0] += by_df[0].sum()
                hessian[0, 0] += by_df[2].sum()
                hessian[0, 1:] -= 2 * (slopes @ by_df[1])
            slopes *= 2 * np.sqrt(bend)
            hessian[first:, first:] += slopes @ slopes.T
        places, entries, halves = (
            slice(first, self._matrix_from),
            slice(self._matrix_from, size),
            self._halves,
        )
        hessian[first:, :first] = hessian[:first, first:].T
        gradient[places] = -2 * first_moment[self._places]
        gradient[entries] = -halves * (2 * second_moment + self.count * precision)[i, j]
        # The rest is from the curvature of the squared distance and of the log determinant.
        hessian[places, places] += 2 * total * precision[np.ix_(self._places, self._places)]
        mixed = 2 * halves * (precision[:, i] * first_moment[j] + precision[:, j] * first_moment[i])
        hessian[places, entries] += mixed[self._places]
        hessian[entries, places] += mixed[self._places].T
        products = pair_products(precision, 2 * second_moment + self.count / 2 * precision, i, j)
        products += pair_products(2 * second_moment + self.count / 2 * precision, precision, i, j)
        hessian[entries, entries] += products * halves * halves[:, None]
        return float(value), gradient, hessian
