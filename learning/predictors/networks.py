"""Predictors that are a torch module: the paper's LeNet-5 on masks, and users' own."""

import copy
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from beamtwin.common.errors import InputError
from beamtwin.learning.inputs import Input, InputLike, named_input
from beamtwin.learning.loop import Stream, as_tensors, load_state, repeatable, train_network
from beamtwin.learning.predictors.base import Model, Setup, Weights
from beamtwin.learning.predictors.weights import Inputs, arrays_of, frame_shape
from beamtwin.learning.recipe import LEAST_EPOCHS, Recipe
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.dataset import Dataset

MOST_HELD_BYTES = 2**28
"""Training inputs that take more are streamed."""
MOST_BATCH_BYTES = 2**26
"""Of streamed inputs, about this much passes through the network at once."""
BULKY_INPUTS = ("image", "lidar_scan", "radar_scan")
"""Thousands of steps on these could take hours, so a recipe that gives no epochs takes the fewest."""
TAKES_DICT = "takes_dict"
"""A key of the weights, with no values."""


class Network(Model):
    """A torch module from a frame's input to one logit per beam, or to the outputs of another task.

    build: a function or class that makes the module from the number of outputs; or a module, a copy of which learns.
    input: "box" (frame, 4), "position" (frame, 2), "mask" (frame, 1, 32, 32), "image" (frame, 3, height, width),
        or any other input. Several come as a dict of tensors by their names, and so may one.
    """

    def __init__(
        self,
        build: nn.Module | Callable[[int], nn.Module],
        input: Input | InputLike = "box",
        name: str | None = None,
        recipe: Recipe | None = None,
        task: Task = BEAM,
    ) -> None:
        self.build = build
        self.input = named_input(input)
        self.name = name or str(getattr(build, "__name__", type(build).__name__))
        self.recipe = recipe or Recipe()
        if self.recipe.epochs is None and any(map(self.input.reads, BULKY_INPUTS)):
            self.recipe = replace(self.recipe, epochs=LEAST_EPOCHS)
        self.task = task

    def for_task(self, task: Task) -> Model:
        return self if task.name == BEAM.name else self.changed(task=task)

    def for_frames(self, window: int, ahead: int) -> Model:
        return self.changed(input=named_input(self.input, 1 if self.build is lenet else window, ahead))

    @property
    def chunk(self) -> int:  # type: ignore[override]
        return max((8 if self.input.reads("image") else 4096) // self.input.window, 1)

    @property
    def counts_epochs(self) -> bool:
        return self.recipe.epochs is not None

    def read(self, data: Dataset) -> Any:
        """An array, or for several inputs a dict of them."""
        parts = self.input.parts
        return {part.kind: part.read(data) for part in parts} if len(parts) > 1 else self.input.read(data)

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        sample = self.read(train.subset([0, 0]))
        frame_bytes = sum(values.nbytes for values in arrays_of(sample)) // 2
        is_streamed = frame_bytes * (len(train) + len(val)) > MOST_HELD_BYTES

        def examples(data: Dataset) -> tuple[Inputs | Stream, np.ndarray]:
            if is_streamed or not len(data):
                at_once = max(MOST_BATCH_BYTES // frame_bytes, 1)
                return Stream(lambda frames: self.read(data.subset(frames)), at_once), self.task.targets(data)
            return self.read(data), self.task.targets(data)

        num_outputs = self.task.num_outputs(train)
        with repeatable(setup.seed):
            module = self._new(num_outputs)
            marks = self._check(module, as_tensors(sample, torch.device("cpu")), num_outputs)
            self._loaded(module, setup.start or {}, marks)
            return train_network(module, examples(train), examples(val), self.recipe, setup, self.task) | marks

    def module(self, weights: Weights, num_beams: int) -> nn.Module:
        return self._loaded(self._new(num_beams), weights, weights)

    def _loaded(self, module: nn.Module, weights: Weights, marks: Weights) -> nn.Module:
        if weights:
            load_state(module, {name: values for name, values in weights.items() if name != TAKES_DICT})
        if TAKES_DICT in marks:
            module.register_forward_pre_hook(partial(_under_name, self.input.kind))
        return module

    def identity(self, num_beams: int) -> str:
        with repeatable(0):
            module = self._new(num_beams)
        digest = hashlib.sha256(f"{module} {self.recipe}".encode())
        for values in module.state_dict().values():
            digest.update(b"" if nn.parameter.is_lazy(values) else values.cpu().numpy().tobytes())
        return f"{super().identity(num_beams)} {digest.hexdigest()}"

    def count(self, weights: Weights) -> int:
        buffers = ("running_mean", "running_var", "num_batches_tracked")
        return super().count({name: values for name, values in weights.items() if not name.endswith(buffers)})

    def _new(self, num_beams: int) -> nn.Module:
        try:
            module = copy.deepcopy(self.build) if isinstance(self.build, nn.Module) else self.build(num_beams)
        except TypeError as error:
            raise InputError(f"{self.name!r} must take the number of beams and return a module: {error}") from error
        if not isinstance(module, nn.Module):
            raise InputError(f"{self.name!r} gave a {type(module).__name__}; it must give a torch.nn.Module.")
        return module

    def _check(self, module: nn.Module, sample: Any, num_beams: int) -> Weights:
        """Try it on two frames. Returns the mark of a module that wants its one input in a dict."""
        module.cpu().eval()
        if not isinstance(sample, dict):
            with suppress(Exception), torch.no_grad():  # a module for a tensor may fail on a dict in any way
                if module({self.input.kind: sample}).shape == (2, num_beams):
                    return {TAKES_DICT: np.zeros(0, np.float32)}
        try:
            with torch.no_grad():
                shape = tuple(module(sample).shape)
        except (RuntimeError, TypeError, AttributeError, LookupError) as error:
            form = "a dict of " if isinstance(sample, dict) else ""
            raise InputError(
                f"{self.name!r} can't take {form}{self.input.kind}, of shape {frame_shape(sample)} for each frame: "
                f'{error!r}. If it reads something else, give it an attribute such as input = "position".'
            ) from error
        if shape != (2, num_beams):
            outputs = "beams" if self.task.name == BEAM.name else "outputs"
            raise InputError(
                f"{self.name!r} gives shape {shape} for two frames, but the data has {num_beams} {outputs}. "
                f"Pass a function that builds the network from the number of {outputs}."
            )
        return {}


def _under_name(name: str, module: nn.Module, given: tuple[torch.Tensor]) -> tuple[dict[str, torch.Tensor]]:
    return ({name: given[0]},)


class _MaxPool(nn.MaxPool2d):
    """The same values and gradients. On a CPU, LeNet learns in four fifths of the time.

    torch searches many channels at once only if they are last in memory. So all frames' channels are put there.
    """

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        if not self.training or not maps.is_cpu:
            return super().forward(maps)
        as_one_frame = maps.detach().flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)
        _, places = nn.functional.max_pool2d(as_one_frame, self.kernel_size, return_indices=True)
        places = places.contiguous()[0].unflatten(0, maps.shape[:2])
        return maps.flatten(2).gather(2, places.flatten(2)).view(places.shape)


def lenet(num_beams: int) -> nn.Module:
    """LeNet-5 with batch normalisation, ReLU and max pooling, as the paper's authors use it."""
    stages = [
        layer
        for before, after in ((1, 6), (6, 16))
        # Pooling before ReLU gives the same values as after it, from a quarter of the work.
        for layer in (nn.Conv2d(before, after, 5), nn.BatchNorm2d(after), _MaxPool(2), nn.ReLU())
    ]
    head = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, num_beams)]
    return nn.Sequential(*stages, nn.Flatten(), *head)


MODELS = {"mask-lenet": Network(lenet, "mask", "mask-lenet", Recipe(64, 1e-3, 30, (10, 20)))}
