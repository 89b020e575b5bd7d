"""One chunk of a study's replicates, as a pure function of its seed and size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thetahat.data.censored import Censored
from thetahat.data.sample import Sample
from thetahat.engines.table import Floats
from thetahat.errors import DataError, Error
from thetahat.estimate.groups import Batch, estimate_groups
from thetahat.estimate.result import Status
from thetahat.families.family import Family, Params
from thetahat.inference.links import unlinked, wald_limits
from thetahat.inference.profile import drop_for
from thetahat.inference.simulate import FromLaw
from thetahat.likelihood.model import Model
from thetahat.likelihood.task import Task
from thetahat.theory.arguments import Target
from thetahat.theory.correction import Correction, slope_along
from thetahat.theory.ends import finite_ends
from thetahat.theory.observation import Observation
from thetahat.theory.tally import Tally

BUILT_IN = ("ml", "mvu", "bias_corrected")


class Chunk(NamedTuple):
    seed: np.random.SeedSequence
    n: int
    reps: int


@dataclass(frozen=True)
class Plan:
    """Use it with floating-point warnings silenced."""

    family: Family
    truth: dict[str, float]
    free: tuple[str, ...]
    observation: Observation
    targets: dict[str, Target]
    estimators: dict[str, str | Callable[[Any], Any]]
    unbiased: Callable[[Floats], dict[str, Floats]] | None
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
    def _correction(self) -> Correction:
        return Correction(self.family, self.free, self.observation, self.targets)

    @cached_property
    def _used(self) -> dict[str, list[str]]:
        """The free parameters that each target changes with, which may be fewer than it names."""
        base = self._lanes({name: self.truth[name] * np.array([1.01, 0.99]) + 1e-3 for name in self.free})
        return {
            label: [k for k in self.free if (target.on_lanes(base | {k: base[k] * 0.9}) != target.on_lanes(base)).any()]
            for label, target in self.targets.items()
        }

    @cached_property
    def _profiled(self) -> dict[str, str]:
        """For each row that gets profile intervals, the parameter whose intervals they are, or map from."""
        if self.interval != "profile":
            return {}
        found = {name: name for name in self.free}
        for label, target in self.targets.items():
            if len(needs := self._used[label]) == 1:
                domain = self.family.parameters[self.family.names.index(needs[0])].domain
                grid = unlinked(np.sinh(np.linspace(-4, 4, 801)), domain.low, domain.high)
                changes = np.diff(target.on_lanes(self._lanes({needs[0]: np.sort(grid)})))
                if (changes > 0).any() != (changes < 0).any():
                    found[label] = needs[0]
        return found

    def _lanes(self, estimates: Params) -> Params:
        given = {name: estimates[name] for name in self.free if name in estimates}
        return {name: np.float64(value) for name, value in self.truth.items()} | given

    def _with_targets(self, estimates: dict[str, Floats]) -> dict[str, Floats]:
        """A target that has no estimate of its own is that function of the parameters' estimates."""
        lanes, found = self._lanes(estimates), dict(estimates)
        for name, target in self.targets.items():
            needs = self._used[name]
            if name not in found and needs and all(need in estimates for need in needs):
                failed = np.isnan([estimates[need] for need in needs]).any(0)
                found[name] = np.where(failed, np.nan, target.on_lanes(lanes))
        return found

    def _loglik_near_profile(self, batch: Batch, name: str) -> Floats:
        """A lower bound on the profile at the true value: the other parameters go where a quadratic predicts."""
        place, sample = self.free.index(name), batch.task.sample
        shifts = batch.cov[:, place].T * (self.truth[name] - batch.params[name]) / batch.cov[:, place, place]
        others = {key: batch.params[key] + shift for key, shift in zip(self.free, shifts, strict=True) if key != name}
        ends, (least, greatest) = self.family.ends(**self._lanes(others)), sample.extent
        possible = (ends.low <= least) & (greatest <= ends.high)
        for parameter in (p for p in self.family.parameters if p.name in others):
            possible &= parameter.domain.holds(others[parameter.name])
        guess = {key: np.where(possible, lane, self.truth[key]) for key, lane in others.items()}
        return np.asarray(Model(Task(self.family, sample, self.truth | guess)).objective([])[0])

    def _profile_covers(self, batch: Batch, name: str) -> Floats:
        """A profile interval holds the truth just when the likelihood ratio there is under its cutoff."""
        moves = any(name in end.movers for end in finite_ends(self.family, self.truth, self.free))
        at_edge = moves & (batch.status != Status.MAXIMUM) & np.isnan(batch.se[name])
        cutoff = batch.loglik - np.where(at_edge, drop_for(self.level, True), drop_for(self.level))
        covers = self._loglik_near_profile(batch, name) >= cutoff
        if len(self.free) > 1 and len(doubtful := np.flatnonzero(~covers & ~np.isnan(cutoff))):
            held = Task(self.family, batch.task.sample.groups(doubtful), self.known | {name: self.truth[name]})
            covers[doubtful] = estimate_groups(held).loglik >= cutoff[doubtful]
        return np.asarray(covers, dtype=float)

    def _wald_covers(self, batch: Batch, name: str, estimates: Floats) -> Floats:
        if name in self.targets:
            lanes, target = self._lanes(batch.params), self.targets[name]
            used = [i for i, free in enumerate(self.free) if free in self._used[name]]
            names = [self.free[i] for i in used]
            slopes = np.reshape([slope_along(target, lanes, k, 0.01 * batch.se[k]) for k in names], (-1, len(batch)))
            se = np.sqrt(np.einsum("ir,rij,jr->r", slopes, batch.cov[:, used][:, :, used], slopes))
            low, high = wald_limits(estimates, se, -np.inf, np.inf, self.level)
        else:
            domain = self.family.parameters[self.family.names.index(name)].domain
            low, high = wald_limits(estimates, batch.se[name], domain.low, domain.high, self.level)
        truth = estimates - self._errors(name, estimates)
        return np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))

    def interval_for(self, name: str) -> str:
        return "profile" if name in self._profiled else "wald"

    def _own(self, label: str, function: Callable[[Any], Any], lower: Floats, upper: Floats) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        is_exact = self.observation.exact_range == self.observation.truncation
        for index, (x, high) in enumerate(zip(lower, upper, strict=True)):
            try:
                outcome = function(x.copy() if is_exact else Censored(x, high))
            except Error:
                continue
            for name, value in self._named(label, getattr(outcome, "params", outcome)).items():
                if name not in found:
                    found[name] = np.full(len(lower), np.nan)
                found[name][index] = value
        return self._with_targets(found) if found else {name: np.full(len(lower), np.nan) for name in self.free}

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

    def _errors(self, name: str, estimates: Floats) -> Floats:
        errors, turn = estimates - self.true_values[name], self.family.period
        return (errors + turn / 2) % turn - turn / 2 if turn and name == self.family.leading else errors

    def _maximum_likelihood(self, batch: Batch) -> dict[str, Tally]:
        estimates = self._with_targets({name: batch.params[name] for name in self.free})
        covers = {name: self._profile_covers(batch, name) for name in self.free if name in self._profiled}
        return {
            name: Tally.of(
                self._errors(name, found),
                covers[self._profiled[name]] if name in self._profiled else self._wald_covers(batch, name, found),
            )
            for name, found in estimates.items()
        }

    def _draw(self, chunk: Chunk) -> Sample:
        sampler = FromLaw(self.family, self.truth, self.observation.scheme(self.family, chunk.n))
        return sampler.draw(chunk.reps, np.random.default_rng(chunk.seed))

    @np.errstate(all="ignore")
    def run(self, chunk: Chunk) -> dict[str, dict[str, Tally]]:
        """A tally for each estimator and parameter. All the estimators see the same samples."""
        sample, tallies = self._draw(chunk), {}
        lower, upper = (ends.reshape(chunk.reps, chunk.n) for ends in (sample.lower, sample.upper))
        if any(kind in ("ml", "bias_corrected") for kind in self.estimators.values()):
            batch = estimate_groups(Task(self.family, sample, self.known))
        for label, kind in self.estimators.items():
            if kind == "ml":
                tallies[label] = self._maximum_likelihood(batch)
                continue
            if callable(kind):
                estimates = self._own(label, kind, lower, upper)
            elif kind == "bias_corrected":
                estimates = self._correction(self._lanes(batch.params), chunk.n)
            else:
                assert self.unbiased
                estimates = self.unbiased(lower)
            tallies[label] = {name: Tally.of(self._errors(name, found)) for name, found in estimates.items()}
        return tallies
