"""The gradient of beamnet's loss, by the chain rule. Loading torch would take longer than the whole training.

The loss is a sum over the members, of three means over the batch:
1. the negative log-likelihood of the true index, under Student's t with ERROR_DEGREES about the located one;
2. the cross-entropy of the head's logits there;
3. that at the true index, for some of the frames. It shows the head the codebook free of the input's noise.
The table's spline passes no gradient to the index. `d_x` is the derivative of the loss by x.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.learning.predictors.arrays import last_axis_softmax
from beamtwin.learning.predictors.beamnet_layers import (
    LEAST_ERROR,
    OUTPUT_GAIN,
    TABLE_GAIN,
    Activations,
    Head,
    degrees_of_freedom,
    head,
    locate,
)
from beamtwin.learning.predictors.weights import Weights

ERROR_DEGREES = 4


class Batch(NamedTuple):
    """Each array starts with (member, frame)."""

    features: np.ndarray
    true_index: np.ndarray
    targets: np.ndarray
    """(member, frame, beam), summing to 1 in each frame."""
    known_index: np.ndarray
    """What the head is shown as the true index of the batch's first frames."""


def gradients(weights: Weights, batch: Batch) -> Weights:
    """By the name of each weight that is trained."""
    size, num_known = batch.features.shape[1], batch.known_index.shape[1]
    index, error, variance, activations = locate(np, weights, batch.features)

    # The head takes the located frames, and after them the known ones.
    known_variance = np.repeat(np.exp(weights["known_log_variance"]), num_known, axis=1)
    terms = head(np, weights, np.hstack([index, batch.known_index]), np.hstack([variance, known_variance]))
    d_logits = last_axis_softmax(np, terms.logits)
    d_logits[:, :size] = (d_logits[:, :size] - batch.targets) / size
    d_logits[:, size:] = (d_logits[:, size:] - batch.targets[:, :num_known]) / num_known
    found, d_index, d_log_variance = _through_head(weights, terms, d_logits)
    found["known_log_variance"] = _over_frames(d_log_variance[:, size:])

    miss = (batch.true_index - index) / error
    d_miss = (ERROR_DEGREES + 1) * miss / (ERROR_DEGREES + miss * miss) / size
    d_index = d_index[:, :size] - d_miss / error
    d_variance = d_log_variance[:, :size] / variance
    d_error = (1 / size - d_miss * miss) / error + 2 * error * d_variance
    # The last two outputs are the logarithms of the error's and the variance's own parts.
    d_outputs = [d_index * weights["unit"], d_error * (error - LEAST_ERROR), d_variance * (variance - error * error)]
    return found | _through_network(weights, batch.features, activations, np.concatenate(d_outputs, axis=2))


def _through_head(weights: Weights, terms: Head, d_logits: np.ndarray) -> tuple[Weights, np.ndarray, np.ndarray]:
    """The gradients of its weights, and the derivatives by the index and by the logarithm of the variance."""
    degrees, offset = degrees_of_freedom(np, weights), terms.offset
    d_offset = -(degrees + 1) * d_logits * offset / (terms.squared_scale + offset * offset)
    d_log_variance = -0.5 * np.vecdot(d_offset, offset)[..., None]
    d_exponent = -np.vecdot(d_logits, terms.log_distance)[..., None]
    d_table = TABLE_GAIN * (terms.spline.mT @ d_logits)
    found = {
        "table": d_table,
        "beam_bias": TABLE_GAIN * _over_frames(d_logits),
        "beam_shift": _over_frames(d_offset),
        "tails": _over_frames(d_log_variance + degrees / 2 * d_exponent),
    }
    return found, -d_offset.sum(axis=2, keepdims=True), d_log_variance


def _through_network(weights: Weights, features: np.ndarray, layers: Activations, d_outputs: np.ndarray) -> Weights:
    """`d_first` and `d_second` are by a layer's sums, before their tanh."""
    d_hidden = OUTPUT_GAIN * d_outputs @ weights["weight2"].mT
    d_second = d_hidden * (1 - layers.second**2)
    d_first = (d_hidden + d_second @ weights["weight1"].mT) * (1 - layers.first**2)
    return {
        "weight0": features.mT @ d_first,
        "bias0": _over_frames(d_first),
        "weight1": layers.first.mT @ d_second,
        "bias1": _over_frames(d_second),
        "weight2": OUTPUT_GAIN * (layers.first + layers.second).mT @ d_outputs,
        "bias2": _over_frames(d_outputs),
    }


def _over_frames(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, keepdims=True)
