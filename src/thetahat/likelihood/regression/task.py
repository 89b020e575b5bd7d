"""A request for a regression, with its options checked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from thetahat.data.design.matrix import Design
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.families.domains import Interval
from thetahat.families.family import Family, Params
from thetahat.likelihood.regression.links import Link
from thetahat.likelihood.regression.objective import POSITION

if TYPE_CHECKING:
    from thetahat.likelihood.regression.surface import Frame, Regression
    from thetahat.likelihood.scheme import Scheme


@dataclass(frozen=True, slots=True)
class Predictor:
    """What drives one parameter: it is `link.value(design.matrix @ coefficients + offset)`."""

    parameter: str
    link: Link
    design: Design
    offset: Floats | None = None

    @property
    def names(self) -> list[str]:
        return [f"{self.parameter}:{term}" for term in self.design.terms]

    def columns_in(self, given: Mapping[str, Any]) -> dict[int, Any]:
        """What is given for each of these coefficients by name, by the index of its column."""
        return {j: given[name] for j, name in enumerate(self.names) if name in given} if given else {}

    def take(self, rows: Any) -> Predictor:
        offset = None if self.offset is None else self.offset[rows]
        return Predictor(self.parameter, self.link, self.design.take(rows), offset)

    def linear(self, params: Params) -> Any:
        """The linear predictor of each row."""
        eta = self.design.matrix @ np.array([params[name] for name in self.names], float)
        return eta if self.offset is None else eta + self.offset

    def value(self, params: Params) -> Any:
        """The driven parameter on each row."""
        return self.link.value(self.linear(params))


class Whole(Protocol):
    """Rows that are too many to hold in memory."""

    @property
    def counts(self) -> Mapping[str, float]:
        """The weight of each kind of row."""

    def loglik(self, task: RegressionTask, frame: Frame) -> Callable[[Floats], Floats]:
        """From a point to the jet of all the rows, under the model of `task`."""

    def refuse(self, purpose: str) -> None:
        """Raise the error for something that needs every row at hand."""


@dataclass
class RegressionTask:
    family: Family
    sample: Sample
    predictors: tuple[Predictor, ...]
    """The leading parameter's comes first."""
    fixed: Mapping[str, float] = field(default_factory=dict)
    """Coefficients and shared parameters alike, as in `bounds` and `start`."""
    bounds: Mapping[str, Interval] = field(default_factory=dict)
    start: Mapping[str, float] = field(default_factory=dict)
    engine: str = "auto"
    penalty: Any = None
    prior: Any = None
    whole: Whole | None = None
    """If given, `sample` is only an excerpt of these rows, with weights that add up to theirs."""
    _surface: Regression | None = field(default=None, init=False, repr=False)

    def surface(self) -> Regression:
        """Built once, since it holds the standardised copy of each design."""
        from thetahat.likelihood.regression.surface import Regression

        # The surface gets a copy, so that no cycle keeps the designs alive once a fit is dropped.
        self._surface = self._surface or Regression(replace(self))
        return self._surface

    def take(self, rows: Any) -> RegressionTask:
        """The same request on some of the rows, which may repeat."""
        predictors = tuple(predictor.take(rows) for predictor in self.predictors)
        return replace(self, sample=self.sample.take(rows), predictors=predictors, whole=None)

    def needs_rows(self, purpose: str) -> None:
        if self.whole is not None:
            self.whole.refuse(purpose)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.sample)) if self.sample.weights is None else self.sample.weights

    def laws_at(self, params: Params) -> Params:
        """The family's own parameters on the rows, given the regression's."""
        return laws_at(self.family, self.predictors, self.sample.known, params)

    def scheme(self) -> Scheme:
        """How the rows were observed. Whatever is made from it carries each row's position along."""
        from thetahat.likelihood.scheme import Scheme

        self.needs_rows("Repeating the way that the rows were observed")
        known = self.sample.known | {POSITION: np.arange(len(self.sample), dtype=float)}
        return Scheme.of(self.family, replace(self.sample, known=known))


def laws_at(family: Family, predictors: Iterable[Predictor], known: Mapping[str, Floats], params: Params) -> Params:
    by_row = {p.parameter: p.value(params) for p in predictors} | dict(known)
    return {name: by_row[name] if name in by_row else np.float64(params[name]) for name in family.names}
