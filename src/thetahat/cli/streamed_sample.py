"""The command's sample, with lazy columns in place of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

import thetahat as th
from thetahat.cli.options import ColumnOptions
from thetahat.cli.sample import OPEN_ENDS, Sample, Source, chosen_columns, complete_rows, opened, roles_of
from thetahat.data.partitions.lazy import Deferred, filled
from thetahat.data.partitions.scanned import top_of
from thetahat.data.partitions.source import source_of


def sample_of(file: str, table: th.Scan, options: ColumnOptions, by: Sequence[str], known: Mapping[str, str]) -> Sample:
    names, limits = roles_of(options, known)
    top = top_of(table, (*names.values(), *by))
    columns, keys, used = chosen_columns(top, names, by)
    # Columns are asked for as the user did, since a name from the file may be shared or stand for a position.
    cells: dict[str, Any] = {role: table[names.get(role, column.name)] for role, column in columns.items()}
    if "event" in cells:
        cells["event"] = cells["event"].read_as("flags")
    labels = {key.name: table[name].read_as("labels") for key, name in zip(keys, by, strict=True)}
    source = StreamedSource(file, used, top.first_row, np.ones(0, bool), cells, labels)
    return Sample.of(with_open_ends(cells), limits, labels, source)


def with_open_ends(cells: Mapping[str, Any]) -> dict[str, Any]:
    ends = {role: Deferred(opened, (cells[role], role)) for role in OPEN_ENDS if role in cells}
    if "lower" in cells:
        ends["lower"] = Deferred(opened, (cells["lower"], "lower", cells["upper"]))
    return {**cells, **ends}


@dataclass(frozen=True)
class StreamedSource(Source):
    cells: dict[str, Any]
    labels: dict[str, Any]

    def row_of(self, index: int) -> int:
        return self.first_row + index

    def counts(self) -> tuple[int, int, int]:
        return self._counts

    @cached_property
    def _counts(self) -> tuple[int, int, int]:
        source, template = source_of((self.cells, self.labels))
        rows = left_out = first = 0
        for own_rows, own_left_out, own_first in source.map(partial(_count, template)):
            first = first if left_out else rows + own_first
            rows, left_out = rows + own_rows, left_out + own_left_out
        return rows, left_out, first

    def describe(self) -> str:
        files = len(next(iter(self.cells.values())).files)
        if files == 1:
            return super().describe()
        rows, left_out, _ = self.counts()
        return f"Read {rows:,} rows of {self._place()}, in {files:,} files." + (
            f"\nLeft out {left_out:,} with an empty cell." * bool(left_out)
        )


def _count(template: Any, columns: list[Any], share: float) -> tuple[int, int, int]:
    kept = complete_rows(*filled(template, columns))
    return len(kept), len(kept) - int(np.count_nonzero(kept)), int(kept.argmin())
