"""The outcome of a test."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Test:
    """A test's `statistic` and `pvalue`, and in `reference` the distribution that links them."""

    __test__ = False

    name: str
    statistic: float
    df: int | None
    """The number of constraints, where the test has any."""
    pvalue: float
    reference: str
    failed: int = 0
    """How many simulated samples had no estimate, and were left out."""

    def to_dict(self) -> dict[str, Any]:
        statistic = self.statistic if abs(self.statistic) < float("inf") else str(self.statistic)
        return {**vars(self), "statistic": statistic}

    def __str__(self) -> str:
        left_out = f"; {self.failed} more had no estimate" if self.failed else ""
        return f"{self.name}: statistic {self.statistic:.4g}, p-value {self.pvalue:.3g} ({self.reference}{left_out})"
