"""`beamtwin transfer`: what a twin adds to a few real frames."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from beamtwin.analysis.columns import joined_folds
from beamtwin.analysis.results import Results
from beamtwin.analysis.twin.ablation import ABLATIONS
from beamtwin.analysis.twin.blockage_transfer import transfer_blockage
from beamtwin.analysis.twin.evidence import INPUTS, Evidence
from beamtwin.analysis.twin.given_twin import GivenTwin, read_for_twin, record_of
from beamtwin.analysis.twin.knowledge import NamedCodebook
from beamtwin.analysis.twin.learners import Learner
from beamtwin.analysis.twin.pictures import PICTURE_MODELS, layer_detector
from beamtwin.analysis.twin.prior_site import gather_knowledge, listed_priors
from beamtwin.analysis.twin.stations import check_vehicles, open_station
from beamtwin.analysis.twin.transfer_rows import Ranking, make_results
from beamtwin.analysis.twin.transfer_trials import TWIN, Fold, Outcome, Trial, fingerprint, make_folds, run_trial
from beamtwin.analysis.verdicts import few_passes_notes
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.common.journal import Journal
from beamtwin.common.outputs import Output
from beamtwin.learning.catalogue import BASELINES, ModelLike, default_input, resolve_model
from beamtwin.learning.ceiling import noise_ceiling
from beamtwin.learning.detect.catalogue import DetectorLike
from beamtwin.learning.predictor import Predictor, codebook_of
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.protocol import MAX_FITS, Protocol
from beamtwin.learning.sources import named_files
from beamtwin.learning.training import check_supervision
from beamtwin.scenes.scenario import Overrides, Scenario, load
from beamtwin.scenes.scenario_files import scenario_inputs
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import Data
from beamtwin.sim.link import Codebook

ABLATION_TRIALS = 5
"""Of each part that is left out, over all folds."""


class _Sampling(NamedTuple):
    """How the shots are drawn."""

    counts: list[int]
    consecutive: bool
    with_ablation: bool


@checked
def transfer(
    data: Dataset | StrPath,
    shots: Sequence[int] | int = (0, 5, 10, 20, 100),
    *,
    task: str = "beam",
    ahead: int = 0,
    input: str | None = None,
    prior: Data | None = None,
    codebook: Codebook | StrPath | None = None,
    overrides: Overrides = (),
    twin: Scenario | StrPath | None = None,
    model: ModelLike | None = None,
    detector: DetectorLike | None = None,
    supervision: str = "powers",
    split: StrPath = "pass",
    folds: int | None = None,
    seeds: int = 5,
    beams: int | None = None,
    layer: str | None = None,
    station: int | None = None,
    camera: int | None = None,
    consecutive: bool = False,
    ablation: bool = True,
    device: str = "auto",
    output: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    journal: Journal | None = None,
) -> Results:
    """For each number of shots, fit a twin to those alone, train on it, fine-tune, and score beside real-only methods.

    task: "beam", or "blockage" within `ahead` frames. For that a shot is one blockage, and the model is blocknet.
    input: "box", "position", "mask" or "image"; by default the model's own, or else boxes if the data has any.
    model: by default beamnet, or mask-lenet for masks and rgb-resnet for images.
    detector: the one that made the masks of `layer`, if that is not the shipped one.
    prior: data from the same testbed at another site, or a list of such sites.
    codebook: the array's beams; without it they are free.
    overrides: `codebook.file_values`, `file_beams` and `file_angles`, for a codebook file that does not say.
    twin: a scenario to simulate as it is, in place of a fitted one. Frames that it was fitted to are not tested.
        Its own shots in `data` are added to every draw, for all methods, and the rows' `shots` count them.
    station: by default the one that `twin` was fitted to, or else 0. camera: the station whose camera is used.
    seeds: the number of draws of the shots, in each fold. consecutive: draw frames that follow each other.
    ablation: also leave out each part in turn, at the middle number of shots, for up to 5 draws.
    output: a folder for the tables, the report and the first draw's predictors. An interrupted run resumes from it.
    journal: keeps the finished fits in place of `output`, when this is a step of a larger job.
    """
    check_supervision(supervision)
    if task not in ("beam", "blockage") or (ahead and task == "beam"):
        raise InputError("transfer takes --task beam, or --task blockage with an optional --ahead.")
    if task == "blockage" and (listed_priors(prior) or codebook or consecutive or model not in (None, "blocknet")):
        raise InputError("--task blockage takes no --prior, --codebook, --consecutive or --model. Drop them.")
    counts = sorted({int(count) for count in np.atleast_1d(shots)})
    if not 1 <= seeds * len(counts) * (folds or 1) <= MAX_FITS:
        raise InputError(f"Give at least one number of shots and one draw, and at most {MAX_FITS} fits in all.")
    if twin is not None and (listed_priors(prior) or codebook is not None):
        raise InputError("--twin is used as it is, so it takes no --codebook or --prior. Give those to `calibrate`.")
    protocol = Protocol(split, folds, seeds, beams, layer, station, camera)
    job = Job(output, overwrite, workers, scheduler, device, journal)
    files, scenario = [*protocol.inputs(data), *listed_priors(prior), codebook, *named_files(model)], None
    if twin is not None:
        scenario = load(twin)
        files += scenario_inputs(twin, scenario)

    with job.claim_folder("transfer", inputs=files) as out:
        if task == "blockage":
            dataset = protocol.open(data)
            job.check_apart(dataset)
            results = transfer_blockage(dataset, counts, input, ahead, scenario, ablation, protocol, job, out)
            results.notes += _few_passes_notes(results, dataset, scenario)
            if out:
                results.save(out)
            return results
        dataset, notes = open_station(data, protocol, usual=record_of(scenario).station)
        if scenario is None:
            check_vehicles(dataset)
        job.check_apart(dataset)
        network = _network(model, input, dataset)
        given = None if scenario is None else GivenTwin.checked(scenario, dataset, supervision)
        knowledge = gather_knowledge(dataset, NamedCodebook.open(codebook, overrides), prior, supervision)
        finder = layer_detector(dataset, network.input.kind, detector, device)
        job.check_apart(finder)
        learner = Learner(network, knowledge, given, supervision, device, finder)
        results = _study(
            dataset, learner, _Sampling(counts, consecutive, ablation and given is None), protocol, job, out
        )
        results.notes += [*_few_passes_notes(results, dataset, scenario), *notes]
        if out:
            results.save(out)
    return results


def _few_passes_notes(results: Results, data: Dataset, twin: Scenario | None) -> list[str]:
    """Folds can't test the frames that a given twin was fitted to."""
    fix = "The twin's own frames can't be tested. Without --twin, `--split pass --folds N` tests every pass."
    is_fitted_here = read_for_twin(data, twin).any()
    tested = results.rows[0]["test_passes"]
    return few_passes_notes("transfer", results.details["split"], tested, data, fix if is_fitted_here else None)


