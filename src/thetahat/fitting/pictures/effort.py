"""What a picture or a report can afford."""

from thetahat.data.partitions.excerpt import Excerpt
from thetahat.inference.fitted import Fitted
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.task import Task

BAND_PASSES = 5000
"""A profile band that takes more passes over the rows than this gives way to a Wald band."""

# In rows times parameters.
_MOST_PROFILED = 40_000
_REPLICATES = {2_000: 999, 60_000: 199}
_MOST_PARAMETERS = 8


def _work(fitted: Fitted) -> float:
    task, result = fitted.task, fitted.result
    rows = len(task.sample) if isinstance(task, Task | RegressionTask) else result.n or 1
    return rows * max(result.size, 1)


def has_many_rows(fitted: Fitted) -> bool:
    is_in_files = isinstance(fitted.task, Task) and isinstance(fitted.task.sample, Excerpt)
    return is_in_files or _work(fitted) > _MOST_PROFILED


def is_quick_to_profile(fitted: Fitted) -> bool:
    return not has_many_rows(fitted) and fitted.result.size <= _MOST_PARAMETERS


def replicates(fitted: Fitted) -> int:
    """How many samples to simulate and refit for a test of fit; 0 if even a few would take too long."""
    result = fitted.result
    # A simulated sample has a row for every unit of weight, and a law with many parameters is slow to refit.
    work = max(_work(fitted), (result.n or 1) * result.size) * (10 if result.size > 3 else 1)
    return next((count for most, count in _REPLICATES.items() if work <= most), 0)
