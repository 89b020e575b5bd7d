"""A SciPy distribution before its location and scale, read through the methods that subclasses define."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.special.numerical import numerical
from thetahat.errors import DataError
from thetahat.families.domains import Interval, Parameter, positive, real
from thetahat.families.wrapped import is_endless


class End(Enum):
    """What one end of the support is like, whatever the shapes."""

    ENDLESS = "endless"
    STEP = "the density there is finite and above 0, so the end may sit on a data value"
    OPEN = "the density there may be 0 or infinite"
    VARYING = "finite for some shapes only"


def _declared(info: Any) -> Parameter:
    (low, high), (has_low, has_high) = map(float, info.endpoints), info.inclusive
    closed = (("neither", "right"), ("left", "both"))[bool(has_low)][bool(has_high)]
    return Parameter(info.name, Interval(low, high, closed, bool(info.integrality)))


def trial_values(domain: Interval) -> list[float]:
    """A spread of values in a domain, the most ordinary first."""
    if is_endless(domain.low):
        values = [0.2, -0.2, 1.1, -1.1, 3.5, -3.5] if is_endless(domain.high) else [-1.7, -0.6, -4.0, -12.0]
        values = [value + (0.0 if is_endless(domain.high) else domain.high) for value in values]
    elif is_endless(domain.high):
        values = [domain.low + value for value in (1.7, 0.6, 4.0, 12.0, 0.2, 50.0)]
    else:
        values = [domain.low + (domain.high - domain.low) * share for share in (0.55, 0.25, 0.8, 0.07, 0.95)]
    return list(dict.fromkeys(np.ceil(values).tolist())) if domain.whole else values


class StandardLaw:
    def __init__(self, law: Any, domains: Mapping[str, Interval]) -> None:
        """`domains` replaces what SciPy declares, where the law holds more widely."""
        self.law, self.discrete = law, isinstance(law, scipy.stats.rv_discrete)
        self.names = tuple(name.strip() for name in (law.shapes or "").split(",") if name.strip())
        self.is_stock = getattr(scipy.stats, law.name, None) is law
        declared = [_declared(info) for info in law._shape_info()] if hasattr(law, "_shape_info") else None
        if declared is None:
            declared = [Parameter(name, self._probed_domain(name)) for name in self.names]
        if tuple(parameter.name for parameter in declared) != self.names:
            raise DataError(f"Cannot use {law.name} as a family: its shape is a list, not a number.")
        self.shapes = tuple(
            Parameter(p.name, domains[p.name]) if self.is_stock and p.name in domains else p for p in declared
        )
        self._moves = self._defines("_get_support")
        traced = partial(numerical, stacks=True)
        self._end = [traced(partial(self.end_at, side)) for side in (0, 1)]
        self._logpdf = traced(self.logpdf_at)
        self._logpdf_by_log = traced(lambda log, *shapes: self.logpdf_at(np.exp(log), *shapes))
        self._tails = [traced(partial(self._tail_at, upper)) for upper in (False, True)]

    def _defines(self, method: str) -> bool:
        base = scipy.stats.rv_discrete if self.discrete else scipy.stats.rv_continuous
        return getattr(type(self.law), method) is not getattr(base, method)

    def _probed_domain(self, name: str) -> Interval:
        negative = [np.array([-0.5 if other == name else 0.5]) for other in self.names]
        return real if np.all(self.law._argcheck(*negative)) else positive

    # On numbers.

    def call(self, method: Callable[..., Any], values: Any, shapes: Any, wanted: Any = True) -> Any:
        """`method(values, *shapes)` where the shapes are valid and `wanted` holds, and NaN elsewhere."""
        size = np.broadcast(values, *shapes).shape
        args = [np.full(size, arg, dtype=float).ravel() for arg in (values, *shapes)]
        result = np.full(args[0].shape, np.nan)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            valid = np.isfinite(sum(args)) & np.asarray(self.law._argcheck(*args[1:]), bool)
            if wanted is not True:
                valid &= np.broadcast_to(wanted, size).ravel()
            # Far from the data, a search tries shapes at which SciPy's own code gives up.
            with suppress(ArithmeticError, ValueError, RuntimeError):
                if valid.all():
                    result[:] = method(*args)
                elif valid.any():
                    result[valid] = method(*(arg[valid] for arg in args))
        return result.reshape(size)[()]

    def end_at(self, side: int, *shapes: Any) -> Any:
        if not self._moves:
            return np.float64((self.law.a, self.law.b)[side])
        return self.call(lambda _, *shapes: self.law._get_support(*shapes)[side], 0.0, shapes)

    def logpdf_at(self, z: Any, *shapes: Any) -> Any:
        """The density's formula, which just beyond a `STEP` carries on smoothly."""
        return self.call(self.law._logpmf if self.discrete else self.law._logpdf, z, shapes)

    def _tail_at(self, upper: bool, z: Any, *shapes: Any) -> Any:
        name = "sf" if upper else "cdf"
        plain = getattr(self.law, f"_{name}")
        method = getattr(self.law, f"_log{name}") if self._defines(f"_log{name}") else None
        low, high = self.end_at(0, *shapes), self.end_at(1, *shapes)
        below, above = z < low if self.discrete else z <= low, z >= high
        inside = self.call(method or (lambda *args: np.log(plain(*args))), z, shapes, ~(below | above))
        return np.where(below if upper else above, 0.0, np.where(below | above, -np.inf, inside))[()]

    def trials(self, choices: list[list[float]], most: int = 120) -> Any:
        """Valid combinations of these values of each shape, as columns. A long list is thinned."""
        table = np.array(list(product(*choices)), dtype=float).T.reshape(len(choices), -1 if choices else 1)
        if choices:
            with np.errstate(all="ignore"):
                table = table[:, np.broadcast_to(self.law._argcheck(*table), table.shape[1]) > 0]
        if table.shape[1] > most:
            table = table[:, np.sort(np.random.default_rng(0).choice(table.shape[1], most, False))]
        return table

    @cached_property
    def kinds(self) -> tuple[End, End]:
        trials = self.trials([trial_values(shape.domain)[:4] for shape in self.shapes])

        def kind(side: int) -> End:
            end = np.broadcast_to(self.end_at(side, *trials), trials.shape[1])
            if np.isinf(end).any():
                return End.ENDLESS if np.isinf(end).all() else End.VARYING
            if self.discrete:
                return End.STEP
            on, beside = (self.logpdf_at(end + (1 - 2 * side) * gap, *trials) for gap in (0.0, 1e-9))
            with np.errstate(invalid="ignore"):
                # Shapes at which SciPy's formula underflows tell nothing.
                level = (np.abs(on - beside) < 0.1 + 1e-6 * np.abs(beside))[np.isfinite(beside)]
                return End.STEP if len(level) and level.all() else End.OPEN

        return kind(0), kind(1)

    @cached_property
    def _fixed_ends(self) -> list[float | None]:
        trials = self.trials([trial_values(shape.domain)[:4] for shape in self.shapes])
        ends = (np.unique(self.end_at(side, *trials)) for side in (0, 1))
        return [float(end[0]) if len(end) == 1 else None for end in ends]

    @cached_property
    def has_hole(self) -> bool:
        """Whether the density may be 0 in the middle, so that `loc` has a peak between any two values."""
        trials = self.trials([trial_values(shape.domain)[:4] for shape in self.shapes])
        middle, left, right = (self.logpdf_at(z, *trials) for z in (0.0, -1e-3, 1e-3))
        endless = self.kinds == (End.ENDLESS, End.ENDLESS) and not self.discrete
        return endless and bool(np.any((middle == -np.inf) & np.isfinite(left + right)))

    # Traceable.

    def _steady(self, shapes: Any) -> list[Value]:
        """The shapes, with no slope taken in one that must be whole."""
        return [np.floor(v + 0.5) if p.domain.whole else v for p, v in zip(self.shapes, shapes, strict=True)]

    def ends(self, *shapes: Value) -> Interval:
        low, high = (
            self._end[side](*self._steady(shapes)) if end is None else end for side, end in enumerate(self._fixed_ends)
        )
        has_low, has_high = (kind is End.STEP for kind in self.kinds)
        return Interval(low, high, (("neither", "right"), ("left", "both"))[has_low][has_high])

    def logpdf(self, z: Value, *shapes: Value) -> Value:
        if self.kinds[0] is End.OPEN and self._fixed_ends[0] == 0:
            # In the logarithm one step suits every row, however near the end.
            return self._logpdf_by_log(np.log(z), *self._steady(shapes))
        return self._logpdf(np.floor(z) if self.discrete else z, *self._steady(shapes))

    def logtail(self, upper: bool, z: Value, *shapes: Value) -> Value:
        return self._tails[upper](np.floor(z) if self.discrete else z, *self._steady(shapes))
