"""Training any model."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from beamtwin.common import progress
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job, check_device
from beamtwin.common.seeds import stream
from beamtwin.learning.catalogue import ModelLike, resolve_model, resolve_models
from beamtwin.learning.inputs import InputLike
from beamtwin.learning.predictor import Predictor, codebook_of, load_predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.predictors.blockage import catalogue as blockage
from beamtwin.learning.predictors.weights import CALIBRATION, HELD_OUT, Setup, Weights, frame_shape
from beamtwin.learning.protocol import Protocol, stations_of
from beamtwin.learning.sources import named_files
from beamtwin.learning.targets import calibration
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.blockage import BLOCKAGE
from beamtwin.learning.tasks.catalogue import TaskLike, resolve_task
from beamtwin.scenes.settings.calibration import as_frame_ids
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.drive_ids import drive_ids
from beamtwin.sim.data.opening import Data
from beamtwin.sim.data.sites import conditions

MAX_FRAMES = 100_000
MAX_VALUES = 2**24
"""A model learns from a uniform sample of at most MAX_FRAMES frames, and of at most this many frames times beams."""


@checked
def fit(
    model: ModelLike,
    train: Dataset,
    val: Dataset | None = None,
    *,
    seed: int = 0,
    supervision: str = "powers",
    device: str = "auto",
    start_from: Predictor | None = None,
    input: InputLike | None = None,
    task: TaskLike | None = None,
    window: int | None = None,
    ahead: int = 0,
    effort: float = 1.0,
    rate_scale: float = 1.0,
) -> Predictor:
    """Train on the frames of `train` that have a target and the model's input.

    val: frames for choosing the epoch and for calibration. `beamnet` and the baselines also learn from them.
    supervision: "powers" lets a model read whole power vectors, and "labels" only the best beam.
    start_from: a predictor of the same model to fine-tune.
    input, task, window, ahead: for a model whose name leaves them open. By default it learns the beam from one box.
    effort, rate_scale: factors on the length of training and on the learning rate.
    """
    check_supervision(supervision)
    check_device(device)
    chosen = None if task is None else resolve_task(task)
    if chosen is not None and chosen.name == BLOCKAGE.name:
        input = input or blockage.default_input(train)
    model = resolve_model(model, input, chosen, window, ahead)
    if device not in ("auto", "cpu") and not model.baseline:
        from beamtwin.learning.loop import pick_device

        pick_device(device)  # refuses one that is not there, even for a network that learns on the CPU
    learns_beams = model.task.name == BEAM.name
    val = train.subset([]) if val is None else val
    if val.num_beams != train.num_beams:
        raise InputError(f"The training frames have {train.num_beams} beams, the validation frames {val.num_beams}.")
    if start_from is not None:
        _check_start(start_from, model, train)
    seen = [train.moment_id, val.moment_id, *([start_from.seen] if start_from else [])]
    drives = np.concatenate([drive_ids(train), drive_ids(val)])
    seen.append(drives[drives != 0])
    if train.scenario is not None and train.scenario.calibration is not None:  # a twin carries what it was fitted to
        seen.append(as_frame_ids(train.scenario.calibration.frame_ids))
    limit = min(MAX_FRAMES, MAX_VALUES // train.num_beams)
    train, val = _usable(model, train, limit, seed), _usable(model, val, limit // 20, seed)
    if not len(train) or not model.task.known(train).any():
        raise InputError(
            f"No training frame of {train.quoted} has both a label and the {model.input.name} that {model.name} reads. "
            "`beamtwin info` says what the data holds."
        )
    if not model.reads_powers or not np.isfinite(train.power[:, 0] if supervision == "powers" else np.nan).any():
        supervision = "labels"
    start = _uncalibrated(start_from.weights) if start_from else None
    with progress.task(f"Fitting {model.name}", None), _one_blas_thread():
        weights = model.fit(train, val, Setup(seed, supervision, device, start, effort, rate_scale))
    record = {"data": train.name, "origin": train.origin, "supervision": supervision, "seed": seed}
    record |= {"train_frames": len(train), "val_frames": len(val), "layer": train.view.layer_name}
    record["input_shape"] = frame_shape(model.read(train.subset(0)))
    record["conditions"] = conditions(train)
    camera = train.view.camera
    if camera is not None and train.station_numbers != (camera,) and model.input.kind != "position":
        record["camera"] = camera  # another station's
    record["stations"] = list(train.station_numbers)
    record["held_out_by"] = "frame" if np.isin(val.pass_id, train.pass_id).any() else "pass"
    codebook = codebook_of(train) if learns_beams else {"num_beams": train.num_beams, "thinned_from": None}
    if not learns_beams:
        record["mean_target"] = model.task.as_vectors(train)[model.task.known(train)].mean(axis=0).tolist()
    predictor = Predictor(model, weights, codebook, np.unique(np.concatenate(seen)), record, device)
    if start_from and np.isin(np.concatenate([train.moment_id, val.moment_id]), start_from.seen).any():
        return replace(predictor, weights=_uncalibrated(weights))  # no frame is sure to be new to it
    if learns_beams and len(val) and HELD_OUT not in weights and not model.learns_from_val:
        with _one_blas_thread():
            logits = np.concatenate([logits for _, logits in predictor.logits(val)])
        return replace(predictor, weights=weights | calibration(logits, val.beam, val.pass_id))
    return predictor


@checked
def train(
    data: Data,
    model: ModelLike | None = None,
    output: StrPath | None = None,
    *,
    task: TaskLike | None = None,
    input: InputLike | None = None,
    window: int | None = None,
    ahead: int = 0,
    split: StrPath = "pass",
    beams: int | None = None,
    layer: str | None = None,
    station: int | None = None,
    camera: int | None = None,
    seed: int = 0,
    supervision: str = "powers",
    device: str = "auto",
    start_from: Predictor | StrPath | None = None,
    overwrite: bool = False,
) -> Predictor:
    """Train on the training and validation parts of a split, and write the model to `output` if that is given.

    model: by default beamnet, or mlp for a task of your own. task: by default the beam.
    input, window, ahead: the fields that it reads, over how many frames, and how many frames ahead it predicts.
    The split is the one that `compare` uses, whatever the seed. Of a folder of folds, it is the first.
    Like stations are pooled. Of unlike ones, choose one with `station`.
    """
    protocol = Protocol(split, beams=beams, layer=layer, station=station, camera=camera)
    job = Job(output, overwrite, device=device)
    with job.claim_file(inputs=[*protocol.inputs(data), start_from, *named_files(model, task)]) as draft:
        whole = protocol.open_with_all_beams(data)
        job.check_apart(whole)
        chosen = None if task is None else resolve_task(task)
        candidates = [
            (group, resolve_models(None if model is None else [model], group, input, chosen, window, ahead)[0])
            for group in protocol.groups(whole, chosen or BEAM)
        ]
        dataset, network = _only_one(whole, candidates)
        if absent := absent_inputs(network, dataset):
            raise InputError(f"No frame of {dataset.quoted} has the input {absent}. Drop it from --input.")
        parts = protocol.splits(dataset)[0]
        predictor = fit(
            network,
            dataset.subset(parts.train),
            dataset.subset(parts.val),
            seed=seed,
            supervision=supervision,
            device=device,
            start_from=None if start_from is None else load_predictor(start_from, network),
        )
        predictor.training["split"] = parts.kind
        if draft:
            draft.write_bytes(predictor.to_bytes())
    return predictor


def _only_one(whole: Dataset, candidates: list[tuple[Dataset, Model]]) -> tuple[Dataset, Model]:
    """The one group of stations that its model can learn from. If none can, `fit` says why."""
    able = [(group, model) for group, model in candidates if can_learn(model, group)]
    if len(able) > 1:
        raise InputError(
            f"One model can't serve all stations of {whole.quoted}, whose arrays, codebooks or cameras differ "
            f"({'; '.join(stations_of(group) for group, _ in able)}). Choose one with --station N."
        )
    return (able or candidates)[0]


def check_supervision(supervision: str) -> None:
    if supervision not in ("powers", "labels"):
        raise InputError(f"The supervision is {supervision!r}; use powers or labels.")


def can_learn(model: Model, data: Dataset) -> bool:
    """Whether any frame has both the model's input and its target."""
    return bool((model.present(data) & model.task.known(data)).any())


