"""`beamtwin compare`: train each model on each fold with each seed, and score it."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.analysis.columns import joined_folds
from beamtwin.analysis.comparison.entries import Entry, Group, Lineup, plan_group
from beamtwin.analysis.comparison.rows import Predictions, costs, make_results
from beamtwin.analysis.comparison.stations import merge_groups
from beamtwin.analysis.results import Results
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.common.outputs import Output
from beamtwin.learning.catalogue import ModelLike, listed
from beamtwin.learning.inputs import InputLike
from beamtwin.learning.predictor import Predictor, load_predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.protocol import Protocol, each_dataset, stations_of
from beamtwin.learning.sources import layer_folders, named_files
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.catalogue import TaskLike, resolve_task
from beamtwin.learning.training import check_supervision, fit
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import Data, open_data
from beamtwin.sim.data.splits import Split
from beamtwin.sim.data.summary import content_hash

SUPPLIED = "supplied"
"""In a list of layers: the boxes and masks that came with the data."""


@dataclass(frozen=True)
class SavedModel:
    """A network of the first seed and fold."""

    file_name: str
    model: Model
    content: bytes


@dataclass(frozen=True)
class Fit:
    """One entry on one fold, with one seed."""

    entry: Entry
    split: Split
    seed: int
    supervision: str
    device: str
    keep_model: bool


@checked
def compare(
    data: Data,
    models: Sequence[ModelLike] | ModelLike | None = None,
    *,
    task: TaskLike | None = None,
    input: InputLike | None = None,
    window: int | None = None,
    ahead: int = 0,
    split: StrPath = "pass",
    folds: int | None = None,
    seeds: int = 1,
    beams: int | None = None,
    layers: Sequence[str] | str = (),
    station: int | None = None,
    camera: int | None = None,
    supervision: str = "powers",
    baselines: bool = True,
    trained: Sequence[Predictor | StrPath] | Predictor | StrPath = (),
    save_models: StrPath | None = None,
    device: str = "auto",
    output: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Train each model on each fold with each seed, and score each on the test frames.

    A frame in which the sensor did not see the UE is a miss. It leaves a row only if the data lacks that row's record.
    Like stations are pooled under one model, and unlike ones get rows of their own.

    data: a dataset, or a list of them. With `split="site"`, each site is tested on models that never saw it.
    models: names, "module:attribute" references, torch modules, or functions from the number of beams to a module.
        By default beamnet, or mlp for a task of your own.
    task: by default the beam. input: the fields that a model reads if its name leaves that open, over `window` frames.
    ahead: predict this many frames ahead.
    layers: detectors' layers to take boxes and masks from; each box or mask model gets a row for each.
    baselines: add the simple methods on each input in use, and pair each model with the best.
    trained: predictors that are trained already, to score beside the rest. Its training frames leave each one's row.
    save_models: a folder for each network's predictor of the first seed and fold, as NAME.safetensors.
    output: a folder for the tables and the report. An interrupted run resumes from it.
    """
    protocol = Protocol(split, folds, seeds, beams, station=station, camera=camera)
    job = Job(output, overwrite, workers, scheduler, device)
    check_supervision(supervision)
    models = None if models is None else listed(models)
    layers = [layers] if isinstance(layers, str) else layers
    trained = [trained] if isinstance(trained, Predictor | str | PathLike) else trained
    inputs = [*protocol.inputs(data), *trained, *named_files(task, *models or ()), *layer_folders(*layers)]
    models_job = replace(job, output=save_models)
    with ExitStack() as claims:
        out, models_out = _claim_folders(claims, job, models_job, inputs)
        datasets = [open_data(one) for one in each_dataset(data)]
        job.check_apart(*datasets)
        models_job.check_apart(*datasets)
        chosen = None if task is None else resolve_task(task)
        predictors = [load_predictor(one, device=device, task=chosen) for one in trained]
        lineup = Lineup(models, chosen, input, window, ahead, layers, supervision, baselines, predictors)
        results, saved = run_comparison(datasets, lineup, protocol, job, out, keep_models=bool(models_out))
        if out:
            results.save(out)
        if models_out:
            with models_out.publish("models") as draft:
                for model in saved:
                    (draft / model.file_name).write_bytes(model.content)
    return results


