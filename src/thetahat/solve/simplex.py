"""Nelder and Mead's method, which needs no derivatives, restarted until it gains no more."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

_MOST_RESTARTS = 60
_IDLE_RESTARTS = 3


def climb_without_slopes(
    value: Callable[[list[float]], float], start: Sequence[float], low: Sequence[float], high: Sequence[float]
) -> tuple[list[float], float, bool]:
    """The best point found, its value, and whether fresh simplices of several sizes failed to better it.

    A simplex can collapse on a crease short of the peak, which is why one run proves nothing.
    """
    size, rng, box = len(start), np.random.default_rng(0), scipy.optimize.Bounds(low, high)
    point, idle = np.clip(start, low, high), 0
    best = value(point.tolist())
    for restart in range(_MOST_RESTARTS):
        spans = np.maximum(np.abs(point), 1.0)
        turned = np.linalg.qr(rng.standard_normal((size, size)))[0] if restart else np.eye(size)
        steps = turned * spans * 0.1 * 0.03**idle
        steps = np.where((point + steps < low) | (point + steps > high), -steps, steps)
        tie = 1e-11 + 1e-14 * abs(best) if np.isfinite(best) else 1e-11
        options = {"initial_simplex": np.clip([point, *(point + steps)], low, high), "adaptive": size > 2}
        options |= {"xatol": 1e-12 * spans.max(), "fatol": tie, "maxfev": 600 * size}
        found = scipy.optimize.minimize(
            lambda x: -value(x.tolist()), point, method="Nelder-Mead", bounds=box, options=options
        )
        idle = 0 if -found.fun > best + 10 * tie else idle + 1
        if -found.fun > best:
            point, best = found.x, float(-found.fun)
        if idle == _IDLE_RESTARTS or best == np.inf or np.abs(point).max() > 1e100:
            break
    return point.tolist(), best, idle == _IDLE_RESTARTS and bool(np.isfinite(best))
