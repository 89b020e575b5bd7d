"""The family that a user's declaration comes to."""

from __future__ import annotations

import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.graph import Value
from thetahat.calculus.special import log1mexp, softplus
from thetahat.calculus.special.numerical import numerical
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.families import numeric
from thetahat.families.custom.by_ends import ByEnds, linear_terms
from thetahat.families.custom.clumps import QUANTILES, is_clear_winner, worth_a_climb
from thetahat.families.custom.cumulants import exact_log_odds, exact_normaliser
from thetahat.families.custom.guess import Guesser, digest
from thetahat.families.custom.numerical_law import NumericalLaw
from thetahat.families.custom.written import Written, taking
from thetahat.families.domains import Interval, Parameter, real
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

# A constant typed to five digits passes; a peak cut off by its window does not.
_NORMALISED = 1e-4
_OUTWARDS = 2.0 ** np.concatenate([np.arange(-3, 6), [8, 12, 20, 40]])


@dataclass(frozen=True)
class Declaration:
    name: str
    parameters: tuple[Parameter, ...]
    logpdf: Callable[..., Any]
    support: Interval | Callable[..., Interval]
    discrete: bool
    normalized: bool
    logcdf: Callable[..., Any] | None
    logsf: Callable[..., Any] | None
    start: Any
    sample: Callable[..., Any] | None


def _typical(domain: Interval, shares: Floats) -> Floats:
    low, high = domain.low, domain.high
    if high - low < np.inf:
        values = low + (high - low) * shares
    else:
        values = low + 1 + 4 * shares if low > -np.inf else high - 1 - 4 * shares if high < np.inf else 4 * shares - 1
    return np.asarray(np.clip(np.round(values), np.ceil(low), np.floor(high)) if domain.whole else values)


