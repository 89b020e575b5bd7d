"""The residuals of a model whose law differs from row to row."""

from dataclasses import dataclass

from matplotlib.axes import Axes

from thetahat.engines.table import Floats
from thetahat.report.plots.canvas import ACCENT, GREY, Panel, add_legend, dots, name_axes, next_colour, set_scale

_NORMAL_QUARTILES = (-0.6745, 0.0, 0.6745)


@dataclass(frozen=True)
class Residuals(Panel):
    against: str
    x: Floats
    residuals: Floats
    centres: Floats
    quartiles: Floats
    """The three quartiles of the residuals near each of `centres`, a line for each."""
    data_label: str

    title = "Residuals"
    caption = (
        "If the model is right, the points scatter like standard normal values everywhere, with no trend and no fan. "
        "A count or a censored value gets a random residual from the range that it covers."
    )

    def draw(self, ax: Axes) -> None:
        for quartile in _NORMAL_QUARTILES:
            ax.axhline(quartile, color=GREY, linewidth=0.9, linestyle="--" if quartile else "-")
        dots(ax, self.x, self.residuals, next_colour(ax), self.data_label)
        if len(self.centres) > 1:
            lines = ax.plot(self.centres, self.quartiles.T, color=ACCENT, linewidth=1.6, zorder=4)
            lines[0].set_label("quartiles")
        reach = 1.3 * max(abs(self.residuals).max(), 2.0)
        ax.set_ylim(-reach, reach)
        set_scale(ax.xaxis)
        name_axes(ax, self.against, "quantile residual")
        add_legend(ax, "upper left")
