"""Pearson's third law."""

from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import log_gamma_law, shaped_exp, shaped_log, tails
from thetahat.families.domains import Interval, Parameter, location, scale
from thetahat.families.family import Family, Limit, Params
from thetahat.families.shifted import family_of
from thetahat.families.summary import Summary

# Beyond these the density is infinite at the end of the support, so the likelihood has no bound there.
_SKEW = Parameter("skew", search=Interval(-2.0, 2.0, "neither"))


def _log_odds(x: Value, mean: Value, sd: Value, skew: Value) -> Value:
    return log_gamma_law.log_odds(shaped_log((x - mean) / sd, skew / 2), skew / 2)


def _exponential(sign: float) -> Limit:
    law = family_of("shifted exponential" if sign > 0 else "mirrored shifted exponential")
    return Limit(law, lambda rate, loc: {"mean": loc + sign / rate, "sd": 1 / rate, "skew": 2 * sign})


class Pearson3(Family):
    """A gamma law moved and perhaps mirrored to have this mean, deviation and skewness. Used for floods.

    At `skew = 0` it is the normal. Otherwise the support ends at `mean - 2 * sd / skew`.
    """

    name = "pearson3"
    parameters = (location("mean"), scale("sd"), _SKEW)
    spikes = True
    irregularity = "for skew of 1.41 or more in size"

    @cached_property
    def special_cases(self) -> tuple[Limit, ...]:  # type: ignore[override]
        return _exponential(1.0), _exponential(-1.0)

    def ends(self, mean: Value, sd: Value, skew: Value) -> Interval:
        end = mean - 2 * sd / skew
        return Interval(np.where(skew > 0, end, -np.inf), np.where(skew < 0, end, np.inf), "neither")

    def logpdf(self, x: Value, mean: Value, sd: Value, skew: Value) -> Value:
        return log_gamma_law.unlogged_logpdf((x - mean) / sd, skew / 2) - np.log(sd)

    def logcdf(self, x: Value, mean: Value, sd: Value, skew: Value) -> Value:
        return tails.log_lower(_log_odds(x, mean, sd, skew))

    def logsf(self, x: Value, mean: Value, sd: Value, skew: Value) -> Value:
        return tails.log_upper(_log_odds(x, mean, sd, skew))

    def quantile(self, logp: Value, logq: Value, mean: Value, sd: Value, skew: Value) -> Value:
        return mean + sd * shaped_exp(log_gamma_law.quantile(logp, logq, skew / 2), skew / 2)

    def mean(self, mean: Value, sd: Value, skew: Value) -> Value:
        return mean

    def variance(self, mean: Value, sd: Value, skew: Value) -> Value:
        return sd**2

    def draw(self, rng: np.random.Generator, size: Any, mean: Value, sd: Value, skew: Value) -> Any:
        return mean + sd * shaped_exp(log_gamma_law.draw(rng, size, skew / 2), skew / 2)

    def start(self, data: Summary) -> Params:
        # The skewness is close to 6.1 times the L-skewness (Hosking and Wallis 1997).
        mean, spread, third = data.l_moments()
        skew: Lane = data.known.get("skew", smaller(larger(6.1 * third / spread, -1.7), 1.7))
        mean = data.known.get("mean", mean)
        sd: Lane = data.known.get("sd", np.sqrt(np.pi) * spread * (1 + skew**2 / 32))
        # How near the data come to the end of the support, where 1 is on it.
        reach = larger(skew * (mean - data.min), skew * (mean - data.max)) / (2 * sd)
        excess = larger(reach / (1 - 0.5 / (data.count + 4) ** 0.6), 1.0)
        if "skew" not in data.known:
            return {"mean": mean, "sd": sd, "skew": skew / excess}
        if "sd" not in data.known:
            return {"mean": mean, "sd": sd * excess, "skew": skew}
        return {
            "mean": mean - sd * skew * reach * (1 - 1 / excess) / larger(skew**2 / 2, 1e-300),
            "sd": sd,
            "skew": skew,
        }

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count * data.ended < 15

    def scan(self, data: Summary) -> tuple[str, Any]:
        return "skew", (-1.97, -1.85, -1.6, -1.2, -0.6, 0.0, 0.6, 1.2, 1.6, 1.85, 1.97)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        skew = params["skew"]
        if abs(skew) < 1.9999:
            return None
        # If the outermost values are censored, the end may stay clear of the data at any skewness.
        distances = abs(1 + skew / 2 * (data.x - params["mean"]) / params["sd"])
        if data.complete or distances.min() < 1e-9:
            side, value = ("lower", "smallest") if skew > 0 else ("upper", "largest")
            return f"skew passes {np.sign(skew) * 2:g}, where the {side} end closes on the {value} value"
        return None

    def irregular(self, params: Params) -> Lane:
        return params["skew"] ** 2 >= 2


pearson3 = Pearson3()
