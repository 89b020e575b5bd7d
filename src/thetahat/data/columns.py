"""Whatever holds a user's numbers, as a float64 array. Missing entries become NaN."""

import numbers
import sys
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError

FLOAT = np.dtype(float)


def as_numbers(values: Any, what: str) -> Floats:
    """An array of any shape, which may share memory with `values` and so must not be changed."""
    if type(values) is np.ndarray and values.dtype == FLOAT:
        return values
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, what))
    if isinstance(values, Iterator):
        values = list(values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"The rows of {what} have different lengths.") from None
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    if array.dtype.kind in "mM":
        raise DataError(
            f"Dates and durations in {what} have no unit as numbers. "
            "Convert them first, for instance with `durations / np.timedelta64(1, 'D')`."
        )
    # A list with one string in it has become all strings, so look at the entries as they were given.
    entries = np.asarray(values, dtype=object)
    converted = [_as_number(entry, i, what, entries.ndim) for i, entry in enumerate(entries.flat)]
    return np.array(converted, dtype=float).reshape(entries.shape)


def _as_number(entry: Any, index: int, what: str, dimensions: int) -> float:
    if isinstance(entry, numbers.Real | Decimal | np.bool_):
        return float(entry)
    if entry is None or entry is getattr(sys.modules.get("pandas"), "NA", None):
        return np.nan
    found = f"the text {str(entry)[:40]!r}" if isinstance(entry, str) else f"a {type(entry).__name__}"
    if not dimensions:
        raise DataError(f"Expected numbers for {what}, but got {found}.")
    raise DataError(f"Expected numbers in {what}, but index {index} holds {found}.", index)


def as_column(values: Any, what: str, rows: int | None = None) -> Floats:
    """One number for each row. When `rows` is given, the length must be that."""
    column = as_numbers(values, what)
    if column.ndim != 1:
        if column.ndim != 2 or column.shape[1] != 1:
            found = f"an array of shape {column.shape}" if column.ndim else "a single number"
            raise DataError(f"Expected one number for each row in {what}, but got {found}.")
        column = column[:, 0]
    if rows is not None and len(column) != rows:
        raise DataError(f"The data have {rows} rows, but there are {len(column)} in {what}.")
    return np.ascontiguousarray(column)


def as_number_or_column(values: Any, what: str, rows: int) -> float | Floats:
    """One number that every row shares, or one for each."""
    array = as_numbers(values, what)
    return as_column(array, what, rows) if array.ndim else float(array)
