"""All of a likelihood that does not depend on the data's values, traced once and shared between fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import Derivative, partials
from thetahat.calculus.graph import Expr, Value
from thetahat.calculus.lanes import Formula, Lane
from thetahat.calculus.split import Program
from thetahat.families.domains import Interval, Parameter, Units
from thetahat.families.family import Family, Limit, Params
from thetahat.families.summary import Summary
from thetahat.likelihood.coordinates import Coordinate, coordinate_for, is_infinite
from thetahat.likelihood.jets import carry_covariance, jet_outputs
from thetahat.likelihood.terms import Term, row_loglik
from thetahat.likelihood.units import Standard


class Constants(NamedTuple):
    """What a chart is told of each problem. `flat()` is the order that its formulas take."""

    standard: Standard
    extent: tuple[Value, Value]
    fixed: Mapping[str, Value]
    bounds: Mapping[str, tuple[Value, Value]]

    def flat(self) -> list[Value]:
        return [
            *self.standard,
            *self.extent,
            *self.fixed.values(),
            *(e for pair in self.bounds.values() for e in pair),
        ]


class Limiter(NamedTuple):
    """Something that ends a parameter's range on one side."""

    source: str
    closed: bool | None
    """None for the user's bound, which says so itself."""
    value: Value
    """In the user's units."""
    position: Value


def _solved_family(family: Family, fixed: Sequence[str], pinned: Sequence[str]) -> tuple[Family, list[str]]:
    """The family to search over and its fixed parameters: the working one, if the constraints carry over."""
    if family.working and set(pinned) <= set(family.working.names):
        inner = family.to_working(**{name: graph.constant(name) for name in family.names})
        settled = [name for name, value in inner.items() if graph.symbols([graph.lift(value)]) <= set(fixed)]
        used = graph.symbols(graph.lift(inner[name]) for name in settled)
        if used == set(fixed) and sum(type(inner[name]) is Expr for name in settled) == len(fixed):
            return family.working, settled
    return family, list(fixed)


