"""The exponential-family form of a density, and the expectations that follow from it.

Nothing here asks SymPy for an integral, which can take for ever. An expectation comes from the score
having mean zero, from the family's mean and variance or from its units, or else is left as an integral.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from thetahat.families.domains import Units
from thetahat.theory.experiment import Experiment
from thetahat.theory.observation import Observation
from thetahat.theory.symbolic.law import Law
from thetahat.theory.symbolic.sums import Terms, is_small, separated, split, tidied, tidy
from thetahat.theory.symbolic.translate import Term


@dataclass(frozen=True)
class ExponentialForm:
    """`log f = sum(natural * statistic) - cumulant + a function of the row alone`."""

    law: Law
    statistics: list[Term]
    natural: list[Term]
    cumulant: Term

    @cached_property
    def is_full(self) -> bool:
        """Whether the natural parameters fill an open set, which makes the statistics complete."""
        law = self.law
        if law.moving or len(self.natural) != len(law.free) or any(law.domain(s).whole for s in law.free):
            return False
        return bool(abs(law.value(self._jacobian.det(), law.probes(1)[0])) > 1e-30)

    @cached_property
    def _jacobian(self) -> Term:
        return sp.Matrix(self.natural).jacobian(self.law.free).applyfunc(tidy)

    @cached_property
    def means(self) -> list[Term]:
        """The expected statistics of a full family, from the score having mean zero."""
        slopes = sp.Matrix([tidy(self.cumulant.diff(symbol)) for symbol in self.law.free])
        return [tidy(mean) for mean in self._jacobian.T.adjugate() * slopes / tidy(self._jacobian.det())]

    def information(self) -> Term:
        return (self._jacobian.T * sp.Matrix(self.means).jacobian(self.law.free)).applyfunc(tidy)


def exponential_form(law: Law) -> ExponentialForm | None:
    terms = separated(law.logpdf, law.x, law.free)
    if any(part.has(*law.free) for part in terms):
        return None
    parts = sorted((p for p in terms if p != 1 and terms[p].has(*law.free)), key=sp.count_ops)
    # Functions of the row whose coefficients are proportional make a single statistic.
    factors = [split(sp.expand(terms[part]), *law.free) for part in parts]
    shapes = list(dict.fromkeys(shape for factor in factors for shape in factor if shape != 1))
    weights = sp.Matrix(len(shapes), len(parts), lambda i, j: factors[j].get(shapes[i], 0))
    reduced, pivots = weights.rref()
    return ExponentialForm(
        law,
        [tidy(reduced.row(k).dot(parts)) for k in range(len(pivots))],
        [terms[parts[pivot]] for pivot in pivots],
        -terms.get(sp.S.One, sp.S.Zero),
    )


def _known_means(law: Law) -> Terms:
    known: Terms = {sp.S.One: sp.S.One}
    # At a moving end the score need not have mean zero.
    equations = [split(score, law.x) for score in law.scores] * 2 * (not law.moving)
    for terms in equations:
        if len(unknown := [part for part in terms if part not in known]) == 1:
            rest = sp.Add(*(factor * known[part] for part, factor in terms.items() if part in known))
            known[unknown[0]] = tidy(-rest / terms[unknown[0]])
    mean = law.formula(lambda params: law.family.mean(**params))
    variance = law.formula(lambda params: law.family.variance(**params))
    if mean is not None and is_small(mean) and not mean.has(sp.Piecewise, sp.nan, sp.oo):
        known.setdefault(law.x, mean)
        if variance is not None and is_small(variance) and not variance.has(sp.Piecewise, sp.nan, sp.oo):
            known.setdefault(law.x**2, variance + mean**2)
    return known


def _expected(law: Law, term: Term, known: Terms) -> Term:
    x, density = law.x, sp.exp(law.logpdf)
    found, left = [], []
    for part, factor in tidied(split(term, x)).items():
        powers = split(sp.expand(part), x) if part.is_polynomial(x) else {part: sp.S.One}
        if part in known:
            found.append(factor * known[part])
        elif all(power in known for power in powers):
            found += [factor * weight * known[power] for power, weight in powers.items()]
        elif isinstance(part, sp.DiracDelta) and (slope := part.args[0].diff(x)).is_number:
            found.append(factor * density.subs(x, x - part.args[0] / slope) / abs(slope))
        else:
            left.append(factor * part)
    over = sp.Sum if law.family.discrete else sp.Integral
    integral = over(sp.Add(*left) * density, (x, law.low, law.high)) if left else 0
    return tidy(sp.Add(*found)) + integral


@np.errstate(all="ignore")
def _of_location_and_scale(law: Law) -> Term | None:
    """Without a shape parameter the information is constants over the squared scale, and quadrature finds them."""
    by_units = {parameter.units: parameter.name for parameter in law.family.parameters}
    if len(law.family.names) != 2 or by_units.keys() != {Units.LOCATION, Units.SCALE}:
        return None
    standard, free = {by_units[Units.LOCATION]: 0.0, by_units[Units.SCALE]: 1.0}, tuple(s.name for s in law.free)
    constants = sp.Matrix(Experiment(law.family, standard, free, Observation()).fisher().information())

    def written(value: Term) -> Term:
        ratio = sp.Rational(value).limit_denominator(100)
        return ratio if abs(ratio - value) < 1e-12 else sp.Float(value, 9)

    return constants.applyfunc(written) / law.symbols[by_units[Units.SCALE]] ** 2


def information(law: Law, form: ExponentialForm | None, hessian: Term) -> Term:
    """One row's Fisher information, given one row's Hessian."""
    if form and form.is_full:
        return form.information()
    known, size = _known_means(law), len(law.free)
    upper = {(i, j): _expected(law, -hessian[i, j], known) for i in range(size) for j in range(i, size)}
    matrix = sp.Matrix(size, size, lambda i, j: upper[min(i, j), max(i, j)])
    by_units = _of_location_and_scale(law) if matrix.has(sp.Integral) else None
    return matrix if by_units is None else by_units
