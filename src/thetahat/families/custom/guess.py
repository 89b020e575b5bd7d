"""Starts for a family whose parameters could mean anything, in data of any units.

Each parameter is tried as a location, a scale, a rate, a variance and a pure number, on a few
quantiles that stand in for the data. Arrays here have the axes (trial, row, group).
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.families.custom.clumps import MARKED, Clump, clumps
from thetahat.families.domains import Interval, Parameter
from thetahat.families.summary import Summary

_ROWS = 40
_TRIALS = 400
_GROUPS_AT_ONCE = 128
_TINY = 1e-10
_PURE = np.array([1.0, 0.5, 2.0, 0.1, 5.0, 0.01, -0.1, -1.0])
_SHARES = np.array([0.5, 0.25, 0.75, 0.1, 0.9, 0.02, 0.98, 0.4])

Score = Callable[[Floats, Floats, Sequence[Floats]], Floats]
"""From rows, their weights and each parameter's trials to the mean log-likelihood (trial, group)."""


def digest(data: Summary, count: int) -> tuple[Floats, Floats]:
    """A few rows in rising order, the least and greatest among them, and weights that sum to 1."""
    values, weights = data.ordered()
    if data.offsets is None and len(values) <= count:
        return values[:, None], (np.ones(len(values)) if weights is None else weights)[:, None] / data.count
    middles = [data.quantile(share) for share in (np.arange(count - 2) + 0.5) / (count - 2)]
    rows = np.array([data.min, *middles, data.max]).reshape(count, -1)
    shares = np.ones(rows.shape)
    shares[[0, -1]] = 0.1
    return rows, shares / shares.sum(0)


def _trials(domain: Interval, rows: Floats, weights: Floats) -> Floats:
    """Values to try for one parameter (trial, group). Those outside its domain are NaN."""
    least, greatest, mean = rows[0], rows[-1], (rows * weights).sum(0)
    places = rows[np.linspace(0, len(rows) - 1, 9).round().astype(int)]
    size = np.where(places[4] != 0, np.abs(places[4]), np.abs(mean))
    spread = np.where(greatest > least, (np.abs(rows - mean) * weights).sum(0), np.where(size > 0, size, 1.0))
    core = np.where(places[6] > places[2], (places[6] - places[2]) / 2, spread)
    span = greatest - least + spread / 4
    scales = [1.2 * spread, core, core / 5, span, spread**2, 1 / spread, spread**-2, 1 / size, np.log(size)]
    beyond = [least - spread / 4, greatest + spread / 4, 2 * greatest, least / 2, (least + greatest) / 2]
    low, high = domain.low, domain.high
    if high - low < np.inf:
        pure = low + (high - low) * _SHARES
    else:
        pure = low + _PURE if low > -np.inf else high - _PURE if high < np.inf else _PURE
    trials = np.array([*(pure[:, None] + 0 * mean), *places, mean, *scales, *beyond, -1 / spread, -(spread**-2)])
    trials = np.round(trials) if domain.whole else trials
    return np.where(domain.holds(trials) & (domain.whole | ((trials > low) & (trials < high))), trials, np.nan)


