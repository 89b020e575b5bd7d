"""A SciPy distribution before its location and scale, read through the methods that subclasses define."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from enum import Enum
from functools import cached_property, partial, reduce
from itertools import product
from operator import and_
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Expr, TraceError, Value, number, variable
from thetahat.calculus.special.numerical import numerical
from thetahat.errors import DataError
from thetahat.families.custom.written import Written
from thetahat.families.domains import Interval, Parameter, positive, real
from thetahat.families.scipy_laws.densities import DENSITIES, ENDS, ON_NUMBERS, TAILS
from thetahat.families.wrapped import closedness, is_endless


class End(Enum):
    """What one end of the support is like, whatever the shapes."""

    ENDLESS = "endless"
    STEP = "the density there is finite and above 0, so the end may sit on a data value"
    OPEN = "the density there may be 0 or infinite"
    VARYING = "finite for some shapes only"


@contextmanager
def _quietly() -> Iterator[None]:
    """Far from the data, a search tries shapes at which SciPy's own code warns or gives up."""
    with (
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
        suppress(ArithmeticError, ValueError, RuntimeError),
    ):
        yield


def _declared(info: Any) -> Parameter:
    low, high = map(float, info.endpoints)
    return Parameter(info.name, Interval(low, high, closedness(*info.inclusive), bool(info.integrality)))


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
        if self.is_stock and self.discrete and domains:
            self.law = copy(law)
            self.law._argcheck = lambda *v: reduce(
                and_, (p.domain.holds(x) for p, x in zip(self.shapes, v, strict=True))
            )
        self._density = law._logpmf if self.discrete else law._logpdf
        if self.is_stock and law.name in ON_NUMBERS:
            self._density = DENSITIES[law.name]
        self.has_moving_ends = self._defines("_get_support")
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
        with _quietly():
            valid = np.isfinite(args[0]) & self._are_valid(args[1:]) & np.broadcast_to(wanted, size).ravel()
            if valid.all():
                result[:] = method(*args)
            elif valid.any():
                result[valid] = method(*(arg[valid] for arg in args))
        return result.reshape(size)[()]

    def _are_valid(self, shapes: Any) -> Any:
        return np.isfinite(sum(shapes)) & np.asarray(self.law._argcheck(*shapes), bool)

    def _logpdf_by_broadcasting(self, z: Any, shapes: Any) -> Any:
        """The density with its constant, often the dearest part, worked out once. None if that cannot be done."""
        columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(shape, float)) for shape in shapes))
        with _quietly(), suppress(IndexError, TypeError):
            if np.all(self._are_valid(columns)):
                logs = np.where(np.isfinite(z), self._density(np.atleast_1d(z), *columns), np.nan)
                return logs.reshape(np.broadcast(z, *shapes).shape)[()]
        return None

    @cached_property
    def _broadcasts(self) -> bool:
        """Whether SciPy's density gives the same for a column of shapes with a row of values."""
        if not (self.is_stock and self.names):
            return False
        z, shapes = self._probes[0], self._probes[1:, :, None]
        logs = self._logpdf_by_broadcasting(z, shapes)
        return logs is not None and np.allclose(logs, self.call(self._density, z, shapes), 1e-12, equal_nan=True)

    def end_at(self, side: int, *shapes: Any) -> Any:
        if not self.has_moving_ends:
            return np.float64((self.law.a, self.law.b)[side])
        return self.call(lambda _, *shapes: self.law._get_support(*shapes)[side], 0.0, shapes)

    def logpdf_at(self, z: Any, *shapes: Any) -> Any:
        """The density's formula, which just beyond a `STEP` carries on smoothly."""
        logs = self._logpdf_by_broadcasting(z, shapes) if self._broadcasts else None
        return self.call(self._density, z, shapes) if logs is None else logs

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
    def _ordinary(self) -> Any:
        return self.trials([trial_values(shape.domain)[:4] for shape in self.shapes])

    @cached_property
    def kinds(self) -> tuple[End, End]:
        trials = self._ordinary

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
        ends = (np.unique(self.end_at(side, *self._ordinary)) for side in (0, 1))
        return [float(end[0]) if len(end) == 1 else None for end in ends]

    def has_pole(self, side: int, shapes: Any) -> Any:
        """Whether the density grows without bound at one end."""
        end = self.end_at(side, *shapes)
        near, far = (self.logpdf_at(end + (1 - 2 * side) * gap, *shapes) for gap in (1e-9, 1e-7))
        return near > far + 0.01

    @cached_property
    def has_mirrored_ends(self) -> bool:
        return bool(np.all(self.end_at(0, *self._ordinary) == -self.end_at(1, *self._ordinary)))

    @cached_property
    def has_hole(self) -> bool:
        """Whether the density may be 0 in the middle, so that `loc` has a peak between any two values."""
        middle, left, right = (self.logpdf_at(z, *self._ordinary) for z in (0.0, -1e-3, 1e-3))
        endless = self.kinds == (End.ENDLESS, End.ENDLESS) and not self.discrete
        return endless and bool(np.any((middle == -np.inf) & np.isfinite(left + right)))

    @cached_property
    def _probes(self) -> Any:
        """A few values inside the support as a row, and under them a row for each shape."""
        shapes = self.trials([trial_values(shape.domain)[:3] for shape in self.shapes], 4)
        low, high = (np.broadcast_to(self.end_at(side, *shapes), shapes.shape[1]) for side in (0, 1))
        with np.errstate(invalid="ignore"):
            z = np.where(np.isfinite(high - low), 0.6 * low + 0.4 * high, np.clip(0.3, low + 1.3, high - 1.3))
        return np.array([np.floor(z) if self.discrete else z, *shapes])

    def settles(self, name: str, values: Sequence[float]) -> bool:
        """Whether the density is the same at these values of one shape, whatever the others."""
        z, *shapes = self._probes
        density = self._formula or self.logpdf_at
        with _quietly():
            logs = [density(z, *(dict(zip(self.names, shapes, strict=True)) | {name: v}).values()) for v in values]
            return bool(np.ptp(logs, axis=0).max() < 1e-6)
        return False

    # Traceable.

    @cached_property
    def _formula(self) -> Callable[..., Value] | None:
        """The density with exact derivatives, which are many times cheaper than differences, if it can be had."""
        if not self.is_stock:
            return None
        if self.law.name in DENSITIES:
            return DENSITIES[self.law.name]
        written = Written(lambda z, **shapes: self._density(z, *shapes.values()), self.names, self._probes, False, True)
        return None if written.expr is None else written

    def quick_logpdf(self, z: Any, *shapes: Any) -> Any:
        """On numbers, without SciPy's checks where there is a formula."""
        return (self._formula or self.logpdf_at)(z, *map(np.float64, shapes))

    def _allows(self, *shapes: Value) -> Any:
        """SciPy's condition on the shapes together, or None if it cannot be traced."""
        choices = [trial_values(shape.domain) for shape in self.shapes]
        if self.trials(choices, most=10_000).shape[1] == np.prod([len(values) for values in choices]):
            return True
        try:
            return self.law._argcheck(*shapes)
        except (TypeError, TraceError):
            return None

    def _steady(self, shapes: Any) -> list[Value]:
        """The shapes, with no slope taken in one that must be whole or has only one value."""
        domains = (p.domain for p in self.shapes)
        return [
            np.float64(d.low) if d.low == d.high else np.floor(v + 0.5) if d.whole else v
            for d, v in zip(domains, shapes, strict=True)
        ]

    @cached_property
    def _has_plain_ends(self) -> bool:
        """Whether SciPy works the ends out by arithmetic, which serves numbers and the tracer alike."""
        with suppress(TypeError, ValueError, AttributeError, TraceError):
            return self.is_stock and bool([*map(number, self.law._get_support(*map(variable, self.names)))])
        return False

    def _moving_end(self, side: int, shapes: list[Value]) -> Value:
        own = ENDS.get(self.law.name) if self.is_stock else None
        if own or self._has_plain_ends:
            return (own or self.law._get_support)(*(v if type(v) is Expr else np.float64(1) * v for v in shapes))[side]
        return self._end[side](*shapes)

    def ends(self, *shapes: Value) -> Interval:
        low, high = (
            self._moving_end(side, self._steady(shapes)) if end is None else end
            for side, end in enumerate(self._fixed_ends)
        )
        return Interval(low, high, closedness(*(kind is End.STEP for kind in self.kinds)))

    def logpdf(self, z: Value, *shapes: Value) -> Value:
        is_traced = any(type(arg) is Expr for arg in (z, *shapes))
        if is_traced and self._formula and (allowed := self._allows(*shapes)) is not None:
            return np.where(allowed, self._formula(np.floor(z) if self.discrete else z, *self._steady(shapes)), np.nan)
        if self.kinds[0] is End.OPEN and self._fixed_ends[0] == 0:
            # In the logarithm one step suits every row, however near the end.
            return self._logpdf_by_log(np.log(z), *self._steady(shapes))
        return self._logpdf(np.floor(z) if self.discrete else z, *self._steady(shapes))

    def logtail(self, upper: bool, z: Value, *shapes: Value) -> Value:
        if self.is_stock and self.law.name in TAILS:
            return TAILS[self.law.name](upper, z, *shapes)
        return self._tails[upper](np.floor(z) if self.discrete else z, *self._steady(shapes))
