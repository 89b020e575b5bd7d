"""Where a regression's search begins: least squares, and then the family's own start on what is left."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.engines.matrix import BlockMatrix
from thetahat.engines.table import Floats
from thetahat.families.domains import Units
from thetahat.families.family import Family, Params
from thetahat.families.summary import Summary
from thetahat.likelihood import reduce
from thetahat.likelihood.regression.links import IDENTITY, LOG, Link
from thetahat.likelihood.regression.rows import keeps_form
from thetahat.likelihood.surface import Point

if TYPE_CHECKING:
    from thetahat.likelihood.regression.surface import Regression

# The change in the predictor when the logarithm of the data rises by 1.
_POWERS = {(Units.SCALE, LOG): 1, (Units.LOG_SCALE, IDENTITY): 1, (Units.RATE, LOG): -1, (Units.SQUARE, LOG): 2}

# How many exact fits to a few rows are drawn, how many are climbed from, and the widest design that
# has a fair chance of a draw with no outlier in it.
_DRAWN, _CLIMBED, _WIDEST = 200, 4, 30
# With no more rows than this for each term, a fit can bend far enough to hide its outliers.
_FEW_PER_TERM = 30
# The same for a law whose support ends on one side, and the leverage past which a row counts as far out.
_FEWEST_PER_TERM, _MOST_LEVERAGE = 7, 0.2


def action_of(family: Family, name: str, link: Link) -> int | None:
    """0 if a parameter's predictor only shifts the law, its entry in `_POWERS` if it only stretches it."""
    units = family.parameters[family.names.index(name)].units
    others = {parameter.units for parameter in family.parameters if parameter.name != name}
    if units is Units.LOCATION:
        return 0 if link is IDENTITY and Units.LOCATION not in others else None
    stretches = others <= {Units.NONE} and not family.discrete and family.support.low == 0
    return _POWERS.get((units, link)) if stretches else None


def nearest(matrix: BlockMatrix, target: Any, weights: Floats | None) -> Floats:
    """The combination of the columns that is nearest to `target` by least squares."""
    weights = np.ones(matrix.rows) if weights is None else weights / weights.mean()
    gram = -matrix.gram(-weights) + 1e-15 * matrix.rows * np.eye(matrix.width)
    return np.linalg.solve(gram, matrix.against(weights * target))


