"""The Dirichlet law."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.special import gammaln, stirling_remainder, xlogy
from thetahat.calculus.special.pieces import differentiated
from thetahat.data.faults import Fault
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI
from thetahat.families.domains import shape
from thetahat.families.family import Params
from thetahat.families.vectors import VectorFamily, VectorLikelihood, entry_names

# Shares kept in single precision, or to six decimals, miss 1 by up to about this.
_SUM_TOLERANCE = 1e-5

_normaliser = differentiated(lambda a: np.log(a) / 2 - LOG_ROOT_TWO_PI - stirling_remainder(1 / a))
"""`a * log(a) - a - gammaln(a)`, without the terms that cancel for a large a."""


def _shortfall(ratio: Floats) -> Floats:
    return np.log(ratio) - (ratio - 1)


class _Likelihood(VectorLikelihood):
    """Written round the mean shares, so that it keeps its digits when the rows barely differ."""

    def __init__(self, rows: Floats, weights: Floats, fixed: Params) -> None:
        rows = rows / (rows @ np.ones(rows.shape[1]))[:, None]
        self._count, self._fixed = float(weights.sum()), fixed
        self._mean = weights @ rows / self._count
        self._gap = weights @ _shortfall(rows / self._mean) / self._count
        self._moving = np.arange(0 if fixed else rows.shape[1])
        self.free = entry_names("alpha", self._moving)
        self.axes = list(map(shape, self.free))

    def params(self, point: Floats) -> Params:
        return self._fixed or {"alpha": np.exp(point)}

    def point(self, params: Params) -> Floats:
        return np.asarray(np.log(params["alpha"])[self._moving])

    def jacobian(self, point: Floats) -> Floats:
        return np.diag(np.exp(point))

    def start(self) -> Floats:
        # The estimate's own limit for rows that barely differ.
        spread = -2 * self._mean @ self._gap
        total = (len(self._mean) - 1) / spread if spread > 1e-28 else 1.0
        return self.point({"alpha": np.maximum(total * self._mean, -1 / (np.log(self._mean) + self._gap))})

    def jet(self, point: Floats) -> tuple[float, Floats, Floats]:
        alpha = self.params(point)["alpha"]
        total, orders = alpha.sum(), ((0,), (1,), (2,))
        each, whole, ratio = (
            _normaliser(orders, alpha),
            _normaliser(orders, total),
            self._mean * total / alpha,
        )
        value = each[0].sum() - whole[0] + alpha @ (self._gap + _shortfall(ratio))
        value -= (np.log(self._mean) + self._gap).sum()
        gradient = alpha * (each[1] - whole[1] + self._gap + np.log(ratio))
        hessian = np.outer(alpha, alpha * (1 / total - whole[2])) + np.diag(gradient - alpha + alpha**2 * each[2])
        moving = self._moving
        return (
            self._count * value,
            self._count * gradient[moving],
            self._count * hessian[np.ix_(moving, moving)],
        )


class Dirichlet(VectorFamily):
    """Shares of a whole: each row is positive and sums to 1. The mean shares are `alpha / sum(alpha)`."""

    name = "dirichlet"
    parameters = (shape("alpha"),)
    dimensions = {"alpha": 1}  # noqa: RUF012
    boundable = ("alpha",)
    most_columns = 1000

    def logpdf(self, x: Floats, alpha: Floats) -> Any:
        inside = (x >= 0).all(-1) & (abs(x.sum(-1) - 1) <= _SUM_TOLERANCE)
        value = xlogy(alpha - 1, x).sum(-1) + gammaln(alpha.sum()) - gammaln(alpha).sum()
        return np.where(inside | np.isnan(x).any(-1), value, -np.inf)

    def mean(self, alpha: Floats) -> Floats:
        return np.asarray(alpha / alpha.sum())

    def covariance(self, alpha: Floats) -> Floats:
        mean = self.mean(alpha)
        return np.asarray((np.diag(mean) - np.outer(mean, mean)) / (alpha.sum() + 1))

    def draw(self, rng: np.random.Generator, size: Any, alpha: Floats) -> Any:
        # Gamma variates in logarithms: NumPy's own sampler rounds the shares of a small alpha to 0.
        entries = (*np.atleast_1d(size).astype(int), len(alpha))
        logs = np.log(rng.standard_gamma(alpha + 1, entries)) - rng.standard_exponential(entries) / alpha
        parts = np.exp(logs - logs.max(-1, keepdims=True))
        return np.maximum(parts / parts.sum(-1, keepdims=True), np.finfo(float).tiny)

    def information(self, params: Params) -> Floats:
        alpha = params["alpha"]
        return np.asarray(np.diag(scipy.special.polygamma(1, alpha)) - scipy.special.polygamma(1, alpha.sum()))

    def mean_score(self, truth: Params, at: Params) -> Floats:
        true, assumed = (scipy.special.psi(p["alpha"]) - scipy.special.psi(p["alpha"].sum()) for p in (truth, at))
        return np.asarray(true - assumed)

    def faults(self, rows: Floats) -> Iterator[Fault]:
        if rows.shape[1] < 2:
            raise DataError("dirichlet needs at least two columns of shares. For one proportion, use beta.")
        if not rows.min() > 0:
            least = rows.min(axis=1)
            yield Fault(
                least <= 0,
                "Cannot fit dirichlet: it needs rows whose shares are all above 0",
                "not",
                (least,),
                "Merge a part that can be 0 with another.",
            )
        totals = rows @ np.ones(rows.shape[1])
        yield Fault(
            abs(totals - 1) > _SUM_TOLERANCE,
            "Cannot fit dirichlet: it needs rows that sum to 1",
            "not",
            (totals,),
            "Divide each row by its sum.",
        )

    def likelihood(self, rows: Floats, weights: Floats, fixed: Params) -> VectorLikelihood:
        return _Likelihood(rows, weights, fixed)


dirichlet = Dirichlet()
