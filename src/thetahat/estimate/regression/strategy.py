"""The estimate of a regression."""

from contextlib import suppress

import numpy as np

from thetahat.calculus.source import FLOAT_FAULTS
from thetahat.data.faults import refuse_any
from thetahat.errors import NoMaximumError
from thetahat.estimate.approach import with_curvature_at_peak
from thetahat.estimate.ascend import ascend, is_firm
from thetahat.estimate.finding import Finding, Kind
from thetahat.estimate.regression.express import express
from thetahat.estimate.regression.limits import fit_limit
from thetahat.estimate.regression.separation import explained, saturation, separation
from thetahat.estimate.regression.steps import steps_near
from thetahat.estimate.regression.vertex import at_a_vertex
from thetahat.estimate.result import Result, Status
from thetahat.estimate.search import ranked, search
from thetahat.estimate.slices import tolerance
from thetahat.estimate.trails import Trails
from thetahat.estimate.verdict import conclude
from thetahat.estimate.wording import listed
from thetahat.likelihood.regression.objective import POSITION
from thetahat.likelihood.regression.surface import Regression
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.surface import Point
from thetahat.solve.newton import Ascent, Stop
from thetahat.solve.sprint import sprint
from thetahat.solve.step import MOST_UNROLLED

_MOST_NAMED = 6


@np.errstate(all="ignore")
def estimate_regression(task: RegressionTask) -> Result:
    fixed = {name: value for name, value in task.fixed.items() if name in task.family.names}
    refuse_any(task.sample, support_faults(task.family, task.sample, fixed))
    if result := express(task):
        return result
    surface = task.surface()
    return _described(_estimate(surface), surface)


def _first_climb(surface: Regression) -> tuple[Finding, bool]:
    """One climb, from the peak of a thinned sample if that has one, and whether it leaves no doubt."""
    if coarse := surface.coarser():
        rough, sure = _first_climb(coarse)
        if rough.is_attained:
            finding = with_curvature_at_peak(surface, coarse, ascend(surface, rough.ascent.point))
            if finding.ascent.stop != Stop.IMPOSSIBLE:
                return finding, sure and finding.is_attained
    start = surface.start()
    finding = _sprinted(surface, start) or ascend(surface, start)
    return finding, finding.is_attained and not surface.may_have_other_peaks(finding.ascent.point)


def _sprinted(surface: Regression, start: Point) -> Finding | None:
    """The peak of a small, smooth problem, if plain Newton steps reach it without meeting an edge."""
    is_small = 0 < len(start) <= MOST_UNROLLED and len(surface.loglik.spans) == 1 and surface.task.whole is None
    is_smooth = surface.kinked is None and not (surface.spikes or any(c.domain.whole for c in surface.coordinates))
    is_inside = all(low < x < high for low, x, high in zip(surface.low, start, surface.high, strict=True))
    if not (is_small and is_smooth and is_inside) or surface.task.family.has_aliases:
        return None
    reached = None
    with suppress(*FLOAT_FAULTS):
        reached = sprint(
            lambda *point: surface.objective(point), (), start, [*surface.low, *surface.high], surface.rows
        )
    if reached is None:
        return None
    value, moved, firmness, point, jet = reached
    ascent = Ascent(point, value, jet, Stop.CONVERGED, firmness, moved)
    return Finding(Kind.PEAK, ascent) if is_firm(surface, ascent) else None


def _estimate(surface: Regression) -> Result:
    chart = surface.row_chart
    if chart.has_corners:
        _refuse_exact_fit(surface)
        if result := at_a_vertex(surface):
            return result
    finding, sure = _first_climb(surface)
    if not finding.is_attained:
        # The general search would come to the same verdict slowly, and could not say why.
        _refuse_exact_fit(surface)
        _refuse_separation(surface, finding)
        if chart.has_walls and not surface.spikes and surface.kinked is None and (result := at_a_vertex(surface)):
            return result
    if not sure:
        finding = _without_aliases(surface, search(surface)[0])
    finding = _above_steps(surface, finding)
    if finding.kind in (Kind.RIDGE, Kind.STRETCH):
        _refuse_separation(surface, finding)  # Far enough out, a runaway looks level.
    is_peak = finding.kind is Kind.PEAK and finding.regular
    if surface.penalty is None and not is_peak and (reason := saturation(surface, finding.ascent.point)):
        raise NoMaximumError(reason)
    is_smooth = surface.kinked is None and not (chart.has_corners or chart.has_walls or surface.task.bounds)
    if finding.kind is Kind.STRETCH and is_smooth and surface.first_shared == len(surface.coordinates):
        # Where outcomes barely overlap the peak is level to rounding error, but a smooth one has no flat top.
        finding = Finding(Kind.PEAK, finding.ascent, regular=bool(finding.ascent.firmness > 0))
    if finding.kind is Kind.UNRESOLVED and chart.has_walls and (result := at_a_vertex(surface)):
        return result
    return _winning_limit(surface, finding) or conclude(surface, finding)


