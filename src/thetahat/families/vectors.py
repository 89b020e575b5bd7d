"""What a family declares when a row is a vector or a label. Its parameters may be arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.data.faults import Fault
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.domains import Parameter
from thetahat.families.family import Family, Params


class Solution(NamedTuple):
    """An estimate in closed form."""

    point: Floats
    params: Params
    loglik: float
    variances: Floats
    """Of the free entries, in units of `VectorLikelihood.units`."""
    covariance: Callable[[], Floats]
    """Makes their whole matrix, which for thousands of entries costs far more than the estimate does."""


class VectorLikelihood(ABC):
    """A family's log-likelihood on given rows, as a function of a point with one position for each axis.

    Positions follow the axis's domain as they do for any parameter: a positive one is searched in
    logarithms, and one that reaches infinity as `log1p(1 / value)`.
    """

    axes: list[Parameter]
    free: dict[str, tuple[str, tuple[int, ...]]]
    """For each estimated number, its parameter and its index there."""
    units: Any = 1.0
    """A typical size of each estimated number, which keeps its variance within the range of floats."""
    spike = ""
    """What happens along the degenerate edge, if the likelihood has one, as a clause."""

    @abstractmethod
    def jet(self, point: Floats) -> tuple[float, Floats, Floats] | None:
        """The value, gradient and Hessian, or None at an impossible point."""

    @abstractmethod
    def params(self, point: Floats) -> Params: ...

    @abstractmethod
    def point(self, params: Params) -> Floats: ...

    @abstractmethod
    def jacobian(self, point: Floats) -> Floats:
        """The slope of each estimated number, in its `units`, along each axis."""

    @abstractmethod
    def start(self) -> Floats: ...

    def solution(self) -> Solution | None:
        return None

    def restarts(self) -> Iterator[Floats]:
        return iter(())

    def may_have_other_peaks(self, point: Floats) -> bool:
        return False

    def is_degenerate(self, point: Floats) -> bool:
        return False


def entry_names(name: str, *indices: Any) -> dict[str, tuple[str, tuple[int, ...]]]:
    """Entries of an array parameter, as `VectorLikelihood.free` lists them."""
    places = zip(*(np.asarray(index).tolist() for index in indices), strict=True)
    return {f"{name}[{','.join(map(str, place))}]": (name, place) for place in places}


class VectorFamily(Family):
    multivariate = True
    has_labels = False
    """Whether a row is a label of any kind, and not a vector of numbers."""
    most_columns: int
    """The widest rows, or the most labels, for which the covariance of the estimates is of a sane size."""
    dimensions: Mapping[str, int] = {}
    """For each parameter that is an array, 1 for a vector and 2 for a positive definite matrix."""
    boundable: tuple[str, ...] = ()
    """The parameters whose entries are each an axis, so that bounds can apply to them."""

    def with_labels(self, labels: list[Any]) -> VectorFamily:
        """The family on these labels, whose rows are then positions in the list."""
        raise NotImplementedError

    def name_of(self, key: Any) -> Any:
        """The parameter that a key of `fixed` or `start` means."""
        return key

    def faults(self, rows: Floats) -> Iterator[Fault]:
        """Rows that the family cannot have produced."""
        return iter(())

    def likelihood(self, rows: Floats, weights: Floats, fixed: Params) -> VectorLikelihood:
        """It raises `NoMaximumError` for rows that show at a glance that there is none."""
        raise NotImplementedError

    def covariance(self, *args: Any, **params: Any) -> Floats:
        raise NotImplementedError

    def cdf(self, x: Floats, /, *args: Any, **params: Any) -> Any:
        raise DataError(f"{self.name} has no distribution function.")

    # The theory. Vectors and matrices run over every entry of the parameters, of a matrix its upper triangle.

    def information(self, params: Params) -> Floats:
        """One row's expected Fisher information, as if each entry could vary alone."""
        raise NotImplementedError

    def mean_score(self, truth: Params, at: Params) -> Floats:
        raise DataError(f"The expected score of {self.name} is not available. Its information is.")

    def unbiased(self, rows: Floats, fixed: Params) -> Params:
        """The minimum-variance unbiased estimates of the parameters that are not fixed."""
        raise DataError(f"No MVU estimator of the parameters of {self.name} is known in closed form.")

    def law(self, params: Params) -> Any:
        return VectorDistribution(self, params)


class VectorDistribution:
    """A law of vectors. Its methods take one vector, or an array with one in each row."""

    def __init__(self, family: VectorFamily, params: Params) -> None:
        self.family, self.params = family, dict(params)
        self._values = {name: np.asarray(value, dtype=float)[()] for name, value in params.items()}
        self._columns = len(self._values[next(iter(family.dimensions))])

    def __repr__(self) -> str:
        shown = (f"{name}={'...' if np.ndim(v) else format(v, '.6g')}" for name, v in self.params.items())
        return f"{self.family.name}({', '.join(shown)})"

    def _rows(self, x: Any) -> Floats:
        rows = as_numbers(x, "the values")
        if rows.shape[-1:] != (self._columns,):
            raise DataError(f"Expected vectors of {self._columns} numbers, but got the shape {rows.shape}.")
        return rows

    @np.errstate(all="ignore")
    def logpdf(self, x: Any) -> Any:
        return np.asarray(self.family.logpdf(self._rows(x), **self._values))[()]

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))

    def cdf(self, x: Any) -> Any:
        """The probability that no entry is above that of `x`, by SciPy's numerical integration."""
        return self.family.cdf(self._rows(x), **self._values)

    def mean(self) -> Any:
        return np.array(self.family.mean(**self._values))

    def cov(self) -> Floats:
        return np.array(self.family.covariance(**self._values))

    def var(self) -> Floats:
        return self.cov().diagonal().copy()

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        """Random vectors. `random_state` is a NumPy generator or a seed."""
        return self.family.sample(() if size is None else size, self._values, random_state)
