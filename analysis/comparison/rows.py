"""A comparison's rows and frame-by-frame table, from each model's predictions of the test frames."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.analysis.comparison.blockage import blockage_answers
from beamtwin.analysis.comparison.entries import Entry, origin_of
from beamtwin.analysis.comparison.notes import (
    best_under_blockage,
    few_labels_notes,
    fixed_user_notes,
    row_notes,
    study_notes,
)
from beamtwin.analysis.results import Results
from beamtwin.analysis.scoring import (
    frame_kinds,
    gain_columns,
    main_gain,
    prediction_columns,
    score_row,
    unrecorded_frames,
)
from beamtwin.analysis.verdicts import (
    beam_columns,
    best_answer,
    best_row,
    gain_note,
    input_notes,
    on_data,
    sensor_of,
    telling_columns,
)
from beamtwin.common.groups import places_of
from beamtwin.learning.ceiling import noise_ceiling
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.readers import RADIO
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.blockage import BLOCKAGE
from beamtwin.sim.data.dataset import Dataset

if TYPE_CHECKING:
    import pandas as pd

    from beamtwin.analysis.report import Section

LATENCY_BUDGET_S = 0.02


@dataclass(frozen=True)
class Predictions:
    """What one entry predicted."""

    entry: Entry
    frames: np.ndarray
    """The numbers of the frames that it was tested on."""
    predicted: np.ndarray
    """(seed, frame, k), as the task scores them."""
    costs: dict[str, Any]
    folded: bool = False
    """Whether it was trained anew for each of several folds."""

    @property
    def test(self) -> Dataset:
        return self.entry.data.subset(self.frames)

    def on(self, frames: np.ndarray) -> "Predictions":
        """The same on some of its frames."""
        return replace(self, frames=frames, predicted=self.predicted[:, places_of(frames, self.frames)])


def costs(predictor: Predictor, test: Dataset) -> dict[str, Any]:
    """What a predictor takes to hold and to run on one frame."""
    spent_s: list[float] = []
    for frame in np.flatnonzero(predictor.model.present(test))[:1]:
        inputs = predictor.model.read(test.subset(frame))
        while len(spent_s) < 3 or (len(spent_s) < 50 and sum(spent_s) < LATENCY_BUDGET_S):
            start = time.perf_counter()
            predictor(inputs)
            spent_s.append(time.perf_counter() - start)
    latency_ms = 1e3 * float(np.median(spent_s)) if spent_s else np.nan
    return {
        "parameters": predictor.parameters,
        "latency_ms": latency_ms,
        "supervision": predictor.training["supervision"],
    }


def make_results(
    title: str, outcomes: Sequence[Predictions], data: Dataset, details: dict[str, Any], notes: Sequence[str] = ()
) -> Results:
    """data: the group of stations that the outcomes are on, as it came."""
    entries = [outcome.entry for outcome in outcomes]
    task = entries[0].model.task
    is_beam = task.name == BEAM.name
    stations = {"stations": list(data.station_numbers)}
    rows = [_row(outcome) | stations | {"split": details["split"]} for outcome in outcomes]
    claims = {}
    for outcome, row in zip(outcomes, rows, strict=True):
        if pair := _with_best_baseline(outcome, outcomes):
            ours, theirs = pair
            row["best_baseline"] = theirs.entry.model.name
            row |= gain_columns(ours.predicted, theirs.predicted, ours.test, theirs.folded, task)
            claims[ours.entry.label] = gain_note(row, ours.entry.label, theirs.entry.label, task.main_score)

    details = {"data": data.name, "origin": origin_of(data), "beams": data.num_beams, **stations, **details}
    details |= {"task": task.name, "main_score": task.main_score, "sites": list(data.site_names)}
    if is_beam:
        details["noise_ceiling"] = noise_ceiling(data)
    tested = np.unique(np.concatenate([outcome.frames for outcome in outcomes]))
    all_notes = [*study_notes(data, entries, tested, rows, details), *notes]
    verdicts = few_labels_notes(data, tested) if is_beam else []
    if task.name == BLOCKAGE.name:
        details["ahead"] = task.ahead
        verdicts += blockage_answers(entries, rows)
    answers = [*_answers(entries, rows, details, claims), *verdicts]
    for outcome, row in zip(outcomes, rows, strict=True):
        all_notes += row_notes(outcome.entry, outcome.frames, data)
        fate = "counts as a miss" if is_beam else "gets the blind guess"
        verdicts += input_notes(row, outcome.entry.source, fate, _missing_sensor(outcome.entry))
        verdicts += fixed_user_notes(outcome.entry, outcome.frames)
    details["verdicts"] = [*dict.fromkeys(verdicts), *(best_under_blockage(entries, rows) if is_beam else ())]
    all_notes += [*details["verdicts"], *claims.values()]
    columns, tables = _shown_columns(entries, rows, data), {"predictions": _table(outcomes)}
    return Results(title, rows, columns, details, list(dict.fromkeys(all_notes)), tables, _sections, answers=answers)


def _answers(
    entries: Sequence[Entry], rows: list[dict[str, Any]], details: dict[str, Any], claims: dict[str, str]
) -> list[str]:
    """The best row, and how the best network compares with the baselines. claims: by the networks' labels."""
    task, labels = entries[0].model.task, [entry.label for entry in entries]
    answers = [best_answer(rows, labels, on_data(details), task.main_score, task.higher_is_better)]
    if claims:
        paired = [rows[labels.index(label)] for label in claims]
        answers.append(list(claims.values())[best_row(paired, task.main_score, task.higher_is_better)])
    return answers


