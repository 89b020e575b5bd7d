"""Rows that a family cannot have produced."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from thetahat.calculus.lanes import every
from thetahat.data.faults import Fault
from thetahat.data.sample import Sample
from thetahat.families.domains import Interval
from thetahat.families.family import Family

_ZERO_ADVICE = 'If 0 means "too small to measure", pass those rows as censored below the detection limit.'


def support_faults(family: Family, sample: Sample, fixed: Mapping[str, Any]) -> Iterator[Fault]:
    support, (least, greatest) = family.support, sample.extent
    if not (sample.is_exact and every(support.holds(least) & support.holds(greatest))):
        outside = _outside(family, sample, support)
        if outside.any():
            zeros = support.low == 0 and not family.discrete and bool((sample.upper[outside] == 0).all())
            yield Fault(
                outside,
                f"Cannot fit {family.name}: it needs values {support.describe()}",
                "0" if zeros else "not",
                () if zeros else (sample.lower, sample.upper),
                _ZERO_ADVICE * zeros,
            )
    if fixed or sample.known:
        # An end that also depends on a free parameter comes out as NaN, and excludes nothing.
        values = {name: np.float64(fixed.get(name, np.nan)) for name in family.names} | sample.known
        ends = family.ends(**values)
        if ends is not support:
            low, high = np.fmax(ends.low, support.low), np.fmin(ends.high, support.high)
            where = "within its support" if np.ndim(low + high) else Interval(low, high, ends.closed).describe()
            given = ", ".join([*fixed, *sample.known])
            yield Fault(
                _outside(family, sample, Interval(low, high, ends.closed)),
                f"Cannot fit {family.name}: with {given} as fixed, it needs values {where}",
                "not",
                (sample.lower, sample.upper),
            )
    if family.discrete:
        yield from _count_faults(family, sample)


def _outside(family: Family, sample: Sample, support: Interval) -> Any:
    lower, upper = sample.lower, sample.upper
    if sample.is_exact:
        return ~support.holds(lower)
    below = upper < support.low if family.discrete and support.has_low else upper <= support.low
    return np.where(lower == upper, ~support.holds(lower), below | (lower >= support.high))


def _count_faults(family: Family, sample: Sample) -> Iterator[Fault]:
    lower, upper = sample.lower, sample.upper
    fractional = np.floor(upper) < lower if sample.is_exact else (np.floor(upper) <= lower) & (lower != upper)
    if not sample.is_exact:
        fractional |= (lower == upper) & (np.floor(upper) < lower)
    yield Fault(fractional, f"Cannot fit {family.name}: it needs whole numbers", "not", (lower, upper))
    if sample.window[0] is not None:
        yield Fault(
            upper == sample.window[0],
            "A truncation window leaves out its lower limit",
            "on it",
            (upper,),
            "For counts seen only from k upwards, truncate at k - 1.",
        )
