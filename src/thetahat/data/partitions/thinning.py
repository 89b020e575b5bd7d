"""A few weighted rows that stand for a partition."""

from dataclasses import replace

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats, Indices

_LEAST_PICKED = 8
_LEAST_RUNS = 24


def thinned_to(sample: Sample, size: int) -> Sample:
    """One or two times `size` rows with the same total weight, and with the same extremes."""
    if len(sample) <= max(size, _LEAST_PICKED):
        return sample
    if sample.weights is None and differ_only_in_value(sample) and size >= _LEAST_RUNS:
        some = sample.lower[:: len(sample) // 64 + 1]
        # A discrete family has no use for the points between whole numbers.
        if (some != np.floor(some)).any() and (condensed := _condensed(sample, min(size, len(sample) // 2))):
            return condensed
    return _picked(sample, size)


def differ_only_in_value(sample: Sample) -> bool:
    return sample.is_exact and not sample.known and not any(map(np.ndim, sample.window))


def _condensed(sample: Sample, runs: int) -> Sample | None:
    """Two points for each run of the sorted values, with the run's mean and spread.

    A smooth function's sum over them is right to the fourth power of a run's width, so their peak is
    usually the true one to the solver's tolerance, and one pass confirms it. Random rows would need three.
    """
    values, (least, greatest) = sample.lower, sample.extent
    # Single precision sorts twice as fast, and its rounding averages out.
    origin, count = float(np.clip(0.0, least, greatest)), len(values)
    ordered = np.subtract(values, origin, out=np.empty(count, np.float32), casting="same_kind")
    ordered.sort()
    if not 1e-25 < float(ordered[-1]) - float(ordered[0]) < 1e25:
        return None
    # Runs shorten towards both ends, where the values thin out.
    odds = np.geomspace(1 / count, count, runs)
    cuts = np.unique(
        np.concatenate(([1, count - 1], np.clip(count * odds / (1 + odds), 1, count - 1))).astype(np.int64)
    )
    lengths = np.diff(cuts)
    means = origin + np.add.reduceat(ordered[:-1], cuts[:-1]).astype(float) / lengths
    widths = ordered[cuts[1:] - 1].astype(float) - ordered[cuts[:-1]]
    spreads = widths * np.sqrt((lengths + 1) / np.maximum(lengths - 1, 1) / 12)  # As if evenly spaced.
    points = np.concatenate(([least, greatest], means - spreads, means + spreads)).clip(least, greatest)
    return Sample(points, points, np.concatenate(([1.0, 1.0], lengths / 2, lengths / 2)), sample.window)


def _picked(sample: Sample, size: int) -> Sample:
    """Rows spread evenly. Each kind of censoring keeps its total weight, however rare it is."""
    extremes, weights = _extremes(sample), np.ones(len(sample)) if sample.weights is None else sample.weights
    kinds = (
        (sample.lower < sample.upper).view(np.int8)
        + (sample.lower == -np.inf)
        + 2 * (sample.upper == np.inf).view(np.int8)
    )
    kinds[extremes] = -1
    strata = [rows for kind in range(5) if len(rows := np.flatnonzero(kinds == kind))]
    chosen, factors = [extremes], [np.ones(len(extremes))]
    for rows in strata:
        chosen.append(some := rows[spread_evenly(len(rows), size // len(strata))])
        factors.append(np.full(len(some), weights[rows].sum() / weights[some].sum()))
    rows = np.concatenate(chosen)
    return replace(sample.take(rows), weights=weights[rows] * np.concatenate(factors))


def spread_evenly(count: int, size: int) -> Indices:
    """About `size` of `count` places: one at random in each of as many equal stretches."""
    size = max(size, _LEAST_PICKED)
    if count <= size:
        return np.arange(count)
    cuts = np.arange(size + 1) * count // size
    return cuts[:-1] + (np.random.default_rng(count).random(size) * np.diff(cuts)).astype(np.int64)


def _extremes(sample: Sample) -> Indices:
    """The rows that decide which families and parameters are possible at all."""
    rows = [sample.upper.argmin(), sample.lower.argmax()]
    if np.ndim(sample.window[0]):
        rows.append(sample.window[0].argmin())
    if sample.lower[0] == np.floor(sample.lower[0]):
        rows.append((sample.lower != np.floor(sample.lower)).argmax())
    return np.unique(rows)


def tally(sample: Sample) -> Sample:
    """The distinct values of rows that differ in nothing else, with their weights."""
    counts: Floats | Indices
    if sample.weights is None:
        values, counts = np.unique(sample.lower, return_counts=True)
    else:
        values, places = np.unique(sample.lower, return_inverse=True)
        counts = np.bincount(places, sample.weights)
    return Sample(values, values, counts.astype(float), sample.window)
