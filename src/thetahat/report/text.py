"""Summaries as plain text."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.estimate.result import Result
from thetahat.report.digits import count, rounded
from thetahat.report.sheet import Intervals, Line, sheet

if TYPE_CHECKING:
    from thetahat.estimate.groups import Batch

_WIDTH = 100
_MOST_GROUPS = 20


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Cells in columns: the first `left` of them flush left, and the rest flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "   ".join(
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def summary(
    result: Result,
    intervals: Intervals | None = None,
    method: str | None = None,
    level: float = 0.95,
    more: Sequence[Line] = (),
) -> str:
    parts = sheet(result, intervals, method, level, more)
    head = [parts.title, *(textwrap.fill(note, _WIDTH) for note in parts.notes)]
    return "\n".join([*head, "", table(parts.rows), "", *parts.footer])


def groups_summary(batch: "Batch", keys: Any) -> str:
    verdicts = ", ".join(
        f"{count(n)} {status}" for status, n in zip(*np.unique(batch.status, return_counts=True), strict=True)
    )
    rows = [["", "status", "n", *(cell for name in batch.free for cell in (name, "std. error")), "log-likelihood"]]
    for i, key in enumerate(keys[:_MOST_GROUPS]):
        numbers = [
            rounded(float(values[name][i]), float(batch.se[name][i]))
            for name in batch.free
            for values in (batch.params, batch.se)
        ]
        label = ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        rows.append([label, str(batch.status[i]), count(batch.n[i]), *numbers, rounded(float(batch.loglik[i]), 0.5)])
    more = [f"... and {count(len(keys) - _MOST_GROUPS)} more"] * (len(keys) > _MOST_GROUPS)
    title = f"{batch.task.family.name} fitted to {count(len(keys))} group{'s' * (len(keys) != 1)}: {verdicts}"
    return "\n".join([title, "", table(rows, left=2), *more])
