"""Scales on which a bounded quantity is unbounded, so that a symmetric interval stays in its range."""

import math
from typing import Any

import numpy as np
import scipy

from thetahat.errors import DataError


def checked_level(level: Any) -> float:
    if not isinstance(level, int | float | np.number) or not 0 < level < 1:
        raise DataError(f"The level must be a number between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def normal_quantile(share: float) -> float:
    from statistics import NormalDist

    return NormalDist().inv_cdf(share)


def linked(value: Any, low: float, high: float) -> Any:
    """The identity, a logarithm or a logit, as the range has no, one or two finite ends."""
    if math.isinf(low) and math.isinf(high):
        return value
    above = np.log(value - low) if math.isfinite(low) else 0.0
    return above - np.log(high - value) if math.isfinite(high) else above


def unlinked(position: Any, low: float, high: float) -> Any:
    if math.isinf(high):
        return position if math.isinf(low) else low + np.exp(position)
    return high - np.exp(-position) if math.isinf(low) else low + (high - low) * scipy.special.expit(position)


def wald_limits(value: Any, se: Any, low: float, high: float, level: float) -> tuple[Any, Any]:
    """The interval that is symmetric on the linked scale."""
    value = np.asarray(value, dtype=float)
    with np.errstate(all="ignore"):
        slope = 1.0 if math.isinf(low) and math.isinf(high) else 1 / (value - low) + 1 / (high - value)
        centre, reach = linked(value, low, high), normal_quantile(0.5 + level / 2) * se * slope
        lower, upper = (np.where(se == 0, value, unlinked(centre + s * reach, low, high)) for s in (-1, 1))
    return lower, upper
