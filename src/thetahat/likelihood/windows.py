"""A law confined to a window (low, high], worked in logs so that a window may lie far out in a tail."""

from typing import Any

import numpy as np

from thetahat.families import tails
from thetahat.families.family import Family, Params


def log_tails(family: Family, x: Any, params: Params) -> tuple[Any, Any]:
    """The log probability at or below `x`, and above it. `x` may be infinite."""
    x = np.floor(x) if family.discrete else np.asarray(x, dtype=float)
    if np.isinf(x).all():
        return np.where(x > 0, 0.0, -np.inf), np.where(x > 0, -np.inf, 0.0)
    below, above = tails.logcdf(family, x, params), tails.logsf(family, x, params)
    below, above = np.where(x == np.inf, 0.0, below), np.where(x == -np.inf, 0.0, above)
    return np.where(x == -np.inf, -np.inf, np.minimum(below, 0.0)), np.where(
        x == np.inf, -np.inf, np.minimum(above, 0.0)
    )


class Window:
    """The ends and the parameters may be arrays. Use it with floating-point warnings silenced."""

    def __init__(self, family: Family, params: Params, low: Any, high: Any) -> None:
        self._family, self._params, self._low, self._high = family, params, low, high
        self._at_low, self._at_high = log_tails(family, low, params), log_tails(family, high, params)
        self._is_whole_line = bool(np.all(low == -np.inf) and np.all(high == np.inf))
        self.log_mass = np.where(low < high, _log_between(self._at_low, self._at_high), -np.inf)

    def share(self, x: Any) -> Any:
        """The share of the window's probability that lies at or below `x`."""
        if self._is_whole_line and np.isfinite(x).all():
            below = tails.logcdf(self._family, np.floor(x) if self._family.discrete else x, self._params)
            return np.exp(np.minimum(below, 0.0))
        at_x = log_tails(self._family, x, self._params)
        return np.clip(np.exp(_log_between(self._at_low, at_x) - self.log_mass), 0.0, 1.0)

    def quantile(self, logp: Any, logq: Any) -> Any:
        """The value with the log share `logp` of the window at or below it, and so `logq` above it."""
        logp = np.minimum(np.logaddexp(self._at_low[0], logp + self.log_mass), 0.0)
        logq = np.minimum(np.logaddexp(self._at_high[1], logq + self.log_mass), 0.0)
        # The smaller tail has the digits, so the larger is taken from it.
        left = logp < logq
        other = np.log1p(-np.exp(np.minimum(logp, logq)))
        x = self._family.quantile(np.where(left, logp, other), np.where(left, other, logq), **self._params)
        ends = self._family.ends(**self._params)
        if self._family.discrete:
            return np.clip(
                x, np.maximum(np.floor(self._low) + 1, ends.low), np.floor(np.minimum(self._high, ends.high))
            )
        least, most = np.maximum(self._low, ends.low), np.minimum(self._high, ends.high)
        return np.clip(x, np.nextafter(least, np.inf), np.nextafter(most, -np.inf))


def _log_between(lower: tuple[Any, Any], upper: tuple[Any, Any]) -> Any:
    larger, smaller = tails.nearer_tails((lower[0], upper[0]), (lower[1], upper[1]))
    return np.where(larger <= smaller, -np.inf, tails.log_difference(larger, smaller))
