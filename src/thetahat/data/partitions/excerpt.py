"""The few rows in memory that stand for all those which are not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from thetahat.data.sample import Sample
from thetahat.errors import DataError

if TYPE_CHECKING:
    from thetahat.data.partitions.rows import Rows


@dataclass(slots=True, kw_only=True)
class Excerpt(Sample):
    """Rows from every partition, the extremes among them, weighted to stand for the whole.

    They serve starts, heuristics and pictures. Every number that is reported comes from `whole`.
    """

    whole: Rows


def require_rows(sample: Sample, purpose: str) -> None:
    """Refuse what needs each row, where only an excerpt is in memory."""
    if isinstance(sample, Excerpt):
        raise DataError(
            f"{purpose} needs the rows in memory, and these {sample.whole.count:,} are read in partitions. Profile and "
            "Wald intervals and likelihood-ratio tests work without them. Otherwise load the rows, or a sample of them."
        )
