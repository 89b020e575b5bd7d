"""The triangular law."""

import math
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, take
from thetahat.engines.table import Floats
from thetahat.families.builtin.triangular_peak import Rows, highest_peak
from thetahat.families.builtin.uniform import Ordered, covering_ends
from thetahat.families.domains import Interval, location
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


def _logcdf(x: Value, low: Value, mode: Value, high: Value) -> Value:
    rising = 2 * np.log(x - low) - np.log(mode - low)
    # The area up to the mode plus a trapezium beyond it, so that nothing is subtracted.
    falling = np.log(mode - low + (x - mode) * (1 + (high - x) / (high - mode)))
    return np.where((x < mode) | (mode >= high), rising, falling) - np.log(high - low)


def _tallied(x: Floats, weights: Floats | None, known: Params) -> Rows:
    firsts = np.flatnonzero(np.diff(x, prepend=-np.inf))
    counts = np.diff(firsts, append=len(x)) * 1.0 if weights is None else np.add.reduceat(weights, firsts)
    return Rows(x[firsts], counts, known)


class RightTriangular(Family):
    """The triangle with its mode at one end, as a family of its own."""

    parameters = (location("low"), location("high"))

    def __init__(self, peak: str) -> None:
        self.name, self._peak = f"triangular (mode = {peak})", peak

    def _full(self, low: Value, high: Value) -> Params:
        return {"low": low, "mode": low if self._peak == "low" else high, "high": high}

    def ends(self, low: Value, high: Value) -> Interval:
        return Interval(low, high)

    def logpdf(self, x: Value, low: Value, high: Value) -> Value:
        return math.log(2) + np.log(high - x if self._peak == "low" else x - low) - 2 * np.log(high - low)

    def _tails(self, x: Value, low: Value, high: Value) -> tuple[Value, Value]:
        near, far = (x - low, high - x) if self._peak == "low" else (high - x, x - low)
        tails = np.log(near) + np.log(near + 2 * far), 2 * np.log(far)
        below, above = tails if self._peak == "low" else tails[::-1]
        return below - 2 * np.log(high - low), above - 2 * np.log(high - low)

    def logcdf(self, x: Value, low: Value, high: Value) -> Value:
        return self._tails(x, low, high)[0]

    def logsf(self, x: Value, low: Value, high: Value) -> Value:
        return self._tails(x, low, high)[1]

    def quantile(self, logp: Value, logq: Value, low: Value, high: Value) -> Value:
        return triangular.quantile(logp, logq, **self._full(low, high))

    def mean(self, low: Value, high: Value) -> Value:
        return triangular.mean(**self._full(low, high))

    def variance(self, low: Value, high: Value) -> Value:
        return (high - low) ** 2 / 18

    def start(self, data: Summary) -> Params:
        low, high = covering_ends(data)
        ends = {"low": low, "high": high} | data.known
        room = (ends["high"] - ends["low"]) / np.sqrt(data.count + 1)
        return {"low": low, "high": high + room} if self._peak == "low" else {"low": low - room, "high": high}

    def as_limit(self) -> Limit:
        return Limit(self, self._full, rival=True)


class Triangular(Ordered):
    """A density that rises in a straight line from `low` to `mode`, and falls in one to `high`.

    The likelihood has a corner, and often a peak, at every value; the estimate is the highest.
    A right-angled triangle, whose mode is at an end, is a `boundary` fit.
    """

    name = "triangular"
    parameters = (location("low"), location("mode"), location("high"))
    closed_form = True
    kinks = "mode"
    limits = (RightTriangular("low").as_limit(), RightTriangular("high").as_limit())

    def ends(self, low: Value, mode: Value, high: Value) -> Interval:
        return Interval(low, high)

    def logpdf(self, x: Value, low: Value, mode: Value, high: Value) -> Value:
        side = np.where(x < mode, x - low, np.where(x > mode, high - x, 1.0))
        base = np.where(x < mode, mode - low, np.where(x > mode, high - mode, 1.0))
        return np.log(side / base) + math.log(2) - _log_width(low, mode, high)

    def logcdf(self, x: Value, low: Value, mode: Value, high: Value) -> Value:
        return _logcdf(x, low, mode, high) + np.log(high - low) - _log_width(low, mode, high)

    def logsf(self, x: Value, low: Value, mode: Value, high: Value) -> Value:
        return self.logcdf(-x, -high, -mode, -low)

    def quantile(self, logp: Value, logq: Value, low: Value, mode: Value, high: Value) -> Value:
        rising = low + np.sqrt(high - low) * np.sqrt(mode - low) * np.exp(logp / 2)
        falling = high - np.sqrt(high - low) * np.sqrt(high - mode) * np.exp(logq / 2)
        return np.where(np.exp(logp) * (high - low) < mode - low, rising, falling)

    def mean(self, low: Value, mode: Value, high: Value) -> Value:
        return (low + mode + high) / 3

    def variance(self, low: Value, mode: Value, high: Value) -> Value:
        return ((high - low) ** 2 - (mode - low) * (high - mode)) / 18

    def start(self, data: Summary) -> Params:
        x, weights = data.ordered()
        offsets = [0, len(x)] if data.offsets is None else data.offsets
        peaks = []
        for group, rows in enumerate(map(slice, offsets[:-1], offsets[1:])):
            known = {name: take(value, group) for name, value in data.known.items()}
            tallied = _tallied(x[rows], None if weights is None else weights[rows], known)
            peaks.append(highest_peak(tallied) if len(tallied.x) else (np.nan,) * 3)
        low, mode, high = peaks[0] if data.offsets is None else np.transpose(peaks)
        if not data.complete:
            least, greatest = covering_ends(data)
            low, high = np.fmin(low, least), np.fmax(high, greatest)
        return {"low": low, "mode": mode, "high": high}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        if not data.complete or data.offsets is not None:
            return True
        # The start is the highest peak, but symmetric data have a mirror image of it too.
        x, _ = data.ordered()
        return bool(abs(data.mean() - (x[0] + x[-1]) / 2) < 1e-9 * (x[-1] - x[0]))

    def kink_information(self, low: Value, mode: Value, high: Value) -> Value:
        return np.reciprocal(np.float64(1) * (mode - low) * (high - mode))


def _log_width(low: Value, mode: Value, high: Value) -> Any:
    """`log(high - low)`, or infinity if the mode is not between them, which makes every row impossible."""
    return np.where((low <= mode) & (mode <= high), np.log(high - low), np.inf)


triangular = Triangular()