def _study(
    data: Dataset, learner: Learner, sampling: _Sampling, protocol: Protocol, job: Job, out: Output | None
) -> Results:
    splits = protocol.splits(data)
    folds = make_folds(data, splits, learner.model, learner.given.scenario if learner.given else None)
    counts = [count + len(folds[0].twin_shots) for count in sampling.counts]
    ablated_count = _middle_count(counts) if sampling.with_ablation else None
    ablated_draws = int(np.ceil(ABLATION_TRIALS / len(folds)))

    trials = []
    for count, seed, fold in product(counts, range(protocol.seeds), folds):
        shots = fold.draw(count, seed, sampling.consecutive)
        with_ablation = count == ablated_count and seed < ablated_draws
        keep_model = out is not None and seed == 0 and fold.number == 0
        trials.append(Trial(learner, data, fold, shots, seed, with_ablation, keep_model))
    details: dict[str, Any] = {
        "data": data.name,
        "origin": data.origin,
        "station": data.station_numbers[0],
        "input": learner.model.input.kind,
        "model": learner.model.name,
        "split": splits[0].kind,
        "folds": len(folds),
        "seeds": protocol.seeds,
        "supervision": learner.supervision,
        "beams": data.num_beams,
        "draws": "consecutive" if sampling.consecutive else "uniform",
    }
    settings = details | {"shots": counts, "ablation": ablated_count, "content": fingerprint(trials) if out else None}
    outcomes = job.journal(out, settings).map(job.executor, run_trial, trials, "Fitting twins")

    details |= {
        "read": _all_that_is_read(data, learner, folds, counts),
        "twin_shots": len(folds[0].twin_shots),
        "noise_ceiling": noise_ceiling(data),
        "left_out": sum(fold.left_out for fold in folds),
        "unrecorded_frames": sum(fold.unrecorded for fold in folds),
    }
    test = data.subset(np.concatenate([fold.test for fold in folds]))
    results = make_results(_rankings(counts, protocol.seeds, len(folds), outcomes), test, details)
    if out:
        results.models = _model_files(trials, outcomes)
    return results


