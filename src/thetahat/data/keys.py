"""Group keys of any kind, as the order that sorts the rows and the sorted distinct keys."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thetahat.engines.table import Indices, offsets_of
from thetahat.errors import DataError

_MISSING = -1


class Keys(NamedTuple):
    values: Any
    """An array of the distinct keys in sorted order. With several key columns, each is a tuple."""
    names: tuple[str, ...]
    """A name for each key column."""


def _is_missing(key: Any) -> bool:
    return key is None or type(key).__name__ in ("NAType", "NaTType") or bool(key != key)


def _objects(items: Any) -> Any:
    return np.fromiter(items, dtype=object, count=len(items))


def _factorise(column: Any) -> tuple[Any, Indices]:
    """The distinct keys in sorted order, and each row's place among them."""
    # NumPy would turn a mixed list into text and a list of tuples into a matrix.
    plain = isinstance(column, list | tuple) and not set(map(type, column)) <= {int}
    array = _objects(column) if plain else np.asarray(column)
    if array.ndim != 1:
        raise DataError(f"A key column in by= needs one key for each row, but has the shape {array.shape}.")
    if array.dtype.kind in "iu" and len(array) and int(array.max()) - int(array.min()) <= 4 * len(array):
        places = (array.astype(np.uint64 if array.dtype.kind == "u" else np.int64, copy=False) - array.min()).astype(
            np.int64, copy=False
        )
        present = np.bincount(places) > 0
        return (present.nonzero()[0].astype(array.dtype) + array.min()), places if present.all() else (
            present.cumsum() - 1
        )[places]
    if array.dtype.kind in "biufmM":
        distinct, codes = np.unique(array, return_inverse=True)
        gaps = distinct != distinct
        return distinct[~gaps], np.where(gaps[codes], _MISSING, codes)
    entries = array.tolist()
    try:
        places = dict.fromkeys(entries, _MISSING)
    except TypeError as error:
        raise DataError(f"The keys in by= must be hashable: {error}.") from None
    keys = [key for key in places if not _is_missing(key)]
    try:
        keys.sort()
    except TypeError:
        keys.sort(key=lambda key: (type(key).__name__, repr(key)))
    places.update(zip(keys, range(len(keys)), strict=True))
    return _objects(keys), np.fromiter(map(places.__getitem__, entries), np.int64, len(entries))


def _key_columns(by: Any, rows: int) -> dict[str, Any]:
    if isinstance(by, Mapping):
        return {str(name): column for name, column in by.items()}
    if names := list(getattr(by, "column_names", getattr(by, "columns", ()))):
        return {str(name): by[name] for name in names}
    if isinstance(by, str) or not hasattr(by, "__len__"):
        raise DataError("by= takes the keys themselves, one for each row, such as table['site'].")
    if isinstance(by, np.ndarray) and by.ndim == 2:
        by = list(by.T)
    first = by[0] if isinstance(by, list | tuple) and by else None
    if (
        hasattr(first, "__len__")
        and not isinstance(first, str | bytes | frozenset)
        and (len(by) != rows or not isinstance(first, tuple))
    ):
        return {_name(column, f"key_{i + 1}"): column for i, column in enumerate(by)}
    return {_name(by, "key"): by}


def _name(column: Any, default: str) -> str:
    return str(getattr(column, "name", None) or default)


def group_rows(by: Any, rows: int, drop_missing: bool) -> tuple[Keys, Indices, Indices]:
    """The keys, the rows in order of their keys, and where each key's rows begin."""
    columns = _key_columns(by, rows)
    for name, column in columns.items():
        if len(column) != rows:
            raise DataError(f"The data have {rows} rows, but there are {len(column)} in by= ({name}).")
    factors = [_factorise(column) for column in columns.values()]
    (keys, codes), kept = factors[0], np.arange(rows)
    if min(codes.min() for _, codes in factors) == _MISSING:
        gaps = np.any([codes == _MISSING for _, codes in factors], axis=0)
        if not drop_missing or gaps.all():
            first = int(gaps.argmax())
            raise DataError(f'The key at index {first} is missing. Pass missing="drop" to leave such rows out.', first)
        kept = kept[~gaps]
        factors = [(distinct, codes[kept]) for distinct, codes in factors]
        codes = factors[0][1]
    if len(factors) > 1:
        for distinct, more in factors[1:]:
            codes = _factorise(codes * len(distinct) + more)[1]
        example = np.empty(codes.max() + 1, np.int64)
        example[codes] = np.arange(len(codes))
        keys = _objects(list(zip(*(_entries(distinct[more[example]]) for distinct, more in factors), strict=True)))
    # One sort of keys packed above row numbers is stable, and several times quicker than argsort.
    order = np.sort(codes << 32 | kept) & 0xFFFFFFFF
    return Keys(keys, tuple(columns)), order, offsets_of(np.bincount(codes, minlength=len(keys)))


def _entries(keys: Any) -> list[Any]:
    return list(keys) if keys.dtype.kind in "mM" else list(keys.tolist())
