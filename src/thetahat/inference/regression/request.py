"""A regression's request as inference uses it: one that knows its estimate, and can be made anew."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from thetahat.errors import DataError
from thetahat.estimate.regression.limits import task_in_limit
from thetahat.estimate.regression.strategy import estimate_regression
from thetahat.estimate.result import Result
from thetahat.families.family import Params
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.regression.task import RegressionTask


@dataclass
class Request(RegressionTask):
    least_size: int = 0
    """For a replicate, how many coordinates the original has."""
    result: Result | None = field(default=None, init=False, repr=False)

    def estimate(self) -> Result:
        result = estimate_regression(self)
        if result.size < self.least_size:
            raise DataError("This sample leaves a coefficient undetermined, as when it lacks a level.")
        self.result = result
        for name in self.sample.known if self.least_size else ():
            del self.result.params[name]  # Replicates go into one table, and their rows differ.
        return self.result

    def surface(self) -> Regression:
        """The surface on which the result's point is a peak that Newton's method can work from."""
        if self.result is not None and self.result.details.get("vertex") == "support":
            raise DataError(
                "The estimate is fixed by the few rows that touch an edge, where intervals and tests have no "
                "known distribution."
            )
        return self._rounded if self.result is not None and "softness" in self.result.details else super().surface()

    @cached_property
    def _rounded(self) -> Regression:
        assert self.result is not None
        assert self.result.point is not None
        return super().surface().softened(self.result.details["softness"], (self.result.point, self.result.loglik))

    @property
    def law(self) -> Request:
        """The request whose estimate gives the fitted laws, which is the limit's where a limit wins."""
        return self if self.result is None or self.result.limit is None else self._limit

    @cached_property
    def _limit(self) -> Request:
        assert self.result is not None
        found: Any = task_in_limit(self, self.family.limits[self.result.details["limit"]])
        found[0].result = self.result.limit
        return found[0]  # type: ignore[no-any-return]

    @property
    def laws(self) -> Params:
        """The parameters of `law.family` on the rows, at the estimate."""
        assert self.law.result is not None
        return self.law.laws_at(self.law.result.params)

    @cached_property
    def _from_law(self) -> Any:
        from thetahat.inference import simulate

        assert self.result is not None
        try:
            scheme = self.scheme()
        except DataError as error:
            raise DataError(f"{error} Resample the rows instead, with kind='cases'.") from None
        return simulate.from_law(replace(self.result, family=self.law.family, params=self.laws, limit=None), scheme)

    def replicate(self, rng: np.random.Generator, kind: str) -> Request:
        """The same request on a new sample, drawn from the fitted laws ("parametric") or from the rows."""
        from thetahat.inference import simulate

        assert self.result is not None
        self.needs_rows("Resampling")
        sample = self.sample
        with np.errstate(all="ignore"):
            if kind == "cases":
                counts = simulate.Cases(replace(sample, weights=self.row_weights)).draw(1, rng).weights
                assert counts is not None
                rows = np.flatnonzero(counts)
                sample = replace(sample.take(rows), weights=counts[rows])
            else:
                drawn = self._from_law.draw(1, rng)
                rows = self.unit_rows
                sample = replace(drawn, offsets=None, known={name: drawn.known[name] for name in sample.known})
        predictors = tuple(predictor.take(rows) for predictor in self.predictors)
        return replace(self, sample=sample, predictors=predictors, least_size=self.result.size)

    @property
    def unit_rows(self) -> Any:
        """The row of each simulated value: a row is drawn as often as its weight says."""
        return np.repeat(np.arange(len(self.sample)), self.row_weights.astype(np.int64))

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name not in ("_rounded", "_from_law")}
        return kept | {"_surface": None}
