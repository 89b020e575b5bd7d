"""Counts of events: the Poisson law, and the negative binomial for counts that vary more."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import larger
from thetahat.calculus.special import (
    gammaln,
    log_gamma_ratio,
    log_gammainc,
    log_gammaincc,
    negative_binomial_logcdf,
    negative_binomial_logsf,
    shaped_log,
    xlogy,
)
from thetahat.calculus.special.masses import log_negative_binomial_mass, log_poisson_mass
from thetahat.families.builtin.counts import Counts
from thetahat.families.builtin.logseries import logseries
from thetahat.families.domains import Parameter, nonnegative, positive, shape
from thetahat.families.family import Limit, Params
from thetahat.families.summary import Summary


class Poisson(Counts):
    """The count of events that arrive independently, `rate` of them on average."""

    name = "poisson"
    parameters = (Parameter("rate", nonnegative),)
    closed_form = True

    def logpdf(self, x: Value, rate: Value) -> Value:
        if self.is_careful:
            return log_poisson_mass(x, rate)
        return xlogy(x, rate) - rate - gammaln(x + 1)

    def logcdf(self, x: Value, rate: Value) -> Value:
        return log_gammaincc(x + 1, rate)

    def logsf(self, x: Value, rate: Value) -> Value:
        return log_gammainc(x + 1, rate)

    def mean(self, rate: Value) -> Value:
        return rate

    def variance(self, rate: Value) -> Value:
        return rate

    def draw(self, rng: np.random.Generator, size: Any, rate: Value) -> Any:
        return rng.poisson(rate, size)

    def start(self, data: Summary) -> Params:
        return {"rate": data.mean()}


poisson = Poisson()


class NegativeBinomial(Counts):
    """Counts that vary more than a Poisson's: the variance is `mean + mean**2 / size`.

    At `size = inf` it is the Poisson. With its zeros truncated away, at `size = 0` it is the logseries.
    """

    name = "negative_binomial"
    parameters = (shape("mean"), Parameter("size", positive, reaches_infinity=True))
    limits = (
        Limit(poisson, lambda rate: {"mean": rate, "size": np.inf}),
        Limit(logseries, lambda p: {"mean": 0.0, "size": 0.0}, beyond=0.0),
    )

    def logpdf(self, x: Value, mean: Value, size: Value) -> Value:
        excess = 1 / size
        if self.is_careful:
            return log_negative_binomial_mass(x, mean, excess)
        odds = np.log(mean) - np.log1p(mean * excess)
        return log_gamma_ratio(x, excess) + x * odds - shaped_log(mean, excess) - gammaln(x + 1)

    def logcdf(self, x: Value, mean: Value, size: Value) -> Value:
        return negative_binomial_logcdf(x, mean, 1 / size)

    def logsf(self, x: Value, mean: Value, size: Value) -> Value:
        return negative_binomial_logsf(x, mean, 1 / size)

    def mean(self, mean: Value, size: Value) -> Value:
        return mean

    def variance(self, mean: Value, size: Value) -> Value:
        return mean + mean**2 / size

    def draw(self, rng: np.random.Generator, count: Any, mean: Value, size: Value) -> Any:
        finite = np.minimum(size, 1e20)
        return rng.poisson(rng.gamma(finite, mean / finite, count))

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments()
        return {"mean": mean, "size": mean**2 / larger(sd**2 - mean, 0.01 * mean)}


negative_binomial = NegativeBinomial()
