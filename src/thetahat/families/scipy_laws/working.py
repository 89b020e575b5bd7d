"""SciPy's laws in parameters that suit the search."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from thetahat.calculus.graph import Expr, Value, variable
from thetahat.calculus.lanes import Lane
from thetahat.families.domains import Interval, Parameter, Units, location, positive, real
from thetahat.families.family import Family, Params
from thetahat.families.scipy_laws.standard import End
from thetahat.families.summary import Summary
from thetahat.families.wrapped import viewed, without

if TYPE_CHECKING:
    from thetahat.families.scipy_laws.law import ScipyLaw

_SIDES = ("low", "high")


class Recast(Family):
    """The laws of `law` in other parameters."""

    def __init__(self, law: ScipyLaw) -> None:
        self._law, self.name, self.spikes = law, law.name, law.spikes

    def anchored(self, params: Params) -> Params:
        """From SciPy's parameters to these."""
        raise NotImplementedError

    def placed(self, params: Params) -> Params:
        """The other way."""
        raise NotImplementedError

    def ends(self, **params: Value) -> Interval:
        return self._law.ends(**self.placed(params))

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        return self._law.logpdf(x, **self.placed(params))

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._law.logcdf(x, **self.placed(params))

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._law.logsf(x, **self.placed(params))

    def _seen(self, data: Summary) -> Summary:
        if data.known.keys() <= set(self._law.names):
            return data
        placed = self.placed(dict.fromkeys(self.names, np.float64("nan")) | data.known)
        return viewed(data, data.x, {name: value for name, value in placed.items() if not np.isnan(value).any()})

    def start(self, data: Summary) -> Params:
        return self.anchored(self._law.start(self._seen(data)))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return self._law.may_have_other_peaks(self._seen(data), self.placed(params))

    def restarts(self, data: Summary) -> Iterator[Params]:
        return map(self.anchored, self._law.restarts(self._seen(data)))

    def degenerate(self, data: Summary, params: Params) -> str | None:
        return self._law.degenerate(self._seen(data), self.placed(params))


class Without(Recast):
    """Without a shape that only does what `scale` does."""

    def __init__(self, law: ScipyLaw, name: str, value: float) -> None:
        super().__init__(law)
        self._given, self.parameters = {name: value}, tuple(p for p in law.parameters if p.name != name)

    def anchored(self, params: Params) -> Params:
        return {name: params[name] for name in self.names}

    def placed(self, params: Params) -> Params:
        return params | self._given


class ByRates(Recast):
    """For `abs(b) < a`: by the rates at which the two tails fall, so that this condition is a plain bound.

    A rate stops just short of 0, where the tail has become a power and the formula has no slope.
    """

    def __init__(self, law: ScipyLaw) -> None:
        super().__init__(law)
        names, searched = {"a": "left_rate", "b": "right_rate"}, Interval(1e-8, np.inf)
        self.parameters = tuple(
            Parameter(names[p.name], positive, search=searched) if p.name in names else p for p in law.parameters
        )

    def anchored(self, params: Params) -> Params:
        return without(params, "a", "b") | {
            "left_rate": params["a"] + params["b"],
            "right_rate": params["a"] - params["b"],
        }

    def placed(self, params: Params) -> Params:
        left, right = params["left_rate"], params["right_rate"]
        return without(params, "left_rate", "right_rate") | {"a": (left + right) / 2, "b": (left - right) / 2}


class ByReach(Recast):
    """For a support of `loc - scale / shape` to `loc + scale / shape`, when the scale is held: by its ends."""

    def __init__(self, law: ScipyLaw, held: Collection[str]) -> None:
        super().__init__(law)
        _, loc, scale = law.parameters
        self.parameters = location("low"), loc if "loc" in held else location("high"), scale

    def anchored(self, params: Params) -> Params:
        ends = self._law.ends(**params)
        return {name: (params | {"low": ends.low, "high": ends.high})[name] for name in self.names}

    def placed(self, params: Params) -> Params:
        loc, scale = params["loc"] if "loc" in params else (params["low"] + params["high"]) / 2, params["scale"]
        return dict(zip(self._law.names, (scale / (loc - params["low"]), loc, scale), strict=True))

    def ends(self, **params: Value) -> Interval:
        return Interval(params["low"], params["high"] if "high" in params else 2 * params["loc"] - params["low"])


