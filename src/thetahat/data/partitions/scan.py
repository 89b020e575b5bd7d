"""`scan`: a name for the columns of files that are too large to load."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from thetahat.data.partitions.lazy import Lazy
from thetahat.data.partitions.spool import Spool
from thetahat.data.tables.reading import Reading
from thetahat.errors import DataError, unknown_name

Path = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Scan(Lazy):
    """The table in some files, or one column of it. `scan[name]` is a column of the same files."""

    files: tuple[str, ...]
    reading: Reading
    column: str | None = None
    kind: str = "numbers"
    """How the cells are read: as "numbers", "flags", "labels", "text", or "typed" by how they look."""
    for_command: bool = False
    """Whether a NaN is refused, and advice names options, as when the command reads a file whole."""
    spool: Spool = field(default_factory=Spool, compare=False)
    """The columns of text files once they are parsed, which takes many times longer than a pass."""

    def __getitem__(self, column: str) -> Scan:
        if not isinstance(column, str):
            raise DataError(f"A scan's columns are chosen by name, one at a time, not by {column!r}.")
        return replace(self, column=column)

    def __iter__(self) -> Any:
        return self.__array__()

    def read_as(self, kind: str) -> Scan:
        return self if self.kind == "text" else replace(self, kind=kind)

    def __repr__(self) -> str:
        files = self.files[0] if len(self.files) == 1 else f"{len(self.files)} files"
        return f"<scan of {files}{f', column {self.column!r}' * (self.column is not None)}>"


def scan(
    path: Path | Iterable[Path],
    column: str | None = None,
    *,
    decimal: Literal["point", "comma"] | None = None,
    header_row: int | None = None,
    missing: str | Iterable[str] = (),
) -> Scan:
    """Parquet or CSV files, to be read a piece at a time by `fit`, `compare`, `regress` or `fit_groups`.

    A column of a scan goes wherever an array would: in the data, a `Censored`, the weights, the
    truncation limits or `fixed`. An empty cell is a missing value.

    Args:
        path: A file, a folder, a pattern such as `"logs/**/*.parquet"`, or a list of these.
        column: The column's name. Without it the scan is a table, whose columns are `table["name"]`.
        decimal: The decimal mark of text files, where their numbers do not show it.
        header_row: The row of a text file that holds the column names, or 0 if none does.
        missing: Text that stands for an empty cell, such as "NA".
    """
    if decimal not in (None, "point", "comma"):
        raise unknown_name("decimal mark", decimal, ("point", "comma"))
    patterns = [path] if isinstance(path, str | os.PathLike) or not isinstance(path, Iterable) else list(path)
    if not patterns or not all(isinstance(pattern, str | os.PathLike) for pattern in patterns):
        raise DataError(f"scan takes a path, a pattern or a list of them, not {path!r}.")
    files = dict.fromkeys(file for pattern in patterns for file in _matches(os.fspath(pattern)))
    markers = (missing,) if isinstance(missing, str) else tuple(missing)
    table = Scan(tuple(files), Reading(decimal=decimal, header_row=header_row, missing=markers))
    return table if column is None else table[column]


def _matches(given: str) -> list[str]:
    pattern = os.path.expanduser(given)
    if os.path.isfile(pattern):
        return [pattern]
    if os.path.isdir(pattern):
        # Writers of data sets leave notes such as _SUCCESS beside the parts.
        pattern = os.path.join(glob.escape(pattern), "**", "[!_]*")
    if files := sorted(name for name in glob.glob(pattern, recursive=True) if not os.path.isdir(name)):
        return files
    raise DataError(f"Cannot read {given}: no file matches it.")
