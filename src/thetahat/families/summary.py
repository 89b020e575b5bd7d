"""What a family sees of the data when it chooses a start."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.data.sample import largest, smallest
from thetahat.engines.table import BLOCK, Floats, Indices, reduce_groups

_ONES = np.ones(BLOCK)


@dataclass(slots=True)
class Summary:
    """One value for each row, in standard units. A censored row is stood in for by a nearby value.

    Every result is a lane, so a start written with these serves one sample and many groups alike.
    """

    raw: Floats
    weights: Floats | None
    offsets: Indices | None
    count: Lane
    """The total weight."""
    centre: Lane = 0.0
    scale: Lane = 1.0
    known: dict[str, Any] = field(default_factory=dict)
    """The parameters that are fixed, in standard units. One that differs by row is its mean."""
    complete: bool = True
    """Whether nothing is censored or truncated."""
    ended: Lane = 1.0
    """The share of the weight that is not right-censored."""
    unended: Any = None
    """Which rows are right-censored, unless every row is exact."""
    _x: Floats | None = None
    _order: tuple[Floats, Floats | None] | None = None

    def by_row(self, lane: Lane) -> Any:
        """A lane with its entry repeated for each row of its group."""
        if self.offsets is None or not np.ndim(lane):
            return lane
        return np.repeat(lane, np.diff(self.offsets))

    def _standard(self, raw: Any, centre: Any, scale: Any) -> Any:
        return (raw if type(centre) is float and not centre else raw - centre) * (1 / scale)

    @property
    def x(self) -> Floats:
        if self._x is None:
            self._x = self._standard(self.raw, self.by_row(self.centre), self.by_row(self.scale))
        return self._x

    def replaced(self, x: Floats, weights: Floats | None = None) -> Summary:
        """The same rows with other standard values and, if given, other weights."""
        count = self.count
        if weights is None:
            weights = self.weights
        else:
            count = weights.sum() if self.offsets is None else reduce_groups(weights, self.offsets)
        return Summary(x, weights, self.offsets, count, 0.0, 1.0, {}, self.complete, self.ended, self.unended, x)

    def mean(self, of: Callable[..., Any] | None = None, *lanes: Lane) -> Lane:
        """The weighted mean of `of(x, *lanes)`, or of the values themselves."""
        if self.offsets is not None:
            values = of(self.x, *map(self.by_row, lanes)) if of else self.x
            return reduce_groups(values * (1.0 if self.weights is None else self.weights), self.offsets) / self.count
        rows, weights = len(self.raw), self.weights
        if rows <= BLOCK:
            return (_ONES[:rows] if weights is None else weights).dot(of(self.x, *lanes) if of else self.x) / self.count
        total = 0.0
        for first in range(0, rows, BLOCK):
            block = slice(first, first + BLOCK)
            x = self._standard(self.raw[block], self.centre, self.scale) if self._x is None else self._x[block]
            total += (_ONES[: len(x)] if weights is None else weights[block]).dot(of(x, *lanes) if of else x)
        return total / self.count

    def moments(self, of: Callable[[Any], Any] | None = None) -> tuple[Lane, Lane]:
        """The mean and the divisor-n standard deviation of `of(x)`, or of the values themselves."""
        if self.offsets is None and self.weights is None and len(self.raw) <= BLOCK:
            values = of(self.x) if of else self.x
            mean = values.dot(_ONES[: len(values)]) / self.count
            values = values - mean
            return mean, (values.dot(values) / self.count) ** 0.5
        if of is not None and (self.offsets is not None or len(self.raw) <= BLOCK):
            return self.replaced(of(self.x)).moments()
        mean = self.mean(of)
        return mean, np.sqrt(self.mean(lambda x, mean: np.square((of(x) if of else x) - mean), mean))

    @property
    def min(self) -> Lane:
        return np.float64(smallest(self.x, None)) if self.offsets is None else smallest(self.x, self.offsets)

    @property
    def max(self) -> Lane:
        return np.float64(largest(self.x, None)) if self.offsets is None else largest(self.x, self.offsets)

    def ordered(self) -> tuple[Floats, Floats | None]:
        """The values in rising order within each group, and their weights."""
        if self._order is None:
            if self.offsets is None and self.weights is None:
                self._order = np.sort(self.x), None
            else:
                order = self.x.argsort() if self.offsets is None else _order_within(self.x, self.offsets)
                self._order = self.x[order], None if self.weights is None else self.weights[order]
        return self._order

    def quantile(self, share: float) -> Lane:
        """The first value at which the weight so far reaches this share of the whole."""
        values, weights = self.ordered()
        if self.offsets is None and weights is None:
            return values[max(-int(-share * len(values) // 1) - 1, 0)]
        offsets = np.array([0, len(values)]) if self.offsets is None else self.offsets
        first, last = offsets[:-1], offsets[1:] - 1
        if weights is None:
            at = first + np.ceil(share * self.count).astype(int) - 1
        else:
            running = weights.cumsum()
            at = np.searchsorted(running, running[first] - weights[first] + share * self.count)
        found = values[np.clip(at, first, last)]
        return found[0] if self.offsets is None else found

    def l_moments(self) -> tuple[Lane, Lane, Lane]:
        """The first three L-moments (Hosking 1990), with each row placed at the middle of its weight."""
        values, weights = self.ordered()
        ranked = self.replaced(values, weights)
        weights = _ONES[: len(values)] if weights is None and len(values) <= BLOCK else weights
        weights = np.ones(len(values)) if weights is None else weights
        below = weights.cumsum() - weights / 2
        if self.offsets is not None:
            below -= self.by_row(self.count.cumsum() - self.count)
        place = below * self.by_row(2 / self.count) - 1
        mean = ranked.mean()
        tilted = (values - self.by_row(mean)) * place
        return mean, ranked.replaced(tilted).mean(), 1.5 * ranked.replaced(tilted * place).mean()

    def middle(self) -> tuple[Lane, Lane]:
        """The median and half the distance between the quartiles, which outliers cannot move."""
        spread = (self.quantile(0.75) - self.quantile(0.25)) / 2
        if not np.all(spread):
            spread = np.where(spread > 0, spread, self.moments()[1])[()]
        return self.quantile(0.5), spread


def _order_within(values: Floats, offsets: Indices) -> Indices:
    """The order that sorts each group. Groups of a length are sorted together, as rows of a matrix."""
    order = np.empty(len(values), np.int64)
    lengths = np.diff(offsets)
    for length in np.unique(lengths):
        starts = offsets[:-1][lengths == length, None]
        rows = starts + np.arange(length)
        order[rows] = starts + values[rows].argsort(axis=1)
    return order
