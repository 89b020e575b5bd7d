"""What a climb that did not end on a firm peak has found, judged by walking along its weakest direction.

A flat score is not a maximum. The profile of the weakest coordinate either falls on both sides (a
peak or a level stretch), on one side (a runaway), or on neither (a ridge).
"""

from dataclasses import dataclass

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, slope, tolerance
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop


@dataclass
class _Walk:
    """One side of a profile."""

    last: Ascent
    """The farthest point that is no lower than the start."""
    fallen: Ascent | None = None
    """The first point that is."""
    endless: bool = False


def _weakest(surface: Surface, ascent: Ascent, origin: Point, loose: list[int]) -> int:
    size = len(ascent.point)
    curvature = -np.reshape(ascent.jet[1 + size :], (size, size))[np.ix_(loose, loose)]
    spans = np.array([_span(surface, ascent.point, i) for i in loose])
    travel = np.abs(np.subtract(ascent.point, origin))[loose] / spans
    values, vectors = np.linalg.eigh(curvature * spans * spans[:, None])
    weak = np.abs(values) <= max(np.abs(values).min() * 10, 1e-5 * min(surface.rows, 1.0))
    return loose[int((np.linalg.norm(vectors[:, weak], axis=1) * (1 + np.nan_to_num(travel))).argmax())]


def _span(surface: Surface, point: Point, index: int) -> float:
    """A change in a coordinate that is large but not absurd."""
    return 1.0 if surface.coordinates[index].logarithmic else max(abs(float(point[index])), 1.0)


def _is_inside(surface: Surface, point: Point, index: int) -> bool:
    return bool(surface.low[index] < point[index] < surface.high[index])


def has_run_far(surface: Surface, origin: Point, point: Point) -> bool:
    return any(
        abs(x - x0) > 14 if coordinate.logarithmic else abs(x) > 1e6 * (1 + abs(x0))
        for coordinate, x0, x in zip(surface.coordinates, origin, point, strict=True)
    )


def probe(surface: Surface, finding: Finding, origin: Point) -> Finding | Point:
    """The finding made definite, or a higher point from which to climb again."""
    ascent, pinned = finding.ascent, finding.pinned
    if surface.reason_for_no_maximum() and (outcome := _without_spread(surface, finding)):
        return outcome
    loose = [i for i in range(len(origin)) if i not in pinned and surface.low[i] < surface.high[i]]
    if not loose:
        return Finding(Kind.PEAK, ascent, pinned)
    pressed = [i for i in loose if not _is_inside(surface, ascent.point, i) and abs(slope(ascent, i)) > 1e-6]
    index = _weakest(surface, ascent, origin, [i for i in loose if i not in pressed] or loose)
    return _Profile(surface, finding, origin, index).verdict()


def _without_spread(surface: Surface, finding: Finding) -> Finding | Point | None:
    """On data with no spread a climb can be so far out that rounding makes a peak of it."""
    ascent, pinned = finding.ascent, finding.pinned
    home = np.clip(0.0, surface.low, surface.high).tolist()
    if not has_run_far(surface, home, ascent.point):
        collapsed = np.abs(ascent.jet).max() > 1e29
        note = "the law narrows to a single point"
        return Finding(Kind.RUNAWAY, ascent, pinned, [home, ascent.point], note) if collapsed else None
    far = int(np.abs(np.subtract(ascent.point, home)).argmax())
    back = climb_holding(surface, home, {far: home[far]})
    is_ridge = back.stop == Stop.CONVERGED and abs(back.value - ascent.value) <= tolerance(surface, ascent.value)
    if is_ridge and not surface.is_saturated(back.value):
        return probe(surface, Finding(finding.kind, back, pinned), home)
    return Finding(Kind.RUNAWAY, ascent, pinned, [home, ascent.point])


