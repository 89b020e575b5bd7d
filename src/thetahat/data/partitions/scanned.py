"""The columns of a scan, read piece by piece on this machine's cores or on a cluster."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from thetahat.data.partitions.files import File, Piece, pieces_of
from thetahat.data.partitions.scan import Scan
from thetahat.data.partitions.source import Outcome, Source, Work, counted_from
from thetahat.data.tables.table import Column, Table
from thetahat.engines.cluster import Shipped, active_client, run_alone, spread_widely
from thetahat.errors import DataError
from thetahat.progress import tracked

_AS_KEYWORDS = {
    r"--decimal (point|comma)": r'decimal="\1"',
    r"--missing ('[^']*')": r"missing=\1 to th.scan",
    r"--header-row (\d+)": r"header_row=\1",
    r"--header-row": "header_row",
    r"with --column": "as in th.scan(path, column)",
    r" Choose one with --sheet\.": "",
}


@dataclass(frozen=True)
class ScanSource(Source):
    scans: list[Scan]
    pieces: list[Piece]

    @classmethod
    def of(cls, scans: list[Scan]) -> ScanSource:
        first = scans[0]
        if any((scan.files, scan.reading) != (first.files, first.reading) for scan in scans):
            raise DataError("The columns must come from the same files, read in the same way.")
        named = tuple(scan.column for scan in scans if scan.column is not None)
        with _advice_for(first):
            if len(named) < len(scans):
                top = top_of(first, named)
                only = top.only_numeric_column(besides=[top.column(name) for name in named]).name
                scans, named = [scan[only] if scan.column is None else scan for scan in scans], (*named, only)
            files = File.all_named(first.files)
            return cls(scans, [piece for file in files for piece in pieces_of(file, first.reading, named)])

    def _on_piece(self, work: Work[Outcome]) -> Callable[..., list[Outcome]]:
        # A worker's copy of a scan lasts for one pass, so a spool would be written and never read.
        spooled = active_client() is None
        return partial(_on_piece, work, self.scans, sum(piece.size for piece in self.pieces), spooled)

    def map(self, work: Work[Outcome]) -> Iterator[Outcome]:
        for outcomes in tracked(spread_widely(self._on_piece(work), self.pieces), len(self.pieces), "Reading"):
            yield from outcomes

    def delayed(self, work: Work[Any]) -> list[Any]:
        import dask

        shipped = Shipped(self._on_piece(work))
        # Dask would take a piece apart if it were an argument, as it does every dataclass.
        return [dask.delayed(partial(run_alone, shipped, piece), pure=False)() for piece in self.pieces]


def top_of(scan: Scan, wanted: tuple[str, ...] = ()) -> Table:
    """The first rows, with every column."""
    with _advice_for(scan):
        for file in File.all_named(scan.files):
            for piece in pieces_of(file, scan.reading, wanted):
                return piece.top()
    raise DataError("The data are empty.")


@contextmanager
def _advice_for(scan: Scan) -> Iterator[None]:
    """The reader's advice names the command's options, which are keywords in the library."""
    try:
        yield
    except DataError as error:
        message = str(error)
        for option, keyword in () if scan.for_command else _AS_KEYWORDS.items():
            message = re.sub(option, keyword, message)
        raise DataError(message) from None


def _on_piece(work: Work[Outcome], scans: list[Scan], whole: float, spooled: bool, piece: Piece) -> list[Outcome]:
    outcomes, done = [], 0
    for columns, share in _batches(scans, piece, spooled):
        try:
            outcomes.append(work(columns, share * piece.size / whole))
        except DataError as error:
            first = piece.first_row() + done
            message = counted_from(error, first, "row")
            raise DataError(f"{piece.file.name}, rows {first} to {first + len(columns[0]) - 1}: {message}") from None
        done += len(columns[0])
    return outcomes


def _batches(scans: list[Scan], piece: Piece, spooled: bool) -> Iterator[tuple[list[Any], float]]:
    def read(table: Table) -> list[Any]:
        columns = [_cells(scan, table.column(str(scan.column)), piece.is_text) for scan in scans]
        # A table and its columns refer to each other, so its memory would otherwise wait for the collector.
        table.columns.clear()
        return columns

    piece.file.refuse_if_changed()
    with _advice_for(scans[0]):
        try:
            if piece.is_text and spooled:
                key = piece, *((scan.column, scan.kind) for scan in scans)
                yield from scans[0].spool.kept(key, lambda: list(piece.batches(read)))
            else:
                yield from piece.batches(read)
        except DataError as error:
            named = piece.file.name in str(error)
            raise DataError(str(error) if named else f"Cannot read {piece.file.name}. {error}") from None


def _cells(scan: Scan, column: Column, is_text: bool) -> Any:
    if not is_text and not scan.reading.missing and (typed := _typed_cells(scan, column.array.chunk(0))) is not None:
        return typed
    if scan.kind == "text":
        return np.array([label if label is None else str(label) for label in column.labels().tolist()], object)
    readers = {"numbers": column.numbers, "flags": column.flags, "labels": column.labels, "typed": column.typed}
    return readers[scan.kind]()


def _typed_cells(scan: Scan, array: pa.Array) -> Any:
    """A column of Parquet without a detour through text, or None where the reader's rules for cells must decide."""
    if scan.kind in ("labels", "typed") and not scan.for_command:
        if not (pa.types.is_string(array.type) or pa.types.is_large_string(array.type)):
            return array.to_pandas()
        levels = array.dictionary_encode().to_pandas()
        return levels.cat.reorder_categories(levels.cat.categories.sort_values())
    if scan.kind == "flags" and pa.types.is_boolean(array.type) and not array.null_count:
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    if scan.kind not in ("numbers", "flags") or not (
        pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
    ):
        return None
    values = array.to_numpy(zero_copy_only=False) if array.null_count else np.from_dlpack(array)
    if scan.kind == "flags":
        return values == 1 if ((values == 1) | (values == 0)).all() else None
    # To the command, only an empty cell is missing.
    return None if scan.for_command and np.isnan(values).any() else values
