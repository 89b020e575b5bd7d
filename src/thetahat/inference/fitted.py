"""A result together with the likelihood that it came from, which is rebuilt only when needed."""

from functools import cached_property
from typing import Any

import numpy as np

from thetahat.errors import DataError
from thetahat.estimate.result import Result
from thetahat.likelihood.task import Task


class Fitted:
    def __init__(self, result: Result, task: Any) -> None:
        self.result, self.task = result, task

    def require_task(self, purpose: str) -> Any:
        if self.task is None:
            raise DataError(
                f"{purpose} needs the data, which are not saved with a fit. Fit again, or use what the "
                "estimates and their covariance give: Wald intervals and Wald tests."
            )
        return self.task
