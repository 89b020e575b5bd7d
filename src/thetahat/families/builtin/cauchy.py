"""The Cauchy law."""

import math
from collections.abc import Iterator

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import Lane
from thetahat.families.builtin.student_t import densest_places
from thetahat.families.domains import location, scale
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary


def _standard_logcdf(z: Value) -> Value:
    """From the angle of the smaller tail, which keeps its digits however far out z is."""
    side = np.where(z < 0, -1.0, 1.0)
    smaller = np.arctan2(1.0, side * z) / math.pi
    return np.where(z < 0, np.log(smaller), np.log1p(-smaller))


class Cauchy(Family):
    """A peak with tails so heavy that it has no mean. The quartiles are `loc - scale` and `loc + scale`."""

    name = "cauchy"
    parameters = (location(), scale())

    def logpdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return -np.log1p((x - loc) ** 2 * scale**-2) - np.log(math.pi * scale)

    def logcdf(self, x: Value, loc: Value, scale: Value) -> Value:
        return _standard_logcdf((x - loc) / scale)

    def logsf(self, x: Value, loc: Value, scale: Value) -> Value:
        return _standard_logcdf((loc - x) / scale)

    def quantile(self, logp: Value, logq: Value, loc: Value, scale: Value) -> Value:
        smaller = np.exp(np.minimum(logp, logq))
        distance = np.where(smaller < 0.25, 1 / np.tan(math.pi * smaller), np.tan(math.pi * (0.5 - smaller)))
        return loc + scale * np.where(logp < logq, -distance, distance)

    def mean(self, loc: Value, scale: Value) -> Value:
        return np.nan * (loc + scale)

    variance = mean

    def start(self, data: Summary) -> Params:
        return dict(zip(self.names, data.middle(), strict=True))

    def may_have_other_peaks(self, data: Summary, params: Params) -> Lane:
        # With the scale free and the data complete there is one peak (Copas 1975),
        # unless two values have half the weight each, and the whole semicircle between them is as likely.
        loc, scale = params["loc"], params["scale"]
        on_semicircle = abs((loc - data.min) * (data.max - loc) - scale * scale) < 1e-6 * scale * scale
        return ("scale" in data.known) | ((data.count < 20) & (not data.complete)) | on_semicircle

    def restarts(self, data: Summary) -> Iterator[Params]:
        width = data.known.get("scale", data.middle()[1] / 4)
        for loc in densest_places(data, width):
            yield {"loc": loc, "scale": width}


cauchy = Cauchy()
