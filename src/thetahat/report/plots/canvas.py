"""What all the pictures share: figures, colours, number axes, and text that is never read as mathematics."""

import io
import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator, NullFormatter

from thetahat.errors import DataError

INK, GREY, ACCENT = "#1f2933", "#7b8794", "#d9480f"
PALETTE = ("#1c6fbb", "#e8890c", "#1a9873", "#b5539c", "#7f6a3f", "#56b4e9")
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any text that a user may have supplied."""
UNCLIPPED: dict[str, Any] = {"clip_on": False, "in_layout": False}
"""For a mark that may sit on the frame."""

_WIDTH, _HEIGHT = 4.8, 3.5
_LONGEST_LABEL = 60


class Panel(ABC):
    """One picture."""

    title: str
    caption: str
    """How to read it, in a sentence or two."""

    @abstractmethod
    def draw(self, ax: Axes) -> None: ...

    @property
    def height(self) -> float:
        """In inches."""
        return _HEIGHT


def figure_of(panels: Sequence[Panel], ax: Any = None, title: str = "", columns: int = 0) -> Figure:
    """Draw on the user's axes, or on a new figure that `pyplot.show` knows of."""
    if ax is not None:
        axes = checked_axes(ax, len(panels))
    else:
        from matplotlib import pyplot

        columns = columns or (2 if len(panels) == 4 else min(len(panels), 3))
        axes = _laid_out(pyplot.figure(layout="constrained"), panels, columns)
        if title:
            axes[0].figure.suptitle(shown(title, 50 * columns), fontweight="bold", color=INK, **PLAIN)
    for panel, place in zip(panels, axes, strict=True):
        _draw(panel, place)
    figure: Figure = axes[0].figure.figure
    return figure


def checked_axes(ax: Any, count: int) -> list[Axes]:
    axes = list(np.ravel(ax))
    if not all(isinstance(place, Axes) for place in axes):
        raise DataError(f"ax= takes Matplotlib axes, such as those from pyplot.subplots(), not a {type(ax).__name__}.")
    if len(axes) != count:
        raise DataError(f"This picture has {count} panel{'s' * (count != 1)}, but ax= holds {len(axes)}.")
    return axes


def svg_of(panel: Panel) -> bytes:
    """The picture alone, the same whatever the user's Matplotlib settings are. Its text stays text."""
    buffer = io.BytesIO()
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "thetahat"})
        # The browser sets the text, in fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(layout="constrained")
        _draw(panel, _laid_out(figure, [panel], 1)[0])
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return buffer.getvalue()


def _laid_out(figure: Figure, panels: Sequence[Panel], columns: int) -> list[Axes]:
    lines = math.ceil(len(panels) / columns)
    figure.set_size_inches(_WIDTH * columns, max(panel.height for panel in panels) * lines)
    axes = [figure.add_subplot(lines, columns, place + 1) for place in range(len(panels))]
    for ax in axes:
        ax.set_prop_cycle(color=PALETTE)
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_color(GREY)
        ax.tick_params(which="both", color=GREY, labelsize="small")
        ax.grid(color=GREY, alpha=0.18, linewidth=0.6)
        ax.set_axisbelow(True)
    return axes


@np.errstate(all="ignore")
def _draw(panel: Panel, ax: Axes) -> None:
    panel.draw(ax)
    ax.set_title(shown(panel.title), loc="left", fontsize="medium", fontweight="bold", **PLAIN)


def shown(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text on one line, and short enough to leave room for the picture."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    line = line if len(line) <= longest else line[: longest - 1] + "…"
    # A legend drops any label that begins with an underscore.
    return f" {line}" if line.startswith("_") else line


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(shown(x), **PLAIN)
    ax.set_ylabel(shown(y, 45), **PLAIN)


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Label the heights 0, 1, 2 and so on, from the top down."""
    ax.set_yticks(range(len(names)), [shown(name, 32) for name in names], **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=7)
    ax.grid(False, axis="y")


def add_legend(ax: Axes, place: Any = "best", note: str = "", *, beside: bool = False) -> None:
    where = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handlelength": 1.2} if beside else {"loc": place}
    legend = ax.legend(fontsize="small", title=note, title_fontsize="small", alignment="left", **where)
    legend.get_frame().set(linewidth=0, alpha=0.7)
    for text in legend.get_texts():
        text.set(**PLAIN)


def next_colour(ax: Axes) -> Any:
    """Taken from the axes' own cycle, so that fits drawn over one another can be told apart."""
    (line,) = ax.plot([], [])
    line.remove()
    return line.get_color()


def darker(colour: Any) -> Any:
    return tuple(0.5 * part for part in to_rgb(colour))


def lighter(colour: Any, strength: float) -> Any:
    return tuple(1 - strength * (1 - part) for part in to_rgb(colour))


def dots(ax: Axes, x: Any, y: Any, colour: Any, label: str = "data") -> None:
    size = float(np.interp(len(x), (30, 400), (4.5, 2.2)))
    ax.plot(x, y, "o", markersize=size, markeredgewidth=0, color=darker(colour), alpha=0.85, label=label, zorder=3)


class PlainNumbers(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        text = f"{x:,.10g}" if 1e-4 <= abs(x) < 1e7 else f"{x:g}".replace("e+0", "e").replace("e-0", "e-")
        return self.fix_minus(text)


class _LogTicks(LogLocator):
    """Round numbers, about as many on an axis that spans a few percent as on one that spans many decades."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        span = max(vmin, vmax) / min(vmin, vmax) if min(vmin, vmax) > 0 else math.inf
        if span < 6:
            return MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax)
        room = min(self.axis.get_tick_space(), 8) if isinstance(self.axis, Axis) else 8
        per_decade = 0.8 * room / math.log10(span)
        subs = (1.0, 2.0, 5.0) if per_decade >= 3 else (1.0, 3.0) if per_decade >= 2 or span < 30 else (1.0,)
        return LogLocator(subs=subs, numticks=max(room, 4)).tick_values(vmin, vmax)


def set_scale(axis: Axis, logarithmic: bool = False, whole: bool = False) -> None:
    """Ticks that read as plain numbers."""
    if logarithmic:
        (axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale)("log")
        axis.set_major_locator(_LogTicks())
        axis.set_major_formatter(PlainNumbers())
        axis.set_minor_formatter(NullFormatter())
    else:
        # Matplotlib's count of the room across allows for three digits, and values often have five.
        room = axis.get_tick_space()
        bins = min(max(room * 2 // 3, 2), 7) if axis is axis.axes.xaxis else min(room, 9)
        axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1 if whole else 2))


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"
