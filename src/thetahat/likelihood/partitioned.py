"""A family on rows that are not in memory. Its jet is the sum of those of ordinary models, one for each partition."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from thetahat.calculus.lanes import Lane
from thetahat.data.partitions.excerpt import Excerpt
from thetahat.data.partitions.survey import zoomed
from thetahat.data.sample import Sample
from thetahat.engines.cluster import Shipped
from thetahat.engines.table import Floats, Indices
from thetahat.errors import DataError
from thetahat.likelihood.model import Model
from thetahat.likelihood.surface import Point, Surface
from thetahat.likelihood.task import Task
from thetahat.likelihood.terms import Term
from thetahat.likelihood.units import Standard

_MOST_REMEMBERED = 64
_MOST_GUIDES = 3


class Passes:
    """An objective for which each call is a pass over the partitions. So a batch shares one, and none is repeated."""

    def __init__(self, jets: Callable[[Floats], Floats]) -> None:
        """`jets` takes a line for each point, and returns a line for each jet."""
        self._jets = jets
        self._remembered: dict[tuple[float, ...], list[float]] = {}
        self.counts: list[float] = []

    def __call__(self, point: Point) -> list[float]:
        key = tuple(map(float, point))
        if key not in self._remembered:
            if len(self._remembered) == _MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[key] = self._jets(np.array([key]))[0].tolist()
        return list(self._remembered[key])

    def subset(self, chosen: Indices) -> _Together:
        return _Together(self._jets, len(chosen))


@dataclass(frozen=True)
class _Together:
    jets: Callable[[Floats], Floats]
    count: int

    def __call__(self, point: Point) -> Floats:
        return self.jets(np.array([np.broadcast_to(lane, self.count) for lane in point], float).T).T

    def subset(self, chosen: Indices) -> _Together:
        return _Together(self.jets, len(chosen))


def guided(whole: Surface, excerpt: Surface, point: Point) -> Generator[Surface, Point, None]:
    """The excerpt's surface, corrected so that its jet is the true one at each point that is sent.

    What is left is the excerpt's error in the third derivatives, where Newton's step leaves them out altogether.
    """
    size, own, factor = len(point), excerpt.objective, whole.rows / excerpt.rows

    def corrected(origin: Floats, gap: Floats, at: Point) -> list[float]:
        step, slope, bend = np.array(at) - origin, gap[1 : 1 + size], gap[1 + size :].reshape(size, size)
        correction = [gap[0] + step @ (slope + bend @ step / 2), *(slope + bend @ step), *bend.flat]
        jet: list[float] = (np.array(own(at)) + correction).tolist()
        return jet

    for _ in range(_MOST_GUIDES):
        origin, jet = np.array(point, float), np.array(whole.objective(point)) / factor
        if not np.isfinite(gap := jet - own(point)).all():
            return
        guide = copy.copy(excerpt)
        guide.objective = partial(corrected, origin, gap)
        point = yield guide


@dataclass(frozen=True)
class _Blueprint:
    """All that makes a partition's model share the coordinates of the whole. It holds no rows."""

    task: Task
    standard: Standard
    extent: tuple[Lane, Lane]
    plain: bool
    known: dict[str, str]

    def model(self, sample: Sample) -> Model:
        known = {name: sample.known[source] for name, source in self.known.items()}
        sample = replace(sample, known=known, _extent=self.extent)
        return Model(replace(self.task, sample=sample), self.standard, plain=self.plain)


def _jets_on(blueprint: Shipped[_Blueprint], points: Floats, sample: Sample) -> tuple[Any, dict[Term, float]]:
    try:
        model = blueprint.value.model(sample)
    except DataError:  # Every row of this partition covers the whole support, and so adds nothing.
        return 0.0, {}
    jets = np.array([model.objective(point) for point in points.tolist()], float)
    return jets, dict(zip(model.terms, model.objective.counts, strict=True))


class PartitionedModel(Model):
    """Starts and heuristics see the excerpt, as they would any sample. The objective sees every row."""

    def __init__(self, task: Task, standard: Standard | None = None, *, plain: bool = False) -> None:
        excerpt = task.sample
        assert isinstance(excerpt, Excerpt)
        self._excerpt, self._whole = excerpt, excerpt.whole
        # The weights are scaled back to the excerpt's own size, since that is how much it can tell.
        weights = np.asarray(excerpt.weights) * (len(excerpt) / self._whole.count)
        sample = Sample(excerpt.lower, excerpt.upper, weights, excerpt.window, excerpt.known)
        super().__init__(replace(task, sample=sample), standard, plain=plain)
        self._on_excerpt = Model(self.task, self.standard, plain=plain)
        bare = Task(task.family, Sample(np.empty(0), np.empty(0)), task.fixed, task.bounds, engine=task.engine)
        if stays := self._whole.resident is not None and task.engine in ("auto", "cuda") and self._suits_gpu():
            bare.engine = "cuda"
        self._resident = self._whole.resident if stays else None
        self._blueprint = Shipped(_Blueprint(bare, self.standard, sample.extent, plain, excerpt.source_names()))
        self.task, self.sample, self.rows = task, excerpt, self._whole.total_weight
        self.objective = Passes(self._jets)

    def _suits_gpu(self) -> bool:
        from thetahat.engines.cuda import can_run

        program = self.chart.program(self.terms)
        return all(map(can_run, program.statistics + program.passes))

    def _jets(self, points: Floats) -> Floats:
        size = points.shape[1]
        total, counts = np.zeros((len(points), 1 + size + size * size)), Counter[Term]()
        work = partial(_jets_on, self._blueprint, points)
        for jets, own in self._whole.map(work) if self._resident is None else [work(self._resident)]:
            total += jets
            counts.update(own)
        # A rare kind of row may be missing from the excerpt.
        self.terms = tuple(sorted(counts, key=lambda term: (term.window, term.kind != "exact")))
        self.objective.counts = [counts[term] for term in self.terms]
        return total

    def coarser(self) -> Model:
        return self._on_excerpt

    def guides(self, point: Point) -> Generator[Surface, Point, None]:
        return guided(self, self._on_excerpt, point) if self.kinked is None else self._zooms(point)

    def _zooms(self, point: Point) -> Generator[Surface, Point, None]:
        """Where each value is a corner, excerpts that hold all the values near the peak."""
        assert self.kinked is not None
        self._require_one_peak()
        name, excerpt = self.coordinates[self.kinked].name, self._excerpt
        for _ in range(_MOST_GUIDES):
            sample, (low, high) = zoomed(excerpt, self.working_params(point)[name])
            known = {name: sample.known[source] for name, source in excerpt.source_names().items()}
            excerpt.near_corner = replace(sample, known=known)
            point = yield self._model_of(excerpt.near_corner)
            if low <= self.working_params(point)[name] <= high:
                return

    def _model_of(self, sample: Sample) -> Model:
        return Model(replace(self.task, sample=sample), self.standard, plain=self._plain)

    def _require_one_peak(self) -> None:
        if self.chart.solved.may_doubt:
            raise DataError(f"Cannot fit {self.name}: any value may be a peak, so it needs the rows in memory.")

    def knots(self) -> Floats:
        self._require_one_peak()
        return self._model_of(self._excerpt.near_corner or self._on_excerpt.sample).knots()
