"""A fit's keywords, checked and gathered into a task."""

from typing import Any

import numpy as np

from thetahat.data.gather import gather
from thetahat.engines import ENGINES
from thetahat.errors import DataError, unknown_name
from thetahat.families.family import Family
from thetahat.likelihood.task import Task, checked_bounds, checked_values, require_known


def task_for(
    data: Any, family: Family, weights: Any, truncation: Any, fixed: Any, start: Any, bounds: Any, engine: str
) -> Task:
    """The task, whose rows are not yet checked."""
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    given = {} if fixed is None else checked_values(family, fixed, "fixed")
    require_known(family, given)
    by_row = {name: value for name, value in given.items() if type(value) is not float}
    task = Task(family, gather(data, weights, truncation, by_row), engine=engine)
    task.fixed = {name: value for name, value in given.items() if name not in by_row}
    if bounds is not None:
        task.bounds = checked_bounds(family, bounds, given)
    if start is not None:
        task.start = {
            name: value for name, value in checked_values(family, start, "start").items() if name not in given
        }
        if any(map(np.ndim, task.start.values())):
            raise DataError("start= takes one number for each parameter.")
    return task