class Chart:
    """A family's free parameters as coordinates in a box, given which are fixed and which bounded."""

    def __init__(
        self,
        family: Family,
        fixed: tuple[str, ...],
        by_row: tuple[str, ...],
        bounded: tuple[str, ...],
        whole: tuple[str, ...],
        plain: bool,
        exact: bool = True,
    ) -> None:
        family = family.holding(fixed + by_row, bounded)
        self.family, self.by_row = family, by_row
        self.free = tuple(name for name in family.names if name not in fixed + by_row)
        self._whole = whole
        self._programs: dict[tuple[Term, ...], Program] = {}
        self.solved, self.known = (
            (family, [*fixed, *by_row]) if plain else _solved_family(family, fixed + by_row, bounded + by_row)
        )
        self.moving = [parameter for parameter in self.solved.parameters if parameter.name not in self.known]
        if self.solved.spikes and not exact:
            # Censoring can hide the value that a spike would close on, and so leave a true peak beyond it.
            self.moving = [replace(parameter, search=None) for parameter in self.moving]
        self.symbols = Constants(
            Standard(graph.constant("centre"), graph.constant("scale")),
            (graph.constant("least"), graph.constant("greatest")),
            {name: graph.constant(f"fixed_{name}") for name in fixed},
            {name: (graph.constant(f"low_{name}"), graph.constant(f"high_{name}")) for name in bounded},
        )
        self.inputs = self.symbols.flat()
        # Where a family has no such freedom the symbol is replaced, so that no row pays for it.
        centre, scale = self.symbols.standard
        self.symbols = self.symbols._replace(
            standard=Standard(centre if family.shifts else 0.0, scale if family.scales else 1.0)
        )
        self.variables = [graph.variable(f"t{i}") for i in range(len(self.moving))]
        self.values = [graph.variable(f"p{i}") for i in range(len(self.moving))]
        self._find_reach()
        self.coordinates = self.coordinates_at(self.symbols)
        self.limiters = [self._limiters(i) for i in range(len(self.moving))]

    def known_values(self, constants: Constants, by_row: Mapping[str, Value] = {}) -> Params:
        """The solved family's fixed parameters, in standard units."""
        given = {
            parameter.name: constants.standard.from_user(parameter.units, value)
            for parameter in self.family.parameters
            if (value := {**constants.fixed, **by_row}.get(parameter.name)) is not None
        }
        if self.solved is not self.family:
            given = self.family.to_working(**{name: given.get(name, np.float64("nan")) for name in self.family.names})
        return {name: given.get(name, np.nan) for name in self.known}

    def solved_params(self, values: Sequence[Value], constants: Constants, by_row: Mapping[str, Value] = {}) -> Params:
        """All the solved family's parameters, in standard units, from the values of the free ones."""
        moving = {parameter.name: value for parameter, value in zip(self.moving, values, strict=True)}
        return self.known_values(constants, by_row) | moving

    def standard_params(self, values: Sequence[Value], constants: Constants) -> Params:
        """The family's own parameters, in standard units."""
        params = self.solved_params(values, constants)
        return params if self.solved is self.family else self.family.from_working(**params)

    def rivals(self, limit: Limit, data: Summary, solved_params: Params, on_edge: Lane) -> Lane:
        """Whether a limit must be tried against a peak at these parameters."""
        if not callable(limit.rival):
            return on_edge | limit.rival
        params = {name: np.float64(1) * value for name, value in solved_params.items()}
        return limit.rival(data, params if self.solved is self.family else self.family.from_working(**params))

    def _row_constants(self) -> dict[str, Expr]:
        return {name: graph.column(f"known_{name}") for name in self.by_row}

    def _find_reach(self) -> None:
        """Sort the conditions that the support must reach the data into box edges and walls."""
        ends = self.solved.ends(**self.solved_params(self.values, self.symbols, self._row_constants()))
        self._reach: dict[tuple[int, int], Limiter] = {}
        self.walls: list[tuple[int, Expr]] = []
        self.moves = False
        for side, (end, closed) in enumerate(((ends.low, ends.has_low), (ends.high, ends.has_high))):
            end, data = graph.lift(end), self.symbols.extent[side]
            if not end.depends & graph.VARIABLE or end.depends & graph.ROW:
                continue
            self.moves = True
            used = [i for i, value in enumerate(self.values) if value.static in graph.symbols([end])]
            slope = Derivative(self.values[used[0]])(end)
            if len(used) > 1 or slope.op is not graph.NUMBER or not slope.static:
                self.walls.append((side, end))
                continue
            (i,), standard = used, self.symbols.standard
            (offset,) = graph.substitute([end], {self.values[i]: graph.ZERO})
            limit = (standard.from_user(Units.LOCATION, data) - offset) / slope
            value = data if end is self.values[i] else standard.to_user(self.moving[i].units, limit)
            key, reach = (i, int((slope.static > 0) == (side == 0))), Limiter("support", closed, value, limit)
            if other := self._reach.get(key):
                tighter = np.minimum if key[1] else np.maximum
                reach = reach._replace(value=tighter(value, other.value), position=tighter(limit, other.position))
            self._reach[key] = reach

    @property
    def support_sides(self) -> tuple[tuple[int, int], ...]:
        """Each coordinate and side of the box at which the support just takes in the data."""
        closed = (key for key, reach in sorted(self._reach.items()) if reach.closed)
        return tuple((i, side if self.coordinates[i].rising else 1 - side) for i, side in closed)

    def coordinates_at(self, constants: Constants) -> list[Coordinate]:
        """The coordinates, which for a threshold depend on where the data begin."""
        return [self._coordinate(i, parameter, constants) for i, parameter in enumerate(self.moving)]

    def _coordinate(self, i: int, parameter: Parameter, constants: Constants) -> Coordinate:
        domain = replace(parameter.domain, whole=parameter.domain.whole or parameter.name in self._whole)
        for side in (0, 1) if parameter.threshold else ():
            if reach := self._reach.get((i, side)):
                (anchor,) = (
                    (reach.position,)
                    if constants is self.symbols
                    else Formula(self.inputs, [reach.position])(*constants.flat())
                )
                domain = Interval(-np.inf, anchor, "neither") if side else Interval(anchor, np.inf, "neither")
        return coordinate_for(parameter.name, domain, parameter.reaches_infinity)

    def _limiters(self, i: int) -> tuple[list[Limiter], list[Limiter]]:
        """What ends a coordinate's range at its low side and at its high side."""
        parameter, coordinate, standard = self.moving[i], self.coordinates[i], self.symbols.standard
        domain = coordinate.domain
        searched = parameter.search or domain

        def place(value: Value, side: int) -> Value:
            if domain.whole:
                value = np.floor(value) if side else -np.floor(-value)
            value = value if is_infinite(domain.low) else np.maximum(value, domain.low)
            with np.errstate(divide="ignore"):
                return coordinate.position(value if is_infinite(domain.high) else np.minimum(value, domain.high))

        sides: list[list[Limiter]] = []
        for side, (end, closed) in enumerate(((searched.low, searched.has_low), (searched.high, searched.has_high))):
            closed = closed or (parameter.reaches_infinity and bool(side))
            value = end if is_infinite(end) else standard.to_user(parameter.units, end)
            far = np.inf if bool(side) == coordinate.rising else -np.inf
            if domain.whole and not closed:
                end, closed = end + (-0.5 if side else 0.5), True
            unreachable = coordinate.logarithmic and not closed and parameter.search is None
            found = [Limiter("domain", closed, value, far if unreachable else place(end, side))]
            if (reach := self._reach.get((i, side))) and not parameter.threshold:
                found.append(reach._replace(position=place(reach.position, side)))
            if bound := self.symbols.bounds.get(parameter.name):
                position = place(standard.from_user(parameter.units, bound[side]), side)
                # A bound may be looser than the domain, and a whole parameter stops short of a fraction.
                reached = bound[side] if is_infinite(end) else (np.minimum if side else np.maximum)(bound[side], value)
                reached = (np.floor(reached) if side else -np.floor(-reached)) if domain.whole else reached
                found.append(Limiter("bound", None, reached, position))
            sides.append(found)
        return (sides[0], sides[1]) if coordinate.rising else (sides[1], sides[0])

    # Formulas. Each takes its own numbers first and then the constants.

    @cached_property
    def frame(self) -> Formula:
        """The low sides of the box, the high sides, and the known values."""
        box = [
            reduce(tighter, [limiter.position for limiter in sides[side]])
            for side, tighter in enumerate((np.maximum, np.minimum))
            for sides in self.limiters
        ]
        return Formula(self.inputs, [*box, *self.known_values(self.symbols).values()])

    @cached_property
    def to_point(self) -> Formula:
        positions = [c.position(value) for c, value in zip(self.coordinates, self.values, strict=True)]
        return Formula([*self.values, *self.inputs], positions)

    @cached_property
    def _at_point(self) -> list[Value]:
        return [c.value(t) for c, t in zip(self.coordinates, self.variables, strict=True)]

    @cached_property
    def to_values(self) -> Formula:
        return Formula([*self.variables, *self.inputs], self._at_point)

    @cached_property
    def edges(self) -> Formula:
        """The value and the position of every limiter."""
        limiters = [limiter for sides in self.limiters for side in sides for limiter in side]
        return Formula(self.inputs, [number for limiter in limiters for number in limiter[2:]])

    @cached_property
    def report(self) -> Formula:
        """From the point, the values there, the held flags and the inverse curvature, to the free
        parameters, their standard errors and their covariance.
        """
        size, standard = len(self.moving), self.symbols.standard
        held = [graph.variable(f"held{i}") for i in range(size)]
        inverse = [graph.variable(f"c{i}") for i in range(size * size)]
        params = self.standard_params(self.values, self.symbols)
        units = {parameter.name: parameter.units for parameter in self.family.parameters}
        estimates = {name: standard.to_user(units[name], params[name]) for name in self.free}
        # On an edge, give the edge itself: an end of the support must not miss the data by a rounding.
        for parameter, t, sides in zip(self.moving, self.variables, self.limiters, strict=True):
            for side, limiters in enumerate(sides if parameter.name in estimates else ()):
                for limiter in (limiter for limiter in limiters if limiter.source != "domain"):
                    on_it = t >= limiter.position if side else t <= limiter.position
                    estimates[parameter.name] = graph.where(on_it, limiter.value, estimates[parameter.name])
        slopes = [Derivative(t)(graph.lift(value)) for t, value in zip(self.variables, self._at_point, strict=True)]
        jacobian = [
            [
                Derivative(value)(graph.lift(params[name])) * slope
                for value, slope in zip(self.values, slopes, strict=True)
            ]
            for name in self.free
        ]
        factors = [standard.factor(units[name]) for name in self.free]
        return Formula(
            [*self.variables, *self.values, *held, *inverse, *self.inputs],
            [*estimates.values(), *carry_covariance(jacobian, inverse, [flag > 0 for flag in held], factors)],
        )

    def row_logliks(self, terms: Sequence[Term]) -> list[Value]:
        """What a row of each term adds to the log-likelihood, in terms of `variables` and `inputs`."""
        params = self.solved_params(self._at_point, self.symbols, self._row_constants())
        rows = [row_loglik(self.solved, term.kind, params, self.symbols.standard) for term in terms]
        return [-row if term.window else row for term, row in zip(terms, rows, strict=True)]

    def loglik(self, terms: Sequence[Term]) -> Expr:
        return sum((graph.total(row, table) for table, row in enumerate(self.row_logliks(terms))), graph.ZERO)

    def program(self, terms: tuple[Term, ...]) -> Program:
        """The jet of the log-likelihood."""
        return self._programs.get(terms) or self._programs.setdefault(terms, self._trace(terms))

    def _trace(self, terms: tuple[Term, ...]) -> Program:
        value, *derivatives = jet_outputs(partials(self.loglik(terms), self.variables, 2))
        for side, end in self.walls:
            (end,) = graph.substitute([end], dict(zip(self.values, map(graph.lift, self._at_point), strict=True)))
            data = self.symbols.standard.from_user(Units.LOCATION, self.symbols.extent[side])
            value = graph.where(end >= data if side else end <= data, value, -np.inf)
        weighted = [table for table, term in enumerate(terms) if term.weighted]
        return Program([value, *derivatives], self.variables, self.inputs, len(terms), weighted)


chart_for = lru_cache(maxsize=512)(Chart)
