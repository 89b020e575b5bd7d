"""Hand each file format to its reader."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from thetahat.data.tables import layout
from thetahat.data.tables.reading import Reading
from thetahat.data.tables.spelling import MARKS, PADDING, is_number
from thetahat.data.tables.table import Table
from thetahat.errors import DataError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1"]
_GZIP_SIGNATURE = b"\x1f\x8b"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(file: str, options: Reading, wanted: Collection[str] = (), name: str = "") -> Table:
    """Read `file`, or standard input for "-". Its contents decide the format, not its name."""
    name = name or ("standard input" if file == "-" else file)
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror or error}.") from None
    return table_of(data, name, options, wanted)


def table_of(data: bytes, name: str, options: Reading, wanted: Collection[str] = ()) -> Table:
    """The table in the contents of a file. The `wanted` column names help to find its header."""
    try:
        if data.startswith(_GZIP_SIGNATURE):
            data = gzip.decompress(data)
        if data.startswith(_WORKBOOK_SIGNATURES):
            return _workbook(data, name, options, wanted)
        if options.sheet is not None:
            raise DataError("It is not a workbook, so --sheet does not apply.")
        if data.startswith(b"PAR1"):
            return _parquet(data, name, options)
        return _text(_utf8(data), name, options, wanted)
    except (DataError, OSError, EOFError, UnicodeError, zlib.error, csv.Error, pa.ArrowException) as error:
        raise DataError(f"Cannot read {name}. {error}") from None


def _parquet(data: bytes, name: str, options: Reading) -> Table:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(_arrow_copy(data)).read()
    table.validate(full=True)
    return Table(name, table.column_names, table.columns, 1, ",", options)


def _workbook(data: bytes, name: str, options: Reading, wanted: Collection[str]) -> Table:
    from thetahat.data.tables.workbook import read_sheet

    title, rows = read_sheet(data, options.sheet, MARKS[options.decimal or "point"])
    return _text(_as_csv(rows), f"{name}, sheet {title!r}", options, wanted, separator=";")


def _utf8(data: bytes) -> bytes:
    if data.isascii() and b"\0" not in data[:4]:  # It is UTF-8 already, and a large file need not be copied.
        return data
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("It is not text, a workbook or Parquet.")
    return data.decode(encoding).encode()


def _text(data: bytes, name: str, options: Reading, wanted: Collection[str], separator: str = "") -> Table:
    lines = list(islice(_lines(data), layout.HEAD_ROWS + max(options.header_row or 0, options.first_row or 0, 0)))
    separator = separator or layout.find_separator(lines, decimal_comma=options.decimal == "comma")
    reader = layout.split(lines, separator)
    head = [(row, reader.line_num) for row in reader]
    found = layout.find_layout(layout.trimmed(row for row, _ in head), wanted, options.header_row)
    if options.first_row is not None:
        found = found.starting_at(options.first_row, len(head))

    lines_above = head[found.rows_above - 1][1] if found.rows_above else 0
    if separator == "," and not any(found.names) and options.decimal is None:
        _refuse_if_commas_are_decimal(lines[lines_above:], found.rows_above + 1, wanted)
    start, stop = len("".join(lines[:lines_above]).encode()), len(data)
    while stop > start and data[stop - 1] in b" \t\r\n\x1a":
        stop -= 1
    if start >= stop:
        raise DataError("It has no rows below the header.")
    body, width, first_row = memoryview(data)[start:stop], len(found.names), found.rows_above + 1
    try:
        columns = _columns(body, separator, width)
        # An unclosed quote would swallow the rows after it, so cells that span lines are checked.
        regular = b'"' not in data or len(columns[0]) == data.count(b"\n", start, stop) + 1
    except pa.ArrowInvalid:
        regular = False
    if not regular:
        even = _as_csv(_even_rows(bytes(body), separator, width, first_row))
        columns = _columns(memoryview(even), ";", width, multiline=True)
    return Table(name, found.names, columns, first_row, separator, options)


def _refuse_if_commas_are_decimal(lines: list[str], first_row: int, wanted: Collection[str]) -> None:
    """With no header, the comma in `17,88` or `site 24,51` may lie between two cells or inside one."""
    words = [word for line in lines for word in line.split() if "," in word]
    has_one_cell = all(len(line.split()) < 2 for line in lines)
    if has_one_cell and any(name != "1" for name in wanted):  # Asking for a second column says that there is one.
        return
    if words and all(is_number(word) and word[0] != "," != word[-1] for word in words):
        raise DataError(
            f"In row {first_row}, {words[0]!r} is ambiguous. Pass --decimal comma if it is one number, "
            "or --decimal point if it is two."
        )


def _columns(text: memoryview, separator: str, width: int, *, multiline: bool = False) -> list[pa.ChunkedArray]:
    keys = [str(j) for j in range(width)]
    table = pyarrow.csv.read_csv(
        _arrow_copy(text),
        pyarrow.csv.ReadOptions(column_names=keys),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=multiline),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
    )
    return list(table.columns)


def _even_rows(data: bytes, separator: str, width: int, first_row: int) -> Iterable[list[str]]:
    """The rows at the table's width, which Arrow insists on. Only empty cells may be cut off."""
    number = first_row
    try:
        for row in layout.split(_lines(data), separator, strict=True):
            if any(cell.strip(PADDING) for cell in row[width:]):
                raise DataError(
                    f"In row {number}, {separator.join(row)!r}, there are {len(row)} cells for {width} "
                    f"column{'s' * (width > 1)}. Put quotes around a cell that holds {separator!r}."
                )
            yield row[:width] + [""] * (width - len(row))
            number += 1
    except csv.Error as error:
        raise DataError(f"In row {number}, the quotes do not pair up ({error}).") from None


def _arrow_copy(data: bytes | memoryview) -> pa.BufferReader:
    """Arrow's threads let go of their input late. Were it Python's memory, that could abort the exit."""
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return pa.BufferReader(buffer)


def _lines(data: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows(rows)
    return text.getvalue().encode()
