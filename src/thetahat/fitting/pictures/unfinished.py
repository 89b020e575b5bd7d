"""The log-likelihood around a search that was stopped on a slope with no top."""

from collections.abc import Mapping

import numpy as np

from thetahat.estimate.ascend import ascend
from thetahat.estimate.result import Status
from thetahat.fitting.pictures.empirical import spread_ranks
from thetahat.inference.entries import entry, with_entries
from thetahat.inference.fitted import Fitted
from thetahat.likelihood.function.objective import value_of
from thetahat.report.plots.law import Values
from thetahat.report.plots.likelihood import Slope

_POINTS, _MOST_PATH = 121, 200


def is_unfinished(fitted: Fitted) -> bool:
    """Whether the fit is approximate, and no maximum lies uphill of it."""
    result = fitted.result
    if result.status is not Status.APPROXIMATE or result.point is None or fitted.task is None:
        return False
    return not ascend(fitted.task.surface(), list(result.point)).is_attained


def slope(fitted: Fitted, name: str, truth: Mapping[str, float]) -> Slope:
    """Along one parameter. The others stay where the search left them, since they may have no best value."""
    result, surface = fitted.result, fitted.task.surface()
    last, path = float(entry(result.params, name)), result.details.get("path", {}).get(name, np.zeros(0))
    marks = np.r_[last, truth.get(name, last), path]
    margin = np.ptp(marks) / 3 or abs(last) / 2 or 1.0
    x = np.union1d(np.linspace(marks.min() - margin, marks.max() + margin, _POINTS), last)

    def height(value: float) -> float:
        point = np.array(surface.point(with_entries(result.params, {name: value}, result.free)), float)
        is_allowed = ((point >= surface.low) & (point <= surface.high)).all()
        return value_of(surface.objective, point.tolist()) if is_allowed else np.nan

    label = "log-likelihood" + ", the others held" * (result.size > 1)
    path = path[spread_ranks(len(path), _MOST_PATH)] if len(path) else path
    loglik = np.array([height(value) for value in x])
    return Slope(f"Likelihood of {name}: no maximum", Values(name), x, loglik, label, last, truth.get(name), path)
