"""From a file and some formulas to the arguments of a regression. Names and cells stay data throughout."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import thetahat as th
from thetahat.cli.options import ColumnOptions, FileOptions, is_number
from thetahat.cli.sample import Source, cells_of, complete_rows, opened, refuse_misleading_cells, roles_of
from thetahat.data.design.formula import parse
from thetahat.data.tables.formats import read_table
from thetahat.data.tables.table import Column, Table
from thetahat.errors import unknown_name


@dataclass(frozen=True)
class Rows:
    """The complete rows of the columns that are used."""

    table: dict[str, Any]
    keywords: dict[str, Any]
    source: Source
    labels: frozenset[str]
    """The columns that hold text."""

    def covariates(self, assignments: Sequence[str]) -> dict[str, Any]:
        """The values given with `--at`, each read as its column was."""
        values: dict[str, Any] = {}
        spelling = {name.casefold(): name for name in self.table}
        for given, _, text in (map(str.strip, assignment.partition("=")) for assignment in assignments):
            name = given if given in self.table else spelling.get(given.casefold(), given)
            if name not in self.table:
                raise unknown_name("column in --at:", name, self.table)
            is_label = name in self.labels
            if not (is_label or is_number(text)):
                raise th.DataError(f"--at takes a number for {name}, not {text!r}.")
            values[name] = text if is_label else float(text)
        return values


def read_rows(
    file: str, formulas: Sequence[str], options: ColumnOptions, named: Mapping[str, str], reading: FileOptions
) -> Rows:
    """`named` gives further columns of numbers, by role. A row that lacks a needed cell is left out."""
    table = read_table(file, reading, wanted_in(formulas, options, named))
    table.refuse_summary_row()
    return rows_of(table, formulas, options, named, is_whole=True)


def wanted_in(formulas: Sequence[str], options: ColumnOptions, named: Mapping[str, str]) -> tuple[str, ...]:
    """Words that point to the file's header."""
    return (*roles_of(options)[0].values(), *named.values(), *re.findall(r"[^\W\d]\w*", formulas[0]))


def rows_of(
    table: Table, formulas: Sequence[str], options: ColumnOptions, named: Mapping[str, str], *, is_whole: bool = False
) -> Rows:
    """`is_whole` says that the table is not just the top of a streamed file."""
    names, limits = roles_of(options)
    names |= named
    columns = {role: table.column(name) for role, name in names.items()}
    cells, used = cells_of(columns), {role: column.name for role, column in columns.items()}

    header = [column.name for column in table.columns]
    # A column goes by the formula's spelling, which may differ in letter case, as an option's may.
    written = [name for text in formulas for side in parse(text, header, ()) if side for name in side.columns]
    spelling = {table.column(name).name: name for name in written if name not in header}
    header, terms = [spelling.get(name, name) for name in header], {}
    used = {role: spelling.get(name, name) for role, name in used.items()}
    left, right = parse(formulas[0], header, used.values())
    taken = [*used.values(), *(left.columns if left else ())]
    for side in (left, right, *(parse(text, header, taken)[1] for text in formulas[1:])):
        for name in side.columns if side else ():
            if name not in header:
                raise th.DataError(f"Spell the column {table.column(name).name!r} in one way throughout.")
            is_response = side is not None and side is left and name in side.terms
            terms[name] = _response(table.column(name)) if is_response else table.column(name).typed()
            if is_response and is_whole:
                refuse_misleading_cells(columns | {"column": table.column(name)}, cells | {"column": terms[name]})

    # The table keeps the file's order, which is that of the terms in `y ~ .`.
    terms = {name: terms[name] for name in header if name in terms}
    kept = np.ones(len(table.columns[0].array), bool) & complete_rows(cells, terms)
    if not kept.any():
        raise th.DataError(f"{table.name}: every row has an empty cell in a column that is needed.")
    data = {name: _as_written(values[kept]) for name, values in terms.items()}
    for role, values in cells.items():
        data[used[role]] = opened(values, role)[kept]

    keywords: dict[str, Any] = {role: used[role] for role in ("event", "weights", "offset") if role in used}
    keywords["truncation"] = tuple(used.get(role, limits.get(role)) for role in ("truncate_below", "truncate_above"))
    if "lower" in used:
        keywords["censored"] = used["lower"], used["upper"]
    used = {f"formula {name}": name for name in terms if name not in used.values()} | used
    labels = frozenset(name for name, values in data.items() if values.dtype == object)
    return Rows(data, keywords, Source(table.name, used, table.first_row, kept), labels)


def _response(column: Column) -> Any:
    return column.numbers() if column.looks_numeric() else column.flags()


def _as_written(values: Any) -> Any:
    """Whole numbers as integers, so that the level 2 is not named 2.0."""
    is_whole = values.dtype.kind == "f" and ((values == values.round()) & (np.abs(values) < 2**53)).all()
    return values.astype(np.int64) if is_whole else values
