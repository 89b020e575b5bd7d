"""The laws that SciPy's distributions tend to at the edges of their parameters."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import scipy

from thetahat.calculus.graph import Value, variable
from thetahat.families.domains import Interval
from thetahat.families.family import Family, Limit, Params
from thetahat.families.mirrored import mirrored
from thetahat.families.registry import as_family
from thetahat.families.scipy_laws.standard import StandardLaw
from thetahat.families.scipy_laws.twins import ONE_PEAK, Twin
from thetahat.families.shifted import family_of
from thetahat.families.summary import Summary
from thetahat.families.wrapped import HeldLimit, carried_rival

inf = np.inf


def _normal(**values: float) -> tuple[str, Callable[..., Params]]:
    return "normal", lambda mu, sigma: {"loc": mu, "scale": sigma} | values


def _exponential(recipe: str, **values: float) -> tuple[str, Callable[..., Params]]:
    return f"{recipe} exponential", lambda rate, loc: {"loc": loc, "scale": 1 / rate} | values


def _running(recipe: str, **values: float) -> tuple[str, Callable[..., Params]]:
    """A limit in which no parameter stays finite and means the same."""
    return recipe, lambda **_: dict(values)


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
    "jf_skew_t": [_normal(a=inf, b=inf)],
    "rel_breitwigner": [("cauchy", lambda loc, scale: {"rho": inf, "loc": -inf, "scale": 2 * scale})],
    "kstwo": [("scipy kstwobign", lambda loc, scale: {"n": inf, "loc": loc, "scale": inf})],
    "skewcauchy": [
        ("scipy halfcauchy", lambda loc, scale: {"a": 1.0, "loc": loc, "scale": scale / 2}),
        ("mirrored scipy halfcauchy", lambda loc, scale: {"a": -1.0, "loc": loc, "scale": scale / 2}),
    ],
    "powerlognorm": [("shifted weibull", lambda shape, scale, loc: {"c": inf, "s": inf, "loc": loc, "scale": inf})],
    "rdist": [_normal(c=inf, scale=inf)],
    "recipinvgauss": [_normal(mu=0.0, loc=-inf, scale=0.0)],
    "loglaplace": [("laplace", lambda loc, scale: {"c": inf, "loc": -inf, "scale": inf})],
    "laplace_asymmetric": [
        _exponential("shifted", kappa=0.0, scale=0.0),
        _exponential("mirrored shifted", kappa=inf, scale=0.0),
    ],
    "gausshyper": [
        ("scipy beta", lambda a, b, loc, scale: {"a": a, "b": b, "c": 0.0, "z": -1.0, "loc": loc, "scale": scale})
    ],
    "ncf": [
        (
            "shifted inverse_gamma",
            lambda shape, scale, loc: {"dfn": inf, "dfd": 2 * shape, "nc": 0.0, "loc": loc, "scale": scale / shape},
        ),
        ("scipy ncx2", lambda df, nc, loc, scale: {"dfn": df, "dfd": inf, "nc": nc, "loc": loc, "scale": scale * df}),
    ],
    "ncx2": [_normal(df=inf, nc=inf, loc=-inf, scale=0.0)],
    "norminvgauss": [
        _normal(a=inf, b=0.0, scale=inf),
        ("shifted inverse_gaussian", lambda mean, shape, loc: {"a": inf, "b": inf, "loc": loc, "scale": 0.0}),
        ("mirrored shifted inverse_gaussian", lambda mean, shape, loc: {"a": inf, "b": -inf, "loc": loc, "scale": 0.0}),
    ],
    "truncnorm": [
        _running("scipy truncexpon", a=inf, b=inf, loc=-inf, scale=inf),
        _running("mirrored scipy truncexpon", a=-inf, b=-inf, loc=inf, scale=inf),
    ],
    "truncpareto": [
        _running("scipy truncexpon", b=inf, c=1.0, loc=-inf, scale=inf),
        _running("mirrored scipy truncexpon", b=-inf, c=1.0, loc=-inf, scale=inf),
    ],
    "tukeylambda": [("uniform", lambda low, high: {"lam": 1.0, "loc": (low + high) / 2, "scale": (high - low) / 2})],
    "trapezoid": [
        _uniform(c=0.0, d=1.0),
        ("scipy triang", lambda c, loc, scale: {"c": c, "d": c, "loc": loc, "scale": scale}),
    ],
    # These two have twins, whose limits do not convert by arithmetic.
    "invgauss": [_normal(mu=0.0, loc=-inf, scale=inf)],
    "chi": [("normal", lambda mu, sigma: {"df": inf, "loc": -inf, "scale": sigma * 2**0.5})],
}


def _named(recipe: str) -> Family:
    makers, found, name = recipe.partition("scipy ")
    if not found:
        return family_of(recipe)
    family = as_family(getattr(scipy.stats, name))
    return mirrored(family) if makers else family


def named_limits(name: str) -> Iterator[Limit]:
    return (
        Limit(_named(recipe), values, _unless_plain if name in ONE_PEAK else True)
        for recipe, values in _LIMITS.get(name, ())
    )


def converted(twin: Twin, limit: Limit) -> Limit:
    rival = carried_rival(limit, lambda data, params: (data, twin.ours(params)))
    return Limit(limit.family, lambda **params: twin.theirs(limit.values(**params)), rival)


def _settling(standard: StandardLaw, named: list[Limit]) -> Iterator[tuple[str, float, float]]:
    """Each open end of a shape's domain towards which the standard density settles, unless its law is named."""
    reached = [limit.values(**dict.fromkeys(limit.family.names, np.float64(1))) for limit in named]
    for shape in standard.shapes:
        name, domain = shape.name, shape.domain
        # Each end, with a value that stands for it and one less far out.
        ends = [(inf, 1e9, 1e8)] if domain.high == inf else []
        if np.isfinite(domain.low) and not domain.has_low:
            ends.append((domain.low, domain.low + 1e-10, domain.low + 1e-9))
        for end, far, nearer in () if domain.whole else ends:
            if all(values[name] != end for values in reached) and standard.settles(name, (far, nearer)):
                yield name, end, far


def _unless_plain(data: Summary, params: Params) -> bool:
    return bool(data.known) or not data.complete


def _with(values: Params, /, **params: Value) -> Params:
    return params | values


def part_limit(part: Family, domains: Mapping[str, Interval]) -> Limit:
    held = {name: domain.low for name, domain in domains.items() if domain.low == domain.high}
    return HeldLimit(part, partial(_with, held), held=held)


def limits_of(alike: Callable[[], Family], standard: StandardLaw, twin: Twin | None) -> tuple[Limit, ...]:
    """`alike` makes a copy of the family."""
    named = list(named_limits(standard.law.name if standard.is_stock else ""))
    if twin:
        return tuple(named or (converted(twin, limit) for limit in family_of(twin.recipe).limits))
    held: list[Limit] = []
    ends = standard.ends(*map(variable, standard.names))
    for name, end, far in _settling(standard, named):
        # Each has only those before it as limits in turn, so that several are reached in one order and not in all.
        family = alike()
        family.limits = tuple(held)
        # A cut that moves out from the data only loses likelihood, unless some rows are censored.
        is_cut = any(at is variable(name) for at in (ends.low, ends.high))
        held.append(HeldLimit(family, partial(_with, {name: end}), _unless_plain if is_cut else True, held={name: far}))
    return *named, *held
