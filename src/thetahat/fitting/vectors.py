"""Fit a family whose rows are vectors or labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.data.censored import Censored
from thetahat.data.columns import as_numbers
from thetahat.data.faults import refuse_any
from thetahat.data.vectors import as_rows, coded, usable_rows
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.estimate.vectors import VectorRequest
from thetahat.families.family import Family, Params
from thetahat.families.vectors import VectorFamily
from thetahat.fitting.result import Fit
from thetahat.likelihood.task import checked_bounds, checked_values


def fit_vectors(
    data: Any,
    family: Family,
    weights: Any,
    truncation: Any,
    fixed: Any,
    start: Any,
    bounds: Any,
    missing: str,
) -> Fit:
    assert isinstance(family, VectorFamily)
    is_truncated = truncation is not None and not (
        isinstance(truncation, tuple | list) and all(end is None for end in truncation)
    )
    if is_truncated or isinstance(data, Censored) or type(data).__name__ == "CensoredData":
        raise DataError(f"{family.name} takes complete rows: censoring and truncation are for single numbers.")
    for option, given in (("fixed", fixed), ("start", start), ("bounds", bounds)):
        if not isinstance(given, Mapping | None):
            raise DataError(f"{option}= takes a dict by parameter name.")
    task = (_on_labels if family.has_labels else _on_vectors)(data, family, weights, fixed or {}, missing)
    family, columns = task.family, task.rows.shape[1]
    task.fixed = checked_arrays(family, fixed or {}, "fixed", columns)
    task.start = checked_arrays(family, start or {}, "start", columns)
    if unbounded := [name for name in bounds or () if name not in family.boundable]:
        allowed = f"only on {' and '.join(family.boundable)}" if family.boundable else "on no parameter"
        raise DataError(f"bounds= names {unbounded[0]!r}, but {family.name} takes bounds {allowed}.")
    task.bounds = checked_bounds(family, bounds or {}, task.fixed)
    return Fit(task.estimate(), task)


def _refuse_beyond_limit(family: VectorFamily, count: int, what: str) -> None:
    if count > family.most_columns:
        raise DataError(
            f"{family.name} takes at most {family.most_columns:,} {what}, but the data have {count:,}."
            + " Each row is one observation." * (not family.has_labels)
        )


def _on_vectors(data: Any, family: VectorFamily, weights: Any, fixed: Any, missing: str) -> VectorRequest:
    rows = as_rows(data)
    _refuse_beyond_limit(family, rows.shape[1], "columns")
    rows, sample = usable_rows(rows, weights, missing)
    refuse_any(sample, family.faults(rows))
    return VectorRequest(family, rows, np.ones(len(rows)) if sample.weights is None else sample.weights.copy())


def _on_labels(data: Any, family: VectorFamily, weights: Any, fixed: Any, missing: str) -> VectorRequest:
    """One row for each label that occurs, weighted by its count."""
    labels, codes = coded(data)
    rows, sample = usable_rows(codes[:, None], weights, missing)
    counts = np.bincount(rows[:, 0].astype(np.intp), sample.weights)
    labels = [labels[code] for code in counts.nonzero()[0].tolist()]
    _refuse_beyond_limit(family, len(labels), "distinct labels")
    seen = family.with_labels(labels)
    unseen = [key for key in fixed if seen.name_of(key) not in seen.names]
    places = np.arange(len(labels), dtype=float)[:, None]
    full = family.with_labels(labels + unseen) if unseen else seen
    return VectorRequest(full, places, counts[counts > 0].astype(float))


def checked_arrays(family: VectorFamily, given: Mapping[Any, Any], option: str, columns: int) -> Params:
    """Parameter values by name, each in its domain and of its shape."""
    values = {}
    named = {family.name_of(key): value for key, value in given.items()}
    for name, value in checked_values(family, named, option).items() if named else ():
        shape, array = (columns,) * family.dimensions.get(name, 0), np.array(as_numbers(value, name))
        if array.shape != shape and (array.ndim or len(shape) > 1):
            wanted = f"an array of shape {shape}" if shape else "one number"
            raise DataError(f"{name} in {option}= must be {wanted}, but has the shape {array.shape}.")
        if np.isnan(array).any():
            raise DataError(f"{name} in {option}= has a missing entry. Give all of it, or none.")
        if array.ndim == 2 and not _is_covariance(array):
            raise DataError(f"{name} in {option}= must be symmetric and positive definite.")
        values[name] = array + np.zeros(shape) if shape else value
    return values


@np.errstate(all="ignore")
def _is_covariance(matrix: Floats) -> bool:
    sizes = np.sqrt(matrix.diagonal())
    correlation = matrix / sizes / sizes[:, None]
    return np.allclose(correlation, correlation.T, 0, 1e-10) and bool(np.linalg.eigvalsh(correlation)[0] > 1e-14)
