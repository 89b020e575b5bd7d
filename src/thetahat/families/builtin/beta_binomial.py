"""The beta-binomial law."""

import math
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.lanes import larger, smaller
from thetahat.calculus.special import log1mexp, log_gamma_ratio, xlog1py, xlogy
from thetahat.calculus.special.sums import log_partial_sum
from thetahat.families.builtin.binomial import TRIALS, binomial, log_choose
from thetahat.families.domains import Interval, Parameter, nonnegative, positive, shape, unit
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary


def _log_mass(x: Value, trials: Value, odds: Value, excess: Value) -> Value:
    """The binomial's log probability plus a correction that is 0 at `excess = 1 / (a + b) = 0`."""
    rest = np.maximum(trials - x, 0.0)
    correction = log_gamma_ratio(x, excess * (1 + 1 / odds)) + log_gamma_ratio(rest, excess * (1 + odds))
    powers = -x * np.log1p(1 / odds) - rest * np.log1p(odds)
    return log_choose(x + rest, x) + powers + correction - log_gamma_ratio(trials, excess)


_log_sum = log_partial_sum(_log_mass, 1, 2)


def _tails(x: Value, trials: Value, odds: Value, size: Value) -> tuple[Value, Value]:
    below = _log_sum(np.minimum(np.maximum(x, 0.0), trials), trials, odds, 1 / size)
    above = _log_sum(np.minimum(np.maximum(trials - x - 1, 0.0), trials), trials, 1 / odds, 1 / size)
    left = below < -math.log(2)
    return np.where(left, below, log1mexp(above)), np.where(left, log1mexp(below), above)


class BetaBinomialByOdds(Family):
    """In `odds = a / b` and `size = a + b`, the binomial is an ordinary edge, and a share near 1 keeps its digits."""

    name = "beta_binomial"
    parameters = (TRIALS, shape("odds"), Parameter("size", positive, reaches_infinity=True))
    support = nonnegative
    discrete = True

    def ends(self, trials: Value, odds: Value, size: Value) -> Interval:
        return Interval(0.0, trials)

    def logpdf(self, x: Value, trials: Value, odds: Value, size: Value) -> Value:
        return _log_mass(x, trials, odds, 1 / size)

    def logcdf(self, x: Value, trials: Value, odds: Value, size: Value) -> Value:
        return _tails(x, trials, odds, size)[0]

    def logsf(self, x: Value, trials: Value, odds: Value, size: Value) -> Value:
        return _tails(x, trials, odds, size)[1]

    def mean(self, trials: Value, odds: Value, size: Value) -> Value:
        return trials * odds / (1 + odds)

    def variance(self, trials: Value, odds: Value, size: Value) -> Value:
        return trials * odds / (1 + odds) ** 2 * (1 + (trials - 1) / (size + 1))

    def start(self, data: Summary) -> Params:
        mean, sd = data.moments()
        if "trials" not in data.known:
            trials = larger(mean * (1 + 1 / data.known.get("odds", 1.0)), data.max)
            return {"trials": trials, "odds": 1.0, "size": 2.0}
        trials = data.known["trials"]
        p = smaller(larger(mean / trials, 0.1 / (trials * data.count)), 1 - 0.1 / (trials * data.count))
        correlation = (sd**2 / (trials * p * (1 - p)) - 1) / (trials - 1)
        size = 1 / smaller(larger(correlation, 0.01 / trials), 0.9) - 1
        return {"trials": trials, "odds": p / (1 - p), "size": size}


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
    working = BetaBinomialByOdds()
    limits = (
        Limit(binomial, lambda trials, p: {"trials": trials, "a": np.inf, "b": np.inf}),
        Limit(AllOrNone(), lambda trials, p: {"trials": trials, "a": 0.0, "b": 0.0}),
    )

    def to_working(self, trials: Value, a: Value, b: Value) -> Params:
        return {"trials": trials, "odds": a / b, "size": a + b}

    def from_working(self, trials: Value, odds: Value, size: Value) -> Params:
        return {"trials": trials, "a": size * odds / (1 + odds), "b": size / (1 + odds)}

    def ends(self, trials: Value, a: Value, b: Value) -> Interval:
        return Interval(0.0, trials)

    def draw(self, rng: np.random.Generator, size: Any, trials: Value, a: Value, b: Value) -> Any:
        return rng.binomial(np.asarray(trials, dtype=np.int64), rng.beta(a, b, size))

    def start(self, data: Summary) -> Params:
        known, scout = data.known, data.replaced(data.x)
        if "trials" in known:
            scout.known = {"trials": known["trials"]}
        else:
            scout.known = {"odds": known["a"] / known["b"]}
        return self.from_working(**self.working.start(scout))


beta_binomial = BetaBinomial()
