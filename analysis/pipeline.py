"""The main job: simulate a street, train predictors on it, and check them against measurements."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from beamtwin.analysis.comparison.entries import Lineup
from beamtwin.analysis.comparison.study import Comparison, Fit, SavedModel, run_comparison, run_fit
from beamtwin.analysis.overview import overview
from beamtwin.analysis.report import Section
from beamtwin.analysis.results import Results
from beamtwin.analysis.tracking.folds import Fold, run_fold
from beamtwin.analysis.tracking.rows import make_results as tracking_results
from beamtwin.analysis.tracking.study import short_fold
from beamtwin.analysis.twin.evidence import shot_pool
from beamtwin.analysis.twin.stations import check_beams
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.analysis.verdicts import telling_columns
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.executor import has_room_for_a_worker
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.common.outputs import output_folder
from beamtwin.common.workers import run_aside
from beamtwin.learning.catalogue import ModelLike, listed, resolve_model
from beamtwin.learning.predictor import Predictor, load_predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.sources import named_files
from beamtwin.scenes.scenario import Overrides, Scenario, load
from beamtwin.scenes.scenario_files import file_hashes, scenario_inputs
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import info, open_data
from beamtwin.sim.data.splits import make_splits
from beamtwin.sim.data.summary import content_hash
from beamtwin.sim.generation import simulate
from beamtwin.sim.link import Link
from beamtwin.sim.planning import plan_passes

MODELS = ("beamnet", "bbox-mlp", "mask-lenet", "beamnet-position", "position-mlp")
SHOTS = (5, 20, 100)
DRAWS = 3
MIN_PASSES = 3
SHOWN = ("data", "model", "trained_on", "top1", "top3", "power_loss_db", "test_frames")
INTERVALS = "Scores are on test passes, with 95% intervals."
TRAINED_ON = {"twin": "calibrated twin", "real-only": "the shots"}
"""By the rows of a transfer curve that the table shows."""


@checked
def run(
    scenario: Scenario | StrPath = "street",
    output: StrPath = "out",
    *,
    real: Sequence[Dataset | StrPath] | Dataset | StrPath = (),
    frames: int = 2000,
    seed: int = 0,
    overrides: Overrides = (),
    models: Sequence[ModelLike] | ModelLike = MODELS,
    station: int | None = None,
    camera: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    overwrite: bool = False,
) -> Results:
    """Simulate, train, evaluate and validate on `real` data. Writes report.html, dataset/ and models/ in `output`.

    The same call finishes a run that was stopped, keeping the frames that were simulated and the models that were
    trained. It is refused if a setting or an input has changed since. A model whose input the simulation lacks is
    left out, with a note. `station` and `camera` choose among the simulated links.
    """
    protocol, job = Protocol(station=station, camera=camera), Job(output, overwrite, workers, device=device)
    given, scenario, models = scenario, load(scenario, overrides), listed(models)
    real = [real] if isinstance(real, str | PathLike | Dataset) else real
    inputs = [*scenario_inputs(given, scenario), *real, *named_files(*models)]
    with output_folder(output, "run", overwrite, inputs=inputs) as out:
        measured = [open_data(data) for data in real]
        job.check_apart(*measured)
        has_helper = workers is None and has_room_for_a_worker()
        with run_aside(_load_libraries) if has_helper else nullcontext():
            _check(scenario, frames, seed, models, protocol, measured)
            step = job.step(job.journal(out, _settings(scenario, frames, seed, models, measured) | asdict(protocol)))
        # A run that is repeated with --overwrite keeps the frames of its own first attempt.
        simulated = out.state / "simulated"
        anew = overwrite and not simulated.exists()
        data = simulate(scenario, out.folder / "dataset", frames=frames, seed=seed, workers=workers, overwrite=anew)
        simulated.touch()

        compared, saved, tracked = _compare_and_track(data, models, protocol, step)
        tracking = tracked if isinstance(tracked, Results) else None
        verdicts = tracking.details["verdicts"] if tracking else [f"Tracking is left out. {tracked}"]
        studies, trained = [compared], _loaded(saved, device) if measured else []
        sections = [overview(data), *studies[0].sections()]
        sections += tracking.sections() if tracking else []
        for each in measured:
            found, written = _validate(each, models, trained, step)
            studies += found
            sections += written
        rows = [row for study in studies for row in _rows(study)]
        results = Results(
            f"beamtwin run: {scenario.name}",
            rows,
            [*_shown(studies[0]), *telling_columns(rows)],
            {"dataset": info(data), "seed": seed, "report": out.folder / "report.html"}
            | {"tracking": tracking.rows if tracking else []},
            [
                f"{INTERVALS} The report says how to read them.",
                *_verdicts(studies),
                *verdicts,
            ],
            {
                f"{name}-{number}": table
                for number, study in enumerate(studies, 1)
                for name, table in study.tables.items()
            },
            lambda whole: [Section("What the run found", tables=[replace(whole, notes=[INTERVALS])]), *sections],
            {model.file_name: model.content for model in saved},
            [*compared.answers, *(tracking.answers if tracking else verdicts), *_answers(studies[1:])],
        )
        results.save(out, workers=2 if has_helper else 1)
    return results


def _load_libraries() -> None:
    """A worker imports PyTorch, which is slow, while the command checks its settings."""
    import_module("beamtwin.learning.loop")


def _settings(
    scenario: Scenario, frames: int, seed: int, models: Sequence[ModelLike], measured: Sequence[Dataset]
) -> dict[str, Any]:
    """All that the results depend on."""
    num_beams = Link(next(station for station in scenario.all_stations() if station.has_radio)).codebook.num_beams
    return {
        "scenario": scenario.to_dict(),
        "files": file_hashes(scenario),
        "frames": frames,
        "seed": seed,
        "models": [resolve_model(model).identity(num_beams) for model in models],
        "real": [content_hash(data) for data in measured],
    }


def _compare_and_track(
    data: Dataset, models: Sequence[ModelLike], protocol: Protocol, job: Job
) -> tuple[Results, list[SavedModel], Results | str]:
    """The comparison, its models, and the closed loop or why there can't be one. As one job, they share the cores."""
    comparison = Comparison([data], Lineup(models, skip_lacking=True), protocol, job.device, keep_models=True)
    journal = job.journal(None, {})
    try:
        fold = short_fold(data, protocol, job.device)
    except InputError as error:
        return *comparison.results(journal.map(job.executor, run_fit, comparison.fits, "Training")), str(error)
    units: list[Fold | Fit] = [fold, *comparison.fits]  # the longest first
    tracked, *fitted = journal.map(job.executor, _run_unit, units, "Training and tracking")
    if isinstance(tracked, str):
        return *comparison.results(fitted), tracked
    return *comparison.results(fitted), tracking_results(fold.plan, [fold.split], [tracked])


