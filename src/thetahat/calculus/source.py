"""Python source for graphs. Each back end runs the same text with its own functions bound."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import scipy

from thetahat.calculus import graph
from thetahat.calculus.elementary import FUNCTIONS, POLYNOMIAL, LibraryOp
from thetahat.calculus.graph import ROW, Expr, Value
from thetahat.calculus.primitive import CALL, ITEM, lower

# Python's parser refuses deep nesting, so a longer expression gets a name.
_LONGEST_INLINE = 600


class Writer:
    """Turns lowered expressions into statements. A node that is used once stays in line."""

    def __init__(self, names: Mapping[Expr, str]) -> None:
        self.names = dict(names)
        self.lines: list[str] = []
        self.bound: dict[str, Any] = {}
        """The library functions and opaque bodies that the text calls."""

    def write(self, roots: Sequence[Expr], later: Iterable[Expr] = ()) -> list[str]:
        """Add the statements that `roots` need, and return the text of each.

        Whatever `later` expressions share with them is named too, so that it is computed once.
        """
        names, everything = self.names, [*roots, *later]
        nodes = graph.walk(everything, names.__contains__)
        used = (f.args * 2 if f.op is POLYNOMIAL else f.args for f in nodes if f not in names)
        uses, guards = Counter(chain(everything, *used)), self.guards(everything, nodes)
        text: dict[Expr, str] = {}
        for f in nodes if len(everything) == len(roots) else graph.walk(roots, names.__contains__):
            if f in names:
                text[f] = names[f]
                continue
            text[f] = spelled = self.spell(f, [text[arg] for arg in f.args])
            if f.args and (uses[f] > 1 or len(spelled) > _LONGEST_INLINE):
                text[f] = name = names[f] = f"v{len(names)}"
                guard = f" if {' and '.join(sorted(guards[f]))} else nan" if guards.get(f) else ""
                self.lines.append(f"{name} = {spelled}{guard}")
        return [text[root] for root in roots]

    def guards(self, roots: Sequence[Expr], nodes: Sequence[Expr]) -> Mapping[Expr, frozenset[str]]:
        """For each node, conditions without which its value goes unused."""
        return {}

    def take(self, indent: int) -> str:
        """The statements written since the last call."""
        lines, self.lines = self.lines, []
        return "".join(f"{'    ' * indent}{line}\n" for line in lines)

    def spell(self, f: Expr, args: list[str]) -> str:
        op = f.op
        if op is graph.NUMBER:
            return f"({f.static!r})"
        if op is graph.SYMBOL:
            raise graph.TraceError(f"no value is given for {f.static}")
        if op is graph.WHERE:
            return self.choose(f, *args)
        if op is graph.MULTIPLY and f.args[0] is graph.MINUS_ONE:
            return f"(-{args[1]})"
        if op is POLYNOMIAL:
            text = repr(f.static[-1])
            for coefficient in f.static[-2::-1]:
                text = f"({text} * {args[0]} + {coefficient!r})"
            return text
        if op is ITEM:
            return f"{args[0]}[{f.static}]"
        if op is CALL:
            name = f"opaque{len(self.bound)}"
            self.bound[name] = f.static[0].body
            return f"{name}({f.static[1]}, {', '.join(args)})"
        if isinstance(op, LibraryOp):
            self.bound[op.name] = getattr(scipy.special, op.name)
        return op.template.format(*args) if op.template else f"{op.name}({', '.join(args)})"

    def choose(self, f: Expr, test: str, then: str, otherwise: str) -> str:
        return f"where({test}, {then}, {otherwise})"


def _is_picked(choice: Expr) -> bool:
    """Whether one condition serves every row, and either branch alone has the shape of the result."""
    test, then, otherwise = (arg.depends & ROW for arg in choice.args)
    return not test and then == otherwise


class ArrayWriter(Writer):
    """Source for NumPy arrays. A branch is skipped when its condition is one plain bool."""

    def guards(self, roots: Sequence[Expr], nodes: Sequence[Expr]) -> Mapping[Expr, frozenset[str]]:
        guards = dict.fromkeys(roots, frozenset[str]())
        for f in reversed(nodes) if any(f.op is graph.WHERE for f in nodes) else ():
            if f in self.names:
                continue
            given = f.op is graph.WHERE and _is_picked(f) and self.names.get(f.args[0])
            for i, arg in enumerate(f.args):
                needed = guards[f] | {f"{given} is not {i == 2}"} if given and i else guards[f]
                guards[arg] = guards.get(arg, needed) & needed
        return guards

    def choose(self, f: Expr, test: str, then: str, otherwise: str) -> str:
        if not _is_picked(f):
            return super().choose(f, test, then, otherwise)
        return f"pick({test}, lambda: {then}, lambda: {otherwise})"

    def define(self, source: str) -> Any:
        """The function `generated` that the source defines."""
        return _define(source, _ARRAY_FUNCTIONS | self.bound)


class FloatWriter(Writer):
    """Source for Python floats, which cost a tenth of length-one arrays.

    Where IEEE arithmetic gives an infinity or NaN, this code may raise one of `FLOAT_FAULTS`.
    """

    def spell(self, f: Expr, args: list[str]) -> str:
        if f.op in (graph.AND, graph.OR):
            return f"({args[0]} {f.op.name} {args[1]})"
        text = super().spell(f, args)
        return f"float({text})" if f.op is ITEM or isinstance(f.op, LibraryOp) else text

    def choose(self, f: Expr, test: str, then: str, otherwise: str) -> str:
        return f"({then} if {test} else {otherwise})"

    def define(self, source: str) -> Any:
        """The function `generated` that the source defines."""
        return _define(source, FLOAT_FUNCTIONS | self.bound)


FLOAT_FAULTS = (ArithmeticError, ValueError)


def _pick(test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    if isinstance(test, np.ndarray):
        return np.where(test, then(), otherwise())
    chosen = then() if test else otherwise()
    # A literal is a Python float, which would raise where IEEE arithmetic gives a value.
    return np.float64(chosen) if type(chosen) is float else chosen


_ARRAY_FUNCTIONS: dict[str, Any] = {name: op.evaluate for name, op in FUNCTIONS.items()}
_ARRAY_FUNCTIONS.update(where=np.where, pick=_pick, inf=math.inf, nan=math.nan)

FLOAT_FUNCTIONS: dict[str, Any] = {
    name: getattr(math, name.replace("arc", "a"), None) for name in [*FUNCTIONS, "inf", "nan"]
}
FLOAT_FUNCTIONS.update(
    abs=abs,
    sign=lambda x: 1.0 if x > 0 else -1.0 if x < 0 else x,
    floor=lambda x: float(math.floor(x)),
    maximum=lambda a, b: b if a < b or b != b else a,
    minimum=lambda a, b: b if b < a or b != b else a,
)


def _define(source: str, functions: dict[str, Any]) -> Any:
    # The text is ours alone: names come from counters and numbers from `repr`.
    exec(compile(source, "<thetahat>", "exec"), functions)
    return functions["generated"]


def evaluator(inputs: Sequence[Expr], outputs: Sequence[Value]) -> Callable[..., tuple[Any, ...]]:
    """A function of numbers or arrays, one for each input symbol, that returns the outputs."""
    names = [f"a{i}" for i in range(len(inputs))]
    writer = ArrayWriter(dict(zip(inputs, names, strict=True)))
    results = writer.write(lower(map(graph.number, outputs)))
    generated = writer.define(f"def generated({', '.join(names)}):\n{writer.take(1)}    return ({', '.join(results)},)")

    def evaluate(*values: Value) -> tuple[Any, ...]:
        with np.errstate(all="ignore"):
            return tuple(generated(*(np.asarray(value, dtype=float)[()] for value in values)))

    return evaluate
