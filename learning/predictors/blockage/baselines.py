"""The simple ways to see blockage coming, which `blocknet` must beat."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from beamtwin.learning.features import Array
from beamtwin.learning.predictors.blockage.base import (
    BlockageModel,
    class_logits,
    fit_calibration,
    fit_logistic,
)
from beamtwin.learning.predictors.blockage.tracks import Tracks, overlap
from beamtwin.learning.predictors.weights import Setup, Weights, as_float32
from beamtwin.learning.tasks.blockage import first_blocked
from beamtwin.sim.data.dataset import Dataset

PENALTIES: tuple[int, ...] = (300, 3, 30, 3000)
"""Candidates for a regression's L2 penalty. The first is taken when there are no validation frames."""
STRIPS = 16
MOST_RULE_FRAMES = 4000
COLUMNS = np.linspace(0.01, 0.99, 99)
MARGINS = (0.0, -0.01, 0.01, -0.02, 0.02, -0.04, 0.04)


@dataclass(frozen=True)
class Logistic(BlockageModel):
    """`logistic`: a regression on the size of each value's changes, and on how tall the boxes are across the image."""

    name = "logistic"
    baseline = True

    def features(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        """(frame, feature)"""
        found = []
        for kind, values in self.by_input(xp, weights, inputs).items():
            changes = xp.log(0.1 + xp.abs(values[:, :-1] - values[:, 1:]))
            found += [changes[:, step] for step in range(self.input.window - 1)]
            found += [values[:, 0], _peak_and_fall(xp, values)] if kind == "powers" else [values[:, 0]]
        if self.input.reads("boxes"):
            found += _skyline(xp, weights, self.tracks(xp, weights, inputs), self.task.ahead)
        return xp.concatenate(found, 1)

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        odds = (self.features(xp, weights, inputs) - weights["mean"]) @ weights["slopes"] + weights["intercept"]
        return class_logits(xp, odds, weights["log_when"])

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        """The validation frames choose the frames to learn from, the penalty and the calibration."""
        examples = self.examples(train, val)
        weights = as_float32(self.scaling(train) | {"strips": (np.arange(STRIPS) + 0.5) / STRIPS})
        pieces = np.array_split(examples.inputs, len(examples.inputs) // self.chunk + 1)
        features = np.concatenate([self.features(np, weights, piece) for piece in pieces])
        mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-2)
        features = (features - mean) / spread

        comes = examples.within[:, self.task.ahead - 1]
        known, asked = comes >= 0, examples.target >= 0
        choices = [asked] if (known == asked).all() else [asked, known]
        learnt = np.arange(len(comes)) < len(train)
        held, penalties = asked & ~learnt, PENALTIES
        if not held.any():
            held, penalties, choices = asked, PENALTIES[:1], choices[:1]
        trials = []
        for frames, penalty in product(choices, penalties):
            slopes, intercept = fit_logistic(features[frames & learnt], comes[frames & learnt], penalty)
            odds = features[held] @ slopes + intercept
            gain, offset = fit_calibration(odds, examples.target[held])
            loss = np.logaddexp(0, (gain * odds + offset) * (1 - 2 * comes[held])).sum()
            trials.append((loss, frames, penalty, gain, offset))
        _, frames, penalty, gain, offset = min(trials, key=lambda trial: trial[0])
        slopes, intercept = fit_logistic(features[frames], comes[frames], penalty)
        when = np.bincount(examples.target[examples.target > 0] - 1, minlength=self.task.ahead) + 0.5
        fitted = {"mean": mean, "slopes": gain * slopes / spread, "intercept": gain * intercept + offset}
        return weights | as_float32(fitted | {"log_when": np.log(when / when.sum())})


@dataclass(frozen=True)
class Threshold(Logistic):
    """`threshold`: a link that is weak, or has just fallen, will be blocked. It reads only the strongest beam."""

    name = "threshold"

    def features(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        return _peak_and_fall(xp, self.by_input(xp, weights, inputs)["powers"])


@dataclass(frozen=True)
class ConstantSpeed(BlockageModel):
    """`constant-speed`: the link is blocked when a box that keeps its speed covers one column of the image."""

    name = "constant-speed"
    baseline = True

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        covered = _covered(xp, weights, self.tracks(xp, weights, inputs))
        steps_clear = (xp.cumsum(covered, 1) == 0).sum(1)
        return weights["log_table"][self._answer(self.sees_user(weights, inputs), steps_clear)]

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        """Its probabilities are how often each class followed each of the rule's answers."""
        examples, weights, ahead = self.examples(train, val), as_float32(self.scaling(train)), self.task.ahead
        tracks, seen = self.tracks(np, weights, examples.inputs), self.sees_user(weights, examples.inputs)
        asked = examples.target >= 0
        fitted = asked & seen if (asked & seen).any() else asked
        weights |= fit_column(tracks.of(fitted), examples.within[fitted, :ahead])
        steps_clear = (np.cumsum(_covered(np, weights, tracks), axis=1) == 0).sum(axis=1)
        table = np.roll(np.eye(ahead + 1), 1, axis=1) + 0.01  # an answer that never came is taken at its word
        table = np.concatenate([table, table])
        np.add.at(table, (self._answer(seen, steps_clear)[asked], examples.target[asked]), 1)
        return weights | as_float32({"log_table": np.log(table)})

    def _answer(self, sees_user: Array, steps_clear: Array) -> Array:
        """A row of the table. A UE that is out of view is often hidden already, so such frames have their own."""
        return sees_user * (self.task.ahead + 1) + steps_clear


def fit_column(tracks: Tracks, within: np.ndarray) -> Weights:
    """The rule that is most often right about (frame, step) `within`: its column, its margin, and the least height."""
    frames = np.flatnonzero(first_blocked(within) >= 0)
    frames = frames[:: len(frames) // MOST_RULE_FRAMES + 1]
    tracks, comes = tracks.of(frames), within[frames, -1] > 0
    heights = (tracks.bottom - tracks.top)[tracks.exists > 0]
    least_heights = [0.0, *(np.quantile(heights, [0.1, 0.25, 0.5, 0.75, 0.9]) if len(heights) else ())]
    # Boxes are wider than their step, so the columns that one covers are one span.
    moves = tracks.speed, tracks.speed * within.shape[1]
    left, right = tracks.left + np.minimum(*moves), tracks.right + np.maximum(*moves)
    best, most_right = (0.5, 0.0, 0.0), -1.0
    for least_height, margin in product(least_heights, MARGINS):
        counts = (tracks.exists > 0) & (tracks.bottom - tracks.top >= least_height) & (right - left > 2 * margin)
        changes = np.zeros((len(frames), len(COLUMNS) + 1), np.int16)
        frame = np.nonzero(counts)[0]
        np.add.at(changes, (frame, np.searchsorted(COLUMNS, left[counts] + margin)), 1)
        np.add.at(changes, (frame, np.searchsorted(COLUMNS, right[counts] - margin)), -1)
        is_right = ((changes.cumsum(axis=1)[:, :-1] > 0) == comes[:, None]).sum(axis=0)
        if is_right.max() > most_right:
            ties = COLUMNS[is_right == is_right.max()]
            best, most_right = (ties[len(ties) // 2], margin, least_height), is_right.max()
    rule = dict(zip(("column", "margin", "least_height"), best, strict=True))
    return as_float32(rule | {"steps": np.arange(1, within.shape[1] + 1)})


def _covered(xp: Any, weights: Mapping[str, Array], tracks: Tracks) -> Array:
    """(frame, step): how many boxes cover the column."""
    counts = tracks.exists * (tracks.bottom - tracks.top >= weights["least_height"])
    return (counts[:, :, None] * (overlap(xp, tracks, weights["column"], weights["steps"]) > weights["margin"])).sum(1)


def _peak_and_fall(xp: Any, powers: Array) -> Array:
    """(frame, 2): the strongest beam's power, and how far it is under the window's highest, in dB."""
    peak = xp.amax(powers, 2)
    return xp.stack([peak[:, 0], xp.amax(peak, 1) - peak[:, 0]], 1)


def _skyline(xp: Any, weights: Mapping[str, Array], tracks: Tracks, ahead: int) -> list[Array]:
    """Each (frame, STRIPS): the tallest box in each strip of the image, next frame, half way and at the horizon."""
    height = (tracks.exists * (tracks.bottom - tracks.top))[:, :, None]
    inside = [overlap(xp, tracks, weights["strips"], step) > 0 for step in (1, (ahead + 1) / 2, ahead)]
    return [xp.sqrt(xp.amax(height * strips, 1)) for strips in inside]
