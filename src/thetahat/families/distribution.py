"""One law of a family, with the methods of a frozen SciPy distribution."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from thetahat.families import tails
from thetahat.families.family import Family


class Distribution:
    """A family at given parameters. Every method takes a number or an array.

    >>> law = th.fit([1.0, 2.0, 9.0], "exponential").distribution
    >>> law
    exponential(rate=0.25)
    >>> float(law.logsf(8.0))
    -2.0
    """

    def __init__(self, family: Family, params: Mapping[str, Any]) -> None:
        self.family = family
        self.params = dict(params)
        self._values = {name: np.asarray(value, dtype=float)[()] for name, value in params.items()}

    def __repr__(self) -> str:
        shown = (f"{name}={'...' if np.ndim(v) else format(v, '.6g')}" for name, v in self.params.items())
        return f"{self.family.name}({', '.join(shown)})"

    def _at(self, formula: Callable[..., Any], x: Any) -> Any:
        x = np.asarray(x, dtype=float)
        with np.errstate(all="ignore"):
            value = formula(self.family, np.floor(x) if self.family.discrete else x, self._values)
        return np.where(np.isnan(x), np.nan, value)[()]

    def logpdf(self, x: Any) -> Any:
        """The log density, or for a discrete family the log probability."""
        value = self._at(tails.logpdf, x)
        return np.where(np.floor(x) < x, -np.inf, value)[()] if self.family.discrete else value

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    logpmf, pmf = logpdf, pdf

    def logcdf(self, x: Any) -> Any:
        return self._at(tails.logcdf, x)

    def cdf(self, x: Any) -> Any:
        return np.exp(self.logcdf(x))

    def logsf(self, x: Any) -> Any:
        return self._at(tails.logsf, x)

    def sf(self, x: Any) -> Any:
        return np.exp(self.logsf(x))

    def _quantile(self, share: Any, side: int) -> Any:
        share = np.asarray(share, dtype=float)
        with np.errstate(all="ignore"):
            logp, logq = (np.log(share), np.log1p(-share))[::side]
            low, high = self.support()
            value = np.clip(self.family.quantile(logp, logq, **self._values), low, high)
        value = np.where(logp == -np.inf, low, np.where(logq == -np.inf, high, value))
        return np.where((share >= 0) & (share <= 1), value, np.nan)[()]

    def ppf(self, q: Any) -> Any:
        """The smallest value with probability at least `q` at or below it."""
        return self._quantile(q, 1)

    def isf(self, q: Any) -> Any:
        """The value with probability `q` above it."""
        return self._quantile(q, -1)

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: float) -> tuple[Any, Any]:
        """The central range that holds this share of the values."""
        return self.ppf((1 - confidence) / 2), self.isf((1 - confidence) / 2)

    def _of_law(self, formula: Callable[..., Any]) -> Any:
        with np.errstate(all="ignore"):
            return formula(**self._values)

    def support(self) -> tuple[Any, Any]:
        if self.family.period:
            return self.mean() - self.family.period / 2, self.mean() + self.family.period / 2
        ends = self._of_law(self.family.ends)
        return np.asarray(ends.low)[()], np.asarray(ends.high)[()]

    def mean(self) -> Any:
        return np.asarray(self._of_law(self.family.mean))[()]

    def var(self) -> Any:
        return np.asarray(self._of_law(self.family.variance))[()]

    def std(self) -> Any:
        return np.sqrt(self.var())

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        """Random values. `random_state` is a NumPy generator or a seed."""
        if size is None:
            size = np.broadcast_shapes(*map(np.shape, self._values.values()))
        return self.family.sample(size, self._values, random_state)
