"""Smaller or simpler views of a sample: tallies, a thinned copy, and the summary that starts use."""

from typing import Any

import numpy as np

from thetahat.data.sample import Sample
from thetahat.families.domains import Units
from thetahat.families.family import Family
from thetahat.families.summary import Summary
from thetahat.likelihood.units import Standard

LEAST_THINNED = 24_000
LEAST_TALLIED = 500


def tallied(sample: Sample) -> Sample:
    """Whole numbers as their distinct values with counts, where that is much shorter."""
    if len(sample) < LEAST_TALLIED or not _is_uniform(sample):
        return sample
    least, greatest = sample.extent
    if greatest - least > len(sample):
        return sample
    counts = np.zeros(int(greatest - least) + 1)
    step = max(1 << 16, len(counts))
    for first in range(0, len(sample), step):
        rows = slice(first, first + step)
        weights = None if sample.weights is None else sample.weights[rows]
        counts += np.bincount((sample.lower[rows] - least).astype(np.intp), weights, len(counts))
    values = counts.nonzero()[0] + least
    return Sample(values, values, counts[counts > 0], sample.window, _extent=(least, greatest))


def condensed(family: Family, sample: Sample, standard: Standard, engine: str) -> Sample:
    """A long exact sample as one or two weighted rows with the same likelihood, where the family has such."""
    if len(sample) < LEAST_THINNED or not _is_uniform(sample):
        return sample
    summary = summarise(family, sample, standard, {})
    summary.engine = "auto" if engine == "cuda" else engine
    values = standard.to_user(Units.LOCATION, np.array(family.condense(summary)))
    # Rounding must neither blur the gap between two values nor take one out of the support.
    if not len(values) or not family.support.holds(values).all() or abs(values).min() < 1e-300:
        return sample
    if len(values) > 1 and np.ptp(values) < 1e-3 * abs(values).max():
        return sample
    return Sample(values, values, np.full(len(values), sample.total_weight / len(values)), sample.window)


def _is_uniform(sample: Sample) -> bool:
    """Whether it is a single exact sample whose rows differ only in value and weight."""
    by_row = sample.known or np.ndim(sample.window[0]) or np.ndim(sample.window[1])
    return sample.offsets is None and sample.is_exact and not by_row


def thinned_rows(rows: int) -> Any:
    """About a thirty-second of the rows, spread evenly but with no period that data could share."""
    count = max(rows // 32, LEAST_THINNED // 8)
    steps, stride = np.arange(count), rows // count
    # Each row's place within its stride follows the golden ratio, in 16-bit fixed point.
    return steps * rows // count + (((steps * 40503) & 0xFFFF) * stride >> 16)


def thinned(sample: Sample, with_extremes: bool) -> Sample:
    rows = thinned_rows(len(sample))
    if with_extremes:
        rows[0], rows[-1] = sample.upper.argmin(), sample.lower.argmax()
    return sample.take(rows)


def summarise(family: Family, sample: Sample, standard: Standard, known: dict[str, Any]) -> Summary:
    values = sample.lower
    if not sample.is_exact:
        low, high = (
            np.maximum(sample.lower, family.support.low),
            np.minimum(sample.upper, family.support.high),
        )
        has_low, has_high = low > family.support.low, high < family.support.high
        middle = low / 2 + high / 2
        values = np.where(np.isfinite(middle), middle, np.where(has_low, low, high))
        if family.discrete:
            values = np.where(sample.lower < sample.upper, np.floor(values) + (values < high), values)
        if not np.isfinite(values).all():
            sample, values = sample.select(has_low | has_high), values[has_low | has_high]
    summary = Summary(values, sample.weights, sample.offsets, sample.total_weight, *standard, known, sample.is_complete)
    if sample.is_exact:
        summary.extent = sample.extent
    else:
        summary.unended = sample.upper == np.inf
        summary.ended = summary.replaced(1.0 - summary.unended).mean()
    for name, column in sample.known.items():
        summary.known = summary.known | {name: summary.replaced(column).mean()}
    return summary


def has_few_kinds(sample: Sample, parameters: int) -> bool:
    """Whether there are no more kinds of row than parameters, so that the data may not fix them all."""
    return len(np.unique([sample.lower, sample.upper], axis=1).T) <= parameters


def lack_of_spread(sample: Sample) -> str:
    """Why these rows could all have come from a law squeezed to a point, if they could."""
    least, greatest = sample.extent
    if least == np.inf:
        return "Every row is right-censored, so there is only a lower limit. At least one event is needed."
    if greatest == -np.inf:
        return "Every row is left-censored, so there is only an upper limit. At least one measured value is needed."
    if greatest > least:
        return ""
    if sample.is_exact:
        sameness = "There is only one value" if len(sample) == 1 else "All the values are equal"
        return f"{sameness}, so there is no spread to measure."
    return f"Every row agrees with the single value {least:.6g}, so the data show no spread."
