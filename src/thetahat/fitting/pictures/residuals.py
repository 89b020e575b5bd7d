"""What the pictures show where each row has a law of its own, or is not a single number."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from thetahat.engines.table import Floats, Indices
from thetahat.estimate.result import Result
from thetahat.families.family import Params
from thetahat.fitting.pictures.bands import share_limits
from thetahat.fitting.pictures.empirical import spread_ranks
from thetahat.inference.regression.covariates import quantile_residuals
from thetahat.likelihood.regression.task import RegressionTask
from thetahat.likelihood.vectors import VectorTask
from thetahat.report.plots.canvas import Panel
from thetahat.report.plots.law import Quantiles, Values
from thetahat.report.plots.residuals import Residuals
from thetahat.report.plots.tables import Shares

_MOST_ROWS, _MOST_SCATTERED, _MOST_RANKED = 200_000, 1500, 600
_ROWS_PER_QUARTILE, _MOST_QUARTILES = 30, 15
_MOST_COLUMNS, _MOST_LABELS = 6, 30


def _chosen_rows(weights: Floats | None, count: int) -> Indices:
    """Each row as often as it counts, or where that would be too many, an even draw from them."""
    total = count if weights is None else weights.sum()
    size = int(min(max(round(total), count), _MOST_ROWS))
    places = (np.arange(size) + np.random.default_rng(0).random(size)) * (total / size)
    return (places.astype(np.int64) if weights is None else np.searchsorted(weights.cumsum(), places)).clip(
        max=count - 1
    )


def _ranked(values: Floats) -> tuple[Floats, Floats]:
    """Some of the values in rising order, and the share below each."""
    ranks = spread_ranks(len(values), _MOST_RANKED)
    return np.sort(values)[ranks], (ranks + 0.5) / len(values)


class RowResiduals:
    """Quantile residuals, which are standard normal whatever each row's law is."""

    def __init__(self, task: RegressionTask, params: Params, level: float) -> None:
        self._params, self._level, self._total = params, level, float(task.sample.total_weight)
        self._task = task.take(_chosen_rows(task.sample.weights, len(task.sample)))

    @cached_property
    def _residuals(self) -> Floats:
        residuals = quantile_residuals(self._task, self._params, np.random.default_rng(0))
        # A row on the very end of its support has an infinite one.
        reach = max(abs(residuals[np.isfinite(residuals)]).max(initial=0.0), 4.0)
        return np.nan_to_num(residuals, posinf=reach, neginf=-reach)

    def qq(self) -> Quantiles:
        observed, shares = _ranked(self._residuals)
        low, high = ndtri(share_limits(shares, len(self._residuals), self._level))
        return Quantiles(
            Values("quantile residual"), "normal quantile", ndtri(shares), observed, (low, high), self._level
        )

    def residuals(self) -> Residuals:
        task, residuals = self._task, self._residuals
        if task.predictors:
            against, x = f"linear predictor of {task.predictors[0].parameter}", task.predictors[0].linear(self._params)
        else:
            against, x = next(iter(task.sample.known.items()))
        count = min(len(x) // _ROWS_PER_QUARTILE, int(np.cbrt(len(x))), _MOST_QUARTILES)
        strips = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x) if count > 1 else np.zeros(len(x))
        members = [strips == strip for strip in np.unique(strips)]
        centres = np.array([np.median(x[rows]) for rows in members])
        quartiles = np.transpose([np.quantile(residuals[rows], (0.25, 0.5, 0.75)) for rows in members])
        shown = np.random.default_rng(0).permutation(len(x))[:_MOST_SCATTERED]
        label = "data" if len(shown) >= self._total - 1 else f"{len(shown):,} of {self._total:,.0f} rows"
        return Residuals(against, x[shown], residuals[shown], centres, quartiles, label)


def vector_panels(task: VectorTask, result: Result, level: float) -> list[Panel]:
    """The share of each label, or each column against simulated values of the fitted law."""
    family = task.family
    if family.has_labels:
        shares = np.bincount(task.rows[:, 0].astype(np.int64), task.weights, len(family.names)) / task.weights.sum()
        top = np.argsort(-shares, kind="stable")[:_MOST_LABELS]
        names = [family.names[index] for index in top]
        title = "Labels" if len(top) == len(shares) else f"The commonest {len(top)} of {len(shares):,} labels"
        return [Shares(title, names, shares[top], np.array([result.params[name] for name in names]))]
    law = result.limit or result
    assert law.family is not None
    rows = task.rows[_chosen_rows(task.weights, len(task.rows)), :_MOST_COLUMNS]
    drawn = law.family.law(law.params).rvs(max(len(rows), 2_000_000 // max(task.rows.shape[1], 40)), random_state=0)
    panels: list[Panel] = []
    for column, values in enumerate(rows.T):
        observed, shares = _ranked(values)
        low, high = np.quantile(drawn[:, column], share_limits(shares, len(rows), level))
        expected = np.quantile(drawn[:, column], shares)
        panels.append(
            Quantiles(Values(f"column {column}"), f"{result.name} quantile", expected, observed, (low, high), level)
        )
    return panels
