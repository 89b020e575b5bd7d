"""Simulation studies: how estimators behave at finite sample sizes."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import tee
from typing import Any

import numpy as np

from thetahat.data.columns import as_numbers
from thetahat.engines.cluster import spread
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.inference.links import checked_level
from thetahat.progress import Progress
from thetahat.report import html, text
from thetahat.report.digits import count, rounded
from thetahat.report.record import strict
from thetahat.theory.arguments import as_targets, label_of, law_at, scalar_family, whole_number
from thetahat.theory.bounds import bound_for, inverted, row_information
from thetahat.theory.replicates import BUILT_IN, Chunk, Plan
from thetahat.theory.tally import Tally

Key = tuple[str, int, str]
"""An estimator, a sample size and a parameter."""

_CHUNK_ROWS, _CHUNK_REPS = 480_000, 10_000
_LARGEST_N = 100_000_000
_INTERVALS = ("profile", "wald")


class Study:
    """A row for each estimator, sample size and parameter. `study["ml", 20, "rate"]` is one, as a dict."""

    def __init__(
        self, plan: Plan, reps: int, tallies: dict[Key, Tally], bounds: dict[str, float], notes: list[str]
    ) -> None:
        self.family, self.truth, self.reps, self.level = plan.family.name, plan.truth, reps, plan.level
        self.notes, self._tallies = notes, tallies
        self._rows: dict[Key, dict[str, Any]] = {}
        for (estimator, n, name), tally in tallies.items():
            self._rows[estimator, n, name] = {
                "estimator": estimator,
                "n": n,
                "parameter": name,
                "truth": plan.true_values[name],
                **tally.figures(bounds.get(name, math.nan) / n),
                "interval": plan.interval_for(name) if tally.intervals else None,
                "failed": reps - tally.count,
            }

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [dict(row) for row in self._rows.values()]

    def __getitem__(self, key: Key) -> dict[str, Any]:
        return dict(self._rows[key])

    def __iter__(self) -> Iterator[Key]:
        return iter(self._rows)

    def miss_probability(self, eps: float) -> dict[Key, float]:
        """The share of estimates further than `eps` from the truth, among each row's first 100,000."""
        if (distance := as_numbers(eps, "eps")).ndim or not distance >= 0:
            raise DataError(f"eps must be one number of at least 0, not {eps!r}.")
        return {
            key: float((abs(tally.errors) > distance).mean()) if tally.count else math.nan
            for key, tally in self._tallies.items()
        }

    @np.errstate(all="ignore")
    def standardised_errors(self) -> dict[Key, Floats]:
        """Each row's first 100,000 errors over the root of its bound, or failing that, of its variance."""
        return {key: tally.standardised(self._rows[key]["crlb"]) for key, tally in self._tallies.items()}

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.rows)

    def to_dict(self) -> dict[str, Any]:
        fields = ("family", "truth", "reps", "level", "rows", "notes")
        return {name: strict(getattr(self, name)) for name in fields}

    def _title(self) -> str:
        truth = ", ".join(f"{name} = {value:g}" for name, value in self.truth.items())
        return f"{self.family} at {truth}: {count(self.reps)} replicates"

    def _table(self) -> list[list[str]]:
        figures = ("bias", "variance", "mse", "crlb", "efficiency", "coverage")
        lines = [["parameter", "estimator", "n", *figures, "failed"]]
        order = list(dict.fromkeys(name for _, _, name in self))
        for row in sorted(self.rows, key=lambda row: (order.index(row["parameter"]), row["n"])):
            errors = row | {"crlb_se": row["crlb"] / 100}
            numbers = [rounded(row[name], errors[f"{name}_se"]) for name in figures]
            lines.append([row["parameter"], row["estimator"], count(row["n"]), *numbers, count(row["failed"])])
        return lines

    def _footer(self) -> list[str]:
        kinds = {row["interval"]: None for row in self.rows if row["interval"]}
        names = " and ".join({"profile": "profile likelihood", "wald": "Wald"}[kind] for kind in kinds)
        coverage = f" Coverage is of {100 * self.level:g}% {names} intervals." * bool(kinds)
        return [f"The last two digits are within Monte Carlo error.{coverage}", *self.notes]

    def __repr__(self) -> str:
        footer = (textwrap.fill(line, 100) for line in self._footer())
        return "\n".join([self._title(), "", text.table(self._table(), left=2), "", *footer])

    def _repr_html_(self) -> str:
        footer = "".join(f"<p>{escape(line)}</p>" for line in self._footer())
        return f"<div><p><strong>{escape(self._title())}</strong></p>{html.table(self._table())}{footer}</div>"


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


