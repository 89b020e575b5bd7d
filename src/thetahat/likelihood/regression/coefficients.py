"""One predictor's coefficients as coordinates."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from thetahat.calculus.graph import Expr
from thetahat.engines.matrix import BlockMatrix
from thetahat.engines.table import Floats
from thetahat.families.domains import Interval, real
from thetahat.likelihood.coordinates import Coordinate, coordinate_for
from thetahat.likelihood.regression.basis import Basis
from thetahat.likelihood.regression.objective import Linear
from thetahat.likelihood.regression.task import Predictor

COMBINED = " (combined)"
"""What marks the name of a coordinate that does not alone set its coefficient."""


@lru_cache(maxsize=4096)
def _coordinate(name: str) -> Coordinate:
    return coordinate_for(name, real)


class Coefficients:
    """They are `origin + transform @ coordinates`, in the user's units."""

    def __init__(
        self,
        predictor: Predictor,
        basis: Basis,
        units: tuple[float, float],
        fixed: Mapping[str, float],
        bounds: Mapping[str, Interval],
    ) -> None:
        """`units` are the shift and the factor that take the predictor from standard units to the user's."""
        self.names, matrix = predictor.names, predictor.design.matrix
        self.basis, self._held, self._bounds = basis, predictor.columns_in(fixed), predictor.columns_in(bounds)
        self.free = [j for j in range(len(self.names)) if j not in self._held]
        (self._shift, self._factor), self.origin = units, np.zeros(len(self.names))
        self.transform = basis.transform * self._factor
        for j, value in self._held.items():
            self.origin[j] = value
        self.level: Floats | None = None
        """The coordinates that make the predictor 1 on every row, given an intercept free to do so."""
        if basis.intercept is not None and basis.intercept not in self._bounds:
            j, constant = basis.intercept, float(matrix[0, basis.intercept])
            self.origin[j], self._shift, k = self._shift / constant, 0.0, basis.columns.index(j)
            self.level = np.zeros(len(basis.columns))
            self.level[k] = 1 / (constant * basis.transform[j, k])
        alone = (np.add.reduce(self.transform != 0, 1) == 1).tolist()
        # Only a coordinate that alone sets a coefficient goes by its name.
        self.coordinates = [_coordinate(self.names[j] + COMBINED * (not alone[j])) for j in basis.columns]
        self.low, self.high = [-np.inf] * len(basis.columns), [np.inf] * len(basis.columns)
        for j, bound in self._bounds.items():
            k = basis.columns.index(j)
            self.low[k], self.high[k] = (float(end / self.transform[j, k]) for end in (bound.low, bound.high))

    def linear(self, predictor: Predictor, block_length: int) -> Linear:
        """The predictor in standard units, on these rows or any others."""
        matrix, offset = predictor.design.matrix, predictor.offset
        if self._held or self._shift:
            held = np.array([self._held.get(j, 0.0) for j in range(len(self.names))])
            offset = (matrix @ held - self._shift) + (0.0 if offset is None else offset)
        blocks = BlockMatrix(matrix, self.basis.transform, block_length)
        return Linear(blocks, None if offset is None else offset / self._factor)

    def values(self, point: Any) -> list[Any]:
        """The coefficients at coordinates that may be numbers, lanes or traced."""
        if {Expr, np.ndarray}.isdisjoint(map(type, point)):
            values: list[Any] = (self.origin + self.transform @ np.array(point, float)).tolist()
            return values
        return [
            sum((float(row[k]) * point[k] for k in row.nonzero()[0]), float(origin))
            for origin, row in zip(self.origin, self.transform, strict=True)
        ]

    def position(self, values: Any) -> Floats:
        columns = self.basis.columns
        wanted = (np.array(values, float) - self.origin) * self.basis.sizes
        return np.linalg.solve((self.transform * self.basis.sizes[:, None])[columns], wanted[columns])

    @property
    def undetermined(self) -> list[int]:
        """The columns that take part in a dependence."""
        return sorted({j for nil in self.basis.dependent.values() for j in np.flatnonzero(nil).tolist()})
