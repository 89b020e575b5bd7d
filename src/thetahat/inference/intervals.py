"""Confidence intervals, by whichever method is asked for."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat import inference
from thetahat.data.partitions.excerpt import Excerpt
from thetahat.engines.table import Floats
from thetahat.errors import Error, unknown_name
from thetahat.estimate.groups import Batch
from thetahat.estimate.result import Status
from thetahat.families.domains import Interval, real
from thetahat.families.family import Family
from thetahat.inference.entries import entry
from thetahat.inference.fitted import Fitted, collinear, domains, refuse_at_support_edge, support_edges
from thetahat.inference.links import checked_level, wald_limits
from thetahat.inference.quantities import Quantity
from thetahat.inference.ration import OutOfPassesError, rationed
from thetahat.likelihood.task import Task

METHODS = ("profile", "wald", "bootstrap", "bca")
Intervals = dict[str, tuple[float, float]]

# Past these sizes (rows times parameters, and parameters), a summary shows Wald intervals.
_MOST_SUMMARY_WORK = 500_000
_MOST_SUMMARY_SIZE = 8
_SUMMARY_PASSES = 12_000


@dataclass(frozen=True)
class Request:
    level: float = 0.95
    method: str = "profile"
    reps: int = 2000
    kind: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        checked_level(self.level)
        if self.method not in METHODS:
            raise unknown_name("method", self.method, METHODS)


def _wald(
    family: Family | None, bounds: Mapping[str, Interval], name: str, value: Any, se: Any, level: float
) -> Floats:
    """Symmetric on a scale that suits the parameter's domain, and cut to the user's bounds."""
    parameter = name.partition("[")[0]
    bound = bounds.get(parameter, real)
    domain = domains(family).get(parameter, bound)
    limits = wald_limits(value, se, float(domain.low), float(domain.high), level)
    return np.asarray(np.clip(limits, bound.low, bound.high))


def of_groups(batch: Batch, level: float) -> dict[str, tuple[Floats, Floats]]:
    """Wald intervals for every group of a batch."""
    family = batch.task.family
    limits = (_wald(family, batch.task.bounds, name, batch.params[name], batch.se[name], level) for name in batch.free)
    return {name: (low, high) for name, (low, high) in zip(batch.free, limits, strict=True)}


def of_parameters(fitted: Fitted, request: Request) -> Intervals:
    result = fitted.result
    if request.method == "wald":
        refuse_at_support_edge(result, "A Wald interval")
        numbers = ((name, entry(result.params, name), entry(result.se, name)) for name in result.free)
        limits = np.reshape([_wald(result.family, fitted.bounds, *each, request.level) for each in numbers], (-1, 2)).T
    elif request.method == "profile":
        peak = fitted.peak("A profile interval")
        if request.level not in fitted.intervals:
            fitted.intervals[request.level] = inference.profile.of_parameters(peak, result.free, request.level)
        limits = fitted.intervals[request.level]
    else:
        quantity = Quantity("", lambda params: [entry(params, name) for name in result.free])
        refuse_at_support_edge(result, "A bootstrap interval")
        limits = inference.bootstrap.limits(fitted, quantity, np.array(quantity.of_params(result.params)), request)
    found = dict(zip(result.free, zip(*limits.tolist(), strict=True), strict=True))
    return found | dict.fromkeys(collinear(result), (-math.inf, math.inf))


def of_quantity(
    fitted: Fitted, quantity: Quantity, value: Floats, se: Callable[[], Floats], request: Request
) -> tuple[Any, Any]:
    if request.method == "profile":
        low, high = inference.profile.of_quantity(fitted, quantity, value, request.level)
        return low, high
    if np.isnan(se()).any():
        refuse_at_support_edge(fitted.result, f"A {'Wald' if request.method == 'wald' else 'bootstrap'} interval")
    if request.method == "wald":
        return wald_limits(value, se(), quantity.low, quantity.high, request.level)
    low, high = inference.bootstrap.limits(fitted, quantity, value, request).reshape(2, *value.shape)
    return low, high


def for_summary(fitted: Fitted, level: float = 0.95) -> tuple[Intervals | None, str | None]:
    """Intervals that are quick to get, and the name of their method."""
    result, request = fitted.result, Request(level)
    rows = len(fitted.task.sample) if isinstance(fitted.task, Task) else result.n or 1
    in_memory = not (isinstance(fitted.task, Task) and isinstance(fitted.task.sample, Excerpt))
    affordable = in_memory and result.size <= _MOST_SUMMARY_SIZE and rows * result.size <= _MOST_SUMMARY_WORK
    if result.status is not Status.APPROXIMATE and (affordable or support_edges(result)):
        with suppress(Error, OutOfPassesError):
            if request.level not in fitted.intervals:
                peak = rationed(fitted.peak("A summary"), _SUMMARY_PASSES)
                fitted.intervals[request.level] = inference.profile.of_parameters(peak, result.free, request.level)
            return of_parameters(fitted, request), "profile"
    with suppress(Error):
        return of_parameters(fitted, Request(level, "wald")), "wald"
    return None, None
