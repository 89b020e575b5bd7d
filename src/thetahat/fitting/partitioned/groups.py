"""Fit many groups whose rows are not in memory: count each key's rows, deal them into buckets, fit each bucket."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from thetahat.data.gather import without_unused_rows
from thetahat.data.keys import Keys, group_rows
from thetahat.data.partitions.lazy import filled, has_lazy, is_dask, read_as
from thetahat.data.partitions.scan import Scan
from thetahat.data.partitions.shuffle import Dealt, Part, loaded, on_each_whole, shuffled
from thetahat.data.partitions.source import Source
from thetahat.data.sample import Sample
from thetahat.engines.table import Indices, offsets_of
from thetahat.errors import DataError
from thetahat.estimate.groups import Batch, estimate_groups
from thetahat.families.family import Family
from thetahat.fitting.partitioned.fit import Reader, by_row_in, opened, surveyed_task, task_without_rows
from thetahat.likelihood.task import Task
from thetahat.progress import tracked

# A bucket is fitted in memory. A group with more rows than the largest is fitted partition by partition.
_LEAST_BUCKET, _MOST_BUCKET = 1 << 18, 1 << 21
_BUCKETS_WANTED = 16

Census = tuple[Any, Indices]
"""Distinct keys in order, and how many rows each has."""


def group_partitions(
    data: Any, family: Family, by: Any, weights: Any, truncation: Any, fixed: Any, missing: str, options: Any
) -> tuple[Batch, Keys]:
    task = task_without_rows(family, fixed, options)
    if by is None:
        data, weights, by = _rows_as_groups(data, weights)
    if isinstance(data, Scan) and isinstance(by, str):
        by = data[by]
    labels = _key_columns(by)
    source, reader, (slots,) = opened(data, weights, truncation, by_row_in(fixed), missing, labels)
    grouper = _Grouper(reader, slots)
    keys, sizes = _census(source, grouper)
    if mixed := _spelt_two_ways(keys, labels):
        by = labels | {name: read_as(labels[name], "text") for name in mixed}
        return group_partitions(data, family, by, weights, truncation, fixed, missing, options)
    cuts = _cuts(sizes)
    buckets = shuffled(source, partial(grouper.deal, keys, cuts), len(cuts) - 1)
    batch = _BucketedBatch(task, missing, buckets, cuts, sizes)
    batch.fill()
    return batch, Keys(keys, tuple(labels))


def _rows_as_groups(data: Any, weights: Any) -> tuple[Any, Any, Any]:
    if not is_dask(data) or data.ndim != 2 or not isinstance(data.shape[0], int):
        raise DataError("Give by=, with a key for each row, or a 2-D array in which each row is a group.")
    import dask.array as da

    data = data.rechunk({1: -1})
    numbers = da.arange(len(data), chunks=data.chunks[0])[:, None]
    weights, by = (each if each is None else da.broadcast_to(each, data.shape).ravel() for each in (weights, numbers))
    return data.ravel(), weights, {"key": by}


def _key_columns(by: Any) -> dict[str, Any]:
    if is_dask(by) and by.ndim == 2 and not hasattr(by, "chunks"):
        by = {name: by[name] for name in by.columns}
    if not isinstance(by, Mapping):
        columns = by if isinstance(by, list | tuple) and by and has_lazy(by[0]) else [by]
        defaults = ["key"] if len(columns) == 1 else [f"key_{i + 1}" for i in range(len(columns))]
        by = {_name(column) or default: column for column, default in zip(columns, defaults, strict=True)}
    if not all(map(has_lazy, by.values())):
        raise DataError("by= takes columns of the same th.scan or Dask table as the data, such as table['site'].")
    return {str(name): read_as(column, "labels") for name, column in by.items()}


def _name(column: Any) -> Any:
    """A Dask array's name is a token, and means nothing to its user."""
    if isinstance(column, Scan):
        return column.column
    return column.name if is_dask(column) and hasattr(column, "index") else None


def _spelt_two_ways(keys: Any, labels: Mapping[str, Any]) -> list[str]:
    """The columns of files whose keys are whole numbers in some pieces and text in others, and so text in all."""
    parts = zip(*keys, strict=True) if len(labels) > 1 else [keys] * (keys.dtype == object)
    pairs = zip(labels.items(), parts, strict=False)
    return [name for (name, column), part in pairs if isinstance(column, Scan) and {int, str} <= set(map(type, part))]


