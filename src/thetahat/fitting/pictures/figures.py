"""Which pictures each kind of result has, and the figures made of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from thetahat.data.partitions.excerpt import Excerpt
from thetahat.engines.table import Floats
from thetahat.errors import DataError, unknown_name
from thetahat.estimate.result import Status
from thetahat.fitting.compare import CRITERIA, Ranking
from thetahat.fitting.groups import Fits
from thetahat.fitting.pictures import empirical
from thetahat.fitting.pictures.bins import bin_edges
from thetahat.fitting.pictures.law import LawAndData
from thetahat.fitting.pictures.likelihood import Landscape, checked_truth
from thetahat.fitting.pictures.residuals import RowResiduals, vector_panels
from thetahat.fitting.pictures.unfinished import is_unfinished, slope
from thetahat.fitting.result import Fit
from thetahat.inference.links import checked_level
from thetahat.inference.quantities import law_of
from thetahat.inference.regression.request import Request
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.task import Task
from thetahat.likelihood.vectors import VectorTask
from thetahat.report.plots.canvas import Panel, figure_of, percent
from thetahat.report.plots.tables import Forest, Ranks, Spread
from thetahat.report.sheet import METHODS, GroupEstimates, key_label, subject

MOST_PROFILES = 12
_MOST_RANKED, _MOST_OVERLAID, _MOST_NAMED_GROUPS = 15, 3, 40


@dataclass(frozen=True)
class Menu:
    """The pictures of a fit against its data. Each is worked out only when called for."""

    kinds: Mapping[str, Callable[[], Panel | list[Panel]]]
    overview: Sequence[str]
    """The few that suit the fit best."""
    note: str = ""

    @np.errstate(all="ignore")
    def panels(self, kinds: Sequence[str]) -> list[Panel]:
        made = (self.kinds[kind]() for kind in kinds)
        return [panel for some in made for panel in (some if isinstance(some, list) else [some])]


@np.errstate(all="ignore")
def menu_of(fit: Fit, label: str, level: float) -> Menu:
    task, result = fit._fitted.require_task("A picture"), fit._result
    if isinstance(task, VectorTask):
        kind = "density" if task.family.has_labels else "qq"
        return Menu({kind: lambda: vector_panels(task, result, level)}, [kind])
    if not isinstance(task, Task | Request):
        return Menu({}, [])
    note = "drawn from a sample of the rows" * isinstance(task.sample, Excerpt)
    if result.status is Status.MAXIMUM and not note:
        fit._fitted.peak("A picture")  # It refuses data that have changed since the fit.
    if isinstance(task, Request) or task.sample.known:
        law = law_of(result)
        assert law.family is not None
        rows = task.law if isinstance(task, Request) else RegressionTask(law.family, task.sample, ())
        checks = RowResiduals(rows, law.params, level)
        return Menu({"residuals": checks.residuals, "qq": checks.qq}, ["residuals", "qq"], note)
    both = LawAndData(fit, task.sample, label, level)
    kinds: dict[str, Callable[[], Panel]] = {
        "density": both.density,
        "cdf": both.cdf,
        "survival": both.survival,
        "qq": both.qq,
        "probability": both.probability,
        "return_level": both.return_level,
    }
    overview = ["density", "survival" if both.has_survivors else "cdf", "qq", "probability"]
    return Menu(kinds, overview[:2] if task.family.discrete else overview, note)


def _checked_names(names: Sequence[str], free: Sequence[str]) -> Sequence[str]:
    if not free:
        raise DataError("Every parameter is fixed, so there is no estimate to draw.")
    for name in names:
        if name not in free:
            raise unknown_name("estimated parameter", name, free)
    if len(set(names)) < len(names):
        raise DataError("Name each parameter once.")
    return names or free[:MOST_PROFILES]


@np.errstate(all="ignore")
def likelihood_panels(
    fit: Fit, names: Sequence[str], truth: Mapping[str, Any] | None = None, level: float = 0.95, *, joint: bool = True
) -> list[Panel]:
    """Contours if `joint` and there are two parameters, and otherwise a curve for each."""
    names, truth = _checked_names(names, fit.free), checked_truth(truth, fit.params)
    if is_unfinished(fit._fitted):
        return [slope(fit._fitted, name, truth) for name in names]
    landscape = Landscape(fit._fitted, truth)
    # Probabilities that sum to 1 have no joint region when there are only two of them.
    if joint and len(names) == 2 and fit._result.size > 1:
        return [landscape.contours(names)]
    return [landscape.curve(name, level) for name in names]


def plot_likelihood(fit: Fit, names: Sequence[str], truth: Mapping[str, Any] | None, ax: Any) -> Figure:
    return figure_of(likelihood_panels(fit, names, truth), ax)


def plot_fit(fit: Fit, kind: str | None, ax: Any, label: str, level: float) -> Figure:
    level, title = checked_level(level), subject(fit._result)
    menu = menu_of(fit, label, level)
    if kind == "profiles" or (kind is None and not menu.kinds):
        return figure_of(likelihood_panels(fit, (), level=level, joint=False), ax, title)
    if kind is not None and kind not in list(menu.kinds):
        raise unknown_name("picture of this fit:", kind, [*menu.kinds, "profiles"])
    kinds = [kind] if kind else menu.overview if ax is None else menu.overview[: np.size(ax)]
    return figure_of(menu.panels(kinds), ax, ", ".join(filter(None, ("" if kind else title, menu.note))))


@np.errstate(all="ignore")
def ranking_panels(ranking: Ranking, label: str) -> list[Panel]:
    names = ranking.names[:_MOST_RANKED]
    title = (
        "Families, best first" if len(names) == len(ranking) else f"The best {len(names)} of {len(ranking)} families"
    )
    panels: list[Panel] = [Ranks(title, names, CRITERIA[ranking.criterion], ranking.differences[: len(names)])]
    best, *others = ranking.fits[:_MOST_OVERLAID]
    if not any(fit._fitted.task.sample.known for fit in (best, *others)):
        panels.append(LawAndData(best, best._fitted.task.sample, label, 0.95).density(others))
    return panels


def plot_ranking(ranking: Ranking, ax: Any, label: str) -> Figure:
    return figure_of(ranking_panels(ranking, label)[: None if ax is None else np.size(ax)], ax)


def wald_estimates(fits: Fits, level: float) -> GroupEstimates:
    limits = fits.confint(level, "wald")
    return GroupEstimates(
        {name: (fits.params[name], fits.se[name], *limits[name]) for name in fits.free}, level, "wald"
    )


@np.errstate(all="ignore")
def group_panels(fits: Fits, estimates: GroupEstimates, names: Sequence[str] = ()) -> list[Panel]:
    chosen = {name: estimates.numbers[name] for name in _checked_names(names, list(estimates.numbers))}
    if len(fits) > _MOST_NAMED_GROUPS:
        return [_spread(name, values) for name, (values, *_) in chosen.items()]
    keys = [key_label(key) for key in fits.keys]
    interval = f"{percent(estimates.level)} interval ({METHODS[estimates.method]})" if estimates.method else ""
    return [Forest(name, keys, values, low, high, interval) for name, (values, _, low, high) in chosen.items()]


def _spread(name: str, estimates: Floats) -> Spread:
    finite = estimates[np.isfinite(estimates)]
    edges = np.array([0.0, 1.0])
    if len(finite):
        edges = bin_edges(empirical.estimate(finite, finite, None, -np.inf, np.inf), len(finite), False, False)
    counts = np.histogram(finite, edges)[0]
    return Spread(name, edges, counts, len(estimates) - int(counts.sum()))


def plot_groups(fits: Fits, names: Sequence[str], ax: Any) -> Figure:
    return figure_of(group_panels(fits, wald_estimates(fits, 0.95), names), ax)
