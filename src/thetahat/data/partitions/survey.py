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
from thetahat.data.partitions.thinning import differ_only_in_value, tally, thinned_to
from thetahat.data.sample import Sample
from thetahat.errors import DataError

# After one correction by a pass, the peak of m rows is within about m ** -1.5 of the true one.
# At this size that is close enough for the next pass to be the last.
EXCERPT_ROWS = 1 << 18
_PROBED, _MOST_TALLIED = 2048, 1 << 14


@dataclass(frozen=True)
class Digest:
    """What the first pass brings back from one partition."""

    count: int
    total_weight: float
    picked: Sample
    is_whole: bool
    tally: Sample | None


def surveyed(
    source: Source, sample_of: Callable[[list[Any]], Sample], check: Callable[[Sample], None] | None = None
) -> Sample:
    """A plain sample that is as good as all the rows if a small one is, and otherwise an `Excerpt`.

    `check` refuses rows for reasons other than those that hold for every family.
    """
    picked, tallies, count, total_weight = [], [], 0, 0.0
    is_everything = can_tally = True
    for digest in filter(None, source.map(partial(_digest, sample_of, check, EXCERPT_ROWS))):
        picked.append(digest.picked)
        is_everything &= digest.is_whole
        count, total_weight = count + digest.count, total_weight + digest.total_weight
        if can_tally := can_tally and digest.tally is not None:
            tallies.append(digest.tally)
            if sum(map(len, tallies)) > 2 * EXCERPT_ROWS:
                tallies = [tally(joined(tallies))]
                can_tally = len(tallies[0]) <= EXCERPT_ROWS
    if not count:
        raise DataError("The data are empty, or each of their rows is missing or has weight 0.")
    rows, sample = Rows(source, sample_of, count, total_weight), joined(picked)
    if is_everything:
        return sample
    if count <= EXCERPT_ROWS:
        return joined(list(rows.map(replace)))
    if can_tally:
        return tally(joined(tallies))
    return Excerpt.of(sample, rows)


@np.errstate(all="ignore")
def _digest(
    sample_of: Callable[[list[Any]], Sample],
    check: Callable[[Sample], None] | None,
    size: int,
    columns: list[Any],
    share: float,
) -> Digest | None:
    if not len(sample := sample_of(columns)):
        return None
    sample = checked(sample)
    if check:
        check(sample)
    few = tally(sample) if _repeats(sample) else None
    picked = thinned_to(sample, int(share * size))
    few = few if few and len(few) <= _MOST_TALLIED else None
    return Digest(len(sample), sample.total_weight, picked, picked is sample, few)


def _repeats(sample: Sample) -> bool:
    """Whether the rows differ only in their values, and these seem to be few: counts, or rounded measurements."""
    if not differ_only_in_value(sample):
        return False
    probed = sample.lower[:: len(sample) // _PROBED + 1]
    return len(sample) < _PROBED or len(np.unique(probed)) < 0.9 * len(probed)


def zoomed(excerpt: Excerpt, centre: float) -> tuple[Sample, tuple[float, float]]:
    """Another excerpt, in which every row near a value is itself, and the range within which that is so."""
    values = np.where(np.isfinite(excerpt.lower), excerpt.lower, excerpt.upper)
    order = values.argsort()
    values, below = values[order], np.cumsum(np.asarray(excerpt.weights)[order])
    reach = excerpt.whole.total_weight * EXCERPT_ROWS / excerpt.whole.count / 2
    ends = below.searchsorted(below[values[:-1].searchsorted(centre)] + np.array([-reach, reach]))
    low, high = values[ends.clip(0, len(values) - 1)].tolist()
    work = partial(_around, min(low, centre), max(high, centre), EXCERPT_ROWS / excerpt.whole.count)
    return joined([part for parts in excerpt.whole.map(work) for part in parts]), (low, high)


def _around(low: float, high: float, share: float, sample: Sample) -> list[Sample]:
    below, above = sample.upper < low, sample.lower > high
    across = (sample.lower < low) & (sample.upper > high)
    near = sample.select(~(below | above | across))
    far = (sample.select(rows) for rows in (below, above, across) if rows.any())
    return [tally(near) if differ_only_in_value(near) else near, *(thinned_to(s, int(share * len(s))) for s in far)]
