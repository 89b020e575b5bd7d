"""Exact derivatives, and the fast engines, for a function that can be traced."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.capture import Trace, has_branches
from thetahat.calculus.derive import partials
from thetahat.calculus.graph import Expr
from thetahat.calculus.split import Program
from thetahat.engines import BoundProgram, Table
from thetahat.engines.table import Floats, Indices
from thetahat.likelihood.function.objective import FunctionObjective
from thetahat.likelihood.function.squares import guiding_jet
from thetahat.likelihood.jets import jet_outputs
from thetahat.likelihood.reduce import LEAST_THINNED, thinned_rows
from thetahat.likelihood.surface import Point


def coordinate_symbols(size: int) -> list[Expr]:
    return [graph.variable(f"t{i}") for i in range(size)]


class Plan:
    """The programs of one structure, shared by every function that has it."""

    def __init__(
        self,
        value: Expr,
        arguments: tuple[Expr, ...],
        meanings: tuple[Expr, ...],
        size: int,
        constants: tuple[Expr, ...],
        tables: int,
    ) -> None:
        """`meanings` gives each of the traced `arguments` in terms of `size` coordinates."""
        # A sum over some of the rows, boosted, stands in for the sum over all.
        boosts = [graph.constant(f"boost{table}") for table in range(tables)]
        share = graph.constant("share")
        (value,) = graph.substitute([value], dict(zip(arguments, meanings, strict=True)))
        nodes = graph.walk([value])
        boosted = {f: boosts[f.static] * f for f in nodes if f.op is graph.SUM}
        self._value = share * graph.substitute([value], boosted)[0]
        self._variables, self._inputs = coordinate_symbols(size), [*constants, *boosts, share]
        self._tables = tables
        self.columns = [f for f in nodes if f.op is graph.SYMBOL and f.depends & graph.ROW]
        self.branches = has_branches(nodes)
        self.jet = self._program(jet_outputs(partials(self._value, self._variables, 2)))

    def _program(self, outputs: list[Expr]) -> Program:
        return Program(outputs, self._variables, self._inputs, self._tables)

    @cached_property
    def guide(self) -> Program | None:
        outputs = guiding_jet(self._value, self._variables)
        return self._program(outputs) if outputs else None

    @cached_property
    def value(self) -> Program:
        return self._program([self._value])


_plan_for = lru_cache(maxsize=128)(Plan)


class Traced(FunctionObjective):
    derivatives = "traced"

    def __init__(self, plan: Plan, tables: list[Table], numbers: list[float], engine: str) -> None:
        self.plan, self._tables, self._numbers, self._engine = plan, tables, numbers, engine
        self.rows = max((table.rows for table in tables), default=1)
        self._jet = BoundProgram(plan.jet, tables, numbers, engine)
        self._last: tuple[Any, Any] = None, None

    @classmethod
    def of(
        cls, trace: Trace, meanings: Mapping[Expr, Expr], size: int, constants: Mapping[Expr, float], engine: str
    ) -> Traced:
        symbols = (*constants, *trace.constants.values())
        plan = _plan_for(trace.value, tuple(meanings), tuple(meanings.values()), size, symbols, len(trace.sizes))
        columns = {f.static: np.ascontiguousarray(trace.columns[f], float).ravel() for f in plan.columns}
        tables = [
            Table({name: column for name, column in columns.items() if len(column) == rows}, rows)
            for rows in trace.sizes
        ]
        return cls(plan, tables, [*constants.values(), *trace.constants, *[1.0] * (len(tables) + 1)], engine)

    def __call__(self, point: Point) -> Any:
        # The checks on a trace ask for the same points as the climb.
        key, (last, jet) = tuple(point), self._last
        if key != last:
            self._last = _, jet = key, self._jet(point)
        return jet

    @cached_property
    def _value(self) -> BoundProgram:
        return BoundProgram(self.plan.value, self._tables, self._numbers, self._engine)

    def guide(self) -> Any:
        if self.plan.guide is None:
            return None
        guide: Any = BoundProgram(self.plan.guide, self._tables, self._numbers, self._engine)
        guide.grain, guide.max_steps = 1e-3, 2000
        return guide

    def extents(self) -> list[tuple[float, float]]:
        return [(float(c.min()), float(c.max())) for table in self._tables for c in table.columns.values()]

    def value(self, point: Point) -> float:
        return float(self._value(point)[0])

    def values(self, points: Floats) -> Floats:
        if points.shape[1] < 64:
            return super().values(points)
        return np.asarray(self._value.subset(np.zeros(points.shape[1], np.int64))(list(points))[0])

    def subset(self, chosen: Indices) -> Any:
        batch: Any = self._jet.subset(chosen)
        batch.grain = self.grain
        return batch

    def thinned(self) -> Traced | None:
        """The same function on a share of its rows, scaled by that share, if that saves time."""
        if self.rows < LEAST_THINNED:
            return None
        tables = [_thinned(table) if table.rows >= LEAST_THINNED else table for table in self._tables]
        boosts = [whole.rows / part.rows for whole, part in zip(self._tables, tables, strict=True)]
        numbers = [*self._numbers[: -len(tables) - 1], *boosts, 1 / max(boosts)]
        return Traced(self.plan, tables, numbers, self._engine)


def _thinned(table: Table) -> Table:
    rows = thinned_rows(table.rows)
    return Table({name: column[rows] for name, column in table.columns.items()}, len(rows))
