"""A table of results as a CSV, TSV, JSON, Parquet or .xlsx file, in which text stays text."""

import csv
import io
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from thetahat.errors import DataError
from thetahat.report.writing import Place, as_json, whole_file

Columns = dict[str, list[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(path: Place, columns: Mapping[str, Any]) -> None:
    """Write columns of equal length, by name, in the format that the suffix of `path` names."""
    write = _WRITERS[table_format(path)]
    plain = {
        name: cells.tolist() if isinstance(cells, np.ndarray) else [_plain(cell) for cell in cells]
        for name, cells in columns.items()
    }
    with whole_file(path) as file:
        write(file, plain)


def table_format(path: Place) -> str:
    """The suffix of `path`, if a table can be written in that format."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise DataError(f"Cannot tell a format from the name {str(path)!r}. End it with one of {', '.join(_WRITERS)}.")
    return suffix


def as_records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A dict for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell


def _rows(columns: Columns) -> Iterator[tuple[Any, ...]]:
    return chain([tuple(columns)], zip(*columns.values(), strict=True))


def _inert(cell: Any) -> Any:
    """A cell of delimited text. A spreadsheet would run text such as =A1, so that gets an apostrophe."""
    if isinstance(cell, str):
        return "'" + cell if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
    return None if cell != cell else cell


def _delimited(file: BinaryIO, columns: Columns, delimiter: str) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    csv.writer(text, delimiter=delimiter).writerows(map(_inert, row) for row in _rows(columns))
    text.detach()


def _json(file: BinaryIO, columns: Columns) -> None:
    file.write(as_json(as_records(columns)).encode())


def _parquet(file: BinaryIO, columns: Columns) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    arrays = {name: pa.array(cells, from_pandas=True) for name, cells in columns.items()}  # NaN becomes null.
    pyarrow.parquet.write_table(pa.table(arrays), file)


def _workbook(file: BinaryIO, columns: Columns) -> None:
    from xlsxwriter import Workbook

    longest = max((len(cell) for row in _rows(columns) for cell in row if isinstance(cell, str)), default=0)
    rows = max(map(len, columns.values()), default=0)
    if rows >= _SHEET_ROWS or len(columns) > _SHEET_COLUMNS or longest > _CELL_CHARACTERS:
        raise DataError("The results are too large for a sheet of a workbook. Write .csv or .parquet instead.")
    with Workbook(file, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet("results"), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 16)
        for i, row in enumerate(_rows(columns)):
            for j, cell in enumerate(row):
                if isinstance(cell, bool):
                    sheet.write_boolean(i, j, cell)
                # A sheet keeps 15 digits, which would change a long serial number.
                elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 1e15):
                    sheet.write_number(i, j, cell)
                elif cell is not None and cell == cell:
                    _write_text(sheet, i, j, str(cell), None if i else bold)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own markup.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text, style)


_WRITERS: dict[str, Callable[[BinaryIO, Columns], None]] = {
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
    ".json": _json,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
