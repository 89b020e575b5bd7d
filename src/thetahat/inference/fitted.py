"""A result together with the likelihood that it came from, which is rebuilt only when needed."""

from collections.abc import Mapping
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from thetahat.data.partitions.excerpt import require_rows
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.estimate.ascend import ascend
from thetahat.estimate.result import Result, Status
from thetahat.estimate.search import search
from thetahat.estimate.slices import climb_holding
from thetahat.families.domains import Interval
from thetahat.families.family import Family
from thetahat.inference.levelled import levelled
from thetahat.inference.offers import HasSample, HasVectors, TakesPenalty
from thetahat.inference.peak import Peak
from thetahat.likelihood.surface import Point, Surface
from thetahat.likelihood.task import Task


class Fitted:
    def __init__(self, result: Result, task: Any) -> None:
        self.result, self.task = result, task
        self.bounds: Mapping[str, Interval] = {} if task is None else task.bounds
        """The user's, which a loaded fit keeps without its task."""
        self.intervals: dict[Any, Any] = {}
        """Those already worked out, by request."""

    def require_task(self, purpose: str) -> Any:
        if self.task is None:
            raise DataError(
                f"{purpose} needs the data, which are not saved with a fit. Fit again, or use what the "
                "estimates and their covariance give: Wald intervals and Wald tests."
            )
        return self.task

    def family_task(self, purpose: str) -> Task:
        """The task, which has to be that of a family of single numbers fitted to rows in memory."""
        self.peak(purpose)
        if not isinstance(self.task, Task):
            raise DataError(f"{purpose} needs a family of single numbers fitted with th.fit.")
        require_rows(self.task.sample, purpose)
        return self.task

    @property
    def is_penalised(self) -> bool:
        return isinstance(self.task, TakesPenalty) and (self.task.penalty is not None or bool(self.task.prior))

    @property
    def sample(self) -> Sample | None:
        """The rows, if they are single numbers."""
        return self.task.sample if isinstance(self.task, HasSample) else None

    @property
    def weights(self) -> Floats | None:
        if isinstance(self.task, HasVectors):
            return self.task.weights
        return None if self.sample is None else self.sample.weights

    @np.errstate(all="ignore")
    def peak(self, purpose: str) -> Peak:
        """The estimate on its surface, once the data are known to be still those that were fitted."""
        self.require_task(purpose)
        surface, result = self.task.surface(), self.result
        point: Point = result.point if result.point is not None else self._nearest
        jet = surface.objective(list(point))
        value = float(jet[0])
        if result.limit and value < result.height:
            # The point only approaches the limit.
            value = result.height
        loglik = value + result.details.get("penalty", 0.0)
        # A user's function guards its own data, knowing its rounding error.
        if result.family and not abs(loglik - result.loglik) <= 1e-5 + 1e-11 * abs(value):
            raise DataError(
                f"{purpose} needs the data, but they have changed since the fit: the log-likelihood at the "
                f"estimate was {result.loglik:.10g} and is now {loglik:.10g}. Fit again, or fit a copy."
            )
        if result.status is Status.APPROXIMATE:
            finding = ascend(surface, list(point))
            if not finding.is_attained:
                raise DataError(f"{purpose} needs a maximum, but this fit is approximate and there is none near it.")
            point, value, jet = finding.ascent.point, finding.value, surface.objective(finding.ascent.point)
        return levelled(Peak(surface, np.array(point, dtype=float), value, result, np.array(jet, dtype=float)))

    @cached_property
    def _nearest(self) -> Point:
        """A point far along the way to a limit that the surface does not reach."""
        surface, result = self.task.surface(), self.result
        found: Point = search(surface)[0].ascent.point
        # The search may have ended on a lesser peak. The limit lies at the end of some coordinate's range.
        running = {name: result.params[name] for name, reason in result.edges.items() if reason == "domain"}
        large = {name: np.sign(value) * 1e4 if np.isinf(value) else value or 1e-4 for name, value in running.items()}
        best, height = found, surface.objective(found)[0]
        ends = [
            {index: end} for side in (surface.low, surface.high) for index, end in enumerate(side) if np.isfinite(end)
        ]
        near = list(map(float, surface.point(result.params | large)))
        for start, held in product((near, found), [*ends, {}]):
            if height > result.height - 1e-3:
                break
            ascent = climb_holding(surface, start, held)
            if height < ascent.value < result.height + 1e-5:
                best, height = ascent.point, ascent.value
        return _no_farther_than_needed(surface, best, result.height - 1e-3)


def _no_farther_than_needed(surface: Surface, point: Point, floor: float) -> Point:
    """Back along a runaway while the value stays above a floor. Farther out, the parameters lose their digits."""
    travel = np.where([c.logarithmic for c in surface.coordinates], np.subtract(point, surface.start()), 0.0)
    index = int(abs(travel).argmax())
    for _ in range(int(min(np.nan_to_num(abs(travel[index])), 100))):
        nearer = climb_holding(surface, point, {index: point[index] - np.sign(travel[index])})
        if not nearer.value > floor:
            break
        point = nearer.point
    return point


def domains(family: Family | None) -> dict[str, Interval]:
    """Each parameter's range. A user's function has none but its bounds."""
    return {parameter.name: parameter.domain for parameter in family.parameters} if family else {}


def unwrapped(result: Result, name: str, values: Any) -> Any:
    """Values of a parameter. Those of an angle are each taken on the turn that is nearest to the estimate."""
    family = result.family
    if not (family and family.period and name == family.leading):
        return values
    return values - family.period * np.round((values - result.params[name]) / family.period)


def support_edges(result: Result) -> list[str]:
    """The parameters that are estimated by an extreme observation, as an end of the support."""
    return [name for name, reason in result.edges.items() if reason == "support"]


def collinear(result: Result) -> list[str]:
    """The coefficients that can trade off against each other without limit."""
    return [name for dependence in result.details.get("dependences", ()) for name in dependence]


def refuse_collinear(result: Result, name: str) -> None:
    if name in collinear(result):
        raise DataError(
            f"{name} is collinear with other terms, so the data say nothing of it alone. Drop the redundant term."
        )


def refuse_at_support_edge(result: Result, what: str) -> None:
    if names := support_edges(result):
        raise DataError(
            f"{what} would be wrong here: {names[0]} is an end of the support, estimated by the most extreme "
            "value, so its error is one-sided and not normal. "
            "Profile intervals and likelihood-ratio tests allow for that."
        )
