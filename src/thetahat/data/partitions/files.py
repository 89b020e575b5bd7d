"""Files, cut into pieces that can be read independently and in bounded memory."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from typing import Any, BinaryIO, ClassVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from thetahat.data.tables import formats
from thetahat.data.tables.layout import HEAD_ROWS, folded
from thetahat.data.tables.reading import Reading
from thetahat.data.tables.spelling import is_number
from thetahat.data.tables.table import Column, Table, position
from thetahat.errors import DataError

BATCH_ROWS, _TOP_ROWS = 1 << 19, 1 << 14
PIECE_BYTES = 1 << 23
_OPENING, _LONGEST_ROW = 1 << 16, 1 << 20
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_TO_PARQUET = "Convert it to Parquet, or read it into memory."

Read = Callable[[Table], list[Any]]
"""From a table to the columns that are wanted of it. The table is spent afterwards."""


@dataclass(frozen=True)
class File:
    name: str
    path: str
    """Absolute, since a worker has a working folder of its own."""
    size: int
    modified: int
    folder_columns: tuple[tuple[str, pa.Scalar], ...]
    """The columns whose one value is given by a folder, as in `year=2024/part-0.parquet`."""

    @classmethod
    def all_named(cls, names: Sequence[str]) -> Iterator[File]:
        for name, columns in zip(names, _folder_columns(names), strict=True):
            with _naming(name):
                status = os.stat(name)
            yield cls(name, os.path.abspath(name), status.st_size, status.st_mtime_ns, columns)

    def completed(self, table: Table, rows: int) -> Table:
        """The table with the columns of the folders, unless it has its own of those names."""
        own = [column.name for column in table.columns]
        for name, value in self.folder_columns:
            if name not in own:
                table.columns.append(Column(table, name, pa.chunked_array([pa.repeat(value, rows)])))
        return table

    def refuse_if_changed(self) -> None:
        with _naming(self.name):
            status = os.stat(self.path)
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise DataError(f"{self.name} has changed since it was first read, so the passes would not agree.")


def _folder_columns(names: Sequence[str]) -> list[tuple[tuple[str, pa.Scalar], ...]]:
    """Each file's folders of the form key=value, as Hive, Spark and pandas write them. A key has one type in all."""
    pairs = ([part.split("=", 1) for part in PurePath(name).parent.parts if "=" in part] for name in names)
    folders = [{unquote(key): unquote(value) for key, value in each} for each in pairs]
    columns = {}
    for key in (key for key in folders[0] if all(key in each for each in folders)):
        texts = [None if each[key] == _NO_VALUE else each[key] for each in folders]
        is_whole = all(text is None or re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts)
        columns[key] = pa.array(texts, pa.string()).cast(pa.int64() if is_whole else pa.string())
    return [tuple((key, values[i]) for key, values in columns.items()) for i in range(len(names))]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise DataError(f"Cannot read {name}: {reason.strip().rstrip('.')}.") from None


@dataclass(frozen=True)
class Piece(ABC):
    file: File
    reading: Reading
    wanted: tuple[str, ...]
    size: float
    """About how many of the file's bytes it takes up."""
    is_text: ClassVar[bool] = True

    @abstractmethod
    def batches(self, read: Read) -> Iterator[tuple[list[Any], float]]:
        """The columns of some rows at a time, each with its share of the piece."""

    @abstractmethod
    def top(self) -> Table:
        """The first rows, with every column."""

    def first_row(self) -> int:
        """The file's own number for the piece's first row, which may be slow to find."""
        return self.top().first_row


@dataclass(frozen=True)
class WholeFile(Piece):
    def top(self) -> Table:
        table = formats.read_table(self.file.path, self.reading, self.wanted, self.file.name)
        return self.file.completed(table, _length(table))

    def batches(self, read: Read) -> Iterator[tuple[list[Any], float]]:
        table = self.top()
        table.refuse_summary_row()
        yield read(table), 1.0


@lru_cache(maxsize=16)
def _metadata(file: File) -> Any:
    from pyarrow.parquet import read_metadata

    with _naming(file.name):
        return read_metadata(file.path)


