"""Derivatives by differences, for a function that cannot be traced.

No fixed step suits every problem, and steps along the axes lose the digits of strongly correlated
parameters. So the steps follow the principal axes of the last Hessian, and each is as long as makes
the function bend by a set amount: far above its rounding error, far below a standard error.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.likelihood.function.objective import FunctionObjective
from thetahat.likelihood.function.secant import Secant
from thetahat.likelihood.surface import Point

# Along a level direction a step stops growing at this share of the coordinate's size.
_LONGEST, _LONGEST_IF_NOISY = 2e-3, 0.2
_SHORTEST = 1e-13


class Differenced(FunctionObjective):
    derivatives = "numerical"

    def __init__(
        self,
        function: Callable[[Point], float],
        low: Point,
        high: Point,
        whole: Sequence[bool],
        *,
        rounding: float = 2e-16,
        thrifty: bool = True,
    ) -> None:
        """`rounding` is the function's relative error. `thrifty` spends fewer calls far from a peak."""
        self._function, self._rounding, self._thrifty = function, rounding, thrifty
        self._smooth, self._is_smooth = np.flatnonzero(np.logical_not(whole)), not any(whole)
        self._low, self._high = (np.array(ends, float)[self._smooth] for ends in (low, high))
        self._curvature: Floats | None = None
        self._last: tuple[Any, Any] = None, None
        self.grain = max(1e-9, 100 * rounding)
        self._guide: Secant | None = None
        self._longest = _LONGEST

    def guide(self) -> Secant | None:
        is_clean = self._is_smooth and self._longest == _LONGEST
        self._guide = Secant(self._function, self._low, self._high) if is_clean else None
        return self._guide

    def value(self, point: Point) -> float:
        return self._function(point)

    def coarsen(self, noise: float, value: float) -> None:
        self.grain, self._rounding, self._last = noise, noise / max(abs(value), 10.0), (None, None)
        self._longest, self._curvature = _LONGEST_IF_NOISY, None

    def __call__(self, point: Point) -> list[float]:
        key, (last, jet) = tuple(point), self._last
        if key != last:
            self._last = _, jet = key, self._jet(np.array(point, float))
        return list(jet)

    def _jet(self, point: Floats) -> list[float]:
        size, smooth, value = len(point), self._smooth, self._function(point.tolist())
        if self._guide:
            self._curvature, self._guide = self._guide.curvature, None
        # A whole-number coordinate has no slope. Its made-up curvature keeps a climb from moving it.
        gradient, hessian = np.zeros(size), -np.eye(size)

        def at(place: Floats) -> float:
            if self._is_smooth:
                return self._function(place.tolist())
            moved = point.copy()
            moved[smooth] = place
            return self._function(moved.tolist())

        if len(smooth):
            found = self._differentiate(at, point[smooth], value) if np.isfinite(value) else None
            gradient[smooth], hessian[np.ix_(smooth, smooth)] = found or (np.nan, np.nan)
        return [value, *gradient.tolist(), *hessian.ravel().tolist()]

    def _directions(self, spans: Floats, bend: float, aligned: bool) -> Floats:
        """Steps, one a row, that would each bend the last quadratic by `bend`."""
        if self._curvature is None or not np.isfinite(self._curvature).all():
            return np.diag(self._longest / 20 * spans)
        lengths = np.minimum(np.sqrt(bend / np.abs(self._curvature.diagonal())), self._longest * spans)
        lengths = np.maximum(lengths, _SHORTEST * spans)
        if aligned:
            return np.diag(lengths)
        values, vectors = np.linalg.eigh(self._curvature * lengths * lengths[:, None])
        if np.abs(values).min() > bend / 30:
            return np.diag(lengths)
        steps = vectors.T * lengths
        stretch = np.minimum(np.sqrt(bend / np.abs(values)), self._longest / np.abs(steps / spans).max(1))
        return np.asarray(steps * stretch[:, None])

    def _differentiate(self, at: Callable[[Floats], float], point: Floats, value: float) -> Any:
        spans = np.maximum(np.abs(point), 1.0)
        bend = np.sqrt(50 * self._rounding * max(abs(value), 10.0))
        room = np.minimum(point - self._low, self._high - point)
        steps = self._directions(spans, bend, False)
        centre = point
        if (2 * np.abs(steps).sum(0) > room).any():
            # Beside an edge, take the differences a little way in and carry the gradient back.
            lengths = np.minimum(self._directions(spans, bend, True).diagonal(), (self._high - self._low) / 8)
            steps, centre = np.diag(lengths), np.clip(point, self._low + 2 * lengths, self._high - 2 * lengths)
        for _ in range(len(point) + 6):
            middle = value if centre is point else at(centre)
            found = self._stencil(at, centre, middle, steps, spans, bend) if np.isfinite(middle) else None
            if isinstance(found, tuple) and centre is not point and np.isfinite(found[1]).all():
                # A function that is singular at the edge is not described by differences beside it.
                gap = point - centre
                if abs(middle + gap @ (found[0] + found[1] @ gap / 2) - value) > bend / 100:
                    found = None
            if isinstance(found, tuple) and np.isfinite(found[1]).all():
                self._curvature = -found[1]
                return found[0] + found[1] @ (point - centre), found[1]
            if isinstance(found, np.ndarray):
                centre = np.clip(centre + found, self._low, self._high)
            else:
                steps, centre = steps / 16, point + (centre - point) / 16
        return None

    def _stencil(
        self, at: Callable[[Floats], float], centre: Floats, middle: float, steps: Floats, spans: Floats, bend: float
    ) -> tuple[Floats, Floats] | Floats | None:
        """The gradient and Hessian; or a move away from where the function is not finite; or None."""
        size = len(centre)
        room = np.minimum(centre - self._low, self._high - centre) / 2
        ahead, behind = np.empty(size), np.empty(size)
        for i in range(size):
            for attempt in range(6):
                steps[i] = (centre + steps[i]) - centre
                ahead[i], behind[i] = at(centre + steps[i]) - middle, at(centre - steps[i]) - middle
                bent = abs(ahead[i] + behind[i])
                if not bent < np.inf:
                    sides = float(np.isfinite(ahead[i])) - float(np.isfinite(behind[i]))
                    return 2.5 * sides * steps[i] if sides else None
                if bend / 30 < bent < bend * 30 or attempt == 5:
                    break
                longest = np.nanmin(np.minimum(self._longest * spans, room) / np.abs(steps[i]))
                shortest = _SHORTEST / np.abs(steps[i] / spans).max()
                factor = min(max(np.sqrt(bend / bent), 1e-3, shortest), longest)
                if 0.5 < factor < 2:
                    break
                steps[i] *= factor
        slopes, bends = (ahead - behind) / 2, ahead + behind
        hessian = np.diag(bends)
        pairs = list(combinations(range(size), 2))
        for i, j in pairs:
            hessian[i, j] = hessian[j, i] = at(centre + steps[i] + steps[j]) - middle - ahead[i] - ahead[j]
        self.roughness = 0.0
        inside = (room > 2 * np.abs(steps).max(0)).all()
        if not (self._thrifty and inside) or (slopes * slopes / np.abs(bends).clip(1e-300)).sum() < 1e-5:
            for i, j in pairs:
                back = at(centre - steps[i] - steps[j]) - middle - behind[i] - behind[j]
                hessian[i, j] = hessian[j, i] = (hessian[i, j] + back) / 2
            # One longer step along all the axes at once shows whether a quadratic fits. Over many rows it does.
            shares = np.linspace(1.6, 2.0, size)
            forth, back = (at(centre + sign * shares @ steps) - middle for sign in (1, -1)) if inside else (np.nan,) * 2
            misfit = abs(forth + back - shares @ hessian @ shares) + abs(forth - back - 2 * shares @ slopes) / 2
            if self._thrifty and abs(middle) > 200 and misfit < 1e-2 * np.abs(bends).min():
                return _in_coordinates(steps, slopes, hessian)
            # Richardson's extrapolation from steps twice as long removes the slopes' leading error.
            far = np.array([[at(centre + 2 * step), at(centre - 2 * step)] for step in steps]) - middle
            if not np.isfinite(far).all():
                return None
            slopes = (4 * slopes - (far[:, 0] - far[:, 1]) / 4) / 3
            self.roughness = float(((far.sum(1) / 4 - bends) / np.maximum(np.abs(bends), bend / 100)).max())
        return _in_coordinates(steps, slopes, hessian)


def _in_coordinates(steps: Floats, slopes: Floats, hessian: Floats) -> tuple[Floats, Floats] | None:
    """The gradient and Hessian, from those in units of the steps."""
    try:
        inverse = np.linalg.inv(steps)
    except np.linalg.LinAlgError:
        return None
    return inverse @ slopes, inverse @ hessian @ inverse.T
