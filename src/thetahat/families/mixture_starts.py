"""Starts for a mixture: many ways to split the data, improved together by the EM algorithm.

Each split is one group of a batch, so a round of EM costs a few array operations for all of them.
A component's own `start`, on rows weighted by their membership, stands in for the M step.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, islice
from typing import Any

import numpy as np

from thetahat.calculus.graph import Expr
from thetahat.calculus.lanes import Lane, where
from thetahat.engines.table import Floats
from thetahat.families.family import Family, Params
from thetahat.families.mixture_law import Blend, numbered
from thetahat.families.summary import Summary
from thetahat.families.wrapped import condensed, guess, traced_ends, viewed, wide_logpdf, wide_logtail

_MOST_POINTS = 240
_SHARES = (0.5, 0.3, 0.7, 0.15, 0.85, 0.05, 0.95)


@cache
def _ends_abruptly(component: Family) -> bool:
    """Whether an end of the support moves with the parameters, and may lie on a value."""
    ends = traced_ends(component)
    return (type(ends.low) is Expr and ends.has_low) or (type(ends.high) is Expr and ends.has_high)


def _maximise(law: Blend, data: Summary, members: Floats) -> tuple[list[Lane], list[Params]]:
    """Weights and components for rows that belong to each component in these shares."""
    weights, parts, unended = [], [], data.unended
    for i, ((component, known), share) in enumerate(zip(law.parts(data.known), members, strict=True), 1):
        x, rows = data.x, (share + 1e-200) * (1.0 if data.weights is None else data.weights)
        if not (inside := component.support.holds(x)).all() and inside.any():
            x, rows = np.where(inside, x, x[inside][0]), rows * inside
        if _ends_abruptly(component):
            # Its ends would cover every row, however little of it is theirs.
            x = np.where(share > 0.05, x, data.by_row(data.replaced(x, rows).mean()))
        seen = viewed(data, x, known, rows)
        seen.ended = 1.0 if unended is None else np.maximum(seen.replaced(1.0 - unended).mean(), 0.01)
        parts.append(guess(component, seen))
        weights.append(data.known.get(f"weight_{i}", seen.count / data.count))
    total = sum(weights)
    return [weight / total for weight in weights], parts


def _expect(law: Blend, data: Summary, weights: list[Lane], parts: list[Params]) -> tuple[Floats, Floats]:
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


def _improved(law: Blend, data: Summary, members: Floats, rounds: int) -> tuple[Params, Lane, Floats]:
    """The best parameters met in some rounds of EM, their mean log-likelihood, and that of each row."""
    best: Params = {}
    highest, rows = -np.inf, np.zeros(len(data.x))
    # A component with only one value to itself gets its spread from a blurred split.
    blurred = 0.97 * members + 0.03 / len(members)
    for turn in range(rounds):
        weights, parts = _maximise(law, data, members)
        logs, members = _expect(law, data, weights, parts)
        height, params = data.replaced(logs).mean(), numbered(weights, parts)
        better = height > highest
        best = {name: where(better, value, best.get(name, value)) for name, value in params.items()}
        highest, rows = where(better, height, highest), np.where(data.by_row(better), logs, rows)
        if not turn:
            members = np.where(data.by_row(np.isfinite(height)), members, blurred)
    return best, highest, rows


def even_start(law: Blend, data: Summary) -> Params:
    """From a split into equal shares by size."""
    count = len(law.components)
    if data.offsets is None:
        data = condensed(data, _MOST_POINTS)
    label = sum(data.x > data.by_row(data.quantile(i / count)) for i in range(1, count))
    return _improved(law, data, np.equal(label, np.arange(count)[:, None]).astype(float), 3)[0]


def _cuts(data: Summary, count: int) -> list[int]:
    """Places at which to cut the ordered values: the widest gaps, and fixed shares of the weight."""
    assert data.weights is not None
    x, below = data.x, data.weights.cumsum() / data.count
    gaps = np.diff(x)
    # A gap in the body of the data means more than the same gap in a tail.
    measures = [gaps * below[:-1] * (1 - below[:-1]), gaps] + ([np.diff(np.log(x))] if x[0] > 0 else [])
    widest = np.array([np.argsort(-measure, kind="stable")[:count] + 1 for measure in measures]).T.ravel()
    shares = np.searchsorted(below, _SHARES) + 1
    cuts = (*widest[: len(measures) * (count - 1)], *shares, *widest)
    return list(dict.fromkeys(int(cut) for cut in cuts if 0 < cut < len(x)))


def _splits(law: Blend, data: Summary) -> Floats:
    """A label for each value under each split: runs side by side, or one run inside another."""
    count, size, rng = len(law.components), len(data.x), np.random.default_rng(0)
    alike = len(set(law.components)) == 1 and not data.known
    cuts, most = _cuts(data, count), min(24 * (count - 1), 96)
    found: dict[bytes, Any] = {}
    for extra in (0, 1):
        choices = list(islice(combinations(cuts, count - 1 + extra), 5000))
        if len(choices) > most:
            choices = choices[:2] + [choices[i] for i in rng.choice(len(choices), most - 2, replace=False)]
        for chosen in choices:
            labels = np.arange(count)
            if extra:
                outer = rng.integers(count - 1)
                labels = np.insert(labels, rng.integers(outer + 2, count + 1), outer)
            split = labels[np.searchsorted(sorted(chosen), np.arange(size), side="right")]
            order = rng.permutation(count)
            for named in [split] if alike else [order[split], order[::-1][split]]:
                found[named.tobytes()] = named
    return np.array(list(found.values()))


def promising_starts(law: Blend, data: Summary) -> Iterator[Params]:
    """Starts that differ in the law they describe, the most likely first."""
    data = condensed(data, _MOST_POINTS)
    assert data.weights is not None
    if not len(splits := _splits(law, data)):
        return
    count, size = splits.shape
    batch = Summary(
        np.tile(data.x, count),
        np.tile(data.weights, count),
        np.arange(count + 1) * size,
        np.full(count, data.count),
        known=data.known,
        complete=data.complete,
    )
    if (unended := data.unended) is not None:
        batch = replace(batch, unended=np.tile(unended, count))
    members = 1.0 * (splits.ravel() == np.arange(len(law.components))[:, None])
    params, heights, rows = _improved(law, batch, members, 8)
    rows, weights = np.reshape(rows, (count, size)), data.weights * min(1, 1000 / data.count)
    taken: list[int] = []
    for i in np.argsort(-heights, kind="stable"):
        if np.isfinite(heights[i]) and np.all(np.square(rows[taken] - rows[i]) @ weights > 0.5):
            taken.append(i)
            yield {name: np.broadcast_to(value, count)[i] for name, value in params.items()}
