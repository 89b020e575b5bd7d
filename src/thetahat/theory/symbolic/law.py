"""A family in symbols, with numbers at which identities in them can be tested."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from thetahat.calculus import graph
from thetahat.errors import DataError
from thetahat.families.domains import Interval
from thetahat.families.family import Family, Params
from thetahat.families.mixture import Mixture
from thetahat.theory.symbolic.sums import TOTAL, N, is_small, joined, split, tidied
from thetahat.theory.symbolic.translate import Term, exact, to_sympy

DIGITS = 60
Probe = dict[Term, Term]
"""A number for each parameter's symbol."""

SMALLEST, LARGEST, MEDIAN = sp.symbols("x_min x_max x_median", real=True)


class NoFormulaError(DataError):
    """A function cannot be written in symbols."""


def _symbol(name: str, domain: Interval) -> Term:
    return sp.Symbol(name, positive=True) if domain.low >= 0 else sp.Symbol(name, real=True)


def _within(low: float, high: float, share: float) -> float:
    if math.isfinite(low) and math.isfinite(high):
        return low + (high - low) * share
    if math.isinf(low) and math.isinf(high):
        return 6 * share - 2.5
    return low + 3 * share / (1.2 - share) if math.isfinite(low) else high - 3 * (1 - share) / (0.2 + share)


