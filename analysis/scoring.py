"""Predictions into a row of results. Every study scores this way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from beamtwin.analysis.columns import end_to_end
from beamtwin.analysis.intervals import Interval, as_columns, interval
from beamtwin.common.errors import InputError
from beamtwin.common.threads import chunks
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.combined import CombinedSource
from beamtwin.sim.data.dataset import Dataset

CHUNK_VALUES = 2**22
FOLDS_WIDEN_SCORE = 1.2
FOLDS_WIDEN_GAIN = 1.7
"""With folds, each pass trains the model that another is tested on, so the passes share errors that their spread does
not show. In a paired gain little else is left. The factors were set by the counts of benchmarks/uncertainty.py."""


def scored_frames(model: Model, data: Dataset) -> np.ndarray:
    """bool (frame,): the frames that `model` is scored on, whatever it is compared with. Give them to `score_row`.

    A frame in which the sensor worked and did not see the UE is among them, and is a miss. A frame is left out only if
    it has no label, or if the data lacks the sensor's record of it. Outages stay in, for `score_row` to count; to
    drop them, add `& (data.beam >= 0)`. For a model with a history, `data` comes from `model.prepare`.
    """
    return model.recorded(data) & (model.task.known(data) | (data.outage & model.task.knows_outages))


def unrecorded_frames(model: Model, data: Dataset) -> np.ndarray:
    """bool (frame,): the labelled frames that leave the model's score, since the data lacks the sensor's record."""
    return model.task.known(data) & ~model.recorded(data)


def score_row(predicted: np.ndarray, test: Dataset, folded: bool = False, task: Task = BEAM) -> dict[str, Any]:
    """Every score with its interval, from predictions (frame, k) or (seed, frame, k) of the frames of `test`.

    For the beam they are rankings. `outages` then counts the frames that no beam could serve, and `coverage` is the
    per cent of scored frames for which the model had its input; the rest are misses.
    Frames without a target are not scored, and a score of no frames is NaN.
    The main score, the power loss and `test_frames` are also given for each of `frame_kinds`, under its suffix.

    folded: whether the frames were tested in folds, each by a model that learnt from the others.
    """
    test = task.prepare(test)
    labelled = np.flatnonzero(task.known(test))
    if not len(labelled):
        raise InputError(f"No test frame of {test.quoted} has a label. Use more frames, or another split.")
    predicted = np.reshape(predicted, (-1, len(test), np.shape(predicted)[-1]))[:, labelled]
    scored = test.subset(labelled)
    scores, extremes = _frame_scores(task, predicted, scored), task.extremes(scored)
    widen = FOLDS_WIDEN_SCORE if folded else 1.0
    row: dict[str, Any] = {}
    for name, values in scores.items():
        row |= _columns(task, name, "", values, scored.pass_id, extremes.get(name), widen)
    for suffix, frames in frame_kinds(scored).items():
        for name in (name for name in scores if name in (task.main_score, "power_loss_db")):
            row |= _columns(
                task, name, suffix, scores[name][:, frames], scored.pass_id[frames], extremes.get(name), widen
            )
        row["test_frames" + suffix] = int(frames.sum())
    row |= {"test_frames": len(labelled), "test_passes": len(np.unique(scored.pass_id))}
    if task.name == BEAM.name:
        row |= {"outages": int(test.outage.sum()), "coverage": 100 * float((predicted[..., 0] >= 0).mean())}
        row["beams"] = test.num_beams
    return row


def main_gain(first: np.ndarray, second: np.ndarray, test: Dataset, task: Task = BEAM) -> np.ndarray:
    """(seed, frame): how much better the main score of `first` is than that of `second`, on frames with a target."""
    ours, theirs = (
        np.stack([task.main_values(run, test) for run in np.reshape(runs, (-1, *np.shape(runs)[-2:]))])
        for runs in (first, second)
    )
    return ours - theirs if task.higher_is_better else theirs - ours


def gain_columns(
    first: np.ndarray, second: np.ndarray, test: Dataset, folded: bool = False, task: Task = BEAM
) -> dict[str, float]:
    """How much better the main score of `first` is, paired. Both are predictions (seed, frame, k) of `test`."""
    gain, labelled = main_gain(first, second, test, task), task.known(test)
    least, most = task.bounds(task.main_score)
    widen, span = FOLDS_WIDEN_GAIN if folded else 1.0, most - least
    columns: dict[str, float] = {}
    for suffix, frames in ({"": labelled} | frame_kinds(test)).items():
        paired = frames & labelled
        # Two models that agree on every frame at hand may still differ. This is the spread of one frame that does.
        spread = span / np.sqrt(paired.sum() + 1) if np.isfinite(span) else 0.0
        found = interval(gain[:, paired], test.pass_id[paired], (-spread, spread) if spread else (), widen)
        columns |= as_columns(f"gain_{task.main_score}{suffix}", found, -span, span)
    return columns


def frame_kinds(data: Dataset) -> dict[str, np.ndarray]:
    """Frames that are also scored apart, by the suffix of their columns.

    `_los` and `_nlos` where the data knows the line of sight; `_station0` and `_site0` and so on, if it has several.
    """
    beams = data.source.about.station_beams
    has_radio = not beams or any(beams[number] for number in data.station_numbers)  # a camera alone is never blocked
    kinds = {"_los": data.line_of_sight, "_nlos": ~data.line_of_sight} if data.knows_line_of_sight and has_radio else {}
    for name, numbers in (("station", data.station_id), ("site", data.site_id)):
        if len(found := np.unique(numbers)) > 1:
            kinds |= {f"_{name}{number}": numbers == number for number in found}
    return kinds


def _frame_scores(task: Task, predicted: np.ndarray, test: Dataset) -> dict[str, np.ndarray]:
    """Each score as (seed, frame) values."""
    parts = []
    for part in chunks(len(test), CHUNK_VALUES // max(test.num_beams, 1)):
        frames = test.subset(part)
        by_seed = [task.checked_scores(run[part], frames) for run in predicted]
        parts.append({name: np.stack([scores[name] for scores in by_seed]) for name in by_seed[0]})
    return end_to_end(parts, axis=1)


def _columns(
    task: Task,
    name: str,
    suffix: str,
    values: np.ndarray,
    pass_id: np.ndarray,
    extremes: Sequence[float] | None,
    widen: float,
) -> dict[str, float]:
    """One score's mean and interval, from its (seed, frame) values."""
    if extremes is None:
        extremes = [bound for bound in task.bounds(name) if np.isfinite(bound)]
    if name == "morais_ratio":  # a mean of ratios, which one beam in a null can outweigh
        extremes = [*extremes, float(np.nan_to_num(values, nan=1).max())]
    name, ends = task.reported(name, np.array(interval(values, pass_id, extremes, widen)))
    return as_columns(name + suffix, Interval(*ends.tolist()), *task.bounds(name))


def link_columns(data: Dataset) -> dict[str, np.ndarray]:
    """Which link and moment each frame is, and of several datasets, which site."""
    names = ("site_id",) if data.is_joined else ()
    return {name: data.column(name) for name in (*names, "station_id", "user_id", "moment")}


def prediction_columns(predicted: np.ndarray, test: Dataset, task: Task = BEAM) -> dict[str, np.ndarray]:
    """Predictions (run, frame, k) of the frames of `test`, one line for each run and frame. A beam of -1 is a miss."""
    frames = {"frame": frame_numbers(test), "frame_id": test.frame_id, "pass_id": test.pass_id}
    return end_to_end([frames | task.columns(run, test) | link_columns(test) for run in predicted])


def frame_numbers(view: Dataset) -> np.ndarray:
    """In the data as it is stored. A lent camera's view numbers its own rows anew, without those of a camera alone."""
    return view.source.radio.rows[view.rows] if isinstance(view.source, CombinedSource) else view.rows
