"""The categorical law."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.domains import Parameter, unit
from thetahat.families.family import Params
from thetahat.families.vectors import Solution, VectorFamily, VectorLikelihood


def _text(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() and abs(label) < 1e16 else label)


class _Likelihood(VectorLikelihood):
    """The axes are the free probabilities but the largest, which takes what the others leave."""

    def __init__(self, names: Sequence[str], counts: Floats, fixed: Params) -> None:
        self._names, self._counts = names, counts
        self._given = np.array([fixed.get(name, 0.0) for name in names])
        self._free = np.flatnonzero([name not in fixed for name in names])
        self._left = 1 - self._given.sum()
        if (self._left <= 0) if len(self._free) else abs(self._left) > 1e-9:
            raise DataError(
                f"The probabilities in fixed= sum to {self._given.sum():.10g}, but must "
                f"{'leave some for the other labels' if len(self._free) else 'sum to 1'}."
            )
        if barred := [name for name, count in zip(names, counts, strict=True) if count and fixed.get(name) == 0]:
            raise DataError(f"The probability of {barred[0]!r} is fixed at 0, but it is in the data.")
        self._last = self._free[np.argsort(-counts[self._free], kind="stable")[:1]]
        self._moving = np.setdiff1d(self._free, self._last)
        self.free = {names[i]: (names[i], ()) for i in self._free.tolist()}
        self.axes = [Parameter(names[i], unit) for i in self._moving.tolist()]

    def _probabilities(self, point: Floats) -> Floats:
        p = self._given.copy()
        p[self._moving], p[self._last] = point, self._left - point.sum()
        return p

    def _value(self, p: Floats) -> float:
        seen = self._counts > 0
        return float(self._counts[seen] @ np.log(p[seen]))

    def params(self, point: Floats) -> Params:
        return dict(zip(self._names, self._probabilities(point).tolist(), strict=True))

    def point(self, params: Params) -> Floats:
        return np.array([params[axis.name] for axis in self.axes], dtype=float)

    def jacobian(self, point: Floats) -> Floats:
        return np.asarray((self._free[:, None] == self._moving) - 1.0 * (self._free[:, None] == self._last))

    def start(self) -> Floats:
        return self.solution().point

    def jet(self, point: Floats) -> tuple[float, Floats, Floats]:
        p = self._probabilities(point)
        p_seen = np.where(self._counts > 0, p, 1.0)
        slopes, bends = self._counts / p_seen, self._counts / p_seen**2
        gradient = slopes[self._moving] - slopes[self._last].sum()
        return self._value(p), gradient, -np.diag(bends[self._moving]) - bends[self._last].sum()

    def solution(self) -> Solution:
        counts, p = self._counts[self._free], self._given.copy()
        shares = counts / counts.sum()
        p[self._free] = self._left * shares
        params, unit = dict(zip(self._names, p.tolist(), strict=True)), self._left**2 / counts.sum()

        def covariance() -> Floats:
            cov: Floats = (np.diag(shares) - np.outer(shares, shares)) * unit
            return cov

        return Solution(p[self._moving], params, self._value(p), shares * (1 - shares) * unit, covariance)


class Categorical(VectorFamily):
    """One of several labels, which may be text, numbers or anything else that can be a dict's key.

    There is one parameter for each label, named by the label as text. A fit's `distribution` takes
    the labels themselves.

    >>> fit = th.fit(["red", "blue", "red", "red"], "categorical")
    >>> fit.params
    {'blue': 0.25, 'red': 0.75}
    >>> float(fit.distribution.pmf("red"))
    0.75
    """

    name = "categorical"
    discrete = True
    closed_form = True
    has_labels = True
    most_columns = 5000

    def __init__(self, labels: Sequence[Any] = ()) -> None:
        self.labels = tuple(labels)
        # Labels such as 1 and "1" read alike, and are told apart by their quotes.
        texts = Counter(map(_text, labels))
        self._name_of = {label: _text(label) if texts[_text(label)] == 1 else repr(label) for label in labels}
        if len(set(self._name_of.values())) < len(labels):
            raise DataError("Some of the labels differ but look the same as text. Give them distinct names.")
        self.parameters = tuple(Parameter(name, unit) for name in self._name_of.values())

    def __repr__(self) -> str:
        return f"categorical({', '.join(self.names) or 'one probability for each label'})"

    def with_labels(self, labels: list[Any]) -> VectorFamily:
        return Categorical(labels)

    def name_of(self, key: Any) -> Any:
        return self._name_of.get(key, key)

    def logpdf(self, x: Floats, /, **params: float) -> Any:
        return np.log([params[name] for name in self.names])[x[..., 0].astype(np.intp)]

    def likelihood(self, rows: Floats, weights: Floats, fixed: Params) -> VectorLikelihood:
        counts = np.bincount(rows[:, 0].astype(np.intp), weights, len(self.labels))
        return _Likelihood(self.names, np.asarray(counts, dtype=float), fixed)

    def information(self, params: Params) -> Floats:
        return np.diag([1 / np.float64(params[name]) for name in self.names])

    def mean_score(self, truth: Params, at: Params) -> Floats:
        return np.array([truth[name] and truth[name] / np.float64(at[name]) for name in self.names])

    def unbiased(self, rows: Floats, fixed: Params) -> Params:
        if fixed:
            raise DataError("With some probabilities fixed, no estimator of the others is best for all their values.")
        counts = np.bincount(rows[:, 0].astype(np.intp), minlength=len(self.labels))
        return dict(zip(self.names, (counts / len(rows)).tolist(), strict=True))

    def law(self, params: Params) -> Any:
        labels = {name: label for label, name in self._name_of.items()}
        return LabelDistribution({labels.get(name, name): p for name, p in params.items()})

    def sample(self, size: Any, params: Mapping[str, Any], rng: Any = None) -> Any:
        return self.law(dict(params)).rvs(size, rng)


class LabelDistribution:
    """A law of labels. Its methods take one label, or a list or array of them."""

    def __init__(self, probabilities: Mapping[Any, float]) -> None:
        self.probabilities = dict(probabilities)

    def __repr__(self) -> str:
        return f"categorical({self.probabilities})"

    def pmf(self, labels: Any) -> Any:
        shape = (len(labels),) if isinstance(labels, list) else ()
        if hasattr(labels, "__array__"):
            shape, labels = np.shape(labels), np.ravel(labels).tolist()
        elif not shape:
            labels = [labels]
        return np.reshape([self.probabilities.get(label, 0.0) for label in labels], shape)[()]

    @np.errstate(divide="ignore")
    def logpmf(self, labels: Any) -> Any:
        return np.log(self.pmf(labels))

    pdf, logpdf = pmf, logpmf

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        """Random labels. `random_state` is a NumPy generator or a seed."""
        labels, p = list(self.probabilities), list(self.probabilities.values())
        alike = {type(label) for label in labels} in ({str}, {int}, {float}, {bool})
        drawn = np.random.default_rng(random_state).choice(len(p), size, p=p)
        return (np.array(labels) if alike else np.fromiter(labels, object))[drawn]


categorical = Categorical()
