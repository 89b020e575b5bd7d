"""The Birnbaum-Saunders law."""

from collections.abc import Iterator

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.calculus.special import log_ndtr
from thetahat.families.builtin.normal import standard_logpdf, standard_quantile
from thetahat.families.domains import positive, scale, shape
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def _deviate(x: Value, shape: Value, scale: Value) -> Value:
    return (x - scale) / np.sqrt(x) / (shape * np.sqrt(scale))


class BirnbaumSaunders(Family):
    """Fatigue life: the time for a crack that grows by many small steps to break a part.

    `scale` is the median.
    """

    name = "birnbaum_saunders"
    parameters = (shape(), scale())
    support = positive

    def logpdf(self, x: Value, shape: Value, scale: Value) -> Value:
        slope = np.log(x + scale) - 1.5 * np.log(x) - np.log(2 * shape * np.sqrt(scale))
        return standard_logpdf(_deviate(x, shape, scale)) + slope

    def logcdf(self, x: Value, shape: Value, scale: Value) -> Value:
        return log_ndtr(_deviate(x, shape, scale))

    def logsf(self, x: Value, shape: Value, scale: Value) -> Value:
        return log_ndtr(-_deviate(x, shape, scale))

    def quantile(self, logp: Value, logq: Value, shape: Value, scale: Value) -> Value:
        return scale * np.exp(2 * np.arcsinh(shape * standard_quantile(logp, logq) / 2))

    def mean(self, shape: Value, scale: Value) -> Value:
        return scale * (1 + shape**2 / 2)

    def variance(self, shape: Value, scale: Value) -> Value:
        return (scale * shape) ** 2 * (1 + 1.25 * shape**2)

    def start(self, data: Summary) -> Params:
        # The geometric mean of the arithmetic and harmonic means (Ng, Kundu and Balakrishnan 2003).
        scale = data.known.get("scale", np.sqrt(data.mean() / data.mean(np.reciprocal)))
        square = data.mean(lambda x, scale: (x - scale) ** 2 / x, scale) / scale
        return {"shape": np.sqrt(square), "scale": scale}

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # Above 2, the logarithm's density has two humps, and the data may sit in either.
        # Under truncation, a single broad hump can look just like the upper of the two.
        return params["shape"] > (1 if not data.complete else 2 if "shape" in data.known else np.inf)

    def restarts(self, data: Summary) -> Iterator[Params]:
        start = self.start(data) | data.known
        for width in (start["shape"],) if "shape" in data.known else (start["shape"], 5 * start["shape"]):
            for power in (-2, 2):
                yield {"shape": width, "scale": start["scale"] * width**power}


birnbaum_saunders = BirnbaumSaunders()
