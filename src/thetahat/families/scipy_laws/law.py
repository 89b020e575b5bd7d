"""The family of a SciPy distribution."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.lanes import Lane
from thetahat.errors import DataError
from thetahat.families import numeric
from thetahat.families.domains import Interval, Parameter, Units, integer, positive, real
from thetahat.families.family import Family, Limit, Params
from thetahat.families.scipy_laws.densities import TAILS
from thetahat.families.scipy_laws.limits import converted, limits_of, named_limits, part_limit
from thetahat.families.scipy_laws.standard import End, StandardLaw
from thetahat.families.scipy_laws.starts import ranked_starts, starts_between_values
from thetahat.families.scipy_laws.trapezoid import highest_trapezoid, is_covered
from thetahat.families.scipy_laws.twins import (
    BOUNDED,
    CORNER_SHAPES,
    CORNERS,
    CUSPS,
    DOMAINS,
    FARTHEST,
    ONE_PEAK,
    PARTS,
    SAME_FORMULAS,
    SCALING,
    SEARCHED,
    STEPPED,
    TWINS,
    TWO_RATES,
)
from thetahat.families.scipy_laws.working import ByRates, ByReach, Recast, Without, by_ends
from thetahat.families.shifted import closes_on_a_value, family_of
from thetahat.families.summary import Summary
from thetahat.families.wrapped import is_endless, moved_ends, viewed, widened


class ScipyLaw(Family):
    """Shapes, `loc` and `scale`. The search runs on a built-in twin where there is one."""

    def __init__(self, law: Any, domains: Mapping[str, Interval] = {}) -> None:
        """With `domains`, it is only the part of the family with these values of its shapes."""
        self.standard = standard = StandardLaw(law, domains or DOMAINS.get(law.name, {}))
        self._part, self._is_limit = domains, False
        self.name, self.discrete = law.name, standard.discrete
        self._key = law.name if standard.is_stock else ""
        self._twin = TWINS.get(self._key)
        self._ours = family_of(self._twin.recipe) if self._twin else None
        self._formulas = family_of(SAME_FORMULAS[self._key]) if self._key in SAME_FORMULAS else None
        self.period = self._ours.period if self._ours else None
        self.corner, self.corner_shapes = CORNERS.get(self._key), CORNER_SHAPES.get(self._key, ())
        self.kinks = "loc" if self.corner == 0 or (self._ours and self._ours.kinks == "loc") else None
        self.rough = self._key in STEPPED
        self.spikes = not (self.discrete or self._key in BOUNDED) and bool(
            standard.shapes or End.OPEN in standard.kinds
        )
        self.parameters = (*standard.shapes, *self._placing())
        if sum(shape.domain.whole for shape in standard.shapes) > 2:
            # The counts of an urn trade off against each other along ridges that no search of whole numbers follows.
            self._require_whole_shapes()
        if self._ours:
            self._follow(self._ours)
        elif not self.discrete:
            self._arrange(())

    def __reduce__(self) -> tuple[Any, ...]:
        # SciPy's own distributions are rebuilt by name, since a copy would not be recognised.
        return _rebuilt, (self._key or self.standard.law, self._part)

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

    def _arrange(self, held: tuple[str, ...]) -> None:
        """Choose the parameters to search over, and how far, when these are fixed or bounded."""
        searched = {} if self._part else SEARCHED.get(self._key, {})
        searched = searched | ({} if held else FARTHEST.get(self._key, {}))
        self.parameters = tuple(replace(p, search=searched.get(p.name)) for p in self.parameters)
        twice = SCALING.get(self._key)
        if self._is_limit and twice and not {"scale", twice[0]} & set(held):
            # Only the whole family need show that it has a ridge.
            self.working = Without(self, *twice)
        elif self._part and self.standard.has_mirrored_ends and "scale" in held and self.names[0] not in held:
            self.working = ByReach(self, held)
        elif self._key in TWO_RATES:
            self.working = ByRates(self)
        else:
            self.working = by_ends(self, (*held, *self._part))

    def _alike(self, held: tuple[str, ...] = (), is_limit: bool = True) -> Family:
        other = object.__new__(ScipyLaw)
        vars(other).update(vars(self), _is_limit=is_limit)
        if not self.discrete:
            other._arrange(held)
        return other

    def holding(self, fixed: tuple[str, ...], bounded: tuple[str, ...]) -> Family:
        return self if self._twin or not (fixed or bounded) else self._alike(fixed + bounded, self._is_limit)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:  # type: ignore[override]
        if self._key not in PARTS:
            return limits_of(self._alike, self.standard, self._twin)
        parts = (ScipyLaw(self.standard.law, part) for part in PARTS[self._key] if not self._part)
        limits = *(part_limit(part, part._part) for part in parts), *named_limits(self._key)
        return tuple(replace(limit, rival=self._may_be_beaten) for limit in limits)

    def _may_be_beaten(self, data: Summary, params: Params) -> bool:
        """The highest peak yields only to a limit that it all but is, with two corners or ends in one place."""
        return not self._starts_at_the_top(data) or np.diff([0, *self.shapes(params), 1]).min() < 1e-9

    def _starts_at_the_top(self, data: Summary) -> bool:
        return bool(self.corner_shapes) and data.complete and is_covered(data)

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
        if not all(np.all(domain.holds(fixed[name])) for name, domain in self._part.items() if name in fixed):
            raise DataError(f"The fixed values lie outside this part of {self.name}.")
        shapes = [np.atleast_1d(fixed[name]) for name in self.standard.names if name in fixed]
        if len(shapes) == len(self.standard.names) and not np.all(self.standard.law._argcheck(*shapes)):
            raise DataError(f"SciPy's {self.name} does not allow these values of its shapes together.")

    def to_working(self, **params: Value) -> Params:
        if isinstance(self.working, Recast):
            return self.working.anchored(params)
        assert self._twin
        assert self._ours
        ours = self._twin.ours(params)
        return self._ours.to_working(**ours) if self._ours.working else ours

    def from_working(self, **params: Value) -> Params:
        if isinstance(self.working, Recast):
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
        if type(z) is Expr and self.standard.has_moving_ends and self.standard.kinds == (End.STEP, End.STEP):
            # In a window this narrow, rounding would pass for a gain.
            inside = inside + np.where(ends.high - ends.low > 1e-7 * abs(ends.low), 0.0, np.nan)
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
        if self._key in TAILS:
            return numeric.quantile(self, logp, logq, params)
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
        return self._moment(self.standard.law.mean, params, lambda: numeric.moment(self, params, 1))

    def variance(self, **params: Value) -> Value:
        if self._twin and self._ours:
            return self._ours.variance(**self._twin.ours(params))
        return self._moment(self.standard.law.var, params, lambda: numeric.moment(self, params, 2, self.mean(**params)))

    def _moment(self, theirs: Callable[..., Value], params: Params, integral: Callable[[], Value]) -> Value:
        if self._key not in TAILS:
            return theirs(**params)
        # Where SciPy's tails give out, so do its moments.
        with suppress(OverflowError), np.errstate(all="ignore"):
            if not np.isnan(value := theirs(**params)).any():
                return value
        return integral()

    def draw(self, rng: np.random.Generator, count: Any, /, **params: Value) -> Any:
        if self._twin and self._ours:
            return self._ours.draw(rng, count, **self._twin.ours(params))
        if self._key in TAILS:
            return self._draw_by_inversion(rng, count, params)
        whole = {p.name: np.asarray(params[p.name]).astype(int) for p in self.parameters if p.domain.whole}
        return self.standard.law.rvs(**params | whole, size=count, random_state=rng)

    # The search.

    def _guesses(self, data: Summary) -> list[Params]:
        if self._starts_at_the_top(data):
            return [highest_trapezoid(data)]
        if (twice := SCALING.get(self._key)) and not {"scale", twice[0]} & data.known.keys():
            data = viewed(data, data.x, data.known | dict([twice]))
        return ranked_starts(self.standard, data)

    def start(self, data: Summary) -> Params:
        if data.offsets is None:
            return self._guesses(data)[0]
        each = [self._guesses(_group(data, i))[0] for i in range(len(data.offsets) - 1)]
        return {name: np.array([guess[name] for guess in each]) for name in self.names}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        if cusp := CUSPS.get(self._key):
            return params[cusp] < 1
        if self._starts_at_the_top(data) or (self.corner is not None and "loc" in data.known):
            return False
        if self._key in ONE_PEAK and data.complete and not data.known:
            return False
        # A search of whole values already ranges over them all.
        shaped = any(p.name not in data.known and not p.domain.whole for p in self.standard.shapes)
        return shaped or self.standard.has_hole

    def restarts(self, data: Summary) -> Iterator[Params]:
        if (cusp := CUSPS.get(self._key)) and not {cusp, "loc"} & data.known.keys():
            yield self.start(viewed(data, data.x, data.known | {cusp: 0.6}))
        if self.corner is not None and "loc" not in data.known and "scale" not in data.known:
            # One search already tries the corner all across the data.
            return
        if self.corner_shapes and np.ptp(data.x) > 0 and not self._starts_at_the_top(data):
            yield highest_trapezoid(data)
        free = [name for name in self.standard.names if name not in data.known]
        guesses = self._guesses(data)
        # A shape that has to make up for a known scale has more peaks.
        chosen, most = guesses[:1], len(free) + (5 if "scale" in data.known else 2)
        # First those whose every shape is new, since a near neighbour would climb the same peak.
        for same in (0, len(free) - 1):
            for guess in guesses[1 : 4 + 12 * len(free)]:
                differs = all(sum(guess[name] == other[name] for name in free) <= same for other in chosen)
                if differs and len(chosen) < most:
                    chosen.append(guess)
        yield from chosen[1:]
        if self.standard.has_hole and "loc" not in data.known:
            yield from starts_between_values(self.standard, data)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        ends, placed = self.ends(**params), not {"loc", "scale"} <= data.known.keys() and self._key not in PARTS
        for kind, end, sign, word in zip(
            self.standard.kinds, (ends.low, ends.high), (1, -1), ("smallest", "largest"), strict=True
        ):
            moves = placed and end != data.known.get("loc")
            if moves and kind is not End.STEP and np.isfinite(end) and closes_on_a_value(sign * data.x, sign * end):
                return f"the support closes on the {word} value"
        x, shapes, scale = data.ordered()[0], self.shapes(params), params.get("scale", 1.0)
        if self.standard.has_hole and data.complete and "loc" not in data.known and self._favours_a_pole(data, params):
            return "loc closes on a value, where the density becomes infinite"
        if self._has_pole_on_a_value(data, params):
            return "loc closes on the smallest value, where the density becomes infinite"
        if not (gaps := x[1:] - x[:-1]).all():
            gaps = np.diff(x := np.unique(x))
        nearest = np.minimum(np.concatenate([gaps[:1], gaps]), np.concatenate([gaps, gaps[-1:]]))
        inner = self.standard.ends(*shapes)
        z = np.minimum(np.maximum((x - params["loc"]) / scale, inner.low), inner.high)
        if len(x) > 1 and (self.standard.quick_logpdf(z, *shapes) + np.log(nearest / scale) > 15).any():
            return "the density grows without bound at one of the values"
        return None

    def _has_pole_on_a_value(self, data: Summary, params: Params) -> bool:
        """For a law that is cut off above a pole at `loc`, until the cut reaches it."""
        is_cut = self.standard.kinds[0] is End.STEP and self.standard.has_moving_ends and "loc" not in data.known
        is_close = is_cut and params["loc"] <= data.min and closes_on_a_value(data.x, params["loc"])
        return bool(is_close and self.standard.logpdf_at(0.0, *self.shapes(params)) == np.inf)

    def _favours_a_pole(self, data: Summary, params: Params) -> bool:
        """For a law whose hole closes at the Laplace law and beyond that is a pole, where it has no peaks.

        A peak well below the Laplace fit only has its hole in a chance gap, far from the middle.
        """
        if self.standard.logpdf_at(0.0, *self.shapes(params)) == np.inf:
            return True
        if data.known or not self.standard.is_stock:
            return False
        laplace = -1 - np.log(2 * data.replaced(abs(data.x - data.quantile(0.5))).mean())
        return bool(data.count * (laplace - data.replaced(self.logpdf(data.x, **params)).mean()) > 2)


adapted = cache(ScipyLaw)


def _rebuilt(law: Any, part: Mapping[str, Interval]) -> ScipyLaw:
    law = getattr(scipy.stats, law) if isinstance(law, str) else law
    return ScipyLaw(law, part) if part else adapted(law)


def _group(data: Summary, index: int) -> Summary:
    assert data.offsets is not None
    rows = slice(*data.offsets[index : index + 2])
    known = {name: value[index] if np.ndim(value) else value for name, value in data.known.items()}
    weights = None if data.weights is None else data.weights[rows]
    count = data.count[index] if np.ndim(data.count) else data.count
    return Summary(data.x[rows], weights, None, count, known=known, complete=data.complete)
