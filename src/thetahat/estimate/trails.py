"""Climbs that are cut short once they can show nothing new.

Most of a hard search goes on restarts that crawl up a slope already climbed, or far up a spike.
"""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from thetahat.estimate.ascend import ascend
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.slices import tolerance
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Ascent, Stop

# A climb to a regular peak has usually ended by this many steps, and so pays for no checks.
_UNCHECKED_STEPS = 20
_STEPS_BETWEEN_CHECKS = 5
# As a share of each coordinate's size, or for a logarithm of the parameter's.
_NEARBY = 0.2


class _CutShort(Exception):
    def __init__(self, finding: Finding | None) -> None:
        self.finding = finding


class Trails:
    """Climbs on one surface, with a record of where they have been."""

    def __init__(self, surface: Surface) -> None:
        self._surface = surface
        self._trodden: list[Ascent] = []

    def follow(self, starts: Iterable[Point]) -> list[Finding]:
        """What `ascend` finds from each start, except where it joins an earlier climb."""
        surface = self._surface
        if surface.kinked is not None or any(coordinate.domain.whole for coordinate in surface.coordinates):
            return [ascend(surface, start) for start in starts]
        findings = []
        for start in starts:
            watched = copy(surface)
            watched.objective = watch = _Watch(surface, self._trodden)
            try:
                finding: Finding | None = ascend(watched, start)
            except _CutShort as cut:
                finding = cut.finding
            if finding:
                findings.append(finding)
                self._trodden += watch.trail
        return findings


class _Watch:
    """An objective that keeps the rising points of one climb, and now and then asks whether to go on."""

    def __init__(self, surface: Surface, trodden: list[Ascent]) -> None:
        self._surface, self._trodden, self._steps = surface, trodden, 0
        self.grain = getattr(surface.objective, "grain", 0.0)
        self.trail: list[Ascent] = []

    def __call__(self, point: Point) -> Any:
        jet = self._surface.objective(point)
        if jet[0] > (self.trail[-1].value if self.trail else -np.inf) and abs(sum(jet)) < np.inf:
            self.trail.append(Ascent(point, jet[0], jet, Stop.EXHAUSTED, 0.0, True))
        self._steps += 1
        if self.trail and self._steps >= _UNCHECKED_STEPS and not self._steps % _STEPS_BETWEEN_CHECKS:
            top = self.trail[-1]
            if not self._surface.is_saturated(top.value) and (note := self._surface.degenerate(top.point)):
                raise _CutShort(Finding(Kind.SPIKE, top, note=note))
            if self._has_joined(top):
                raise _CutShort(None)
        return jet

    def _has_joined(self, top: Ascent) -> bool:
        """Whether an earlier climb passed a higher point close by, with no valley between."""
        surface, here = self._surface, np.array(top.point)
        higher = np.array([step.point for step in self._trodden if step.value > top.value])
        if not len(higher):
            return False
        sizes = np.where([c.logarithmic for c in surface.coordinates], 1.0, np.maximum(abs(here), 1.0))
        distances = (abs(higher - here) / sizes).max(axis=1)
        if distances.min() > _NEARBY:
            return False
        between = (here + higher[distances.argmin()]) / 2
        return bool(surface.objective(between.tolist())[0] >= top.value - tolerance(surface, top.value))
