"""From a user's arguments to a `Sample`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.data.censored import Censored, from_scipy
from thetahat.data.columns import FLOAT, as_column, as_number_or_column
from thetahat.data.faults import missing_rows, refuse_any, value_faults, weight_faults
from thetahat.data.sample import Sample
from thetahat.errors import DataError, unknown_name

# A fit keeps its rows for later intervals. Up to this many are copied, so that the user may reuse
# the array; beyond it the copy would cost more than the fit, and a change is detected instead.
_MOST_COPIED = 200_000


def gather(data: Any, weights: Any = None, truncation: Any = None, known: Mapping[str, Any] = {}) -> Sample:
    """The arguments as columns of one length. Their entries are not yet checked."""
    if type(data) is np.ndarray and weights is truncation is None and not known:
        values = _own(data if data.dtype is FLOAT and data.strides == (8,) else as_column(data, "the data"))
        return Sample(values, values)
    if type(data).__name__ == "CensoredData":
        if any(np.ndim(extra) for extra in (weights, *(truncation or ()), *known.values())):
            raise DataError(
                "scipy.stats.CensoredData reorders its rows, so nothing else can be matched to them. "
                "Use th.Censored with weights or limits that differ by row."
            )
        data = from_scipy(data)
    if isinstance(data, Censored):
        lower, upper = data.lower, data.lower if np.array_equal(data.lower, data.upper) else data.upper
    else:
        lower = upper = _own(as_column(data, "the data"))
    sample = Sample(lower, upper)
    if weights is not None:
        sample.weights = _own(as_column(weights, "the weights", len(lower)))
    if isinstance(data, Censored) and data.counts is not None:
        sample.weights = data.counts if sample.weights is None else data.counts * sample.weights
    if truncation is not None:
        sample.window = _window(truncation, len(lower))
    for name, values in known.items():
        sample.known[name] = _own(as_column(values, f"the fixed {name}", len(lower)))
    return sample


def _own(column: Any) -> Any:
    return column.copy() if type(column) is np.ndarray and len(column) <= _MOST_COPIED else column


def _window(truncation: Any, rows: int) -> tuple[Any, Any]:
    if not isinstance(truncation, tuple | list) or len(truncation) != 2:
        raise DataError("truncation= takes a pair (lower, upper); each is None, a number, or one for each row.")
    low, high = (
        None if end is None else _own(as_number_or_column(end, "the truncation limits", rows)) for end in truncation
    )
    return None if np.all(low == -np.inf) else low, None if np.all(high == np.inf) else high


def without_unused_rows(sample: Sample, missing: str) -> Sample:
    """The sample less its rows of weight 0 and, if `missing` is "drop", those with a gap."""
    if missing == "drop":
        gaps = missing_rows(sample)
        sample = sample.select(~gaps) if gaps.any() else sample
    elif missing != "raise":
        raise unknown_name("choice for missing=", missing, ("raise", "drop"))
    if sample.weights is not None and not sample.weights.all():
        sample = sample.select(sample.weights != 0)
    return sample


def checked(sample: Sample, missing: str = "raise") -> Sample:
    """A single sample that is fit for use, or a `DataError`."""
    given = len(sample.lower)
    if given and sample.is_plain and missing == "raise":
        least, greatest = sample.extent
        if -math.inf < least and greatest < math.inf:
            return sample
    if sample.weights is not None or missing != "raise":
        sample = without_unused_rows(sample, missing)
        refuse_any(sample, weight_faults(sample))
    if not len(sample):
        raise DataError(
            f"None of the {given} rows can be used: each is missing or has weight 0."
            if given
            else "The data are empty."
        )
    refuse_any(sample, value_faults(sample))
    return cut_to_window(sample)


def cut_to_window(sample: Sample) -> Sample:
    """A censored row was seen, so its value lies inside its truncation window too."""
    if sample.is_exact or not sample.is_truncated:
        return sample
    low, high = sample.window
    lower = sample.lower if low is None else np.maximum(sample.lower, low)
    upper = sample.upper if high is None else np.minimum(sample.upper, high)
    return replace(sample, lower=lower, upper=upper, _extent=None)