def _claim_folders(
    claims: ExitStack, job: Job, models_job: Job, inputs: Sequence[object]
) -> tuple[Output | None, Output | None]:
    """The folders of the results and of the models. They may be one, or one may hold the other."""
    claim_results = job.claim_folder("compare", inputs=inputs)
    claim_models = models_job.claim_folder("compare(save_models=...)", inputs=inputs)
    if job.output is not None and models_job.output is not None:
        results_folder, models_folder = Path(job.output).resolve(), Path(models_job.output).resolve()
        if results_folder == models_folder:
            out = claims.enter_context(claim_results)
            return out, out
        if results_folder.is_relative_to(models_folder):
            models_out = claims.enter_context(claim_models)
            return claims.enter_context(claim_results), models_out
    return claims.enter_context(claim_results), claims.enter_context(claim_models)


def run_comparison(
    datasets: Sequence[Dataset],
    lineup: Lineup,
    protocol: Protocol,
    job: Job,
    out: Output | None = None,
    keep_models: bool = False,
) -> tuple[Results, list[SavedModel]]:
    """out: the job's folder, once it is claimed."""
    comparison = Comparison(datasets, lineup, protocol, job.device, keep_models)
    settings = comparison.details | {"saved": keep_models} | (_fingerprints(comparison.groups) if out else {})
    return comparison.results(job.journal(out, settings).map(job.executor, run_fit, comparison.fits, "Training"))


class Comparison:
    """The fits that a comparison needs, and its results once `run_fit` has done each."""

    def __init__(
        self, datasets: Sequence[Dataset], lineup: Lineup, protocol: Protocol, device: str, keep_models: bool
    ) -> None:
        self._protocol, self._whole = protocol, protocol.open_with_all_beams(datasets)
        groups, notes = _plan(datasets, self._whole, lineup, protocol)
        self._notes = notes + _left_out_notes(groups, lineup)
        self.groups = [group for group in groups if group.entries]
        splits = self.groups[0].splits
        self.details = {"split": splits[0].kind, "folds": len(splits), "seeds": protocol.seeds}
        self.details["supervision"] = lineup.supervision
        fits = [
            Fit(entry, part, seed, lineup.supervision, device, keep_model=keep_models and not seed and not fold)
            for group in self.groups
            for entry in group.entries
            for seed in range(_repeats(entry, protocol))
            for fold, part in enumerate(group.splits)
        ]
        # The executor takes each fit that is left for as long as the one in hand. Behind a network, the quick
        # baselines would make a short job look long enough for a worker process.
        self.fits = sorted(fits, key=lambda one: not one.entry.model.baseline)

    def results(self, by_fit: Sequence[dict[str, Any]]) -> tuple[Results, list[SavedModel]]:
        by_entry: dict[Entry, list[list[dict[str, Any]]]] = {}
        for unit, outcome in zip(self.fits, by_fit, strict=True):
            by_seed = by_entry.setdefault(unit.entry, [[] for _ in range(_repeats(unit.entry, self._protocol))])
            by_seed[unit.seed].append(outcome)
        by_group, saved = [], []
        for group in self.groups:
            outcomes, where = [], f", {stations_of(group.data)}" if len(self.groups) > 1 else ""
            for entry in group.entries:
                own = by_entry[entry]
                outcomes.append(_outcome(entry, own))
                if "file" in own[0][0]:
                    saved.append(SavedModel(_file_name(entry.label + where), entry.model, own[0][0]["file"].tobytes()))
            by_group.append(make_results(_title(group) + where, outcomes, group.data, self.details))
        return merge_groups(_title(self.groups[0]), self._whole, by_group, self._notes), saved


def _plan(
    datasets: Sequence[Dataset], whole: Dataset, lineup: Lineup, protocol: Protocol
) -> tuple[list[Group], list[str]]:
    """The groups that can be split, and a note on each of the others."""
    task = lineup.task or BEAM
    layered = [protocol.groups(view, task) for view in _layered(datasets, whole, lineup.layers, protocol)]
    groups = protocol.groups(whole, task) if lineup.layers else layered[0]
    at_one_site = [protocol.split == "site" and len(np.unique(data.site_id)) == 1 for data in groups]
    planned, notes = [], []
    for alone, data, *views in zip(at_one_site, groups, *layered, strict=True):
        if alone and not all(at_one_site):
            site = data.site_names[data.site_id[0]]
            notes.append(f"Left out: {stations_of(data)} of {site}, since no other site has the like to learn from.")
        else:
            planned.append(plan_group(data, views, protocol.splits(data), lineup))
    return planned, notes


