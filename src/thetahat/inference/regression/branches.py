"""A regression's profile limits checked by fits of their own, where a limit law may lie on another branch."""

from collections.abc import Sequence

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.regression.limits import fit_limit
from thetahat.estimate.regression.strategy import estimate_regression
from thetahat.inference.limits import drop_for
from thetahat.inference.peak import Peak
from thetahat.inference.refits import Refits, ends_reached
from thetahat.likelihood.regression.surface import Regression

# Rows times parameters. The fits are dear, and a second branch is plausible only in a small sample.
_MOST_WORK, _MOST_PARAMETERS = 5000, 12


def _branched(peak: Peak) -> Regression | None:
    surface = peak.surface
    if not isinstance(surface, Regression) or surface.penalty is not None or surface.task.whole is not None:
        return None
    task, size = surface.task, len(surface.free)
    is_small = size <= _MOST_PARAMETERS and len(task.sample) * size <= _MOST_WORK
    has_rivals = any(limit.rival for limit in task.family.limits)
    return surface if is_small and has_rivals and "dependences" not in peak.result.details else None


def at_limit_laws(peak: Peak, names: Sequence[str], level: float) -> Floats:
    """The ends of their ranges that some parameters reach in a plausible limit law, as two lines; else NaN."""
    if not (surface := _branched(peak)):
        return np.full((2, len(names)), np.nan)
    fits = filter(None, (fit_limit(surface, limit, estimate_regression) for limit in surface.task.family.limits))
    return ends_reached(surface.task, names, [fit.params for fit in fits if fit.loglik > peak.top - drop_for(level)])


def widened(peak: Peak, names: Sequence[str], found: Floats, level: float) -> Floats:
    """The limits of some parameters, as two lines, each moved out until no fit with it fixed is plausible."""
    if not (surface := _branched(peak)):
        return found
    task, result, found = surface.task, peak.result, found.copy()
    slopes = dict(zip(surface.free, surface.jacobian(peak.point.tolist()), strict=True))
    for index, name in enumerate(names):
        value, own = result.params[name], found[:, index]
        if result.limit and name not in task.family.names and np.isfinite(value):
            # The surface only approaches the limit law, along a ridge too sharp to tell a wall from no end.
            own = np.where(np.isinf(own), value, own)
        refits = Refits(task, estimate_regression, name, peak.top - drop_for(level))
        # On the way to a limit, a shape's standard error grows without end and is no measure of a step.
        found[:, index] = refits.widened(own, value, peak.reach_of(slopes[name]) if np.isfinite(value) else 1.0)
    return found
