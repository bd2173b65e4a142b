"""A sweep from start to finish."""

import hashlib
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.analysis.intervals import as_columns, interval
from beamtwin.analysis.results import Chart, Results, plain
from beamtwin.analysis.sweeps import grid
from beamtwin.analysis.sweeps.link_scores import BOUNDS, LinkPoint, Scores, Totals, as_frames, pooled, score_links
from beamtwin.analysis.sweeps.model_scores import CrossValidation, StationFrames, Training
from beamtwin.analysis.sweeps.plan import Case, Plan, make_plan
from beamtwin.analysis.sweeps.recordings import Recordings
from beamtwin.analysis.sweeps.relink import RUN_FRAMES, Sensors, as_simulated
from beamtwin.analysis.sweeps.summary import STATIONS, Summary
from beamtwin.analysis.sweeps.verdicts import answer, definitions
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.common.journal import Journal
from beamtwin.learning.catalogue import ModelLike, resolve_models
from beamtwin.learning.detect.catalogue import Detector, DetectorLike, resolve_detector
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.protocol import Protocol
from beamtwin.scenes.scenario_files import file_hashes, files_read, user_files
from beamtwin.scenes.station import SECTIONS
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.passes import pass_slices, whole_passes
from beamtwin.sim.data.summary import content_hash
from beamtwin.sim.generation import own_sensors
from beamtwin.sim.link.rates import TRIAL_SHARE
from beamtwin.sim.reobserving import conditions, same_frames, world
from beamtwin.sim.sensors.radio import BeamPowers, Propagation

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from beamtwin.analysis.report import Section

MAX_TRIES = 64
MODEL_FRAMES = 20_000
MODEL_VALUES = 2**24
"""Models are scored on the first passes only: at most MODEL_FRAMES frames, and this many frames times beams."""


