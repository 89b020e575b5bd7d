"""The logarithm of a sum of terms, and its derivatives, for tails that are sums or quadratures."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from thetahat.calculus.graph import Value
from thetahat.calculus.primitive import Opaque, Order
from thetahat.calculus.special.pieces import differentiated

# Tables are built this many entries at a time.
_ENTRIES = 1 << 16


def orders_up_to(orders: Sequence[Order]) -> tuple[Order, ...]:
    """Every order that is nowhere above one of these, beginning with the value itself."""
    return tuple(sorted({lesser for order in orders for lesser in product(*(range(n + 1) for n in order))}))


def _cross_terms(order: Order, logs: Mapping[Order, Any], ratios: Mapping[Order, Any]) -> Any:
    """What a derivative of f, divided by f, has beyond that derivative of `log f` (Leibniz's rule)."""
    axis = next(i for i, n in enumerate(order) if n)
    total = 0.0
    for part in orders_up_to([order]):
        if part[axis] and part != order:
            ways = math.prod(map(math.comb, order, part)) * part[axis] / order[axis]
            total = total + ways * logs[part] * ratios[tuple(n - k for n, k in zip(order, part, strict=True))]
    return total


def log_derivatives(ratios: Mapping[Order, Any]) -> dict[Order, Any]:
    """The derivatives of `log f`, from those of f divided by f: cumulants from moments."""
    logs: dict[Order, Any] = {}
    for order in sorted(filter(any, ratios)):
        logs[order] = ratios[order] - _cross_terms(order, logs, ratios)
    return logs


@np.errstate(divide="ignore")
def _running_sums(orders: tuple[Order, ...], terms: Sequence[Any], read: Any) -> dict[Order, Any]:
    """From the derivatives of each log term, those of the log of their running sum, at `read`."""
    logs, term = dict(zip(orders, terms, strict=True)), terms[0]
    total = np.logaddexp.accumulate(term, axis=1)[read]

    def share(factor: Any) -> Any:
        """Of the positive factors alone, the others having the logarithm -inf."""
        return np.exp(np.logaddexp.accumulate(term + np.log(np.maximum(factor, 0.0)), axis=1)[read] - total)

    ratios: dict[Order, Any] = {}
    for order in orders[1:]:
        ratios[order] = logs[order] + _cross_terms(order, logs, ratios)
    return {orders[0]: total} | log_derivatives({order: share(r) - share(-r) for order, r in ratios.items()})


@cache
def log_partial_sum(log_term: Callable[..., Value], constants: int, parameters: int) -> Opaque:
    """The primitive `log(sum(exp(log_term(k, *args)) for k in 0, ..., last))` of `(last, *args)`.

    The arguments are some constants and then the parameters, in which it has derivatives. Rows
    with the same arguments share one table, as long as their largest `last`.
    """
    terms = differentiated(log_term)

    def partial_sum(orders: Sequence[Order], last: Value, *args: Value) -> Sequence[Value]:
        shape, needed = np.broadcast(last, *args).shape, orders_up_to(orders)
        last = np.broadcast_to(np.maximum(np.nan_to_num(last), 0), shape).ravel().astype(np.intp)
        laws = np.stack(np.broadcast_arrays(*args), axis=-1).reshape(-1, len(args))
        laws, law_of = (laws[:1], 0) if (laws == laws[:1]).all() else np.unique(laws, axis=0, return_inverse=True)
        law_of = np.broadcast_to(np.reshape(law_of, np.broadcast(*args).shape if np.ndim(law_of) else ()), shape)
        law_of, results = law_of.ravel(), np.empty((len(orders), len(last)))
        step = max(_ENTRIES // (last.max(initial=0) + 1), 1)
        for first in range(0, len(laws), step):
            rows = np.flatnonzero((law_of >= first) & (law_of < first + step))
            block = laws[first : first + step].T[:, :, None]
            k = np.arange(last[rows].max(initial=0) + 1.0) + 0 * block[0]
            table = terms(tuple((0,) * (1 + constants) + order for order in needed), k, *block)
            sums = _running_sums(needed, table, (law_of[rows] - first, last[rows]))
            results[:, rows] = [sums[order] for order in orders]
        return list(results.reshape(len(orders), *shape))

    return Opaque(partial_sum, [lambda *_: 0.0] * (1 + constants) + [None] * parameters)
