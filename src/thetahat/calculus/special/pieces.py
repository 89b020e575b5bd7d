"""Functions made of pieces, for opaque primitives that must pay for only the piece in use."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.primitive import Order, lower
from thetahat.calculus.source import FLOAT_FAULTS, FloatWriter, evaluator

Piece = Callable[..., Sequence[Value]]
"""`piece(orders, *args)` returns one derivative for each order, as an opaque body does."""

_BLOCK = 384


def differentiated(formula: Callable[..., Value]) -> Piece:
    """A traceable formula as a piece. It is differentiated once for each set of orders."""

    @cache
    def outputs(orders: tuple[Order, ...]) -> tuple[list[Expr], list[Expr]]:
        inputs = [graph.variable(f"piece{i}") for i in range(len(orders[0]))]
        slopes = [Derivative(variable) for variable in inputs]
        value, results = graph.number(formula(*inputs)), []
        for order in orders:
            result = value
            for slope, count in zip(slopes, order, strict=True):
                for _ in range(count):
                    result = slope(result)
            results.append(result)
        return inputs, results

    @cache
    def on_floats(orders: tuple[Order, ...]) -> Any:
        inputs, results = outputs(orders)
        names = [variable.static for variable in inputs]
        writer = FloatWriter(dict(zip(inputs, names, strict=True)))
        returned = ", ".join(writer.write(lower(results)))
        return writer.define(f"def generated({', '.join(names)}):\n{writer.take(1)}    return ({returned},)")

    @cache
    def on_arrays(orders: tuple[Order, ...]) -> Any:
        return evaluator(*outputs(orders))

    def piece(orders: tuple[Order, ...], *args: Value) -> Any:
        if np.ndarray not in map(type, args):
            try:
                return on_floats(orders)(*map(float, args))
            except FLOAT_FAULTS:
                pass
        return on_arrays(orders)(*args)

    return piece


def either(test: Value, then: Piece, otherwise: Piece, orders: Sequence[Order], *args: Value) -> Sequence[Value]:
    """Run `then` on the elements that pass the test, and `otherwise` on the rest."""
    if not isinstance(test, np.ndarray):
        return (then if test else otherwise)(orders, *args)
    passed = np.count_nonzero(test)
    if passed in (0, test.size):
        return (then if passed else otherwise)(orders, *args)
    shape = np.broadcast(test, *args).shape
    test = np.broadcast_to(test, shape)
    results = [np.empty(shape) for _ in orders]
    for chosen, piece in ((test, then), (~test, otherwise)):
        parts = (np.broadcast_to(arg, shape)[chosen] if np.ndim(arg) else arg for arg in args)
        for result, values in zip(results, piece(orders, *parts), strict=True):
            result[chosen] = values
    return results


def in_blocks(piece: Piece) -> Piece:
    """The piece run on a few rows at a time, for one that builds a table with a line for each row."""

    def run(orders: Sequence[Order], *args: Value) -> Sequence[Value]:
        rows = np.broadcast(*args)
        if rows.size <= _BLOCK:
            return piece(orders, *args)
        flat = [np.broadcast_to(arg, rows.shape).ravel() if np.ndim(arg) else arg for arg in args]
        results = np.empty((len(orders), rows.size))
        for start in range(0, rows.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            results[:, block] = piece(orders, *(arg[block] if np.ndim(arg) else arg for arg in flat))
        return list(results.reshape(-1, *rows.shape))

    return run


def across(value: Value) -> Value:
    """A value for each row, shaped to broadcast along that row's line of a table."""
    return value[..., None] if isinstance(value, np.ndarray) else value


def choose(test: Value, then: Value, otherwise: Value) -> Value:
    """`np.where`, but numbers give a number and not an array without axes."""
    chosen = np.where(test, then, otherwise)
    return chosen[()] if isinstance(chosen, np.ndarray) else chosen
