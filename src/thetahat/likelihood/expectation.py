"""Expectations under a family, as weighted sums over a stand-in sample.

Its rows are everything that could be observed, at the nodes of a quadrature rule where that is a
continuum, and its weights are their expected counts. So whatever can be summed over data can be
averaged over a law by the same code, censoring and truncation included.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats, Indices
from thetahat.errors import ConvergenceError, DataError
from thetahat.families.family import Family, Params
from thetahat.likelihood.breaks import breaks
from thetahat.likelihood.model import Model
from thetahat.likelihood.scheme import Scheme, planned_scheme
from thetahat.likelihood.surface import Point
from thetahat.likelihood.windows import Window

MOST_ROWS = 30_000_000
_CHUNK = 100_000
_ACCURACY = 1e-9
# Short of full accuracy, a result is still used if it is this good; otherwise the integral diverges.
_TOLERABLE = 1e-4
_MOST_HALVINGS = 7
# After this many halvings, the range is cut into pieces as well.
_PLAIN_HALVINGS, _PIECES = 2, 12
# Whole numbers are listed one by one up to this many. Past that, a part fades in over `_FADE` of its nodes.
_LISTED, _FADE = 20_000, 16


class Designs(NamedTuple):
    """Each distinct way of being observed: a row that has it, its two cutoffs, and its expected count."""

    rows: Indices
    left: Floats
    right: Floats
    counts: Floats


def _require_room(rows: float) -> None:
    if rows > MOST_ROWS:
        raise DataError(
            f"An expectation over so many different censoring times and windows needs over {MOST_ROWS:,} "
            "terms. Use the observed information or the bootstrap."
        )


def _designs(scheme: Scheme) -> Designs:
    weights = scheme.weights if scheme.by_row else np.array([scheme.weights.sum()])
    sides = scheme.left, scheme.right
    if scheme.by_row and all(side.certain.all() for side in sides):
        left, right = (side.times[side.first] for side in sides)
        return Designs(np.arange(len(weights)), left, right, weights)
    _require_room(len(weights) * len(scheme.left.times) * len(scheme.right.times))
    left, right = (side.chances(scheme.by_row) for side in sides)
    chances = left[:, :, None] * right[:, None, :]
    rows, i, j = np.nonzero(chances > 1e-17)
    below = scheme.left.times[i]
    return Designs(rows, below, np.maximum(below, scheme.right.times[j]), weights[rows] * chances[rows, i, j])


def _tanh_sinh(halvings: int) -> tuple[Floats, Floats, Floats]:
    """The log nodes, their log complements and the weights of a rule on (0, 1) (Takahasi and Mori 1974)."""
    step = 0.25 / 2**halvings
    t = np.arange(-3.75, 3.75 + step / 2, step)
    logp, logq = -np.logaddexp(0, -np.pi * np.sinh(t)), -np.logaddexp(0, np.pi * np.sinh(t))
    return logp, logq, step * np.pi * np.cosh(t) * np.exp(logp + logq)


def _whole_nodes(inside: Window) -> tuple[Floats, Floats]:
    """For each design, whole numbers that span all but 1e-19 of the probability, and how many each stands for.

    A long sum is cut into smoothly overlapping parts by the distance from its ends, and part j takes
    every 2**j-th term. The trapezoid rule converges exponentially for such smooth bumps.
    """
    first, last = inside.quantile(-45.0, -np.exp(-45.0)), inside.quantile(-np.exp(-45.0), -45.0)
    last = np.minimum(last, 1e300)
    span = np.nanmax(np.where(inside.log_mass > -np.inf, last - first, 0.0), initial=0.0)
    if span < _LISTED:
        values = first + np.arange(span + 1)
        return values, 1.0 * (values <= last)
    strides, steps = 2.0 ** np.arange(np.log2(span / _FADE))[:, None], np.arange(36.0 * _FADE)
    first, last = np.asarray(first)[..., None], np.asarray(last)[..., None]
    rising, falling = (np.ceil(first / strides) + steps) * strides, (np.floor(last / strides) - steps) * strides
    values = np.concatenate((rising, np.where(falling > rising[..., -1:], falling, np.nan)), axis=-1)

    def beyond(stride: Floats) -> Any:
        above, below = (scipy.special.ndtr(gap / (stride * _FADE) - 9) for gap in (values - first, last - values))
        return np.where(stride > 1, above * below, 1.0)

    counts = np.where((values >= first) & (values <= last), strides * (beyond(strides) - beyond(2 * strides)), 0.0)
    return np.where(counts > 0, values, first).reshape(len(values), -1), counts.reshape(len(values), -1)


def _landmarks(family: Family, params: Params) -> Floats:
    logp, logq, _ = _tanh_sinh(1)
    values = np.unique(family.quantile(logp, logq, **params))
    return np.asarray(values[np.isfinite(values)])


def _outcomes(
    family: Family, params: Params, scheme: Scheme, designs: Designs, halvings: int
) -> Iterator[tuple[Any, Any, Any]]:
    """Lower ends, upper ends and probabilities, with a line for each design."""
    rows = designs.rows[:, None]
    params = {name: value[rows] if np.ndim(value) else np.float64(value) for name, value in params.items()}
    low, high = scheme.low[rows], scheme.high[rows]
    log_seen = Window(family, params, low, high).log_mass

    def chance(lower: Any, upper: Any) -> Any:
        return np.exp(Window(family, params, lower, upper).log_mass - log_seen)

    if scheme.edges is not None:
        lower, upper = np.maximum(scheme.edges[:-1], low), np.minimum(scheme.edges[1:], high)
        yield lower, upper, chance(lower, upper)
        return
    left, right = np.clip(designs.left[:, None], low, high), np.clip(designs.right[:, None], low, high)
    if scheme.is_censored:
        yield low, left, chance(low, left)
        yield right, high, chance(right, high)
    if family.discrete:
        values, counts = _whole_nodes(Window(family, params, left, right))
        counts = counts * (values > left) * (values <= right)
        yield values, values, np.where(counts > 0, counts * np.exp(family.logpdf(values, **params) - log_seen), 0.0)
        return
    cuts = [left, *([np.clip(params[family.kinks], left, right)] if family.kinks in params else []), right]
    if is_cut := halvings > _PLAIN_HALVINGS:
        # Between two humps the quantile all but jumps, which no rule can follow unless a piece ends there.
        whole, outer = Window(family, params, left, right), np.log([0.002, 0.998])
        even = np.linspace(whole.quantile(*outer), whole.quantile(*outer[::-1]), _PIECES)
        if not scheme.by_row:
            cuts += [np.clip(value, left, right) for value in breaks(family, params, _landmarks(family, params))]
        cuts, halvings = list(np.sort(np.broadcast_arrays(*cuts, *even), axis=0)), halvings - _PLAIN_HALVINGS
    logp, logq, weights = _tanh_sinh(halvings)
    for lower, upper in pairwise(cuts):
        inside = Window(family, params, lower, upper)
        # A quantile may take a long search. Nodes spread over the values need none, and do if they find all the mass.
        if is_cut:
            values = lower + (upper - lower) * np.exp(logp)
            shares = weights * (upper - lower) * np.exp(family.logpdf(values, **params) - inside.log_mass)
        if not (is_cut and (abs(shares.sum(-1) - 1) < 1e-6).all()):
            values, shares = inside.quantile(logp, logq), weights
        yield values, values, shares * np.exp(inside.log_mass - log_seen)


def _parts(
    family: Family, params: Params, scheme: Scheme, halvings: int
) -> Iterator[tuple[Indices, Floats, Floats, Floats]]:
    """The stand-in sample of a law, in parts of bounded size. Each halving doubles the nodes."""
    designs, done, size = _designs(scheme), 0, 16
    while done < len(designs.rows):
        part = Designs._make(column[done : done + size] for column in designs)
        with np.errstate(all="ignore"):
            outcomes = [np.broadcast_arrays(*o) for o in _outcomes(family, params, scheme, part, halvings)]
        lower, upper, chances = (np.concatenate(columns, axis=1) for columns in zip(*outcomes, strict=True))
        _require_room(len(designs.rows) * chances.shape[1])
        kept = np.nonzero(chances > 1e-300)
        lines = kept[0]
        yield part.rows[lines], lower[kept], upper[kept], part.counts[lines] * chances[kept]
        done, size = done + size, max(_CHUNK // chances.shape[1], 1)


def stand_in(family: Family, params: Params, scheme: Scheme, halvings: int = 1) -> Sample:
    """The stand-in sample in one piece, less the rows whose weight is below rounding error."""
    parts = list(_parts(family, params, scheme, halvings))
    rows, lower, upper, weights = map(np.concatenate, zip(*parts, strict=True))
    kept = weights > 1e-16 * weights.sum()
    return scheme.rows_like(rows[kept], lower[kept], upper[kept], weights[kept])


def expected(
    total: Callable[[Sample], tuple[Any, Any]], family: Family, params: Params, scheme: Scheme | None = None
) -> Floats:
    """The expectation of a sum over rows, with the nodes doubled until it has settled to about 1e-9.

    `total` takes a sample and returns its weighted sums, and for each a size to judge its error by.
    """
    scheme, last, error = scheme or planned_scheme(family), np.nan, np.inf
    for halvings in range(_MOST_HALVINGS + 1):
        with np.errstate(all="ignore"):
            sums, sizes = np.sum(
                [total(scheme.rows_like(*part)) for part in _parts(family, params, scheme, halvings)], axis=0
            )
            error = np.max(np.where(sums == last, 0.0, abs(sums - last) / sizes), initial=0.0)
        if family.discrete or scheme.edges is not None:
            error = 0.0
        if error < _ACCURACY or not np.isfinite(sums).all():
            break
        last = sums
    if not (error < _TOLERABLE and np.isfinite(sums).all()):
        raise ConvergenceError(f"An expectation under {family.name} is not finite at these parameters.")
    return np.asarray(sums)


def mean_of(function: Callable[[Floats], Any], family: Family, params: Params) -> Floats:
    """The mean of a function of one value. Its result may have leading axes, with the values last.

    >>> from thetahat.families.registry import as_family
    >>> round(float(mean_of(np.square, as_family("exponential"), {"rate": 0.5})), 9)
    8.0
    """

    def total(sample: Sample) -> tuple[Any, Any]:
        values = function(sample.lower)
        return values @ sample.weights, abs(values) @ sample.weights

    return expected(total, family, params)


def group_jets(model: Model, point: Point, sample: Sample) -> Floats:
    """The value, gradient and Hessian of each group of another sample, in the model's own coordinates."""
    # The extent anchors the coordinates of thresholds, so it has to stay the model's.
    task = replace(model.task, sample=replace(sample, _extent=model.sample.extent))
    jets: Floats = Model(task, model.standard, plain=model._plain).objective(point)
    return jets


