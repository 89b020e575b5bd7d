"""Lanes: one number for each problem of a batch.

A batch of one keeps its numbers as Python floats, which cost a tenth of length-one arrays; a larger
batch keeps arrays whose last axis runs over the problems. Code written with arithmetic, `&`, `|`
and the functions here serves both.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.primitive import lower
from thetahat.calculus.source import FLOAT_FAULTS, ArrayWriter, FloatWriter

Lane = Any
"""A float or bool for one problem, or an array with an entry for each problem."""


def where(test: Lane, then: Any, otherwise: Any) -> Any:
    """Choose lanes, or sequences of lanes, problem by problem."""
    if type(test) is np.ndarray:
        return np.where(test, then, otherwise)
    return then if test else otherwise


def some(test: Lane) -> bool:
    return bool(test.any() if type(test) is np.ndarray else test)


def every(test: Lane) -> bool:
    return bool(test.all() if type(test) is np.ndarray else test)


def negate(test: Lane) -> Lane:
    return test ^ True


def larger(a: Lane, b: Lane) -> Lane:
    """The larger of two lanes; `b` where `a` is NaN."""
    test = a > b
    return np.where(test, a, b) if type(test) is np.ndarray else a if test else b


def smaller(a: Lane, b: Lane) -> Lane:
    """The smaller of two lanes; `b` where `a` is NaN."""
    test = a < b
    return np.where(test, a, b) if type(test) is np.ndarray else a if test else b


def power_of_two(size: Lane) -> Lane:
    """A power of two within a factor of two of `size`, or 1 for 0. Dividing by it loses nothing."""
    if type(size) is np.ndarray:
        return np.ldexp(1.0, np.frexp(size)[1].clip(-1000, 1000))
    exponent = math.frexp(size)[1]
    return 2.0 ** (-1000 if exponent < -1000 else 1000 if exponent > 1000 else exponent)


def take(lane: Lane, chosen: Any) -> Lane:
    """The lane of some of the problems. A plain number is shared by them all."""
    return lane[..., chosen] if type(lane) is np.ndarray and lane.ndim else lane


class Formula:
    """Straight-line arithmetic on lanes, traced once and then run as generated code.

    It obeys IEEE rules on floats too: an overflow or a division by zero is a value, not an error.
    Call it with floating-point warnings silenced.
    """

    def __init__(self, inputs: Sequence[Expr], outputs: Sequence[Value]) -> None:
        self._inputs = {symbol: f"a{i}" for i, symbol in enumerate(inputs)}
        self._outputs = lower(map(graph.lift, outputs))

    @classmethod
    def of(cls, function: Callable[..., Sequence[Value]], count: int) -> "Formula":
        """The formula of a function that takes `count` numbers."""
        inputs = [graph.variable(f"input{i}") for i in range(count)]
        return cls(inputs, function(*inputs))

    def expand(self, *args: Value) -> list[Expr]:
        """The outputs as expressions in these, for composing formulas."""
        return graph.substitute(self._outputs, dict(zip(self._inputs, map(graph.lift, args), strict=True)))

    def _generate(self, writer: ArrayWriter | FloatWriter) -> Any:
        results = "".join(f"{text}, " for text in writer.write(self._outputs))
        names = ", ".join(self._inputs.values())
        return writer.define(f"def generated({names}):\n{writer.take(1)}    return ({results})")

    @cached_property
    def on_floats(self) -> Any:
        """Like `single`, but it may raise one of `FLOAT_FAULTS`."""
        return self._generate(FloatWriter(self._inputs))

    @cached_property
    def _on_arrays(self) -> Any:
        return self._generate(ArrayWriter(self._inputs))

    def single(self, *values: Any) -> Any:
        """The outputs for one problem, whose inputs are Python floats."""
        try:
            return self.on_floats(*values)
        except FLOAT_FAULTS:
            return tuple(np.asarray(result).item() for result in self.batch(*values))

    def batch(self, *values: Any) -> Any:
        """The outputs for lanes of any kind."""
        return self._on_arrays(*[np.float64(value) if type(value) is float else value for value in values])

    def __call__(self, *values: Lane) -> Any:
        return self.batch(*values) if np.ndarray in map(type, values) else self.single(*map(float, values))
