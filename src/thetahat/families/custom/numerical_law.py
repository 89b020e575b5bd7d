"""One member of a declared family, with all that its density implies worked out numerically."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.families.custom.inverse import continuous_quantiles, discrete_quantiles
from thetahat.families.custom.masses import Density, Terms, landmarks, log_integrals, log_sums
from thetahat.families.domains import Interval

_NO_CUTS = np.empty(0)


def _running(masses: Floats, means: Floats) -> tuple[Floats, Floats]:
    """The log mass and the means up to each piece, in logs, since the masses may differ by any factor."""
    totals = np.logaddexp.accumulate(masses)
    parts = np.logaddexp.accumulate(masses + np.log(np.maximum([means, -means], 0.0)), axis=-1)
    return totals, np.subtract(*np.exp(parts - totals))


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

    def _nodes(self, cuts: Floats) -> tuple[Floats, Floats, Floats]:
        """The log mass of each piece, and the points that were used with the log mass that each stands for."""
        terms: Terms = [(_NO_CUTS, _NO_CUTS)]
        masses = self._log_masses(self._density, cuts, terms)
        nodes, logs = (np.concatenate(parts, axis=None) for parts in zip(*terms, strict=True))
        return masses, nodes, logs

    def quadrature(self) -> tuple[float, Floats, Floats]:
        """The log of the total mass, and points with the share of it that each stands for."""
        (total,), nodes, logs = self._nodes(_NO_CUTS)
        shares = np.exp(logs - total)
        return float(total), nodes[shares > 0], shares[shares > 0]

    def _tails(self, x: Floats) -> tuple[Floats, Floats]:
        cuts, places = np.unique(x, return_inverse=True)
        masses = self._log_masses(self._density, cuts)
        return np.logaddexp.accumulate(masses)[:-1][places], np.logaddexp.accumulate(masses[::-1])[-2::-1][places]

    def _placed(self, x: Floats) -> tuple[Floats, Any, Floats]:
        """The values that cut the support, which of `x` they are, and the log odds of the others."""
        x = np.floor(x) if self._discrete else x
        inside = (x >= self.low if self._discrete else x > self.low) & (x < self.high)
        return x[inside], inside, np.where(np.isnan(x), np.nan, np.where(x >= self.high, np.inf, -np.inf))

    def log_odds(self, x: Floats) -> Floats:
        """Of lying at or below each value."""
        cuts, inside, odds = self._placed(x)
        odds[inside] = np.subtract(*self._tails(cuts))
        return odds

    def logcdf(self, x: Floats) -> Floats:
        return -np.logaddexp(0.0, -self.log_odds(x))

    def logsf(self, x: Floats) -> Floats:
        return -np.logaddexp(0.0, self.log_odds(x))

    def means_either_side(self, x: Floats, terms: Callable[[Floats], Floats]) -> tuple[Floats, Floats, Floats]:
        """The log odds, and the mean of each line of `terms` at or below each value and above it."""
        values, inside, odds = self._placed(x)
        cuts, places = np.unique(values, return_inverse=True)
        masses, nodes, logs = self._nodes(cuts)
        pieces = (cuts + self._discrete / 2).searchsorted(nodes)
        shares = np.exp(logs - masses[pieces])
        # So far out that a formula overflows, a point weighs nothing.
        kept = shares > 1e-20
        means: Any = np.array(
            [np.bincount(pieces[kept], line, len(masses)) for line in terms(nodes[kept]) * shares[kept]]
        )
        (low, below), (high, above) = _running(masses, means), _running(masses[::-1], means[:, ::-1])
        found = np.zeros((2, len(means), len(x)))
        odds[inside], found[:, :, inside] = low[places] - high[-2 - places], (below[:, places], above[:, -2 - places])
        found[:, :, np.isinf(odds)] = 0.0
        return odds, found[0], found[1]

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
