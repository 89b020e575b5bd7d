"""Tables and formulas. This is the one module that needs formulaic, and so pandas."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import formulaic
import narwhals
import numpy as np
import pandas as pd

from thetahat.data.design.matrix import MOST_TERMS, Design, stored
from thetahat.errors import DataError, unknown_name

# What follows the opening of C(...), as far as the first closing bracket.
_LABELS = re.compile(r"\bC\(([^)]*)")

_TIMES = ("date", "datetime", "datetime64", "timedelta", "timedelta64")
# `offset(x)` is an ordinary term, whose coefficient the request then holds at 1.
_FUNCTIONS = {"offset": lambda values: values}


class Frame:
    """A user's table, whose columns are converted only when they are asked for."""

    def __init__(self, table: Any) -> None:
        if isinstance(table, pd.Series):
            table = table.to_dict()
        if isinstance(table, np.ndarray) and table.dtype.names:
            table = {name: table[name] for name in table.dtype.names}
        if isinstance(table, Mapping):
            columns = {name: v.to_numpy() if _is_foreign(v) else v for name, v in table.items()}
            # By position, as in every other kind of table, and not by the labels of an index.
            columns = {name: v.array if isinstance(v, pd.Series) else v for name, v in columns.items()}
            try:
                table = pd.DataFrame(columns, index=None if any(map(np.ndim, columns.values())) else [0])
            except ValueError as error:
                raise DataError(f"The columns do not make a table: {error}.") from None
        if not isinstance(table, pd.DataFrame):
            found = narwhals.from_native(table, eager_only=True, pass_through=True)
            if not isinstance(found, narwhals.DataFrame):
                raise DataError(
                    "A formula needs a table: a pandas, Polars or Arrow one, or a dict of columns, "
                    f"not a {type(table).__name__}."
                )
            table = found
        self._table, self._whole = table, dict[str, Any]()
        self.names = [name for name in table.columns if isinstance(name, str)]

    def __len__(self) -> int:
        return len(self._table)

    def _series(self, name: str, rows: Any = None) -> Any:
        if name not in self.names:
            raise unknown_name("column", name, self.names)
        if self.names.count(name) > 1:
            raise DataError(f"The table has {self.names.count(name)} columns named {name!r}.")
        if rows is not None:
            return _plain(self._table[name], rows)
        if name not in self._whole:
            self._whole[name] = _plain(self._table[name], None)
        return self._whole[name]

    def select(self, names: Collection[str], rows: Any = None, formula: str = "") -> Any:
        """Some columns, and if given some rows, as a pandas table numbered from 0, to compute `formula` on."""
        columns = {name: self._series(name, rows) for name in names}
        # Integers would wrap round in a product or a power, but as levels they must keep their names.
        labelled = " ".join(_LABELS.findall(formula))
        for name, series in columns.items():
            if formula and series.dtype.kind in "iuf" and series.dtype != np.float64:
                is_label = series.dtype.kind != "f" and _is_mentioned(name, labelled)
                columns[name] = series.astype(np.int64 if is_label else np.float64)
        return pd.DataFrame(columns, index=range(len(self) if rows is None else len(rows)), copy=False)

    def column(self, name: str) -> Any:
        return self._series(name).to_numpy()

    def gaps(self, names: Collection[str]) -> dict[str, Any]:
        """For each of these columns that has a missing value, the rows that do."""
        missing = {name: np.asarray(self._series(name).array.isna()) for name in names}
        return {name: rows for name, rows in missing.items() if rows.any()}

    def refuse_gaps(self, names: Collection[str]) -> None:
        for name, gaps in self.gaps(names).items():
            index = int(gaps.argmax())
            raise DataError(f"Every row needs a value of {name}, but index {index} has none.", index)


def _is_foreign(column: Any) -> bool:
    return hasattr(column, "to_numpy") and not hasattr(column, "__array__")


