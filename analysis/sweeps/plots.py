"""A sweep's report. It leads with rate and power, since top-1 falls with the number of beams whatever they deliver."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beamtwin.analysis.report import Plot, Section, add_legend, new_figure, series_style, wrapped
from beamtwin.analysis.report.bars import mean_and_ends
from beamtwin.analysis.report.names import in_sentence, name_and_unit, readable
from beamtwin.analysis.results import Results
from beamtwin.analysis.sweeps.grid import DESIGN, TOGETHER
from beamtwin.analysis.sweeps.link_scores import SEARCHES
from beamtwin.analysis.sweeps.model_scores import SHARE_OF_FRAMES, WITHIN_DB
from beamtwin.analysis.sweeps.summary import Summary, how, ideal_gain_db, model_columns
from beamtwin.analysis.sweeps.verdicts import answer, definitions

RATE = readable("net_rate")
TITLES = {
    "antennas": "Antennas, M",
    "oversampling": "Oversampling, O",
    "snr_db": "One element's SNR (dB)",
    TOGETHER: "Settings",
}
MAX_TICKS = 12
MAX_SERIES = 8
MAX_DRAWN = 6
REFERENCE: dict[str, Any] = {"color": "#777777", "linewidth": 1}
BANDS = "Bands are 95% intervals over passes."


def sections(summaries: Sequence[Summary], notes: Sequence[str]) -> list[Section]:
    """notes: on keys that were changed without being given."""
    varied = [summary for summary in summaries if not summary.is_constant]
    best = [table for summary in varied for table in _best_by_condition(summary)]
    found = [Section("Which design serves this street", [*answer(summaries), *notes], tables=best)]
    words = definitions(summaries)
    if len(varied) > MAX_DRAWN:
        words.append(f"Only the first {MAX_DRAWN} groups of stations are plotted. Choose another with --station N.")
    if len(summaries) == 1:
        found += _plotted(summaries[0], words)
    else:
        found.append(Section("How the rates are taken", words))
        found += [_of_stations(section, summary) for summary in varied[:MAX_DRAWN] for section in _plotted(summary, [])]
    return [*found, Section("Every point", ["results.csv holds these and further scores."], tables=_tables(summaries))]


def _plotted(summary: Summary, words: list[str]) -> list[Section]:
    plane = _through(summary, summary.best(summary.winner), summary.axes[:2])
    rates = [_rates(summary), *([_rate_maps(summary, plane)] if len(summary.axes) > 1 else [])]
    found = [Section("Rate after training overhead", words, rates)]
    if any(np.isfinite(row["gain_db"]) for row in summary.rows):
        found.append(Section("Gain", plots=[_gain(summary, plane)]))
    if any(row[f"{model}_test_frames"] for row in summary.rows for model in summary.models):
        plots = [_precision(summary, plane)]
        if summary.has_blocked_frames:
            plots.append(_line_of_sight(summary, plane))
        found.append(Section("Precision of the predictors", plots=plots))
    return found


def _of_stations(section: Section, summary: Summary) -> Section:
    """With a title and file names that tell it from the same section of other stations."""
    plots = [replace(plot, name=f"{plot.name}-station-{summary.stations[0]}") for plot in section.plots]
    return replace(section, title=f"{summary.name}: {section.title.lower()}", plots=plots)


def _tables(summaries: Sequence[Summary]) -> list[Results]:
    first, every_row = summaries[0], [row for summary in summaries for row in summary.rows]
    has_blocked_frames = any(summary.has_blocked_frames for summary in summaries)
    link = ["gain_db", "ideal_loss_db", *(f"{search}_net_rate" for search in SEARCHES)]
    link += [f"{search}_power_loss_db" for search in SEARCHES]
    tables = [Results("Gain, and the rates of searching", every_row, [*first.settings, *link])]
    if has_blocked_frames:
        apart = [f"{method}_net_rate_{kind}" for kind in ("los", "nlos") for method in first.methods]
        title = "Net rates with a line of sight (los) and without (nlos)"
        tables.append(Results(title, every_row, [*first.settings, "nlos_percent", *apart]))
    for model in first.models:
        rows = [model_columns(row, model) for row in every_row]
        scores = ["net_rate", "power_loss_db", "beams_to_try", "top1", "coverage"]
        tables.append(Results(model, rows, [*first.settings, *scores]))
        if has_blocked_frames:
            apart = ["top1_los", "top1_nlos", "power_loss_db_los", "power_loss_db_nlos"]
            tables.append(Results(f"{model} with a line of sight and without", rows, [*first.settings, *apart]))
    return tables


def _best_by_condition(summary: Summary) -> list[Results]:
    if not summary.conditions:
        return []
    rows = []
    for group in summary.groups(summary.conditions):
        for method in summary.methods:
            row = summary.rows[summary.best(method, group)]
            rows.append(
                {name: row[name] for name in summary.conditions}
                | {"method": how(method)}
                | {name: row[name] for name in summary.design_axes}
                | {f"net_rate{end}": row[f"{method}_net_rate{end}"] for end in ("", "_low", "_high")}
            )
    columns = [name for name in rows[0] if name not in ("net_rate_low", "net_rate_high")]
    return [Results(_titled(summary, "The best design under each condition"), rows, columns)]


def _through(summary: Summary, point: int, free: Sequence[str]) -> list[int]:
    """The points that differ from `point` on the `free` axes alone."""
    return next(
        group for group in summary.groups([name for name in summary.axes if name not in free]) if point in group
    )


def _held(summary: Summary, plane: Sequence[int]) -> str:
    return f" At {summary.label(plane[0], summary.axes[2:])}." if summary.axes[2:] else ""


def _titled(summary: Summary, title: str) -> str:
    return f"{title}: {summary.name.lower()}" if summary.name else title


def _panels(summary: Summary, title: str, count: int, per_row: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, per_row)
    rows = -(-count // columns)
    size = (max(6.0, 3.3 * columns + 1), 2.7 * rows + 1)
    figure, panels = new_figure(
        _titled(summary, title), "simulated", rows, columns, size=size, squeeze=False, **options
    )
    for spare in panels.ravel()[count:]:
        spare.remove()
    return figure, list(panels.ravel()[:count])


def _places(panel: Axes, axis: str, values: Sequence[Any]) -> Sequence[float]:
    """Label the x axis, and say where each value lies: sizes by their logarithm, and words evenly."""
    numeric = all(type(value) in (int, float) for value in values)
    places = values if numeric else range(len(values))
    if numeric and min(values) > 0 and max(values) >= 4 * min(values) and "_db" not in axis:
        panel.set_xscale("log", base=2)
    _ticks(panel.xaxis, axis, places, values)
    return places


def _ticks(side: Any, axis: str, places: Sequence[float], values: Sequence[Any]) -> None:
    step = -(-len(values) // MAX_TICKS)
    texts = [_worded(value).replace(", ", ",\n") if "=" in str(value) else str(value) for value in values[::step]]
    long = max(map(len, texts)) > 6
    side.set_ticks(places[::step], texts, parse_math=False, fontsize=7 if long else 9)
    side.set_ticks([], minor=True)
    side.set_label_text(TITLES.get(axis) or readable(axis))


def _worded(value: Any) -> str:
    """The value of an axis, with the keys in words if it is several `key=value`."""
    return re.sub(r"(^|(?<=, ))([\w.]+)(?= ?=)", lambda found: in_sentence(readable(found[2])), str(value))


def _setting(summary: Summary, point: int, axes: Sequence[str]) -> str:
    """As `Summary.label`, with no scenario key in it."""
    said = []
    for axis in axes:
        (name, unit), value = name_and_unit(axis), summary.rows[point][axis]
        if axis in DESIGN:
            said.append(summary.label(point, [axis]))
        elif axis == TOGETHER:
            said.append(_worded(value))
        else:
            said.append(f"{in_sentence(name)} {value} {'' if axis == 'phase_bits' else unit}".rstrip())
    return ", ".join(said)


def _curve(panel: Axes, summary: Summary, line: Sequence[int], axis: str, score: str, **style: Any) -> None:
    rows = [summary.rows[point] for point in line]
    places = _places(panel, axis, [row[axis] for row in rows])
    mean, low, high = mean_and_ends(rows, score)
    (drawn,) = panel.plot(places, mean, markersize=3.5, **style)
    if "linestyle" not in style:
        panel.fill_between(places, low, high, color=drawn.get_color(), alpha=0.15, linewidth=0)


def _family(panel: Axes, summary: Summary, plane: Sequence[int], score: str, title: str) -> None:
    """A score along the first axis, with a curve for each value of the second."""
    lines = summary.groups(summary.axes[1:2], plane)
    for line in lines[:: -(-len(lines) // MAX_SERIES)]:
        style = series_style(panel, _setting(summary, line[0], summary.axes[1:2]))
        _curve(panel, summary, line, summary.axes[0], score, **style)
    panel.set_ylabel(title, parse_math=False)


def _legend(figure: Figure, panel: Axes) -> None:
    add_legend(figure, panel, loc="outside lower center", ncols=3)


def draw_sweep(summary: Summary, panel: Axes, score: str | None) -> None:
    """Along the first axis, through the best point: each method's net rate, or a score at each value of the second."""
    best, free = summary.best(summary.winner), 1 if score is None else 2
    points = _through(summary, best, summary.axes[:free])
    if score is None:
        _methods(panel, summary, points, summary.axes[0])
        panel.set_ylabel(RATE)
    else:
        _family(panel, summary, points, score, wrapped(readable(score), 32))
    if held := _setting(summary, best, summary.axes[free:]):
        panel.set_xlabel(panel.get_xlabel() + "\n" + wrapped(f"at {held}", 30))


