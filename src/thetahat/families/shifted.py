"""A family with a threshold."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.lanes import Lane, larger, where
from thetahat.errors import DataError
from thetahat.families.builtin.uniform import UniformFromZero, uniform
from thetahat.families.domains import Interval, Parameter, Units, integer, real
from thetahat.families.family import Family, Limit, Params
from thetahat.families.mirrored import mirrored
from thetahat.families.registry import FAMILIES
from thetahat.families.shifted_far import FAR, Centred, Far
from thetahat.families.summary import Summary
from thetahat.families.wrapped import (
    carried_rival,
    guess,
    is_endless,
    moved_ends,
    on_a_line,
    refuse_clash,
    traced_ends,
    typical_values,
    viewed,
    widened,
    without,
)

inf = np.inf


def family_of(recipe: str) -> Family:
    """The family that a recipe such as "mirrored shifted gamma" names."""
    *makers, name = recipe.split()
    family = FAMILIES[name]
    for maker in reversed(makers):
        family = {"shifted": shifted, "mirrored": mirrored}[maker](family)
    return family


def _far_limit(far: Far) -> Limit:
    def values(**params: Value) -> Params:
        return {name: params.get(str(value), value) for name, value in far.values.items()} | {"loc": -inf}

    return Limit(family_of(far.limit), values, rival=True)


@np.errstate(all="ignore")
def _starts_with_a_step(base: Family) -> bool:
    """Whether the density at the lower end is finite and above 0, whatever the parameters."""
    trials = [typical_values(base, size) for size in (0.37, 2.9)]
    return base.ends(**trials[0]).has_low and all(
        np.isfinite(base.logpdf(np.float64(base.ends(**params).low), **params)) for params in trials
    )


def closes_on_a_value(x: Any, end: float) -> bool:
    """Whether the lower end of a support has all but reached the next value above it.

    At a true peak the gap is comparable with the distance on to the value after that.
    """
    slack = 8 * np.spacing(abs(end))
    first = x.min(where=x >= end - slack, initial=inf)
    step = x.min(where=x > first, initial=first + 1) - first
    return bool(first - end <= max(1e-8 * step, slack))


class Shifted(Family):
    """`x - loc` follows the base family."""

    def __init__(self, base: Family) -> None:
        self.base, self.name, self.discrete = base, f"shifted {base.name}", base.discrete
        self._ends = ends = traced_ends(base)
        self._open = not base.discrete and not is_endless(ends.low) and not _starts_with_a_step(base)
        self.parameters = (
            *base.parameters,
            Parameter(
                "loc",
                integer if base.discrete else real,
                Units.LOCATION if base.scales and not base.discrete else Units.NONE,
                threshold=self._open and is_endless(ends.high),
            ),
        )
        self.spikes = not base.discrete and (base.spikes or len(base.parameters) > 1)
        self.irregularity = base.irregularity
        self.assumed = base.assumed
        self._far = FAR[base.name] if base.name in FAR and FAMILIES[base.name] is base else None
        if self._far and self._far.params:
            self.working = Centred(self, self._far, family_of(self._far.limit))
        elif type(ends.low) is Expr and not self._open and not base.discrete:
            self.working = _FromOrigin(self)
        elif base.working and not base.working.shifts and "loc" not in base.working.names:
            self.working = _shifted(base.working)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shifted, (self.base,)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:  # type: ignore[override]
        inner = (limit for limit in self.base.limits if not limit.family.shifts and limit.beyond is None)
        return (*([_far_limit(self._far)] if self._far else []), *map(self._limit, inner))

    @cached_property
    def special_cases(self) -> tuple[Limit, ...]:  # type: ignore[override]
        return tuple(map(self._limit, self.base.special_cases))

    def _limit(self, limit: Limit) -> Limit:
        if isinstance(limit.family, UniformFromZero):
            # By its two ends, each of which can then rest on a value.
            return Limit(uniform, lambda low, high: limit.values(high=high - low) | {"loc": low})
        rival = carried_rival(limit, lambda data, own: (self._seen(data, own["loc"]), without(own, "loc")))
        return Limit(_shifted(limit.family), lambda loc, **own: limit.values(**own) | {"loc": loc}, rival)

    @cached_property
    def leading(self) -> str:
        return self.base.leading

    def to_working(self, loc: Value, **params: Value) -> Params:
        if isinstance(self.working, Centred):
            return self.working.own(loc, **params)
        if isinstance(self.working, _FromOrigin):
            return params | {"origin": loc + self.base.ends(**params).low}
        return self.base.to_working(**params) | {"loc": loc}

    def from_working(self, **params: Value) -> Params:
        if isinstance(self.working, Centred):
            return self.working.public(**params)
        if isinstance(self.working, _FromOrigin):
            inner = without(params, "origin")
            return inner | {"loc": params["origin"] - self.base.ends(**inner).low}
        return self.base.from_working(**without(params, "loc")) | {"loc": params["loc"]}

    def check_fixed(self, fixed: Mapping[str, Any]) -> None:
        self.base.check_fixed(without(fixed, "loc"))

    def ends(self, loc: Value, **params: Value) -> Interval:
        ends = moved_ends(self.base.ends(**params), loc)
        return ends if self.discrete else widened(ends, loc)

    def logpdf(self, x: Value, /, loc: Value, **params: Value) -> Value:
        return self.base.logpdf(x - loc, **params)

    def logcdf(self, x: Value, /, loc: Value, **params: Value) -> Value:
        return self.base.logcdf(x - loc, **params)

    def logsf(self, x: Value, /, loc: Value, **params: Value) -> Value:
        return self.base.logsf(x - loc, **params)

    def quantile(self, logp: Value, logq: Value, /, loc: Value, **params: Value) -> Value:
        return loc + self.base.quantile(logp, logq, **params)

    def mean(self, loc: Value, **params: Value) -> Value:
        return loc + self.base.mean(**params)

    def variance(self, loc: Value, **params: Value) -> Value:
        return self.base.variance(**params)

    def draw(self, rng: np.random.Generator, count: Any, /, loc: Value, **params: Value) -> Any:
        return loc + self.base.draw(rng, count, **params)

    def _seen(self, data: Summary, loc: Lane) -> Summary:
        x = data.x - data.by_row(loc)
        if not data.complete and self._open:
            # The stand-in for a censored row may lie below a threshold that the row allows.
            x = np.where(x > 0, x, data.by_row((data.max - loc) * 1e-3))
        return viewed(data, x, without(data.known, "loc"))

    def start_at(self, data: Summary, loc: Lane) -> Params:
        return guess(self.base, self._seen(data, loc)) | {"loc": loc}

    def _highest(self, data: Summary) -> Lane:
        """The threshold at which the support begins with the smallest value."""
        low = self._ends.low
        return data.min - (0.0 if type(low) is Expr or is_endless(low) else low)

    def start(self, data: Summary) -> Params:
        if "loc" in data.known:
            return self.start_at(data, data.known["loc"])
        highest = self._highest(data)
        if not (self._open or type(self._ends.low) is Expr):
            if not (data.complete or self.discrete):
                # A row that is censored below the smallest value needs room there.
                highest = highest - (data.max - data.min) / (data.count + 1)
            return self.start_at(data, highest)
        if not is_endless(self.base.support.high):
            return self.start_at(data, (highest + data.max - self.base.support.high) / 2)
        # The shorter the lower tail beside the body, the nearer the threshold is to the data.
        body = larger(data.quantile(0.5) - data.min, 1e-3 * (data.mean() - data.min))
        tail = larger(data.quantile(0.12) - data.min, 0.1 * body)
        return self.start_at(data, highest - where(body > 0, 1.5 * tail * (tail / body) ** 2, 1.0))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # With the scale known, a threshold near the data and one far below them can both be peaks.
        own = "loc" not in data.known and self._open and (data.count < 15) | bool(data.known)
        return own | (self.base.may_doubt and self._base_doubts(data, params))

    def _base_doubts(self, data: Summary, params: Params) -> Lane:
        return self.base.may_have_other_peaks(self._seen(data, params["loc"]), without(params, "loc"))

    def restarts(self, data: Summary) -> Iterator[Params]:
        loc = self.start(data)["loc"]
        for params in self.base.restarts(self._seen(data, loc)):
            yield params | {"loc": loc}
        if self._far and self._far.params and data.known and "loc" not in data.known:
            # A known value can put the threshold far below the data, where the peak is too narrow for a scan.
            yield self._far.matching(data.quantile(0.5), data.moments()[1], data.known)

    def scan(self, data: Summary) -> tuple[str, Any] | None:
        if "loc" in data.known or not self._open:
            return self.base.scan(self._seen(data, self.start(data)["loc"]))
        span = data.max - data.min
        step = data.x.min(where=data.x > data.min, initial=data.max) - data.min
        if not step > 0:
            return None
        count = int(np.clip(np.log(span / step) + 10, 10, 24))
        return "loc", self._highest(data) - np.geomspace(step * 1e-3, span * 20, count)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        inner = without(params, "loc")
        if "loc" not in data.known:
            if self._open and closes_on_a_value(data.x, self.ends(**params).low):
                return "loc closes on the smallest value, where the density becomes infinite"
            if not self._open and self._has_collapsed(data, params):
                return "loc sits on the smallest value and the density there grows without bound"
        return self.base.degenerate(self._seen(data, params["loc"]), inner) if self.base.spikes else None

    def _has_collapsed(self, data: Summary, params: Params) -> bool:
        step = data.x.min(where=data.x > data.min, initial=data.min + 1) - data.min
        height = self.logpdf(np.maximum(data.min, self.ends(**params).low), **params)
        return bool(height + np.log(step) > 20)

    def irregular(self, params: Params) -> Lane:
        return self.base.irregular(without(params, "loc"))


class _FromOrigin(Family):
    """For a base whose lower end moves: with `origin` for that end, covering the data is a plain bound."""

    def __init__(self, law: Shifted) -> None:
        self._law, self.name, self.spikes = law, law.name, law.spikes
        self.parameters = (*law.base.parameters, replace(law.parameters[-1], name="origin"))

    def _from_end(self, formula: Callable[..., Value], x: Value, params: Params) -> Value:
        inner = without(params, "origin")
        return formula(x - params["origin"] + self._law.base.ends(**inner).low, **inner)

    def ends(self, **params: Value) -> Interval:
        return replace(self._law.ends(**self._law.from_working(**params)), low=params["origin"])

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        return self._from_end(self._law.base.logpdf, x, params)

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._from_end(self._law.base.logcdf, x, params)

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._from_end(self._law.base.logsf, x, params)

    def start(self, data: Summary) -> Params:
        body = larger(data.quantile(0.5) - data.min, 1e-3 * (data.mean() - data.min))
        params = self._law.start_at(data, data.min - where(body > 0, 3 * body, 1.0))
        return without(params, "loc") | {"origin": data.min}

    def degenerate(self, data: Summary, params: Params) -> str | None:
        return self._law.degenerate(data, self._law.from_working(**params))


@cache
def _shifted(base: Family) -> Shifted:
    return Shifted(base)


def shifted(family: Any) -> Family:
    """The family with a threshold `loc` added: `x - loc` follows `family`.

    For the Weibull, gamma and lognormal the likelihood grows without bound as `loc` closes on the
    smallest value. The estimate is the peak away from that spike, if there is one.

    >>> th.fit([3.0, 4.0, 11.0], th.shifted("exponential")).params["loc"]
    3.0
    """
    base = on_a_line(family, "shifted")
    if base.shifts:
        raise DataError(f"{base.name} has a location already, so a shift could not be told apart from it.")
    refuse_clash(base, "loc", "shifted")
    return _shifted(base)