def _layered(datasets: Sequence[Dataset], whole: Dataset, layers: Sequence[str], protocol: Protocol) -> list[Dataset]:
    """The data under each layer. Layers from different folders that share a name are called by their folders."""
    views = {
        name: whole if name == SUPPLIED else replace(protocol, layer=name).open_with_all_beams(datasets)
        for name in layers
    }
    called = [view.view.layer_name for view in views.values()]
    return [
        view.with_view(layer=replace(view.view.layer, name=str(given)))
        if view.view.layer and called.count(name) > 1
        else view
        for (given, view), name in zip(views.items(), called, strict=True)
    ] or [whole]


def _left_out_notes(groups: Sequence[Group], lineup: Lineup) -> list[str]:
    """A model may be left out at some stations. One that would have no row at all is refused."""
    with_rows = {entry.label for group in groups for entry in group.entries}
    notes = []
    for group in groups:
        for label, reason in group.left_out.items():
            if label not in with_rows and not (with_rows and lineup.skip_lacking):
                raise InputError(
                    f"{reason} `beamtwin info` says what the data holds, and `beamtwin detect` finds boxes in images. "
                    "With few frames, use --folds or another split."
                )
            where = f" at {stations_of(group.data)}" if len(groups) > 1 else ""
            notes.append(f"{label} is left out{where}. {reason}")
    return notes


def _title(group: Group) -> str:
    task = group.entries[0].model.task.name
    return f"Beam predictors on {group.data.name}" if task == BEAM.name else f"The task {task} on {group.data.name}"


def _file_name(label: str) -> str:
    return re.sub(r"[^\w@.]+", "-", label).strip("-") + ".safetensors"


def _repeats(entry: Entry, protocol: Protocol) -> int:
    """Baselines and trained models come out the same with every seed."""
    return 1 if entry.model.baseline or entry.trained else protocol.seeds


def _outcome(entry: Entry, fits: list[list[dict[str, Any]]]) -> Predictions:
    """fits: what `run_fit` gave for each seed and fold."""
    predicted = joined_folds(fits, "predicted")
    folded = len(fits[0]) > 1 and not entry.trained
    return Predictions(entry, entry.tested(entry.offered), predicted, fits[0][0]["costs"], folded)


def run_fit(unit: Fit) -> dict[str, Any]:
    entry = unit.entry
    # From the view, so that each part's windows and targets are made of its own frames.
    train, val = entry.view.subset(unit.split.train), entry.view.subset(unit.split.val)
    test = entry.data.subset(entry.tested(unit.split.test))
    predictor = entry.trained or fit(
        entry.model, train, val, seed=unit.seed, supervision=unit.supervision, device=unit.device
    )
    outcome: dict[str, Any] = {"predicted": predictor.predictions(test), "costs": costs(predictor, test)}
    if unit.keep_model and not (entry.model.baseline or entry.trained):
        predictor.training["split"] = unit.split.kind
        outcome["file"] = np.frombuffer(predictor.to_bytes(), np.uint8)
    return outcome


def _fingerprints(groups: Sequence[Group]) -> dict[str, Any]:
    """Equal for runs that may share their finished fits."""

    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    def of_model(entry: Entry) -> str:
        if entry.trained:
            return digest(entry.trained.to_bytes())
        return entry.model.identity(entry.model.task.num_outputs(entry.data))

    entries = [entry for group in groups for entry in group.entries]
    parts = [frames for group in groups for part in group.splits for frames in (part.train, part.val, part.test)]
    return {
        "task": entries[0].model.task.identity(),
        "models": [[entry.label, entry.layer, of_model(entry)] for entry in entries],
        "pictures": [
            entry.view.source.pictures_hash()
            for entry in entries
            if entry.model.input.reads("mask") or entry.model.input.reads("image")
        ],
        "data": [content_hash(view) for view in dict.fromkeys(entry.view for entry in entries)],
        "parts": [digest(frames.tobytes()) for frames in parts],
    }
