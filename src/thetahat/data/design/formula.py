"""Formulas, which formulaic parses and, where a term has to be computed, evaluates."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from thetahat.data.design.frame import Frame
from thetahat.data.design.matrix import LEAST_SPARSE_WIDTH, MOST_TERMS, Design, stored
from thetahat.data.design.pointwise import RESERVED, pointwise
from thetahat.data.design.products import Products, described, treatment_factor
from thetahat.errors import DataError

# What follows the opening of C(...), as far as the first closing bracket.
_LABELS = re.compile(r"\bC\(([^)]*)")

_PLAIN_FACTOR = re.compile(r"C\((?:`([^`]+)`|(\w+))\)")
# A name that backticks can enclose, and that is not just a number.
_QUOTABLE = re.compile(r"[^`~\\]*[^\W\d][^`~\\]*")

_TIMES = ("date", "datetime", "datetime64", "timedelta", "timedelta64")
# `offset(x)` is an ordinary term, whose coefficient the request then holds at 1.
_FUNCTIONS = {"offset": lambda values: values}


def _table_for(formula: str, frame: Frame, names: Collection[str]) -> Any:
    """Some columns as a pandas table, to compute a formula on."""
    columns = {name: frame.series(name) for name in names}
    # Integers would wrap round in a product or a power, but as levels they must keep their names.
    labelled = " ".join(_LABELS.findall(formula))
    for name, series in columns.items():
        if series.dtype.kind in "iuf" and series.dtype != np.float64:
            is_label = series.dtype.kind != "f" and _is_mentioned(name, labelled)
            columns[name] = series.astype(np.int64 if is_label else np.float64)
    return pd.DataFrame(columns, index=range(len(frame)), copy=False)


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
        if self._pointwise(frame) and (term := pointwise(factor.expr)):
            with np.errstate(all="ignore"):
                return term.values(frame.numbers)
        with _reading(self.text):
            table = _table_for(self.text, frame, self.columns)
            matrix = self.terms.get_model_matrix(table, output="numpy", na_action="ignore")
        if matrix.shape[1] != 1:
            raise DataError(f"The left side of {self.text!r} must give one number for each row.")
        return np.asarray(matrix)

    def learn(self, frame: Frame) -> tuple[Design, Recipe | Products]:
        """The design on these rows, and how to make the same terms from others."""
        labels = tuple(name for name in self.columns if frame.series(name).dtype.kind not in "biufc")
        factors = self._factors(labels)
        for name in labels:
            if name in factors and pd.api.types.infer_dtype(frame.series(name)) in _TIMES:
                raise DataError(f"The dates or durations in {name!r} have no unit as numbers. Convert them first.")
        levels = {name: frame.levels(name) for name in factors.values()}
        for name, count in zip(levels, map(len, levels.values()), strict=True):
            if count > MOST_TERMS:
                raise DataError(f"{name!r} has {count:,} levels, but a regression takes up to {MOST_TERMS:,} terms.")
        if plain := self._as_products(factors, levels, self._pointwise(frame)):
            return plain.design(frame), plain
        table = _table_for(self.text, frame, self.columns)
        # Formulaic is slow with sparse columns, which only many levels repay. A computed factor may have any number.
        counts = [len(levels[name]) for name in factors.values()]
        has_computed = self.text.count("C(") > len(_PLAIN_FACTOR.findall(self.text)) or not levels.keys() >= {*labels}
        output = "sparse" if has_computed or math.prod(counts) >= LEAST_SPARSE_WIDTH else "numpy"
        with _reading(self.text):
            made = self.terms.get_model_matrix(table, _FUNCTIONS, output=output, na_action="ignore")
            return _design(made), Recipe(self.text, made.model_spec, self.columns, labels)

    def _factors(self, labels: Collection[str]) -> dict[str, str]:
        """The column behind each factor that is written as `C(name)`, or as the name of a column of labels."""
        found = {}
        for written in (factor.expr for term in self.terms for factor in term.factors):
            if written in labels:
                found[written] = written
            elif written not in self.columns and (match := _PLAIN_FACTOR.fullmatch(written)):
                found[written] = match[1] or match[2]
        return {written: name for written, name in found.items() if name in self.columns}

    def _pointwise(self, frame: Frame) -> tuple[str, ...]:
        """The computed factors that each row's numbers give alone."""
        if not RESERVED.isdisjoint(frame.names):
            return ()
        code = dict.fromkeys(f.expr for term in self.terms for f in term.factors if f.eval_method.value == "python")
        return tuple(
            term.text
            for term in filter(None, map(pointwise, code))
            if all(name in frame.names and frame.series(name).dtype.kind in "iuf" for name in term.columns)
        )

    def _as_products(
        self, factors: dict[str, str], levels: dict[str, list[Any]], computed: tuple[str, ...]
    ) -> Products | None:
        """The terms, if each is a product of numbers and at most one factor. Formulaic is slow to make those."""
        names: list[str] = []
        products = []
        spanned: set[frozenset[str]] = set()
        for term in self.terms:
            own = [] if _is_intercept(term) else term.factors
            written = [factor.expr for factor in own]
            plain = {f.expr for f in own if f.eval_method.value == "lookup" or f.expr in computed}
            numeric = frozenset(plain - factors.keys())
            coded = [name for name in written if name in factors]
            if len(coded) > 1 or len(numeric) + len(coded) < len(written):
                return None
            parts = {name: {"column": name, "computed": name in computed} for name in written}
            if coded:
                # The first level is the baseline, unless no earlier term stands for the rest of this one.
                first, mark = (1, "T.") if numeric in spanned else (0, "")
                factor, column = coded[0], factors[coded[0]]
                parts[factor] = treatment_factor(column, levels[column], first)
                for level in levels[column][first:]:
                    names.append(":".join(f"{name}[{mark}{level}]" if name == factor else name for name in written))
            else:
                names.append(":".join(written) or "Intercept")
            spanned.add(numeric)
            products.append({"scale": 1.0, "factors": list(parts.values())})
        return Products(self.text, tuple(names), products, computed)


