"""One chunk of a study's replicates, as a pure function of its seed and size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error
from thetahat.estimate.groups import Batch, estimate_groups
from thetahat.families.family import Family, Params
from thetahat.inference.links import wald_limits
from thetahat.likelihood.task import Task
from thetahat.theory.arguments import Target
from thetahat.theory.correction import Correction, slope_along
from thetahat.theory.regularity import edge_power
from thetahat.theory.tally import Tally
from thetahat.theory.unbiased import Unbiased

BUILT_IN = ("ml", "mvu", "bias_corrected")


class Chunk(NamedTuple):
    seed: np.random.SeedSequence
    n: int
    reps: int


@dataclass(frozen=True)
class Plan:
    family: Family
    truth: dict[str, float]
    free: tuple[str, ...]
    targets: dict[str, Target]
    estimators: dict[str, str | Callable[[Floats], Any]]
    level: float
    interval: str

    @cached_property
    def known(self) -> dict[str, float]:
        return {name: value for name, value in self.truth.items() if name not in self.free}

    @cached_property
    def true_values(self) -> dict[str, float]:
        values, lanes = {name: self.truth[name] for name in self.free}, self._lanes({})
        for name, target in self.targets.items():
            value = np.asarray(target(lanes), dtype=float)
            if value.ndim or not np.isfinite(value):
                raise DataError(f"{name} in of= must be one finite number at the truth, but is {value}.")
            values[name] = float(value)
        return values

    @cached_property
    def unbiased(self) -> Unbiased:
        return Unbiased(self.family, self.known, list(self.free), self.targets)

    @cached_property
    def _correction(self) -> Correction:
        return Correction(self.family, self.free)

    def _lanes(self, estimates: Params) -> Params:
        given = {name: estimates[name] for name in self.free if name in estimates}
        return {name: np.float64(value) for name, value in self.truth.items()} | given

    def _with_targets(self, estimates: dict[str, Floats]) -> dict[str, Floats]:
        """A target that has no estimate of its own is that function of the parameters' estimates."""
        lanes, found = self._lanes(estimates), dict(estimates)
        for name, target in self.targets.items():
            needs = [need for need in target.needs if need in self.free]
            if name not in found and needs and all(need in estimates for need in needs):
                failed = np.isnan([estimates[need] for need in needs]).any(0)
                found[name] = np.where(failed, np.nan, target.on_lanes(lanes))
        return found

    def _profile_covers(self, batch: Batch, name: str, x: Floats) -> Floats:
        """A profile interval holds the truth just when the likelihood ratio there is under its cutoff."""
        if len(self.free) == 1:
            held = np.broadcast_to(self.family.logpdf(x.ravel(), **self._lanes({})), x.size)
            held = held.reshape(x.shape).sum(1)
        else:
            held = estimate_groups(replace(batch.task, fixed=self.known | {name: self.truth[name]})).loglik
        at_cliff = abs(edge_power(self.family, self.truth, name) - 1) < 0.01
        cutoff = scipy.special.chdtri(1 + at_cliff, 1 - self.level)
        return np.where(np.isnan(held), np.nan, 2 * (batch.loglik - held) <= cutoff)

    def _wald_covers(self, batch: Batch, name: str, estimates: Floats) -> Floats:
        if name in self.targets:
            lanes, target = self._lanes(batch.params), self.targets[name]
            used = [i for i, free in enumerate(self.free) if free in target.needs]
            names = [self.free[i] for i in used]
            slopes = np.reshape([slope_along(target, lanes, k, 1e-4 * batch.se[k]) for k in names], (-1, len(batch)))
            se = np.sqrt(np.einsum("ir,rij,jr->r", slopes, batch.cov[:, used][:, :, used], slopes))
            low, high = wald_limits(estimates, se, -np.inf, np.inf, self.level)
        else:
            domain = self.family.parameters[self.family.names.index(name)].domain
            low, high = wald_limits(estimates, batch.se[name], domain.low, domain.high, self.level)
        truth = self.true_values[name]
        return np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))

    def interval_for(self, name: str) -> str:
        return "wald" if name in self.targets else self.interval

    def _own(self, label: str, function: Callable[[Floats], Any], x: Floats) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for index, sample in enumerate(x):
            try:
                outcome = function(sample.copy())
            except Error:
                continue
            for name, value in self._named(label, getattr(outcome, "params", outcome)).items():
                if name not in found:
                    found[name] = np.full(len(x), np.nan)
                found[name][index] = value
        return self._with_targets(found) if found else {name: np.full(len(x), np.nan) for name in self.free}

    def _named(self, label: str, outcome: Any) -> Mapping[str, Any]:
        if outcome is None:
            return {}
        if isinstance(outcome, Mapping):
            named = {name: outcome[name] for name in self.true_values if name in outcome}
            if named and not any(map(np.ndim, named.values())):
                return named
        elif np.size(outcome) == len(self.free):
            return dict(zip(self.free, np.ravel(outcome), strict=True))
        elif np.size(outcome) == 1 == len(self.targets):
            return dict(zip(self.targets, np.ravel(outcome), strict=True))
        raise DataError(
            f"The estimator {label} must return a dict with a number for some of {', '.join(self.true_values)}, "
            f"but returned {str(outcome)[:60]}."
        )

    @np.errstate(all="ignore")
    def run(self, chunk: Chunk) -> dict[tuple[str, str], Tally]:
        """A tally for each estimator and parameter. All the estimators see the same samples."""
        values = self.family.sample(chunk.reps * chunk.n, self.truth, chunk.seed)
        x, tallies = values.reshape(chunk.reps, chunk.n), {}
        if {"ml", "bias_corrected"} & {kind for kind in self.estimators.values() if isinstance(kind, str)}:
            offsets = np.arange(chunk.reps + 1) * chunk.n
            batch = estimate_groups(Task(self.family, Sample(values, values, offsets=offsets), self.known))
        for label, kind in self.estimators.items():
            if callable(kind):
                estimates = self._own(label, kind, x)
            elif kind == "mvu":
                estimates = self.unbiased(x)
            elif kind == "bias_corrected":
                estimates = self._correction(self._lanes(batch.params), chunk.n, self.targets)
            else:
                estimates = self._with_targets({name: batch.params[name] for name in self.free})
            for name, found in estimates.items():
                covers = None
                if kind == "ml" and self.interval_for(name) == "wald":
                    covers = self._wald_covers(batch, name, found)
                elif kind == "ml":
                    covers = self._profile_covers(batch, name, x)
                tallies[label, name] = Tally.of(found - self.true_values[name], covers)
        return tallies
