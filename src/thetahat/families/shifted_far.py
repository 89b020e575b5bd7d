"""Shifted laws whose threshold lies far below the data.

There the usual parameters all grow together along a thin, bent ridge, which a search can only crawl
along. With a `centre` and a `spread` in their place, the threshold alone moves.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.calculus.special import log1pmx, stirling_remainder
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI
from thetahat.families.domains import Interval, location, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

inf = np.inf


class _Place(NamedTuple):
    """Where a value lies, in units of the centre's height above the threshold."""

    size: Value
    """From the threshold, which keeps its digits beside the threshold."""
    excess: Value
    """From the centre, which keeps its digits when the threshold is far."""

    @classmethod
    def of(cls, x: Value, centre: Value, loc: Value) -> "_Place":
        height = np.maximum(centre - loc, 0.0)
        return cls((x - loc) / height, (x - centre) / height)

    @property
    def log(self) -> Value:
        return np.where(abs(self.excess) < 0.1, np.log1p(self.excess), np.log(self.size))


def _gamma_kernel(shape: Value, excess: Value, log: Value) -> Value:
    """For a gamma value `1 + excess` times its mean, whose logarithm is `log`."""
    shortfall = np.where(abs(excess) < 0.1, log1pmx(excess), log - excess)
    return shape * shortfall - stirling_remainder(1 / shape)


def _inverse_gaussian(at: _Place, square: Value) -> Value:
    return -square * at.excess**2 / (2 * at.size) - 1.5 * at.log


@dataclass(frozen=True)
class Far:
    limit: str
    """The law that is reached as the threshold falls without end."""
    values: Mapping[str, float | str]
    """What the parameters tend to. A name is a parameter of the limit."""
    params: Callable[[Value, Value], Params] | None = None
    """The parameters, from the centre's height above the threshold and the ratio of that to the spread."""
    sizes: Callable[..., tuple[Value, Value]] | None = None
    """The inverse of `params`."""
    density: Callable[[_Place, Value], Value] | None = None
    """The log of the density times `spread * sqrt(2 pi)`, given the square of the ratio.

    None if the logarithm of `x - loc` follows the limit law.
    """

    def matching(self, centre: float, spread: float, known: Params) -> Params:
        """The member with this centre and spread that comes nearest to having the known values."""
        assert self.params
        ratios = np.geomspace(0.1, 1e12, 3000)
        members = self.params(spread * ratios, ratios)
        misses = sum(abs(members[name] - value) / (abs(value) + 1e-300) for name, value in known.items())
        best = np.argmin(misses)
        params = {name: values[best] for name, values in members.items()} | known
        assert self.sizes
        return params | {"loc": centre - self.sizes(**params)[0]}


def _by_shape_and_scale(limit: str) -> Far:
    return Far(
        limit,
        {"shape": inf, "scale": inf},
        lambda height, ratio: {"shape": ratio, "scale": height},
        lambda shape, scale: (scale, shape),
    )


