"""Successes in one trial, and in several."""

from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import larger
from thetahat.calculus.special import betaln, log_betainc, log_betaincc, xlog1py, xlogy
from thetahat.calculus.special.masses import log_poisson_mass
from thetahat.families.builtin.counts import Counts
from thetahat.families.domains import Interval, Parameter, unit
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary

TRIALS = Parameter("trials", Interval(0.0, np.inf, "left", whole=True), known=True)


def log_choose(n: Value, k: Value) -> Value:
    return -np.log1p(n) - betaln(n - k + 1, k + 1)


class Bernoulli(Family):
    """One trial: 1 with probability `p`, otherwise 0.

    >>> th.fit([1, 0, 0, 0], "bernoulli").params
    {'p': 0.25}
    """

    name = "bernoulli"
    parameters = (Parameter("p", unit),)
    support = unit
    discrete = True
    closed_form = True

    def logpdf(self, x: Value, p: Value) -> Value:
        return xlogy(x, p) + xlog1py(1 - x, -p)

    # Inside the support a tail is asked for only at 0, and `x + 1` keeps it a value for each row.
    def logcdf(self, x: Value, p: Value) -> Value:
        return xlog1py(x + 1, -p)

    def logsf(self, x: Value, p: Value) -> Value:
        return xlogy(x + 1, p)

    def quantile(self, logp: Value, logq: Value, p: Value) -> Value:
        return 1.0 * (logq < np.log(p) * (1 + 1e-12))

    def mean(self, p: Value) -> Value:
        return p

    def variance(self, p: Value) -> Value:
        return p * (1 - p)

    def start(self, data: Summary) -> Params:
        return {"p": data.mean()}


class Binomial(Counts):
    """Successes in a known number of trials, given as `fixed={"trials": n}`: one number, or one a row."""

    name = "binomial"
    parameters = (TRIALS, Parameter("p", unit))
    closed_form = True

    def ends(self, trials: Value, p: Value) -> Interval:
        return Interval(0.0, trials)

    def logpdf(self, x: Value, trials: Value, p: Value) -> Value:
        if self.is_careful:
            parts = log_poisson_mass(x, trials * p) + log_poisson_mass(trials - x, trials * (1 - p))
            return parts - log_poisson_mass(trials, trials)
        return log_choose(trials, x) + xlogy(x, p) + xlog1py(trials - x, -p)

    def logcdf(self, x: Value, trials: Value, p: Value) -> Value:
        return log_betaincc(x + 1, trials - x, p, 1 - p)

    def logsf(self, x: Value, trials: Value, p: Value) -> Value:
        return log_betainc(x + 1, trials - x, p, 1 - p)

    def mean(self, trials: Value, p: Value) -> Value:
        return trials * p

    def variance(self, trials: Value, p: Value) -> Value:
        return trials * p * (1 - p)

    def draw(self, rng: np.random.Generator, size: Any, trials: Value, p: Value) -> Any:
        return rng.binomial(np.asarray(trials, dtype=np.int64), p, size)

    def start(self, data: Summary) -> Params:
        mean = data.mean()
        if "trials" in data.known:
            return {"trials": data.known["trials"], "p": mean / data.known["trials"]}
        p = data.known.get("p", 0.5)
        return {"trials": larger(mean / p, data.max), "p": p}


bernoulli, binomial = Bernoulli(), Binomial()
