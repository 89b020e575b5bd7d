"""The `--report` option."""

from pathlib import Path
from typing import Any

from thetahat.cli.output import command_line, note
from thetahat.fitting import pictures


def write_report(result: Any, path: Path, **settings: Any) -> None:
    """`pictures.write_report`, for a page that says which command made it."""
    pictures.write_report(result, path, command=command_line(), **settings)
    note(f"Wrote {path}.")
