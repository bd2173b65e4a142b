"""The rows that a comparison will have: each is one model on one view of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from beamtwin.analysis.scoring import scored_frames
from beamtwin.common.errors import InputError
from beamtwin.learning.catalogue import (
    BASELINES,
    ModelLike,
    family_member,
    generic_model,
    resolve_model,
    resolve_models,
)
from beamtwin.learning.inputs import CAMERA_INPUTS, Input, InputLike, named_input
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.predictors.blockage.catalogue import baseline_names
from beamtwin.learning.protocol import stations_of
from beamtwin.learning.readers import POINTS, POSITIONS, RADIO
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.blockage import BLOCKAGE
from beamtwin.learning.training import absent_inputs, can_learn
from beamtwin.learning.windows import with_parts
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.drive_ids import among_seen
from beamtwin.sim.data.ranging import RANGING_SENSORS
from beamtwin.sim.data.splits import Split
from beamtwin.sim.data.view import LayerNote

_PICTURES = ("mask", "image", "thumbnail")
_DETECTED_IN = {f"{sensor}_scan": sensor for sensor in RANGING_SENSORS} | dict.fromkeys(_PICTURES, "box")


@dataclass(frozen=True)
class Lineup:
    """What is compared."""

    models: Sequence[ModelLike] | None
    task: Task | None = None
    input: InputLike | None = None
    window: int | None = None
    ahead: int = 0
    layers: Sequence[str] = ()
    supervision: str = "powers"
    baselines: bool = True
    trained: Sequence[Predictor] = ()
    skip_lacking: bool = False
    """Whether a model whose input no station has is left out with a note. Otherwise it is refused."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One model on one view of the data."""

    model: Model
    view: Dataset
    tests: Sequence[np.ndarray]
    """The numbers of each fold's test frames."""
    trained: Predictor | None = None
    """Set if the model was trained beforehand."""

    @cached_property
    def data(self) -> Dataset:
        """The view with each frame's past and target, which for a test frame come from its own test part alone."""
        part = np.zeros(len(self.view), np.int64)
        for number, frames in enumerate(self.tests, 1):
            part[frames] = number
        part[self.seen] = 0
        return self.model.task.prepare(self.model.prepare(with_parts(self.view, part)))

    @property
    def offered(self) -> np.ndarray:
        """The test frames of all folds."""
        return np.concatenate(self.tests)

    @property
    def trained_on(self) -> str:
        return self.trained.training["origin"] if self.trained else origin_of(self.view)

    @property
    def layer(self) -> LayerNote | None:
        """The detector that gave its input; None for supplied input."""
        return self.view.view.layer if _reads_detections(self.model) else None

    @property
    def must_name_input(self) -> bool:
        """Whether the model's name leaves open what it reads."""
        name, source = self.model.name, self.model.input
        if self.model.blind:
            return False
        if name in ("mlp", "nearest") or source.window > 1 or source.ahead:
            return True
        if name == "beamnet":
            return source.kind != "box"
        return source.kind not in (*CAMERA_INPUTS, *POSITIONS, *_DETECTED_IN)

    @property
    def label(self) -> str:
        remarks = [
            self.model.input.name if self.must_name_input else None,
            self.layer.name if self.layer else None,
            f"trained on {self.trained_on}" if self.trained else None,
        ]
        return self.model.name + (f" ({', '.join(filter(None, remarks))})" if any(remarks) else "")

    @property
    def source(self) -> str:
        """Its input, in words."""
        return self.model.input.name + (f" of layer {self.layer.name}" if self.layer else "")

    @cached_property
    def seen(self) -> np.ndarray:
        """bool (frame,): whether a frame was used to train the model beforehand."""
        return among_seen(self.view, self.trained.seen) if self.trained else np.zeros(len(self.view), bool)

    @cached_property
    def _testable(self) -> np.ndarray:
        return scored_frames(self.model, self.data) & ~self.seen

    def tested(self, offered: np.ndarray) -> np.ndarray:
        """Of a split's test frames, the numbers of those that this row is scored on. No other row has a say."""
        return offered[self._testable[offered]]

    def lacks(self) -> str | None:
        """Why it can't have a row, if it can't."""
        name = self.view.quoted + (f", {stations_of(self.view)}," if self.view.view.stations else "")
        if not can_learn(self.model, self.data):
            return f"No frame of {name} has both a label and the {self.model.input.name} that {self.label} reads."
        if self.trained is None and (absent := absent_inputs(self.model, self.data)):
            return f"No frame of {name} has the input {absent}, which {self.label} reads."
        if not self.model.task.known(self.data)[self.tested(self.offered)].any():
            return f"No test frame of {name} can score {self.label}."
        return None


