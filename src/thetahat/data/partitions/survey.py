"""The first pass over partitions. It checks the rows, and brings back all of them, their tally, or an excerpt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from thetahat.data.gather import checked
from thetahat.data.partitions.excerpt import Excerpt
from thetahat.data.partitions.rows import Rows, joined
from thetahat.data.partitions.source import Source
from thetahat.data.sample import Sample
from thetahat.engines.table import Indices
from thetahat.errors import DataError

# After one correction by a pass, the peak of m rows is within about m ** -1.5 of the true one.
# At this size that is close enough for the next pass to be the last.
EXCERPT_ROWS = 1 << 18
_LEAST_PICKED = 8
_PROBED, _MOST_TALLIED = 2048, 1 << 14


@dataclass(frozen=True)
class Digest:
    """What the first pass brings back from one partition."""

    count: int
    total_weight: float
    picked: Sample
    tally: Sample | None


def surveyed(
    source: Source, sample_of: Callable[[list[Any]], Sample], check: Callable[[Sample], None] | None = None
) -> Sample:
    """A plain sample that is as good as all the rows if a small one is, and otherwise an `Excerpt`.

    `check` refuses rows for reasons other than those that hold for every family.
    """
    picked, tallies, count, total_weight, can_tally = [], [], 0, 0.0, True
    for digest in filter(None, source.map(partial(_digest, sample_of, check))):
        picked.append(digest.picked)
        count, total_weight = count + digest.count, total_weight + digest.total_weight
        if can_tally := can_tally and digest.tally is not None:
            tallies.append(digest.tally)
            if sum(map(len, tallies)) > 2 * EXCERPT_ROWS:
                tallies = [_tally(joined(tallies))]
                can_tally = len(tallies[0]) <= EXCERPT_ROWS
    if not count:
        raise DataError("The data are empty, or each of their rows is missing or has weight 0.")
    rows, sample = Rows(source, sample_of, count, total_weight), joined(picked)
    if len(sample) == count:
        return sample
    if count <= EXCERPT_ROWS:
        return joined(list(rows.map(replace)))
    if can_tally:
        return _tally(joined(tallies))
    return Excerpt.of(sample, rows)


@np.errstate(all="ignore")
def _digest(
    sample_of: Callable[[list[Any]], Sample], check: Callable[[Sample], None] | None, columns: list[Any], share: float
) -> Digest | None:
    if not len(sample := sample_of(columns)):
        return None
    sample = checked(sample)
    if check:
        check(sample)
    tally = _tally(sample) if _repeats(sample) else None
    picked = thinned_to(sample, int(share * EXCERPT_ROWS))
    return Digest(len(sample), sample.total_weight, picked, tally if tally and len(tally) <= _MOST_TALLIED else None)


def _repeats(sample: Sample) -> bool:
    """Whether the rows differ only in their values, and these seem to be few: counts, or rounded measurements."""
    if not sample.is_exact or sample.known or any(map(np.ndim, sample.window)):
        return False
    probed = sample.lower[:: len(sample) // _PROBED + 1]
    return len(sample) < _PROBED or len(np.unique(probed)) < 0.9 * len(probed)


def _tally(sample: Sample) -> Sample:
    if sample.weights is None:
        values, counts = np.unique(sample.lower, return_counts=True)
    else:
        values, places = np.unique(sample.lower, return_inverse=True)
        counts = np.bincount(places, sample.weights)
    return Sample(values, values, counts.astype(float), sample.window)


def thinned_to(sample: Sample, size: int) -> Sample:
    """About `size` rows, weighted so that each kind of censoring keeps its total however rare it is."""
    if len(sample) <= max(size, _LEAST_PICKED):
        return sample
    kinds: list[Indices | None] = [None]
    if not sample.is_exact:
        code = (sample.lower < sample.upper).view(np.int8) + (sample.lower == -np.inf) + 2 * (sample.upper == np.inf)
        kinds = [rows for kind in range(5) if len(rows := np.flatnonzero(code == kind))]
    extremes = _extremes(sample)
    chosen, factors = [extremes], [np.ones(len(extremes))]
    for rows in kinds:
        places = spread_evenly(len(sample if rows is None else rows), size // len(kinds))
        some = np.setdiff1d(places if rows is None else rows[places], extremes, assume_unique=True)
        if len(some):
            own = extremes if rows is None else extremes[code[extremes] == code[rows[0]]]
            left = (sample.total_weight if rows is None else _weight_of(sample, rows)) - _weight_of(sample, own)
            chosen.append(some)
            factors.append(np.full(len(some), max(left / _weight_of(sample, some), 1.0)))
    picked, factor = sample.take(np.concatenate(chosen)), np.concatenate(factors)
    return replace(picked, weights=factor if picked.weights is None else factor * picked.weights)


def spread_evenly(count: int, size: int) -> Indices:
    """About `size` of `count` places: one at random in each of as many equal stretches."""
    size = max(size, _LEAST_PICKED)
    if count <= size:
        return np.arange(count)
    cuts = np.arange(size + 1) * count // size
    return cuts[:-1] + (np.random.default_rng(count).random(size) * np.diff(cuts)).astype(np.int64)


def _weight_of(sample: Sample, rows: Indices) -> float:
    return float(len(rows) if sample.weights is None else sample.weights[rows].sum())


def _extremes(sample: Sample) -> Indices:
    """The rows that decide which families and parameters are possible at all."""
    rows = [sample.upper.argmin(), sample.lower.argmax()]
    if np.ndim(sample.window[0]):
        rows.append(sample.window[0].argmin())
    if (sample.lower[:_PROBED] == np.floor(sample.lower[:_PROBED])).all():
        rows.append((sample.lower != np.floor(sample.lower)).argmax())
    return np.unique(rows)
