"""Trace a function that holds its own data, such as a whole log-likelihood.

Arrays that the function meets become columns, and most numbers become constants, so the graph
records only the structure. The same code on other data gives the same graph, and with it the same
program and compiled kernel, while the data themselves are read afresh by every trace.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

import thetahat.calculus.special  # noqa: F401 (it registers SciPy's names)
from thetahat.calculus import graph
from thetahat.calculus.graph import ROW, TRACEABLE, Expr, TraceError

# A longer trace is a Python loop over the rows, which differences handle sooner than a graph is built.
_MOST_OPERATIONS = 600

_EXPONENT_TAKERS = ("power", "float_power")


def has_branches(nodes: Iterable[Expr]) -> bool:
    """Whether a formula switches as the variables move, so that its slopes can be wrong where its value is right."""
    return any(
        (f.op.logical or f.op.name in ("abs", "sign", "floor", "maximum", "minimum")) and f.depends & graph.VARIABLE
        for f in nodes
    )


def is_out_of_domain(error: Exception) -> bool:
    """Whether this is how `math` or a factorisation says what NumPy's arithmetic says with a NaN."""
    from_math = isinstance(error, ValueError) and str(error).startswith(("math domain", "expected a "))
    return from_math or isinstance(error, OverflowError | np.linalg.LinAlgError)


class Trace:
    """What a function computed, and the data that it used."""

    value: Expr
    """The function's result, summed if it was an array."""

    def __init__(self) -> None:
        self.constants: dict[float, Expr] = {}
        self.columns: dict[Expr, Any] = {}
        self.sizes: list[int] = []
        """The number of rows of each table. Arrays of one size share a table."""
        self.refusal = ""
        self._by_memory: dict[Any, Expr] = {}
        self._operations = 0

    def refuse(self, what: str) -> NoReturn:
        # Remembered, in case the function catches the error and carries on.
        self.refusal = self.refusal or f"{what} cannot be traced"
        raise TraceError(self.refusal)

    def count_operation(self) -> None:
        self._operations += 1
        if self._operations > _MOST_OPERATIONS:
            self.refuse("a long loop")

    def capture(self, data: Any) -> Expr:
        """The symbol for a number or an array."""
        if type(data) is np.ndarray and data.ndim:
            key = (data.ctypes.data, data.shape, data.strides, data.dtype)
            if key not in self._by_memory:
                self._by_memory[key] = symbol = graph.column(f"data{len(self.columns)}")
                self.columns[symbol] = data
            symbol = self._by_memory[key]
            return symbol > 0.5 if data.dtype.kind == "b" else symbol
        number = float(data)
        # Small halves are structure rather than data, and let the graph simplify.
        if not math.isfinite(number) or (abs(number) <= 2 and (2 * number).is_integer()):
            return graph.lift(number)
        if number not in self.constants:
            self.constants[number] = graph.constant(f"number{len(self.constants)}")
        return self.constants[number]

    def total(self, row: Expr, size: int) -> Expr:
        if size not in self.sizes:
            self.sizes.append(size)
        return graph.total(row, self.sizes.index(size))


