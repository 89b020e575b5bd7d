"""Where a command's results go: standard output, a table and a report."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import thetahat as th


def check_destinations(source: str | None, output: Path | None, report: Path | None = None) -> None:
    """Refuse, before any work is done, an `--output` or `--report` that cannot or must not be written."""
    if output is not None:
        from thetahat.report.export import table_format

        table_format(output)
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise th.DataError(f"--report writes a web page, so end its name with .html, unlike {str(report)!r}.")
    for option, path in (("--output", output), ("--report", report)):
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
        print(text)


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
