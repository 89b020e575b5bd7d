"""Turn whole columns of cells into numbers, or name the first cell that is none.

Arrow imports pandas, where that is installed, as soon as it meets a Python value or `to_numpy`.
That takes longer than all the rest of a small fit, so arrays leave by DLPack and no scalar enters.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from thetahat.data.tables import spelling
from thetahat.data.tables.layout import HEAD_ROWS

Floats = NDArray[np.float64]


class BadCell(Exception):
    """The cell at `index` cannot be used. It is the first of `count` such cells."""

    def __init__(self, index: int, reason: str, count: int) -> None:
        self.index, self.reason, self.count = index, reason, count


def spread(convert: Callable[[pa.ChunkedArray], Floats], cells: pa.ChunkedArray, filled: pa.ChunkedArray) -> Floats:
    """`convert` applied to the `filled` cells, with NaN for the others."""
    present = mask(filled)
    if not present.any():
        return np.full(present.size, np.nan)
    if present.all():
        return convert(cells)
    values = np.full(present.size, np.nan)
    try:
        values[present] = convert(cells.filter(filled))
    except BadCell as bad:
        raise BadCell(int(np.flatnonzero(present)[bad.index]), bad.reason, bad.count) from None
    return values


def typed_numbers(cells: pa.ChunkedArray) -> Floats:
    """Cells that hold numbers, or text that Arrow reads as numbers. A NaN is not an empty cell."""
    values: Floats = _numpy(cells.cast(pa.float64(), safe=False))
    _refuse(np.isnan(values), cells, _not_a_number)
    return values


def numbers(text: pa.ChunkedArray, mark: str, *, stated: bool) -> Floats:
    """`text` as numbers with the decimal mark `mark`, which the user `stated` or the file showed."""
    other = spelling.OTHER_MARK[mark]
    with suppress(pa.ArrowInvalid):  # Plain numbers need none of the slower patterns below.
        if mark == ".":
            return typed_numbers(text)
        if not _contains(text, ".").any():
            return typed_numbers(pc.replace_substring(text, ",", "."))

    def reason(cell: str) -> str:
        if spelling.is_number(cell):
            return f"{cell!r} is not a number with {mark!r} as the decimal mark. Use one mark throughout."
        return _not_a_number(cell)

    _refuse(~_matches(text, spelling.number(mark)), text, reason)
    if not stated:
        # Among 2.5 and 3.1, 1,234 may be a slip of the finger. Beside 1,234.5 it is not.
        doubtful = _matches(text, spelling.doubtful(other))
        if not (_contains(text, other) & ~doubtful).any():
            _refuse(doubtful, text, _ambiguous)
    if len(signs := [rows for sign in spelling.CURRENCIES if (rows := _contains(text, sign)).any()]) > 1:
        _refuse(min(signs, key=np.count_nonzero), text, lambda cell: f"{cell!r} is in another currency than the rest.")
    text = pc.replace_substring_regex(text, f"[{other}{spelling.SPACERS}{spelling.CURRENCIES}]", "")
    return typed_numbers(pc.replace_substring(pc.replace_substring(text, ",", "."), spelling.MINUS, "-"))


def decimal_mark(text: pa.ChunkedArray, neighbours: Iterable[pa.ChunkedArray], separator: str) -> str:
    """The decimal mark that `text`, or else its `neighbours`, can only be read with."""
    if mark := _proven_mark(text[:HEAD_ROWS]):
        return mark
    commas, points = _contains(text, ","), _contains(text, ".")
    if not commas.any() and (separator == "," or not points.any()):
        return "."
    if mark := _proven_mark(text):
        return mark
    if len(marks := {mark for cells in neighbours if (mark := _proven_mark(cells.drop_null()))}) == 1:
        return marks.pop()
    # Three decimals throughout are routine. Beside whole numbers or semicolons, they may be thousands.
    if separator == ";" or not points.all():
        _refuse(_matches(text, spelling.doubtful(".")), text, _ambiguous)
    return "."


def flags(text: pa.ChunkedArray, censor_code: str | None) -> Floats:
    """`text` as 1 for yes and 0 for no; or as 0 for `censor_code` and 1 for the one other text."""
    codes, spellings = coded(pc.utf8_lower(text))
    if censor_code is None:
        yes, no = (
            np.array([bool(re.match(form, name)) for name in spellings]) for form in (spelling.TRUE, spelling.FALSE)
        )
        if "f" in spellings and not yes.any():  # In life data, F is "failed" as often as "false".
            no[spellings.index("f")] = False
        fault = "is not clearly 1 or 0, yes or no, true or false. Name what marks a censored row with --censor-code."
    else:
        no = np.array(spellings) == censor_code.strip().lower()
        yes = (np.arange(len(no)) == (np.bincount(codes) * ~no).argmax()) & ~no
        fault = f"is neither {censor_code!r} nor {spellings[yes.argmax()]!r}, which most other rows have."
    _refuse(~(yes | no)[codes], text, lambda cell: f"{cell!r} {fault}")
    values: Floats = yes.astype(np.float64)[codes]
    return values


def coded(text: pa.ChunkedArray) -> tuple[NDArray[Any], list[str]]:
    """Each cell's place among the distinct texts, and those."""
    spellings = pc.unique(text)
    return _numpy(pc.index_in(text, value_set=spellings)), [name or "" for name in spellings.to_pylist()]


def _proven_mark(text: pa.ChunkedArray) -> str | None:
    points, commas = (np.count_nonzero(_matches(text, spelling.number(mark))) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _not_a_number(cell: str) -> str:
    shown = cell if len(cell) <= 40 else cell[:40] + "..."
    if spelling.is_censored(cell):
        return (
            f"{shown!r} is not a number but a censored value, and leaving it out would bias the fit. "
            "Give each row's limits in two columns, with --lower and --upper."
        )
    return f"{shown!r} is not a number. Correct it, or pass --missing {shown!r} if it means no value."


def _ambiguous(cell: str) -> str:
    whole, decimal = cell.replace(",", "").replace(".", ""), cell.replace(",", ".")
    return f"{cell!r} is ambiguous: it may be {whole} or {decimal}. Pass --decimal point or --decimal comma."


def _refuse(bad: NDArray[np.bool_], cells: pa.ChunkedArray, reason: Callable[[str], str]) -> None:
    if count := np.count_nonzero(bad):
        index = int(bad.argmax())
        raise BadCell(index, reason(str(cells[index].as_py())), int(count))


def _contains(text: pa.ChunkedArray, part: str) -> NDArray[np.bool_]:
    return mask(pc.match_substring(text, part))


def _matches(text: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    return mask(pc.match_substring_regex(text, pattern))


def mask(truths: pa.ChunkedArray) -> NDArray[np.bool_]:
    return _numpy(truths.cast(pa.uint8())).view(np.bool_)


def _numpy(array: pa.ChunkedArray) -> NDArray[Any]:
    chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks or [pa.nulls(0, array.type)]])
