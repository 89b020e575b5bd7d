"""A formula that a user wrote, made to serve floats, arrays and the tracer alike."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.capture import has_branches
from thetahat.calculus.derive import partials
from thetahat.calculus.graph import ROW, VARIABLE, Expr, TraceError, Value
from thetahat.calculus.source import evaluator
from thetahat.calculus.special import xlogy
from thetahat.calculus.special.numerical import numerical
from thetahat.errors import DataError

X = graph.column("x")


def taking(function: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """The function, made to ignore those of `names` that it does not take."""
    slots = inspect.signature(function).parameters
    if any(slot.kind is slot.VAR_KEYWORD for slot in slots.values()):
        return function
    return lambda *args, **params: function(*args, **{k: v for k, v in params.items() if k in slots})


def _with_xlogy(expr: Expr) -> Expr:
    """The formula with `x * log(p)` taken as 0 at x = 0, so that p can reach 0."""
    done: dict[Expr, Expr] = {}
    for f in graph.walk([expr]):
        done[f] = graph.rebuild(f, tuple(done[arg] for arg in f.args))
        for count, log in permutations(done[f].args) if done[f].op is graph.MULTIPLY else ():
            if count.depends == ROW and log.op is graph.LOG and log.depends == VARIABLE:
                done[f] = xlogy(count, log.args[0])
    return done[expr]


class Written:
    """`function(x, **params)`, called with its arguments in order.

    It is traced if it can be, and the trace then is the formula, whatever becomes of the variables
    that the function read. Otherwise it is called each time and differentiated numerically.
    """

    def __init__(self, function: Callable[..., Any], names: Sequence[str], probes: Any, has_edges: bool) -> None:
        """`probes` has a row of typical values for x and for each parameter.

        `has_edges` says that a parameter may lie on an end of its domain.
        """
        self._function, self._names, self._probes = taking(function, names), names, probes
        self.symbols = [X, *map(graph.variable, names)]
        self.seen = self.trace()
        self.expr = self.seen if self.seen is not None and self._is_faithful(self.seen) else None
        if self.expr is not None and has_edges:
            self.expr = _with_xlogy(self.expr)
        self._opaque = numerical(self.direct)

    def trace(self) -> Expr | None:
        try:
            return graph.number(self._call(*self.symbols))
        except Exception:
            # Any fault of the function's own comes up again when it is called on numbers.
            return None

    def _call(self, x: Value, *values: Value) -> Any:
        return self._function(x, **dict(zip(self._names, values, strict=True)))

    @np.errstate(all="ignore")
    def _is_faithful(self, expr: Expr) -> bool:
        # A branch on the parameters alone, such as one for a shape near 0, can hide their slope.
        if any(f.op is graph.WHERE and f.args[0].depends & (ROW | VARIABLE) == VARIABLE for f in graph.walk([expr])):
            return False
        try:
            partials(expr, self.symbols[1:], 2)
        except TraceError:
            return False
        traced = np.broadcast_to(evaluator(self.symbols, [expr])(*self._probes)[0], self._probes.shape[1])
        direct = np.array([self.direct(probe[:1], *probe[1:])[0] for probe in self._probes.T])
        return bool(np.all(np.isclose(traced, direct, rtol=1e-8, atol=1e-10) | ~np.isfinite(direct)))

    def _on_numbers(self, *args: float) -> float:
        try:
            return float(self._call(*map(np.float64, args)))
        except (ArithmeticError, ValueError) as error:
            # The `math` module raises where NumPy gives NaN or an infinity.
            if isinstance(error, ArithmeticError) or str(error).startswith(("math domain", "expected a ")):
                return np.nan
            raise

    def direct(self, *args: Any) -> Any:
        """The function itself. One that branches on its arguments is given them a number at a time."""
        shape = np.broadcast_shapes(*map(np.shape, args))
        try:
            result = self._call(*args)
        except (TypeError, ValueError, ArithmeticError):
            result = None
        if result is None:
            result = np.vectorize(self._on_numbers, otypes=[float])(*args)
        if np.ndim(result) and np.broadcast_shapes(np.shape(result), shape) != shape:
            raise DataError(
                "A family's formula must give one value for each x, using no other rows. "
                "For a likelihood with covariates or dependent rows, use th.maximize."
            )
        return np.broadcast_to(np.asarray(result, float), shape)[()]

    @cached_property
    def _evaluate(self) -> Callable[..., Any]:
        return evaluator(self.symbols, [self.expr])

    def __call__(self, *args: Value) -> Value:
        if self.expr is None:
            return self._opaque(*args)
        if any(type(arg) is Expr for arg in args):
            return graph.substitute([self.expr], dict(zip(self.symbols, map(graph.number, args), strict=True)))[0]
        value, shape = self._evaluate(*args)[0], np.broadcast(*args, 0).shape
        return value if np.shape(value) == shape else np.broadcast_to(value, shape)

    @property
    def is_smooth(self) -> bool:
        """Whether it is traced, and has no corner or step that moves with the parameters."""
        return self.expr is not None and not has_branches(graph.walk([self.expr]))

    def kinked(self) -> str | None:
        """The parameter, if any, at whose value the formula switches from one branch to another."""
        nodes = [] if self.expr is None else graph.walk([self.expr])
        switches = [f.args[0] for f in nodes if f.op is graph.ABS]
        switches += [f.args[0] - f.args[1] for f in nodes if f.op.name in ("less", "less_equal", "maximum", "minimum")]
        switches = [f for f in switches if f.depends & ROW and f.depends & VARIABLE]
        for i, name in enumerate(self._names if switches else (), 1):
            gaps = evaluator(self.symbols, switches)(self._probes[i], *self._probes[1:])
            if any(np.all(np.abs(gap) < 1e-12) for gap in gaps):
                return name
        return None
