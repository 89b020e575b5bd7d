"""Firth's penalty: half the log determinant of the information, added to the log-likelihood."""

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError
from thetahat.families.domains import Interval
from thetahat.likelihood.entries import free_entries, jacobian_of
from thetahat.likelihood.expectation import moments
from thetahat.likelihood.function.objective import FunctionObjective
from thetahat.likelihood.model import Model
from thetahat.likelihood.penalties import differenced_term
from thetahat.likelihood.surface import Point, Surface


def _link_slope(domain: Interval, value: float) -> float:
    """The slope of a parameter in its logit or log, if its range has a closed end; otherwise 1.

    At such an end the information about the parameter itself is infinite, and so would be the penalty.
    """
    if not (domain.has_low or domain.has_high):
        return 1.0
    return float(np.prod([gap for gap in (value - domain.low, domain.high - value) if gap < np.inf]))


def _observed(surface: Surface, point: Point) -> Floats:
    """Minus the Hessian in the parameters, carried to the coordinates as an information would be."""
    size, jet = len(point), surface.objective(point)
    first, second = surface.layout.rates(point)  # type: ignore[attr-defined]
    hessian = np.reshape(jet[1 + size :], (size, size))
    return np.asarray(np.diag(np.multiply(jet[1 : 1 + size], second) / first) - hessian)


def firth_term(surface: Surface) -> FunctionObjective:
    is_family = isinstance(surface, Model)
    irregular = isinstance(surface, Model) and surface.chart.moves
    if irregular or len(surface.free) != len(surface.coordinates) or any(c.domain.whole for c in surface.coordinates):
        raise DataError(
            f"Firth's penalty needs a Fisher information for every free parameter, which {surface.name} lacks."
        )
    if not is_family and surface.objective.derivatives == "numerical":
        raise DataError(
            "Firth's penalty needs exact second derivatives. Write the log-likelihood in plain NumPy or JAX, "
            "or give gradient= and hessian=."
        )
    jacobian = jacobian_of(surface)
    domains = {p.name: p.domain for p in surface.task.family.parameters} if isinstance(surface, Model) else {}
    domains = domains or {c.name: c.domain for c in surface.coordinates}

    def bonus(point: Point) -> float:
        try:
            information = (
                moments(surface, point).information if isinstance(surface, Model) else _observed(surface, point)
            )
        except ConvergenceError:
            return -np.inf
        entries = free_entries(surface, surface.params(point))
        links = [_link_slope(domains[name], value) for name, value in zip(surface.free, entries, strict=True)]
        sign, size = np.linalg.slogdet(information)
        value = size / 2 - np.linalg.slogdet(jacobian(point))[1] + np.log(links).sum()
        return float(value) if sign > 0 and np.isfinite(value) else -np.inf

    return differenced_term(surface, bonus, rounding=1e-13)
