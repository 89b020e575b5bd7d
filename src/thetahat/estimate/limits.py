"""Limit laws: what a family tends to at an edge may be better than any of its members."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.source import evaluator
from thetahat.errors import Error
from thetahat.estimate import wording
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.result import Result, Status
from thetahat.families.domains import Interval
from thetahat.families.family import Limit, Params
from thetahat.families.shifted_end import ByEnd, by_end
from thetahat.families.wrapped import HeldLimit, WithTailLaw, closedness
from thetahat.likelihood.model import Model
from thetahat.likelihood.task import Task
from thetahat.solve.newton import Stop


@lru_cache(maxsize=256)
def _traced(limit: Limit) -> dict[str, graph.Expr]:
    values = limit.values(**{name: graph.variable(name) for name in limit.family.names})
    return {name: graph.lift(value) for name, value in values.items()}


def _reciprocal(setting: Any) -> Any:
    """Of a positive parameter's value, or of its bounds."""
    if not isinstance(setting, Interval):
        return 1 / setting
    closed = closedness(setting.has_high, setting.has_low)
    return Interval(1 / setting.high, 1 / setting.low if setting.low > 0 else np.inf, closed)


def limits_of(task: Task) -> tuple[Limit, ...]:
    """The family's limits, with the law of its upper tail if every row is truncated below."""
    family, floors = task.family, task.sample.window[0]
    if isinstance(family, WithTailLaw) and floors is not None and np.isfinite(floor := np.min(floors)):
        return (*family.limits, family.tail_law(float(floor)))
    return family.limits


def limit_task(task: Task, limit: Limit) -> Task | None:
    """The same request for the limit law, unless what is fixed or bounded rules the limit out."""
    if limit.beyond is not None and (task.sample.window[0] is None or np.min(task.sample.window[0]) < limit.beyond):
        return None
    fixed: dict[str, Any] = dict(limit.held) if isinstance(limit, HeldLimit) else {}
    bounds: dict[str, Any] = {}
    known: dict[str, Any] = {}
    for name, value in _traced(limit).items():
        inverted = value.op is graph.RECIPROCAL
        if (source := value.args[0] if inverted else value).op is graph.SYMBOL:
            for given, carried in ((task.fixed, fixed), (task.bounds, bounds), (task.sample.known, known)):
                if name in given:
                    setting = _reciprocal(given[name]) if inverted else given[name]
                    if np.any(carried.setdefault(source.static, setting) != setting):
                        return None
        elif (
            name in task.sample.known
            or (name in task.fixed and np.any(task.fixed[name] != value.static))
            or (
                (bound := task.bounds.get(name))
                and not (value.op is graph.NUMBER and bound.low <= value.static <= bound.high)
            )
        ):
            return None
    return Task(limit.family, replace(task.sample, known=known), fixed, bounds, engine=task.engine)


def fit_limit(model: Model, limit: Limit, estimate: Callable[[Task], Result]) -> Result | None:
    """The best that the family does in this limit, in the family's own parameters."""
    task, values = model.task, _traced(limit)
    symbols = [graph.variable(name) for name in limit.family.names]
    if (inner_task := limit_task(task, limit)) is None:
        return None
    try:
        inner = estimate(inner_task)
    except Error:
        return None
    given = {**task.fixed, **task.sample.known}
    params = given | {
        name: float(value)
        for name, value in limit.values(**{k: np.float64(1) * v for k, v in inner.params.items()}).items()
        if name not in given
    }
    outside = {p.name for p in task.family.parameters if p.name in model.free and not p.domain.holds(params[p.name])}
    is_chosen = {name for name in outside if values[name].op is graph.WHERE}
    running = {name: params[name] for name in model.free if values[name].op is graph.NUMBER or name in is_chosen}
    slopes = [Derivative(graph.variable(free))(values[name]) for name in model.free for free in inner.free]
    jacobian = np.reshape(_at(symbols, slopes, inner), (len(model.free), len(inner.free)))
    blank = np.array([name in running for name in model.free]) | ((jacobian != 0) @ np.isnan(inner.cov.diagonal()))
    blank |= ~(jacobian != 0).any(1)
    cov = np.where(blank | blank[:, None], np.nan, jacobian @ np.nan_to_num(inner.cov) @ jacobian.T)
    law = inner.limit or inner
    shown = {name: law.params[name] for name in law.free}
    place = f"the limit {wording.settings(running)}, which is" if running else "on an edge:"
    message = f"The best fit is {place} the {law.name} distribution{' with ' * bool(shown)}{wording.settings(shown)}."
    is_tied = inner.status == Status.NOT_UNIQUE
    return Result(
        model.name,
        Status.NOT_UNIQUE if is_tied else Status.BOUNDARY,
        f"{message} {inner.message}" if is_tied else message,
        {name: params[name] for name in task.family.names},
        dict(zip(model.free, np.sqrt(cov.diagonal()).tolist(), strict=True)),
        model.free,
        cov,
        inner.loglik,
        len(model.coordinates),
        edges=dict.fromkeys(running, "domain")
        | {name: "support" for name, b in zip(model.free, blank, strict=True) if b and name not in running},
        limit=law,
    )