def _plain(column: Any, rows: Any) -> Any:
    """A column as formulaic reads it rightly: NumPy numbers, or labels with no level that is never used."""
    series = column if isinstance(column, pd.Series) else column.to_pandas()
    values = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
    series = pd.Series(values if rows is None else values[rows], dtype=series.dtype, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        is_used = np.bincount(series.cat.codes.to_numpy(np.intp) + 1, minlength=len(series.cat.categories) + 1)[1:]
        return series if is_used.all() else series.cat.remove_unused_categories()
    if not isinstance(series.dtype, np.dtype) or series.dtype == object:
        is_decimal = pd.api.types.infer_dtype(series) == "decimal"
        return series.astype(float) if is_decimal else series.astype(object).where(series.notna()).infer_objects()
    return series


@contextmanager
def _reading(text: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            yield
    except DataError:
        raise
    except formulaic.errors.DataMismatchWarning as warning:
        levels = str(warning).partition("{")[2].rpartition("}")[0]
        raise DataError(f"The formula {text!r} meets a level that the fit has not seen: {levels}.") from None
    except (formulaic.errors.FormulaicError, SyntaxError, TypeError, ValueError) as error:
        raise DataError(f"Cannot use the formula {text!r}: {str(error).splitlines()[0]}") from error


@dataclass(frozen=True)
class Side:
    """One side of a formula."""

    text: str
    terms: Any
    columns: tuple[str, ...]

    def response(self, frame: Frame) -> Any:
        (factor, *others) = [factor for term in self.terms for factor in term.factors] or [None]
        if factor is None or others:
            raise DataError(f"The left side of {self.text!r} must give one number for each row.")
        if factor.expr in frame.names:
            return frame.column(factor.expr)
        with _reading(self.text):
            table = frame.select(self.columns, None, self.text)
            matrix = self.terms.get_model_matrix(table, output="numpy", na_action="ignore")
        if matrix.shape[1] != 1:
            raise DataError(f"The left side of {self.text!r} must give one number for each row.")
        return np.asarray(matrix)

    def learn(self, frame: Frame, rows: Any) -> tuple[Design, Recipe]:
        """The design on these rows, and how to make the same terms from others."""
        table = frame.select(self.columns, rows, self.text)
        labels = tuple(name for name in self.columns if table[name].dtype.kind not in "biuf")
        for name in self.columns:
            column, is_term = table[name], name in self.terms
            if is_term and pd.api.types.infer_dtype(column) in _TIMES:
                raise DataError(f"The dates or durations in {name!r} have no unit as numbers. Convert them first.")
            is_factor = f"C({name})" in self.terms or (is_term and name in labels)
            if is_factor and (count := column.nunique()) > MOST_TERMS:
                raise DataError(f"{name!r} has {count:,} levels, but a regression takes up to {MOST_TERMS:,} terms.")
        has_levels = "C(" in self.text or bool(labels)
        with _reading(self.text):
            output = "sparse" if has_levels else "numpy"
            made = self.terms.get_model_matrix(table, _FUNCTIONS, output=output, na_action="ignore")
            return _design(made), Recipe(self.text, made.model_spec, self.columns, labels)


@dataclass(frozen=True)
class Recipe:
    """A formula with the levels, centres and knots that it learnt. Using it runs the formula's code."""

    text: str
    spec: Any
    columns: tuple[str, ...]
    labels: tuple[str, ...]
    """The columns that did not hold numbers."""

    @property
    def learns_from_data(self) -> bool:
        """Whether a term took more than its levels from the rows, as a centre or a spline's knots."""
        return any(self.spec.transform_state.values())

    @property
    def offsets(self) -> list[str]:
        """The terms that were written as `offset(...)`."""
        alone = (term.factors[0] for term in self.spec.terms if len(term.factors) == 1)
        return [f.expr for f in alone if f.eval_method.value == "python" and f.expr.startswith("offset(")]

    def design(self, frame: Frame) -> Design:
        frame.refuse_gaps(self.columns)
        table = frame.select(self.columns, None, self.text)
        for name in (name for name in self.labels if table[name].dtype.kind in "biuf"):
            table[name] = frame.column(name).astype(object)  # Formulaic would take them for numbers.
        with _reading(self.text):
            return _design(self.spec.get_model_matrix(table, _FUNCTIONS))


def _design(made: Any) -> Design:
    matrix = made.__wrapped__
    matrix = np.asarray(matrix, dtype=float) if isinstance(matrix, np.ndarray) else stored(matrix)
    return Design(matrix, tuple(made.model_spec.column_names))


def parse(text: Any, names: Collection[str], taken: Collection[str]) -> tuple[Side | None, Side]:
    """The left side, if there is one, and the right. A `.` stands for every column that is not `taken`."""
    if not isinstance(text, str):
        raise DataError(f'A formula is text, such as "~ x + C(site)", not a {type(text).__name__}.')
    spare = [name for name in names if name not in taken]
    with _reading(text):
        formula: Any = formulaic.Formula(text, _context={"__formulaic_variables_available__": spare})
        sides = [getattr(formula, "lhs", None), getattr(formula, "rhs", formula)]
        if not all(side is None or isinstance(side, formulaic.SimpleFormula) for side in sides):
            raise DataError(f"The formula {text!r} has several parts. Drive other parameters with on=.")
        left, right = (None if side is None else Side(text, side, _columns(side, names)) for side in sides)
    assert right is not None
    return left, right


def _columns(side: Any, names: Collection[str]) -> tuple[str, ...]:
    """The columns that a side uses, or should. One may share its name with a function, as `scale` does."""
    named = {str(name) for name in side.required_variables} - _FUNCTIONS.keys()
    for factor in (factor for term in side for factor in term.factors):
        if factor.expr in names or factor.expr in _FUNCTIONS:
            named = named - {factor.expr.partition(".")[0]} | {factor.expr}
        elif factor.eval_method.value == "python":
            named |= {name for name in names if name in factor.expr and _is_mentioned(name, factor.expr)}
    return tuple(sorted(named))


def _is_mentioned(name: str, code: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(.=])", code) is not None
