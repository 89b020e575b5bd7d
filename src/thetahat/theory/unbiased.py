"""Minimum-variance unbiased estimators."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from thetahat.data.faults import refuse_any
from thetahat.data.gather import checked, gather
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Family
from thetahat.families.registry import as_family
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.task import require_known
from thetahat.theory.arguments import Target, as_targets, free_names, numbers_for
from thetahat.theory.symbolic.estimable import Estimable
from thetahat.theory.symbolic.law import Law, NoFormulaError

_INSTEAD = "For an estimate with little bias, use th.fit(...).bias_corrected()."


class Unbiased:
    """The MVU estimators of the free parameters, of some targets, and if asked of the mean and variance."""

    def __init__(
        self, family: Family, known: dict[str, float], targets: Mapping[str, Target], *, moments: bool = False
    ) -> None:
        try:
            law = Law(family, free_names(family, known))
        except NoFormulaError:
            raise DataError(
                f"An MVU estimator is found from the formula of a density, and {family.name} has none in plain "
                f"NumPy. {_INSTEAD}"
            ) from None
        estimable = Estimable(law, known)
        if not estimable.is_complete:
            given = f" with {', '.join(known)} known" * bool(known)
            raise DataError(
                f"No complete sufficient statistic was found for {family.name}{given}, so there is no MVU "
                f"estimator to give. {_INSTEAD}"
            )
        terms = {symbol.name: symbol for symbol in law.free}
        for name, moment in (("mean", family.mean), ("variance", family.variance)):
            if moments and name not in family.names:
                declared = law.formula(Target(moment, family.names))
                terms[name] = estimable.moment(name) if declared is None else declared
        terms |= {name: law.formula(target) for name, target in targets.items()}
        found = {name: estimable.estimator(term) for name, term in terms.items() if term is not None}
        self._estimators = {name: estimator for name, estimator in found.items() if estimator}
        for name, estimator in estimable.moments_at_edge().items() if moments else ():
            if name not in family.names and name not in targets:
                self._estimators.setdefault(name, estimator)
        self.names = list(self._estimators)
        if not self.names:
            raise DataError(
                f"{family.name} has a complete sufficient statistic, but no unbiased estimator in closed form "
                f"was found. {_INSTEAD}"
            )

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> dict[str, Floats]:
        """Estimates for samples along the last axis. NaN where the sample is too small for one."""
        return {name: estimator(x) for name, estimator in self._estimators.items()}


@lru_cache(maxsize=64)
def _without_targets(family: Family, known: tuple[tuple[str, float], ...]) -> Unbiased:
    return Unbiased(family, dict(known), {}, moments=True)


def mvu(data: Any, family: Any, fixed: Mapping[str, float] | None = None, *, of: Any = None) -> dict[str, Any]:
    """Minimum-variance unbiased estimates of the parameters, and of the `mean` and `variance`.

    Whatever has no such estimator in closed form, or none at this sample size, is left out. Each
    entry is unbiased in its own right: the normal's `variance` is not the square of its `sigma`.

    Args:
        of: Further functions of the parameters, by name.

    >>> th.mvu([1.0, 2.0, 5.0], "exponential")["rate"]
    0.25
    """
    family = as_family(family).current()
    if family.multivariate:
        from thetahat.theory.vectors import unbiased_vectors

        if of is not None:
            raise DataError(f"of= is for families whose rows are single numbers, which {family.name} is not.")
        return unbiased_vectors(data, family, fixed)
    known = {**family.assumed, **numbers_for(family, fixed, "fixed")}
    require_known(family, known)
    sample = checked(gather(data))
    if not sample.is_exact or sample.weights is not None:
        raise DataError("An MVU estimator needs every value exactly. For censored or binned data, use th.fit.")
    refuse_any(sample, support_faults(family, sample, known))
    if targets := as_targets(of, family.names):
        found = Unbiased(family, known, targets, moments=True)(sample.lower)
    else:
        found = _without_targets(family, tuple(known.items()))(sample.lower)
    if not (finite := {name: float(value) for name, value in found.items() if np.isfinite(value)}):
        raise DataError(f"These {len(sample)} values are too few, or too alike, for an unbiased estimate.")
    return finite
