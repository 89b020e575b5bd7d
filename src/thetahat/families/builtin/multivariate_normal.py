"""The multivariate normal law."""

from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families import vectors_elliptical as elliptical
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI
from thetahat.families.domains import Parameter, Units, location
from thetahat.families.family import Params
from thetahat.families.vectors import Solution, VectorFamily, VectorLikelihood
from thetahat.families.vectors_scatter import mean_offset, require_spread, scatter_root


class _Likelihood(elliptical.Elliptical):
    """The guess that it is whitened by is the estimate."""

    def solution(self) -> Solution:
        point, (i, j), columns = self.start(), self.triangle, len(self.root)
        mean_square = columns if len(i) else self.weights @ np.square(self.white).sum(1) / self.count
        loglik = -self.count * (mean_square / 2 + columns * LOG_ROOT_TWO_PI + np.log(self.root.diagonal()).sum())
        root = self.root / self.sizes[:, None]
        correlation, means = root @ root.T, len(point) - len(i)
        variances = np.concatenate([np.ones(means), 1 + correlation[i, j] ** 2]) / self.count

        def covariance() -> Floats:
            cov = np.zeros((len(point), len(point)))
            cov[:means, :means] = correlation[:means, :means] / self.count
            cov[means:, means:] = elliptical.pair_products(correlation / self.count, correlation, i, j)
            return cov

        return Solution(point, self.params(point), float(loglik), variances, covariance)


class MultivariateNormal(VectorFamily):
    """Correlated bell curves, one for each column. The estimate of `cov` divides by n, not n - 1.

    >>> fit = th.fit([[0, 1], [2, 1], [1, 4]], "multivariate_normal")
    >>> fit.params["mean"]
    array([1., 2.])
    >>> fit.free
    ('mean[0]', 'mean[1]', 'cov[0,0]', 'cov[0,1]', 'cov[1,1]')
    """

    name = "multivariate_normal"
    parameters = (location("mean"), Parameter("cov", units=Units.SQUARE))
    dimensions = {"mean": 1, "cov": 2}  # noqa: RUF012
    most_columns = 100
    closed_form = True

    def logpdf(self, x: Floats, mean: Floats, cov: Floats) -> Any:
        return elliptical.logpdf(x, mean, cov, 0.0)

    def cdf(self, x: Floats, mean: Floats, cov: Floats) -> Any:
        z, correlation = elliptical.standardised(x, mean, cov)
        return scipy.stats.multivariate_normal(cov=correlation, seed=0).cdf(z)

    def mean(self, mean: Floats, cov: Floats) -> Floats:
        return mean

    def covariance(self, mean: Floats, cov: Floats) -> Floats:
        return cov

    def draw(self, rng: np.random.Generator, size: Any, mean: Floats, cov: Floats) -> Any:
        return rng.multivariate_normal(mean, cov, size, method="cholesky")

    def information(self, params: Params) -> Floats:
        return elliptical.information(np.inf, params["cov"])

    def mean_score(self, truth: Params, at: Params) -> Floats:
        precision, miss = np.linalg.inv(at["cov"]), truth["mean"] - at["mean"]
        excess = precision @ (truth["cov"] + np.outer(miss, miss) - at["cov"]) @ precision
        i, j = np.triu_indices(len(miss))
        return np.concatenate((precision @ miss, excess[i, j] / (1 + (i == j))))

    def unbiased(self, rows: Floats, fixed: Params) -> Params:
        if "cov" in fixed:
            return {} if "mean" in fixed else {"mean": rows.mean(0)}
        if "mean" in fixed:
            return {"cov": (rows - fixed["mean"]).T @ (rows - fixed["mean"]) / len(rows)}
        if len(rows) < 2:
            raise DataError(f"{self.name} needs two or more rows, each of them one observation.")
        return {"mean": rows.mean(0), "cov": np.atleast_2d(np.cov(rows.T))}

    def likelihood(self, rows: Floats, weights: Floats, fixed: Params) -> VectorLikelihood:
        # Measured from one of the rows, the mean of a constant column is exact and no offset costs digits.
        origin = fixed.get("mean", rows[0])
        offset = 0.0 if "mean" in fixed else mean_offset(rows, weights, origin)
        if "cov" in fixed:
            root = np.linalg.cholesky(fixed["cov"])
        else:
            root = scatter_root(rows, weights, origin, offset)
            require_spread(self.name, "cov", root, origin, len(rows), len(root) + ("mean" not in fixed))
        return _Likelihood(("mean", "cov"), rows, weights, fixed, (origin + offset, root, 0.0), has_df=False)


multivariate_normal = MultivariateNormal()
