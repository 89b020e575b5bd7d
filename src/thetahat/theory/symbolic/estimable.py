"""Unbiased functions of a complete sufficient statistic, found from the form of the density.

By the theorem of Lehmann and Scheffé, each is the minimum-variance unbiased estimator of its mean.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy
import sympy as sp

from thetahat.engines.table import Floats
from thetahat.theory.symbolic.attainment import combination
from thetahat.theory.symbolic.classical import Estimator, classical
from thetahat.theory.symbolic.law import LARGEST, SMALLEST, Law
from thetahat.theory.symbolic.solving import solve
from thetahat.theory.symbolic.structure import exponential_form
from thetahat.theory.symbolic.sums import N, tidy
from thetahat.theory.symbolic.translate import Term


def _one(x: Floats) -> Any:
    return np.ones(x.shape[:-1])


class Estimable:
    def __init__(self, law: Law, known: Mapping[str, float]) -> None:
        self.law, self._known = law, dict(known)
        self._classical = classical(law, law.probes(1, known)[0])
        self._probes = law.probes(len(self._classical.estimators) + len(law.free) + 6, known)
        self._seen: dict[Term, list[Term]] = {}
        self._form = exponential_form(law)
        self._is_full = bool(self._form and self._form.is_full)

    @property
    def is_complete(self) -> bool:
        return self._is_full or bool(self._classical.estimators) or self._edge is not None

    def _values(self, term: Term) -> list[Term]:
        if term not in self._seen:
            self._seen[term] = [self.law.value(term, probe) for probe in self._probes]
        return self._seen[term]

    def _weights(self, basis: list[Term], target: Term) -> list[float] | None:
        return combination([self._values(term) for term in basis], self._values(target))

    def _numeric(self, term: Term, *symbols: Term) -> Callable[..., Any]:
        known = [self.law.symbols[name] for name in self._known]
        function = sp.lambdify([*symbols, *known], term, ["scipy", "numpy"], dummify=True)
        constants = tuple(self._known.values())
        return lambda *values: function(*values, *constants)

    def _average(self, statistic: Term) -> Estimator:
        function = self._numeric(statistic, self.law.x)
        return lambda x: function(x).mean(-1)

    def moment(self, name: str) -> Term | None:
        """The mean or variance of a family that declares none, where the form of its density shows it."""
        if name in self._classical.moments:
            return self._classical.moments[name]
        if not (self._form and self._is_full and self.law.x in self._form.statistics):
            return None
        mean = self._form.means[self._form.statistics.index(self.law.x)]
        return mean if name == "mean" else self._variance if len(self.law.free) == 1 else None

    def _decided(self, *branches: Term) -> Term:
        """Without the branches that the known parameters rule out."""
        known = {self.law.symbols[name]: sp.Float(value) for name, value in self._known.items()}
        return sp.Piecewise(*((term, test.xreplace(known)) for term, test in branches))

    def estimator(self, target: Term) -> Estimator | None:
        target = target.replace(sp.Piecewise, self._decided)
        basis = [(sp.S.One, _one), *self._classical.estimators, *self._moments]
        weights = self._weights([term for term, _ in basis], target)
        if weights is None:
            return self._power(target) or self._exponential(target) or self._at_edge(target)
        parts = [(weight, part) for weight, (_, part) in zip(weights, basis, strict=True) if weight]
        return lambda x: sum((weight * part(x) for weight, part in parts), np.zeros(x.shape[:-1]))

    @cached_property
    def _variance(self) -> Term:
        assert self._form
        symbol = self.law.free[0]
        return tidy(self._form.means[0].diff(symbol) / self._form.natural[0].diff(symbol))

    @cached_property
    def _quadratic(self) -> list[float] | None:
        """A single statistic's variance as a quadratic in its mean, where it is one (Morris 1982)."""
        if not (self._form and self._is_full and len(self.law.free) == 1):
            return None
        mean = self._form.means[0]
        return self._weights([sp.S.One, mean, mean**2], self._variance)

    @cached_property
    def _moments(self) -> list[tuple[Term, Estimator]]:
        if not (self._form and self._is_full):
            return []
        averages = [self._average(statistic) for statistic in self._form.statistics]
        found = list(zip(self._form.means, averages, strict=True))
        if self._quadratic:
            a, b, c = self._quadratic

            def square(x: Floats) -> Any:
                n, average = x.shape[-1], averages[0](x)
                return (n * average**2 - a - b * average) / (n + c)

            found.append((self._form.means[0] ** 2, square))
        return found

    def _power(self, target: Term) -> Estimator | None:
        """Where the statistic less a constant is a gamma variable, any power of its scale can be had."""
        if not (self._form and self._quadratic and self._quadratic[2] > 0):
            return None
        symbol, mean, shape = self.law.free[0], self._form.means[0], 1 / self._quadratic[2]
        # The variance is `excess**2 / shape` in that case, so this is the mean of the gamma variable.
        excess = 2 * self._variance * mean.diff(symbol) / self._variance.diff(symbol)
        power = excess * target.diff(symbol) / (target * mean.diff(symbol))
        constants = (mean - excess, power, target / abs(excess) ** power, excess**2 / self._variance)
        if any(self._weights([sp.S.One], constant) is None for constant in constants):
            return None
        origin, exponent, factor, _ = (float(self._values(constant)[0]) for constant in constants)
        average = self._average(self._form.statistics[0] - (sp.Float(origin, 17) if abs(origin) > 1e-45 else 0))

        def estimator(x: Floats) -> Any:
            size = x.shape[-1] * shape
            ratio = scipy.special.poch(size, exponent) if size + exponent > 0 else np.nan
            return factor * (size * abs(average(x))) ** exponent / ratio

        return estimator

    def _exponential(self, target: Term) -> Estimator | None:
        """Such as a Poisson's chance of no event, or an exponential's of surviving a given time."""
        if not (self._form and self._quadratic) or self._quadratic[0] or target.has(sp.Piecewise):
            return None
        (_, b, c), mean = self._quadratic, self._form.means[0]
        weights = None if b and c else self._weights([sp.S.One, mean if b else 1 / mean], sp.log(target))
        if weights is None or (c and weights[1] * self._values(mean)[0] > 0):
            return None
        (constant, slope), average = weights, self._average(self._form.statistics[0])

        def estimator(x: Floats) -> Any:
            n = x.shape[-1]
            if b:  # The total over b is a Poisson variable.
                return np.exp(constant) * (1 + slope * b / n) ** np.round(n * average(x) / b)
            left = 1 + slope * c / (n * average(x))
            return np.exp(constant) * np.where(left > 0, abs(left) ** (n / c - 1), 0.0)

        return estimator

    @cached_property
    def _edge(self) -> tuple[Term, Term, Term] | None:
        """Where the one unknown only cuts the density off at one end: that end, its extreme, and the MLE."""
        law = self.law
        if not self._form or self._form.statistics or len(law.free) > 1 or law.family.discrete:
            return None
        ends = [pair for pair in ((law.low, SMALLEST), (law.high, LARGEST)) if pair[0].has(*law.free)]
        found = solve(law).found if len(ends) == 1 else {}
        return (*ends[0], found[law.free[0]]) if found else None

    def _at_edge(self, target: Term) -> Estimator | None:
        """The extreme falls short of the end by about `1 / (n * density)`, and this corrects for it exactly."""
        if self._edge is None or target.has(sp.Piecewise):
            return None
        law, (end, extreme, mle) = self.law, self._edge
        symbol, side = law.free[0], 1 if extreme == LARGEST else -1
        density = sp.exp(law.logpdf.xreplace({law.x: end}))
        corrected = target + side * target.diff(symbol) / (end.diff(symbol) * N * density)
        function = self._numeric(corrected.xreplace({symbol: mle}), extreme, N)
        return lambda x: function(x.max(-1) if side > 0 else x.min(-1), x.shape[-1]) + np.zeros(x.shape[:-1])

    def moments_at_edge(self) -> dict[str, Estimator]:
        """The mean and the variance, which need no formula. Given the extreme, the rest follow the fitted law."""
        if self._edge is None:
            return {}
        family, (_, extreme, mle) = self.law.family, self._edge
        estimate = self._numeric(mle, extreme)

        def fitted(x: Floats) -> tuple[Any, dict[str, Any]]:
            value = x.max(-1) if extreme == LARGEST else x.min(-1)
            return value, {**self._known, self.law.free[0].name: estimate(value)}

        def mean(x: Floats) -> Any:
            n, (value, params) = x.shape[-1], fitted(x)
            return ((n - 1) * family.mean(**params) + value) / n

        def variance(x: Floats) -> Any:
            n, (value, params) = x.shape[-1], fitted(x)
            return ((n - 1) * family.variance(**params) + (family.mean(**params) - value) ** 2) / n if n > 1 else np.nan

        return {"mean": mean, "variance": variance}
