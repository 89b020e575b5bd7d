"""Single points of a profile: the best that a surface does at a given value of a target."""

import copy
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.corners import climb_along_crease, climb_over_knots
from thetahat.estimate.slices import climb_within
from thetahat.estimate.whole import climb_whole
from thetahat.inference.fitted import Peak
from thetahat.inference.targets import Targets
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop


class Slice(NamedTuple):
    point: Floats
    place: float
    """Where along the profile it lies."""
    value: float
    slope: float
    settled: bool
    """Whether the value is known to be the best there, and not just a lower bound."""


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


def _is_settled(ascent: Ascent) -> bool:
    return ascent.stop in (Stop.CONVERGED, Stop.FLAT)


class AlongCoordinate:
    """The profile of one coordinate, which is simply held."""

    def __init__(self, peak: Peak, index: int) -> None:
        self._peak, self._index = peak, index
        self.ends = float(peak.box[0, index]), float(peak.box[1, index])
        self.whole = peak.surface.coordinates[index].domain.whole

    def place_of(self, point: Floats) -> float:
        return float(point[self._index])

    def gradient(self, point: Floats) -> Floats:
        return (np.arange(len(point)) == self._index) * 1.0

    def __call__(self, place: float, near: Slice, reach: float) -> Slice:
        ascent = best_holding(self._peak, near.point, {self._index: place})
        slope = float(ascent.jet[1 + self._index])
        return Slice(np.array(ascent.point, dtype=float), place, float(ascent.value), slope, _is_settled(ascent))


class AlongFunction:
    """The profile of any function.

    A spring pulls the function towards the place asked for. Wherever the climb comes to rest is exactly
    a point of the profile, and the spring's force is its slope, so no constraint has to be met.
    """

    ends = (-np.inf, np.inf)
    whole = False
    _STIFFNESS = 60.0

    def __init__(self, targets: Targets, entry: int) -> None:
        self._targets, self._entry = targets, np.array([entry])
        self.infinite: dict[float, float] = {}
        """The best value met at points where the function is infinite, by its sign."""

    def place_of(self, point: Floats) -> float:
        return float(self._targets.at(point[None], self._entry)[0])

    def gradient(self, point: Floats) -> Floats:
        return np.asarray(self._targets.jets(point[None], self._entry)[1][0])

    def __call__(self, place: float, near: Slice, reach: float) -> Slice:
        surface = self._targets.peak.surface
        plain, stiffness = surface.objective, self._STIFFNESS

        def pulled(point: Point) -> list[float]:
            jet, position = np.array(plain(point), dtype=float), np.array(point, dtype=float)
            at, slope, bend = (part[0] for part in self._targets.jets(position[None], self._entry))
            if not np.isfinite(at + slope.sum()):
                for side in (-1, 1):
                    # The function may have its pole between the nodes of the differences.
                    beside = position + side * 4e-3 * np.diag(self._targets.peak.widths)
                    met = self._targets.at(np.clip(beside, *self._targets.peak.box), self._entry.repeat(len(position)))
                    for sign in np.sign(met[np.isinf(met)]):
                        self.infinite[sign] = np.fmax(self.infinite.get(sign, -np.inf), jet[0])
            gap, slope = (at - place) / reach, slope / reach
            spring = ([gap * gap / 2], gap * slope, (slope * slope[:, None] + gap * bend / reach).ravel())
            outputs: list[float] = (jet - stiffness * np.concatenate(spring)).tolist()
            return outputs

        sprung = copy.copy(surface)
        sprung.objective, sprung.max_steps = pulled, 60
        ascent = best_with(sprung, near.point.tolist())
        point = np.array(ascent.point, dtype=float)
        at = self.place_of(point)
        value = float(plain(point.tolist())[0])
        return Slice(
            point,
            at,
            value if value == value else -np.inf,
            stiffness * (at - place) / reach / reach,
            _is_settled(ascent),
        )
