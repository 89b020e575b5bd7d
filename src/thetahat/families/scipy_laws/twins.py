"""SciPy's distributions that are built-in families in other parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thetahat.families.domains import Interval, positive
from thetahat.families.family import Params


@dataclass(frozen=True)
class Twin:
    recipe: str
    to: Callable[..., Params]
    """From SciPy's parameters, other than those that the two share, to ours."""
    back: Callable[..., Params]
    shared: tuple[str, ...] = ("loc",)

    def ours(self, params: Params) -> Params:
        return self._through(self.to, params)

    def theirs(self, params: Params) -> Params:
        return self._through(self.back, params)

    def _through(self, convert: Callable[..., Params], params: Params) -> Params:
        others = {name: np.float64(1) * value for name, value in params.items() if name not in self.shared}
        return convert(**others) | {name: params[name] for name in self.shared}


def _renamed(recipe: str, **names: str) -> Twin:
    """`names` gives our name for each of SciPy's that differs."""
    opposite = {ours: theirs for theirs, ours in names.items()}

    def rename(table: dict[str, str]) -> Callable[..., Params]:
        return lambda **params: {table.get(name, name): value for name, value in params.items()}

    return Twin(recipe, rename(names), rename(opposite), ())


TWINS: dict[str, Twin] = {
    "norm": _renamed("normal", loc="mu", scale="sigma"),
    "cauchy": _renamed("cauchy"),
    "logistic": _renamed("logistic"),
    "laplace": _renamed("laplace"),
    "gumbel_r": _renamed("gumbel"),
    "gumbel_l": _renamed("mirrored gumbel"),
    "t": _renamed("student_t"),
    "skewnorm": _renamed("skew_normal", a="shape"),
    "johnsonsu": _renamed("johnson_su"),
    "pearson3": _renamed("pearson3", loc="mean", scale="sd"),
    "halfnorm": _renamed("shifted half_normal", scale="sigma"),
    "rayleigh": _renamed("shifted rayleigh", scale="sigma"),
    "gamma": _renamed("shifted gamma", a="shape"),
    "erlang": _renamed("shifted gamma", a="shape"),
    "invgamma": _renamed("shifted inverse_gamma", a="shape"),
    "gengamma": _renamed("shifted generalized_gamma"),
    "weibull_min": _renamed("shifted weibull", c="shape"),
    "weibull_max": _renamed("mirrored shifted weibull", c="shape"),
    "invweibull": _renamed("shifted frechet", c="shape"),
    "fisk": _renamed("shifted loglogistic", c="shape"),
    "gompertz": _renamed("shifted gompertz", c="shape"),
    "fatiguelife": _renamed("shifted birnbaum_saunders", c="shape"),
    "lomax": _renamed("shifted lomax", c="shape"),
    "burr12": _renamed("shifted burr", d="k"),
    "genpareto": _renamed("shifted gpd", c="shape"),
    "genextreme": Twin("gev", lambda c: {"shape": -c}, lambda shape: {"c": -shape}, ("loc", "scale")),
    "expon": Twin("shifted exponential", lambda scale: {"rate": 1 / scale}, lambda rate: {"scale": 1 / rate}),
    "exponnorm": Twin(
        "exgaussian",
        lambda K, loc, scale: {"mu": loc, "sigma": scale, "tau": K * scale},
        lambda mu, sigma, tau: {"K": tau / sigma, "loc": mu, "scale": sigma},
        (),
    ),
    "uniform": Twin(
        "uniform",
        lambda loc, scale: {"low": loc, "high": loc + scale},
        lambda low, high: {"loc": low, "scale": high - low},
        (),
    ),
    "triang": Twin(
        "triangular",
        lambda c, loc, scale: {"low": loc, "mode": loc + c * scale, "high": loc + scale},
        lambda low, mode, high: {"c": (mode - low) / (high - low), "loc": low, "scale": high - low},
        (),
    ),
    "lognorm": Twin(
        "shifted lognormal",
        lambda s, scale: {"mu": np.log(scale), "sigma": s},
        lambda mu, sigma: {"s": sigma, "scale": np.exp(mu)},
    ),
    "chi2": Twin(
        "shifted gamma",
        lambda df, scale: {"shape": df / 2, "scale": 2 * scale},
        lambda shape, scale: {"df": 2 * shape, "scale": scale / 2},
    ),
    "nakagami": Twin(
        "shifted nakagami",
        lambda nu, scale: {"m": nu, "omega": scale**2},
        lambda m, omega: {"nu": m, "scale": np.sqrt(omega)},
    ),
    "chi": Twin(
        "shifted nakagami",
        lambda df, scale: {"m": df / 2, "omega": df * scale**2},
        lambda m, omega: {"df": 2 * m, "scale": np.sqrt(omega / (2 * m))},
    ),
    "invgauss": Twin(
        "shifted inverse_gaussian",
        lambda mu, scale: {"mean": mu * scale, "shape": scale},
        lambda mean, shape: {"mu": mean / shape, "scale": shape},
    ),
    "rice": Twin(
        "shifted rice",
        lambda b, scale: {"nu": b * scale, "sigma": scale},
        lambda nu, sigma: {"b": nu / sigma, "scale": sigma},
    ),
    "pareto": _renamed("shifted pareto", b="shape"),
    "vonmises": Twin(
        "von_mises",
        lambda kappa, loc, scale: {"mu": loc, "kappa": kappa},
        lambda mu, kappa: {"kappa": kappa, "loc": mu, "scale": 1.0},
        (),
    ),
    "bernoulli": _renamed("shifted bernoulli"),
    "binom": _renamed("shifted binomial", n="trials"),
    "betabinom": _renamed("shifted beta_binomial", n="trials"),
    "poisson": _renamed("shifted poisson", mu="rate"),
    "geom": _renamed("shifted geometric"),
    "zipf": _renamed("shifted zipf"),
    "logser": _renamed("shifted logseries"),
    "nbinom": Twin(
        "shifted negative_binomial",
        lambda n, p: {"mean": n * (1 - p) / p, "size": n},
        lambda mean, size: {"n": size, "p": 1 / (1 + mean / size)},
    ),
}

