"""The highest peak of the triangular likelihood of complete data.

Between two values the likelihood is convex in the mode, so the best mode is a value (Oliver 1972),
and most values are local peaks. For one mode the best ends solve two equations; for given ends,
running sums give the likelihood of every mode at once.
"""

from typing import Any, NamedTuple

import numpy as np

from thetahat.engines.table import Floats

# Up to this many distinct values, every one is tried as the mode.
_MOST_TRIED = 160
_CONTENDERS = 4


class Rows(NamedTuple):
    x: Floats
    """Distinct and rising."""
    weights: Floats
    known: dict[str, Any]


def _best_ends(rows: Rows, modes: Floats, gaps: Any = None) -> tuple[Floats, Floats]:
    """For each mode, how far the best ends lie beyond the data (a row a side), and the log-likelihood."""
    x, weights, known = rows
    total, span, sides = weights.sum(), x[-1] - x[0], np.array([[1.0], [-1.0]])
    # Each side is measured inwards from its own extreme, which makes the two alike.
    extremes = np.array([[x[0]], [x[-1]]])
    depth, peak = sides * (x - extremes), sides * (modes - extremes)
    pull = np.maximum(peak[:, :, None] - depth[:, None, :], 0.0)
    outside = pull > 0
    pull *= weights
    given = sides * (extremes - [[known.get("low", np.nan)], [known.get("high", np.nan)]])
    loose = np.isnan(given) & (peak > 0)
    gaps = np.maximum(span / total if gaps is None else gaps, 1e-3 * span / total)
    gaps = np.where(loose, gaps, np.where(np.isnan(given), -peak, given))
    for _ in range(40):
        # At the best gap, the pull of the rows on that side equals total / width. Both are taken in logs.
        inverse = 1 / (depth[:, None, :] + gaps[:, :, None])
        force = np.einsum("smr,smr->sm", pull, inverse)
        bend = np.einsum("smr,smr,smr->sm", pull, inverse, inverse)
        width = span + gaps.sum(0)
        miss = np.where(loose, np.log(force * width / ((peak + gaps) * total)), 0.0)
        cross = np.where(loose, gaps / width, 0.0)
        own = np.where(loose, gaps * (bend / force + 1 / (peak + gaps)) - cross, 1.0)
        step = (miss * own[::-1] + cross[::-1] * miss[::-1]) / (own.prod(0) - cross.prod(0))
        gaps = np.where(loose, gaps * np.exp(np.clip(step, -2, 2)), gaps)
        if not (np.abs(step[loose]) > 1e-7).any():
            break
    heights = np.where(outside, (depth[:, None, :] + gaps[:, :, None]) / (peak + gaps)[:, :, None], 1.0)
    values = (np.log(heights) @ weights).sum(0) - total * np.log(span + gaps.sum(0))
    return gaps, np.where(np.isnan(values), -np.inf, values)


def _at_every_mode(rows: Rows, gaps: Floats) -> Floats:
    """The log-likelihood with each value as the mode and these ends, up to a constant."""

    def side(depth: Floats, weights: Floats, gap: float) -> Any:
        logs = np.log(depth + max(gap, 1e-300))
        return (weights * logs).cumsum() - weights.cumsum() * logs

    x, weights, _ = rows
    return np.asarray(side(x - x[0], weights, gaps[0]) + side(x[-1] - x[::-1], weights[::-1], gaps[1])[::-1])


def _blocks(rows: Rows) -> Rows:
    """The rows merged into few, by blocks that shrink to single rows at each end."""
    count = len(rows.x)
    near = np.geomspace(1, count / 2, _MOST_TRIED // 4).astype(int)
    firsts = np.unique([*near, *(count - near), *np.linspace(0, count - 1, _MOST_TRIED // 3).astype(int)])
    weights = np.add.reduceat(rows.weights, firsts)
    return Rows(np.add.reduceat(rows.weights * rows.x, firsts) / weights, weights, rows.known)


def _highest(values: Floats, count: int) -> Any:
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))


def _contenders(rows: Rows) -> tuple[Floats, Floats]:
    """The few values that could be the best mode of a long sample, and a guess at the gaps of each."""
    blocks = _blocks(rows)
    gaps, values = _best_ends(blocks, blocks.x)
    found: dict[int, Floats] = {}
    # The best at each end is tried too: it is the other reading of flat data, and has ends of its own.
    tenth = len(values) // 10
    ends = (values[:tenth].argmax(), len(values) - tenth + values[-tenth:].argmax())
    for block in {*_highest(values, _CONTENDERS), *ends}:
        if values[block] > values.max() - 10 - 1e-4 * blocks.weights.sum():
            found |= dict.fromkeys(_highest(_at_every_mode(rows, gaps[:, block]), _CONTENDERS), gaps[:, block])
    return rows.x[list(found)], np.array(list(found.values())).T


def _best_of(rows: Rows, modes: Floats, gaps: Floats | None) -> tuple[float, float, Floats]:
    """The greatest log-likelihood among these modes, that mode, and its gaps."""
    # A few modes at a time, so that memory stays in proportion to the data.
    step = max((1 << 15) // len(rows.x), 1)
    parts = [
        _best_ends(rows, modes[i : i + step], None if gaps is None else gaps[:, i : i + step])
        for i in range(0, len(modes), step)
    ]
    gaps, values = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    best = values.argmax()
    return values[best], modes[best], gaps[:, best]


def _best_of_many(rows: Rows) -> tuple[float, float, Floats]:
    """The contenders were chosen at rough ends, so the best one's exact ends may favour other modes."""
    tried, gaps = _contenders(rows)
    best = _best_of(rows, tried, gaps)
    while len(modes := np.setdiff1d(rows.x[_highest(_at_every_mode(rows, best[2]), 2 * _CONTENDERS)], tried)):
        rival = _best_of(rows, modes, np.repeat(best[2][:, None], len(modes), axis=1))
        if not rival[0] > best[0]:
            break
        best, tried = rival, np.append(tried, modes)
    return best


def highest_peak(rows: Rows) -> tuple[float, float, float]:
    """The low end, mode and high end that are most likely, given those that are known."""
    x = rows.x
    if "mode" in rows.known:
        _, mode, gaps = _best_of(rows, np.array([rows.known["mode"]]), None)
    else:
        _, mode, gaps = _best_of(rows, x, None) if len(x) <= _MOST_TRIED else _best_of_many(rows)
    return x[0] - gaps[0], mode, x[-1] + gaps[1]
