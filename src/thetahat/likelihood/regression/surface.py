"""A regression as a surface to search. The coefficients' coordinates come first, then the shared parameters'."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thetahat.calculus.lanes import Lane, power_of_two
from thetahat.engines.matrix import block_length
from thetahat.engines.table import BLOCK, Floats
from thetahat.errors import DataError
from thetahat.families.domains import Units
from thetahat.families.family import Params
from thetahat.likelihood import reduce
from thetahat.likelihood.chart import Constants
from thetahat.likelihood.regression.basis import Basis, basis_for
from thetahat.likelihood.regression.coefficients import Coefficients
from thetahat.likelihood.regression.links import IDENTITY
from thetahat.likelihood.regression.objective import POSITION, Objective, RowSum
from thetahat.likelihood.regression.rows import RowChart, predictor_units, row_chart_for
from thetahat.likelihood.regression.starts import Starts
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.surface import Edge, Point, Surface
from thetahat.likelihood.terms import finite_range, tabulate
from thetahat.likelihood.units import Standard

# A thinned sample is a useful guide only with about this many rows for each coordinate.
_ROWS_PER_COORDINATE = 30


class Frame(NamedTuple):
    """What the coordinates take from the rows. The jets of surfaces with the same frame add up."""

    standard: Standard
    extent: tuple[Lane, Lane]
    bases: tuple[Basis, ...]


class Regression(Surface):
    advice = "Remove a term, give {names} in fixed=, or add penalty=th.Ridge(strength)."
    is_softened = False

    def __init__(self, task: RegressionTask, frame: Frame | None = None) -> None:
        family, self.name, self.spikes = task.family, task.family.name, task.family.spikes
        fixed = {name: value for name, value in task.fixed.items() if name in family.names}
        bounds = {name: (b.low, b.high) for name, b in task.bounds.items() if name in family.names}
        driven = tuple((predictor.parameter, predictor.link) for predictor in task.predictors)
        suited = family.suited_to(float((frame or task.sample).extent[1])) if family.discrete else family
        self.row_chart = row_chart_for(suited, driven, tuple(fixed), tuple(task.sample.known), tuple(bounds))
        self.chart = chart = self.row_chart.chart
        self._tabulate(task)
        self.frame = frame = frame or self._own_frame()
        self.standard = frame.standard
        self.constants = Constants(self.standard, frame.extent, fixed, bounds)
        self.inputs = self.constants.flat()
        self.coefficients = [
            Coefficients(each, basis, predictor_units(parameter, each.link, self.standard), task.fixed, task.bounds)
            for each, basis, parameter in zip(task.predictors, frame.bases, self.row_chart.driven, strict=True)
        ]
        shared, box = len(chart.moving), chart.frame.single(*self.inputs)
        self.coordinates = [c for each in self.coefficients for c in each.coordinates] + chart.coordinates
        self.low = [end for each in self.coefficients for end in each.low] + list(box[:shared])
        self.high = [end for each in self.coefficients for end in each.high] + list(box[shared : 2 * shared])
        self.free = (*(each.names[j] for each in self.coefficients for j in each.free), *chart.free)
        self.first_shared = len(self.coordinates) - shared
        if family.kinks in chart.free:
            self.kinked = self.first_shared + chart.free.index(family.kinks)
        self._bind()

    def _own_frame(self) -> Frame:
        task, family, standard = self.task, self.task.family, Standard()
        if family.shifts or family.scales:
            standard = Standard.of(family, *finite_range(task.sample, self.terms, self.tables))
        # Any penalty but Firth's decides between coefficients that the data cannot tell apart.
        keep_dependent = bool(task.prior) or not (task.penalty is None or _is_firth(task.penalty))
        bases = [
            basis_for(each.design.matrix, each.columns_in(task.fixed), each.columns_in(task.bounds), keep_dependent)
            for each in task.predictors
        ]
        chart = self.row_chart
        if not family.scales and task.predictors[0].link is IDENTITY and (chart.has_corners or chart.has_walls):
            # A user's family declares no units, but a parameter that meets the values must have theirs.
            least, greatest = finite_range(task.sample, self.terms, self.tables)
            bases[0].transform *= power_of_two(greatest - least)
        return Frame(standard, task.sample.extent, tuple(bases))

    def _tabulate(self, task: RegressionTask) -> None:
        self.task, sample = task, task.sample
        self.rows = sample.total_weight
        positions = {} if sample.is_complete else {POSITION: np.arange(len(sample), dtype=float)}
        unweighted = replace(sample, weights=None, known=sample.known | positions)
        self.terms, self.tables = tabulate(task.family, unweighted)

    def _bind(self) -> None:
        pairs = zip(self.coefficients, self.task.predictors, strict=True)
        matrices = [each.design.matrix for each in self.task.predictors]
        length = BLOCK if _is_firth(self.task.penalty) else block_length(matrices)  # Firth makes each block dense.
        self.linears = [coefficients.linear(predictor, length) for coefficients, predictor in pairs]
        self.loglik = self.row_sum(RowChart.walled)
        self.parts, whole = self.loglik.parts, self.task.whole
        self.total: Callable[[Floats], Floats] = self.loglik if whole is None else whole.loglik(self.task, self.frame)
        """The jet of the log-likelihood of all the rows, in memory or not, without any penalty."""
        self.starts = Starts(self)
        self.penalty: Callable[[Floats], Floats] | None = None
        self._aim_at(self.total)
        if self.task.penalty is not None or self.task.prior:
            from thetahat.likelihood.regression.penalties import penalty_on

            self.penalty = penalty_on(self)
            self._aim_at(self.total)

    def _aim_at(self, loglik: Callable[[Floats], Floats]) -> None:
        penalty = self.penalty
        self.objective = Objective(loglik if penalty is None else lambda point: loglik(point) - penalty(point))

    def row_sum(self, row: Callable[..., Any], *arguments: object, softness: float = 0.0) -> RowSum:
        """The sum over these rows of `row(row_chart, term, *arguments)`."""
        programs = [self.row_chart.program(row, term, *arguments) for term in self.terms]
        sample, shared, constants = self.task.sample, len(self.chart.moving), [*self.inputs, softness]
        return RowSum(programs, self.tables, self.linears, sample.weights, shared, constants, self.task.engine)

    def softened(self, softness: float, anchor: tuple[Point, float] | None = None) -> Regression:
        """The same surface with its corners rounded and a barrier at each wall.

        `anchor` is a point and the log-likelihood that it is to have, which a constant then brings about.
        """
        self.task.needs_rows("A maximum at a corner or an edge of the support")
        other, loglik = copy.copy(self), self.row_sum(RowChart.softened, softness=softness)
        lift = np.zeros(1 + loglik.size * (1 + loglik.size))
        if anchor is not None:
            lift[0] = anchor[1] - loglik(np.array(anchor[0]))[0]
        other._aim_at(lambda point: loglik(point) + lift)
        other.is_softened = True
        return other

    def on_rows(self, task: RegressionTask) -> Regression:
        """The same model in the same coordinates, on the rows of another request."""
        other = copy.copy(self)
        other._tabulate(task)
        other._bind()
        return other

    def coarser(self) -> Regression | None:
        sample = self.task.sample
        if self.task.whole is not None:
            return self.on_rows(replace(self.task, whole=None))
        if len(sample) < max(reduce.LEAST_THINNED, 32 * _ROWS_PER_COORDINATE * len(self.coordinates)):
            return None
        rows = reduce.thinned(replace(sample, origin=None), with_extremes=self.chart.moves).origin
        return self.on_rows(self.task.take(rows))

    # Between points and parameters.

    @cached_property
    def shared_coordinates(self) -> list[Any]:
        return self.chart.coordinates_at(self.constants)

    def _named(self, point: Point, shared: Sequence[Any]) -> Params:
        params: Params = {}
        for coefficients, part in zip(self.coefficients, self.parts, strict=True):
            params.update(zip(coefficients.names, coefficients.values(point[part]), strict=True))
        rest = {**self.constants.fixed, **self.task.sample.known, **dict(zip(self.chart.free, shared, strict=True))}
        return params | {name: rest[name] for name in self.task.family.names if name in rest}

    def params(self, point: Point) -> Params:
        point = list(point)
        triples = zip(self.chart.moving, self.shared_coordinates, point[self.first_shared :], strict=True)
        return self._named(
            point,
            [
                self.standard.to_user(parameter.units, coordinate.value(np.float64(t) if type(t) is float else t))
                for parameter, coordinate, t in triples
            ],
        )

    def point(self, params: Params) -> Point:
        params = {**params, **self.task.fixed}
        point = [t for each in self.coefficients for t in each.position([params[n] for n in each.names]).tolist()]
        return point + [
            float(c.position(self.standard.from_user(parameter.units, np.float64(params[parameter.name]))))
            for parameter, c in zip(self.chart.moving, self.shared_coordinates, strict=True)
        ]

    def shared_at(self, point: Point) -> list[Sequence[float]]:
        """The shared parameters, and the first and the second derivative of each in its coordinate."""
        numbers = self.row_chart.shared_report.single(*map(float, point[self.first_shared :]), *self.inputs)
        return [numbers[order::3] for order in range(3)]

    def jacobian(self, point: Point) -> Floats:
        """The slope of each free parameter in each coordinate."""
        jacobian, at = np.zeros((len(self.free), len(self.coordinates))), 0
        for coefficients, part in zip(self.coefficients, self.parts, strict=True):
            jacobian[at : at + len(coefficients.free), part] = coefficients.transform[coefficients.free]
            at += len(coefficients.free)
        for i, slope in enumerate(self.shared_at(point)[1]):
            jacobian[at + i, self.first_shared + i] = slope
        return jacobian

    def report(self, point: Point, inverse_curvature: Any, held: Point, at_start: Lane) -> tuple[Params, Params, Any]:
        size, jacobian = len(point), self.jacobian(point)
        params = self._named(list(point), self.shared_at(point)[0])
        blank: list[int] = []
        for i in (i for i in range(size) if held[i]):
            blank += np.flatnonzero(jacobian[:, i]).tolist()
            jacobian[:, i] = 0.0
            if not self.low[i] < point[i] < self.high[i] and self.coordinates[i].name in params:
                params[self.coordinates[i].name] = self.edge(i, int(point[i] > self.low[i])).value
        for each in self.coefficients:
            blank += [self.free.index(each.names[j]) for j in each.undetermined]
        # The units go outside the square root, so that huge ones cannot overflow a standard error.
        units = np.abs(jacobian).max(1, initial=1e-300)
        jacobian /= units[:, None]
        if blank:
            units[blank] = np.nan
        cov = jacobian.dot(np.array(inverse_curvature).reshape(size, size)).dot(jacobian.T)
        errors = (units * np.sqrt(cov.diagonal())).tolist()
        return params, dict(zip(self.free, errors, strict=True)), ((cov + cov.T) / 2 * units * units[:, None]).ravel()

    def edge(self, index: int, side: int) -> Edge:
        name, position = self.coordinates[index].name, (self.low, self.high)[side][index]
        bound = self.task.bounds.get(name)
        upper = bool(side) == self.coordinates[index].rising
        if index < self.first_shared:
            if bound is None or np.isinf(position):
                return Edge("domain", False, position)
            return Edge("bound", bound.has_high if upper else bound.has_low, bound.high if side else bound.low)
        parameter = self.chart.moving[index - self.first_shared]
        bound_is_closed = bound is not None and parameter.may_rest_on(bound, upper)
        numbers, found = iter(self.chart.edges.single(*self.inputs)), []
        for i, sides in enumerate(self.chart.limiters, self.first_shared):
            for s, limiters in enumerate(sides):
                for source, closed, *_ in limiters:
                    edge = Edge(source, bound_is_closed if closed is None else closed, next(numbers))
                    found += [edge] * (next(numbers) == position and (i, s) == (index, side))
        return min(found, key=lambda edge: edge.closed)

    # The search.

    def start(self) -> Point:
        point = self.starts.first()
        return self.point(self.params(point) | dict(self.task.start)) if self.task.start else point

    def restarts(self) -> Iterator[Point]:
        if self.task.start:
            yield self.starts.first()
        yield from self.starts.others()

    def may_have_other_peaks(self, point: Point) -> Lane:
        return bool(self.task.start) or self.starts.leave_doubt(point)

    def scan(self) -> tuple[int, list[Point]] | None:
        return self.starts.by_tail_weight()

    def knots(self) -> Floats:
        assert self.kinked is not None
        ends = np.unique([self.task.sample.lower, self.task.sample.upper])
        values = self.standard.from_user(Units.LOCATION, ends[np.isfinite(ends)])
        return np.asarray(self.shared_coordinates[self.kinked - self.first_shared].position(values))

    def degenerate(self, point: Point) -> str | None:
        return self.starts.degenerate(point) if self.spikes else None

    def irregularity(self, point: Point) -> str | None:
        family = self.task.family
        if family.irregularity and np.any(family.irregular(self.starts.standard_params(point))):
            return family.irregularity
        return None

    def reason_for_no_maximum(self) -> str:
        return reduce.lack_of_spread(self.task.sample)

    # For inference.

    def scores(self, point: Point) -> Floats:
        """The slopes of each row's log-likelihood, unweighted: a line for each row."""
        from thetahat.likelihood.regression.moments import row_derivatives

        self.task.needs_rows("A sandwich covariance")
        if self.is_softened:
            raise DataError("A likelihood with corners has no curvature for a sandwich. Use the bootstrap.")
        return row_derivatives(self, point)[0]

    def expected_information(self, point: Point) -> Floats:
        from thetahat.likelihood.regression.moments import expected_information

        return expected_information(self, point)


def _is_firth(penalty: Any) -> bool:
    if penalty is None:
        return False  # Most fits need not import the penalties.
    from thetahat.likelihood.penalties import Firth

    return isinstance(penalty, Firth)
