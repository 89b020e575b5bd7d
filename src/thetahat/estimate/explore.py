"""The search for the highest peak of a surface whose shape nobody has declared.

After the first climb, the value is looked at along each coordinate through the peak. Any other
rise on those lines is climbed, and new peaks are looked out from in turn.
"""

import copy

import numpy as np

from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.lines import Line
from thetahat.estimate.rough import ascend_warily, settled
from thetahat.estimate.rounding import sobered
from thetahat.estimate.search import blind_starts, distinct, ranked
from thetahat.estimate.slices import moved, tolerance
from thetahat.estimate.terrain import margin
from thetahat.likelihood.function.call import roaming
from thetahat.likelihood.function.objective import values_of
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

_LOOKOUTS = 8
_CLIMBS_A_LOOKOUT = 4
_SCATTERED = 8
# A climb that is still below a known peak after this many steps is given up.
_STEPS_TO_A_RIVAL = 30
_MOST_LOOKS = 30_000


def scattered(surface: Surface, origin: Point, count: int, rng: np.random.Generator) -> list[Point]:
    """Starts spread over each coordinate's range, or around the origin where the range has no end."""
    columns = []
    for coordinate, x, low, high in zip(surface.coordinates, origin, surface.low, surface.high, strict=True):
        shares = (rng.permutation(count) + rng.random(count)) / max(count, 1)
        if high - low < np.inf:
            columns.append(low + (high - low) * shares)
        else:
            reach = 1.0 if coordinate.logarithmic else max(abs(x), 1.0)
            column = x + reach * np.sinh(4.5 * (shares - 0.5))
            columns.append(np.where(column < low, 2 * low - column, np.where(column > high, 2 * high - column, column)))
    return list(np.transpose(columns).tolist())


def possible_start(surface: Surface, origin: Point, seed: int) -> Point:
    """A point with a finite value, from ever farther afield; the origin if none turns up."""
    rng, size = np.random.default_rng(seed), len(origin)
    is_log = np.array([coordinate.logarithmic for coordinate in surface.coordinates])
    for power in range(20):
        reach = np.where(is_log, 1.0 + 2 * power, 4.0**power * np.maximum(np.abs(origin), 1.0))
        moves = reach * np.concatenate([np.eye(size), -np.eye(size), rng.uniform(-1, 1, (12, size))])
        points = np.concatenate(
            [np.clip(origin + moves, surface.low, surface.high), scattered(surface, origin, 4, rng)]
        )
        points = np.where([c.domain.whole for c in surface.coordinates], points.round(), points)
        with roaming():
            values = values_of(surface.objective, points.T)
        if np.isfinite(values).any():
            return list(points[np.where(values < np.inf, values, -np.inf).argmax()].tolist())
    return origin


def _is_spike(finding: Finding) -> bool:
    """Whether the value shoots up with no maximum, as when a component collapses on a row."""
    return finding.kind is Kind.RUNAWAY and not finding.regular


