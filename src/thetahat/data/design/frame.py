"""A user's table of any kind, read a column at a time."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import narwhals
import numpy as np
import pandas as pd

from thetahat.data.columns import as_column
from thetahat.errors import DataError, unknown_name


class Frame:
    """A user's table, whose columns are converted only when they are asked for."""

    def __init__(self, table: Any) -> None:
        if isinstance(table, pd.Series):
            table = table.to_dict()
        if isinstance(table, np.ndarray) and table.dtype.names:
            table = {name: table[name] for name in table.dtype.names}
        if isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
            table = pd.DataFrame(table)
        if isinstance(table, Mapping):
            columns = {name: v.to_numpy() if _is_foreign(v) else v for name, v in table.items()}
            # By position, as in every other kind of table, and not by the labels of an index.
            columns = {name: v.array if isinstance(v, pd.Series) else v for name, v in columns.items()}
            try:
                table = pd.DataFrame(columns, index=None if any(map(np.ndim, columns.values())) else [0])
            except ValueError as error:
                raise DataError(f"The columns do not make a table: {error}.") from None
        if not isinstance(table, pd.DataFrame):
            found = narwhals.from_native(table, pass_through=True)
            found = found.collect() if isinstance(found, narwhals.LazyFrame) else found
            if not isinstance(found, narwhals.DataFrame):
                raise DataError(
                    "A formula needs a table: a pandas, Polars or Arrow one, or a dict of columns, "
                    f"not a {type(table).__name__}."
                )
            table = found
        self._table, self._converted = table, dict[str, Any]()
        self.names = [name for name in table.columns if isinstance(name, str)]

    def __len__(self) -> int:
        return len(self._table)

    def series(self, name: str) -> Any:
        """A column as a pandas series numbered from 0."""
        if name not in self._converted:
            if name not in self.names:
                raise unknown_name("column", name, self.names)
            if self.names.count(name) > 1:
                raise DataError(f"The table has {self.names.count(name)} columns named {name!r}.")
            self._converted[name] = _plain(self._table[name])
        return self._converted[name]

    def take(self, names: Collection[str], rows: Any) -> Frame:
        """Some rows of some columns."""
        columns = {name: self.series(name).array[rows] for name in names}
        return Frame(pd.DataFrame(columns, index=range(len(rows)), copy=False))

    def levels(self, name: str) -> list[Any]:
        """The distinct values of a column: in its own order if it is categorical, and otherwise sorted."""
        try:
            return list(pd.Categorical(self.series(name).unique()).categories)
        except TypeError as error:
            raise DataError(f"The cells of {name!r} are neither numbers nor labels ({error}).") from None

    def coded(self, name: str) -> tuple[Any, list[Any]]:
        """Each row's index into the distinct values of a column, and those values."""
        codes, values = self.series(name).factorize()
        return codes, list(values)

    def column(self, name: str) -> Any:
        return self.series(name).to_numpy()

    def numbers(self, name: str) -> Any:
        values = self.column(name)
        return values if values.dtype == np.float64 else as_column(values, name)

    def gaps(self, names: Collection[str]) -> dict[str, Any]:
        """For each of these columns that has a missing value, the rows that do."""
        missing = {name: np.asarray(self.series(name).array.isna()) for name in names}
        return {name: rows for name, rows in missing.items() if rows.any()}

    def require(self, names: Collection[str]) -> None:
        """Refuse rows that lack one of these columns, or a value in one."""
        for name in names:
            if name not in self.names:
                raise DataError(f"The rows need the column {name!r}, but have only: {', '.join(self.names[:20])}.")
        for name, gaps in self.gaps(names).items():
            index = int(gaps.argmax())
            raise DataError(f"Every row needs a value of {name}, but index {index} has none.", index)


def _is_foreign(column: Any) -> bool:
    return hasattr(column, "to_numpy") and not hasattr(column, "__array__")


def _plain(column: Any) -> Any:
    """A column as formulaic reads it rightly: NumPy numbers, or labels with no level that is never used."""
    series = column if isinstance(column, pd.Series) else column.to_pandas()
    values = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
    series = pd.Series(values, dtype=series.dtype, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        is_used = np.bincount(series.cat.codes.to_numpy(np.intp) + 1, minlength=len(series.cat.categories) + 1)[1:]
        return series if is_used.all() else series.cat.remove_unused_categories()
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return series
    kind = pd.api.types.infer_dtype(series)
    if kind == "string" and series.dtype == object:
        return series
    return series.astype(float) if kind == "decimal" else series.astype(object).where(series.notna()).infer_objects()
