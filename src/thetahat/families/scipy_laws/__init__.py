"""Any `scipy.stats` distribution as a family, under SciPy's own parameter names."""

from typing import Any

import scipy

from thetahat.errors import DataError
from thetahat.families.family import Family
from thetahat.families.scipy_laws.law import adapted


def adapt(distribution: Any) -> Family:
    """The family of a `scipy.stats` distribution, or of a user's subclass of its two base classes."""
    kinds = (scipy.stats.rv_continuous, scipy.stats.rv_discrete)
    if isinstance(distribution, kinds):
        return adapted(distribution)
    if isinstance(inner := getattr(distribution, "dist", None), kinds):
        raise DataError(
            f"This {inner.name} distribution is frozen: its parameters are already set. Pass "
            f"scipy.stats.{inner.name} itself, without calling it, and give known values in fixed=."
        )
    name = getattr(distribution, "__name__", type(distribution).__name__)
    raise DataError(
        f"Cannot use {name} as a family. From scipy.stats, pass a distribution of one variable such as "
        "scipy.stats.gamma; for vectors, use a built-in family such as 'multivariate_normal'."
    )
