"""Johnson's unbounded law."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from thetahat.calculus.elementary import polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import log_ndtr
from thetahat.families.builtin.normal import lognormal, normal, standard_logpdf, standard_quantile
from thetahat.families.builtin.signs import singles_out_a_value
from thetahat.families.domains import Interval, Parameter, location, nonnegative, scale, shape
from thetahat.families.family import Family, Limit, Params
from thetahat.families.mirrored import mirrored
from thetahat.families.shifted import shifted
from thetahat.families.summary import Summary

_ARTANH = [2 / k for k in range(1, 20, 2)]
"""`2 * artanh(v) / v` in `v**2`. It leaves out under 1e-18 up to `v**2 = 0.02`."""


def _deviate(y: Value, lean: Value, excess: Value) -> tuple[Value, Value]:
    """The normal deviate, and the square of the slope of y in it, which is `(1 + lean y)**2 + excess y**2`."""
    square, rate_square = (1 + lean * y) ** 2 + excess * y * y, lean * lean + excess
    slope, rate = np.sqrt(square), np.sqrt(rate_square)
    # A difference of two inverse sines, each in the form that does not cancel on its side.
    tilt, level = lean / rate, excess / rate_square
    t = rate * y + tilt
    side = np.where(t < 0, -1.0, 1.0)
    above = np.where(tilt < 0, level / (1 - tilt), 1 + tilt)
    below = np.where(tilt < 0, 1 - tilt, level / (1 + tilt))
    direct = side * (np.log(slope + side * t) - np.where(t < 0, np.log(below), np.log(above))) / rate
    # That has no slope at the normal, where the same integral is 2 artanh(rate * v) / rate.
    v = y / (1 + slope)
    small = rate_square * v * v
    near = np.where(small < 0.02, v * polynomial(small, _ARTANH), direct)
    return np.where(rate_square > 0.01, direct, near), square


class JohnsonByShape(Family):
    """The lognormals of both signs make the plain edge `excess = 0`, with the normal in its middle.

    With Z normal, the value is `median + spread * (Z + lean Z**2 / 2 + (lean**2 + excess) Z**3 / 6 + ...)`.
    """

    name = "johnson_su"
    parameters = (location("median"), scale("spread"), Parameter("lean"), Parameter("excess", nonnegative))
    spikes = True

    def logpdf(self, x: Value, median: Value, spread: Value, lean: Value, excess: Value) -> Value:
        z, square = _deviate((x - median) / spread, lean, excess)
        return standard_logpdf(z) - np.log(square) / 2 - np.log(spread)

    def logcdf(self, x: Value, median: Value, spread: Value, lean: Value, excess: Value) -> Value:
        return log_ndtr(_deviate((x - median) / spread, lean, excess)[0])

    def logsf(self, x: Value, median: Value, spread: Value, lean: Value, excess: Value) -> Value:
        return log_ndtr(-_deviate((x - median) / spread, lean, excess)[0])

    def start(self, data: Summary) -> Params:
        # The quantiles at Z = -2s, -s, 0, s and 2s give every parameter in closed form.
        step = 0.85
        low, lower, median, upper, high = map(data.quantile, (0.0446, 0.1977, 0.5, 0.8023, 0.9554))
        inner = larger(upper - lower, larger(0.05 * (high - low), 1e-3 * (data.max - data.min)))
        rate = np.arccosh(larger((high - low) / inner / 2, 1.03)) / step
        tilt = (high + low - 2 * median) / larger(high - low, inner) / np.tanh(rate * step)
        lean = rate * smaller(larger(tilt, -0.9), 0.9)
        spread = inner * rate / (2 * np.sinh(rate * step))
        return {"median": median, "spread": spread, "lean": lean, "excess": rate**2 - lean**2}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count * data.ended < 25

    def restarts(self, data: Summary) -> Iterator[Params]:
        mean, sd = data.moments()
        yield {"median": mean, "spread": sd, "lean": 0.0, "excess": 0.0}
        median, spread = data.middle()
        yield {"median": median, "spread": spread / 2, "lean": 0.0, "excess": 2.0}

    def degenerate(self, data: Summary, params: Params) -> str | None:
        own = johnson_su.from_working(**{name: np.float64(value) for name, value in params.items()})
        # On the lognormal's edge, the distance from the threshold to the mode.
        mode = params["spread"] * own["b"] * np.exp(-(own["b"] ** -2))
        return _spike(data, own, mode if params["excess"] == 0 else np.inf)


def _spike(data: Summary, params: Params, mode: float = np.inf) -> str | None:
    if params["b"] < 1 and params["scale"] < 1e-6:
        distances = np.hypot(data.x - params["loc"], params["scale"])
        if singles_out_a_value(distances, mode):
            return "scale shrinks to 0 and loc closes on a single value"
    return None


def _lognormal_limit(sign: float) -> Limit:
    def values(mu: Value, sigma: Value, loc: Value) -> Params:
        return {"a": -sign * np.inf, "b": 1 / sigma, "loc": loc, "scale": 0.0}

    law = shifted(lognormal) if sign > 0 else mirrored(shifted(lognormal))
    return Limit(law, values, lambda _, p: sign * p["a"] < -8 * p["b"])


class JohnsonSU(Family):
    """Skewed values with long tails: `a + b * arcsinh((x - loc) / scale)` is standard normal.

    If the tails are too short for their skewness, the best fit is a limit: a shifted lognormal or the normal.
    """

    name = "johnson_su"
    parameters = (Parameter("a"), shape("b"), location(), scale())
    spikes = True
    working = JohnsonByShape()
    limits = (
        Limit(
            normal,
            lambda mu, sigma: {"a": 0.0, "b": np.inf, "loc": mu, "scale": np.inf},
            lambda _, p: p["b"] > 1e3,
        ),
        _lognormal_limit(1.0),
        _lognormal_limit(-1.0),
    )

    def to_working(self, a: Value, b: Value, loc: Value, scale: Value) -> Params:
        return {
            "median": loc - scale * np.sinh(a / b),
            "spread": scale * np.cosh(a / b) / b,
            "lean": -np.tanh(a / b) / b,
            "excess": (b * np.cosh(a / b)) ** -2,
        }

    def from_working(self, median: Value, spread: Value, lean: Value, excess: Value) -> Params:
        square = lean * lean + excess
        b, root = 1 / np.sqrt(square), np.sqrt(excess)
        return {
            "a": -b * np.arcsinh(lean / root),
            "b": b,
            "loc": median - spread * lean / square,
            "scale": spread * root / square,
        }

    def ends(self, a: Value, b: Value, loc: Value, scale: Value) -> Interval:
        return self.support

    def logpdf(self, x: Value, a: Value, b: Value, loc: Value, scale: Value) -> Value:
        y = (x - loc) / scale
        return standard_logpdf(a + b * np.arcsinh(y)) - np.log1p(y * y) / 2 + np.log(b / scale)

    def logcdf(self, x: Value, a: Value, b: Value, loc: Value, scale: Value) -> Value:
        return log_ndtr(a + b * np.arcsinh((x - loc) / scale))

    def logsf(self, x: Value, a: Value, b: Value, loc: Value, scale: Value) -> Value:
        return log_ndtr(-a - b * np.arcsinh((x - loc) / scale))

    def quantile(self, logp: Value, logq: Value, a: Value, b: Value, loc: Value, scale: Value) -> Value:
        return loc + scale * np.sinh((standard_quantile(logp, logq) - a) / b)

    def mean(self, a: Value, b: Value, loc: Value, scale: Value) -> Value:
        return loc - scale * np.exp(b**-2 / 2) * np.sinh(a / b)

    def variance(self, a: Value, b: Value, loc: Value, scale: Value) -> Value:
        return scale**2 / 2 * np.expm1(b**-2) * (np.exp(b**-2) * np.cosh(2 * a / b) + 1)

    def draw(self, rng: np.random.Generator, size: Any, a: Value, b: Value, loc: Value, scale: Value) -> Any:
        return loc + scale * np.sinh((rng.standard_normal(size) - a) / b)

    def restarts(self, data: Summary) -> Iterator[Params]:
        median, spread = data.middle()
        yield {"a": 0.0, "b": 1.0, "loc": median, "scale": 1.4 * spread * data.known.get("b", 1.0)}

    def degenerate(self, data: Summary, params: Params) -> str | None:
        return _spike(data, params)


johnson_su = JohnsonSU()
