"""Regressions whose maximum is a vertex: where rows' corners meet, or where rows touch the support's end.

No slope is zero there. So the corners are rounded and the walls padded, less and less, and the peak is
followed, as interior-point methods do. How its curvature changes on the way tells what it tends to.
"""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.ascend import ascend
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.regression.exchange import highest_vertex
from thetahat.estimate.result import Result, Status
from thetahat.estimate.slices import climb_within, tolerance
from thetahat.estimate.verdict import conclude, on_edges
from thetahat.estimate.wording import listed
from thetahat.families.domains import Units
from thetahat.likelihood.regression.coefficients import COMBINED
from thetahat.likelihood.regression.links import IDENTITY
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.surface import Point
from thetahat.solve.newton import Ascent, Stop

_LAST = 10
# The curvature is compared between these stages, a hundredfold apart and still clear of rounding.
_COMPARED = (4, 6)
_PROFILED = 3


def _inside(surface: Regression, start: Point) -> Point | None:
    """A point near the start that touches no wall, found by moving intercepts and shared parameters."""
    size = len(start)
    ways = list(np.eye(size)[surface.first_shared :])
    for coefficients, part in zip(surface.coefficients, surface.parts, strict=True):
        if coefficients.level is not None:
            ways.append(np.pad(coefficients.level, (part.start, size - part.stop)))
    for reach in (0.0, 0.02, 0.3, 3.0):
        for signs in product((-1, 1, 0), repeat=len(ways[-4:])) if reach else [()]:
            shift = reach * sum(sign * way for sign, way in zip(signs, ways[-4:], strict=False))
            point: Point = np.clip(np.add(start, shift), surface.low, surface.high).tolist()
            if np.isfinite(surface.objective(point)).all():
                return point
    return None


def _curvature(ascent: Ascent) -> Floats:
    size = len(ascent.point)
    return -np.reshape(ascent.jet[1 + size :], (size, size))


def _path(surface: Regression, unit: float, point: Point, first: int = 0) -> dict[int, Ascent]:
    """The softened peak at each stage from `first` on."""
    path = {}
    for stage in range(first, _LAST + 1):
        path[stage] = climb_within(surface.softened(unit * 10.0**-stage), point)
        point = path[stage].point
    return path


def _has_settled(surface: Regression, path: dict[int, Ascent]) -> bool:
    last, early, late = path[_LAST], *(path[stage] for stage in _COMPARED)
    # The last stages are so sharp that rounding can keep a climb from ending.
    has_ended = any(path[stage].stop != Stop.EXHAUSTED for stage in range(_LAST - 2, _LAST + 1))
    is_near = np.abs(np.subtract(last.point, late.point)).max() < 0.1
    is_level = abs(surface.objective(last.point)[0] - path[_LAST - 2].value) < 1e-6 * surface.rows
    return bool(early.stop in (Stop.CONVERGED, Stop.FLAT) and has_ended and is_near and is_level)


def _highest_path(surface: Regression, unit: float, start: Point) -> tuple[float, dict[int, Ascent]]:
    """The best of several paths, with its unit of softness, where the corners make many peaks."""
    # Rounding lowers the rows near their corners most, which draws a truncated law off towards its tail.
    paths = [(unit, _path(surface, unit, start, first)) for first in (0, 1)]
    if top := highest_vertex(surface, [start, *(path[_LAST].point for _, path in paths)]):
        params = surface.starts.standard_params(top.point)
        scales = [np.min(params[p.name]) for p in surface.row_chart.driven if p.units is Units.SCALE]
        fine = float(max(min([unit, *scales]), 1e-4 * unit))
        paths.insert(0, (fine, _path(surface, fine, top.point, _PROFILED)))
    if len(surface.parts) > 1:
        # A spread that collapses on a row makes a spike, which is no rival to a peak.
        paths = [each for each in paths if _has_settled(surface, each[1])] or paths
    heights = np.nan_to_num([surface.objective(path[_LAST].point)[0] for _, path in paths], nan=-np.inf)
    return paths[int((heights >= heights.max() - 10 * tolerance(surface, heights.max())).argmax())]


