"""Limit laws in a regression. They carry over where the formula's slopes are the limit's too, up to a factor."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.errors import Error
from thetahat.estimate import wording
from thetahat.estimate.limits import limit_task
from thetahat.estimate.result import Result, Status
from thetahat.families.family import Family, Limit
from thetahat.families.wrapped import typical_values
from thetahat.likelihood.regression.links import LOG, Link, link_for
from thetahat.likelihood.regression.starts import action_of, nearest
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.task import Task

_FAR = 1e9


@lru_cache(maxsize=256)
def counterpart(family: Family, name: str, link: Link, limit: Limit) -> tuple[str, Link, float] | None:
    """The limit's parameter that a formula for `name` drives, its link, and the ratio of the slopes to its own."""
    own = action_of(family, name, link)
    for parameter in (p for p in limit.family.parameters if not p.domain.whole):
        usual = link_for(parameter, None)
        theirs = action_of(limit.family, parameter.name, usual)
        if own is not None and theirs is not None and bool(theirs) == bool(own):
            return parameter.name, usual, own / theirs if own else 1.0
        if own is None and link is LOG and (sign := _sign_in_quotient(family, name, limit, parameter.name, usual)):
            return parameter.name, usual, sign
    return None


@np.errstate(all="ignore")
def _sign_in_quotient(family: Family, name: str, limit: Limit, theirs: str, link: Link) -> float | None:
    """1 or -1 if `name` runs off with another parameter, and the logarithm of their quotient is the limit's predictor.

    So it is with the beta-binomial's `a` and `b`, and the binomial's logit. The laws are compared to find out.
    """
    law, etas = typical_values(limit.family, 2.9), np.array([-1.0, 0.5])
    far = {n: np.float64(_FAR if v == np.inf else v or 1 / _FAR) for n, v in limit.values(**law).items()}
    if far[name] not in (_FAR, 1 / _FAR):
        return None
    far[name] *= np.exp(etas)
    x = np.full(2, max(limit.family.support.low, 0.0) + (not family.discrete))
    near = family.logpdf(x, **far) - (0.0 if limit.beyond is None else family.logsf(np.full(2, limit.beyond), **far))
    matches = [
        sign
        for sign in (1.0, -1.0)
        if np.allclose(near, limit.family.logpdf(x, **law | {theirs: link.value(sign * etas)}))
    ]
    return matches[0] if len(matches) == 1 else None


def task_in_limit(task: RegressionTask, limit: Limit) -> tuple[RegressionTask, float] | None:
    """The same regression for the limit law, and the ratio of the family's slopes to the limit's."""
    lead, *others = task.predictors
    if others or task.bounds or task.penalty or task.prior:
        return None
    shared = {name: value for name, value in task.fixed.items() if name in task.family.names}
    plain = limit_task(Task(task.family, task.sample, shared), limit)
    if not plain or not (found := counterpart(task.family, lead.parameter, lead.link, limit)):
        return None
    name, link, ratio = found
    # Partitions are read afresh on each pass, with their offsets and known columns as the user gave them.
    is_recast = (lead.offset is not None and ratio != 1) or plain.sample.known.keys() != task.sample.known.keys()
    if task.whole is not None and is_recast:
        return None
    predictor = replace(lead, parameter=name, link=link, offset=None if lead.offset is None else lead.offset / ratio)
    slopes = {predictor.names[j]: value / ratio for j, value in lead.columns_in(task.fixed).items()}
    fixed = {**plain.fixed, **slopes}
    return replace(
        task, family=limit.family, sample=plain.sample, predictors=(predictor,), fixed=fixed, start={}
    ), ratio


def _unit_rise(surface: Regression) -> Any:
    """The change in the free coefficients that adds 1 to every row's predictor, or None if there is none."""
    coefficients, matrix = surface.coefficients[0], surface.linears[0].matrix
    position = nearest(matrix, 1.0, None) if coefficients.level is None else coefficients.level
    if np.abs(matrix.times(position) - 1).max() > 1e-8:
        return None
    change = coefficients.basis.transform @ position
    return np.where(np.abs(change) * coefficients.basis.sizes > 1e-8, change, 0.0)


def fit_limit(surface: Regression, limit: Limit, estimate: Callable[[RegressionTask], Result]) -> Result | None:
    """The best that the family does in this limit, in the family's own parameters."""
    task = surface.task
    if (found := task_in_limit(task, limit)) is None:
        return None
    (theirs,), (ours,), ratio = found[0].predictors, task.predictors, found[1]
    traced = limit.values(**{name: graph.variable(name) for name in limit.family.names})
    same = {name: value.static for name, value in traced.items() if graph.lift(value).op is graph.SYMBOL}
    # Unless the driven parameter is one of the limit's own, the terms must make up a constant difference.
    is_kept = same.pop(ours.parameter, None) == theirs.parameter
    if (rise := np.zeros(len(ours.names)) if is_kept else _unit_rise(surface)) is None:
        return None
    try:
        inner = estimate(found[0])
    except Error:
        return None
    if inner.limit:
        return None
    params = {name: ratio * inner.params[other] for name, other in zip(ours.names, theirs.names, strict=True)}
    sources = {name: (other, ratio) for name, other in zip(ours.names, theirs.names, strict=True)}
    own = {name: np.float64(1) * inner.params.get(name, np.nan) for name in limit.family.names}
    values = limit.values(**own | {theirs.parameter: theirs.link.value(np.float64(0))})
    for j in np.flatnonzero(rise).tolist():
        params[ours.names[j]] += float(rise[j] * ours.link.position(np.float64(values[ours.parameter])))
        del sources[ours.names[j]]
    known = task.sample.known
    params |= {n: known[n] if n in known else float(values[n]) for n in task.family.names if n != ours.parameter}
    params |= dict(task.fixed)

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
