"""What a climb that did not end on a firm peak has found, judged by walking along its weakest direction.

A flat score is not a maximum. The profile of the weakest coordinate either falls on both sides (a
peak or a level stretch), on one side (a runaway), or on neither (a ridge).
"""

from dataclasses import dataclass

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, tolerance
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


def _walk(surface: Surface, ascent: Ascent, held: dict[int, float], index: int, side: int, reach: float) -> _Walk:
    sign, edge = 2 * side - 1, (surface.low, surface.high)[side][index]
    step, behind, walk = _span(surface, ascent.point, index) / 64, ascent, _Walk(ascent)
    floor = ascent.value - 10 * tolerance(surface, ascent.value)
    while walk.last.point[index] != edge:
        if abs(walk.last.point[index] - ascent.point[index]) > reach:
            walk.endless = True
            return walk
        here = np.array(walk.last.point)
        position = min(max(here[index] + sign * step, surface.low[index]), surface.high[index])
        guesses = [here]
        if behind is not walk.last:
            heading = here - behind.point
            guesses.insert(0, here + heading * (position - here[index]) / heading[index])
        for guess in guesses:
            ahead = climb_holding(surface, guess.tolist(), held | {index: position})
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


def _brink(
    surface: Surface,
    walk: _Walk,
    held: dict[int, float],
    index: int,
    floor: float,
    near: Ascent,
    halvings: int = 45,
) -> Ascent:
    """The farthest point of a side whose value is at least `floor`."""
    if walk.fallen is None:
        return walk.last
    inside, outside = walk.last if walk.last.value >= floor else near, walk.fallen.point[index]
    for _ in range(halvings):
        middle = (inside.point[index] + outside) / 2
        ascent = climb_holding(surface, inside.point, held | {index: middle})
        inside, outside = (ascent, outside) if ascent.value >= floor else (inside, middle)
    return inside


def _ends_abruptly(
    surface: Surface, walk: _Walk, held: dict[int, float], index: int, top: Ascent, is_near_start: bool
) -> bool:
    """Whether a side is the end of a level ridge, and not the slope that leads up to a runaway."""
    if walk.fallen is None:
        return True
    # A ridge ends only where some other coordinate runs out of room, or where it bends back near its start.
    inside = all(a < x < b for x, a, b in zip(walk.fallen.point, surface.low, surface.high, strict=True))
    if walk.fallen.stop == Stop.CONVERGED and inside and not is_near_start:
        return False
    # Each thousandfold smaller drop is far nearer to the end of a ridge, but about as far along a runaway.
    drops = np.array([1e4, 10, 0.01]) * tolerance(surface, top.value)
    far, near, nearest = (_brink(surface, walk, held, index, top.value - d, top, 18).point[index] for d in drops)
    return bool(abs(nearest - near) <= 0.15 * abs(near - far))


def has_run_far(surface: Surface, origin: Point, point: Point) -> bool:
    return any(
        abs(x - x0) > 14 if coordinate.logarithmic else abs(x) > 1e6 * (1 + abs(x0))
        for coordinate, x0, x in zip(surface.coordinates, origin, point, strict=True)
    )


def _is_too_bent_to_walk(walks: list[_Walk]) -> bool:
    return any(walk.fallen and walk.fallen.stop == Stop.EXHAUSTED for walk in walks)


def _crawls_far(surface: Surface, origin: Point, point: Point) -> bool:
    return any(abs(point[i] - origin[i]) > 30 * _span(surface, origin, i) for i in range(len(point)))


