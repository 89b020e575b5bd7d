"""The EM algorithm for a mixture, on a batch of tries at once.

Each try is one group of a batch, so a round costs a few array operations for all of them.
A component's own `start`, on rows weighted by their membership, stands in for the M step.
"""

from functools import cache

import numpy as np

from thetahat.calculus.graph import Expr
from thetahat.calculus.lanes import Lane, where
from thetahat.engines.table import Floats
from thetahat.families.family import Family, Params
from thetahat.families.mixture_law import Blend, numbered
from thetahat.families.summary import Summary
from thetahat.families.wrapped import guess, traced_ends, viewed, wide_logpdf, wide_logtail


def tiled(data: Summary, count: int) -> Summary:
    """A batch of copies of one condensed sample."""
    assert data.weights is not None
    return Summary(
        np.tile(data.x, count),
        np.tile(data.weights, count),
        np.arange(count + 1) * len(data.x),
        np.full(count, data.count),
        known=data.known,
        complete=data.complete,
        unended=None if data.unended is None else np.tile(data.unended, count),
    )


@cache
def ends_abruptly(component: Family) -> bool:
    """Whether an end of the support moves with the parameters, and may lie on a value."""
    ends = traced_ends(component)
    return (type(ends.low) is Expr and ends.has_low) or (type(ends.high) is Expr and ends.has_high)


def maximise(law: Blend, data: Summary, members: Floats) -> tuple[list[Lane], list[Params]]:
    """Weights and components for rows that belong to each component in these shares."""
    counts, parts, unended = {}, [], data.unended
    for i, ((component, known), share) in enumerate(zip(law.parts(data.known), members, strict=True), 1):
        x, rows = data.x, (share + 1e-200) * (1.0 if data.weights is None else data.weights)
        if not (inside := component.support.holds(x)).all() and inside.any():
            x, rows = np.where(inside, x, x[inside][0]), rows * inside
        if (abrupt := ends_abruptly(component)) or not (component.closed_form or component.discrete):
            # An end would cover every row, and a steep tail overflow on one, however little of it is theirs.
            x = np.where(share > (0.05 if abrupt else 1e-100), x, data.by_row(data.replaced(x, rows).mean()))
        seen = viewed(data, x, known, rows)
        seen.ended = 1.0 if unended is None else np.maximum(seen.replaced(1.0 - unended).mean(), 0.01)
        parts.append(guess(component, seen))
        counts[f"weight_{i}"] = seen.count
    left = 1 - sum(data.known.get(name, 0.0) for name in counts)
    free = sum(count for name, count in counts.items() if name not in data.known)
    return [data.known[name] if name in data.known else left * count / free for name, count in counts.items()], parts


def expect(law: Blend, data: Summary, weights: list[Lane], parts: list[Params]) -> tuple[Floats, Floats]:
    """Each row's log-likelihood, and its share in each component."""
    logs, unended = np.empty((len(parts), len(data.x))), data.unended
    for log, component, weight, own in zip(logs, law.components, weights, parts, strict=True):
        by_row = {name: data.by_row(value) for name, value in own.items()}
        log[:] = wide_logpdf(component, law.support, data.x, by_row)
        if unended is not None:
            log[unended] = wide_logtail(component, law.support, data.x, by_row, True)[unended]
        log += data.by_row(np.log(weight))
    top = logs.max(axis=0)
    members = np.exp(logs - top)
    total = members.sum(axis=0)
    return top + np.log(total), members / total


def improved(law: Blend, data: Summary, members: Floats, rounds: int) -> tuple[Params, Lane, Floats]:
    """The best parameters met in some rounds of EM, their mean log-likelihood, and that of each row."""
    best: Params = {}
    highest, rows = -np.inf, np.zeros(len(data.x))
    # A component with only one value to itself gets its spread from a blurred split.
    blurred = 0.97 * members + 0.03 / len(members)
    for turn in range(rounds):
        weights, parts = maximise(law, data, members)
        logs, members = expect(law, data, weights, parts)
        height, params = data.replaced(logs).mean(), numbered(weights, parts)
        better = height > highest
        best = {name: where(better, value, best.get(name, value)) for name, value in params.items()}
        highest, rows = where(better, height, highest), np.where(data.by_row(better), logs, rows)
        if not turn:
            members = np.where(data.by_row(np.isfinite(height)), members, blurred)
    return best, highest, rows