@dataclass
class Group:
    """The stations that share their models, with the rows that they get."""

    data: Dataset
    splits: list[Split]
    entries: list[Entry] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """By a model's label, why it has no row."""


def plan_group(data: Dataset, layered: Sequence[Dataset], splits: list[Split], lineup: Lineup) -> Group:
    """layered: the same frames under each of the lineup's layers, or as they came if it has none."""
    tests, group = [part.test for part in splits], Group(data, splits)

    def views(model: Model) -> Sequence[Dataset]:
        """A model that reads no detections takes the data as it came, since a layer may hide labels."""
        return layered if _reads_detections(model) else [data]

    def entries_of(models: Sequence[Model]) -> list[Entry]:
        entries = [Entry(model, view, tests) for model in models for view in views(model)]
        return list({entry.label: entry for entry in entries}.values())

    models = resolve_models(lineup.models, layered[0], lineup.input, lineup.task, lineup.window, lineup.ahead)
    trained = [Entry(one.model, one.matched(view), tests, one) for one in lineup.trained for view in views(one.model)]
    _check_trained(trained, data)
    asked = entries_of(models) + trained
    if len({entry.model.task.name for entry in asked}) > 1:
        raise InputError("These models learn different tasks, so their scores don't compare. Give one task at a time.")
    if len({entry.model.task.ahead for entry in asked}) > 1:
        raise InputError("These models look over different horizons. Give the --ahead of the trained model.")
    for entry in asked:
        if reason := entry.lacks():
            group.left_out[entry.label] = reason
        else:
            group.entries.append(entry)
    if lineup.baselines:
        inputs = [entry.model.input for entry in group.entries if not entry.model.baseline]
        labels = {entry.label for entry in group.entries}
        for entry in entries_of(_baselines(inputs, asked[0].model.task)):
            is_asked_input = entry.model.input in inputs and (entry.model.blind or not entry.lacks())
            if entry.label not in labels and (is_asked_input or _is_mostly_on_record(entry, data)):
                group.entries.append(entry)
    return group


def origin_of(data: Dataset) -> str:
    """Either "simulated" or "measured", or of several datasets "measured and simulated"."""
    return " and ".join(sorted({member.origin for _, member in data.members()}))


def _reads_detections(model: Model) -> bool:
    return model.input.detected and not model.blind


def _check_trained(entries: Sequence[Entry], data: Dataset) -> None:
    for entry in entries:
        if entry.view.num_beams != data.num_beams:
            raise InputError(f"{entry.label} scores {entry.view.num_beams} beams. Compare with that many beams.")
        if sum(other.label == entry.label for other in entries) > 1:
            raise InputError(f"Two models would both be called {entry.label}. Give one at a time.")


def _baselines(inputs: Sequence[Input], task: Task) -> list[Model]:
    """The simple methods on these inputs."""
    if not inputs:
        return []
    if task.name == BLOCKAGE.name:
        simple = [resolve_model(name, source, task) for source in inputs for name in baseline_names(source)]
        return [*simple, resolve_model("majority", task=task)]
    if task.name == BEAM.name:
        models = [model for source in dict.fromkeys(inputs) for model in _beam_baselines(source)]
        return [*models, resolve_model("majority")]
    models = [generic_model("nearest", source, task) for source in dict.fromkeys(inputs) if not source.reads("image")]
    return [*models, resolve_model("constant", task=task)]


def _beam_baselines(source: Input) -> list[Model]:
    """Those of each input alone, `nearest` on what they can't read, and beamnet without the sensors.

    Masks and images are set against boxes, and a raw scan against what is detected in it.
    """
    parts = [replace(part, kind=_DETECTED_IN.get(part.kind, part.kind)) for part in source.parts]
    models = []
    for part in parts:
        if part.kind == "powers":
            models.append(resolve_model("last-beam", ahead=part.ahead))
        elif part.kind in POINTS or part.is_probes:
            models += [family_member(name, part) for name in BASELINES[1:]]
        else:
            models.append(generic_model("nearest", part, BEAM))
    if len(parts) > 1 or source.window > 1:
        together = named_input([part.kind for part in parts], source.window, source.ahead)
        models.append(generic_model("nearest", together, BEAM))
    if 0 < sum(part.reader.sensor == RADIO for part in parts) < len(parts):
        models.append(resolve_model("beamnet-blind", source))
    return models


def _is_mostly_on_record(entry: Entry, data: Dataset) -> bool:
    """Whether a baseline on an input that no network reads can stand beside them."""
    if entry.model.blind:
        return True
    labelled = entry.offered[data.beam[entry.offered] >= 0]
    return bool(entry.model.present(entry.data).any()) and 2 * len(entry.tested(labelled)) > len(labelled)
