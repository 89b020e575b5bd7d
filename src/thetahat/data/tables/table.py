"""A table of cells, and its columns as numbers or flags."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from thetahat.data.tables import cells, footer, spelling
from thetahat.data.tables.layout import HEAD_ROWS, folded, tidy
from thetahat.data.tables.reading import Reading
from thetahat.errors import DataError, unknown_name

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_MARKS_CENSORING = re.compile(r"(is |right.)?(censor(ed|ing)?|suspen(ded|sion))\W*")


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
        if len(numeric[0].array) == 1 and numeric[0].name == "1":
            raise DataError(
                f"{self.name} has one row, with several numeric columns. Put each value in a row of its own."
            )
        listed = ", ".join(repr(column.name) for column in numeric)
        raise DataError(f"{self.name} has several numeric columns: {listed}. Choose one with --column.")

    def typed_columns(self, wanted: Iterable[str] | None = None) -> dict[str, Any]:
        """The `wanted` columns, or all, by name: each as `Column.typed` gives it."""
        if wanted is None:
            wanted = (column.name for column in self.columns)
        return {name: self.column(name).typed() for name in wanted}

    def refuse_summary_row(self) -> None:
        """A spreadsheet's total under the data would pass for an observation."""
        start = max(len(self.columns[0].array) - footer.LAST_ROWS - 1, 0)
        rows = zip(*(column.text(start).to_pylist() for column in self.columns), strict=True)
        for index, (previous, row) in enumerate(pairwise(rows), start + 1):
            if (place := footer.summary_label(row, index, previous)) is not None:
                column, label = self.columns[place], row[place]
                if label not in column.text(0, start + 1).unique().to_pylist():
                    raise column.error(index, f"{label!r} marks a summary of the data. Delete that row.")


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
            raise self._refusal(bad) from None

    def flags(self) -> NDArray[np.float64]:
        """The cells as 1 for yes and 0 for no."""
        censor_code = self.table.options.censor_code
        if censor_code is None and _MARKS_CENSORING.fullmatch(folded(self.name)):
            raise DataError(
                f"{self.table.name}, column {self.name!r}: 1 or yes would mean that the event was seen, but the name "
                "suggests the reverse. Say what marks a censored row: --censor-code 1, for one, or --censor-code 0."
            )
        try:
            return cells.spread(partial(cells.flags, censor_code=censor_code), *self._filled())
        except cells.BadCell as bad:
            raise self._refusal(bad) from None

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
        return DataError(f"{self.table.name}, row {self.table.first_row + index}, column {self.name!r}: {reason}")

    def _refusal(self, bad: cells.BadCell) -> DataError:
        reason, row = bad.reason, self.table.first_row
        if bad.count > 1:
            reason += f" The column has {bad.count:,} such cells."
        elif bad.index == 0 and self.array.type == pa.string() and "--missing" in reason:
            reason += f" If row {row} holds units, pass --first-row {row + 1}; if the names, --header-row {row}."
        return self.error(bad.index, reason)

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
