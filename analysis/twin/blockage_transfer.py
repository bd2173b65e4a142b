"""`beamtwin transfer --task blockage`: what a twin adds to a few labelled blockages of a real link."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beamtwin.analysis.columns import joined_folds
from beamtwin.analysis.results import Results
from beamtwin.analysis.scoring import gain_columns, score_row, scored_frames
from beamtwin.analysis.twin.blockage.plots import blockage_sections
from beamtwin.analysis.twin.blockage.sources import WHOLE, Sources, fitted_sources, given_sources
from beamtwin.analysis.twin.given_twin import read_for_twin
from beamtwin.analysis.twin.transfer_plots import draw_shots, transfer_answers
from beamtwin.analysis.twin.transfer_rows import with_best_rival
from beamtwin.analysis.twin.transfer_trials import TWIN
from beamtwin.common.errors import InputError
from beamtwin.common.job import Job
from beamtwin.common.outputs import Output
from beamtwin.common.seeds import stream
from beamtwin.learning.catalogue import resolve_models
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.predictors.blockage.blocknet import BlockNet
from beamtwin.learning.predictors.blockage.catalogue import baseline_names, blockage_model
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.blockage import BLOCKAGE, blocked_now
from beamtwin.learning.training import fit
from beamtwin.learning.windows import shifted_frames
from beamtwin.scenes.scenario import Scenario
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import Split
from beamtwin.sim.data.summary import content_hash

FITTED_INPUTS = {None: "powers", "powers": "powers", "box": "boxes", "boxes": "boxes"}
"""A fixed UE has no box of its own, so `box` stands for those of the traffic."""
FINE_TUNING_EFFORT = 0.3
"""Longer fine-tuning on a few blockages forgets the twin."""
COLUMNS = ("method", "shots", "accuracy", "f1", "false_alarms", "warning_frames", "gain_accuracy", "test_frames")


Predictions = dict[str, np.ndarray]
"""(draw, test frame, class), by method."""


class _Point(NamedTuple):
    """One point of the curve, or one row of the ablation."""

    shots: int
    without: str


class _Trial(NamedTuple):
    """One draw of the shots in one fold."""

    model: Model
    """To fine-tune."""
    pretrained: Predictor
    rivals: list[Model]
    shots: Dataset
    test: Dataset
    seed: int


def transfer_blockage(
    data: Dataset,
    counts: Sequence[int],
    input: str | None,
    ahead: int,
    twin: Scenario | None,
    with_ablation: bool,
    protocol: Protocol,
    job: Job,
    out: Output | None,
) -> Results:
    """twin: a scenario to use as it is. Without one, `crossing` is fitted to each fold's training frames."""
    model, splits = _network(data, input, ahead, twin is None), protocol.splits(data)
    task, trains = model.task, [data.subset(split.train) for split in splits]
    available = min(int(_blockage_starts(train).sum()) for train in trains)
    asked, counts = counts, _possible_counts(counts, available)
    draws = [(seed, fold) for seed in range(protocol.seeds) for fold in range(len(splits))]
    shots = {count: [draw_blockages(trains[fold], count, seed) for seed, fold in draws] for count in counts}
    tests, tested = _test_frames(data, splits, model, twin)
    if twin is None:
        sources = [fitted_sources(train, model.input.kind, with_ablation) for train in trains]
    else:
        sources = [given_sources(twin, data, model.input.reads("powers"))]

    details: dict[str, Any] = {"data": data.name, "origin": data.origin, "task": task.name, "ahead": task.ahead}
    details |= {"input": model.input.name, "split": splits[0].kind, "folds": len(splits), "seeds": protocol.seeds}
    read = [*(one for source in sources for one in source.frames.values()), *trains, *tests]
    journal = job.journal(out, details | {"shots": counts, "content": list(map(content_hash, read)) if out else []})
    units = [(model, frames) for source in sources for frames in source.frames.values()]
    learnt = iter(journal.map(job.executor, _pretrain, units, "Training on twins"))
    pretrained = [{part: Predictor(model, **next(learnt)) for part in source.frames} for source in sources]

    points, trials = _points(counts, sources[0]), []
    rivals = [model, *(blockage_model(name, model.input, task) for name in baseline_names(model.input))]
    for point in points:
        # A twin that lies on the site's powers measured its noise on more frames than the shots have.
        tuned = replace(model, keeps_noise=twin is None and point.without != "fit")
        for (seed, fold), drawn in zip(draws, shots[point.shots], strict=True):
            start = pretrained[fold if twin is None else 0][point.without]
            trials.append(_Trial(tuned, start, rivals if point.without == WHOLE else [], drawn, tests[fold], seed))
    done = iter(journal.map(job.executor, _run, trials, "Fine-tuning"))
    found = {point: _joined([[next(done) for _ in splits] for _ in range(protocol.seeds)]) for point in points}

    details |= {"fitted": sources[0].fitted, "signatures": sources[0].signatures}
    results = _results(found, task.prepare(data).subset(tested), task, details)
    if counts != asked:
        results.notes.append(f"The training part has {available} blockages, so greater numbers of shots are left out.")
    return results


def draw_blockages(train: Dataset, count: int, seed: int) -> Dataset:
    """Whole passes in a random order. The last is cut before the first blockage that is too many."""
    starts = _blockage_starts(train)
    if not 0 <= count <= starts.sum():
        raise InputError(
            f"The training part of {train.quoted} has {starts.sum()} blockages. Give 0 to that as --shots."
        )
    passes, place = np.unique(train.pass_id, return_inverse=True)
    rank = stream(seed, "shots").permutation(len(passes))[place]
    order = np.argsort(rank, kind="stable")
    so_far = np.cumsum(starts[order])
    last_pass = rank[order][np.searchsorted(so_far, count)] if count else -1
    return train.subset(np.sort(order[(so_far <= count) & (rank[order] <= last_pass)]))