def row_jets(model: Model, point: Point, sample: Sample) -> tuple[Floats, Floats]:
    """Each row's gradient and Hessian, without its weight. The rows run along the last axis."""
    size, count = len(point), len(sample)
    jets = group_jets(model, point, replace(sample, weights=None, offsets=np.arange(count + 1)))
    return jets[1 : 1 + size], jets[1 + size :].reshape(size, size, count)


class Moments(NamedTuple):
    """Expected sums over rows of products of the log-likelihood's derivatives, in a model's coordinates."""

    score: Floats
    information: Floats
    """E[l_r l_s]."""
    mixed: Floats | None
    """E[l_rs l_t]."""
    cubic: Floats | None
    """E[l_r l_s l_t]."""


def moments(
    model: Model, point: Point, truth: Params | None = None, *, third: bool = False, scheme: Scheme | None = None
) -> Moments:
    """The moments at a point, for rows observed as the model's were, from the law at `truth` or at the point."""
    family, size = model.task.family, len(point)
    with np.errstate(all="ignore"):
        law, params = (family, truth) if truth else law_at(model, point)

    def total(sample: Sample) -> tuple[Any, Any]:
        scores, hessians = row_jets(model, point, sample)
        weights = sample.weights
        assert weights is not None
        # So far out that a formula overflows, a row weighs nothing.
        lost = ~np.isfinite(scores.sum(0) + hessians.sum((0, 1))) & (weights < 1e-14 * model.rows)
        scores, hessians = np.where(lost, 0.0, scores), np.where(lost, 0.0, hessians)

        def sums(s: Floats, h: Floats) -> Floats:
            weighted = s * weights
            found = [weighted.sum(1), s @ weighted.T]
            if third:
                found += [h @ weighted.T, (s[:, None] * s) @ weighted.T]
            return np.concatenate([part.ravel() for part in found])

        # A sum that is only rounding error, or all but 0, never settles relative to its own size.
        sizes = sums(abs(scores), abs(hessians))
        return sums(scores, hessians), sizes + 1e-6 * sizes[size : size + size * size].max(initial=0.0)

    flat = expected(total, law, params, scheme or Scheme.of(family, model.sample))
    score, information, rest = np.split(flat, [size, size + size * size])
    mixed, cubic = rest.reshape(2, size, size, size) if third else (None, None)
    return Moments(score, information.reshape(size, size), mixed, cubic)


def law_at(model: Model, point: Point) -> tuple[Family, Params]:
    """The law at a point, in the user's units. It is of the working family, in which a limit is finite."""
    family, chart = model.task.family, model.chart
    if chart.solved is family:
        return family, model.params(point)
    values = chart.to_values.batch(*point, *model.constants.flat())
    known = {
        p.name: model.standard.from_user(p.units, column)
        for p in family.parameters
        if (column := model.sample.known.get(p.name)) is not None
    }
    solved = chart.solved_params(values, model.constants, {}) | known
    return chart.solved, {p.name: model.standard.to_user(p.units, solved[p.name]) for p in chart.solved.parameters}
