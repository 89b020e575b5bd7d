"""What a family sees of the data when it chooses a start."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thetahat.calculus.graph import TraceError
from thetahat.calculus.lanes import Lane
from thetahat.data.sample import largest, smallest
from thetahat.engines.table import BLOCK, Floats, Indices, reduce_groups
from thetahat.engines.totals import totals

_ONES = np.ones(BLOCK)
_LEAST_FOR_ENGINE = 50_000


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
    engine: str = "numpy"
    """What sums a long sample."""
    extent: tuple[Lane, Lane] | None = None
    """The least and greatest raw value, if they are known already."""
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
        return Summary(x, weights, self.offsets, count, 0.0, 1.0, {}, self.complete, self.ended, self.unended, _x=x)

    def mean(self, of: Callable[..., Any] | None = None, *lanes: Lane) -> Lane:
        """The weighted mean of `of(x, *lanes)`, or of the values themselves."""
        if self.offsets is not None:
            values = of(self.x, *map(self.by_row, lanes)) if of else self.x
            return reduce_groups(values * (1.0 if self.weights is None else self.weights), self.offsets) / self.count
        rows, weights = len(self.raw), self.weights
        if rows <= BLOCK:
            return (_ONES[:rows] if weights is None else weights).dot(of(self.x, *lanes) if of else self.x) / self.count
        return self._long_means(lambda x, *lanes: [of(x, *lanes) if of else x], *lanes)[0]

    def _long_means(self, terms: Callable[..., list[Any]], *numbers: float) -> list[Lane]:
        """The mean of each of `terms(x, *numbers)` over one long sample."""

        def of_raw(raw: Any, centre: Any, factor: Any, *numbers: Any) -> list[Any]:
            return terms((raw - centre if self.centre else raw) * factor, *numbers)

        if len(self.raw) >= _LEAST_FOR_ENGINE:
            with suppress(TraceError):
                constants = (self.centre, 1 / self.scale, *numbers)
                sums = totals(of_raw, np.ascontiguousarray(self.raw, float), self.weights, constants, self.engine)
                return [np.float64(total) / self.count for total in sums]
        values = terms(self.x, *numbers)
        return [(v if self.weights is None else v * self.weights).sum() / self.count for v in values]

    def moments(self, of: Callable[[Any], Any] | None = None) -> tuple[Lane, Lane]:
        """The mean and the divisor-n standard deviation of `of(x)`, or of the values themselves."""
        rows = len(self.raw)
        if self.offsets is None and self.weights is None and rows <= BLOCK:
            values = of(self.x) if of else self.x
            mean = values.dot(_ONES[:rows]) / self.count
            values = values - float(mean)
            return mean, (values.dot(values) / self.count) ** 0.5
        if self.offsets is None and rows >= _LEAST_FOR_ENGINE:
            return self._long_moments(of or (lambda x: x))
        values = self.replaced(of(self.x)) if of else self
        mean = values.mean()
        return mean, np.sqrt(values.mean(lambda x, mean: np.square(x - mean), mean))

    def _long_moments(self, of: Callable[[Any], Any]) -> tuple[Lane, Lane]:
        """One pass serves if it measures from a point that is within a standard deviation of the mean."""

        def terms(x: Any, pivot: Any) -> list[Any]:
            gap = of(x) - pivot
            return [gap, gap * gap]

        mean = of(self._standard(self.raw[:: len(self.raw) // 100], self.centre, self.scale)).mean()
        for _ in range(2):
            shift, square = self._long_means(terms, mean)
            mean += shift
            if 2 * shift * shift <= square:
                break
        return mean, np.sqrt(np.maximum(square - shift * shift, 0.0))

    @property
    def min(self) -> Lane:
        least = self.extent[0] if self.extent else smallest(self.raw, self.offsets)
        return self._standard(np.float64(least) if self.offsets is None else least, self.centre, self.scale)

    @property
    def max(self) -> Lane:
        greatest = self.extent[1] if self.extent else largest(self.raw, self.offsets)
        return self._standard(np.float64(greatest) if self.offsets is None else greatest, self.centre, self.scale)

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
