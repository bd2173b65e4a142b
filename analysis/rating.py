"""`beamtwin score`: the scores of beams that were predicted elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.analysis.prediction_files import Rankings, frames_of, is_beamtwins, rankings_of, read_table
from beamtwin.analysis.results import Results
from beamtwin.analysis.scoring import score_row
from beamtwin.analysis.verdicts import beam_columns, best_answer, missed_frames, on_data, telling_columns
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.groups import places_of
from beamtwin.common.job import Job
from beamtwin.common.tables import Table
from beamtwin.learning.protocol import Protocol, stations_of
from beamtwin.learning.scores import KEPT, TOP_K
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.windows import shifted_frames
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import open_data

if TYPE_CHECKING:
    from beamtwin.analysis.report import Section


@checked
def score(
    predictions: StrPath,
    data: Dataset | StrPath,
    *,
    first_beam: int | None = None,
    split: StrPath | None = None,
    beams: int | None = None,
    station: int | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Results:
    """Score a table of predicted beams as `compare` scores a model. A frame without a prediction is a miss.

    predictions: a row for each frame, with its ranked beams or a score for each beam. Each `model` in it gets a row.
    first_beam: whether ranked beams count from 0 or from 1. It is needed where the file does not show it.
    split: score only this split's test part. By default, every frame that has a label is scored.
    output: a folder for the tables and the report.
    """
    if first_beam not in (None, 0, 1):
        raise InputError(f"--first-beam is {first_beam}; use 0 or 1.")
    protocol, job = Protocol(split or "pass", beams=beams, station=station), Job(output, overwrite)
    with job.claim_folder("score", inputs=[predictions, *protocol.inputs(data)]) as out:
        table, whole = read_table(predictions), open_data(data)
        job.check_apart(whole)
        protocol = replace(protocol, beams=_beams_kept(table, beams))
        groups = protocol.groups(protocol.open_with_all_beams(whole), BEAM)
        if split is not None:
            groups = [one.subset(np.concatenate([part.test for part in protocol.splits(one)])) for one in groups]
        offered = np.concatenate([places_of(group.rows, whole.rows) for group in groups])
        frames, matching = frames_of(table, whole, offered)
        rankings = rankings_of(table, max(group.num_beams for group in groups), first_beam)
        rows, notes = [], [matching, rankings.note]
        reachable = _reachable(table, whole)
        if early := np.count_nonzero(~reachable[offered]):
            groups = [group.subset(reachable[places_of(group.rows, whole.rows)]) for group in groups]
            notes.append(f"{early} frames come too early in their pass to be predicted ahead, and are left out.")
        for name, runs in _runs(table, _frames_meant(table, whole, frames), rankings, len(whole)).items():
            for group in groups:
                predicted = runs[:, places_of(group.rows, whole.rows)]
                if predicted.max() >= group.num_beams:
                    raise InputError(f"{table.name} has beams that {stations_of(group)} lacks. Add --station N.")
                rows.append({"model": name, **_row(predicted, group, rankings.depth)})
                notes += _missing_note(name, rows[-1], has_split=split is not None)
                if first_beam is not None or not is_beamtwins(table):
                    notes += _shift_note(name, predicted, group)
        if others := np.count_nonzero(~np.isin(frames, offered)):
            notes.append(f"{others} rows are of frames outside the part or the stations that are scored.")
        notes.append("Whether the predictor learnt from these frames can't be checked.")
        columns = ["model", *(["stations"] if len(groups) > 1 else []), *beam_columns(rows), "dba", "test_frames"]
        columns = [key for key in (*columns, *telling_columns(rows)) if key in rows[0]]
        details = {"data": whole.name, "origin": whole.origin, "split": str(split or "all frames")}
        results = Results(f"{Path(predictions).name} on {whole.name}", rows, columns, details, notes, draw=_sections)
        results.answers = [best_answer(rows, [_label(row, len(groups)) for row in rows], on_data(details))]
        if out:
            results.save(out)
    return results


def _label(row: dict[str, Any], num_groups: int) -> str:
    return row["model"] + (f" at station {', '.join(map(str, row['stations']))}" if num_groups > 1 else "")


def _sections(results: Results) -> list["Section"]:
    from beamtwin.analysis.report import Section
    from beamtwin.analysis.report.bars import MAX_BARS, bar_plot

    plots = [bar_plot(results, "top-k", results.details["origin"])] if len(results.rows) <= MAX_BARS else []
    return [Section(results.title, plots=plots, tables=[results])]


def _beams_kept(table: Table, beams: int | None) -> int | None:
    """`predict` says so if its model has a thinned codebook."""
    if beams is None and "num_beams" in table.columns and np.isfinite(table.numbers("num_beams")[0]):
        return int(table.numbers("num_beams")[0])
    return beams


def _frames_meant(table: Table, whole: Dataset, frames: np.ndarray) -> np.ndarray:
    """Each row of a model that looks ahead is for a later frame; -1 if the pass ends before it."""
    if "ahead_s" in table.columns:
        raise InputError(f"The beams in {table.name} are for times between frames. Score that model with `evaluate`.")
    if "ahead" not in table.columns:
        return frames
    ahead, meant = np.nan_to_num(table.numbers("ahead")).astype(int), frames.copy()
    for offset in np.unique(ahead):
        meant[ahead == offset] = shifted_frames(whole, offset)[frames[ahead == offset]]
    return meant


def _reachable(table: Table, whole: Dataset) -> np.ndarray:
    """bool (frame,): whether its pass has the earlier frame from which the table would predict it."""
    ahead = np.nan_to_num(table.numbers("ahead")).min() if "ahead" in table.columns else 0
    return shifted_frames(whole, -int(ahead)) >= 0


def _runs(table: Table, frames: np.ndarray, rankings: Rankings, num_frames: int) -> dict[str, np.ndarray]:
    """By model, (seed, frame, KEPT) rankings of all frames."""
    models = table.columns.get("model", [Path(table.name).stem] * len(table))
    seeds = table.columns.get("seed", [""] * len(table))
    rows_of: dict[str, dict[str, dict[int, int]]] = {}
    for row in np.flatnonzero(frames >= 0).tolist():
        earlier = rows_of.setdefault(models[row], {}).setdefault(seeds[row], {}).setdefault(int(frames[row]), row)
        if earlier != row:
            raise InputError(f"{table.where(row)} is of the same frame as line {table.lines[earlier]}. Keep one.")
    if not rows_of or len(rows_of) * max(map(len, rows_of.values())) * num_frames > 2**26:
        raise InputError(f"{table.name} has {len(rows_of)} models to score. Check its columns model, seed and ahead.")
    runs = {}
    for model, by_seed in rows_of.items():
        runs[model] = np.full((len(by_seed), num_frames, KEPT), -1, np.int32)
        for run, rows in zip(runs[model], by_seed.values(), strict=True):
            run[list(rows)] = rankings.beams[list(rows.values())]
    return runs


def _row(predicted: np.ndarray, test: Dataset, depth: int) -> dict[str, Any]:
    """Without the scores that need more beams than the file gives."""
    unknown = [f"{name}{k}" for k in TOP_K if k > depth for name in ("top", "net_rate")] + ["dba"] * (depth < 3)
    row = {key: value for key, value in score_row(predicted, test).items() if not key.startswith(tuple(unknown))}
    return row | {"unrecorded_frames": 0, "stations": list(test.station_numbers), "seeds": len(predicted)}


def _missing_note(name: str, row: dict[str, Any], has_split: bool) -> list[str]:
    missing = missed_frames(row)
    if not missing:
        return []
    advice = "" if has_split else " To score a test part alone, add --split."
    return [f"{name} has no prediction for {missing} of {row['test_frames']} frames. Each is a miss.{advice}"]


def _shift_note(name: str, predicted: np.ndarray, test: Dataset) -> list[str]:
    answered = (test.beam >= 0) & (predicted[0, :, 0] >= 0)
    error = (predicted[0, :, 0] - test.beam)[answered]
    return [
        f"Most of the beams of {name} that are near the best are off by {shift:+}. Check --first-beam."
        for shift in (-1, 1)
        if (error == shift).sum() > 2 * (error == 0).sum() + 10
    ]
