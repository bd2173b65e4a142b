"""From one draw of the shots to a predictor: calibrate, simulate, weigh the twin, train, and fine-tune."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.ablation import ALL_PARTS, Parts
from beamtwin.analysis.twin.evidence import Evidence
from beamtwin.analysis.twin.fitting import Twin, fit_twin
from beamtwin.analysis.twin.given_twin import GivenTwin
from beamtwin.analysis.twin.learners import Learner
from beamtwin.analysis.twin.pictures import PICTURE_MODELS, detected
from beamtwin.analysis.twin.training_frames import Lessons, fine_tuning_frames, lessons_of, twin_lessons, with_targets
from beamtwin.analysis.twin.trust import FEWEST_SHOTS, FULL_TRUST, MOST_SHOTS, Trust, weigh
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.training import fit
from beamtwin.sim.data.dataset import Dataset

LESSON_EFFORT, GIVEN_TWIN_EFFORT = 0.33, 0.6
"""Of beamnet. Lessons are smooth and free of noise, so it learns them in fewer steps than a scenario's frames."""
FINE_TUNING_RATE = 0.1
"""Of a recipe's learning rate. beamnet lowers its own, and counts steps."""
FINE_TUNING_SHOTS, FINE_TUNING_EFFORTS = (30, 100), (0.25, 0.6)
"""beamnet's effort rises between these numbers of shots. A few leave it little to learn."""


class _Taught(NamedTuple):
    """A predictor before its fine-tuning."""

    predictor: Predictor
    frames: Dataset
    trust: float
    """The twin's share in the frames' targets."""


class Teacher:
    """Trains the predictors of one draw. The ablation repeats most steps unchanged, so each step's result is kept."""

    def __init__(self, learner: Learner, evidence: Evidence, seed: int) -> None:
        self.learner, self.evidence, self.seed = learner, evidence, seed
        self.rival = cache(self._train_rival)
        self._twin = cache(self._fit_twin)
        self._taught = cache(self._teach)
        self._held_out = cache(self._hold_out)

    def through_twin(self, parts: Parts = ALL_PARTS) -> Predictor:
        learner, shots = self.learner, self.evidence.shots
        taught = self._taught(replace(parts, trust=True, fine_tuning=True))
        if not parts.trust and taught.trust < 1:
            taught = self._taught(parts)
        predictor = self._fine_tuned(taught) if len(shots) and parts.fine_tuning else taught.predictor
        seen = np.concatenate([predictor.seen, self.evidence.frames.moment_id, learner.knowledge.moment_ids])
        record = {"data": taught.frames.name, "supervision": learner.supervision, "shots": len(shots)}
        return replace(predictor, seen=np.unique(seen), training=predictor.training | record | {"trust": taught.trust})

    def _train_rival(self, name: str) -> Predictor:
        return self.learner.rival(name, self.evidence.shots, self.seed)

    def _fit_twin(self, parts: Parts) -> Twin:
        return fit_twin(self.evidence, self.learner.knowledge, parts)

    def _teach(self, parts: Parts) -> _Taught:
        learner = self.learner
        if learner.given is not None:
            return self._teach_given(learner.given)
        twin = self._twin(Parts(parts.heading_and_focal_length, parts.offsets, parts.responses))
        lessons = twin_lessons(twin, learner.model.input.kind, self.seed, parts, learner.detector)
        return self._teach_blend(lessons, self._trust(lessons) if parts.trust else FULL_TRUST)

    def _teach_given(self, given: GivenTwin) -> _Taught:
        """A given twin speaks through the predictor that is trained in it."""
        is_filmed = self.learner.model.input.kind in PICTURE_MODELS
        frames = given.training_frames(self.seed, self.evidence.frames.num_beams, is_filmed)
        frames = detected(frames, self.learner.detector)
        as_given = _Taught(self._train(frames, GIVEN_TWIN_EFFORT), frames, trust=1.0)
        if len(self.evidence.shots) < FEWEST_SHOTS:
            return as_given
        lessons = lessons_of(as_given.predictor, self.evidence)
        trust = self._trust(lessons)
        if trust == FULL_TRUST:
            return as_given
        taught = self._teach_blend(lessons, trust)
        seen = np.union1d(taught.predictor.seen, as_given.predictor.seen)
        return taught._replace(predictor=replace(taught.predictor, seen=seen))

    def _teach_blend(self, lessons: Lessons, trust: Trust) -> _Taught:
        chance = lessons.chance
        if trust != FULL_TRUST:
            # A blend may have several peaks, between which beamnet would put the UE. So it teaches only the highest.
            chance = np.eye(chance.shape[1])[trust.blend(chance, self.rival, lessons.frames).argmax(axis=1)]
        frames = with_targets(lessons.frames, chance, self.seed, draw_labels=self.learner.model.reads_powers)
        return _Taught(self._train(frames, LESSON_EFFORT), frames, trust.twin)

    def _train(self, frames: Dataset, beamnet_effort: float) -> Predictor:
        model = self.learner.model
        effort = beamnet_effort if model.reads_powers else 1.0
        return fit(model, frames, seed=self.seed, device=self.learner.device, effort=effort)

    def _fine_tuned(self, taught: _Taught) -> Predictor:
        model, seed, device = self.learner.model, self.seed, self.learner.device
        mixed = fine_tuning_frames(taught.frames, self.evidence.shots, model.input.kind, seed)
        effort, rate = 1.0, FINE_TUNING_RATE
        if model.reads_powers:
            effort, rate = float(np.interp(len(self.evidence.shots), FINE_TUNING_SHOTS, FINE_TUNING_EFFORTS)), 1.0
        return fit(model, mixed, seed=seed, device=device, start_from=taught.predictor, effort=effort, rate_scale=rate)

    def _trust(self, lessons: Lessons) -> Trust:
        if len(lessons.shots) < FEWEST_SHOTS:
            return FULL_TRUST
        learner, weighed = self.learner, slice(None, None, len(lessons.shots) // (MOST_SHOTS + 1) + 1)
        shots, twin_chance = tuple(lessons.shots[weighed]), lessons.shot_chance[weighed]
        beam = self.evidence.frames.beam[list(shots)]
        beams_are_known = learner.given is not None or learner.knowledge.knows_beams
        held_out = {name: self._held_out(name, shots) for name in learner.baselines if name != "majority"}
        # The network is by far the slowest rival, so it is asked only if the simple ones have cast doubt on the twin.
        if held_out and weigh(twin_chance, held_out, beam, beams_are_known) == FULL_TRUST:
            return FULL_TRUST
        held_out[learner.model.name] = self._held_out(learner.model.name, shots)
        return weigh(twin_chance, held_out, beam, beams_are_known)

    def _hold_out(self, name: str, shots: tuple[int, ...]) -> np.ndarray:
        """shots: frames of the evidence."""
        return self.learner.held_out(name, self.evidence.frames.subset(list(shots)), self.seed)
