"""Direct calls of a user's function."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from thetahat.calculus.capture import is_out_of_domain
from thetahat.errors import DataError
from thetahat.families.family import Params

_ROAMING = ContextVar("roaming", default=False)


@contextmanager
def roaming() -> Iterator[None]:
    """While the search looks far afield, an error from arithmetic or indexing only marks a point impossible."""
    token = _ROAMING.set(True)
    try:
        yield
    finally:
        _ROAMING.reset(token)


def double_precision() -> Any:
    """JAX works in single precision unless told, and a function may hide that it uses JAX."""
    jax = sys.modules["jax"]
    # Before version 0.8 the switch was experimental.
    return (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)


def written(arguments: Params) -> str:
    return ", ".join(f"{name}={np.array2string(np.asarray(v), threshold=8)}" for name, v in arguments.items())


class Call:
    """Calls a function by keyword, and checks that the result is a number or one number a row."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self.function, self.role = function, role
        self.uses_jax = False
        self._has_worked = False

    def result(self, arguments: Params) -> Any:
        try:
            if "jax" in sys.modules:
                with double_precision():
                    result = self.function(**arguments)
            else:
                result = self.function(**arguments)
        except Exception as error:
            is_refusal = isinstance(error, ArithmeticError | ValueError | IndexError | AssertionError)
            if self._has_worked and (is_out_of_domain(error) or (is_refusal and _ROAMING.get())):
                return np.float64("nan")
            advice = " If those values are not allowed, rule them out with bounds=." * self._has_worked
            error.add_note(f"thetahat had called your {self.role} with {written(arguments)}.{advice}")
            raise
        self._has_worked = True
        if type(result) is np.ndarray and result.dtype == float and result.size:
            return result
        if not self.uses_jax and "jax" in sys.modules and isinstance(result, sys.modules["jax"].Array):
            self.uses_jax = True
            return self.result(arguments)
        numbers = result.compressed() if isinstance(result, np.ndarray) and np.ma.isMA(result) else np.asarray(result)
        if numbers.dtype.kind not in "iuf" or not numbers.size:
            raise DataError(
                f"The {self.role} must return a real number, or one for each row, but returned {result!r:.60}."
            )
        return numbers

    def __call__(self, arguments: Params) -> float:
        return float(np.add.reduce(self.result(arguments), None, float))
