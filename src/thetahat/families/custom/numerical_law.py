"""One member of a declared family, with all that its density implies worked out numerically."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.families.custom.inverse import continuous_quantiles, discrete_quantiles
from thetahat.families.custom.masses import Density, Terms, landmarks, log_integrals, log_sums
from thetahat.families.domains import Interval

_NO_CUTS = np.empty(0)


class NumericalLaw:
    """Use it with floating-point warnings silenced."""

    def __init__(
        self, density: Density, ends: Interval, discrete: bool, values: Sequence[float], seams: Sequence[float]
    ) -> None:
        """`density` is the log density up to a constant, `values` its parameters, and `seams` where it switches."""
        self._density, self._discrete, self.values = density, discrete, values
        self._hints = [*values, *seams]
        self.low, self.high = float(ends.low), float(ends.high)
        if discrete:
            self.low = np.ceil(self.low) if ends.has_low else np.floor(self.low) + 1
            self.high = np.floor(self.high) if ends.has_high else np.ceil(self.high) - 1

    def _log_masses(self, density: Density, cuts: Floats, terms: Terms | None = None) -> Floats:
        if not self.low < self.high + self._discrete:
            return np.full(len(cuts) + 1, np.nan)
        return (log_sums if self._discrete else log_integrals)(density, self.low, self.high, cuts, self._hints, terms)

    def log_total(self, _: Any = None) -> float:
        return float(self._log_masses(self._density, _NO_CUTS)[0])

    def quadrature(self) -> tuple[float, Floats, Floats]:
        """The log of the total mass, and points with the share of it that each stands for."""
        terms: Terms = [(_NO_CUTS, _NO_CUTS)]
        total = float(self._log_masses(self._density, _NO_CUTS, terms)[0])
        nodes, logs = (np.concatenate(parts, axis=None) for parts in zip(*terms, strict=True))
        shares = np.exp(logs - total)
        return total, nodes[shares > 0], shares[shares > 0]

    def _tails(self, x: Floats) -> tuple[Floats, Floats]:
        cuts, places = np.unique(x, return_inverse=True)
        masses = self._log_masses(self._density, cuts)
        return np.logaddexp.accumulate(masses)[:-1][places], np.logaddexp.accumulate(masses[::-1])[-2::-1][places]

    def _log_tail(self, side: int, x: Floats) -> Floats:
        x = np.floor(x) if self._discrete else x
        inside = (x >= self.low if self._discrete else x > self.low) & (x < self.high)
        below, above = self._tails(x[inside])
        result = np.where(np.isnan(x), np.nan, np.where((x >= self.high) == bool(side), -np.inf, 0.0))
        result[inside] = -np.logaddexp(0.0, below - above if side else above - below)
        return result

    def logcdf(self, x: Floats) -> Floats:
        return self._log_tail(0, x)

    def logsf(self, x: Floats) -> Floats:
        return self._log_tail(1, x)

    def quantile(self, odds: Floats) -> Floats:
        """The values at which the log odds of lying at or below are `odds`; NaN where they cannot be found."""
        result = np.where(odds == np.inf, self.high, np.where(odds == -np.inf, self.low, np.nan))
        wanted = np.isfinite(odds)
        if not wanted.any() or not self.low < self.high:
            return result
        marks = self._marks(np.abs(odds[wanted]).max())
        if self._discrete:
            found = discrete_quantiles(self._tails, marks, odds[wanted])
        else:
            found = continuous_quantiles(self._density, self._tails, marks, odds[wanted])
        result[wanted] = np.nan if found is None else found
        return result

    def _marks(self, depth: float) -> Floats:
        """Points that span all but a share of about `exp(-depth)` of the mass."""
        place = np.floor if self._discrete else np.positive
        marks = np.unique(place(landmarks(lambda x: self._density(place(x)), self.low, self.high, self._hints)))
        masses = self._density(marks) + np.log(np.gradient(marks))
        masses = np.where(masses < np.inf, masses, -np.inf)
        heavy = np.flatnonzero(masses >= masses.max() - depth - 10)
        return np.asarray(marks[max(heavy[0] - 1, 0) : heavy[-1] + 2])

    def moment(self, about: Floats, power: int) -> Floats:
        """The mean of `(x - about) ** power`, which is infinite or NaN where it does not exist."""
        centre = float(about[0])
        if not np.isfinite(centre):
            return np.abs(about)
        cuts = np.array([np.floor(centre) if self._discrete else centre] * bool(self.low < centre < self.high))
        masses = self._log_masses(lambda x: self._density(x) + power * np.log(np.abs(x - centre)), cuts)
        signs = [(-1) ** power, 1] if len(cuts) else [1 if centre <= self.low else (-1) ** power]
        return np.full(len(about), np.exp(masses - self.log_total()) @ signs)
