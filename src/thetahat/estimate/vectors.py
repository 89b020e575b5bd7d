"""The estimate of a family of vectors or labels."""

import numpy as np

from thetahat.estimate import wording
from thetahat.estimate.result import Result, Status
from thetahat.estimate.search import search
from thetahat.estimate.verdict import conclude
from thetahat.families.vectors import Solution
from thetahat.likelihood.vectors import VectorSurface, VectorTask


@np.errstate(all="ignore")
def estimate_vectors(task: VectorTask) -> Result:
    surface = task.surface()
    solution = surface.likelihood.solution()
    result = _solved(surface, solution) if solution else conclude(surface, search(surface)[0])
    result.family, result.n, result.counts = task.family, surface.rows, {"exact": surface.rows}
    return result


def _solved(surface: VectorSurface, solution: Solution) -> Result:
    """A closed form needs no search, which in thousands of dimensions would cost far more than it does."""
    point, params, loglik, cov = solution
    ends = {
        p.name: params[p.name]
        for p in surface.task.family.parameters
        if p.name in surface.likelihood.free and params[p.name] in (p.domain.low, p.domain.high)
    }
    message = wording.FOUND if surface.free else "Every parameter is fixed, so nothing was estimated."
    if ends:
        message = f"The maximum is on an edge, where no standard error applies: {wording.settings(ends)}."
        blank = np.array([name in ends for name in surface.free])
        cov[blank] = cov[:, blank] = np.nan
    se, cov = surface.in_user_units(params, cov)
    status = Status.BOUNDARY if ends else Status.MAXIMUM
    return Result(
        surface.name,
        status,
        message,
        params,
        se,
        surface.free,
        cov,
        loglik,
        len(point),
        point=tuple(point.tolist()),
        edges=dict.fromkeys(ends, "domain"),
    )