def absent_inputs(model: Model, data: Dataset) -> str:
    """Of a model's several inputs, those that no frame has. It would train without them, yet bear their names."""
    if len(model.input.parts) == 1:
        return ""
    return ", ".join(part.kind for part in model.input.parts if not part.reader.present(data).any())


def _check_start(start: Predictor, model: Model, train: Dataset) -> None:
    if (start.task.name, start.model.input) != (model.task.name, model.input) and start.name == model.name:
        raise InputError(
            f"The model to fine-tune learnt {start.task.name} from {start.model.input.name}. Give the same --task, "
            "--input, --window and --ahead."
        )
    num_outputs = model.task.num_outputs(train)
    if model.baseline or (start.name, start.num_outputs) != (model.name, num_outputs):
        raise InputError(
            f"Can't fine-tune {start.name} with {start.num_outputs} beams into {model.name} with {num_outputs}. "
            "Start from the same network and codebook."
        )


def _one_blas_thread() -> threadpool_limits:
    """More threads round differently, and on a busy machine they are many times slower."""
    return threadpool_limits(1, user_api="blas")


def _uncalibrated(weights: Weights) -> Weights:
    return {name: values for name, values in weights.items() if name not in CALIBRATION}


def _usable(model: Model, data: Dataset, limit: int, seed: int) -> Dataset:
    if not len(data):
        return data
    data = model.learnable(data)
    if len(data) <= limit:
        return data
    return data.subset(np.sort(stream(0 if model.baseline else seed, "sample").choice(len(data), limit, replace=False)))
