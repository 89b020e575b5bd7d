"""The log-likelihood over the range of one parameter or two, maximised over any others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from thetahat.data.columns import as_numbers
from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError, unknown_name
from thetahat.families.domains import Units
from thetahat.fitting.pictures.effort import has_many_rows
from thetahat.fitting.pictures.empirical import spread_ranks
from thetahat.inference import profile, targets
from thetahat.inference.entries import entry, with_entries
from thetahat.inference.fitted import Fitted, support_edges
from thetahat.inference.slicing import Slice, best_holding, best_meeting
from thetahat.likelihood.function.objective import value_of
from thetahat.likelihood.task import Task
from thetahat.report.digits import entries
from thetahat.report.plots.law import Values
from thetahat.report.plots.likelihood import Contours, LikelihoodCurve

_CONTOUR_LEVELS = (0.5, 0.8, 0.95, 0.99)
_SHOWN_LEVEL = 0.9995
_MOST_RUG, _MOST_PATH = 200, 200
# A parabola stands in for the surface if it misses the fall to the 95% limits by less than this share.
_PARABOLA_ERROR = 0.03


def checked_truth(truth: Mapping[str, Any] | None, params: dict[str, Any]) -> dict[str, float]:
    """The user's true values, by the name of each entry of `params`."""
    if not isinstance(truth, Mapping | None):
        raise DataError("truth= takes a dict by parameter name.")
    values = entries({name: as_numbers(value, f"{name} in truth=") for name, value in (truth or {}).items()})
    known = entries(params)
    for name, value in values.items():
        if name not in known:
            raise unknown_name("parameter in truth=:", name, known)
        if not np.isfinite(value):
            raise DataError(f"{name} in truth= must be a finite number.")
    return values


