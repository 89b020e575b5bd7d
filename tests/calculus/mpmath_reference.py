"""The comparison with mpmath that every test of a primitive uses."""

from functools import cache
from itertools import product

import mpmath as mp
import numpy as np

from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.primitive import lower
from thetahat.calculus.source import FloatWriter, evaluator

TOLERANCES = (1e-12, 1e-11, 1e-9, 1e-6)
"""The relative error allowed in the value and in each order of derivative."""


def on_floats(inputs, outputs):
    """The outputs as Python-float code, which raises at a division by zero or an overflow."""
    names = [symbol.static for symbol in inputs]
    writer = FloatWriter(dict(zip(inputs, names, strict=True)))
    returned = ", ".join(writer.write(lower(outputs)))
    return writer.define(f"def generated({', '.join(names)}):\n{writer.take(1)}    return ({returned},)")


def exact_partial(exact, point, counts):
    """A difference quotient with so many digits that it is the derivative. It never visits the point."""
    steps = [mp.mpf(abs(x) or 1) * mp.mpf(10) ** -25 for x in point]
    total = 0
    for ks in product(*(range(n + 1) for n in counts)):
        weight = mp.fprod(mp.binomial(n, k) * (-1) ** (n - k) for n, k in zip(counts, ks, strict=True))
        total += weight * exact(*(x + (k + 1) * h for x, k, h in zip(point, ks, steps, strict=True)))
    return total / mp.fprod(h**n for h, n in zip(steps, counts, strict=True))


def check(function, exact, points, floor=1e-17, digits=180, scales=None, slack=1):
    """Errors are relative, down to `floor`: a number, or a function of the point and the order.

    `scales(*point)` gives a natural step in each argument. In those units, a derivative that is under
    a thousandth of the steepest slope, as one that passes through 0 is, is judged at that size.
    """
    points = [tuple(map(float, np.atleast_1d(point))) for point in points]
    inputs = [graph.variable(f"x{i}") for i in range(len(points[0]))]
    derivatives = partials(function(*inputs), inputs, 3)
    columns = np.array(points).T
    together = evaluator(inputs, list(derivatives.values()))(*columns)
    alone = on_floats(inputs, list(derivatives.values()))
    plain = function(*columns)
    exact = cache(exact)
    wrong = []
    for row, point in enumerate(points):
        for index, column, single in zip(derivatives, together, alone(*point), strict=True):
            counts = [index.count(i) for i in range(len(inputs))]
            with mp.workdps(digits):
                truth = float(exact_partial(exact, point, counts))
            found = [np.broadcast_to(column, len(points))[row], single]
            if not index:
                found += [plain[row], function(*point)]
            least = floor(*point, *counts) if callable(floor) else floor
            if scales and index:
                steps = np.array(scales(*point))
                units = np.eye(len(point), dtype=int).tolist()
                with mp.workdps(digits):
                    slopes = [abs(float(exact_partial(exact, point, unit))) for unit in units]
                least = max(least, 1e-3 * max(slopes * steps) / np.prod(steps**counts))
            allowed = slack * TOLERANCES[len(index)] * max(abs(truth), least, 1e-290)
            if not np.all(np.abs(np.array(found) - truth) <= allowed):
                wrong.append(f"{point} order {counts}: {np.array(found).tolist()}, not {truth}")
    assert not wrong, "\n".join(wrong)
