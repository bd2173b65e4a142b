"""The report of a blockage twin: the site's signature beside the twin's, and the fitted values."""

import numpy as np
from matplotlib.ticker import LogLocator

from beamtwin.analysis.report import Plot, Section, add_legend, new_figure, series_style
from beamtwin.analysis.results import Results
from beamtwin.analysis.twin.transfer_plots import transfer_sections

MOST_RISE = 3.0


def blockage_sections(results: Results) -> list[Section]:
    sections, details = transfer_sections(results), results.details
    if not details["fitted"]:
        return sections
    rows = [{"value": name, "fitted": value} for name, value in details["fitted"].items()]
    note = "These make the twin's powers or boxes look like the site's. They are no survey of the street."
    tables, plots = [Results("Fitted values", rows, notes=[note])], []
    if details["signatures"]:
        tables.insert(0, dips_table(results))
        plots.append(_approach_plot(results))
    said = "The twin of the first fold. It was fitted to the training frames, without their labels."
    return [*sections, Section("The site and its twin", [said], plots, tables)]


def dips_table(results: Results) -> Results:
    """The length and the depth of blockages, and what announces them, at the site and in its twins."""
    rows = [
        {"data": name, "dips": signature["dips"]}
        | {key: " / ".join(f"{value:.1f}" for value in signature[key]) for key in ("length_frames", "depth_db")}
        | {key: float(np.mean(signature[key][1:5])) for key in ("rise", "ripple")}
        for name, signature in results.details["signatures"].items()
    ]
    note = (
        "A dip is a fall of the direct beam. Lengths and depths are the 5th, 50th and 95th percentiles. rise and "
        "ripple are the figure's, 2 to 5 frames before a dip."
    )
    return Results("Blockages at the site and in the twin", rows, notes=[note])


def _approach_plot(results: Results) -> Plot:
    title, signatures = "What announces a blockage", results.details["signatures"]
    figure, panels = new_figure(title, f"{results.details['origin']} and twin", 1, 4, size=(10.5, 3.9))
    leads = 1 + np.arange(len(signatures["site"]["rise"]))
    for axes, name in zip(panels[:2], ("site", "twin"), strict=True):
        streaks = np.transpose(signatures[name]["streaks"])
        mesh = axes.pcolormesh(leads, np.arange(len(streaks)), streaks, cmap="RdBu_r", vmin=-MOST_RISE, vmax=MOST_RISE)
        mesh.set_rasterized(True)
        axes.set(title=name.capitalize(), ylabel="Beam")
        axes.grid(False)
    figure.colorbar(mesh, ax=panels[:2], label="Mean rise (standard deviations)")
    labels = {"rise": "Greatest rise (standard deviations)", "ripple": "Ripple (variances)"}
    for axes, (key, label) in zip(panels[2:], labels.items(), strict=True):
        for name, signature in signatures.items():
            axes.plot(leads, signature[key], markersize=3, **series_style(axes, name))
        axes.set(ylabel=label, yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.minorticks_off()
    for axes in panels:
        axes.set(xlabel="Frames before a dip", xlim=(leads[-1] + 0.5, 0.5))
    add_legend(figure, panels[2], loc="outside lower center", ncols=5)
    caption = (
        "A vehicle's echo raises the beams that point at it, and its beat with the direct path ripples all of them. "
        "Both are in units of the quiet link's noise. The curves are medians over the dips."
    )
    return Plot(title, figure, caption)