class Landscape:
    """Use it with floating-point warnings silenced."""

    def __init__(self, fitted: Fitted, truth: Mapping[str, float]) -> None:
        self._fitted, self._result, self._truth = fitted, fitted.result, truth
        self._peak = fitted.peak("A picture of the likelihood")

    # What is marked.

    def _estimates(self, name: str) -> Floats:
        return np.array([entry(params, name) for params in (self._result.params, *self._result.maximizers)], float)

    def _path(self, name: str) -> Floats | None:
        path = self._result.details.get("path")
        return None if path is None else path[name][spread_ranks(len(path[name]), _MOST_PATH)]

    def _rug(self, name: str) -> Floats | None:
        """The data, if there is one parameter and it is a place among them."""
        task, result = self._fitted.task, self._result
        if not isinstance(task, Task) or result.size > 1 or not task.sample.is_exact or task.sample.known:
            return None
        is_place = any(p.name == name and p.units is Units.LOCATION for p in task.family.parameters)
        is_mean = np.isclose(task.family.law(result.params).mean(), result.params[name], atol=0)
        if len(task.sample) > _MOST_RUG or not (is_place or is_mean or name in support_edges(result)):
            return None
        return np.unique(task.sample.lower)

    def _axis(self, name: str, span: Floats, count: int, also: Any = ()) -> tuple[Values, Floats]:
        """About `count` values across `span`, and more to reach whatever is marked."""
        path = self._path(name)
        marks = np.r_[self._estimates(name), self._truth.get(name, np.nan), () if path is None else path, also]
        marks = marks[np.isfinite(marks)]
        least, most = min(span[0], marks.min(initial=np.inf)), max(span[1], marks.max(initial=-np.inf))
        whole = any(c.name == name and c.domain.whole for c in self._peak.surface.coordinates)
        logarithmic = bool(least > 0 and most > 25 * least and self._is_unbounded_scale(name))
        # They lie closer towards the ends, where a contour turns and a curve plunges.
        steps = (1 + np.sin(np.linspace(-1.2, 1.2, count)) / np.sin(1.2)) / 2
        ranges = np.unique([span, (least, most)], axis=0)
        values = np.ravel([a * (b / a) ** steps if logarithmic else a * (1 - steps) + b * steps for a, b in ranges])
        # A peak far narrower than its skirts needs values of its own.
        centre, error = self._estimates(name)[0], entry(self._result.se, name)
        if np.ptp(span) > 20 * error > 0 and not logarithmic:
            offsets = np.geomspace(error / 4, np.ptp(span) / 8, count // 4)
            values = np.r_[values, np.clip(np.r_[centre - offsets, centre + offsets], *span)]
        values = np.r_[values, marks[: len(self._estimates(name)) + 1]]
        return Values(name, logarithmic, whole), np.unique(np.round(values) if whole else values)

    def _is_unbounded_scale(self, name: str) -> bool:
        """Whether the parameter is positive with no upper end, or may be so."""
        declared = self._result.family.parameters if self._result.family else ()
        return all(p.domain.high == np.inf and p.units is not Units.LOCATION for p in declared if p.name == name)

    def _limits(self, name: str, level: float) -> Floats:
        """They only frame the picture, so those that cannot be found count as endless."""
        try:
            return profile.of_parameters(self._peak, [name], level)[:, 0]
        except ConvergenceError:
            return np.array([-np.inf, np.inf])

    def _span(self, name: str) -> Floats:
        """A range that holds every plausible value, or a good part of it where there is no end to them."""
        centre = self._estimates(name)[0]
        low, high = self._limits(name, _SHOWN_LEVEL)
        if np.isfinite(high - low) and low < high and not (0 < 1e4 * low < high):
            return np.array([low, high])
        inner = [x for x in (centre, *self._limits(name, 0.8)) if np.isfinite(x)] or [1.0]
        if low >= 0 and min(inner) > 0:
            return np.array([max(low, min(inner) / 10), min(high, max(inner) * 30)])
        reach = 3 * (np.ptp(inner) or abs(inner[0]) or 1.0)
        return np.array([max(low, min(inner) - reach), min(high, max(inner) + reach)])

    # The surface.

    def _fall_at(self, values: Mapping[str, float]) -> float:
        """How far below its top the surface is at these values of all the free parameters."""
        peak = self._peak
        point = np.array(peak.surface.point(with_entries(self._result.params, values, self._result.free)), float)
        slack = 1e-12 * np.maximum(abs(point), 1)
        if not ((point >= peak.box[0] - slack) & (point <= peak.box[1] + slack)).all():
            return np.inf
        return peak.top - value_of(peak.surface.objective, np.clip(point, *peak.box).tolist())

    def _parabola(self, names: Sequence[str]) -> Floats | None:
        """The covariance of these parameters, if the rows are many and it is seen to describe the surface."""
        result = self._result
        if not (has_many_rows(self._fitted) and self._peak.is_smooth):
            return None
        places = [result.free.index(name) for name in names]
        centre, cov = np.array([entry(result.params, name) for name in result.free]), result.cov[np.ix_(places, places)]
        # Two standard errors along each axis, with the other parameters following, is a fall of 2.
        for step in 2 * np.linalg.solve(np.linalg.cholesky(cov), result.cov[places]):
            for moved in (centre + step, centre - step):
                if not abs(self._fall_at(dict(zip(result.free, moved, strict=True))) / 2 - 1) < _PARABOLA_ERROR:
                    return None
        return np.asarray(cov)

    def curve(self, name: str, level: float = 0.95) -> LikelihoodCurve:
        peak, estimates, rug = self._peak, self._estimates(name), self._rug(name)
        is_support_edge = name in support_edges(self._result)
        if (cov := self._parabola([name])) is not None:
            axis, x = self._axis(name, estimates[0] + 3.6 * np.sqrt(cov[0, 0]) * np.array([-1, 1]), 81)
            loglik = peak.top - (x - estimates[0]) ** 2 / cov[0, 0] / 2
        else:
            span = self._span(name)
            if is_support_edge or self._result.maximizers:
                # Show a little of the side on which the data are impossible.
                span = span + 0.08 * np.ptp(span) * np.array([-1, 1])
            count = 15 if has_many_rows(self._fitted) else 121 if self._result.size == 1 else 41
            axis, x = self._axis(name, span, count, () if rug is None or len(rug) > 50 else rug)
            loglik = profile.curve(self._fitted, name, x).loglik
        if not np.isfinite(loglik).any():
            raise ConvergenceError(f"The profile of {name} could not be followed, so there is nothing to draw.")
        return LikelihoodCurve(
            f"Likelihood of {name}",
            axis,
            x,
            loglik,
            "profile " * (self._result.size > 1) + "penalised " * self._fitted.is_penalised + "log-likelihood",
            peak.top,
            profile.drop_for(level, is_support_edge),
            level,
            np.unique(estimates),
            self._truth.get(name),
            self._path(name),
            None if rug is None else rug[(rug >= x[0]) & (rug <= x[-1])],
        )

    def contours(self, names: Sequence[str]) -> Contours:
        # An end of the support counts twice, as it does in an interval.
        freedom = 2 + len(set(names) & set(support_edges(self._result)))
        drops = {level: float(scipy.special.gammaincinv(freedom / 2, level)) for level in _CONTOUR_LEVELS}
        estimates = np.array([self._estimates(name) for name in names])
        if (cov := self._parabola(names)) is not None:
            axes = [Values(name) for name in names]
            whitened = np.array(np.meshgrid(*[np.linspace(-3.3, 3.3, 81)] * 2))
            x, y = estimates[:, :1, None] + np.tensordot(np.linalg.cholesky(cov), whitened, 1)
            fall = (whitened**2).sum(0) / 2
        else:
            axes, x, y, fall = self._mesh(names, 2 * max(drops.values()))
        first, second = (self._path(name) for name in names)
        return Contours(
            "Profile confidence regions" if self._result.size > 2 else "Confidence regions",
            (axes[0], axes[1]),
            x,
            y,
            fall,
            drops,
            estimates,
            np.array([self._truth[name] for name in names]) if self._truth.keys() >= set(names) else None,
            None if first is None else np.array([first, second]),
        )

    def _mesh(self, names: Sequence[str], deepest: float) -> tuple[list[Values], Floats, Floats, Floats]:
        """A column for each value of the first parameter, with its nodes closest around the best of the second.

        A square grid would miss a thin ridge, which is the usual shape.
        """
        peak, (fall_from, is_quick) = self._peak, self._holder(names)
        columns, half = (61, 20) if is_quick and not has_many_rows(self._fitted) else (27, 8)
        (across, xs), (up, ys) = (self._axis(name, self._span(name), columns) for name in names)
        there, back = up.maps
        y, fall = np.zeros((len(xs), 2 * half + 1)), np.full((len(xs), 2 * half + 1), np.inf)
        centre = np.clip(self._estimates(names[0])[0], xs[0], xs[-1])
        ridge = {side: profile.summit(peak) for side in (False, True)}
        for column in np.argsort(abs(xs - centre)):
            side = bool(xs[column] > centre)
            best = profile.slice_at(peak, names[0], float(xs[column]), ridge[side])
            ridge[side] = best if best.settled else ridge[side]
            crest = there(np.clip(entry(peak.surface.params(ridge[side].point.tolist()), names[1]), ys[0], ys[-1]))
            for end, nodes in ((ys[0], range(half, -1, -1)), (ys[-1], range(half, 2 * half + 1))):
                y[column, nodes] = back(crest + (there(end) - crest) * np.linspace(0, 1, half + 1) ** 2)
                near = ridge[side]
                for node in nodes:
                    fall[column, node], near = fall_from(np.array([xs[column], y[column, node]]), near)
                    # Only where every node is cheap is it worth looking for another peak beyond a valley.
                    if not fall[column, node] < deepest and not (is_quick and self._result.maximizers):
                        break
        return [across, up], np.broadcast_to(xs[:, None], y.shape), y, np.nan_to_num(fall, nan=np.inf, posinf=np.inf)

    def _holder(self, names: Sequence[str]) -> tuple[Callable[[Floats, Slice], tuple[float, Slice]], bool]:
        """A function from a pair of values and a slice nearby to the fall and slice there; and whether it is quick."""
        peak, free = self._peak, self._result.free
        if len(free) == len(peak.point) == 2:
            return lambda values, near: (self._fall_at(dict(zip(names, values, strict=True))), near), True
        aims = targets.of_parameters(peak, names)
        used = np.flatnonzero(aims.dependence().any(0)).tolist()

        def by_holding(values: Floats, near: Slice) -> tuple[float, Slice]:
            params = with_entries(peak.surface.params(peak.point.tolist()), dict(zip(names, values, strict=True)), free)
            point = np.clip(np.array(peak.surface.point(params), dtype=float), *peak.box)
            ascent = best_holding(peak, near.point, {index: point[index] for index in used})
            found = near._replace(point=np.array(ascent.point, dtype=float))
            return peak.top - ascent.value, found if np.isfinite(ascent.value) else near

        def by_pulling(values: Floats, near: Slice) -> tuple[float, Slice]:
            found = best_meeting(aims, values, near)
            return peak.top - found.value, found if found.settled else near

        # Two parameters that depend on just two coordinates fix those.
        return by_holding if len(used) == 2 else by_pulling, False
