"""How far the shots trust a twin, beside the methods that learn from the shots alone.

The predictor is taught the likeliest beam of a blend of all their chances. The shares are those whose blend has the
least Brier score on the shots, which is its squared distance from the labels. Unlike the likelihood, that score
rewards a high chance of the right beam and not wide tails, and no one shot can sway it far.

The rivals could learn the shots by heart, so each answers for shots that it was trained without. The twin has far fewer
free parameters, and answers for the shots that it was fitted to.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from beamtwin.learning.predictor import Predictor
from beamtwin.sim.data.dataset import Dataset

FOLDS = 3
FEWEST_SHOTS = 2
"""With fewer, none can be held out, and the twin is all there is."""
MOST_SHOTS = 1000
"""More would not change the shares."""
USUAL_SHARE = {True: 1.0, False: 0.5}
"""The twin's share before the shots speak, by whether its beams are known from a codebook or from priors."""
USUAL_SHARE_SHOTS = 0.5
"""The weight of the usual shares: about that of half a shot that one method has right and another has wrong."""
NEARLY_ALL = 0.7
"""A twin with this share gets all of it, since the rest would hardly change its likeliest beams."""
SUM_WEIGHT = 1e3
"""Of the equation that makes the shares sum to 1."""


@dataclass(frozen=True)
class Trust:
    """Shares that sum to 1."""

    twin: float
    rivals: Mapping[str, float]

    def blend(self, twin_chance: np.ndarray, rival: Callable[[str], Predictor], frames: Dataset) -> np.ndarray:
        """(frame, beam) chances for frames that all have the input. rival: gives one by its name."""
        chance = self.twin * twin_chance
        for name, share in self.rivals.items():
            if share > 0:
                chance = chance + share * rival(name).probabilities(frames)
        return chance


FULL_TRUST = Trust(1.0, {})


def shot_folds(pass_id: np.ndarray) -> np.ndarray:
    """(shot,): each one's fold. Neighbouring frames err alike, so a fold is whole passes, or else a run of frames."""
    passes, number = np.unique(pass_id, return_inverse=True)
    if len(passes) >= FOLDS:
        return number % FOLDS
    return np.arange(len(pass_id)) * FOLDS // len(pass_id)


def weigh(
    twin_chance: np.ndarray, held_out: Mapping[str, np.ndarray], beam: np.ndarray, beams_are_known: bool
) -> Trust:
    """From each method's (shot, beam) chances, and the shots' labels. held_out: by rival."""
    chances = np.stack([twin_chance, *held_out.values()])
    count, twin_share = len(chances), USUAL_SHARE[beams_are_known]
    usual = np.array([twin_share, *[(1 - twin_share) / len(held_out)] * len(held_out)])
    labels = np.eye(twin_chance.shape[1])[beam]
    pull = np.sqrt(USUAL_SHARE_SHOTS)
    design = np.vstack([chances.reshape(count, -1).T, pull * np.eye(count), np.full((1, count), SUM_WEIGHT)])
    shares, _ = nnls(design, np.concatenate([labels.ravel(), pull * usual, [SUM_WEIGHT]]))
    twin, *rivals = (shares / shares.sum()).tolist()
    return FULL_TRUST if twin >= NEARLY_ALL else Trust(twin, dict(zip(held_out, rivals, strict=True)))
