"""Penalties and priors. They apply in the user's own parameters and units, with no Jacobian."""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.capture import trace
from thetahat.calculus.derive import partials
from thetahat.calculus.graph import Expr, TraceError
from thetahat.calculus.lanes import Formula
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError, unknown_name
from thetahat.families.domains import Interval
from thetahat.families.family import Params
from thetahat.likelihood.entries import free_entries
from thetahat.likelihood.function.call import Call
from thetahat.likelihood.function.checks import values_agree, wrong_slope
from thetahat.likelihood.function.differenced import Differenced
from thetahat.likelihood.function.objective import FunctionObjective, value_of, values_of
from thetahat.likelihood.function.traced import Traced, coordinate_symbols
from thetahat.likelihood.jets import jet_outputs
from thetahat.likelihood.surface import Point, Surface

AnySurface = TypeVar("AnySurface", bound=Surface)


@dataclass(frozen=True)
class Ridge:
    """Subtracts `strength` times the sum of the squares of the estimated parameters.

    It pulls them towards 0 in their own units, so it suits parameters of a like size. It gives
    separated logistic data, which have no maximum, a finite estimate.

    >>> fit = th.fit([1.0, 2.0, 3.0], "normal", fixed={"sigma": 1.0}, penalty=th.Ridge(0.5))
    >>> round(fit.params["mu"], 9)
    1.5
    """

    strength: float

    def __post_init__(self) -> None:
        if not (isinstance(self.strength, Real) and 0 <= self.strength < math.inf):
            raise DataError(f"The strength of a Ridge must be a number of at least 0, not {self.strength!r}.")


@dataclass(frozen=True)
class Firth:
    """Adds half the log determinant of the Fisher information (Firth 1993).

    In the canonical parameters of an exponential family this removes the bias of order 1/n, and it
    keeps estimates finite. The information is about the parameters as you name them, except that one
    whose range has a closed end, such as a probability, is taken on the logit or log scale.
    `maximize` knows no law for the data, so there the observed information stands in.

    >>> round(th.fit([0, 0, 0], "bernoulli", penalty=th.Firth()).params["p"], 6)
    0.125
    """


def checked_penalty(penalty: Any) -> Any:
    if not (penalty is None or isinstance(penalty, Ridge | Firth) or callable(penalty)) or isinstance(penalty, type):
        raise DataError(
            f"penalty= takes th.Ridge(strength), th.Firth() or a function of the parameters, not {penalty!r}."
        )
    return penalty


def checked_prior(prior: Any, names: Iterable[str]) -> dict[str, Any]:
    if prior is None:
        return {}
    if not isinstance(prior, Mapping):
        raise DataError("prior= takes a dict from parameter names to distributions, such as scipy.stats.beta(2, 2).")
    for name, law in prior.items():
        if name not in names:
            raise unknown_name("parameter in prior=:", name, names)
        if not (hasattr(law, "logpdf") or hasattr(law, "logpmf")) or hasattr(law, "freeze"):
            raise DataError(
                f"The prior of {name} must be a distribution with its parameters given, such as scipy.stats.norm(0, 1)."
            )
    return dict(prior)


def _log_density(law: Any) -> Any:
    kind = getattr(law, "dist", law)
    return law.logpdf if hasattr(kind, "logpdf") else law.logpmf


def within_prior(name: str, law: Any, allowed: Interval) -> Interval:
    """The part of `allowed` where a prior has any density."""
    if not hasattr(law, "support") or any(map(np.ndim, law.support())):
        return allowed
    low, high = map(float, law.support())
    if low <= allowed.low and allowed.high <= high:
        return allowed
    with np.errstate(all="ignore"):
        has_low = _log_density(law)(low) > -np.inf if low > allowed.low else allowed.has_low
        has_high = _log_density(law)(high) > -np.inf if high < allowed.high else allowed.has_high
    low, high = max(low, allowed.low), min(high, allowed.high)
    if not low < high:
        raise DataError(f"The prior of {name} gives no weight to {allowed}, where {name} must lie.")
    return Interval(low, high, ("neither", "right", "left", "both")[2 * has_low + has_high], allowed.whole)


class Penalised(FunctionObjective):
    """A log-likelihood with other terms added to it."""

    def __init__(self, loglik: Any, terms: list[Any]) -> None:
        self.parts = [loglik, *terms]
        self._own = [part for part in self.parts if isinstance(part, FunctionObjective)]
        self.derivatives = "numerical" if any(part.derivatives == "numerical" for part in self._own) else "traced"
        self.grain = sum(getattr(part, "grain", 0.0) for part in self.parts)

    def __call__(self, point: Point) -> Any:
        jet = np.sum([part(point) for part in self.parts], axis=0)
        self.roughness = max((part.roughness for part in self._own), default=0.0)
        return jet.tolist() if jet.ndim == 1 else jet

    def value(self, point: Point) -> float:
        return sum(value_of(part, point) for part in self.parts)

    def values(self, points: Floats) -> Floats:
        return np.asarray(sum(values_of(part, points) for part in self.parts))

    def subset(self, chosen: Indices) -> Penalised:
        loglik, *terms = (part.subset(chosen) for part in self.parts)
        return Penalised(loglik, terms)


