"""The NumPy and `scipy.special` functions that can be traced, each with its derivative rule."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy

from thetahat.calculus import graph
from thetahat.calculus.graph import TRACEABLE, Expr, Op, Value, apply, where

FUNCTIONS: dict[str, Op] = {op.name: op for op in (graph.EXP, graph.LOG, graph.SQRT, graph.SIGN, graph.ABS)}
"""The NumPy functions that generated code calls by name."""


def _numpy(name: str, slope: Callable[[Expr, Expr], Value]) -> None:
    FUNCTIONS[name] = Op(name, getattr(np, name), lambda f, _: slope(f, f.args[0]))


_numpy("log1p", lambda f, x: 1 / (1 + x))
_numpy("expm1", lambda f, x: np.exp(x))
_numpy("sin", lambda f, x: np.cos(x))
_numpy("cos", lambda f, x: -np.sin(x))
_numpy("tan", lambda f, x: 1 + f * f)
_numpy("arcsin", lambda f, x: 1 / np.sqrt((1 - x) * (1 + x)))
_numpy("arccos", lambda f, x: -1 / np.sqrt((1 - x) * (1 + x)))
_numpy("arctan", lambda f, x: 1 / (1 + x * x))
_numpy("sinh", lambda f, x: np.cosh(x))
_numpy("cosh", lambda f, x: np.sinh(x))
_numpy("tanh", lambda f, x: np.cosh(x) ** -2)
_numpy("arcsinh", lambda f, x: 1 / np.sqrt(1 + x * x))
_numpy("arctanh", lambda f, x: 1 / ((1 - x) * (1 + x)))
_numpy("floor", lambda f, x: 0.0)
FUNCTIONS["maximum"] = Op("maximum", np.maximum, lambda f, i: (f.args[0] < f.args[1]) * (2 * i - 1) + (1 - i))
FUNCTIONS["minimum"] = Op("minimum", np.minimum, lambda f, i: (f.args[1] < f.args[0]) * (2 * i - 1) + (1 - i))
FUNCTIONS["arctan2"] = Op(
    "arctan2", np.arctan2, lambda f, i: (1 - 2 * i) * f.args[1 - i] / (f.args[0] ** 2 + f.args[1] ** 2)
)

TRACEABLE.update({name: partial(apply, op) for name, op in FUNCTIONS.items()})
TRACEABLE.update(
    add=graph.add,
    subtract=graph.subtract,
    multiply=graph.multiply,
    divide=lambda a, b: graph.multiply(a, graph.reciprocal(b)),
    reciprocal=graph.reciprocal,
    negative=lambda a: -a,
    positive=lambda a: a,
    power=graph.power,
    float_power=graph.power,
    square=lambda a: a * a,
    log=graph.log,
    log2=lambda a: graph.log(a) / math.log(2),
    log10=lambda a: graph.log(a) / math.log(10),
    exp2=lambda a: 2.0**a,
    absolute=abs,
    fabs=abs,
    hypot=lambda a, b: np.sqrt(a * a + b * b),
    clip=lambda a, low, high: np.minimum(np.maximum(a, low), high),
    where=where,
    zeros_like=lambda a: graph.ZERO,
    ones_like=lambda a: graph.ONE,
    less=partial(apply, graph.LESS),
    less_equal=partial(apply, graph.LESS_EQUAL),
    greater=lambda a, b: apply(graph.LESS, b, a),
    greater_equal=lambda a, b: apply(graph.LESS_EQUAL, b, a),
    logical_and=partial(graph.connect, graph.AND),
    bitwise_and=partial(graph.connect, graph.AND),
    logical_or=partial(graph.connect, graph.OR),
    bitwise_or=partial(graph.connect, graph.OR),
    logical_not=partial(graph.connect, graph.NOT),
    invert=partial(graph.connect, graph.NOT),
)


class LibraryOp(Op):
    """A real function of `scipy.special`, which compiled loops reach through `cython_special`."""


LIBRARY: dict[str, LibraryOp] = {}


def library(name: str, *slopes: Callable[..., Value] | None) -> Callable[..., Value]:
    """`scipy.special.<name>` as a traceable function, which imports SciPy only when it runs.

    `slopes[i](*args)` is the derivative in the i-th argument. Leave them out for a function that
    only the body of a primitive uses, since bodies are never differentiated.
    """

    def evaluate(*args: Value) -> Value:
        return getattr(scipy.special, name)(*args)

    def slope(f: Expr, i: int) -> Value:
        if i >= len(slopes) or (rule := slopes[i]) is None:
            raise graph.TraceError(f"{name} has no derivative in argument {i + 1}")
        return rule(*f.args)

    def call(*args: Value) -> Value:
        return apply(op, *args) if any(type(arg) is Expr for arg in args) else evaluate(*args)

    op = LIBRARY[name] = LibraryOp(name, evaluate, slope)
    TRACEABLE[name] = call
    return call


def _horner(x: Value, coefficients: Sequence[float]) -> Any:
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def _polynomial_slope(f: Expr, _: int) -> Value:
    return polynomial(f.args[0], [k * coefficient for k, coefficient in enumerate(f.static)][1:])


POLYNOMIAL = Op("polynomial", _horner, _polynomial_slope)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """`coefficients[0] + coefficients[1] * x + ...`, as a single node."""
    if type(x) is not Expr or len(coefficients) == 1:
        return _horner(x, coefficients)
    return graph.node(POLYNOMIAL, (x,), tuple(map(float, coefficients)))
