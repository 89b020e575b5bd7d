"""The values at which a density has a corner or a step, so that a quadrature can be cut there."""

import numpy as np
import scipy

from thetahat.calculus import graph
from thetahat.calculus.source import evaluator
from thetahat.engines.table import Floats
from thetahat.families.family import Family, Params


def breaks(family: Family, params: Params, grid: Floats) -> list[float]:
    """Where the traced density changes branch between the points of a rising grid. Use it with warnings silenced."""
    row = graph.column("x")
    try:
        nodes = [f for f in graph.walk([graph.number(family.logpdf(row, **params))]) if f.depends & graph.ROW]
    except graph.TraceError:
        return []
    switches = [f.args[0] for f in nodes if f.op in (graph.ABS, graph.SIGN)]
    switches += [f.args[0] - f.args[1] for f in nodes if f.op in (graph.LESS, graph.LESS_EQUAL)]
    found = []
    for switch in switches:
        at = evaluator([row], [graph.number(switch)])
        signs = np.sign(np.broadcast_to(at(grid)[0], grid.shape))
        for i in np.flatnonzero((signs[:-1] * signs[1:] <= 0) & (signs[:-1] != signs[1:])):
            low, high = grid[i : i + 2]
            root = scipy.optimize.brentq(lambda x, at=at: at(np.float64(x))[0], low, high, xtol=1e-14 * (high - low))
            found.append(root)
    return found
