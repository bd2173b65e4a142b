"""Figures in the report's style."""

import textwrap
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beamtwin.analysis.report.figure_text import PlainTextFigure, drawable

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
SERIES_COLOURS = (*COLOURS, "#882255", "#999933", "#332288", "#8C510A", "#AA44CC", "#EE3377", "#115522", "#22BBBB")
"""For figures with more series than that palette has colours."""
MARKERS = "os^vDP*X"
"""They tell curves apart in black and white. They are filled the first time round, and hollow the second."""
TITLE_LETTERS_PER_INCH = 12

_series: WeakKeyDictionary[object, dict[str, dict[str, int]]] = WeakKeyDictionary()
"""The names that each figure has drawn, by group, numbered in their order."""


@dataclass(frozen=True)
class Plot:
    name: str
    """What its PDF and SVG files are named after."""
    figure: Figure
    caption: str


def new_figure(title: str, origin: str, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, as `Figure.subplots` gives them. The title says where its data came from.

    A report prints the title under the figure, and leaves it out of the figure's files.

    origin: "simulated", "measured", or a phrase such as "trained on simulated, tested on measured".
    options: `size` in inches, and whatever `Figure.subplots` takes.
    """
    size, heading = options.pop("size", (7.0, 3.8)), f"{title} ({origin} data)"
    figure = PlainTextFigure(figsize=size, layout="constrained")
    figure.set_label(heading)
    # Matplotlib's own wrapping would read dollar signs as mathematics.
    figure.suptitle(wrapped(heading, int(TITLE_LETTERS_PER_INCH * size[0])), fontsize=11)
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        style_axes(panel)
    return figure, axes


def style_axes(axes: Axes) -> None:
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)


def series_number(axes: Axes, name: str, group: str = "") -> int:
    """The same for a name in every panel of a figure, so that its colour can be too. Each group counts from 0."""
    numbers = _series.setdefault(axes.figure, {}).setdefault(group, {})
    return numbers.setdefault(name, len(numbers))


def series_colour(axes: Axes, name: str) -> str:
    return SERIES_COLOURS[series_number(axes, name) % len(SERIES_COLOURS)]


def series_style(axes: Axes, name: str) -> dict[str, Any]:
    """The label, colour and marker of the curve with this name."""
    number = series_number(axes, name)
    repeats = number // len(SERIES_COLOURS)  # a colour that comes again takes the next marker
    style = {"label": wrapped(name), "color": series_colour(axes, name)}
    style["marker"] = MARKERS[(number + repeats) % len(MARKERS)]
    if number // len(MARKERS) % 2:
        style["markerfacecolor"] = "white"
    return style


def wrapped(text: str, letters: int = 28) -> str:
    """A user's text on at most three lines of this many letters, so that a long name leaves room for the plot."""
    return textwrap.fill(drawable(text), letters, max_lines=3, placeholder="...")


def add_legend(figure: Figure, axes: Axes, **options: Any) -> None:
    """One panel's legend for the whole figure. options: as `Figure.legend` takes them."""
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, frameon=False, fontsize=9, **options)
