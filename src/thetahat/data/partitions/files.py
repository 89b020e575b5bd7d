"""Files, cut into pieces that can be read independently and in bounded memory."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, BinaryIO

import pyarrow as pa

from thetahat.data.tables import cells, formats
from thetahat.data.tables.formats import Dialect, naming_file
from thetahat.data.tables.layout import HEAD_ROWS
from thetahat.data.tables.reading import Reading
from thetahat.data.tables.table import Table, position
from thetahat.errors import DataError

BATCH_ROWS = 1 << 19
PIECE_BYTES = 1 << 23
_HEAD_BYTES = 1 << 18
_TO_PARQUET = "Convert it to Parquet, or read it into memory."


@dataclass(frozen=True)
class File:
    name: str
    path: str
    """Absolute, since a worker has a working folder of its own."""
    size: int
    modified: int

    @classmethod
    def named(cls, name: str) -> File:
        with naming_file(name):
            status = os.stat(name)
        return cls(name, os.path.abspath(name), status.st_size, status.st_mtime_ns)

    def refuse_if_changed(self) -> None:
        status = os.stat(self.path)
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise DataError("It has changed since the fit began, so the passes over it would not agree.")


@dataclass(frozen=True)
class Piece(ABC):
    file: File
    reading: Reading
    wanted: tuple[str, ...]
    size: float
    """About how many of the file's bytes it takes up."""

    @abstractmethod
    def tables(self) -> Iterator[tuple[Table, float]]:
        """Its rows, a table at a time, each with its share of the piece."""

    def top(self) -> Table | None:
        """Its first rows, with every column."""
        return next((table for table, _ in self.tables()), None)

    def numbered(self) -> Piece:
        """The same piece with the file's own row numbers, which may be slow to find."""
        return self


@dataclass(frozen=True)
class WholeFile(Piece):
    def tables(self) -> Iterator[tuple[Table, float]]:
        table = formats.read_table(self.file.path, self.reading, self.wanted, self.file.name)
        table.refuse_summary_row()
        yield table, 1.0


@lru_cache(maxsize=64)
def _metadata(file: File) -> Any:
    from pyarrow.parquet import read_metadata

    return read_metadata(file.path)


