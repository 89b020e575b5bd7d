"""How far samples are from uniform on (0, 1), when each row is known only to lie in an interval.

A row's weight is spread evenly over its interval (Czado, Gneiting and Held 2009), so censored, binned
and discrete rows are all alike. For exact rows these are the classical statistics. Every argument has a
line for each sample.
"""

from typing import Any

import numpy as np

from thetahat.engines.table import Floats

# An interval narrower than this counts as a point, or the slope across it would cost digits.
_POINT = 1e-7


def _pieces(lower: Floats, upper: Floats, shares: Floats) -> tuple[Floats, Floats, Floats, Any]:
    """Straight pieces of the empirical cdf less u: their two ends, the value at the first, and the slope."""
    edge, slopes = np.zeros((len(lower), 1)), None
    if lower is upper and (shares == shares[:, :1]).all():
        knots, jumps = np.sort(lower), shares
    else:
        wide = upper - lower > _POINT
        rates = np.where(wide, shares / (upper - lower), 0.0)
        knots = np.hstack((np.where(wide, lower, (lower + upper) / 2), upper))
        order = knots.argsort(1)
        knots, jumps, slopes = (
            np.take_along_axis(column, order, 1)
            for column in (knots, np.hstack((shares * ~wide, 0 * shares)), np.hstack((rates, -rates)))
        )
    first, last = np.hstack((edge, knots)), np.hstack((knots, edge + 1))
    if slopes is None:
        return first, last, np.hstack((edge, jumps.cumsum(1))) - first, -1.0
    slopes = np.hstack((edge, slopes.cumsum(1)))
    gains = (slopes * (last - first))[:, :-1] + jumps
    return first, last, np.hstack((edge, gains.cumsum(1))) - first, slopes - 1


def kolmogorov_smirnov(lower: Floats, upper: Floats, weights: Floats) -> Floats:
    first, last, gap, slope = _pieces(lower, upper, weights / weights.sum(1, keepdims=True))
    return np.asarray(np.maximum(abs(gap), abs(gap + slope * (last - first))).max(1))


def cramer_von_mises(lower: Floats, upper: Floats, weights: Floats) -> Floats:
    first, last, gap, slope = _pieces(lower, upper, weights / weights.sum(1, keepdims=True))
    end = gap + slope * (last - first)
    return np.asarray(weights.sum(1) * ((gap * (gap + end) + end * end) * (last - first)).sum(1) / 3)


def anderson_darling(lower: Floats, upper: Floats, weights: Floats) -> Floats:
    first, last, gap, slope = _pieces(lower, upper, weights / weights.sum(1, keepdims=True))
    at_zero, at_one = gap - slope * first, gap + slope * (1 - first)
    # A row at the very end of the support would make the statistic infinite for every sample alike.
    ends = np.clip(np.hstack((first, last[:, -1:])), 1e-300, 1 - 2.0**-53)
    pieces = at_zero**2 * np.diff(np.log(ends)) - at_one**2 * np.diff(np.log1p(-ends)) - slope**2 * (last - first)
    return np.asarray(weights.sum(1) * pieces.sum(1))


def chi_square(lower: Floats, upper: Floats, weights: Floats, cuts: Floats) -> Floats:
    """Pearson's statistic, for the cells between these values of u."""
    total = weights.sum(1, keepdims=True)
    cuts = np.broadcast_to(cuts, (len(lower), cuts.shape[-1]))
    below = [
        (weights * np.where(upper <= cut, 1.0, np.where(lower < cut, (cut - lower) / (upper - lower), 0.0))).sum(1)
        for cut in cuts.T[:, :, None]
    ]
    counts = np.diff(np.reshape(below, cuts.T.shape).T, prepend=0.0, append=total)
    expected = total * np.diff(cuts, prepend=0.0, append=1.0)
    return np.asarray(np.where(counts == expected, 0.0, (counts - expected) ** 2 / expected).sum(1))
