"""Models by name, and users' own."""

import importlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.references import imported
from beamtwin.learning.inputs import MAX_AHEAD_S, Input, InputLike, check_ahead, named_input
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.predictors.blockage import catalogue as blockage
from beamtwin.learning.readers import POINTS, POSITIONS, RADIO
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.blockage import BLOCKAGE
from beamtwin.sim.data.dataset import Dataset

ModelLike = Any
"""A model's name, "module:attribute", a torch module, a function from the number of beams to one, or a `Model`."""

BASELINES = ("majority", "knn", "power-kernel")

_MODULES = {
    "bbox-mlp": "mlp",
    "bbox-mlp3": "mlp",
    "position-mlp": "mlp",
    "lidar-cnn": "lidar",
    "lidar-gps-cnn": "lidar",
    "radar-cnn": "radar",
    "radar-gps-cnn": "radar",
    "mask-lenet": "networks",
    "rgb-resnet": "rgb",
    "rgb-resnet50": "rgb",
}
"""The module under predictors/ whose `MODELS` has each name. It is imported only when asked for."""

_FAMILY = re.compile(
    r"(beamnet|knn|power-kernel)(?:-(box|position|lidar|radar|probes|blind))?(-history(?:@(\d*\.?\d+))?)?"
)

_FUSED = re.compile(r"beamnet-(\w+(?:\+\w+)+)")
"""beamnet on inputs of its own, such as beamnet-box+lidar, so that one study can set it beside each alone."""

_GENERIC = ("mlp", "nearest", "constant")

NAMES = (
    "beamnet",
    "beamnet-position",
    "beamnet-history",
    *_MODULES,
    *BASELINES,
    "knn-position",
    "last-beam",
    *_GENERIC,
    *blockage.NEEDS,
)


def resolve_model(
    model: ModelLike,
    input: Input | InputLike | None = None,
    task: Task | None = None,
    window: int | None = None,
    ahead: int = 0,
) -> Model:
    """The model that `model` stands for. `input` and `task` are for those whose name or attributes leave them open."""
    check_ahead(ahead)
    learnt = task or (model.task if isinstance(model, Model) else BEAM)
    delay = 0 if learnt.spans_horizon else ahead
    if window is None:
        window = 1 if isinstance(input, Input) or isinstance(model, Model) else learnt.window
    source = named_input(input or ("boxes,powers" if learnt.name == BLOCKAGE.name else "box"), window, delay)
    found = _find(model, source, task or BEAM).for_frames(source.window, source.ahead)
    if task is not None and found.task.name != task.name:
        raise InputError(f"{found.name} learns the task {found.task.name}, not {task.name}. Use mlp, or your own.")
    if window not in (1, found.input.window) and not found.blind:
        raise InputError(f"{found.name} reads no window of frames. Use beamnet or mlp, or drop --window.")
    if delay not in (0, found.input.ahead) and not found.blind:
        raise InputError(f"{found.name} can't look {ahead} frames ahead. Use beamnet or mlp, or drop --ahead.")
    for part in found.input.parts:
        if part.kind in found.task.forbidden_inputs:
            raise InputError(f"The input {part.kind} gives the target of the task {found.task.name} away. Drop it.")
    if found.task.looking_ahead(ahead) is not found.task:
        found = found.changed(task=found.task.looking_ahead(ahead))
    present_powers = found.input.reads("powers") and "power" not in found.task.forbidden_inputs
    if present_powers != found.input.present_powers:
        found = found.changed(input=replace(found.input, present_powers=present_powers))
    return found


def _find(model: ModelLike, source: Input, task: Task) -> Model:
    if not isinstance(model, str):
        return _own(model, source, task)
    if ":" in model:
        return _own(imported(model), source, task, model)
    name = model.strip().lower()
    if name in _GENERIC:
        return generic_model(name, source, task)
    if name in blockage.NEEDS:
        return blockage.blockage_model(name, source, task)
    if name == "majority" and task.name == BLOCKAGE.name:
        return generic_model("constant", source, task).changed(name=name)
    if name in _MODULES:
        return importlib.import_module(f"beamtwin.learning.predictors.{_MODULES[name]}").MODELS[name]
    if name == "last-beam":
        from beamtwin.learning.predictors.baselines import LastBeam

        return LastBeam(Input("powers", ahead=source.ahead))
    if name == "majority":
        from beamtwin.learning.predictors.baselines import Majority

        return Majority()
    if match := _FUSED.fullmatch(name):
        inputs = named_input(match[1].split("+"), source.window, source.ahead)
        return family_member("beamnet", inputs).changed(name=name)
    if not (match := _FAMILY.fullmatch(name)):
        raise InputError(f"There is no model {model!r}. {suggest(model, NAMES)} For your own, write module:attribute.")
    family, kind, history, ahead_s = match.groups()
    if float(ahead_s or 0) > MAX_AHEAD_S:
        raise InputError(f"{model} looks {ahead_s} s ahead; use at most {MAX_AHEAD_S:g} s.")
    if kind in ("probes", "blind"):
        return _on_radio(name, family, source)
    if history:
        return family_member(family, Input(kind or source.kind, float(ahead_s or 0)))
    return family_member(family, Input(kind, window=source.window, ahead=source.ahead) if kind else source)


