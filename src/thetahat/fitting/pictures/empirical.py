"""The law that the data give with no family assumed: the empirical, Kaplan-Meier or Turnbull estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats, Indices

# Turnbull's estimate is iterative, so rows with more distinct ends than this are first put on a grid.
_MOST_ENDS, _GRID = 1500, 200
_MOST_ITERATIONS, _SETTLED = 3000, 1e-7


@dataclass(frozen=True)
class Steps:
    """Step i puts its probability somewhere in (left[i], right[i]], or at a point where the two are equal."""

    name: str
    left: Floats
    right: Floats
    cdf: Floats
    """After each step."""
    sizes: Floats | None
    """The size of a complete sample that would give `cdf` as precisely, where that is known."""
    is_binned: bool = False
    """Whether the steps are the data's own intervals."""

    @cached_property
    def before(self) -> Floats:
        return np.append(0.0, self.cdf[:-1])

    def cdf_at(self, x: Floats) -> Floats:
        """With each step spread evenly over its interval."""
        step = np.searchsorted(self.right, x, "right")
        within = step.clip(max=len(self.cdf) - 1)
        passed = np.nan_to_num((x - self.left[within]) / (self.right - self.left)[within], nan=0.0).clip(0, 1)
        before = np.where(step > 0, self.cdf[step - 1], 0.0)
        return np.asarray(before + passed * (self.cdf[within] - before))

    def sparse(self, most: int) -> Indices:
        """At most this many of the steps, among them all those in the far tails."""
        return spread_ranks(len(self.cdf), most)


