"""New samples, in batches of bounded size: drawn from a law as the data were observed, or from the rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError
from thetahat.estimate.result import Result
from thetahat.families.family import Family, Params
from thetahat.inference.quantities import law_of
from thetahat.likelihood.expectation import stand_in
from thetahat.likelihood.reduce import tallied
from thetahat.likelihood.scheme import Scheme
from thetahat.likelihood.task import Task
from thetahat.likelihood.windows import Window

MOST_REPS = 10_000_000
MOST_ROWS = 100_000_000


def checked_reps(reps: Any) -> int:
    if isinstance(reps, bool) or not isinstance(reps, int | np.integer) or not 1 <= reps <= MOST_REPS:
        raise DataError(f"reps must be a whole number from 1 to {MOST_REPS:,}, not {reps!r}.")
    return int(reps)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise DataError(f"seed must be a whole number of at least 0, not {seed!r}.") from None


def _count_of(sample: Sample) -> int:
    weights = sample.weights
    if weights is not None and not np.array_equal(weights, np.round(weights)):
        raise DataError("New samples cannot be drawn, since the weights are not whole numbers of observations.")
    return int(sample.total_weight)


class Sampler:
    """Draws samples of `width` rows each. Those with weights may have rows of weight 0."""

    width: int

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        """`count` samples, as groups."""
        raise NotImplementedError

    def _offsets(self, count: int) -> Indices:
        return np.arange(count + 1) * self.width


class Cases(Sampler):
    """Rows of a sample, with replacement."""

    def __init__(self, sample: Sample, total: int | None = None) -> None:
        self._sample, self.width = sample, len(sample)
        self._total = _count_of(sample) if total is None else total

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        sample, offsets = self._sample, self._offsets(count)
        if sample.weights is None:
            return replace(sample.take(rng.integers(self.width, size=offsets[-1]), offsets), origin=None)
        counts = rng.multinomial(self._total, sample.weights / sample.weights.sum(), count)
        drawn = sample.take(np.tile(np.arange(self.width), count), offsets)
        return replace(drawn, weights=counts.ravel().astype(float), origin=None)


class FromLaw(Sampler):
    def __init__(self, family: Family, params: Params, scheme: Scheme) -> None:
        self._family, self._params, self._scheme = family, params, scheme
        self.width = _count_of(scheme.sample)
        if self.width > MOST_ROWS:
            raise DataError(f"Samples of over {MOST_ROWS:,} values cannot be drawn. Resample cases instead.")
        self._rows = np.repeat(np.arange(len(scheme.weights)), scheme.weights.astype(np.int64))

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        scheme, rows = self._scheme, np.tile(self._rows, count)
        params = {name: value[rows] if np.ndim(value) else np.float64(value) for name, value in self._params.items()}
        if scheme.sample.is_truncated:
            ends = (end[rows] if scheme.by_row else end[0] for end in (scheme.low, scheme.high))
            logq = -rng.standard_exponential(len(rows))
            values = Window(self._family, params, *ends).quantile(np.log(-np.expm1(logq)), logq)
        else:
            values = self._family.sample(len(rows), params, rng)
        support = self._family.support
        # A draw may round onto an open end of the support, where no row can lie.
        least = support.low if support.has_low else np.nextafter(support.low, np.inf)
        values = np.clip(values, least, support.high if support.has_high else np.nextafter(support.high, -np.inf))
        return scheme.rows_like(rows, *scheme.observe(values, rows, rng), None, self._offsets(count))


def scheme_of(task: Task) -> Scheme:
    return Scheme.of(task.family, tallied(task.sample) if task.family.discrete else task.sample)


@np.errstate(all="ignore")
def from_law(result: Result, scheme: Scheme) -> Sampler:
    """Samples from a fitted law. Where the outcomes are few, only their counts are drawn."""
    law, total = law_of(result), _count_of(scheme.sample)
    assert law.family is not None
    if not scheme.by_row and (scheme.edges is not None or (law.family.discrete and not scheme.is_censored)):
        outcomes = stand_in(law.family, law.params, scheme)
        if scheme.edges is not None or len(outcomes) < min(total, 4000):
            return Cases(outcomes, total)
    return FromLaw(law.family, law.params, scheme)


def rectangular(column: Any, sample: Sample) -> Floats:
    """A column of a batch with a line for each sample. A single number stays as it is."""
    count = 1 if sample.offsets is None else len(sample.offsets) - 1
    return np.reshape(column, (count, -1)) if np.ndim(column) else column