class _Profile:
    """The profile of one coordinate, walked both ways from the end of a climb."""

    def __init__(self, surface: Surface, finding: Finding, origin: Point, index: int) -> None:
        self.surface, self.finding, self.origin, self.index = surface, finding, origin, index
        self.ascent = self.highest = ascent = finding.ascent
        self.span, self.travel = _span(surface, ascent.point, index), ascent.point[index] - origin[index]
        self.reach = 6.0 if surface.coordinates[index].logarithmic else 30 * self.span
        self.margin = 10 * tolerance(surface, ascent.value)
        # Towards the start, go at least as far back as the climb has come.
        self.walks = (self._walk(0, self.reach + max(self.travel, 0)), self._walk(1, self.reach - min(self.travel, 0)))

    def verdict(self) -> Finding | Point:
        outcome = self._judged()
        # The walks take long steps, so a bump at the brink of a plateau shows only when the brink is sought.
        if isinstance(outcome, Finding) and outcome.is_attained and self.highest.value > outcome.value + self.margin:
            return list(self.highest.point)
        return outcome

    def _judged(self) -> Finding | Point:
        ascent, walks = self.ascent, self.walks
        highest = max(walks, key=lambda walk: walk.last.value)
        if highest.last.value > ascent.value + self.margin:
            if highest.endless:
                return self._found(Kind.RUNAWAY, highest.last, ascent.point, highest.last.point)
            return list(highest.last.point)
        # A climb can wander far along a ridge. If it is level back past the start, what lies ahead is rounding.
        backwards = walks[int(self.travel < 0)]
        if all(walk.endless for walk in walks) or (backwards.endless and abs(self.travel) > self.reach):
            return self._ridge()
        for walk, other in (walks, walks[::-1]):
            if walk.endless:
                abrupt = self._ends_abruptly(other, max(ascent, walk.last, key=lambda a: a.value))
                return self._found(Kind.RIDGE if abrupt else Kind.RUNAWAY, ascent, ascent.point, walk.last.point)
        return self._enclosed()

    def _found(self, kind: Kind, ascent: Ascent, *points: Point) -> Finding:
        return Finding(kind, ascent, self.finding.pinned, list(points))

    def _at(self, position: float, start: Point) -> Ascent:
        held = {i: self.ascent.point[i] for i in self.finding.pinned}
        ascent = climb_holding(self.surface, start, held | {self.index: position})
        self.highest = max(self.highest, ascent, key=lambda each: each.value)
        return ascent

    def _ridge(self) -> Finding | Point:
        near_start = self._at(self.origin[self.index], self.origin)
        if near_start.value > self.ascent.value + self.margin:
            return list(near_start.point)
        shown = near_start if near_start.value > self.ascent.value - self.margin / 100 else self.ascent
        return self._found(Kind.RIDGE, shown, *(walk.last.point for walk in self.walks))

    def _enclosed(self) -> Finding:
        """The verdict when both walks have come to an end."""
        ascent, pinned = self.ascent, self.finding.pinned
        # So far out, what hems a level climb in is rounding.
        is_far = abs(self.travel) > self.reach or has_run_far(self.surface, self.origin, ascent.point)
        if self._crawls_away() or (ascent.stop == Stop.FLAT and is_far):
            return self._found(Kind.RUNAWAY, ascent, self.origin, ascent.point)
        if ascent.stop not in (Stop.CONVERGED, Stop.FLAT):
            return self.finding
        converged = ascent.stop == Stop.CONVERGED
        if converged and not pinned and all(walk.fallen and walk.last is ascent for walk in self.walks):
            return self._found(Kind.PEAK, ascent)
        # Round a peak the level region narrows with the tolerance. A level stretch keeps its length.
        outer, inner = (
            [self._brink(walk, ascent.value - drop, ascent, halvings=45).point for walk in self.walks]
            for drop in (self.margin, self.margin * 1e-4 + 4e-15 * abs(ascent.value))
        )
        wide, narrow = (last[self.index] - first[self.index] for first, last in (outer, inner))
        if narrow > 0.7 * wide and narrow > 1e-9 * self.span:
            return self._found(Kind.STRETCH, self._at(inner[0][self.index] + narrow / 2, ascent.point), *inner)
        return Finding(Kind.PEAK, ascent, pinned, regular=converged)

    def _crawls_away(self) -> bool:
        """Whether the climb is still going far from its start, along a ridge too bent for a walk to follow."""
        point, origin = self.ascent.point, self.origin
        return (
            self.ascent.stop == Stop.EXHAUSTED
            and any(walk.fallen and walk.fallen.stop == Stop.EXHAUSTED for walk in self.walks)
            and any(abs(point[i] - origin[i]) > 30 * _span(self.surface, origin, i) for i in range(len(point)))
        )

    def _walk(self, side: int, reach: float) -> _Walk:
        surface, ascent, index = self.surface, self.ascent, self.index
        ends = surface.low[index], surface.high[index]
        step, behind, walk = (2 * side - 1) * self.span / 64, ascent, _Walk(ascent)
        floor = ascent.value - self.margin
        while walk.last.point[index] != ends[side]:
            if abs(walk.last.point[index] - ascent.point[index]) > reach:
                walk.endless = True
                return walk
            here = np.array(walk.last.point)
            position = min(max(here[index] + step, ends[0]), ends[1])
            guesses = [here]
            if behind is not walk.last:
                heading = here - behind.point
                guesses.insert(0, here + heading * (position - here[index]) / heading[index])
            for guess in guesses:
                ahead = self._at(position, guess.tolist())
                if ahead.value >= floor:
                    break
            if ahead.value < floor:
                # A climb that failed on the way out shows only that rounding has taken over.
                walk.endless = ahead.stop in (Stop.STALLED, Stop.EXHAUSTED) and walk.last is not ascent
                walk.fallen = None if walk.endless else ahead
                return walk
            behind, walk.last, step = walk.last, ahead, 2 * step
            floor = max(floor, ahead.value - 10 * tolerance(surface, ahead.value))
        walk.endless = not surface.edge(index, side).closed
        return walk

    def _brink(self, walk: _Walk, floor: float, near: Ascent, halvings: int) -> Ascent:
        """The farthest point of a side whose value is at least `floor`, as that of `near` is."""
        if walk.fallen is None:
            return walk.last
        inside, outside = walk.last if walk.last.value >= floor else near, walk.fallen.point[self.index]
        for _ in range(halvings):
            middle = (inside.point[self.index] + outside) / 2
            ascent = self._at(middle, inside.point)
            if ascent.stop == Stop.EXHAUSTED and ascent.value < floor:
                # Such a climb shows nothing, and those nearer to the brink would be as dear.
                break
            inside, outside = (ascent, outside) if ascent.value >= floor else (inside, middle)
        return inside

    def _ends_abruptly(self, walk: _Walk, top: Ascent) -> bool:
        """Whether a side is the end of a level ridge, and not the slope that leads up to a runaway."""
        if walk.fallen is None:
            return True
        # A ridge ends only where some other coordinate runs out of room, or where it bends back near its start.
        has_room = all(_is_inside(self.surface, walk.fallen.point, i) for i in range(len(self.origin)))
        is_near_start = abs(walk.last.point[self.index] - self.origin[self.index]) < 3 * self.span
        if walk.fallen.stop == Stop.CONVERGED and has_room and not is_near_start:
            return False
        # Each thousandfold smaller drop is far nearer to the end of a ridge, but about as far along a runaway.
        floors = top.value - np.array([1e4, 10, 0.01]) * tolerance(self.surface, top.value)
        far, near, nearest = (self._brink(walk, floor, top, halvings=18).point[self.index] for floor in floors)
        return bool(abs(nearest - near) <= 0.15 * abs(near - far))
