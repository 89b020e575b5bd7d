"""Fit many families to one sample, and rank them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from thetahat.data.gather import checked, gather
from thetahat.data.partitions.excerpt import Excerpt
from thetahat.data.partitions.lazy import has_lazy
from thetahat.data.sample import Sample
from thetahat.errors import DataError, Error, NoMaximumError, unknown_name
from thetahat.estimate.single import estimate
from thetahat.families.family import Family
from thetahat.families.registry import as_family
from thetahat.fitting import pictures
from thetahat.fitting.request import task_for
from thetahat.fitting.result import Fit
from thetahat.inference import candidates
from thetahat.likelihood.chart import chart_for
from thetahat.progress import tracked

if TYPE_CHECKING:
    from pathlib import Path
    from types import ModuleType

    from matplotlib.figure import Figure

CRITERIA = {"aicc": "AICc", "aic": "AIC", "bic": "BIC"}
KINDS = ("auto", "continuous", "discrete")


class Ranking:
    """The fits of several families to one sample, best first.

    Attributes:
        fits: The fits, and in `names` their families' names.
        differences: Each one's criterion less the best one's. Under 2 is as good as a tie.
        weights: Their Akaike weights, which sum to 1.
        skipped: The reason for each family that has no fit, by name.
        kind: Whether the families are "continuous" or "discrete"; `note` says why, where there was a choice.
    """

    def __init__(self, fits: Mapping[str, Fit], skipped: dict[str, str], criterion: str, kind: str, note: str) -> None:
        self.names = sorted(fits, key=lambda name: getattr(fits[name], criterion))
        self.fits = [fits[name] for name in self.names]
        self.skipped, self.criterion, self.kind, self.note = skipped, criterion, kind, note
        self.values = np.array([getattr(fit, criterion) for fit in self.fits])
        self.differences = self.values - self.values[0]
        self.weights = np.exp(-self.differences / 2) / np.exp(-self.differences / 2).sum()

    @property
    def best(self) -> Fit:
        return self.fits[0]

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def __getitem__(self, key: int | str) -> Fit:
        """A fit by its place or by its family's name."""
        return dict(zip(self.names, self.fits, strict=True))[key] if isinstance(key, str) else self.fits[key]

    def columns(self) -> dict[str, list[Any]]:
        return {
            "family": self.names,
            "parameters": [fit._result.size for fit in self.fits],
            "loglik": [fit.loglik for fit in self.fits],
            self.criterion: self.values.tolist(),
            "difference": self.differences.tolist(),
            "weight": self.weights.tolist(),
            "status": [fit.status.value for fit in self.fits],
        }

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_dict(self) -> dict[str, Any]:
        """The ranking as plain values, ready for strict JSON."""
        places = zip(self.fits, self.differences.tolist(), self.weights.tolist(), strict=True)
        fits = [fit.to_dict() | {"difference": gap, "weight": weight} for fit, gap, weight in places]
        about = {"criterion": self.criterion, "kind": self.kind, "note": self.note, "best": self.names[0]}
        return about | {"fits": fits, "skipped": dict(self.skipped)}

    def plot(self, *, ax: Any = None, label: str = "") -> Figure:
        """Each family's criterion less the best one's, and the best few laws over the data. One `ax` gets the first."""
        return pictures.plot_ranking(self, ax, label)

    def report(self, path: str | Path, *, title: str = "", label: str = "", quantiles: Sequence[float] = ()) -> None:
        """Write one self-contained HTML page, with the ranking and a report on the best fit."""
        pictures.write_report(self, path, title=title, label=label, quantiles=quantiles)

    def _sheet(self) -> tuple[str, list[list[str]], list[str]]:
        label = CRITERIA[self.criterion]
        rows = [["", "parameters", "log-likelihood", label, "difference", "weight", "status"]]
        for name, size, *numbers, weight, status in zip(*self.columns().values(), strict=True):
            rows.append([name, str(size), *(f"{x:.2f}" for x in numbers), f"{weight:.3f}", status])
        title = f"Families ranked by {label}: {self.names[0]} is best. {self.note}".strip()
        return title, rows, [f"Skipped {name}: {reason}" for name, reason in self.skipped.items()]

    def _laid_out_by(self, layout: ModuleType) -> str:
        from thetahat.report.sheet import Sheet

        title, rows, skipped = self._sheet()
        return str(layout.laid_out(Sheet(title, [], rows, skipped)))

    def __repr__(self) -> str:
        from thetahat.report import text

        return self._laid_out_by(text)

    def _repr_html_(self) -> str:
        from thetahat.report import html

        return self._laid_out_by(html)


def _kind_for(sample: Sample, given: list[Family] | None, kind: str) -> tuple[bool, str]:
    """Whether to rank discrete families, and a note if the data alone decided that."""
    if kind != "auto":
        return kind == "discrete", ""
    if given and len({family.discrete for family in given}) == 1:
        return given[0].discrete, ""
    if candidates.looks_like_counts(sample):
        return True, "The data look like counts, so the families are discrete; kind='continuous' decides otherwise."
    if candidates.is_whole(sample):
        return False, "The whole numbers were taken as measurements; kind='discrete' takes them as counts."
    return False, ""


