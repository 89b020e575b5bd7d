"""Fit a family to rows that are not in memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from thetahat.data.faults import refuse_any
from thetahat.data.gather import gather, without_unused_rows
from thetahat.data.partitions.excerpt import Excerpt, require_rows
from thetahat.data.partitions.lazy import filled, has_lazy
from thetahat.data.partitions.source import Source, refuse_rows_in_memory, source_of
from thetahat.data.partitions.survey import surveyed
from thetahat.data.sample import Sample
from thetahat.errors import DataError
from thetahat.estimate.single import estimate
from thetahat.families.family import Family
from thetahat.fitting.request import task_for
from thetahat.fitting.result import Fit
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.task import Task, checked_values


@dataclass(frozen=True)
class Reader:
    """How the columns of a partition become a sample."""

    template: tuple[Any, ...]
    """The data, weights, truncation and known parameters, with a slot in place of each lazy column."""
    missing: str

    def gathered(self, columns: list[Any]) -> Sample:
        return gather(*filled(self.template, columns))

    def __call__(self, columns: list[Any]) -> Sample:
        return without_unused_rows(self.gathered(columns), self.missing)


def opened(
    data: Any, weights: Any, truncation: Any, known: Mapping[str, Any], missing: str, *others: Any
) -> tuple[Source, Reader, list[Any]]:
    """The source of the lazy columns, how to read its partitions, and `others` with slots for their columns."""
    ends = truncation if isinstance(truncation, tuple | list) else ()
    for name, values in {"data": [data], "weights": [weights], "truncation": ends, "fixed": known.values()}.items():
        for value in values:
            refuse_rows_in_memory(**{name: value})
    # Mistakes in the arguments are reported now, and not as faults of the first partition.
    without_unused_rows(gather([], None, truncation and [None] * len(ends)), missing)
    source, (*template, slots) = source_of((data, weights, truncation, dict(known), list(others)))
    return source, Reader(tuple(template), missing), slots


def by_row_in(fixed: Any) -> dict[str, Any]:
    """The known parameters that differ from row to row."""
    given = fixed.items() if isinstance(fixed, Mapping) else ()
    return {name: value for name, value in given if has_lazy(value) or np.ndim(value)}


def task_without_rows(family: Family, fixed: Any, options: Mapping[str, Any]) -> Task:
    """The task with its options checked, before any row is read."""
    if family.multivariate:
        raise DataError(f"{family.name} needs its rows in memory, since they are not single numbers.")
    if by_row := by_row_in(fixed):
        fixed = {**fixed, **dict.fromkeys(by_row, np.empty(0))}
    return task_for([], family, fixed=fixed, **options)


def check_rows(task: Task, sample: Sample) -> None:
    """Refuse those rows of a partition that the task's family does not allow."""
    known = {name: column for name, column in sample.known.items() if name in task.sample.known}
    checked_values(task.family, known, "fixed")
    refuse_any(sample, support_faults(task.family, replace(sample, known=known), task.fixed))


def surveyed_task(task: Task, source: Source, sample_of: Callable[[list[Any]], Sample]) -> Task:
    """A task without rows, given those of a source."""
    if excerpt := source.excerpt(sample_of):
        refuse_outside_support(task := replace(task, sample=excerpt))
        return task
    return replace(task, sample=surveyed(source, sample_of, partial(check_rows, task)))


def fit_partitions(
    data: Any, family: Family, weights: Any, truncation: Any, fixed: Any, missing: str, **options: Any
) -> Fit:
    from thetahat.likelihood.penalties import Firth

    task = task_without_rows(family, fixed, options)
    source, reader, _ = opened(data, weights, truncation, by_row_in(fixed), missing)
    task = surveyed_task(task, source, reader)
    if isinstance(task.penalty, Firth):
        require_rows(task.sample, "Firth's penalty")
    result = estimate(task)
    if task.sample.known and isinstance(task.sample, Excerpt):
        # A parameter that is known row by row has no one value, and the excerpt's would pass for the rows' own.
        result.params |= dict.fromkeys(task.sample.known, np.nan)
    return Fit(result, task)


def sample_of_partitions(data: Any, weights: Any, truncation: Any, known: Mapping[str, Any], missing: str) -> Sample:
    """The checked rows, or an excerpt of them, for any family."""
    source, reader, _ = opened(data, weights, truncation, known, missing)
    return source.excerpt(reader) or surveyed(source, reader)


def refuse_outside_support(task: Task) -> None:
    """Name the first rows of an excerpt's source that the task's family does not allow."""
    excerpt = task.sample
    assert isinstance(excerpt, Excerpt)
    # The excerpt holds the extremes, so it is at fault if any row is, unless limits differ from row to row.
    by_row = excerpt.known or (task.family.discrete and np.ndim(excerpt.window[0]))
    if by_row or any(fault.rows.any() for fault in support_faults(task.family, excerpt, task.fixed)):
        list(excerpt.whole.map(partial(check_rows, replace(task, sample=excerpt.take(slice(0, 0))))))