@dataclass(frozen=True)
class _Grouper:
    reader: Reader
    by: dict[str, Any]
    """A slot for each key column."""

    def _grouped(self, columns: list[Any]) -> tuple[Any, Indices, Indices]:
        by, drops = filled(self.by, columns), self.reader.missing == "drop"
        try:
            keys, order, offsets = group_rows(by, len(columns[0]), drop_missing=drops)
        except DataError as error:
            if not drops or error.index is None:
                raise
            # No row of this partition has a key.
            return [], np.zeros(0, np.int64), np.zeros(0, np.int64)
        return keys.values, order, np.diff(offsets)

    def count(self, columns: list[Any], share: float) -> Census:
        keys, _, sizes = self._grouped(columns)
        return keys, sizes

    def deal(self, all_keys: Any, cuts: Indices, columns: list[Any], share: float) -> Dealt:
        keys, order, sizes = self._grouped(columns)
        sample, codes = self.reader.gathered(columns), np.repeat(_places(keys, all_keys), sizes)
        if (codes[1:] < codes[:-1]).any():
            order, codes = order[again := codes.argsort(kind="stable")], codes[again]
        spans = enumerate(pairwise(codes.searchsorted(cuts)))
        return len(sample), {b: [sample.take(order[a:z]), codes[a:z].astype(np.int32)] for b, (a, z) in spans if z > a}


def _places(keys: Any, all_keys: Any) -> Indices:
    if all_keys.dtype != object:
        return np.asarray(all_keys.searchsorted(keys), np.int64)
    places = {key: place for place, key in enumerate(all_keys)}
    return np.array([places[key] for key in keys], np.int64)


def _census(source: Source, grouper: _Grouper) -> Census:
    counted: list[Census] = []
    for keys, sizes in source.map(grouper.count):
        counted += [(keys, sizes)] * bool(len(sizes))
        if sum(len(sizes) for _, sizes in counted[1:]) > _LEAST_BUCKET + sum(len(sizes) for _, sizes in counted[:1]):
            counted = [_combined(counted)]
    if not counted:
        raise DataError("The data are empty, or none of their rows has a key.")
    return _combined(counted)


def _combined(counted: Sequence[Census]) -> Census:
    keys, sizes = (np.concatenate(each) for each in zip(*counted, strict=True))
    distinct, order, offsets = group_rows({"key": keys}, len(keys), drop_missing=False)
    return distinct.values, np.add.reduceat(sizes[order], offsets[:-1])


def _cuts(sizes: Indices) -> Indices:
    """The first group of each bucket, and the end of the last. A large group has a bucket to itself."""
    room = int(np.clip(sizes.sum() // _BUCKETS_WANTED, _LEAST_BUCKET, _MOST_BUCKET))
    large, full = np.flatnonzero(sizes > room), np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // room)) + 1
    return np.unique(np.concatenate(([0, len(sizes)], full, large, large + 1)))


def _in_groups(task: Task, part: Part) -> Task:
    """The task of a bucket's rows, each group's in the order in which they were read."""
    sample, codes = part
    _, order, offsets = group_rows(codes, len(codes), drop_missing=False)
    return replace(task, sample=sample.take(order, offsets))


def _fitted(task: Task, missing: str, part: Part) -> Batch:
    batch = estimate_groups(_in_groups(task, part), missing)
    batch.task = task  # The rows stay where they are.
    return batch


def _used_rows(missing: str, part: Part) -> Sample:
    return without_unused_rows(part[0], missing)


def _weight(missing: str, part: Part, share: float) -> float:
    return float(_used_rows(missing, part).total_weight)


class _BucketedBatch(Batch):
    def __init__(self, task: Task, missing: str, buckets: Sequence[Source], cuts: Indices, sizes: Indices) -> None:
        super().__init__(
            replace(task, sample=replace(task.sample, offsets=np.zeros(len(sizes) + 1, np.int64))), missing
        )
        self._bare, self._buckets, self._cuts, self._is_huge = task, buckets, cuts, sizes > _MOST_BUCKET
        self._last: tuple[int, Batch] | None = None

    def fill(self) -> None:
        small = np.flatnonzero(~self._is_huge[self._cuts[:-1]]).tolist()
        found = on_each_whole([self._buckets[b] for b in small], partial(_fitted, self._bare, self._missing))
        for bucket, batch in tracked(zip(small, found, strict=True), len(small), "Fitting groups"):
            groups = slice(*self._cuts[bucket : bucket + 2])
            self.store(groups, batch.status, batch.loglik, batch.params, batch.se, batch.cov)
            self.n[groups], self.messages[groups] = batch.n, batch.messages
        for index in np.flatnonzero(self._is_huge).tolist():
            self.n[index] = sum(self._buckets[self._bucket_of(index)].map(partial(_weight, self._missing)))
            self.settle_alone(index)

    def _bucket_of(self, index: int) -> int:
        return int(self._cuts.searchsorted(index, "right")) - 1

    def task_of(self, index: int) -> Task:
        bucket = self._bucket_of(index)
        if self._is_huge[index]:
            return surveyed_task(self._bare, self._buckets[bucket], partial(_used_rows, self._missing))
        if self._last is None or self._last[0] != bucket:
            self._last = bucket, Batch(_in_groups(self._bare, loaded(self._buckets[bucket])), self._missing)
        return self._last[1].task_of(index - self._cuts[bucket])
