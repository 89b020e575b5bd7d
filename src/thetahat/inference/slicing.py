"""Single points of a profile: the best that a surface does at a given value of a target."""

import copy
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from thetahat.engines.table import Floats, Indices
from thetahat.estimate.corners import climb_along_crease, climb_over_knots
from thetahat.estimate.slices import climb_within
from thetahat.estimate.whole import climb_whole
from thetahat.inference.peak import Peak
from thetahat.inference.targets import Targets
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

# A spring that is stretched by its whole reach stores half this much log-likelihood.
_STIFFNESS = 60.0
# A climb that needs more steps has started too far off, and a nearer slice is the quicker way there.
_MOST_STEPS = 80
# A dip of this depth between two slices is a valley, and not just a bend in the ridge.
_VALLEY, _MOST_HALVINGS = 0.3, 10


class Slice(NamedTuple):
    point: Floats
    place: float
    """Where along the profile it lies."""
    value: float
    slope: float
    settled: bool
    """Whether the value is known to be the best there, and not just a lower bound."""
    tangent: Floats | None = None
    """The direction in which the profile has lately moved, in the slicer's own terms."""


def summit(peak: Peak) -> Slice:
    return Slice(peak.point, np.nan, peak.top, 0.0, True)


class Slicer(Protocol):
    ends: tuple[float, float]
    """The range of places."""
    whole: bool

    def place_of(self, point: Floats) -> float: ...

    def gradient(self, point: Floats) -> Floats: ...

    def __call__(self, place: float, near: Slice, reach: float) -> Slice:
        """The slice at `place`, or short of it by a small share of `reach`."""


def best_with(surface: Surface, start: Point, held: Mapping[int, float] = {}) -> Ascent:
    """Climb in the way that suits the surface, with some coordinates held."""
    surface = copy.copy(surface)
    surface.low, surface.high = (
        [float(held.get(i, end)) for i, end in enumerate(ends)] for ends in (surface.low, surface.high)
    )
    surface.max_steps = min(surface.max_steps, _MOST_STEPS)
    start = [float(held.get(i, x)) for i, x in enumerate(start)]
    if whole := [i for i, c in enumerate(surface.coordinates) if c.domain.whole and i not in held]:
        return climb_whole(surface, start, whole).ascent
    if surface.kinked is not None and surface.kinked not in held:
        return climb_over_knots(surface, start).ascent
    ascent = climb_within(surface, start)
    creased = climb_along_crease(surface, ascent) if ascent.stop == Stop.STALLED and len(held) < len(start) else None
    return creased.ascent if creased and creased.value >= ascent.value else ascent


def best_holding(peak: Peak, start: Floats, held: Mapping[int, float]) -> Ascent:
    """As `best_with`, trying other starts if the held values make this one impossible."""
    surface = peak.surface
    ascent = best_with(surface, start.tolist(), held)
    if ascent.stop != Stop.IMPOSSIBLE:
        return ascent
    free = [i for i in range(len(start)) if i not in held]
    base = np.array([held.get(i, x) for i, x in enumerate(start)])
    for distance in 4.0 ** np.arange(6):
        for index in free:
            for side in (1, -1):
                trial = base.copy()
                trial[index] += side * distance * peak.widths[index]
                trial = np.clip(trial, *peak.box)
                if np.isfinite(sum(surface.objective(trial.tolist()))):
                    return best_with(surface, trial.tolist(), held)
    return ascent


def step(peak: Peak, slicer: Slicer, place: float, near: Slice, reach: float) -> Slice:
    """The slice at `place`, or short of it where so long a step would leap a valley to a copy of the peak."""
    found = slicer(place, near, reach)
    for _ in range(_MOST_HALVINGS if peak.has_copies and not slicer.whole else 0):
        way = near.point + np.array([[0.25], [0.5], [0.75]]) * (found.point - near.point)
        if min(value_at(peak, point) for point in way) >= min(near.value, found.value) - _VALLEY:
            break
        place, reach = (slicer.place_of(near.point) + place) / 2, reach / 2
        found = slicer(place, near, reach)
    return found


def walk(peak: Peak, slicer: Slicer, place: float, near: Slice) -> Slice:
    """The slice at `place`. On the way up a copy of the peak, its value stays that of the pass between them."""
    if not peak.has_copies:
        return slicer(place, near, 0.0)
    lowest = near.value
    for _ in range(_MOST_STEPS):
        near = step(peak, slicer, place, near, 0.0)
        lowest = min(lowest, near.value)
        if near.place == place:
            break
    else:
        near = slicer(place, near, 0.0)
    return near._replace(value=min(lowest, near.value))


def _is_settled(ascent: Ascent) -> bool:
    return ascent.stop in (Stop.CONVERGED, Stop.FLAT)


