"""Summaries as HTML fragments. Every piece of text is escaped here."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from thetahat.report.sheet import Sheet, groups_sheet

if TYPE_CHECKING:
    from thetahat.estimate.groups import Batch

# Without these classes, a notebook would typeset whatever lies between two dollar signs.
_NOT_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header, and the first cell of each row its label."""
    header, *body = ([escape(cell) for cell in row] for row in rows)
    head = "".join(f"<th>{cell}</th>" for cell in header)
    lines = (f"<tr><th>{label}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>" for label, *cells in body)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody></table>"


def groups_summary(batch: "Batch", keys: Any) -> str:
    return laid_out(groups_sheet(batch, keys))


def laid_out(parts: Sheet) -> str:
    notes = "".join(f"<p>{escape(note)}</p>" for note in parts.notes)
    footer = "<br>".join(escape(line).replace("   ", " &emsp;") for line in parts.footer)
    title = f"<p><strong>{escape(parts.title)}</strong></p>"
    return f'<div class="{_NOT_MATHEMATICS}">{title}{notes}{table(parts.rows)}<p>{footer}</p></div>'
