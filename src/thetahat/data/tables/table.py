"""A table of cells, and its columns as numbers or flags."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from thetahat.data.tables import cells, spelling
from thetahat.data.tables.layout import HEAD_ROWS, folded, tidy
from thetahat.data.tables.reading import Reading
from thetahat.errors import DataError, unknown_name

_TOTAL = re.compile(r"((grand |sub)?totals?|sum):?", re.IGNORECASE)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_MEAN = re.compile(r"(mean|average):?", re.IGNORECASE)


def position(kind: str, wanted: str, names: Sequence[str]) -> int:
    """Where `wanted` is among `names`: exactly, or in any letter case, or as a position from 1."""
    found = [i for i, name in enumerate(names) if name == wanted]
    found = found or [i for i, name in enumerate(names) if folded(name) == folded(wanted)]
    if len(found) > 1:
        positions = " or ".join(str(i + 1) for i in found)
        raise DataError(f"Several {kind}s are named {wanted!r}. Give the position instead: {positions}.")
    if found:
        return found[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise unknown_name(kind, wanted, names)


class Table:
    """Named columns whose cells are not yet interpreted. `first_row` is their first row's number."""

    def __init__(
        self,
        name: str,
        names: Sequence[str],
        arrays: Sequence[pa.ChunkedArray],
        first_row: int,
        separator: str,
        options: Reading,
    ) -> None:
        self.name, self.first_row, self.separator, self.options = name, first_row, separator, options
        self.columns = [Column(self, names[j] or str(j + 1), array) for j, array in enumerate(arrays)]

    def column(self, wanted: str) -> "Column":
        """The column with the name or position `wanted`."""
        return self.columns[position("column", wanted, [column.name for column in self.columns])]

    def only_numeric_column(self, besides: Collection["Column"] = ()) -> "Column":
        """The one column of numbers that has no other use."""
        free = [column for column in self.columns if column not in besides]
        numeric = free if len(free) == 1 else [column for column in free if column.looks_numeric()]
        if len(numeric) == 1:
            return numeric[0]
        if not numeric:
            raise DataError(f"{self.name} has no column of numbers to fit. Name one with --column.")
        listed = ", ".join(repr(column.name) for column in numeric)
        raise DataError(f"{self.name} has several numeric columns: {listed}. Choose one with --column.")

    def typed_columns(self, wanted: Iterable[str] | None = None) -> dict[str, Any]:
        """The `wanted` columns, or all, by name: each as `Column.typed` gives it."""
        if wanted is None:
            wanted = (column.name for column in self.columns)
        return {name: self.column(name).typed() for name in wanted}

    def refuse_summary_row(self) -> None:
        """A spreadsheet's total under the data would pass for an observation."""
        for column in self.columns:
            start = max(len(column.array) - 5, 0)
            for index, cell in enumerate(column.text(start).to_pylist(), start):
                # Among words, "average" is likelier a grade than a summary.
                summary = _TOTAL.fullmatch(cell or "") or (_MEAN.fullmatch(cell or "") and column.looks_numeric())
                if summary and cell not in column.text(0, start).unique().to_pylist():
                    raise column.error(index, f"{cell!r} marks a summary of the data. Delete that row.")


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table. Its empty cells become NaN, and nothing else does."""

    table: Table
    name: str
    array: pa.ChunkedArray

    def numbers(self) -> NDArray[np.float64]:
        """The cells as numbers."""
        try:
            if self._is_typed_number and not self.table.options.missing:
                return cells.spread(cells.typed_numbers, self.array, self.array.is_valid())
            return cells.spread(self._parse, *self._filled())
        except cells.BadCell as bad:
            raise self.error(bad.index, bad.reason) from None

    def flags(self) -> NDArray[np.float64]:
        """The cells as 1 for yes and 0 for no."""
        try:
            return cells.spread(cells.flags, *self._filled())
        except cells.BadCell as bad:
            raise self.error(bad.index, bad.reason) from None

    def labels(self) -> NDArray[Any]:
        """The cells as keys: integers if each is written as one, else text, with None where empty."""
        text, filled = self._filled()
        codes, names = cells.coded(text)
        names, present = [tidy(name) for name in names], cells.mask(filled)
        labels = np.array([*names, None], dtype=object)
        if all(_INTEGER.fullmatch(names[code]) for code in np.unique(codes[present])):
            labels[:-1] = [int(name) if _INTEGER.fullmatch(name) else 0 for name in names]
            labels = labels[:-1].astype(np.int64) if present.all() else labels
        found: NDArray[Any] = labels[np.where(present, codes, -1)]
        return found

    def typed(self) -> NDArray[Any]:
        """The cells as numbers if they look like numbers, and otherwise as labels."""
        return self.numbers() if self.looks_numeric() else self.labels()

    def looks_numeric(self) -> bool:
        """Whether numbers make up a fair part of the first cells that are not empty."""
        text, filled = self._filled(HEAD_ROWS)
        top = text.filter(filled).to_pylist()
        if not top:
            text, filled = self._filled()
            top = text.filter(filled)[:HEAD_ROWS].to_pylist()
        return 3 * sum(map(spelling.is_number, top)) > len(top)

    def text(self, start: int = 0, stop: int | None = None) -> pa.ChunkedArray:
        """The cells from `start` to `stop` as text, without the spaces around them."""
        part = self.array[start:stop]
        if not self._is_scalar:
            part = pa.chunked_array([pa.nulls(len(part), pa.string())])
        return pc.utf8_trim(part.cast(pa.string()), spelling.PADDING)

    def error(self, index: int, reason: str) -> DataError:
        """The error for the cell at `index`."""
        row = self.table.first_row + index
        if index == 0 and spelling.is_label(self.text(0, 1)[0].as_py() or "") and self.array.type == pa.string():
            reason += f" If row {row} holds the column names, pass --header-row {row}."
        return DataError(f"{self.table.name}, row {row}, column {self.name!r}: {reason}")

    @cached_property
    def _is_typed_number(self) -> bool:
        return bool(pa.types.is_integer(self.array.type) or pa.types.is_floating(self.array.type))

    @cached_property
    def _is_scalar(self) -> bool:
        kind = self.array.type
        return not (pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType))

    def _filled(self, stop: int | None = None) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        text = self.text(0, stop)
        filled = pc.and_kleene(text.is_valid(), pc.binary_length(text).cast(pa.bool_()))
        if markers := self.table.options.missing:
            pattern = f"(?i)^({'|'.join(re.escape(marker.strip()) for marker in markers)})$"
            filled = pc.and_not_kleene(filled, pc.match_substring_regex(text, pattern))
        return text, filled

    def _parse(self, text: pa.ChunkedArray) -> NDArray[np.float64]:
        table = self.table
        if self._is_typed_number or table.options.decimal:
            mark = "." if self._is_typed_number else spelling.MARKS[table.options.decimal or "point"]
            return cells.numbers(text, mark, stated=True)
        neighbours = (column.text(0, HEAD_ROWS) for column in table.columns)
        return cells.numbers(text, cells.decimal_mark(text, neighbours, table.separator), stated=False)
