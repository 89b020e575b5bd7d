"""Student's t."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import log_gamma_ratio, shaped_log, student_t_logcdf, student_t_logsf
from thetahat.families.builtin.normal import LOG_ROOT_TWO_PI, normal
from thetahat.families.domains import Parameter, location, positive, scale
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class StudentT(Family):
    """A bell curve with power-law tails, which outliers barely move.

    A small `df` means heavy tails; at `df = inf` it is the normal. `scale` is not the standard deviation.
    """

    name = "student_t"
    parameters = (Parameter("df", positive, reaches_infinity=True), location(), scale())
    spikes = True
    limits = (Limit(normal, lambda mu, sigma: {"df": np.inf, "loc": mu, "scale": sigma}),)

    def logpdf(self, x: Value, df: Value, loc: Value, scale: Value) -> Value:
        tail = 1 / df
        constant = log_gamma_ratio(0.5, 2 * tail) - LOG_ROOT_TWO_PI - np.log(scale)
        return constant - (1 + tail) / 2 * shaped_log((x - loc) ** 2 * scale**-2, tail)

    def logcdf(self, x: Value, df: Value, loc: Value, scale: Value) -> Value:
        return student_t_logcdf((x - loc) / scale, 1 / df)

    def logsf(self, x: Value, df: Value, loc: Value, scale: Value) -> Value:
        return student_t_logsf((x - loc) / scale, 1 / df)

    def quantile(self, logp: Value, logq: Value, df: Value, loc: Value, scale: Value) -> Value:
        lower = scipy.special.stdtrit(np.minimum(df, 1e20), np.exp(np.minimum(logp, logq)))
        return loc + scale * np.where(logp < logq, lower, -lower)

    def mean(self, df: Value, loc: Value, scale: Value) -> Value:
        return np.where(df > 1, loc, np.nan)

    def variance(self, df: Value, loc: Value, scale: Value) -> Value:
        return np.where(df > 2, scale**2 / (1 - 2 / df), np.where(df > 1, np.inf, np.nan))

    def draw(self, rng: np.random.Generator, size: Any, df: Value, loc: Value, scale: Value) -> Any:
        return loc + scale * rng.standard_t(np.minimum(df, 1e20), size)

    def start(self, data: Summary) -> Params:
        median, spread = data.middle()
        # Curves through the t's own quantiles for df from 1 up. The normal's 5%-95% range is 4.88 spreads.
        excess = np.log((data.quantile(0.95) - data.quantile(0.05)) / (4.88 * spread))
        tail = smaller(larger(1.5 * excess / (1 + 0.45 * abs(excess)), 0.05), 3.0)
        tail = np.reciprocal(data.known["df"]) if "df" in data.known else tail
        return {
            "df": np.reciprocal(tail),
            "loc": median,
            "scale": spread / (0.6745 + tail * (0.25 + 0.076 * tail)),
        }

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # With df of at least 1 known and the scale free there is one peak (Kent and Tyler 1991).
        return (data.count < 20) | (params["df"] < 0.8) | ("scale" in data.known)

    def restarts(self, data: Summary) -> Iterator[Params]:
        mean, sd = data.moments()
        yield {"df": np.inf, "loc": mean, "scale": sd}
        for loc in densest_places(data, data.known.get("scale", data.middle()[1] / 4)):
            near = data.replaced(abs(data.x - loc)).quantile(0.4)
            yield {"df": 1.0, "loc": loc, "scale": near or sd}

    def degenerate(self, data: Summary, params: Params) -> str | None:
        collapsed = (
            params["scale"] < 1e-9 * np.diff(np.unique(data.x)).min(initial=1.0) if params["scale"] < 1e-9 else False
        )
        return "scale shrinks to 0 around a single value" if collapsed else None


def densest_places(data: Summary, width: float, most: int = 8) -> list[float]:
    """Data values that are peaks of a Cauchy likelihood of this scale, the highest first."""
    places = np.unique(
        [data.quantile(share) for share in (np.arange(200) + 0.5) / 200] if len(data.x) > 200 else data.x
    )
    heights = np.array(
        [
            -np.inf,
            *(-data.mean(lambda x, at: np.log1p(((x - at) / width) ** 2), at) for at in places),
            -np.inf,
        ]
    )
    apart = np.concatenate(([True], np.diff(places) > width, [True]))
    peaks = ((heights[1:-1] >= heights[:-2]) | apart[:-1]) & ((heights[1:-1] >= heights[2:]) | apart[1:])
    best: list[float] = places[peaks][np.argsort(-heights[1:-1][peaks], kind="stable")[:most]].tolist()
    return best


student_t = StudentT()
