"""The beta law."""

from typing import Any

import numpy as np
import scipy

from thetahat.calculus.graph import Value
from thetahat.calculus.special import betaln, log_betainc, log_betaincc
from thetahat.families.domains import open_unit, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class Beta(Family):
    """Proportions strictly between 0 and 1, with mean `a / (a + b)`."""

    name = "beta"
    parameters = (shape("a"), shape("b"))
    support = open_unit

    def logpdf(self, x: Value, a: Value, b: Value) -> Value:
        return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - betaln(a, b)

    def logcdf(self, x: Value, a: Value, b: Value) -> Value:
        return log_betainc(a, b, x, 1 - x)

    def logsf(self, x: Value, a: Value, b: Value) -> Value:
        return log_betaincc(a, b, x, 1 - x)

    def quantile(self, logp: Value, logq: Value, a: Value, b: Value) -> Value:
        lower, upper = scipy.special.betaincinv, scipy.special.betainccinv
        return np.where(logp < logq, lower(a, b, np.exp(logp)), upper(a, b, np.exp(logq)))

    def mean(self, a: Value, b: Value) -> Value:
        return a / (a + b)

    def variance(self, a: Value, b: Value) -> Value:
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def draw(self, rng: np.random.Generator, size: Any, a: Value, b: Value) -> Any:
        # With small shapes a draw can round to an end, which the support leaves out.
        return np.clip(rng.beta(a, b, size), 5e-324, 1 - 2**-53)

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments()
        total = np.maximum(mean * (1 - mean) / sd**2 - 1, 1e-3)
        return {"a": mean * total, "b": (1 - mean) * total}


beta = Beta()
