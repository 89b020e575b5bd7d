"""Rows that are vectors or labels, checked by the same rules as rows of single numbers."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.data.gather import checked, gather
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError


def as_rows(data: Any) -> Floats:
    rows = as_numbers(data, "the data")
    if not rows.size:
        raise DataError("The data are empty.")
    if rows.ndim != 2:
        raise DataError(f"Expected a table with one observation in each row, but got an array of shape {rows.shape}.")
    return rows


def usable_rows(rows: Floats, weights: Any, missing: str) -> tuple[Floats, Sample]:
    """A copy of the rows that count, and a sample that holds their weights and where they came from."""
    # A row's first entry that is not finite stands for it.
    marks = np.zeros(len(rows))
    if not np.isfinite(rows.sum()):
        marks = np.where(np.isnan(rows).any(1), np.nan, np.where(np.isinf(rows).any(1), np.inf, 0.0))
    sample = checked(gather(marks, weights), missing)
    return rows.copy() if sample.origin is None else rows[sample.origin], sample


def _is_missing(label: Any) -> bool:
    return label is None or label is getattr(sys.modules.get("pandas"), "NA", None) or bool(label != label)


def coded(data: Any) -> tuple[list[Any], Floats]:
    """The distinct labels, in order if they have one, and each row's place among them; NaN for a gap."""
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise DataError(
            f"Expected one label for each row, but got a {type(data).__name__}. "
            "For a table of counts, pass the labels as the data and the counts as weights=."
        )
    if hasattr(data, "__array__"):
        array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
        if array.shape[1:] not in ((), (1,)) or not array.ndim:
            raise DataError(f"Expected one label for each row, but got an array of shape {array.shape}.")
        if type(array) is np.ndarray and array.dtype.kind in "biufUmM":
            distinct = np.unique(array)
            labels = list(distinct) if array.dtype.kind in "mM" else distinct.tolist()
            return _without_gaps(labels, distinct.searchsorted(array.ravel()))
        data = array.ravel().tolist()
    places: dict[Any, int] = {}
    try:
        codes = np.array([places.setdefault(label, len(places)) for label in data], dtype=np.intp)
    except TypeError as error:
        raise DataError(f"A label must be something that can be a dict's key ({error}).") from None
    return _without_gaps([label.item() if isinstance(label, np.number | np.str_) else label for label in places], codes)


def _without_gaps(labels: list[Any], codes: Any) -> tuple[list[Any], Floats]:
    kept = sorted((i for i, label in enumerate(labels) if not _is_missing(label)), key=lambda i: repr(labels[i]))
    with suppress(TypeError):
        kept = sorted(kept, key=labels.__getitem__)
    places = np.full(len(labels), np.nan)
    places[kept] = np.arange(len(kept))
    return [labels[i] for i in kept], places[codes]
