"""Derivatives of graphs, as graphs."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

from thetahat.calculus import graph
from thetahat.calculus.graph import ONE, VARIABLE, ZERO, Expr, TraceError


class Derivative:
    """Differentiates expressions in one variable, remembering the nodes that it has met."""

    def __init__(self, variable: Expr) -> None:
        self._known: dict[Expr, Expr] = {variable: ONE}

    def __call__(self, root: Expr) -> Expr:
        known = self._known
        for current in graph.walk([root], lambda f: f in known or not f.depends & VARIABLE):
            if current not in known:
                varies = current.depends & VARIABLE and not current.op.logical
                known[current] = self._chain_rule(current) if varies else ZERO
        return known[root]

    def _chain_rule(self, f: Expr) -> Expr:
        op, inner = f.op, [self._known[arg] for arg in f.args]
        if all(slope is ZERO for slope in inner):
            return ZERO
        if op is graph.WHERE:
            # Choosing between slopes, not weighting them, keeps an unused branch's NaN out.
            return graph.where(f.args[0], inner[1], inner[2])
        if op is graph.SUM:
            return graph.total(inner[0], f.static)
        if op is graph.LOG:
            return self._relative_slope(f.args[0])
        if op.slope is None:
            raise TraceError(f"{op} has no derivative")
        result = ZERO
        for i, slope in enumerate(inner):
            if slope is not ZERO:
                result = result + slope * op.slope(f, i)
        return result

    def _relative_slope(self, f: Expr) -> Expr:
        """f' / f, with the factors that cancel left out."""
        if self(f) is ZERO:
            return ZERO
        if f.op is graph.MULTIPLY:
            return self._relative_slope(f.args[0]) + self._relative_slope(f.args[1])
        if f.op is graph.RECIPROCAL:
            return -self._relative_slope(f.args[0])
        return self(f.args[0]) if f.op is graph.EXP else self(f) / f


def partials(root: Expr, variables: Sequence[Expr], order: int) -> dict[tuple[int, ...], Expr]:
    """Every distinct derivative up to `order`, keyed by the rising indices of its variables."""
    differentiate = [Derivative(variable) for variable in variables]
    found: dict[tuple[int, ...], Expr] = {(): root}
    for degree in range(1, order + 1):
        for index in combinations_with_replacement(range(len(variables)), degree):
            found[index] = differentiate[index[-1]](found[index[:-1]])
    return found