def _methods(panel: Axes, summary: Summary, line: Sequence[int], axis: str) -> None:
    for method in summary.methods:
        _curve(panel, summary, line, axis, f"{method}_net_rate", **series_style(panel, how(method)))
    _curve(panel, summary, line, axis, "best_rate", label="best beam, free", linestyle="--", marker="", **REFERENCE)


def _rates(summary: Summary) -> Plot:
    best = summary.best(summary.winner)
    figure, panels = _panels(summary, "Rate left after finding the beam", len(summary.axes), sharey=True)
    for panel, axis in zip(panels, summary.axes, strict=True):
        _methods(panel, summary, _through(summary, best, [axis]), axis)
    panels[0].set_ylabel(RATE)
    _legend(figure, panels[0])
    through = f"Each panel varies one axis from the best point: {summary.label(best, summary.axes)}. "
    return Plot("rate", figure, through * (len(panels) > 1) + BANDS)


def _rate_maps(summary: Summary, plane: Sequence[int]) -> Plot:
    across, up = summary.axes[:2]
    lines = summary.groups([up], plane)
    rates = np.array([[[summary.rate(point, way) for point in line] for line in lines] for way in summary.methods])
    figure, panels = _panels(summary, "Net rate at every point", len(rates))
    # One hopeless search would otherwise take the whole colour scale.
    least, most = float(rates.max(axis=0).min()), float(rates.max())
    for panel, method, values in zip(panels, summary.methods, rates, strict=True):
        image = panel.imshow(values, origin="lower", aspect="auto", cmap="viridis", vmin=least, vmax=most)
        panel.set_title(how(method), fontsize=10, parse_math=False)
        _ticks(panel.xaxis, across, range(len(lines[0])), [summary.rows[point][across] for point in lines[0]])
        _ticks(panel.yaxis, up, range(len(lines)), [summary.rows[line[0]][up] for line in lines])
        for (row, column), value in np.ndenumerate(values) if max(values.shape) <= 8 else ():
            colour = "black" if value > least + 0.6 * (most - least) else "white"
            weight = "bold" if value == values.max() else "normal"
            panel.text(column, row, f"{value:.1f}", ha="center", va="center", color=colour, size=8, weight=weight)
    figure.colorbar(image, ax=panels, label=RATE, extend="min" if rates.min() < least else "neither")
    return Plot("rate-map", figure, "Each method's best point is in bold." + _held(summary, plane))


