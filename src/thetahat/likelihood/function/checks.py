"""Derivatives held against direct calls. A trace, or a hand-written gradient, can be wrong in silence."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.likelihood.surface import Point


def values_agree(direct: float, traced: float, grain: float = 0.0) -> bool:
    # A trace takes `log(exp(z))` as z, so it may be finite where the plain code underflows.
    return direct in (traced, -np.inf) or abs(direct - traced) <= 1e-8 + 1e-10 * abs(direct) + 10 * grain


def wrong_slope(function: Callable[[Point], float], point: Point, jet: Any, low: Point, high: Point) -> int | None:
    """A coordinate whose slope in `jet` the function itself contradicts.

    At a corner, any slope between the two one-sided ones passes.
    """
    size, middle = len(point), function(point)
    for i, x in enumerate(point):
        span, curvature = max(abs(x), 1.0), abs(jet[1 + size + i * (size + 1)])
        step = max(min(1e-5 * span, 1e-3 / np.sqrt(curvature + 1e-300)), 1e-12 * span)
        if not low[i] <= x - step < x + step <= high[i]:
            continue
        below, above = (function([*point[:i], x + move, *point[i + 1 :]]) - middle for move in (-step, step))
        slack = abs(above + below) + 1e-4 * abs(above - below) + 1e-13 * (abs(middle) + 1)
        if abs((above - below) / 2 - jet[1 + i] * step) > slack:
            return i
    return None
