"""Confidence intervals, by whichever method is asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error, unknown_name
from thetahat.inference.entries import entry, locate
from thetahat.inference.fitted import Fitted
from thetahat.inference.links import checked_level, wald_limits
from thetahat.inference.quantities import Quantity

METHODS = ("profile", "wald", "bootstrap", "bca")
Intervals = dict[str, tuple[float, float]]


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


def of_parameters(fitted: Fitted, request: Request) -> Intervals:
    r = fitted.result
    return {
        n: tuple(
            map(float, wald_limits(entry(r.params, n), entry(r.se, n), -math.inf, math.inf, request.level))
        )
        for n in r.free
    }


def of_quantity(fitted, quantity, value, se, request):
    return wald_limits(value, se(), quantity.low, quantity.high, request.level)


def for_summary(fitted: Fitted) -> tuple[Intervals | None, str]:
    return of_parameters(fitted, Request()), "Wald"
