"""Functions that carry their own derivatives.

A stable formula for a value is seldom a stable formula for its slope, so a primitive is never
differentiated through its body. For each argument it gives either a rule in other traceable
functions, or (with `None`) the derivatives themselves, by order.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Expr, Op, Value

Order = tuple[int, ...]
"""How many times a primitive has been differentiated in each argument that has no rule."""

Rule = Callable[..., Value] | None


class Primitive(Op):
    """A function whose body is traceable NumPy, so that every engine can run it in line."""

    elementary = False

    def __init__(self, body: Callable[..., Any], slopes: Sequence[Rule]) -> None:
        super().__init__(body.__name__, slope=self._slope)
        self.__doc__ = body.__doc__
        self.body = body
        self._rules = slopes
        self._ordered = [i for i, rule in enumerate(slopes) if rule is None]

    def __call__(self, *args: Value, order: int | Order = 0) -> Value:
        if isinstance(order, int):
            order = (order,) * len(self._ordered)
        if any(type(arg) is Expr for arg in args):
            return graph.node(self, tuple(map(graph.number, args)), order)
        with np.errstate(all="ignore"):
            return self.compute(order, *(np.asarray(arg, dtype=float)[()] for arg in args))[()]

    def compute(self, order: Order, *args: Value) -> Value:
        return self.body(*args, *order)

    def _slope(self, f: Expr, i: int) -> Value:
        rule = self._rules[i]
        if rule is None:
            raised = (count + (j == i) for j, count in zip(self._ordered, f.static, strict=True))
            return graph.node(self, f.args, tuple(raised))
        if not any(f.static):
            return rule(*f.args)
        # Mixed derivatives commute: differentiate the rule as often as the node has been.
        slots = [graph.variable(f"slot{j}") for j in range(len(f.args))]
        mixed = graph.number(rule(*slots))
        for j, count in zip(self._ordered, f.static, strict=True):
            differentiate = Derivative(slots[j])
            for _ in range(count):
                mixed = differentiate(mixed)
        return graph.substitute([mixed], dict(zip(slots, f.args, strict=True)))[0]


class Opaque(Primitive):
    """A function whose body is any array code. Rows that use one run on the NumPy engine."""

    def compute(self, order: Order, *args: Value) -> Value:
        return np.asarray(self.body((order,), *args)[0])


def primitive(*slopes: Rule) -> Callable[[Callable[..., Value]], Primitive]:
    """Declare `body(*args, *order)`, with one slope rule or `None` for each argument."""
    return lambda body: Primitive(body, slopes)


def opaque(*slopes: Rule) -> Callable[[Callable[..., Sequence[Value]]], Opaque]:
    """Declare `body(orders, *args)`, which returns one result for each `Order` that is wanted.

    The arguments are floats or arrays that broadcast. One call serves all the orders in a program.
    """
    return lambda body: Opaque(body, slopes)


CALL = Op("call")
"""One call of an opaque body. Its `static` is the primitive and the orders wanted."""

ITEM = Op("item")
"""One result of a call."""


def lower(roots: Iterable[Expr]) -> list[Expr]:
    """The expressions with each primitive replaced by its body, ready for a back end."""
    roots = list(roots)
    done: dict[Expr, Expr] = {}

    def expand(top: Expr) -> Expr:
        for f in graph.walk([top], lambda f: f.elementary or f in done):
            if f.elementary:
                done[f] = f
            elif f not in done:
                args = tuple(done[arg] for arg in f.args)
                if type(f.op) is Primitive:
                    done[f] = expand(graph.number(f.op.compute(f.static, *args)))
                else:
                    done[f] = graph.rebuild(f, args)
        return done[top]

    return _merge_calls([expand(root) for root in roots])


def _merge_calls(roots: list[Expr]) -> list[Expr]:
    def call_of(f: Expr) -> tuple[Any, ...]:
        return (f.op, *map(id, f.args))

    nodes = graph.walk(roots, lambda f: f.elementary)
    wanted: dict[tuple[Any, ...], list[Order]] = {}
    for f in nodes:
        if type(f.op) is Opaque:
            wanted.setdefault(call_of(f), []).append(f.static)
    if not wanted:
        return roots
    done: dict[Expr, Expr] = {}
    for f in nodes:
        if f.elementary:
            done[f] = f
            continue
        args = tuple(done[arg] for arg in f.args)
        if type(f.op) is Opaque:
            orders = tuple(sorted(wanted[call_of(f)]))
            done[f] = graph.node(ITEM, (graph.node(CALL, args, (f.op, orders)),), orders.index(f.static))
        else:
            done[f] = graph.rebuild(f, args)
    return [done[root] for root in roots]


@primitive(lambda x: 0.0)
def held(x: Value) -> Value:
    """`x` as one constant factor, which is neither differentiated nor multiplied out."""
    return x
