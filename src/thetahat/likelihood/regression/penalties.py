"""What is subtracted from a regression's log-likelihood, as a jet. Ridge and Firth are done with matrices."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Expr, TraceError
from thetahat.engines.table import Floats
from thetahat.errors import Error
from thetahat.families.domains import Units
from thetahat.likelihood.penalties import Firth, Ridge, penalised
from thetahat.likelihood.regression.rows import RowChart, in_terms_of
from thetahat.likelihood.terms import Term

if TYPE_CHECKING:
    from thetahat.likelihood.regression.surface import Regression

Jet = Callable[[Floats], Floats]

# Up to this many terms the Hessian of Firth's penalty is exact. That takes a pass over the rows for each.
_MOST_EXACT = 60


def penalty_on(surface: Regression) -> Jet:
    penalty, prior = surface.task.penalty, surface.task.prior
    parts: list[Jet] = []
    if isinstance(penalty, Ridge):
        parts, penalty = [_ridge(surface, penalty.strength)], None
    elif isinstance(penalty, Firth):
        parts, penalty = [_firth(surface, a) for a, part in enumerate(surface.parts) if part.stop > part.start], None
    if (general := penalised(surface, penalty, prior or {})) is not surface:
        parts += [lambda point, term=term: -np.array(term(point.tolist())) for term in general.objective.parts[1:]]
    return lambda point: sum((part(point) for part in parts), np.zeros(1 + len(point) * (1 + len(point))))


def _ridge(surface: Regression, strength: float) -> Jet:
    """Intercepts are spared, so that the origin of the response does not matter."""
    size = len(surface.coordinates)
    origins, slopes = [], []
    for coefficients, part in zip(surface.coefficients, surface.parts, strict=True):
        chosen = [j for j in coefficients.free if j != coefficients.basis.intercept]
        origins.append(coefficients.origin[chosen])
        slopes.append(np.pad(coefficients.transform[chosen], ((0, 0), (part.start, size - part.stop))))
    origin, slope = np.concatenate(origins), np.concatenate(slopes)
    hessian = 2 * (slope.T @ slope).ravel()

    def jet(point: Floats) -> Floats:
        values = origin + slope @ point
        return strength * np.concatenate(([values @ values], 2 * values @ slope, hessian))

    return jet


def _information(chart: RowChart, term: Term, a: int, complete: bool) -> Expr:
    """A row's information about a predictor: the expected, where two moments give it, or else the observed."""
    slope, x = Derivative(chart.etas[a]), graph.variable("x")
    observed = -slope(slope(chart.loglik(term)))
    if not complete:
        return observed
    curve, in_x = in_terms_of(observed, x), Derivative(x)
    with suppress(TraceError, Error):
        bend = in_x(in_x(curve))
        if in_x(bend) is graph.ZERO and in_x(curve) is not graph.ZERO:
            standard = chart.chart.symbols.standard
            mean = graph.lift(standard.to_user(Units.LOCATION, chart.family.mean(**chart.params)))
            spread = 0.0 if bend is graph.ZERO else chart.family.variance(**chart.params) * standard.scale**2
            expected = graph.substitute([curve + bend * spread / 2], {x: mean})
            return list(chart.links.values())[a].steadied(expected, chart.etas[a])[0]
    return observed


def _of_logarithm(rows: Floats, layout: list[tuple[int, ...]]) -> Floats:
    """Rows' information `w` with its derivatives, the second ones replaced by `w` times those of `log w`.

    This stands in for the costly part of the penalty's Hessian. It is exact where the terms are the levels
    of one factor, and since value and slope are untouched, the estimate is the same in any case.
    """
    rows, inverse = rows.copy(), np.where(rows[0] > 0, 1 / rows[0], 0.0)
    for row, index in zip(rows, layout, strict=True):
        if len(index) == 2:
            row -= rows[layout.index(index[:1])] * inverse * rows[layout.index(index[1:])]
    return rows


def _firth(surface: Regression, a: int) -> Jet:
    """Minus half the log determinant of the information `Z' W Z` about one predictor's coefficients."""
    surface.task.needs_rows("Firth's penalty")
    matrix, layout = surface.linears[a].matrix, surface.row_chart.layout
    size = len(surface.coordinates)
    rows_of = surface.row_sum(_information, a, surface.task.sample.is_complete)
    firsts = [layout.index((v,)) for v in range(len(surface.row_chart.variables))]
    count = len(surface.linears)

    def jet(point: Floats) -> Floats:
        by_row = rows_of.evaluator(point)
        blocks: Any = [rows_of.weighted(index, by_row(index)) for index in range(len(matrix.blocks))]
        information = matrix.gram(np.concatenate([rows[0] for rows in blocks]))
        try:
            lower = np.linalg.cholesky(information)
        except np.linalg.LinAlgError:
            return np.full(1 + size + size * size, np.inf)
        whitener = np.linalg.inv(lower)
        total, is_exact = np.zeros(1 + size + size * size), size <= _MOST_EXACT
        changes = np.zeros((size * is_exact, matrix.width, matrix.width))
        for index, (block, rows) in enumerate(zip(matrix.blocks, blocks, strict=True)):
            leverages = np.square(block.plain() @ whitener.T).sum(1)
            total += rows_of.assemble(index, (rows if is_exact else _of_logarithm(rows, layout)) * leverages)
            if not is_exact:
                continue
            slopes = [
                *(
                    column * rows[firsts[b]]
                    for b, linear in enumerate(surface.linears)
                    for column in linear.matrix.blocks[index].dense().T
                ),
                *(rows[first] for first in firsts[count:]),
            ]
            changes += [block.gram(slope, block) for slope in slopes]
        total[0] = 2 * np.log(lower.diagonal()).sum()
        if is_exact:
            whitened = (whitener @ changes @ whitener.T).reshape(size, -1)
            total[1 + size :] -= (whitened @ whitened.T).ravel()
        return -total / 2

    return jet
