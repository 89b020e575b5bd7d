"""Gauss and Newton's curvature, for a log-likelihood that holds squared residuals.

Far from the peak, the second derivatives of a curve's residuals mislead, and so does the logarithm
that remains when the variance has been profiled out. Leaving both out gives a curvature that leads
along narrow valleys in far fewer steps. It guides only the approach: verdicts use the true Hessian.
"""

from collections.abc import Iterator, Sequence

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative, partials
from thetahat.calculus.graph import ADD, MULTIPLY, ROW, SUBTRACT, TOTAL, VARIABLE, Expr
from thetahat.likelihood.jets import jet_outputs


def _moves_by_row(f: Expr) -> bool:
    return f.depends & (ROW | VARIABLE) == ROW | VARIABLE


def _residuals(row: Expr) -> Iterator[Expr]:
    """The expressions whose squares enter a row in proportion."""
    if not _moves_by_row(row) or row.op not in (ADD, SUBTRACT, MULTIPLY):
        return
    if row.op is MULTIPLY and row.args[0] is row.args[1]:
        yield row.args[0]
    elif row.op is not MULTIPLY or not all(map(_moves_by_row, row.args)):
        for arg in row.args:
            yield from _residuals(arg)


def _is_curved(residual: Expr) -> bool:
    return any(f.op not in (ADD, SUBTRACT, MULTIPLY) and _moves_by_row(f) for f in graph.walk([residual]))


def guiding_jet(value: Expr, variables: Sequence[Expr]) -> list[Expr] | None:
    """The value, its gradient and the guiding curvature; None if there are no such residuals."""
    nodes = graph.walk([value], lambda f: f.op is graph.SUM)
    residuals = list({r: None for f in nodes if f.op is graph.SUM for r in _residuals(f.args[0])})
    logs = [f for f in nodes if f.op is graph.LOG and f.depends & TOTAL and f.depends & VARIABLE]
    if not residuals or not (logs or any(map(_is_curved, residuals))):
        return None
    # Each is replaced by a tangent whose slopes are symbols, which differentiation leaves alone.
    slopes, tangents, meanings = list(map(Derivative, variables)), {}, {}
    for k, residual in enumerate(residuals):
        tangent = graph.column(f"offset{k}")
        for i, (t, slope) in enumerate(zip(variables, slopes, strict=True)):
            if slope(residual) is not graph.ZERO:
                meanings[symbol := graph.column(f"slope{k}_{i}")] = slope(residual)
                tangent = tangent + symbol * t
        tangents[residual], meanings[tangent] = tangent, residual
    straightened = {}
    for k, log in enumerate(logs):
        meanings[symbol := graph.constant(f"inverse{k}")] = 1 / log.args[0]
        straightened[log] = symbol * log.args[0]
    (model,) = graph.substitute(graph.substitute([value], straightened), tangents)
    curvature = jet_outputs(partials(model, variables, 2))[1 + len(variables) :]
    return [value, *(slope(value) for slope in slopes), *graph.substitute(curvature, meanings)]
