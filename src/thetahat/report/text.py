"""Summaries as plain text."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from thetahat.report.sheet import Sheet, groups_sheet

if TYPE_CHECKING:
    from thetahat.estimate.groups import Batch

_WIDTH = 100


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


def groups_summary(batch: "Batch", keys: Any) -> str:
    return laid_out(groups_sheet(batch, keys), left=2)


def laid_out(parts: Sheet, left: int = 1) -> str:
    head = [parts.title, *(textwrap.fill(note, _WIDTH) for note in parts.notes)]
    foot = [textwrap.fill(line, _WIDTH) for line in parts.footer]
    return "\n".join([*head, "", table(parts.rows, left), *[""] * bool(foot), *foot])
