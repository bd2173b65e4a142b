"""How beamnet learns: from the direction that a power vector shows, and from which beams were nearly the best."""

import numpy as np

from beamtwin.common.seeds import stream
from beamtwin.learning.array_adam import ArrayAdam
from beamtwin.learning.features import fit_coordinates, fit_hints
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors import ensemble
from beamtwin.learning.predictors.beam_indices import beam_order, robust_line, true_indices
from beamtwin.learning.predictors.beamnet_gradients import Batch, gradients
from beamtwin.learning.predictors.beamnet_layers import beam_logits, input_features
from beamtwin.learning.predictors.weights import Setup, Weights
from beamtwin.learning.targets import Examples, calibrated, soft_targets

MEMBERS = 6
KNOTS = 76
MOST_STEPS = 4000
KNOWN_JITTER = 0.3
"""In beams: the noise on a true index that the head is shown."""

HEAD = {"table": 2.0, "beam_bias": 2.0, "beam_shift": 6.0, "tails": 2.0, "known_log_variance": 0.0}
"""Each member trains its own copy of these, and the copies are then averaged."""
PRIOR_PRECISIONS = HEAD | {"weight0": 0.7, "weight1": 0.7, "weight2": 0.7, "bias0": 0.0, "bias1": 0.0, "bias2": 0.0}
"""The weights that are trained, each with the precision of its Gaussian prior about zero."""
TUNING_PRECISIONS = HEAD | {
    "weight0": 36.0,
    "weight1": 36.0,
    "weight2": 3.6,
    "bias0": 36.0,
    "bias1": 36.0,
    "bias2": 0.6,
}
"""The same when fine-tuning, about the starting values. Few frames can then move little but offsets and widths."""


def train_beamnet(source: Input, examples: Examples, setup: Setup) -> Weights:
    """Each member leaves out its own share of the frames, on which the probabilities are then calibrated."""
    weights = dict(setup.start or _initial(source, examples, setup.seed))
    features = input_features(np, source, weights, examples.inputs)
    fold = ensemble.member_folds(examples, MEMBERS)
    weights |= {name: np.tile(np.atleast_2d(weights[name]), (MEMBERS, 1, 1)) for name in HEAD}
    weights = _descend(weights, features, examples, fold, setup)
    if (fold >= 0).all():
        frames = examples.sample()
        logits = beam_logits(np, weights, features[frames])[fold[frames], np.arange(len(frames))]
        weights |= calibrated(logits, examples, frames, ensemble.PRIOR_FRAMES)
    return weights | {name: weights[name].mean(axis=0) for name in HEAD}


def _descend(weights: Weights, features: np.ndarray, examples: Examples, fold: np.ndarray, setup: Setup) -> Weights:
    rng = stream(setup.seed, "batches")
    batches = ensemble.draw_batches(fold, MEMBERS, MOST_STEPS, setup.effort, rng)
    steps, num_known = len(batches), batches.shape[2] // 2
    jitter = rng.normal(0, KNOWN_JITTER, (steps, MEMBERS, num_known, 1)).astype(np.float32)
    indices, targets = true_indices(examples, weights["beam_index"])[:, None], soft_targets(examples)

    precisions = TUNING_PRECISIONS if setup.start else PRIOR_PRECISIONS
    per_frame = {name: precision / len(features) for name, precision in precisions.items()}
    optimiser = ArrayAdam(weights, per_frame, about_start=bool(setup.start), beta2=ensemble.BETA2)
    for step, frames in enumerate(batches):
        known_index = indices[frames[:, :num_known]] + jitter[step]
        batch = Batch(features[frames], indices[frames], targets[frames], known_index)
        optimiser.step(gradients(optimiser.weights, batch), ensemble.learning_rate(step, steps, setup))
    return optimiser.weights


def _initial(source: Input, examples: Examples, seed: int) -> Weights:
    rng, num_beams = stream(seed, "weights"), examples.level.shape[1]
    scaling = fit_coordinates(source, examples.inputs) | fit_hints(source, examples.inputs)
    features = input_features(np, source, scaling, examples.inputs)
    beam_index = beam_order(features[:, 0], examples.beam, num_beams)
    slope, intercept, unit = robust_line(features[:, 0], true_indices(examples, beam_index))
    weights = ensemble.initial_network(rng, MEMBERS, features.shape[1], outputs=3, deviation=1.5) | {
        "slope": slope,
        "intercept": intercept,
        "unit": max(unit, 0.3, num_beams / 128) + num_beams / 16 / len(features),
        "beam_index": beam_index,
        "beam_shift": np.zeros(num_beams),
        "beam_bias": np.zeros(num_beams),
        "table": np.zeros((KNOTS, num_beams)),
        "knots": np.arange(KNOTS),
        "knots_per_beam": KNOTS / num_beams,
        "tails": 0,
        "known_log_variance": 0,
        "inverse_temperature": 1,
    }
    return scaling | {name: np.array(values, np.float32, ndmin=1) for name, values in weights.items()}
