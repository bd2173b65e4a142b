"""`blocknet`: a few small networks that each give the hazard of blockage at every step ahead."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.learning.features import Array
from beamtwin.learning.predictors.blockage.base import (
    BlockageModel,
    Examples,
    class_logits,
    fit_calibration,
)
from beamtwin.learning.predictors.blockage.baselines import fit_column
from beamtwin.learning.predictors.blockage.layers import SECTORS, Features, hazards, initial_weights
from beamtwin.learning.predictors.blockage.ripple import fit_noise, outline, ripple
from beamtwin.learning.predictors.blockage.tracks import Tracks
from beamtwin.learning.predictors.weights import Setup, Weights, as_float32
from beamtwin.sim.data.dataset import Dataset

MEMBERS = 5
"""Each learns from all but a fifth of the passes. What it says of that fifth calibrates them all."""
MOST_NOISE_FRAMES = 10_000


@dataclass(frozen=True)
class BlockNet(BlockageModel):
    name = "blocknet"
    keeps_noise: bool = False
    """Whether fine-tuning keeps the noise that its start measured, as it should if that was this link's."""

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        tracks = self.tracks(xp, weights, inputs) if self.input.reads("boxes") else None
        features = features_of(xp, weights, self.by_input(xp, weights, inputs), tracks)
        mean = xp.stack([hazards(xp, _member(weights, number), features) for number in range(MEMBERS)]).mean(0)
        odds, log_when = odds_and_timing(xp, mean[:, : self.task.ahead])
        return class_logits(xp, weights["calibration"][0] * odds + weights["calibration"][1], log_when)

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        from beamtwin.learning.predictors.blockage.training import train_member

        examples, shared = self.examples(train, val), as_float32(self.scaling(train))
        parts = self.by_input(np, shared, examples.inputs)
        tracks = self.tracks(np, shared, examples.inputs) if self.input.reads("boxes") else None
        shared |= as_float32(self._site_constants(examples, parts, tracks, self.sees_user(shared, examples.inputs)))
        if setup.start:
            shared = self._continued(shared, setup.start)

        def features(xp: Any, frames: np.ndarray) -> Features:
            own = Tracks(*map(xp.asarray, tracks.of(frames))) if tracks else None
            constants = {name: xp.asarray(values) for name, values in shared.items()}
            return features_of(xp, constants, {kind: xp.asarray(parts[kind][frames]) for kind in parts}, own)

        weights, held_odds = dict(shared), np.zeros(len(examples.target))
        fold = _folds(examples.pass_id, stream(setup.seed, "folds"))
        for number in range(MEMBERS):
            rng = stream(setup.seed, f"member {number}")
            start = as_float32(initial_weights(rng, features(np, np.arange(1)), self.steps))
            if setup.start:
                start = {name: setup.start[f"member{number}_{name}"] for name in start}
            learnt = np.flatnonzero(fold != number) if fold.any() else np.arange(len(fold))
            member = train_member(start, shared, features, examples.within, learnt, setup, rng)
            weights |= {f"member{number}_{name}": values for name, values in member.items()}
            held = np.flatnonzero(fold == number)
            for frames in np.array_split(held, len(held) // self.chunk + 1):
                found = hazards(np, shared | member, features(np, frames))
                held_odds[frames] = odds_and_timing(np, found[:, : self.task.ahead])[0]
        return weights | {"calibration": fit_calibration(held_odds, examples.target)}

    def _site_constants(
        self, examples: Examples, parts: Mapping[str, np.ndarray], tracks: Tracks | None, seen: np.ndarray
    ) -> Weights:
        """The quiet link's noise, and the link's column in the image. seen: the frames with the UE's box."""
        constants: dict[str, Any] = {"steps": np.arange(self.steps + 1)}
        if "powers" in parts:
            quiet = np.flatnonzero(examples.within.max(axis=1) == 0)
            frames = quiet if len(quiet) else np.arange(len(examples.within))
            powers = parts["powers"][frames[:: len(frames) // MOST_NOISE_FRAMES + 1]]
            constants |= fit_noise(powers, -(-powers.shape[2] // SECTORS) * SECTORS)
        if tracks is not None:
            asked = seen if seen.any() else ~seen
            constants["column"] = fit_column(tracks.of(asked), examples.within[asked, :1])["column"]
        return constants

    def _continued(self, shared: Weights, start: Weights) -> Weights:
        """Unless it is kept, the noise is this link's own. The other constants stay those that the networks know."""
        if any(start[name].shape != values.shape for name, values in shared.items()):
            raise InputError("The blocknet to fine-tune read another number of beams or values. Train a new one.")
        kept = [name for name in shared if self.keeps_noise or name.startswith(("centre", "spread", "column"))]
        return shared | {name: start[name] for name in kept}


def features_of(xp: Any, weights: Mapping[str, Array], parts: Mapping[str, Array], tracks: Tracks | None) -> Features:
    series = [values for kind, values in parts.items() if kind != "powers"]
    if "powers" not in parts:
        return Features(None, xp.concatenate(series, 2) if series else None, tracks)
    series.append(outline(xp, weights, parts["powers"]))
    return Features(ripple(xp, weights, parts["powers"]), xp.concatenate(series, 2), tracks)


def odds_and_timing(xp: Any, hazard: Array) -> tuple[Array, Array]:
    """The log odds of blockage at any of (frame, step) hazards, and the log probabilities of the step, given that."""
    hazard = xp.clip(hazard, -20, 8)
    log_clear = -xp.cumsum(xp.log1p(xp.exp(hazard)), 1)
    log_first = hazard + log_clear
    log_any = xp.log(xp.exp(log_first).sum(1))
    return log_any - log_clear[:, -1], log_first - log_any[:, None]


def _member(weights: Mapping[str, Array], number: int) -> dict[str, Array]:
    return {name.removeprefix(f"member{number}_"): values for name, values in weights.items()}


def _folds(pass_id: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(frame,): the member that does not learn from it."""
    passes, place = np.unique(pass_id, return_inverse=True)
    return (rng.permutation(len(passes)) % MEMBERS)[place]
