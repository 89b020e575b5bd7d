"""From a file and the column options to the arguments of a fit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

import thetahat as th
from thetahat.cli.options import ColumnOptions, FileOptions, is_number
from thetahat.cli.output import reworded
from thetahat.cli.streaming import connected, is_streamed, stream_sample
from thetahat.data.tables.footer import place_of_total
from thetahat.data.tables.formats import read_table
from thetahat.data.tables.table import Column, Table

if TYPE_CHECKING:
    from thetahat.fitting.compare import Ranking

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

OPEN_ENDS = {"lower": -np.inf, "upper": np.inf, "truncate_below": -np.inf, "truncate_above": np.inf}
"""What an empty cell means in the columns where it does not leave its row out."""
_KNOWN = "fix "


@dataclass(frozen=True)
class Source:
    """Where in a file the rows of a sample came from."""

    name: str
    columns: dict[str, str]
    first_row: int
    kept: Mask

    def row_of(self, index: int) -> int:
        """The file's number for the row at `index` in the sample."""
        return self.first_row + int(self._places[index])

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.kept)

    def with_rows(self, message: str) -> str:
        """A message of the library's, which counts data from 0, with the row numbers of the file."""
        return re.sub(r"\bindex (\d+)\b", lambda found: f"row {self.row_of(int(found[1]))}", message)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Make the library's errors name the file, its columns and its rows."""
        try:
            yield
        except th.DataError as error:
            if error.index is None:
                raise
            raise th.DataError(f"{self._place()}: {self.with_rows(str(error))}") from None

    def counts(self) -> tuple[int, int, int]:
        """How many rows were read, how many of them were left out, and the index of the first that was."""
        return self.kept.size, self.kept.size - int(np.count_nonzero(self.kept)), int(self.kept.argmin())

    def describe(self) -> str:
        """What was read and what was left out, in words."""
        rows, left_out, first = self.counts()
        text = f"Read {self._place()}, rows {self.first_row} to {self.first_row + rows - 1}."
        if left_out:
            how_many = "1 row" if left_out == 1 else f"{left_out:,} rows"
            text += f"\nLeft out {how_many} with an empty cell (first at row {self.first_row + first})."
        return text

    def to_dict(self) -> dict[str, Any]:
        """What was read and what was left out, for JSON."""
        rows, left_out, _ = self.counts()
        place = {"source": self.name, "columns": self.columns, "first_row": self.first_row}
        return place | {"rows_used": rows - left_out, "rows_left_out": left_out}

    def _place(self) -> str:
        noun = "column" if len(self.columns) == 1 else "columns"
        return f"{self.name}, {noun} {', '.join(map(repr, self.columns.values()))}"


@dataclass(frozen=True)
class Sample:
    """The complete rows of a table, as the library takes them."""

    data: Any
    weights: Any
    truncation: tuple[Any, Any] | None
    source: Source
    by: dict[str, Any] | None = None
    """The key columns by name, as `th.fit_groups` takes them."""
    known: dict[str, Any] = field(default_factory=dict)
    """The parameters that are given row by row."""

    @classmethod
    def of(cls, cells: Mapping[str, Any], limits: Mapping[str, float], labels: dict[str, Any], source: Source) -> Self:
        """From the cells of each role, which may be lazy, and the truncation limits that are numbers."""
        data = cells.get("column")
        if "lower" in cells:
            data = th.Censored(cells["lower"], cells["upper"])
        elif "event" in cells:
            data = th.Censored.right(data, event=cells["event"])
        below, above = (cells.get(role, limits.get(role)) for role in ("truncate_below", "truncate_above"))
        truncation = None if below is None and above is None else (below, above)
        known = {role.removeprefix(_KNOWN): values for role, values in cells.items() if role.startswith(_KNOWN)}
        return cls(data, cells.get("weights"), truncation, source, labels or None, known)

    @property
    def label(self) -> str:
        """The name of the values, if one column holds them."""
        return self.source.columns.get("column", "")

    def keywords(self, fixed: Mapping[str, float]) -> dict[str, Any]:
        """What `th.fit`, `th.fit_groups` and `th.compare` take besides the data."""
        known = {**fixed, **self.known}
        return {"weights": self.weights, "truncation": self.truncation, "fixed": known or None, "missing": "drop"}

    def ranking(self, families: Any, criterion: str, kind: str, fixed: Mapping[str, float]) -> "Ranking":
        """`th.compare`, with its remarks in the terms of the file and the command."""
        try:
            ranking = th.compare(self.data, families, criterion, kind=kind, **self.keywords(fixed))
        except th.NoMaximumError as error:
            raise th.NoMaximumError(self.source.with_rows(str(error))) from None
        ranking.skipped = {name: reworded(self.source.with_rows(why)) for name, why in ranking.skipped.items()}
        ranking.note = reworded(ranking.note)
        return ranking

    def write_report(self, result: Any, path: Path | None, **settings: Any) -> None:
        """Write the page for a result from this sample, if one is asked for."""
        if path is not None:
            from thetahat.cli.report import write_report

            write_report(result, path, source=self.source.describe(), label=self.label, **settings)


