"""The options that commands share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

import thetahat as th
from thetahat.data.tables.reading import Reading

if TYPE_CHECKING:
    from thetahat.families.family import Family

RESULT = Group("The fit", sort_key=1)
COLUMNS = Group("Columns, by name or by position from 1", sort_key=2)
OUTPUT = Group("Output", sort_key=3)
_READING = Group("Reading the file", sort_key=4)

File = Annotated[
    str,
    Parameter(help="A CSV, TSV, text, .xlsx or Parquet file, or - for standard input."),
]
Json = Annotated[
    bool, Parameter(name="--json", group=OUTPUT, show_default=False, help="Print the result as strict JSON.")
]
Fix = Annotated[
    tuple[str, ...],
    Parameter(group=RESULT, show_default=False, help="Hold a parameter, as name=number or name=column. Repeatable."),
]
FAMILY_HELP = (
    "A name from `thetahat families`, or such as `shifted(weibull)`, `mixture(normal,normal)` or `scipy.nakagami`."
)
FamilyName = Annotated[str, Parameter(group=RESULT, help=FAMILY_HELP)]
Output = Annotated[
    Path | None,
    Parameter(group=OUTPUT, help="Also write the results as a table: .csv, .tsv, .json, .parquet or .xlsx."),
]
Report = Annotated[Path | None, Parameter(group=OUTPUT, help="Also write a self-contained .html page with pictures.")]
Save = Annotated[Path | None, Parameter(group=OUTPUT, help="Also save the fit as .json, for `thetahat.load`.")]


def _probabilities(_: object, given: float | tuple[float, ...]) -> None:
    for value in given if isinstance(given, tuple) else (given,):
        if not 0 < value < 1:
            raise th.Error(f"--level and --quantile take a probability between 0 and 1, such as 0.9, not {value:g}.")


Level = Annotated[float, Parameter(group=RESULT, validator=_probabilities, help="The confidence of the intervals.")]
Quantiles = Annotated[
    tuple[float, ...],
    Parameter(
        group=RESULT,
        validator=_probabilities,
        show_default=False,
        help="Also estimate this quantile: 0.1 for the B10 life, 0.99 for a 100-year level. Repeatable.",
    ),
]
IntervalMethod = Annotated[
    Literal["profile", "wald", "bootstrap", "bca", "none"] | None,
    Parameter(group=RESULT, help="How intervals are found. By default by profile, or Wald where that would be slow."),
]
Kind = Annotated[
    Literal["auto", "continuous", "discrete"],
    Parameter(group=RESULT, help="When families are compared: whether whole numbers are measurements or counts."),
]
Seed = Annotated[int, Parameter(group=RESULT, help="Makes the random draws repeatable.")]


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class FileOptions(Reading):
    """How to read a file, where the file alone does not say."""

    sheet: Annotated[str | None, Parameter(help="The sheet of a workbook, by name or position.")] = None
    header_row: Annotated[int | None, Parameter(help="The row that holds the column names, or 0 if none does.")] = None
    first_row: Annotated[int | None, Parameter(help="The first row of data, if units or notes follow the header.")] = (
        None
    )
    decimal: Annotated[
        Literal["point", "comma"] | None,
        Parameter(help="The decimal mark. It settles numbers such as 1,234."),
    ] = None
    missing: Annotated[
        tuple[str, ...],
        Parameter(show_default=False, help="Text that stands for an empty cell, such as NA. Repeatable."),
    ] = ()
    censor_code: Annotated[
        str | None, Parameter(help="What marks a censored row in the --event column, such as S, if not 0 or no.")
    ] = None


@Parameter(name="*", group=COLUMNS)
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


def is_number(text: str) -> bool:
    """Whether an option that takes a number or a column was given a number."""
    try:
        float(text)
    except ValueError:
        if re.fullmatch(r"-?[\d.]+(,[\d.]+)+", text):
            raise th.DataError(f"In an option, write {text} with a decimal point and no commas.") from None
        return False
    return True


def fixed_values_and_columns(assignments: tuple[str, ...]) -> tuple[dict[str, float], dict[str, str]]:
    """What `--fix` holds at a number, and what it takes from a column, each by parameter name.

    >>> fixed_values_and_columns(("p=0.5", "n = trials"))
    ({'p': 0.5}, {'n': 'trials'})
    """
    values, columns = {}, {}
    for assignment in assignments:
        name, _, given = map(str.strip, assignment.partition("="))
        if name in values or name in columns:
            raise th.DataError(f"--fix sets {name!r} twice.")
        if not (name and given):
            raise th.DataError(f"--fix takes name=number, such as shape=1.5, not {assignment!r}.")
        if is_number(given):
            values[name] = float(given)
        else:
            columns[name] = given
    return values, columns


def fixed_parameters(assignments: tuple[str, ...]) -> dict[str, float]:
    """The values given with `--fix`, by parameter name.

    >>> fixed_parameters(("shape=2", "loc = -0.5"))
    {'shape': 2.0, 'loc': -0.5}
    """
    values, columns = fixed_values_and_columns(assignments)
    for name, given in columns.items():
        raise th.DataError(f"--fix takes name=number, such as shape=1.5, not {f'{name}={given}'!r}.")
    return values


def family_named(text: str) -> "Family":
    """The built-in, built or SciPy family that a `FamilyName` stands for."""
    if text in list(th.FAMILIES):  # The usual case needs none of the builders loaded.
        return th.FAMILIES[text]
    from thetahat.fitting import notation

    return notation.family_named(text)


def families_named(text: str) -> list["Family"]:
    """The families in a list with commas between."""
    from thetahat.fitting import notation

    return notation.families_named(text)