def _marks(law: ScipyLaw, shapes: list[Value]) -> dict[str, Value]:
    """The finite ends and the corners of the standard density."""
    ends = law.standard.ends(*shapes)
    sides = zip(_SIDES, (ends.low, ends.high), law.standard.kinds, strict=True)
    marks = {name: end for name, end, kind in sides if kind in (End.STEP, End.OPEN)}
    marks |= {f"{name}_at": shapes[law.standard.names.index(name)] for name in law.corner_shapes}
    return marks | ({"mode": law.corner} if law.corner else {})


def by_ends(law: ScipyLaw, held: Collection[str]) -> ByEnds | None:
    """The working family in which each end or corner stands in for a parameter that is not held, if any can."""
    symbols = [variable(name) for name in law.standard.names]
    marks = _marks(law, list(symbols))
    if set(law.corner_shapes) & set(held) and End.STEP not in law.standard.kinds:
        # There are too few parameters for all, and a corner needs its own more than an end with no step does.
        marks = {name: place for name, place in marks.items() if name not in _SIDES}
    at_loc = [name for name, place in marks.items() if type(place) is not Expr and place == 0]
    pivots = dict.fromkeys(at_loc, "loc")
    for name, place in marks.items():
        own = [p.name for p, s in zip(law.standard.shapes, symbols, strict=True) if s is place and not p.domain.whole]
        choices = (pivot for pivot in ("loc", *own, "scale") if pivot not in held and pivot not in pivots.values())
        if name not in pivots and (pivot := next(choices, None)):
            pivots[name] = pivot
    return ByEnds(law, pivots, at_loc) if len(pivots) > len(at_loc) else None


class ByEnds(Recast):
    """By the ends of the support, so that covering the data is a plain bound.

    A corner of the density is a parameter too, so that the search can rest it on a value.
    """

    def __init__(self, law: ScipyLaw, pivots: dict[str, str], at_loc: list[str]) -> None:
        """`pivots` gives the parameter that each mark stands in for. A mark at `loc` is `loc` itself."""
        super().__init__(law)
        self._names = {mark: "loc" if mark in at_loc else mark for mark in pivots}
        self._pivots = {pivot: mark for mark, pivot in pivots.items() if mark not in at_loc}
        self.kinks = "mode" if "mode" in pivots else None
        kinds = dict(zip(_SIDES, law.standard.kinds, strict=True))
        # An end with no parameter of its own moves with the other. If it may rest on a value, that needs a box.
        boxed = any(kind is End.STEP and side not in pivots for side, kind in kinds.items())
        anchors = {
            pivot: Parameter(
                self._names[mark], real, Units.LOCATION, threshold=kinds.get(mark) is End.OPEN and not boxed
            )
            for mark, pivot in pivots.items()
        }
        self.parameters = tuple(anchors.get(p.name, p) for p in law.parameters)

    def anchored(self, params: Params) -> Params:
        marks, ends = _marks(self._law, self._law.shapes(params)), self._law.ends(**params)
        at = {name: params["loc"] + params["scale"] * place for name, place in marks.items()}
        at |= {"low": ends.low, "high": ends.high}
        return {name: params[name] if name in params else at[name] for name in self.names}

    def placed(self, params: Params) -> Params:
        law, pivots = self._law, self._pivots
        marks = _marks(law, [params.get(name, np.nan) for name in law.standard.names])
        base, offset = (params[pivots["loc"]], marks[pivots["loc"]]) if "loc" in pivots else (params["loc"], 0.0)
        mark = pivots.get("scale")
        scale = (params[mark] - base) / (marks[mark] - offset) if mark else params["scale"]
        shapes = {
            name: offset + (params[pivots[name]] - base) / scale if name in pivots else params[name]
            for name in law.standard.names
        }
        return shapes | {"loc": base - scale * offset if "loc" in pivots else base, "scale": scale}

    def ends(self, **params: Value) -> Interval:
        at = {mark: params[name] for mark, name in self._names.items() if mark in _SIDES}
        if "low" in at and "high" not in at and "loc" in params and self._law.standard.has_mirrored_ends:
            at["high"] = 2 * params["loc"] - at["low"]
        return replace(super().ends(**params), **at)

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        # No box keeps a shape that a mark stands in for within its domain.
        placed, shapes = self.placed(params), (p for p in self._law.standard.shapes if p.name in self._pivots)
        return self._law.logpdf(x, **placed) + sum(
            np.where(p.domain.holds(placed[p.name]), 0.0, np.nan) for p in shapes
        )
