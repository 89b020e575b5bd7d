"""Closing in on a peak with cheap surfaces, where each evaluation of the true one is a pass over files."""

from contextlib import suppress

from thetahat.estimate.ascend import ascend
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Stop, climb


def approach(surface: Surface, point: Point) -> Point:
    """A better start than `point`, which is the peak of a sample. No verdict rests on it."""
    if (guides := surface.guides(point)) is None or _has_arrived(surface, point):
        return point
    with suppress(StopIteration):
        guide = next(guides)
        while (finding := ascend(guide, point)).is_attained:
            if _has_arrived(surface, point := finding.ascent.point):
                break
            guide = guides.send(point)
    return point


def _has_arrived(surface: Surface, point: Point) -> bool:
    """The pass that this takes is not lost, since the surface remembers it."""
    if surface.kinked is not None:
        return False
    return bool(climb(surface.objective, point, surface.low, surface.high, surface.rows, 0).stop == Stop.CONVERGED)
