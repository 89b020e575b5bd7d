"""A fit's keywords, checked and gathered into a task."""

from typing import Any

import numpy as np

from thetahat.data.gather import gather
from thetahat.engines import ENGINES
from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family
from thetahat.likelihood.task import Task, checked_bounds, checked_values, require_known


def task_for(
    data: Any,
    family: Family,
    weights: Any = None,
    truncation: Any = None,
    fixed: Any = None,
    start: Any = None,
    bounds: Any = None,
    engine: str = "auto",
    penalty: Any = None,
    prior: Any = None,
    method: Any = "auto",
    seed: int = 0,
) -> Task:
    """The task, whose rows are not yet checked."""
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    family = family.current()
    given = {} if fixed is None else checked_values(family, fixed, "fixed")
    if family.assumed:
        given = {name: value for name, value in family.assumed.items() if name not in (bounds or ())} | given
    if family.constants:
        require_known(family, given)
    by_row = given and {name: value for name, value in given.items() if type(value) is not float}
    shared = given and {name: value for name, value in given.items() if name not in by_row}
    task = Task(family, gather(data, weights, truncation, by_row), shared, {}, {}, engine, None, {}, "auto", seed)
    if bounds is not None:
        task.bounds = checked_bounds(family, bounds, given)
    if start is not None:
        task.start = {
            name: value for name, value in checked_values(family, start, "start").items() if name not in given
        }
        if any(map(np.ndim, task.start.values())):
            raise DataError("start= takes one number for each parameter.")
    if penalty is not None or prior is not None or method != "auto":
        _add_options(task, penalty, prior, method)
    return task


def _add_options(task: Task, penalty: Any, prior: Any, method: Any) -> None:
    from thetahat.estimate.methods import checked_method
    from thetahat.likelihood.penalties import checked_penalty, checked_prior, within_prior

    task.penalty, task.method = checked_penalty(penalty), checked_method(method)
    task.prior = checked_prior(prior, task.family.names)
    for parameter in task.family.parameters:
        name = parameter.name
        if name in task.prior and name not in task.fixed and name not in task.sample.known:
            allowed = task.bounds.get(name, parameter.domain)
            if (narrowed := within_prior(name, task.prior[name], allowed)) is not allowed:
                task.bounds = {**task.bounds, name: narrowed}
