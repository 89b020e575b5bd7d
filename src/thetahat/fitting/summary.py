"""A fit's estimates together with their intervals, as text, as a table and as plain data."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.errors import Error
from thetahat.estimate.result import Result
from thetahat.report import text
from thetahat.report.digits import entries
from thetahat.report.record import strict
from thetahat.report.sheet import Intervals, Line, Sheet, sheet

if TYPE_CHECKING:
    from thetahat.fitting.result import Fit

_NO_LIMITS = (math.nan, math.nan)


@dataclass(frozen=True)
class Summary:
    """What `print(fit)` shows, at any level and with any quantiles."""

    _fit: Fit
    _result: Result
    level: float
    method: str | None
    """How the intervals were found. None if there are none."""
    intervals: Intervals
    quantiles: Mapping[float, Line]
    """By probability: a name, the estimate, its standard error and its two limits."""

    def columns(self) -> dict[str, list[Any]]:
        """A table with a row for each parameter and each quantile. A fixed one is listed if it is one number."""
        result, errors = self._result, entries(self._result.se)
        params = {name: value for name, value in result.params.items() if name in result.se or not np.ndim(value)}
        lines = [
            (name, value, errors.get(name, math.nan), *self.intervals.get(name, _NO_LIMITS))
            for name, value in entries(params).items()
        ] + list(self.quantiles.values())
        numbers = dict(zip(("name", "estimate", "se", "low", "high"), map(list, zip(*lines, strict=True)), strict=True))
        numbers["fixed"] = [name not in errors for name in entries(params)] + [False] * len(self.quantiles)
        shared: dict[str, Any] = {
            "level": self.level,
            "method": self.method,
            "family": result.name,
            "status": result.status.value,
        }
        shared |= {"n": self._fit.n, "loglik": result.loglik}
        return numbers | {name: [value] * len(lines) for name, value in shared.items()}

    def to_dict(self) -> dict[str, Any]:
        """`Fit.to_dict()` with the intervals and quantiles added, ready for strict JSON."""
        added: dict[str, Any] = {"intervals": {"level": self.level, "method": self.method, "limits": self.intervals}}
        if self.quantiles:
            added["quantiles"] = [
                {"q": q, "value": value, "se": error, "low": low, "high": high}
                for q, (_, value, error, low, high) in self.quantiles.items()
            ]
        record: dict[str, Any] = self._fit.to_dict() | strict(added)
        return record

    def sheet(self) -> Sheet:
        """What is shown, apart from its layout."""
        return sheet(self._result, self.intervals, self.method, self.level, list(self.quantiles.values()))

    def __repr__(self) -> str:
        return text.laid_out(self.sheet())

    def _repr_html_(self) -> str:
        from thetahat.report import html

        return html.laid_out(self.sheet())


def quantile_lines(fit: Fit, at: Sequence[float], level: float, method: str | None, seed: int) -> dict[float, Line]:
    lines = {}
    for q in map(float, at):
        estimate, limits = fit.quantile(q), _NO_LIMITS
        if method is not None:
            with suppress(Error):  # A quantile may lack an interval that the parameters have.
                limits = estimate.confint(level, method, seed=seed)
        lines[q] = (f"quantile({q:.10g})", estimate.value, estimate.se, *limits)
    return lines
