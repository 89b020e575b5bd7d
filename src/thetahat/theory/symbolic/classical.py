"""Unbiased estimators for the classical laws with a complete sufficient statistic that no general rule reaches.

A law is recognised by the form of its density, so its name and its parameters do not matter. An
estimate is NaN where so small a sample has no unbiased estimator (Lehmann and Casella 1998, ch. 2).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
import sympy as sp

from thetahat.engines.table import Floats
from thetahat.theory.symbolic.law import Law, Probe
from thetahat.theory.symbolic.sums import Terms, separated, split, tidied
from thetahat.theory.symbolic.translate import Term

Estimator = Callable[[Floats], Any]
"""It takes samples along the last axis."""


@dataclass
class Classical:
    estimators: list[tuple[Term, Estimator]]
    """Functions of the parameters, each with its unbiased estimator."""
    moments: dict[str, Term] = field(default_factory=dict)
    """The law's mean and variance, in case the family declares none."""


def _above(count: int, least: int) -> float:
    return count - least if count > least else np.nan


def _gaussian(law: Law, probe: Probe, terms: Terms, in_logs: bool) -> Classical:
    """The values or their logarithms are normal."""
    variance = -1 / (2 * terms[law.x**2])
    mean = terms.get(law.x, 0) * variance
    known_mean, known_variance = (
        None if sp.cancel(term).has(*law.free) else float(law.value(term, probe)) for term in (mean, variance)
    )
    if len(law.free) != (known_mean is None) + (known_variance is None):
        return Classical([])

    def reduced(x: Floats) -> tuple[Any, Any, float]:
        y = np.log(x) if in_logs else x
        centre = y.mean(-1) if known_mean is None else np.full(y.shape[:-1], known_mean)
        return centre, np.square(y - centre[..., None]).sum(-1), _above(y.shape[-1], known_mean is None)

    def power(a: int, b: float) -> tuple[Term, Estimator]:
        def estimator(x: Floats) -> Any:
            centre, squares, spare = reduced(x)
            ratio = scipy.special.poch(spare / 2, b) if spare / 2 + b > 0 else np.nan
            spread = (squares / 2) ** b / ratio if known_variance is None else known_variance**b
            return centre**a * (spread if b else 1.0)

        return mean**a * variance ** sp.nsimplify(b), estimator

    def exponential(a: int, b: float) -> tuple[Term, Estimator]:
        def estimator(x: Floats) -> Any:  # Finney (1941).
            centre, squares, spare = reduced(x)
            c = b - (known_mean is None) * a**2 / (2 * x.shape[-1])
            if known_variance is not None:
                return np.exp(a * centre + c * known_variance)
            return np.exp(a * centre) * (scipy.special.hyp0f1(spare / 2, c * squares / 2) if c else 1.0)

        return sp.exp(a * mean + sp.nsimplify(b) * variance), estimator

    found = [power(a, b) for a, b in ((1, 0), (0, 1), (0, 0.5), (0, -0.5), (0, -1), (0, 2), (1, -0.5), (1, -1))]
    found += (exponentials := [exponential(a, b) for a, b in ((1, 0.5), (2, 2), (2, 1), (1, 0))])
    (first, _), (second, _), (square, _), _ = exponentials
    return Classical(found, {"mean": first, "variance": second - square} if in_logs else {"variance": variance})


def _shifted_exponential(law: Law, terms: Terms, in_logs: bool) -> Classical:
    """The values or their logarithms are exponential above a threshold, and the rate too is unknown."""
    rate = -terms[law.x]

    def excess(x: Floats) -> Any:
        least = x.min(-1, keepdims=True)
        return (np.log(x / least) if in_logs else x - least).sum(-1)

    def threshold(x: Floats) -> Any:
        gap = excess(x) / (x.shape[-1] * _above(x.shape[-1], 1))
        return x.min(-1) * (1 - gap) if in_logs else x.min(-1) - gap

    found: list[tuple[Term, Estimator]] = [
        (law.low, threshold),
        (rate, lambda x: _above(x.shape[-1], 2) / excess(x)),
        (1 / rate, lambda x: excess(x) / _above(x.shape[-1], 1)),
        (1 / rate**2, lambda x: excess(x) ** 2 / (x.shape[-1] * _above(x.shape[-1], 1))),
    ]
    return Classical(found, {} if in_logs else {"mean": law.low + 1 / rate, "variance": 1 / rate**2})


