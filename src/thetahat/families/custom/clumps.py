"""Narrow peaks on a background, as they show among evenly spaced quantiles. Arrays have the axes (row, group)."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from thetahat.engines.table import Floats
from thetahat.families.summary import Summary

QUANTILES = 200
_LENGTHS = (3, 7, 16)
_SURROUNDINGS = 25
# A gain in log-likelihood that chance seldom gives.
MARKED = 5.0


class Clump(NamedTuple):
    middle: Floats
    width: Floats
    share: Floats
    gain: Floats
    """About what a peak there would add to the mean log-likelihood."""


def _gain(seen: Any, expected: Any) -> Any:
    """The Poisson log-likelihood ratio of an excess."""
    return np.where(seen <= expected, 0.0, seen * np.log(seen / expected) - seen + expected)


def clumps(rows: Floats) -> Iterator[Clump]:
    """For a few lengths of run, the run of rows that is densest for its surroundings."""
    groups = np.arange(rows.shape[1])
    for length in (length for length in _LENGTHS if length < len(rows) / 2):
        firsts = np.arange(len(rows) - length)
        before, after = (
            np.maximum(firsts - _SURROUNDINGS, 0),
            np.minimum(firsts + length + _SURROUNDINGS, len(rows) - 1),
        )
        widths = rows[length:] - rows[:-length]
        expected = widths * (after - before)[:, None] / (rows[after] - rows[before])
        best = np.where(expected > 0, expected, np.inf).argmin(0), groups
        share = np.full(len(groups), length / len(rows))
        yield Clump(rows[best] + widths[best] / 2, widths[best], share, _gain(share, expected[best] / len(rows)))


def worth_a_climb(data: Summary, rows: Floats) -> list[Clump]:
    """The clumps of one sample, given its quantiles. In few rows, or a fine look at many, chance makes the most."""
    found = [clump for clump in clumps(rows) if len(data.x) > 2 * QUANTILES or clump.gain * data.count > MARKED]
    values, weights = data.ordered()
    stride = len(values) // (5 * QUANTILES)
    while stride >= 4 and weights is None:
        found += [clump for clump in clumps(values[::stride, None]) if clump.gain * data.count > MARKED]
        stride //= 5
    return found


def is_clear_winner(density: Callable[..., Any], rows: Floats, values: Sequence[Floats], share: int, count: Any) -> Any:
    """Whether a fitted component explains plainly more than it could if it moved to any clump that is left over.

    `values[share]` is the component's share, and `count` the number of observations.
    The log density need not be normalised.
    """
    inner = rows[1:-1]
    masses = np.exp(density(inner[1:] / 2 + inner[:-1] / 2, *values)) * np.diff(inner, axis=0)
    below = np.cumsum(masses, axis=0) / masses.sum(0)
    gains = [_gain(length / len(masses), below[length:] - below[:-length]).max(0) for length in _LENGTHS]

    # What the component gains is about half its squared z-score, with the information taken from the scores.
    logs, scores = density(inner, *values), []
    for index, value in enumerate(values):
        step = 1e-6 * np.where(value == 0, 1.0, value)
        scores.append((logs - density(inner, *values[:index], value - step, *values[index + 1 :])) / step)
    centred = np.nan_to_num(np.array(scores), posinf=0.0, neginf=0.0).T
    centred = centred - centred.mean(1, keepdims=True)
    own, others = centred[..., [share]], np.delete(centred, share, axis=2)
    information = np.mean((own - others @ (np.linalg.pinv(others) @ own)) ** 2, axis=(1, 2))
    own_gain = information * np.minimum(values[share], 1 - values[share]) ** 2 / 2
    return count * (own_gain - np.max(gains, axis=0)) > MARKED