class _Expedition:
    def __init__(self, surface: Surface, origin: Point, first: Finding) -> None:
        self.surface, self.origin, self.findings = surface, origin, [first]
        self.set_aside: list[Finding] = []
        self._hasty = copy.copy(surface)
        self._hasty.max_steps = _STEPS_TO_A_RIVAL
        self._patience, self._looks = 6, 0
        self._turns: dict[int, float | None] = {}

    @property
    def peaks(self) -> list[Finding]:
        return sorted((f for f in self.findings if f.is_attained), key=lambda finding: -finding.value)

    def climb_from(self, start: Point) -> None:
        surface, peaks = self.surface, self.peaks
        finding = ascend_warily(self._hasty if peaks else surface, start)
        if peaks and finding.ascent.stop == Stop.EXHAUSTED and finding.value > peaks[0].value:
            finding = ascend_warily(surface, finding.ascent.point)
        for index, turn in self._turns.items():
            if turn and peaks:
                x, anchor = finding.ascent.point[index], peaks[0].ascent.point[index]
                nearest = anchor if finding.value < peaks[0].value + 1e-6 else self.origin[index]
                finding.ascent.point = moved(finding.ascent.point, index, x - turn * np.round((x - nearest) / turn))
        best = peaks[0].value if peaks else -np.inf
        tie = margin(surface, finding.value)
        if finding.kind is Kind.UNRESOLVED:
            if any(f.kind is Kind.RUNAWAY and abs(f.value - finding.value) < 1e-4 for f in self.findings):
                return
            is_news = finding.value > best + tie or (finding.value > best - tie and peaks[0].kind is Kind.PEAK)
            if not (finding.value > -np.inf and is_news and self._patience) or (
                peaks and len(distinct([peaks[0], finding])) == 1
            ):
                return
            self._patience -= 1
            finding = settled(surface, finding, self.origin)
        finding = sobered(surface, finding)
        (self.set_aside if _is_spike(finding) or finding.kind is Kind.UNRESOLVED else self.findings).append(finding)

    def _seen_from(self, peak: Finding, index: int) -> list[tuple[float, Point]]:
        """The rises along a coordinate. Those that are whole turns of an angle away are the same peak."""
        line = Line(self.surface, peak, index)
        if index not in self._turns:
            self._turns[index] = line.full_turn()
        rises = line.rises(self._turns[index], _MOST_LOOKS - self._looks)
        self._looks += len(line.heights)
        return rises

    def climb_rises_around(self, place: Finding) -> None:
        rises = [rise for index in range(len(self.origin)) for rise in self._seen_from(place, index)]
        for _, start in sorted(rises, reverse=True)[:_CLIMBS_A_LOOKOUT]:
            self.climb_from(start)

    def look_from(self, point: Point) -> None:
        jet = self.surface.objective(point)
        if np.isfinite(jet).all():
            self.climb_rises_around(Finding(Kind.UNRESOLVED, Ascent(point, jet[0], jet, Stop.STALLED, 0.0, False)))

    def look_from_inside(self, ascent: Ascent) -> None:
        """From a standard error inside the edges that a climb has ended on."""
        point, low, high = np.array(ascent.point), self.surface.low, self.surface.high
        errors = np.abs(ascent.jet[1 + len(point) :: len(point) + 1]) ** -0.5
        inward = np.minimum(errors, np.subtract(high, low) / 2)
        inside = np.where(point <= low, point + inward, np.where(point >= high, point - inward, point))
        if (inside != point).any():
            self.look_from(inside.tolist())

    def look_out(self) -> bool:
        """Climb the rises to be seen from each of the highest peaks. True if other peaks turned up."""
        visited: list[Finding] = []
        while len(visited) < _LOOKOUTS:
            peaks = self.peaks
            highest = [p for p in peaks if p.value > peaks[0].value - tolerance(self.surface, p.value)]
            fresh = distinct(visited + highest)[len(visited) :]
            if not fresh or (visited and fresh[0].kind is not Kind.PEAK and fresh[0].value < visited[-1].value + 1e-6):
                break
            visited.append(fresh[0])
            self.climb_rises_around(fresh[0])
        return len(distinct(self.peaks)) > 1


def explore(surface: Surface, first: Finding, origin: Point, starts: int | None, seed: int) -> list[Finding]:
    """The findings, the deciding one first, and last any higher places at which no maximum was found."""
    first = sobered(surface, first)
    is_unbounded = first.kind is Kind.RUNAWAY and first.value > 1e30
    if starts == 1 or not len(origin) or is_unbounded:
        return [first]
    expedition, rng = _Expedition(surface, origin, first), np.random.default_rng(seed)
    with roaming():
        if not first.is_attained:
            for start in blind_starts(surface, origin):
                expedition.climb_from(start)
        if first.kind is not Kind.PEAK:
            # Once a climb has switched a component off, its other parameters show nothing until it is on again.
            expedition.look_from(origin)
            expedition.look_from_inside(first.ascent)
        if expedition.look_out() or starts or not first.is_attained:
            for start in scattered(surface, origin, starts - 1 if starts else _SCATTERED, rng):
                expedition.climb_from(start)
            expedition.look_out()
        findings = [f for f in expedition.findings if f.kind is not Kind.UNRESOLVED] or [first]
        if expedition.peaks and _is_spike(first):
            findings = findings[1:]
        ordered = ranked(surface, findings, origin)
    return ordered + [f for f in (first, *expedition.set_aside) if f.value > ordered[0].value + 1e-3]
