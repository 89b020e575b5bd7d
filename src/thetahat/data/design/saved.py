"""A formula's terms as plain data, from which a saved fit makes designs without running any code."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from thetahat.data.columns import as_column
from thetahat.data.design.matrix import Design, stored
from thetahat.errors import DataError

if TYPE_CHECKING:
    from thetahat.data.design.formula import Frame

_CODED_COLUMN = re.compile(r"C\((?:`([^`]+)`|([\w.]+))[,)]")


def described(spec: Any, columns: tuple[str, ...]) -> list[dict[str, Any]] | None:
    """Formulaic's model as a list of products of factors, or None if a factor is a basis such as a spline."""
    products, contrasts = [], {factor.expr: state for factor, state in spec.factor_contrasts.items()}
    for term in spec.structure:
        found = [
            {"scale": float(scoped.scale), "factors": [_factor(each, contrasts, columns) for each in scoped.factors]}
            for scoped in term.scoped_terms
        ]
        if sum(map(width_of, found)) != len(term.columns):
            return None
        products += found
    return products


def _factor(scoped: Any, contrasts: dict[Any, Any], columns: tuple[str, ...]) -> dict[str, Any]:
    name = scoped.factor.expr
    if name not in contrasts:
        return {"column": name, "computed": name not in columns}
    state = contrasts[name]
    if name not in columns and (inner := _CODED_COLUMN.match(name)):
        name = inner[1] or inner[2]
    coding = scipy.sparse.coo_array(state.get_coding_matrix(scoped.reduced, sparse=True))
    return {
        "column": name,
        "computed": name not in columns,
        "levels": [_label(level) for level in state.levels],
        "width": coding.shape[1],
        "coding": [coding.row.tolist(), coding.col.tolist(), coding.data.tolist()],
    }


def _label(level: Any) -> Any:
    level = level.item() if isinstance(level, np.generic) else level
    return level if isinstance(level, str | int | float) else str(level)


def width_of(product: dict[str, Any]) -> int:
    """How many of the design's columns a product gives."""
    return math.prod(factor.get("width", 1) for factor in product["factors"])


@dataclass(frozen=True)
class SavedRecipe:
    text: str
    """The formula, which is only ever shown."""
    terms: tuple[str, ...]
    products: list[dict[str, Any]] | None

    def design(self, frame: Frame) -> Design:
        if self.products is None:
            raise DataError(f"A loaded fit runs no code, so it cannot compute the terms of {self.text!r}. Fit again.")
        blocks = [scipy.sparse.csr_array((len(frame), 0))]
        for product in self.products:
            block = scipy.sparse.csr_array(np.full((len(frame), 1), product["scale"]))
            for factor in product["factors"]:
                coded = _coded(factor, frame)
                # The columns of the earlier factors change fastest, as in formulaic.
                later, earlier = np.divmod(np.arange(block.shape[1] * coded.shape[1]), max(block.shape[1], 1))
                block = block[:, earlier] * coded[:, later]
            blocks.append(block)
        return Design(stored(scipy.sparse.hstack(blocks)), self.terms)


def _coded(factor: dict[str, Any], frame: Frame) -> Any:
    name = factor["column"]
    if factor["computed"] and name not in frame.names:
        raise DataError(f"A loaded fit runs no code, so give the values of {name} as a column with that name.")
    frame.refuse_gaps([name])
    if "levels" not in factor:
        return scipy.sparse.csr_array(as_column(frame.column(name), name)[:, None])
    places = {level: place for place, level in enumerate(factor["levels"])}
    labels = [_label(cell) for cell in frame.select([name])[name]]
    for index, label in enumerate(labels):
        if label not in places:
            raise DataError(f"{name} has a level at index {index} that the fit has not seen: {label!r}.", index)
    return coding_of(factor)[np.array([places[label] for label in labels], np.intp)]


def coding_of(factor: dict[str, Any]) -> Any:
    """A line for each level, with its entries in the factor's columns."""
    rows, columns, entries = factor["coding"]
    shape = len(set(factor["levels"])), factor["width"]
    return scipy.sparse.csr_array((np.array(entries, float), (np.array(rows, int), np.array(columns, int))), shape)
