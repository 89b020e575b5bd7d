"""The options that commands share."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

import thetahat as th
from thetahat.data.tables.reading import Reading

RESULT = Group("The fit", sort_key=1)
_COLUMNS = Group("Columns, by name or by position from 1", sort_key=2)
_READING = Group("Reading the file", sort_key=3)

File = Annotated[
    str,
    Parameter(help="A CSV, TSV, text, .xlsx or Parquet file, or - for standard input."),
]
Json = Annotated[
    bool, Parameter(name="--json", group=RESULT, show_default=False, help="Print the result as strict JSON.")
]
Fix = Annotated[
    tuple[str, ...],
    Parameter(group=RESULT, show_default=False, help="Hold a parameter, as name=value. Repeatable."),
]


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class FileOptions(Reading):
    """How to read a file, where the file alone does not say."""

    sheet: Annotated[str | None, Parameter(help="The sheet of a workbook, by name or position.")] = None
    header_row: Annotated[int | None, Parameter(help="The row that holds the column names, or 0 if none does.")] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        Parameter(help="The decimal mark. It settles numbers such as 1,234."),
    ] = None
    missing: Annotated[
        tuple[str, ...],
        Parameter(show_default=False, help="Text that stands for an empty cell, such as NA. Repeatable."),
    ] = ()


@Parameter(name="*", group=_COLUMNS)
@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Which columns hold the sample."""

    column: Annotated[str | None, Parameter(help="The values. Not needed when one numeric column is left over.")] = None
    event: Annotated[
        str | None,
        Parameter(help="1, yes or true where the event was seen; 0, no or false where it is yet to come."),
    ] = None
    lower: Annotated[str | None, Parameter(help="Lower ends of intervals. An empty cell is open.")] = None
    upper: Annotated[str | None, Parameter(help="Upper ends of intervals. An empty cell is open.")] = None
    weights: Annotated[str | None, Parameter(help="How many times each row was observed.")] = None
    truncate_below: Annotated[
        str | None, Parameter(help="A number or a column name: smaller values could not be recorded.")
    ] = None
    truncate_above: Annotated[
        str | None, Parameter(help="A number or a column name: larger values could not be recorded.")
    ] = None


def fixed_parameters(assignments: tuple[str, ...]) -> dict[str, float]:
    """The values given with `--fix`, by parameter name.

    >>> fixed_parameters(("shape=2", "loc = -0.5"))
    {'shape': 2.0, 'loc': -0.5}
    """
    fixed = {}
    for assignment in assignments:
        name, _, value = map(str.strip, assignment.partition("="))
        if name in fixed:
            raise th.DataError(f"--fix sets {name!r} twice.")
        try:
            fixed[name] = float(value)
        except ValueError:
            raise th.DataError(f"--fix takes name=number, such as shape=1.5, not {assignment!r}.") from None
    return fixed
