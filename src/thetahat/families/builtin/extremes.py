"""The generalised extreme-value and generalised Pareto laws, whose shape sets the upper tail."""

from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import gammaln, log1mexp_exp, shaped_exp, shaped_log
from thetahat.families.builtin.gumbel import SD_PER_SCALE
from thetahat.families.builtin.signs import singles_out_a_value
from thetahat.families.builtin.uniform import UniformFromZero
from thetahat.families.domains import Interval, Parameter, location, nonnegative, real, scale
from thetahat.families.family import Family, Limit, Params
from thetahat.families.shifted import family_of
from thetahat.families.summary import Summary
from thetahat.families.wrapped import HeldLimit, WithTailLaw

# Below -1 the density is infinite at the upper end, so the likelihood has no bound there (Smith 1985).
_SHAPE = Parameter("shape", real, search=Interval(-1.0, np.inf, "neither"))


class _TailFamily(Family):
    spikes = True
    irregularity = "for shape at or below -0.5"

    def irregular(self, params: Params) -> Lane:
        return params["shape"] <= -0.5

    def scan(self, data: Summary) -> tuple[str, Any]:
        return "shape", (-0.97, -0.9, -0.8, -0.65, -0.45, -0.2, 0.1, 0.5, 1.0, 1.7, 2.7, 4.0)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        if params["shape"] >= -0.9999:
            return None
        # If the largest values are censored, the end may stay clear of the data at any shape.
        distances = abs(1 + params["shape"] * (data.x - params.get("loc", 0.0)) / params["scale"])
        if params["shape"] > -1.0001 or data.complete or distances.min() < 1e-9:
            return "shape falls to -1 and beyond, where the upper end closes on the largest value"
        return None


def _sunk(scale: Value, shape: Value, loc: Value) -> Params:
    """The GEV's parameters as its upper tail becomes this GPD. The end of the support stays where it is."""
    heavy = shape > 0
    return {
        "loc": np.where(heavy, loc - scale / shape, -np.inf),
        "scale": np.where(heavy, 0.0, np.inf),
        "shape": shape,
    }


