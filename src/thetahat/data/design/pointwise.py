"""Terms such as `np.log(x)` or `I(x**2)`, which each row gives alone, computed without formulaic's slow machinery."""

import ast
from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from thetahat.errors import DataError

_FUNCTIONS: dict[str, Any] = {name: getattr(np, name) for name in ("log", "log2", "log10", "exp", "exp2")}
_FUNCTIONS |= dict.fromkeys(("I", "offset"), np.positive)
RESERVED = frozenset({"np", *_FUNCTIONS})
"""A column with one of these names would hide the function."""


class Pointwise(NamedTuple):
    text: str
    code: CodeType
    columns: tuple[str, ...]

    def values(self, read: Callable[[str], Any]) -> Any:
        """The term on each row, given a way to read a column as floats."""
        names = {"np": np, **_FUNCTIONS} | {name: read(name) for name in self.columns}
        try:
            return np.asarray(eval(self.code, {"__builtins__": {}}, names), float)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise DataError(f"Cannot compute the term {self.text!r}: {error}") from error


@lru_cache(maxsize=1024)
def pointwise(text: str) -> Pointwise | None:
    """The term, if it is nothing but arithmetic and NumPy's functions of real numbers, on some columns."""
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError:
        return None
    columns: set[str] = set()

    def is_plain(node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name):
                columns.add(name)
                return True
            case ast.Constant(value=value):
                return type(value) in (int, float)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
                return is_plain(operand)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), left=left, right=right):
                return is_plain(left) and is_plain(right)
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                function = _FUNCTIONS.get(name)
            case ast.Call(func=ast.Attribute(value=ast.Name(id="np"), attr=name), args=args, keywords=[]):
                function = vars(np).get(name)
            case _:
                return False
        is_real = (
            isinstance(function, np.ufunc) and not function.signature and f"{'d' * len(args)}->d" in function.types
        )
        return is_real and all(map(is_plain, args))

    if not (is_plain(tree.body) and columns):
        return None
    return Pointwise(text, compile(tree, "<formula>", "eval"), tuple(sorted(columns)))
