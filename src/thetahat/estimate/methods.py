"""The methods that a user may ask for by name: plain gradient ascent and a grid."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, unknown_name
from thetahat.estimate import wording
from thetahat.estimate.ascend import ascend
from thetahat.estimate.finding import Kind
from thetahat.estimate.result import Result, Status
from thetahat.estimate.verdict import conclude
from thetahat.families.family import Params
from thetahat.likelihood.entries import free_entries, jacobian_of, with_entries
from thetahat.likelihood.function.call import roaming
from thetahat.likelihood.function.objective import value_of, values_of
from thetahat.likelihood.surface import Point, Surface

MOST_GRID_POINTS = 10_000_000
_GRID_CHUNK = 16_384


def _approximate(surface: Surface, point: Point, params: Params, message: str) -> Result:
    size, count = len(point), len(surface.free)
    unknown = surface.report(point, [0.0] * (size * size), [True] * size, False)[1]
    return Result(
        surface.name,
        Status.APPROXIMATE,
        message,
        {name: value if np.ndim(value) else float(value) for name, value in params.items()},
        unknown,
        surface.free,
        np.full((count, count), np.nan),
        value_of(surface.objective, point),
        size,
        point=tuple(point),
    )


def _is_inside(surface: Surface, point: Any) -> Any:
    inside = True
    for x, low, high, c in zip(point, surface.low, surface.high, surface.coordinates, strict=True):
        inside = inside & (low <= x) & (x <= high) & np.isfinite(x)
        inside = inside & (np.floor(x) == x) if c.domain.whole else inside
    return inside


@dataclass(frozen=True)
class GradientAscent:
    """Repeat `theta += step * score`, in the parameters as you name them.

    It is for teaching and for stopping early; the default method is far quicker and surer. The
    status is `maximum` only if the last point is shown to be one. `fit.details["path"]` holds every
    point visited, as an array for each parameter and for `"loglik"`.

    Args:
        step: A fixed step on the total score, or None to find each step by backtracking.
        gtol: Stop once the length of the score is below this.
        xtol: Stop once a move is shorter than this.
        max_steps: Stop after this many moves.

    >>> method = th.GradientAscent(step=0.1, max_steps=2)
    >>> fit = th.maximize(lambda a: -((a - 1) ** 2), {"a": 0.0}, method=method)
    >>> fit.status, fit.details["path"]["a"].round(2).tolist()
    ('approximate', [0.0, 0.2, 0.36])
    """

    step: float | None = None
    gtol: float = 1e-8
    xtol: float = 1e-12
    max_steps: int = 10_000

    def __post_init__(self) -> None:
        if self.step is not None and not (isinstance(self.step, Real) and 0 < self.step < math.inf):
            raise DataError(f"step= must be a number above 0, or None for backtracking, not {self.step!r}.")
        for name, kind in (("gtol", Real), ("xtol", Real), ("max_steps", Integral)):
            given: Any = getattr(self, name)
            if not (isinstance(given, kind) and float(given) >= 0):
                raise DataError(
                    f"{name}= must be a {'whole ' * (kind is Integral)}number of at least 0, not {given!r}."
                )

    def run(self, surface: Surface) -> Result:
        size = len(surface.coordinates)
        if size != len(surface.free) or any(c.domain.whole for c in surface.coordinates):
            raise DataError("GradientAscent needs parameters that each vary smoothly and by themselves.")
        point: Point = np.clip(surface.start(), surface.low, surface.high).tolist()
        params, jacobian = surface.params(point), jacobian_of(surface)
        theta = np.array(free_entries(surface, params), float)
        path, values, step, moved = [theta], [], self.step or 1.0, math.inf

        def place(entries: Floats) -> Point | None:
            trial = list(map(float, surface.point(with_entries(surface, params, entries))))
            return trial if _is_inside(surface, trial) else None

        while True:
            jet = surface.objective(point)
            if not np.isfinite(jet[: 1 + size]).all():
                raise self._failure(surface, path)
            values.append(jet[0])
            score = np.linalg.solve(jacobian(point).T, jet[1 : 1 + size])
            reason = self._reason_to_stop(float(np.linalg.norm(score)), moved, len(path) - 1)
            if reason:
                break
            if self.step is None:
                step = _backtracked(surface, place, theta, score, jet[0], 2 * step)
            ahead = theta + step * score
            if (trial := place(ahead)) is None:
                raise self._failure(surface, [*path, ahead])
            theta, point, moved = ahead, trial, float(np.linalg.norm(ahead - theta))
            path.append(theta)
        result = self._verdict(surface, point, with_entries(surface, params, theta), reason, len(path) - 1)
        result.details["path"] = dict(zip(surface.free, np.array(path).T, strict=True)) | {"loglik": np.array(values)}
        return result

    def _reason_to_stop(self, score: float, moved: float, steps: int) -> str:
        if score < self.gtol or not score:
            return "the score was below gtol"
        if moved < self.xtol or not moved:
            return "a move was shorter than xtol"
        return "it had reached max_steps" if steps >= self.max_steps else ""

    def _failure(self, surface: Surface, path: list[Floats]) -> ConvergenceError:
        place = wording.settings(dict(zip(surface.free, path[-1], strict=True)))
        advice = "Use a smaller step, or step=None." if len(path) > 1 else "Give another start."
        return ConvergenceError(
            f"After {len(path) - 1} steps gradient ascent is at {place}, where the log-likelihood "
            f"or its score is not finite. {advice}"
        )

    def _verdict(self, surface: Surface, point: Point, params: Params, reason: str, steps: int) -> Result:
        stopped = f"Gradient ascent stopped after {steps} steps because {reason}"
        size, jet = len(point), surface.objective(point)
        if steps < self.max_steps:
            finding = ascend(surface, point)
            if finding.kind is Kind.PEAK and finding.value - jet[0] < 1e-9 + 1e-14 * abs(jet[0]):
                finding.ascent.point, finding.ascent.value, finding.ascent.moved = point, jet[0], True
                return conclude(surface, finding)
            rising = np.linalg.eigvalsh(np.nan_to_num(np.reshape(jet[1 + size :], (size, size)))).max()
            if rising > 1e-6 and np.abs(jet[1 : 1 + size]).max() < 1e-6 * rising:
                raise ConvergenceError(f"{stopped}, but at a saddle or a minimum. Give another start.")
        return _approximate(surface, point, params, f"{stopped}, at a point that is not shown to be a maximum.")


def _backtracked(surface: Surface, place: Any, theta: Floats, score: Floats, value: float, step: float) -> float:
    """The longest step, by halving, that wins a fair share of what the score promises (Armijo's rule)."""
    while np.any(theta + step * score != theta):
        if trial := place(theta + step * score):
            with roaming():
                gain = value_of(surface.objective, trial) - value
            if gain > 0 and gain >= 0.25 * step * (score @ score):
                return step
        step /= 2
    return 0.0


class Grid:
    """Try every combination of some values for each free parameter, and keep the best.

    A grid may have at most 10,000,000 points. The status is `approximate`, with no standard errors.
    `fit.details["grid"]` holds the log-likelihood at every point, with an axis for each parameter.

    >>> th.fit([1, 0, 0], "bernoulli", method=th.Grid(p=[0.1, 0.3, 0.5])).params
    {'p': 0.3}
    """

    def __init__(self, **values: Any) -> None:
        self.values = {name: np.array(as_numbers(v, f"{name} in the Grid"), ndmin=1) for name, v in values.items()}
        for name, axis in self.values.items():
            if axis.ndim != 1 or not len(axis) or np.isnan(axis).any():
                raise DataError(f"A Grid takes a list of numbers for {name}, with at least one and no NaN.")
        if (count := math.prod(map(len, self.values.values()))) > MOST_GRID_POINTS:
            raise DataError(
                f"This Grid has {count:,} points, and the limit is {MOST_GRID_POINTS:,}. Use fewer values, "
                "or the default method."
            )

    def __repr__(self) -> str:
        return f"Grid({', '.join(f'{name}: {len(axis)} values' for name, axis in self.values.items())})"

    def run(self, surface: Surface) -> Result:
        params = surface.params(surface.start())
        if any(name not in params for name in surface.free):
            raise DataError("A Grid needs parameters that are single numbers.")
        for name in self.values:
            if name not in surface.free:
                raise unknown_name("free parameter in the Grid:", name, surface.free)
        if missing := [name for name in surface.free if name not in self.values]:
            raise DataError(f"The Grid has no values for {wording.listed(missing)}. Give some, or use fixed=.")
        heights = np.full(tuple(map(len, self.values.values())), -np.inf)

        def at(flat: Any) -> Params:
            indices = np.unravel_index(flat, heights.shape)
            return params | {name: axis[i] for (name, axis), i in zip(self.values.items(), indices, strict=True)}

        for first in range(0, heights.size, _GRID_CHUNK):
            flat = np.arange(first, min(first + _GRID_CHUNK, heights.size))
            points = np.array(np.broadcast_arrays(*surface.point(at(flat))), float)
            if (inside := _is_inside(surface, points)).any():
                heights.flat[flat[inside]] = values_of(surface.objective, points[:, inside])
        best = int(heights.argmax())
        if not np.isfinite(heights.flat[best]):
            raise DataError(f"The best log-likelihood on the Grid is {heights.flat[best]}. Give other values.")
        chosen = at(best)
        rim = [name for name, v in self.values.items() if len(v) > 2 and chosen[name] in (v.min(), v.max())]
        message = f"The best of {heights.size:,} grid points."
        if rim:
            message += f" It is at an end of the values for {wording.listed(rim)}, so a wider grid may do better."
        result = _approximate(surface, list(map(float, surface.point(chosen))), chosen, message)
        result.details["grid"] = heights
        return result


def checked_method(method: Any) -> Any:
    if isinstance(method, GradientAscent | Grid):
        return method
    if not isinstance(method, str) or method.lower() not in ("auto", "nelder-mead"):
        raise unknown_name("method", method, ("auto", "nelder-mead", "th.GradientAscent(...)", "th.Grid(...)"))
    return method.lower()