class Tracer(NDArrayOperatorsMixin):
    """Stands in for a number or an array that depends on the parameters."""

    __slots__ = ("_trace", "expr", "shape")
    __pandas_priority__ = 5000

    def __init__(self, trace: Trace, expr: Expr, shape: tuple[int, ...] = ()) -> None:
        self._trace, self.expr, self.shape = trace, expr, shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0] if self.shape else self._trace.refuse("the length of a number")

    def _rearranged(self, rearrange: Callable[[Any], Any]) -> Tracer:
        """Elementwise work commutes with indexing and broadcasting, so apply them to the columns."""
        trace = self._trace
        trace.count_operation()
        used = [f for f in graph.walk([self.expr], lambda f: not f.depends & ROW) if f in trace.columns]
        replacements = {f: graph.number(trace.capture(rearrange(trace.columns[f]))) for f in used}
        shape = np.shape(rearrange(np.broadcast_to(False, self.shape)))
        return Tracer(trace, _substitute_rows(self.expr, replacements), shape)

    def __getitem__(self, key: Any) -> Tracer:
        return self._rearranged(lambda column: column[key])

    def _operand(self, value: Any) -> Any:
        if type(value) in (Tracer, float, int, np.float64):
            return value
        array = np.asarray(value)
        if array.dtype.kind not in "biuf" or not array.size or np.ma.isMaskedArray(value):
            self._trace.refuse(f"a {type(value).__name__} of this kind")
        return array

    def _elementwise(self, name: str, inputs: Any) -> Tracer:
        trace = self._trace
        trace.count_operation()
        if name not in TRACEABLE:
            trace.refuse(name)
        if all(type(side) is Tracer and side.shape in ((), self.shape) for side in inputs):
            return self._recorded(name, [side.expr for side in inputs], self.shape)
        operands = list(map(self._operand, inputs))
        if name == "where" and type(operands[0]) is np.ndarray:
            operands[0] = operands[0].astype(bool)
        shapes = {getattr(operand, "shape", ()) for operand in operands} - {()}
        shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
        args = []
        for operand in operands:
            own = getattr(operand, "shape", ())
            if type(operand) is Tracer:
                spread = own in ((), shape)
                args.append((operand if spread else operand._rearranged(lambda a: np.broadcast_to(a, shape))).expr)
            elif args and name in _EXPONENT_TAKERS and not own and (2.0 * float(operand)).is_integer():
                args.append(graph.lift(float(operand)))
            else:
                args.append(trace.capture(operand if own in ((), shape) else np.broadcast_to(operand, shape)))
        return self._recorded(name, args, shape)

    def _recorded(self, name: str, args: list[Expr], shape: tuple[int, ...]) -> Tracer:
        try:
            return Tracer(self._trace, graph.lift(TRACEABLE[name](*args)), shape)
        except TypeError:
            self._trace.refuse(f"this use of {name}")

    def sum(self, axis: int | None = None) -> Tracer:
        if axis is not None and self.ndim > 1:
            self._trace.refuse("a sum along one axis")
        if self.expr.depends & graph.TOTAL and self.shape:
            self._trace.refuse("a sum inside a sum")
        return Tracer(self._trace, self._trace.total(self.expr, self.size)) if self.shape else self

    def mean(self, axis: int | None = None) -> Any:
        return self.sum(axis) / self.size

    def dot(self, other: Any) -> Tracer:
        return self._dot(self, other)

    def _dot(self, a: Any, b: Any) -> Tracer:
        if np.ndim(a) != 1 or np.shape(a) != np.shape(b):
            self._trace.refuse("a matrix product")
        return self._elementwise("multiply", (a, b)).sum()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if Vector in map(type, inputs):
            return NotImplemented
        if method != "__call__" or options:
            self._trace.refuse(f"this use of {ufunc.__name__}")
        return self._dot(*inputs) if ufunc is np.matmul else self._elementwise(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if Vector in map(type, args):
            return NotImplemented
        if name in ("sum", "mean") and options.keys() <= {"axis"}:
            return getattr(self, name)(*args[1:], **options)
        if options:
            self._trace.refuse(f"{name} with keywords")
        if name in ("shape", "size", "ndim") and len(args) == 1:
            return getattr(self, name)
        if name == "diff" and len(args) == 1:
            return self[..., 1:] - self[..., :-1]
        return self._dot(*args) if name == "dot" else self._elementwise(name, args)

    def _in_place(self, _: Any) -> Any:
        # Python then computes `a = a + b`. Another name for the same array would not see the change,
        # which the comparison with direct calls finds.
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _in_place

    def _escape(self, *_: Any, **__: Any) -> NoReturn:
        self._trace.refuse("a branch on a value, or its conversion to a plain number or array,")

    __bool__ = __float__ = __int__ = __index__ = __array__ = __iter__ = _escape


class Vector(NDArrayOperatorsMixin):
    """Stands in for a short vector of parameters, entry by entry."""

    __slots__ = ("_entries",)
    __pandas_priority__ = 5000
    ndim = 1

    def __init__(self, entries: Iterable[Any]) -> None:
        self._entries = list(entries)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def size(self) -> int:
        return len(self)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Vector(self._entries[key])
        if not np.ndim(key):
            return self._entries[key]
        # An entry for each row, as in `level[group]`, is a sum over indicator columns.
        places = np.arange(len(self))[np.asarray(key)]
        return sum(entry * (places == i).astype(float) for i, entry in enumerate(self._entries))

    def sum(self) -> Any:
        return sum(self._entries)

    def dot(self, other: Any) -> Any:
        return self @ other

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise TraceError(f"this use of {ufunc.__name__} cannot be traced")
        sides = [side if type(side) in (Vector, Tracer) else np.asarray(side) for side in inputs]
        if ufunc is np.matmul and all(side.ndim in (1, 2) for side in sides):
            left, right = sides
            return sum(a * b for a, b in zip(left.T if left.ndim == 2 else left, right, strict=True))
        if any(side.shape not in ((), self.shape) for side in sides):
            raise TraceError("broadcasting a vector of parameters cannot be traced")
        return Vector(map(ufunc, *(side if side.shape else [side] * len(self) for side in sides)))

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function not in (np.sum, np.dot) or options:
            raise TraceError(f"{function.__name__} of a vector of parameters cannot be traced")
        return Vector.sum(*args) if function is np.sum else np.matmul(*args)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TraceError("converting a vector of parameters to a plain array cannot be traced")


def _stand_in(record: Trace, value: Any) -> Any:
    if type(value) is np.ndarray and value.dtype == object:
        if value.ndim > 1:
            record.refuse("a matrix of parameters")
        return Vector(_stand_in(record, entry) for entry in value)
    return Tracer(record, value) if type(value) is Expr else value


def _substitute_rows(root: Expr, replacements: dict[Expr, Expr]) -> Expr:
    """Replace columns, except inside the sums that have already been taken."""
    sums = {f: f for f in graph.walk([root], lambda f: f.op is graph.SUM) if f.op is graph.SUM}
    return graph.substitute([root], replacements | sums)[0]


def trace(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Trace:
    """Call `function` by keyword, following the arguments that hold expressions. Raises `TraceError`."""
    record = Trace()
    try:
        result = function(**{name: _stand_in(record, value) for name, value in arguments.items()})
        result = result.sum() if type(result) is Vector else result
        if type(result) is not Tracer:
            record.refuse("a result that does not come from the parameters")
        record.value = graph.number(result.sum().expr)
    except Exception as error:
        # The caller has run the function on plain numbers, so the fault lies with the stand-ins.
        raise TraceError(record.refusal or str(error)) from error
    if record.refusal:
        raise TraceError(record.refusal)
    return record
