"""Results as figures for a paper: at the width of a column or a page, in small type, and without a title."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import FixedLocator

from beamtwin.analysis.comparison.paper import draw_against_parameters, draw_top_k
from beamtwin.analysis.report.bars import MAX_BARS, bar_scores, draw_bars, row_labels
from beamtwin.analysis.report.figure_text import PlainTextFigure
from beamtwin.analysis.report.figures import style_axes, wrapped
from beamtwin.common.errors import InputError, suggest

if TYPE_CHECKING:
    from beamtwin.analysis.results import Chart, Results

CURVES_IN = 2.2
"""The height of a panel of curves, with its axis labels."""
PANEL_NAME_IN = 0.2
FONT_PT = 8
MAX_PANELS = 24
LEGEND: dict[str, Any] = {"frameon": False, "columnspacing": 1, "handletextpad": 0.5, "borderpad": 0.1}
KINDS: dict[str, "Chart"] = {"top-k": draw_top_k, "parameters": draw_against_parameters}


class _Panel(NamedTuple):
    name: str
    results: "Results"
    chart: "Chart"


def paper_figure(
    named: Sequence[tuple[str, "Results"]],
    per_row: int,
    score: str | None,
    kind: str | None,
    names: Mapping[str, str] | None,
    width: float,
    height: float | None,
) -> Figure:
    """named: results, each after the name of its panels. The rest is as `Results.plot` takes it."""
    panels = [panel for name, results in named for panel in _panels(name, results, score, kind)]
    rows = -(-len(panels) // per_row)
    return _figure(panels, -(-len(panels) // rows), score, names or {}, width, height)


def has_figure(results: "Results") -> bool:
    """Whether the results can be plotted without choosing a score."""
    if results.charts:
        return len(results.charts) <= MAX_PANELS
    return 0 < len(results.rows) <= MAX_BARS and bool(bar_scores(results))


def _panels(name: str, results: "Results", score: str | None, kind: str | None) -> list[_Panel]:
    rows = results.plain_rows()
    numbers = list(dict.fromkeys(key for row in rows for key, value in row.items() if type(value) in (int, float)))
    if not numbers:
        raise InputError(f"{results.title!r} has no numbers to plot.")
    if score is not None and score not in numbers:
        choices = [key for key in numbers if not key.endswith(("_low", "_high"))]
        raise InputError(f"{results.title!r} has no values of {score!r}. {suggest(score, choices)}")
    if kind is not None:
        if kind not in KINDS:
            raise InputError(f"There is no figure of the kind {kind!r}. {suggest(kind, KINDS)}")
        if score or not all("top3" in row and "total_parameters" in row for row in rows):
            raise InputError(f"The kind {kind!r} takes no score, and needs the beams of `compare` or `evaluate`.")
        return [_Panel(name, results, KINDS[kind])]
    if results.charts:
        return [_Panel(", ".join(filter(None, (name, part))), results, chart) for part, chart in results.charts.items()]
    if len(rows) > MAX_BARS:
        raise InputError(f"{results.title!r} has {len(rows)} rows; at most {MAX_BARS} are drawn. Use to_pandas().")
    if score is None and not bar_scores(results):
        raise InputError(f"{results.title!r} has no main score. Name a column, as in plot({numbers[-1]!r}).")
    datasets = dict.fromkeys(row.get("data") for row in rows)  # `run` has rows on each of several
    if len(datasets) == 1:
        return [_Panel(name, results, draw_bars)]
    parts = {data: replace(results, rows=[row for row in results.rows if row.get("data") == data]) for data in datasets}
    return [_Panel(f"{name}, {data}" if name else str(data), part, draw_bars) for data, part in parts.items()]


def _figure(
    panels: list[_Panel], columns: int, score: str | None, names: Mapping[str, str], width: float, height: float | None
) -> Figure:
    if len(panels) > MAX_PANELS:
        raise InputError(f"That makes {len(panels)} panels, and a figure holds {MAX_PANELS}. Plot fewer at a time.")
    for inches in (width, height):
        if inches is not None and not (isinstance(inches, int | float) and 1 <= inches <= 100):
            raise InputError(f"A figure can't measure {inches!r}. Give 1 to 100 inches, such as 3.5.")
    by_row = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    heights_in = [max(_height_in(panel, score) for panel in row) for row in by_row]
    rows = len(by_row)
    with mpl.rc_context({"font.size": FONT_PT, "lines.linewidth": 1.2, "lines.markersize": 4}):
        figure = PlainTextFigure(figsize=(width, CURVES_IN), layout="constrained")
        grid = figure.add_gridspec(rows, columns, height_ratios=heights_in, wspace=0.06)
        for number, panel in enumerate(panels):
            axes = figure.add_subplot(grid[number])
            style_axes(axes)
            panel.chart(axes, panel.results, score)
            axes.tick_params(which="both", labelsize=FONT_PT)
            if len(panels) > 1:
                _name_panel(axes, f"({ascii_lowercase[number]}) {panel.name}", width / columns)
        _share_scales(figure.axes)
        _rename(figure.axes, names)
        _drop_repeated_names(figure.axes, columns)
        are_alike = len({getattr(panel.chart, "func", panel.chart) for panel in panels}) == 1
        legend_in = _add_shared_legend(figure) if are_alike else rows * _add_own_legends(figure, columns)
    if height is None:
        height = sum(heights_in) + legend_in + (rows * PANEL_NAME_IN if len(panels) > 1 else 0)
    figure.set_size_inches(width, height)
    figure.make_plain()  # now, so that labels which the user sets afterwards may hold mathematics
    return figure


def _height_in(panel: _Panel, score: str | None) -> float:
    if panel.chart is not draw_bars:
        return CURVES_IN
    lines = max(wrapped(label).count("\n") + 1 for label in row_labels(panel.results.rows))
    bars = 1 if score else len(bar_scores(panel.results))
    return 0.55 + len(panel.results.rows) * max(0.11 + 0.06 * bars, 0.05 + 0.13 * lines)


def _name_panel(axes: Axes, name: str, width_in: float) -> None:
    text = wrapped(name, int(7.5 * width_in) + 1)
    axes.annotate(text, (0.5, 0), (0, -5), axes.xaxis.label, "offset points", ha="center", va="top")


def _share_scales(panels: Sequence[Axes]) -> None:
    """Axes that have the same label get the same range, unless their ticks are names."""
    for side in ("x", "y"):
        alike: dict[tuple[str, str], list[Axes]] = {}
        for axes in panels:
            axis = getattr(axes, f"{side}axis")
            if not isinstance(axis.get_major_locator(), FixedLocator):
                alike.setdefault((axis.get_label_text(), axis.get_scale()), []).append(axes)
        for group in alike.values():
            ends = np.array([getattr(axes, f"get_{side}lim")() for axes in group])
            for axes in group:
                axes.set(**{f"{side}lim": (ends.min(), ends.max())})


def _rename(panels: Sequence[Axes], names: Mapping[str, str]) -> None:
    """Give the curves and the bars the user's own names."""
    new = {_squeezed(wrapped(str(old))): wrapped(str(name)) for old, name in names.items()}
    shown = []
    for axes in panels:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            shown.append(label)
            handle.set_label(new.get(_squeezed(label), label))
        if not axes.get_ylabel():
            labels = [label.get_text() for label in axes.get_yticklabels()]
            shown += labels
            axes.set_yticks(axes.get_yticks(), [new.get(_squeezed(label), label) for label in labels])
    for old in map(str, names):
        if _squeezed(wrapped(old)) not in map(_squeezed, shown):
            known = dict.fromkeys(label.replace("-\n", "-").replace("\n", " ") for label in shown)
            raise InputError(f"Nothing in the figure is called {old!r}. {suggest(old, known)}")