@contextmanager
def opened_sample(
    file: str,
    options: ColumnOptions | None,
    reading: FileOptions | None,
    by: Sequence[str] = (),
    known: Mapping[str, str] | None = None,
    scheduler: str | None = None,
) -> Iterator[Sample]:
    """The sample, in memory or streamed, for a block in which errors name the rows of the file."""
    options, reading = options or ColumnOptions(), reading or FileOptions()
    if reading.censor_code is not None and options.event is None:
        raise th.DataError("--censor-code needs --event, to name the column that holds it.")
    with connected(scheduler):
        read = stream_sample if is_streamed(file, scheduler) else read_sample
        sample = read(file, options, reading, by, known)
        with sample.source.naming_rows():
            yield sample


def read_sample(
    file: str,
    options: ColumnOptions,
    reading: FileOptions,
    by: Sequence[str] = (),
    known: Mapping[str, str] | None = None,
) -> Sample:
    """Read the columns that `options`, `by` and `known` name. A row that lacks a needed cell is left out."""
    names, limits = roles_of(options, known)
    table = read_table(file, reading, wanted=[*names.values(), *by])
    table.refuse_summary_row()
    columns, keys, used = chosen_columns(table, names, by)
    cells, labels = cells_of(columns), {key.name: key.labels() for key in keys}
    refuse_misleading_cells(columns, cells)

    kept = complete_rows(cells, labels)
    if not kept.any():
        empty = [role for role, values in cells.items() if np.isnan(values).all()]
        needed = ", ".join(repr(used[role]) for role in empty or used if "truncate" not in role)
        raise th.DataError(f"{table.name}: every row has an empty cell in {needed}, so none can be used.")
    if not kept.all():
        cells, labels = ({key: values[kept] for key, values in part.items()} for part in (cells, labels))
    cells |= {role: opened(cells[role], role) for role in cells.keys() & OPEN_ENDS}
    source = Source(table.name, used, table.first_row, kept)
    with source.naming_rows():
        return Sample.of(cells, limits, labels, source)


def roles_of(options: ColumnOptions, known: Mapping[str, str] | None = None) -> tuple[dict[str, str], dict[str, float]]:
    """The columns that the options name, and the truncation limits that they give as numbers, by option."""
    if (options.lower is None) != (options.upper is None):
        raise th.DataError("--lower and --upper go together. Leave a cell empty where an end is open.")
    if options.lower is not None and (options.column is not None or options.event is not None):
        raise th.DataError("--lower and --upper take the place of --column and --event; give one or the other.")
    given = {role: text for role, text in asdict(options).items() if text is not None}
    limits = {role: float(text) for role, text in given.items() if "truncate" in role and is_number(text)}
    names = {role: text for role, text in given.items() if role not in limits}
    return names | {_KNOWN + name: column for name, column in (known or {}).items()}, limits


def chosen_columns(
    table: Table, names: Mapping[str, str], by: Sequence[str]
) -> tuple[dict[str, Column], list[Column], dict[str, str]]:
    """The column for each role, the key columns, and the names of them all."""
    columns, keys = {role: table.column(name) for role, name in names.items()}, [table.column(name) for name in by]
    if "column" not in columns and "lower" not in columns:
        columns = {"column": table.only_numeric_column(besides=[*columns.values(), *keys])} | columns
    used = {role: column.name for role, column in columns.items()} | {f"by {key.name}": key.name for key in keys}
    return columns, keys, used


def cells_of(columns: Mapping[str, Column]) -> dict[str, Floats]:
    return {role: column.flags() if role == "event" else column.numbers() for role, column in columns.items()}


def opened(cells: Floats, role: str, other_end: Floats | float = 0.0) -> Floats:
    """An empty end is open, but an interval with two is missing."""
    return np.where(np.isnan(cells) & ~np.isnan(other_end), OPEN_ENDS.get(role, np.nan), cells)


def complete_rows(cells: Mapping[str, Floats], others: Mapping[str, Any]) -> Mask:
    """Which rows have every cell that they need, by role and among some other columns of numbers or labels."""
    empty = [np.isnan(values) for role, values in cells.items() if role not in OPEN_ENDS]
    empty += [
        np.equal(values, np.array(None)) if values.dtype == object else values != values for values in others.values()
    ]
    if "lower" in cells:
        empty.append(np.isnan(cells["lower"]) & np.isnan(cells["upper"]))
    kept: Mask = ~np.logical_or.reduce(empty)
    return kept


def refuse_misleading_cells(columns: Mapping[str, Column], cells: Mapping[str, Floats]) -> None:
    """These read well one by one, but not beside the rest of their column."""
    for role in sorted(cells.keys() & {"column", "weights"}):
        if (index := place_of_total(cells[role])) is not None:
            raise columns[role].error(index, "This is the sum of the numbers above it. Delete the row of totals.")
    if "event" in cells and (cells["event"] == 1).any() != (cells["event"] == 0).any():
        unmarked = np.isnan(cells["event"]) & ~np.isnan(cells["column"])
        if unmarked.any():
            reason = "The cell is empty, and all the other flags are alike, so it may mean their opposite. Fill it in."
            raise columns["event"].error(int(unmarked.argmax()), reason)
