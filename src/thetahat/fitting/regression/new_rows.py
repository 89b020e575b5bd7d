"""Rows to predict for, read as the fitted rows were, and refused where the fit has no answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.data.columns import as_number_or_column
from thetahat.data.design.matrix import Design, design_of
from thetahat.data.faults import Fault, refuse_any
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.result import Result
from thetahat.families.family import Family
from thetahat.fitting.regression.options import by_name
from thetahat.fitting.regression.request import Sources
from thetahat.likelihood.regression.task import Predictor
from thetahat.likelihood.task import checked_values


class NewRows:
    def __init__(self, result: Result, sources: Sources, new: Any, on: Any) -> None:
        assert result.family is not None
        self._result, self._family, self._sources, self._frame = result, result.family, sources, None
        if sources.recipes:
            from thetahat.data.design.frame import Frame

            self._frame = Frame(new)
            self._designs = [sources.recipes[each.parameter].design(self._frame) for each in sources.predictors]
        else:
            matrices = {sources.predictors[0].parameter: new} | by_name(on, "on")
            self._designs = [_matrix_for(each, matrices) for each in sources.predictors]
        if len(set(map(len, self._designs))) > 1:
            raise DataError("The matrices have different numbers of rows.")
        zeros = np.zeros(len(self._designs[0]))
        self._rows = Sample(zeros, zeros)  # Only so that a refusal can name a row.

    def predictors(self, offset: Any) -> tuple[Predictor, ...]:
        """`offset` overrides where the fit took its own from."""
        driven = [each.parameter for each in self._sources.predictors]
        offsets = self._sources.offsets | by_name(offset, "offset", driven[0])
        if strays := offsets.keys() - driven:
            raise unknown_name("driven parameter in offset=:", min(strays), driven)
        predictors = []
        for blank, design in zip(self._sources.predictors, self._designs, strict=True):
            refuse_any(self._rows, design.faults())
            name = blank.parameter
            shift = self._column(offsets[name], "the offset", "offset=...") if name in offsets else None
            shift = None if shift is None else shift / self._sources.offset_ratio
            predictors.append(predictor := replace(blank, design=design, offset=shift))
            refuse_any(self._rows, _undetermined(predictor, self._result))
            refuse_any(self._rows, _out_of_range(predictor, self._family, self._result))
        return tuple(predictors)

    def known(self, fixed: Any) -> dict[str, Any]:
        """The parameters that are known row by row. `fixed` overrides where the fit took them from."""
        given = self._sources.known | by_name(fixed, "fixed")
        known = {name: self._column(source, name, f"fixed={{{name!r}: ...}}") for name, source in given.items()}
        return checked_values(self._family, known, "fixed")

    def _column(self, source: Any, what: str, keyword: str) -> Floats:
        if source is None:
            raise DataError(f"The fit was given {what} as an array, so give it for the new rows too: {keyword}.")
        if isinstance(source, str) and self._frame is not None:
            if source not in self._frame.names:
                raise DataError(f"The new rows need {what} too. Give them the column {source!r}, or pass {keyword}.")
            source = self._frame.column(source)
        values = self._rows.lower + as_number_or_column(source, what, len(self._rows))
        refuse_any(self._rows, [Fault(~np.isfinite(values), f"Every row needs {what}", "missing or infinite")])
        return values


def _undetermined(predictor: Predictor, result: Result) -> Iterator[Fault]:
    """Where terms were collinear, the data say nothing of a row in which they are not."""
    for nil in result.details.get("dependences", ()):
        weights, matrix = np.array([nil.get(name, 0.0) for name in predictor.names]), predictor.design.matrix
        broken = abs(matrix @ weights) > 1e-6 * (abs(matrix) @ abs(weights))
        need = f"The fit's terms were collinear ({', '.join(list(nil)[:6])}), so new rows must be collinear too"
        yield Fault(broken, need, "not", (), "Drop the redundant term and fit again.")


def _out_of_range(predictor: Predictor, family: Family, result: Result) -> Iterator[Fault]:
    """A link such as the identity can take a parameter where the family has no law."""
    domain, link = family.parameters[family.names.index(predictor.parameter)].domain, predictor.link
    if link.reach.low < domain.low or link.reach.high > domain.high:
        with np.errstate(all="ignore"):
            values = predictor.value(result.params)
        need = f"Every row needs its {predictor.parameter} {domain.describe()}"
        yield Fault((values < domain.low) | (values > domain.high), need, f"not, by the {link.name} link", (values,))


def _matrix_for(predictor: Predictor, matrices: dict[str, Any]) -> Design:
    name, width = predictor.parameter, len(predictor.design.terms)
    if name not in matrices:
        raise DataError(f"{name} is driven too, so give its matrix for the new rows: on={{{name!r}: ...}}.")
    matrix = matrices[name]
    is_one_row = np.ndim(matrix) == 0 or (np.ndim(matrix) == 1 and width > 1)
    design = design_of(np.reshape(matrix, (1, -1)) if is_one_row else matrix, f"the matrix for {name}")
    if len(design.terms) != width:
        raise DataError(f"The fit has {width} columns for {name}, but the new matrix has {len(design.terms)}.")
    return design