class Guesser:
    def __init__(
        self, score: Score, parameters: Sequence[Parameter], data: Summary, held: Mapping[str, Any], rows: int = _ROWS
    ) -> None:
        self._score, self._single = score, data.offsets is None
        self.rows, self.weights = digest(data, rows)
        self._names, groups = [parameter.name for parameter in parameters], self.rows.shape[1]
        self._trials = [
            np.broadcast_to(held[p.name], (1, groups)) if p.name in held else _trials(p.domain, self.rows, self.weights)
            for p in parameters
        ]
        self._trials = [trials[~np.isnan(trials).all(1)] if len(trials) > 1 else trials for trials in self._trials]
        self._loose = [i for i, trials in enumerate(self._trials) if len(trials) > 1]
        self._domains = [parameter.domain for parameter in parameters]
        self._shares = [i for i in self._loose if (parameters[i].domain.low, parameters[i].domain.high) == (0, 1)]
        self._located = [i for i in self._loose if parameters[i].domain.holds(self.rows[[0, -1]]).all()]
        self._drop_needless_tiny_trials()

    def _drop_needless_tiny_trials(self) -> None:
        """In large units a rate is tiny. But a shape of 1e-16 breaks `log(1 + shape * z)`, and may then win."""
        span = self.rows[-1, 0] - self.rows[0, 0]
        for i in (i for i in self._loose if self._domains[i].low < 0 and span > 1):
            if (tiny := ((trials := self._trials[i]) != 0) & (abs(trials) < _TINY)).any():
                self._trials[i] = np.where(tiny, np.nan, trials)
                guess = [value[None] for value in self._combinations(1)[0]]
                # They are needed if no other guess does about as well as a uniform law on the data's range.
                if not self._scores(guess, 1)[0, 0] > -np.log(span) - 1:
                    self._trials[i] = trials

    def _scores(self, trials: Sequence[Floats], groups: int | None = None) -> Floats:
        parts = []
        for first in range(0, groups or self.rows.shape[1], _GROUPS_AT_ONCE):
            some = slice(first, groups or first + _GROUPS_AT_ONCE)
            parts.append(self._score(self.rows[:, some], self.weights[:, some], [t[:, None, some] for t in trials]))
        scores = np.concatenate(parts, axis=1)
        return np.where(np.isfinite(scores), scores, -np.inf)

    def _along(self, values: Sequence[Floats], index: int, trials: Floats) -> Floats:
        return self._scores([trials if i == index else value[None] for i, value in enumerate(values)])

    def _named(self, values: Sequence[Floats]) -> dict[str, Any]:
        return {name: value[0] if self._single else value for name, value in zip(self._names, values, strict=True)}

    def _improved(self, values: list[Floats], sweeps: int) -> list[Floats]:
        """Change one parameter at a time to the best of its trials."""
        for index in self._loose * sweeps:
            trials = np.concatenate([values[index][None], self._trials[index]])
            best = self._along(values, index, trials).argmax(0)
            values[index] = trials[best, np.arange(len(best))]
        return values

    def _combinations(self, count: int) -> list[list[Floats]]:
        """The best combinations of trials, judged on the first group."""
        sizes = list(map(len, self._trials))
        if np.prod(sizes, dtype=float) <= 2 * _TRIALS:
            picks = np.indices(sizes).reshape(len(sizes), -1)
        else:
            picks = np.random.default_rng(0).integers(0, sizes, (_TRIALS * min(len(sizes) - 1, 4), len(sizes))).T
        scores = self._scores([trials[pick, :1] for trials, pick in zip(self._trials, picks, strict=True)], 1)[:, 0]
        order = np.argsort(-scores, kind="stable")[:count]
        return [[trials[i] for trials, i in zip(self._trials, picks[:, at], strict=True)] for at in order]

    def best(self) -> dict[str, Any]:
        sweeps = 2 if len(self._loose) > 2 else int(not self._single)
        return self._named(self._improved(self._combinations(1)[0], sweeps))

    def _rises(self, values: Sequence[Floats], index: int) -> tuple[Floats, Any]:
        """Trials of one parameter in order, and which of them are higher than their neighbours."""
        own = [values[index][None], self._trials[index], *([self.rows] if index in self._located else [])]
        trials = np.sort(np.concatenate(own), axis=0)
        heights = self._along(values, index, trials)
        # Only a rise by a clear margin counts, and a level run carries on the last direction.
        steps = np.diff(heights, axis=0, prepend=-np.inf, append=-np.inf)
        signs = np.where(np.abs(steps) > 1e-9, np.sign(steps), 0.0)
        last = np.maximum.accumulate(np.where(signs != 0, np.arange(len(signs))[:, None], 0), axis=0)
        return trials, (np.take_along_axis(signs, last, 0)[:-1] > 0) & (signs[1:] < 0)

    def sees_several_peaks(self, params: Mapping[str, Any]) -> Any:
        values = [np.broadcast_to(params[name], self.rows.shape[1]) for name in self._names]
        several = np.zeros(self.rows.shape[1], bool)
        for index in self._loose:
            several |= self._rises(values, index)[1].sum(0) > 1
        return bool(several[0]) if self._single else several

    def on_clump(self, clump: Clump) -> Iterator[dict[str, Any]]:
        """Guesses that put a small, narrow peak on a clump, with each parameter that may be its location or width.

        Given the choice, the trials would make the peak broad, to make up for their own coarse background.
        """
        shares, half = np.outer([0.5, 1.0, 2.0], clump.share), clump.width / 2
        others = {i: self._domains[i] for i in self._loose if i not in self._shares}
        locations = [i for i, d in others.items() if (d.low, d.high) != (0, np.inf) and d.holds(clump.middle).any()]
        widths = {
            i: np.clip([half, half**2, 1 / half], 1.01 * d.low, 0.99 * d.high) for i, d in others.items() if d.low >= 0
        }
        pairs = [(at, {i: own}) for at in locations for i, own in widths.items() if i != at]
        for location, width in pairs or [(at, {}) for at in locations]:
            own = dict.fromkeys(self._shares, np.concatenate([shares, 1 - shares])) | width
            own[location] = clump.middle[None]
            clumped = copy.copy(self)
            clumped._trials = [own.get(i, trials) for i, trials in enumerate(self._trials)]
            yield clumped.best()

    def moved_to_clumps(self, guess: dict[str, Any], count: Any) -> dict[str, Any]:
        """For a batch, which gets one cheap climb: each group that has a marked clump starts with a peak on it."""
        found = Clump(*np.swapaxes(list(clumps(self.rows)), 0, 1))
        groups = np.arange(self.rows.shape[1])
        clump = Clump(*(field[found.gain.argmax(0), groups] for field in found))
        is_marked = clump.gain * count > MARKED
        guesses = np.array([list(each.values()) for each in (self.on_clump(clump) if is_marked.any() else ())])
        if not len(guesses):
            return guess
        best = guesses[self._scores(list(guesses.swapaxes(0, 1))).argmax(0), :, groups]
        return {name: np.where(is_marked, best[:, i], guess[name]) for i, name in enumerate(self._names)}

    def others(self) -> Iterator[dict[str, Any]]:
        """For one sample, the tops of the rises seen from the best guess, and then the runners-up."""
        first, *rest = self._combinations(5)
        values = self._improved(first, 2)
        for index in self._loose:
            trials, tops = self._rises(values, index)
            chosen = trials[tops[:, 0]]
            order = np.argsort(-self._along(values, index, chosen)[:, 0])[:12] if len(chosen) > 1 else ()
            yield from (self._named([*values[:index], chosen[at], *values[index + 1 :]]) for at in order)
        yield from map(self._named, rest)
