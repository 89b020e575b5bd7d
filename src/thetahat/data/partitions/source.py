"""Lazy columns that are read together, a partition at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from thetahat.data.censored import Censored
from thetahat.data.partitions.lazy import Deferred, Lazy, has_lazy, hollowed, is_dask, is_on_device
from thetahat.data.sample import Sample
from thetahat.errors import DataError

Outcome = TypeVar("Outcome")
Work = Callable[[list[Any], float], Outcome]
"""From some rows of each column, and about what share of all the rows they are, to something small."""


class Source(ABC):
    @abstractmethod
    def map(self, work: Work[Outcome]) -> Iterator[Outcome]:
        """One pass: the outcomes in the order of the rows. A `DataError` gains the place of its rows."""

    def map_here(self, work: Work[Outcome]) -> Iterator[Outcome]:
        """The same pass in this process, for work that has effects. Call it only where there is no cluster."""
        return self.map(work)

    def delayed(self, work: Work[Any]) -> list[Any]:
        """The same pass as input to a Dask graph: for each partition, a list of outcomes, delayed if it can be."""
        return [[outcome] for outcome in self.map(work)]

    def excerpt(self, sample_of: Callable[[list[Any]], Sample]) -> Sample | None:
        """An excerpt of checked rows, where one can be had without a pass."""
        return None


def counted_from(error: DataError, first: int, noun: str) -> DataError:
    """The error of a partition, with its row counted from `first`."""
    if error.index is None:
        return error
    return DataError(re.sub(rf"\bindex {error.index}\b", f"{noun} {first + error.index}", str(error)))


def source_of(arguments: Any) -> tuple[Source, Any]:
    """The source of the lazy columns among nested arguments, and the arguments with slots in their place."""
    columns: list[Any] = []
    template = hollowed(arguments, columns)
    if all(isinstance(column, Lazy) for column in columns):
        from thetahat.data.partitions.scanned import ScanSource

        return ScanSource.of(columns), template
    if all(map(is_dask, columns)):
        from thetahat.data.partitions.dask_source import DaskSource

        return DaskSource.of(columns), template
    if all(map(is_on_device, columns)):
        from thetahat.data.partitions.device import DeviceSource

        return DeviceSource(columns), template
    raise DataError("The columns must all come from th.scan, all from Dask, or all from CuPy.")


def refuse_rows_in_memory(**arguments: Any) -> None:
    """Nothing says which entries of an array go with which partition."""
    for name, value in arguments.items():
        if isinstance(value, Deferred):
            for part in value.parts:
                refuse_rows_in_memory(**{name: part})
        elif not has_lazy(value) and (isinstance(value, Censored) or np.ndim(value)):
            raise DataError(
                f"Some columns are in memory (in {name}) and others are not, so their rows cannot be matched. "
                "Take them all from the same th.scan or Dask table, or wrap arrays with dask.array.from_array."
            )
