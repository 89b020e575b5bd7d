"""Derivatives in the order that the solver takes, and covariances carried to other parameters."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Expr, Value


def jet_outputs(partials: Mapping[tuple[int, ...], Expr]) -> list[Expr]:
    """The value, the gradient, and the Hessian row by row."""
    axes = range(sum(len(index) == 1 for index in partials))
    return [
        partials[()],
        *(partials[i,] for i in axes),
        *(partials[min(i, j), max(i, j)] for i in axes for j in axes),
    ]


def carry_covariance(
    jacobian: Sequence[Sequence[Expr]],
    inverse: Sequence[Value],
    held: Sequence[Expr],
    factors: Sequence[Value],
) -> list[Value]:
    """The standard errors, and then the covariance row by row, of parameters with this Jacobian.

    A parameter that depends on a held coordinate gets NaN. Each is finally multiplied by its
    factor, outside the square root, so that huge units cannot overflow a standard error.
    """
    size = len(held)
    blank = [
        reduce(or_, (flag for flag, slope in zip(held, row, strict=True) if slope is not graph.ZERO), graph.ZERO)
        for row in jacobian
    ]

    def entry(a: int, b: int) -> Value:
        terms = (jacobian[a][i] * sum(inverse[i * size + j] * jacobian[b][j] for j in range(size)) for i in range(size))
        return graph.where(blank[a] | blank[b], np.nan, sum(terms))

    axes = range(len(jacobian))
    errors = [factors[a] * np.sqrt(entry(a, a)) for a in axes]
    return errors + [entry(min(a, b), max(a, b)) * factors[a] * factors[b] for a in axes for b in axes]
