"""Integrals of the score next to an end of the support, where floats cannot tell the values apart.

Nearly half of a gamma law of shape 0.001 lies below the smallest float. Here the distance from the
end is a symbol, so nothing cancels, and mpmath's numbers have no smallest.
"""

from itertools import pairwise

import mpmath
import numpy as np
import sympy as sp

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Params
from thetahat.theory.ends import End
from thetahat.theory.symbolic.law import Law, Probe
from thetahat.theory.symbolic.translate import Term

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_DEPTHS = (0.0, *(2.0**power for power in range(24)))


def strip_moments(end: End, cutoff: float, free: tuple[str, ...], at: Params) -> tuple[Floats, Floats]:
    """The integral of `outer(s, s)` from the end to the cutoff, under the end's own law and under `at`.

    `s` is 1, followed by the scores at `at`.
    """
    law, distance = Law(end.family, free), sp.Dummy(positive=True)
    own, other = ({law.symbols[name]: sp.Rational(float(v)) for name, v in p.items()} for p in (end.params, at))
    exact_end = (law.low if end.inward > 0 else law.high).xreplace(own)

    def near_end(term: Term, params: Probe) -> Term:
        """Sums that might cancel are worked out exactly, and the rest in 25 digits."""
        row = {law.x: exact_end + end.inward * distance}
        sums = (f for f in term.atoms(sp.Add) if f.has(law.x) and f.is_rational_function())
        exact = {f: sp.cancel(f.xreplace(params | row)) for f in sums}
        return term.xreplace({symbol: sp.Float(value, 25) for symbol, value in params.items()} | row | exact)

    terms = [near_end(law.logpdf, own), *(near_end(term, other) for term in (law.logpdf, *law.scores))]
    function = sp.lambdify(distance, terms, "mpmath")
    log_width, total = mpmath.log(abs(float(sp.Rational(cutoff) - exact_end))), np.zeros((2, 1, 1))

    def integrand(depth: float) -> Floats:
        values = function(mpmath.exp(log_width - depth))
        roots = (mpmath.exp((log + log_width - depth) / 2) for log in values[:2])
        lines = np.array([[float(root * score) for score in (1, *values[2:])] for root in roots])
        return np.asarray(lines[:, :, None] * lines[:, None, :])

    with mpmath.workdps(25):
        for first, last in pairwise(_DEPTHS):
            half = (last - first) / 2
            part = half * np.tensordot(_WEIGHTS, [integrand(first + half * (1 + node)) for node in _NODES], 1)
            total = total + part
            if (abs(part) <= 1e-13 * abs(total)).all():
                return total[0], total[1]
    raise DataError(f"The scores of {end.family.name} have no finite variance.")
