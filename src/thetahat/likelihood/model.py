"""A family on a sample, or on many groups, as a surface to search."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from thetahat.calculus.derive import Derivative
from thetahat.calculus.graph import lift
from thetahat.calculus.lanes import Formula, Lane, some, where
from thetahat.data.sample import Sample
from thetahat.engines import BoundProgram
from thetahat.engines.table import Floats
from thetahat.errors import DataError
from thetahat.families.domains import Units
from thetahat.families.family import Limit, Params
from thetahat.families.summary import Summary
from thetahat.likelihood import reduce
from thetahat.likelihood.chart import Constants, chart_for
from thetahat.likelihood.surface import Edge, Point, Surface
from thetahat.likelihood.task import Task
from thetahat.likelihood.terms import finite_range, tabulate
from thetahat.likelihood.units import Standard


class Model(Surface):
    def __new__(cls, task: Task | None = None, *_: Any, **__: Any) -> Model:
        """An excerpt of rows that are not in memory gets the model of them all, whoever asks."""
        if task is not None and type(task.sample) is not Sample:
            from thetahat.likelihood.partitioned import PartitionedModel

            return object.__new__(PartitionedModel)
        return object.__new__(cls)

    def __init__(self, task: Task, standard: Standard | None = None, *, plain: bool = False) -> None:
        """`plain` asks for one coordinate for each of the family's own free parameters."""
        self.task, self._plain = task, plain
        family, bounds = task.family, task.bounds
        self.sample = sample = reduce.tallied(task.sample) if family.discrete else task.sample
        whole = tuple(name for name in bounds if bounds[name].whole) if bounds else ()
        suited = family.suited_to(float(np.max(sample.extent[1]))) if family.discrete else family
        shape = (suited, tuple(task.fixed), tuple(sample.known), tuple(bounds), whole, plain)
        self.chart = chart = chart_for(*shape) if sample.is_exact else chart_for(*shape, False)
        if sample.is_exact:
            standard = standard or Standard.of(family, *sample.extent)
            sample = reduce.condensed(family, sample, standard, task.engine)
        self._reduced = sample
        self.terms, self.tables = tabulate(family, sample, merge=True)
        if not self.terms or self.terms[0].window:
            raise DataError(f"Cannot fit {family.name}: every row covers its whole support, so the data say nothing.")
        self.standard = standard or Standard.of(family, *finite_range(sample, self.terms, self.tables))
        ends = {name: (bound.low, bound.high) for name, bound in bounds.items()} if bounds else {}
        self.constants = Constants(self.standard, self.sample.extent, task.fixed, ends)
        self._inputs = self.constants.flat()
        self._single = sample.offsets is None
        self.objective = BoundProgram(chart.program(self.terms), self.tables, self._inputs, task.engine)
        size, frame = len(chart.moving), self._run(chart.frame)
        self.low, self.high = frame[:size], frame[size : 2 * size]
        self._known = dict(zip(chart.known, frame[2 * size :], strict=True))
        self.name, self.free, self.coordinates = family.name, chart.free, chart.coordinates
        self.rows = sample.total_weight
        self.spikes, self.may_lose_digits = chart.solved.spikes, bool(family.derivatives)
        self._summary: Summary | None = None
        self._start: list[Lane] | None = None
        if chart.solved.kinks:
            self.kinked = self._index(chart.solved.kinks)

    def _run(self, formula: Formula, *lanes: Lane) -> Any:
        return (formula.single if self._single else formula.batch)(*lanes, *self._inputs)

    def _index(self, name: str) -> int | None:
        return next((i for i, coordinate in enumerate(self.coordinates) if coordinate.name == name), None)

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            self._summary = reduce.summarise(self.task.family, self._reduced, self.standard, self._known)
            if self.chart.solved.closed_form and self.task.engine != "cuda":
                self._summary.engine = self.task.engine
        return self._summary

    # Between points and parameters.

    def _values(self, solved_params: Params) -> list[Lane]:
        values = [solved_params[parameter.name] for parameter in self.chart.moving]
        return list(map(float, values)) if self._single else values

    def _place(self, solved_params: Params) -> Point:
        point: Point = self._run(self.chart.to_point, *self._values(solved_params))
        return point

    def _solved_at(self, point: Point) -> Params:
        names = (parameter.name for parameter in self.chart.moving)
        params = self._known | dict(zip(names, self._run(self.chart.to_values, *point), strict=True))
        # On an edge a family's formulas may divide by 0, which Python's own floats refuse.
        return {name: np.float64(value) for name, value in params.items()} if self._single else params

    @cached_property
    def _placed_coordinates(self) -> list[Any]:
        return self.chart.coordinates_at(self.constants)

    def params(self, point: Point) -> Params:
        point = [np.float64(t) if type(t) is float else t for t in point]
        values = [c.value(t) for c, t in zip(self._placed_coordinates, point, strict=True)]
        standard, given = self.chart.standard_params(values, self.constants), self._given()
        return {
            p.name: given[p.name] if p.name in given else self.standard.to_user(p.units, standard[p.name])
            for p in self.task.family.parameters
        }

    def working_params(self, point: Point) -> Params:
        """The parameters of the family that is searched over, in the user's units."""
        values = self._solved_at(point)
        return {p.name: float(self.standard.to_user(p.units, values[p.name])) for p in self.chart.solved.parameters}

    def _given(self) -> Params:
        return {**self.task.fixed, **self.task.sample.known}

    def _standardised(self, params: Params) -> Params:
        """The solved family's parameters in standard units, from all of the user's."""
        family = self.chart.family
        standard = {p.name: self.standard.from_user(p.units, np.float64(1) * params[p.name]) for p in family.parameters}
        return standard if self.chart.solved is family else family.to_working(**standard)

    def point(self, params: Params) -> Point:
        values = self._standardised({**params, **self._given()})
        return [c.position(values[c.name]) for c in self._placed_coordinates]

    def report(self, point: Point, inverse_curvature: Any, held: Point, at_start: Lane) -> tuple[Params, Params, Any]:
        values = self._run(self.chart.to_values, *point)
        if self._start and some(at_start):
            values = [where(at_start, exact, value) for exact, value in zip(self._start, values, strict=True)]
        numbers, count = (
            self._run(self.chart.report, *point, *values, *held, *inverse_curvature),
            len(self.free),
        )
        params = dict(zip(self.free, numbers, strict=False))
        if count < len(self.task.family.names):
            params.update(self._given())
            params = {name: params[name] for name in self.task.family.names}
        return params, dict(zip(self.free, numbers[count:], strict=False)), numbers[2 * count :]

    @cached_property
    def _edges(self) -> list[tuple[int, int, Edge, Lane]]:
        """Each thing that may end a side of the box: the coordinate, the side, it, and whether it does."""
        numbers, edges = iter(self._run(self.chart.edges)), []
        for index, (coordinate, sides) in enumerate(zip(self.coordinates, self.chart.limiters, strict=True)):
            for side, limiters in enumerate(sides):
                for source, closed, *_ in limiters:
                    if closed is None:
                        bound = self.task.bounds[coordinate.name]
                        closed = self.chart.moving[index].may_rest_on(bound, side == coordinate.rising)
                    edge = Edge(source, closed, next(numbers))
                    edges.append((index, side, edge, next(numbers) == (self.low, self.high)[side][index]))
        return edges

    def edge(self, index: int, side: int) -> Edge:
        found = [edge for i, s, edge, binds in self._edges if binds and i == index and s == side]
        return min(found, key=lambda edge: edge.closed)

    def is_on_open_edge(self, point: Point) -> Lane:
        found = False
        for index, side, edge, binds in self._edges:
            if not edge.closed:
                found = found | (binds & (point[index] == (self.low, self.high)[side][index]))
        return found

    # What the family declares about the search.

    def start(self) -> Point:
        guess = self.chart.solved.start(self.summary)
        if self.task.start:
            guess = self._standardised({**self.params(self._place(guess)), **self.task.start})
        self._start = self._values(guess)
        point: Point = self._run(self.chart.to_point, *self._start)
        return point

    def restarts(self) -> Iterator[Point]:
        solved, summary = self.chart.solved, self.summary
        if self.task.start:
            yield self._place(solved.start(summary))
        yield from map(self._place, solved.restarts(summary))

    def may_have_other_peaks(self, point: Point) -> Lane:
        solved = self.chart.solved
        # The user's start, or a bound that cuts off the family's own, may lead to a lesser peak.
        if self.task.start or (self.task.bounds and (solved.has_aliases or solved.kinks)):
            return True
        if solved.kinks and self.sample.is_truncated:
            return True
        return solved.may_doubt and solved.may_have_other_peaks(self.summary, self._solved_at(point))

    def rivals(self, limit: Limit, point: Point, on_edge: Lane) -> Lane:
        return self.chart.rivals(limit, self.summary, self._solved_at(point), on_edge)

    def scan(self) -> tuple[int, list[Point]] | None:
        solved, summary = self.chart.solved, self.summary
        name, values = solved.scan(summary) or ("", ())
        if (index := self._index(name)) is None:
            return None
        knowns = ({**summary.known, name: np.float64(value)} for value in values)
        points = [self._place(solved.start(replace(summary, known=known)) | known) for known in knowns]
        inside = (point for point in points if self.low[index] <= point[index] <= self.high[index])
        return index, sorted(inside, key=lambda point: point[index])

    def coarser(self) -> Model | None:
        if len(self._reduced) < reduce.LEAST_THINNED or (self.chart.solved.closed_form and self.sample.is_complete):
            return None
        thinned = reduce.thinned(self.sample, with_extremes=self.chart.moves)
        return Model(replace(self.task, sample=thinned), self.standard, plain=self._plain)

    def knots(self) -> Floats:
        assert self.kinked is not None
        if self.sample.is_exact:
            values = self.summary.ordered()[0]
        else:
            ends = np.sort(np.concatenate([self.sample.lower, self.sample.upper]))
            values = self.standard.from_user(Units.LOCATION, ends[np.isfinite(ends)])
        coordinate = self._placed_coordinates[self.kinked]
        positions = coordinate.position(values)
        is_knot = np.isfinite(positions)
        is_knot[1:] &= positions[1:] != positions[:-1]
        knots: Floats = positions if is_knot.all() else positions[is_knot]
        return knots if coordinate.rising else knots[::-1]

    def kink_curvature(self, point: Point) -> Lane:
        assert self.kinked is not None
        coordinate, t = self.coordinates[self.kinked], self.chart.variables[self.kinked]
        if not self.sample.is_complete or Derivative(t)(lift(coordinate.value(t))) is not lift(1.0):
            return np.nan
        return self.rows * self.chart.solved.kink_information(**self._solved_at(point))

    def canonical(self, point: Point) -> Point | None:
        solved = self.chart.solved
        params = solved.canonical(self._solved_at(point)) if solved.has_aliases else None
        if not params or any(np.any(params[name] != value) for name, value in self._known.items()):
            return None
        alias = self._place(params)
        return alias if all(a <= x <= b for x, a, b in zip(alias, self.low, self.high, strict=True)) else None

    def degenerate(self, point: Point) -> str | None:
        solved = self.chart.solved
        return solved.degenerate(self.summary, self._solved_at(point)) if self.spikes or solved.reports_spikes else None

    def is_saturated(self, value: float) -> bool:
        if self.sample.is_exact or self.task.family.discrete or not self.coordinates:
            return False
        return not self._has_exact_rows and value > -1e-7 * min(self.rows, 1.0)

    @property
    def _has_exact_rows(self) -> bool:
        return self.terms[0].kind == "exact"

    def irregular(self, point: Point) -> Lane:
        solved = self.chart.solved
        return bool(solved.irregularity) and solved.irregular(self._solved_at(point))

    def irregularity(self, point: Point) -> str | None:
        return self.chart.solved.irregularity if self.irregular(point) else None

    def reason_for_no_maximum(self) -> str:
        return reduce.lack_of_spread(self.task.sample)
