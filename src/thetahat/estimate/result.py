"""What an estimate comes to, as plain records."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from thetahat.engines.table import Floats
from thetahat.families.family import Family, Params


class Status(StrEnum):
    """The verdict on a fit. The last three occur only for a group in a batch."""

    MAXIMUM = "maximum"
    BOUNDARY = "boundary"
    NOT_UNIQUE = "not_unique"
    APPROXIMATE = "approximate"
    NO_MAXIMUM = "no_maximum"
    INVALID = "invalid"
    FAILED = "failed"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(slots=True)
class Result:
    """Nothing changes a result once it has been returned."""

    name: str
    status: Status
    message: str
    params: Params
    se: Params
    free: tuple[str, ...]
    cov: Floats
    loglik: float
    size: int
    """The number of independent parameters estimated."""
    n: float | None = None
    point: tuple[float, ...] | None = None
    """Where the estimate lies on its surface. None at a limit that the surface does not reach."""
    maximizers: list[Params] = field(default_factory=list)
    """Empty when `params` is the only one."""
    edges: dict[str, str] = field(default_factory=dict)
    """The coordinates that are not at a smooth peak, and why: domain, bound, support, kink or whole."""
    family: Family | None = None
    limit: "Result | None" = None
    """The fit of the limit law, where one wins."""
    counts: dict[str, float] = field(default_factory=dict)
    """The weight of each kind of row: exact, right, left, interval, truncated."""
    details: dict[str, Any] = field(default_factory=dict)
    """Facts about how the estimate was found, such as the kind of derivatives."""

    @property
    def height(self) -> float:
        """The value that was maximised: the log-likelihood less any penalty."""
        return float(self.loglik - self.details.get("penalty", 0.0))

    @property
    def aic(self) -> float:
        return 2 * self.size - 2 * self.loglik

    @property
    def aicc(self) -> float | None:
        if self.n is None:
            return None
        spare = self.n - self.size - 1
        return self.aic + 2 * self.size * (self.size + 1) / spare if spare > 0 else math.inf

    @property
    def bic(self) -> float | None:
        return None if self.n is None else self.size * math.log(self.n) - 2 * self.loglik
