"""Truncation windows of angles that are open on one side, and so end at the fitted law's far pole.

Turning that pole past the rows shrinks the window to nothing, and the likelihood then has no bound.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from thetahat.data.sample import Sample
from thetahat.errors import DataError, NoMaximumError
from thetahat.estimate.result import Result
from thetahat.likelihood.model import Model


def _ends(sample: Sample) -> list[Any]:
    """Each row's two limits, with NaN for none."""
    return [np.nan if end is None else np.where(np.isfinite(end), end, np.nan) for end in sample.window]


def has_open_arcs(sample: Sample) -> bool:
    low, high = _ends(sample)
    return bool(np.any(np.isnan(low) != np.isnan(high)))


def on_open_arcs(model: Model, search: Callable[[Model], Result]) -> Result:
    """The result of the search, if every row lies within its window there."""
    family, sample = model.task.family, model.task.sample
    assert family.period
    low, high = _ends(sample)
    with suppress(NoMaximumError):
        result = search(model)
        pole = result.params[family.leading] - family.period / 2
        angles = low, sample.upper, sample.lower, high
        first, upper, lower, last = ((angle - pole) % family.period for angle in angles)
        if not np.any((np.isnan(high) & (upper < first)) | (np.isnan(low) & (lower > last))):
            return result
    raise DataError(
        f"Cannot fit {family.name}: these angles are spread so widely that the truncation window needs both ends. "
        "Give the arc that could be seen, as in truncation=(0.5, np.pi)."
    )
