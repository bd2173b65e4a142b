"""What the blockage models share: one array of their inputs, the frames that they learn from, and their last step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from beamtwin.learning.features import Array, standardised
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.base import ArrayModel, Weights
from beamtwin.learning.predictors.blockage.tracks import Tracks, follow, follow_all
from beamtwin.learning.predictors.blockage.user import around_user, follow_user
from beamtwin.learning.readers import MAX_BOXES
from beamtwin.learning.tasks.base import Task
from beamtwin.learning.tasks.blockage import BLOCKAGE, blocked_within
from beamtwin.sim.data.dataset import Dataset

LEAST_STEPS = 10
"""A model is taught about this many frames ahead even if it is asked about fewer: a vehicle shows before it is near."""
SCALING_FRAMES = 2000


@dataclass(frozen=True)
class Examples:
    """Frames to learn from."""

    inputs: np.ndarray
    within: np.ndarray
    """(frame, step), as `blocked_within` gives it."""
    target: np.ndarray
    """The task's class, or -1 for a frame that it does not ask about."""
    pass_id: np.ndarray


@dataclass(frozen=True)
class BlockageModel(ArrayModel):
    """It learns from every frame whose future is known, and is calibrated on those that the task asks about.

    A task download asks about few frames, chosen so that blockage is far likelier among them than in its recordings.
    """

    input: Input
    task: Task = BLOCKAGE
    learns_from_val = True
    chunk = 1024

    @property
    def steps(self) -> int:
        return max(self.task.ahead, LEAST_STEPS)

    @property
    def _future_column(self) -> str:
        return f"blocked within {self.steps}"

    def learnable(self, data: Dataset) -> Dataset:
        data = self.task.prepare(self.prepare(data))
        within = blocked_within(data, self.steps)
        return data.replace(**{self._future_column: within}).subset((within[:, 0] >= 0) & self.present(data))

    def present(self, data: Dataset) -> np.ndarray:
        """A camera that does not see the UE is news too."""
        return self.input.recorded(data)

    def read(self, data: Dataset) -> np.ndarray:
        """(frame, window, value), newest first: the values of each input in turn. A box that is not seen is zeros."""
        parts = [part.read(data).reshape(len(data), self.input.window, -1) for part in self.input.parts]
        return np.nan_to_num(np.concatenate(parts, axis=2))

    def examples(self, train: Dataset, val: Dataset) -> Examples:
        """The training frames, and then the validation frames."""
        self.check_holds(train, len(train) + len(val))
        parts = [part for part in (train, val) if len(part)]
        return Examples(
            np.concatenate([self.read(part) for part in parts]),
            np.concatenate([part.column(self._future_column) for part in parts]),
            np.concatenate([self.task.targets(part) for part in parts]),
            np.concatenate([part.pass_id for part in parts]),
        )

    def scaling(self, train: Dataset) -> Weights:
        """The mean and the spread of each input's values."""
        sample = train.subset(slice(None, None, len(train) // SCALING_FRAMES + 1))
        weights: Weights = {}
        for number, part in enumerate(self.input.parts):
            values = np.nan_to_num(part.read(sample)).reshape(len(sample) * self.input.window, -1)
            spread = values.std(axis=0)
            weights |= {f"centre{number}": values.mean(axis=0), f"spread{number}": np.where(spread > 1e-6, spread, 1)}
        return weights

    def by_input(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> dict[str, Array]:
        """(frame, window, value) for each input but `boxes`: `powers` in dB, and others standardised."""
        parts = {}
        for number, (kind, values) in enumerate(self._parted(weights, inputs).items()):
            if kind == "powers":
                parts[kind] = values
            elif kind != "boxes":
                parts[kind] = standardised(xp, values, weights[f"centre{number}"], weights[f"spread{number}"])
        return parts

    def tracks(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Tracks:
        """The objects of `boxes`. With the UE's `box`, they are taken relative to it."""
        parts = self._parted(weights, inputs)
        boxes = parts["boxes"].reshape(-1, self.input.window, MAX_BOXES, 5)
        tracks = follow_all(boxes) if xp is np else follow(xp, boxes)
        return around_user(tracks, follow_user(xp, parts["box"])) if "box" in parts else tracks

    def sees_user(self, weights: Mapping[str, Array], inputs: Array) -> Array:
        """bool (frame,): whether the input has the UE's box."""
        parts = self._parted(weights, inputs)
        width = parts["box"][:, 0, 2] if "box" in parts else 0 * inputs[:, 0, 0]
        return width > 0

    def _parted(self, weights: Mapping[str, Array], inputs: Array) -> dict[str, Array]:
        """`read`'s array by input."""
        parts, start = {}, 0
        for number, part in enumerate(self.input.parts):
            end = start + len(weights[f"centre{number}"])
            parts[part.kind], start = inputs[:, :, start:end], end
        return parts


def class_logits(xp: Any, odds: Array, log_when: Array) -> Array:
    """The task's logits, from (frame,) log odds of blockage and (frame, step) log probabilities of its start."""
    return xp.concatenate([0 * odds[:, None], odds[:, None] + log_when], 1)


def fit_logistic(features: np.ndarray, labels: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """Slopes and an intercept, with an L2 penalty on the slopes and a weak one on the intercept."""
    penalties = np.append(np.full(features.shape[1], penalty), 0.01)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds = (features @ values[:-1].astype(features.dtype)).astype(float) + values[-1]
        errors = expit(odds) - labels
        gradient = np.append(errors.astype(features.dtype) @ features, errors.sum()) + penalties * values
        return np.logaddexp(0, odds).sum() - odds @ labels + penalties @ values**2 / 2, gradient

    found = minimize(loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    return found[:-1], found[-1]


def fit_calibration(odds: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The gain and offset that make log odds true of the frames with a target. With few, they stay near 1 and 0."""
    odds, comes = odds[target >= 0].astype(float), target[target >= 0] > 0

    def loss(change: np.ndarray) -> float:
        changed = (1 + change[0]) * odds + change[1]
        return np.logaddexp(0, changed).sum() - changed @ comes + change @ (change * [5, 0.5])

    return (minimize(loss, np.zeros(2), method="L-BFGS-B").x + np.array([1, 0])).astype(np.float32)
