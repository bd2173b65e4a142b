"""A network and two baselines that suit any task and any input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from beamtwin.common.seeds import stream
from beamtwin.learning.features import Array, standardised
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.base import ArrayModel, BlindModel
from beamtwin.learning.predictors.mlp import dense_layers, he_weights
from beamtwin.learning.predictors.weights import Setup, Weights, as_float32
from beamtwin.learning.recipe import Recipe
from beamtwin.learning.tasks.base import Regression, Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.dataset import Dataset

WIDTH = 128
HIDDEN_LAYERS = 2
BATCH = 64
LEAST_STEPS = 1500
COUNTS = (5, 3, 8, 1, 12, 20, 32)
"""Candidates for the number of neighbours. The first is taken when there are no validation frames."""
TUNING_FRAMES = 2000
RELEVANCE_BINS = 8


@dataclass(frozen=True)
class GenericMlp(ArrayModel):
    """`mlp`: ReLU layers on the standardised input, trained with the task's loss."""

    input: Input
    task: Task = BEAM
    name = "mlp"

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        outputs = dense_layers(xp, weights, _standardised(xp, weights, inputs), HIDDEN_LAYERS)[-1]
        return outputs * weights["output_spread"] + weights["output_centre"]

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        from beamtwin.learning.loop import repeatable, train_network

        self.check_holds(train, len(train))
        inputs, targets = self.read(train), self.task.targets(train)
        start = setup.start or self._initial(inputs, self.task.as_vectors(train), stream(setup.seed, "weights"))
        module = self.module(start, self.task.num_outputs(train))
        for name, values in module.named_parameters():
            values.requires_grad_(name.startswith(("weight", "bias")))
        epochs = int(np.clip(LEAST_STEPS * BATCH / len(train), 30, 300))
        recipe = Recipe(BATCH, 3e-3, epochs, (epochs * 6 // 10, epochs * 9 // 10))
        held_out = (self.read(val), self.task.targets(val)) if len(val) else (inputs[:0], targets[:0])
        with repeatable(setup.seed):
            return train_network(module, (inputs, targets), held_out, recipe, setup, self.task)

    def _initial(self, inputs: np.ndarray, vectors: np.ndarray, rng: np.random.Generator) -> Weights:
        """It starts near the blind guess, and its last layer works in standard deviations of the target."""
        weights = _scaling(inputs) | he_weights(rng, [inputs[0].size, *[WIDTH] * HIDDEN_LAYERS, vectors.shape[1]])
        weights[f"weight{HIDDEN_LAYERS}"] *= 0.1
        weights["output_centre"] = self.task.outputs_for(np, vectors.mean(axis=0))
        is_regression = isinstance(self.task, Regression)
        weights["output_spread"] = vectors.std(axis=0) if is_regression else np.ones(vectors.shape[1])
        return as_float32(weights)


@dataclass(frozen=True)
class Nearest(ArrayModel):
    """`nearest`: the mean target of the nearest training frames.

    The validation frames choose how many, and how much more the values that say most of the target count.
    """

    input: Input
    task: Task = BEAM
    name = "nearest"
    baseline = True

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        self.check_holds(train, len(train))
        inputs = self.read(train)
        fixed = _scaling(inputs) | {"vectors": self.task.as_vectors(train)}
        points = _standardised(np, fixed, inputs)
        relevance = _relevance(points, fixed["vectors"])
        counts = [min(count, len(train)) for count in COUNTS]
        best, best_score = (relevance, counts[0]), -np.inf
        if len(val):
            val = val.subset(slice(None, None, len(val) // TUNING_FRAMES + 1))
            asked = _standardised(np, fixed, self.read(val))
            for stretch in (relevance, relevance**3, np.ones_like(relevance)):
                index = _neighbours(KDTree(points * stretch), asked * stretch, max(counts))
                for count in counts:
                    score = self._score(fixed["vectors"][index[:, :count]].mean(axis=1), val)
                    if score > best_score:
                        best, best_score = (stretch, count), score
        stretch, count = best
        shares = np.full((count, 1), 1 / count, np.float32)
        return fixed | {"stretch": stretch, "points": points * stretch, "shares": shares}

    def _score(self, means: np.ndarray, val: Dataset) -> float:
        """The main score of these mean targets, turned so that higher is better."""
        predicted = self.task.predictions(self.task.outputs_for(np, means))
        score = float(np.nan_to_num(self.task.main_values(predicted, val)).mean())
        return score if self.task.higher_is_better else -score

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        """By brute force, for export; `forward` gives the same from a k-d tree."""
        offsets = (_standardised(xp, weights, inputs) * weights["stretch"])[:, None] - weights["points"]
        _, index = xp.topk((offsets * offsets).sum(2), len(weights["shares"]), largest=False)
        return self._blend(xp, weights, index)

    def forward(self, weights: Weights, num_beams: int, device: str) -> Callable[[np.ndarray], np.ndarray]:
        tree, count = KDTree(weights["points"]), len(weights["shares"])

        def outputs(inputs: np.ndarray) -> np.ndarray:
            points = _standardised(np, weights, inputs) * weights["stretch"]
            return self._blend(np, weights, _neighbours(tree, points, count))

        return outputs

    def _blend(self, xp: Any, weights: Mapping[str, Array], index: Array) -> Array:
        return self.task.outputs_for(xp, (weights["shares"] * weights["vectors"][index]).sum(1))


@dataclass(frozen=True)
class Constant(BlindModel):
    """`constant`: the mean target, or how often each class came."""

    task: Task = BEAM
    name = "constant"

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        vectors = np.concatenate([self.task.as_vectors(part) for part in (train, val) if len(part)])
        return {"outputs": self.task.outputs_for(np, vectors.mean(axis=0))}

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        return xp.zeros_like(inputs[:, :1]) + weights["outputs"]


def _scaling(inputs: np.ndarray) -> Weights:
    flat = inputs.reshape(len(inputs), -1)
    spread = flat.std(axis=0, dtype=float)
    spread[spread == 0] = 1
    return {"centre": flat.mean(axis=0, dtype=float).astype(np.float32), "spread": spread.astype(np.float32)}


def _standardised(xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
    flat = inputs.reshape(-1, len(weights["centre"]))
    return standardised(xp, flat, weights["centre"], weights["spread"])


def _relevance(points: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(value,): how much of the target's variance each input value explains alone, over the most that one does."""
    step = len(points) // TUNING_FRAMES + 1
    points, deviations = points[::step], vectors[::step] - vectors[::step].mean(axis=0)
    edges = np.quantile(points, np.arange(1, RELEVANCE_BINS) / RELEVANCE_BINS, axis=0)
    bins = (points[None] > edges[:, None]).sum(axis=0)
    explained = np.full(points.shape[1], 1e-12)
    for number in range(RELEVANCE_BINS):
        inside = (bins == number).astype(np.float32)
        explained += np.square(inside.T @ deviations).sum(axis=1) / np.maximum(inside.sum(axis=0), 1)
    return (explained / explained.max()).astype(np.float32)


def _neighbours(tree: KDTree, points: np.ndarray, count: int) -> np.ndarray:
    return np.reshape(tree.query(points, count)[1], (len(points), count))