def penalised(surface: AnySurface, penalty: Any, prior: Mapping[str, Any]) -> AnySurface:
    """A copy of the surface whose value is less the penalty and plus the log priors."""
    terms = [_prior_term(surface, prior)] if prior else []
    if isinstance(penalty, Firth):
        from thetahat.likelihood.firth import firth_term

        terms.append(firth_term(surface))
    elif isinstance(penalty, Ridge):
        terms.append(_Squares(surface, penalty.strength))
    elif penalty is not None:
        terms.append(_function_term(surface, penalty))
    if not terms or not surface.coordinates:
        return surface
    view = copy.copy(surface)
    view.objective = Penalised(surface.objective, terms)
    # What is known of the bare likelihood's shape no longer holds.
    for name in ("coarser", "is_saturated", "reason_for_no_maximum", "canonical"):
        setattr(view, name, getattr(Surface, name).__get__(view))
    view.advice = "Limit {names} with bounds= or fixed=, or use a stronger penalty or prior."
    return view


def cost_of(penalty: Any, prior: Mapping[str, Any], free: Iterable[str]) -> Callable[..., Any]:
    """A penalty other than Firth's, less the log priors, as one plain function of all the parameters."""

    def cost(**params: Any) -> Any:
        total = -sum(_log_density(law)(params[name]) for name, law in prior.items())
        if isinstance(penalty, Ridge):
            return total + sum(penalty.strength * params[name] ** 2 for name in free if penalty.strength)
        return total + penalty(**{name: params[name] for name in _taken_by(penalty, params)}) if penalty else total

    return cost


def differenced_term(surface: Surface, value: Callable[[Point], float], rounding: float = 2e-16) -> Differenced:
    whole = [coordinate.domain.whole for coordinate in surface.coordinates]
    return Differenced(value, surface.low, surface.high, whole, rounding=rounding, thrifty=False)


def _prior_term(surface: Surface, prior: Mapping[str, Any]) -> FunctionObjective:
    densities = {name: _log_density(law) for name, law in prior.items()}

    def log_prior(point: Point) -> float:
        params = surface.params(point)
        return float(sum(np.sum(density(params[name])) for name, density in densities.items()))

    return differenced_term(surface, log_prior)


def _traced_term(surface: Surface, function: Callable[..., Any]) -> Traced:
    size = len(surface.coordinates)
    meanings: dict[Expr, Expr] = {}

    def renamed(value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype == object:
            return np.fromiter(map(renamed, value.flat), object).reshape(value.shape)
        if type(value) is Expr:
            meanings[symbol := graph.variable(f"p{len(meanings)}")] = value
            return symbol
        return value

    params = surface.params(coordinate_symbols(size))
    record = trace(function, {name: renamed(value) for name, value in params.items()})
    return Traced.of(record, meanings, size, {}, "numpy")


class _Squares(FunctionObjective):
    """Minus a multiple of the sum of squares, one entry at a time so that many entries cost little."""

    derivatives = "traced"

    def __init__(self, surface: Surface, strength: float) -> None:
        symbols = coordinate_symbols(size := len(surface.coordinates))
        outputs = [graph.ZERO] * (1 + size + size * size)
        for entry in map(graph.lift, free_entries(surface, surface.params(symbols))):
            names = graph.symbols([entry])
            used = [i for i, symbol in enumerate(symbols) if symbol.static in names]
            jet = jet_outputs(partials(entry * entry, [symbols[i] for i in used], 2))
            places = [0, *(1 + i for i in used), *(1 + size + i * size + j for i in used for j in used)]
            for place, term in zip(places, jet, strict=True):
                outputs[place] += term
        self._formula, self._factor = Formula(symbols, outputs), -float(strength)

    def __call__(self, point: Point) -> list[float]:
        return [self._factor * number if self._factor else 0.0 for number in self._formula(*point)]

    def value(self, point: Point) -> float:
        return self(point)[0]


def _taken_by(function: Callable[..., Any], params: Params) -> list[str]:
    """The parameters that a penalty function names. It need not take them all."""
    signature = inspect.signature(function).parameters
    for name, slot in signature.items():
        if slot.kind is slot.VAR_KEYWORD:
            return list(params)
        if name not in params and slot.default is slot.empty:
            raise unknown_name("parameter in the penalty function:", name, params)
    return [name for name in params if name in signature]


def _function_term(surface: Surface, penalty: Callable[..., Any]) -> FunctionObjective:
    start = np.clip(surface.start(), surface.low, surface.high).tolist()
    names, call = _taken_by(penalty, surface.params(start)), Call(penalty, "penalty")

    def value(point: Point) -> float:
        params = surface.params(point)
        return -call({name: params[name] for name in names})

    at_start = value(start)
    try:
        traced = _traced_term(surface, lambda **params: -penalty(**{name: params[name] for name in names}))
    except TraceError:
        return differenced_term(surface, value)
    # The start is often 0, where a wrong trace can still look right, so try a point beside it too.
    beside = np.clip(np.add(start, 0.1), surface.low, surface.high).tolist()
    sound = values_agree(at_start, traced.value(start)) and values_agree(value(beside), traced.value(beside))
    sound = sound and wrong_slope(value, start, traced(start), surface.low, surface.high) is None
    return traced if sound else differenced_term(surface, value)
