"""The quick way to a profile limit: Newton's method straight to the contour (Venzon and Moolgavkar 1988).

A limit is where the target is stationary along the contour of the log-likelihood. All limits are solved
for together. Any that does not settle in a few well-behaved steps is left to the careful march.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import lt, mul
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Formula
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats, Indices
from thetahat.inference.peak import Peak
from thetahat.inference.targets import both_sides
from thetahat.likelihood.model import Model
from thetahat.solve.step import inverter

Jets = Callable[[Floats, Indices], tuple[Floats, Floats, Floats]]

_MOST_STEPS = 14
# The step after this one would be about its square, in standard errors.
_SETTLED = 3e-4
_MOST_ON_FLOATS = 4


def coordinate_jets(uses: Any) -> Jets:
    """For entries that are each a coordinate, which a line of `uses` marks."""
    units, flat = uses * 1.0, np.zeros((1, uses.shape[1], uses.shape[1]))

    def jets(points: Floats, entries: Indices) -> tuple[Floats, Floats, Floats]:
        return (points * units[entries]).sum(1), units[entries], flat

    return jets


def limit_points(peak: Peak, jets: Jets, entries: Indices, sides: Floats, drop: float) -> Floats:
    """For each entry and side (-1 or 1), the point of its limit, or NaN if that was not found."""
    size, found = len(peak.point), np.full((len(entries), len(peak.point)), np.nan)
    slopes = jets(np.broadcast_to(peak.point, found.shape), entries)[1]
    slopes = slopes / abs(slopes).max(1, keepdims=True)
    directions = sides[:, None] * (slopes @ peak.spread)
    steps = directions * np.sqrt(2 * drop / abs((directions * slopes).sum(1, keepdims=True)))
    active = np.flatnonzero(np.isfinite(steps).all(1))
    steps = steps[active]
    bases = np.broadcast_to(peak.point, steps.shape)
    for _ in range(_MOST_STEPS):
        if not len(active):
            break
        points = np.minimum(np.maximum(bases + steps, peak.box[0]), peak.box[1])
        jet = peak.jets_at(points)
        fall, gradient = peak.top - jet[:, 0], jet[:, 1 : 1 + size]
        _, normal, bend = jets(points, entries[active])
        scale = sides[active] / abs(normal).max(1)
        normal, bend = normal * scale[:, None], bend * scale[:, None, None]
        weighed = normal @ peak.spread
        multiplier = -(weighed * gradient).sum(1) / (weighed * normal).sum(1)
        # Working with the root of the fall, which is nearly linear, lengthens Newton's reach.
        excess = 2 * (fall - np.sqrt(fall * drop))
        system = np.zeros((len(active), size + 1, size + 1))
        system[:, :size, :size] = hessian = (
            jet[:, 1 + size :].reshape(-1, size, size) + multiplier[:, None, None] * bend
        )
        system[:, :size, size], system[:, size, :size] = normal, gradient
        sound = np.isfinite(system.sum((1, 2)) + excess) & (fall < 8 * drop)
        system[~sound] = np.eye(size + 1)
        try:
            solution = np.linalg.solve(system, np.concatenate((-gradient, excess[:, None]), 1)[:, :, None])[:, :, 0]
        except np.linalg.LinAlgError:
            break
        ahead = solution[:, :size]
        length = np.sqrt(((ahead @ peak.curvature) * ahead).sum(1))
        settled = sound & (length < _SETTLED) & (abs(excess) < _SETTLED * drop)
        if settled.any():
            good = settled & (solution[:, size] > 0)
            good[good] = _is_outermost(peak, hessian[good], normal[good])
            found[active[good]] = (points + ahead)[good]
        # From an impossible point, or one far outside, back off.
        bases = np.where(sound[:, None], points, bases)
        steps = np.where(sound[:, None], ahead * np.minimum(1.0, np.sqrt(2 * drop) / length)[:, None], steps / 2)
        going = ~settled & ~(fall < 0)
        if not going.all():
            active, bases, steps = active[going], bases[going], steps[going]
    found[((found < peak.box[0]) | (found > peak.box[1])).any(1)] = np.nan
    return found


def coordinate_limits(peak: Peak, names: Sequence[str], drop: float) -> Floats | None:
    """The limits of parameters that are each a coordinate, as two lines, if every one is found at once.

    For a few parameters, Python's floats are several times quicker than the arrays of `limit_points`.
    """
    model, size = peak.surface, len(peak.point)
    if not (isinstance(model, Model) and type(model.sample) is Sample and size <= _MOST_ON_FLOATS and peak.is_smooth):
        return None
    own = [coordinate.name for coordinate in model.coordinates]
    # A long step could pass over a higher peak unseen.
    if not set(names) <= set(own) or model.may_have_other_peaks(peak.point.tolist()):
        return None
    if (corners := _coordinate_corners(peak, map(own.index, names), drop)) is None:
        return None
    low, high = map(model.working_params, corners)
    return np.array([sorted((low[name], high[name])) for name in names]).T


def is_closed(peak: Peak, drop: float) -> bool:
    """Whether the contour is near enough to an ellipse for Newton's method to find both limits of each coordinate."""
    size = len(peak.point)
    if size <= _MOST_ON_FLOATS:
        return _coordinate_corners(peak, range(size), drop) is not None
    entries, sides = both_sides(np.arange(size))
    return not np.isnan(limit_points(peak, coordinate_jets(np.eye(size)), entries, sides, drop)).any()


