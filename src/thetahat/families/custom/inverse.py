"""Quantiles of a law that is known only by its density, in a few integrations however many are wanted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.families.custom.masses import Density

Tails = Callable[[Floats], tuple[Floats, Floats]]
"""From points inside the support to the log mass at or below each and the log mass above, not normalised."""

_MOST_STEPS = 200
_GUIDES = 512
_AT_ONCE = 50_000
_MOST_LISTED = 1_000_000


def _brackets(tails: Tails, marks: Floats, odds: Floats) -> tuple[Floats, Floats, Any]:
    """The marks on either side of each quantile, and the share of the way between them in log odds."""
    levels = np.subtract(*tails(marks))
    after = levels.searchsorted(odds).clip(1, len(marks) - 1)
    return marks[after - 1], marks[after], (odds - levels[after - 1]) / (levels[after] - levels[after - 1])


def continuous_quantiles(density: Density, tails: Tails, marks: Floats, odds: Floats) -> Floats:
    """Where the log odds of lying below are `odds`, by Newton's method within brackets. `marks` span the mass."""
    if len(odds) > 4 * _GUIDES:
        marks = np.union1d(marks, continuous_quantiles(density, tails, marks, np.linspace(-12, 12, _GUIDES)))
    parts = np.array_split(odds, len(odds) // _AT_ONCE + 1)
    return np.concatenate([_refined(density, tails, marks, part) for part in parts])


def _towards(end: float, x: Floats, ahead: Floats) -> Floats:
    """Newton's step in the log of the distance from an end, where the mass falls as a power of that distance."""
    nearer = end + (x - end) * np.exp((ahead - x) / (x - end))
    return np.where(nearer == end, np.nextafter(end, x), nearer)


def _refined(density: Density, tails: Tails, marks: Floats, odds: Floats) -> Floats:
    low, high, share = _brackets(tails, marks, odds)
    x = low + (high - low) * np.where((share > 0) & (share < 1), share, 0.5)
    found, active = x.copy(), np.arange(len(x))
    for _ in range(_MOST_STEPS):
        below, above = tails(x)
        gap = below - above - odds[active]
        low, high = np.where(gap < 0, x, low), np.where(gap < 0, high, x)
        ahead = x - gap * np.exp(below + above - np.logaddexp(below, above) - density(x))
        # Halving would take a step for each binary digit that a quantile shares with an end of the support.
        ahead = np.where((ahead < low) & (low == marks[0]), _towards(marks[0], x, ahead), ahead)
        ahead = np.where((ahead > high) & (high == marks[-1]), _towards(marks[-1], x, ahead), ahead)
        is_inside = (low <= ahead) & (ahead <= high)
        # A step of Newton's squares the gap, unless the floats are too sparse for that.
        has_arrived = is_inside & ((np.abs(gap) < 1e-6) | (np.abs(ahead - x) <= np.abs(np.spacing(x))))
        found[active] = x = np.where(is_inside, ahead, low / 2 + high / 2)
        going = ~has_arrived & (high - low > 4e-16 * np.abs(x))
        if not going.any():
            break
        active, x, low, high = active[going], x[going], low[going], high[going]
    return found


def discrete_quantiles(tails: Tails, marks: Floats, odds: Floats) -> Floats | None:
    """The least whole numbers whose log odds reach `odds`; None if they are spread too widely to list."""
    low, high, _ = _brackets(tails, marks, odds)
    if high.max() - low.min() > _MOST_LISTED:
        return None
    values = np.arange(low.min(), high.max() + 1)
    # A step that is met exactly must count, despite rounding.
    places = np.subtract(*tails(values)).searchsorted(odds - 1e-11)
    return np.asarray(values.take(places, mode="clip"))
