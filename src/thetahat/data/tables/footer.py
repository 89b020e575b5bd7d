"""Totals and averages under a table, which would pass for observations."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from thetahat.data.tables.spelling import is_label

LAST_ROWS = 6

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|somme|suma|totaal|totale):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev|variance|mittelwert|moyenne)\.?:?",
    re.IGNORECASE,
)
# Short of these, a number may equal the sum by chance.
_LEAST_ROWS, _LEAST_TOTAL = 8, 30
# A sheet adds up its cells before it rounds them for saving.
_ROUNDING = 1e-4


def summary_label(row: Sequence[str | None], rows_above: int, previous: Sequence[str | None]) -> int | None:
    """The place of the label that a row begins with, if it is one such as "Total".

    >>> summary_label(["", "Total", "17"], 3, ["", "b", "9"]), summary_label(["4", "total"], 3, ["3", "some"])
    (1, None)
    """
    place, label = next(((j, cell) for j, cell in enumerate(row) if cell), (0, ""))
    # In a short column of words, "average" is likelier a grade.
    may_be_grade = rows_above < _LEAST_ROWS and is_label(previous[place] or "")
    return place if _TOTAL.fullmatch(label) or (_STATISTIC.fullmatch(label) and not may_be_grade) else None


@np.errstate(all="ignore")
def place_of_total(values: NDArray[np.float64]) -> int | None:
    """The index of one of the last numbers, if it is the sum of all those before it. NaN is an empty cell."""
    for index in range(max(len(values) - LAST_ROWS, _LEAST_ROWS), len(values)):
        total, above = values[index], values[:index]
        if not max(_LEAST_TOTAL, np.nansum(above[-_LEAST_ROWS:]) * (1 - _ROUNDING)) <= total < np.inf:
            continue
        # Values of both signs have a sum of their own size, which one of them may well equal.
        is_telling = np.count_nonzero(above > 0) >= _LEAST_ROWS and not (above < 0).any()
        if is_telling and abs(np.nansum(above) - total) <= _ROUNDING * total:
            return index
    return None
