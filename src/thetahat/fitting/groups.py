"""Fit a family to many groups in one call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat import inference
from thetahat.data.censored import Censored
from thetahat.data.columns import as_column, as_numbers
from thetahat.data.keys import Keys, group_rows
from thetahat.data.partitions.lazy import has_lazy
from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error
from thetahat.estimate.groups import Batch, estimate_groups
from thetahat.estimate.groups_stacked import Stacked
from thetahat.families.registry import as_family
from thetahat.fitting import pictures
from thetahat.fitting.fit import fit
from thetahat.fitting.request import task_for
from thetahat.fitting.result import Fit
from thetahat.progress import tracked

if TYPE_CHECKING:
    from pathlib import Path

    from matplotlib.figure import Figure


class Fits:
    """One fit for each group, as arrays in the order of `keys`. `fits[key]` is that group's `Fit`."""

    def __init__(self, batch: Batch, keys: Keys | Any = None) -> None:
        if not isinstance(keys, Keys):
            keys = Keys(np.arange(len(batch)) if keys is None else np.asarray(keys), ("key",))
        self._batch, self._key_names = batch, keys.names
        self.keys = keys.values
        self.free = batch.free
        self.params: dict[str, Floats] = batch.params
        self.se: dict[str, Floats] = batch.se
        self.cov, self.loglik, self.n, self.status = batch.cov, batch.loglik, batch.n, batch.status

    @cached_property
    def message(self) -> Any:
        """Each group's verdict, or the reason that it has no estimate."""
        return np.array([self._batch.message(index) for index in range(len(self))], dtype=object)

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {key: index for index, key in enumerate(self.keys)}

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Any]:
        yield from self.keys

    def __contains__(self, key: Any) -> bool:
        return self._as_kept(key) in self._places

    def _as_kept(self, key: Any) -> Any:
        """A date may be asked for as text, or in any library's type."""
        with suppress(TypeError, ValueError):
            return np.datetime64(key) if self.keys.dtype.kind == "M" else key
        return key

    def __getitem__(self, key: Any) -> Fit:
        """One group's fit. For a group that has none, this raises what `fit` would."""
        return self._fit_at(self._places[self._as_kept(key)])

    def _fit_at(self, index: int) -> Fit:
        return Fit(self._batch.result(index), self._batch.task_of(index))

    def confint(self, level: float = 0.95, method: str = "profile") -> dict[str, tuple[Floats, Floats]]:
        """Each group's lower and upper limits, as `Fit.confint` gives them; NaN where that refuses.

        Wald intervals take no time. The other methods work through the groups one by one.
        """
        inference.intervals.Request(level, method)
        if method == "wald":
            return inference.intervals.of_groups(self._batch, level)
        limits = np.full((len(self.free), 2, len(self)), np.nan)
        estimated = np.flatnonzero(~np.isnan(self.loglik)).tolist()
        for index in tracked(estimated, len(estimated), "Finding intervals"):
            with suppress(Error):
                limits[:, :, index] = np.reshape(list(self._fit_at(index).confint(level, method).values()), (-1, 2))
        return {name: (low, high) for name, (low, high) in zip(self.free, limits, strict=True)}

    def columns(self) -> dict[str, Any]:
        """The keys, then `n`, `status`, each parameter with its `_se`, `loglik` and `message`."""
        results: dict[str, Any] = {"n": self.n, "status": self.status}
        for name in dict.fromkeys([*(name for name, values in self.params.items() if values.ndim == 1), *self.free]):
            results[name] = self.params[name]
            if name in self.free:
                results[f"{name}_se"] = self.se[name]
        results |= {"loglik": self.loglik, "message": self.message.tolist()}
        parts = zip(*self.keys, strict=True) if len(self._key_names) > 1 else [self.keys]
        keys = {}
        for name, part in zip(self._key_names, parts, strict=True):
            # Table libraries infer a column's type from a list, but not from an array of objects.
            is_typed = isinstance(part, np.ndarray) and part.dtype != object
            keys[f"key_{name}" if name in results else name] = part if is_typed else list(part)
        return keys | results

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_polars(self) -> Any:
        import polars as pl

        return pl.DataFrame(self.columns(), strict=False)

    def plot(self, *names: str, ax: Any = None) -> Figure:
        """Each group's estimates with their Wald intervals, or for many groups, a histogram of the estimates."""
        return pictures.plot_groups(self, names, ax)

    def report(self, path: str | Path, *, title: str = "", label: str = "") -> None:
        """Write one self-contained HTML page, with each group's verdict and estimates."""
        pictures.write_report(self, path, title=title, label=label)

    def __repr__(self) -> str:
        from thetahat.report.text import groups_summary

        return groups_summary(self._batch, self.keys)

    def _repr_html_(self) -> str:
        from thetahat.report.html import groups_summary

        return groups_summary(self._batch, self.keys)