@dataclass(frozen=True)
class RowGroups(Piece):
    groups: range
    first_row: int
    rows: int

    def tables(self) -> Iterator[tuple[Table, float]]:
        return self._batches(self.wanted, BATCH_ROWS)

    def top(self) -> Table | None:
        return next((table for table, _ in self._batches(None, HEAD_ROWS)), None)

    def _batches(self, wanted: Sequence[str] | None, size: int) -> Iterator[tuple[Table, float]]:
        from pyarrow.parquet import ParquetFile

        # With a buffer, Arrow reads a page at a time and not a whole row group, which may be the whole file.
        with (
            naming_file(self.file.name),
            ParquetFile(self.file.path, metadata=_metadata(self.file), buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            names, first_row = file.schema_arrow.names, self.first_row
            places = range(len(names)) if wanted is None else [position("column", name, names) for name in wanted]
            used = list(dict.fromkeys(names[j] for j in places))
            for batch in file.iter_batches(size, self.groups, used, use_threads=False):
                # Columns that were not read keep their places, since one may be chosen by its position.
                arrays = [pa.chunked_array([batch[n] if n in used else pa.nulls(0)]) for n in names]
                yield Table(self.file.name, names, arrays, first_row, ",", self.reading), len(batch) / self.rows
                first_row += len(batch)
            if first_row != self.first_row + self.rows:
                raise DataError("It holds fewer rows than it says.")


@dataclass(frozen=True)
class Lines(Piece):
    """The lines that begin in a range of bytes."""

    body: int
    start: int
    stop: int
    dialect: Dialect
    marks: dict[str, str | None]

    def tables(self) -> Iterator[tuple[Table, float]]:
        with naming_file(self.file.name), open(self.file.path, "rb") as file:
            stop = self._line_from(file, self.stop)
            start = self._line_from(file, self.start)
            data = formats.as_utf8(file.read(stop - start))
            is_last = stop >= self.file.size
            if not (end := formats.end_of_rows(data) if is_last else len(data)):
                return
            try:
                table = formats.text_table(data, 0, end, self.file.name, self.dialect, self.reading)
            except DataError as error:
                cut = f" A file that is read in pieces cannot have cells that span lines. {_TO_PARQUET}"
                raise DataError(f"{error}{cut * ('do not pair up' in str(error))}") from None
        table.marks = self.marks
        if is_last:
            table.refuse_summary_row()
        yield table, 1.0

    def _line_from(self, file: BinaryIO, offset: int) -> int:
        """Go to the first line that begins at or after an offset."""
        file.seek(offset - (offset > self.body))
        if offset > self.body and len(file.readline(_HEAD_BYTES)) == _HEAD_BYTES:
            raise DataError(f"It has a line of over {_HEAD_BYTES:,} bytes. {_TO_PARQUET}")
        return file.tell()

    def numbered(self) -> Lines:
        with naming_file(self.file.name), open(self.file.path, "rb") as file:
            start, lines = self._line_from(file, self.start), 0
            file.seek(self.body)
            while block := file.read(min(start - file.tell(), PIECE_BYTES)):
                lines += block.count(b"\n")
        return replace(self, dialect=self.dialect._replace(first_row=self.dialect.first_row + lines))


def pieces_of(file: File, reading: Reading, wanted: tuple[str, ...]) -> list[Piece]:
    """The file's contents decide its format, as they do when it is read whole."""
    with naming_file(file.name):
        with open(file.path, "rb") as opened:
            head = opened.read(_HEAD_BYTES)
        if head.startswith(formats.WORKBOOK_SIGNATURES) or reading.sheet is not None:
            return [WholeFile(file, reading, wanted, file.size)]
        if head.startswith(formats.PARQUET_SIGNATURE):
            return list(_row_groups(file, reading, wanted))
        if file.size > PIECE_BYTES:
            return _lines(file, reading, wanted, head)
        is_bare_header = len(head.splitlines()) == 1 and any(
            name.encode() in head for name in wanted if not name.isdecimal()
        )
        return [] if is_bare_header else [WholeFile(file, reading, wanted, file.size)]


def _row_groups(file: File, reading: Reading, wanted: tuple[str, ...]) -> Iterator[Piece]:
    metadata = _metadata(file)
    first, first_row, rows = 0, 1, 0
    for group in range(metadata.num_row_groups):
        rows += metadata.row_group(group).num_rows
        if rows >= BATCH_ROWS or (rows and group == metadata.num_row_groups - 1):
            size = file.size * rows / metadata.num_rows
            yield RowGroups(file, reading, wanted, size, range(first, group + 1), first_row, rows)
            first, first_row, rows = group + 1, first_row + rows, 0


def _lines(file: File, reading: Reading, wanted: tuple[str, ...], head: bytes) -> list[Piece]:
    if b"\0" in head or b"\n" not in head:
        raise DataError(
            "A large file is read in pieces, so it must be Parquet, or text in UTF-8 or Windows-1252 whose "
            "lines end in a line feed. Convert it, or read it into memory."
        )
    head = head[: head.rindex(b"\n") + 1]
    dialect = formats.dialect_of(formats.as_utf8(head), reading, wanted)
    lines = head.splitlines(keepends=True)
    body = sum(map(len, lines[: dialect.lines_above]))
    top = Lines(
        file,
        reading,
        wanted,
        0,
        body,
        body,
        body + sum(map(len, lines[dialect.lines_above :][:HEAD_ROWS])),
        dialect,
        {},
    )
    marks = {}
    if table := top.top():
        marks = {column.name: cells.proven_mark(column.text()) for column in table.columns}
    cuts = [*range(body, file.size, PIECE_BYTES), file.size]
    return [replace(top, size=b - a, start=a, stop=b, marks=marks) for a, b in pairwise(cuts)]