def _run_unit(unit: Fold | Fit) -> Any:
    """A fold that is refused gives the reason."""
    if isinstance(unit, Fit):
        return run_fit(unit)
    try:
        with threadpool_limits(1):  # idle threads of NumPy's would spin on the cores that the fits need
            return run_fold(unit)
    except InputError as error:
        return str(error)


def _loaded(saved: Sequence[SavedModel], device: str) -> list[Predictor]:
    with TemporaryDirectory() as folder:
        for model in saved:
            Path(folder, model.file_name).write_bytes(model.content)
        return [load_predictor(Path(folder, model.file_name), model.model, device) for model in saved]


def _shown(simulated: Results) -> list[str]:
    """The columns of the table. Rows are told apart by their stations only where those differ."""
    return [SHOWN[0], *(["stations"] if "stations" in simulated.columns else []), *SHOWN[1:]]


def _answers(validations: Sequence[Results]) -> list[str]:
    """What each measured dataset shows: all of a transfer curve's answer, and a comparison's best model."""
    return [answer for study in validations for answer in (study.answers if study.charts else study.answers[:1])]


def _verdicts(studies: Sequence[Results]) -> list[str]:
    """What the comparisons say of missed, unrecorded and blocked frames."""
    return [f"{study.details['data']}: {note}" for study in studies for note in study.details.get("verdicts", ())]