def _gain(summary: Summary, plane: Sequence[int]) -> Plot:
    figure, (gain, loss) = _panels(summary, "The best beam's gain", 2)
    _family(gain, summary, plane, "gain_db", "Gain over one element (dB)")
    _family(loss, summary, plane, "ideal_loss_db", "Loss against ideal (dB)")
    axis, line = summary.axes[0], summary.groups(summary.axes[1:2], plane)[-1]
    rows = [summary.rows[point] for point in line]
    places = _places(gain, axis, [row[axis] for row in rows])
    ideal_db, fresnel_db = np.array([ideal_gain_db(row) for row in rows]), [row["near_field_loss_db"] for row in rows]
    gain.plot(places, ideal_db, linestyle="--", label="ideal: 10 log M", **REFERENCE)
    gain.plot(places, ideal_db - fresnel_db, linestyle=":", label="Fresnel integral", color="black")
    loss.plot(places, fresnel_db, linestyle=":", color="black")
    loss.set_ylim(bottom=0)
    _legend(figure, gain)
    caption = (
        "Ideal beamforming matches every subcarrier's channel. The dotted line counts only the curvature of each "
        "frame's strongest path; the rest of the loss is from falling between beams, from other paths and from squint. "
    )
    return Plot("gain", figure, caption + BANDS + _held(summary, plane))


