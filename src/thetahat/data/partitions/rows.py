"""The rows of one sample, wherever they are, as something to pass over."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from thetahat.data.gather import cut_to_window
from thetahat.data.partitions.source import Outcome, Source
from thetahat.data.sample import Sample
from thetahat.errors import DataError


@dataclass(frozen=True)
class Rows:
    source: Source
    sample_of: Callable[[list[Any]], Sample]
    """From a partition's columns to the rows of it that are used, which may be none."""
    count: int
    total_weight: float
    resident: Sample | None = None
    """All the rows as one sample of CuPy arrays, if a GPU holds them."""

    def map(self, work: Callable[[Sample], Outcome]) -> Iterator[Outcome]:
        """One pass: the outcomes on the partitions that have rows, in order."""
        seen = 0
        for count, outcome in self.source.map(partial(_on_rows, self.sample_of, work)):
            seen += count
            yield from outcome
        if seen != self.count:
            raise DataError(f"The data had {self.count:,} rows and now have {seen:,}, so the passes would not agree.")


@np.errstate(all="ignore")
def _on_rows(
    sample_of: Callable[[list[Any]], Sample], work: Callable[[Sample], Outcome], columns: list[Any], share: float
) -> tuple[int, list[Outcome]]:
    sample = cut_to_window(sample_of(columns))
    return len(sample), [work(sample)] if len(sample) else []


def joined(samples: Sequence[Sample]) -> Sample:
    """The rows of some samples, end to end."""

    def join(columns: list[Any], default: float) -> Any:
        if not any(isinstance(column, np.ndarray) for column in columns):
            return columns[0]
        pairs = zip(columns, samples, strict=True)
        return np.concatenate([np.full(len(sample), default) if column is None else column for column, sample in pairs])

    lower = np.concatenate([sample.lower for sample in samples])
    return Sample(
        lower,
        lower if all(sample.is_exact for sample in samples) else np.concatenate([sample.upper for sample in samples]),
        join([sample.weights for sample in samples], 1.0),
        (
            join([sample.window[0] for sample in samples], -np.inf),
            join([sample.window[1] for sample in samples], np.inf),
        ),
        {name: np.concatenate([sample.known[name] for sample in samples]) for name in samples[0].known},
    )