def _coordinate_corners(peak: Peak, indices: Iterable[int], drop: float) -> tuple[list[float], list[float]] | None:
    """The point with these coordinates at their lower limits, and the one at their upper, unless one is not found."""
    origin, spread = peak.point.tolist(), peak.spread.tolist()
    corners = origin.copy(), origin.copy()
    for index in indices:
        reach, advance = math.sqrt(2 * drop / spread[index][index]), _stepper(len(origin), index).single
        # The contour is bent the same way on both sides, so the lower limit shows where to start for the upper.
        last = origin
        for corner, step in zip(corners, (-reach, 2 * reach), strict=True):
            start = [x + step * slope for x, slope in zip(last, spread[index], strict=True)]
            if (found := _coordinate_limit(peak, advance, origin, start, step, drop)) is None:
                return None
            last, corner[index] = found, found[index]
    return corners


@cache
def _stepper(size: int, index: int) -> Formula:
    """Halley's step on the root of one coordinate's profile, with Newton's for the other coordinates."""

    def step(top: Value, drop: Value, side: Value, *numbers: Value) -> list[Value]:
        point, value, gradient, hessian = (
            numbers[:size],
            numbers[size],
            numbers[size + 1 : 2 * size + 1],
            numbers[2 * size + 1 :],
        )
        coupling = hessian[size * index : size * (index + 1)]
        inverse = inverter(size).expand(*(float(i == index) for i in range(size)), *hessian)
        rows = [inverse[i * size : (i + 1) * size] for i in range(size)]
        climb, drift = ([sum(map(mul, row, vector)) for row in rows] for vector in (gradient, coupling))
        drift[index], gain = 1.0, sum(map(mul, gradient, climb)) / 2
        fall, slope = top - value - gain, sum(map(mul, gradient, drift))
        root = np.sqrt(2 * fall)
        gap, rise = np.sqrt(2 * drop) - root, -slope / root
        bend = -(sum(map(mul, coupling, drift)) + rise * rise) / root
        move = gap / rise / np.maximum(1 + gap * bend / (2 * rise * rise), 0.5)
        sound = (fall > 0) & (fall < 8 * drop) & (slope * side < 0) & (graph.lift(gain) >= 0) & (gain < 2 * drop)
        # The errors left after this step are about the cube of the gap, and the gain to the power 1.5.
        settled = (abs(gap) < 2e-3) & (gain < 1e-6)
        return [sound, settled, *(x + up + move * along for x, up, along in zip(point, climb, drift, strict=True))]

    return Formula.of(step, 4 + 2 * size + size * size)


def _coordinate_limit(
    peak: Peak, step: Callable[..., Any], base: list[float], point: list[float], side: float, drop: float
) -> list[float] | None:
    """From a first guess, which is halved towards `base` while it is impossible or far outside."""
    surface, settled = peak.surface, False
    low, high = surface.low, surface.high
    for _ in range(_MOST_STEPS):
        sound = all(map(lt, low, point)) and all(map(lt, point, high))
        if settled:
            return point if sound else None
        if sound:
            sound, settled, *ahead = step(peak.top, drop, side, *point, *surface.objective(point))
        if sound:
            base, point = point, ahead
        else:
            settled, point = False, [(a + b) / 2 for a, b in zip(base, point, strict=True)]
    return None


def _is_outermost(peak: Peak, hessian: Floats, normal: Floats) -> Any:
    """Whether the value is at a maximum, and not a saddle, among the points with the same target."""
    across = normal * peak.widths
    across /= np.sqrt((across * across).sum(1, keepdims=True))
    along = across[:, :, None] * across[:, None]
    projector = np.eye(len(peak.point)) - along
    return np.linalg.eigvalsh(projector @ (hessian * peak.widths * peak.widths[:, None]) @ projector - along)[:, -1] < 0
