"""From the climbs of many groups to their verdicts, as `verdict` and `limits` give them for one sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative
from thetahat.calculus.lanes import Formula, take
from thetahat.data.sample import smallest
from thetahat.engines.table import Indices
from thetahat.estimate.groups_batch import Batch, subtask
from thetahat.estimate.groups_search import Groups, Outcome
from thetahat.estimate.limits import limit_task
from thetahat.estimate.result import Status
from thetahat.estimate.verdict import on_edges
from thetahat.estimate.wording import FOUND, listed
from thetahat.families.family import Limit
from thetahat.likelihood.reduce import has_few_kinds
from thetahat.likelihood.task import Task
from thetahat.solve.newton import Ascent, Stop
from thetahat.solve.step import inverse_curvature


def _is_allowed(model: Groups, ascent: Ascent) -> Any:
    """Whether a firm peak is one that the family allows."""
    held = on_edges(model, ascent.point)
    allowed = ~np.any(held, axis=0)
    if not allowed.all():
        allowed |= np.logical_not(model.is_on_open_edge(list(ascent.point)))
    for i, coordinate in enumerate(model.coordinates):
        allowed &= model.low[i] <= model.high[i]
        if coordinate.domain.whole:
            # Its edges are whole, so no other value is in question when it presses on one, unless truncation hides it.
            allowed &= held[i] & (ascent.jet[1 + i] != 0) & (not model.sample.is_truncated)
    return allowed


def _store_limit(limit: Limit, rival: Batch, won: Any, batch: Batch, places: Indices) -> None:
    """Store the fits of a limit law in the family's own parameters."""
    symbols = {name: graph.variable(name) for name in limit.family.names}
    values = {name: graph.lift(value) for name, value in limit.values(**symbols).items()}
    outputs = [values[name] for name in batch.free]
    slopes = [Derivative(symbols[name])(output) for output in outputs for name in rival.free]
    inner = [rival.params[name][won] if name in rival.params else np.nan for name in symbols]
    lanes = np.array(np.broadcast_arrays(places, *Formula(list(symbols.values()), outputs + slopes).batch(*inner))[1:])
    jacobian, cov = lanes[len(outputs) :].T.reshape(len(places), len(outputs), -1), rival.cov[won]
    depends = jacobian != 0
    blank = ~depends.any(2) | (depends & np.isnan(cov.diagonal(0, 1, 2))[:, None]).any(2)
    cov = np.where(blank[:, None] | blank[..., None], np.nan, jacobian @ np.nan_to_num(cov) @ jacobian.swapaxes(1, 2))
    given = {name: take(lane, places) for name, lane in batch.task.fixed.items()}
    params = given | dict(zip(batch.free, lanes, strict=False))
    se = dict(zip(batch.free, np.sqrt(cov.diagonal(0, 1, 2)).T, strict=True))
    batch.store(places, Status.BOUNDARY, rival.loglik[won], params, se, cov)
    batch.messages[places] = f"The best fit is a limit, which is the {limit.family.name} distribution."


def store_best(
    model: Groups, outcome: Outcome, batch: Batch, places: Indices, estimate: Callable[[Task], Batch]
) -> Any:
    """Store each peak, or a limit law that beats it or that a climb has run towards. Say which groups those are."""
    ascent, peaks, runaways, _ = outcome
    task, point = model.task, list(ascent.point)
    on_edge = np.any(on_edges(model, point), axis=0)
    peaks = peaks & _is_allowed(model, ascent)
    stored = _store_peaks(model, ascent, peaks, batch, places) if peaks.any() else peaks.copy()
    # A level climb may be on a ridge that ends at a limit, which only the single search can tell.
    runaways = runaways.copy()
    for group in np.flatnonzero(runaways & (ascent.stop <= Stop.FLAT)).tolist():
        runaways[group] = not has_few_kinds(model.sample.group(group), len(point))
    # On an edge, a limit that merely ties is that edge.
    highest = ascent.value - np.where(on_edge | runaways, 1e-6, 1e-9)
    for limit in task.family.limits:
        rivalled = np.flatnonzero(runaways | (peaks & model.rivals(limit, point, on_edge)))
        if len(rivalled) and (rival_task := limit_task(subtask(task, rivalled), limit)):
            rival = estimate(rival_task)
            if (won := rival.loglik > highest[rivalled]).any():
                winners = rivalled[won]
                _store_limit(limit, rival, won, batch, places[winners])
                # Where the limit's own maximum is not unique, the family's may not be either.
                stored[winners], highest[winners] = rival.status[won] != Status.NOT_UNIQUE, rival.loglik[won]
    return stored


