"""The mirror image of a family, which is the limit of several others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.errors import DataError
from thetahat.families.domains import Interval, Units
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary
from thetahat.families.wrapped import carried_rival, on_a_line, viewed

_OPPOSITE = {"left": "right", "right": "left"}


def _reflected(ends: Interval) -> Interval:
    return Interval(-ends.high, -ends.low, _OPPOSITE.get(ends.closed, ends.closed), ends.whole)


class Mirrored(Family):
    """`-x` follows the base family. A location changes sign with it, so it stays a place among the data."""

    def __init__(self, base: Family) -> None:
        self.base, self.name = base, f"mirrored {base.name}"
        self._places = {p.name for p in base.parameters if p.units is Units.LOCATION}
        self.parameters = tuple(
            replace(p, domain=_reflected(p.domain)) if p.name in self._places else p for p in base.parameters
        )
        self.support = _reflected(base.support)
        self.closed_form, self.kinks, self.spikes = base.closed_form, base.kinks, base.spikes
        self.irregularity, self.may_doubt = base.irregularity, base.may_doubt
        self.working = base.working and _mirrored(base.working)
        self.limits = tuple(map(self._limit, base.limits))

    def __reduce__(self) -> tuple[Any, ...]:
        return _mirrored, (self.base,)

    @cached_property
    def special_cases(self) -> tuple[Limit, ...]:  # type: ignore[override]
        return tuple(map(self._limit, self.base.special_cases))

    def _limit(self, limit: Limit) -> Limit:
        law = _mirrored(limit.family)
        rival = carried_rival(limit, lambda data, params: (self._seen(data), self.turn(params)))
        return Limit(law, lambda **params: self.turn(limit.values(**law.turn(params))), rival)

    def turn(self, params: Params) -> Params:
        """Between this family's parameters and the base's, either way."""
        return {name: -value if name in self._places else value for name, value in params.items()}

    def _seen(self, data: Summary) -> Summary:
        return replace(viewed(data, -data.x, self.turn(data.known)), ended=1.0, unended=None)

    def to_working(self, **params: Value) -> Params:
        assert isinstance(self.working, Mirrored)
        return self.working.turn(self.base.to_working(**self.turn(params)))

    def from_working(self, **params: Value) -> Params:
        assert isinstance(self.working, Mirrored)
        return self.turn(self.base.from_working(**self.working.turn(params)))

    def ends(self, **params: Value) -> Interval:
        return _reflected(self.base.ends(**self.turn(params)))

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        return self.base.logpdf(-x, **self.turn(params))

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self.base.logsf(-x, **self.turn(params))

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self.base.logcdf(-x, **self.turn(params))

    def quantile(self, logp: Value, logq: Value, /, **params: Value) -> Value:
        return -self.base.quantile(logq, logp, **self.turn(params))

    def mean(self, **params: Value) -> Value:
        return -self.base.mean(**self.turn(params))

    def variance(self, **params: Value) -> Value:
        return self.base.variance(**self.turn(params))

    def draw(self, rng: np.random.Generator, count: Any, /, **params: Value) -> Any:
        return -self.base.draw(rng, count, **self.turn(params))

    def start(self, data: Summary) -> Params:
        return self.turn(self.base.start(self._seen(data)))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return self.base.may_have_other_peaks(self._seen(data), self.turn(params))

    def restarts(self, data: Summary) -> Iterator[Params]:
        return map(self.turn, self.base.restarts(self._seen(data)))

    def scan(self, data: Summary) -> tuple[str, Any] | None:
        found = self.base.scan(self._seen(data))
        return found and (found[0], self.turn({found[0]: np.asarray(found[1])})[found[0]])

    def degenerate(self, data: Summary, params: Params) -> str | None:
        clause = self.base.degenerate(self._seen(data), self.turn(params))
        return clause and f"{clause} (with the data's sign reversed)"

    def irregular(self, params: Params) -> Lane:
        return self.base.irregular(self.turn(params))

    def kink_information(self, **params: Value) -> Value:
        return self.base.kink_information(**self.turn(params))


@cache
def _mirrored(base: Family) -> Mirrored:
    return Mirrored(base)


def mirrored(family: Any) -> Family:
    """The family in which `-x` follows `family`, such as the smallest extreme value from `gumbel`."""
    base = on_a_line(family, "mirrored")
    if base.discrete:
        raise DataError(f"mirrored needs a continuous family, but {base.name} is discrete.")
    return base.base if isinstance(base, Mirrored) else _mirrored(base)
