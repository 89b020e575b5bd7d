"""A fitted law against the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from matplotlib.ticker import NullLocator

from thetahat.engines.table import Floats
from thetahat.report.plots.canvas import (
    Panel,
    PlainNumbers,
    add_legend,
    darker,
    dots,
    lighter,
    name_axes,
    next_colour,
    percent,
    set_scale,
    shown,
)

# The marks on probability paper, most wanted first.
_SMALL_SHARES = (*10.0 ** -np.arange(1, 13), 0.3, 0.05, 0.2, 0.02, 0.005, 0.002, 0.0005, 0.0002, 0.4)
_PAPER_SHARES = (0.5, *(share for small in _SMALL_SHARES for share in (small, 1 - small)))


@dataclass(frozen=True)
class Values:
    """The axis that the data lie along."""

    label: str
    logarithmic: bool = False
    whole: bool = False

    @property
    def maps(self) -> tuple[Any, Any]:
        """The function from a value to its place along the axis, and the one back."""
        return (np.log, np.exp) if self.logarithmic else (np.asarray, np.asarray)


@dataclass(frozen=True)
class Curve:
    """Probabilities at or below some values."""

    x: Floats
    p: Floats


@dataclass(frozen=True)
class Band:
    """The area between two curves."""

    label: str
    low: Curve
    high: Curve


@dataclass(frozen=True)
class Histogram(Panel):
    values: Values
    edges: Floats
    heights: Floats
    x: Floats
    densities: dict[str, Floats]
    """Each law's, at `x`."""
    data_label: str
    note: str

    title = "Histogram and fitted law"
    caption = "The bars are the data, allowing for any censoring, truncation and weights. The line should follow them."

    def draw(self, ax: Axes) -> None:
        colours = [next_colour(ax) for _ in self.densities]
        widths = np.diff(self.edges)
        by_value = self.values.whole and widths.max() == 1
        face = lighter(colours[0] if len(colours) == 1 else "grey", 0.4)
        outline: dict[str, Any] = {"edgecolor": "white", "linewidth": 0.6, "alpha": 0.8}
        ax.bar(self.edges[:-1], self.heights, widths, align="edge", color=face, label=self.data_label, **outline)
        for (name, density), colour, dash in zip(self.densities.items(), colours, ("-", "--", ":"), strict=False):
            style = {"marker": "o", "markersize": 4.5, "linewidth": 0.8} if by_value else {"linewidth": 2}
            ax.plot(self.x, density, color=colour, linestyle=dash, label=shown(name, 36), **style)
        # A density may be unbounded, which must not flatten the bars.
        tallest = self.heights.max()
        top = np.clip(np.nanmax([0, *np.ravel(list(self.densities.values()))]), tallest, 2 * tallest)
        if self.values.whole and self.values.logarithmic:
            ax.set_ylim(self.heights[self.heights > 0].min() / 5, 2 * top)
            set_scale(ax.yaxis, logarithmic=True)
        else:
            ax.set_ylim(0, (1.25 if self.note else 1.1) * top)
            ax.yaxis.set_major_formatter(PlainNumbers())
        set_scale(ax.xaxis, self.values.logarithmic, self.values.whole)
        height = "probability" if self.values.whole else "share per decade" if self.values.logarithmic else "density"
        name_axes(ax, self.values.label, height)
        add_legend(ax, note=self.note)


@dataclass(frozen=True)
class _AgainstData(Panel):
    values: Values
    name: str
    fitted: Curve
    band: Band | None
    data: Curve
    data_label: str

    def _draw_law(self, ax: Axes, place: Any) -> Any:
        """`place` takes a curve to its horizontal and vertical positions. Returns the colour used."""
        colour = next_colour(ax)
        ax.plot(*place(self.fitted), color=colour, linewidth=1.8, label=shown(self.name, 36))
        if band := self.band:
            outline = np.hstack((place(band.low), np.fliplr(place(band.high))))
            # The band may reach far beyond the data, so it has no say in the limits.
            shape = Polygon(outline.T, facecolor=colour, alpha=0.16, linewidth=0, label=band.label)
            ax.add_artist(shape)
        return colour


