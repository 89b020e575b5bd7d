"""What a study keeps of its replicates: sums that merge, and a bounded record of the errors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy

from thetahat.engines.table import Floats

MOST_RECORDED = 100_000


@dataclass(frozen=True)
class Tally:
    count: int
    """The replicates that have an estimate."""
    mean: float
    central: Floats
    """The sums of the 0th to the 4th power of the errors less their mean."""
    covered: int
    intervals: int
    """The replicates that have an interval."""
    errors: Floats
    """The first of them."""

    @classmethod
    def of(cls, errors: Floats, covers: Floats | None = None) -> Tally:
        """NaN marks a replicate without an estimate, or in `covers`, without an interval."""
        found = ~np.isnan(errors)
        errors, covers = errors[found], np.zeros(0) if covers is None else covers[found]
        mean = errors.mean() if len(errors) else 0.0
        if np.isfinite(mean) and len(errors):  # So that equal errors have no variance, despite rounding.
            mean += (errors - mean).mean()
        gaps = errors - mean
        squares = gaps * gaps
        central = np.array([len(gaps), gaps.sum(), squares.sum(), squares @ gaps, squares @ squares])
        intervals = int((~np.isnan(covers)).sum())
        return cls(len(errors), mean, central, int(np.nansum(covers)), intervals, errors[:MOST_RECORDED])

    def _about(self, centre: float) -> Floats:
        shift = np.float64(self.mean - centre)
        return np.array(
            [sum(math.comb(p, k) * self.central[k] * shift ** (p - k) for k in range(p + 1)) for p in range(5)]
        )

    def __add__(self, other: Tally) -> Tally:
        if not (self.count and other.count):
            return self if self.count else other
        count, room = self.count + other.count, MOST_RECORDED - len(self.errors)
        mean = self.mean * (self.count / count) + other.mean * (other.count / count)
        mean = self.mean if self.mean == other.mean else mean
        return Tally(
            count,
            mean,
            self._about(mean) + other._about(mean),
            self.covered + other.covered,
            self.intervals + other.intervals,
            np.concatenate((self.errors, other.errors[:room])) if room else self.errors,
        )

    def standardised(self, bound: float) -> Floats:
        """The recorded errors over the root of the bound, or where there is none, of their variance."""
        return self.errors / float(np.sqrt(bound if bound > 0 else self.central[2] / np.float64(self.count - 1)))

    def figures(self, bound: float) -> dict[str, float]:
        """Each figure and, as `_se`, its Monte Carlo standard error."""
        count = np.float64(self.count or np.nan)
        _, _, second, third, fourth = self.central / count
        _, _, mse, _, raw_fourth = self._about(0.0) / count
        variance = second * count / (count - 1)
        if self.count and not np.isfinite(self.mean):
            variance = mse = np.inf
        variance_se = np.sqrt((fourth - variance**2 * (count - 3) / (count - 1)) / count)
        coverage = self.covered / count if self.intervals else np.nan
        figures = {
            "bias": self.mean if self.count else np.nan,
            "bias_se": np.sqrt(variance / count),
            "variance": variance,
            "variance_se": variance_se,
            "mse": mse,
            "mse_se": np.sqrt(np.maximum(raw_fourth - mse**2, 0.0) / (count - 1)),
            "crlb": bound,
            "efficiency": bound / variance,
            "efficiency_se": bound / variance * variance_se / variance,
            "coverage": coverage,
            "coverage_se": np.sqrt(coverage * (1 - coverage) / count),
            "skewness": third / second**1.5,
            "excess_kurtosis": fourth / second**2 - 3,
            "normal_distance": _normal_distance(self.standardised(bound)),
        }
        return {name: float(value) for name, value in figures.items()}


def _normal_distance(values: Floats) -> float:
    """Kolmogorov's distance from the standard normal law."""
    if not len(values):
        return math.nan
    gaps = scipy.special.ndtr(np.sort(values)) - np.arange(len(values)) / len(values)
    return float(np.maximum(gaps.max(), 1 / len(values) - gaps.min()))
