"""The highest peak of the trapezoid's likelihood of complete data.

Between two values the likelihood is convex in a corner, so both corners are values. The two sides meet
only in the term `-n * log(area)`, which is the highest of its tangents. Under one tangent each side can
be searched alone, and running sums give every corner at once.
"""

from typing import Any

import numpy as np

from thetahat.families.family import Params
from thetahat.families.summary import Summary

_CONTENDERS = 3


def _slopes(depth: Any, weights: Any, gaps: Any) -> Any:
    """What one sloping side adds, with a row for each gap beyond the data and a column for each corner."""
    logs = np.log(depth + gaps[:, None])
    return (weights * logs).cumsum(1) - weights.cumsum() * logs


def _best(x: Any, weights: Any, below: Any, above: Any, widths: Any) -> Any:
    """For the tangent at each sum of base and top: the log-likelihood, that sum, the gaps and the corners."""
    left, right = _slopes(x - x[0], weights, below), _slopes(x[-1] - x[::-1], weights[::-1], above)[:, ::-1]
    total, rows = weights.sum(), []
    for price in total / widths:
        rises, falls = left - price * below[:, None], right - price * above[:, None]
        rise = rises.max(0) + price * x
        d = (np.maximum.accumulate(rise) + falls.max(0) - price * x).argmax()
        c = rise[: d + 1].argmax()
        i, j = rises[:, c].argmax(), falls[:, d].argmax()
        width = x[-1] - x[0] + below[i] + above[j] + x[d] - x[c]
        rows.append((left[i, c] + right[j, d] - total * np.log(width), width, below[i], above[j], x[c], x[d]))
    return sorted(set(rows), reverse=True)


def is_covered(data: Summary) -> bool:
    """Whether `highest_trapezoid` allows for all that is known: `loc`, or that a side is upright."""
    known = data.known
    upright = all(np.all(value == {"c": 0, "d": 1}.get(name)) for name, value in known.items())
    return bool(np.ptp(data.x) > 0) and (upright or known.keys() == {"loc"})


def highest_trapezoid(data: Summary) -> Params:
    x, weights = data.ordered()
    weights, span = np.ones(len(x)) if weights is None else weights, x[-1] - x[0]
    given = np.array([max(x[0] - data.known["loc"], 1e-300)]) if "loc" in data.known else None

    def best(below: Any, above: Any, widths: Any) -> Any:
        return _best(x, weights, below if given is None else given, above, widths)

    gaps = span * np.append(1e-300, np.geomspace(0.1 / weights.sum(), 2, 40))
    base = span if given is None else span + given[0]
    sides = (gaps[:1] if data.known.get(name) == end else gaps for name, end in (("c", 0), ("d", 1)))
    rough = best(next(sides), next(sides), base * np.geomspace(1, 3, 48))
    peaks = []
    for peak in list({row[4:]: row for row in rough[2 * _CONTENDERS :: -1]}.values())[-_CONTENDERS:]:
        for reach in (0.4, 0.05, 0.006):
            near = np.exp(np.linspace(-reach, reach, 17))
            peak = max(peak, best(peak[2] * near, peak[3] * near, peak[1] * near[::4] ** 0.05)[0])
        peaks.append(peak)
    _, _, below, above, c, d = max(peaks)
    loc, scale = x[0] - below, span + below + above
    return {"c": (c - loc) / scale, "d": (d - loc) / scale, "loc": loc, "scale": scale}