def _blockage_starts(data: Dataset) -> np.ndarray:
    """bool (frame,): whether it is blocked and the frame before it is clear."""
    blocked, previous = blocked_now(data), shifted_frames(data, -1)
    return (blocked == 1) & (previous >= 0) & (blocked[previous] == 0)


def _possible_counts(counts: Sequence[int], available: int) -> Sequence[int]:
    """Few sites have the 100 blockages that the default asks for. If no count above 0 is possible, the draw says so."""
    possible = [count for count in counts if count <= available]
    return possible if any(possible) and len(possible) < len(counts) else counts


def _test_frames(
    data: Dataset, splits: list[Split], model: Model, twin: Scenario | None
) -> tuple[list[Dataset], np.ndarray]:
    """Each fold's scored frames, and the numbers of them all. Passes that a given twin was fitted to are left out."""
    in_twin = read_for_twin(data, twin)
    tests, numbers = [], []
    for split in splits:
        frames = split.test[~np.isin(data.pass_id[split.test], data.pass_id[in_twin])]
        test = model.task.prepare(model.prepare(data.subset(frames)))
        scored = scored_frames(model, test)
        if not scored.any():
            cause = " that the twin was not fitted to" if in_twin.any() else ""
            raise InputError(
                f"{data.quoted} has no test frame{cause} with the {model.input.name} and a known future. Split by "
                "pass, or use another --input; `beamtwin info` says what the data holds."
            )
        tests.append(test.subset(scored))
        numbers.append(frames[scored])
    return tests, np.concatenate(numbers)


def _network(data: Dataset, input: str | None, ahead: int, is_fitted: bool) -> BlockNet:
    if is_fitted and input not in FITTED_INPUTS:
        raise InputError(f"A blockage twin is fitted to powers or to boxes. For {input}, give a scenario with --twin.")
    source = FITTED_INPUTS[input] if is_fitted else input or "powers"
    (model,) = resolve_models("blocknet", data, source, BLOCKAGE, ahead=ahead)
    assert isinstance(model, BlockNet)
    return model


def _points(counts: Sequence[int], sources: Sources) -> list[_Point]:
    """The ablation is at the middle one of the numbers of shots above 0, and at 0 if that is asked for."""
    positive = [count for count in counts if count > 0]
    ablated = [count for count in counts if count == 0 or count == positive[len(positive) // 2]]
    parts = [part for part in sources.frames if part != WHOLE]
    return [_Point(count, WHOLE) for count in counts] + [_Point(count, part) for count in ablated for part in parts]


def _pretrain(unit: tuple[Model, Dataset]) -> dict[str, Any]:
    trained = fit(*unit)
    return {name: getattr(trained, name) for name in ("weights", "codebook", "seen", "training")}


def _run(trial: _Trial) -> dict[str, np.ndarray]:
    if not len(trial.shots):
        return {TWIN: trial.pretrained.predictions(trial.test)}
    tuned = fit(trial.model, trial.shots, seed=trial.seed, start_from=trial.pretrained, effort=FINE_TUNING_EFFORT)
    trained = {TWIN: tuned} | {rival.name: fit(rival, trial.shots, seed=trial.seed) for rival in trial.rivals}
    return {method: predictor.predictions(trial.test) for method, predictor in trained.items()}


def _joined(draws: list[list[dict[str, np.ndarray]]]) -> Predictions:
    """From the outcomes by draw and fold."""
    return {name: joined_folds(draws, name) for name in draws[0][0]}


def _results(found: dict[_Point, Predictions], test: Dataset, task: Task, details: dict[str, Any]) -> Results:
    folded, rows, ablation = details["folds"] > 1, [], []
    ablated_shots = {point.shots for point in found if point.without != WHOLE}
    for (shots, without), methods in sorted(found.items(), key=lambda item: item[0].shots):
        if without == WHOLE:
            scored = {
                name: {"shots": shots, "method": name} | score_row(predicted, test, folded, task)
                for name, predicted in methods.items()
            }
            rows += with_best_rival(scored, methods, test, folded, task)
        if shots in ablated_shots:
            ablation.append({"without": without, "shots": shots} | score_row(methods[TWIN], test, folded, task))
        if without != WHOLE:
            ablation[-1] |= gain_columns(methods[TWIN], found[_Point(shots, WHOLE)][TWIN], test, folded, task)
    return Results(
        f"Blockage on {details['data']} through a twin",
        rows,
        COLUMNS,
        details | {"ablation": ablation},
        _notes(details, bool(ablation)),
        {"ablation": pd.DataFrame(ablation)} if ablation else {},
        blockage_sections,
        answers=transfer_answers(rows, details, "accuracy"),
        charts={"": draw_shots},
    )


def _notes(details: dict[str, Any], has_ablation: bool) -> list[str]:
    notes = [
        f"A shot is one blockage of {details['data']}, with the labelled frames of its pass. real-only is the best by "
        "test accuracy of blocknet and the baselines on the same shots. gain_accuracy is the paired gain over it."
    ]
    if details["fitted"]:
        read = "powers" if details["input"].startswith("powers") else "powers and boxes"
        notes.append(f"The twin's fit also reads the {read} of the whole training part, without labels.")
    if has_ablation:
        notes.append(
            "In the ablation, without fit is the preset `crossing` as it is. Without simulation, blocknet learns first "
            "from the site's own training frames, with the dips of their powers as labels."
        )
    return notes
