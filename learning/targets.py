"""What a frame teaches: its whole power vector, or its label alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from beamtwin.common.seeds import stream
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.predictors.weights import HELD_OUT, HELD_OUT_PASS, Setup, Weights
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.dataset import Dataset

TARGET_POWER = 60
"""A beam's share of the soft target is its relative power to this exponent: a quarter at 0.1 dB under the best."""
TUNING_VALUES = 2**17
"""Tuning and calibration score about this many frames times beams at most."""
LOG_FACTOR_RANGE = (-5.0, 9.0)


@dataclass(frozen=True)
class Examples:
    """Training frames followed by validation frames, as arrays."""

    inputs: np.ndarray
    beam: np.ndarray
    level: np.ndarray
    """float32 (frame, beam): power over the frame's greatest; NaN where there is none, or none may be read."""
    pass_id: np.ndarray
    num_train: int
    layout: BeamLayout

    @classmethod
    def read(cls, model: Model, train: Dataset, val: Dataset, setup: Setup) -> "Examples":
        parts = [part for part in (train, val) if len(part)]
        level = np.full((len(train) + len(val), train.num_beams), np.nan, np.float32)
        if setup.supervision == "powers":
            power = np.concatenate([part.power for part in parts])
            level[:] = np.maximum(power, 0) / power.max(axis=1, keepdims=True)
        inputs = np.concatenate([model.read(part) for part in parts])
        beam, pass_id = (np.concatenate([part.column(name) for part in parts]) for name in ("beam", "pass_id"))
        return cls(inputs, beam, level, pass_id, len(train), train.beam_layout)

    @property
    def has_power(self) -> np.ndarray:
        return np.isfinite(self.level[:, 0])

    def folds(self, count: int) -> np.ndarray:
        """Each frame's fold. Passes stay whole, unless validation shares them with training, as the test then will."""
        passes, group = np.unique(self.pass_id, return_inverse=True)
        by_frame = len(passes) < 3 or np.isin(group[self.num_train :], group[: self.num_train]).any()
        return (np.arange(len(group)) if by_frame else group) % count

    def sample(self) -> np.ndarray:
        """The frames on which to tune or calibrate: all, or enough."""
        count, num_beams = self.level.shape
        return np.sort(stream(0, "tuning").permutation(count)[: max(TUNING_VALUES // num_beams, 400)])


def bump(beam: np.ndarray, layout: BeamLayout, width: float) -> np.ndarray:
    """float32 (frame, beam): a Gaussian of height 1 around each label, its standard deviation `width` beams."""
    labels, place = np.unique(beam, return_inverse=True)
    distance = layout.distance(np.arange(layout.num_beams), labels[:, None]).astype(np.float32)
    return np.exp(np.maximum(-0.5 * np.square(distance / np.float32(width)), -60))[place]


def soft_targets(examples: Examples) -> np.ndarray:
    """(frame, beam) soft targets: sharpened powers, or a label smoothed over its neighbours."""
    targets = np.maximum(examples.level, 0.5) ** TARGET_POWER
    targets[~examples.has_power] = bump(examples.beam[~examples.has_power], examples.layout, 0.4)
    return targets / targets.sum(axis=1, keepdims=True)


def best_inverse_temperature(
    logits: np.ndarray, beam: np.ndarray, prior_frames: float = 0.0, outlier_odds: float = 0.0
) -> float:
    """The factor on held-out logits that makes their labels most likely (temperature scaling, Guo et al. 2017).

    prior_frames: how many frames' worth of evidence the prior has that the factor is 1.
    outlier_odds: the prior odds that a label is any beam at all, as when a reflection wins. Such frames then have no
        say. Without it, a few of them make the model unsure of every frame.
    """
    from scipy.optimize import brentq

    logits = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    right = logits[np.arange(len(beam)), beam]

    def slope(log_factor: float) -> float:
        """Of the loss."""
        factor = np.exp(log_factor)
        probabilities = softmax(factor * logits, axis=1)
        slopes = (probabilities * logits).sum(axis=1) - right
        if outlier_odds:
            of_label = probabilities[np.arange(len(beam)), beam]
            slopes *= of_label / (of_label + outlier_odds / logits.shape[1])
        return float(factor * slopes.sum() + prior_frames * log_factor)

    least, most = LOG_FACTOR_RANGE
    if slope(least) >= 0:
        return float(np.exp(least))
    if slope(most) <= 0:
        return float(np.exp(most))
    return float(np.exp(brentq(slope, least, most, xtol=1e-3)))


def calibrated(
    logits: np.ndarray, examples: Examples, frames: np.ndarray, prior_frames: float, outlier_odds: float = 0.0
) -> Weights:
    """The inverse temperature and what beam sets need, from the logits of some of the examples, held out."""
    beam = examples.beam[frames]
    factor = np.array([best_inverse_temperature(logits, beam, prior_frames, outlier_odds)], np.float32)
    return {"inverse_temperature": factor} | calibration(factor * logits, beam, examples.pass_id[frames])


def calibration(logits: np.ndarray, beam: np.ndarray, pass_id: np.ndarray) -> Weights:
    """What beam sets need, from the logits of frames that the model did not learn from."""
    return {
        HELD_OUT: softmax(logits, axis=1)[np.arange(len(beam)), beam].astype(np.float32),
        HELD_OUT_PASS: np.array(pass_id),
    }