def _precision(summary: Summary, plane: Sequence[int]) -> Plot:
    scores = {
        "power_loss_db": "First choice's loss (dB)",
        "beams_to_try": f"Beams for {WITHIN_DB:g} dB in {SHARE_OF_FRAMES:.0%} of frames",
        "top1": "Top-1 (%)",
    }
    figure, panels = _panels(summary, "Precision on held-out passes", len(scores) * len(summary.models))
    for number, model in enumerate(summary.models):
        loss, beams, top = row = panels[3 * number : 3 * number + 3]
        for panel, (score, title) in zip(row, scores.items(), strict=True):
            _family(panel, summary, plane, f"{model}_{score}", title)
        beams.set_title(model, fontsize=10, parse_math=False)
        if any(f"{model}_beams_to_try" in summary.rows[point] for point in plane):
            beams.set_yscale("log", base=2)
            beams.yaxis.set_major_formatter("{x:g}")
        loss.axhline(WITHIN_DB, linestyle="--", **REFERENCE)
        loss.set_ylim(bottom=0)
        top.set_ylim(0, 100)
    _legend(figure, panels[0])
    caption = "Top-1 falls as beams crowd together, even where the power received does not. "
    caption += "A frame in which the user is not seen counts as a miss. "
    return Plot("precision", figure, caption + BANDS + _held(summary, plane))


def _line_of_sight(summary: Summary, plane: Sequence[int]) -> Plot:
    kinds = {"los": "line of sight", "nlos": "blocked"}
    figure, panels = _panels(
        summary, "With a line of sight and without", 2 * len(summary.models), per_row=2, sharey=True
    )
    for panel, (model, kind) in zip(panels, product(summary.models, kinds), strict=True):
        _family(panel, summary, plane, f"{model}_power_loss_db_{kind}", "First choice's loss (dB)")
        panel.set_title(f"{model}: {kinds[kind]}", fontsize=10, parse_math=False)
        panel.axhline(WITHIN_DB, linestyle="--", **REFERENCE)
    panels[0].set_ylim(bottom=0)
    _legend(figure, panels[0])
    caption = f"The dashed line is the bar of {WITHIN_DB:g} dB. "
    return Plot("line-of-sight", figure, caption + BANDS + _held(summary, plane))
