"""What training is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Weights = dict[str, np.ndarray]

HELD_OUT = "held_out"
"""A key of the weights: the probabilities that were given to the best beams of frames held out from training."""
HELD_OUT_PASS = "held_out_pass"
"""A key of the weights: the pass of each of those frames."""
CALIBRATION = (HELD_OUT, HELD_OUT_PASS)

Inputs = np.ndarray | dict[str, np.ndarray]
"""What a model reads of some frames. A user's network of several inputs has an array for each."""


def frame_shape(inputs: Inputs) -> list[int] | dict[str, list[int]]:
    """Of one frame, as a model file records it."""
    if isinstance(inputs, dict):
        return {name: list(values.shape[1:]) for name, values in inputs.items()}
    return list(inputs.shape[1:])


def example_inputs(shape: list[int] | dict[str, list[int]], frames: int) -> Inputs:
    """Made-up values of that shape."""
    if isinstance(shape, dict):
        return {name: np.full((frames, *sizes), 0.5, np.float32) for name, sizes in shape.items()}
    return np.full((frames, *shape), 0.5, np.float32)


def arrays_of(inputs: Inputs) -> list[np.ndarray]:
    return list(inputs.values()) if isinstance(inputs, dict) else [inputs]


def as_float32(weights: Mapping[str, Any]) -> Weights:
    return {name: np.asarray(values, np.float32) for name, values in weights.items()}


@dataclass(frozen=True)
class Setup:
    """The choices of one training run."""

    seed: int = 0
    supervision: str = "powers"
    """With "labels", no power may be read."""
    device: str = "auto"
    start: Weights | None = None
    """The weights to fine-tune."""
    effort: float = 1.0
    """Scales the length of training."""
    rate_scale: float = 1.0
    """Scales the learning rate."""
