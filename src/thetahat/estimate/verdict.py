"""From a finding to a result, or to the reason that there is none."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.errors import ConvergenceError, NoMaximumError
from thetahat.estimate import wording
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.result import Result, Status
from thetahat.estimate.slices import moved
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Stop
from thetahat.solve.step import inverse_curvature


def on_edges(surface: Surface, point: Point) -> list[Lane]:
    return [(x <= a) | (x >= b) for x, a, b in zip(point, surface.low, surface.high, strict=True)]


def conclude(surface: Surface, finding: Finding) -> Result:
    """The result, or `NoMaximumError` or `ConvergenceError`."""
    if not finding.is_attained:
        raise _refusal(surface, finding)
    ascent, kind = finding.ascent, finding.kind
    point, jet, size = ascent.point, ascent.jet, len(ascent.point)
    held = on_edges(surface, point)
    edges = {i: surface.edge(i, int(point[i] > surface.low[i])) for i in range(size) if held[i]} if any(held) else {}
    reasons = finding.pinned | {i: edge.source for i, edge in edges.items()}
    for i in finding.pinned:
        held[i] = True
    if surface.kinked in finding.pinned and surface.kinked not in edges:
        jet, held[surface.kinked] = _with_kink_curvature(surface, point, jet)
    irregularity = surface.irregularity(point)
    if irregularity or not finding.regular or (kind in (Kind.STRETCH, Kind.RIDGE) and not finding.pinned):
        held, jet = [True] * size, [0.0] * len(jet)
    params, se, cov = surface.report(point, inverse_curvature(jet, held), held, not (ascent.moved or reasons))

    maximizers = []
    if kind is Kind.PEAK:
        status = Status.BOUNDARY if edges else Status.MAXIMUM
        message = wording.peak(surface, finding, edges, irregularity)
    else:
        status, message = Status.NOT_UNIQUE, wording.not_unique(surface, finding)
        nowhere = [0.0] * (size * size), [True] * size, False
        maximizers = [] if kind is Kind.RIDGE else [surface.report(other, *nowhere)[0] for other in finding.points]
    count = len(surface.free)
    return Result(
        surface.name,
        status,
        message,
        params,
        se,
        surface.free,
        np.array(cov).reshape(count, count),
        float(ascent.value),
        size,
        point=tuple(point),
        maximizers=maximizers,
        edges={surface.coordinates[i].name: reason for i, reason in reasons.items()},
    )


def _with_kink_curvature(surface: Surface, point: Point, jet: Any) -> tuple[Any, bool]:
    """The jet with the corners smoothed into a curvature, and whether none is known."""
    assert surface.kinked is not None
    size, index, curvature = len(point), surface.kinked, float(surface.kink_curvature(point))
    if not curvature > 0:
        return jet, True
    hessian = np.reshape(jet[1 + size :], (size, size)).copy()
    hessian[index] = hessian[:, index] = 0.0
    hessian[index, index] = -curvature
    return [*jet[: 1 + size], *hessian.ravel().tolist()], False


def _plainest_runaway(surface: Surface) -> list[Point] | None:
    """Two points between which one coordinate alone makes every row certain, the quickest if several do."""
    home = np.clip(0.0, surface.low, surface.high).tolist()

    def out(index: int, distance: float) -> Point:
        distance = distance if surface.coordinates[index].logarithmic else np.sinh(distance)
        return moved(home, index, np.clip(home[index] + distance, surface.low[index], surface.high[index]))

    ways = product(range(len(home)), (-1, 1))
    certain = [(i, sign) for i, sign in ways if surface.is_saturated(surface.objective(out(i, 30 * sign))[0])]
    if not certain:
        return None
    index, sign = max(certain, key=lambda way: surface.objective(out(*way))[0])
    return [home, out(index, 30 * sign)]


def _refusal(surface: Surface, finding: Finding) -> Exception:
    reason = surface.reason_for_no_maximum()
    if surface.is_saturated(finding.value) and (points := _plainest_runaway(surface)):
        finding = replace(finding, points=points, note="")
    if finding.kind is not Kind.UNRESOLVED or reason:
        return NoMaximumError(wording.no_maximum(surface, finding, reason))
    return ConvergenceError(wording.unresolved(surface, finding, finding.ascent.stop == Stop.IMPOSSIBLE))
