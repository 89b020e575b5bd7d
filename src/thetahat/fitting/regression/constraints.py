"""What a regression's keywords say of its coefficients: fixed values, starts, bounds and penalties."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines import ENGINES
from thetahat.errors import DataError, unknown_name
from thetahat.families.domains import real
from thetahat.fitting.regression.options import by_name
from thetahat.inference.regression.request import Request
from thetahat.likelihood.task import as_interval, checked_bounds, checked_values


def _coefficients(task: Request, given: Mapping[str, Any], option: str) -> dict[str, Any]:
    """The entries of an option that name coefficients, once every name is known to be a parameter's."""
    if not given:
        return {}
    driven = [predictor.parameter for predictor in task.predictors]
    names = [name for predictor in task.predictors for name in predictor.names]
    choices = names + [name for name in task.family.names if name not in driven]
    for name in given:
        if name not in choices:
            raise unknown_name(f"parameter in {option}=:", name, choices)
    return {name: value for name, value in given.items() if name in names}


def fixed_coefficients(task: Request, fixed: Mapping[str, Any]) -> dict[str, float]:
    return {name: _number(name, value, "fixed") for name, value in _coefficients(task, fixed, "fixed").items()}


def _number(name: str, value: Any, option: str) -> float:
    number = as_numbers(value, f"{name} in {option}=")
    if number.ndim or not np.isfinite(number):
        raise DataError(f"{option}= takes one finite number for {name}.")
    return float(number)


def with_search_options(task: Request, start: Any, bounds: Any, engine: str) -> Request:
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    family, task.engine = task.family, engine
    if start is None and bounds is None:
        return task
    start, bounds = by_name(start, "start"), by_name(bounds, "bounds")
    limits = {name: as_interval(name, bound) for name, bound in _coefficients(task, bounds, "bounds").items()}
    for name in limits.keys() & task.fixed.keys():
        if not limits.pop(name).holds(task.fixed[name]):
            raise DataError(f"{name} is fixed outside its bounds.")
    own = {name: bound for name, bound in bounds.items() if name in family.names}
    limits |= checked_bounds(family, own, {**task.fixed, **task.sample.known})
    if whole := [name for name, bound in limits.items() if bound.whole]:
        raise DataError(f"A regression cannot limit {whole[0]} to whole values.")
    _coefficients(task, start, "start")
    checked_values(family, {name: value for name, value in start.items() if name in family.names}, "start")
    guesses = {name: _number(name, value, "start") for name, value in start.items() if name not in task.fixed}
    return replace(task, bounds=limits, start=guesses)


def with_penalties(task: Request, penalty: Any, prior: Any) -> Request:
    from thetahat.likelihood.penalties import Ridge, checked_penalty, checked_prior, within_prior

    driven = [predictor.parameter for predictor in task.predictors]
    domains = {name: real for predictor in task.predictors for name in predictor.names}
    domains |= {p.name: p.domain for p in task.family.parameters if p.name not in driven}
    domains = {name: d for name, d in domains.items() if name not in (*task.fixed, *task.sample.known)}
    prior, bounds = checked_prior(prior, domains), dict(task.bounds)
    for name, law in prior.items():
        allowed = bounds.get(name, domains[name])
        if (narrowed := within_prior(name, law, allowed)) is not allowed:
            bounds[name] = narrowed
    penalty = None if checked_penalty(penalty) == Ridge(0) else penalty
    return replace(task, penalty=penalty, prior=prior, bounds=bounds)