class Law:
    def __init__(self, family: Family, free: tuple[str, ...]) -> None:
        self.family = family
        self.symbols = {p.name: _symbol(p.name, p.domain) for p in family.parameters}
        self.tied: dict[Term, Term] = {}
        """A mixture's last unknown weight, in terms of the others."""
        weights = family.weights(self.symbols) if isinstance(family, Mixture) else []
        for last in [weight for weight in weights if weight.name in free][-1:]:
            self.tied[last] = 1 - sum(weights) + last
        self.free = [self.symbols[name] for name in free if self.symbols[name] not in self.tied]
        if not self.free:
            raise DataError("The weights of a mixture sum to 1, so there is nothing to estimate.")
        self.x = _symbol("y" if "x" in family.names else "x", family.support)
        self.size = sp.Symbol(next(n for n in ("n", "N", "n_rows") if n not in family.names), **N.assumptions0)
        """What the results call the number of rows."""
        self._row = graph.column("x")
        self._variables = {name: graph.variable(f"parameter {name}") for name in family.names}
        self._leaves = {self._row: self.x} | {self._variables[k]: self.tied.get(s, s) for k, s in self.symbols.items()}
        density = self.traced(lambda params: family.logpdf(self._row, **params), f"The {family.name} density")
        self.low = self.traced(lambda params: family.ends(**params).low, "The support")
        self.high = self.traced(lambda params: family.ends(**params).high, "The support")
        if family.period:
            self.low, self.high = -exact(family.period) / 2, exact(family.period) / 2
        self.logpdf = self._textbook(density)
        self.moving = [symbol for symbol in self.free if self.low.has(symbol) or self.high.has(symbol)]
        """The unknowns that the support depends on."""

    def _textbook(self, density: Term) -> Term:
        """Without the rearrangements and the guards that serve only floating point."""
        density = density.xreplace({sp.Max(0, gap): gap for gap in self._gaps()})
        for f in density.atoms(sp.sign):
            squares = {power: sp.S.One for power in density.atoms(sp.Pow) if power.base == f and power.exp.is_even}
            density = density.xreplace(squares | {sp.log(f / f.args[0]): -sp.log(abs(f.args[0]))})
        density = density.replace(sp.log, self._log_of_product)
        halves = [f for f in density.atoms(sp.Pow) if isinstance(f.base, sp.sin) and f.exp == 2]
        density = density.xreplace({f: (1 - sp.cos(2 * f.base.args[0])) / 2 for f in halves})
        for f in density.atoms(sp.loggamma):
            if density.has(sp.log(below := f.args[0] - 1)) and below.is_positive:
                density = density.xreplace({f: sp.loggamma(below) + sp.log(below)})
        parts = (
            factor * (min(part, sp.expand_mul(part), key=sp.count_ops) if is_small(part) else part)
            for part, factor in split(density, self.x).items()
        )
        return joined(tidied(split(sp.Add(*parts), self.x)))

    def _log_of_product(self, product: Term) -> Term:
        """A sum of logarithms if each factor is positive, which SymPy cannot see of such as `1 - p`."""
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(product)]
        doubtful = [base for base, _ in powers if not base.is_positive]
        if doubtful and product != doubtful[0]:
            points = (probe | {self.x: row} for probe in self.probes(3) for row in self.rows(probe, 5))
            if all(self.value(base, point).is_positive for point in points for base in doubtful):
                return sp.Add(*(power * sp.log(base) for base, power in powers))
        return sp.log(product)

    def _gaps(self) -> list[Term]:
        return [gap for gap in (self.x - self.low, self.high - self.x) if not gap.has(sp.oo, -sp.oo)]

    def traced(self, function: Callable[[Params], Any], what: str) -> Term:
        """A NumPy function of the parameters, in symbols."""
        try:
            return to_sympy(function(dict(self._variables)), self._leaves)
        except Exception as error:  # Code that was not written for tracing can fail in any way.
            raise NoFormulaError(
                f"{what} cannot be written as a formula, since {error}. A derivation needs plain arithmetic, "
                "NumPy and scipy.special. th.information and th.study do not."
            ) from error

    def formula(self, function: Callable[[Params], Any]) -> Term | None:
        try:
            return self.traced(function, "")
        except NoFormulaError:
            return None

    @cached_property
    def scores(self) -> list[Term]:
        """One row's."""
        return [self.slope(self.logpdf, symbol) for symbol in self.free]

    def slope(self, term: Term, symbol: Term) -> Term:
        return joined(tidied(split(term.diff(symbol), self.x)))

    @cached_property
    def closed(self) -> tuple[bool, bool]:
        ends = self.family.ends(**self._variables)
        return ends.has_low, ends.has_high

    def probes(self, count: int, known: Mapping[str, float] = {}) -> list[Probe]:
        """Parameters in general position, which differ only in the unknowns.

        Two analytic expressions that agree at all of them, to many digits, are taken to be equal.
        """
        rng, found = np.random.default_rng(0), list[Probe]()
        for attempt in range(100 * count):
            probe = {}
            for place, p in enumerate(self.family.parameters):
                symbol, low, high = self.symbols[p.name], float(p.domain.low), float(p.domain.high)
                share = rng.uniform(0.15, 0.65) if symbol in self.free else 0.41 + 0.06 * (place % 7)
                value = known.get(p.name, _within(low, high, share))
                if p.domain.whole and p.name not in known:
                    # Whole numbers need room to tell functions of them apart.
                    value = min(max(value * 30, low), high)
                probe[symbol] = sp.Float(math.ceil(value) if p.domain.whole else value, DIGITS)
            if attempt >= 99 * count or self.low.xreplace(probe) < self.high.xreplace(probe):
                found.append(probe)
            if len(found) == count:
                break
        return found

    def rows(self, probe: Probe, count: int) -> list[Term]:
        """Values spread over the support."""
        low, high = float(self.low.xreplace(probe)), float(self.high.xreplace(probe))
        values = [_within(low, high, (k + 0.37) / count) for k in range(count)]
        if self.family.discrete:
            first = math.ceil(low) if math.isfinite(low) else -3
            values = [min(first + k, high) for k in range(count)]
        return [sp.Float(value, DIGITS) for value in values]

    def at(self, term: Term, probe: Probe) -> Term:
        """With numbers for the parameters."""
        for f in term.atoms(sp.Derivative):
            if isinstance(f.expr, sp.zeta):  # SymPy has no formula for its derivatives.
                with mpmath.workdps(DIGITS):
                    slope = mpmath.zeta(f.expr.args[0].xreplace(probe), 1, int(f.derivative_count))
                term = term.xreplace({f: sp.Float(slope, DIGITS)})
        return sp.sympify(term.xreplace(probe))

    def value(self, term: Term, probe: Probe, rows: Sequence[Term] = ()) -> Term:
        """A number, for these parameters and this sample."""
        if rows:
            term = term.replace(TOTAL, lambda f: sp.Add(*(f.xreplace({self.x: row}) for row in rows)))
            ordered, n = sorted(rows), len(rows)
            middle = (ordered[n // 2] + ordered[(n - 1) // 2]) / 2
            probe = probe | {N: sp.Integer(n), SMALLEST: ordered[0], LARGEST: ordered[-1], MEDIAN: middle}
        return self.at(term, probe).evalf(DIGITS)

    def domain(self, symbol: Term) -> Interval:
        return self.family.parameters[self.family.names.index(symbol.name)].domain

    def positively(self, term: Term) -> Term:
        """`-n / (1 - p)` for `n / (p - 1)`."""
        powers = (f for f in term.atoms(sp.Pow) if f.base.is_Add and f.exp.is_Integer and sp.count_ops(f.base) < 3)
        return term.xreplace({f: (-1) ** f.exp * (-f.base) ** f.exp for f in powers if self.sign(f.base) == -1})

    def sign(self, term: Term) -> int | None:
        """The sign that an expression has for all parameters and data, where its form shows that."""
        if term == 0:
            return 0
        positive = {SMALLEST: self.x, LARGEST: self.x}
        for symbol in self.symbols.values():
            domain, t = self.domain(symbol), sp.Dummy(positive=True)
            if math.isfinite(domain.low) and (math.isfinite(domain.high) or domain.low != 0):
                low, width = sp.nsimplify(domain.low), sp.nsimplify(domain.high - domain.low)
                positive[symbol] = low + (t * width / (1 + t) if math.isfinite(domain.high) else t)
        if self.high in self.free and self.low.is_finite:
            positive[self.high] = self.low.xreplace(positive) + sp.Dummy(positive=True)
        elif self.low in self.free and self.high.is_finite:
            positive[self.low] = self.high.xreplace(positive) - sp.Dummy(positive=True)
        plain = term.xreplace(positive)
        plain = plain.replace(TOTAL, lambda f: sp.Dummy(positive=True) if f.is_nonnegative else sp.Dummy())
        if plain.is_positive is None and sp.count_ops(plain) < 60:
            plain = sp.factor(plain)
        return 1 if plain.is_positive else -1 if plain.is_negative else None
