"""A network's course of training: its epochs, batches and learning rates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beamtwin.common.seeds import stream
from beamtwin.common.threads import chunks
from beamtwin.learning.predictors.weights import Setup

MAX_EPOCH_FRAMES = 20_000
"""An epoch on a larger dataset is a fresh sample of this many frames, which bounds the time."""


@dataclass(frozen=True)
class Recipe:
    """How to train a network with Adam and the task's loss."""

    batch: int = 128
    rate: float = 1e-3
    epochs: int = 50
    milestones: tuple[int, ...] = (30, 40)
    """The rate falls tenfold after each of these epochs."""
    weight_decay: float = 0.0


def epochs_of(recipe: Recipe, setup: Setup, num_frames: int) -> Iterator[tuple[float, list[np.ndarray]]]:
    """For each epoch, the learning rate and the frames of each batch."""
    rng = stream(setup.seed, "batches")
    for epoch in range(max(round(recipe.epochs * setup.effort), 1)):
        rate = recipe.rate * setup.rate_scale * 0.1 ** sum(epoch >= at * setup.effort for at in recipe.milestones)
        order = rng.permutation(num_frames)[:MAX_EPOCH_FRAMES]
        batches = [order[part] for part in chunks(len(order), recipe.batch)]
        # Batch normalisation can't learn from a lone frame.
        yield rate, [batch for batch in batches if len(batch) > 1 or len(order) == 1]
