"""A transfer study's rankings as rows: the curve over shots, its paired gains, and the ablation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beamtwin.analysis.report.bars import NO_CEILING_PERCENT
from beamtwin.analysis.results import Results, Row
from beamtwin.analysis.scoring import frame_numbers, gain_columns, score_row
from beamtwin.analysis.twin.transfer_plots import draw_shots, transfer_answers, transfer_sections
from beamtwin.analysis.twin.transfer_trials import TWIN
from beamtwin.analysis.verdicts import blockage_notes, input_notes, telling_columns
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.dataset import Dataset

REAL_ONLY = "real-only"
COLUMNS = ("method", "shots", "top1", "top2", "top3", "power_loss_db", "gain_top1", "trust", "test_frames")


class Ranking(NamedTuple):
    """What one method predicts with one number of shots."""

    method: str
    shots: int
    ranked: np.ndarray
    """(draw, test frame, 5): beams, best first."""
    parameters: int = 0
    ablation: str | None = None
    """The part of the twin that was left out."""
    trust: float | None = None
    """The twin's mean share in what its predictor was taught."""


def make_results(rankings: list[Ranking], test: Dataset, details: dict[str, Any]) -> Results:
    folded = details["folds"] > 1
    curve = [ranking for ranking in rankings if ranking.ablation is None]
    shared = {key: details[key] for key in ("split", "supervision", "unrecorded_frames")}
    rows = []
    for shots in dict.fromkeys(ranking.shots for ranking in curve):
        methods = {ranking.method: ranking for ranking in curve if ranking.shots == shots}
        rows += [row | shared for row in _method_rows(methods, test, folded)]
    ablation = _ablation_rows(rankings, test, folded)
    tables = {"predictions": _predictions(curve, test)}
    if ablation:
        tables["ablation"] = pd.DataFrame(ablation)
    return Results(
        f"Transfer to {test.name} from {'boxes' if details['input'] == 'box' else details['input'] + 's'}",
        rows,
        [*COLUMNS, *telling_columns(rows)],
        details | {"ablation": ablation},
        _notes(rows, details),
        tables,
        transfer_sections,
        answers=transfer_answers(rows, details),
        charts={"": draw_shots},
    )


def _method_rows(methods: dict[str, Ranking], test: Dataset, folded: bool) -> list[Row]:
    """For one number of shots."""
    rows = {
        name: {"method": name, "shots": one.shots}
        | score_row(one.ranked, test, folded)
        | {"parameters": one.parameters}
        for name, one in methods.items()
    }
    rows[TWIN]["trust"] = methods[TWIN].trust
    return with_best_rival(rows, {name: one.ranked for name, one in methods.items()}, test, folded)


def with_best_rival(
    rows: Mapping[str, Row], predicted: Mapping[str, np.ndarray], test: Dataset, folded: bool, task: Task = BEAM
) -> list[Row]:
    """The twin's row with its paired gain, its best rival's as "real-only", and each rival's. Both are by method."""
    rivals = {name: row for name, row in rows.items() if name != TWIN}
    if not rivals:
        return [rows[TWIN]]
    best = max(rivals, key=lambda name: _merit(rivals[name], task))
    gain = gain_columns(predicted[TWIN], predicted[best], test, folded, task)
    return [rows[TWIN] | gain, rivals[best] | {"method": REAL_ONLY, "best": best}, *rivals.values()]


def _merit(row: Row, task: Task) -> tuple[float, float]:
    """The main score, then the least power loss, which blockage and data without powers lack."""
    return row[task.main_score], -np.nan_to_num(row.get("power_loss_db") or 0.0)


def _ablation_rows(rankings: list[Ranking], test: Dataset, folded: bool) -> list[Row]:
    """The whole twin on the ablation's draws, and then each part left out, with its paired change."""
    ablated = [ranking for ranking in rankings if ranking.ablation is not None]
    if not ablated:
        return []
    shots, draws = ablated[0].shots, len(ablated[0].ranked)
    (whole,) = (one.ranked[:draws] for one in rankings if (one.method, one.shots, one.ablation) == (TWIN, shots, None))
    rows = [{"without": "nothing", "shots": shots} | score_row(whole, test, folded)]
    for one in ablated:
        scores = score_row(one.ranked, test, folded) | gain_columns(one.ranked, whole, test, folded)
        rows.append({"without": one.ablation, "shots": shots} | scores)
    return rows


def _notes(rows: list[Row], details: dict[str, Any]) -> list[str]:
    guessing = "; with 0 shots all of those guess" if any(row["shots"] == 0 for row in rows) else ""
    notes = [
        f"Tested on {details['origin']} data, split {details['split']}, {details['beams']} beams, supervised by "
        f"{details['supervision']}; draws: {details['seeds']}, {details['draws']}. Intervals: 95%, passes and draws.",
        f"real-only is the best by test top-1 of the simple baselines and {details['model']} on the same shots"
        f"{guessing}. gain_top1 is the twin's paired gain over it. trust is the twin's share in what its predictor "
        "was taught; the shots gave the rest to those methods.",
        f"Read: {'; '.join(details['read'])}.",
    ]
    if (ceiling := details["noise_ceiling"]["top1"]) < NO_CEILING_PERCENT:
        notes.append(
            f"Measurement noise caps top-1 near {ceiling:.0f}%. The estimate reads all frames, but no model uses it."
        )
    if details["twin_shots"]:
        notes.append(f"shots counts the {details['twin_shots']} that the twin was fitted to. Every method gets them.")
    if details["left_out"]:
        notes.append(f"The twin was fitted to {details['left_out']} test frames, which are left out of every row.")
    last_twin = [row for row in rows if row["method"] == TWIN][-1]
    notes += input_notes(last_twin, details["input"])
    return notes + blockage_notes(last_twin, f"the twin with {last_twin['shots']} shots", details["input"])


def _predictions(rankings: list[Ranking], test: Dataset) -> pd.DataFrame:
    """One line for each method, number of shots, draw and test frame."""
    frames = {"frame": frame_numbers(test), "pass_id": test.pass_id, "beam": test.beam}
    if test.user_id.any():
        frames["user_id"] = test.user_id
    tables = []
    for one in rankings:
        draws = len(one.ranked)
        columns = {"method": one.method, "shots": one.shots, "seed": np.repeat(np.arange(draws), len(test))}
        columns |= {name: np.tile(values, draws) for name, values in frames.items()}
        columns |= {f"predicted{place + 1}": one.ranked[..., place].ravel() for place in range(3)}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)
