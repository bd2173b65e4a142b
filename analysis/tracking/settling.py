"""How a cold start's loss falls with the time on site: as a table, in words and as a plot."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter

from beamtwin.analysis.report import Plot, Section, add_legend, new_figure, series_style
from beamtwin.analysis.results import Results
from beamtwin.analysis.tracking.answers import TARGETS_DB, budget_text, usual_budget
from beamtwin.analysis.tracking.folds import Plan
from beamtwin.analysis.tracking.plots import LEAST_LOSS_DB
from beamtwin.learning.policies.recording import USUAL_FRAME_S, pass_times_s
from beamtwin.learning.predictors.base import Model
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_slices

FIRST_SPAN_S = 5.0
"""The loss is averaged over spans of time on site that end here, at twice this, four times and so on."""


def with_settling(results: Results, plan: Plan, priors: Dataset, model: Model | None) -> Results:
    """model: the predictor that was trained on the priors, if any was."""
    frames = results.tables["frames"].assign(time_on_site_s=np.tile(_time_on_site_s(plan), len(plan.runs)))
    spans = _spans(frames)
    said = _in_words(spans, results)
    if plan.data.origin == "measured" and all(member.origin == "simulated" for _, member in priors.members()):
        said.append(
            "Every prior is simulated, so the filters take only their motion. They must guess the lobes' shape, and "
            "settle more slowly. Add a measured prior."
        )
    note = (
        f"A cold start: every policy learnt from {', '.join(priors.site_names)} alone, and every frame of "
        f"{plan.data.name} is a test frame, so --split and --folds change nothing. Each link calibrates on its own, "
        "and none hands over."
    )
    if model:
        note += f" The priors' predictor is {model.name}, which reads {model.input.name}."
    details = {"cold": True, "priors": list(priors.site_names), "model": model and model.name}
    details["verdicts"] = [*said, *results.details["verdicts"]]

    def draw(shown: Results) -> list[Section]:
        first, *rest = results.draw(shown) if results.draw else []
        return [replace(first, plots=[_plot(shown), *first.plots]), *rest]

    return replace(
        results,
        title=f"Cold start on {plan.data.name}",
        details=results.details | details,
        notes=[*said, *results.notes, note],
        tables={"frames": frames, "time_on_site": spans},
        draw=draw,
    )


def _time_on_site_s(plan: Plan) -> np.ndarray:
    """(frame,): for how long its link has been tracked. The waits between passes are left out."""
    on_site_s = np.zeros(len(plan.data))
    for link in plan.groups:
        times_s = [pass_times_s(link.data.time[rows]) for rows in link_slices(link.data)]
        elapsed_s = np.concatenate([np.diff(time_s, prepend=-USUAL_FRAME_S) for time_s in times_s])
        on_site_s[link.rows] = np.cumsum(np.maximum(elapsed_s, 0)) - USUAL_FRAME_S
    return on_site_s


def _spans(frames: pd.DataFrame) -> pd.DataFrame:
    """Each run's mean loss in each span. The last span takes in a remainder that is shorter than half of it."""
    frames = frames.dropna(subset="loss_db")
    last_s = frames["time_on_site_s"].max()
    inner_s = FIRST_SPAN_S * 2.0 ** np.arange(40)
    edges_s = np.array([0, *inner_s[1.25 * inner_s < last_s], last_s])
    span = np.searchsorted(edges_s[1:-1], frames["time_on_site_s"], side="right")
    frames = frames.assign(from_s=edges_s[span], to_s=edges_s[span + 1])
    by_span = frames.groupby(["policy", "budget", "from_s", "to_s"], sort=False)
    spans = by_span.agg(frames=("loss_db", "size"), probes_used=("probes", "mean"), power_loss_db=("loss_db", "mean"))
    return spans.reset_index()


def _in_words(spans: pd.DataFrame, results: Results) -> list[str]:
    """Of the best policy with sensors and the best without, at the usual budget."""
    probes, target_db = usual_budget(results.rows), TARGETS_DB[0]
    rows = sorted((row for row in results.rows if row["probes"] == probes), key=lambda row: row["power_loss_db"])
    best = [next((row for row in rows if row["uses_sensors"] is wanted), None) for wanted in (True, False)]
    said = []
    for row in filter(None, best):
        own = spans[(spans["policy"] == row["policy"]) & (spans["budget"] == probes)].sort_values("from_s")
        first, last = own.iloc[0], own.iloc[-1]
        text = f"From a cold start with {budget_text(probes)}, {row['policy']} loses {row['power_loss_db']:.3f} dB"
        if len(own) == 1:
            said.append(f"{text}. Its {last['to_s']:.0f} s on site are too few to show whether it settles.")
            continue
        text += (
            f": {first['power_loss_db']:.3f} dB in its first {first['to_s']:.0f} s on site, and "
            f"{last['power_loss_db']:.3f} dB from {last['from_s']:.0f} to {last['to_s']:.0f} s."
        )
        over = own[own["power_loss_db"] >= target_db]
        if last["power_loss_db"] >= target_db:
            said.append(f"{text} It does not settle under {target_db} dB.")
        else:
            since = f"after {over['to_s'].max():.0f} s" if len(over) else "from the start"
            said.append(f"{text} Its mean loss stays under {target_db} dB {since}.")
    return said


def _plot(results: Results) -> Plot:
    probes, spans = usual_budget(results.rows), results.tables["time_on_site"]
    spans = spans[spans["budget"] == probes]
    title = f"Loss against time on site, with {budget_text(probes)}"
    figure, axes = new_figure(title, results.details["origin"], size=(5.5, 3.9))
    for row in (row for row in results.rows if row["probes"] == probes):
        own = spans[spans["policy"] == row["policy"]].sort_values("from_s")
        axes.plot(
            np.maximum(own["to_s"], USUAL_FRAME_S),
            own["power_loss_db"].clip(lower=LEAST_LOSS_DB),
            "-" if row["uses_sensors"] else "--",
            markersize=4,
            **series_style(axes, row["policy"]),
        )
    axes.set(xlabel="Time on site (s)", ylabel="Power loss (dB)", xscale="log", yscale="log")
    ends_s = np.unique(np.maximum(spans["to_s"], USUAL_FRAME_S))
    axes.set_xticks(ends_s, [f"{end_s:.0f}" for end_s in ends_s])
    axes.xaxis.set_minor_formatter(NullFormatter())
    add_legend(figure, axes, loc="outside lower center", ncols=3)
    caption = (
        "Each point is the mean loss since the point before. Time runs only while a user is tracked. The first "
        "seconds may have more probes, on credit. Solid lines use the sensors, and dashed ones don't. "
        f"A loss under {LEAST_LOSS_DB} dB is drawn at that value."
    )
    return Plot(f"time on site {results.details['data']}", figure, caption)
