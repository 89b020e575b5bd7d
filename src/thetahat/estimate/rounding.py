"""Peaks made of rounding error.

A formula as users write it loses its digits far along a runaway: at `df = 1e14`, the difference of two
`gammaln` in Student's t is wrong in the first decimal. A climb then stops wherever the error is highest.
"""

import math

import numpy as np

from thetahat.estimate.ascend import ascend
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import climb_holding, moved, slope
from thetahat.likelihood.function.call import roaming
from thetahat.likelihood.function.objective import value_of
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

# A parameter is suspect beyond this size, and is brought back by the next factor at each step.
_FAR, _STRIDE = 1e3, 4.0
# Beyond this logarithm it is no plateau that a climb has found, but a collapse or an overflow.
_FARTHEST = 60.0
# A difference in the value is believed when it is this many times the noise.
_CLEAR = 300.0
# Below this firmness, one coordinate alone tells nothing of how far the others let it go.
_ON_A_RIDGE = 1e-4
# Ground that changes by this much in a step is no plateau.
_NOTABLE = 0.01
# Ground that is farther than this below a peak enters no interval.
_PLATEAU = 100.0
# After this change in a logarithm, a runaway with a finite limit has reached it.
_LEVELLED = 16
# Uneven, since rounding errors at even steps can fall in line.
_SHARES = np.sqrt([0, 2, 3, 7, 13, 23, 37, 53, 71, 97]) / 10


def _error(ascent: Ascent, index: int) -> float:
    """The standard error of a coordinate, were the others known."""
    size = len(ascent.point)
    return float(abs(np.float64(ascent.jet[1 + size + index * (size + 1)])) ** -0.5)


@roaming()
def _falls_as_foretold(surface: Surface, ascent: Ascent, index: int) -> bool:
    """Whether the value bears out the curvature a standard error away, as it does at a true peak."""
    places = (ascent.point[index] + side * _error(ascent, index) for side in (-1, 1))
    return ascent.firmness > _ON_A_RIDGE and all(
        surface.low[index] < place < surface.high[index]
        and 0.3 < ascent.value - value_of(surface.objective, moved(ascent.point, index, place)) < 0.8
        for place in places
    )


def _noise(surface: Surface, ascent: Ascent, index: int, x: float, longest: float = math.inf) -> float:
    """Over a millionth of a parameter, or the `longest` span allowed, what departs from a parabola is rounding."""
    span = np.fmin(1e-6 * (1.0 if surface.coordinates[index].logarithmic else abs(x)), longest)
    span = -span if x + span > surface.high[index] else span
    values = np.array([value_of(surface.objective, moved(ascent.point, index, x + share * span)) for share in _SHARES])
    changes, powers = values - values[0], np.vander(_SHARES, 3)
    noise = np.abs(changes - powers @ (np.linalg.pinv(powers) @ changes)).max()
    return float(noise) if noise > 1e-12 * abs(values[0]) else 0.0


def _way_back(surface: Surface, index: int, x: float) -> list[float]:
    """Positions from a coordinate's own to where the parameter is about 1, if that is far. Otherwise none."""
    coordinate = surface.coordinates[index]
    distance = abs(x) if coordinate.logarithmic else math.log(max(abs(x), 1.0))
    if coordinate.domain.whole or not math.log(_FAR) < distance < _FARTHEST:
        return []
    moves = np.arange(0.0, distance, math.log(_STRIDE))
    places = x - np.copysign(moves, x) if coordinate.logarithmic else x * np.exp(-moves)
    return [place for place in places.tolist() if surface.low[index] <= place <= surface.high[index]]


@roaming()
def _retraced(surface: Surface, finding: Finding, index: int, places: list[float]) -> Finding:
    """Follow the profile back until its slope stands clear of the noise, and judge from there."""
    outer: Ascent = finding.ascent
    # Far enough out the error is so coarse that it looks smooth, but it is no less than nearer in.
    measured = [_noise(surface, outer, index, place, 1e-4 * _error(outer, index)) for place in places]
    noises = np.maximum.accumulate(measured[::-1])[::-1]
    for place, noise in zip(places[1:], noises, strict=False) if noises[0] > 1e-10 else ():
        inner = climb_holding(surface, outer.point, {index: place})
        rise = outer.value - inner.value
        if _CLEAR * noise < abs(rise) < np.inf:
            if outer is finding.ascent and rise > _NOTABLE:
                return finding
            if rise > 0:
                return Finding(Kind.RUNAWAY, outer, finding.pinned, [inner.point, outer.point])
            return ascend(surface, inner.point)
        outer = inner
    return finding


def sobered(surface: Surface, finding: Finding) -> Finding:
    """The finding, unless it lies where the formula has lost its digits: then what the sound part shows."""
    if not surface.may_lose_digits or finding.kind is Kind.SPIKE or not np.isfinite(finding.value):
        return finding
    for index, x in enumerate(finding.ascent.point):
        places = _way_back(surface, index, x)
        is_suspect = places and not _falls_as_foretold(surface, finding.ascent, index)
        if is_suspect and (sound := _retraced(surface, finding, index, places)) is not finding:
            return sound
    return finding


def short_of_rounding(surface: Surface, finding: Finding, origin: Point) -> Finding:
    """A climb that ended far out, taken back to where it levelled off. What it gained beyond was rounding."""
    ascent = finding.ascent
    has_stalled = finding.kind is Kind.UNRESOLVED and ascent.stop == Stop.STALLED
    if not (has_stalled or finding.kind is Kind.RUNAWAY) or not len(origin) or surface.is_saturated(finding.value):
        return finding
    travel = np.subtract(ascent.point, origin)
    distances = np.nan_to_num(abs(travel)) * [coordinate.logarithmic for coordinate in surface.coordinates]
    if distances[index := int(distances.argmax())] <= _LEVELLED:
        return finding
    start = (origin + travel * _LEVELLED / distances[index]).tolist()
    held = {i: ascent.point[i] for i in finding.pinned} | {index: start[index]}
    there = climb_holding(surface, start, held)
    is_level = there.stop in (Stop.CONVERGED, Stop.FLAT) and abs(slope(there, index)) < 1e-4
    if not is_level:
        return finding
    return Finding(Kind.RUNAWAY, there, finding.pinned, finding.points or [origin, ascent.point], finding.note)


@roaming()
def last_sound_place(surface: Surface, peak: Ascent, index: int, side: int) -> float:
    """Where, on a plateau that leads away from a peak, the formula starts to lose its digits. Infinite if nowhere."""
    x, is_log, before = peak.point[index], surface.coordinates[index].logarithmic, math.nan
    for power in range(math.ceil(_FARTHEST / math.log(_STRIDE))):
        size = _FAR * _STRIDE**power
        place = side * (math.log(size) if is_log else size)
        if side * (place - x) <= 0:
            continue
        is_inside = surface.low[index] < place < surface.high[index]
        value = value_of(surface.objective, moved(peak.point, index, place)) if is_inside else -math.inf
        if not value > peak.value - _PLATEAU:
            break
        if abs(value - before) < _NOTABLE and _noise(surface, peak, index, place) > 1e-8:
            return place
        before = value
    return side * math.inf
