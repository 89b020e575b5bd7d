"""The `--report` option."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from thetahat.cli.output import command_line, note
from thetahat.fitting import pictures
from thetahat.report.sheet import Sheet


def write_report(
    result: Any,
    path: Path,
    *,
    source: str,
    label: str = "",
    quantiles: Sequence[float] = (),
    level: float = 0.95,
    method: str | None = None,
    table: Sheet | None = None,
) -> None:
    """The page of a fit, groups, a ranking or a regression, saying what was read and by which command."""
    asked: dict[str, Any] = {"label": label, "quantiles": quantiles, "level": level, "method": method, "table": table}
    pictures.write_report(result, path, source=source, command=command_line(), **asked)
    note(f"Wrote {path}.")