def fit_penalised_limit(model: Model, limit: Limit, estimate: Callable[[Task], Result]) -> Result | None:
    """Like `fit_limit`, under the task's penalty and priors. These rule out most limits, at which they are infinite."""
    from thetahat.likelihood.penalties import Firth, cost_of

    task = model.task
    if isinstance(task.penalty, Firth) or (bare := fit_limit(model, limit, estimate)) is None:
        return None
    cost = cost_of(task.penalty, task.prior, model.free)

    def cost_at(params: Params) -> Any:
        return cost(**{name: np.float64(1) * value for name, value in params.items()})

    def inner_cost(**params: Any) -> Any:
        return cost_at(limit.values(**params) | dict(task.fixed) | task.sample.known)

    try:
        if not np.isfinite(cost_at(bare.params)):
            return None
    except (ArithmeticError, ValueError):
        # The user's penalty need not be defined outside the family.
        return None
    if result := fit_limit(model, limit, lambda inner: estimate(replace(inner, penalty=inner_cost))):
        result.details["penalty"] = float(cost_at(result.params))
    return result


def fit_special_case(model: Model, finding: Finding, estimate: Callable[[Task], Result]) -> Result | None:
    """The fit of a special case that the user's fixed values or bounds single out, unless it is beaten.

    Its density is positive at an end of its support, so its maximum is where the search sees only a spike.
    """
    task = model.task

    def is_singled_out(name: str, value: float) -> bool:
        bound = task.bounds.get(name)
        if bound is None:
            return bool(task.fixed.get(name) == value)
        return bool(value in (bound.low, bound.high) and bound.holds(value))

    for case in task.family.special_cases if model.spikes and (task.fixed or task.bounds) else ():
        if all(is_singled_out(name, v.static) for name, v in _traced(case).items() if v.op is graph.NUMBER):
            result = fit_limit(model, case, estimate)
            # Only with the end on a value is it more than the search can find.
            if result and result.limit and result.limit.edges:
                beaten = finding.kind is not Kind.SPIKE and finding.value > result.loglik + 1e-6
                return None if beaten else result
    return None


def stalled_end(model: Model, finding: Finding) -> Limit | None:
    """The family by that end of its support, if a climb has stalled with one on a censored row's limit."""
    sample = model.task.sample
    has_stalled = finding.kind is Kind.UNRESOLVED and finding.ascent.stop not in (Stop.CONVERGED, Stop.IMPOSSIBLE)
    if sample.is_exact or not (has_stalled and model.chart.walls):
        return None
    ends = model.task.family.ends(**model.params(finding.ascent.point))
    values = np.array([sample.lower, sample.upper])
    limits, reach = values[:, sample.lower < sample.upper], 1e-3 * np.ptp(values[np.isfinite(values)])
    for side, _ in model.chart.walls:
        if (abs(limits - (ends.low, ends.high)[side]) < reach).any():
            return by_end(model.task.family, side, (*model.task.fixed, *model.task.bounds))
    return None


def fit_by_end(model: Model, findings: list[Finding], estimate: Callable[[Task], Result]) -> Result | None:
    """The fit that carries on from the highest such climb, in parameters that can follow the corner."""
    task = model.task
    stalled = [(finding, limit) for finding in findings if (limit := stalled_end(model, finding))]
    if not stalled:
        return None
    finding, limit = max(stalled, key=lambda pair: pair[0].value)
    assert isinstance(limit.family, ByEnd)
    own = limit.family.own(**model.params(finding.ascent.point))
    start = {name: float(value) for name, value in own.items() if name not in task.fixed}
    result = fit_limit(model, limit, lambda inner: estimate(replace(inner, start=start)))
    if result is None or (inner := result.limit) is None or result.loglik < finding.value - 1e-6:
        return None
    point = tuple(map(float, model.point(result.params)))
    return replace(result, status=inner.status, message=inner.message, point=point, limit=None, edges={})


def _at(symbols: list[graph.Expr], slopes: list[graph.Expr], inner: Result) -> list[float]:
    if all(slope.op is graph.NUMBER for slope in slopes):
        return [slope.static for slope in slopes]
    return list(evaluator(symbols, slopes)(*inner.params.values()))
