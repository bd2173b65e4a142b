"""The figures of a tracking report."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from beamtwin.analysis.report import COLOURS, Plot, Section, add_legend, new_figure, series_style, wrapped
from beamtwin.analysis.report.bars import mean_and_ends
from beamtwin.analysis.report.names import readable
from beamtwin.analysis.results import Results
from beamtwin.analysis.tracking.answers import budget_text, usual_budget
from beamtwin.analysis.verdicts import line_of_sight_tables
from beamtwin.learning.policies.recording import pass_times_s
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_slices

LEAST_LOSS_DB = 0.003
"""A lower loss is drawn here, on the logarithmic axis."""
MOST_TIMELINES = 3
MOST_FRAMES = 600
RANGE_DB = 20
SCORES = ("power_loss_db", "net_rate", "outage_percent")


def tracking_sections(results: Results, test: Dataset) -> list[Section]:
    """test: the frames of each policy in the table `frames`."""
    plots = [budget_plot(results), beam_timeline(results, test)]
    if "handovers" in results.rows[0]:
        plots.append(station_timeline(results, test))
    return [Section(results.title, [], plots, [results, *line_of_sight_tables(results, ["policy", "probes"])])]


def budget_plot(results: Results) -> Plot:
    table = results.to_pandas()
    scores = [name for name in SCORES if name in table and (name != "outage_percent" or "handovers" in table)]
    size = (max(3.6 * len(scores), 5.5), 3.9)
    figure, panels = new_figure(
        "What the probes buy", results.details["origin"], 1, len(scores), size=size, squeeze=False
    )
    for axes, score in zip(panels[0], scores, strict=True):
        draw_budgets(axes, results, score)
    add_legend(figure, panels[0, 0], loc="outside lower center", ncols=3 if len(scores) < 3 else 5)
    caption = (
        "Solid lines use the sensors, and dashed ones don't. Upright lines are 95% intervals over passes. "
        f"A loss under {LEAST_LOSS_DB} dB is drawn at that value."
    )
    return Plot(f"probes {results.details['data']}", figure, caption)


def draw_budgets(axes: Axes, results: Results, score: str | None = None) -> None:
    """Each policy's score against its probes: by default the loss, or among several stations the time in outage."""
    score = score or ("outage_percent" if "handovers" in results.rows[0] else "power_loss_db")
    is_loss, budgets = score.startswith("power_loss_db"), sorted({row["probes"] for row in results.rows})
    for policy in dict.fromkeys(row["policy"] for row in results.rows):
        rows = [row for row in results.rows if row["policy"] == policy]
        mean, low, high = np.maximum(mean_and_ends(rows, score), LEAST_LOSS_DB if is_loss else -np.inf)
        probes, style = [row["probes"] for row in rows], series_style(axes, policy)
        axes.plot(probes, mean, "-" if rows[0]["uses_sensors"] else "--", markersize=4, **style)
        axes.vlines(probes, low, high, color=style["color"], linewidth=0.6, alpha=0.6)
    if budgets[0] > 0:
        axes.set_xscale("log")
    axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
    axes.set_xticks([], minor=True)
    axes.set(xlabel=readable("probes"), ylabel=readable(score), yscale="log" if is_loss else "linear")


