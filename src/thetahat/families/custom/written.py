"""A formula that a user wrote, made to serve floats, arrays and the tracer alike."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.capture import has_branches, is_out_of_domain
from thetahat.calculus.derive import partials
from thetahat.calculus.graph import ROW, VARIABLE, Expr, TraceError, Value
from thetahat.calculus.source import evaluator
from thetahat.calculus.special import xlogy
from thetahat.calculus.special.numerical import numerical
from thetahat.errors import DataError

X = graph.column("x")
_COMPARISONS = ("less", "less_equal", "maximum", "minimum")


def taking(function: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """The function, made to ignore those of `names` that it does not take."""
    slots = inspect.signature(function).parameters
    if any(slot.kind is slot.VAR_KEYWORD for slot in slots.values()):
        return function
    return lambda *args, **params: function(*args, **{k: v for k, v in params.items() if k in slots})


def _is_power(f: Expr) -> bool:
    """Whether this is how a trace writes a power whose base differs from row to row."""
    is_product = f.op is graph.EXP and f.args[0].op is graph.MULTIPLY
    return is_product and any(arg.op is graph.LOG and arg.depends & ROW for arg in f.args[0].args)


def _mended_at_zero(expr: Expr, has_edges: bool, meets_zero: bool) -> Expr:
    """The formula with values and slopes where a logarithm in its trace is of 0.

    `x * log(p)` is 0 at x = 0, so that p can reach an edge. A power of 0 is 0 whatever moves.
    """
    done: dict[Expr, Expr] = {}
    for f in graph.walk([expr]):
        done[f] = new = graph.rebuild(f, tuple(done[arg] for arg in f.args))
        for count, log in permutations(new.args) if has_edges and new.op is graph.MULTIPLY else ():
            if count.depends == ROW and log.op is graph.LOG and log.depends == VARIABLE:
                done[f] = xlogy(count, log.args[0])
        if _is_power(new) and (meets_zero or any(g.op is graph.ABS for g in graph.walk([new]))):
            done[f] = graph.where(new.args[0] <= -np.inf, 0.0, new)
    return done[expr]


class Written:
    """`function(x, **params)`, called with its arguments in order.

    It is traced if it can be, and the trace then is the formula, whatever becomes of the variables
    that the function read. Otherwise it is called each time and differentiated numerically.
    """

    def __init__(
        self, function: Callable[..., Any], names: Sequence[str], probes: Any, has_edges: bool, meets_zero: bool
    ) -> None:
        """`probes` has a row of typical values for x and for each parameter.

        `has_edges` says that a parameter may lie on an end of its domain, and `meets_zero` that x may be 0.
        """
        self._function, self._names, self._probes = taking(function, names), names, probes
        self.symbols = [X, *map(graph.variable, names)]
        self.seen = self.trace()
        self.expr = self.seen if self.seen is not None and self._is_faithful(self.seen) else None
        self._branching = [] if self.expr is None else [f for f in graph.walk([self.expr]) if has_branches([f])]
        self.is_smooth = self.expr is not None and not self._branching
        """Whether it is traced, and has no corner or step that moves with the parameters."""
        if self.expr is not None:
            self.expr = _mended_at_zero(self.expr, has_edges, meets_zero)
        self._opaque = numerical(self.direct, stacks=self.expr is None and self._takes_arrays())

    @np.errstate(all="ignore")
    def _takes_arrays(self) -> bool:
        """Whether the parameters may be arrays too, so that one call serves several values of them."""
        try:
            together = self._call(*self._probes.copy())
            apart = [self.direct(probe[:1], *probe[1:])[0] for probe in self._probes.T]
            return np.shape(together) == (len(apart),) and np.allclose(together, apart, rtol=1e-12, equal_nan=True)
        except Exception:
            return False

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
            if isinstance(error, ArithmeticError) or is_out_of_domain(error):
                return np.nan
            raise

    def direct(self, *args: Any) -> Any:
        """The function itself. One that branches on its arguments is given them a number at a time."""
        shape = np.broadcast_shapes(*map(np.shape, args))
        if set(shape) == {1}:
            # In older NumPy, `math` takes an array of one with only a warning. Two get the usual error.
            return self.direct(*(np.resize(arg, 2) if np.ndim(arg) else arg for arg in args))[:1].reshape(shape)
        try:
            # Copies, since a formula may work in place on what it is given.
            x = np.array(np.broadcast_to(args[0], shape), float)[()]
            result = self._call(x, *(arg.copy() if type(arg) is np.ndarray else arg for arg in args[1:]))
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

    @cached_property
    def _switches(self) -> list[Expr]:
        """Formulas in x and the parameters, at whose roots this one goes from one branch to another."""
        switches = [f.args[0] for f in self._branching if f.op is graph.ABS]
        switches += [f.args[0] - f.args[1] for f in self._branching if f.op.name in _COMPARISONS]
        return [f for f in switches if f.depends & ROW]

    @cached_property
    def _gaps(self) -> Callable[..., Any]:
        return evaluator(self.symbols, self._switches)

    @np.errstate(all="ignore")
    def seams(self, *values: Any) -> list[Any]:
        """The values of x at which the branches meet, if the switches are linear in x."""
        pairs = zip(self._gaps(0.0, *values), self._gaps(1.0, *values), strict=True) if self._switches else ()
        return [np.divide(at_zero, at_zero - at_one) for at_zero, at_one in pairs]

    @cached_property
    @np.errstate(all="ignore")
    def joins_smoothly(self) -> bool:
        """Whether its branches meet with the same value and slopes, as a Crystal Ball's core and tail do."""
        others = [f for f in self._branching if not f.op.name.startswith("logical_")]
        if self.expr is None or len(others) > len(self._switches):
            return False
        values = self._probes[1:]
        jet = evaluator(self.symbols, list(partials(self.expr, self.symbols[1:], 1).values()))
        for index, seam in enumerate(self.seams(*values)):
            left, right = (np.broadcast_arrays(*jet(seam + side, *values), seam) for side in (-1e-10, 1e-10))
            is_root = np.all(np.abs(self._gaps(seam, *values)[index]) < 1e-12)
            if not (is_root and np.isfinite(left).all() and np.allclose(left, right, rtol=1e-7, atol=1e-7)):
                return False
        return True

    def kinked(self) -> str | None:
        """The parameter, if any, at whose value the formula switches from one branch to another."""
        for i, name in enumerate(self._names if self._switches else (), 1):
            gaps = self._gaps(self._probes[i], *self._probes[1:])
            if any(np.all(np.abs(gap) < 1e-12) for gap in gaps):
                return name
        return None
