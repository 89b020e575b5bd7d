"""The Lomax law."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane, larger, smaller
from thetahat.calculus.special import shaped_exp
from thetahat.families.builtin.exponential import exponential
from thetahat.families.builtin.extremes import gpd
from thetahat.families.domains import Parameter, nonnegative, positive, scale, shape
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


class LomaxAsGPD(Family):
    """With `spread = scale / shape` held, the exponential is a plain edge."""

    name = "lomax"
    parameters = (Parameter("shape", positive, reaches_infinity=True), scale("spread"))
    support = nonnegative
    spikes = True

    def logpdf(self, x: Value, shape: Value, spread: Value) -> Value:
        return gpd.logpdf(x, spread, 1 / shape)

    def logsf(self, x: Value, shape: Value, spread: Value) -> Value:
        return gpd.logsf(x, spread, 1 / shape)

    def quantile(self, logp: Value, logq: Value, shape: Value, spread: Value) -> Value:
        return gpd.quantile(logp, logq, spread, 1 / shape)

    def mean(self, shape: Value, spread: Value) -> Value:
        return gpd.mean(spread, 1 / shape)

    def variance(self, shape: Value, spread: Value) -> Value:
        return gpd.variance(spread, 1 / shape)

    def start(self, data: Summary) -> Params:
        median = larger(data.quantile(0.5), 1e-6 * data.mean())
        # Against the median, the 87.5% point is 1 + g + g**2, where g = 2 ** (1 / shape).
        g = np.sqrt(larger(data.quantile(0.875) / median, 3.0) - 0.75) - 0.5
        tail = np.reciprocal(data.known["shape"]) if "shape" in data.known else smaller(np.log2(g), 30.0)
        return {"shape": np.reciprocal(tail), "spread": median / shaped_exp(np.log(2), tail)}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        return data.count < 25

    def scan(self, data: Summary) -> tuple[str, Any]:
        return "shape", (np.inf, 3.0, 1.2, 0.6, 0.35, 0.2, 0.1)

    def degenerate(self, data: Summary, params: Params) -> str | None:
        if data.min == 0 and params["spread"] < 1e-9 * data.x[data.x > 0].min(initial=1.0):
            return "scale shrinks to 0 around the values that are 0"
        return None


class Lomax(Family):
    """Amounts from 0 up with a power-law tail of index `shape`, such as claim sizes.

    If the data vary less than an exponential's, the best fit is the exponential limit.
    """

    name = "lomax"
    parameters = (shape(), scale())
    support = nonnegative
    working = LomaxAsGPD()
    limits = (Limit(exponential, lambda rate: {"shape": np.inf, "scale": np.inf}),)

    def to_working(self, shape: Value, scale: Value) -> Params:
        return {"shape": shape, "spread": scale / shape}

    def from_working(self, shape: Value, spread: Value) -> Params:
        return {"shape": shape, "scale": spread * shape}

    def start(self, data: Summary) -> Params:
        scale = data.known.get("scale", data.mean())
        return {"shape": data.ended / data.mean(lambda x, scale: np.log1p(x / scale), scale), "scale": scale}


lomax = Lomax()