def _check(
    scenario: Scenario,
    frames: int,
    seed: int,
    models: Sequence[ModelLike],
    protocol: Protocol,
    measured: Sequence[Dataset],
) -> None:
    """Whatever would otherwise fail only after the simulation."""
    for option, number in (("--station", protocol.station), ("--camera", protocol.camera)):
        if number is not None and not 0 <= number < scenario.num_stations:
            raise InputError(
                f"{option} is {number}, but {scenario.name!r} has stations 0 to {scenario.num_stations - 1}."
            )
    for model in models:
        resolve_model(model)
    passes = zip(range(MIN_PASSES), plan_passes(scenario, seed, max(frames, 1)), strict=False)
    if len(list(passes)) < MIN_PASSES:
        raise InputError(f"{frames} frames make fewer than {MIN_PASSES} passes, too few to split. Raise --frames.")
    for data in measured:
        make_splits(data)
        check_beams(data)
        if not _usable(data, models):
            raise InputError(f"No frame of {data.quoted} has both a label and an input. See `beamtwin info`.")


def _usable(data: Dataset, models: Sequence[ModelLike]) -> list[Model]:
    """The models whose input the data has, and has on record for more than half of its labelled frames."""
    labelled, usable = data.beam >= 0, []
    for name in models:
        model = resolve_model(name)
        if model.present(data)[labelled].any() and model.recorded(data)[labelled].mean() > 0.5:
            usable.append(model)
    return usable


def _validate(
    data: Dataset, models: Sequence[ModelLike], trained: Sequence[Predictor], job: Job
) -> tuple[list[Results], list[Section]]:
    """On one measured dataset: a twin calibrated to it, then the uncalibrated simulation's models beside its own."""
    curves = _curves(data, job)
    usable = _usable(data, models)
    names = [model.name for model in usable]
    # Of several groups of stations, the first whose beams fit gives the model.
    by_name = {one.name: one for one in reversed(trained) if one.num_beams == data.num_beams}
    fitting = [by_name[name] for name in names if name in by_name]
    compared, _ = run_comparison([data], Lineup(usable, trained=fitting), Protocol(), job)
    warning = (
        "Models marked as trained on simulated data learnt the scenario above. Where its camera, road and beams are "
        "not those of this site, expect them to be poor: they show what calibration has to make up."
        if fitting
        else f"The simulation's models can't be scored here, since this data has {data.num_beams} beams."
    )
    first, *rest = compared.sections()
    calibrated = [section for curve in curves for section in curve.sections()]
    return [*curves, compared], [*calibrated, replace(first, paragraphs=[*first.paragraphs, warning]), *rest]


def _curves(data: Dataset, job: Job) -> list[Results]:
    """A twin's curve on the input that most frames have, for as many of SHOTS as there are training frames."""
    kind = "box" if _usable(data, ["beamnet"]) else "position"
    (split,) = make_splits(data)
    available = len(shot_pool(data, np.union1d(split.train, split.val), (kind,)))
    shots = [count for count in SHOTS if count <= available]
    options: dict[str, Any] = {"device": job.device, "workers": job.workers, "journal": job.outer_journal}
    return [transfer(data, shots, input=kind, seeds=DRAWS, ablation=False, **options)] if shots else []


def _rows(study: Results) -> list[dict[str, Any]]:
    """A study's rows, saying which data they are on. Of a transfer curve, the twin and its best rival."""
    where = {"data": f"{study.details['data']} ({study.details['origin']})", "origin": study.details["origin"]}
    rows = []
    for row in study.rows:
        if "shots" not in row:
            rows.append(where | row)
        elif row["method"] in TRAINED_ON:
            named = {"model": f"{row['method']}, {row['shots']} shots", "trained_on": TRAINED_ON[row["method"]]}
            rows.append(where | row | named)
    return rows
