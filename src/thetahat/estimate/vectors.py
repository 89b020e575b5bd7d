"""The estimate of a family of vectors or labels."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.estimate import wording
from thetahat.estimate.result import Result, Status
from thetahat.estimate.search import search
from thetahat.estimate.verdict import conclude
from thetahat.families.family import Params
from thetahat.families.vectors import Solution
from thetahat.likelihood.vectors import VectorSurface, VectorTask, in_units


class VectorRequest(VectorTask):
    """A task that can estimate itself, and make copies of itself for the bootstrap."""

    @np.errstate(all="ignore")
    def estimate(self) -> Result:
        surface = self.surface()
        solution = surface.likelihood.solution()
        result = _solved(surface, solution) if solution else conclude(surface, search(surface)[0])
        result.family, result.n, result.counts = self.family, surface.rows, {"exact": surface.rows}
        return result

    @cached_property
    def _fitted(self) -> Params:
        return self.estimate().params

    def replicate(self, rng: np.random.Generator, kind: str) -> Self:
        """The task on as many rows again, drawn from the fitted law ("parametric") or from these."""
        if np.any(self.weights % 1):
            raise DataError("The bootstrap draws whole rows, so it needs weights that are whole numbers.")
        count = int(self.weights.sum())
        if kind == "parametric" and not self.family.has_labels:
            return replace(self, rows=self.family.sample(count, self._fitted, rng), weights=np.ones(count))
        if kind == "parametric":
            rows, chances = np.arange(len(self._fitted), dtype=float)[:, None], np.array(list(self._fitted.values()))
        else:
            rows, chances = self.rows, self.weights / count
        weights = rng.multinomial(count, chances)
        return replace(self, rows=rows[weights > 0], weights=weights[weights > 0].astype(float))


class _Deferred(Result):
    """A result that is given a function for its covariance, and calls that when the matrix is first wanted."""

    __slots__ = ("_cov",)
    _cov: Floats | Callable[[], Floats]

    @property
    def cov(self) -> Floats:
        if callable(cov := self._cov):
            with np.errstate(all="ignore"):
                self._cov = cov = cov()
        return cov

    @cov.setter
    def cov(self, cov: Floats | Callable[[], Floats]) -> None:
        self._cov = cov

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, tuple(getattr(self, field.name) for field in fields(self))


def _solved(surface: VectorSurface, solution: Solution) -> Result:
    """A closed form needs no search, which in thousands of dimensions would cost far more than it does."""
    point, params, loglik, variances, covariance = solution
    ends = {
        p.name: params[p.name]
        for p in surface.task.family.parameters
        if p.name in surface.likelihood.free and params[p.name] in (p.domain.low, p.domain.high)
    }
    message = wording.FOUND if surface.free else "Every parameter is fixed, so nothing was estimated."
    if ends:
        message = f"The maximum is on an edge, where no standard error applies: {wording.settings(ends)}."
    blank, units = np.array([name in ends for name in surface.free], bool), surface.likelihood.units

    def cov() -> Floats:
        matrix = in_units(covariance(), units)
        matrix[blank] = matrix[:, blank] = np.nan
        return matrix

    se = surface.errors(params, np.where(blank, np.nan, variances))
    status = Status.BOUNDARY if ends else Status.MAXIMUM
    return _Deferred(
        surface.name,
        status,
        message,
        params,
        se,
        surface.free,
        cov,  # type: ignore[arg-type]
        loglik,
        len(point),
        point=tuple(point.tolist()),
        edges=dict.fromkeys(ends, "domain"),
    )
