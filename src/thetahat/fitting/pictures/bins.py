"""Where the bars of a histogram begin and end."""

import numpy as np

from thetahat.engines.table import Floats
from thetahat.fitting.pictures.empirical import Steps

_LEAST_BARS, _MOST_BARS, _MOST_SINGLE_COUNTS = 6, 60, 30
# Values this many interquartile ranges beyond a quartile are left off, or they would squeeze the rest into one bar.
_FENCE = 6


def bin_edges(steps: Steps, count: float, logarithmic: bool, whole: bool, floor: float = -np.inf) -> Floats:
    """The data's own bins if they have a few, and otherwise even ones. Those of counts end at halves.

    `floor` is a value below which there can be none.
    """
    own = np.union1d(steps.left, steps.right) if steps.is_binned and len(steps.cdf) <= 2 * _MOST_BARS else np.zeros(0)
    own = own[np.isfinite(own)] + whole / 2
    if len(own := own[own > 0] if logarithmic else own) > 1:
        return own
    chosen = steps.sparse(2000)
    chosen = chosen[np.isfinite(steps.right[chosen])]
    values, shares = steps.right[chosen], steps.cdf[chosen]
    # Turnbull's estimate has far fewer steps than there are rows, and no more detail than that.
    detail = count if steps.sizes is not None else min(count, len(steps.cdf))
    least, most, bars = _span(np.log(values) if logarithmic else values, shares, detail)
    if logarithmic:
        least, most = (values[0], values[-1]) if least < most else (values[0] / 2, values[0] * 2)
        edges = np.geomspace(least, most, bars + 1)
        return np.unique(np.r_[least - 1, np.floor(edges)]) + 0.5 if whole else edges
    if unit := 1.0 if whole else _rounding_unit(steps, count):
        # Every bar has to hold as many possible values as the next, or the bars would alternate in height.
        possible = round((most - least) / unit) + 1
        each = 1 if whole and possible <= max(_MOST_SINGLE_COUNTS, bars) else -(-possible // bars)
        return np.asarray(least + unit * (each * np.arange(-(-possible // each) + 1) - 0.5))
    # Bars that began and ended on a value would be too tall, where the stretch beyond is known to be empty.
    if least == values[0] and np.isfinite(steps.left[0]):
        least = floor if least - floor < (most - least) / bars else steps.left[0]
    if most == values[-1]:
        most = min(max(most, steps.left[-1]), 2 * most - least)
    margin = (abs(least) or 1.0) / 2 * (least == most)
    return np.linspace(least - margin, most + margin, bars + 1)


def _span(values: Floats, shares: Floats, count: float) -> tuple[float, float, int]:
    """The least and the greatest value to show, and the number of bars by the rule of Freedman and Diaconis."""
    first, third = values[np.searchsorted(shares, np.array([0.25, 0.75]) * shares[-1])]
    spread = (third - first) or np.ptp(values) or 1.0
    shown = values[(values >= first - _FENCE * spread) & (values <= third + _FENCE * spread)]
    count *= shares[-1]
    bars = max(np.ptp(shown) / (2 * spread) * count ** (1 / 3) + 2, min(np.sqrt(count), 20))
    return shown[0], shown[-1], int(np.clip(bars, _LEAST_BARS, _MOST_BARS))


def _rounding_unit(steps: Steps, count: float) -> float:
    """The unit that measured values were rounded to, if it is coarse enough to make many of them equal; or 0."""
    if not 1 < len(steps.cdf) < min(count / 1.5, 10_000) or (steps.left != steps.right).any():
        return 0.0
    gaps = np.diff(steps.right)
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.allclose(multiples, multiples.round(), 0, 1e-4) else 0.0
