"""A trained predictor, and its file."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import output_file
from beamtwin.common.threads import chunks
from beamtwin.learning.beam_sets import least_probability
from beamtwin.learning.catalogue import ModelLike, is_built_in, resolve_model
from beamtwin.learning.inputs import named_input
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.predictors.weights import (
    HELD_OUT,
    HELD_OUT_PASS,
    Inputs,
    Weights,
    arrays_of,
    example_inputs,
    frame_shape,
)
from beamtwin.learning.scores import KEPT, rank
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.catalogue import TaskLike, stored_task
from beamtwin.sim.data.dataset import Dataset

FORMAT = 3
RENAMED_IN_FORMAT_3 = {
    "sharpness": "inverse_temperature",
    "beam_place": "beam_index",
    "knots_per_place": "knots_per_beam",
}
"""Weights of the built-in models."""
FRAMES_PER_PASS = 100
"""Files of format 1 don't give the passes of their held-out frames. Runs of this many frames stand in for them."""


@dataclass(eq=False)
class Predictor:
    """A model with its weights, and the record of their training."""

    model: Model
    weights: Weights = field(repr=False)
    codebook: dict[str, Any]
    """As `codebook_of` describes it."""
    seen: np.ndarray = field(repr=False)
    """The `moment_id`s of the frames that it was trained, tuned or calibrated on, and their `drive_ids`.
    Scores leave them out."""
    training: dict[str, Any]
    """The data, its origin, the supervision, the seed and the counts of frames."""
    device: str = "auto"

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def num_beams(self) -> int:
        return self.codebook["num_beams"]

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def predicts_beams(self) -> bool:
        return self.task.name == BEAM.name

    @property
    def num_outputs(self) -> int:
        return self.num_beams if self.predicts_beams else len(self.training["mean_target"])

    @property
    def parameters(self) -> int:
        return self.model.count(self.weights)

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """(frame, beam) probabilities from an array of inputs, such as (frame, 4) boxes.

        For another task they are the probabilities of its classes, or its values. Several inputs are flattened and
        side by side, with NaN for one that beamnet must do without. A network of your own takes them as a dict.
        """
        if isinstance(inputs, dict):
            inputs = {name: np.asarray(values, np.float32) for name, values in inputs.items()}
        else:
            inputs = np.asarray(inputs, np.float32)
        shape = self.training["input_shape"]
        is_bad = np.isinf if self.model.copes else lambda values: ~np.isfinite(values)
        if frame_shape(inputs) != shape or any(is_bad(values).any() for values in arrays_of(inputs)):
            raise InputError(
                f"{self.name} takes finite inputs of shape {shape} for each frame; these are {frame_shape(inputs)}."
            )
        return self.task.estimates(self._forward(inputs))

    @checked
    def probabilities(self, data: Dataset) -> np.ndarray:
        """(frame, beam): the chance that each beam is the best; NaN where the frame lacks the input.

        For another task they are the probabilities of its classes, or its values.
        """
        probabilities = np.full((len(data), self.num_outputs), np.nan, np.float32)
        for frames, logits in self.logits(data):
            probabilities[frames] = self.task.estimates(logits)
        return probabilities

    @checked
    def ranked(self, data: Dataset, k: int = KEPT) -> np.ndarray:
        """(frame, k): the likeliest beams, best first; -1 where the frame lacks the input."""
        ranked = np.full((len(data), k), -1, np.int32)
        for frames, logits in self.logits(data):
            ranked[frames] = rank(logits, k)
        return ranked

    def predictions(self, data: Dataset) -> np.ndarray:
        """(frame, ...) as the task's scores take them. A frame that lacks the input gets the task's blind guess."""
        blind = self.task.blind_prediction(np.array(self.training.get("mean_target", ()), np.float32))
        predictions = np.repeat(blind[None], len(data), axis=0)
        for frames, logits in self.logits(data):
            predictions[frames] = self.task.predictions(logits)
        return predictions

    def logits(self, data: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The frames that have the input, a few at a time, with their (frame, beam) logits."""
        if self.predicts_beams and data.num_beams != self.num_beams:
            raise InputError(
                f"The model scores {self.num_beams} beams but {data.quoted} has {data.num_beams}. "
                "Train one on this data, or use data with the model's codebook."
            )
        data = self.model.prepare(data)
        present = np.flatnonzero(self.model.present(data))
        for part in chunks(len(present), self.model.chunk):
            inputs = self.model.read(data.subset(present[part]))
            if not self.model.input.reads("image") and frame_shape(inputs) != self.training["input_shape"]:
                raise InputError(
                    f"{self.name} learnt from {self.model.input.name} of shape {self.training['input_shape']}, but "
                    f"in {data.quoted} it is {frame_shape(inputs)}. Train one on this data."
                )
            yield present[part], self._forward(inputs)

    def beam_sets(self, probabilities: np.ndarray, confidence: float = 0.95) -> np.ndarray:
        """bool (frame, beam): the fewest beams that hold the best one in at least this share of frames.

        A beam is in if its probability reaches `set_threshold`, and the likeliest always is.
        """
        probabilities = np.asarray(probabilities)
        return probabilities >= np.minimum(self.set_threshold(confidence), probabilities.max(axis=1, keepdims=True))

    def set_threshold(self, confidence: float = 0.95) -> float:
        """The probability at which a beam joins the set. It is 0 if too few held-out passes support the confidence."""
        if not 0 < confidence < 1:
            raise InputError(f"The confidence is {confidence}; use a share between 0 and 1, such as 0.95.")
        # What a model from a twin held out is mostly the twin's frames, which say nothing of the site's.
        if HELD_OUT not in self.weights or "shots" in self.training:
            return 0.0
        held_out = self.weights[HELD_OUT]
        passes = self.weights.get(HELD_OUT_PASS, np.arange(len(held_out)) // FRAMES_PER_PASS)
        return least_probability(held_out, passes, confidence)

    def matched(self, data: Dataset) -> Dataset:
        """`data` with the beams that the model was trained on. A different codebook is an error."""
        if not self.predicts_beams:
            return data
        whole = self.codebook["thinned_from"]
        if data.num_beams == whole and data.view.beams_kept is None:
            data = data.with_beams(self.num_beams)
        ours, theirs = self.codebook, codebook_of(data)
        # A model of a whole codebook may meet a thinned one of the same size, as when a simulation imitates it.
        shared = sorted(ours.keys() & theirs.keys() - {"thinned_from"})
        if differences := [f"{key} {ours[key]}, not {theirs[key]}" for key in shared if ours[key] != theirs[key]]:
            raise InputError(
                f"The model was trained on another codebook than that of {data.quoted} ({'; '.join(differences)}). "
                "Train one on this data, or use data with the model's codebook."
            )
        return data

    def lacks_input(self, data: Dataset) -> InputError:
        """The error for data in which it finds nothing to read."""
        return InputError(
            f"No usable frame of {data.quoted} has the {self.model.input.name} that {self.name} reads. "
            "`beamtwin info` says what the data holds, and `beamtwin detect` finds boxes and masks in images."
        )

    def describe(self) -> dict[str, Any]:
        """What its file records beside the arrays."""
        return {
            "format": FORMAT,
            "beamtwin": version("beamtwin"),
            "model": self.name,
            "built_in": is_built_in(self.name) and self._is_as_named(),
            "input": self.model.input.kind,
            "window": self.model.input.window,
            "ahead": self.model.input.ahead,
            "present_powers": self.model.input.present_powers,
            "task": {"name": self.task.name, "kind": self.task.kind, "ahead": self.task.ahead},
            "ahead_s": self.model.input.ahead_s,
            "parameters": self.parameters,
            "codebook": self.codebook,
            "training": self.training,
        }

    def to_bytes(self) -> bytes:
        """The content of its safetensors file."""
        arrays = {f"weights.{name}": np.array(values, order="C") for name, values in self.weights.items()}
        return safetensors.numpy.save(arrays | {"seen": self.seen}, {"beamtwin": json.dumps(self.describe())})

    @checked
    def save(self, path: StrPath, overwrite: bool = False) -> Path:
        """Write one safetensors file."""
        with output_file(path, overwrite, inputs=()) as draft:
            draft.write_bytes(self.to_bytes())
        return Path(path)

    def _is_as_named(self) -> bool:
        """Whether its name gives this model, and not a built-in one whose name a user's has taken."""
        try:
            return type(resolve_model(self.name, self.model.input, self.task)) is type(self.model)
        except InputError:
            return False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_forward"}

    @cached_property
    def _forward(self) -> Callable[[Any], np.ndarray]:
        return self.model.forward(self.weights, self.num_outputs, self.device)


@checked
def load_predictor(
    path: StrPath | Predictor, network: ModelLike | None = None, device: str = "auto", task: TaskLike | None = None
) -> Predictor:
    """Read a model file. For your own network, give it as `network`: a file never causes code to be imported.

    task: your own task, which is needed to score the model but not to predict with it.
    """
    if isinstance(path, Predictor):
        if task is None:
            return path
        return replace(path, model=path.model.changed(task=stored_task(path.describe()["task"], task)))
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Make one with `beamtwin train DATA -o MODEL`.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads((file.metadata() or {})["beamtwin"])
            if record["format"] > FORMAT:
                raise InputError(f"{path} has model format {record['format']}, newer than {FORMAT}. Update beamtwin.")
            weights = {name.removeprefix("weights."): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            seen = weights.pop("seen")
        built_in = record["built_in"] and is_built_in(record["model"])
        if not built_in and network is None:
            raise InputError(f"{path} holds weights for your own network {record['model']}. Name it with --network.")
        if built_in and record["format"] < 3:
            weights = {RENAMED_IN_FORMAT_3.get(name, name): values for name, values in weights.items()}
        learnt = stored_task(record.get("task", {"name": BEAM.name, "kind": BEAM.kind}), task)
        source = named_input(record["input"], record.get("window", 1), record.get("ahead", 0))
        model = resolve_model(record["model"] if built_in else network, source, learnt)
        model = model.changed(input=replace(model.input, present_powers=record.get("present_powers", False)))
        predictor = Predictor(model, weights, record["codebook"], seen, record["training"], device)
        predictor(example_inputs(predictor.training["input_shape"], 1))  # arrays that are missing show here
        return predictor
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is cut short or is no safetensors file ({error}). Copy or train it again.") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a beamtwin model. Use a file written by `beamtwin train`.") from error


def codebook_of(data: Dataset) -> dict[str, Any]:
    """What is known of the data's codebook. Of a measured one, or a twin's imitation of it, that is only its size."""
    whole = data.codebook_size if data.view.beams_kept else None
    known = data.origin == "simulated" and data.scenario is not None and data.scenario.calibration is None
    return (data.codebook.describe() if known else {}) | {"num_beams": data.num_beams, "thinned_from": whole}
