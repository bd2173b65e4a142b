"""The simple methods that a learned predictor must beat. They tune themselves on all the frames they are given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from beamtwin.learning.features import Array, coordinates, fit_coordinates
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.base import ArrayModel, BlindModel, Setup, Weights
from beamtwin.learning.targets import Examples, bump, calibrated, calibration
from beamtwin.sim.data.dataset import Dataset

NEIGHBOURS = 48
SIDE_WEIGHTS = (0.1, 0.03, 0.3, 0.0, 1.0)
"""Candidates for the weight of the other coordinates beside the first, or of the probes' level beside their shape.
Ties go to the earlier one, here and below."""
COUNTS = (5, 3, 8, 1, 12, 20, 32, 48)
BANDWIDTHS = (0.03, 0.015, 0.06, 0.008, 0.12, 0.004, 0.25, 0.002, 0.5)
"""In standard deviations of the first coordinate."""
TUNING_FOLDS = 10


class Majority(BlindModel):
    """Beams in order of how often they were best."""

    name = "majority"

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        examples = Examples.read(self, train, val, setup)
        fold, scored = examples.folds(TUNING_FOLDS), examples.sample()
        counts = np.zeros((TUNING_FOLDS, train.num_beams))
        np.add.at(counts, (fold, examples.beam), 1)
        total = counts.sum(axis=0) + 1 / train.num_beams
        held_out = calibration(np.log(total - counts[fold[scored]]), examples.beam[scored], examples.pass_id[scored])
        return {"log_count": np.log(total).astype(np.float32)} | held_out

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        return xp.zeros_like(inputs[:, :1]) + weights["log_count"]


@dataclass(frozen=True)
class LastBeam(ArrayModel):
    """`last-beam`: the beams in order of their power in the newest sweep that may be read."""

    input: Input
    name = "last-beam"
    baseline = True
    learns_from_val = True

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        examples = Examples.read(self, train, val, setup)
        scored = examples.sample()
        return calibrated(examples.inputs[scored], examples, scored, prior_frames=1)

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        return weights["inverse_temperature"] * inputs


@dataclass(frozen=True)
class Neighbours(ArrayModel):
    """`knn` counts the labels of the nearest frames; `power-kernel` averages their power vectors under a Gaussian."""

    name: str
    input: Input
    reads_powers: bool
    baseline = True
    learns_from_val = True

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        examples = Examples.read(self, train, val, setup)
        weights = {} if self.input.is_probes else fit_coordinates(self.input, examples.inputs)
        points, profiles = self._points(np, weights, examples.inputs), self._profiles(examples)
        fold, scored = examples.folds(TUNING_FOLDS), examples.sample()
        beam, best_score = examples.beam[scored], -1.0
        for side_weight in SIDE_WEIGHTS:
            side = 1 if self.input.is_probes else points.shape[1] - 1
            stretch = np.array([1] * (points.shape[1] - side) + [side_weight] * side, np.float32)
            squared, index = _held_out_neighbours(points * stretch, fold, scored)
            for reach in np.array(BANDWIDTHS if self.reads_powers else COUNTS, np.float32):
                blend = _blend(self._shares(np, squared, reach), index, profiles)
                # The mean reciprocal rank of the best beam: close to top-1, and less noisy.
                score = np.mean(1 / (blend >= blend[np.arange(len(beam)), beam, None]).sum(axis=1))
                if score > best_score:
                    best_score, logits = score, np.log(blend + 1e-6)
                    weights |= {"stretch": stretch, "reach": np.array([reach])}
        weights |= {"points": points * weights["stretch"], "profiles": profiles}
        return weights | calibrated(logits, examples, scored, prior_frames=1)

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        """By brute force, for export; `forward` gives the same from a k-d tree."""
        offsets = (self._points(xp, weights, inputs) * weights["stretch"])[:, None] - weights["points"]
        squared, index = xp.topk((offsets * offsets).sum(2), min(NEIGHBOURS, len(weights["points"])), largest=False)
        blend = (self._shares(xp, squared, weights["reach"])[:, :, None] * weights["profiles"][index]).sum(1)
        return weights["inverse_temperature"] * xp.log(blend + 1e-6)

    def forward(self, weights: Weights, num_beams: int, device: str) -> Callable[[np.ndarray], np.ndarray]:
        tree = KDTree(weights["points"])

        def logits(inputs: np.ndarray) -> np.ndarray:
            squared, index = _nearest(tree, self._points(np, weights, inputs) * weights["stretch"])
            blend = _blend(self._shares(np, squared, weights["reach"]), index, weights["profiles"])
            return weights["inverse_temperature"] * np.log(blend + 1e-6)

        return logits

    def count(self, weights: Weights) -> int:
        """The stored frames: their coordinates, and a power vector or a label each."""
        return weights["points"].size + (weights["profiles"].size if self.reads_powers else len(weights["points"]))

    def _points(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        """Probes are compared by their amplitudes above the weakest, scaled to the strongest, and by their level."""
        if not self.input.is_probes:
            return coordinates(xp, self.input, weights, inputs)
        strongest_db = xp.amax(inputs, 1)[:, None]
        amplitude = 10 ** ((inputs - strongest_db) / 20)
        weakest = xp.amin(amplitude, 1)[:, None]
        return xp.concat([(amplitude - weakest) / (1.001 - weakest), strongest_db / 10], 1)

    def _profiles(self, examples: Examples) -> np.ndarray:
        """What each frame votes for. A label's faint skirt ranks the beams that get no vote by distance."""
        beam, layout = examples.beam, examples.layout
        width = max(layout.span / 64, 0.5)
        skirt = 0.01 * bump(beam, layout, 4 * width)
        if not self.reads_powers:
            return bump(beam, layout, 0.1) + 0.05 * bump(beam, layout, 1.5 * width) + skirt
        return np.where(examples.has_power[:, None], examples.level, bump(beam, layout, width) + skirt)

    def _shares(self, xp: Any, squared: Array, reach: Array) -> Array:
        """Each neighbour's share of the vote, from squared distances in rising order."""
        if self.reads_powers:
            shares = xp.exp(xp.clip((squared[:, :1] - squared) / (2 * reach * reach), -40, 0))
        else:
            order = xp.cumsum(xp.ones_like(squared), 1)
            shares = (order <= reach) * (1 - 1e-3 * order)  # a tie goes to the nearer frame
        return shares / shares.sum(1)[:, None]


def _held_out_neighbours(points: np.ndarray, fold: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each scored frame's neighbours in the other folds. A lone frame is its own."""
    count = min(NEIGHBOURS, max(len(points) - np.bincount(fold).max(), 1))
    squared, index = np.zeros((len(scored), count), np.float32), np.zeros((len(scored), count), int)
    for left_out in np.unique(fold[scored]) if len(points) > 1 else ():
        asking, others = fold[scored] == left_out, np.flatnonzero(fold != left_out)
        distances, found = _nearest(KDTree(points[others], balanced_tree=False), points[scored[asking]])
        squared[asking], index[asking] = distances[:, :count], others[found[:, :count]]
    return squared, index


def _nearest(tree: KDTree, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distance, index = tree.query(points, min(NEIGHBOURS, tree.n))
    return np.square(distance, dtype=np.float32).reshape(len(points), -1), np.reshape(index, (len(points), -1))


def _blend(shares: np.ndarray, index: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    starts = np.arange(len(index) + 1) * index.shape[1]
    return csr_array((shares.ravel(), index.ravel(), starts), (len(index), len(profiles))) @ profiles
