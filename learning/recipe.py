"""A network's course of training: its epochs, batches and learning rates."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from beamtwin.common.seeds import stream
from beamtwin.common.threads import chunks
from beamtwin.learning.predictors.weights import Setup

MAX_EPOCH_FRAMES = 20_000
"""An epoch on a larger dataset is a fresh sample of this many frames, which bounds the time."""
USUAL_STEPS = 4000
LEAST_EPOCHS, MOST_EPOCHS = 50, 1000
"""A recipe that gives no epochs takes as many as make USUAL_STEPS, within these limits."""
MILESTONE_TENTHS = (6, 8)


@dataclass(frozen=True)
class Recipe:
    """How to train a network with Adam and the task's loss."""

    batch: int = 128
    rate: float = 3e-3
    epochs: int | None = None
    """By default about 4,000 steps' worth, since an epoch of a small dataset is only a few steps."""
    milestones: tuple[int, ...] | None = None
    """The rate falls tenfold after each of these epochs. By default, after 60% and 80% of them."""
    weight_decay: float = 0.0


def epochs_of(recipe: Recipe, setup: Setup, num_frames: int) -> Iterator[tuple[float, list[np.ndarray]]]:
    """For each epoch, the learning rate and the frames of each batch."""
    rng = stream(setup.seed, "batches")
    epochs = _usual_epochs(num_frames, recipe.batch) if recipe.epochs is None else recipe.epochs
    milestones = [epochs * at / 10 for at in MILESTONE_TENTHS] if recipe.milestones is None else recipe.milestones
    for epoch in range(max(round(epochs * setup.effort), 1)):
        rate = recipe.rate * setup.rate_scale * 0.1 ** sum(epoch >= at * setup.effort for at in milestones)
        order = rng.permutation(num_frames)[:MAX_EPOCH_FRAMES]
        batches = [order[part] for part in chunks(len(order), recipe.batch)]
        # Batch normalisation can't learn from a lone frame.
        yield rate, [batch for batch in batches if len(batch) > 1 or len(order) == 1]


def _usual_epochs(num_frames: int, batch: int) -> int:
    steps_per_epoch = math.ceil(min(num_frames, MAX_EPOCH_FRAMES) / batch)
    return min(max(USUAL_STEPS // steps_per_epoch, LEAST_EPOCHS), MOST_EPOCHS)