def at_a_vertex(surface: Regression) -> Result | None:
    """The estimate, or None if the softened peaks do not settle."""
    kinked = surface.row_chart.has_corners
    unit = surface.starts.spread if kinked else 1.0
    if (start := _inside(surface.softened(unit), surface.start())) is None:
        return None
    has_many = kinked and (len(surface.parts) > 1 or any(term.window for term in surface.terms))
    unit, path = _highest_path(surface, unit, start) if has_many else (unit, _path(surface, unit, start))
    if not _has_settled(surface, path):
        return None
    point = path[_LAST].point
    value = float(surface.objective(point)[0])
    soft, hard = (_curvature(path[stage]) for stage in _COMPARED)
    stiff = hard.diagonal() > 10 * np.abs(soft.diagonal())
    if not stiff.any() and (smooth := ascend(surface, point)).is_attained:
        return conclude(surface, smooth)
    loose = np.ix_(*[~np.array(on_edges(surface, point), bool)] * 2)
    (before, _), (after, axes) = np.linalg.eigh(soft[loose]), np.linalg.eigh(hard[loose])
    level = (after < 0.1 * before) | (after < 1e-14 * after[-1])
    if not stiff.any() and not kinked:
        return None

    curvature = _with_kink_information(surface, point, hard) if kinked else None
    held = [] if curvature is not None else np.flatnonzero(stiff).tolist()
    if curvature is None:
        curvature = -np.reshape(surface.objective(point)[1 + len(point) :], hard.shape)
    jet = [value, *[0.0] * len(point), *(-curvature).ravel().tolist()]
    reason = "kink" if kinked else "support"
    ascent = replace(path[_LAST], value=value, jet=jet)
    result = conclude(surface, Finding(Kind.PEAK, ascent, dict.fromkeys(held, reason)))
    result.details["vertex"] = reason
    if not kinked:
        result.edges = {name.removesuffix(COMBINED): why for name, why in result.edges.items()}
    if kinked and not surface.row_chart.has_walls:
        # Profiles are followed on a surface that is rounded too little to move their limits noticeably.
        result.details["softness"], result.point = unit * 10.0**-_PROFILED, tuple(path[_PROFILED].point)
        result.edges |= {surface.coordinates[i].name: reason for i in np.flatnonzero(stiff).tolist()}
    if level.any():
        effects = np.abs(surface.jacobian(point)[:, loose[0].ravel()] @ axes[:, level]).max(1)
        sizes = np.abs(surface.jacobian(point)).max(1)
        names = [name for name, e, s in zip(surface.free, effects, sizes, strict=True) if e > 1e-4 * s]
        result.status = Status.NOT_UNIQUE
        result.message = f"The likelihood is equally high over a range of {listed(names)}; a central point is reported."
    elif kinked:
        result.message = "Maximum found, at a corner of the likelihood where some rows are fitted exactly."
    else:
        result.status = Status.BOUNDARY
        result.message = (
            "The maximum is on an edge, where no standard error applies: some rows are at the end of "
            "the support, or have a parameter at the end of its range."
        )
    return result


def _with_kink_information(surface: Regression, point: Point, curvature: Floats) -> Any:
    """The curvature with the corners' share replaced by its expectation, or None where that is not known."""
    task, part = surface.task, surface.parts[0]
    lead = task.predictors[0]
    if lead.parameter != task.family.kinks or lead.link is not IDENTITY or not task.sample.is_complete:
        return None
    information = task.family.kink_information(**surface.starts.standard_params(point))
    weights = information * (np.ones(len(task.sample)) if task.sample.weights is None else task.sample.weights)
    curvature = curvature.copy()
    curvature[part] = curvature[:, part] = 0.0
    curvature[part, part] = surface.linears[0].matrix.gram(weights)
    return curvature if np.isfinite(curvature).all() else None
