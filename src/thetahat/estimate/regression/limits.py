"""Limit laws in a regression. They carry over where the formula only shifts or stretches the law."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from thetahat.calculus import graph
from thetahat.errors import Error
from thetahat.estimate import wording
from thetahat.estimate.limits import limit_task
from thetahat.estimate.result import Result, Status
from thetahat.families.family import Limit
from thetahat.likelihood.regression.links import link_for
from thetahat.likelihood.regression.starts import action_of
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.task import Task


def task_in_limit(task: RegressionTask, limit: Limit) -> tuple[RegressionTask, float] | None:
    """The same regression for the limit law, and the ratio of the family's slopes to the limit's."""
    lead, *others = task.predictors
    own = action_of(task.family, lead.parameter, lead.link)
    if own is None or others or task.bounds or task.penalty or task.prior or task.sample.known:
        return None
    shared = {name: value for name, value in task.fixed.items() if name in task.family.names}
    plain = limit_task(Task(task.family, task.sample, shared), limit)
    for parameter in (p for p in limit.family.parameters if plain and not p.domain.whole):
        link = link_for(parameter, None)
        theirs = action_of(limit.family, parameter.name, link)
        if plain and theirs is not None and bool(theirs) == bool(own) and (own == theirs or lead.offset is None):
            predictor, ratio = replace(lead, parameter=parameter.name, link=link), own / theirs if own else 1.0
            slopes = {predictor.names[j]: value / ratio for j, value in lead.columns_in(task.fixed).items()}
            fixed = {**plain.fixed, **slopes}
            return replace(task, family=limit.family, predictors=(predictor,), fixed=fixed, start={}), ratio
    return None


def fit_limit(surface: Regression, limit: Limit, estimate: Callable[[RegressionTask], Result]) -> Result | None:
    """The best that the family does in this limit, in the family's own parameters."""
    task, intercept = surface.task, surface.coefficients[0].basis.intercept
    if (found := task_in_limit(task, limit)) is None:
        return None
    (theirs,), (ours,), ratio = found[0].predictors, task.predictors, found[1]
    traced = limit.values(**{name: graph.variable(name) for name in limit.family.names})
    same = {name: value.static for name, value in traced.items() if graph.lift(value).op is graph.SYMBOL}
    # Unless the driven parameter is one of the limit's own, it takes a free intercept to make up the difference.
    is_kept = same.pop(ours.parameter, None) == theirs.parameter
    if intercept is None and not is_kept:
        return None
    try:
        inner = estimate(found[0])
    except Error:
        return None
    if inner.limit:
        return None
    params = {name: ratio * inner.params[other] for name, other in zip(ours.names, theirs.names, strict=True)}
    sources = {name: (other, ratio) for name, other in zip(ours.names, theirs.names, strict=True)}
    own = {name: np.float64(inner.params.get(name, np.nan)) for name in limit.family.names}
    if intercept is not None and not is_kept:
        constant, name = float(ours.design.matrix[0, intercept]), ours.names[intercept]
        own[theirs.parameter] = theirs.link.value(constant * np.float64(inner.params[theirs.names[intercept]]))
        params[name] = float(ours.link.position(np.float64(limit.values(**own)[ours.parameter]))) / constant
        del sources[name]
    values = limit.values(**own)
    params |= {name: float(values[name]) for name in task.family.names if name != ours.parameter} | dict(task.fixed)

    # Errors carry over for the slopes, and for whatever is simply one of the limit's own parameters.
    sources |= {name: (other, 1.0) for name, other in same.items() if other in inner.free}
    places = [inner.free.index(sources[name][0]) if name in sources else 0 for name in surface.free]
    factors = np.array([sources[name][1] if name in sources else np.nan for name in surface.free])
    cov = inner.cov[np.ix_(places, places)] * factors * factors[:, None]
    running = {
        name: params[name] for name in surface.free if name in traced and graph.lift(traced[name]).op is graph.NUMBER
    }
    return Result(
        surface.name,
        Status.BOUNDARY,
        f"The best fit is the limit {wording.settings(running)}, which is the {inner.name} regression with "
        f"{wording.settings({name: inner.params[name] for name in inner.free[-8:]})}.",
        params,
        dict(zip(surface.free, np.sqrt(cov.diagonal()).tolist(), strict=True)),
        surface.free,
        cov,
        inner.loglik,
        len(surface.coordinates),
        edges=dict.fromkeys(running, "domain"),
        limit=inner,
        details={"limit": task.family.limits.index(limit)},
    )
