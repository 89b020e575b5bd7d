"""The likelihood-ratio test of a regression against a smaller one, or against a fit with no covariates."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.data.design.matrix import Design
from thetahat.data.sample import Sample
from thetahat.engines.matrix import BlockMatrix
from thetahat.errors import DataError, Error
from thetahat.inference import nesting, simulate
from thetahat.inference.fitted import Fitted
from thetahat.inference.record import Test
from thetahat.inference.reference import by_simulation
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.links import link_for
from thetahat.likelihood.regression.starts import nearest
from thetahat.likelihood.regression.task import Predictor
from thetahat.likelihood.task import Task
from thetahat.progress import tracked


def lr_test(small: Fitted, large: Fitted, reps: int, seed: Any) -> Test:
    """The two are known to be fits to the same rows."""
    inner, outer = _as_regression(small), large.task
    df, statistic = large.result.size - small.result.size, 2 * (large.result.loglik - small.result.loglik)
    _check_terms(inner, outer)
    edges: int | None = 0
    held = [{name: task.fixed.get(name) for name in task.family.names} for task in (inner, outer)]
    if inner.family is not outer.family or held[0] != held[1]:
        edges = nesting.edges_of_law(_on_one_row(inner), _on_one_row(outer))
    # Slopes of a parameter that the null puts on an edge mean nothing there, so chi-square does not hold.
    is_regular = edges == 0 or (edges == 1 and len(outer.predictors) <= len(inner.predictors))
    edges = (edges or 0) + sum(
        small.result.params.get(name, 0.0) in (bound.low, bound.high)
        for name, bound in outer.bounds.items()
        if name not in (*outer.family.names, *small.result.free)
    )
    if not is_regular or edges > 1:
        return by_simulation(nesting.NAME, max(statistic, 0.0), df, _simulated(inner, outer, reps, seed))
    return nesting.by_theory(small, large, bool(edges))


def _as_regression(fitted: Fitted) -> Request:
    """A plain fit is the regression on a constant, which is an offset if the leading parameter is fixed."""
    if isinstance(fitted.task, Request):
        return fitted.task
    task = fitted.family_task("A test against a regression")
    family, count, fixed = task.family, len(task.sample), dict(task.fixed)
    link = link_for(family.parameters[family.names.index(family.leading)], None)
    lead = Predictor(family.leading, link, Design(np.ones((count, 1)), ("Intercept",)))
    if family.leading in fixed:
        fixed[lead.names[0]] = float(link.position(np.float64(fixed.pop(family.leading))))
    request = Request(family, task.sample, (lead,), fixed, task.bounds)
    request.estimate()
    return request


def _check_terms(inner: Request, outer: Request) -> None:
    """Each predictor of the smaller model must be a combination of the larger model's terms."""
    if not np.array_equal(inner.sample.lower, outer.sample.lower):
        raise DataError("The two regressions have their rows in different orders, so their terms cannot be compared.")
    names = [inner.predictors[0].parameter, *(predictor.parameter for predictor in outer.predictors[1:])]
    larger = dict(zip(names, zip(outer.predictors, outer.surface().linears, strict=True), strict=True))
    for predictor, (matrix, _) in zip(inner.predictors, inner.surface().linears, strict=True):
        targets = [matrix.times(np.random.default_rng(0).normal(size=(matrix.width,)))]
        span = BlockMatrix(np.ones((matrix.rows, 1)), np.ones((1, 1)))
        if predictor.parameter in larger:
            other, (span, _) = larger[predictor.parameter]
            # Offsets and links count too: the larger model has to reach the smaller one's fitted values.
            if other.parameter == predictor.parameter and inner.result and inner.result.limit is None:
                fitted = predictor.linear(inner.result.params)
                fitted = fitted if other.link is predictor.link else other.link.position(predictor.link.value(fitted))
                targets.append(fitted - other.linear(dict.fromkeys(other.names, 0.0) | dict(outer.fixed)))
        if any(abs(each - span.times(nearest(span, each, None))).max() > 1e-6 * abs(each).max() for each in targets):
            raise DataError(
                f"The first model's terms, offset and link for {predictor.parameter} are not a special case of the "
                "second's, so the likelihood ratio has no known distribution. Compare their AIC."
            )


def _on_one_row(request: Request) -> Fitted:
    """A stand-in plain fit, whose law is that of a typical row."""
    assert request.result is not None
    family, law = request.family, request.law
    params = {name: float(np.sort(np.ravel(value))[np.size(value) // 2]) for name, value in request.laws.items()}
    known = {name: float(np.sort(value)[len(value) // 2]) for name, value in request.sample.known.items()}
    fixed = {name: value for name, value in request.fixed.items() if name in family.names} | known
    bounds = {name: bound for name, bound in request.bounds.items() if name in family.names}
    task = Task(family, Sample(values := request.sample.lower[:1], values), fixed, bounds)
    return Fitted(replace(request.result, family=law.family, params=params, limit=None), task)


def _simulated(inner: Request, outer: Request, reps: int, seed: Any) -> Any:
    statistics, rng = np.full(simulate.checked_reps(reps), np.nan), simulate.generator(seed)
    predictors = tuple(each.take(inner.unit_rows) for each in outer.predictors)
    for index in tracked(range(reps), reps, "Simulating the null"):
        replicate = inner.replicate(rng, "parametric")
        with suppress(Error):
            base = replicate.estimate().loglik
            # With no peak of its own, the large model does no better than the small one that it contains.
            statistics[index] = 0.0
            larger = replace(outer, sample=replicate.sample, predictors=predictors).estimate()
            statistics[index] = max(2 * (larger.loglik - base), 0.0)
    return statistics
