"""Deal the rows of partitions into buckets, so that each group's rows come together.

The buckets lie in a temporary file, or with a cluster on its workers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, count
from typing import Any

import numpy as np

from thetahat.data.partitions.rows import joined
from thetahat.data.partitions.source import Outcome, Source, Work
from thetahat.data.partitions.spool import Spool
from thetahat.data.sample import Sample
from thetahat.engines.cluster import Shipped, active_client, run_alone, spread_widely
from thetahat.engines.table import Indices
from thetahat.errors import DataError

Part = list[Any]
"""Some rows as a sample, and the number of each one's group."""
Dealt = tuple[int, dict[int, Part]]
"""How many rows were dealt, and what each bucket got."""


def shuffled(source: Source, deal: Work[Dealt], buckets: int) -> Sequence[Source]:
    """A source of parts for each bucket. A sample's `origin` counts rows from the start of the first partition."""
    if active_client() is not None:
        return _on_workers(source, deal, buckets)
    spool, numbers = Spool(), count()

    def store(columns: list[Any], share: float) -> tuple[int, int, list[int]]:
        (rows, parts), number = deal(columns, share), next(numbers)
        for bucket, part in parts.items():
            spool.put((number, bucket), part)
        return rows, number, list(parts)

    stored, first = [_Spooled(spool, []) for _ in range(buckets)], 0
    try:
        for rows, number, filled in source.map_here(store):
            for bucket in filled:
                stored[bucket].parts.append(((number, bucket), first))
            first += rows
    except OSError as error:
        raise DataError(f"Cannot sort the rows into a temporary file: {error.strerror}. Set TMPDIR.") from None
    return stored


def on_each_whole(buckets: Sequence[Source], work: Callable[[Part], Outcome]) -> Iterator[Outcome]:
    """`work` on all the rows of each bucket at once, wherever they are."""
    if active_client() is None:
        return (work(loaded(bucket)) for bucket in buckets)
    import dask

    run, merge, shipped = dask.delayed(run_alone), dask.delayed(_merged), Shipped(work)
    outcomes: list[Outcome] = dask.compute(*(run(shipped, merge(bucket.delayed(_itself))) for bucket in buckets))
    return iter(outcomes)


def loaded(bucket: Source) -> Part:
    return _merged([list(bucket.map(_itself))])


def _itself(part: Part, share: float) -> Part:
    return part


def _merged(lists: Sequence[Sequence[Part]]) -> Part:
    parts = [part for each in lists for part in each]
    if not parts:
        return [[], []]
    samples, codes = zip(*parts, strict=True)
    origin: Indices = np.concatenate([sample.origin for sample in samples])
    return [replace(joined(samples), origin=origin), np.concatenate(codes)]


def _counted_from(first: int, part: Part) -> Part:
    sample: Sample = part[0]
    return [replace(sample, origin=first + np.asarray(sample.origin)), part[1]]


@dataclass(frozen=True)
class _Spooled(Source):
    spool: Spool
    parts: list[tuple[Any, int]]
    """Each one's key in the spool, and the index of its partition's first row."""

    def map(self, work: Work[Outcome]) -> Iterator[Outcome]:
        def on_part(part: tuple[Any, int]) -> Outcome:
            return work(_counted_from(part[1], self.spool[part[0]]), 1 / len(self.parts))

        return spread_widely(on_part, self.parts, here=True)


def _on_workers(source: Source, deal: Work[Dealt], buckets: int) -> list[Source]:
    import dask

    from thetahat.data.partitions.dask_source import DaskSource

    dealt = source.delayed(deal)
    sizes = [dask.delayed(_rows_in)(each) for each in dealt]
    firsts = dask.delayed(_starts)(sizes)
    share_of = partial(dask.delayed(_share_of), firsts=firsts)
    parts = dask.persist(*(share_of(each, bucket, i) for bucket in range(buckets) for i, each in enumerate(dealt)))
    width = len(dealt)
    return [DaskSource([(i, 1 / width, parts[b * width + i]) for i in range(width)]) for b in range(buckets)]


def _rows_in(batches: list[Dealt]) -> int:
    return sum(rows for rows, _ in batches)


def _starts(sizes: list[int], first: int = 0) -> list[int]:
    return list(accumulate(sizes, initial=first))[:-1]


def _share_of(batches: list[Dealt], bucket: int, partition: int, firsts: list[int]) -> Part:
    pairs = zip(_starts([rows for rows, _ in batches], firsts[partition]), batches, strict=True)
    return _merged([[_counted_from(first, parts[bucket]) for first, (_, parts) in pairs if bucket in parts]])
