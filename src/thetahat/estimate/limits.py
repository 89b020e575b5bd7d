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
from thetahat.estimate.result import Result, Status
from thetahat.families.family import Limit
from thetahat.likelihood.model import Model
from thetahat.likelihood.task import Task


@lru_cache(maxsize=256)
def _traced(limit: Limit) -> dict[str, graph.Expr]:
    values = limit.values(**{name: graph.variable(name) for name in limit.family.names})
    return {name: graph.lift(value) for name, value in values.items()}


def limit_task(task: Task, limit: Limit) -> Task | None:
    """The same request for the limit law, unless what is fixed or bounded rules the limit out."""
    if limit.beyond is not None and (task.sample.window[0] is None or np.min(task.sample.window[0]) < limit.beyond):
        return None
    fixed: dict[str, Any] = {}
    bounds: dict[str, Any] = {}
    known: dict[str, Any] = {}
    for name, value in _traced(limit).items():
        if value.op is graph.SYMBOL:
            for given, carried in ((task.fixed, fixed), (task.bounds, bounds), (task.sample.known, known)):
                if name in given:
                    if value.static in carried and np.any(carried[value.static] != given[name]):
                        return None
                    carried[value.static] = given[name]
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
    running = {name: params[name] for name in model.free if values[name].op is graph.NUMBER}
    slopes = [Derivative(graph.variable(free))(values[name]) for name in model.free for free in inner.free]
    jacobian = np.reshape(_at(symbols, slopes, inner), (len(model.free), len(inner.free)))
    blank = np.array([name in running for name in model.free]) | ((jacobian != 0) @ np.isnan(inner.cov.diagonal()))
    blank |= ~(jacobian != 0).any(1)
    cov = np.where(blank | blank[:, None], np.nan, jacobian @ np.nan_to_num(inner.cov) @ jacobian.T)
    law = inner.limit or inner
    shown = {name: law.params[name] for name in law.free}
    place = f"the limit {wording.settings(running)}, which is" if running else "on an edge:"
    return Result(
        model.name,
        Status.BOUNDARY,
        f"The best fit is {place} the {law.name} distribution{' with ' * bool(shown)}{wording.settings(shown)}.",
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


def _at(symbols: list[graph.Expr], slopes: list[graph.Expr], inner: Result) -> list[float]:
    if all(slope.op is graph.NUMBER for slope in slopes):
        return [slope.static for slope in slopes]
    return list(evaluator(symbols, slopes)(*inner.params.values()))
