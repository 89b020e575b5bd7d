"""The Nakagami law."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.special import log_gamma_ratio
from thetahat.families.builtin.gamma import by_mean, shape_and_mean, standard_quantile
from thetahat.families.domains import Parameter, Units, positive, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


class Nakagami(Family):
    """The amplitude of a fading signal. Its square is gamma with shape `m` and mean `omega`."""

    name = "nakagami"
    parameters = (shape("m"), Parameter("omega", positive, Units.SQUARE))
    support = positive
    closed_form = True

    def logpdf(self, x: Value, m: Value, omega: Value) -> Value:
        return by_mean.logpdf(x * x, m, omega) + np.log(2 * x)

    def logcdf(self, x: Value, m: Value, omega: Value) -> Value:
        return by_mean.logcdf(x * x, m, omega)

    def logsf(self, x: Value, m: Value, omega: Value) -> Value:
        return by_mean.logsf(x * x, m, omega)

    def quantile(self, logp: Value, logq: Value, m: Value, omega: Value) -> Value:
        return np.sqrt(omega / m * standard_quantile(logp, logq, m))

    def mean(self, m: Value, omega: Value) -> Value:
        return np.sqrt(omega) * np.exp(log_gamma_ratio(0.5, 1 / m))

    def variance(self, m: Value, omega: Value) -> Value:
        return -omega * np.expm1(2 * log_gamma_ratio(0.5, 1 / m))

    def draw(self, rng: np.random.Generator, size: Any, m: Value, omega: Value) -> Any:
        return np.sqrt(rng.gamma(m, omega / m, size))

    def start(self, data: Summary) -> Params:
        return dict(zip(self.names, shape_and_mean(data, data.known.get("omega"), np.square), strict=True))


nakagami = Nakagami()
