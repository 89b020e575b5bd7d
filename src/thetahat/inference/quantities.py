"""What can be estimated from a fit: a user's function of the parameters, or a feature of the law."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.source import evaluator
from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.result import Result
from thetahat.families import tails
from thetahat.families.builtin.normal import standard_logpdf
from thetahat.families.family import Family, Params
from thetahat.families.mixture_law import Blend

_MOST_NEWTON_STEPS = 25


@dataclass(frozen=True)
class Quantity:
    label: str
    of_params: Callable[[Params], Any]
    """Its value, or array of values, at one set of the fit's parameters."""
    low: float = -math.inf
    high: float = math.inf
    """The range that it is known to lie in."""
    may_have_poles: bool = True
    jumps: "Jumps | None" = None
    of_lanes: Callable[[Params, Indices], Floats] | None = None
    """From arrays of parameters and of entries, to one entry at each set, where that is quicker than a loop."""


class Jumps(NamedTuple):
    """What sets a quantile of a discrete law, which moves in jumps and so has no slope."""

    shares: Any
    cdf: Callable[[Any], Quantity]


@dataclass(frozen=True)
class Feature(Quantity):
    """A property of the law, which does not depend on how the family names its parameters."""

    kind: str = "mean"
    """quantile, cdf, sf or mean."""
    at: Any = 0.0
    """The probabilities or the values that it is taken at."""


def feature_of(family: Family, kind: str, at: Any, params: Params) -> Any:
    """A feature at parameters that may be arrays."""
    if kind == "mean":
        return family.mean(**params)
    if kind == "quantile":
        return family.quantile(np.log(at), np.log1p(-at), **params)
    tail = tails.logcdf if kind == "cdf" else tails.logsf
    return np.exp(tail(family, np.floor(at) if family.discrete else at, params))


def has_no_quantile_formula(family: Family) -> bool:
    inherits = type(family).quantile is Family.quantile
    if inherits and family.working is not None:
        return has_no_quantile_formula(family.working)
    return not family.discrete and (inherits or isinstance(family, Blend))


def quantile_from(guess: Any, family: Family, shares: Floats, params: Params) -> Floats:
    """Quantiles by Newton's method on the normal scores, which from inside the bulk is much quicker than bisection."""
    shape, wanted = shares.shape, scipy.special.ndtri(shares).ravel()
    params = {name: np.broadcast_to(value, shape).ravel() for name, value in params.items()}
    x, steps, misses = np.full(len(wanted), guess), np.zeros(len(wanted)), np.full(len(wanted), np.inf)
    active = np.arange(len(wanted))
    for _ in range(_MOST_NEWTON_STEPS):
        trial, own = x[active] + steps[active], {name: value[active] for name, value in params.items()}
        score = scipy.special.ndtri_exp(tails.logcdf(family, trial, own))
        miss = wanted[active] - score
        step = miss * np.exp(standard_logpdf(score) - tails.logpdf(family, trial, own))
        closer = (abs(miss) < misses[active]) & np.isfinite(step)
        steps[active] = np.where(closer, step, steps[active] / 2)
        x[active[closer]], misses[active[closer]] = trial[closer], abs(miss[closer])
        # The step that is left squares the miss.
        if not len(active := active[misses[active] > 1e-7]):
            break
    x += steps
    if len(active):
        x[active] = feature_of(family, "quantile", shares.ravel()[active], {k: v[active] for k, v in params.items()})
    return x.reshape(shape)


@lru_cache(maxsize=64)
def _odds_slopes(family: Family, moving: tuple[str, ...]) -> tuple[list[tuple[int, ...]], Callable[..., Any]]:
    """The derivatives of the log odds of lying below x, in x and these parameters, from x and all the parameters."""
    x, params = graph.variable("x"), {name: graph.variable(f"p_{name}") for name in family.names}
    odds = graph.lift(family.logcdf(x, **params) - family.logsf(x, **params))
    found = partials(odds, [x, *(params[name] for name in moving)], 2)
    return list(found), evaluator([x, *params.values()], list(found.values()))