SAME_FORMULAS = {"beta": "beta"}
"""Laws that are a built-in family, shape for shape, before their location and scale."""

DOMAINS: dict[str, dict[str, Interval]] = {"nbinom": {"n": positive}, "betanbinom": {"n": positive}}
"""Shapes that SciPy lists as whole although its formulas, and their users, take any positive value."""

FARTHEST = {name: {"n": Interval(1, 200)} for name in ("irwinhall", "ksone", "kstwo")}
FARTHEST["loglaplace"] = {"c": Interval(0, 1e6, "neither")}
"""Where a shape is looked for while nothing is fixed or bounded. Beyond, the limit law stands in for it."""

PARTS = {
    "trapezoid": [{"c": Interval(0, 0)}, {"d": Interval(1, 1)}],
    "tukeylambda": [{"lam": Interval(1, np.inf, "neither")}],
}
"""Shapes at which an end of the support can rest on a value, for laws with no pole at an end."""

SEARCHED = {"tukeylambda": {"lam": Interval(-np.inf, 1, "neither")}}
"""Where a shape is looked for outside the parts."""

SCALING = {"dpareto_lognorm": ("u", 0.0), "genexpon": ("c", 1.0)}
"""A shape that adds no law while `scale` is free, so that the starts need try only this value of it."""

TWO_RATES = {"genhyperbolic"}
"""Laws with shapes `abs(b) < a`, whose best fit may have the two equal."""

BOUNDED = {
    "foldcauchy",
    "foldnorm",
    "genlogistic",
    "loggamma",
    "rel_breitwigner",
    "skewcauchy",
    "trapezoid",
    "truncexpon",
    "truncnorm",
}
"""Laws with shapes but no spike, so that a peak must not be preferred to a higher slope."""

STEPPED = {"ksone"}
"""Laws whose density has a step inside the support, which makes cliffs in the likelihood."""

ONE_PEAK = {"truncexpon", "truncnorm"}
"""Exponential families between two cuts. On complete data a peak is the only one, and no limit is higher."""

CORNER_SHAPES = {"trapezoid": ("c", "d")}
"""Laws with shapes that are the places of corners in the standard density."""

CORNERS = {"gennorm": 0.0, "laplace_asymmetric": 0.0, "loglaplace": 1.0}
"""Laws with no twin whose standard density has a corner, and where it is."""

CUSPS = {"gennorm": "beta"}
"""Laws whose corner makes a peak of every value when this shape is below 1, and of none otherwise."""
