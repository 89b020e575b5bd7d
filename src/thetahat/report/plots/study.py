"""A simulation study: bias, mean squared error and the shape of the errors, for each parameter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from thetahat.engines.table import Floats
from thetahat.report.plots.canvas import GREY, INK, PALETTE, Panel, add_legend, figure_of, name_axes, set_scale, shown

Row = Mapping[str, Any]

_REACH, _BIN_WIDTH = 4.5, 0.25
_MARKERS = "osD^vP"


@dataclass(frozen=True)
class _OfParameter(Panel):
    parameter: str
    rows: Sequence[Row]
    estimators: Sequence[str]
    """All those of the study, so that each keeps its colour from panel to panel."""

    def _series(self) -> Iterator[tuple[int, str, list[Row]]]:
        for place, estimator in enumerate(self.estimators):
            if rows := [row for row in self.rows if row["estimator"] == estimator]:
                yield place % len(PALETTE), estimator, sorted(rows, key=lambda row: row["n"])

    def _against_size(self, ax: Axes, figure: str) -> None:
        """One figure of each estimator, with two Monte Carlo errors on either side."""
        for place, estimator, rows in self._series():
            n, values, errors = np.array([[row[key] for key in ("n", figure, f"{figure}_se")] for row in rows], float).T
            values, errors = (np.where(np.isfinite(line), line, np.nan) for line in (values, errors))
            style: dict[str, Any] = {
                "color": PALETTE[place],
                "marker": _MARKERS[place],
                "elinewidth": 1,
                "linewidth": 1.3,
            }
            # Each is smaller than the last, since estimators often coincide.
            style["markersize"] = max(8 - 3 * place, 3.5)
            ax.errorbar(n, values, 2 * errors, label=shown(estimator, 30), **style)
        sizes = sorted({row["n"] for row in self.rows})
        ax.set_xlim(sizes[0] / 1.2, sizes[-1] * 1.2)
        set_scale(ax.xaxis, logarithmic=True)
        if len(sizes) <= 7:
            ax.set_xticks(sizes)
            ax.xaxis.set_minor_locator(NullLocator())


class _Bias(_OfParameter):
    title = "Bias"

    def draw(self, ax: Axes) -> None:
        ax.axhline(0, color=GREY, linewidth=0.9)
        self._against_size(ax, "bias")
        name_axes(ax, "sample size", f"bias of {self.parameter}")
        add_legend(ax)


class _SquaredError(_OfParameter):
    title = "Mean squared error"

    def draw(self, ax: Axes) -> None:
        self._against_size(ax, "mse")
        row = self.rows[0]
        if 0 < row["crlb"] < np.inf:
            n = np.array(ax.get_xlim())
            ax.plot(n, row["crlb"] * row["n"] / n, "--", color=INK, linewidth=1.1, label="Cramér-Rao bound")
        set_scale(ax.yaxis, logarithmic=any(0 < row["mse"] < np.inf for row in self.rows))
        name_axes(ax, "sample size", f"MSE of {self.parameter}")
        add_legend(ax)


@dataclass(frozen=True)
class _Errors(_OfParameter):
    errors: Mapping[tuple[str, int, str], Floats]

    title = "Standardised errors"

    def draw(self, ax: Axes) -> None:
        z = np.linspace(-_REACH, _REACH, 181)
        ax.fill_between(z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), color=GREY, alpha=0.25, linewidth=0, label="normal")
        for count, (place, estimator, rows) in enumerate(self._series()):
            # The first estimator is shown at the smallest size too, to show the approach to the normal.
            for row in [rows[0], rows[-1]] if count == 0 and len(rows) > 1 else [rows[-1]]:
                errors = self.errors[estimator, row["n"], self.parameter]
                edges = _bin_edges(errors)
                heights = np.histogram(errors[np.isfinite(errors)], edges)[0] / np.diff(edges) / max(len(errors), 1)
                label, dash = f"{shown(estimator, 20)}, n = {row['n']:,}", "-" if row is rows[-1] else ":"
                ax.stairs(heights, edges, color=PALETTE[place], linestyle=dash, linewidth=1.4, label=label)
        ax.set_xlim(-_REACH, _REACH)
        ax.set_ylim(0, 1.15 * ax.get_ylim()[1])
        unit = "root of the bound" if np.isfinite(self.rows[0]["crlb"]) else "its standard deviation"
        name_axes(ax, f"error in {shown(self.parameter, 20)} / {unit}", "density")
        add_legend(ax, "upper left")


def _bin_edges(errors: Floats) -> Floats:
    """Even bins, moved to lie between the values where these are few, as those of a count are."""
    edges, values = (
        np.arange(-_REACH, _REACH + _BIN_WIDTH, _BIN_WIDTH),
        np.unique(errors[abs(errors) < _REACH].round(9)),
    )
    if not 2 < len(values) < len(errors) / 10:
        return edges
    between = np.r_[1.5 * values[0] - values[1] / 2, (values[1:] + values[:-1]) / 2, 1.5 * values[-1] - values[-2] / 2]
    return np.unique(between[np.searchsorted(between, edges).clip(max=len(between) - 1)])


def study_figure(
    title: str, rows: Sequence[Row], errors: Mapping[tuple[str, int, str], Floats], ax: Any = None
) -> Figure:
    """A line of three panels for each parameter. `errors` are standardised, by estimator, size and parameter."""
    estimators, panels = list(dict.fromkeys(row["estimator"] for row in rows)), list[Panel]()
    for parameter in dict.fromkeys(row["parameter"] for row in rows):
        about = parameter, [row for row in rows if row["parameter"] == parameter], estimators
        panels += [_Bias(*about), _SquaredError(*about), _Errors(*about, errors)]
    return figure_of(panels, ax, title, columns=3)
