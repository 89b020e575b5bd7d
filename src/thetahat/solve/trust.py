"""The best step within a trust region, for when the Newton step will not do.

An indefinite Hessian is routine far from a peak, and a saddle must be left along its rising
direction. The method is that of Moré and Sorensen (1983), in the Hessian's eigenvectors.
"""

from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.solve.step import LEAST_FIRMNESS, MOST_UNROLLED, move

# Up to this size an eigendecomposition costs less than importing LAPACK's other routines.
_MOST_DIAGONALISED = 24


def _eigen_step(pull: Floats, curvature: Floats, radius: Floats) -> tuple[Floats, Floats, Floats]:
    """The step, the gain still on offer (doubled), and the least eigenvalue. A row is a problem."""
    values, vectors = np.linalg.eigh(curvature)
    along = (pull[:, None, :] @ vectors)[:, 0]
    least = values[:, 0]
    firm = least > LEAST_FIRMNESS
    decrement = (along * along / np.maximum(np.abs(values), np.where(firm, 0.0, 1e-4)[:, None])).sum(1)
    # With no history, trust as far as the slopes alone would go, and at least one standard error.
    # A problem too large to unroll has not tried its Newton step yet, and so may go that far.
    reach = along / np.where(firm[:, None] & (pull.shape[1] > MOST_UNROLLED), values, 1.0)
    radius = np.where(radius < np.inf, radius, np.maximum(np.sqrt((reach * reach).sum(1)), 1.0))
    # At a saddle the slope has no part along the rising direction, so give it a trace of one.
    trace = np.maximum(-least - 1e-9, 0.0) * radius * 1e-6
    along[:, 0] = np.copysign(np.maximum(np.abs(along[:, 0]), trace), along[:, 0])
    values = values - np.minimum(np.where(firm, 0.0, least - 1e-12), 0.0)[:, None]
    damping = np.maximum((np.abs(along) / radius[:, None] - values).max(1), 0.0)
    for _ in range(20):
        inverse = 1 / (values + damping[:, None])
        step = along * inverse
        square = step * step
        total = square.sum(1)
        excess = np.sqrt(total) / radius - 1
        if not (too_long := excess > 0.05).any():
            break
        damping += np.where(too_long, excess * total / np.vecdot(square, inverse), 0.0)
    return (vectors @ step[:, :, None])[:, :, 0], decrement, np.where(firm, least, 0.0)


def _newton_step(pull: Floats, curvature: Floats, radius: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The same for one large problem whose Newton step will do, for the price of a Cholesky factor."""
    if len(pull) > 1 or pull.shape[1] <= _MOST_DIAGONALISED:
        return None
    # NumPy's factor, since SciPy's has a second pool of BLAS threads, which would fight the objective's.
    try:
        lower = np.linalg.cholesky(curvature[0])
    except np.linalg.LinAlgError:
        return None
    firmness = (lower.diagonal() ** 2 / curvature[0].diagonal()).min()
    if not firmness > LEAST_FIRMNESS:
        return None
    step = scipy.linalg.blas.dtrsv(lower.T, scipy.linalg.blas.dtrsv(lower.T, pull[0], trans=1))
    if not step @ step <= radius[0] ** 2:
        return None
    return step[None], np.array([step @ pull[0]]), np.array([firmness])


def trust_step(radius: Any, point: Floats, low: Floats, high: Floats, metric: Floats, jet: Floats) -> Floats:
    """The decrement, the firmness and the last results of `_move`. A column is a problem."""
    size = len(point)
    gradient = jet[1 : 1 + size]
    pull = (gradient / metric).T
    curvature = (-jet[1 + size :].reshape(size, size, -1) / metric / metric[:, None]).T
    at_low, at_high = (point <= low).T, (point >= high).T
    held = (at_low & (pull <= 0)) | (at_high & (pull >= 0))
    judged: list[Floats] = []
    while True:
        masked = np.where(held[:, :, None] | held[:, None, :], np.eye(size), curvature) if held.any() else curvature
        problem = np.where(held, 0.0, pull), masked, radius
        step, *figures = _newton_step(*problem) or _eigen_step(*problem)
        step[held] = 0.0
        judged = judged or figures
        # A coordinate may want to leave its edge while the others would push it through. It waits.
        blocked = (at_low & (step < 0)) | (at_high & (step > 0))
        if not blocked.any():
            break
        held |= blocked
    slope = (pull * step).sum(1)
    bend = (step[:, None, :] @ curvature @ step[:, :, None])[:, 0, 0]
    return np.concatenate([judged, move(radius, slope, bend, point, low, high, metric, step.T / metric)])