class GEV(_TailFamily, WithTailLaw):
    """The largest of many values, whatever their tail: annual floods, winds and sea levels.

    `shape` above 0 is the heavy tail, as in Coles (2001); SciPy's `c` has the opposite sign.
    For values truncated below, the best fit can be the limit in which they are all tail: the GPD.
    """

    name = "gev"
    parameters = (location(), scale(), _SHAPE)

    @cached_property
    def special_cases(self) -> tuple[Limit, ...]:  # type: ignore[override]
        law = family_of("mirrored shifted exponential")
        return (Limit(law, lambda rate, loc: {"loc": loc - 1 / rate, "scale": 1 / rate, "shape": -1.0}),)

    def tail_law(self, floor: float) -> Limit:
        return HeldLimit(family_of("shifted gpd"), _sunk, rival=True, held={"loc": floor})

    def ends(self, loc: Value, scale: Value, shape: Value) -> Interval:
        end = loc - scale / shape
        return Interval(np.where(shape > 0, end, -np.inf), np.where(shape < 0, end, np.inf), "neither")

    def logpdf(self, x: Value, loc: Value, scale: Value, shape: Value) -> Value:
        y = shaped_log((x - loc) / scale, shape)
        return -(1 + shape) * y - np.exp(-y) - np.log(scale)

    def logcdf(self, x: Value, loc: Value, scale: Value, shape: Value) -> Value:
        return -np.exp(-shaped_log((x - loc) / scale, shape))

    def logsf(self, x: Value, loc: Value, scale: Value, shape: Value) -> Value:
        return log1mexp_exp(-shaped_log((x - loc) / scale, shape))

    def quantile(self, logp: Value, logq: Value, loc: Value, scale: Value, shape: Value) -> Value:
        return loc + scale * shaped_exp(-np.log(-logp), shape)

    def mean(self, loc: Value, scale: Value, shape: Value) -> Value:
        slope = np.where(abs(shape) > 1e-6, gammaln(1 - shape) / shape, np.euler_gamma + shape * SD_PER_SCALE**2 / 2)
        return np.where(shape < 1, loc + scale * shaped_exp(slope, shape), np.inf)

    def variance(self, loc: Value, scale: Value, shape: Value) -> Value:
        first = gammaln(1 - shape)
        # The quotient loses its digits near shape 0; its series has the coefficients zeta(2), 2 zeta(3), 3.5 zeta(4).
        series = SD_PER_SCALE**2 + shape * (2.404113806319188 + shape * 3.788131317988984)
        bend = np.where(abs(shape) > 5e-4, (gammaln(1 - 2 * shape) - 2 * first) / shape**2, series)
        return np.where(shape < 0.5, scale**2 * np.exp(2 * first) * shaped_exp(bend, shape**2), np.inf)

    def start(self, data: Summary) -> Params:
        if "shape" in data.known:
            return self._start_at_shape(data, data.known["shape"])
        # Hosking, Wallis and Wood (1985) for the shape; then short series in it for the other two.
        mean, spread, third = data.l_moments()
        c = 2 / (3 + third / spread) - 0.6309
        shape = smaller(larger(-c * (7.859 + 2.9554 * c), -0.8), 0.8)
        scale = spread * (1 - shape) * (1.4427 + shape * (0.11 - 0.35 * shape))
        loc = mean - scale * (0.5772 + shape * (0.412 - 0.03 * shape)) / (1 - shape)
        most = 0.97 * scale / larger(loc - data.min, 1e-300)
        least = -0.97 * scale / larger(data.max - loc, 1e-300)
        return {"loc": loc, "scale": scale, "shape": smaller(larger(shape, least), most)}

    def _start_at_shape(self, data: Summary, shape: Lane) -> Params:
        median, spread = data.middle()
        low, middle, high = shaped_exp(-np.log(-np.log([[0.25], [0.5], [0.75]])), np.reshape(shape, -1))
        # Wide enough that the end of the support clears the data.
        reach = larger(shape * (median - data.min), shape * (median - data.max)) / (1 + shape * middle)
        scale = np.maximum(2 * spread / (high - low), 1.05 * reach).reshape(np.shape(median))[()]
        return {"loc": median - scale * middle.reshape(np.shape(shape))[()], "scale": scale, "shape": shape}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count < 15

    def degenerate(self, data: Summary, params: Params) -> str | None:
        shape = params["shape"]
        if shape > 2:
            distances = abs(1 + shape * (data.x - params["loc"]) / params["scale"])
            if singles_out_a_value(distances, np.float64(1 + shape) ** -shape):
                return "shape grows and the lower end closes on the smallest value"
        return super().degenerate(data, params)


class GPD(_TailFamily):
    """Excesses over a high threshold. Subtract the threshold first.

    `shape` above 0 is a power-law tail, 0 the exponential, and below 0 a bounded tail.
    """

    name = "gpd"
    parameters = (scale(), _SHAPE)
    support = nonnegative
    special_cases = (Limit(UniformFromZero(), lambda high: {"scale": high, "shape": -1.0}),)

    def ends(self, scale: Value, shape: Value) -> Interval:
        return Interval(0.0, np.where(shape < 0, -scale / shape, np.inf), "left")

    def logpdf(self, x: Value, scale: Value, shape: Value) -> Value:
        return (1 + shape) * self.logsf(x, scale, shape) - np.log(scale)

    def logsf(self, x: Value, scale: Value, shape: Value) -> Value:
        return -shaped_log(x / scale, shape)

    def quantile(self, logp: Value, logq: Value, scale: Value, shape: Value) -> Value:
        return scale * shaped_exp(-logq, shape)

    def mean(self, scale: Value, shape: Value) -> Value:
        return np.where(shape < 1, scale / (1 - shape), np.inf)

    def variance(self, scale: Value, shape: Value) -> Value:
        return np.where(shape < 0.5, self.mean(scale, shape) ** 2 / (1 - 2 * shape), np.inf)

    def start(self, data: Summary) -> Params:
        if "shape" in data.known:
            shape = data.known["shape"]
            typical = larger(data.quantile(0.5), 1e-6 * data.mean()) / shaped_exp(np.log(2), shape)
            return {"scale": larger(typical, -1.05 * shape * data.max), "shape": shape}
        mean, spread, _ = data.l_moments()
        shape = smaller(larger(2 - mean / spread, -0.8), 0.9)
        scale = data.known.get("scale", (1 - shape) * mean)
        return {"scale": scale, "shape": larger(shape, -0.97 * scale / data.max)}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count < 15


gev, gpd = GEV(), GPD()
