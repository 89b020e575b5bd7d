"""What can be asked of a fitted law, with a standard error and an interval."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thetahat.inference.estimates import Estimate


class Features(ABC):
    __slots__ = ()

    @abstractmethod
    def _feature(self, kind: str, at: Any = 0.0) -> Estimate: ...

    def quantile(self, q: Any) -> Estimate:
        """The value with probability `q` at or below it: 0.1 for the B10 life, 0.99 for a 100-year level."""
        return self._feature("quantile", q)

    def cdf(self, x: Any) -> Estimate:
        """The probability of a value at or below `x`."""
        return self._feature("cdf", x)

    def sf(self, x: Any) -> Estimate:
        """The probability of a value above `x`: of surviving it."""
        return self._feature("sf", x)

    def mean(self) -> Estimate:
        """The mean of the fitted law, before any truncation."""
        return self._feature("mean")
