"""Dask arrays, series and frames. The work goes to the partitions, on whichever scheduler is in use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np

from thetahat.data.partitions.source import Outcome, Source, Work
from thetahat.engines.cluster import Shipped, run_alone
from thetahat.errors import DataError

_UNALIGNED = "Take them from one frame, or give the arrays the same chunks."


@dataclass(frozen=True)
class DaskSource(Source):
    partitions: list[tuple[int, float, Any]]
    """Each one's number, its share of the rows, and a delayed list of its columns."""

    @classmethod
    def of(cls, columns: list[Any]) -> DaskSource:
        columns = _chunked_alike(columns)
        if len(counts := {column.npartitions for column in columns}) > 1:
            found = " and ".join(map(str, sorted(counts)))
            raise DataError(f"The Dask columns have {found} partitions, so their rows cannot be matched. {_UNALIGNED}")
        frames = [column for column in columns if not hasattr(column, "chunks")]
        if len(columns) > 1 and len(frames) == len(columns):
            # Optimised one by one, columns of a frame could have their partitions merged differently.
            joined = frames[0].map_partitions(
                _boxed, *frames[1:], meta=(None, object), enforce_metadata=False, transform_divisions=False
            )
            blocks = [block.iloc[0] for block in joined.to_delayed()]
        else:
            optimise = len(columns) == 1 or not frames
            parts = [column.to_delayed(optimize_graph=optimise) for column in columns]
            parts = [part if isinstance(part, list) else part.ravel().tolist() for part in parts]
            blocks = [list(each) for each in zip(*parts, strict=True)]
        sizes = np.array(columns[0].chunks[0] if len(frames) < len(columns) and hasattr(columns[0], "chunks") else [])
        shares = sizes / sizes.sum() if sizes.sum() > 0 else np.full(len(blocks), 1 / len(blocks))
        return cls(list(zip(range(len(blocks)), shares.tolist(), blocks, strict=True)))

    def delayed(self, work: Work[Any]) -> list[Any]:
        run, shipped = dask.delayed(_on_partition, pure=False), Shipped(work)
        return [run(shipped, *partition) for partition in self.partitions]

    def map(self, work: Work[Outcome]) -> Iterator[Outcome]:
        # One result to fetch and one graph to optimise cost much less than one for each partition.
        for outcomes in dask.delayed(list, pure=False)(self.delayed(work)).compute():
            yield from outcomes

    def map_here(self, work: Work[Outcome]) -> Iterator[Outcome]:
        with dask.config.set(scheduler="threads"):
            return iter(list(self.map(work)))


def _chunked_alike(columns: list[Any]) -> list[Any]:
    """Arrays are cut along their rows only, and where their lengths are known, all at the same rows."""
    known = [c for c in columns if hasattr(c, "chunks") and c.ndim and not np.isnan(c.shape[0])]
    if len(lengths := {column.shape[0] for column in known}) > 1:
        raise DataError(f"The Dask arrays have {' and '.join(map(str, sorted(lengths)))} rows.")
    alike = []
    for column in columns:
        if not getattr(column, "ndim", 0):
            raise DataError("A lazy single number cannot be used. Call its compute() first.")
        if hasattr(column, "chunks"):
            rows = {0: known[0].chunks[0]} if any(column is each for each in known) else {}
            column = column.rechunk(rows | dict.fromkeys(range(1, column.ndim), -1))
        alike.append(column)
    return alike


def _boxed(*columns: Any) -> Any:
    import pandas as pd

    box = np.empty(1, object)
    box[0] = list(columns)
    return pd.Series(box)


def _on_partition(work: Shipped[Work[Outcome]], number: int, share: float, columns: list[Any]) -> list[Outcome]:
    try:
        if len(lengths := set(map(len, columns))) > 1:
            raise DataError(f"The columns have {' and '.join(map(str, sorted(lengths)))} rows. {_UNALIGNED}")
        return [run_alone(work, columns, share)] if max(lengths) else []
    except DataError as error:
        raise DataError(f"In partition {number}: {error}") from None
