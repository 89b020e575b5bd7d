"""Logs of integrals of a traced density, with exact derivatives from a single integration.

Their derivatives are cumulants of the log density's own: the slope is the mean score, and so on.
That holds while the support stays put and the density has no corner that moves. Where two branches
join smoothly, it holds up to the second derivatives.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from thetahat.calculus.derive import partials
from thetahat.calculus.graph import Expr, TraceError
from thetahat.calculus.primitive import Opaque, Order
from thetahat.calculus.source import evaluator
from thetahat.engines.table import Floats
from thetahat.families.custom.numerical_law import NumericalLaw
from thetahat.families.custom.written import Written

Index = tuple[int, ...]
"""The parameters in which a derivative is taken, rising and with repeats."""

Slopes = Callable[..., dict[Index, Any]]
"""From x and the parameters to the derivatives of a function of them."""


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


def _from_one_integration(
    density: Written,
    each_law: Callable[..., Any],
    compute: Callable[[NumericalLaw, Floats, list[Index], Slopes], Any],
    differenced: Expr,
    most_exact: int,
) -> Callable[..., Any]:
    """The body of an opaque function of x and the parameters. `differenced` is that function, for higher orders."""
    expr, symbols = density.expr, density.symbols
    assert expr is not None

    @cache
    def slopes_up_to(degree: int) -> Slopes:
        if degree > 3:
            raise TraceError("an integral of a density has only three derivatives")
        found = partials(expr if degree <= most_exact else differenced, symbols[1:], degree)
        evaluate = evaluator(symbols, list(found.values()))
        return lambda *args: dict(zip(found, evaluate(*args), strict=True))

    def body(orders: Sequence[Order], x: Any, *values: Any) -> Any:
        wanted = [tuple(i for i, count in enumerate(order) for _ in range(count)) for order in orders]
        slopes = slopes_up_to(degree := max(map(len, wanted)))
        if degree > most_exact:
            return list(map(slopes(x, *values).get, wanted))
        return each_law(lambda law, x: compute(law, x, wanted, slopes), x, *values, lines=(len(wanted),))

    return body


def _log_total(law: NumericalLaw, _: Floats, wanted: list[Index], slopes_at: Slopes) -> Floats:
    total, nodes, shares = law.quadrature()
    slopes = slopes_at(nodes, *law.values)
    return np.array([[_cumulant(index, slopes, shares) if index else total] for index in wanted])


def exact_normaliser(density: Written, each_law: Callable[..., Any], differenced: Callable[..., Any]) -> Opaque:
    """The log of the total mass. `each_law(compute, x, *parameters)` maps `compute` over laws."""
    parameters = density.symbols[1:]
    body = _from_one_integration(density, each_law, _log_total, differenced(*parameters), 3 if density.is_smooth else 2)
    return Opaque(lambda orders, *values: body(orders, 0.0, *values), [None] * len(parameters))


def _log_odds(law: NumericalLaw, x: Floats, wanted: list[Index], slopes_at: Slopes) -> Any:
    if not (indices := sorted({part for index in wanted for part in (index, index[:1], index[1:]) if part})):
        return law.log_odds(x)

    def terms(nodes: Floats) -> Floats:
        slopes = slopes_at(nodes, *law.values)
        raw = (slopes[i] + slopes[i[:1]] * slopes[i[1:]] if len(i) == 2 else slopes[i] for i in indices)
        return np.array(np.broadcast_arrays(nodes, *raw)[1:])

    def cumulant(index: Index, means: Floats) -> Any:
        mean = dict(zip(indices, means, strict=True))
        return mean[index] - mean[index[:1]] * mean[index[1:]] if len(index) == 2 else mean[index]

    odds, below, above = law.means_either_side(x, terms)
    return [cumulant(index, below) - cumulant(index, above) if index else odds for index in wanted]


def exact_log_odds(
    density: Written, each_law: Callable[..., Any], differenced: Callable[..., Any], slope_in_x: Callable[..., Any]
) -> Opaque:
    """The log odds of lying at or below x, which gives both tails."""
    body = _from_one_integration(density, each_law, _log_odds, differenced(*density.symbols), 2)
    return Opaque(body, [slope_in_x, *[None] * (len(density.symbols) - 1)])