def sweep(
    data: Dataset | StrPath,
    antennas: Iterable[int] | None = None,
    oversampling: Iterable[int] | None = None,
    *,
    rows: Iterable[int] | None = None,
    models: Sequence[ModelLike] | ModelLike = (),
    vary: Mapping[str, Iterable[Any]] | None = None,
    overrides: Mapping[str, Any] | None = None,
    file: StrPath | None = None,
    folds: int = 3,
    tries: int = 5,
    trial_share: float = TRIAL_SHARE,
    layer: str | None = None,
    detector: DetectorLike | None = None,
    station: int | None = None,
    camera: int | None = None,
    sensors: Sensors = (),
    seed: int = 0,
    device: str = "auto",
    output: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Score every combination of the values given, one row each. Stations of unlike size get rows of their own.

    Other keys keep the dataset's values. Only with `oversampling` is the sector widened to 90 degrees, unless set.

    rows: numbers of rows of a planar array. `antennas` counts the elements in each.
    vary: further axes, by scenario key or as bandwidth_mhz, subcarriers, spacing_wavelengths, phase_bits or snr_db.
    overrides: scenario keys that hold for every point. file: a sweep's TOML file, with both of these.
    models: predictors to train at each point, in `folds` folds by pass. Your own is a function from the number of
        beams to a torch module.
    tries: how many of a model's likeliest beams are tried. trial_share: the share of time that one trial takes.
    detector: as `detect` takes it. It finds the boxes and masks in the images of each point, which may be by night or
        in fog. Without one, models get the true boxes, or those of `layer`.
    station: score this one alone. camera: the station whose view the models get for every link.
    sensors: your own, for those whose fields a model reads to observe again where a key changes them.
    output: a folder for the tables and the report. An interrupted sweep resumes from it.
    """
    if not 1 <= tries <= MAX_TRIES:
        raise InputError(f"--tries is {tries}; use 1 to {MAX_TRIES}.")
    if not 0 <= trial_share < 1:
        raise InputError(f"--trial-share is {trial_share}; use a share of time from 0 to under 1, such as 0.002.")
    protocol = Protocol(folds=folds, layer=layer, station=station, camera=camera)
    job = Job(output, overwrite, workers, scheduler, device)
    with ExitStack() as stack:
        out = stack.enter_context(job.claim_folder("sweep", inputs=[*protocol.inputs(data), file]))
        dataset = protocol.open(data)
        dataset = dataset.subset(np.argsort(as_simulated(dataset).rows, kind="stable"))  # each pass lies together
        asked = {"antennas": antennas, grid.ROWS: rows, "oversampling": oversampling}
        axes, fixed = grid.read_sweep_file(file) if file else ({}, {})
        axes |= grid.as_axes({name: values for name, values in asked.items() if values is not None} | dict(vary or {}))
        fixed |= overrides or {}
        plan = make_plan(dataset, axes, fixed, Path(file).parent if file else Path.cwd(), trial_share)
        training = Training(_models(models, dataset, protocol), protocol, seed, device, tries, out is not None)

        folder = out.state if out else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fields = {part.reader.field for model in training.models for part in model.input.parts}
        finder = None if detector is None else _detector(detector, training, dataset)
        recordings = Recordings(
            dataset, plan.links, fields, own_sensors(sensors), folder / "recordings", job.executor, finder
        )
        if recordings.new_scenes and scheduler and not out:
            raise InputError("This sweep traces or renders again. With --scheduler, give -o on storage that all share.")

        details = {"data": dataset.name, "origin": dataset.origin, "frames": len(dataset), "axes": axes, "set": fixed}
        details |= {"models": [model.name for model in training.models], "trial_share": trial_share}
        if training.models:
            details |= {"split": f"{folds} folds by pass", "tries": tries, "seed": seed}
            details["inputs"] = {model.name: model.input.kind for model in training.models if not model.blind}
            needs_body = any(model.input.detected and not model.blind for model in training.models)
            details["fixed_users_unseen"] = needs_body and any(link.scenario.fixed_users for link in plan.links)
            details |= {"layer": layer or dataset.view.layer_name, "camera": dataset.view.camera}
            details["detector"] = finder and finder.name
        settings = details
        if out:
            named = [file for point in plan.points for file in user_files(point.scenario).values()]
            job.check_apart(dataset, *named, *(file for scene in recordings.new_scenes for file in files_read(scene)))
            settings = details | _fingerprints(plan, training.models, recordings)
        results = _score(plan, training, recordings, job.journal(out, settings), details)
        if out:
            results.save(out)
    return results


def _models(models: Sequence[ModelLike] | ModelLike, data: Dataset, protocol: Protocol) -> list[Model]:
    if isinstance(models, str | list | tuple) and not models:
        return []
    chosen = resolve_models(models, data)
    protocol.splits(data)  # refuses too few passes
    first = data.subset(slice(MODEL_FRAMES))
    for model in chosen:
        if not model.present(model.prepare(first)).any():
            raise InputError(f"{data.quoted} has no {model.input.name}, which {model.name} reads. See `beamtwin info`.")
    return chosen


def _detector(detector: DetectorLike, training: Training, data: Dataset) -> Detector:
    if not any(model.input.detected and not model.blind for model in training.models):
        raise InputError("No model reads what --detector finds. Add --models beamnet, or drop the detector.")
    if data.view.layer or data.view.camera is not None:
        raise InputError("--detector finds the boxes in each station's own images. Drop --layer and --camera.")
    found = resolve_detector(detector, training.device)
    found.load()  # a bad model fails before anything is rendered
    return found


def _fingerprints(plan: Plan, models: Sequence[Model], recordings: Recordings) -> dict[str, Any]:
    """Equal for sweeps that may share their finished units."""
    scenarios = "".join(case.links[0].scenario.model_dump_json() for case in plan.cases)
    return {
        "content": content_hash(recordings.data),
        "view": recordings.data.view,
        "codebooks": [link.codebook for link in plan.links],
        "scenarios": hashlib.sha256(scenarios.encode()).hexdigest(),
        "files": [file_hashes(scene) for scene in recordings.new_scenes],
        "sensors": [one.sensor.describe() for one in recordings.declared if one.sensor and not one.is_built_in],
        "detector identity": recordings.detector and recordings.detector.identity,
        "networks": [model.identity(plan.links[0].num_beams) for model in models],
    }


def _score(
    plan: Plan, training: Training, recordings: Recordings, journal: Journal, details: dict[str, Any]
) -> Results:
    totals = _score_links(plan, recordings, journal)
    outcomes = _score_models(plan, recordings, journal, training) if training.models else []
    for number, outcome in enumerate(outcomes):
        totals[number] |= outcome["rates"]
    scores = [outcome["row"] for outcome in outcomes] or [{}] * len(totals)
    has_many = any(link.scenario.num_stations > 1 for link in plan.links)
    has_rows = grid.ROWS in details["axes"] or any(link.station.array.num_rows > 1 for link in plan.links)
    rows = [_row(*parts, has_many, has_rows) for parts in zip(plan.cases, totals, scores, strict=True)]
    summaries = []
    for stations in dict.fromkeys(case.stations for case in plan.cases):
        own = [number for number, case in enumerate(plan.cases) if case.stations == stations]
        cases = [plan.cases[number] for number in own]
        summaries.append(
            Summary(
                rows=[rows[number] for number in own],
                totals=[totals[number] for number in own],
                drives=[world(case.links[0].scenario) for case in cases],
                details=details,
                stations=stations if has_many else (),
                is_constant=len(cases) > 1 and len({_key(case.links, SECTIONS) for case in cases}) == 1 and has_many,
            )
        )
    results = _results(summaries, plan)
    if outcomes and training.keep_predictions:
        results.tables["predictions"] = _predictions(outcomes)
    return results


def _key(links: Sequence[LinkPoint], reads: Sequence[str]) -> Hashable:
    """Equal for links at which a sensor that reads these sections records the same."""
    return tuple(conditions(link.scenario, link.station.number, reads) for link in links)


def _score_links(plan: Plan, recordings: Recordings, journal: Journal) -> list[Scores]:
    """Each row's totals by pass. A unit is a run of one station's passes, under every point that shares its paths."""
    by_paths: dict[Hashable, dict[Hashable, LinkPoint]] = {}
    for link in plan.links:
        by_paths.setdefault(_key([link], Propagation.reads), {})[_key([link], BeamPowers.reads)] = link
    found: dict[Hashable, list[Totals]] = {}
    for distinct in by_paths.values():
        links = list(distinct.values())
        traced = recordings.traced(links[0])
        units = [Dataset(traced.source, traced.rows[run]) for run in whole_passes(traced.pass_id, RUN_FRAMES)]
        by_run = journal.map(recordings.executor, partial(score_links, links), units, "Sweeping")
        found |= {key: [Totals(*run[place]) for run in by_run] for place, key in enumerate(distinct)}
    return [
        pooled([run for link in case.links for run in found[_key([link], BeamPowers.reads)]]) for case in plan.cases
    ]


def _score_models(plan: Plan, recordings: Recordings, journal: Journal, training: Training) -> list[dict[str, Any]]:
    """Each row's outcome. A unit is a row."""
    limit = min(MODEL_FRAMES, MODEL_VALUES // max(link.codebook["num_beams"] for link in plan.links))
    limit //= max(len(case.links) for case in plan.cases)
    reads = [*Propagation.reads, *(section for sensor in recordings.inputs for section in sensor.reads)]
    frames: dict[Hashable, tuple[Dataset, Dataset, Dataset, bool]] = {}
    units = {}
    for case in plan.cases:
        stations = []
        for link in case.links:
            if (key := _key([link], reads)) not in frames:
                frames[key] = _first_frames(link, recordings, limit, (training.protocol.folds or 1) + 2)
            stations.append(StationFrames(link, *frames[key]))
        units[_key(case.links, SECTIONS)] = CrossValidation(training, stations)
    outcomes = dict(zip(units, journal.map(recordings.executor, call, list(units.values()), "Training"), strict=True))
    return [outcomes[_key(case.links, SECTIONS)] for case in plan.cases]


def _first_frames(
    link: LinkPoint, recordings: Recordings, limit: int, min_passes: int
) -> tuple[Dataset, Dataset, Dataset, bool]:
    """As `StationFrames` holds them: the first passes that have up to `limit` frames."""
    traced, own = recordings.traced(link), recordings.own_frames(link)
    ends = [frames.stop for frames in pass_slices(traced.pass_id)]
    traced = traced.subset(slice(max([ends[min(min_passes, len(ends)) - 1], *(end for end in ends if end <= limit)])))
    view = recordings.data.subset([0]) if own is None else same_frames(own, traced)
    return traced, recordings.seen(link, traced), view, own is not None


def _predictions(outcomes: Sequence[Mapping[str, Any]]) -> "pd.DataFrame":
    """One line for each row, model and tested frame. `point` counts the rows from 0."""
    import pandas as pd

    return pd.concat(
        pd.DataFrame({"point": number, "model": model} | columns)
        for number, outcome in enumerate(outcomes)
        for model, columns in outcome["predictions"].items()
    )


def _row(case: Case, totals: Scores, scores: Mapping[str, Any], names_stations: bool, has_rows: bool) -> dict[str, Any]:
    array, layout = case.links[0].station.array, case.links[0].layout
    beams, elements = layout.columns, array.num_elements
    if layout.is_one_row:  # such as a user's own weights
        elements = array.size
    elif array.num_elements == 1:
        beams, elements = layout.rows, array.num_rows
    row: dict[str, Any] = {STATIONS: ", ".join(map(str, case.stations))} if names_stations else {}
    row |= {"antennas": array.num_elements} | ({grid.ROWS: array.num_rows} if has_rows else {})
    row |= {"oversampling": beams / elements if beams % elements else beams // elements}
    if user := case.links[0].station.user_array:
        row["user_elements"] = user.size
    row |= {"beams": layout.num_beams} | {name: value for name, value in case.labels.items() if name not in grid.DESIGN}
    if grid.SNR in case.labels:
        row["transmit_power_dbm"] = float(np.mean([link.station.receiver.transmit_power_dbm for link in case.links]))
    for name, by_pass in totals.items():
        row |= as_columns(name, interval(*as_frames(by_pass)), *BOUNDS.get(name, (0, np.inf)))
    row |= {"rate_frames": int(totals["best_rate"][1].sum())} | dict(scores)
    # Many streets have no blocked frame. None, unlike NaN, leaves equal rows equal.
    return row | {name: plain(value) for name, value in row.items() if {"los", "nlos"} & set(name.split("_"))}


def _results(summaries: Sequence[Summary], plan: Plan) -> Results:
    first = summaries[0]
    shown = [*first.settings, "gain_db", "ideal_loss_db", *(f"{method}_net_rate" for method in first.methods)]
    scores = ["power_loss_db", "beams_to_try", "top1"]
    if any(summary.has_blocked_frames for summary in summaries):
        scores += ["top1_los", "top1_nlos"]
    shown += [f"{model}_{score}" for model in first.models for score in scores]
    details = first.details | {"sector_deg": plan.links[0].station.codebook.sector_deg}
    if len(summaries) == 1:
        details["best"] = first.best_settings()
    else:
        details["best_by_stations"] = [summary.best_settings() for summary in summaries]
    title = f"Sweep of {details['data']} ({details['frames']:,} simulated frames)"
    answers = answer(summaries)
    notes = [*answers, *plan.notes, *definitions(summaries)]
    rows = [row for summary in summaries for row in summary.rows]
    varied = [summary for summary in summaries if not summary.is_constant] or summaries
    charts: dict[str, Chart] = {summary.name: partial(_chart, summary) for summary in varied}
    draw = partial(_draw, summaries, plan.notes)
    return Results(title, rows, shown, details, notes, draw=draw, answers=answers, charts=charts)


def _chart(summary: Summary, panel: "Axes", results: Results, score: str | None) -> None:
    from beamtwin.analysis.sweeps.plots import draw_sweep

    draw_sweep(summary, panel, score)


def _draw(summaries: Sequence[Summary], notes: Sequence[str], results: Results) -> list["Section"]:
    from beamtwin.analysis.sweeps.plots import sections  # Matplotlib is slow to load

    return sections(summaries, notes)
