"""Any array function as a traceable one, with derivatives from five-point differences.

Each argument's step is tuned to the function, row by row where the argument is an array. So neither
the argument's units nor an end of its domain close by costs accuracy.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.primitive import Opaque, Order

# With this share of the distance over which a function bends, a five-point rule errs by about 1e-12
# in the slope and 1e-10 in the curvature.
_STEP = 2.0**-9
_MOST_ROUNDS = 14
_MULTIPLES = np.array([-2.0, -1.0, 1.0, 2.0])


class _Line(NamedTuple):
    """The function's central differences along one direction, in units of the step."""

    first: Any
    second: Any
    third: Any
    fourth: Any


class _Differences:
    def __init__(self, function: Callable[..., Any], args: Sequence[Any], stacks: bool) -> None:
        self.function, self.args, self.stacks = function, args, stacks
        self.along = cache(self._along)

    def _at(self, moves: dict[int, Any]) -> Any:
        moved = (arg + moves[i] if i in moves else arg for i, arg in enumerate(self.args))
        return np.asarray(self.function(*moved), dtype=float)

    @cached_property
    def value(self) -> Any:
        return self._at({})

    def _line(self, steps: dict[int, Any]) -> _Line:
        if self.stacks:
            multiples = _MULTIPLES.reshape(4, *[1] * self.value.ndim)
            values = self._at({i: multiples * step for i, step in steps.items()})
        else:
            values = [self._at({i: k * step for i, step in steps.items()}) for k in _MULTIPLES]
        far_left, left, right, far_right = values - self.value
        odd, even = right - left, right + left
        third, fourth = (far_right - far_left) / 2 - odd, far_right + far_left - 4 * even
        return _Line(odd / 2 - third / 6, even - fourth / 12, third, fourth)

    def _along(self, i: int) -> tuple[Any, _Line]:
        """A good step for one argument, and the differences with it."""
        arg, value = self.args[i], self.value
        shared, matters = not np.ndim(arg), np.isfinite(value)
        noise = 1e-9 + 1e-13 * np.abs(value)
        # A power of two, so that adding it to the argument rounds nothing.
        size = np.ldexp(1.0, np.frexp(np.abs(arg))[1] - 1)
        step, least = np.maximum(size, 1.0) * _STEP, np.where(arg == 0, 1e-30, size * 2.0**-44)
        before, shrunk = np.inf, False
        for _ in range(_MOST_ROUNDS):
            line, used = self._line({i: step}), step
            first, second, third, fourth = map(np.abs, line)
            smooth = (fourth <= 3e-4 * second + noise) & (third <= 3e-4 * first + 100 * noise)
            # What a shorter step does not lessen is the function's own noise.
            rough = matters & ~smooth & ~((fourth < 1e-5) & (fourth > before / 4))
            rough = (rough.any() if shared else rough) & (step > least)
            if rough.any():
                outside = np.isnan(fourth) | np.isinf(fourth)
                outside = (outside & matters).any() if shared else outside
                shorter = np.where(outside & (size < step) & (arg != 0), size * _STEP, step / 16)
                step, before, shrunk = np.where(rough, shorter, step)[()], fourth, True
            elif not shrunk and 0 < (first + second).max(where=matters, initial=0) < 1e-7:
                step = step * 256
            else:
                break
        return used, line

    def derivative(self, order: Order) -> Any:
        moved = [i for i, count in enumerate(order) for _ in range(count)]
        if not moved:
            return self.value
        i, j = moved[0], moved[-1]
        step, line = self.along(i)
        if len(moved) == 1:
            return line.first / step
        if len(moved) > 2:
            lower = tuple(count - (k == i) for k, count in enumerate(order))
            left, right = (self.beside(i, k * 4 * step).derivative(lower) for k in (-1, 1))
            return (right - left) / (8 * step)
        if i == j:
            return line.second / (step * step)
        other_step, other = self.along(j)
        both = self._line({i: step / 2, j: other_step / 2})
        return (4 * both.second - line.second - other.second) / (2 * step * other_step)

    def beside(self, i: int, move: Any) -> "_Differences":
        args = [arg + move if k == i else arg for k, arg in enumerate(self.args)]
        return _Differences(self.function, args, self.stacks)


def _derivatives(here: _Differences, orders: Sequence[Order]) -> list[Any]:
    results = [here.derivative(order) for order in orders]
    for i in {i for order in orders for i, count in enumerate(order) if count}:
        stuck = np.isfinite(here.value) & ~np.isfinite(here.along(i)[1].second)
        if not stuck.any():
            continue
        # The argument is on an end of its domain. Carry the derivatives back from just inside.
        move = 2.0**-12 * np.maximum(np.abs(here.args[i]), 1.0)
        inwards = np.isfinite(here.beside(i, move).value)
        move = np.where(inwards if np.ndim(move) else inwards.any(), move, -move)[()]
        near, far = here.beside(i, move), here.beside(i, 2 * move)
        results = [
            np.where(stuck & ~np.isfinite(result), 2 * near.derivative(order) - far.derivative(order), result)
            for result, order in zip(results, orders, strict=True)
        ]
    return results


def numerical(function: Callable[..., Any], *, stacks: bool = False) -> Callable[..., Value]:
    """A traceable form of `function(*args)`, which works element by element on floats and arrays.

    An argument that is one number stays one number in every call, so the function may branch on it.
    With `stacks`, all its arguments must broadcast, and several points then go in one call.
    Outside its domain the function should give NaN or an infinity.
    """

    @np.errstate(all="ignore")
    def differences(orders: Sequence[Order], *args: Any) -> list[Any]:
        numbers = [np.asarray(arg, dtype=float)[()] for arg in args]
        return _derivatives(_Differences(function, numbers, stacks), orders)

    @cache
    def with_arguments(count: int) -> Opaque:
        return Opaque(differences, [None] * count)

    def traceable(*args: Value) -> Value:
        if any(type(arg) is Expr for arg in args):
            return with_arguments(len(args))(*args)
        return function(*args)

    return traceable