@dataclass(frozen=True)
class Recipe:
    """A formula with the levels, centres and knots that it learnt. Using it runs the formula's code."""

    text: str
    spec: Any
    columns: tuple[str, ...]
    labels: tuple[str, ...]
    """The columns that did not hold numbers."""

    @property
    def products(self) -> list[dict[str, Any]] | None:
        return described(self.spec, self.columns)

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
        frame.require(self.columns)
        table = _table_for(self.text, frame, self.columns)
        for name in (name for name in self.labels if table[name].dtype.kind in "biuf"):
            table[name] = frame.column(name).astype(object)  # Formulaic would take them for numbers.
        with _reading(self.text):
            return _design(self.spec.get_model_matrix(table, _FUNCTIONS))


def _is_intercept(term: Any) -> bool:
    return [(factor.expr, factor.eval_method.value) for factor in term.factors] == [("1", "literal")]


def _design(made: Any) -> Design:
    matrix = made.__wrapped__
    matrix = np.asarray(matrix, dtype=float) if isinstance(matrix, np.ndarray) else stored(matrix)
    return Design(matrix, tuple(made.model_spec.column_names))


def parse(text: Any, names: Collection[str], taken: Collection[str]) -> tuple[Side | None, Side]:
    """The left side, if there is one, and the right. A `.` stands for every column that is not `taken`."""
    if not isinstance(text, str):
        raise DataError(f'A formula is text, such as "~ x + C(site)", not a {type(text).__name__}.')
    return _parsed_leniently(text, tuple(names), tuple(taken))


@lru_cache(maxsize=64)
def _parsed_leniently(text: str, names: tuple[str, ...], taken: tuple[str, ...]) -> tuple[Side | None, Side]:
    """A name such as Peak Flow (cfs) needs no backticks, unless the formula has a meaning without them."""
    with suppress(DataError):
        sides = _parsed(text, names, taken)
        if all(name in names for side in sides if side for name in side.columns):
            return sides
    odd = sorted((name for name in names if _QUOTABLE.fullmatch(name) and not name.isidentifier()), key=len)
    longest_first = "|".join(map(re.escape, reversed(odd))) or "(?!)"
    # What is in backticks or quotes already is matched first, and kept as it is.
    pattern = rf"""`[^`]*`|"[^"]*"|'[^']*'|(?<![\w.])({longest_first})(?![\w.])"""
    quoted = re.sub(pattern, lambda match: f"`{match[1]}`" if match[1] else match[0], text, flags=re.IGNORECASE)
    return _parsed(quoted, names, taken)


def _parsed(text: str, names: Collection[str], taken: Collection[str]) -> tuple[Side | None, Side]:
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