def _given_families(families: Any) -> list[Family]:
    listed = list(families) if isinstance(families, list | tuple | set | Mapping | np.ndarray) else [families]
    given = list(dict.fromkeys(map(as_family, listed)))
    if not given:
        raise DataError("families= is empty. Leave it out to try every family that suits the data.")
    return given


def _by_name(families: list[Family]) -> dict[str, Family]:
    """Families that share a name, as SciPy's gamma does with ours, are told apart by their parameters."""
    named: dict[str, Family] = {}
    for place, family in enumerate(families, 1):
        choices = family.name, repr(family), f"{family.name} {place}"
        named[next(name for name in choices if name not in named)] = family
    return named


def _reason_to_skip(family: Family, discrete: bool, by_default: bool, fixed: Mapping[str, Any]) -> str:
    if family.multivariate:
        return "Its rows are not single numbers."
    if family.discrete != discrete:
        own, others = ("densities", "probabilities") if discrete else ("probabilities", "densities")
        return f"It gives {own}, which cannot be ranked against {others}."
    if by_default and family.period:
        return "It is for angles. Name it in families= if the data are."
    unknown = [p.name for p in family.parameters if p.known and p.name not in fixed]
    return f"It needs {unknown[0]}, which can be given in fixed=." if unknown else ""


def _gathered(data: Any, weights: Any, truncation: Any, by_row: Mapping[str, Any], missing: str) -> Sample:
    if has_lazy(data, weights):
        from thetahat.fitting.partitioned.fit import sample_of_partitions

        return sample_of_partitions(data, weights, truncation, by_row, missing)
    return checked(gather(data, weights, truncation, by_row), missing)


def _fit(sample: Sample, family: Family, fixed: Mapping[str, Any], engine: str, criterion: str) -> Fit:
    """The rows are gathered and checked once, and shared by every fit."""
    own = {name: sample.known.get(name, value) for name, value in fixed.items() if name in family.names}
    task = task_for(sample.lower if sample.known else [], family, fixed=own, engine=engine)
    task.sample = replace(sample, known=task.sample.known)
    size = len(chart_for(task.family, tuple(task.fixed), tuple(task.sample.known), (), (), False).moving)
    if criterion == "aicc" and sample.total_weight <= size + 1:
        raise DataError(f"The data are too few for the AICc of {size} parameter{'s' * (size != 1)}.")
    if isinstance(sample, Excerpt):
        from thetahat.fitting.partitioned.fit import refuse_outside_support

        refuse_outside_support(task)
    return Fit(estimate(task), task)


def compare(
    data: Any,
    families: Any = None,
    criterion: str = "aicc",
    *,
    kind: str = "auto",
    weights: Any = None,
    truncation: tuple[Any, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    engine: str = "auto",
    missing: str = "raise",
) -> Ranking:
    """Fit several families to one sample and rank them. The best may still fit badly: test it.

    Args:
        families: Those to try. By default, every built-in one of the data's kind.
        criterion: "aicc", "aic" or "bic".
        kind: "continuous" or "discrete", since densities and probabilities cannot be ranked together.
            By default, whole numbers that look like counts get the discrete families.
        fixed: Known parameters, for whichever families have one of that name.

    The other arguments are those of `fit`.

    >>> th.compare([0, 1, 1, 2, 2, 2, 3, 4], ["poisson", "negative_binomial", "normal"]).names
    ['poisson', 'negative_binomial']
    """
    if criterion not in CRITERIA:
        raise unknown_name("criterion", criterion, CRITERIA)
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    given, fixed = None if families is None else _given_families(families), fixed or {}
    by_row = {name: value for name, value in fixed.items() if has_lazy(value) or np.ndim(value)}
    sample = _gathered(data, weights, truncation, by_row, missing)
    discrete, note = _kind_for(sample, given, kind)
    tried = given or candidates.default_families(sample, discrete)
    known = {name for family in tried for name in family.names}
    if unknown := sorted(fixed.keys() - known):
        raise unknown_name("parameter in fixed=:", unknown[0], sorted(known))
    fits, skipped = {}, {}
    refusal: type[Error] = DataError
    for name, family in tracked(_by_name(tried).items(), len(tried), "Comparing families"):
        if reason := _reason_to_skip(family, discrete, given is None, fixed):
            skipped[name] = reason
            continue
        try:
            fits[name] = _fit(sample, family, fixed, engine, criterion)
        except Error as error:
            reason = str(error).removeprefix(f"Cannot fit {family.name}: ")
            skipped[name] = reason[0].upper() + reason[1:]
            if not isinstance(error, DataError):
                refusal = NoMaximumError
    if not fits:
        reasons = " ".join(f"{name}: {reason}" for name, reason in list(skipped.items())[:4])
        raise refusal(f"No family could be fitted. {reasons}")
    return Ranking(fits, skipped, criterion, "discrete" if discrete else "continuous", note)