def _missing_sensor(entry: Entry) -> str:
    """What a row's misses are put down to. GPS has none, since a frame without a fix has no record."""
    sensors = {sensor_of(part.kind) for part in entry.model.input.parts if part.kind != "position"}
    return sensors.pop() if len(sensors) == 1 else "A sensor"


def _shown_columns(entries: Sequence[Entry], rows: list[dict[str, Any]], data: Dataset) -> list[str]:
    task, columns = entries[0].model.task, ["model"]
    if task.name != BEAM.name or any(entry.must_name_input for entry in entries):
        columns.append("input")
    if any(entry.trained_on != origin_of(data) for entry in entries):
        columns.append("trained_on")
    if any(entry.layer for entry in entries):
        columns.append("layer")
    if task.name == BEAM.name:
        columns += beam_columns(rows)
    else:
        with_interval = [key for key in rows[-1] if f"{key}_low" in rows[-1] and not key.startswith("gain_")]
        columns += [key for key in with_interval if not key.endswith(tuple(frame_kinds(data)))]
    by_site = [task.main_score + suffix for suffix in frame_kinds(data) if suffix.startswith("_site")]
    by_site = [key for key in by_site if any(key in row for row in rows)]
    return [*columns, *by_site, "parameters", "test_frames", *telling_columns(rows, task.main_score)]


def _row(outcome: Predictions) -> dict[str, Any]:
    entry = outcome.entry
    model, layer = entry.model, entry.layer
    scored = outcome.frames[model.task.known(entry.data)[outcome.frames]]
    present = model.present(entry.data)
    return {
        "model": model.name,
        "input": "none" if model.blind else model.input.name,
        "layer": layer and layer.name,
        "trained_on": entry.trained_on,
        "baseline": model.baseline,
        **score_row(outcome.predicted, outcome.test, outcome.folded, model.task),
        "coverage": 100 * float(present[scored].mean()),
        "unrecorded_frames": int((unrecorded_frames(model, entry.data) & ~entry.seen)[entry.offered].sum()),
        **outcome.costs,
        "detector_parameters": layer and layer.parameters,
        "total_parameters": outcome.costs["parameters"] + ((layer and layer.parameters) or 0),
        "detector_latency_ms": layer and layer.latency_ms,
        "bytes_per_frame": 0 if model.blind else model.input.stored_bytes(entry.data),
        "input_coverage": 100 * float(present.mean()),
        "seeds": len(outcome.predicted),
    }


def _with_best_baseline(
    outcome: Predictions, outcomes: Sequence[Predictions]
) -> tuple[Predictions, Predictions] | None:
    """A network, and the baseline on its sensors over which it gains least, both on the frames that they share."""
    entry = outcome.entry
    baselines = [other for other in outcomes if other.entry.model.baseline and not other.entry.trained]
    rivals = [other for other in baselines if _is_fair_rival(other.entry, entry)]
    if entry.model.baseline or not rivals:
        return None
    pair, least_gain = None, np.inf
    for rival in rivals + [other for other in baselines if other.entry.model.blind]:
        shared = np.intersect1d(outcome.frames, rival.frames)
        shared = shared[entry.model.task.known(entry.data)[shared]]
        if not len(shared):
            continue
        ours, theirs = outcome.on(shared), rival.on(shared)
        gain = np.nan_to_num(main_gain(ours.predicted, theirs.predicted, ours.test, entry.model.task)).mean()
        if gain < least_gain:
            pair, least_gain = (ours, theirs), gain
    return pair


def _is_fair_rival(rival: Entry, entry: Entry) -> bool:
    """Whether a baseline has no sensor, probe or frame that the entry lacks."""

    def sources(one: Input) -> set[str]:
        return {part.kind if part.reader.sensor == RADIO else part.reader.sensor for part in one.parts}

    ours, theirs = entry.model.input, rival.model.input
    same_frames = (ours.ahead, ours.ahead_s) == (theirs.ahead, theirs.ahead_s) and theirs.window <= ours.window
    same_layer = rival.layer == entry.layer or not theirs.detected or ours.reads("image")
    return not rival.model.blind and sources(theirs) <= sources(ours) and same_frames and same_layer


def _table(outcomes: Sequence[Predictions]) -> "pd.DataFrame":
    """One line for each model, seed and frame that it was tested on."""
    import pandas as pd

    labels, parts = [outcome.entry.label for outcome in outcomes], []
    for number, outcome in enumerate(outcomes):
        seeds = np.repeat(np.arange(len(outcome.predicted), dtype=np.int16), len(outcome.frames))
        columns = {"model": pd.Categorical.from_codes(np.full(len(seeds), number), labels), "seed": seeds}
        predictions = prediction_columns(outcome.predicted, outcome.test, outcome.entry.model.task)
        parts.append(pd.DataFrame(columns | predictions, copy=False))
    return pd.concat(parts, ignore_index=True)


def _sections(results: Results) -> list["Section"]:
    from beamtwin.analysis.comparison.plots import comparison_sections

    return comparison_sections(results)