def probe(surface: Surface, finding: Finding, origin: Point) -> Finding | Point:
    """The finding made definite, or a higher point from which to climb again."""
    ascent, pinned = finding.ascent, finding.pinned
    # On data with no spread a start can be so far out already that rounding makes a peak of it.
    home = np.clip(0.0, surface.low, surface.high).tolist()
    if has_run_far(surface, home, ascent.point) and surface.reason_for_no_maximum():
        far = int(np.abs(np.subtract(ascent.point, home)).argmax())
        back = climb_holding(surface, home, {far: home[far]})
        is_ridge = back.stop == Stop.CONVERGED and abs(back.value - ascent.value) <= tolerance(surface, ascent.value)
        if not is_ridge or surface.is_saturated(back.value):
            return Finding(Kind.RUNAWAY, ascent, pinned, [home, ascent.point])
        return probe(surface, Finding(finding.kind, back, pinned), home)
    held = {i: ascent.point[i] for i in pinned}
    loose = [i for i in range(len(origin)) if i not in pinned and surface.low[i] < surface.high[i]]
    if not loose:
        return Finding(Kind.PEAK, ascent, pinned)
    pressed = [
        i for i in loose if not surface.low[i] < ascent.point[i] < surface.high[i] and abs(ascent.jet[1 + i]) > 1e-6
    ]
    index = _weakest(surface, ascent, origin, [i for i in loose if i not in pressed] or loose)
    span, travel = _span(surface, ascent.point, index), ascent.point[index] - origin[index]
    reach = 6.0 if surface.coordinates[index].logarithmic else 30 * span
    # Towards the start, go at least as far back as the climb has come.
    walks = [_walk(surface, ascent, held, index, side, reach + abs(travel) * ((travel > 0) != side)) for side in (0, 1)]
    margin = 10 * tolerance(surface, ascent.value)
    highest = max(walks, key=lambda walk: walk.last.value)
    if highest.last.value > ascent.value + margin:
        if highest.endless:
            return Finding(Kind.RUNAWAY, highest.last, pinned, [ascent.point, highest.last.point])
        return list(highest.last.point)
    # A climb can wander far along a ridge. If it is level back past the start, what lies ahead is rounding.
    if all(walk.endless for walk in walks) or (walks[int(travel < 0)].endless and abs(travel) > reach):
        near_start = climb_holding(surface, origin, held | {index: origin[index]})
        if near_start.value > ascent.value + margin:
            return list(near_start.point)
        shown = near_start if near_start.value > ascent.value - margin / 100 else ascent
        return Finding(Kind.RIDGE, shown, pinned, [walk.last.point for walk in walks])
    for walk, other in zip(walks, walks[::-1], strict=True):
        if walk.endless:
            top = max(ascent, walk.last, key=lambda a: a.value)
            abrupt = _ends_abruptly(
                surface, other, held, index, top, abs(other.last.point[index] - origin[index]) < 3 * span
            )
            return Finding(Kind.RIDGE if abrupt else Kind.RUNAWAY, ascent, pinned, [ascent.point, walk.last.point])
    if ascent.stop == Stop.EXHAUSTED and _is_too_bent_to_walk(walks) and _crawls_far(surface, origin, ascent.point):
        return Finding(Kind.RUNAWAY, ascent, pinned, [origin, ascent.point])
    if ascent.stop not in (Stop.CONVERGED, Stop.FLAT):
        return finding
    if ascent.stop == Stop.CONVERGED and all(walk.fallen and walk.last is ascent for walk in walks) and not pinned:
        return Finding(Kind.PEAK, ascent, pinned)
    if ascent.stop == Stop.FLAT and abs(travel) > reach:
        # So far out, what hems the climb in is rounding.
        return Finding(Kind.RUNAWAY, ascent, pinned, [origin, ascent.point])

    def width(drop: float) -> tuple[float, list[Point]]:
        ends = [_brink(surface, walk, held, index, ascent.value - drop, ascent).point for walk in walks]
        return ends[1][index] - ends[0][index], ends

    # Round a peak the level region narrows with the tolerance. A level stretch keeps its length.
    (wide, _), (narrow, ends) = width(margin), width(margin * 1e-4 + 4e-15 * abs(ascent.value))
    if narrow > 0.7 * wide and narrow > 1e-9 * span:
        middle = climb_holding(surface, ascent.point, held | {index: (ends[0][index] + ends[1][index]) / 2})
        return Finding(Kind.STRETCH, middle, pinned, ends)
    return Finding(Kind.PEAK, ascent, pinned, regular=ascent.stop == Stop.CONVERGED)
