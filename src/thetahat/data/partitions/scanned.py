"""The columns of a scan, read piece by piece on this machine's cores or on a cluster."""

from __future__ import annotations

import re
from collections.abc import Iterator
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
    r"--missing ": "th.scan missing=",
    r"--header-row": "header_row=",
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
            files = map(File.named, first.files)
            return cls(scans, [piece for file in files for piece in pieces_of(file, first.reading, named)])

    def _on_piece(self, work: Work[Outcome]) -> partial[list[Outcome]]:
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
        for name in scan.files:
            for piece in pieces_of(File.named(name), scan.reading, wanted):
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
    if scan.kind == "flags":
        return column.flags()
    if scan.kind == "text":
        return np.array([label if label is None else str(label) for label in column.labels().tolist()], object)
    if scan.kind != "numbers":
        if is_text or scan.for_command:
            return column.labels() if scan.kind == "labels" else column.typed()
        return column.array.to_pandas()
    array = column.array
    if is_text or not pa.types.is_floating(array.type) or scan.reading.missing:
        return column.numbers()
    if array.null_count:
        return column.numbers() if scan.for_command else array.to_numpy()
    values = np.from_dlpack(array.chunk(0))
    return column.numbers() if scan.for_command and np.isnan(values).any() else values
