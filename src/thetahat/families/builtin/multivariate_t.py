"""The multivariate t."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.families import vectors_elliptical as elliptical
from thetahat.families.builtin.multivariate_normal import multivariate_normal
from thetahat.families.domains import Parameter, Units, location
from thetahat.families.family import Params
from thetahat.families.summary import Summary
from thetahat.families.vectors import VectorFamily, VectorLikelihood
from thetahat.families.vectors_scatter import require_spread, scatter_root

# The first guess needs no more rows than this.
_GUESSED_FROM = 20_000


class _Likelihood(elliptical.Elliptical):
    spike = "shape becomes singular around a few of the rows"
    plain_root: Floats
    """The spread of the rows, beside which a collapse is judged."""

    def restarts(self) -> Iterator[Floats]:
        mean = np.zeros(len(self.root)) if "loc" in self._fixed else self.weights @ self.white / self.count
        root = scatter_root(self.white, self.weights, mean)
        for t, shrink in ((0.0, 1.0), (0.2, 0.6), (0.7, 0.2)):
            yield self.packed(t, mean, shrink * root @ root.T)

    def may_have_other_peaks(self, point: Floats) -> bool:
        # With df of at least 1 known and the matrix free there is one peak (Kent and Tyler 1991).
        few = "df" not in self._fixed and self.count < 10 * (len(self.root) + 1)
        return few or "shape" in self._fixed or bool(np.expm1(self.unpacked(point)[0]) > 1.25)

    def is_degenerate(self, point: Floats) -> bool:
        relative = elliptical.root_inverse(self.plain_root) @ self.root
        matrix = self.unpacked(point)[2]
        least = np.linalg.eigvalsh(matrix)[0], np.linalg.eigvalsh(relative @ matrix @ relative.T)[0]
        return "shape" not in self._fixed and bool(min(least) < 1e-10)


def _middle(rows: Floats, weights: Floats) -> Floats:
    """Each column's median, and under it a spread that outliers cannot move."""
    plain = np.ptp(weights) == 0
    columns = (Summary(x, None if plain else weights, None, float(weights.sum())) for x in rows.T)
    return np.transpose([column.middle() for column in columns])


def _refined(
    rows: Floats, weights: Floats, fixed: Params, centre: Floats, root: Floats
) -> tuple[Floats, Floats, float]:
    """Some steps of EM in the quicker form of Kent, Tyler and Vardi (1994), each with a Newton step in df."""
    t, columns = float(np.log1p(1 / fixed.get("df", 4.0))), float(rows.shape[1])
    for _ in range(30):
        inverse = elliptical.root_inverse(root)
        square = np.square((rows - centre) @ inverse.T).sum(1)
        shares = weights / (1 + square * np.expm1(t))
        before = t
        if "df" not in fixed:
            slope, bend = (weights @ g for g in elliptical.radial_slopes(((0, 1, 0), (0, 2, 0)), square, t, columns))
            t = float(np.clip(t + (np.clip(-slope / bend, -0.2, 0.2) if bend < 0 else 0.1 * np.sign(slope)), 0, 2))
        if "loc" not in fixed:
            centre = centre + shares @ (rows - centre) / shares.sum()
        if "shape" not in fixed:
            root = scatter_root(rows, shares, centre)
        if not np.abs(inverse @ root - np.eye(len(root))).max() + abs(t - before) > 3e-3:
            break
    return centre, root, float(np.expm1(t))


class MultivariateT(VectorFamily):
    """Correlated bell curves with power-law tails, which outlying rows barely move.

    At `df = inf` it is the multivariate normal. `shape` is not the covariance, which is
    `shape * df / (df - 2)`.
    """

    name = "multivariate_t"
    parameters = (elliptical.DF, location(), Parameter("shape", units=Units.SQUARE))
    dimensions = {"loc": 1, "shape": 2}  # noqa: RUF012
    boundable = ("df",)
    most_columns = 40

    def logpdf(self, x: Floats, df: Any, loc: Floats, shape: Floats) -> Any:
        return elliptical.logpdf(x, loc, shape, 1 / df)

    def cdf(self, x: Floats, df: Any, loc: Floats, shape: Floats) -> Any:
        z, correlation = elliptical.standardised(x, loc, shape)
        return scipy.stats.multivariate_t(shape=correlation, df=df, seed=0).cdf(z)

    def mean(self, df: Any, loc: Floats, shape: Floats) -> Floats:
        return loc * (1.0 if df > 1 else np.nan)

    def covariance(self, df: Any, loc: Floats, shape: Floats) -> Floats:
        return shape * (1 / (1 - 2 / df) if df > 2 else np.nan)

    def draw(self, rng: np.random.Generator, size: Any, df: Any, loc: Floats, shape: Floats) -> Any:
        finite = np.minimum(df, 1e20)
        normal = multivariate_normal.draw(rng, size, np.zeros(len(loc)), shape)
        return loc + normal * np.sqrt(finite / rng.chisquare(finite, size))[..., None]

    def information(self, params: Params) -> Floats:
        import mpmath

        df, columns = params["df"], len(params["loc"])
        matrix: Floats = scipy.linalg.block_diag(0.0, elliptical.information(df, params["shape"]))
        i, j = np.triu_indices(columns)
        traces = (2.0 - (i == j)) * np.linalg.inv(params["shape"])[i, j]
        matrix[0, 1 + columns :] = matrix[1 + columns :, 0] = -traces / (df + columns) / (df + columns + 2)
        if df < np.inf:
            with mpmath.workdps(80):  # Terms of order 1 / df cancel to order df**-4.
                v = mpmath.mpf(df)
                bend = (mpmath.psi(1, v / 2) - mpmath.psi(1, (v + columns) / 2)) / 4
                matrix[0, 0] = bend - columns * (v + columns + 4) / (2 * v * (v + columns) * (v + columns + 2))
        return matrix

    def law(self, params: Params) -> Any:
        if params["df"] == np.inf:
            return multivariate_normal.law({"mean": params["loc"], "cov": params["shape"]})
        return super().law(params)

    def likelihood(self, rows: Floats, weights: Floats, fixed: Params) -> VectorLikelihood:
        chosen: Any = slice(None)
        if len(rows) > 2 * _GUESSED_FROM:
            chosen = np.random.default_rng(0).integers(len(rows), size=_GUESSED_FROM)
        median, spread = _middle(rows[chosen], weights[chosen])
        centre = fixed.get("loc", median)
        if "shape" in fixed:
            root = np.linalg.cholesky(fixed["shape"])
        else:
            # Far rows count for less, or one of them would make all the others look like a single point.
            residuals = rows - centre
            shares = weights / (1 + np.square(residuals / np.where(spread > 0, spread, np.inf)).mean(1))
            offset = 0.0 if "loc" in fixed else shares @ residuals / shares.sum()
            root = scatter_root(residuals, shares, offset)
            require_spread(self.name, "shape", root, centre, len(rows), len(root) + ("loc" not in fixed))
        guess = _refined(rows[chosen], weights[chosen], fixed, centre, root)
        if not np.all(guess[1].diagonal() > 1e-3 * root.diagonal()):
            guess = centre, root, 1 / fixed.get("df", 4.0)
        likelihood = _Likelihood(("loc", "shape"), rows, weights, fixed, guess, has_df=True)
        likelihood.plain_root = root
        return likelihood


multivariate_t = MultivariateT()
