"""The law of `Z + E / rate`, a standard normal plus an exponential, which is made of Mills ratios.

The inverse Gaussian's tails are the same two functions.
"""

import numpy as np

from thetahat.calculus.elementary import polynomial
from thetahat.calculus.graph import Value
from thetahat.calculus.special.gamma import HALF_LOG_TWO_PI
from thetahat.calculus.special.logs import log1mexp, logaddexp
from thetahat.calculus.special.normal import log_ndtr, reversed_hazard


def log_carried(z: Value, rate: Value) -> Value:
    """The log probability that Z is below z and the sum above it. Times `rate`, it is the density."""
    u = z - rate
    # Each form cancels where the other is used: the first against u**2, the second against z**2.
    beyond = log_ndtr(u) - rate * (z - rate / 2)
    return np.where(u > 0, beyond, -z * z / 2 - HALF_LOG_TWO_PI - np.log(reversed_hazard(u)))


def logsf(z: Value, rate: Value) -> Value:
    return logaddexp(log_ndtr(-z), log_carried(z, rate))


def logcdf(z: Value, rate: Value) -> Value:
    """The normal's lower tail, less the share of it that is carried past z."""
    left = np.log(reversed_hazard(z) / reversed_hazard(z - rate))
    log_share = np.where(z < 0, left, log_carried(z, rate) - log_ndtr(z))
    # That is a difference of the log Mills ratio over a step of `rate`. For a short step the midpoint
    # rule is better; both are good to 1e-10 where they meet.
    middle = z - rate / 2
    hazard = reversed_hazard(middle)
    slope = np.where(middle < -100, polynomial(middle**-2, (-1, 2, -10, 74)) / middle, middle + hazard)
    short = rate < 3e-5 * np.maximum(abs(z), 1.0)
    return log_ndtr(z) + log1mexp(np.where(short, -rate * slope, log_share))
