"""Whether some unbiased estimator has the Cramér-Rao bound as its variance."""

from functools import cache

import mpmath
import sympy as sp

from thetahat.theory.symbolic.law import DIGITS, Law
from thetahat.theory.symbolic.structure import ExponentialForm
from thetahat.theory.symbolic.translate import Term


def combination(columns: list[list[Term]], wanted: list[Term]) -> list[float] | None:
    """The weights with which the columns sum to `wanted`, to half of `DIGITS`, if there are any."""
    if not all(entry.is_Number and entry.is_finite for column in (*columns, wanted) for entry in column):
        return None
    with mpmath.workdps(DIGITS):
        count, tolerance = len(wanted), 10.0 ** (-DIGITS // 2)
        basis: list[list[Term]] = []
        sizes = []
        for index, column in enumerate([*columns, wanted]):
            # Gram-Schmidt, passing over dependent columns. The entries after `count` say what a vector is made of.
            vector = [*map(mpmath.mpf, column), *(int(k == index) for k in range(len(columns) + 1))]
            sizes.append(mpmath.norm(vector[:count]))
            for unit in basis:
                overlap = mpmath.fdot(unit[:count], vector[:count])
                vector = [entry - overlap * along for entry, along in zip(vector, unit, strict=True)]
            left = mpmath.norm(vector[:count])
            if is_new := left > sizes[-1] * tolerance:
                basis.append([entry / left for entry in vector])
        shares = zip(vector[count:-1], sizes, strict=False)
        return None if is_new else [-float(w) if abs(w) * size > tolerance * sizes[-1] else 0.0 for w, size in shares]


def attained(law: Law, form: ExponentialForm | None, targets: dict[str, Term]) -> dict[str, bool]:
    """The bound is attained just when `statistic - target` is a combination of the scores.

    The statistic must be the same whatever the parameters, which at several probes is a linear system.
    """
    if law.moving or any(law.domain(symbol).whole for symbol in law.free):
        return dict.fromkeys(targets, False)
    size = len(law.free)
    probes = law.probes(size + 3)
    if form and form.is_full:
        columns = [[law.value(mean, probe) for probe in probes] for mean in (sp.S.One, *form.means)]
        return {
            name: combination(columns, [law.value(target, probe) for probe in probes]) is not None
            for name, target in targets.items()
        }
    rows = law.rows(probes[0], 2 * size + 3)

    @cache
    def scores(k: int) -> list[list[Term]]:
        in_row = [law.at(score, probes[k]) for score in law.scores]
        return [[law.value(score, {law.x: row}) for row in rows] for score in in_row]

    def is_consistent(target: Term, count: int) -> bool:
        zeros, values = [sp.S.Zero] * len(rows), [law.value(target, probe) for probe in probes[:count]]
        columns = [score * (count - 1) for score in scores(0)]
        columns += [zeros * (k - 1) + score + zeros * (count - 1 - k) for k in range(1, count) for score in scores(k)]
        return combination(columns, [value - values[0] for value in values[1:] for _ in rows]) is not None

    # A few probes settle most cases cheaply.
    return {name: all(is_consistent(t, count) for count in (2, 4, len(probes))) for name, t in targets.items()}
