"""Azzalini's skew normal law."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import owen, tails
from thetahat.families.builtin.half_normal import half_normal
from thetahat.families.builtin.signs import stop_short
from thetahat.families.domains import Interval, Parameter, location, scale
from thetahat.families.family import Family, Limit, Params
from thetahat.families.mirrored import mirrored
from thetahat.families.shifted import shifted
from thetahat.families.summary import Summary

_HALF_MEAN = math.sqrt(2 / math.pi)
# A climb that reaches these ends has all but reached a half-normal, and need go no further.
_BEND = Parameter("bend", search=Interval(-20.0, 20.0))


def _standard_mean(shape: Value) -> Value:
    return _HALF_MEAN * shape / np.sqrt(1 + shape * shape)


def _by_moments(data: Summary, shape: Lane = None) -> Params:
    mean, sd = data.moments()
    if shape is None:
        skew = data.mean(lambda x, mean: np.square(x - mean) * (x - mean), mean) / sd**3
        ratio = np.cbrt(smaller(larger(skew, -0.9), 0.9) / (2 - math.pi / 2))
        shape = ratio / np.sqrt(_HALF_MEAN**2 - (1 - _HALF_MEAN**2) * ratio**2)
    scale = sd / np.sqrt(1 - _standard_mean(shape) ** 2)
    return {"loc": mean - scale * _standard_mean(shape), "scale": scale, "shape": shape}


def _uncentred(centre: Value, sd: Value, bend: Value) -> Params:
    scale = sd / np.sqrt(1 - (_HALF_MEAN * np.tanh(bend)) ** 2)
    loc = centre - scale * _HALF_MEAN * np.tanh(bend) / np.cosh(bend)
    return {"loc": loc, "scale": scale, "shape": np.sinh(bend)}


def _centred(loc: Value, scale: Value, shape: Value) -> Params:
    mean = _standard_mean(shape)
    centre = loc + scale * mean / np.sqrt(1 + shape * shape)
    return {"centre": centre, "sd": scale * np.sqrt(1 - mean**2), "bend": np.arcsinh(shape)}


class CentredSkewNormal(Family):
    """Near the normal, loc and scale follow the shape along a thin, curved ridge, which this straightens.

    `centre` is near the mode: the mean for a small shape, and `loc` for a large one.
    """

    name = "skew_normal"
    parameters = (location("centre"), scale("sd"), _BEND)

    def logpdf(self, x: Value, centre: Value, sd: Value, bend: Value) -> Value:
        return skew_normal.logpdf(x, **_uncentred(centre, sd, bend))

    def logcdf(self, x: Value, centre: Value, sd: Value, bend: Value) -> Value:
        return skew_normal.logcdf(x, **_uncentred(centre, sd, bend))

    def logsf(self, x: Value, centre: Value, sd: Value, bend: Value) -> Value:
        return skew_normal.logsf(x, **_uncentred(centre, sd, bend))

    def start(self, data: Summary) -> Params:
        return _centred(**_by_moments(data))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # A shape of 0 is always stationary, so a climb from the wrong side can end there.
        return (data.count * data.ended < 30) | (abs(params["bend"]) < (0.1 if data.complete else 0.5))

    def restarts(self, data: Summary) -> Iterator[Params]:
        return (_centred(**_by_moments(data, shape)) for shape in (-2.5, 2.5))

    def scan(self, data: Summary) -> tuple[str, Any] | None:
        # The moments of censored data mislead, and a climb from them can leap over a peak to that point.
        return None if data.complete else ("bend", (-0.5, 0.5))


def _half_normal_limit(side: int) -> Limit:
    """The half-normal whose sharp end is below (side 0) or above (side 1)."""
    sign, law = 1 - 2 * side, shifted(half_normal)

    def is_near(data: Summary, params: Params) -> Lane:
        # It can beat a peak only when few values lie on the steep side, or they end abruptly.
        few = data.count * data.ended < 30 * (1 + np.maximum(sign * params["shape"], 0.0))
        return few | stop_short(data, skew_normal, params, side)

    return Limit(
        mirrored(law) if side else law,
        lambda sigma, loc: {"loc": loc, "scale": sigma, "shape": sign * np.inf},
        is_near,
    )


class SkewNormal(Family):
    """A bell curve that leans: to the right for `shape` above 0. At 0 it is the normal.

    Its skewness is below 1 in size. For data that lean more, and often in small samples, the best fit
    is the half-normal limit at an infinite shape.
    """

    name = "skew_normal"
    parameters = (location(), scale(), Parameter("shape"))
    working = CentredSkewNormal()
    limits = (_half_normal_limit(0), _half_normal_limit(1))
    to_working = staticmethod(_centred)
    from_working = staticmethod(_uncentred)

    def ends(self, loc: Value, scale: Value, shape: Value) -> Interval:
        return self.support

    def logpdf(self, x: Value, loc: Value, scale: Value, shape: Value) -> Value:
        return owen.logpdf((x - loc) / scale, shape) - np.log(scale)

    def logcdf(self, x: Value, loc: Value, scale: Value, shape: Value) -> Value:
        return tails.log_lower(owen.log_odds((x - loc) / scale, shape))

    def logsf(self, x: Value, loc: Value, scale: Value, shape: Value) -> Value:
        return tails.log_upper(owen.log_odds((x - loc) / scale, shape))

    def mean(self, loc: Value, scale: Value, shape: Value) -> Value:
        return loc + scale * _standard_mean(shape)

    def variance(self, loc: Value, scale: Value, shape: Value) -> Value:
        return scale**2 * (1 - _standard_mean(shape) ** 2)

    def draw(self, rng: np.random.Generator, size: Any, loc: Value, scale: Value, shape: Value) -> Any:
        lean, noise = abs(rng.standard_normal(size)), rng.standard_normal(size)
        return loc + scale * (shape * lean + noise) / np.hypot(1.0, shape)

    def start(self, data: Summary) -> Params:
        return _by_moments(data, data.known.get("shape"))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return "shape" not in data.known

    def restarts(self, data: Summary) -> Iterator[Params]:
        return (_by_moments(data, shape) for shape in (-2.5, 2.5))


skew_normal = SkewNormal()
