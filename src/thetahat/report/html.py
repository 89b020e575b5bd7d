"""Summaries as HTML fragments. Every piece of text is escaped here."""

from collections.abc import Sequence
from html import escape

from thetahat.estimate.result import Result
from thetahat.report.sheet import Intervals, Line, sheet


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header, and the first cell of each row its label."""
    header, *body = ([escape(cell) for cell in row] for row in rows)
    head = "".join(f"<th>{cell}</th>" for cell in header)
    lines = (f"<tr><th>{label}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>" for label, *cells in body)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody></table>"


def summary(
    result: Result,
    intervals: Intervals | None = None,
    method: str | None = None,
    level: float = 0.95,
    more: Sequence[Line] = (),
) -> str:
    parts = sheet(result, intervals, method, level, more)
    notes = "".join(f"<p>{escape(note)}</p>" for note in parts.notes)
    footer = "<br>".join(escape(line).replace("   ", " &emsp;") for line in parts.footer)
    return f"<div><p><strong>{escape(parts.title)}</strong></p>{notes}{table(parts.rows)}<p>{footer}</p></div>"
