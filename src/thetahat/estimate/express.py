"""The short way to the commonest result: a firm interior peak for a small, complete sample.

At a hundred rows the arithmetic takes microseconds, and the objects of a general search take
several times as long. So the same start, formulas, steps and checks are here joined end to end,
once for each family. Whatever does not end plainly is handed back to the general search.
"""

import math
from functools import lru_cache

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.lanes import Formula
from thetahat.data.sample import Sample
from thetahat.engines import Table
from thetahat.engines.choice import runners_of
from thetahat.estimate.ascend import is_firm_inside
from thetahat.estimate.result import Result, Status
from thetahat.estimate.wording import FOUND
from thetahat.families.family import Family
from thetahat.families.summary import Summary
from thetahat.likelihood.chart import Chart, chart_for
from thetahat.likelihood.reduce import LEAST_TALLIED, LEAST_THINNED
from thetahat.likelihood.task import Task
from thetahat.likelihood.terms import Term
from thetahat.likelihood.units import Standard
from thetahat.solve.newton import Ascent
from thetahat.solve.sprint import sprint
from thetahat.solve.step import inverter


class Express:
    def __init__(self, family: Family, chart: Chart) -> None:
        self._solved, self._free = chart.solved, chart.free
        self._chart, self._rivals = chart, [limit for limit in family.limits if limit.rival]
        self._names = [parameter.name for parameter in chart.moving]
        self._most_rows = LEAST_TALLIED if family.discrete else LEAST_THINNED
        support = family.support
        self._least = support.low if support.has_low else math.nextafter(support.low, math.inf)
        self._greatest = support.high if support.has_high else math.nextafter(support.high, -math.inf)
        self._passes = 1 if chart.solved.closed_form else 4
        program = chart.program((Term("exact", False, False),))
        self._evaluate = program.single
        self._kernels = [
            (runners_of(k), len(k.settled), k in program.passes) for k in program.statistics + program.passes
        ]
        point, frame = chart.to_point.expand(*chart.values, *chart.inputs), chart.frame.expand(*chart.inputs)
        opening = [*point, *frame, *program.settle.expand(*chart.inputs)]
        self._open = Formula([*chart.values, *chart.inputs], opening).single
        self._close = self._closing(chart).single

    def _closing(self, chart: Chart) -> Formula:
        """From a sprint's results to whether it is a plain peak, the values there, and the report."""
        point, size = chart.variables, len(chart.variables)
        value, moved, firmness, rows = map(graph.variable, ("value", "moved", "firmness", "rows"))
        jet = [graph.variable(f"jet{i}") for i in range(1 + size + size * size)]
        plain = (abs(value) < np.inf) & is_firm_inside(
            chart.coordinates, rows, Ascent(point, value, jet, 0, firmness, moved)
        )
        if chart.solved.has_aliases:
            plain &= moved < 1
        reached = chart.to_values.expand(*point, *chart.inputs)
        values = [graph.where(moved > 0, *pair) for pair in zip(reached, chart.values, strict=True)]
        if chart.solved.irregularity:
            plain &= ~graph.lift(chart.solved.irregular(dict(zip(self._names, values, strict=True))))
        loose = [0.0] * size
        report = chart.report.expand(
            *point, *values, *loose, *inverter(size).expand(*loose, *jet[1 + size :]), *chart.inputs
        )
        for estimate, error in zip(report, report[len(chart.free) : 2 * len(chart.free)], strict=False):
            plain &= (abs(estimate) < np.inf) & (error > 0)
        inputs = [value, moved, firmness, *point, *jet, rows, *chart.values, *chart.inputs]
        return Formula(inputs, [plain, *values, *report])

    def __call__(self, task: Task) -> Result | None:
        """The result, if it is a plain one."""
        sample, family, engine = task.sample, task.family, task.engine
        x, extent = sample.lower, sample.extent
        solved, free, names, rows = self._solved, self._free, self._names, len(x)
        if rows >= self._most_rows or not (self._least <= extent[0] and extent[1] <= self._greatest):
            return None
        if family.discrete and (np.floor(x) != x).any():
            return None
        standard, count, size = Standard.of(family, *extent), float(rows), len(names)
        summary = Summary(x, None, None, count, *standard)
        guess = solved.start(summary)
        inputs = [*[float(guess[name]) for name in names], *standard, *extent]
        opening, table, given, first = self._open(*inputs), Table({"x": x}, rows), [*inputs[size:], count], 3 * size
        for runners, settled, repeated in self._kernels:
            runner = runners.choose(engine, rows, self._passes if repeated else 1)
            sums = runner.single(table, opening[first : first + settled])
            given += (sums,) if repeated else sums()
            first += settled
        reached = sprint(self._evaluate, given, opening[:size], opening[size : 3 * size], count)
        if reached is None:
            return None
        plain, *numbers = self._close(*reached, count, *inputs)
        if not plain:
            return None
        if solved.spikes or solved.may_doubt or self._rivals:
            params = dict(zip(names, numbers, strict=False))
            if solved.may_have_other_peaks(summary, params) or solved.degenerate(summary, params):
                return None
            if self._rivals and any(self._chart.rivals(limit, summary, params, False) for limit in self._rivals):
                return None
        shown = len(free)
        return Result(
            family.name,
            Status.MAXIMUM,
            FOUND,
            dict(zip(free, numbers[size:], strict=False)),
            dict(zip(free, numbers[size + shown :], strict=False)),
            free,
            np.array(numbers[size + 2 * shown :]).reshape(shown, shown),
            reached[0],
            size,
            count,
            reached[3 : 3 + size],
            family=family,
            counts={"exact": count},
            details={"derivatives": family.derivatives} if family.derivatives else {},
        )


@lru_cache(maxsize=256)
def _express_for(family: Family) -> Express | None:
    """The short way for a family with nothing fixed, unless its maximum is seldom a plain one."""
    chart = chart_for(family, (), (), (), (), False)
    on_edge = chart.moves and chart.solved.closed_form
    special = on_edge or chart.solved.kinks or chart.known or any(limit.rival is True for limit in family.limits)
    if special or not 0 < len(chart.moving) <= 4 or any(c.domain.whole for c in chart.coordinates):
        return None
    return Express(family, chart)


def express(task: Task) -> Result | None:
    sample = task.sample
    if type(sample) is not Sample or not sample.is_plain or len(sample.lower) >= LEAST_THINNED:
        return None
    if task.fixed or task.bounds or task.start or not task.is_plain:
        return None
    family = task.family
    way = _express_for(family.suited_to(sample.extent[1]) if family.discrete else family)
    return way(task) if way else None
