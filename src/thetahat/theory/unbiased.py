"""Minimum-variance unbiased estimators."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.data.columns import as_column, as_numbers
from thetahat.data.faults import refuse_any
from thetahat.data.gather import checked, gather
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Family
from thetahat.families.registry import as_family
from thetahat.likelihood.support import support_faults
from thetahat.likelihood.task import require_known
from thetahat.theory.arguments import Target, as_target, as_targets, free_names, numbers_for
from thetahat.theory.complete import Estimates, formula_for
from thetahat.theory.linear import require_finite

if TYPE_CHECKING:
    from thetahat.theory.symbolic.estimable import Estimable, Estimator


def _feature(family: Family, key: Any) -> Target:
    if key in family.names:
        return Target(lambda **params: params[key], (key,))
    return Target(getattr(family, key), family.names) if isinstance(key, str) else as_target(key, family.names)


class Unbiased:
    """The MVU estimators of some parameters, moments and other functions of the parameters."""

    def __init__(
        self, family: Family, known: dict[str, float], names: list[str], targets: Mapping[str, Target]
    ) -> None:
        self._family, self._known = family, known
        self._formula = formula_for(family, tuple(known))
        with np.errstate(all="ignore"):
            self._listed = list(self._formula(np.ones((0, 1)), **known)) if self._formula else []
        if not self._formula and not self._estimable.is_complete:
            given = f" with {', '.join(known)} known" * bool(known)
            raise DataError(
                f"No complete sufficient statistic was found for {family.name}{given}, so there is no MVU "
                "estimator to give. For an estimate with little bias, use th.fit(...).bias_corrected()."
            )
        self._direct = [name for name in names if name in self._listed]
        wanted = {name: _feature(family, name) for name in names if name not in self._direct} | dict(targets)
        derived = {name: self._derive(target, name in names and name) for name, target in wanted.items()}
        self._derived = {name: estimator for name, estimator in derived.items() if estimator}
        self.names = [name for name in (*names, *targets) if name in self._direct or name in self._derived]

    @cached_property
    def _estimable(self) -> "Estimable":
        from thetahat.theory.symbolic.estimable import Estimable
        from thetahat.theory.symbolic.law import Law

        return Estimable(Law(self._family, free_names(self._family, self._known)), self._known)

    def _by_formula(self, x: Floats) -> Estimates:
        return self._formula(x, **self._known) if self._formula else {}

    def _derive(self, target: Target, moment: object) -> "Estimator | None":
        law = self._estimable.law
        term = law.formula(target)
        if term is None and moment in ("mean", "variance"):
            term = self._estimable.moment(1 if moment == "mean" else 2)
        given: list[Any] = [
            (law.formula(_feature(self._family, key)), lambda x, key=key: self._by_formula(x)[key])
            for key in self._listed
        ]
        return None if term is None else self._estimable.estimator(term, [p for p in given if p[0] is not None])

    @np.errstate(all="ignore")
    def __call__(self, x: Floats) -> dict[str, Floats]:
        """Estimates for samples along the last axis. NaN where the sample is too small for one."""
        listed = self._by_formula(x) if self._direct else {}
        found = {name: listed[name] for name in self._direct}
        found |= {name: estimator(x) for name, estimator in self._derived.items()}
        return {name: found[name] for name in self.names}


def _of_vectors(data: Any, family: Family, fixed: Any, of: Any) -> dict[str, Any]:
    formula = formula_for(family, tuple(fixed or ()))
    if formula is None or of is not None:
        raise DataError(f"No MVU estimator is known here for this use of {family.name}.")
    x = require_finite(as_numbers(data, "the data"), "the data")
    if x.ndim != 2 or len(x) < 2:
        raise DataError(f"{family.name} needs two or more rows of numbers, but the data have the shape {x.shape}.")
    return formula(x)


def mvu(data: Any, family: Any, fixed: Mapping[str, float] | None = None, *, of: Any = None) -> dict[str, Any]:
    """Minimum-variance unbiased estimates of the parameters, and of the `mean` and `variance`.

    Whatever has no such estimator in closed form, or none at this sample size, is left out. Each
    entry is unbiased in its own right: the normal's `variance` is not the square of its `sigma`.

    Args:
        of: Further functions of the parameters, by name.

    >>> th.mvu([1.0, 2.0, 5.0], "exponential")["rate"]
    0.25
    """
    family = as_family(family)
    if family.multivariate:
        return _of_vectors(data, family, fixed, of)
    known = numbers_for(family, fixed, "fixed")
    require_known(family, known)
    sample = checked(gather(data))
    if not sample.is_exact or sample.weights is not None:
        raise DataError("An MVU estimator needs every value exactly. For censored or binned data, use th.fit.")
    refuse_any(sample, support_faults(family, sample, known))
    targets = as_targets(of, family.names)
    moments = [name for name in ("mean", "variance") if name not in (*family.names, *targets)]
    estimators = Unbiased(family, known, [*free_names(family, known), *moments], targets)
    found = estimators(as_column(sample.lower, "the data"))
    if not found:
        raise DataError(
            f"{family.name} has a complete sufficient statistic, but no unbiased estimator in closed form "
            "was found. For an estimate with little bias, use th.fit(...).bias_corrected()."
        )
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}
