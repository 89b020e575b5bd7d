"""The log-likelihood itself, in one parameter or two."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from thetahat.engines.table import Floats
from thetahat.report.plots.canvas import (
    ACCENT,
    GREY,
    INK,
    UNCLIPPED,
    Panel,
    add_legend,
    darker,
    lighter,
    name_axes,
    next_colour,
    percent,
    set_scale,
)
from thetahat.report.plots.law import Values

# The curve is shown down to this far below its top, or to whatever is marked on it.
_DEPTH = 7.7


def _estimate_label(estimates: Floats) -> str:
    return "estimate" if np.isfinite(estimates).all() else "estimate\nat infinity"


@dataclass(frozen=True)
class LikelihoodCurve(Panel):
    title: str
    parameter: Values
    x: Floats
    loglik: Floats
    """-inf where the data would be impossible."""
    height_label: str
    top: float
    drop: float
    """The values within this much of `top` make the interval."""
    level: float
    estimates: Floats
    truth: float | None
    path: Floats | None
    rug: Floats | None

    caption = "How well each value explains the data. Those above the dashed line make the confidence interval."

    def draw(self, ax: Axes) -> None:
        colour, possible, cutoff = next_colour(ax), np.isfinite(self.loglik), self.top - self.drop
        x, loglik = self.x[possible], self.loglik[possible]
        path, estimates = np.zeros(0) if self.path is None else self.path, self.estimates[np.isfinite(self.estimates)]
        lowest_mark = np.interp(np.r_[path, () if self.truth is None else self.truth], x, loglik).min(initial=self.top)
        depth = max(min(self.top - loglik.min(), max(_DEPTH, 1.1 * (self.top - lowest_mark))), 1.3 * self.drop)
        ax.plot(self.x, self.loglik, ".-" if self.parameter.whole else "-", color=colour, linewidth=1.8)
        shade = {"color": colour, "alpha": 0.16, "linewidth": 0, "label": f"{percent(self.level)} interval"}
        ax.fill_between(x, cutoff, loglik, where=loglik >= cutoff, interpolate=True, **shade)
        ax.axhline(cutoff, color=GREY, linewidth=0.9, linestyle="--")
        for outer, next_in, inner in ((*self.x[:2], x[0]), (*self.x[:-3:-1], x[-1])):
            if inner not in (outer, next_in):
                ax.axvspan(outer, inner, facecolor="none", edgecolor=lighter(GREY, 0.4), hatch="///", linewidth=0)
        if len(path):
            ax.plot(path, np.interp(path, x, loglik), ".", color=INK, markersize=4, label="path")
        heights, label = np.interp(estimates, x, loglik), _estimate_label(self.estimates)
        ax.plot(estimates, heights, "o", color=darker(colour), label=label, zorder=4, **UNCLIPPED)
        if self.truth is not None:
            ax.axvline(self.truth, color=ACCENT, linewidth=1.4, label="truth")
        if self.rug is not None:
            bottom = {"transform": ax.get_xaxis_transform(), "markersize": 10, "alpha": 0.7, **UNCLIPPED}
            ax.plot(self.rug, np.full(len(self.rug), 0.025), "|", color=INK, label="data", **bottom)
        set_scale(ax.xaxis, self.parameter.logarithmic, self.parameter.whole)
        ax.set_xmargin(0.02)
        ax.set_ylim(self.top - depth, self.top + 0.07 * depth)
        ax.ticklabel_format(axis="y", useOffset=False, style="plain")
        name_axes(ax, self.parameter.label, self.height_label)
        add_legend(ax, beside=self.truth is not None)


@dataclass(frozen=True)
class Slope(Panel):
    title: str
    parameter: Values
    x: Floats
    loglik: Floats
    height_label: str
    last: float
    truth: float | None
    path: Floats

    caption = "The search was stopped on a slope that has no top, so there is no interval."

    def draw(self, ax: Axes) -> None:
        colour, possible = next_colour(ax), np.isfinite(self.loglik)
        x, loglik = self.x[possible], self.loglik[possible]
        ax.plot(x, loglik, color=colour, linewidth=1.8, label="log-likelihood")
        if len(self.path):
            ax.plot(self.path, np.interp(self.path, x, loglik), ".", color=INK, markersize=4, label="path")
        ax.plot(self.last, np.interp(self.last, x, loglik), "o", color=darker(colour), label="last step")
        if self.truth is not None:
            ax.axvline(self.truth, color=ACCENT, linewidth=1.4, label="truth")
        set_scale(ax.xaxis)
        name_axes(ax, self.parameter.label, self.height_label)
        add_legend(ax)


@dataclass(frozen=True)
class Contours(Panel):
    title: str
    parameters: tuple[Values, Values]
    x: Floats
    y: Floats
    fall: Floats
    """How far the log-likelihood is below its top, on the mesh of `x` and `y`."""
    drops: dict[float, float]
    """The fall at the rim of the region of each confidence level."""
    estimates: Floats
    """This, `truth` and `path` have a line for each of the two parameters."""
    truth: Floats | None
    path: Floats | None

    caption = "The pairs of values that the data allow, at each level of confidence."

    def draw(self, ax: Axes) -> None:
        colour = next_colour(ax)
        for axis, parameter in zip((ax.xaxis, ax.yaxis), self.parameters, strict=True):
            set_scale(axis, parameter.logarithmic, parameter.whole)
        # The root of the fall is nearly linear, so it is what a coarse mesh interpolates well.
        distance, rims = np.sqrt(np.clip(self.fall, 0, 1e4)), np.sqrt(list(self.drops.values()))
        shades = [lighter(colour, strength) for strength in np.linspace(0.6, 0.1, len(rims))]
        ax.contourf(self.x, self.y, distance, [-1, *rims], colors=shades)
        ax.contour(self.x, self.y, distance, rims, colors=[colour], linewidths=0.7)
        for shade, level in zip(shades, self.drops, strict=True):
            ax.fill([], [], facecolor=shade, edgecolor=colour, linewidth=0.7, label=percent(level))
        if self.path is not None:
            ax.plot(*self.path, ".-", color=INK, markersize=3.5, linewidth=0.7, label="path")
        ring = {"markeredgecolor": "white", "zorder": 4, **UNCLIPPED}
        ax.plot(*self.estimates, "o", color=darker(colour), markersize=7, label=_estimate_label(self.estimates), **ring)
        if self.truth is not None:
            ax.plot(*self.truth, "X", color=ACCENT, markersize=9, label="truth", **ring)
        ax.use_sticky_edges = False
        ax.margins(0.02)
        name_axes(ax, *(parameter.label for parameter in self.parameters))
        add_legend(ax, beside=True)
