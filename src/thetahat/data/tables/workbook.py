"""The cells of a workbook's sheet, as text that loses nothing."""

import io
import re
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported

from thetahat.data.tables import spelling
from thetahat.data.tables.table import position
from thetahat.errors import DataError

_DOUBTFUL = re.compile(spelling.doubtful("."))


def read_sheet(data: bytes, wanted: str | None, mark: str) -> tuple[str, Iterator[list[str]]]:
    """The title and rows of the `wanted` sheet, or of the only one with data. Numbers get `mark`."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = book.sheet_names
        if wanted is not None:
            titles = [titles[position("sheet", wanted, titles)]]
        sheets = {title: _cells(book, title) for title in titles}
    except CalamineError as error:
        raise DataError(f"It is damaged, too large, or not a workbook: {error}.") from None
    if not sheets:
        raise DataError("It has no sheets.")
    numeric = [
        title
        for title, rows in sheets.items()
        if any(spelling.is_number(_text(cell, mark).strip()) for row in rows for cell in row)
    ]
    if len(numeric) > 1:
        listed = ", ".join(map(repr, numeric))
        raise DataError(f"Several sheets hold numbers: {listed}. Choose one with --sheet.")
    title = (numeric or titles)[0]
    return title, ([_text(cell, mark) for cell in row] for row in sheets[title])


def _cells(book: CalamineWorkbook, title: str) -> list[list[Any]]:
    """The rows, with no cells in those that are empty. A cell that is merged downwards is in each row that it spans."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # An OpenDocument sheet.
        sheet, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [row if row.count("") < len(row) else [] for row in rows]
    for (top, left), (bottom, _) in merged:
        for row in filter(None, rows[top + 1 : bottom + 1]):
            row[left : left + 1] = rows[top][left : left + 1] or row[left : left + 1]
    return rows


def _text(cell: object, mark: str) -> str:
    if not isinstance(cell, float):
        return cell.value if isinstance(cell, CellError) else str(cell)
    text = repr(cell).removesuffix(".0")
    # The number 1.234 is beyond doubt, unlike the text "1.234". A fourth decimal keeps it so.
    return (text + "0" if _DOUBTFUL.match(text) else text).replace(".", mark)
