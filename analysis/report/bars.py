"""Any table of scores as bars, with a bar or a group of bars for each row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from beamtwin.analysis.report.figures import COLOURS, Plot, new_figure, wrapped
from beamtwin.analysis.report.names import name_and_unit, readable

if TYPE_CHECKING:
    from beamtwin.analysis.results import Results

Row = dict[str, Any]

MAX_BARS = 60
TOP_K = ("top1", "top2", "top3")
NO_CEILING_PERCENT = 99.95
"""A noise ceiling above this is not worth showing."""
REMARKS = {"input": "{}", "layer": "{}", "trained_on": "trained on {}", "stations": "station {}"}
"""The columns that tell apart the rows of one model."""


def bar_scores(results: "Results") -> list[str]:
    """The scores that the bars show unless one is chosen: top-1 to top-3, or else the study's main score."""
    if "top1" in results.columns:
        return [key for key in TOP_K if key in results.columns]
    if "main_score" in results.details:
        return [results.details["main_score"]]
    return [key for key in results.cells()[0] if any(f"{key}_low" in row for row in results.rows)][:1]


def draw_bars(axes: Axes, results: "Results", score: str | None = None) -> None:
    rows, scores = results.rows, [score] if score else bar_scores(results)
    height = min(0.6, 0.81 / len(scores))
    for order, key in enumerate(scores):
        mean, errors = mean_and_errors(rows, key)
        places = np.arange(len(rows)) + height * (order - (len(scores) - 1) / 2)
        label = name_and_unit(key)[0] if scores[0] == "top1" else None
        colour = COLOURS[TOP_K.index(key) if len(scores) > 1 else 0]
        axes.barh(places, mean, height, xerr=errors, error_kw={"linewidth": 0.8}, label=label, color=colour)
    ceiling = results.details.get("noise_ceiling", {}).get("top1", 100)
    if "top1" in scores and ceiling < NO_CEILING_PERCENT:
        axes.axvline(ceiling, color="black", linestyle=":", linewidth=1, label="Top-1 noise ceiling")
    axes.set_yticks(range(len(rows)), [wrapped(label) for label in row_labels(rows)])
    axes.set(xlabel=readable(scores[0]) if len(scores) == 1 else "Accuracy (%)", ylim=(len(rows) - 0.5, -0.5))
    if name_and_unit(scores[0])[1] == "%":
        axes.set_xlim(0, 100)


def bar_plot(
    results: "Results", name: str, origin: str, score: str | None = None, mean_over: str = "the test frames"
) -> Plot:
    """The bars at the width of a report."""
    scores = [score] if score else bar_scores(results)
    is_top_k = scores[0] == "top1"
    title = "Top-k accuracy" if is_top_k else results.title
    figure, axes = new_figure(title, origin, size=(7.0, 1.4 + (0.36 + 0.04 * len(scores)) * len(results.rows)))
    draw_bars(axes, results, score)
    if is_top_k:
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
    meaning = "How often the best beam is among a model's first k." if is_top_k else f"The mean over {mean_over}."
    return Plot(name, figure, f"{meaning} Lines are 95% intervals over passes and seeds.")


def mean_and_ends(rows: Sequence[Row], score: str) -> np.ndarray:
    """(3, row): the values, and the low and high ends of their intervals. NaN where a row has none."""
    return np.array([[row.get(score + end) for row in rows] for end in ("", "_low", "_high")], float)


def mean_and_errors(rows: Sequence[Row], score: str) -> tuple[np.ndarray, np.ndarray]:
    """(row,) values, and (2, row) distances to the ends of their intervals. NaN where a row has none."""
    mean, low, high = mean_and_ends(rows, score)
    errors = np.maximum([mean - low, high - mean], 0)
    return np.where(np.isfinite(mean), mean, np.nan), np.where(np.isfinite(errors), errors, np.nan)


def row_labels(rows: Sequence[Row]) -> list[str]:
    """Each row's model and layer, and what tells it from that model's other rows. Without a model, its first value."""
    names = [str(row["model"] if "model" in row else next(iter(row.values()))) for row in rows]
    labels = []
    for name, row in zip(names, rows, strict=True):
        remarks, others = [], [other for other, its in zip(rows, names, strict=True) if its == name]
        for key, form in REMARKS.items():
            if row.get(key) and (key == "layer" or any(other.get(key) != row[key] for other in others)):
                remarks.append(form.format(", ".join(map(str, row[key])) if key == "stations" else row[key]))
        labels.append(f"{name} ({', '.join(remarks)})" if remarks else name)
    return labels