def _squeezed(label: str) -> str:
    """Equal however the label was broken into lines."""
    return "".join(label.split())


def _drop_repeated_names(panels: Sequence[Axes], columns: int) -> None:
    """Bars need no names if those to their left have the same."""
    names = [[label.get_text() for label in axes.get_yticklabels()] for axes in panels]
    for number, axes in enumerate(panels):
        if number % columns and not axes.get_ylabel() and names[number] == names[number - 1]:
            axes.tick_params(labelleft=False)


def _add_shared_legend(figure: Figure) -> float:
    by_label: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        by_label |= dict(zip(labels, handles, strict=True))
    return _add_legend(figure, [*by_label.values()], [*by_label], figure.get_figwidth(), loc="outside upper center")


def _add_own_legends(figure: Figure, columns: int) -> float:
    heights_in, width_in = [], figure.get_figwidth() / columns - 0.3
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        heights_in.append(_add_legend(axes, handles, labels, width_in, loc="lower right", bbox_to_anchor=(1, 1)))
    return max(heights_in)


def _add_legend(owner: Figure | Axes, handles: list, labels: list[str], width_in: float, **place: Any) -> float:
    """In the fewest rows that fit the width. Returns its height in inches."""
    for rows in range(1, len(labels) + 1):
        legend: Legend = owner.legend(handles, labels, ncols=-(-len(labels) // rows), **LEGEND, **place)
        figure = legend.get_figure(root=True)
        assert isinstance(figure, PlainTextFigure)
        figure.make_plain()
        extent = legend.get_window_extent()
        if extent.width / figure.dpi <= width_in - 0.1 or rows == len(labels):
            return extent.height / figure.dpi + 0.1
        legend.remove()
    return 0
