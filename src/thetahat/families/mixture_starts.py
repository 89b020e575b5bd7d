"""Starts for a mixture.

Splits of the ordered data find broad components. A small one, on a clump or in a tail, is found by taking
a component away from the best start so far, and putting it where the others leave the most rows unexplained.
"""

from bisect import insort
from collections.abc import Callable, Iterator
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from thetahat.engines.table import Floats
from thetahat.families.family import Params
from thetahat.families.mixture_em import ends_abruptly, expect, improved, maximise, tiled
from thetahat.families.mixture_law import Blend
from thetahat.families.summary import Summary
from thetahat.families.wrapped import condensed

# How many values stand for the sample in the splits, and in the search for small components.
_MOST_POINTS, _FINE_POINTS = 240, 1000
_SHARES = (0.5, 0.3, 0.7, 0.15, 0.85, 0.05, 0.95)
# How many values a small component starts with in a tail, and on a clump.
_TAILS, _CLUMPS = (1, 2, 3, 5, 9), (3, 5, 6, 7, 8, 10, 13, 18, 26, 40, 64)
_CLUMPS_OF_A_LENGTH, _MOST_MOVES = 3, 130
# What a climb may add to a split's log-likelihood, in all and for each row. EM all but settles a small component.
_BROAD_GAIN, _GAIN_PER_ROW, _SMALL_GAIN = 8.0, 0.02, 3.0
_FRAIL_ROWS = 4.0


def even_start(law: Blend, data: Summary) -> Params:
    """From a split into equal shares by size."""
    count = len(law.components)
    if data.offsets is None:
        data = condensed(data, _MOST_POINTS)
    label = sum(data.x > data.by_row(data.quantile(i / count)) for i in range(1, count))
    return improved(law, data, np.equal(label, np.arange(count)[:, None]).astype(float), 3)[0]


def _cuts(data: Summary, count: int) -> list[int]:
    """Places at which to cut the ordered values: the widest gaps, and fixed shares of the weight."""
    assert data.weights is not None
    x, below = data.x, data.weights.cumsum() / data.count
    gaps = np.diff(x)
    # A gap in the body of the data means more than the same gap in a tail.
    measures = [gaps * below[:-1] * (1 - below[:-1]), gaps] + ([np.diff(np.log(x))] if x[0] > 0 else [])
    widest = np.array([np.argsort(-measure, kind="stable")[:count] + 1 for measure in measures]).T.ravel()
    shares = np.searchsorted(below, _SHARES) + 1
    cuts = (*widest[: len(measures) * (count - 1)], *shares, *widest)
    return list(dict.fromkeys(int(cut) for cut in cuts if 0 < cut < len(x)))


def _splits(law: Blend, data: Summary) -> Floats:
    """A label for each value under each split: runs side by side, or one run inside another."""
    count, size, rng = len(law.components), len(data.x), np.random.default_rng(0)
    alike = len(set(law.components)) == 1 and not data.known
    cuts, most = _cuts(data, count), min(24 * (count - 1), 96)
    found: dict[bytes, Any] = {}
    for extra in (0, 1):
        choices = list(islice(combinations(cuts, count - 1 + extra), 5000))
        if len(choices) > most:
            choices = choices[:2] + [choices[i] for i in rng.choice(len(choices), most - 2, replace=False)]
        for chosen in choices:
            labels = np.arange(count)
            if extra:
                outer = rng.integers(count - 1)
                labels = np.insert(labels, rng.integers(outer + 2, count + 1), outer)
            split = labels[np.searchsorted(sorted(chosen), np.arange(size), side="right")]
            order = rng.permutation(count)
            for named in [split] if alike else [order[split], order[::-1][split]]:
                found[named.tobytes()] = named
    return np.array(list(found.values()))


