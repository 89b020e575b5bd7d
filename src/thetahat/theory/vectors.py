"""Information, expected scores and unbiased estimates for the families whose rows are vectors or labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.builtin.categorical import Categorical
from thetahat.families.builtin.dirichlet import Dirichlet
from thetahat.families.builtin.multivariate_normal import MultivariateNormal
from thetahat.families.family import Family, Params
from thetahat.families.vectors import VectorFamily, entry_names
from thetahat.fitting.fit import fit
from thetahat.inference.entries import entry
from thetahat.likelihood.task import checked_values
from thetahat.theory.arguments import free_names, names_in
from thetahat.theory.fisher import Fisher


class VectorLaw:
    """A family at checked parameters, with its free entries named as in `Fit.free`."""

    def __init__(self, family: Family, params: Any, fixed: Any, option: str) -> None:
        assert isinstance(family, VectorFamily)
        if not isinstance(params, Mapping):
            raise DataError(f"{option}= takes a dict by parameter name.")
        given = {**params, **(fixed if isinstance(fixed, Mapping) else {})}
        self.family = family = family.with_labels(list(given)) if family.has_labels else family
        values = checked_values(family, {family.name_of(key): value for key, value in given.items()}, option)
        if missing := [name for name in family.names if name not in values]:
            raise DataError(f"{option}= gives no value for {', '.join(missing)} of {family.name}.")
        self.params = values
        self._columns = np.size(values[next(iter(family.dimensions))]) if family.dimensions else len(values)
        if self._columns > family.most_columns:
            raise DataError(f"{family.name} takes at most {family.most_columns:,} columns or labels.")
        self._entries: dict[str, str] = {}
        for name, value in values.items():
            self._entries |= dict.fromkeys(self._checked_entries(name, value, option), name)
        if family.has_labels and abs(sum(values.values()) - 1) > 1e-9:
            raise DataError(f"The probabilities in {option}= must sum to 1, not {sum(values.values()):.10g}.")
        estimated = free_names(family, map(family.name_of, names_in(fixed)))
        self._is_free = np.array([name in estimated for name in self._entries.values()])
        self.free = tuple(key for key, name in self._entries.items() if name in estimated)

    def _checked_entries(self, name: str, value: Any, option: str) -> list[str]:
        shape = (self._columns,) * self.family.dimensions.get(name, 0)
        if np.shape(value) != shape or np.isnan(value).any():
            raise DataError(f"{name} in {option}= must be {f'an array of shape {shape}' if shape else 'one number'}.")
        if len(shape) < 2:
            return list(entry_names(name, np.arange(self._columns))) if shape else [name]
        correlation = value / np.sqrt(np.outer(value.diagonal(), value.diagonal()))
        if not (np.allclose(correlation, correlation.T, 0, 1e-10) and np.linalg.eigvalsh(correlation)[0] > 1e-14):
            raise DataError(f"{name} in {option}= must be symmetric and positive definite.")
        return list(entry_names(name, *np.triu_indices(self._columns)))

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
        match self.family:
            case Categorical():
                whole = np.diag(1 / np.array(list(self.params.values())))
            case Dirichlet():
                alpha = self.params["alpha"]
                whole = np.diag(scipy.special.polygamma(1, alpha)) - scipy.special.polygamma(1, alpha.sum())
            case MultivariateNormal():
                whole = _elliptical_information(np.inf, self.params["cov"])[1:, 1:]
            case _:
                whole = _elliptical_information(self.params["df"], self.params["shape"])
        matrix, slopes = whole[np.ix_(self._is_free, self._is_free)], self._slopes()
        sizes = 1 / np.sqrt(np.diag(matrix)[: slopes.shape[1]])
        return Fisher(self.params, self.free, (slopes * sizes).T @ matrix @ (slopes * sizes), slopes * sizes)

    def mean_score(self, at: Params) -> Floats:
        truth = self.params
        match self.family:
            case Categorical():
                whole = np.array([truth[name] and truth[name] / np.float64(at[name]) for name in truth])
            case Dirichlet():
                mean_logs = (scipy.special.psi(p["alpha"]) - scipy.special.psi(p["alpha"].sum()) for p in (truth, at))
                whole = np.subtract(*mean_logs)
            case MultivariateNormal():
                precision, miss = np.linalg.inv(at["cov"]), truth["mean"] - at["mean"]
                excess = precision @ (truth["cov"] + np.outer(miss, miss) - at["cov"]) @ precision
                i, j = np.triu_indices(len(miss))
                whole = np.concatenate((precision @ miss, excess[i, j] / (1 + (i == j))))
            case _:
                raise DataError(f"The expected score of {self.family.name} is not available. Its information is.")
        if not np.isfinite(whole).all():
            raise DataError("There is no expected score: the truth gives values that are impossible under at=.")
        return np.asarray(whole[self._is_free] @ self._slopes())


def _elliptical_information(df: float, shape: Floats) -> Floats:
    """A multivariate t's, over df, the location and the upper triangle (Lange, Little and Taylor 1989)."""
    import mpmath

    columns, precision = len(shape), np.linalg.inv(shape)
    i, j = np.triu_indices(columns)
    copies, spare = 2.0 - (i == j), 1 / (df + columns + 2)
    traces = copies * precision[i, j]
    pairs = precision[np.ix_(i, i)] * precision[np.ix_(j, j)] + precision[np.ix_(i, j)] * precision[np.ix_(j, i)]
    of_shape = (1 - 2 * spare) * np.outer(copies, copies) * pairs / 4 - spare * np.outer(traces, traces) / 2
    matrix: Floats = scipy.linalg.block_diag(0.0, (1 - 2 * spare) * precision, of_shape)
    matrix[0, 1 + columns :] = matrix[1 + columns :, 0] = -spare / (df + columns) * traces
    if df < np.inf:
        with mpmath.workdps(80):  # Terms of order 1 / df cancel to order df**-4.
            v = mpmath.mpf(df)
            bend = (mpmath.psi(1, v / 2) - mpmath.psi(1, (v + columns) / 2)) / 4
            matrix[0, 0] = bend - columns * (v + columns + 4) / (2 * v * (v + columns) * (v + columns + 2))
    return matrix


def unbiased_vectors(data: Any, family: Family, fixed: Any) -> dict[str, Any]:
    if not isinstance(family, Categorical | MultivariateNormal):
        raise DataError(f"No MVU estimator of the parameters of {family.name} is known in closed form.")
    if isinstance(family, MultivariateNormal) and not fixed:
        # Unlike the MLE, this exists with fewer rows than columns.
        rows = as_numbers(data, "the data")
        if rows.ndim != 2 or len(rows) < 2 or not np.isfinite(rows).all():
            raise DataError(f"{family.name} needs two or more rows of finite numbers, each row one observation.")
        return {"mean": rows.mean(0), "cov": np.atleast_2d(np.cov(rows.T))}
    if isinstance(family, Categorical) and fixed:
        raise DataError("With some probabilities fixed, no estimator of the others is best for all their values.")
    return {name: value for name, value in fit(data, family, fixed=fixed).params.items() if name not in (fixed or ())}