def spread_ranks(count: int, most: int) -> Indices:
    """At most `most` of the indices below `count`: spread over them all, and every one near either end."""
    if count <= most:
        return np.arange(count)
    tails = count * scipy.special.expit(np.linspace(-1, 1, most // 2) * np.log(2 * count))
    return np.unique(np.r_[tails, np.linspace(0, count - 1, most // 2)].astype(np.int64))


@np.errstate(all="ignore")
def estimate(lower: Floats, upper: Floats, weights: Floats | None, low: Any, high: Any) -> Steps:
    """From rows in (lower, upper] that were seen only within (low, high], each a number or one for each row.

    With truncation, it estimates the law given a value within the widest window.
    """
    late_entry = bool(np.ndim(low)) and low.min() < low.max()
    early_exit = bool(np.ndim(high)) and high.min() < high.max()
    if lower is upper and not (late_entry or early_exit):
        values, totals = _running_totals(lower, weights)
        return Steps("data", values, values, totals / totals[-1], np.broadcast_to(totals[-1], values.shape))
    exact = lower == upper
    if not early_exit and exact.any() and (exact | (upper >= high)).all():
        return _product_limit(lower, exact, weights, low if late_entry else None, float(np.max(high)))
    windows = np.broadcast_arrays(low, high, lower)[:2] if late_entry or early_exit else None
    return _self_consistent(lower, upper, weights, windows)


def _running_totals(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values in rising order, and the weight at or below each."""
    if weights is None:
        values, totals = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = values.argsort()
        values, totals = values[order], weights[order].cumsum()
    is_last = np.append(values[1:] != values[:-1], True)[: len(values)]
    return (values, totals) if is_last.all() else (values[is_last], totals[is_last])


def _product_limit(values: Floats, exact: Any, weights: Floats | None, entry: Floats | None, high: float) -> Steps:
    """Kaplan and Meier (1958), with each row at risk only after its entry."""

    def totals_of(column: Floats, rows: Any) -> tuple[Floats, Floats]:
        return _running_totals(column[rows], None if weights is None else weights[rows])

    def weight_before(column: Floats, rows: Any) -> Floats:
        places, totals = totals_of(column, rows)
        return np.append(0.0, totals)[np.searchsorted(places, times)]

    times, ended = totals_of(values, exact)
    events = np.diff(ended, prepend=0.0)
    total = len(values) if weights is None else weights.sum()
    # A row whose value equals its entry was at risk for that instant.
    entered = total if entry is None else weight_before(np.minimum(entry, np.nextafter(values, -np.inf)), slice(None))
    at_risk = np.maximum(entered - weight_before(values, ~exact) - (ended - events), events)
    # If all those at risk end before others enter, the estimate would stop there and ignore the rest.
    at_risk[:-1] += (at_risk - events)[:-1] <= 1e-12 * total
    survival = np.cumprod(1 - events / at_risk)
    greenwood = np.cumsum(events / at_risk / (at_risk - events))
    sizes = (1 - survival) / survival / greenwood
    if survival[-1] < 1e-12:
        sizes[-1] = sizes[-2] if len(sizes) > 1 else total
        return Steps("Kaplan-Meier", times, times, 1 - survival, sizes)
    left, right = np.r_[times, values.max()], np.r_[times, high]
    return Steps("Kaplan-Meier", left, right, np.r_[1 - survival, 1.0], np.r_[sizes, sizes[-1]])


def _self_consistent(lower: Floats, upper: Floats, weights: Floats | None, windows: Any) -> Steps:
    """Turnbull (1976), on the intervals that Frydman (1994) showed to be needed under truncation.

    Cell 2k is the point `knots[k]`, and cell 2k + 1 the gap above it. Each row covers a run of cells.
    """
    knots, is_coarse = _knots(lower, upper, windows or ())
    first, last = 2 * np.searchsorted(knots, lower) + 1, 2 * np.searchsorted(knots, upper)
    first = np.minimum(first, np.maximum(last - is_coarse, 0))
    rows = _tallied(first, last, weights, 2 * len(knots))
    opens, closes = rows[:2]
    if windows:
        entry = np.minimum(2 * np.searchsorted(knots, windows[0]) + 1, first)
        seen = _tallied(entry, 2 * np.searchsorted(knots, windows[1]), weights, 2 * len(knots))
        opens, closes = np.r_[opens, seen[1] + 1], np.r_[closes, seen[0] - 1]
    # Probability belongs only where an opening is followed by a closing, with no other opening between.
    opens, closes = np.unique(opens), np.unique(closes)
    opens = opens[opens <= closes[-1]]
    shut = closes[np.searchsorted(closes, opens)]
    innermost = np.append(opens[1:] > shut[:-1], True)
    opens, shut = opens[innermost], shut[innermost]

    def over_steps(first: Indices, last: Indices, weight: Floats) -> tuple[Indices, Indices, Floats]:
        return np.searchsorted(opens, first), np.searchsorted(shut, last, "right"), weight

    runs = over_steps(*rows)
    masses = _masses(runs, over_steps(*seen) if windows else None, len(opens))
    kept, is_tally = masses > 0, not windows and bool((runs[1] - runs[0] == 1).all())
    is_binned = is_tally and not is_coarse and bool((opens < shut).all()) and len(runs[0]) == len(opens)
    sizes = np.full(kept.sum(), rows[2].sum()) if is_tally else None
    left, right = knots[opens[kept] // 2], knots[(shut[kept] + 1) // 2]
    cdf = masses[kept].cumsum()
    return Steps("data" if is_tally else "Turnbull", left, right, cdf / cdf[-1], sizes, is_binned)


def _knots(lower: Floats, upper: Floats, windows: Any) -> tuple[Floats, bool]:
    """Every end of a row or a window, or a grid if those are too many; and whether it is a grid."""
    columns = [np.unique(column) for column in (lower, upper, *windows)]
    if max(map(len, columns)) <= _MOST_ENDS and len(ends := np.unique(np.concatenate(columns))) <= _MOST_ENDS:
        return ends, False
    # Only measured values can bear a grid that is fine in the tails. A few censored rows say almost nothing.
    measured = np.sort(lower[lower == upper])
    even = (column[np.linspace(0, len(column) - 1, _GRID).astype(np.int64)] for column in columns)
    grid = np.unique(np.concatenate(list(even)))
    grid = np.r_[grid[:: len(grid) // _GRID + 1], grid[-1], measured[spread_ranks(len(measured), _GRID)]]
    return np.unique(grid), True


def _tallied(first: Indices, last: Indices, weights: Floats | None, cells: int) -> tuple[Indices, Indices, Floats]:
    """The distinct runs of cells, and the weight of each."""
    totals = np.bincount(first * cells + last, weights)
    (codes,) = totals.nonzero()
    return codes // cells, codes % cells, totals[codes].astype(float)


def _masses(
    rows: tuple[Indices, Indices, Floats], windows: tuple[Indices, Indices, Floats] | None, count: int
) -> Floats:
    """The most likely probability of each step. A row or a window is a slice of the steps, with a weight."""

    def pull(start: Indices, stop: Indices, weight: Floats) -> Floats:
        """The slope, in each mass, of the weighted sum of the slices' log probabilities."""
        totals = np.concatenate(([0.0], masses.cumsum()))
        rates = weight / np.maximum(totals[stop] - totals[start], 1e-12)
        return np.cumsum(np.bincount(start, rates, count + 1) - np.bincount(stop, rates, count + 1))[:-1]

    masses = np.full(count, 1 / count)
    for _ in range(_MOST_ITERATIONS):
        updated = np.fmax(masses * pull(*rows) / (np.maximum(pull(*windows), 1e-12) if windows else 1.0), 0.0)
        masses, previous = updated / updated.sum(), masses
        if abs(masses - previous).max() < _SETTLED:
            break
    # The iteration only approaches a mass of 0, and by now is shrinking it at a steady rate.
    is_fading = (masses < 1e-4) & (masses < 0.999 * previous)
    return np.where(is_fading | (masses < 1e-13), 0.0, masses)