@dataclass(frozen=True)
class Cumulative(_AgainstData):
    condition: str
    """What truncation makes the probabilities conditional on."""
    survival: bool
    view: tuple[float, float] | None
    """The values to show, if a few far ones would squeeze the rest."""

    caption = "The steps are what the data say with no family assumed. The fitted curve should stay close to them."

    @property
    def title(self) -> str:  # type: ignore[override]
        return "Survival function" if self.survival else "Distribution function"

    def draw(self, ax: Axes) -> None:
        def place(curve: Curve) -> tuple[Floats, Floats]:
            return curve.x, 1 - curve.p if self.survival else curve.p

        colour = self._draw_law(ax, place)
        ax.plot(*place(self.data), color=darker(colour), linewidth=1.1, label=self.data_label, zorder=3)
        for curve in (self.band.low, self.band.high) if self.band else ():
            ends = ax.dataLim.intervalx.copy()
            ax.update_datalim(np.transpose(place(Curve(ends, np.interp(ends, curve.x, curve.p)))))
        set_scale(ax.xaxis, self.values.logarithmic, self.values.whole)
        ax.set_xmargin(0.01)
        if self.view:
            ax.set_xlim(*self.view)
        name_axes(ax, self.values.label, "probability above" if self.survival else "probability at or below")
        add_legend(ax, note=self.condition)


@dataclass(frozen=True)
class ProbabilityPaper(_AgainstData):
    ruling: Curve
    """The height on the paper, as `x`, of each of some rising probabilities."""

    title = "Probability plot"
    caption = "The probability scale is stretched to show the tails. The points should lie along the line."

    def draw(self, ax: Axes) -> None:
        logits, heights = scipy.special.logit(self.ruling.p), self.ruling.x

        def height_of(p: Any) -> Any:
            return np.interp(scipy.special.logit(np.clip(p, 0, 1)), logits, heights)

        ax.set_yscale("function", functions=(height_of, lambda y: scipy.special.expit(np.interp(y, heights, logits))))
        colour = self._draw_law(ax, lambda curve: (curve.x, curve.p))
        dots(ax, self.data.x, self.data.p, colour, self.data_label)
        set_scale(ax.xaxis, self.values.logarithmic, self.values.whole)
        least, most = ax.dataLim.intervaly
        ax.margins(0.02)
        gap, ticks = (height_of(most) - height_of(least)) / 15, list[float]()
        for share in _PAPER_SHARES:
            if least <= share <= most and all(abs(height_of(share) - height_of(tick)) > gap for tick in ticks):
                ticks.append(share)
        ax.set_yticks(sorted(ticks), [percent(tick) for tick in sorted(ticks)], usetex=False)
        ax.yaxis.set_minor_locator(NullLocator())
        name_axes(ax, self.values.label, "probability at or below")
        add_legend(ax, "upper left")


@dataclass(frozen=True)
class ReturnLevels(_AgainstData):
    title = "Return levels"
    caption = (
        "The level that is exceeded once in so many observations, on average: for yearly maxima, once in so many years."
    )

    def draw(self, ax: Axes) -> None:
        def place(curve: Curve) -> tuple[Floats, Floats]:
            return 1 / np.maximum(1 - curve.p, 1e-16), curve.x

        colour = self._draw_law(ax, place)
        dots(ax, *place(self.data), colour, self.data_label)
        if self.band:
            least, most = ax.dataLim.intervaly
            highest = np.interp(self.fitted.p[-1], self.band.high.p, self.band.high.x)
            ax.update_datalim([(2, min(highest, 2 * most - least))])
        set_scale(ax.xaxis, logarithmic=True)
        set_scale(ax.yaxis, self.values.logarithmic, self.values.whole)
        ax.set_xmargin(0.01)
        name_axes(ax, "return period", self.values.label)
        add_legend(ax, "upper left")


@dataclass(frozen=True)
class Quantiles(Panel):
    values: Values
    reference: str
    """What the horizontal axis holds."""
    expected: Floats
    observed: Floats
    envelope: tuple[Floats, Floats] | None = None
    """The range that each point would fall in, were the law the true one."""
    level: float = 0.95

    title = "Q-Q plot"
    caption = "Each value against the one expected at its rank. The points should lie along the diagonal."

    def draw(self, ax: Axes) -> None:
        colour = next_colour(ax)
        dots(ax, self.expected, self.observed, colour)
        ends = self.expected.min(), self.expected.max()
        ax.plot(ends, ends, color=colour, linewidth=1.4)
        if self.envelope:
            low, high = self.envelope
            outline = np.transpose([np.r_[self.expected, self.expected[::-1]], np.r_[low, high[::-1]]])
            label = f"{percent(self.level)} range of each point"
            ax.add_artist(Polygon(outline, facecolor=colour, alpha=0.16, linewidth=0, label=label))
        for axis in (ax.xaxis, ax.yaxis):
            set_scale(axis, self.values.logarithmic, self.values.whole)
        name_axes(ax, self.reference, self.values.label)
        add_legend(ax, "upper left")