def beam_timeline(results: Results, test: Dataset) -> Plot:
    probes, tables = _shown(results, "power_loss_db")
    rows = _telling(link_slices(test), next(iter(tables.values()))["loss_db"].to_numpy())
    one, time_s = test.subset(rows), pass_times_s(test.time[rows])
    power = np.nan_to_num(one.power)
    level_db = 10 * np.log10(np.maximum(power / max(power.max(), np.finfo(float).tiny), 1e-6))
    title, size = f"Pass {one.pass_id[0]} with {budget_text(probes)}", (7.0, 1.2 + 1.6 * len(tables))
    figure, panels = new_figure(title, one.origin, len(tables), size=size, sharex=True, squeeze=False)
    for axes, (policy, table) in zip(panels[:, 0], tables.items(), strict=True):
        shade = {"cmap": "Greys", "vmin": max(level_db.min(), -RANGE_DB), "vmax": 0, "rasterized": True, "alpha": 0.7}
        mesh = axes.pcolormesh(time_s, np.arange(power.shape[1]), level_db.T, shading="nearest", **shade)
        axes.plot(time_s, np.where(one.beam >= 0, one.beam, np.nan), ".", color=COLOURS[5], label="best beam")
        axes.plot(time_s, table["beam"].iloc[rows], color=COLOURS[1], linewidth=1, label="beam in use")
        spent = table["probes"].iloc[rows].mean()
        axes.set_title(f"{wrapped(policy)}: {spent:.1f} probes a frame in this pass", fontsize=9, loc="left")
        axes.set_ylabel("Beam")
    panels[-1, 0].set_xlabel("Time (s)")
    figure.colorbar(mesh, ax=panels[:, 0], label="Relative power (dB)", shrink=0.6)
    add_legend(figure, panels[0, 0], loc="outside lower center", ncols=2)
    caption = "The best policies on one link, in a test pass whose loss is typical for the first."
    return Plot(f"timeline {results.details['data']}", figure, caption)


def station_timeline(results: Results, test: Dataset) -> Plot:
    probes, tables = _shown(results, "outage_percent")
    first = next(iter(tables.values()))
    links = link_slices(test)
    start = _telling(links, np.where(first["serving"], 1 - first["served_share"], np.nan)).start
    user = (test.pass_id == test.pass_id[start]) & (test.user_id == test.user_id[start])
    title, size = f"Handovers in pass {test.pass_id[start]}", (7.0, 1.2 + 1.6 * len(tables))
    figure, panels = new_figure(title, test.origin, len(tables), size=size, sharex=True, squeeze=False)
    for axes, (policy, table) in zip(panels[:, 0], tables.items(), strict=True):
        for rows in (rows for rows in links if user[rows.start]):
            own, time_s = table.iloc[rows], pass_times_s(test.time[rows])
            snr_db = np.maximum(test.snr_db[rows], -RANGE_DB)
            (line,) = axes.plot(time_s, snr_db, linewidth=0.7, label=f"station {test.station_id[rows.start]}")
            axes.plot(time_s[own["serving"]], snr_db[own["serving"]], "o", color=line.get_color(), markersize=3.5)
            out = (own["serving"] & (own["served_share"] == 0)).to_numpy()
            axes.plot(time_s[out], snr_db[out], "x", color="black", markersize=6)
        axes.set_title(wrapped(policy), fontsize=9, loc="left")
        axes.set_ylabel("SNR (dB)")
    panels[-1, 0].set_xlabel("Time (s)")
    add_legend(figure, panels[0, 0], loc="outside lower center", ncols=6)
    caption = f"Each link's best SNR. Dots mark the serving station and crosses an outage, at {budget_text(probes)}."
    return Plot(f"handovers {results.details['data']}", figure, caption)


def _shown(results: Results, score: str) -> tuple[float, dict[str, pd.DataFrame]]:
    """The usual budget, and the frames of the best policies there: trackers for the loss, and else handover rules."""
    probes, frames = usual_budget(results.rows), results.tables["frames"]
    rows = [row for row in results.rows if row["probes"] == probes]
    fitting = [row for row in rows if row.get("is_handover", False) == (score != "power_loss_db")] or rows
    if all(row.get("is_handover") for row in fitting):  # rules that share a tracker show it once
        fitting = list({row[score]: row for row in reversed(fitting)}.values())
    names = [row["policy"] for row in sorted(fitting, key=lambda row: row[score])[:MOST_TIMELINES]]
    return probes, {name: frames[(frames["policy"] == name) & (frames["budget"] == probes)] for name in names}


def _telling(links: list[slice], values: np.ndarray) -> slice:
    """The first frames of the link whose mean value is the median, among the longer half."""
    known = [rows for rows in links if np.isfinite(values[rows]).any()]
    known = sorted(known, key=lambda rows: rows.stop - rows.start)[len(known) // 2 :]
    rows = sorted(known, key=lambda rows: np.nanmean(values[rows]))[len(known) // 2]
    return slice(rows.start, min(rows.stop, rows.start + MOST_FRAMES))
