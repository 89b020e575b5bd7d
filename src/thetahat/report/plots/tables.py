"""Pictures with a line for each family, group or label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from thetahat.engines.table import Floats
from thetahat.report.plots.canvas import (
    GREY,
    UNCLIPPED,
    Panel,
    add_legend,
    darker,
    lighter,
    name_axes,
    name_rows,
    next_colour,
    set_scale,
)

# Families this close to the best are as good as tied with it (Burnham and Anderson 2002).
TIE = 2.0


@dataclass(frozen=True)
class _Lines(Panel):
    title: str
    names: Sequence[Any]

    @property
    def height(self) -> float:
        return max(super().height, 1 + 0.19 * len(self.names))


@dataclass(frozen=True)
class Ranks(_Lines):
    criterion: str
    differences: Floats

    caption = "Shorter is better. Families in the shaded strip, within 2 of the best, are as good as tied with it."

    def draw(self, ax: Axes) -> None:
        colour, places = next_colour(ax), np.arange(len(self.names))
        colours = [colour if gap < TIE else GREY for gap in self.differences]
        ax.axvspan(0, TIE, color=colour, alpha=0.12, linewidth=0)
        ax.hlines(places, 0, self.differences, colors=colours, linewidth=1.5)
        ax.scatter(self.differences, places, 26, colours, zorder=3, **UNCLIPPED)
        for place, gap in enumerate(self.differences):
            text = f"{gap:,.{int(gap < 100)}f}" if place else "best"
            ax.annotate(text, (gap, place), (6, 0), textcoords="offset points", va="center", fontsize="small")
        largest = max(self.differences.max(), 5.0)
        if largest > 30:
            ax.set_xscale("symlog", linthresh=TIE, linscale=0.5)
            marks = [0, TIE, *10.0 ** np.arange(1, np.log10(largest), 1 + (largest > 1e5))]
            ax.set_xticks(marks, [f"{mark:,.0f}" for mark in marks])
        ax.set_xlim(0, largest**1.25 if largest > 30 else 1.15 * largest)
        name_rows(ax, self.names)
        name_axes(ax, f"{self.criterion} less the best", "")


@dataclass(frozen=True)
class Forest(_Lines):
    """Each group's estimate of one parameter or quantile."""

    estimates: Floats
    low: Floats
    high: Floats
    interval: str
    """The name of the limits, such as "95% Wald interval". Empty if there are none."""

    caption = "Each group's estimate, with its interval where it has one."

    def draw(self, ax: Axes) -> None:
        colour, places = next_colour(ax), np.arange(len(self.names))
        ax.hlines(places, self.low, self.high, colors=[colour], linewidth=1.8)
        ax.plot(self.estimates, places, "o", color=darker(colour), markersize=5)
        for place in places[~np.isfinite(self.estimates)]:
            text = "no estimate" if np.isnan(self.estimates[place]) else "infinite"
            ax.text(0.02, place, text, transform=ax.get_yaxis_transform(), va="center", color=GREY, fontsize="small")
        set_scale(ax.xaxis)
        name_rows(ax, self.names)
        name_axes(ax, f"estimate and {self.interval}" if self.interval else "estimate", "")


@dataclass(frozen=True)
class Spread(Panel):
    """The estimates of one parameter, from too many groups to name."""

    title: str
    edges: Floats
    counts: Floats
    left_out: int
    """How many are missing, infinite, or too far out to draw."""

    caption = "How the estimates vary from group to group, through real differences and through chance."

    def draw(self, ax: Axes) -> None:
        face = lighter(next_colour(ax), 0.6)
        ax.bar(self.edges[:-1], self.counts, np.diff(self.edges), align="edge", color=face, edgecolor="white")
        set_scale(ax.xaxis)
        set_scale(ax.yaxis, whole=True)
        name_axes(ax, "estimate" + f" ({self.left_out:,} missing or off the scale)" * bool(self.left_out), "groups")


@dataclass(frozen=True)
class Shares(_Lines):
    """How often each label occurs."""

    observed: Floats
    fitted: Floats

    caption = "The bars are each label's share of the data, and the points its fitted probability."

    def draw(self, ax: Axes) -> None:
        colour, places = next_colour(ax), np.arange(len(self.names))
        ax.barh(places, self.observed, color=lighter(colour, 0.35), label="data")
        ax.plot(self.fitted, places, "o", color=colour, label="fitted")
        name_rows(ax, self.names)
        name_axes(ax, "probability", "")
        add_legend(ax, "lower right")
