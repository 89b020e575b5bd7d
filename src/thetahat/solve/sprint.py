"""Newton's method for the usual case: one problem, a good start, and nothing in the way."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from thetahat.solve.step import free_planner, has_converged, has_moved

_MOST_STEPS = 12


def sprint(
    evaluate: Callable[..., Any],
    given: Sequence[Any],
    start: Sequence[float],
    box: Sequence[float],
    rows: float,
    sides: tuple[tuple[int, int], ...] = (),
) -> tuple[Any, ...] | None:
    """Take the steps that `climb` would, for as long as each is a plain success.

    `evaluate(*point, *given)` is the jet, and `box` the low sides and then the high. `sides` is as
    for `free_planner`. The results are the value, whether the point moved, the firmness, the point
    and the jet; or None at the first sign of trouble, which is left to `climb`. It may raise one of
    `FLOAT_FAULTS`.
    """
    plan, point, least = free_planner(len(start), sides), start, -math.inf
    for steps in range(_MOST_STEPS):
        jet = evaluate(*point, *given)
        usable, decrement, firmness, drift, point = plan(point, box, jet)
        if not (usable and jet[0] > least):
            return None
        if has_converged(decrement, drift, rows):
            return (jet[0] + decrement / 2, has_moved(steps, decrement, rows), firmness, point, jet)
        least = jet[0] + decrement / 8 - 1e-13 * abs(jet[0])
    return None
