"""Closing in on a peak with cheap surfaces, where each evaluation of the true one is a pass over files."""

from contextlib import suppress

import numpy as np

from thetahat.estimate.ascend import ascend
from thetahat.estimate.finding import Finding, Kind
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Stop, climb

_NEGLIGIBLE_STEP, _SHORT_STEP = 1e-10, 1e-5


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


def with_curvature_at_peak(surface: Surface, coarse: Surface, finding: Finding) -> Finding:
    """A climb's last jet is one short step from its peak. The coarse surface tells what that does to the Hessian."""
    ascent, size = finding.ascent, len(finding.ascent.point)
    is_inside = all(a < x < b for x, a, b in zip(ascent.point, surface.low, surface.high, strict=True))
    if finding.kind is not Kind.PEAK or finding.pinned or ascent.stop != Stop.CONVERGED or not is_inside:
        return finding
    slopes, hessian = ascent.jet[1 : 1 + size], np.reshape(ascent.jet[1 + size :], (size, size))
    step = -np.linalg.solve(hessian, slopes)
    if _NEGLIGIBLE_STEP < np.abs(step).max(initial=0) < _SHORT_STEP:
        before, after = (
            np.reshape(coarse.objective(point.tolist())[1 + size :], (size, size))
            for point in np.array([ascent.point - step, ascent.point])
        )
        if np.isfinite(change := (after - before) * surface.rows / coarse.rows).all():
            ascent.jet = [*ascent.jet[: 1 + size], *(hessian + change).ravel().tolist()]
    return finding


def _has_arrived(surface: Surface, point: Point) -> bool:
    """The pass that this takes is not lost, since the surface remembers it."""
    if surface.kinked is not None:
        return False
    return bool(climb(surface.objective, point, surface.low, surface.high, surface.rows, 0).stop == Stop.CONVERGED)