def quantiles_around(family: Family, shares: Floats, params: Params) -> Floats:
    """Quantiles at parameters that differ little along each line: the first exactly, the rest to second order."""
    lines = dict(zip(params, np.broadcast_arrays(*params.values()), strict=True))
    centre = {name: lines[name][:, :1] for name in family.names}
    changes = {name: change for name in family.names if (change := lines[name] - centre[name]).any()}
    x = feature_of(family, "quantile", shares, centre)
    indices, evaluate = _odds_slopes(family, tuple(changes))
    slopes = dict(zip(indices, evaluate(x, *centre.values()), strict=True))
    # The move in x keeps the odds the same.
    first = -sum(slopes[i,] * change for i, change in enumerate(changes.values(), 1)) / slopes[0,]
    moves = [first, *changes.values()]
    pairs = product(enumerate(moves), repeat=2)
    bend = sum(slopes[min(i, j), max(i, j)] * a * b for (i, a), (j, b) in pairs)
    return np.asarray(x + first - bend / (2 * slopes[0,]))


def law_of(result: Result) -> Result:
    """The fit whose family is the fitted law, which is the limit's where a limit wins."""
    law = result.limit or result
    if law.family is None:
        raise DataError("This fit is not of a family, so it has no distribution. Use fit.estimate(function).")
    return law


def feature(result: Result, kind: str, at: Any = 0.0) -> Feature:
    law = law_of(result)
    family = law.family
    assert family is not None
    if family.multivariate:
        raise DataError(f"{kind} is for laws of one number. For {family.name}, use fit.estimate(function).")
    if by_row := [name for name, value in law.params.items() if np.ndim(value)]:
        raise DataError(f"{by_row[0]} differs from row to row, so there is no one {kind}. Use fit.estimate(function).")
    at = np.array(as_numbers(at, f"the argument of {kind}"))[()]
    if kind == "quantile" and not np.all((at > 0) & (at < 1)):
        raise DataError("A quantile is taken at a probability above 0 and below 1, such as 0.1 for the B10 life.")
    if np.isnan(at).any():
        raise DataError(f"The argument of {kind} is NaN.")

    def of_params(params: Params) -> Any:
        params = {name: np.float64(v) if isinstance(v, float) else v for name, v in params.items()}
        return feature_of(family, kind, at, params)

    support = (result.family or family).support
    ends = (0.0, 1.0) if kind in ("cdf", "sf") else (float(support.low), float(support.high))
    jumps = Jumps(at, partial(feature, result, "cdf")) if kind == "quantile" and family.discrete else None
    return Feature(kind, of_params, *ends, may_have_poles=False, jumps=jumps, kind=kind, at=at)


def function_of(result: Result, function: Callable[..., Any]) -> Quantity:
    """A user's function, which names the parameters that it needs."""
    if not callable(function):
        example = next(iter(result.params))
        raise DataError(f"estimate takes a function of the parameters, such as lambda {example}: 1 / {example}.")
    arguments = inspect.signature(function).parameters.values()
    for argument in arguments:
        required = argument.default is argument.empty and argument.kind not in (
            argument.VAR_KEYWORD,
            argument.VAR_POSITIONAL,
        )
        if required and argument.name not in result.params:
            raise unknown_name("parameter", argument.name, result.params)
    takes_all = any(argument.kind is argument.VAR_KEYWORD for argument in arguments)
    names = [name for name in result.params if takes_all or any(a.name == name for a in arguments)]

    def of_params(params: Params) -> Any:
        given = ((name, params[name]) for name in names)
        return function(**{name: np.float64(v) if isinstance(v, float) else v for name, v in given})

    label = getattr(function, "__name__", "")
    return Quantity(label if label.isidentifier() else "estimate", of_params)
