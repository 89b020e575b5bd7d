"""What only some kinds of request, or of surface, offer to inference."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.likelihood.surface import Point


@runtime_checkable
class HasSample(Protocol):
    """A request whose rows are single numbers: a family's, or a regression's."""

    sample: Sample


@runtime_checkable
class HasVectors(Protocol):
    rows: Floats
    weights: Floats


@runtime_checkable
class TakesPenalty(Protocol):
    penalty: Any
    prior: Any


@runtime_checkable
class Replicable(Protocol):
    def replicate(self, rng: np.random.Generator, kind: str) -> Any:
        """The same request on a new sample, drawn from the fitted law ("parametric") or from the rows."""


@runtime_checkable
class HasScores(Protocol):
    def scores(self, point: Point) -> Floats:
        """Each row's gradient, unweighted, as a line."""


@runtime_checkable
class HasInformation(Protocol):
    def expected_information(self, point: Point) -> Floats: ...
