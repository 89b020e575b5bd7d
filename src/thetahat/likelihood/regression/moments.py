"""Rows' scores, and their moments over all that each row might have recorded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError
from thetahat.likelihood.expectation import expected
from thetahat.likelihood.regression.objective import POSITION
from thetahat.likelihood.surface import Point

if TYPE_CHECKING:
    from thetahat.likelihood.regression.surface import Regression


def row_derivatives(surface: Regression, point: Point, spread: Floats | None = None) -> tuple[Floats, Floats]:
    """Each row's score, as a line; and, given a matrix `spread`, the trace of its Hessian times that."""
    by_row, layout = surface.loglik.evaluator(np.array(point, float)), surface.row_chart.layout
    parts = [*surface.parts, *(slice(i, i + 1) for i in range(surface.first_shared, len(point)))]
    scores, traces = np.empty((len(surface.task.sample), len(point))), np.zeros(len(surface.task.sample))
    for index, span in enumerate(surface.loglik.spans):
        rows = by_row(index)
        designs = [linear.matrix.blocks[index].dense() for linear in surface.linears]
        designs += [np.ones((rows.shape[1], 1))] * len(surface.chart.moving)
        for a, (design, part) in enumerate(zip(designs, parts, strict=True)):
            scores[span, part] = design * rows[layout.index((a,)), :, None]
            if spread is not None:
                for b in range(a + 1):
                    both = (design @ spread[part, parts[b]] * designs[b]).sum(1)
                    traces[span] += (1 + (b < a)) * both * rows[layout.index((b, a))]
    return scores, traces


def _expected(surface: Regression, point: Point, factors: Callable[[Regression], tuple[Floats, Floats]]) -> Floats:
    """The expected sum over rows of the outer product of two factors, each with a line for each row."""
    task = surface.task

    def total(sample: Sample) -> tuple[Any, Any]:
        assert sample.weights is not None
        rows = sample.known[POSITION].astype(np.intp)
        sample = replace(sample, known={name: sample.known[name] for name in task.sample.known})
        predictors = tuple(predictor.take(rows) for predictor in task.predictors)
        left, right = factors(surface.on_rows(replace(task, sample=sample, predictors=predictors)))
        # So far out that a formula overflows, a row weighs nothing.
        lost = (~np.isfinite(left.sum(1) + right.sum(1)) & (sample.weights < 1e-14 * surface.rows))[:, None]
        left, right = np.where(lost, 0.0, left).T * sample.weights, np.where(lost, 0.0, right)
        return left @ right, abs(left) @ abs(right)

    try:
        return expected(total, task.family, task.laws_at(surface.params(point)), task.scheme())
    except ConvergenceError:
        raise DataError("The expected information is not finite at these parameters.") from None


def expected_information(surface: Regression, point: Point) -> Floats:
    def factors(outcomes: Regression) -> tuple[Floats, Floats]:
        scores = row_derivatives(outcomes, point)[0]
        return scores, scores

    return _expected(surface, point, factors)


def first_order_bias(surface: Regression, point: Point) -> Floats:
    """The bias of order 1/n in each free parameter (Cox and Snell 1968).

    By Bartlett's identities the sum over two indices is one trace for each row, so no array has three.
    """
    spread: Any = np.linalg.inv(expected_information(surface, point))

    def factors(outcomes: Regression) -> tuple[Floats, Floats]:
        scores, traces = row_derivatives(outcomes, point, spread)
        return scores, (traces + (scores @ spread * scores).sum(1))[:, None]

    bias = surface.jacobian(point) @ spread @ _expected(surface, point, factors)[:, 0] / -2
    bends = surface.shared_at(point)[2]
    bias[len(bias) - len(bends) :] += spread.diagonal()[surface.first_shared :] * bends / 2
    return np.asarray(bias)
