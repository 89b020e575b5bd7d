"""Simulation studies: how estimators behave at finite sample sizes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.engines.cluster import spread, spread_widely
from thetahat.errors import DataError, Error, unknown_name
from thetahat.families.family import Family
from thetahat.families.mixture import Mixture
from thetahat.inference.links import checked_level
from thetahat.progress import Progress
from thetahat.theory.arguments import Target, as_targets, label_of, law_at, scalar_family, whole_number
from thetahat.theory.bounds import variance_bound
from thetahat.theory.experiment import Experiment
from thetahat.theory.observation import Limits, Observation
from thetahat.theory.replicates import BUILT_IN, Chunk, Plan
from thetahat.theory.screening import may_have_mvu
from thetahat.theory.study_result import Key, Study
from thetahat.theory.tally import Tally

if TYPE_CHECKING:
    from thetahat.theory.unbiased import Unbiased

_CHUNK_ROWS, _CHUNK_REPS = 480_000, 10_000
# A mixture is searched a sample at a time. Short chunks keep the progress bar moving and a cluster busy.
_SLOW_CHUNK_REPS = 20
_LARGEST_N = _MOST_REPS = 100_000_000
_MOST_VALUES = 10**11
_INTERVALS = ("profile", "wald")


def _labelled(estimators: Any) -> dict[str, Any]:
    if isinstance(estimators, Mapping):
        found = {str(label): kind for label, kind in estimators.items()}
    else:
        found = {}
        listed = [estimators] if isinstance(estimators, str) or callable(estimators) else estimators
        for place, kind in enumerate(listed, 1):
            label = kind if isinstance(kind, str) else label_of(kind, f"estimator_{place}")
            found[label if found.get(label, kind) == kind else f"{label}_{place}"] = kind
    for kind in found.values():
        if not callable(kind) and kind not in BUILT_IN:
            raise unknown_name("estimator", kind, BUILT_IN)
    if not found:
        raise DataError("estimators= is empty.")
    return found


def _sizes(n: Any) -> list[int]:
    sizes = list(dict.fromkeys(whole_number(size, "n") for size in np.ravel(n).tolist()))
    if not sizes or max(sizes) > _LARGEST_N:
        raise DataError(f"n= takes one or more sample sizes, each at most {_LARGEST_N:,}.")
    return sizes


def _entropy(seed: Any) -> int:
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**63))
    return whole_number(seed, "seed", 0)


def _chunks(family: Family, sizes: list[int], reps: int, seed: int) -> Iterator[Chunk]:
    """A size's samples depend on nothing else in the study, so adding to a study changes no row."""
    for n in sizes:
        most = min(max(_CHUNK_ROWS // n, 1), _SLOW_CHUNK_REPS if isinstance(family, Mixture) else _CHUNK_REPS)
        for first in range(0, reps, most):
            yield Chunk(np.random.SeedSequence(seed, spawn_key=(n, first)), n, min(most, reps - first))


def _row_bounds(plan: Plan, notes: list[str]) -> dict[str, float]:
    wanted = {name: name for name in plan.free} | {name: target.function for name, target in plan.targets.items()}
    try:
        root = Experiment(plan.family, plan.truth, plan.free, plan.observation).fisher().root_of_bound()
        return dict(variance_bound(wanted, plan.truth, plan.free, root))
    except Error as error:
        notes.append(str(error))
        return {}


def _unbiased(
    family: Family, truth: dict[str, float], free: tuple[str, ...], targets: dict[str, Target], seen: Observation
) -> "Unbiased":
    if not seen.is_complete:
        raise DataError("There is no MVU estimator to give for censored, truncated or binned data.")
    if not may_have_mvu(family, truth, free, targets.values()):
        raise DataError(
            f"No complete sufficient statistic with an unbiased estimator in closed form was found for {family.name}. "
            'For estimates with little bias, use "bias_corrected".'
        )
    from thetahat.theory.unbiased import Unbiased

    return Unbiased(family, {name: value for name, value in truth.items() if name not in free}, targets)


def _without_bar(plan: Plan, chunk: Chunk) -> dict[str, dict[str, Tally]]:
    """A thread does not know of the study's progress bar, so its fits would each show their own."""
    with Progress(0, ""):
        return plan.run(chunk)


def _tallies(plan: Plan, sizes: list[int], reps: int, seed: int) -> dict[Key, Tally]:
    tallies: dict[Key, Tally] = {}
    chunks = list(_chunks(plan.family, sizes, reps, seed))
    # A user's function may not be safe in threads, a mixture's search holds the GIL, and a long sample
    # has its rows shared among the cores already.
    has_own = any(map(callable, plan.estimators.values()))
    in_turn = has_own or isinstance(plan.family, Mixture) or max(sizes) > _CHUNK_ROWS or len(chunks) == 1
    outcomes = spread(plan.run, chunks) if in_turn else spread_widely(partial(_without_bar, plan), chunks)
    with Progress(reps * len(sizes), "Simulating") as progress:
        for chunk, found in zip(chunks, outcomes, strict=True):
            for label, by_name in found.items():
                for name, tally in by_name.items():
                    key = label, chunk.n, name
                    tallies[key] = tallies[key] + tally if key in tallies else tally
            progress.advance(chunk.reps)
    keys = ((label, size, name) for label in plan.estimators for size in sizes for name in plan.true_values)
    return {key: tallies[key] for key in keys if key in tallies}


@np.errstate(all="ignore")
def study(
    family: Any,
    truth: Mapping[str, float],
    n: int | Sequence[int] = (5, 20),
    reps: int = 10_000,
    estimators: Any = None,
    of: Any = None,
    fixed: Any = None,
    seed: int | np.random.Generator | None = 0,
    *,
    level: float = 0.95,
    interval: str = "profile",
    censoring: Limits = None,
    truncation: Limits = None,
    bins: Any = None,
) -> Study:
    """Draw `reps` samples of each size from the truth, and measure how the estimators do on them.

    A replicate without an estimate is counted in `failed` and left out of the other figures.

    Args:
        estimators: Some of "ml", "mvu", "bias_corrected" and your own functions, in a list or in a dict
            by label. By default "ml", and "mvu" where there is one. A function takes one sample and
            returns a dict by name, or a number for each free parameter.
        of: Functions of the parameters by name, which get rows of their own.
        fixed: The known parameters: a dict of values, or names whose values are in `truth`.
        interval: Whose coverage to measure: "profile", as in `Fit.confint`, or the quicker "wald".
        censoring: As in `information`, like `truncation` and `bins`. Your own functions then get a `Censored`.

    >>> result = th.study("exponential", {"rate": 1.0}, n=10)
    >>> result["mvu", 10, "rate"]["mse"] < result["ml", 10, "rate"]["mse"]
    True
    """
    family = scalar_family(family, "A study")
    values, free = law_at(family, truth, fixed, "truth")
    sizes, reps, seed = _sizes(n), whole_number(reps, "reps", 2), _entropy(seed)
    if reps > _MOST_REPS:
        raise DataError(f"reps must be at most {_MOST_REPS:,}, not {reps:,}.")
    if reps * sum(sizes) > _MOST_VALUES:
        raise DataError(f"A study draws at most {_MOST_VALUES:,} values in all. Lower reps= or n=.")
    if interval not in _INTERVALS:
        raise unknown_name("interval", interval, _INTERVALS)
    level, targets, notes = checked_level(level), as_targets(of, family.names), list[str]()
    observation = Observation.checked(censoring, truncation, bins)
    if alias := Experiment(family, values, free, observation).alias():
        values = alias
        notes.append("The truth is written as a fit would report the same law.")
    labelled, unbiased = _labelled(("ml", "mvu") if estimators is None else estimators), None
    if "mvu" in labelled.values():
        try:
            unbiased = _unbiased(family, values, free, targets, observation)
        except DataError:
            if not (labelled := {label: kind for label, kind in labelled.items() if kind != "mvu"}):
                raise
        lacking = [name for name in (*free, *targets) if not unbiased or name not in unbiased.names]
        if lacking and estimators is not None:
            notes.append(f"No MVU estimator was found for {', '.join(lacking)}.")
    plan = Plan(family, values, free, observation, targets, labelled, unbiased, level, interval)
    return Study(plan, reps, _tallies(plan, sizes, reps, seed), _row_bounds(plan, notes), notes)
