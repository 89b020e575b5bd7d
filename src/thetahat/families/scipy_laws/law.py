"""The family of a SciPy distribution."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus.graph import Expr, Value, variable
from thetahat.calculus.lanes import Lane
from thetahat.errors import DataError
from thetahat.families import numeric
from thetahat.families.domains import Interval, Parameter, Units, integer, positive, real
from thetahat.families.family import Family, Limit, Params
from thetahat.families.scipy_laws.limits import converted, limits_of
from thetahat.families.scipy_laws.standard import End, StandardLaw
from thetahat.families.scipy_laws.starts import ranked_starts, starts_between_values
from thetahat.families.scipy_laws.twins import CORNER_SHAPES, CORNERS, DOMAINS, SAME_FORMULAS, TWINS
from thetahat.families.shifted import closes_on_a_value, family_of
from thetahat.families.summary import Summary
from thetahat.families.wrapped import is_endless, moved_ends, viewed, widened

_FINITE = (End.STEP, End.OPEN)


class ScipyLaw(Family):
    """Shapes, `loc` and `scale`. The search runs on a built-in twin where there is one."""

    def __init__(self, law: Any) -> None:
        self.standard = standard = StandardLaw(law, DOMAINS.get(law.name, {}))
        self.name, self.discrete = law.name, standard.discrete
        self._key = law.name if standard.is_stock else ""
        self._twin = TWINS.get(self._key)
        self._ours = family_of(self._twin.recipe) if self._twin else None
        self._formulas = family_of(SAME_FORMULAS[self._key]) if self._key in SAME_FORMULAS else None
        self.period = self._ours.period if self._ours else None
        self.corner, self.corner_shapes = CORNERS.get(self._key), CORNER_SHAPES.get(self._key, ())
        self.kinks = "loc" if self.corner == 0 or (self._ours and self._ours.kinks == "loc") else None
        self.spikes = not self.discrete and bool(standard.shapes or End.OPEN in standard.kinds)
        self.parameters = (*standard.shapes, *self._placing())
        if sum(shape.domain.whole for shape in standard.shapes) > 2:
            # The counts of an urn trade off against each other along ridges that no search of whole numbers follows.
            self._require_whole_shapes()
        if self._ours:
            self._follow(self._ours)
        elif self.corner or (not self.discrete and self._needs_anchors()):
            self.working = _ByEnds(self)

    def _placing(self) -> tuple[Parameter, ...]:
        if self.discrete:
            self.assumed = {"loc": 0.0}
            return (Parameter("loc", integer),)
        if self.period:
            self.assumed = {"scale": 1.0}
            return Parameter("loc", real), Parameter("scale", positive)
        threshold = set(self.standard.kinds) == {End.OPEN, End.ENDLESS}
        return Parameter("loc", real, Units.LOCATION, threshold=threshold), Parameter("scale", positive, Units.SCALE)

    def _require_whole_shapes(self) -> None:
        """Have the user give them, unless one is all that is estimated."""
        self.parameters = tuple(
            replace(p, known=True) if p.domain.whole and p.name != "loc" else p for p in self.parameters
        )

    def _follow(self, ours: Family) -> None:
        """Take the twin as the working family, and with it what it declares about whole shapes."""
        if ours.constants:
            self._require_whole_shapes()
        whole = [sum(p.domain.whole for p in family.parameters) for family in (self, ours)]
        if whole[0] == whole[1]:
            self.working = ours.working or ours

    def _needs_anchors(self) -> bool:
        """Whether the support has an end that `loc` alone does not place."""
        ends = self.standard.ends(*map(variable, self.standard.names))
        pairs = zip((ends.low, ends.high), self.standard.kinds, strict=True)
        return any(kind in _FINITE and (type(end) is Expr or end != 0) for end, kind in pairs)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:  # type: ignore[override]
        return tuple(limits_of(self, self.standard, self._twin))

    @cached_property
    def special_cases(self) -> tuple[Limit, ...]:  # type: ignore[override]
        twin, ours = self._twin, self._ours
        return tuple(converted(twin, case) for case in ours.special_cases) if twin and ours else ()

    @cached_property
    def leading(self) -> str:
        if self.discrete:
            return next((p.name for p in self.parameters if not p.domain.whole), self.names[0])
        return "loc" if self.standard.kinds[0] is self.standard.kinds[1] or self.period else "scale"

    def check_fixed(self, fixed: Any) -> None:
        if self.period and np.any(fixed.get("scale", np.nan) != 1):
            raise DataError(f"{self.name} describes angles in radians, so its scale must stay at 1.")
        shapes = [np.atleast_1d(fixed[name]) for name in self.standard.names if name in fixed]
        if len(shapes) == len(self.standard.names) and not np.all(self.standard.law._argcheck(*shapes)):
            raise DataError(f"SciPy's {self.name} does not allow these values of its shapes together.")

    def to_working(self, **params: Value) -> Params:
        if isinstance(self.working, _ByEnds):
            return self.working.anchored(params)
        assert self._twin
        assert self._ours
        ours = self._twin.ours(params)
        return self._ours.to_working(**ours) if self._ours.working else ours

    def from_working(self, **params: Value) -> Params:
        if isinstance(self.working, _ByEnds):
            return self.working.placed(params)
        assert self._twin
        assert self._ours
        return self._twin.theirs(self._ours.from_working(**params) if self._ours.working else params)

    # The law.

    def shapes(self, params: Params) -> list[Value]:
        return [params[name] for name in self.standard.names]

    def ends(self, **params: Value) -> Interval:
        if self._twin and self._ours:
            ends = self._ours.ends(**self._twin.ours(params))
        else:
            ends = moved_ends(self.standard.ends(*self.shapes(params)), params["loc"], params.get("scale", 1.0))
        return ends if self.discrete else widened(ends, params["loc"])

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        if self._twin and self._ours:
            return self._ours.logpdf(x, **self._twin.ours(params))
        scale, shapes = params.get("scale", 1.0), self.shapes(params)
        z, ends = (x - params["loc"]) / scale, self.standard.ends(*shapes)
        inside = (self._formulas or self.standard).logpdf(z, *shapes) - np.log(scale)
        for end, sign in ((ends.low, 1), (ends.high, -1)):
            # A value on an end may be a rounding error beyond it.
            if not is_endless(end):
                inside = np.where(sign * (z - end) < -1e-10 * (1 + abs(z) + 1e-4 * abs(x / scale)), -np.inf, inside)
        return inside

    def _tail(self, upper: bool, x: Value, params: Params) -> Value:
        if self._twin and self._ours:
            return (self._ours.logsf if upper else self._ours.logcdf)(x, **self._twin.ours(params))
        z = (x - params["loc"]) / params.get("scale", 1.0)
        if self._formulas:
            return (self._formulas.logsf if upper else self._formulas.logcdf)(z, *self.shapes(params))
        return self.standard.logtail(upper, z, *self.shapes(params))

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._tail(False, x, params)

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._tail(True, x, params)

    def quantile(self, logp: Value, logq: Value, /, **params: Value) -> Value:
        if self._twin and self._ours:
            return self._ours.quantile(logp, logq, **self._twin.ours(params))
        law, shapes, left = self.standard, self.shapes(params), logp < logq
        lower = law.call(law.law._ppf, np.exp(logp), shapes, left & (logp > -np.inf))
        upper = law.call(law.law._isf, np.exp(logq), shapes, np.logical_not(left) & (logq > -np.inf))
        x = params["loc"] + params.get("scale", 1.0) * np.where(left, lower, upper)
        # At a large shape SciPy's inverse can overflow while its tails still hold.
        lost = ~np.isfinite(x) & np.isfinite(logp + logq)
        return np.where(lost, numeric.quantile(self, logp, logq, params), x)[()] if lost.any() else x

    def mean(self, **params: Value) -> Value:
        if self._twin and self._ours:
            return self._ours.mean(**self._twin.ours(params))
        return self.standard.law.mean(**params)

    def variance(self, **params: Value) -> Value:
        if self._twin and self._ours:
            return self._ours.variance(**self._twin.ours(params))
        return self.standard.law.var(**params)

    def draw(self, rng: np.random.Generator, count: Any, /, **params: Value) -> Any:
        if self._twin and self._ours:
            return self._ours.draw(rng, count, **self._twin.ours(params))
        whole = {p.name: np.asarray(params[p.name]).astype(int) for p in self.parameters if p.domain.whole}
        return self.standard.law.rvs(**params | whole, size=count, random_state=rng)

    # The search.

    def _guesses(self, data: Summary) -> list[Params]:
        return [{name: guess[name] for name in self.names} for guess in ranked_starts(self.standard, data)]

    def start(self, data: Summary) -> Params:
        if data.offsets is None:
            return self._guesses(data)[0]
        each = [self._guesses(_group(data, i))[0] for i in range(len(data.offsets) - 1)]
        return {name: np.array([guess[name] for guess in each]) for name in self.names}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        shaped = any(name not in data.known for name in self.standard.names)
        return shaped or self.standard.has_hole

    def restarts(self, data: Summary) -> Iterator[Params]:
        if self.corner is not None and "loc" not in data.known and "scale" not in data.known:
            # One search already tries the corner all across the data.
            return
        free = [name for name in self.standard.names if name not in data.known]
        guesses = self._guesses(data)
        chosen = guesses[:1]
        # First those whose every shape is new, since a near neighbour would climb the same peak.
        for same in (0, len(free) - 1):
            for guess in guesses[1 : 4 + 12 * len(free)]:
                differs = all(sum(guess[name] == other[name] for name in free) <= same for other in chosen)
                if differs and len(chosen) < 2 + len(free):
                    chosen.append(guess)
        yield from chosen[1:]
        if self.standard.has_hole and "loc" not in data.known:
            yield from starts_between_values(self.standard, data)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        ends, placed = self.ends(**params), not {"loc", "scale"} <= data.known.keys()
        for kind, end, sign, word in zip(
            self.standard.kinds, (ends.low, ends.high), (1, -1), ("smallest", "largest"), strict=True
        ):
            moves = placed and end != data.known.get("loc")
            if moves and kind is not End.STEP and np.isfinite(end) and closes_on_a_value(sign * data.x, sign * end):
                return f"the support closes on the {word} value"
        x = np.unique(data.x)
        nearest = np.minimum(np.diff(x, prepend=-np.inf), np.diff(x, append=np.inf))
        if len(x) > 1 and np.any(self.logpdf(x, **params) + np.log(nearest) > 15):
            return "the density grows without bound at one of the values"
        return None


def _group(data: Summary, index: int) -> Summary:
    assert data.offsets is not None
    rows = slice(*data.offsets[index : index + 2])
    known = {name: value[index] if np.ndim(value) else value for name, value in data.known.items()}
    weights = None if data.weights is None else data.weights[rows]
    count = data.count[index] if np.ndim(data.count) else data.count
    return Summary(data.x[rows], weights, None, count, known=known, complete=data.complete)


class _ByEnds(Family):
    """The same laws by the ends of their support, so that covering the data is a plain bound.

    A corner of the density is a parameter too, so that the search can rest it on a value.
    """

    def __init__(self, law: ScipyLaw) -> None:
        self._law, self.name, self.spikes = law, law.name, law.spikes
        kinds, ends = law.standard.kinds, law.standard.ends(*map(variable, law.standard.names))
        self._sides = {
            side: "loc" if type(end) is not Expr and end == 0 else ("low", "high")[side]
            for side, end in enumerate((ends.low, ends.high))
            if kinds[side] in _FINITE
        }
        anchors = [
            Parameter(name, real, Units.LOCATION, threshold=kinds[side] is End.OPEN)
            for side, name in self._sides.items()
        ]
        if law.corner:
            self.kinks = "mode"
            anchors.append(Parameter("mode", real, Units.LOCATION))
        shapes = [
            Parameter(f"{p.name}_at", real, Units.LOCATION) if p.name in law.corner_shapes else p
            for p in law.standard.shapes
        ]
        self.parameters = (*shapes, *anchors, *law.parameters[-1:] * (len(anchors) == 1))

    def anchored(self, params: Params) -> Params:
        ends = self._law.ends(**params)
        at = {name: (ends.low, ends.high)[side] for side, name in self._sides.items()}
        at |= {f"{name}_at": params["loc"] + params["scale"] * params[name] for name in self._law.corner_shapes}
        if self._law.corner:
            at["mode"] = params["loc"] + params["scale"] * self._law.corner
        return {name: params[name] if name in params else at[name] for name in self.names}

    def placed(self, params: Params) -> Params:
        params = params | {
            name: (params[f"{name}_at"] - params["loc"]) / (params["high"] - params["loc"])
            for name in self._law.corner_shapes
        }
        shapes = self._law.shapes(params)
        standard = self._law.standard.ends(*shapes)
        at = [(params[name], (standard.low, standard.high)[side]) for side, name in self._sides.items()]
        if self._law.corner:
            at.append((params["mode"], self._law.corner))
        scale = params["scale"] if len(at) == 1 else (at[1][0] - at[0][0]) / (at[1][1] - at[0][1])
        loc = params["loc"] if "loc" in params else at[0][0] - scale * at[0][1]
        return dict(zip(self._law.names, (*shapes, loc, scale), strict=True))

    def ends(self, **params: Value) -> Interval:
        at = {("low", "high")[side]: params[name] for side, name in self._sides.items()}
        return replace(self._law.ends(**self.placed(params)), **at)

    def logpdf(self, x: Value, /, **params: Value) -> Value:
        return self._law.logpdf(x, **self.placed(params))

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._law.logcdf(x, **self.placed(params))

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._law.logsf(x, **self.placed(params))

    def _seen(self, data: Summary) -> Summary:
        known = {name: value for name, value in data.known.items() if name in self._law.names}
        if not data.known.keys() <= known.keys():
            placed = self.placed(dict.fromkeys(self.names, np.float64("nan")) | data.known)
            known = {name: value for name, value in placed.items() if not np.isnan(value).any()}
        return viewed(data, data.x, known)

    def start(self, data: Summary) -> Params:
        return self.anchored(self._law.start(self._seen(data)))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return self._law.may_have_other_peaks(data, params)

    def restarts(self, data: Summary) -> Iterator[Params]:
        return map(self.anchored, self._law.restarts(self._seen(data)))

    def degenerate(self, data: Summary, params: Params) -> str | None:
        return self._law.degenerate(self._seen(data), self.placed(params))
