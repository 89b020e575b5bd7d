"""The arguments of the families whose rows are vectors or labels. Each of them declares its own formulas."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.data.vectors import as_rows, coded, usable_rows
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.family import Family, Params
from thetahat.families.vectors import VectorFamily, entry_names
from thetahat.fitting.vectors import checked_arrays
from thetahat.inference.entries import entry
from thetahat.theory.arguments import free_names, names_in, require_all
from thetahat.theory.fisher import Fisher


def _by_name(given: Any, option: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping):
        raise DataError(f"{option}= takes a dict by parameter name.")
    return given


def _entries(name: str, value: Any) -> list[str]:
    """The names of a parameter's numbers. A matrix is symmetric, so its upper triangle stands for it."""
    if np.ndim(value) == 2:
        return list(entry_names(name, *np.triu_indices(len(value))))
    return list(entry_names(name, np.arange(len(value)))) if np.ndim(value) else [name]


class VectorLaw:
    """A family at checked parameters, with its free entries named as in `Fit.free`."""

    def __init__(self, family: Family, params: Any, fixed: Any, option: str) -> None:
        assert isinstance(family, VectorFamily)
        given = {**_by_name(params, option), **(fixed if isinstance(fixed, Mapping) else {})}
        self.family = family = family.with_labels(list(given)) if family.has_labels else family
        columns = len(given) if family.has_labels else np.size(given.get(next(iter(family.dimensions)), 0))
        if columns > family.most_columns:
            raise DataError(f"{family.name} takes at most {family.most_columns:,} columns or labels.")
        values = checked_arrays(family, given, option, columns)
        require_all(family, values, option)
        if family.has_labels and abs(sum(values.values()) - 1) > 1e-9:
            raise DataError(f"The probabilities in {option}= must sum to 1, not {sum(values.values()):.10g}.")
        self.params = {name: values[name] for name in family.names}
        owners = {key: name for name, value in self.params.items() for key in _entries(name, value)}
        estimated = set(free_names(family, map(family.name_of, names_in(fixed))))
        self._is_free = np.array([name in estimated for name in owners.values()])
        self.free = tuple(key for key, name in owners.items() if name in estimated)

    def _slopes(self) -> Floats:
        """Of the free entries in the independent ones. The last free probability is what the others leave."""
        count = len(self.free)
        if not self.family.has_labels:
            return np.eye(count)
        if count < 2:
            raise DataError("The probabilities sum to 1, so there is nothing to estimate.")
        return np.vstack((np.eye(count - 1), -np.ones(count - 1)))

    def fisher(self) -> Fisher:
        for name in self.free:
            if (value := entry(self.params, name)) == np.inf or (self.family.has_labels and value == 0):
                raise DataError(f"The Cramér-Rao bound does not apply: {name} = {value:g} is on the edge of its range.")
        matrix, slopes = self.family.information(self.params)[np.ix_(self._is_free, self._is_free)], self._slopes()
        # `Fisher` wants coordinates in which the information is of order 1.
        slopes = slopes / np.sqrt(np.diag(matrix)[: slopes.shape[1]])
        return Fisher(self.params, self.free, slopes.T @ matrix @ slopes, slopes)

    def mean_score(self, at: Params) -> Floats:
        score = self.family.mean_score(self.params, at)
        if not np.isfinite(score).all():
            raise DataError("There is no expected score: the truth gives values that are impossible under at=.")
        return np.asarray(score[self._is_free] @ self._slopes())


def unbiased_vectors(data: Any, family: Family, fixed: Any) -> Params:
    assert isinstance(family, VectorFamily)
    if family.has_labels:
        labels, places = coded(data)
        family, rows = family.with_labels(labels), places[:, None]
    else:
        rows = as_rows(data)
    rows, _ = usable_rows(rows, None, "raise")
    known = checked_arrays(family, {} if fixed is None else _by_name(fixed, "fixed"), "fixed", rows.shape[1])
    return family.unbiased(rows, known)
