"""The short way to a small regression of a family with one parameter, such as a logistic or a Poisson one.

At a few hundred rows, building a surface takes as long as climbing it. So the same basis, row formula,
steps and checks are here joined end to end. Whatever does not end plainly is left to the general way.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from thetahat.calculus.source import FLOAT_FAULTS
from thetahat.engines.matrix import MOST_UNTILED, is_sparse
from thetahat.engines.rowwise import RowProgram
from thetahat.engines.table import Floats
from thetahat.estimate.ascend import is_firm_inside
from thetahat.estimate.result import Result, Status
from thetahat.estimate.wording import FOUND
from thetahat.families.domains import real
from thetahat.families.family import Family
from thetahat.likelihood import reduce
from thetahat.likelihood.chart import Constants
from thetahat.likelihood.coordinates import coordinate_for
from thetahat.likelihood.regression.basis import basis_for
from thetahat.likelihood.regression.links import Link
from thetahat.likelihood.regression.objective import PASSES
from thetahat.likelihood.regression.rows import RowChart, row_chart_for
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.terms import Term
from thetahat.likelihood.units import Standard
from thetahat.solve.newton import Ascent, Stop
from thetahat.solve.sprint import sprint
from thetahat.solve.step import MOST_UNROLLED, inverter

_AS_GIVEN = Standard()
_COORDINATE = coordinate_for("coefficient", real)


@lru_cache(maxsize=256)
def _program_for(family: Family, link: Link) -> RowProgram | None:
    """The row formula of a family whose regression has one smooth peak, in the data's own units."""
    is_special = family.shifts or family.scales or family.spikes or family.kinks or family.irregularity
    if len(family.names) > 1 or is_special or family.limits or family.may_doubt:
        return None
    chart = row_chart_for(family, ((family.leading, link),), (), (), ())
    return None if chart.has_walls else chart.program(RowChart.walled, Term("exact", False, False))


def _jet_of(program: RowProgram, task: RegressionTask, lines: Floats) -> Callable[..., list[float]]:
    """The objective, for a design that has a line for each coordinate."""
    rows, offset = len(task.sample), task.predictors[0].offset
    constants = [*Constants(_AS_GIVEN, task.sample.extent, {}, {}).flat(), 0.0]
    columns = program.settler(constants, task.engine, rows)(rows, {"x": task.sample.lower})
    run, shared = program.each.runners.choose(task.engine, rows, PASSES), program.each.shared.single(*constants)

    def jet(*point: float) -> list[float]:
        eta = np.array(point).dot(lines)
        columns["eta0"] = eta if offset is None else eta + offset
        values, slopes, bends = run(rows, [columns[name] for name in program.each.names], shared)
        hessian = (lines * bends).dot(lines.T)
        return [float(np.add.reduce(values)), *lines.dot(slopes).tolist(), *hessian.ravel().tolist()]

    return jet


def express(task: RegressionTask) -> Result | None:
    """The result, if it is a plain one. Its point is in the coordinates of `task.surface()`."""
    family, sample, lead = task.family, task.sample, task.predictors[0]
    rows, size = (matrix := lead.design.matrix).shape
    has_options = task.fixed or task.bounds or task.start or task.penalty or task.prior or task.whole
    if has_options or not sample.is_plain or is_sparse(matrix) or rows > MOST_UNTILED or not 0 < size <= MOST_UNROLLED:
        return None
    program = _program_for(family.suited_to(sample.extent[1]) if family.discrete else family, lead.link)
    if program is None:
        return None
    basis = basis_for(matrix, (), (), False)
    if basis.dependent:
        return None
    start = [0.0] * size
    if (j := basis.intercept) is not None:
        guess = family.start(reduce.summarise(family, sample, _AS_GIVEN, {}))[lead.parameter]
        level = lead.link.position(np.float64(guess)) - (0.0 if lead.offset is None else lead.offset.mean())
        start[j] = float(level / (matrix[0, j] * basis.transform[j, j]))
    objective, reached = _jet_of(program, task, basis.transform.T.dot(matrix.T)), None
    with suppress(*FLOAT_FAULTS):
        reached = sprint(objective, (), start, [-np.inf] * size + [np.inf] * size, rows)
    if reached is None:
        return None
    loglik, moved, firmness, point, jet = reached
    if not is_firm_inside([_COORDINATE] * size, rows, Ascent(point, loglik, jet, Stop.CONVERGED, firmness, moved)):
        return None
    inverse = np.array(inverter(size).single(*[False] * size, *jet[1 + size :])).reshape(size, size)
    cov = basis.transform.dot(inverse).dot(basis.transform.T)
    variances = cov.diagonal().tolist()
    if not all(1e-280 < variance < 1e280 for variance in variances):
        return None
    names = tuple(lead.names)
    params = dict(zip(names, basis.transform.dot(point).tolist(), strict=True))
    se = {name: variance**0.5 for name, variance in zip(names, variances, strict=True)}
    result = Result(family.name, Status.MAXIMUM, FOUND, params, se, names, (cov + cov.T) / 2, loglik, size)
    result.n, result.point, result.family = float(rows), tuple(point), family
    result.counts, result.details = {"exact": float(rows)}, {"links": {lead.parameter: lead.link.name}}
    return result