def _runs(data: Summary, logs: Floats) -> Iterator[tuple[float, slice]]:
    """Runs of values that a small component might take from a law with this log density, and the gain per row.

    They are the tails, and for each length the runs with the most rows beyond those expected.
    """
    assert data.weights is not None
    x, size = data.x, len(data.x)
    for length in (length for length in _TAILS if length < size):
        yield from ((0.0, slice(length)), (0.0, slice(-length, None)))
    held = np.append(0.0, np.cumsum(data.weights if data.unended is None else data.weights * ~data.unended))
    held, density = held / data.count, np.exp(logs)
    if not data.complete:
        # A law fitted to stand-ins says less of what to expect than the rows round about do.
        low, high = (np.clip(np.arange(size) + step, 0, size - 1) for step in (-size // 6, size // 6 + 1))
        density = (held[high] - held[low + 1] + 1 / size) / (x[high] - x[low])
    below = np.append(0.0, np.cumsum(np.diff(x) * np.sqrt(density[1:] * density[:-1])))
    for length in (length for length in _CLUMPS if length < size / 2):
        found = held[length:] - held[:-length]
        expected = (below[length - 1 :] - below[: 1 - length]) * ((length + 1) / (length - 1))
        # The log-likelihood ratio of a Poisson count.
        gains = np.where((found > expected) & (expected > 0), found * np.log(found / expected) - found + expected, 0.0)
        for _ in range(_CLUMPS_OF_A_LENGTH):
            if gains[first := int(gains.argmax())] > 0:
                yield gains[first], slice(first, first + length)
            gains[max(first - length // 2, 0) : first + length // 2 + 1] = 0.0


class _Start(NamedTuple):
    height: float
    """The mean log-likelihood."""
    gain: float
    """The most that a climb is likely to add to it."""
    logs: Floats
    params: Params


class _Field:
    """The starts found so far on one sample, the highest first."""

    def __init__(self, law: Blend, data: Summary, is_degenerate: Callable[[Params], Any]) -> None:
        self._law, self._is_degenerate = law, is_degenerate
        self.data = condensed(data, _FINE_POINTS)
        self.sound: list[_Start] = []
        self.degenerate: list[_Start] = []
        self._best: _Start | None = None
        # Weights that have been scaled down still stand for at least a row each.
        self.rows = max(data.count, len(data.raw))
        self.margin = _BROAD_GAIN / self.rows + _GAIN_PER_ROW
        if data.unended is not None:
            # Rows censored at the same limits have one stand-in, and EM gains much by fitting that false clump.
            shares = ~self.data.unended * self.data.weights / data.count
            self.margin += 2 * shares[shares > max(1.5 / self.rows, 0.02)].sum()

    @property
    def top(self) -> float:
        return self._best.height if self._best else -np.inf

    def _weights(self, params: Params) -> Floats:
        return np.array([params[f"weight_{i + 1}"] for i in range(len(self._law.components))])

    def _expect(self, params: Params, kept: Any = 1.0) -> tuple[Floats, Floats]:
        return expect(
            self._law, self.data, list(self._weights(params) * kept), [own for _, own in self._law.parts(params)]
        )

    def _differ(self, data: Summary, logs: Floats, other: Floats) -> Any:
        """Whether two laws, given by their log densities at the rows, are far enough apart to lead to two peaks."""
        return np.square(logs - other) @ data.weights * (min(self.rows, 1000) / data.count) > 0.5

    def is_on_the_best_slope(self, start: _Start) -> bool:
        """Around one peak the log-likelihood falls by half the mean square of the change in the log density."""
        if self._best is None:
            return False
        return bool(self.top - start.height > 0.3 * self.data.replaced(np.square(start.logs - self._best.logs)).mean())

    def enter(self, data: Summary, members: Floats, rounds: int, wanted: float, gain: float) -> None:
        """Keep the best new starts that EM reaches from memberships indexed by component, try and row."""
        count = members.shape[1]
        batch, heights, logs = improved(self._law, tiled(data, count), members.reshape(len(members), -1), rounds)
        batch = {name: np.broadcast_to(value, count) for name, value in batch.items()}
        logs, left = logs.reshape(count, -1), np.isfinite(heights)
        for i in (i for i in np.argsort(-heights, kind="stable") if left[i]):
            left &= self._differ(data, logs, logs[i])
            params = {name: value[i] for name, value in batch.items()}
            fine = logs[i] if len(data.x) == len(self.data.x) else self._expect(params)[0]
            start = _Start(self.data.replaced(fine).mean(), gain, fine, params)
            if wanted <= 0 or start.height + gain < self.top:
                break
            if not all(self._differ(self.data, fine, other.logs) for other in self.sound):
                continue
            kind = self.degenerate if self._is_degenerate(params) else self.sound
            insort(kind, start, key=lambda start: -start.height)
            if kind is self.degenerate:
                continue
            # A component on so few rows may yet collapse, so this start must not crowd out the others.
            is_frail = self._law.spikes and self._weights(params).min() * self.rows < _FRAIL_ROWS
            wanted -= 0.5 if is_frail else 1
            if not is_frail and start.height > self.top:
                self._best = start

    def moves(self, start: _Start) -> list[Floats]:
        """Memberships in which one component of a start has moved to where it might beat the best."""
        count, batch = len(self._law.components), tiled(self.data, len(self._law.components))
        members = np.concatenate([self._expect(start.params, kept)[1] for kept in 1 - np.eye(count)], axis=1)
        for _ in range(1 if count == 2 else 4):
            # A trace of every row keeps the missing component's parameters finite.
            logs, members = expect(self._law, batch, *maximise(self._law, batch, members + 1e-50))
        heights, found = batch.replaced(logs).mean(), []
        for i, (height, rows) in enumerate(zip(heights, logs.reshape(count, -1), strict=True)):
            if np.isfinite(height) and not np.any(abs(heights[:i] - height) * self.rows < 0.01):
                found += [(height + gain, i, run) for gain, run in _runs(self.data, rows)]
        moves = []
        for hope, i, run in sorted(found, key=lambda move: -move[0])[:_MOST_MOVES]:
            if hope + self.margin > self.top:
                moves.append(shares := members.reshape(count, count, -1)[:, i].copy())
                shares[:, run] *= 0.15
                shares[i] = 0.0
                shares[i, run] = 0.85
        return moves


def promising_starts(
    law: Blend, data: Summary, is_degenerate: Callable[[Params], Any], is_bounded: bool
) -> Iterator[Params]:
    """Starts that differ in the law they describe and may lead to the highest peak, the most likely first."""
    count, coarse = len(law.components), condensed(data, _MOST_POINTS)
    if not len(splits := _splits(law, coarse)):
        return
    field, moved = _Field(law, data, is_degenerate), None
    # EM knows nothing of bounds and little of censoring or abrupt ends, so there its ranking cannot rule a start out.
    is_blind = is_bounded or not data.complete or any(map(ends_abruptly, law.components))
    gain = np.inf if is_blind else field.margin
    field.enter(coarse, 1.0 * (splits == np.arange(count)[:, None, None]), 8, 3 * count, gain)
    rounds, wanted, gain = (8, 4 * count, _SMALL_GAIN / field.rows) if data.complete else (3, 24, np.inf)
    is_clear = not is_blind
    for _ in range(count - 1):
        leader = next(iter(field.sound + field.degenerate), moved)
        if leader is not None and leader is not moved and (moves := field.moves(moved := leader)):
            field.enter(field.data, np.stack(moves, axis=1), rounds, wanted, gain)
            is_clear = False
    # One degenerate start is enough for the verdict to say that there are such fits.
    yield from (start.params for start in field.degenerate[:1])
    for start in field.sound:
        if start.height + start.gain > field.top and not (is_clear and field.is_on_the_best_slope(start)):
            yield start.params
