"""The paper's two figures, from a comparison on detectors' layers."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from beamtwin.analysis.report import COLOURS, Plot, Section, add_legend, new_figure, wrapped
from beamtwin.analysis.report.bars import mean_and_errors, row_labels
from beamtwin.analysis.report.figures import series_colour, series_number

if TYPE_CHECKING:
    from beamtwin.analysis.results import Chart, Results

PAPER_MODELS = ("bbox-mlp", "bbox-mlp3", "mask-lenet", "rgb-resnet", "rgb-resnet50", "position-mlp")
MARKERS = {"box": "s", "mask": "o", "image": "^", "position": "D"}


def paper_sections(results: "Results") -> list[Section]:
    """Empty unless some rows start from pixels."""
    rows = _networks(results)
    if not any(row["layer"] or row["input"] == "image" for row in rows if not row["baseline"]):
        return []

    def plot(name: str, title: str, chart: "Chart", caption: str) -> Plot:
        figure, axes = new_figure(title, results.details["origin"], size=(8.0, 3.8))
        chart(axes, results, None)
        add_legend(figure, axes, loc="outside right center")
        return Plot(name, figure, caption)

    fig4 = "As the paper's Fig. 4. A frame in which the UE is missed counts as wrong."
    fig5 = "As the paper's Fig. 5, with 95% intervals. Hollow marks count no detector."
    plots = [
        plot("fig4-top-k", "Top-k for each detector and semantic", draw_top_k, fig4),
        plot("fig5-parameters", "Top-1 against parameters", draw_against_parameters, fig5),
    ]
    return [Section("From pixels: the paper's two figures", _claims(rows), plots)]


def _networks(results: "Results") -> list[dict[str, Any]]:
    """The rows that are no baselines, if there are any."""
    return [row for row in results.rows if not row["baseline"]] or results.rows


def _whole(row: dict[str, Any]) -> bool:
    """Whether both stages are counted: a true or supplied box has no detector behind it."""
    return row["input"] not in ("box", "mask") or row["detector_parameters"] is not None


def _colour(axes: Axes, model: str, label: str) -> tuple[float, ...]:
    """A model has one colour, which is paler for each further detector."""
    full = np.array(to_rgb(series_colour(axes, model)))
    return tuple(1 - (1 - full) * 0.5 ** series_number(axes, label, group=model))


def draw_top_k(axes: Axes, results: "Results", _: str | None = None) -> None:
    rows = _networks(results)
    width, by_k = 0.84 / len(rows), [mean_and_errors(rows, f"top{k}") for k in (1, 2, 3)]
    means, errors = np.stack([mean for mean, _ in by_k], axis=-1), np.stack([ends for _, ends in by_k], axis=-1)
    for number, (row, label) in enumerate(zip(rows, row_labels(rows), strict=True)):
        hatch = "//" * (series_number(axes, row["model"]) // len(COLOURS))
        style: dict[str, Any] = {"color": _colour(axes, row["model"], label), "hatch": hatch}
        style |= {"yerr": errors[:, number], "error_kw": {"linewidth": 0.8, "ecolor": "0.15"}}
        places = np.arange(3) + width * (number - (len(rows) - 1) / 2)
        axes.bar(places, means[number], width, label=wrapped(label), **style)
    axes.set_xticks(range(3), ["Top-1", "Top-2", "Top-3"])
    axes.set(ylabel="Accuracy (%)", ylim=(0, 100))


def draw_against_parameters(axes: Axes, results: "Results", _: str | None = None) -> None:
    rows = _networks(results)
    top1, errors = mean_and_errors(rows, "top1")
    for number, (row, label) in enumerate(zip(rows, row_labels(rows), strict=True)):
        colour = _colour(axes, row["model"], label)
        style: dict[str, Any] = {"color": colour, "fmt": MARKERS.get(row["input"], "P")}
        style |= {"markersize": 5} | ({} if _whole(row) else {"markerfacecolor": "white"})
        parameters = max(row["total_parameters"], 1)
        axes.errorbar(parameters, top1[number], errors[:, [number]], label=wrapped(label), linewidth=0.8, **style)
    axes.set(xscale="log", xlabel="Parameters of both stages", ylabel="Top-1 (%)", ylim=(0, 100))
    axes.grid(color="0.92")


def _claims(rows: list[dict[str, Any]]) -> list[str]:
    """The figures behind the paper's three claims, for the best of its models on each input."""
    ours = sorted((row for row in rows if row["model"] in PAPER_MODELS and _whole(row)), key=lambda row: row["top1"])
    best = {row["input"]: row for row in ours}
    box, claims = best.get("box"), []
    if box and (image := best.get("image")):
        share = box["total_parameters"] / image["total_parameters"]
        claims.append(
            f"Boxes against RGB: top-1 {box['top1']:.1f} and {image['top1']:.1f}, with {share:.2f} of the parameters."
        )
    for kind, name in (("mask", "masks"), ("position", "position")):
        if box and kind in best:
            claims.append(f"Boxes against {name}: top-1 {box['top1']:.1f} and {best[kind]['top1']:.1f}.")
    return claims