def _network(model: ModelLike | None, input: str | None, data: Dataset) -> Model:
    if input not in (None, *INPUTS, *PICTURE_MODELS):
        raise InputError(f"The input is {input!r}; use box, position, mask or image.")
    if model is None:
        model = PICTURE_MODELS.get(input or "", "beamnet")
    network = resolve_model(model, input or default_input(data))
    reads = network.input
    if network.baseline or network.name in (TWIN, *BASELINES):
        raise InputError(f"{network.name} is scored beside the twin in any case. Give a network, such as beamnet.")
    if reads.kind not in (*INPUTS, *PICTURE_MODELS) or reads.ahead_s is not None or input not in (None, reads.kind):
        raise InputError(
            f"{network.name} reads the {reads.name}, but a twin trains on one frame's {input or 'input'}. "
            "Drop --model, or give a model of that input."
        )
    return network


def _middle_count(counts: list[int]) -> int | None:
    """The middle one of the numbers of shots above 0."""
    positive = [count for count in counts if count > 0]
    return positive[(len(positive) - 1) // 2] if positive else None


def _rankings(counts: list[int], seeds: int, num_folds: int, outcomes: list[Outcome]) -> list[Ranking]:
    """Join each draw's folds. The outcomes are in order of the number of shots, draw and fold."""
    rankings, remaining = [], iter(outcomes)
    for count in counts:
        draws = [[next(remaining) for _ in range(num_folds)] for _ in range(seeds)]
        for method, first in draws[0][0].items():
            ranked = joined_folds([[fold[method] for fold in draw] for draw in draws], "ranked")
            trust = float(np.mean([fold[TWIN]["trust"] for draw in draws for fold in draw])) if method == TWIN else None
            rankings.append(Ranking(method, count, ranked, first["parameters"], trust=trust))
        ablated = [[fold[TWIN]["without"] for fold in draw] for draw in draws if "without" in draw[0][TWIN]]
        for part in ABLATIONS if ablated else ():
            rankings.append(Ranking(TWIN, count, joined_folds(ablated, part), ablation=part))
    return rankings


def _model_files(trials: list[Trial], outcomes: list[Outcome]) -> dict[str, bytes]:
    files = {}
    for trial, outcome in zip(trials, outcomes, strict=True):
        if trial.keep_model:
            predictor = Predictor(trial.learner.model, codebook=codebook_of(trial.data), **outcome[TWIN]["model"])
            files[f"twin-{len(trial.shots)}-shots.safetensors"] = predictor.to_bytes()
    return files


def _all_that_is_read(data: Dataset, learner: Learner, folds: list[Fold], counts: list[int]) -> list[str]:
    """All that is used in training, in words."""
    read = []
    if max(counts) > 0:
        what = "labels and powers" if learner.supervision == "powers" else "labels"
        read.append(f"{data.name}: the {what} of the shots ({', '.join(map(str, counts))}), on {data.num_beams} beams")
    unlabelled = Evidence.read(data, folds[0].training, np.empty(0, int), learner.supervision).describe()
    if len(folds) > 1:
        unlabelled = [f"{line} (the first fold)" for line in unlabelled]
    if (input := learner.model.input.kind) in PICTURE_MODELS:
        unlabelled.append(
            f"{data.name}: the {input}s of those frames, their other boxes, and any images for a backdrop"
        )
    return [*read, *unlabelled, *(learner.knowledge.read if learner.given is None else learner.given.describe())]