class Declared(Family):
    """Its formulas are traced when first needed, so they may use names that are defined later."""

    reports_spikes = True

    def __init__(self, declaration: Declaration) -> None:
        self._declaration, self._successor = declaration, self
        self.name, self.parameters, self.discrete = declaration.name, declaration.parameters, declaration.discrete
        self.__doc__ = declaration.logpdf.__doc__
        self.dear_quantiles = not (self.discrete or declaration.logcdf or declaration.logsf)
        self._is_vetted = False

    def __reduce_ex__(self, protocol: Any) -> Any:
        # The decorator takes the function's name, so plain pickle cannot find the function by it.
        import cloudpickle

        return _unpickled, (cloudpickle.dumps(self._declaration),)

    # The user's formulas.

    def _interval_at(self, **params: Any) -> Interval:
        support = self._declaration.support
        ends = support if isinstance(support, Interval) else taking(support, self.names)(**params)
        if not isinstance(ends, Interval):
            raise DataError(f"The support= function of {self.name} must return a th.Interval, not {ends!r}.")
        return ends

    @cached_property
    def _probes(self) -> Floats:
        """Some ordinary values of x and of each parameter, a row for each."""
        shares = np.random.default_rng(0).uniform(0.1, 0.9, (1 + len(self.names), 6))
        values = [_typical(p.domain, row) for p, row in zip(self.parameters, shares[1:], strict=True)]
        with np.errstate(all="ignore"):
            supports = [self._interval_at(**self._named(column)) for column in np.transpose(values)]
        x = [_typical(ends, share) for ends, share in zip(supports, shares[0], strict=True)]
        return np.array([np.round(x) if self.discrete else x, *values])

    def _named(self, values: Any) -> Params:
        return dict(zip(self.names, values, strict=True))

    @cached_property
    def _formulas(self) -> dict[str, Written]:
        declared = self._declaration
        functions = {"logpdf": declared.logpdf, "logcdf": declared.logcdf, "logsf": declared.logsf}
        if not isinstance(declared.support, Interval):
            functions["low"] = lambda _, **params: self._interval_at(**params).low
            functions["high"] = lambda _, **params: self._interval_at(**params).high
        has_edges = any(p.domain.has_low or p.domain.has_high for p in self.parameters)
        meets_zero = not isinstance(declared.support, Interval) or bool(declared.support.holds(0.0))
        return {key: Written(f, self.names, self._probes, has_edges, meets_zero) for key, f in functions.items() if f}

    def _is_stale(self) -> bool:
        return any(
            formula.trace() is not formula.seen for formula in self._formulas.values() if formula.expr is not None
        )

    def current(self) -> Family:
        """This family, or a fresh one if a variable that its formulas read has changed since their trace."""
        if self._successor._is_stale():
            self._successor = Declared(self._declaration)
        return self._successor

    @property
    def derivatives(self) -> str:  # type: ignore[override]
        is_traced = self._formulas["logpdf"].expr is not None
        exact = is_traced if self._declaration.normalized else self._has_exact_integrals
        return "traced" if exact else "numerical"

    @cached_property
    def support(self) -> Interval:  # type: ignore[override]
        if isinstance(self._declaration.support, Interval):
            return self._declaration.support
        low, high = (
            expr.static if (expr := self._formulas[end].expr) is not None and expr.op is graph.NUMBER else far
            for end, far in (("low", -np.inf), ("high", np.inf))
        )
        return Interval(low, high, self._interval_at(**self._named(self._probes[1:, 0])).closed)

    def ends(self, **params: Any) -> Interval:
        if isinstance(self._declaration.support, Interval):
            return self.support
        values = self._listed(params)
        low, high = (
            expr.static if (expr := formula.expr) is not None and expr.op is graph.NUMBER else formula(0.0, *values)
            for formula in (self._formulas["low"], self._formulas["high"])
        )
        return Interval(low, high, self.support.closed)

    @cached_property
    def kinks(self) -> str | None:  # type: ignore[override]
        return None if self.discrete else self._formulas["logpdf"].kinked()

    @cached_property
    def _traced_ends(self) -> Interval:
        return self.ends(**{name: graph.variable(name) for name in self.names})

    @cached_property
    def working(self) -> ByEnds | None:  # type: ignore[override]
        return ByEnds.of(self, self._traced_ends)

    def to_working(self, **params: Any) -> Params:
        assert self.working
        return self.working.to_ends(params)

    def from_working(self, **params: Any) -> Params:
        assert self.working
        return self.working.from_ends(params)

    @cached_property
    def rough(self) -> bool:  # type: ignore[override]
        """Whether the maximum may lie on a wall that the usual search cannot follow."""
        terms = [linear_terms(end, self.names) for end in (self._traced_ends.low, self._traced_ends.high)]
        return not self.working and any(found is None or len(found) > 1 for found in terms)

    # What the user left out.

    @cached_property
    def _has_exact_integrals(self) -> bool:
        return self._formulas["logpdf"].joins_smoothly and isinstance(self._declaration.support, Interval)

    @cached_property
    def _log_normaliser(self) -> Callable[..., Value]:
        differenced = numerical(partial(self._each_law, NumericalLaw.log_total, 0.0))
        if not self._declaration.normalized and self._has_exact_integrals:
            return exact_normaliser(self._formulas["logpdf"], self._each_law, differenced)
        return differenced

    @cached_property
    def _tails(self) -> list[Callable[..., Value]]:
        """The log of the lower tail and of the upper, from the density alone."""
        if not self._has_exact_integrals:
            return [numerical(partial(self._each_law, tail)) for tail in (NumericalLaw.logcdf, NumericalLaw.logsf)]

        def slope_in_x(x: Value, *values: Value) -> Value:
            here = odds(x, *values)
            slope = np.exp(self.logpdf(x, **self._named(values)) + softplus(here) + softplus(-here))
            return 0.0 if self.discrete else np.where(abs(here) < np.inf, slope, 0.0)

        differenced = numerical(partial(self._each_law, NumericalLaw.log_odds))
        odds = exact_log_odds(self._formulas["logpdf"], self._each_law, differenced, slope_in_x)
        return [lambda *args: -softplus(-odds(*args)), lambda *args: -softplus(odds(*args))]

    def _law(self, law: list[float]) -> NumericalLaw:
        density, values = self._formulas["logpdf"], list(map(np.float64, law))
        ends = self.ends(**self._named(values))
        return NumericalLaw(lambda x: density(x, *values), ends, self.discrete, law, density.seams(*values))

    @np.errstate(all="ignore")
    def _each_law(
        self, compute: Callable[[NumericalLaw, Floats], Any], x: Any, *values: Any, lines: tuple[int, ...] = ()
    ) -> Any:
        """`compute(law, x)` once for each distinct law among arguments that broadcast. It may give several `lines`."""
        x, *columns = np.broadcast_arrays(x, *values)
        laws, result = np.reshape(columns, (len(values), -1)), np.full((*lines, x.size), np.nan)
        order = np.arange(x.size) if (laws == laws[:, :1]).all() else np.lexsort(laws)
        changes = np.flatnonzero((np.diff(laws[:, order]) != 0).any(0)) + 1
        for first, last in pairwise([0, *changes, x.size] if x.size else []):
            rows = order[first:last]
            law = laws[:, rows[0]].tolist()
            if all(
                p.domain.low <= v <= p.domain.high and abs(v) < np.inf
                for p, v in zip(self.parameters, law, strict=True)
            ):
                result[..., rows] = compute(self._law(law), x.ravel()[rows])
        return result.reshape(lines + x.shape)[()]

    def logpdf(self, x: Value, /, **params: Any) -> Value:
        values = self._listed(params)
        density = self._formulas["logpdf"](x, *values)
        return density if self._declaration.normalized else density - self._log_normaliser(*values)

    def _tail(self, side: int, x: Value, params: Params) -> Value:
        values = self._listed(params)
        own, other = (self._formulas.get(key) for key in ("logcdf", "logsf")[:: 1 - 2 * side])
        if own:
            return own(x, *values)
        return log1mexp(other(x, *values)) if other else self._tails[side](x, *values)

    def logcdf(self, x: Value, /, **params: Any) -> Value:
        return self._tail(0, x, params)

    def logsf(self, x: Value, /, **params: Any) -> Value:
        return self._tail(1, x, params)

    def _listed(self, params: Params) -> list[Any]:
        return [params[name] for name in self.names]

    def quantile(self, logp: Value, logq: Value, /, **params: Any) -> Value:
        if not (self._declaration.logcdf or self._declaration.logsf):
            found = self._each_law(NumericalLaw.quantile, np.subtract(logp, logq), *self._listed(params))
            if not (self.discrete and np.isnan(found).any()):
                return found
        return numeric.quantile(self, logp, logq, params)

    def mean(self, **params: Any) -> Value:
        return self._each_law(partial(NumericalLaw.moment, power=1), 0.0, *self._listed(params))

    def variance(self, **params: Any) -> Value:
        return self._each_law(partial(NumericalLaw.moment, power=2), self.mean(**params), *self._listed(params))

    def draw(self, rng: np.random.Generator, count: Any, /, **params: Any) -> Any:
        if (sampler := self._declaration.sample) is None:
            return self._draw_by_inversion(rng, count, params)
        others = [name for name in inspect.signature(sampler).parameters if name not in self.names]
        given = {name: rng if name in ("rng", "random_state", "generator") else count for name in others[:2]}
        return taking(sampler, self.names)(**given, **params)

    # Checks on the declaration.

    def _require_normalised(self, params: Params) -> None:
        law = [float(np.ravel(params[name])[0]) for name in self.names]
        total = self._log_normaliser(*law)
        if np.isnan(total) or total == -np.inf or abs(total) < _NORMALISED:
            return
        member = self._law(law)
        low, high = member.low, member.high
        # Beside an end other than 0 at which it is infinite, floats are too sparse to hold a density's mass.
        with np.errstate(all="ignore"):
            if total < 0 and any(end and self._formulas["logpdf"](end, *law) == np.inf for end in (low, high)):
                return
        at = ", ".join(f"{name} = {value:.6g}" for name, value in self._named(law).items())
        raise DataError(
            f"The {'probabilities of' if self.discrete else 'density of'} {self.name} must "
            f"{'sum' if self.discrete else 'integrate'} to 1, but over {self.ends(**self._named(law))} at {at} the "
            f"total is {np.exp(total):.6g}. Check that the function returns the log of the density and that support= "
            "is right. If a constant is missing, declare normalized=False."
        )

    def _require_normalisable(self, data: Summary) -> None:
        """Refuse a density whose integral is infinite at each of many guesses, unless it is finite at a probe."""
        guesses = [self._listed(guess) for guess in self._guesser_for(data).others()]
        if all(self._log_normaliser(*law) == np.inf for law in [*guesses, *self._probes[1:].T]):
            raise DataError(
                f"The density of {self.name} cannot be normalised: its total over {self.support} is infinite at every "
                "parameter value that was tried. Check that the function returns the log of the density, or give "
                "the window in which the data were seen as support=."
            )

    def _vet(self, rows: Floats, params: Params) -> None:
        """Check, the first time that there are data, what could not be checked without them."""
        formulas, law = self._formulas, [np.ravel(params[name])[0] for name in self.names]
        whole = formulas["logpdf"].direct(rows, *law)
        alone = [formulas["logpdf"].direct(rows[i : i + 1], *law)[0] for i in (0, len(rows) - 1)]
        if not np.allclose(alone, whole[[0, -1]], equal_nan=True):
            raise DataError(
                f"The density of {self.name} at one x depends on the other rows. For such a likelihood use th.maximize."
            )
        if not np.isfinite(whole).all():
            return
        if self._declaration.normalized:
            self._require_normalised(params)
        middle = rows[len(rows) // 2 :][:1]
        for side, key in enumerate(("logcdf", "logsf")):
            if key in formulas:
                given, found = np.exp([formulas[key](middle, *law)[0], self._tails[side](middle, *law)[0]])
                if not abs(given - found) < 10 * _NORMALISED and middle[0] < self._law(law).high:
                    raise DataError(
                        f"{key}= of {self.name} does not match its density: at x = {middle[0]:.6g} it gives a "
                        f"probability of {given:.6g}, and the density gives {found:.6g}."
                    )
        self._is_vetted = True

    # The search.

    @property
    def _may_spike(self) -> bool:
        """A component that can collapse on one row needs a location, a scale and something else beside it."""
        return not self.discrete and len(self.names) > 2

    def _score(self, rows: Floats, weights: Floats, trials: Sequence[Floats]) -> Floats:
        density, ends = self._formulas["logpdf"], self.ends(**self._named(trials))
        logs = np.where(ends.holds(rows), density(rows, *trials), -np.inf)
        if self._may_spike and self._declaration.normalized and len(rows) > 2:
            # A row earns nothing for a density far above what the gaps beside it bear out.
            most = np.log(2 * weights / np.gradient(rows, axis=0))
            # An infinite one is a normalising constant that has underflowed, and must not earn the most.
            logs = np.where(logs == np.inf, -np.inf, np.minimum(logs, most))
        scores = (logs * weights).sum(-2)
        if not self._declaration.normalized:
            # The trapezium rule, on the rows and a ladder beyond them, is good enough to choose a start.
            steps = _OUTWARDS[:, None] * np.where(rows[-1] > rows[0], rows[-1] - rows[0], 1.0)
            nodes = np.sort(np.concatenate([rows[0] - steps, rows, rows[1:] / 2 + rows[:-1] / 2, rows[-1] + steps]), 0)
            nodes = np.clip(np.round(nodes) if self.discrete else nodes, ends.low, ends.high)
            logs = density(nodes, *trials) + np.log(np.gradient(nodes, axis=-2))
            logs = np.where(logs < np.inf, logs, -np.inf)
            top = logs.max(-2)
            scores = scores - top - np.log(np.exp(logs - top[:, None]).sum(-2))
        return np.asarray(scores)

    def _suggested(self, data: Summary) -> Mapping[str, Any]:
        given = self._declaration.start
        if callable(given):
            parts = [given(x.copy()) for x in np.split(data.x, [] if data.offsets is None else data.offsets[1:-1])]
            if not all(isinstance(part, Mapping) for part in parts):
                raise DataError(f"The start= function of {self.name} must return a dict by parameter name.")
            given = {name: np.array([part[name] for part in parts], float) for name in parts[0]}
        for name in given or ():
            if name not in self.names:
                raise unknown_name(f"parameter of {self.name} in start=:", name, self.names)
        return given or {}

    def _guesser_for(self, data: Summary) -> Guesser:
        return Guesser(self._score, self.parameters, data, data.known)

    def start(self, data: Summary) -> Params:
        if self._is_stale():
            raise DataError(
                f"A variable that {self.name} reads has changed since this family was built from it. Declare it again."
            )
        held = {**self._suggested(data), **data.known}
        guesser = Guesser(self._score, self.parameters, data, held)
        guess = guesser.best()
        if not self._is_vetted:
            law = [np.ravel(value)[0] for value in self._listed(guess)]
            if not self._declaration.normalized and data.offsets is None and self._log_normaliser(*law) == np.inf:
                self._require_normalisable(data)
            self._vet(guesser.rows[:, 0], guess)
        if data.offsets is None or not self._shares:
            return guess
        return Guesser(self._score, self.parameters, data, held, rows=QUANTILES).moved_to_clumps(guess, data.count)

    @cached_property
    def _shares(self) -> list[int]:
        """The places of the parameters that may be a component's share."""
        return [i for i, p in enumerate(self.parameters) if self._may_spike and (p.domain.low, p.domain.high) == (0, 1)]

    def may_have_other_peaks(self, data: Summary, params: Params) -> Any:
        # A peak cut off by its window may be whole at the start, and not at the estimate.
        if self._declaration.normalized:
            self._require_normalised(params)
        if data.offsets is None and (self._shares or self._declaration.start is not None):
            return True
        if any(self.names[i] not in data.known for i in self._shares):
            return ~self._has_clear_components(data, params)
        return self._guesser_for(data).sees_several_peaks(params)

    def _has_clear_components(self, data: Summary, params: Params) -> Any:
        if not (shares := [i for i in self._shares if self.names[i] not in data.known]):
            return np.True_
        rows = digest(data, QUANTILES)[0]
        values = [np.broadcast_to(value, rows.shape[1]) for value in self._listed(params)]
        return np.all([is_clear_winner(self._formulas["logpdf"], rows, values, i, data.count) for i in shares], 0)

    @cached_property
    @np.errstate(all="ignore")
    def _angles(self) -> list[str]:
        """The parameters that may turn full circle without changing the density."""

        def density(turned: int, by: float) -> Any:
            x, *values = self._probes + by * (np.arange(len(self._probes)) == 1 + turned)[:, None]
            return np.array([self._formulas["logpdf"](x, *law) for law in np.transpose(values)])

        return [
            parameter.name
            for i, parameter in enumerate(self.parameters)
            if parameter.domain is real
            and np.allclose(density(i, 0.0), density(i, 2 * np.pi), rtol=1e-12)
            and not np.allclose(density(i, 0.0), density(i, 1.0))
        ]

    @cached_property
    def has_aliases(self) -> bool:
        return bool(self._angles)

    def canonical(self, params: Params) -> Params | None:
        first = self.support.low if np.isfinite(self.support.low) else -np.pi
        turns = {name: np.floor((params[name] - first) / (2 * np.pi)) for name in self._angles}
        if not any(np.any(count) for count in turns.values()):
            return None
        return params | {name: params[name] - 2 * np.pi * count for name, count in turns.items()}

    def degenerate(self, data: Summary, params: Params) -> str | None:
        """A spike: a peak of the density at a parameter's value that is far narrower than the gaps between rows."""
        values = self._listed(params)
        if not self._may_spike or not data.min < data.max:
            return None

        def is_narrower(place: float, width: float) -> bool:
            left, top, right = self._formulas["logpdf"](place + width * np.array([-1.0, 0.0, 1.0]), *values)
            return bool(top > left + 3 and top > right + 3)

        for name, value in zip(self.names, values, strict=True):
            if (
                not np.ndim(value)
                and data.min <= value <= data.max
                and is_narrower(value, 1e-6 * (data.max - data.min))
            ):
                gaps = np.unique(np.abs(data.x - value))
                if is_narrower(value, gaps[1] / 100):
                    return f"the density collapses on one value, at {name} = {value:.6g}"
        return self._broken_down(data, values)

    def _broken_down(self, data: Summary, values: list[Any]) -> str | None:
        """Once a peak has left its window, its normalising constant is all rounding error, which a climb exploits."""
        has_left = any(
            p.domain is real and not np.all((data.min <= value) & (value <= data.max))
            for p, value in zip(self.parameters, values, strict=True)
        )
        if not has_left or not self._declaration.normalized or any(map(np.ndim, values)):
            return None
        total = self._log_normaliser(*values)
        return f"the density's total grows to {np.exp(total):.4g} instead of staying 1" if total > _NORMALISED else None

    def restarts(self, data: Summary) -> Iterator[Params]:
        yield from self._guesser_for(data).others()
        if self._may_spike:
            # A narrow peak on a background holds too few rows to show among the usual few quantiles.
            guesser = Guesser(self._score, self.parameters, data, data.known, rows=QUANTILES)
            for clump in worth_a_climb(data, guesser.rows):
                yield from guesser.on_clump(clump)


@lru_cache(maxsize=32)
def _unpickled(declaration: bytes) -> Declared:
    """One family for one declaration, so that a worker traces it once however many tasks bring it."""
    return Declared(pickle.loads(declaration))
