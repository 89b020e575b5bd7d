"""Which families are worth trying on a sample."""

import numpy as np

from thetahat.data.sample import Sample
from thetahat.families.family import Family
from thetahat.families.registry import FAMILIES

_SMALL_COUNT = 30


def is_whole(sample: Sample) -> bool:
    return all(np.array_equal(ends, np.floor(ends)) for ends in (sample.lower, sample.upper))


def looks_like_counts(sample: Sample) -> bool:
    """Whether whole numbers are counts, and not rounded measurements.

    Counts are never negative. They are small, or repeat down to near 0, or are about as dispersed as a
    Poisson law, or more so while repeating and filling their range.
    """
    least, greatest = sample.extent
    if not sample.is_exact or least < 0 or not is_whole(sample):
        return False
    mean = np.average(sample.lower, weights=sample.weights)
    dispersion = np.average((sample.lower - mean) ** 2, weights=sample.weights) / max(mean, 1e-300)
    distinct = len(np.unique(sample.lower))
    repeats, fills = distinct <= 0.8 * sample.total_weight, distinct > 0.4 * (greatest - least)
    return bool(
        greatest <= _SMALL_COUNT
        or (repeats and least <= 2)
        or 0.5 < dispersion < 2
        or (dispersion > 0.5 and repeats and fills)
    )


def default_families(sample: Sample, discrete: bool) -> list[Family]:
    """Every built-in family of single numbers of one kind; for counts with zeros, zero-inflated ones too."""
    families = [f for f in FAMILIES.values() if f.discrete == discrete and not f.multivariate]
    if discrete and sample.extent[0] == 0 < sample.extent[1] - 1:
        from thetahat.families.zero_inflated import zero_inflated

        unbounded = (f for f in families if (f.support.low, f.support.high) == (0, np.inf))
        families += [zero_inflated(f) for f in list(unbounded) if not any(p.known for p in f.parameters)]
    return families
