"""The trials of a transfer study: each draws its shots, trains every method on them, and ranks the test frames."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamtwin.analysis.scoring import scored_frames, unrecorded_frames
from beamtwin.analysis.twin.ablation import ABLATIONS
from beamtwin.analysis.twin.evidence import MIN_FRAMES, Evidence, draw_shots, shot_pool, training_part
from beamtwin.analysis.twin.given_twin import read_for_twin, record_of
from beamtwin.analysis.twin.learners import Learner
from beamtwin.analysis.twin.teaching import Teacher
from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.scores import rank
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.scenario_files import file_hashes
from beamtwin.scenes.settings.calibration import as_frame_ids
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import Split
from beamtwin.sim.data.summary import content_hash

TWIN = "twin"

Outcome = dict[str, dict[str, Any]]
"""By method: "ranked", (frame, 5), and "parameters". The twin has its "trust", if it is to be saved its "model", and
for the ablation "without": what it ranks with each of `ABLATIONS` left out."""


@dataclass(frozen=True)
class Fold:
    """Frame numbers of the data."""

    number: int
    training: np.ndarray
    pool: np.ndarray
    """The training frames that shots are drawn from."""
    twin_shots: np.ndarray
    """The shots of a given twin. They are added to every draw."""
    test: np.ndarray
    left_out: int
    """How many test frames a given twin was fitted to. They are not in `test`."""
    unrecorded: int
    """How many lack the sensor's record. Nor are they."""

    def draw(self, count: int, seed: int, consecutive: bool) -> np.ndarray:
        """`count` shots, those of a given twin among them."""
        drawn = draw_shots(self.pool, count - len(self.twin_shots), seed, self.number, consecutive)
        return np.union1d(self.twin_shots, drawn)


def make_folds(data: Dataset, splits: list[Split], model: Model, given: Scenario | None) -> list[Fold]:
    """given: a twin that is used as it is."""
    in_twin = read_for_twin(data, given)
    twin_shots = np.flatnonzero(np.isin(data.frame_id, as_frame_ids(record_of(given).shot_ids)))
    scored, unrecorded = scored_frames(model, data), unrecorded_frames(model, data)
    folds, fewest_usable = [], len(data)
    for number, split in enumerate(splits):
        training, test = training_part(data, split), split.test[~in_twin[split.test]]
        usable = shot_pool(data, training, (model.input.kind,))
        fewest_usable = min(fewest_usable, len(usable))
        left_out = int((scored & in_twin)[split.test].sum())
        pool = np.setdiff1d(usable, twin_shots)
        folds.append(
            Fold(number, training, pool, twin_shots, test[scored[test]], left_out, int(unrecorded[test].sum()))
        )
    if fewest_usable < MIN_FRAMES or not any((data.beam[fold.test] >= 0).any() for fold in folds):
        cause = "that the twin was not fitted to" if in_twin.any() else "to train and test on"
        raise InputError(
            f"{data.quoted} has too few frames with a label and a {model.input.kind} {cause}. Use another --input or "
            "--split; `beamtwin info` says what the data holds."
        )
    return folds


@dataclass(frozen=True)
class Trial:
    """One unit of work, which can be sent to a worker."""

    learner: Learner
    data: Dataset
    fold: Fold
    shots: np.ndarray
    seed: int
    with_ablation: bool
    keep_model: bool


def run_trial(trial: Trial) -> Outcome:
    learner, test = trial.learner, trial.data.subset(trial.fold.test)
    evidence = Evidence.read(trial.data, trial.fold.training, trial.shots, learner.supervision)
    teacher = Teacher(learner, evidence, trial.seed)
    trained = teacher.through_twin()
    twin = {"ranked": trained.ranked(test), "parameters": trained.parameters, "trust": trained.training["trust"]}
    if trial.keep_model:
        twin["model"] = {"weights": trained.weights, "seen": trained.seen, "training": trained.training}
    if trial.with_ablation:
        twin["without"] = {name: teacher.through_twin(parts).ranked(test) for name, parts in ABLATIONS.items()}
    outcome: Outcome = {TWIN: twin}
    for name in (*learner.baselines, learner.model.name):
        if len(evidence.shots):
            rival = teacher.rival(name)
            outcome[name] = {"ranked": rival.ranked(test), "parameters": rival.parameters}
        else:
            guess = rank(stream(trial.seed, "guess").random((len(test), test.num_beams)))
            outcome[name] = {"ranked": guess, "parameters": 0}
    return outcome


def fingerprint(trials: list[Trial]) -> list[str]:
    """Equal for studies that may share their finished trials."""
    learner, data = trials[0].learner, trials[0].data
    known = learner.knowledge
    arrays = [order.tables[0].table for order in known.beam_orders] + [np.array(float(known.has_codebook))]
    if known.testbed is not None and known.testbed.responses.site_changes is not None:
        arrays.append(known.testbed.responses.site_changes)
    if known.camera is not None:
        arrays += [np.array([known.camera.focal_widths, known.camera.log_focal_std]), np.array(known.camera.priors)]
    arrays.append(known.moment_ids)
    for trial in trials:
        arrays += [trial.fold.training, trial.shots, trial.fold.test]
    digest = hashlib.sha256(b"".join(values.round(6).tobytes() for values in arrays))
    if learner.given is not None:
        digest.update(f"{learner.given.scenario.to_toml()} {file_hashes(learner.given.scenario)}".encode())
    if learner.detector is not None:
        digest.update(learner.detector.identity.encode())
    return [content_hash(data), learner.model.identity(data.num_beams), digest.hexdigest()]
