"""The few rows in memory that stand for all those which are not."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError

if TYPE_CHECKING:
    from thetahat.data.partitions.rows import Rows


@dataclass(slots=True, kw_only=True)
class Excerpt(Sample):
    """Rows from every partition, the extremes among them, weighted to stand for the whole.

    They serve starts, heuristics and pictures. Every number that is reported comes from `whole`.
    """

    whole: Rows
    known_in_source: dict[str, Floats]
    """The columns of `known` by their names in the partitions. A limit law knows them by other names."""
    near_corner: Sample | None = None
    """Once a peak on a corner has been found, an excerpt with every row near it, for profiles to use too."""

    @classmethod
    def of(cls, sample: Sample, whole: Rows) -> Excerpt:
        columns = sample.lower, sample.upper, sample.weights, sample.window, sample.known
        return cls(*columns, whole=whole, known_in_source=sample.known)

    def source_names(self) -> dict[str, str]:
        """The name in the partitions of each parameter that is known row by row."""
        pairs = product(self.known.items(), self.known_in_source.items())
        matches = [(name, found) for (name, column), (found, other) in pairs if np.array_equal(column, other)]
        # Two columns may agree on the excerpt by chance, so a match of the same name comes last and wins.
        return dict(sorted(matches, key=lambda match: match[0] == match[1]))


def require_rows(sample: Sample, purpose: str) -> None:
    """Refuse what needs each row, where only an excerpt is in memory."""
    if isinstance(sample, Excerpt):
        refuse_without_rows(purpose)


def refuse_without_rows(purpose: str) -> NoReturn:
    raise DataError(
        f"{purpose} needs the rows in memory, and these are read a partition at a time. Profile and Wald "
        "intervals and likelihood-ratio tests do not. For anything else, load the rows or a sample of them."
    )
