"""What every kind of predictor provides."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.learning.features import Array
from beamtwin.learning.inputs import BOX, MAX_INPUT_BYTES, Input
from beamtwin.learning.predictors.weights import CALIBRATION, Setup, Weights
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.dataset import Dataset

if TYPE_CHECKING:
    from torch import nn

__all__ = ["ArrayModel", "BlindModel", "Model", "Setup", "Weights"]


class Model(ABC):
    """A way to learn a task from an input. It holds no weights; a `Predictor` pairs it with them."""

    name: str
    input: Input
    task: Task = BEAM
    blind = False
    """Whether it reads nothing."""
    baseline = False
    """Whether it is one of the simple, deterministic methods that others must beat."""
    reads_powers = False
    """Whether it learns from whole power vectors when it may."""
    learns_from_val = False
    """Whether it learns from the validation frames too. They can't then calibrate its beam sets."""
    copes = False
    """Whether it predicts a frame that has only some of its inputs. It then reads NaN for the others."""
    chunk = 4096
    """Frames predicted at once."""

    def for_task(self, task: Task) -> "Model":
        """The same model for a study's task, if it can learn any."""
        return self

    def for_frames(self, window: int, ahead: int) -> "Model":
        """The same model over a study's window and horizon, if it can read them."""
        return self

    def changed(self, **attributes: Any) -> "Model":
        """A copy with another `input`, `task` or `name`."""
        changed = copy.copy(self)
        for name, value in attributes.items():
            object.__setattr__(changed, name, value)  # most models are frozen
        return changed

    def prepare(self, data: Dataset, live: bool = False) -> Dataset:
        """Attach what it reads of other frames, so that any of the frames can then be read alone. See `Input`."""
        return self.input.prepare(data, live)

    def learnable(self, data: Dataset) -> Dataset:
        """The frames of one part of the split that it can learn from, each ready to be read alone."""
        data = self.task.prepare(self.prepare(data))
        return data.subset(self.task.known(data) & self.present(data))

    def present(self, data: Dataset) -> np.ndarray:
        """Whether it can predict each frame."""
        return self.input.present(data)

    def recorded(self, data: Dataset) -> np.ndarray:
        """Whether the data holds the record that it reads, be the UE in it or not."""
        return self.present(data) | self.input.recorded(data)

    def read(self, data: Dataset) -> np.ndarray:
        """The inputs of frames that all have one."""
        return self.input.read(data)

    @abstractmethod
    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        """Learn from frames that all have an input and a target. `val` may be empty."""

    @abstractmethod
    def module(self, weights: Weights, num_beams: int) -> "nn.Module":
        """The trained network from `read`'s array to logits, preprocessing included.

        For another task than the beam, `num_beams` is its number of outputs. A regression gives values for logits.
        """

    def forward(self, weights: Weights, num_beams: int, device: str) -> Callable[[np.ndarray], np.ndarray]:
        """A function from `read`'s array to (frame, beam) logits."""
        from beamtwin.learning.loop import module_runner

        return module_runner(self.module(weights, num_beams), device)

    @property
    def counts_epochs(self) -> bool:
        """Whether it takes fewer steps of training on fewer frames, and makes no allowance for that itself."""
        return not self.reads_powers

    def identity(self, num_beams: int) -> str:
        """Text that changes when its results would, so that a resumed study never mixes two models."""
        return f"{self.name} on {self.input.name}"

    def count(self, weights: Weights) -> int:
        """The numbers that it needs in order to predict."""
        return sum(values.size for name, values in weights.items() if name not in CALIBRATION)


class ArrayModel(Model):
    """A model written once for NumPy and torch, so that predicting needs no torch."""

    @abstractmethod
    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        """(frame, beam). `xp` is the `numpy` or the `torch` module."""

    def check_holds(self, data: Dataset, num_frames: int) -> None:
        """Refuse to read so many frames of this data at once, if they are too large."""
        if self.read(data.subset(0)).nbytes * num_frames > MAX_INPUT_BYTES:
            raise InputError(f"{self.name} would hold over 1 GiB of {self.input.name}. Use fewer frames or inputs.")

    def module(self, weights: Weights, num_beams: int) -> "nn.Module":
        from beamtwin.learning.loop import Functional

        return Functional(self.logits, weights)

    def forward(self, weights: Weights, num_beams: int, device: str) -> Callable[[np.ndarray], np.ndarray]:
        return partial(self.logits, np, weights)


class BlindModel(ArrayModel):
    """A baseline that reads nothing, and so answers for every frame."""

    input = BOX
    blind = True
    baseline = True
    learns_from_val = True

    def present(self, data: Dataset) -> np.ndarray:
        return np.ones(len(data), bool)

    def read(self, data: Dataset) -> np.ndarray:
        return np.zeros((len(data), 4), np.float32)