def _uniform(law: Law) -> Classical:
    def gap(x: Floats) -> Any:
        return np.ptp(x, axis=-1) / _above(x.shape[-1], 1)

    def square(x: Floats) -> Any:
        n = x.shape[-1]
        return gap(x) ** 2 * (n - 1) * (n + 1) * (n + 2) / n

    moments = {"mean": (law.low + law.high) / 2, "variance": (law.high - law.low) ** 2 / 12}
    found: list[tuple[Term, Estimator]] = [
        (moments["mean"], lambda x: x.min(-1) / 2 + x.max(-1) / 2),
        (law.high - law.low, lambda x: gap(x) * (x.shape[-1] + 1)),
        ((law.high - law.low) ** 2, square),
    ]
    return Classical(found, moments)


def _serial_numbers(law: Law, low: float) -> Classical:
    def high(x: Floats) -> Any:
        count = x.max(-1) - low + 1
        # (m**(n+1) - (m-1)**(n+1)) / (m**n - (m-1)**n) for the largest count m, without the overflow.
        return low - 1 + count + 1 / np.expm1(-x.shape[-1] * np.log1p(-1 / count))

    return Classical([(law.high, high)], {"mean": (law.low + law.high) / 2})


def _negative_binomial(law: Law, probe: Probe, log_failure: Term) -> Classical:
    """The failures before a known number of successes, as the geometric counts those before one."""
    low, base = law.value(law.low, probe), law.logpdf - law.x * log_failure
    # In such a law, and no other, `base` rises by log((k + successes) / (k + 1)) from k failures to the next.
    rises = np.diff([float(law.value(base, probe | {law.x: low + k})) for k in range(7)])
    implied = np.exp(rises) * np.arange(1, 7) - np.arange(6)
    if not np.allclose(implied, implied[0], rtol=1e-9, atol=0):
        return Classical([])

    def chance(x: Floats) -> Any:
        successes, failures = x.shape[-1] * float(f"{implied[0]:.12g}"), (x - float(low)).sum(-1)
        return np.where(failures == 0, 1.0, (successes - 1) / (failures + successes - 1))

    return Classical([(1 - sp.exp(log_failure), chance)])


def _inverse_gaussian(law: Law, terms: Terms) -> Classical:
    def shape(x: Floats) -> Any:
        return _above(x.shape[-1], 3) / (np.square(x / x.mean(-1, keepdims=True) - 1) / x).sum(-1)

    return Classical([(-2 * terms[1 / law.x], shape)])


def classical(law: Law, probe: Probe) -> Classical:
    """No estimators unless the law is one of these. `probe` holds the values of the known parameters."""
    x, unknowns = law.x, len(law.free)
    moves = law.low.has(*law.free), law.high.has(*law.free)
    plain = separated(law.logpdf, x, law.free)
    parts = plain.keys() - {1}
    if law.family.discrete:
        if not parts and moves == (False, True) and unknowns == 1:
            return _serial_numbers(law, float(law.value(law.low, probe)))
        varying = {part for part in parts if (part * plain[part]).has(*law.free)}
        if varying == {x} and not any(moves) and law.low.is_finite and law.high == sp.oo and unknowns == 1:
            return _negative_binomial(law, probe, plain[x])
        return Classical([])
    if not parts and all(moves) and unknowns == 2:
        return _uniform(law)
    if parts == {x, 1 / x, sp.log(x)} and plain[sp.log(x)] == -sp.Rational(3, 2) and (law.low, law.high) == (0, sp.oo):
        return _inverse_gaussian(law, plain) if unknowns == 2 else Classical([])
    y = sp.Dummy(real=True)
    for in_logs in (False, True):
        density = (law.logpdf.xreplace({x: sp.exp(y)}) + y) if in_logs else law.logpdf.xreplace({x: y})
        density = sp.expand_log(density, force=True) if in_logs else density
        if law.high != sp.oo or not density.is_polynomial(y):
            continue
        terms = {part.xreplace({y: x}): factor for part, factor in tidied(split(sp.expand(density), y)).items()}
        if x**2 in terms and terms.keys() <= {1, x, x**2} and law.low == (0 if in_logs else -sp.oo):
            return _gaussian(law, probe, terms, in_logs)
        if terms.keys() - {1} == {x} and moves[0] and unknowns == 2:
            return _shifted_exponential(law, terms, in_logs)
    return Classical([])
