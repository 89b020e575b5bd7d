"""What a summary says, apart from how it is laid out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.estimate.result import Result, Status
from thetahat.estimate.wording import FOUND
from thetahat.report.digits import NOT_APPLICABLE, count, entries, rounded

if TYPE_CHECKING:
    from thetahat.estimate.groups import Batch

Intervals = Mapping[str, tuple[float, float]]
Line = tuple[str, float, float, float, float]
"""A name, an estimate, its standard error and its two limits."""

VERDICTS = {
    Status.MAXIMUM: "maximum found",
    Status.BOUNDARY: "maximum on a boundary",
    Status.NOT_UNIQUE: "the maximum is not unique",
    Status.APPROXIMATE: "approximate maximum",
}
_KINDS = {"exact": "exact", "right": "right-censored", "left": "left-censored", "interval": "in intervals"}
METHODS = {
    "profile": "profile likelihood",
    "wald": "Wald",
    "bootstrap": "bootstrap percentiles",
    "bca": "BCa bootstrap",
}


@dataclass(frozen=True)
class Sheet:
    title: str
    notes: list[str]
    rows: list[list[str]]
    """The header first."""
    footer: list[str]


@dataclass(frozen=True)
class GroupEstimates:
    """For each parameter or quantile by name: every group's estimate, standard error and two limits."""

    numbers: Mapping[str, Sequence[Any]]
    level: float
    method: str | None


def subject(result: Result) -> str:
    """What was fitted to what."""
    title = result.name
    if result.n is not None:
        kinds = [f"{count(result.counts[kind])} {word}" for kind, word in _KINDS.items() if kind in result.counts]
        kinds = [] if result.counts.keys() & _KINDS.keys() <= {"exact"} else kinds
        kinds += ["truncated"] * ("truncated" in result.counts)
        title += f" fitted to {count(result.n)} value{'s' * (result.n != 1)}"
        title += f" ({', '.join(kinds)})" if kinds else ""
    return title


def sheet(
    result: Result, intervals: Intervals | None, method: str | None, level: float = 0.95, more: Sequence[Line] = ()
) -> Sheet:
    """`more` are estimates that follow the parameters, such as quantiles."""
    errors = entries(result.se)
    rows = [["", "estimate", "std. error", f"{100 * level:.6g}% interval"]]
    by_row = [name for name, value in result.params.items() if np.size(value) > 12 and name not in result.se]
    for name, value in entries({k: v for k, v in result.params.items() if k not in by_row}).items():
        if name not in errors:
            rows.append([name, rounded(value), "fixed", ""])
            continue
        rows.append(cells(name, value, errors[name], *(intervals or {}).get(name, (math.nan, math.nan))))
    rows += [[name, "by row", "fixed", ""] for name in by_row] + [cells(*line) for line in more]
    criteria = {"log-likelihood": result.loglik, "AIC": result.aic, "BIC": result.bic}
    footer = ["   ".join(f"{name} {value + 0.0:.2f}" for name, value in criteria.items() if value is not None)]
    if intervals and method:
        footer.append(f"Intervals: {METHODS.get(method, method)}.")
    else:
        rows = [row[:3] for row in rows]
    if derivatives := result.details.get("derivatives"):
        footer.append(f"Derivatives: {derivatives}.")
    title = f"{subject(result)}: {VERDICTS[result.status]}"
    return Sheet(title, [] if result.message == FOUND else [result.message], rows, footer)


def cells(name: str, value: float, error: float, low: float, high: float) -> list[str]:
    # An estimate on an edge has no error, but its interval still shows how well it is known.
    guide = error if math.isfinite(error) else (high - low) / 10
    limits = NOT_APPLICABLE if math.isnan(low) else f"{_limit(low, guide)} to {_limit(high, guide)}"
    return [name, rounded(value, error), rounded(error, error), limits]


def _limit(value: float, error: float) -> str:
    # A limit far nearer to 0 than the error is wide would round to nothing.
    return rounded(value, min(error, abs(value)) if value else math.nan)


def key_label(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def groups_sheet(batch: "Batch", keys: Any, most: int = 20) -> Sheet:
    """A row for each of the first `most` groups."""
    tally = zip(*np.unique(batch.status, return_counts=True), strict=True)
    verdicts = ", ".join(f"{count(n)} {status}" for status, n in tally)
    rows = [["", "status", "n", *(cell for name in batch.free for cell in (name, "std. error")), "log-likelihood"]]
    for i, key in enumerate(keys[:most]):
        numbers = [
            rounded(float(values[name][i]), float(batch.se[name][i]))
            for name in batch.free
            for values in (batch.params, batch.se)
        ]
        loglik = rounded(float(batch.loglik[i]), 0.5)
        rows.append([key_label(key), str(batch.status[i]), count(batch.n[i]), *numbers, loglik])
    title = f"{batch.task.family.name} fitted to {count(len(keys))} group{'s' * (len(keys) != 1)}: {verdicts}"
    return Sheet(title, [], rows, [f"... and {count(len(keys) - most)} more"] * (len(keys) > most))