class Starts:
    """Everything here is in standard units."""

    def __init__(self, surface: Regression) -> None:
        # Weakly, so that dropping a fit frees its copy of the design at once.
        self._surface: Regression = weakref.proxy(surface)
        self._family = family = surface.task.family
        lead = surface.task.predictors[0]
        action = action_of(family, lead.parameter, lead.link)
        self._shifts, self._power = action == 0, action or 0

    @cached_property
    def _summary(self) -> Summary:
        surface = self._surface
        known = {
            p.name: surface.standard.from_user(p.units, surface.constants.fixed[p.name])
            for p in self._family.parameters
            if p.name in surface.constants.fixed
        }
        return reduce.summarise(self._family, surface.task.sample, surface.standard, known)

    @cached_property
    def response(self) -> Floats | None:
        """The data on the scale of the leading predictor, if that only shifts or stretches them."""
        if not (self._shifts or self._power) or len(x := self._summary.x) < len(self._surface.task.sample):
            return None
        return x if self._shifts else self._power * np.log(np.maximum(x, x.min(where=x > 0, initial=1.0)))

    def _eta(self, a: int, position: Floats) -> Floats:
        matrix, offset = self._surface.linears[a]
        return matrix.times(position) + (0.0 if offset is None else offset)

    def _nearest(self, a: int, target: Any) -> Floats:
        """The coordinates whose predictor is nearest to `target` by least squares."""
        (matrix, offset), weights = self._surface.linears[a], self._surface.task.sample.weights
        level = self._surface.coefficients[a].level
        if offset is None and level is not None and type(target) is float:
            return level * float(target)
        return nearest(matrix, target - (0.0 if offset is None else offset), weights)

    def _residuals(self, position: Floats) -> tuple[Summary, Any]:
        """The rows with the leading predictor at these coordinates taken out, and that predictor."""
        summary = self._summary
        if self.response is None:
            return summary, 0.0
        eta = self._eta(0, position)
        x = summary.x - eta if self._shifts else summary.x * np.exp(-eta / self._power)
        return replace(summary.replaced(x), known=summary.known), eta

    def _place(self, guess: Params, eta: Any) -> Point:
        """The point for parameters that suit what is left of the data after `eta`."""
        surface, point = self._surface, []
        for a, (parameter, predictor) in enumerate(zip(surface.row_chart.driven, surface.task.predictors, strict=True)):
            value, link = np.float64(guess[parameter.name]), predictor.link
            value = value if keeps_form(parameter, link) else surface.standard.to_user(parameter.units, value)
            # A guess on an edge, such as a probability of 0, is out of the link's reach.
            target = float(link.position(value))
            target = target if math.isfinite(target) else 3.0 * (target > 0) - 3.0 * (target < 0)
            point += self._nearest(a, target + (0.0 if a else eta)).tolist()
        return point + list(
            surface.chart.to_point.single(*(float(guess[name]) for name in surface.chart.free), *surface.inputs)
        )

    @cached_property
    def _after_least_squares(self) -> tuple[Summary, Any]:
        response = self.response
        return (self._summary, 0.0) if response is None else self._residuals(self._nearest(0, response))

    def first(self) -> Point:
        summary, eta = self._after_least_squares
        guess = self._family.start(summary)
        return self._for_counts(guess) or self._place(guess, eta)

    def _for_counts(self, guess: Params) -> Point | None:
        """Where the formula gives the logarithm of a mean count, one round of reweighted least squares."""
        task, summary = self._surface.task, self._summary
        lead, sample = task.predictors[0], task.sample
        if not (self._family.discrete and lead.link is LOG and sample.is_complete) or sample.known:
            return None
        if not 0 < (mean := summary.mean()) == guess[lead.parameter]:
            return None
        (matrix, offset), rough = self._surface.linears[0], (summary.x + mean) / 2
        target = np.log(rough) + summary.x / rough - 1 - (0.0 if offset is None else offset)
        position = nearest(matrix, target, rough * task.row_weights)
        # Counts about one common mean, with the spread that the terms leave.
        means = np.exp(self._eta(0, position))
        levelled = summary.replaced(mean + (summary.x - means) * np.sqrt(mean / means))
        point = self._place(self._family.start(replace(levelled, known=summary.known)), 0.0)
        point = [*position.tolist(), *point[len(position) :]]
        return point if math.isfinite(sum(point)) else None

    @property
    def spread(self) -> float:
        """The size of a typical residual."""
        return float(self._after_least_squares[0].mean(np.abs)) or 1.0

    def others(self) -> Iterator[Point]:
        family, (summary, eta) = self._family, self._after_least_squares
        if self.response is not None:
            yield self._place(family.start(self._summary), 0.0)
        yield from (self._place(guess, eta) for guess in family.restarts(summary))
        name, values = family.scan(summary) or ("", ())
        yield from (self._holding(summary, eta, name, value) for value in list(values)[:: max(len(values) // 5, 1)])
        for position in self.resistant():
            summary, eta = self._residuals(position)
            yield self._place(family.start(summary), eta)
            yield from (self._holding(summary, eta, name, 1.0) for name in self._tail_names)

    @cached_property
    def _tail_names(self) -> list[str]:
        """The shared parameters that give a light-tailed law at infinity, as degrees of freedom do."""
        return [parameter.name for parameter in self._surface.chart.moving if parameter.reaches_infinity]

    def by_tail_weight(self) -> tuple[int, list[Point]] | None:
        """A light-tailed fit bends towards outliers, so that its residuals hide the peak with heavy tails."""
        for name in self._tail_names:
            starts = [self._holding(*self._after_least_squares, name, value) for value in (300.0, 30.0, 8.0, 2.0)]
            return self._surface.first_shared + self._surface.chart.free.index(name), starts
        return None

    def _holding(self, summary: Summary, eta: Any, name: str, value: float) -> Point:
        known = {**summary.known, name: np.float64(value)}
        return self._place(self._family.start(replace(summary, known=known)) | known, eta)

    def resistant(self) -> list[Floats]:
        """Exact fits to a few rows that leave the least median residual (Rousseeuw 1984).

        Least squares follows outliers among the covariates, and a heavy-tailed law has a peak there too.
        """
        (matrix, offset), response = self._surface.linears[0], self.response
        if response is None or not self._shifts or not 0 < matrix.width <= _WIDEST:
            return []
        rng = np.random.default_rng(0)
        rows = np.sort(rng.choice(matrix.rows, min(matrix.rows, 1000), replace=False))
        design, wanted = matrix.take(rows).toarray(), (response - (0.0 if offset is None else offset))[rows]
        drawn = rng.random((_DRAWN, len(rows))).argsort(1)[:, : matrix.width]
        positions = (np.linalg.pinv(design[drawn]) @ wanted[drawn, None])[..., 0]
        middle = min((len(rows) + matrix.width) // 2, len(rows) - 1)
        misses = np.partition(np.abs(wanted - positions @ design.T), middle)[:, middle]
        return list(positions[np.unique(misses.round(12), return_index=True)[1][:_CLIMBED]])

    def standard_params(self, point: Point) -> Params:
        """The family's parameters at a point, the driven ones by row."""
        surface = self._surface
        shared = surface.chart.to_values.single(*map(float, point[surface.first_shared :]), *surface.inputs)
        params = {
            p.name: surface.standard.from_user(p.units, given)
            for p in self._family.parameters
            if (given := surface.task.sample.known.get(p.name, surface.constants.fixed.get(p.name))) is not None
        } | dict(zip(surface.chart.free, shared, strict=True))
        for a, (parameter, predictor) in enumerate(zip(surface.row_chart.driven, surface.task.predictors, strict=True)):
            value = predictor.link.value(self._eta(a, np.array(point[surface.parts[a]], float)))
            standard = keeps_form(parameter, predictor.link)
            params[parameter.name] = value if standard else surface.standard.from_user(parameter.units, value)
        return params

    def typical_params(self, point: Point) -> Params:
        return {name: np.mean(value) for name, value in self.standard_params(point).items()}

    def as_one_sample(self, point: Point) -> tuple[Summary, Params]:
        """The residuals at a point, and the parameters of the one law that they roughly follow."""
        surface, params = self._surface, self.typical_params(point)
        if self.response is not None:
            params[surface.task.predictors[0].parameter] = surface.task.predictors[0].link.value(np.float64(0))
        return self._residuals(np.array(point[surface.parts[0]], float))[0], params

    def leave_doubt(self, point: Point) -> bool:
        """Whether a peak here leaves room for a higher one."""
        surface, family = self._surface, self._family
        if self._tail_names and len(surface.task.sample) <= _FEW_PER_TERM * len(point):
            is_on_edge = any(x <= low for x, low in zip(point, surface.low, strict=True))
            if self._shifts or is_on_edge:
                return True
        if surface.kinked is not None or not family.may_doubt:
            return surface.kinked is not None
        if family.may_have_other_peaks(*self.as_one_sample(point)):
            return True
        # A row whose log-likelihood curves upwards has been given up as an outlier, and need not have been.
        by_row, bend = surface.loglik.evaluator(np.array(point, float)), surface.row_chart.layout.index((0, 0))
        if not self._shifts or not (given_up := by_row(0)[bend] > 0).any():
            return False
        if not surface.row_chart.has_walls or len(surface.task.sample) <= _FEWEST_PER_TERM * len(point):
            return True
        # A wall keeps the fit beside the other rows, unless the outlier's covariates lie far from theirs.
        return self._greatest_leverage(given_up) > _MOST_LEVERAGE

    def _greatest_leverage(self, chosen: Any) -> float:
        """The most that one of these rows of the first block would pull a least-squares fit towards itself."""
        matrix = self._surface.linears[0].matrix
        rows, gram = matrix.blocks[0].plain()[chosen], matrix.gram(np.ones(matrix.rows))
        return float((rows @ np.linalg.pinv(gram, hermitian=True) * rows).sum(1).max())

    def degenerate(self, point: Point) -> str | None:
        params = self.standard_params(point)
        for parameter in self._family.parameters:
            is_free = parameter.name not in self._summary.known
            if self._shifts and is_free and parameter.units is Units.SCALE and np.min(params[parameter.name]) < 1e-13:
                return f"{parameter.name} shrinks to 0 around rows that are fitted exactly"
        summary, typical = self.as_one_sample(point)
        # A shape that differs by row may have collapsed on a few of them.
        shapes = [p.name for p in self._surface.row_chart.driven[1:] if p.units is Units.NONE]
        laws = [typical, *(typical | {name: end(params[name])} for name in shapes for end in (np.min, np.max))]
        return next(filter(None, (self._family.degenerate(summary, law) for law in laws)), None)

    def passes_through(self, rows: Any) -> bool:
        """Whether the leading predictor can fit these rows exactly."""
        (matrix, offset), sample = self._surface.linears[0], self._surface.task.sample
        if self.response is None or (sample.lower != sample.upper)[rows].any():
            return False
        misses = self.response - (0.0 if offset is None else offset)
        size = max(np.abs(misses[rows]).max(), 1.0)
        for _ in range(3):  # Each round wins back digits that the normal equations lose.
            misses = misses - matrix.times(nearest(matrix, misses, 1.0 * rows))
        return bool(np.abs(misses[rows]).max() <= 1e-13 * size)

    def collapsing(self) -> list[str]:
        """If the leading predictor can pass through every row, the parameters that are free to narrow the law."""
        task = self._surface.task
        if not task.sample.is_complete or task.bounds or any(":" in name for name in task.fixed):
            return []
        others = [p for p in self._family.parameters if p.name not in (self._family.leading, *self._summary.known)]
        is_exact = self.passes_through(np.ones(len(task.sample), bool))
        return [p.name for p in others if is_exact and (p.units is Units.SCALE or not self._shifts)]
