"""The log normalising constant of a traced density, with exact derivatives from a single integration.

Its derivatives are cumulants of the log density's own: the slope is the mean score, and so on.
That holds while the support stays put and the density has no corner that moves. Where two branches
join smoothly, it holds up to the second derivatives.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus.derive import partials
from thetahat.calculus.graph import TraceError
from thetahat.calculus.primitive import Opaque, Order
from thetahat.calculus.source import evaluator
from thetahat.engines.table import Floats, Indices
from thetahat.families.custom.numerical_law import NumericalLaw
from thetahat.families.custom.written import Written

Index = tuple[int, ...]
"""The parameters in which a derivative is taken, rising and with repeats."""


def _cumulant(index: Index, slopes: dict[Index, Any], shares: Floats) -> float:
    def centred(i: int) -> Any:
        return slopes[i,] - np.sum(shares * slopes[i,])

    terms = slopes[index]
    if len(index) == 2:
        terms = terms + centred(index[0]) * centred(index[1])
    elif len(index) == 3:
        i, j, k = index
        terms = terms + centred(i) * (slopes[j, k] + centred(j) * centred(k))
        terms = terms + centred(j) * slopes[i, k] + centred(k) * slopes[i, j]
    return float(np.sum(shares * terms))


def exact_normaliser(density: Written, each_law: Callable[..., Any], differenced: Callable[..., Any]) -> Opaque:
    """`each_law(compute, x, *parameters)` maps `compute` over laws. `differenced` serves for higher derivatives."""
    expr, symbols, most_exact = density.expr, density.symbols, 3 if density.is_smooth else 2
    assert expr is not None

    @cache
    def slopes_up_to(degree: int) -> tuple[list[Index], Callable[..., Any]]:
        if degree > 3:
            raise TraceError("a normalising constant has only three derivatives")
        found = partials(expr if degree <= most_exact else differenced(*symbols[1:]), symbols[1:], degree)
        return list(found), evaluator(symbols, list(found.values()))

    def log_total(orders: Sequence[Order], *values: Any) -> Any:
        wanted = [tuple(i for i, count in enumerate(order) for _ in range(count)) for order in orders]
        indices, evaluate = slopes_up_to(degree := max(map(len, wanted)))
        if degree > most_exact:
            found = evaluate(0.0, *values)
            return [found[indices.index(index)] for index in wanted]

        def compute(law: NumericalLaw, places: Indices) -> Any:
            total, nodes, shares = law.quadrature()
            slopes = dict(zip(indices, evaluate(nodes, *law.values), strict=True))
            return np.array([_cumulant(index, slopes, shares) if index else total for index in wanted])[places]

        places = np.arange(len(wanted)).reshape(-1, *[1] * np.broadcast(*values, 0).ndim)
        return each_law(compute, places, *values)

    return Opaque(log_total, [None] * (len(symbols) - 1))