FAR = {
    "weibull": _by_shape_and_scale("mirrored gumbel"),
    "frechet": _by_shape_and_scale("gumbel"),
    "loglogistic": _by_shape_and_scale("logistic"),
    "lognormal": Far(
        "normal",
        {"mu": inf, "sigma": 0.0},
        lambda height, ratio: {"mu": np.log(height), "sigma": 1 / ratio},
        lambda mu, sigma: (np.exp(mu), 1 / sigma),
    ),
    "gamma": Far(
        "normal",
        {"shape": inf, "scale": 0.0},
        lambda height, ratio: {"shape": ratio**2, "scale": height / ratio**2},
        lambda shape, scale: (shape * scale, np.sqrt(shape)),
        lambda at, square: _gamma_kernel(square, at.excess, at.log) - at.log,
    ),
    "inverse_gamma": Far(
        "normal",
        {"shape": inf, "scale": inf},
        lambda height, ratio: {"shape": ratio**2, "scale": height * ratio**2},
        lambda shape, scale: (scale / shape, np.sqrt(shape)),
        lambda at, square: _gamma_kernel(square, -at.excess / at.size, -at.log) - at.log,
    ),
    "inverse_gaussian": Far(
        "normal",
        {"mean": inf, "shape": inf},
        lambda height, ratio: {"mean": height, "shape": height * ratio**2},
        lambda mean, shape: (mean, np.sqrt(shape / mean)),
        _inverse_gaussian,
    ),
    "birnbaum_saunders": Far(
        "normal",
        {"shape": 0.0, "scale": inf},
        lambda height, ratio: {"shape": 1 / ratio, "scale": height},
        lambda shape, scale: (scale, 1 / shape),
        lambda at, square: _inverse_gaussian(at, square) + np.log1p(at.excess / 2),
    ),
    "nakagami": Far(
        "normal",
        {"m": inf, "omega": inf},
        lambda height, ratio: {"m": ratio**2 / 4, "omega": height**2},
        lambda m, omega: (np.sqrt(omega), 2 * np.sqrt(m)),
        lambda at, square: _gamma_kernel(square / 4, at.excess * (2 + at.excess), 2 * at.log) - at.log,
    ),
    "rice": Far("normal", {"nu": inf, "sigma": "sigma"}),
    "pareto": Far("shifted exponential", {"shape": inf, "scale": inf}),
}


class Centred(Family):
    """The shifted family `law` by its centre, spread and threshold."""

    spikes = True

    def __init__(self, law: Family, far: Far, limit: Family) -> None:
        self._law, self._far, self._limit, self.name = law, far, limit, law.name
        self.parameters = (location("centre"), scale("spread"), law.parameters[-1])

    def own(self, loc: Value, **params: Value) -> Params:
        assert self._far.sizes
        height, ratio = self._far.sizes(**params)
        return {"centre": loc + height, "spread": height / ratio, "loc": loc}

    def public(self, centre: Value, spread: Value, loc: Value) -> Params:
        assert self._far.params
        height = np.maximum(centre - loc, 0.0)
        return self._far.params(height, height / spread) | {"loc": loc}

    def ends(self, centre: Value, spread: Value, loc: Value) -> Interval:
        return self._law.ends(**self.public(centre, spread, loc))

    def _standard(self, spread: Value) -> Params:
        return dict(zip(self._limit.names, (0.0, spread), strict=True))

    def logpdf(self, x: Value, /, centre: Value, spread: Value, loc: Value) -> Value:
        height, place = centre - loc, _Place.of(x, centre, loc)
        if self._far.density is None:
            return self._limit.logpdf(height * place.log, **self._standard(spread)) - place.log
        return self._far.density(place, (height / spread) ** 2) - np.log(spread) - LOG_ROOT_TWO_PI

    def _tail(self, name: str, x: Value, centre: Value, spread: Value, loc: Value) -> Value:
        height = centre - loc
        if self._far.density is None:
            return getattr(self._limit, name)(height * _Place.of(x, centre, loc).log, **self._standard(spread))
        # Farther out the law's own tails are too rounded to climb on, and its limit takes over.
        spread = spread * np.where(height < 3e4 * spread, 1.0, np.nan)
        return getattr(self._law, name)(x, **self.public(centre, spread, loc))

    def logcdf(self, x: Value, /, **params: Value) -> Value:
        return self._tail("logcdf", x, **params)

    def logsf(self, x: Value, /, **params: Value) -> Value:
        return self._tail("logsf", x, **params)

    def start(self, data: Summary) -> Params:
        return self.own(**self._law.start(data))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return self._law.may_have_other_peaks(data, self.public(**params))

    def restarts(self, data: Summary) -> Iterator[Params]:
        return (self.own(**params) for params in self._law.restarts(data))

    def scan(self, data: Summary) -> tuple[str, Any] | None:
        return self._law.scan(data)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        return self._law.degenerate(data, self.public(**params))
