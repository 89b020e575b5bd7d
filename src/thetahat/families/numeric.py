"""Quantiles and moments from a family's tails, for families that have no formula for them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from thetahat.families import tails

if TYPE_CHECKING:
    from thetahat.families.family import Family, Params

_SIGN = np.int64(-(2**63))


def _flip(bits: Any) -> Any:
    """Between a float's bits and an integer that rises with the float. It is its own inverse."""
    return np.where(bits < 0, _SIGN - bits, bits)


def quantile(family: Family, logp: Any, logq: Any, params: Params) -> Any:
    """Bisection over the floats themselves, which needs no bracket and ends at the last digit."""
    logp, logq, *values = np.broadcast_arrays(logp, logq, *params.values())
    params = dict(zip(params, values, strict=True))
    ends = family.ends(**params)
    left = logp < logq

    def reached(x: Any) -> Any:
        x = np.floor(x) if family.discrete else x
        found = np.empty(logp.shape, bool)
        # A step of a discrete law that is met exactly must count, despite rounding.
        slack = 1 + 1e-12 * family.discrete
        for rows, tail, sign, wanted in (
            (left, tails.logcdf, 1, logp * slack),
            (~left, tails.logsf, -1, logq / slack),
        ):
            if rows.any():
                value = tail(family, x[rows], {name: column[rows] for name, column in params.items()})
                found[rows] = np.where(np.isnan(value), x[rows] > 0, sign * value >= sign * wanted[rows])
        return found

    low, high = (
        _flip(np.array(np.broadcast_to(end, logp.shape), dtype=float).view(np.int64))
        for end in (ends.low - family.discrete, ends.high)
    )
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        found = reached(_flip(middle).view(float))
        low, high = np.where(found, low, middle), np.where(found, middle, high)
    x = _flip(high).view(float)
    return (np.floor(x) if family.discrete else x)[()]


def moment(family: Family, params: Params, power: int, about: Any = 0.0) -> Any:
    """The mean of `(x - about) ** power`; NaN where the sum or integral does not settle."""
    if any(np.ndim(value) for value in (about, *params.values())):
        each = np.vectorize(lambda about, *values: moment(family, dict(zip(params, values, strict=True)), power, about))
        return each(about, *params.values())
    if family.discrete:
        first = family.quantile(-60.0, -np.exp(-60.0), **params)
        last = family.quantile(-np.exp(-60.0), -60.0, **params)
        if not last - first < 1e7:
            return np.nan
        x = np.arange(first, last + 1)
        return (np.exp(family.logpdf(x, **params)) * (x - about) ** power).sum()

    def both_tails(p: Any) -> Any:
        near, far = np.log(p), np.log1p(-p)
        return sum((family.quantile(*logs, **params) - about) ** power for logs in ((near, far), (far, near)))

    spread = family.quantile(*np.log([0.75, 0.25]), **params) - family.quantile(*np.log([0.25, 0.75]), **params)
    result = scipy.integrate.tanhsinh(both_tails, 0.0, 0.5, rtol=1e-11, atol=1e-12 * spread**power)
    return float(result.integral) if result.error <= 1e-6 * (abs(result.integral) + spread**power) else np.nan
