"""The short way to the commonest result: a firm peak for a complete sample that is soon read.

At a hundred rows the arithmetic takes microseconds, and the objects of a general search take
several times as long. So the same start, formulas, steps and checks are here joined end to end,
once for each family. Whatever does not end plainly is handed back to the general search.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.shaped import shaped_function
from thetahat.calculus.source import FLOAT_FAULTS
from thetahat.data.sample import Sample
from thetahat.engines import Table
from thetahat.engines.choice import runners_of
from thetahat.estimate.ascend import is_firm_inside
from thetahat.estimate.result import Result, Status
from thetahat.estimate.wording import FOUND, on_edge
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary
from thetahat.likelihood.chart import Chart, chart_for
from thetahat.likelihood.reduce import LEAST_TALLIED, LEAST_THINNED
from thetahat.likelihood.task import Task
from thetahat.likelihood.terms import Term
from thetahat.likelihood.units import Standard
from thetahat.solve.newton import Ascent
from thetahat.solve.sprint import sprint
from thetahat.solve.step import inverter

# Looking up a member of an enumeration is slow.
_MAXIMUM, _BOUNDARY = Status.MAXIMUM, Status.BOUNDARY
_AS_GIVEN = Standard()
# A closed form gains nothing from a thinned sample, so only the cost of a standardised copy limits it.
_MOST_COPIED = 50_000


class Express:
    def __init__(self, family: Family, chart: Chart) -> None:
        self._family, self._chart = family, chart
        self._solved = solved = chart.solved
        self._rivals = [limit for limit in family.limits if limit.rival]
        self._may_be_beaten = solved.spikes or solved.reports_spikes or solved.may_doubt or bool(self._rivals)
        self._most_rows = LEAST_TALLIED if family.discrete else _MOST_COPIED if solved.closed_form else LEAST_THINNED
        # Where the support moves, a closed form puts its ends on the data.
        self._sides = chart.support_sides if solved.closed_form else ()
        self._on_data = [chart.moving[i].name for i, _ in self._sides]
        support = family.support
        self._least = support.low if support.has_low else math.nextafter(support.low, math.inf)
        self._greatest = support.high if support.has_high else math.nextafter(support.high, -math.inf)
        program = chart.program((Term("standard", False, False),))
        self._evaluate = program.on_floats
        kernels = program.statistics + program.passes
        passes = 1 if solved.closed_form else 4
        self._kernels = [(runners_of(k), passes if k in program.passes else 0) for k in kernels]
        self._guess = {parameter.name: value for parameter, value in zip(chart.moving, chart.values, strict=True)}
        self._constants = chart.inputs[:2], chart.inputs[2:]
        point, box = chart.to_point.expand(*chart.values, *chart.inputs), chart.frame.expand(*chart.inputs)
        self._open = shaped_function([self._guess, *self._constants], (point, box, [k.settled for k in kernels]))
        self._close = self._closing(chart)

    def _closing(self, chart: Chart) -> Callable[..., Any]:
        """From a sprint's results to whether it is a plain peak, the values there, and the report."""
        point, size, shown = chart.variables, len(chart.variables), len(chart.free)
        value, moved, firmness, rows = map(graph.variable, ("value", "moved", "firmness", "rows"))
        jet = [graph.variable(f"jet{i}") for i in range(1 + size + size * size)]
        ascent = Ascent(point, value, jet, 0, firmness, moved)
        pressed = {i: True for i, _ in self._sides}
        plain = (abs(value) < np.inf) & is_firm_inside(
            chart.coordinates, rows, ascent, pressed, (), bool(self._family.derivatives)
        )
        if chart.solved.has_aliases:
            plain &= moved < 1
        reached = zip(self._guess.items(), chart.to_values.expand(*point, *chart.inputs), strict=True)
        values = {name: graph.where(moved > 0, there, guess) for (name, guess), there in reached}
        if chart.solved.irregularity:
            plain &= ~graph.lift(chart.solved.irregular(values))
        held = [float(i in pressed) for i in range(size)]
        inverse = inverter(size).expand(*held, *jet[1 + size :])
        report = chart.report.expand(*point, *values.values(), *held, *inverse, *chart.inputs)
        params, se = (dict(zip(chart.free, report[first:], strict=False)) for first in (0, shown))
        for name in chart.free:
            plain &= (abs(params[name]) < np.inf) & (name in self._on_data or se[name] > 0)
        cov = [report[first : first + shown] for first in range(2 * shown, len(report), shown)]
        arguments = [(value, moved, firmness, point, jet), rows, self._guess, *self._constants]
        return shaped_function(arguments, (plain, values, params, se, cov))

    def _is_beaten(self, summary: Summary, values: Params) -> bool:
        """Whether another peak, a spike or a limit law has to be looked at."""
        if self._solved.may_have_other_peaks(summary, values) or self._solved.degenerate(summary, values):
            return True
        return any(self._chart.rivals(limit, summary, values, False) for limit in self._rivals)

    def __call__(self, sample: Sample, engine: str) -> Result | None:
        """The result, if it is a plain one."""
        family, x = self._family, sample.lower
        least, greatest = extent = sample.extent
        if (rows := len(x)) >= self._most_rows or not (self._least <= least and greatest <= self._greatest):
            return None
        if family.discrete and (np.floor(x) != x).any():
            return None
        count, (centre, scale) = float(rows), (standard := Standard.of(family, least, greatest))
        z = x if standard == _AS_GIVEN else (x - centre if centre else x) * (1 / scale)
        summary = Summary(x, None, None, count, centre, scale, {}, True, 1.0, None, "numpy", extent, z)
        guess = self._solved.start(summary)
        try:
            start, box, settled = self._open(guess, standard, extent)
            table, given = Table({"x": z}, rows), [centre, scale, least, greatest, count]
            for i, (runners, passes) in enumerate(self._kernels):
                sums = runners.choose(engine, rows, passes or 1).single(table, settled[i])
                given += (sums,) if passes else sums()
            if (reached := sprint(self._evaluate, given, start, box, count, self._sides)) is None:
                return None
            plain, values, params, se, cov = self._close(reached, count, guess, standard, extent)
        except FLOAT_FAULTS:
            return None
        if not plain or (self._may_be_beaten and self._is_beaten(summary, values)):
            return None
        loglik, point = reached[0], tuple(reached[3])
        details = {"derivatives": family.derivatives} if family.derivatives else {}
        found = (family.name, _MAXIMUM, FOUND, params, se, self._chart.free, np.array(cov), loglik, len(point))
        result = Result(*found, count, point, [], {}, family, None, {"exact": count}, details)
        if names := self._on_data:
            result.status, result.edges = _BOUNDARY, dict.fromkeys(names, "support")
            result.message = on_edge([(name, params[name], "support") for name in names])
        return result


@lru_cache(maxsize=256)
def _express_for(family: Family, suited: Family) -> Express | None:
    """The short way for a family with nothing fixed, unless its maximum is seldom a plain one."""
    chart = chart_for(suited, (), (), (), (), False)
    special = chart.solved.kinks or chart.known or any(limit.rival is True for limit in family.limits)
    if special or not 0 < len(chart.moving) <= 4 or any(c.domain.whole for c in chart.coordinates):
        return None
    return Express(family, chart)


def express(task: Task) -> Result | None:
    sample, family = task.sample, task.family
    if task.fixed or task.bounds or task.start or type(sample) is not Sample or not (sample.is_plain and task.is_plain):
        return None
    way = _express_for(family, family.suited_to(sample.extent[1]) if family.discrete else family)
    return way(sample, task.engine) if way else None
