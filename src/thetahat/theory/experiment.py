"""What can be expected of one row that is yet to be observed, in the user's own parameters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from thetahat.engines.table import Floats
from thetahat.errors import ConvergenceError, DataError
from thetahat.families.domains import Units
from thetahat.families.family import Family, Params
from thetahat.inference.bias import first_order_bias, params_jets
from thetahat.likelihood.breaks import breaks
from thetahat.likelihood.expectation import moments, stand_in
from thetahat.likelihood.model import Model
from thetahat.likelihood.scheme import Scheme
from thetahat.likelihood.task import Task
from thetahat.likelihood.windows import Window
from thetahat.theory.arguments import listed
from thetahat.theory.ends import End, finite_ends
from thetahat.theory.fisher import Fisher, independent_rows
from thetahat.theory.observation import Observation

# The share of the information that may be lost at an end, and the share beyond which no number is given.
_NEGLIGIBLE, _INTOLERABLE = 1e-10, 1e-7


class Experiment:
    """Use it with floating-point warnings silenced."""

    def __init__(self, family: Family, params: Params, free: tuple[str, ...], observation: Observation) -> None:
        self.family, self.free, self._given = family, free, params
        # A location far from 0 would cost the nodes of a quadrature their digits, and changes no expectation.
        self._locations = [p.name for p in family.parameters if p.units is Units.LOCATION and not family.period]
        self._origin = params[self._locations[0]] if self._locations else 0.0
        self._params, self._observation = self._centred(params), observation.less(self._origin)
        self._log_seen = float(Window(family, self._params, *self._observation.truncation).log_mass)
        if not self._log_seen > -np.inf:
            low, high = observation.truncation
            raise DataError(f"At these parameters {family.name} has no values between {low:g} and {high:g}.")

    def _centred(self, params: Params) -> Params:
        return {name: np.float64(value - self._origin * (name in self._locations)) for name, value in params.items()}

    @cached_property
    def ends(self) -> list[End]:
        """Those next to which values are recorded exactly."""
        low, high = self._observation.exact_range
        return [end for end in finite_ends(self.family, self._params, self.free) if low <= end.value <= high]

    def _obstacle(self) -> str | None:
        """A clause that says why the information is undefined, if it is."""
        for end in self.ends:
            # The information is finite only if the tail falls faster than a square (Smith 1985).
            if end.movers and end.power < 2.001:
                return (
                    f"the support of {self.family.name} moves with {listed(end.movers)}, and the density does "
                    "not fall smoothly to 0 there. An estimate can then beat any such bound"
                )
        for parameter in self.family.parameters:
            name, domain = parameter.name, parameter.domain
            if name in self.free and domain.whole:
                return f"{name} takes only whole numbers, so the likelihood has no slope in it"
            if name in self.free and self._given[name] in (domain.low, domain.high):
                return f"{name} = {self._given[name]:g} is on the edge of its range"
        return None

    def _require_regular(self) -> None:
        if reason := self._obstacle():
            raise DataError(f"The Fisher information and the Cramér-Rao bound do not apply: {reason}.")

    def _model(self, params: Params) -> tuple[Model, list[float], Floats]:
        """A model of such rows, its point at these parameters, and the slopes of the free ones there."""
        fixed = {name: float(value) for name, value in params.items() if name not in self.free}
        rows = stand_in(self.family, params, self._observation.scheme(self.family), 0)
        model = Model(Task(self.family, rows, fixed))
        point = list(map(float, model.point(params)))
        slopes = params_jets(model, point, lambda at: [at[name] for name in self.free])[0]
        if not np.isfinite(slopes).all():
            raise DataError(f"The parameters of {model.name} cannot each be varied alone here.")
        return model, point, slopes

    @cached_property
    def _at_truth(self) -> tuple[Model, list[float], Floats]:
        return self._model(self._params)

    def _near_ends(self, ends: list[End], at: Params) -> tuple[Observation, list[tuple[Floats, Floats]]]:
        """Where floats run out before the probability does, a strip is censored and integrated apart.

        Returns the observation without the strips, and each strip's `strip_moments` under the truth and under `at`.
        """
        cutoffs, strips = list(self._observation.censoring), []
        for end in (end for end in ends if end.unresolved > _NEGLIGIBLE):
            from thetahat.theory.symbolic.strips import strip_moments

            room = abs(self._observation.exact_range[end.inward > 0] - end.value)
            cutoff = end.value + end.inward * min(1e-3 * end.reach, room / 4)
            try:
                strips.append(strip_moments(end, cutoff, self.free, at))
                cutoffs[end.inward < 0] = cutoff
            except DataError:
                if end.unresolved > _INTOLERABLE:
                    raise ConvergenceError(
                        f"Too much of {self.family.name} lies within rounding error of the end of its support for "
                        "an accurate expectation. Write its density in plain NumPy, so that it can be traced."
                    ) from None
        return replace(self._observation, censoring=(cutoffs[0], cutoffs[1])), strips

    def fisher(self) -> Fisher:
        self._require_regular()
        model, point, slopes = self._at_truth
        observation, strips = self._near_ends(self.ends, self._params)
        matrix = moments(model, point, scheme=observation.scheme(self.family)).information
        for strip, _ in strips:
            # Censoring loses the variance of the score within the strip.
            lost = strip[1:, 1:] - np.outer(strip[0, 1:], strip[0, 1:]) / strip[0, 0]
            matrix = matrix + slopes.T @ lost @ slopes / np.exp(self._log_seen)
        return Fisher(self._given, self.free, matrix, slopes)

    def _smooth_parts(self, observation: Observation, at: Params) -> Iterator[tuple[float, Scheme]]:
        """The scheme cut wherever the score at `at` jumps, which no quadrature can follow, with each part's chance."""
        whole, (low, high) = observation.scheme(self.family), observation.exact_range
        rows = stand_in(self.family, self._params, whole)
        corners = (
            [] if self.family.discrete else breaks(self.family, at, np.unique(rows.lower[rows.lower == rows.upper]))
        )
        cuts = [observation.truncation[0], *sorted({x for x in corners if low < x < high}), observation.truncation[1]]
        for a, b in pairwise(cuts):
            share = np.exp(Window(self.family, self._params, a, b).log_mass - self._log_seen)
            yield float(share), replace(whole, low=np.array([a]), high=np.array([b]))

    def mean_score(self, at: Params) -> Floats:
        at = self._centred(at)
        (low, high), true, other = self._observation.exact_range, *(self.family.ends(**p) for p in (self._params, at))
        is_impossible = max(true.low, low) < other.low <= high or low <= other.high < min(true.high, high)
        if is_impossible or not Window(self.family, at, *self._observation.truncation).log_mass > -np.inf:
            raise DataError("There is no expected score: the truth gives values that are impossible under at=.")
        for parameter in self.family.parameters:
            name, domain = parameter.name, parameter.domain
            if name in self.free and (domain.whole or at[name] in (domain.low, domain.high)):
                raise DataError(f"There is no expected score: the likelihood has no slope in {name} at {at[name]:g}.")
        model, point, slopes = self._model(at)
        observation, strips = self._near_ends([end for end in self.ends if not end.movers], at)
        parts = self._smooth_parts(observation, at)
        score = sum(share * moments(model, point, self._params, scheme=part).score for share, part in parts)
        for strip, assumed in strips:
            lost = strip[0, 1:] - strip[0, 0] * assumed[0, 1:] / assumed[0, 0]
            score = score + lost @ slopes / np.exp(self._log_seen)
        return np.asarray(np.linalg.solve(slopes[independent_rows(slopes)].T, score), dtype=float)

    def alias(self) -> Params | None:
        """The values in which a fit would report this law, if they are others, as for swapped components."""
        if not (self.family.has_aliases or (self.family.working and self.family.working.has_aliases)):
            return None
        model, point, _ = self._at_truth
        if (other := model.canonical(point)) is None:
            return None
        found = model.params(other)
        return {name: float(value + self._origin * (name in self._locations)) for name, value in found.items()}

    def bias(self) -> Floats:
        """n times the bias of order 1/n, for each free parameter."""
        self._require_regular()
        model, point, _ = self._at_truth
        scheme = self._observation.scheme(self.family)
        return first_order_bias(model, point, lambda at: [at[name] for name in self.free], scheme)
