"""What a transfer study trains, and the twin's rivals, which learn from the shots alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from beamtwin.analysis.twin.given_twin import GivenTwin
from beamtwin.analysis.twin.knowledge import Knowledge
from beamtwin.analysis.twin.trust import shot_folds
from beamtwin.learning.catalogue import BASELINES
from beamtwin.learning.detect.catalogue import Detector
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.training import fit
from beamtwin.sim.data.dataset import Dataset

FEW_SHOTS_EFFORT = 8.0
"""Recipes count epochs, and an epoch of few shots is one step. On them a network trains for this much longer."""
FRAMES_PER_STEP = 128
HELD_OUT_EFFORT = 0.5
"""Of the networks that are trained only to be weighed against the twin."""
PICTURE_BASELINES = {"mask": ("majority", "nearest"), "image": ("majority",)}
"""The other baselines read boxes or positions."""


@dataclass(frozen=True)
class Learner:
    """All that stays the same from one draw of the shots to the next."""

    model: Model
    knowledge: Knowledge
    given: GivenTwin | None
    supervision: str
    device: str
    detector: Detector | None = None
    """The one that found the data's masks. The twin's frames go through it too."""

    @property
    def baselines(self) -> tuple[str, ...]:
        return PICTURE_BASELINES.get(self.model.input.kind, BASELINES)

    def rival(self, name: str, shots: Dataset, seed: int, effort: float = 1.0) -> Predictor:
        """One of the baselines, or the model, trained on the shots alone."""
        options: dict[str, Any] = {"seed": seed, "supervision": self.supervision, "device": self.device}
        if name != self.model.name:
            return fit(name, shots, input=self.model.input.kind, **options)
        if self.model.counts_epochs:
            steps_per_epoch = len(shots) // FRAMES_PER_STEP + 1
            effort *= max(FEW_SHOTS_EFFORT / steps_per_epoch, 1.0)
        return fit(self.model, shots, effort=effort, **options)

    def held_out(self, name: str, shots: Dataset, seed: int) -> np.ndarray:
        """(shot, beam): a rival's chances for each shot, when it is trained without that shot's fold."""
        fold, chance = shot_folds(shots.pass_id), np.zeros((len(shots), shots.num_beams))
        for number in np.unique(fold):
            rival = self.rival(name, shots.subset(fold != number), seed, HELD_OUT_EFFORT)
            chance[fold == number] = rival.probabilities(shots.subset(fold == number))
        return chance
