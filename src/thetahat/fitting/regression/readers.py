"""The two ways to give a regression its rows: a table with formulas, or a response with matrices."""

from collections.abc import Mapping
from typing import Any

from thetahat.data.columns import as_column
from thetahat.data.design.matrix import Design, design_of
from thetahat.errors import DataError
from thetahat.fitting.regression.options import Options


class FromArrays:
    def __init__(self, response: Any, matrices: Mapping[str, Any], options: Options) -> None:
        if isinstance(response, str):
            raise DataError("The table comes first: th.regress(table, formula, family).")
        if type(response).__name__ == "CensoredData":
            raise DataError(
                "scipy.stats.CensoredData reorders its rows, so they cannot be matched to covariates. Use th.Censored."
            )
        self.response, self._drops = response, options.missing == "drop"
        for matrix in matrices.values():
            self.read(matrix)
        self._designs = {name: design_of(matrix, f"the matrix for {name}") for name, matrix in matrices.items()}

    def read(self, given: Any) -> Any:
        if isinstance(given, str):
            raise DataError(f"{given!r} needs a table: call th.regress(table, formula, family), or pass an array.")
        return given

    def gaps(self, rows: int) -> dict[str, Any]:
        for name, design in self._designs.items():
            if len(design) != rows:
                raise DataError(f"The data have {rows} rows, but there are {len(design)} in the matrix for {name}.")
        found = {f"a covariate of {name}": d.gaps() for name, d in self._designs.items() if self._drops}
        return {name: gaps for name, gaps in found.items() if gaps.any()}

    def designs(self, rows: Any, recipes: dict[str, Any]) -> dict[str, Design]:
        return {name: design if rows is None else design.take(rows) for name, design in self._designs.items()}


class FromTable:
    def __init__(self, table: Any, formulas: Mapping[str, Any], options: Options) -> None:
        from thetahat.data.design.formula import parse
        from thetahat.data.design.frame import Frame

        self._frame = frame = Frame(table)
        taken = options.columns()
        (leading, text), *others = formulas.items()
        left, right = parse(text, frame.names, taken)
        if left is None and options.censored is None:
            raise DataError(f'The formula {text!r} has no response. Write it as "y ~ x".')
        self.response = None
        if left is not None and options.censored is None:
            self.response = as_column(left.response(frame), f"the response {left.terms}")
        self._sides = {leading: right}
        for name, formula in others:
            stray, self._sides[name] = parse(formula, frame.names, [*taken, *(left.columns if left else ())])
            if stray is not None:
                raise DataError(f'A formula in on= has no left side. Write it as "~ x", not {formula!r}.')

    def read(self, given: Any) -> Any:
        return self._frame.column(given) if isinstance(given, str) else given

    def gaps(self, rows: int) -> dict[str, Any]:
        if len(self._frame) != rows:
            raise DataError(f"The table has {len(self._frame)} rows, but there are {rows} in censored=.")
        return self._frame.gaps(dict.fromkeys(name for side in self._sides.values() for name in side.columns))

    def designs(self, rows: Any, recipes: dict[str, Any]) -> dict[str, Design]:
        designs = {}
        for name, side in self._sides.items():
            frame = self._frame if rows is None else self._frame.take(side.columns, rows)
            if name in recipes:
                designs[name] = recipes[name].design(frame)
            else:
                designs[name], recipes[name] = side.learn(frame)
        return designs