def _chunks(sizes: list[int], reps: int, seed: int) -> Iterator[Chunk]:
    """A size's samples depend on nothing else in the study, so adding to a study changes no row."""
    for n in sizes:
        most = min(max(_CHUNK_ROWS // n, 1), _CHUNK_REPS)
        for first in range(0, reps, most):
            yield Chunk(np.random.SeedSequence(seed, spawn_key=(n, first)), n, min(most, reps - first))


def _row_bounds(plan: Plan, notes: list[str]) -> dict[str, float]:
    try:
        cov = inverted(row_information(plan.family, plan.truth, plan.free), plan.free)
        wanted = {name: name for name in plan.free} | {name: t.function for name, t in plan.targets.items()}
        return dict(bound_for(wanted, plan.truth, plan.free, cov))
    except DataError as error:
        notes.append(str(error))
        return {}


def _drop_missing_estimators(plan: Plan, is_default: bool, notes: list[str]) -> None:
    for label in [label for label, kind in plan.estimators.items() if kind == "mvu"]:
        try:
            lacking = [name for name in plan.true_values if name not in plan.unbiased.names]
        except DataError:
            if len(plan.estimators) == 1:
                raise
            lacking = list(plan.true_values)
        if lacking and not is_default:
            notes.append(f"No MVU estimator was found for {', '.join(lacking)}.")
        if len(lacking) == len(plan.true_values):
            del plan.estimators[label]
    if not plan.estimators:
        raise DataError(notes[-1])


@np.errstate(all="ignore")
def study(
    family: Any,
    truth: Mapping[str, float],
    n: int | Sequence[int] = (5, 20),
    reps: int = 10_000,
    estimators: Any = None,
    of: Any = None,
    fixed: Any = None,
    seed: int = 0,
    *,
    level: float = 0.95,
    interval: str = "profile",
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

    >>> result = th.study("exponential", {"rate": 1.0}, n=10)
    >>> result["mvu", 10, "rate"]["mse"] < result["ml", 10, "rate"]["mse"]
    True
    """
    family = scalar_family(family, "A study")
    values, free = law_at(family, truth, fixed, "truth")
    sizes, reps, seed = _sizes(n), whole_number(reps, "reps", 2), whole_number(seed, "seed", 0)
    if interval not in _INTERVALS:
        raise unknown_name("interval", interval, _INTERVALS)
    labelled = _labelled(("ml", "mvu") if estimators is None else estimators)
    plan = Plan(family, values, free, as_targets(of, family.names), labelled, checked_level(level), interval)
    names, notes, tallies = list(plan.true_values), list[str](), dict[Key, Tally]()
    _drop_missing_estimators(plan, estimators is None, notes)
    bounds = _row_bounds(plan, notes)
    chunks, sent = tee(_chunks(sizes, reps, seed))
    with Progress(reps * len(sizes), "Simulating") as progress:
        for chunk, found in zip(chunks, spread(plan.run, sent), strict=True):
            for (label, name), tally in found.items():
                key = label, chunk.n, name
                tallies[key] = tallies[key] + tally if key in tallies else tally
            progress.advance(chunk.reps)
    keys = ((label, size, name) for label in plan.estimators for size in sizes for name in names)
    return Study(plan, reps, {key: tallies[key] for key in keys if key in tallies}, bounds, notes)