class AlongCoordinate:
    """The profile of one coordinate, which is simply held."""

    def __init__(self, peak: Peak, index: int) -> None:
        self._peak, self._index = peak, index
        self.ends = float(peak.box[0, index]), float(peak.box[1, index])
        self.whole = peak.surface.coordinates[index].domain.whole
        self._is_logarithmic = [coordinate.logarithmic for coordinate in peak.surface.coordinates]

    def _straightened(self, point: Floats) -> Floats:
        """Far along a ridge a location grows as a power of a scale, so their logarithms lie on a line."""
        return np.where(self._is_logarithmic, point, np.arcsinh(point))

    def place_of(self, point: Floats) -> float:
        return float(point[self._index])

    def gradient(self, point: Floats) -> Floats:
        return np.eye(1, len(point), self._index).ravel()

    def __call__(self, place: float, near: Slice, reach: float) -> Slice:
        peak, index, start = self._peak, self._index, near.point.copy()
        start[index], origin = place, self._straightened(near.point)
        move = self._straightened(start)[index] - origin[index]
        if near.tangent is not None:
            ahead = origin + move * near.tangent
            ahead = np.clip(np.where(self._is_logarithmic, ahead, np.sinh(ahead)), *peak.box)
            start = ahead if value_at(peak, ahead) > value_at(peak, start) else start
        ascent = best_holding(peak, start, {index: place})
        point, slope = np.array(ascent.point, dtype=float), float(ascent.jet[1 + index])
        tangent = (self._straightened(point) - origin) / move if move else near.tangent
        return Slice(point, place, float(ascent.value), slope, _is_settled(ascent), tangent)


def _pulled(
    targets: Targets, entries: Indices, places: Floats, reaches: Floats, start: Floats, *, survey: bool = True
) -> Ascent:
    """Climb while a spring pulls each of some functions towards its place.

    Wherever the climb comes to rest is exactly a point of their profile, and the springs' forces are
    its slopes, so no constraint has to be met.
    """
    plain = targets.peak.surface.objective

    def objective(point: Point) -> list[float]:
        at, slopes, bends = targets.jets(np.array([point] * len(entries), dtype=float), entries)
        gaps, slopes = (at - places) / reaches, slopes / reaches[:, None]
        curvature = slopes.T @ slopes + ((gaps / reaches)[:, None, None] * bends).sum(0)
        energy = np.concatenate(([gaps @ gaps / 2], gaps @ slopes, curvature.ravel()))
        jet: list[float] = (np.array(plain(point), dtype=float) - _STIFFNESS * energy).tolist()
        return jet

    sprung = copy.copy(targets.peak.surface)
    sprung.objective, sprung.max_steps = objective, 60
    if not survey:
        sprung.may_have_other_peaks = lambda point: False  # type: ignore[method-assign]
    return best_with(sprung, start.tolist())


def value_at(peak: Peak, point: Floats) -> float:
    value = float(peak.surface.objective(point.tolist())[0])
    return value if value == value else -np.inf


class AlongFunction:
    """The profile of any function. With `survey`, each slice tries every corner that may be a peak."""

    ends = (-np.inf, np.inf)
    whole = False

    def __init__(self, targets: Targets, entry: int, *, survey: bool = False) -> None:
        self._targets, self._entry, self._survey = targets, np.array([entry]), survey

    def place_of(self, point: Floats) -> float:
        return float(self._targets.at(point[None], self._entry)[0])

    def gradient(self, point: Floats) -> Floats:
        return np.asarray(self._targets.jets(point[None], self._entry)[1][0])

    def __call__(self, place: float, near: Slice, reach: float) -> Slice:
        ascent = _pulled(
            self._targets, self._entry, np.array([place]), np.array([reach]), near.point, survey=self._survey
        )
        point = np.array(ascent.point, dtype=float)
        at = self.place_of(point)
        slope = _STIFFNESS * (at - place) / reach / reach
        return Slice(point, at, value_at(self._targets.peak, point), slope, _is_settled(ascent))


def best_meeting(targets: Targets, values: Floats, near: Slice) -> Slice:
    """The best point at which the functions have exactly these values, by the method of multipliers."""
    peak, entries, point, places = targets.peak, np.arange(targets.count), near.point, values
    slopes = targets.jets(np.tile(peak.point, (len(entries), 1)), entries)[1]
    units = np.array([peak.reach_of(slope) for slope in slopes])
    gaps = targets.at(np.tile(point, (len(entries), 1)), entries) - values
    reaches = np.maximum(abs(gaps), units)
    for _ in range(40):
        ascent = _pulled(targets, entries, places, reaches, point)
        point = np.array(ascent.point, dtype=float)
        at = targets.at(np.tile(point, (len(entries), 1)), entries)
        forces = (at - places) / reaches / reaches
        if (abs(at - values) <= 1e-7 * units).all():
            value = value_at(peak, point) + _STIFFNESS * forces @ (values - at)
            return Slice(point, float(values[0]), float(value), float(_STIFFNESS * forces[0]), _is_settled(ascent))
        reaches = np.maximum(reaches / 3, units / 30)
        places = values - forces * reaches * reaches
    return Slice(point, float(values[0]), -np.inf, 0.0, False)
