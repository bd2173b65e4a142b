"""The answer, the figure and the tables of a transfer study's report."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from beamtwin.analysis.report import Plot, Section, add_legend, new_figure, series_style
from beamtwin.analysis.report.bars import NO_CEILING_PERCENT, mean_and_errors
from beamtwin.analysis.report.names import readable
from beamtwin.analysis.results import Results, score_text
from beamtwin.analysis.verdicts import gain_text, gain_verdict, line_of_sight_tables, on_data

BEAM_SCORES = ("top1", "power_loss_db", "gain_top1")
BLOCKAGE_SCORES = ("accuracy", "false_alarms", "warning_frames")


def transfer_sections(results: Results) -> list[Section]:
    details = results.details
    scores = BEAM_SCORES if "top1" in results.columns else BLOCKAGE_SCORES
    figure, panels = new_figure(results.title, f"tested on {details['origin']}", 1, 3, size=(10.5, 3.9))
    for axes, score in zip(panels, scores, strict=True):
        draw_shots(axes, results, score)
    add_legend(figure, panels[0], loc="outside lower center", ncols=7)
    caption = "All methods get the same shots and test frames. Bars are 95% intervals over passes and draws."
    tables = [results, *line_of_sight_tables(results, ("method", "shots"), scores[0])]
    if details["ablation"]:
        tables.append(ablation_table(results))
    return [Section(results.title, plots=[Plot(results.title, figure, caption)], tables=tables)]


def ablation_table(results: Results) -> Results:
    """A transfer study's ablation as a table of its own."""
    columns = ("without", "shots", "top1", "top3", "power_loss_db", "gain_top1")
    if "top1" not in results.columns:
        columns = ("without", "shots", "accuracy", "false_alarms", "warning_frames", "gain_accuracy")
    note = f"{columns[-1]} is the paired change when the part is left out."
    return Results("The twin without each part", results.details["ablation"], columns, notes=[note])


def draw_shots(axes: Axes, results: Results, score: str | None = None) -> None:
    """The first two methods, which are the twin and real-only, have error bars. The rest are dashed."""
    is_beam = "top1" in results.columns
    score = score or ("top1" if is_beam else "accuracy")
    methods = list(dict.fromkeys(row["method"] for row in results.rows))
    counts = sorted({row["shots"] for row in results.rows})
    for method in methods:
        rows = [row for row in results.rows if row["method"] == method and score in row]
        places, (mean, errors) = [counts.index(row["shots"]) for row in rows], mean_and_errors(rows, score)
        style = series_style(axes, method)
        if rows and method in methods[:2]:
            axes.plot(places, mean, **style)
            axes.errorbar(places, mean, errors, fmt="none", color=style["color"], capsize=2, linewidth=0.8)
        elif rows:
            axes.plot(places, mean, "--", linewidth=0.9, markersize=2.5, zorder=1, **style)
    if score == "top1" and (ceiling := results.details["noise_ceiling"]["top1"]) < NO_CEILING_PERCENT:
        axes.axhline(ceiling, color="black", linestyle=":", linewidth=1, label="noise ceiling")
    if is_beam or score.startswith("gain_"):
        axes.axhline(0, color="grey", linewidth=0.5)
    axes.set_xticks(range(len(counts)), map(str, counts))
    axes.set(xlabel=f"Labelled {'frames' if is_beam else 'blockages'} (shots)", ylabel=readable(score))


def transfer_answers(rows: Sequence[dict[str, Any]], details: dict[str, Any], score: str = "top1") -> list[str]:
    """What the twin gives without shots, with the fewest and with the most. The first row is the twin's."""
    twins = [row for row in rows if row["method"] == rows[0]["method"]]
    with_shots = [row for row in twins if row["shots"]]
    said: list[str] = []
    name = "a top-1" if score == "top1" else f"an {score}"
    for row in twins:
        if row["shots"] and row is not with_shots[0] and row is not with_shots[-1]:
            continue
        start = "With" if said else f"{on_data(details)} with"
        text = f"{start} {row['shots']} shots, the twin has {name} of {score_text(row, score)} per cent."
        if row["shots"]:
            verdict, gain = gain_verdict(row, f"gain_{score}"), gain_text(row, f"gain_{score}")
            text += f" It {verdict} learning from the shots alone: {gain} points, paired."
        said.append(text)
    return said
