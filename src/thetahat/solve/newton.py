"""Newton's method with a trust region and an active set, on one problem or a batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from thetahat.calculus.lanes import Lane, every, larger, negate, smaller, some, take, where
from thetahat.engines.table import Indices
from thetahat.solve.step import MOST_UNROLLED, has_converged, has_moved, next_metric, planner
from thetahat.solve.trust import trust_step

Point = Sequence[Lane]


class Objective(Protocol):
    """One whose errors exceed plain rounding has a `grain`: the least gain that it can resolve."""

    def __call__(self, point: Point) -> Any:
        """The value, the gradient and the Hessian row by row, as one sequence of lanes.

        For a batch this is a 2-D array. Anything not finite marks the point as impossible.
        """

    def subset(self, chosen: Indices) -> Objective:
        """The batch of these problems, which may repeat."""


class Stop(IntEnum):
    """Why a climb ended."""

    CONVERGED = 0
    """The slope is nil and the Hessian negative definite, apart from coordinates held at an edge."""
    FLAT = 1
    """No gain is left, but the point is not pinned down: a ridge, or a runaway that has levelled off."""
    STALLED = 2
    """A gain is on offer but no step wins it: a corner, a wall, or rounding error."""
    EXHAUSTED = 3
    IMPOSSIBLE = 4
    """The start has no finite value."""


@dataclass(slots=True)
class Ascent:
    """Where a climb ended. Each field is a lane or a sequence of them."""

    point: Any
    value: Lane
    jet: Any
    """At the last point evaluated, which after convergence is one negligible step short of `point`."""
    stop: Lane
    firmness: Lane
    """Near 1 when the coordinates are separately determined, and 0 when the Hessian is singular."""
    moved: Lane
    """False if the start was already the maximum to rounding error."""


def climb(
    objective: Objective, start: Point, low: Point, high: Point, rows: Lane = 1.0, max_steps: int = 200
) -> Ascent:
    """Climb from `start` within the box. A coordinate whose two edges are equal is held there.

    `rows` is how many observations the value sums, which sets the size of its rounding error.
    Call it with floating-point warnings silenced.
    """
    size = len(start)
    point: Any = [where(x < a, a, where(x > b, b, x)) for x, a, b in zip(start, low, high, strict=True)]
    jet = objective(point)
    ledger = None
    if type(jet) is np.ndarray and jet.ndim == 2:
        ledger = _Ledger(jet.shape[1])
        point, low, high = (_stack(lanes, jet.shape[1]) for lanes in (point, low, high))
    radius, metric, idle = np.inf, [0.0] * size, 0
    impossible = negate(_is_finite(jet))
    if not ledger and (impossible or not size):
        return Ascent(point, -np.inf if impossible else jet[0], jet, Stop(4 * impossible), 1.0, False)
    grain = getattr(objective, "grain", 0.0)

    for steps in range(max_steps + 1):
        if size <= MOST_UNROLLED:
            plan = planner(size).batch if ledger else planner(size).single
            planned = plan(radius, *point, *low, *high, *metric, *jet)
            metric, usable, planned = planned[:size], planned[size] | impossible, planned[size + 1 :]
        else:
            slopes, diagonal = np.asarray(jet[1 : 1 + size]), np.asarray(jet[1 + size :: size + 1])
            metric = next_metric(np.asarray(point), np.asarray(metric) if steps else 0.0, slopes, diagonal)
            usable, planned = impossible, [0.0] * (5 + size)
        if usable is not True and not every(usable):
            planned = _replan(usable, planned, radius, point, low, high, metric, jet)
            # The first step that needs the trust region sets a radius, which can then grow.
            needed = negate(usable) & ((size <= MOST_UNROLLED) | (planned[1] == 0))
            radius = where((radius == np.inf) & needed, larger(planned[3], 1.0), radius)
        decrement, firmness, predicted, length, drift, *trial = planned

        converged = (firmness > 0) & has_converged(decrement, drift, rows, grain)
        done = converged | (idle >= 5) | impossible | (steps == max_steps)
        if done is not False and some(done):
            spent = decrement < 1e-6 * smaller(rows, 1.0) + grain
            unsure = where(spent, where((firmness > 0) & (drift < 3e-4), 0, 1), where(idle >= 5, 2, 3))
            ascent = Ascent(
                where(converged, trial, point),
                where(impossible, -np.inf, where(converged, jet[0] + predicted, jet[0])),
                jet,
                where(impossible, 4, where(converged, 0, unsure)),
                firmness,
                has_moved(steps, decrement, rows),
            )
            if not ledger:
                return ascent
            going = ledger.record(done, ascent)
            if not len(going):
                return ledger.result
            objective, impossible = objective.subset(going), False
            point, low, high, jet, radius, idle, rows, predicted, length = (
                take(lane, going) for lane in (point, low, high, jet, radius, idle, rows, predicted, length)
            )
            metric, trial = ([take(lane, going) for lane in lanes] for lanes in (metric, trial))

        ahead = objective(trial)
        gain = where(_is_finite(ahead), ahead[0] - jet[0], -np.inf)
        # Close to a peak the value is flat to rounding, and only the slope can still be trusted.
        noise = 1e-7 * smaller(rows, 1.0) + 1e-13 * abs(jet[0]) + grain
        near = predicted < noise
        accepted = (gain > 1e-4 * predicted) | (near & (gain > -noise))
        point, jet = where(accepted, trial, point), where(accepted, ahead, jet)
        poor = where(near, negate(accepted), gain < 0.25 * predicted)
        grown = where((gain > 0.75 * predicted) & (radius < 2.5 * length), 2.5 * length, radius)
        radius = where(poor, where(accepted, 0.5, 0.25) * length, grown)
        idle = where(near, idle + 1, 0)
    raise AssertionError("the last step always ends the climb")


def _is_finite(jet: Any) -> Lane:
    return np.isfinite(jet.sum(0)) if type(jet) is np.ndarray else abs(sum(jet)) < np.inf


def _stack(lanes: Point, count: int) -> Any:
    return np.array([np.broadcast_to(lane, count) for lane in lanes], dtype=float).reshape(-1, count)


def _replan(usable: Lane, planned: Any, radius: Lane, *vectors: Any) -> Any:
    """Replace the plans that are not usable with steps from the trust region."""
    if not np.ndim(vectors[-1][0]):
        return trust_step(np.array([radius]), *(np.array(lanes)[:, None] for lanes in vectors))[:, 0].tolist()
    count = len(vectors[-1][0])
    planned, redo = _stack(planned, count), ~np.broadcast_to(usable, count)
    planned[:, redo] = trust_step(
        np.broadcast_to(radius, count)[redo], *(_stack(lanes, count)[:, redo] for lanes in vectors)
    )
    return planned


class _Ledger:
    """The results of a batch, filled in as its problems finish."""

    result: Ascent

    def __init__(self, count: int) -> None:
        self._count = count
        self._active = np.arange(count)

    def record(self, done: Any, ascent: Ascent) -> Indices:
        """Keep the finished problems, and return the positions of the others."""
        done = np.broadcast_to(done, len(self._active))
        if len(done) == self._count:
            self.result = Ascent(*(np.array(getattr(ascent, field.name)) for field in fields(Ascent)))
        else:
            for field in fields(Ascent):
                getattr(self.result, field.name)[..., self._active[done]] = getattr(ascent, field.name)[..., done]
        self._active = self._active[~done]
        return np.flatnonzero(~done)
