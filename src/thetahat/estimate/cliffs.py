"""Maxima at the top of a cliff, as when a mixture's component ends abruptly on a data value."""

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, moved, slope, tolerance
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

# A stalled climb is nearer than this to its cliff.
_REACH = 1e-6
_LEAST_DROP = 1e-4
_LEAPS = np.outer([-1.0, 1.0], np.geomspace(1e-3, 2.0, 24)).ravel()


def _brink(surface: Surface, ascent: Ascent, point: Point, index: int) -> float | None:
    """The last position before a finite drop, if one coordinate's slope leads straight to one."""
    rise = slope(ascent, index)
    floor = surface.objective(point)[0] - _LEAST_DROP

    def value_at(position: float) -> float:
        return float(surface.objective(moved(point, index, position))[0])

    top = point[index]
    foot = top + np.sign(rise) * _REACH * max(abs(top), 1.0)
    if not (surface.low[index] <= foot <= surface.high[index] and -np.inf < value_at(foot) < floor):
        return None
    while (middle := (top + foot) / 2) not in (top, foot) and abs(top - foot) > 1e-14:
        top, foot = (middle, foot) if value_at(middle) >= floor else (top, middle)
    if not value_at(top) - value_at(foot) > _LEAST_DROP:
        return None
    # A little short of it, so that the value is still covered once the parameters are in the user's units.
    return float(top - np.sign(rise) * 1e-13 * max(abs(top), 1.0))


def _new_brinks(surface: Surface, ascent: Ascent, held: dict[int, float]) -> dict[int, float]:
    loose = (index for index in range(len(ascent.point)) if index not in held)
    found = {index: at for index in loose if (at := _brink(surface, ascent, ascent.point, index)) is not None}
    # A cliff that lies aslant shows in several coordinates, and none of them can be held on it.
    back = [x - (i in found) * np.sign(slope(ascent, i)) * 1e3 * _REACH for i, x in enumerate(ascent.point)]
    aslant = any(_brink(surface, ascent, moved(back, i, ascent.point[i]), i) is None for i in found)
    return {} if aslant else found


def _higher_ledge(surface: Surface, ascent: Ascent, held: dict[int, float]) -> Point | None:
    """The best point that a leap in one held coordinate reaches, if it is higher."""
    places = ((i, at + leap) for i, at in held.items() for leap in _LEAPS)
    points = [moved(ascent.point, i, at) for i, at in places if surface.low[i] <= at <= surface.high[i]]
    values = np.nan_to_num([surface.objective(point)[0] for point in points], nan=-np.inf)
    return points[values.argmax()] if values.max() > ascent.value + tolerance(surface, ascent.value) else None


def climb_along_cliffs(surface: Surface, ascent: Ascent) -> Finding | None:
    """Carry on from a climb that has stalled on cliffs, each across one coordinate."""
    held: dict[int, float] = {}
    best, floor = None, ascent.value - _LEAST_DROP
    for _ in range(50):
        if not (found := _new_brinks(surface, ascent, held)):
            break
        held |= found
        ascent = climb_holding(surface, ascent.point, held)
        if ascent.value < floor:
            # Stepping back from the brink lost height, so it was the flank of a very narrow spike.
            break
        if ascent.stop != Stop.CONVERGED:
            continue
        best = Finding(Kind.UNRESOLVED, ascent, dict.fromkeys(held, "kink"))
        if (ledge := _higher_ledge(surface, ascent, held)) is None:
            break
        ascent, held = climb_holding(surface, ledge, {}), {}
    return best
