"""Log probabilities of counts of any size, in the saddle-point form of Loader (2000)."""

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import primitive
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI, digamma, stirling_remainder
from thetahat.calculus.special.logs import xlogy
from thetahat.calculus.special.shaped import log1pmx, shaped_log_excess


@primitive(lambda x, rate: np.log(rate) - digamma(x + 1), lambda x, rate: xlogy(x, rate, order=1) - 1)
def log_poisson_mass(x: Value, rate: Value) -> Value:
    """`x * log(rate) - rate - gammaln(x + 1)`."""
    count = np.where(x > 0, x, 1.0)
    gap = (rate - count) / count
    shortfall = np.where(gap > -0.5, log1pmx(gap), np.log(rate / count) - gap)
    stirling = np.log(count) / 2 + HALF_LOG_TWO_PI + stirling_remainder(1 / count)
    return np.where(x > 0, count * shortfall - stirling, -rate)


def log_negative_binomial_mass(x: Value, mean: Value, excess: Value) -> Value:
    """With `excess = 1 / size`: a Poisson's at the rate that x suggests, and terms that vanish with it."""
    shrunk, widening = (x - mean) / (1 + mean * excess), np.log1p(x * excess)
    far = excess * shrunk < -0.5
    by_logs = (widening - np.log1p(mean * excess)) / np.where(far, excess, 1.0) - shrunk
    shortfall = np.where(far, by_logs, shaped_log_excess(np.where(far, 0.0, shrunk), excess))
    remainders = stirling_remainder(excess / (1 + x * excess)) - stirling_remainder(excess)
    rate = mean * (1 + x * excess) / (1 + mean * excess)
    return log_poisson_mass(x, rate) + shortfall - widening / 2 + remainders
