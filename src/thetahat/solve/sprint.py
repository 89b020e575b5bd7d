"""Newton's method for the usual case: one problem, a good start, and nothing in the way."""

from collections.abc import Callable, Sequence
from typing import Any

from thetahat.solve.step import planner

_MOST_STEPS = 12
_INFINITY = float("inf")


def sprint(
    evaluate: Callable[..., Any], given: Sequence[Any], start: Sequence[float], box: Sequence[float], rows: float
) -> tuple[Any, ...] | None:
    """Take the steps that `climb` would, for as long as each is a plain success.

    `evaluate(*point, *given)` is the jet, and `box` the low sides and then the high. The results are
    the value, whether the point moved, the firmness, the point and the jet; or None at the first
    sign of trouble, which is left to `climb`.
    """
    size = len(start)
    plan, metric, point, least = planner(size).single, (0.0,) * size, start, -_INFINITY
    for steps in range(_MOST_STEPS):
        jet = evaluate(*point, *given)
        planned = plan(_INFINITY, *point, *box, *metric, *jet)
        usable, decrement, firmness, predicted, _, drift = planned[size : size + 6]
        if not (usable and jet[0] > least):
            return None
        point = planned[size + 6 :]
        if decrement < 1e-14 * rows and drift < 1e-5:
            return (jet[0] + predicted, steps > 0 or decrement > 1e-26 * rows, firmness, *point, *jet)
        least = jet[0] + 0.25 * predicted - 1e-13 * abs(jet[0])
    return None
