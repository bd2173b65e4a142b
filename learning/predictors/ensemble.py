"""What both forms of beamnet share in training: each member's frames and first weights, and the learning rate."""

import numpy as np

from beamtwin.learning.predictors.weights import Setup, Weights
from beamtwin.learning.targets import Examples

WIDTH = 32
BATCH = 48
RATE = 0.03
BETA2 = 0.99
"""Of Adam."""
LEAST_TO_HOLD_OUT = 120
"""With fewer frames than this every member learns from all, and the probabilities are not calibrated anew."""
PRIOR_FRAMES = 5
"""Of the temperature; see `best_inverse_temperature`."""


def member_folds(examples: Examples, members: int) -> np.ndarray:
    """(frame,): the member that does not learn from it, or -1 for none."""
    count = len(examples.beam)
    return examples.folds(members) if count >= LEAST_TO_HOLD_OUT else np.full(count, -1)


def draw_batches(
    fold: np.ndarray, members: int, most_steps: int, effort: float, rng: np.random.Generator
) -> np.ndarray:
    """int (step, member, frame in the batch): each member's frames, in shuffled rounds."""
    steps = max(round(np.clip(14 * np.sqrt(len(fold)), 100, most_steps) * effort), 1)
    size = min(BATCH, max(len(fold), 12))
    batches = []
    for member in range(members):
        pool = np.flatnonzero(fold != member)
        rounds = rng.permuted(np.tile(pool, (steps * size // len(pool) + 1, 1)), axis=1)
        batches.append(rounds.ravel()[: steps * size].reshape(steps, size))
    return np.stack(batches, axis=1)


def learning_rate(step: int, steps: int, setup: Setup) -> float:
    """A short warm-up, and a fall to zero over the second half. Fine-tuning goes at half the rate."""
    highest = RATE * setup.rate_scale * (0.5 if setup.start else 1)
    return highest * min(1, (step + 1) / 20, 2 * (1 - step / steps))


def initial_network(rng: np.random.Generator, members: int, features: int, outputs: int, deviation: float) -> Weights:
    """The weights of `beamnet_layers.network`, whose outputs start at 0. deviation: of the first layer's weights."""
    return {
        "weight0": rng.normal(0, deviation, (members, features, WIDTH)),
        "bias0": rng.normal(0, 1, (members, 1, WIDTH)),
        "weight1": rng.normal(0, WIDTH**-0.5, (members, WIDTH, WIDTH)),
        "bias1": np.zeros((members, 1, WIDTH)),
        "weight2": np.zeros((members, WIDTH, outputs)),
        "bias2": np.zeros((members, 1, outputs)),
    }
