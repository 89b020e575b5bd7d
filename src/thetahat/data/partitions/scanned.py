"""The columns of a scan, read piece by piece on this machine's cores or on a cluster."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from thetahat.data.partitions.files import File, Piece, RowGroups, pieces_of
from thetahat.data.partitions.scan import Scan
from thetahat.data.partitions.source import Outcome, Source, Work
from thetahat.data.tables.formats import naming_file
from thetahat.data.tables.table import Column, Table
from thetahat.engines.cluster import Shipped, run_alone, spread_widely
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
        named = tuple(name for scan in scans for name in _names(scan))
        with _advice_for(first):
            if not all(map(_names, scans)):
                top = top_of(first, named)
                only = top.only_numeric_column(besides=[top.column(name) for name in named]).name
                scans, named = [scan if _names(scan) else scan[only] for scan in scans], (*named, only)
            files = map(File.named, first.files)
            return cls(scans, [piece for file in files for piece in pieces_of(file, first.reading, named)])

    def __len__(self) -> int:
        return len(self.pieces)

    def some(self, chosen: Sequence[int]) -> ScanSource:
        return replace(self, pieces=[self.pieces[i] for i in chosen])

    def _on_piece(self, work: Work[Outcome]) -> partial[list[Outcome]]:
        return partial(_on_piece, work, self.scans, sum(piece.size for piece in self.pieces))

    def map(self, work: Work[Outcome]) -> Iterator[Outcome]:
        for outcomes in tracked(spread_widely(self._on_piece(work), self.pieces), len(self), "Reading"):
            yield from outcomes

    def delayed(self, work: Work[Any]) -> list[Any]:
        import dask

        shipped = Shipped(self._on_piece(work))
        return [dask.delayed(partial(run_alone, shipped, piece), pure=False)() for piece in self.pieces]


def _names(scan: Scan) -> tuple[str, ...]:
    return scan.columns if scan.column is None else (scan.column,)


def top_of(scan: Scan, wanted: tuple[str, ...] = ()) -> Table:
    """The first rows, with every column."""
    with _advice_for(scan):
        for name in scan.files:
            for piece in pieces_of(File.named(name), scan.reading, wanted)[:1]:
                if table := piece.top():
                    return table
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


def _on_piece(work: Work[Outcome], scans: list[Scan], whole: float, piece: Piece) -> list[Outcome]:
    with _advice_for(scans[0]):
        with naming_file(piece.file.name):
            piece.file.refuse_if_changed()
        try:
            return list(_outcomes(work, scans, whole, piece))
        except DataError:
            if (numbered := piece.numbered()) is piece:
                raise
            return list(_outcomes(work, scans, whole, numbered))


def _outcomes(work: Work[Outcome], scans: list[Scan], whole: float, piece: Piece) -> Iterator[Outcome]:
    for table, share in piece.tables():
        columns = [_read(scan, table, typed=isinstance(piece, RowGroups)) for scan in scans]
        try:
            yield work(columns, share * piece.size / whole)
        except DataError as error:
            message, first = str(error), table.first_row
            if error.index is not None:
                message = re.sub(rf"\bindex {error.index}\b", f"row {first + error.index}", message)
            raise DataError(f"{table.name}, rows {first} to {first + len(columns[0]) - 1}: {message}") from None


def _read(scan: Scan, table: Table, typed: bool) -> Any:
    with naming_file(table.name):
        columns = {name: table.column(name) for name in _names(scan)}
    if scan.column is None:
        import pandas as pd

        return pd.DataFrame({name: _natural(column, typed) for name, column in columns.items()})
    column = columns[scan.column]
    if scan.kind == "labels":
        return column.array.to_pandas() if typed else column.labels()
    return column.flags() if scan.kind == "flags" else column.numbers(allow_nan=not scan.for_command)


def _natural(column: Column, typed: bool) -> Any:
    """A column of a table for formulas, where whole numbers may be levels."""
    if typed:
        return column.array.to_pandas()
    values = column.numbers() if column.looks_numeric() else column.labels()
    is_whole = values.dtype == float and np.all((np.floor(values) == values) & (abs(values) < 2.0**53))
    return values.astype(np.int64) if is_whole else values