def _refuse_exact_fit(surface: Regression) -> None:
    if surface.penalty is None and (names := surface.starts.collapsing()):
        raise NoMaximumError(
            f"Cannot fit {surface.name}: no maximum exists. The terms fit every row exactly, so the likelihood keeps "
            f"rising as the spread shrinks to 0. Remove a term, add rows, or give {listed(names)} in fixed=."
        )


def _refuse_separation(surface: Regression, finding: Finding) -> None:
    if surface.penalty is None and (reason := separation(surface, finding.ascent.point)):
        raise NoMaximumError(reason)


def _above_steps(surface: Regression, finding: Finding) -> Finding:
    """The highest finding once the ways to steps are climbed too. Where a step is as high, no maximum exists."""
    if len(surface.parts) == 1 or not (steps := list(steps_near(surface, finding))):
        return finding
    best = max(steps, key=lambda step: step.value)
    margin = 10 * tolerance(surface, best.value)
    found = Trails(surface).follow(start.tolist() for step in steps for start in step.starts)
    if higher := [each for each in found if each.value > max(finding.value, best.value) + margin]:
        return ranked(surface, higher, surface.start())[0]
    if finding.value > best.value + margin:
        return finding
    course = surface.coefficients[best.predictor].transform @ best.course
    raise NoMaximumError(explained(surface, best.predictor, course, best.rows))


def _without_aliases(surface: Regression, finding: Finding) -> Finding:
    """Equal peaks that differ only in the order of a mixture's components are one, given in the usual order."""
    if finding.kind is not Kind.SEVERAL or not surface.task.family.has_aliases:
        return finding
    first, *others = (surface.loglik.evaluator(np.array(point, float))(0)[0] for point in finding.points)
    usual = [p for p in finding.points if surface.task.family.canonical(surface.starts.typical_params(p)) is None]
    return ascend(surface, usual[0]) if usual and np.allclose(first, others, atol=1e-6) else finding


def _winning_limit(surface: Regression, finding: Finding) -> Result | None:
    limits, is_peak = surface.task.family.limits, finding.kind is Kind.PEAK and finding.regular
    if is_peak and any(limit.rival for limit in limits):
        sample = surface.starts.as_one_sample(finding.ascent.point)
        limits = tuple(each for each in limits if (each.rival(*sample) if callable(each.rival) else each.rival))
    elif is_peak or finding.kind is Kind.SPIKE:
        return None
    fits = filter(None, (fit_limit(surface, limit, estimate_regression) for limit in limits))
    best = max(fits, key=lambda result: result.loglik, default=None)
    margin = tolerance(surface, finding.value) * (1 if is_peak else -10)
    return best if best and best.loglik > finding.value + margin else None


def _described(result: Result, surface: Regression) -> Result:
    """The result with what it was fitted to filled in, and with any penalty taken out of its log-likelihood."""
    sample = surface.task.sample
    result.family, result.n, result.counts = surface.task.family, surface.rows, _counts(surface)
    if surface.task.whole is not None:
        result.params |= dict.fromkeys(sample.known, np.nan)  # An excerpt's column would pass for the rows' own.
    result.details["links"] = {p.parameter: p.link.name for p in surface.task.predictors}
    if surface.penalty is not None:
        result.details["penalty"] = float(surface.penalty(np.array(result.point))[0])
        result.loglik += result.details["penalty"]
    if any(each.basis.dependent for each in surface.coefficients):
        _mark_collinear(result, surface)
    return result


def _counts(surface: Regression) -> dict[str, float]:
    """The weight of each kind of row."""
    if surface.task.whole is not None:
        return dict(surface.task.whole.counts)
    sample, counts = surface.task.sample, dict[str, float]()
    for term, table in zip(surface.terms, surface.tables, strict=True):
        if table.rows == len(sample):
            count = surface.rows
        elif sample.weights is None:
            count = float(table.rows)
        else:
            count = float(sample.weights[table.columns[f"known_{POSITION}"].astype(np.intp)].sum())
        kind = "truncated" if term.window else "interval" if term.kind == "narrow" else term.kind
        counts[kind] = counts.get(kind, 0.0) + count
    return counts


def _mark_collinear(result: Result, surface: Regression) -> None:
    faults = _dependences(surface)
    more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
    earlier = "" if result.status is Status.MAXIMUM else f" {result.message}"
    result.status = Status.NOT_UNIQUE
    result.message = (
        f"The terms are collinear, so the data do not separate their coefficients: "
        f"{'; '.join(faults[:_MOST_NAMED])}{more}. Each redundant one is reported as 0.{earlier}"
    )
    result.details["dependences"] = [
        {each.names[j]: float(nil[j]) for j in np.flatnonzero(nil).tolist()}
        for each in surface.coefficients
        for nil in each.basis.dependent.values()
    ]


def _dependences(surface: Regression) -> list[str]:
    found = []
    for coefficients in surface.coefficients:
        names = coefficients.names
        for column, nil in coefficients.basis.dependent.items():
            others = [j for j in np.flatnonzero(nil).tolist() if j != column]
            shown = [names[j] for j in others[:_MOST_NAMED]]
            if len(others) > _MOST_NAMED:
                shown.append(f"{len(others) - _MOST_NAMED} others")
            found.append(f"{names[column]} {f'follows from {listed(shown)}' if others else 'is 0 on every row'}")
    return found
