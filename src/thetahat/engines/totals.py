"""Plain sums of a NumPy formula over long columns, in one pass and with no array of their length."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from thetahat.calculus import graph
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.lanes import Formula
from thetahat.calculus.primitive import lower
from thetahat.calculus.split import WEIGHT, Kernel
from thetahat.engines.choice import runner_for
from thetahat.engines.table import Floats, Table


@lru_cache(maxsize=256)
def _kernel(terms: tuple[Expr, ...], numbers: tuple[Expr, ...], weighted: bool) -> tuple[Kernel, Formula]:
    def factors(term: Expr) -> tuple[Expr, ...]:
        if not term.depends & graph.ROW:
            raise graph.TraceError("a term that no row enters is not worth a pass")
        is_product = term.op is graph.MULTIPLY and all(factor.depends & graph.ROW for factor in term.args)
        return (term, WEIGHT) if weighted else term.args if is_product else (term,)

    kernel = Kernel.of(0, list(map(factors, lower(terms))))
    return kernel, Formula(numbers, kernel.settled)


def totals(
    terms: Callable[..., Sequence[Value]], x: Floats, weights: Floats | None, numbers: Sequence[float], engine: str
) -> Sequence[float]:
    """The weighted sum of each of `terms(x, *numbers)`. It raises `TraceError` if they cannot be traced."""
    symbols = tuple(graph.constant(f"number{i}") for i in range(len(numbers)))
    traced = tuple(map(graph.number, terms(graph.column("x"), *symbols)))
    kernel, settle = _kernel(traced, symbols, weights is not None)
    table = Table({"x": x} if weights is None else {"x": x, "weight": weights}, len(x))
    return runner_for(kernel, engine, table.rows, 1).single(table, settle.single(*map(float, numbers)))()
