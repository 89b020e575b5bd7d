"""How the data were observed: what a row would have recorded had its value been another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError
from thetahat.families.family import Family

# Stands for the infinite hazard at a time by which everyone still at risk has been censored.
_CERTAIN = 50.0


@dataclass(frozen=True)
class Cutoffs:
    """The value beyond which each row is censored.

    A censored row shows its own. For any other it lies beyond the row's value, and follows the reverse
    Kaplan-Meier estimate (Davison and Hinkley 1997, algorithm 3.1).
    """

    times: Floats
    """From the inside outwards. The last is infinite."""
    hazards: Floats
    """The cumulative hazard before each time, and then infinity."""
    first: Indices
    """For each row, the first of the times that it can have."""
    certain: Any
    """For each row, whether that is its time."""

    @classmethod
    def of(cls, values: Floats, censored: Any, weights: Floats, entry: Floats, sign: int) -> Cutoffs:
        """`sign` is 1 for right-censoring and -1 for left. Rows are at risk only beyond `entry`."""
        values, entry = sign * values, sign * entry
        times = np.unique(values[censored])
        first = np.searchsorted(times, values)

        def tally(places: Indices, amounts: Floats) -> Floats:
            return np.bincount(places, amounts, len(times) + 1).astype(float)

        joined = tally(np.minimum(np.searchsorted(times, entry, "right"), first), weights)
        at_risk = (joined - tally(first + censored, weights)).cumsum()[:-1]
        spared = np.maximum(1 - tally(first, weights * censored)[:-1] / at_risk, 0.0)
        hazards = np.concatenate(([0.0], np.minimum(-np.log(spared), _CERTAIN).cumsum(), [np.inf]))
        return cls(sign * np.append(times, np.inf), hazards, first, censored)

    @classmethod
    def at(cls, time: float, count: int) -> Cutoffs:
        """One time for every row."""
        first, certain = np.broadcast_to(np.int64(0), count), np.broadcast_to(True, count)
        return cls(np.array([float(time)]), np.array([0.0, np.inf]), first, certain)

    def draw(self, rows: Indices, rng: np.random.Generator) -> Floats:
        first = self.first[rows]
        if len(self.times) > 1:
            reached = self.hazards[first] + rng.standard_exponential(first.shape)
            first = np.where(self.certain[rows], first, np.searchsorted(self.hazards, reached) - 1)
        return self.times[first]

    def chances(self, by_row: bool) -> Floats:
        """The probability of each time: a line for each row, or one line for all of them together."""
        first = self.first[:, None] if by_row else np.zeros((1, 1), np.int64)
        chances = -np.diff(np.exp(-np.maximum(self.hazards - self.hazards[first], 0.0)))
        return np.where(self.certain[:, None], np.arange(len(self.times)) == first, chances) if by_row else chances


@dataclass(frozen=True)
class Scheme:
    """Rows are either put in the bins between `edges`, or measured exactly between two cutoffs."""

    sample: Sample
    weights: Floats
    low: Floats
    high: Floats
    """Each row's truncation window."""
    by_row: bool
    """Whether the rows differ in anything but what their values happened to be."""
    left: Cutoffs
    right: Cutoffs
    edges: Floats | None = None

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, family: Family, sample: Sample) -> Scheme:
        """The scheme that a sample shows, or a `DataError` if it shows none."""
        count, lower, upper = len(sample), sample.lower, sample.upper
        weights = np.broadcast_to(1.0, count) if sample.weights is None else sample.weights
        low, high = (
            np.broadcast_to(default if end is None else end, count)
            for end, default in zip(sample.window, (-np.inf, np.inf), strict=True)
        )
        by_row = bool(sample.known or np.ndim(sample.window[0]) or np.ndim(sample.window[1]))
        exact = lower == upper
        if family.discrete:
            lower, upper = np.floor(lower) - exact, np.floor(upper)
            exact = upper - lower == 1
        right = ~exact & (upper >= np.minimum(high, family.support.high))
        left = ~exact & ~right & (lower <= np.maximum(low, family.support.low - family.discrete))
        edges = None
        if not exact.any() or not (exact | left | right).all():
            edges = _bin_edges(np.where(left, -np.inf, lower), np.where(right, np.inf, upper))
        if edges is not None or exact.all():
            below, above = Cutoffs.at(-np.inf, count), Cutoffs.at(np.inf, count)
            return cls(sample, weights, low, high, by_row, below, above, edges)
        if not (exact | left | right).all():
            raise DataError(
                "The rows' intervals overlap, so they do not tell how other values would have been recorded."
            )
        values = np.where(right, lower, upper)
        if not exact.any():
            # Each row was inspected once, and shows only on which side of that time its value lies.
            left, right, by_row = ~exact, ~exact, True
        below = Cutoffs.of(values - 0.5 * (exact & family.discrete), left, weights, high, -1)
        return cls(sample, weights, low, high, by_row, below, Cutoffs.of(values, right, weights, low, 1))

    @property
    def is_censored(self) -> bool:
        return bool(np.isfinite(self.left.times[0]) or np.isfinite(self.right.times[0]))

    def observe(self, values: Floats, rows: Indices, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """What these rows would record of these values, as lower and upper ends."""
        if self.edges is not None:
            places = np.searchsorted(self.edges, values).clip(1, len(self.edges) - 1)
            lower, upper = self.edges[places - 1], self.edges[places]
        elif self.is_censored:
            left, right = self.left.draw(rows, rng), self.right.draw(rows, rng)
            below = values <= left
            above = ~below & (values > right)
            lower = np.where(below, -np.inf, np.where(above, np.maximum(left, right), values))
            upper = np.where(below, left, np.where(above, np.inf, values))
        else:
            return values, values
        return np.maximum(lower, self.low[rows]), np.minimum(upper, self.high[rows])

    def rows_like(
        self, rows: Indices, lower: Floats, upper: Floats, weights: Floats | None, offsets: Indices | None = None
    ) -> Sample:
        """A sample of new values, with the windows and known parameters of these rows."""
        low, high = (end[rows] if np.ndim(end) else end for end in self.sample.window)
        known = {name: column[rows] for name, column in self.sample.known.items()}
        upper = lower if upper is lower or np.array_equal(lower, upper) else upper
        return Sample(lower, upper, weights, (low, high), known, offsets)


def planned_scheme(
    family: Family,
    count: float = 1.0,
    censoring: tuple[float | None, float | None] = (None, None),
    window: tuple[float | None, float | None] = (None, None),
    edges: Any = None,
) -> Scheme:
    """The scheme of `count` rows of a family that are yet to be observed."""
    if family.multivariate:
        raise DataError(f"Expectations are taken over laws of one number, which {family.name} is not.")
    value, weights = np.zeros(1), np.array([float(count)])
    left, right, low, high = (
        default if end is None else float(end)
        for end, default in zip((*censoring, *window), (-np.inf, np.inf) * 2, strict=True)
    )
    edges = None if edges is None else np.unique([-np.inf, *edges, np.inf])
    sample, cutoffs = Sample(value, value, weights, window), (Cutoffs.at(left, 1), Cutoffs.at(right, 1))
    return Scheme(sample, weights, np.array([low]), np.array([high]), False, *cutoffs, edges)


def _bin_edges(lower: Floats, upper: Floats) -> Floats | None:
    """The edges of bins that cover the line, if each interval is one of them. A gap is one bin."""
    edges = np.unique(np.concatenate((lower, upper, [-np.inf, np.inf])))
    return edges if (np.searchsorted(edges, upper) - np.searchsorted(edges, lower) == 1).all() else None
