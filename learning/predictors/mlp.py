"""The paper's fully connected networks, on boxes and on GPS positions."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from beamtwin.common.seeds import stream
from beamtwin.learning.array_adam import ArrayAdam
from beamtwin.learning.features import Array
from beamtwin.learning.inputs import BOX, POSITION, Input, named_input
from beamtwin.learning.predictors.arrays import last_axis_softmax, relu
from beamtwin.learning.predictors.base import ArrayModel, Model, Setup, Weights
from beamtwin.learning.predictors.weights import as_float32
from beamtwin.learning.recipe import Recipe, epochs_of
from beamtwin.sim.data.dataset import Dataset

WIDTH = 175


@dataclass(frozen=True)
class Mlp(ArrayModel):
    """ReLU layers trained on labels: batches of 128, 50 epochs, Adam from 0.01."""

    name: str
    input: Input
    hidden_layers: int = 2
    milestones: tuple[int, ...] = (15, 30)
    weight_decay: float = 0.0

    def for_frames(self, window: int, ahead: int) -> Model:
        return self.changed(input=named_input(self.input, ahead=ahead))

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        return dense_layers(xp, weights, self._scaled(weights, inputs), self.hidden_layers)[-1]

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        """Returns the weights of the epoch with the most validation frames right, or else of the last."""
        inputs, val_inputs = self.read(train), self.read(val)
        start = setup.start or self._initial(inputs, train.num_beams, setup.seed)
        values, recipe = self._scaled(start, inputs), Recipe(128, 1e-2, 50, self.milestones, self.weight_decay)
        trained = [name for name in start if name.startswith(("weight", "bias"))]
        optimiser = ArrayAdam(start, dict.fromkeys(trained, recipe.weight_decay))
        weights, best, best_score = optimiser.weights, start, -1
        for epoch, (rate, batches) in enumerate(epochs_of(recipe, setup, len(train))):
            for batch in batches:
                gradients = cross_entropy_gradients(weights, values[batch], train.beam[batch], self.hidden_layers)
                optimiser.step(gradients, rate)
            score = np.sum(self.logits(np, weights, val_inputs).argmax(axis=1) == val.beam) if len(val) else epoch
            if score > best_score:
                best, best_score = copy.deepcopy(weights), score
        return best

    def _scaled(self, weights: Mapping[str, Array], inputs: Array) -> Array:
        return (inputs - weights["centre"]) / weights["spread"] if self.input.kind == "position" else inputs

    def _initial(self, inputs: np.ndarray, num_beams: int, seed: int) -> Weights:
        """He's initialisation, each first-layer unit bending at a training input, so that none starts dead or linear.

        The paper names no initialisation. Boxes go in as they are; positions are standardised.
        """
        rng, weights = stream(seed, "weights"), {}
        if self.input.kind == "position":
            weights = {"centre": inputs.mean(axis=0), "spread": np.maximum(inputs.std(axis=0), 1.0)}
        weights |= he_weights(rng, [inputs.shape[1], *[WIDTH] * self.hidden_layers, num_beams])
        bends = self._scaled(weights, rng.choice(inputs, WIDTH))
        weights["bias0"] = -(bends * weights["weight0"].T).sum(axis=1)
        return as_float32(weights)


def dense_layers(xp: Any, weights: Mapping[str, Array], values: Array, hidden_layers: int) -> list[Array]:
    """The inputs of each layer, and lastly the outputs."""
    found = [values]
    for layer in range(hidden_layers + 1):
        sums = found[-1] @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        found.append(relu(xp, sums) if layer < hidden_layers else sums)
    return found


def cross_entropy_gradients(weights: Weights, values: np.ndarray, beam: np.ndarray, hidden_layers: int) -> Weights:
    """By backpropagation. Loading torch would take longer than the whole training."""
    *inputs, logits = dense_layers(np, weights, values, hidden_layers)
    d_sums = last_axis_softmax(np, logits)
    d_sums[np.arange(len(beam)), beam] -= 1
    d_sums /= len(beam)
    found = {}
    for layer in reversed(range(hidden_layers + 1)):
        found[f"weight{layer}"], found[f"bias{layer}"] = inputs[layer].T @ d_sums, d_sums.sum(axis=0)
        if layer:
            d_sums = d_sums @ weights[f"weight{layer}"].T * (inputs[layer] > 0)
    return found


def he_weights(rng: np.random.Generator, widths: Sequence[int]) -> Weights:
    """He's uniform initialisation. widths: of the input and of each layer."""
    weights = {}
    for layer, (before, after) in enumerate(pairwise(widths)):
        weights[f"weight{layer}"] = rng.uniform(-1, 1, (before, after)) * np.sqrt(6 / before)
        weights[f"bias{layer}"] = rng.uniform(-1, 1, after) / np.sqrt(before)
    return weights


MODELS = {
    model.name: model
    for model in (
        Mlp("bbox-mlp", BOX),
        # As in the authors' released code, which differs from the paper's text.
        Mlp("bbox-mlp3", BOX, hidden_layers=3, milestones=(15, 25, 40), weight_decay=1e-4),
        Mlp("position-mlp", POSITION),
    )
}
