"""The laws that SciPy's distributions tend to at the edges of their parameters."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.families.family import Family, Limit, Params
from thetahat.families.registry import as_family
from thetahat.families.scipy_laws.standard import StandardLaw
from thetahat.families.scipy_laws.twins import Twin
from thetahat.families.shifted import family_of
from thetahat.families.wrapped import HeldLimit, carried_rival

inf = np.inf


def _normal(**values: float) -> tuple[str, Callable[..., Params]]:
    return "normal", lambda mu, sigma: {"loc": mu, "scale": sigma} | values


def _exponential(recipe: str, **values: float) -> tuple[str, Callable[..., Params]]:
    return f"{recipe} exponential", lambda rate, loc: {"loc": loc, "scale": 1 / rate} | values


def _uniform(**values: float) -> tuple[str, Callable[..., Params]]:
    return "uniform", lambda low, high: {"loc": low, "scale": high - low} | values


_LIMITS: dict[str, list[tuple[str, Callable[..., Params]]]] = {
    "beta": [
        ("shifted gamma", lambda shape, scale, loc: {"a": shape, "b": inf, "loc": loc, "scale": inf}),
        (
            "mirrored shifted gamma",
            lambda shape, scale, loc: {"a": inf, "b": shape, "loc": -inf, "scale": inf},
        ),
    ],
    "betaprime": [
        ("shifted gamma", lambda shape, scale, loc: {"a": shape, "b": inf, "loc": loc, "scale": inf}),
        ("shifted inverse_gamma", lambda shape, scale, loc: {"a": inf, "b": shape, "loc": loc, "scale": 0.0}),
    ],
    "f": [
        (
            "shifted gamma",
            lambda shape, scale, loc: {"dfn": 2 * shape, "dfd": inf, "loc": loc, "scale": shape * scale},
        ),
        (
            "shifted inverse_gamma",
            lambda shape, scale, loc: {"dfn": inf, "dfd": 2 * shape, "loc": loc, "scale": scale / shape},
        ),
    ],
    "geninvgauss": [
        ("shifted gamma", lambda shape, scale, loc: {"p": shape, "b": 0.0, "loc": loc, "scale": 0.0}),
        ("shifted inverse_gamma", lambda shape, scale, loc: {"p": -shape, "b": 0.0, "loc": loc, "scale": inf}),
    ],
    "betanbinom": [
        ("shifted negative_binomial", lambda mean, size, loc: {"n": size, "a": inf, "b": inf, "loc": loc}),
    ],
    "burr": [
        ("shifted frechet", lambda shape, scale, loc: {"c": shape, "d": inf, "loc": loc, "scale": 0.0}),
        ("scipy genlogistic", lambda c, loc, scale: {"c": inf, "d": c, "loc": -inf, "scale": inf}),
    ],
    "mielke": [
        ("shifted frechet", lambda shape, scale, loc: {"k": inf, "s": shape, "loc": loc, "scale": 0.0}),
        ("scipy genlogistic", lambda c, loc, scale: {"k": inf, "s": inf, "loc": -inf, "scale": inf}),
    ],
    "loggamma": [_normal(c=inf, loc=-inf, scale=inf), _exponential("mirrored shifted", c=0.0, scale=0.0)],
    "genlogistic": [
        ("gumbel", lambda loc, scale: {"c": inf, "loc": -inf, "scale": scale}),
        _exponential("mirrored shifted", c=0.0, scale=0.0),
    ],
    "gennorm": [("uniform", lambda low, high: {"beta": inf, "loc": (low + high) / 2, "scale": (high - low) / 2})],
    "halfgennorm": [_uniform(beta=inf)],
    "bradford": [_uniform(c=0.0)],
    "wrapcauchy": [("uniform", lambda low, high: {"c": 0.0, "loc": low, "scale": (high - low) / (2 * np.pi)})],
    "truncexpon": [_uniform(b=0.0, scale=inf)],
    "powerlaw": [_exponential("mirrored shifted", a=inf, loc=-inf, scale=inf)],
    "powernorm": [("mirrored gumbel", lambda loc, scale: {"c": inf, "loc": inf, "scale": inf})],
    "johnsonsb": [
        ("shifted lognormal", lambda mu, sigma, loc: {"a": inf, "b": 1 / sigma, "loc": loc, "scale": inf}),
        (
            "mirrored shifted lognormal",
            lambda mu, sigma, loc: {"a": -inf, "b": 1 / sigma, "loc": -inf, "scale": inf},
        ),
    ],
    "alpha": [_normal(a=inf, loc=-inf, scale=inf)],
    "irwinhall": [_normal(n=inf, loc=-inf, scale=0.0)],
    "rdist": [_normal(c=inf, scale=inf)],
    "recipinvgauss": [_normal(mu=0.0, loc=-inf, scale=0.0)],
    "loglaplace": [("laplace", lambda loc, scale: {"c": inf, "loc": -inf, "scale": inf})],
    "laplace_asymmetric": [
        _exponential("shifted", kappa=0.0, scale=0.0),
        _exponential("mirrored shifted", kappa=inf, scale=0.0),
    ],
    # These two have twins, whose limits do not convert by arithmetic.
    "invgauss": [_normal(mu=0.0, loc=-inf, scale=inf)],
    "chi": [("normal", lambda mu, sigma: {"df": inf, "loc": -inf, "scale": sigma * 2**0.5})],
}


def _named(recipe: str) -> Family:
    maker, _, name = recipe.partition(" ")
    return as_family(getattr(scipy.stats, name)) if maker == "scipy" else family_of(recipe)


def converted(twin: Twin, limit: Limit) -> Limit:
    rival = carried_rival(limit, lambda data, params: (data, twin.ours(params)))
    return Limit(limit.family, lambda **params: twin.theirs(limit.values(**params)), rival)


def _held_limits(family: Family, standard: StandardLaw) -> Iterator[Limit]:
    """A limit for each open end of a shape's domain towards which the standard density settles."""
    for shape in standard.shapes:
        name, domain = shape.name, shape.domain
        # Each end, with a value that stands for it and one less far out.
        ends = [(inf, 1e9, 1e8)] if domain.high == inf else []
        if np.isfinite(domain.low) and not domain.has_low:
            ends.append((domain.low, domain.low + 1e-10, domain.low + 1e-9))
        for end, far, nearer in () if domain.whole else ends:
            if standard.settles(name, (far, nearer)):
                yield HeldLimit(family, partial(_with, {name: end}), rival=True, held={name: far})


def _with(values: Params, /, **params: Value) -> Params:
    return params | values


def limits_of(family: Family, standard: StandardLaw, twin: Twin | None) -> Iterator[Limit]:
    name = standard.law.name if standard.is_stock else ""
    if name in _LIMITS:
        yield from (Limit(_named(recipe), values, rival=True) for recipe, values in _LIMITS[name])
    elif twin:
        yield from (converted(twin, limit) for limit in family_of(twin.recipe).limits)
    else:
        yield from _held_limits(family, standard)
