"""The beta-binomial law."""

import math
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import larger, smaller
from thetahat.calculus.special import log1mexp, log_gamma_ratio, xlog1py, xlogy
from thetahat.calculus.special.sums import log_partial_sum
from thetahat.families.builtin.binomial import TRIALS, binomial, log_choose
from thetahat.families.domains import Interval, Parameter, nonnegative, open_unit, positive, shape, unit
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


def _log_mass(x: Value, trials: Value, p: Value, excess: Value) -> Value:
    """The binomial's log probability plus a correction that is 0 at `excess = 1 / (a + b) = 0`."""
    rest = np.maximum(trials - x, 0.0)
    correction = log_gamma_ratio(x, excess / p) + log_gamma_ratio(rest, excess / (1 - p))
    powers = x * np.log(p) + rest * np.log1p(-p)
    return log_choose(x + rest, x) + powers + correction - log_gamma_ratio(trials, excess)


_log_sum = log_partial_sum(_log_mass, 1, 2)


def _tails(x: Value, trials: Value, p: Value, size: Value) -> tuple[Value, Value]:
    below = _log_sum(np.minimum(np.maximum(x, 0.0), trials), trials, p, 1 / size)
    above = _log_sum(np.minimum(np.maximum(trials - x - 1, 0.0), trials), trials, 1 - p, 1 / size)
    left = below < -math.log(2)
    return np.where(left, below, log1mexp(above)), np.where(left, log1mexp(below), above)


class BetaBinomialByMean(Family):
    """In the mean share `p` and `size = a + b`, the binomial is an ordinary edge."""

    name = "beta_binomial"
    parameters = (TRIALS, Parameter("p", open_unit), Parameter("size", positive, reaches_infinity=True))
    support = nonnegative
    discrete = True

    def ends(self, trials: Value, p: Value, size: Value) -> Interval:
        return Interval(0.0, trials)

    def logpdf(self, x: Value, trials: Value, p: Value, size: Value) -> Value:
        return _log_mass(x, trials, p, 1 / size)

    def logcdf(self, x: Value, trials: Value, p: Value, size: Value) -> Value:
        return _tails(x, trials, p, size)[0]

    def logsf(self, x: Value, trials: Value, p: Value, size: Value) -> Value:
        return _tails(x, trials, p, size)[1]

    def mean(self, trials: Value, p: Value, size: Value) -> Value:
        return trials * p

    def variance(self, trials: Value, p: Value, size: Value) -> Value:
        return trials * p * (1 - p) * (1 + (trials - 1) / (size + 1))

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments()
        if "trials" not in data.known:
            return {"trials": larger(mean / data.known.get("p", 0.5), data.max), "p": 0.5, "size": 2.0}
        trials = data.known["trials"]
        p = smaller(larger(mean / trials, 0.1 / (trials * data.count)), 1 - 0.1 / (trials * data.count))
        correlation = (sd**2 / (trials * p * (1 - p)) - 1) / (trials - 1)
        return {"trials": trials, "p": p, "size": 1 / smaller(larger(correlation, 0.01 / trials), 0.9) - 1}


class AllOrNone(Family):
    """Every trial of a row succeeds, with probability `p`, or else none does."""

    name = "all-or-none"
    parameters = (TRIALS, Parameter("p", unit))
    support = nonnegative
    discrete = True
    closed_form = True

    def ends(self, trials: Value, p: Value) -> Interval:
        return Interval(0.0, trials)

    def logpdf(self, x: Value, trials: Value, p: Value) -> Value:
        either = xlogy(np.minimum(x, 1.0), p) + xlog1py(np.minimum(trials - x, 1.0), -p)
        return np.where((x > 0) & (x < trials), -np.inf, either)

    def logcdf(self, x: Value, trials: Value, p: Value) -> Value:
        return np.log1p(-p)

    def logsf(self, x: Value, trials: Value, p: Value) -> Value:
        return np.log(p)

    def start(self, data: Summary) -> Params:
        return binomial.start(data)


class BetaBinomial(Family):
    """Successes in known `trials`, where the chance of success varies from row to row as a beta(a, b).

    Counts that vary no more than a binomial's send `a` and `b` to infinity, and the fit is the binomial.
    """

    name = "beta_binomial"
    parameters = (TRIALS, shape("a"), shape("b"))
    support = nonnegative
    discrete = True
    working = BetaBinomialByMean()
    limits = (
        Limit(binomial, lambda trials, p: {"trials": trials, "a": np.inf, "b": np.inf}),
        Limit(AllOrNone(), lambda trials, p: {"trials": trials, "a": 0.0, "b": 0.0}),
    )

    def to_working(self, trials: Value, a: Value, b: Value) -> Params:
        return {"trials": trials, "p": a / (a + b), "size": a + b}

    def from_working(self, trials: Value, p: Value, size: Value) -> Params:
        return {"trials": trials, "a": p * size, "b": (1 - p) * size}

    def ends(self, trials: Value, a: Value, b: Value) -> Interval:
        return Interval(0.0, trials)

    def draw(self, rng: np.random.Generator, size: Any, trials: Value, a: Value, b: Value) -> Any:
        return rng.binomial(np.asarray(trials, dtype=np.int64), rng.beta(a, b, size))

    def start(self, data: Summary) -> Params:
        known, scout = data.known, data.replaced(data.x)
        if "trials" in known:
            scout.known = {"trials": known["trials"]}
        else:
            scout.known = {"p": known["a"] / (known["a"] + known["b"])}
        return self.from_working(**self.working.start(scout))


beta_binomial = BetaBinomial()
