"""The estimate from a user's own log-likelihood, and from any surface by a chosen method."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.errors import DataError
from thetahat.estimate.ascend import ascend
from thetahat.estimate.explore import explore, possible_start
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.result import Result, Status
from thetahat.estimate.rough import ascend_warily, settled, without_slopes
from thetahat.estimate.search import contenders, is_marked, ranked, search
from thetahat.estimate.terrain import higher_far_off, wall_beside
from thetahat.estimate.verdict import conclude
from thetahat.families.domains import Interval
from thetahat.likelihood.function.objective import value_of
from thetahat.likelihood.function.surface import DISAGREED, Function, FunctionSurface
from thetahat.likelihood.penalties import penalised
from thetahat.likelihood.surface import Point, Surface
from thetahat.solve.newton import Stop


@dataclass(slots=True)
class FunctionTask:
    """A request to maximise a function."""

    function: Function
    penalty: Any = None
    prior: Mapping[str, Any] = field(default_factory=dict)
    method: Any = "auto"
    starts: int | None = None
    seed: int = 0
    solved: tuple[FunctionSurface, Point, float] | None = None
    """The surface that the estimate lies on, the point, and the log-likelihood there."""

    @property
    def bounds(self) -> Mapping[str, Interval]:
        return self.function.bounds

    def surface(self) -> Surface:
        assert self.solved
        bare, point, loglik = self.solved
        with np.errstate(all="ignore"):
            # The function holds its own data, which its author may since have changed.
            if not abs(bare.objective.value(point) - loglik) <= 1e-6 + 1e-9 * abs(loglik) + 100 * bare.objective.grain:
                raise DataError(f"The data that {bare.name} uses have changed since it was maximised. Fit it again.")
            return penalised(bare, self.penalty, self.prior)

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle cannot hold a closure, and most log-likelihoods are closures.
        import cloudpickle

        options = self.function, self.penalty, self.prior, self.method, self.starts, self.seed, self.solved
        return _unpickled, (cloudpickle.dumps(options),)


def _unpickled(options: bytes) -> FunctionTask:
    return FunctionTask(*pickle.loads(options))


def _finished(result: Result, bare: Surface, penalty: Any, prior: Mapping[str, Any], method: Any) -> Result:
    if result.status == Status.MAXIMUM and "support" in result.edges.values():
        result.status = Status.BOUNDARY
        result.message = "The maximum is on the edge of where the likelihood is above 0, so no standard error applies."
    if method != "auto":
        result.details["method"] = str(method)
    if penalty is not None or prior:
        if result.limit is None and result.point is not None:
            loglik = value_of(bare.objective, result.point)
            result.details["penalty"], result.loglik = loglik - result.loglik, loglik
        kinds = ["the penalty"] * (penalty is not None) + ["the prior"] * bool(prior)
        result.message += f" The estimate allows for {' and '.join(kinds)}; the log-likelihood shown does not."
    return result


def _in_box(surface: Surface) -> list[float]:
    start = np.nan_to_num(surface.start(), nan=0.0, posinf=0.0, neginf=0.0)
    return list(np.clip(start, surface.low, surface.high).tolist())


def estimate_with_options(
    bare: Surface,
    penalty: Any,
    prior: Mapping[str, Any],
    method: Any,
    seed: int,
    winning_limit: Callable[[Finding], Result | None] = lambda _: None,
) -> Result:
    """The estimate on a surface that declares its own starts, given a penalty, a prior or a method."""
    surface = penalised(bare, penalty, prior)
    if not isinstance(method, str) and surface.coordinates:
        return _finished(method.run(surface), bare, penalty, prior, method)
    origin = _in_box(surface)
    if method == "nelder-mead" and origin:
        starts = [origin, *(surface.restarts() if surface.may_have_other_peaks(origin) else ())]
        finding = ranked(surface, [without_slopes(surface, start, origin) for start in starts], origin)[0]
    else:
        finding = search(surface)[0]
        if finding.kind is Kind.PEAK and not finding.pinned:
            finding = ascend_warily(surface, finding.ascent.point)
        finding = settled(surface, finding, origin)
        if origin and (prior or callable(penalty)):
            finding = explore(surface, finding, origin, None, seed)[0]
    finding.ascent.moved = True
    return _finished(winning_limit(finding) or conclude(surface, finding), bare, penalty, prior, method)


def _from_thinned(task: FunctionTask, bare: FunctionSurface) -> list[Finding] | None:
    """The search done on a share of the rows and finished on them all, if that share tells the same story."""
    if task.penalty is not None or task.prior or not (coarse := bare.thinned()):
        return None
    origin = bare.start()
    first = ascend_warily(coarse, origin)
    if first.kind is not Kind.PEAK:
        return None
    rough = explore(coarse, first, origin, task.starts, task.seed)
    if not (rough[0].is_attained and is_marked(coarse, contenders(rough))):
        return None
    findings = [ascend(bare, rough[0].ascent.point)]
    if findings[0].kind is not Kind.PEAK or findings[0].value < bare.start_value:
        return None
    return ranked(bare, findings, origin)


def _search(task: FunctionTask, bare: FunctionSurface) -> tuple[Surface, list[Finding]]:
    if task.method == "auto" and (findings := _from_thinned(task, bare)):
        return bare, findings
    origin = start = bare.start()
    if origin and not bare.start_value > -np.inf:
        origin = start = possible_start(bare, origin, task.seed)
    for _ in range(3 * len(origin) + 1):
        surface = penalised(bare, task.penalty, task.prior)
        if task.method == "auto" or not origin:
            first = ascend_warily(surface, start)
        else:
            first = without_slopes(surface, start, origin)
        start = first.ascent.point
        if first.kind is Kind.UNRESOLVED and (far := higher_far_off(surface, start)):
            origin = start = far
            continue
        stuck = first.kind is Kind.UNRESOLVED and first.ascent.stop not in (Stop.CONVERGED, Stop.IMPOSSIBLE)
        if not (stuck and (wall := wall_beside(surface, start))):
            break
        bare.add_wall(*wall)
    if first.ascent.stop == Stop.IMPOSSIBLE and np.isfinite(value_of(surface.objective, start)):
        first = without_slopes(surface, start, origin)
    return surface, explore(surface, settled(surface, first, origin), origin, task.starts, task.seed)


def _is_borne_out(bare: FunctionSurface, finding: Finding) -> bool:
    """Whether direct calls agree with the derivatives that led here."""
    ascent = finding.ascent
    return (
        bare.is_sound_around(ascent.point, ascent.jet)
        if finding.is_attained
        else bare.is_sound_where_finite(ascent.point)
    )


@np.errstate(all="ignore")
def estimate_function(task: FunctionTask) -> Result:
    bare = FunctionSurface(task.function)
    if isinstance(task.method, str) or not bare.coordinates:
        surface, findings = _search(task, bare)
        if not _is_borne_out(bare, findings[0]):
            bare.untrace(DISAGREED)
            surface, findings = _search(task, bare)
        if findings[0].kind is not Kind.PEAK or findings[0].pinned:
            bare.require_repeatable()
        result = conclude(surface, findings[0])
        if findings[-1].value > findings[0].value + 1e-3:
            result.message += " A search from another start found higher values but no maximum, and was set aside."
    else:
        result = task.method.run(penalised(bare, task.penalty, task.prior))
        if not bare.is_sound_where_finite(result.point):
            bare.untrace(DISAGREED)
            result = task.method.run(penalised(bare, task.penalty, task.prior))
    result.n = bare.n
    result.details["derivatives"] = bare.objective.derivatives
    if bare.untraced:
        result.details["untraced"] = bare.untraced
    result = _finished(result, bare, task.penalty, task.prior, task.method)
    assert result.point is not None
    task.solved = bare, result.point, result.loglik
    return result
