"""A formula's terms as plain data, from which designs are made without running any code."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy

from thetahat.data.design.matrix import LEAST_SPARSE_WIDTH, Design, stored
from thetahat.data.design.pointwise import pointwise
from thetahat.errors import DataError

if TYPE_CHECKING:
    from thetahat.data.design.frame import Frame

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


def treatment_factor(column: str, levels: list[Any], first: int) -> dict[str, Any]:
    """A factor with a column of 0 and 1 for each of its levels from the `first` on."""
    width = len(levels) - first
    coding = [list(range(first, len(levels))), list(range(width)), [1.0] * width]
    return {"column": column, "computed": False, "levels": list(map(_label, levels)), "width": width, "coding": coding}


def _label(level: Any) -> Any:
    level = level.item() if isinstance(level, np.generic) else level
    return level if isinstance(level, str | int | float) else str(level)


def width_of(product: dict[str, Any]) -> int:
    """How many of the design's columns a product gives."""
    return math.prod(factor.get("width", 1) for factor in product["factors"])


@dataclass(frozen=True)
class Products:
    """A recipe for a design in which each term is a product of columns and coded factors."""

    text: str
    """The formula, which is only ever shown."""
    terms: tuple[str, ...]
    products: list[dict[str, Any]] | None
    computed: tuple[str, ...] = ()
    """The pointwise factors whose code may be run. A saved fit has none."""

    learns_from_data: ClassVar[bool] = False

    @property
    def offsets(self) -> list[str]:
        """The terms that were written as `offset(...)`."""
        return [name for name in self.computed if name.startswith("offset(") and name in self.terms]

    def design(self, frame: Frame) -> Design:
        if self.products is None:
            raise DataError(f"A loaded fit runs no code, so it cannot compute the terms of {self.text!r}. Fit again.")
        is_wide = len(self.terms) >= LEAST_SPARSE_WIDTH and any(width_of(product) > 1 for product in self.products)
        blocks = [_block(product, frame, is_wide, self.computed) for product in self.products]
        if is_wide:
            return Design(stored(scipy.sparse.hstack(blocks)), self.terms)
        matrix = np.empty((len(frame), len(self.terms)), order="F")
        return Design(np.concatenate(blocks, axis=1, out=matrix) if blocks else matrix, self.terms)


@np.errstate(all="ignore")
def _block(product: dict[str, Any], frame: Frame, sparse: bool, computed: tuple[str, ...]) -> Any:
    """The columns of one product."""
    numbers, blocks = [], []
    for factor in product["factors"]:
        name = factor["column"]
        if name in computed and (term := pointwise(name)):
            frame.require(term.columns)
            numbers.append(term.values(frame.numbers)[:, None])
            continue
        if factor["computed"] and name not in frame.names:
            raise DataError(f"A loaded fit runs no code, so give the values of {name} as a column with that name.")
        frame.require([name])
        if "levels" in factor:
            blocks.append(_coded(factor, frame, sparse))
        else:
            numbers.append(frame.numbers(name)[:, None])
    if product["scale"] != 1 or not (numbers or blocks):
        numbers.append(np.broadcast_to(float(product["scale"]), (len(frame), 1)))
    block = reduce(mul, [reduce(_crossed, blocks), *numbers] if blocks else numbers)
    return scipy.sparse.csr_array(block) if sparse else block


def _crossed(first: Any, second: Any) -> Any:
    """The product of each column of one with each of the other. Those of the first change fastest, as in formulaic."""
    later, earlier = np.divmod(np.arange(first.shape[1] * second.shape[1]), max(first.shape[1], 1))
    return first[:, earlier] * second[:, later]


def _coded(factor: dict[str, Any], frame: Frame, sparse: bool) -> Any:
    name = factor["column"]
    codes, values = frame.coded(name)
    known = {level: place for place, level in enumerate(factor["levels"])}
    places = np.array([known.get(_label(value), -1) for value in values], np.intp)[codes]
    if (unseen := places < 0).any():
        index = int(unseen.argmax())
        level = _label(values[codes[index]])
        raise DataError(f"{name} has a level at index {index} that the fit has not seen: {level!r}.", index)
    if sparse:
        return coding_of(factor)[places]
    rows, columns, entries = factor["coding"]
    coding = np.zeros((factor["width"], len(known)))
    coding[columns, rows] = entries
    return coding.take(places, axis=1).T


def coding_of(factor: dict[str, Any]) -> Any:
    """A line for each level, with its entries in the factor's columns."""
    rows, columns, entries = factor["coding"]
    shape = len(set(factor["levels"])), factor["width"]
    return scipy.sparse.csr_array((np.array(entries, float), (np.array(rows, int), np.array(columns, int))), shape)
