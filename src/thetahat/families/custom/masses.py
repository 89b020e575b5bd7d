"""Sums and integrals of a density over the pieces of its support, in logs and in any units.

Nothing is known of where the mass lies, so panels start as geometric ladders around each likely
place (the ends, zero, each parameter's value and the mode), and are halved until two Gauss rules
agree. Each piece is accurate in proportion to itself, so a far tail keeps its digits.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError

Density = Callable[[Any], Any]
Terms = list[tuple[Floats, Floats]]
"""The points that a sum or integral came to use, and the log of what each added."""

_RUNGS = 4.0 ** np.arange(-500, 500)
_NEGLIGIBLE = 42.0
_MOST_HALVINGS = 60
_MANY_PIECES = 1000
_MOST_LISTED = 20_000_000


@cache
def _rules(sizes: tuple[int, int]) -> tuple[Floats, Floats]:
    """Nodes on (0, 1), and the weights of a coarse rule and a fine one as two columns."""
    (few, coarse), (many, fine) = map(np.polynomial.legendre.leggauss, sizes)
    weights = np.zeros((sum(sizes), 2))
    weights[: len(few), 0], weights[len(few) :, 1] = coarse / 2, fine / 2
    return (np.concatenate([few, many]) + 1) / 2, weights


def _heights(density: Density, x: Floats) -> Floats:
    heights = density(x)
    return np.where(heights < np.inf, heights, -np.inf)


def _ladders(density: Density, anchors: Sequence[float], low: float, high: float) -> Floats:
    """The anchors, and points at growing distances from each, from where the density begins to change."""
    found = [np.array(anchors)]
    farthest = max(map(abs, anchors))
    for anchor in anchors:
        # Far out, one ladder serves all.
        reach = np.inf if anchor == anchors[0] else 16 * farthest
        rungs = _RUNGS[slice(*_RUNGS.searchsorted([abs(anchor) * 2e-16, reach]))]
        for points in (
            anchor - rungs[: rungs.searchsorted(anchor - low)],
            anchor + rungs[: rungs.searchsorted(high - anchor)],
        ):
            if len(points):
                heights = _heights(density, points)
                changed = ~(np.abs(heights - heights[0]) < 0.1) & (heights != heights[0])
                found.append(points[max(changed.argmax() - 1, 0) :] if changed.any() else points[-1:])
    return np.concatenate(found)


def _mode(density: Density, points: Floats) -> float | None:
    """A summit that lies between the points and is too sharp for them to show."""
    for attempt in range(24):
        heights = _heights(density, points)
        best = int(heights.argmax())
        if best in (0, len(points) - 1) or heights[best] - min(heights[best - 1], heights[best + 1]) < 3:
            return float(points[best]) if attempt else None
        points = np.unique([*np.linspace(points[best - 1], points[best + 1], 32), points[best]])
    return float(points[int(_heights(density, points).argmax())])


def landmarks(density: Density, low: float, high: float, hints: Sequence[float]) -> Floats:
    """Rising points that lie close enough together to show where the mass is."""
    anchors = sorted({a for a in (0.0, low, high, *hints) if low <= a <= high and abs(a) < np.inf}, key=abs)
    points = _ladders(density, anchors, low, high)
    if high - low < np.inf:
        points = np.concatenate([points, np.linspace(low, high, 33)])
    points = np.unique(points)
    if (mode := _mode(density, points)) is not None:
        points = np.union1d(points, _ladders(density, [mode], low, high))
    return points


def _by_piece(logs: Floats, pieces: Any, count: int) -> Floats:
    """The log of the sum of the exponentials in each piece."""
    largest = np.full(count, -1e308)
    np.maximum.at(largest, pieces, logs)
    return np.asarray(largest + np.log(np.bincount(pieces, np.exp(logs - largest[pieces]), count)))


def log_integrals(
    density: Density, low: float, high: float, cuts: Floats, hints: Sequence[float], terms: Terms | None = None
) -> Floats:
    """The log of the integral over each piece into which rising `cuts` divide the support. It may be inf."""
    points = np.union1d(landmarks(density, low, high, hints), cuts)
    heights, count = _heights(density, points), len(cuts) + 1
    lefts, widths = points[:-1], np.diff(points)
    pieces = cuts.searchsorted(lefts, "right")
    most = np.maximum(heights[:-1], heights[1:]) + np.log(widths)
    least = _by_piece(np.minimum(heights[:-1], heights[1:]) + np.log(widths), pieces, count)
    kept = (most >= least[pieces] - _NEGLIGIBLE) & ((most > -np.inf) | (high - low < np.inf))
    lefts, widths, pieces = lefts[kept], widths[kept], pieces[kept]
    done, is_steep = np.full(count, -np.inf), ~(np.abs(np.diff(heights)[kept]) < 0.02)
    for halving in range(_MOST_HALVINGS + 1):
        if not len(lefts):
            break
        # Between many cuts, most panels are narrow enough for a few nodes. Those could miss a jump, but the ends don't.
        is_hasty = not halving and count > _MANY_PIECES
        nodes, weights = _rules((2, 3) if is_hasty else (8, 15))
        places = lefts[:, None] + widths[:, None] * nodes
        logs = _heights(density, places)
        top = np.maximum(logs.max(1), -1e308)
        coarse, fine = (np.exp(logs - top[:, None]) @ weights).T
        scale = top + np.log(widths)
        masses = scale + np.log(fine)
        so_far = np.logaddexp(done, _by_piece(masses, pieces, count))[pieces]
        # The log density is itself only good to its last digits.
        error = scale + np.log(np.abs(fine - coarse)) - np.log(1e-12 + 1e-14 * np.abs(so_far))
        again = (error > so_far) & (widths > 1e-14 * np.abs(lefts)) & (np.abs(so_far) < 1e12)
        if is_hasty:
            again |= is_steep
        again &= halving < _MOST_HALVINGS and len(lefts) < 50_000 + 20 * count
        if terms is not None:
            terms.append((places[~again], (logs + np.log(widths[:, None] * weights[:, 1]))[~again]))
        done = np.logaddexp(done, _by_piece(masses[~again], pieces[~again], count))
        lefts, widths, pieces = lefts[again], widths[again] / 2, pieces[again]
        lefts, widths, pieces = np.concatenate([lefts, lefts + widths]), np.tile(widths, 2), np.tile(pieces, 2)
    # Mass that has not died away at the end of the floats is infinite.
    alive, heaviest = np.flatnonzero(most > -np.inf), done.max()
    for side in (0, -1) if len(alive) else ():
        # A formula may overflow, and so seem to end, as early as the square root of the largest float.
        is_far = points[alive[side] - side] * (1 if side else -1) > 1e60
        if is_far and np.isinf(high if side else low) and most[alive[side]] > heaviest - 12:
            done[side] = np.inf
    return done


def log_sums(
    density: Density, low: float, high: float, cuts: Floats, hints: Sequence[float], terms: Terms | None = None
) -> Floats:
    """The same over the whole numbers from `low` to `high`. A cut belongs to the piece below it."""
    points = np.unique(np.floor(landmarks(lambda x: density(np.floor(x)), low, high, hints)))
    heights = _heights(density, points)
    mode = points[heights.argmax()]
    # Cuts absurdly far out, as bisection makes, are left to the integrals.
    near = cuts[np.abs(cuts - mode) < 1e5]
    inner = np.array([near.min(initial=mode), near.max(initial=mode)])
    for margin in 64 * 8 ** np.arange(5):
        first, last = max(low, inner[0] - margin), min(high, inner[1] + margin)
        outer = np.where([first > low, last < high], _heights(density, np.array([first, last])), -np.inf)
        if np.all((outer < _heights(density, inner) - _NEGLIGIBLE) | (outer == -np.inf)):
            break
    if last - first > _MOST_LISTED:
        raise DataError("This family's probabilities are spread too widely to be summed. Give it logcdf=.")
    values, count = np.arange(first, last + 1), len(cuts) + 1
    listed = _heights(density, values)
    sums = _by_piece(listed, cuts.searchsorted(values), count)
    if terms is not None:
        terms.append((values, listed))
    # Beyond the listed values the terms vary so slowly, or matter so little, that an integral does.
    for a, b, left_over in ((low - 0.5, first - 0.5, outer[0]), (last + 0.5, high + 0.5, outer[1])):
        within = (cuts + 0.5 > a) & (cuts + 0.5 < b)
        if a < b and (within.any() or left_over > heights.max() - _NEGLIGIBLE):
            at = int((cuts + 0.5 <= a).sum())
            extra = log_integrals(density, a, b, cuts[within] + 0.5, (), terms)
            sums[at : at + len(extra)] = np.logaddexp(sums[at : at + len(extra)], extra)
    return sums