def _on_radio(name: str, family: str, source: Input) -> Model:
    """`beamnet-blind`, `knn-probes` or `power-kernel-probes`, which read those of the inputs that need no sensor."""
    from beamtwin.learning.predictors.beamnet import BeamNet

    kinds = [part.kind for part in source.parts if part.reader.sensor == RADIO]
    if not kinds:
        raise InputError(f"{name} reads measured powers. Add an input such as --input probes:8.")
    radio = named_input(kinds, source.window, source.ahead)
    return BeamNet("beamnet-blind", radio, baseline=True) if family == "beamnet" else family_member(family, radio)


def listed(models: Sequence[ModelLike] | ModelLike) -> list[ModelLike]:
    """One model, a list of them, or names with commas between, as a list."""
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",") if name.strip()]
    wanted = list(models) if isinstance(models, list | tuple | np.ndarray) else [models]
    if not wanted:
        raise InputError("No model is named. Give a list such as beamnet,bbox-mlp.")
    return wanted


def resolve_models(
    models: Sequence[ModelLike] | ModelLike | None,
    data: Dataset,
    input: InputLike | None = None,
    task: Task | None = None,
    window: int | None = None,
    ahead: int = 0,
) -> list[Model]:
    """Each model once.

    Without models, it is beamnet for the beam, blocknet for blockage where that fits the input, and else mlp.
    """
    if task is not None and task.name == BLOCKAGE.name:
        input, ahead = input or blockage.default_input(data), ahead or blockage.default_ahead(data)
        models = blockage.default_model(named_input(input)) if models is None else models
    source = named_input(input or default_input(data), (task or BEAM).window if window is None else window)
    if models is None:
        models = "beamnet" if (task or BEAM).name == BEAM.name else "mlp"
    wanted = listed(models)
    found = [resolve_model(model, source, task, window, ahead) for model in wanted]
    by_name = {model.name: (asked, model) for asked, model in zip(wanted, found, strict=True)}
    for asked, model in zip(wanted, found, strict=True):
        if not isinstance(asked, str) and by_name[model.name][0] is not asked:
            raise InputError(f"Two models are called {model.name}. Name each: learning.Network(module, name=...).")
    return [model for _, model in by_name.values()]


def reads_one_input(model: ModelLike) -> bool:
    """Whether it names a baseline that takes a box or a position, but not both."""
    match = _FAMILY.fullmatch(model.strip().lower()) if isinstance(model, str) else None
    return match is not None and match[1] != "beamnet"


def default_input(data: Dataset) -> str:
    """Boxes, unless the data has only positions."""
    return "position" if np.isnan(data.box).all() and np.isfinite(data.position).any() else "box"


def family_member(family: str, source: Input) -> Model:
    """`beamnet`, `knn` or `power-kernel` on the given input."""
    is_point, history = source.kind in POINTS, "" if source.ahead_s is None else source.suffix
    if history and not is_point:
        raise InputError(f"{family}{history} reads one box or position, not {source.kind}. Use {family} with --window.")
    name = family + (f"-{source.kind}" if source.kind in POSITIONS else "") + history
    if family == "beamnet":
        from beamtwin.learning.predictors.beamnet import BeamNet

        return BeamNet(name, source)
    if source.is_probes:
        name += "-probes"
    elif not is_point:
        raise InputError(
            f"{family} reads one box or one position, or probes, not {source.kind}. "
            'Give --input box (input="box" in Python), or use beamnet.'
        )
    source = replace(source, window=1)
    from beamtwin.learning.predictors.baselines import Neighbours

    return Neighbours(name, source, reads_powers=family == "power-kernel")


def generic_model(name: str, source: Input, task: Task) -> Model:
    """`mlp`, `nearest` or `constant`."""
    from beamtwin.learning.predictors.generic import Constant, GenericMlp, Nearest

    if name == "constant":
        return Constant(task)
    if source.reads("image"):
        raise InputError(f"{name} reads no images. Use rgb-resnet, or a network of your own.")
    return GenericMlp(source, task) if name == "mlp" else Nearest(source, task)


def is_built_in(name: str) -> bool:
    return name in NAMES or any(pattern.fullmatch(name) for pattern in (_FAMILY, _FUSED))


def _own(build: Any, source: Input, task: Task, name: str | None = None) -> Model:
    if isinstance(build, Model):
        return build.for_task(task)
    if not callable(build):
        raise InputError(f"{name or build!r} is no model. Give a name, a torch module, or a function that builds one.")
    if isinstance(getattr(build, "model", None), Model):
        raise InputError(f"{build.name} is trained already. Give it to `evaluate`, or to `compare` as `trained`.")
    from beamtwin.learning.predictors.networks import Network

    kind = getattr(build, "input", None)  # a module may have a layer of that name
    if isinstance(kind, str | list | tuple):
        source = named_input(kind, source.window, source.ahead)
    return Network(build, source, name, getattr(build, "recipe", None), task)