def fit_groups(
    data: Any,
    family: Any,
    *,
    by: Any = None,
    weights: Any = None,
    truncation: tuple[Any, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    missing: str = "raise",
    **options: Any,
) -> Fits:
    """Fit each group as `fit` would, all at once. It takes the keywords of `fit`.

    A group that `fit` would refuse gets NaN and the status `no_maximum`, `invalid` or `failed`.

    Args:
        by: A hashable key for each row, in any order. For several key columns, give a list or
            dict of columns, or a data frame. Without it, each row of a 2-D array is a group.

    >>> fits = th.fit_groups([1.0, 5.0, 3.0, 5.0], "exponential", by=["a", "b", "a", "b"])
    >>> fits.params["rate"]
    array([0.5, 0.2])
    """
    family = as_family(family)
    if family.multivariate:
        return _of_vectors(data, family, by, weights, missing, {"truncation": truncation, "fixed": fixed, **options})
    if has_lazy(data, by, weights):
        from thetahat.fitting.partitioned.groups import group_partitions

        return Fits(*group_partitions(data, family, by, weights, truncation, fixed, missing, options))
    if by is None:
        data = None if isinstance(data, Censored) else as_numbers(data, "the data")
        if data is None or data.ndim != 2:
            raise DataError("Give by=, with a key for each row, or a 2-D array in which each row is a group.")
        shape = data.shape
        data, weights = data.flatten(), _flattened(weights, shape, "the weights")
        if isinstance(truncation, tuple | list):
            truncation = tuple(_flattened(end, shape, "the truncation limits") for end in truncation)
        if isinstance(fixed, Mapping):
            fixed = {name: _flattened(value, shape, f"the fixed {name}") for name, value in fixed.items()}
    task = task_for(data, family, weights=weights, truncation=truncation, fixed=fixed, **options)
    if not len(task.sample):
        raise DataError("The data are empty.")
    if by is None:
        task.sample.offsets = np.arange(shape[0] + 1) * shape[1]
        return Fits(estimate_groups(task, missing))
    keys, order, offsets = group_rows(by, len(task.sample), drop_missing=missing == "drop")
    task.sample = task.sample.take(order, offsets)
    return Fits(estimate_groups(task, missing), keys)


def _of_vectors(data: Any, family: Any, by: Any, weights: Any, missing: str, options: dict[str, Any]) -> Fits:
    """Rows that are vectors or labels are fitted one group at a time."""
    if by is None:
        raise DataError(f"The rows of {family.name} are not single numbers, so give by=, with a key for each row.")
    rows = np.asarray(data, dtype=object if family.has_labels else None)
    weights = None if weights is None else as_column(weights, "the weights", len(rows))
    keys, order, offsets = group_rows(by, len(rows), drop_missing=missing == "drop")
    groups = np.split(np.arange(len(rows))[order], offsets[1:-1])
    # Every group needs the same parameters, so the whole is fitted first.
    whole = fit(rows, family, weights=weights, missing="drop", **options)

    def task_of(index: int) -> Any:
        own = groups[index]
        return fit(
            rows[own], family, weights=None if weights is None else weights[own], missing=missing, **options
        )._task

    return Fits(Stacked.one_by_one(task_of, len(groups), "Fitting groups", whole._task, whole._result), keys)


def _flattened(values: Any, shape: tuple[int, ...], what: str) -> Any:
    if values is None or not (array := as_numbers(values, what)).ndim:
        return values
    try:
        return np.broadcast_to(array, shape).flatten()
    except ValueError:
        raise DataError(f"The data have the shape {shape}, which {array.shape} for {what} does not match.") from None
