"""A cheap guide to the peak of a function that cannot be traced.

Accurate derivatives cost several calls for each pair of parameters, and are needed only at the end.
On the way, one call for each parameter gives the slopes, and the curvature is updated from their
change (BFGS). It is measured afresh only when a step has shown it to be poor.
"""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from thetahat.engines.table import Floats
from thetahat.likelihood.surface import Point


class _Visit(NamedTuple):
    point: Floats
    value: float
    slopes: Floats


class Secant:
    grain = 1e-7
    max_steps = 150

    def __init__(self, function: Callable[[Point], float], low: Floats, high: Floats) -> None:
        self._function, self._low, self._high = function, low, high
        self._best: _Visit | None = None
        self._updates = 0
        self.curvature: Floats | None = None
        """Minus the Hessian at the highest point so far, roughly."""

    def __call__(self, point: Point) -> list[float]:
        value, size, last = self._function(point), len(point), self._best
        if not np.isfinite(value):
            return [value, *[np.nan] * (size + size * size)]
        # The climb rejects a lower point without looking at its derivatives.
        if last is None or value > last.value - self.grain:
            here = np.array(point)
            slopes = self._updated(last, here, value) if last and self._is_trusted(last, here, value) else None
            slopes = self._measured(here, value) if slopes is None else slopes
            if slopes is None:
                return [value, *[np.nan] * (size + size * size)]
            self._best = last = _Visit(here, value, slopes)
        assert self.curvature is not None
        return [value, *last.slopes.tolist(), *(-self.curvature).ravel().tolist()]

    def _steps(self, point: Floats, bend: float) -> Floats:
        """For each coordinate, a step that stays in the box and bends the function by about this much."""
        spans = np.maximum(np.abs(point), 1.0)
        steps = 1e-4 * spans
        if self.curvature is not None:
            steps = np.maximum(np.minimum(np.sqrt(bend / np.abs(self.curvature.diagonal())), 10 * steps), 1e-13 * spans)
        return np.asarray((point + np.where(point + 2 * steps > self._high, -steps, steps)) - point)

    def _rises(self, point: Floats, value: float, moves: Floats) -> Floats:
        return np.array([self._function(place) - value for place in (point + moves).tolist()])

    def _is_trusted(self, last: _Visit, point: Floats, value: float) -> bool:
        """Whether the last step gained about what was foretold, or measuring would cost too much as yet."""
        assert self.curvature is not None
        move = point - last.point
        foretold = move @ (last.slopes - self.curvature @ move / 2)
        return bool(abs(value - last.value - foretold) < 0.3 * foretold + 1e-6) or 2 * self._updates + 4 < len(point)

    def _updated(self, last: _Visit, point: Floats, value: float) -> Floats | None:
        assert self.curvature is not None
        steps = self._steps(point, 1e-14 * max(abs(value), 10.0))
        slopes = self._rises(point, value, np.diag(steps)) / steps + self.curvature.diagonal() * steps / 2
        move, change = point - last.point, last.slopes - slopes
        expected = self.curvature @ move
        bent, foretold = move @ change, move @ expected
        if not (0 < bent < np.inf and foretold > 0):
            return None
        # The two values tell how the curvature changed along the step, and so what it is at the end.
        at_end = 4 * bent - 6 * (move @ last.slopes) + 6 * (value - last.value)
        if bent > 1e-3:
            change = change + expected * (min(max(at_end, bent / 2), 2 * bent) - bent) / foretold
        kept = self.curvature - expected * expected[:, None] / foretold
        self.curvature = kept + change * change[:, None] / (move @ change)
        self._updates += 1
        return np.asarray(slopes)

    def _measured(self, point: Floats, value: float) -> Floats | None:
        steps = self._steps(point, 1e-9 * max(abs(value), 10.0))
        moves = np.diag(steps)
        if np.any(point + 2 * steps < self._low):
            return None
        near, far = self._rises(point, value, moves), self._rises(point, value, 2 * moves)
        bends = np.diag(far - 2 * near)
        # With many parameters, updates learn the cross terms for fewer calls than measuring them takes.
        for i, j in combinations(range(len(point)), 2) if self._best or len(point) < 8 else ():
            both = self._function((point + moves[i] + moves[j]).tolist()) - value
            bends[i, j] = bends[j, i] = both - near[i] - near[j]
        if not np.isfinite(bends).all():
            return None
        # The updates need a curvature that is definite, so any rising direction is turned over.
        sizes = np.sqrt(np.abs(bends.diagonal()) + 1e-300)
        values, vectors = np.linalg.eigh(-bends / sizes / sizes[:, None])
        vectors *= (sizes / steps)[:, None]
        self.curvature, self._updates = vectors * np.abs(values) @ vectors.T, 0
        return np.asarray((2 * near - far / 2) / steps)
