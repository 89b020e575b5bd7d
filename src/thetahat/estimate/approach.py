"""Closing in on a peak with cheap surfaces, where each evaluation of the true one is a pass over files."""

from contextlib import suppress

from thetahat.estimate.ascend import ascend
from thetahat.likelihood.surface import Point, Surface


def approach(surface: Surface, point: Point) -> Point:
    """A better start than `point`, which is the peak of a sample. No verdict rests on it."""
    if (guides := surface.guides(point)) is None:
        return point
    with suppress(StopIteration):
        guide = next(guides)
        while (finding := ascend(guide, point)).is_attained:
            point = finding.ascent.point
            guide = guides.send(point)
    return point
