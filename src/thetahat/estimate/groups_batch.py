"""The results of many groups, as arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.calculus.lanes import take
from thetahat.data.gather import checked
from thetahat.engines.table import Floats, Indices
from thetahat.errors import ConvergenceError, DataError, Error, NoMaximumError
from thetahat.estimate.result import Result, Status
from thetahat.estimate.single import estimate
from thetahat.likelihood.reduce import lack_of_spread
from thetahat.likelihood.task import Task

REFUSALS = {DataError: Status.INVALID, NoMaximumError: Status.NO_MAXIMUM, ConvergenceError: Status.FAILED}


class Batch:
    """Arrays with an entry for each group. A group without an estimate has NaN."""

    def __init__(self, task: Task, missing: str = "raise") -> None:
        assert task.sample.offsets is not None
        self.task, self._missing = task, missing
        count, given = len(task.sample.offsets) - 1, {*task.fixed, *task.sample.known}
        self.free = tuple(name for name in task.family.names if name not in given)
        names = [name for name in task.family.names if name not in task.sample.known]
        self.params = {name: np.full(count, np.nan) for name in names}
        self.se = {name: np.full(count, np.nan) for name in self.free}
        self.cov = np.full((count, len(self.free), len(self.free)), np.nan)
        self.loglik = np.full(count, np.nan)
        self.n: Floats = np.zeros(count)
        self.status = np.full(count, Status.INVALID.value, f"U{max(map(len, Status))}")
        self.messages = np.full(count, "", object)
        """Empty where a refusal is put into words only on demand."""

    def __len__(self) -> int:
        return len(self.loglik)

    def task_of(self, index: int) -> Task:
        """One group's own task, or the `DataError` that its rows deserve."""
        fixed = {name: float(take(lane, index)) for name, lane in self.task.fixed.items()}
        return replace(self.task, sample=checked(self.task.sample.group(index), self._missing), fixed=fixed)

    def result(self, index: int) -> Result:
        """One group's full result, or the error that says why it has none."""
        return estimate(self.task_of(index))

    def message(self, index: int) -> str:
        if self.messages[index]:
            return str(self.messages[index])
        try:
            reason = lack_of_spread(self.task_of(index).sample)
            if self.status[index] == Status.NO_MAXIMUM:
                return f"Cannot fit {self.task.family.name}: no maximum exists. {reason}"
            return self.result(index).message
        except Error as error:
            return str(error)

    def settle_alone(self, index: int) -> None:
        try:
            result = self.result(index)
        except Error as error:
            self.refuse(index, REFUSALS[type(error)], str(error))
            return
        self.messages[index] = result.message
        self.store(index, result.status, result.loglik, result.params, result.se, result.cov)

    def store(self, where: Any, status: Any, loglik: Any, params: Any, se: Any, cov: Any) -> None:
        self.status[where], self.loglik[where], self.cov[where] = status, loglik, cov
        for kept, given in ((self.params, params), (self.se, se)):
            for name, column in kept.items():
                column[where] = given[name]

    def refuse(self, where: Any, status: Status, message: str = "") -> None:
        blank = dict.fromkeys(self.params, np.nan)
        self.store(where, status, np.nan, blank, blank, np.nan)
        self.messages[where] = message

    def copy(self, source: int, target: int) -> None:
        for column in (self.status, self.messages, self.loglik, self.cov, *self.params.values(), *self.se.values()):
            column[target] = column[source]


def subtask(task: Task, groups: Indices) -> Task:
    fixed = {name: take(lane, groups) for name, lane in task.fixed.items()}
    return replace(task, sample=task.sample.groups(groups), fixed=fixed)
