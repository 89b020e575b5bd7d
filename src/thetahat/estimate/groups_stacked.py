"""The results of groups that were not fitted in one batch, stacked into the arrays of a `Batch`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.errors import Error
from thetahat.estimate.groups_batch import REFUSALS, Batch
from thetahat.estimate.result import Result
from thetahat.estimate.single import estimate
from thetahat.likelihood.task import Task
from thetahat.progress import tracked

_COLUMNS = ("cov", "loglik", "n", "status", "messages")


def arrays_of(batch: Batch) -> dict[str, Any]:
    """A batch without its rows."""
    return {key: vars(batch)[key] for key in ("free", "params", "se", *_COLUMNS)}


class _ByName(dict[str, Any]):
    """Arrays by parameter, in which an entry such as `mean[0]` can be looked up too."""

    def __missing__(self, name: str) -> Any:
        parameter, bracket, index = name.rpartition("[")
        if not bracket:
            raise KeyError(name)
        return self[parameter][:, *map(int, index.rstrip("]").split(","))]


class Stacked(Batch):
    """It keeps no rows. `task_of` makes a group's task again on demand."""

    def __init__(self, parts: list[dict[str, Any]], task: Any, task_of: Callable[[int], Any]) -> None:
        self.free, self.task, self._task_of = parts[0]["free"], task, task_of
        self.params, self.se = (
            _ByName({name: np.concatenate([part[key][name] for part in parts]) for name in parts[0][key]})
            for key in ("params", "se")
        )
        self.cov, self.loglik, self.n, self.status, self.messages = (
            np.concatenate([part[key] for part in parts]) for key in _COLUMNS
        )

    @classmethod
    def one_by_one(
        cls, task_of: Callable[[int], Any], count: int, description: str, task: Any, like: Result
    ) -> Stacked:
        """Estimate tasks of any kind. `like` is the result of `task`, and has every parameter that they may have."""
        parts = []
        for index in tracked(range(count), count, description):
            try:
                parts.append(_part(task_of(index).estimate(), like))
            except Error as error:
                parts.append(_refusal(error, like))
        return cls(parts, task, task_of)

    def task_of(self, index: int) -> Any:
        return self._task_of(index)

    def result(self, index: int) -> Result:
        task = self.task_of(index)
        return estimate(task) if isinstance(task, Task) else task.estimate()


def _part(result: Result, like: Result) -> dict[str, Any]:
    """A label that a group does not show has the probability 0 there, and no error."""
    cov, places = np.full(like.cov.shape, np.nan), [like.free.index(name) for name in result.free]
    cov[np.ix_(places, places)] = result.cov
    return {
        "free": like.free,
        "params": {name: [result.params.get(name, 0.0)] for name in like.params},
        "se": {name: [result.se.get(name, np.nan)] for name in like.se},
        "cov": [cov],
        "loglik": [result.loglik],
        "n": [result.n],
        "status": [result.status.value],
        "messages": [result.message],
    }


def _refusal(error: Error, like: Result) -> dict[str, Any]:
    part = _part(like, like)
    blanks = {key: {name: np.nan * np.array(value) for name, value in part[key].items()} for key in ("params", "se")}
    verdict = {"status": [REFUSALS[type(error)].value], "messages": [str(error)]}
    return part | blanks | verdict | {"cov": [np.nan * like.cov], "loglik": [np.nan], "n": [np.nan]}
