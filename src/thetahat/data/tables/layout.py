"""Find the separator, the header and the first row of data from the top of a text.

General sniffers do not know that the cells are numbers, so they split a column of decimal commas in two.
"""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import TYPE_CHECKING

from thetahat.data.tables.spelling import PADDING, is_label, is_number
from thetahat.errors import DataError

if TYPE_CHECKING:
    from _csv import Reader

Row = Sequence[str]

HEAD_ROWS = 200
NO_SEPARATOR = "\x1f"
_HAS_UNIT = re.compile(r"\S+( \S+)? [(\[]\D+[)\]]")


@dataclass(frozen=True)
class Layout:
    """The column names (empty where a column has none), and how many rows lie above the data."""

    names: list[str]
    rows_above: int

    def starting_at(self, first_row: int, rows: int) -> "Layout":
        """The same names over data that begin lower down, among this many `rows`."""
        least = self.rows_above + 1 if any(self.names) else 1
        if not least <= first_row <= rows:
            raise DataError(f"--first-row must be from {least} to {rows}, not {first_row}.")
        return Layout(self.names, first_row - 1)


def split(lines: Iterable[str], separator: str, *, strict: bool = False) -> "Reader":
    """The cells of each row. Where spaces separate them, a run of spaces or tabs is one separator."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def trimmed(rows: Iterable[Row]) -> list[Row]:
    """`rows` without the spaces around their cells."""
    return [[cell.strip(PADDING) for cell in row] for row in rows]


def tidy(text: str) -> str:
    """`text` without the differences that cannot be seen: kinds of space, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(name: str) -> str:
    """`name` without the differences of case and spacing that people overlook."""
    return tidy(name.replace("_", " ").casefold())


def find_separator(lines: Sequence[str], *, decimal_comma: bool) -> str:
    """The first usual separator that makes a table of `lines`, or `NO_SEPARATOR` for a single column."""
    for separator in "\t;|, ":
        rows = trimmed(split((line for line in lines if line.strip(PADDING)), separator))
        # A title may hold a number too, so the body is the run of such rows around the middle one.
        numbered = [i for i, row in enumerate(rows) if any(map(is_number, row))]
        start = numbered[len(numbered) // 2] if numbered else 0
        while start - 1 in numbered:
            start -= 1
        header, body = rows[start - 1] if start else [], rows[start:]
        divided = [row for row in body if len(row) > 1]
        if not numbered or not divided:
            continue
        if len(header) > 1 and mode(map(len, divided)) == len(header):
            return separator
        lower_part = rows[min(start, len(rows) // 2) :]
        if not _most([row for row in lower_part if len(row) > 1], lower_part):
            continue
        if separator == "," and _most([row for row in body if _spaced(row, header, decimal_comma)], body):
            continue
        # A comma or a space may belong to a number: 17,88 or 1 150.
        if _most([row for row in body if is_number(separator.join(row))], body):
            uneven = len(divided) < len(body)
            if len(header) == 1 or uneven or (separator == "," and decimal_comma):
                continue
        return separator
    return NO_SEPARATOR


def find_layout(rows: Sequence[Row], wanted: Collection[str], header_row: int | None) -> Layout:
    """Tell titles and header from data. The `wanted` column names, if any, point to the header."""
    numeric, is_stated = _numeric_positions(rows), header_row is not None
    if header_row is None:
        header_row = _header_row(rows, numeric, {folded(name) for name in wanted if not is_number(name)})
    elif not 0 <= header_row <= len(rows):
        raise DataError(f"--header-row must be from 0 to {len(rows)}, not {header_row}.")
    elif header_row and not any(rows[header_row - 1]):
        raise DataError(f"Row {header_row} is empty, so it cannot be the header.")
    if header_row:
        return Layout(list(rows[header_row - 1]), header_row)
    # Words alone above the numbers are a title, unless the user says that the data begin at once.
    start = next(i for i, row in enumerate(rows) if any(cell and (is_stated or not is_label(cell)) for cell in row))
    return Layout([""] * mode(len(row) for row in rows[start:] if any(row)), start)


def _header_row(rows: Sequence[Row], numeric: list[int], wanted: set[str]) -> int:
    first_full = next((i for i, row in enumerate(rows) if _holds_numbers(row, numeric)), len(rows))
    matches = [len(wanted.intersection(map(folded, row))) for row in rows]
    if any(matches):
        return max(range(len(rows)), key=lambda i: (matches[i], _filled(rows[i]) if i < first_full else 0)) + 1
    width = mode(len(row) for row in rows[first_full:] if any(row)) if first_full < len(rows) else 1
    candidates = [
        i
        for i, row in enumerate(rows[:first_full])
        if any(is_label(row[j]) for j in numeric if j < len(row))
        and not any(is_number(row[j]) for j in numeric if j < len(row))
        and (len(row) > 1 or width == 1)
    ]

    def rank(i: int) -> tuple[int, bool, int]:
        # The fullest row wins, then the lowest, unless that looks like spoilt data: "about 12 kg".
        text = " ".join(rows[i]).strip()
        return _filled(rows[i]), text.startswith("#") or not any(map(is_number, text.split())), i

    best = max(candidates, key=rank, default=-1)
    # A row of words right under another may be spoilt data too. Taken as data, it is refused and not dropped.
    while best - 1 in candidates and _filled(rows[best - 1]) == _filled(rows[best]) and not _is_title(rows[best - 1]):
        best -= 1
    return best + 1


def _is_title(row: Row) -> bool:
    """Whether a row is a remark, a setting or a capitalised phrase, unlike a name such as "Life (h)"."""
    first, *others = filter(None, row)
    is_phrase = not others and " " in first and not first[0].islower() and not _HAS_UNIT.fullmatch(first)
    return is_phrase or first.startswith(("#", "`", "sep=")) or first.endswith(":")


def _numeric_positions(rows: Sequence[Row]) -> list[int]:
    """The columns that mostly hold numbers, judged in the lower half, which is clear of any title."""
    used = [row for row in rows if any(map(is_number, row))]
    body = used[len(used) // 2 :]
    if not any(map(any, rows)):
        raise DataError("It is empty.")
    if not body:
        where = f" in its first {HEAD_ROWS} rows" * (len(rows) >= HEAD_ROWS)
        number, row = [(i, row) for i, row in enumerate(rows, 1) if any(row)][:2][-1]
        raise DataError(f"It holds no numbers{where}: row {number}, for one, is {' '.join(row)[:40]!r}.")
    positions = []
    for j in range(max(map(len, body))):
        cells = [row[j] for row in body if j < len(row) and row[j]]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            positions.append(j)
    return positions


def _holds_numbers(row: Row, numeric: list[int]) -> bool:
    cells = [row[j] for j in numeric if j < len(row) and row[j]]
    return _most(cells, numeric) and all(map(is_number, cells))


def _spaced(row: Row, header: Row, decimal_comma: bool) -> bool:
    """Whether a row that was split at commas is rather one of spaces and decimal commas."""
    words = ",".join(row).split()
    expected = decimal_comma or (len(header) == 1 and len(header[0].split()) == len(words))
    return len(words) > 1 and all(is_number(word) for word in words if "," in word or not expected)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _most(part: Sequence[object], whole: Sequence[object]) -> bool:
    return 2 * len(part) > len(whole)
