"""From one start to one finding: the climb that suits the surface, and the checks on where it ends."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane, every
from thetahat.estimate.corners import climb_along_crease, climb_over_knots, onto_closed_edge
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.probe import has_run_far, probe
from thetahat.estimate.slices import climb_holding, climb_within, moved
from thetahat.estimate.whole import climb_whole
from thetahat.likelihood.coordinates import Coordinate
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop
from thetahat.solve.step import firmness_without

# Beyond this logarithm, the square of a parameter or of its reciprocal leaves the range of floats.
_OVERFLOWING = 340


def is_firm(surface: Surface, ascent: Ascent, pinned: Any = ()) -> Lane:
    """Whether a climb has ended on a peak that needs no second look."""
    size, pressed, is_held_up = len(ascent.point), {}, True
    for i, (x, a, b) in enumerate(zip(ascent.point, surface.low, surface.high, strict=True)):
        rise, curvature = ascent.jet[1 + i], ascent.jet[1 + size + i * (size + 1)]
        pressed[i] = ((x <= a) | (x >= b)) & (rise * rise > 1e-18 + 1e-12 * surface.rows * abs(curvature))
        is_held_up = is_held_up & (pressed[i] | ((a < x) & (x < b)) | (a == b) | (i in pinned or size == 1))
    if not every(is_held_up):
        # Resting on an edge with no slope against it, the point may be only the end of a ridge.
        held = [pressed[i] | (i in pinned) for i in range(size)]
        is_held_up = is_held_up | (firmness_without(ascent.jet, held) > 0.01)
    return is_held_up & is_firm_inside(
        surface.coordinates, surface.rows, ascent, pressed, pinned, surface.may_lose_digits
    )


def is_firm_inside(
    coordinates: Sequence[Coordinate],
    rows: Lane,
    ascent: Ascent,
    pressed: Mapping[int, Lane] = {},
    pinned: Any = (),
    is_users: bool = False,
) -> Lane:
    """The same, given which coordinates are pressed against an edge.

    Just beside a ridge the Hessian is definite, by about as much as the slope that is left. On a
    plateau it is nearly zero. When a spread has collapsed to the last digit, a peak is narrower
    than the floats are spaced.
    """
    firmness, jet, size = ascent.firmness, ascent.jet, len(coordinates)
    # On a user's formula Newton's method can halt at an inflection, such as a skew normal's at shape 0.
    firm = (ascent.stop == 0) & (firmness > (1e-4 if is_users else 1e-5))
    for i, x in enumerate(ascent.point):
        if i in pinned:
            continue
        rise, curvature = jet[1 + i], -jet[1 + size + i * (size + 1)]
        logarithmic = coordinates[i].logarithmic
        square = 1.0 if logarithmic else x * x
        sound = (curvature * (1 + square) > 1e-6 * rows / (1 + rows)) & (curvature * square < 1e29)
        sound = sound & (1e4 * rise * rise <= 1.01 * firmness * firmness * curvature * rows)
        firm = firm & (sound | pressed.get(i, False)) & (abs(x) < _OVERFLOWING if logarithmic else True)
    return firm


def ascend(surface: Surface, start: Point) -> Finding:
    """Climb, and make the checks that cost nothing. What is still `UNRESOLVED` needs `examine`."""
    whole = [i for i, coordinate in enumerate(surface.coordinates) if coordinate.domain.whole]
    if whole:
        finding = climb_whole(surface, start, whole)
    elif surface.kinked is not None:
        finding = climb_over_knots(surface, start)
    else:
        finding = Finding(Kind.UNRESOLVED, climb_within(surface, start))
    ascent = finding.ascent
    if ascent.stop == Stop.IMPOSSIBLE:
        return finding
    finding = onto_closed_edge(surface, finding)
    ascent = finding.ascent
    if surface.is_saturated(ascent.value):
        return Finding(Kind.RUNAWAY, ascent, points=[start, ascent.point])
    if note := surface.degenerate(ascent.point):
        return Finding(Kind.SPIKE, ascent, note=note)
    if finding.kind is Kind.UNRESOLVED and is_firm(surface, ascent, finding.pinned):
        finding.kind = Kind.PEAK
    if finding.kind is not Kind.PEAK:
        return finding
    _make_canonical(surface, finding)
    return _unless_on_open_edge(surface, finding)


def _make_canonical(surface: Surface, finding: Finding) -> None:
    if (alias := surface.canonical(finding.ascent.point)) is not None:
        finding.ascent = climb_holding(surface, alias, {i: alias[i] for i in finding.pinned})
        finding.ascent.moved = True


def _unless_on_open_edge(surface: Surface, finding: Finding) -> Finding:
    point = finding.ascent.point
    for i, x in enumerate(point):
        if not surface.low[i] < x < surface.high[i] and not surface.edge(i, side := int(x > surface.low[i])).closed:
            before = moved(point, i, x - (2 * side - 1) * 1e-3 * max(abs(x), 1e-3))
            return Finding(Kind.RUNAWAY, finding.ascent, points=[before, point])
    return finding


def examine(surface: Surface, finding: Finding, origin: Point) -> Finding:
    """Settle an unresolved finding if that can be done, climbing on wherever higher ground turns up."""
    for _ in range(6):
        ascent = finding.ascent
        if finding.kind is not Kind.UNRESOLVED or ascent.stop == Stop.IMPOSSIBLE:
            break
        if ascent.stop != Stop.CONVERGED and not finding.pinned and (creased := climb_along_crease(surface, ascent)):
            finding, ascent = creased, creased.ascent
        collapsed = np.abs(ascent.jet).max() > 1e29 or any(
            c.logarithmic and abs(x) > _OVERFLOWING for c, x in zip(surface.coordinates, ascent.point, strict=True)
        )
        if (collapsed or ascent.stop in (Stop.STALLED, Stop.EXHAUSTED)) and has_run_far(surface, origin, ascent.point):
            return Finding(Kind.RUNAWAY, ascent, points=[origin, ascent.point])
        if ascent.stop != Stop.CONVERGED and _creeps_to_open_edge(surface, origin, ascent.point):
            return Finding(Kind.RUNAWAY, ascent, points=[origin, ascent.point])
        loose = len(finding.pinned) < len(origin)
        outcome = probe(surface, finding, origin) if loose else _probe_corner(surface, finding, origin)
        if isinstance(outcome, Finding):
            if note := surface.degenerate(outcome.ascent.point):
                return Finding(Kind.SPIKE, outcome.ascent, note=note)
            if outcome.is_attained:
                _make_canonical(surface, outcome)
            if outcome.kind is not Kind.UNRESOLVED or ascent.stop != Stop.EXHAUSTED:
                return _unless_on_open_edge(surface, outcome) if outcome.kind is Kind.PEAK else outcome
            outcome = ascent.point
        finding = ascend(surface, outcome)
    return finding


def _creeps_to_open_edge(surface: Surface, origin: Point, point: Point) -> bool:
    return any(
        abs(x - end) < 1e-6 * abs(x0 - end) < np.inf and not surface.edge(i, side).closed
        for i, (x, x0) in enumerate(zip(point, origin, strict=True))
        for side, end in enumerate((surface.low[i], surface.high[i]))
    )


def _probe_corner(surface: Surface, finding: Finding, origin: Point) -> Finding | Point:
    """Probe a point at which every coordinate is pinned, in case it is the end of a level stretch."""
    outcome = probe(surface, Finding(finding.kind, finding.ascent), origin)
    if isinstance(outcome, Finding):
        outcome.pinned = finding.pinned
    return outcome
