"""The Rice law."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, some
from thetahat.calculus.special import marcum, tails
from thetahat.families.builtin.rayleigh import rayleigh
from thetahat.families.domains import Parameter, Units, nonnegative, positive, scale
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class _RiceFormulas(Family):
    name = "rice"
    support = positive

    def _signal_and_sigma(self, *args: Any, **params: Any) -> tuple[Value, Value]:
        """`(nu / sigma) ** 2`, written to have a slope where it is 0, and `sigma`."""
        raise NotImplementedError

    def logpdf(self, x: Value, *args: Any, **params: Any) -> Value:
        signal, sigma = self._signal_and_sigma(*args, **params)
        return marcum.logpdf_over_length(x / sigma, signal) + np.log(x) - 2 * np.log(sigma)

    def logcdf(self, x: Value, *args: Any, **params: Any) -> Value:
        signal, sigma = self._signal_and_sigma(*args, **params)
        return tails.log_lower(marcum.log_odds(x / sigma, signal))

    def logsf(self, x: Value, *args: Any, **params: Any) -> Value:
        signal, sigma = self._signal_and_sigma(*args, **params)
        return tails.log_upper(marcum.log_odds(x / sigma, signal))


class RiceByPower(_RiceFormulas):
    """The root mean square, and the power of the noise over that of the signal, are nearly orthogonal."""

    parameters = (scale("rms"), Parameter("noise", positive, reaches_infinity=True))

    def _signal_and_sigma(self, rms: Value, noise: Value) -> tuple[Value, Value]:
        return 2 * (1 / noise), rms / np.sqrt(2 + 2 * (1 / noise))

    def start(self, data: Summary) -> Params:
        # The variance of the square is a share 1 - (nu / rms)**4 of its squared mean.
        power, sd = data.moments(np.square)
        spread = (sd / power) ** 2
        signal = np.sqrt(larger(1 - spread, 0.0 if data.complete else 0.1))
        return {"rms": np.sqrt(power), "noise": spread / (1 + signal) / signal}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # A few outliers make a peak of pure noise, though the bulk is narrower than a Rayleigh's 0.385 medians.
        noisy = params["noise"] > 1
        if not some(noisy):
            return False
        median, spread = data.middle()
        return noisy & (spread < 0.36 * median)

    def restarts(self, data: Summary) -> Iterator[Params]:
        for noise in (0.1, 1.0):
            yield {"rms": data.quantile(0.5) * np.sqrt(1 + noise), "noise": noise}


class Rice(_RiceFormulas):
    """The magnitude of a signal of size `nu` in plane normal noise of deviation `sigma`.

    At `nu = 0` it is the Rayleigh.
    """

    parameters = (Parameter("nu", nonnegative, Units.SCALE), scale("sigma"))
    working = RiceByPower()
    # The slope in nu is always 0 at nu = 0, so a climb may stop a rounding error short of it.
    limits = (Limit(rayleigh, lambda sigma: {"nu": 0.0, "sigma": sigma}, lambda _, p: p["nu"] < 0.3 * p["sigma"]),)

    def _signal_and_sigma(self, nu: Value, sigma: Value) -> tuple[Value, Value]:
        return (nu / sigma) ** 2, sigma

    def to_working(self, nu: Value, sigma: Value) -> Params:
        return {"rms": np.hypot(nu, math.sqrt(2) * sigma), "noise": 2 * (sigma / nu) ** 2}

    def from_working(self, rms: Value, noise: Value) -> Params:
        return {"nu": rms / np.sqrt(1 + noise), "sigma": rms / np.sqrt(2 + 2 / noise)}

    def mean(self, nu: Value, sigma: Value) -> Value:
        k = (nu / sigma) ** 2 / 2
        laguerre = (1 + k) * scipy.special.i0e(k / 2) + k * scipy.special.i1e(k / 2)
        return sigma * math.sqrt(math.pi / 2) * laguerre

    def variance(self, nu: Value, sigma: Value) -> Value:
        r = (sigma / nu) ** 2
        # The difference cancels for a strong signal, where the series leaves out under 1e-11.
        strong = sigma**2 * (1 - r * (0.5 + r * (0.5 + 1.375 * r)))
        return np.where(r < 1e-3, strong, nu**2 + 2 * sigma**2 - self.mean(nu, sigma) ** 2)

    def draw(self, rng: np.random.Generator, size: Any, nu: Value, sigma: Value) -> Any:
        return np.hypot(rng.normal(nu, sigma, size), rng.normal(0.0, sigma, size))

    def start(self, data: Summary) -> Params:
        power = data.mean(np.square)
        if "nu" in data.known:
            nu = data.known["nu"]
            return {"nu": nu, "sigma": np.sqrt(data.mean(lambda x, nu: (x - nu) ** 2, nu))}
        sigma = data.known["sigma"] if "sigma" in data.known else data.moments()[1]
        return {"nu": np.sqrt(larger(power - 2 * sigma**2, power / 10)), "sigma": sigma}


rice = Rice()
