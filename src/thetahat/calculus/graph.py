"""Expression graphs, and the tracer that builds them from plain NumPy code.

Calling a NumPy function on an `Expr` records the operation instead of performing it. Equal
expressions are the same object, so shared work is found by construction. Anything that is not on
the list of elementwise operations raises `TraceError`: a trace is either right or absent.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Hashable, Iterable
from operator import is_
from threading import RLock
from typing import Any, NoReturn
from weakref import ref

import numpy as np

Value = Any
"""A number, an array or an `Expr`: formulas are written once for all three."""

# What an expression depends on, as bits.
ROW = 1
VARIABLE = 2
TOTAL = 4


class TraceError(TypeError):
    """The function does something that a graph cannot record."""


class Op:
    """One kind of node.

    `slope(node, i)` is the derivative of a node in its i-th argument. `template` is its source
    text, in names that each back end binds to its own functions.
    """

    elementary = True

    def __init__(
        self,
        name: str,
        evaluate: Callable[..., Any] | None = None,
        slope: Callable[[Expr, int], Value] | None = None,
        template: str | None = None,
        *,
        logical: bool = False,
    ) -> None:
        self.name = name
        self.evaluate = evaluate
        self.slope = slope
        self.template = template
        self.logical = logical
        self.code = zlib.crc32(name.encode())

    def __repr__(self) -> str:
        return self.name


def _refuse(what: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise TraceError(f"{what} cannot be traced")

    return refuse


class Expr:
    """A node of a graph, which stands in for a number or a column while a function is traced."""

    __slots__ = ("__weakref__", "args", "depends", "elementary", "op", "rank", "static")

    op: Op
    args: tuple[Expr, ...]
    static: Any
    depends: int
    elementary: bool
    """Whether it has no primitive in it, and so needs no lowering."""
    rank: int
    """A hash of the structure, the same in every process, so that generated code is too."""

    def __add__(self, other: Value) -> Expr:
        return add(self, other)

    def __sub__(self, other: Value) -> Expr:
        return subtract(self, other)

    def __rsub__(self, other: Value) -> Expr:
        return subtract(other, self)

    def __mul__(self, other: Value) -> Expr:
        return multiply(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Value) -> Expr:
        return multiply(self, reciprocal(other))

    def __rtruediv__(self, other: Value) -> Expr:
        return multiply(other, reciprocal(self))

    def __pow__(self, other: Value) -> Expr:
        return power(self, other)

    def __rpow__(self, other: Value) -> Expr:
        return power(other, self)

    def __neg__(self) -> Expr:
        return multiply(-1.0, self)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return apply(ABS, self)

    def __lt__(self, other: Value) -> Expr:
        return apply(LESS, self, other)

    def __le__(self, other: Value) -> Expr:
        return apply(LESS_EQUAL, self, other)

    def __gt__(self, other: Value) -> Expr:
        return apply(LESS, other, self)

    def __ge__(self, other: Value) -> Expr:
        return apply(LESS_EQUAL, other, self)

    def __and__(self, other: Value) -> Expr:
        return connect(AND, self, other)

    def __or__(self, other: Value) -> Expr:
        return connect(OR, self, other)

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> Expr:
        return connect(NOT, self)

    # `where(shape == 0, a, b)` has the right value and the wrong slope, so equality ends a trace.
    __eq__ = __ne__ = _refuse("a test for equality")
    __bool__ = _refuse("a branch on a value")
    __len__ = __iter__ = __getitem__ = _refuse("indexing")
    __array__ = __float__ = __int__ = __index__ = _refuse("conversion to a number or an array")
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Value, **options: Any) -> Value:
        if method != "__call__" or options:
            raise TraceError(f"{ufunc.__name__}.{method} cannot be traced")
        return _record(ufunc.__name__, args)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Value:
        if options:
            raise TraceError(f"{function.__name__} with keywords cannot be traced")
        return _record(function.__name__, args)

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(repr, self.args))})" if self.args else str(self.static)


TRACEABLE: dict[str, Callable[..., Value]] = {}
"""How to record each NumPy and `scipy.special` function, by its name."""


def _record(name: str, args: Iterable[Value]) -> Value:
    if name not in TRACEABLE:
        raise TraceError(f"{name} cannot be traced")
    return TRACEABLE[name](*args)


class _Nodes(dict[Hashable, "ref[Expr]"]):
    """Every living node by its structure. Sweeping now and then costs a third of what `WeakValueDictionary` does."""

    lock = RLock()
    room = 10_000

    def keep(self, key: Hashable, new: Expr) -> Expr:
        # Nodes are compared by identity, so two threads must not each keep their own.
        with self.lock:
            if (known := self.get(key)) is not None and (other := known()) is not None:
                return other
            self[key] = ref(new)
            if len(self) > self.room:
                for dead in [key for key, known in self.items() if known() is None]:
                    del self[dead]
                self.room = 2 * len(self) + 10_000
        return new


_NODES = _Nodes()


def node(op: Op, args: tuple[Expr, ...] = (), static: Hashable = None, depends: int = 0) -> Expr:
    """The one node with this operation and these arguments."""
    key = (op, static, depends, *map(id, args))
    if (known := _NODES.get(key)) is not None and (found := known()) is not None:
        return found
    new = Expr()
    new.op, new.args, new.static = op, args, static
    rank, elementary = op.code if static is None else op.code + zlib.crc32(repr(static).encode()), op.elementary
    for arg in args:
        depends |= arg.depends
        elementary &= arg.elementary
        rank = hash((rank, arg.rank))
    new.depends, new.rank, new.elementary = depends & ~ROW if op is SUM else depends, rank, elementary
    return _NODES.keep(key, new)


NUMBER = Op("number")
SYMBOL = Op("symbol")
SUM = Op("sum")
ADD = Op("add", np.add, lambda *_: 1.0, "({0} + {1})")
SUBTRACT = Op("subtract", np.subtract, lambda _, i: (1.0, -1.0)[i], "({0} - {1})")
MULTIPLY = Op("multiply", np.multiply, lambda f, i: f.args[1 - i], "({0} * {1})")
RECIPROCAL = Op("reciprocal", np.reciprocal, lambda f, _: -(f * f), "(1.0 / {0})")
EXP = Op("exp", np.exp, lambda f, _: f)
LOG = Op("log", np.log, lambda f, _: 1 / f.args[0])
SQRT = Op("sqrt", np.sqrt, lambda f, _: 0.5 / f)
SIGN = Op("sign", np.sign, lambda *_: 0.0)
ABS = Op("abs", np.abs, lambda f, _: apply(SIGN, f.args[0]))
WHERE = Op("where", np.where)
LESS = Op("less", np.less, template="({0} < {1})", logical=True)
LESS_EQUAL = Op("less_equal", np.less_equal, template="({0} <= {1})", logical=True)
AND = Op("and", np.logical_and, template="({0} & {1})", logical=True)
OR = Op("or", np.logical_or, template="({0} | {1})", logical=True)
NOT = Op("not", np.logical_not, template="({0} ^ True)", logical=True)


def variable(name: str) -> Expr:
    """A number that changes from pass to pass, and that derivatives are taken in."""
    return node(SYMBOL, static=name, depends=VARIABLE)


def constant(name: str) -> Expr:
    """A number that is given once for each problem."""
    return node(SYMBOL, static=name)


def column(name: str) -> Expr:
    """A number that is given for each row."""
    return node(SYMBOL, static=name, depends=ROW)


def total(row: Value, table: int = 0) -> Expr:
    """The weighted sum of an expression over the rows of a table."""
    term = number(row)
    if term.depends & TOTAL:
        raise TraceError("a sum inside a sum cannot be traced")
    return ZERO if term is ZERO else node(SUM, (term,), table, TOTAL)


def lift(value: Value) -> Expr:
    """A value as a node."""
    if type(value) is Expr:
        return value
    if type(value) is not float and (np.ndim(value) or np.asarray(value).dtype.kind not in "biuf"):
        raise TraceError("an array or object from outside the function cannot be traced")
    return node(NUMBER, static=float(value))


def number(value: Value) -> Expr:
    """A value as a node that arithmetic can use: a condition counts as 1 or 0."""
    lifted = value if type(value) is Expr else lift(value)
    return where(lifted, ONE, ZERO) if lifted.op.logical else lifted


ZERO, ONE, MINUS_ONE = lift(0.0), lift(1.0), lift(-1.0)


def apply(op: Op, *values: Value) -> Expr:
    """A node for `op` on these values, worked out at once if they are all numbers."""
    args = tuple(map(number, values))
    if op.evaluate and all(arg.op is NUMBER for arg in args):
        with np.errstate(all="ignore"):
            return lift(op.evaluate(*(arg.static for arg in args)))
    if op is ABS and _is_negated(args[0]):
        args = (args[0].args[1],)
    return node(op, args)


def _in_order(op: Op, a: Expr, b: Expr) -> Expr:
    return node(op, (b, a) if b.op is NUMBER or (a.op is not NUMBER and b.rank < a.rank) else (a, b))


def _is_negated(a: Expr) -> bool:
    return a.op is MULTIPLY and a.args[0] is MINUS_ONE


def add(left: Value, right: Value) -> Expr:
    a, b = number(left), number(right)
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if a.op is NUMBER and b.op is NUMBER:
        return lift(a.static + b.static)
    if _is_negated(b):
        return subtract(a, b.args[1])
    return subtract(b, a.args[1]) if _is_negated(a) else _in_order(ADD, a, b)


def subtract(left: Value, right: Value) -> Expr:
    a, b = number(left), number(right)
    if a is ZERO or b is ZERO:
        return -b if a is ZERO else a
    if a.op is NUMBER and b.op is NUMBER:
        return lift(a.static - b.static)
    return add(a, b.args[1]) if _is_negated(b) else node(SUBTRACT, (a, b))


def multiply(left: Value, right: Value) -> Expr:
    a, b = number(left), number(right)
    if b.op is NUMBER:
        a, b = b, a
    if a.op is NUMBER:
        if a is ZERO or b is ZERO:
            return ZERO
        if a is ONE:
            return b
        if b.op is NUMBER:
            return lift(a.static * b.static)
        if b.op is MULTIPLY and b.args[0].op is NUMBER:
            return multiply(a.static * b.args[0].static, b.args[1])
    # Signs move outwards, where a sum absorbs them.
    elif _is_negated(a):
        return -multiply(a.args[1], b)
    elif _is_negated(b):
        return -multiply(a, b.args[1])
    return _in_order(MULTIPLY, a, b)


def reciprocal(value: Value) -> Expr:
    a = number(value)
    # A density that uses `1 / df` is thereby smooth at df = inf, when df is itself `1 / t`.
    if a.op is RECIPROCAL:
        return a.args[0]
    return apply(EXP, -a.args[0]) if a.op is EXP else apply(RECIPROCAL, a)


def log(value: Value) -> Expr:
    a = number(value)
    if a.op is RECIPROCAL:
        return -log(a.args[0])
    return a.args[0] if a.op is EXP else apply(LOG, a)


def power(base: Value, exponent: Value) -> Expr:
    a, b = number(base), number(exponent)
    if b.op is not NUMBER or not (2 * b.static).is_integer():
        return apply(EXP, b * log(a))
    if b.static < 0:
        return power(reciprocal(a), -b.static)
    if b.static < 2:
        return (a if b.static >= 1 else ONE) * (ONE if b.static.is_integer() else apply(SQRT, a))
    return power(a * a, b.static // 2) * power(a, b.static % 2)


def _condition(value: Value) -> Expr:
    test = lift(value)
    if not (test.op.logical or test.op is NUMBER):
        raise TraceError("a number used as a condition cannot be traced")
    return test


def connect(op: Op, *conditions: Value) -> Expr:
    """And, or, not."""
    tests = tuple(map(_condition, conditions))
    for known, other in zip(tests, tests[::-1], strict=True):
        if known.op is NUMBER:
            if op is NOT:
                return lift(not known.static)
            return other if bool(known.static) == (op is AND) else known
    return node(op, tests)


def where(condition: Value, then: Value, otherwise: Value) -> Expr:
    test, a, b = _condition(condition), number(then), number(otherwise)
    if test.op is NUMBER:
        return a if test.static else b
    return a if a is b else node(WHERE, (test, a, b))


_BUILDERS: dict[Op, Callable[..., Expr]] = {
    ADD: add,
    SUBTRACT: subtract,
    MULTIPLY: multiply,
    RECIPROCAL: reciprocal,
    LOG: log,
    WHERE: where,
    AND: lambda *tests: connect(AND, *tests),
    OR: lambda *tests: connect(OR, *tests),
    NOT: lambda test: connect(NOT, test),
}


def rebuild(original: Expr, args: tuple[Expr, ...]) -> Expr:
    """The same operation on other arguments."""
    op = original.op
    if all(map(is_, args, original.args)):
        return original
    if op is SUM:
        return total(args[0], original.static)
    if op in _BUILDERS:
        return _BUILDERS[op](*args)
    return apply(op, *args) if original.static is None else node(op, args, original.static)


def walk(roots: Iterable[Expr], stop: Callable[[Expr], Any] | None = None) -> list[Expr]:
    """Every node under `roots` once, arguments first. A node that passes `stop` is not opened."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    opened: list[Expr] = []
    pending = [iter(roots)]
    while pending:
        for current in pending[-1]:
            if current in seen:
                continue
            seen.add(current)
            if not current.args or (stop and stop(current)):
                order.append(current)
                continue
            opened.append(current)
            pending.append(iter(current.args))
            break
        else:
            pending.pop()
            if opened:
                order.append(opened.pop())
    return order


def substitute(roots: Iterable[Expr], replacements: dict[Expr, Expr]) -> list[Expr]:
    """The expressions with some of their nodes replaced."""
    roots = list(roots)
    done = dict(replacements)
    for current in walk(roots, replacements.__contains__):
        if current not in done:
            done[current] = rebuild(current, tuple(map(done.__getitem__, current.args)))
    return [done[root] for root in roots]


def symbols(roots: Iterable[Expr]) -> set[str]:
    """The names of the symbols that the expressions use."""
    return {current.static for current in walk(roots) if current.op is SYMBOL}
