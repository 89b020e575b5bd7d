"""The estimate of a family from one sample."""

from dataclasses import replace
from functools import partial

import numpy as np

from thetahat.data.faults import refuse_any
from thetahat.errors import DataError
from thetahat.estimate import wording
from thetahat.estimate.arcs import has_open_arcs, on_open_arcs
from thetahat.estimate.express import express
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.limits import (
    fit_by_end,
    fit_limit,
    fit_penalised_limit,
    fit_special_case,
    limits_of,
    stalled_end,
)
from thetahat.estimate.probe import has_run_far
from thetahat.estimate.result import Result, Status
from thetahat.estimate.search import search
from thetahat.estimate.slices import tolerance
from thetahat.estimate.verdict import conclude, on_edges
from thetahat.likelihood.model import Model
from thetahat.likelihood.reduce import has_few_kinds
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.task import Task


def checked_model(task: Task) -> Model:
    """The model of a task, once the family is known to allow its rows and bounds."""
    task.family.check_fixed(task.fixed)
    refuse_any(task.sample, support_faults(task.family, task.sample, task.fixed))
    model = Model(task)
    for coordinate, low, high in zip(model.coordinates, model.low, model.high, strict=True):
        if low > high:
            given = (
                "with its bounds, " if coordinate.name in task.bounds else "with the fixed values, " * bool(task.fixed)
            )
            raise DataError(f"Cannot fit {model.name}: {given}no {coordinate.name} lets the support cover the data.")
    return model


@np.errstate(all="ignore")
def estimate(task: Task) -> Result:
    if quick := express(task):
        return quick
    model = checked_model(task)
    if not task.is_plain:
        from thetahat.estimate.function import estimate_with_options

        options = task.penalty, task.prior, task.method, task.seed
        return described(estimate_with_options(model, *options, partial(_winning_limit, model)), model)
    if task.family.period and has_open_arcs(task.sample) and not model.reason_for_no_maximum():
        return described(on_open_arcs(model, _searched), model)
    return described(_searched(model), model)


def _searched(model: Model) -> Result:
    truncated = model.task.sample.is_truncated
    finding, *others = search(model, truncated, lambda finding: bool(stalled_end(model, finding)))
    result = fit_by_end(model, [finding, *others], estimate)
    if result is None and not finding.is_attained and any(stalled_end(model, f) for f in (finding, *others)):
        finding, *others = search(model, truncated)
    if result is None or (finding.is_attained and finding.value > result.loglik - 1e-6):
        result = (
            fit_special_case(model, finding, estimate) or _winning_limit(model, finding) or conclude(model, finding)
        )
    if model.task.family.reports_spikes:
        spikes = [other.note for other in others if other.kind is Kind.SPIKE and other.value > finding.value]
        result.message += f" A degenerate fit, where {spikes[0]}, was set aside." if spikes else ""
    if model.chart.solved is not model.chart.family and result.status == Status.MAXIMUM:
        _keep_law_in_range(result, model)
    return result


def _keep_law_in_range(result: Result, model: Model) -> None:
    """A peak in the working parameters may be at own ones that floats cannot hold, such as exp(-900)."""
    lost = [
        p.name
        for p in model.task.family.parameters
        if p.name in result.free and not np.all(p.domain.holds(result.params[p.name]))
    ]
    if lost and result.point is not None:
        working = model.chart.solved
        result.limit = replace(result, family=working, params=model.working_params(result.point), free=working.names)
        result.se |= dict.fromkeys(lost, np.nan)
        result.message += f" {wording.listed(lost)} is beyond the range of floats, but the distribution is right."


def described(result: Result, model: Model) -> Result:
    """The result with what it was fitted to filled in."""
    result.family, result.n = model.task.family, model.rows
    if derivatives := model.task.family.derivatives:
        result.details["derivatives"] = derivatives
    for term, count in zip(model.terms, model.objective.counts, strict=True):
        kind = "truncated" if term.window else "interval" if term.kind == "narrow" else term.kind
        result.counts[kind] = result.counts.get(kind, 0.0) + count
    return result


def _is_tie_inside(model: Model, finding: Finding) -> bool:
    """Whether several points share the maximum, other than by levelling off on the way to a limit."""
    if finding.kind in (Kind.STRETCH, Kind.RIDGE):
        if has_few_kinds(model.sample, len(model.coordinates)):
            return True
        if finding.kind is Kind.RIDGE or has_run_far(model, *finding.points):
            return False
        edges = (zip(model.chart.moving, on_edges(model, point), strict=True) for point in finding.points)
        held = [parameter for pairs in edges for parameter, on_edge in pairs if on_edge]
        if len(held) == 1 and held[0].search is not None:
            return False
    return finding.kind in (Kind.STRETCH, Kind.SEVERAL)


def _winning_limit(model: Model, finding: Finding) -> Result | None:
    if not (limits := limits_of(model.task)):
        return None
    point = finding.ascent.point
    interior = finding.kind is Kind.PEAK and finding.regular and not any(on_edges(model, point))
    is_peak = finding.kind is Kind.PEAK and finding.regular
    limits = tuple(limit for limit in limits if not is_peak or model.rivals(limit, point, not interior))
    if not limits or finding.kind is Kind.SPIKE:
        return None
    fit = fit_penalised_limit if model.task.is_penalised else fit_limit
    fits = filter(None, (fit(model, limit, estimate) for limit in limits))
    best = max(fits, key=lambda result: result.height, default=None)
    # Far along a runaway, rounding can lift the value a little above the limit that it tends to.
    margin = tolerance(model, finding.value) * (0.01 if interior else 10 if finding.is_attained else 1000)
    if best is None or best.height < finding.value - margin:
        return None
    # A limit that merely ties must not hide that the maximum is not unique.
    if best.height < finding.value + margin and _is_tie_inside(model, finding):
        if all(np.isfinite(value).all() for value in model.params(point).values()):
            return None
        return replace(best, status=Status.NOT_UNIQUE, message=wording.not_unique(model, finding))
    if finding.kind is Kind.PEAK and not interior and best.height < finding.value + margin:
        best.point = tuple(point)
    return best
