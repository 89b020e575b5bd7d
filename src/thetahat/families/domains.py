"""Sets of numbers, which describe supports and parameter domains alike."""

import math
from dataclasses import dataclass
from enum import Enum

from thetahat.calculus.graph import Value
from thetahat.errors import unknown_name

_CLOSED = ("both", "left", "right", "neither")


@dataclass(frozen=True, eq=False)
class Interval:
    """The numbers from `low` to `high`. `closed` says which ends belong to it.

    >>> th.Interval(0, 1, closed="right")
    (0.0, 1.0]
    """

    low: Value
    high: Value
    closed: str = "both"
    whole: bool = False
    """Whether it holds only whole numbers."""

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            if isinstance(end := getattr(self, name), int):
                object.__setattr__(self, name, float(end))
        if self.closed not in _CLOSED:
            raise unknown_name("choice for closed=", self.closed, _CLOSED)

    @property
    def has_low(self) -> bool:
        return self.closed in ("both", "left") and not (isinstance(self.low, float) and math.isinf(self.low))

    @property
    def has_high(self) -> bool:
        return self.closed in ("both", "right") and not (isinstance(self.high, float) and math.isinf(self.high))

    def holds(self, x: Value) -> Value:
        """Whether `x` is between the ends, whole or not."""
        above = x >= self.low if self.has_low else x > self.low
        return above & (x <= self.high if self.has_high else x < self.high)

    def describe(self) -> str:
        """The interval in words that follow "values"."""
        low = f"{'of at least' if self.has_low else 'above'} {self.low:.15g}"
        high = f"{'at most' if self.has_high else 'below'} {self.high:.15g}"
        parts = [part for part, end in ((low, self.low), (high, self.high)) if math.isfinite(end)]
        return " and ".join(parts) or "that are finite"

    def __repr__(self) -> str:
        return f"{'(['[self.has_low]}{self.low}, {self.high}{')]'[self.has_high]}{' whole' * self.whole}"


real = Interval(-math.inf, math.inf, "neither")
positive = Interval(0.0, math.inf, "neither")
nonnegative = Interval(0.0, math.inf, "left")
unit = Interval(0.0, 1.0)
open_unit = Interval(0.0, 1.0, "neither")
integer = Interval(-math.inf, math.inf, "neither", whole=True)


class Units(Enum):
    """How a parameter changes when the data change to `centre + scale * x`."""

    NONE = "none"
    LOCATION = "location"
    SCALE = "scale"
    RATE = "rate"
    SQUARE = "square"
    LOG_SCALE = "log scale"


@dataclass(frozen=True)
class Parameter:
    name: str
    domain: Interval = real
    units: Units = Units.NONE
    known: bool = False
    """A constant that the user gives, unless it is the only thing left to estimate."""
    reaches_infinity: bool = False
    """Whether a positive parameter may be infinite. The density must use it only as `1 / name`."""
    threshold: bool = False
    """Whether it is an end of the support that the data never touch, so that its gap is searched in logs."""
    search: Interval | None = None
    """Where an estimate is looked for, if the likelihood is unbounded in the rest of the domain."""

    def may_rest_on(self, bound: Interval, upper: bool) -> bool:
        """Whether a bound lets an estimate lie at that end of its range. One beyond the domain forbids nothing."""
        if bound.whole or self.domain.whole:
            return True
        if upper:
            return bound.has_high or bound.high > self.domain.high or bound.high == math.inf
        return bound.has_low or bound.low < self.domain.low


def location(name: str = "loc") -> Parameter:
    return Parameter(name, real, Units.LOCATION)


def scale(name: str = "scale") -> Parameter:
    return Parameter(name, positive, Units.SCALE)


def shape(name: str = "shape") -> Parameter:
    return Parameter(name, positive)
