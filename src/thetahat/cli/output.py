"""Where a command's results go: standard output, a table and a report."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import thetahat as th

ARGUMENTS: ContextVar[Sequence[str]] = ContextVar("ARGUMENTS")
"""Those of the running command."""

# The library's advice names its keywords and functions, which are options here.
_AS_OPTIONS = {
    r"""fixed=\{['"](\w+)['"]: \.\.\.\}""": r"--fix \1=VALUE",
    r"""fixed=\{['"](\w+)['"]: ([^{}]*)\}""": r"--fix \1=\2",
    r"""\bkind=['"](continuous|discrete)['"]""": r"--kind \1",
    r" Try start= or bounds=\.": " Try another family, or hold a parameter with --fix.",
    r"\s+or\s+limit\s+it\s+with\s+bounds=": "",
    r"\bfixed=": "--fix",
    r"\bfamilies=": "--family",
    r"""\bth\.(shifted|zero_inflated)\(['"](\w+)['"]\)""": r"\1(\2)",
}


def command_line() -> str:
    """The running command, as it could be typed again."""
    return shlex.join(["thetahat", *ARGUMENTS.get(sys.argv[1:])])


def reworded(message: str) -> str:
    """A message of the library's, for someone at the command line.

    >>> reworded("binomial needs to know n: pass fixed={'n': ...}.")
    'binomial needs to know n: pass --fix n=VALUE.'
    """
    for pattern, option in _AS_OPTIONS.items():
        message = re.sub(pattern, option, message)
    return message


def check_destinations(
    source: str | None, output: Path | None, report: Path | None = None, save: Path | None = None
) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    if output is not None:
        from thetahat.report.export import table_format

        table_format(output)
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise th.DataError(f"--report writes a web page, so end its name with .html, unlike {str(report)!r}.")
    if save is not None and save.suffix.lower() != ".json":
        raise th.DataError(f"--save writes JSON, so end its name with .json, unlike {str(save)!r}.")
    if save is not None and output is not None and save.resolve() == output.resolve():
        raise th.DataError(f"--save and --output both name {save}. Give each its own file.")
    for option, path in (("--output", output), ("--report", report), ("--save", save)):
        if path is None:
            continue
        path = path.expanduser()
        if not path.parent.is_dir():
            raise th.DataError(f"{option} cannot write {path}: there is no folder {path.parent}.")
        if path.is_dir():
            raise th.DataError(f"{option} cannot write {path}: it is a folder.")
        if path.exists() and _is_source(path, source):
            raise th.DataError(f"{option} would overwrite the input, {path}. Choose another name.")


def deliver(text: str, record: Any, columns: Mapping[str, Any], *, as_json: bool, output: Path | None) -> None:
    """Write the table `columns` to any `output`, then print `record` as JSON or else `text`."""
    if output is not None:
        write_output(output, columns)
    if as_json:
        print_json(record)
    else:
        print(reworded(text))


def write_output(path: Path, columns: Mapping[str, Any]) -> None:
    from thetahat.report.export import write_table

    write_table(path, columns)
    note(f"Wrote {path}.")


def print_json(record: Any) -> None:
    from thetahat.report.writing import as_json

    sys.stdout.write(as_json(record))


def note(text: str) -> None:
    """Tell the user something that is no part of the result."""
    print(text, file=sys.stderr)


def _is_source(path: Path, source: str | None) -> bool:
    try:
        return source is not None and os.path.samestat(path.stat(), os.stat(0 if source == "-" else source))
    except OSError:  # The reader explains a missing input.
        return False