@dataclass(frozen=True)
class RowGroups(Piece):
    groups: range
    rows: range
    is_text: ClassVar[bool] = False

    def batches(self, read: Read) -> Iterator[tuple[list[Any], float]]:
        for table, rows in self._tables(self.wanted, BATCH_ROWS // (1 + len(self.wanted) // 4)):
            yield read(table), rows / len(self.rows)

    def top(self) -> Table:
        return next(self._tables(None, _TOP_ROWS))[0]

    def first_row(self) -> int:
        return self.rows.start

    def _tables(self, wanted: Sequence[str] | None, size: int) -> Iterator[tuple[Table, int]]:
        from pyarrow.parquet import ParquetFile

        # With a buffer, Arrow reads a page at a time and not a whole row group, which may be the whole file.
        options = {"buffer_size": 1 << 16, "pre_buffer": False, "page_checksum_verification": True}
        with _naming(self.file.name), ParquetFile(self.file.path, metadata=_metadata(self.file), **options) as file:
            names, first_row = file.schema_arrow.names, self.rows.start
            known = [*names, *(name for name, _ in self.file.folder_columns if name not in names)]
            chosen = names if wanted is None else [known[position("column", name, known)] for name in wanted]
            used, unread = [name for name in names if name in chosen], pa.chunked_array([pa.nulls(0)])
            for batch in file.iter_batches(size, self.groups, used, use_threads=False):
                # Columns that were not read keep their places, since one may be chosen by its position.
                arrays = [pa.chunked_array([batch[name]]) if name in used else unread for name in names]
                table = Table(self.file.name, names, arrays, first_row, ",", self.reading)
                yield self.file.completed(table, len(batch)), len(batch)
                first_row += len(batch)
        if first_row != self.rows.stop:
            raise DataError(f"Cannot read {self.file.name}: it holds fewer rows than it says.")


@dataclass(frozen=True)
class Lines(Piece):
    """Whole lines of a text file.

    The reader judges a file's separator, header and decimal mark by its head. So it is given the head
    and then these lines, and comes to the same judgement for every piece as for the whole file.
    """

    head: int
    """The length of the head in bytes."""
    span: range

    def _bytes(self, span: range) -> bytes:
        with _naming(self.file.name), open(self.file.path, "rb") as file:
            file.seek(span.start)
            return file.read(len(span))

    def _table(self, data: bytes) -> Table:
        table = formats.table_of(data, self.file.name, self.reading, self.wanted)
        return self.file.completed(table, _length(table))

    def top(self) -> Table:
        return self._table(self._bytes(range(self.head)) + self._bytes(self.span))

    def batches(self, read: Read) -> Iterator[tuple[list[Any], float]]:
        head, is_last = self._bytes(range(self.head)), self.span.stop == self.file.size
        top = self._table(head)
        above, expected = _length(top), read(top)
        # A row of the head also ends the piece, so that its own last rows are not taken for the end of the file.
        closing = b"" if is_last else head[head.rindex(b"\n", 0, -1) + 1 :]
        try:
            table = self._table(head + self._bytes(self.span) + closing)
            if is_last:
                table.refuse_summary_row()
            rows, columns = _length(table), read(table)
        except DataError as error:
            raise DataError(self._reworded(str(error), top.first_row + above)) from None
        if not all(_agree(column[:above], alone) for column, alone in zip(columns, expected, strict=True)):
            raise DataError(
                f"{self.file.name} spells its numbers in one way at the top and in another below row "
                f"{self.first_row()}. Pass --decimal point or --decimal comma."
            )
        own = slice(above * (self.span.start > self.head), rows - bool(closing))
        yield [column[own] for column in columns], 1.0

    def _lines_skipped(self) -> int:
        """How many rows lie between the head and the piece."""
        cuts = range(self.head, self.span.start, PIECE_BYTES)
        return sum(self._bytes(range(cut, min(cut + PIECE_BYTES, self.span.start))).count(b"\n") for cut in cuts)

    def first_row(self) -> int:
        top = self._table(self._bytes(range(self.head)))
        return top.first_row + (_length(top) + self._lines_skipped() if self.span.start > self.head else 0)

    def _reworded(self, message: str, below_head: int) -> str:
        """A message with the row numbers of the file."""
        skipped = self._lines_skipped()
        message = re.sub(r"(?<=\brow )\d+", lambda n: str(int(n[0]) + skipped * (int(n[0]) >= below_head)), message)
        if "do not pair up" in message:
            message += f" If a cell spans lines there, the file cannot be read in pieces. {_TO_PARQUET}"
        return re.sub(r"The column has ([\d,]+) such", r"The column has at least \1 such", message)


def _length(table: Table) -> int:
    return len(table.columns[0].array)


def _agree(first: Any, second: Any) -> bool:
    """Whether two readings of the same cells give the same numbers."""
    both_numbers = all(isinstance(column, np.ndarray) and column.dtype == float for column in (first, second))
    return not both_numbers or np.array_equal(first, second, equal_nan=True)


def pieces_of(file: File, reading: Reading, wanted: tuple[str, ...]) -> Iterator[Piece]:
    """The file's contents decide its format, as they do when it is read whole."""
    with _naming(file.name), open(file.path, "rb") as opened:
        opening = opened.read(_OPENING)
        if opening.startswith(_WORKBOOKS) or reading.sheet is not None:
            yield WholeFile(file, reading, wanted, file.size)
        elif opening.startswith(_PARQUET):
            yield from _row_groups(file, reading, wanted)
        elif file.size > PIECE_BYTES and _is_lines(opening):
            yield from _lines(file, reading, wanted, opened)
        elif file.size > 8 * PIECE_BYTES:
            raise DataError(
                f"Cannot read {file.name} in pieces: it must be Parquet, or uncompressed text in UTF-8 or "
                f"Windows-1252 whose lines end in a line feed. {_TO_PARQUET}"
            )
        elif not _is_bare_header(opening, wanted):
            yield WholeFile(file, reading, wanted, file.size)


def _is_lines(opening: bytes) -> bool:
    return b"\n" in opening and b"\0" not in opening


def can_be_cut(name: str) -> bool:
    """Whether a file is of a kind that can be read in pieces."""
    with _naming(name), open(name, "rb") as opened:
        opening = opened.read(_OPENING)
    return opening.startswith(_PARQUET) or _is_lines(opening)


def _is_bare_header(text: bytes, wanted: tuple[str, ...]) -> bool:
    """Whether a text is an empty partition, as writers of data sets leave them."""
    if len(lines := text.strip().splitlines()) != 1 or b"\0" in text:
        return False
    cells = re.split(r"[,;|\t]", lines[0].decode(errors="replace").replace('"', ""))
    named = [folded(name) for name in wanted if not name.isdecimal()]
    return not any(map(is_number, cells)) and (not named or any(folded(cell) in named for cell in cells))


def _row_groups(file: File, reading: Reading, wanted: tuple[str, ...]) -> Iterator[Piece]:
    metadata = _metadata(file)
    first, first_row, rows = 0, 1, 0
    for group in range(metadata.num_row_groups):
        rows += metadata.row_group(group).num_rows
        if rows >= BATCH_ROWS or (rows and group == metadata.num_row_groups - 1):
            size = file.size * rows / metadata.num_rows
            yield RowGroups(file, reading, wanted, size, range(first, group + 1), range(first_row, first_row + rows))
            first, first_row, rows = group + 1, first_row + rows, 0


def _lines(file: File, reading: Reading, wanted: tuple[str, ...], opened: BinaryIO) -> Iterator[Piece]:
    def next_line() -> bytes:
        if len(line := opened.readline(_LONGEST_ROW)) == _LONGEST_ROW:
            raise DataError(f"Cannot read {file.name} in pieces: a line is over {_LONGEST_ROW:,} bytes. {_TO_PARQUET}")
        return line

    opened.seek(0)
    lines = list(islice(iter(next_line, b""), HEAD_ROWS + max(reading.header_row or 0, 0)))
    quotes = sum(line.count(b'"') for line in lines)
    # The head ends on a row that is one line, and not an empty one.
    for line in islice(iter(next_line, b""), 100 * HEAD_ROWS):
        quotes += (own := line.count(b'"'))
        if re.search(rb"\d", line) and not own % 2 and not quotes % 2:
            break
        lines.append(line)
    spanning, head = any(line.count(b'"') % 2 for line in lines), opened.tell()
    start = head
    while True:
        # Only where cells span lines must all the text be read, to cut it outside their quotes.
        quotes = opened.read(PIECE_BYTES).count(b'"') if spanning else 0
        opened.seek(min(start + PIECE_BYTES, file.size))
        while (line := next_line()) and spanning and opened.tell() < start + PIECE_BYTES + _LONGEST_ROW:
            if not (quotes := quotes + line.count(b'"')) % 2:
                break
        # A short end joins the last piece, where a summary row is looked for.
        stop = file.size if file.size - opened.tell() < PIECE_BYTES // 8 else opened.tell()
        yield Lines(file, reading, wanted, stop - start, head, range(start, stop))
        if (start := stop) == file.size:
            return