def _store_peaks(model: Groups, ascent: Ascent, peaks: Any, batch: Batch, places: Indices) -> Any:
    """Store the groups whose climbs ended on their peaks, and say which could be."""
    point, edges = list(ascent.point), np.array(on_edges(model, ascent.point))
    on_edge, irregular = np.asarray(edges.any(0)), model.irregular(point)
    held = list(edges | irregular)
    params, se, cov = model.report(point, inverse_curvature(ascent.jet, held), held, ~(ascent.moved | on_edge))
    for name in batch.free:
        peaks = peaks & np.where(on_edge, ~np.isnan(params[name]), np.isfinite(params[name]) & (se[name] != 0))
    size = len(batch.free)
    batch.store(
        places[peaks],
        np.where(on_edge[peaks], Status.BOUNDARY.value, Status.MAXIMUM.value),
        ascent.value[peaks],
        {name: take(params[name], peaks) for name in batch.params},
        {name: take(lane, peaks) for name, lane in se.items()},
        model.lanes(cov).T[peaks].reshape(-1, size, size),
    )
    batch.messages[places[peaks]] = FOUND
    batch.messages[places[peaks & irregular]] = (
        f"Maximum found, but normal theory fails {model.chart.solved.irregularity}, so there are no standard errors."
    )
    for pattern in np.unique(edges[:, peaks & on_edge], axis=1).T:
        names = listed(c.name for c, is_held in zip(model.coordinates, pattern, strict=True) if is_held)
        alike = peaks & (pattern == edges.T).all(1)
        batch.messages[places[alike]] = f"The maximum is on an edge of {names}, where no standard error applies."
    return peaks


def store_medians(model: Groups, batch: Batch, places: Indices) -> Any:
    """Store estimates that are given by a formula and lie at a corner, or along a level stretch from one."""
    task, index, solved = model.task, model.kinked, model.chart.solved
    assert index is not None
    if not (solved.closed_form and task.sample.is_complete) or solved.may_doubt or task.bounds or task.start:
        return np.zeros(model.count, bool)
    point, size, summary = model.lanes(model.start()), len(model.coordinates), model.summary
    curvature, corner = model.kink_curvature(list(point)), point[index].copy()
    following = smallest(np.where(summary.x > summary.by_row(corner), summary.x, np.inf), summary.offsets)
    value = model.objective(list(point))[0]
    point[index] = (corner + following) / 2
    level = model.objective(list(point))[0] > value - 1e-10 * np.minimum(model.rows, 1.0) - 1e-14 * abs(value)
    point[index] = np.where(level, point[index], corner)
    jet = np.array(model.objective(list(point)))
    hessian = jet[1 + size :].reshape(size, size, -1)
    hessian[index] = hessian[:, index] = 0.0
    hessian[index, index] = -curvature
    ascent = Ascent(point, jet[0], jet, 0, 1.0, np.ones(model.count, bool))
    stored = _store_peaks(
        model, ascent, np.isfinite(jet.sum(0)) & ~np.any(on_edges(model, list(point)), 0), batch, places
    )
    name, stretches = model.coordinates[index].name, places[stored & level]
    batch.messages[places[stored]] = f"Maximum found, at a corner of the likelihood in {name}."
    batch.status[stretches] = Status.NOT_UNIQUE
    batch.messages[stretches] = f"The likelihood is equally high along a stretch of {name}; the middle is reported."
    return stored
