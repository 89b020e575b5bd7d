"""Other rises of a surface, as seen along one coordinate through a peak."""

import numpy as np

from thetahat.engines.table import Floats
from thetahat.estimate.finding import Finding
from thetahat.estimate.slices import moved, tolerance
from thetahat.estimate.terrain import margin
from thetahat.likelihood.function.objective import FunctionObjective, value_of, values_of
from thetahat.likelihood.surface import Point, Surface

# Up to this many rows a look costs little, and chance makes rival peaks likely.
_FEW_ROWS = 200
_MANY_ROWS = 20_000
_FINEST, _ACROSS_A_PLAIN = 16_384, 200
_MOST_ROW_VISITS = 4e7
_SHIFTS = np.array([-7.0, -2.0, -1.1, -0.45, 0.4, 1.6, 6.0])
# Uneven, so that no regular ripple can hide between them.
_SHARES = np.array([0.01, 0.09, 0.21, 0.3, 0.43, 0.52, 0.66, 0.77, 0.86, 0.99])


def _apparent_rows(surface: Surface, peak: Finding) -> float:
    """The number of rows. A function that returns a total shows it only by the size of that total."""
    return float(surface.rows if surface.rows > 1 else max(abs(peak.value) / 3, 1.0))


class Line:
    """Values along a coordinate, taken more densely the less the line looks like one steep hill."""

    def __init__(self, surface: Surface, peak: Finding, index: int) -> None:
        self._surface, self._peak, self._index = surface, peak, index
        self._coordinate, self._low, self._high = surface.coordinates[index], surface.low[index], surface.high[index]
        self._x, self._rows = peak.ascent.point[index], _apparent_rows(surface, peak)
        self._margin = 1e3 * tolerance(surface, peak.value) + margin(surface, peak.value)
        self.heights = {self._x: peak.value}

    def _point(self, position: float) -> Point:
        return moved(self._peak.ascent.point, self._index, position)

    def _height(self, position: float) -> float:
        if position not in self.heights:
            self._record(position, value_of(self._surface.objective, self._point(position)))
        return self.heights[position]

    def _look_at(self, positions: Floats) -> None:
        points = np.repeat(np.array(self._peak.ascent.point)[:, None], len(positions), axis=1)
        points[self._index] = positions
        for position, height in zip(positions.tolist(), values_of(self._surface.objective, points), strict=True):
            self._record(position, height)

    def _record(self, position: float, height: float) -> None:
        # Far out, an infinite value is a normalising constant that has underflowed.
        self.heights[position] = float(height) if height < np.inf else -np.inf

    def full_turn(self) -> float | None:
        """A full turn in the coordinate's units, if it is an angle that is free to go round."""
        if self._coordinate.logarithmic or self._low > -np.inf or self._high < np.inf:
            return None
        turn, tie = float(self._coordinate.position(2 * np.pi)), tolerance(self._surface, self._peak.value)

        def drop(turns: float) -> float:
            return self._peak.value - value_of(self._surface.objective, self._point(self._x + turns * turn))

        return turn if abs(drop(1.0)) < tie and abs(drop(0.3) - drop(-0.7)) < tie < drop(0.3) else None

    def _falls_away(self, sign: int) -> bool:
        """Walk outwards in growing steps. True if one side shows nothing but a fall."""
        size, is_log = len(self._peak.ascent.point), self._coordinate.logarithmic
        curvature = abs(self._peak.ascent.jet[1 + size + self._index * (size + 1)])
        # The spread of an estimate from a single row.
        spread = (self._rows / curvature) ** 0.5 if 0 < curvature < np.inf else max(abs(self._x), 1.0)
        step, growth = (spread, 1.4) if self._rows <= _FEW_ROWS else (3 * spread, 2.5)
        step, last = min(step, 2.5) if is_log else step, 0.0
        humps, is_rising = 0, False
        while step < (8 if is_log else 1e4 * spread):
            position = min(max(self._x + sign * step, self._low), self._high)
            drop = self._peak.value - self._height(round(position) if self._coordinate.domain.whole else position)
            was_rising, is_rising = is_rising, drop < last - self._margin
            humps += is_rising and not was_rising
            if drop > (6 if self._rows <= _FEW_ROWS else 2) * self._rows + 30:
                return not humps
            if position in (self._low, self._high) and drop > max(curvature * (position - self._x) ** 2 / 4, 30):
                return not humps
            is_level = abs(drop - last) < 1e-4 * last + self._margin
            if position in (self._low, self._high) or is_level or (humps > 2 and not is_rising):
                break
            step, last = step * growth, drop
        # A scale or a shape often levels off towards a limit law.
        return is_log and not humps

    def _among_data(self, shares: Floats) -> Floats:
        """Positions across the widest array of data that the parameter lies within, since it may be a location."""
        objective, value = self._surface.objective, self._coordinate.value(self._x)
        extents = objective.extents() if isinstance(objective, FunctionObjective) else []
        around = [(greatest - least, least) for least, greatest in extents if least < value < greatest]
        if not around or self._coordinate.logarithmic:
            return np.empty(0)
        width, least = max(around)
        positions = self._coordinate.position(least + width * shares)
        return np.asarray(positions[(self._low < positions) & (positions < self._high)])

    def _spread(self, shares: Floats = _SHARES) -> Floats:
        """Positions over the whole range, or where that has no end, on the scale of the peak's own."""
        low, high, x, coordinate = self._low, self._high, self._x, self._coordinate
        if high - low < np.inf:
            if coordinate.domain.whole and high - low <= 1000:
                return np.arange(low, high + 1)
            positions = low + (high - low) * shares
        else:
            positions = self._among_data(shares)
            if self._rows <= _FEW_ROWS or not len(positions):
                shifted = x + _SHIFTS * (0.7 if coordinate.logarithmic else max(abs(x), 1.0))
                positions = np.concatenate([positions, np.clip(shifted, low, high)])
        return np.asarray(positions.round() if coordinate.domain.whole else positions)

    def _tops(self, positions: list[float]) -> list[float]:
        heights, top = [self.heights[position] for position in positions], self._peak.value
        # An end of the line is a top only if it beats the peak, since a plateau often lies beyond.
        around = zip(positions, [top, *heights[:-1]], heights, [*heights[1:], top], strict=True)
        return [
            position
            for position, before, height, after in around
            if height >= max(before, after) and height > min(before, after) + self._margin and position != self._x
        ]

    def _stands_out(self, top: float) -> bool:
        """Whether a rise is more than a ripple on a plain far below. Over many rows, ripples are dear to climb."""
        low, high = sorted((top, self._x))
        valley = min(height for position, height in self.heights.items() if low <= position <= high)
        return self._peak.value - self.heights[top] < 30 + 5 * (self.heights[top] - valley)

    def _is_plain(self) -> bool:
        """Whether the line runs nearly level, as it does for the place of a faint bump, which may hide anywhere."""
        heights = list(self.heights.values())
        has_many = self._rows > _FEW_ROWS and len(heights) > len(_SHARES)
        return has_many and not self._coordinate.logarithmic and bool(np.median(heights) > self._peak.value - 30)

    def _has_twin(self) -> bool:
        """Whether the other sign is as good, as it is for a parameter that enters only by its square."""
        may_flip = not self._coordinate.logarithmic and self._low <= -self._x <= self._high and self._x != 0
        return may_flip and self._height(-self._x) > self._peak.value - self._margin

    def rises(self, turn: float | None, most_looks: float) -> list[tuple[float, Point]]:
        """The tops of other rises, within one `turn` of an angle. Ripples are refined until each shows."""
        if turn:
            self._look_at(self._x + turn * np.array([k / 11 for k in range(-5, 6) if k]))
        elif not all([self._falls_away(-1), self._falls_away(1)]) or self._rows <= _FEW_ROWS:
            self._look_at(self._spread())
        elif self._has_twin():
            return [(self.heights[-self._x], self._point(-self._x))]
        finest = 0 if self._coordinate.domain.whole else min(_FINEST, _MOST_ROW_VISITS / self._rows, most_looks)
        if finest and not turn and self._is_plain():
            self._look_at(self._spread(np.linspace(0, 1, int(min(finest, _ACROSS_A_PLAIN)))))
        while True:
            positions = sorted(self.heights)
            tops = [top for top in self._tops(positions) if self._rows < _MANY_ROWS or self._stands_out(top)]
            is_rippled = 16 * len(tops) >= len(positions) and (len(tops) > 2 or self._rows <= _FEW_ROWS)
            if not is_rippled or 2 * len(positions) > finest:
                return [(self.heights[top], self._point(top)) for top in tops]
            gaps = np.diff(positions)
            # The widest gaps are split, so that the line grows even.
            between = positions[:-1] + gaps * np.random.default_rng(0).uniform(0.4, 0.6, len(gaps))
            self._look_at(between[gaps > gaps.mean() / 2])
