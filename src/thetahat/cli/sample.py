"""From a file and the column options to the arguments of a fit."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import thetahat as th
from thetahat.cli.options import ColumnOptions, FileOptions
from thetahat.data.tables.formats import read_table
from thetahat.data.tables.table import Column, Table

Floats = NDArray[np.float64]
Limit = Floats | float | None


@dataclass(frozen=True)
class Source:
    """Where in a file the rows of a sample came from."""

    name: str
    columns: dict[str, str]
    first_row: int
    kept: NDArray[np.bool_]

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Reword the library's errors, which count data from 0, with the row numbers of the file."""
        try:
            yield
        except th.DataError as error:
            if error.index is None:
                raise
            row = self.first_row + np.flatnonzero(self.kept)[error.index]
            message = re.sub(rf"\bindex {error.index}\b", f"row {row}", str(error))
            raise th.DataError(f"{self._place()}: {message}") from None

    def describe(self) -> str:
        """What was read and what was left out, in words."""
        used, last_row = self._used(), self.first_row + self.kept.size - 1
        text = f"Read {self._place()}, rows {self.first_row} to {last_row}."
        if left_out := self.kept.size - used:
            rows = "1 row" if left_out == 1 else f"{left_out:,} rows"
            text += f"\nLeft out {rows} with an empty cell (first at row {self.first_row + self.kept.argmin()})."
        return text

    def to_dict(self) -> dict[str, Any]:
        """What was read and what was left out, for JSON."""
        used = self._used()
        return {
            "source": self.name,
            "columns": self.columns,
            "first_row": self.first_row,
            "rows_used": used,
            "rows_left_out": self.kept.size - used,
        }

    def _used(self) -> int:
        return int(np.count_nonzero(self.kept))

    def _place(self) -> str:
        noun = "column" if len(self.columns) == 1 else "columns"
        return f"{self.name}, {noun} {', '.join(map(repr, self.columns.values()))}"


@dataclass(frozen=True)
class Sample:
    """The complete rows of a table, as the library takes them."""

    data: Floats | th.Censored
    weights: Floats | None
    truncation: tuple[Limit, Limit] | None
    source: Source
    by: dict[str, Any] | None = None
    """The key columns by name, as `th.fit_groups` takes them."""


def read_sample(file: str, options: ColumnOptions, reading: FileOptions, by: Sequence[str] = ()) -> Sample:
    """Read the columns that `options` and `by` name. A row that lacks a needed cell is left out and counted."""
    _check_roles(options)
    given = {role: text for role, text in asdict(options).items() if text is not None}
    limits = {role: float(text) for role, text in given.items() if "truncate" in role and _is_float(text)}
    names = {role: text for role, text in given.items() if role not in limits}
    table = read_table(file, reading, wanted=[*names.values(), *by])
    table.refuse_summary_row()
    columns = {role: table.column(name) for role, name in names.items()}
    keys = [table.column(name) for name in by]
    if "column" not in columns and "lower" not in columns:
        columns = {"column": table.only_numeric_column(besides=[*columns.values(), *keys])} | columns
    cells = {role: col.flags() if role == "event" else col.numbers() for role, col in columns.items()}

    labels = {key.name: key.labels() for key in keys}
    kept = _complete_rows(cells, columns, table)
    for values in labels.values():
        kept &= np.not_equal(values, np.array(None)) if values.dtype == object else True
    if not kept.all():
        cells = {role: values[kept] for role, values in cells.items()}
    for role in cells.keys() & _OPEN_ENDS:
        cells[role] = np.where(np.isnan(cells[role]), _OPEN_ENDS[role], cells[role])

    source = Source(table.name, {role: col.name for role, col in columns.items()}, table.first_row, kept)
    with source.naming_rows():
        data = _observations(cells)
    below, above = (cells.get(role, limits.get(role)) for role in ("truncate_below", "truncate_above"))
    truncation = None if below is None and above is None else (below, above)
    return Sample(data, cells.get("weights"), truncation, source, {k: v[kept] for k, v in labels.items()} or None)


_OPEN_ENDS = {"lower": -np.inf, "upper": np.inf, "truncate_below": -np.inf, "truncate_above": np.inf}


def _check_roles(options: ColumnOptions) -> None:
    if (options.lower is None) != (options.upper is None):
        raise th.DataError("--lower and --upper go together. Leave a cell empty where an end is open.")
    if options.lower is not None and (options.column is not None or options.event is not None):
        raise th.DataError("--lower and --upper take the place of --column and --event; give one or the other.")


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _complete_rows(cells: dict[str, Floats], columns: dict[str, Column], table: Table) -> NDArray[np.bool_]:
    empty = [np.isnan(values) for role, values in cells.items() if role not in _OPEN_ENDS]
    if "lower" in cells:
        empty.append(np.isnan(cells["lower"]) & np.isnan(cells["upper"]))
    kept: NDArray[np.bool_] = ~np.logical_or.reduce(empty)
    if not kept.any():
        needed = ", ".join(repr(columns[role].name) for role in cells if "truncate" not in role)
        raise th.DataError(f"{table.name}: every row has an empty cell in {needed}, so none can be used.")
    return kept


def _observations(cells: dict[str, Floats]) -> Floats | th.Censored:
    if "lower" in cells:
        return th.Censored(cells["lower"], cells["upper"])
    if "event" in cells:
        return th.Censored.right(cells["column"], event=cells["event"] == 1)
    return cells["column"]
