"""The closed loop: a policy meets a recording frame by frame, and sees only what it probes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.learning.policies.base import Frame, Policy
from beamtwin.learning.policies.recording import Recording
from beamtwin.learning.scores import shortfall_db, true_or_measured
from beamtwin.sim.data.dataset import Dataset

TUNING_FRAMES = 600
"""`Training.loss_db` replays whole passes of about this many frames in all."""


class Tracked(NamedTuple):
    beam: np.ndarray
    """int (frame,): the beam that served."""
    probes: np.ndarray
    """int (frame,): how many were measured."""
    read: set[str]
    """The sensors' fields that the policy asked for, and EVIDENCE if it asked for that."""


def replay(policy: Policy, recording: Recording, probes: float, monitored: bool = False) -> Tracked:
    """Run a policy over every pass, on a mean of at most `probes` a frame.

    monitored: the serving beam is measured in every frame, as handover needs. That costs a probe unless the policy
        has probed it.
    """
    frame = Frame(recording, probes, reserve=int(monitored))
    beams, spent = [], []
    for rows in recording.passes:
        policy.reset()
        before_s = 0.0
        for row, time_s in enumerate(recording.time_s[rows].tolist(), rows.start):
            frame._advance(row, time_s, time_s - before_s)
            beam = policy.step(frame)
            if not isinstance(beam, int | np.integer) or not 0 <= beam < frame.num_beams:
                raise InputError(f"{policy.name}.step returned {beam!r}. Return a beam, 0 to {frame.num_beams - 1}.")
            if monitored and beam not in frame._probed:
                frame._charge(1)
            beams.append(beam)
            spent.append(frame._spent)
            before_s = time_s
    return Tracked(np.array(beams), np.array(spent), frame._read)


def loss_db(data: Dataset, beam: np.ndarray) -> np.ndarray:
    """(frame,): how far each beam is under the best, by the true powers where known. NaN for a frame with no label."""
    power = np.nan_to_num(true_or_measured(data))
    return np.where(data.beam >= 0, shortfall_db(power[np.arange(len(power)), beam], power.max(axis=1)), np.nan)


@dataclass(eq=False)
class Training:
    """The passes that a policy may learn from, with every beam's power."""

    recording: Recording
    """Its `readings` are (frame, beam) powers as probes read them, `evidence` is what the sensors' predictor says, and
    `passes` are the rows of each link in each pass."""
    held_out: np.ndarray
    """bool (frame,): the validation passes, which the sensors' predictor was calibrated on."""
    tuning_frames: int = TUNING_FRAMES

    @property
    def data(self) -> Dataset:
        return self.recording.data

    @property
    def evidence(self) -> np.ndarray:
        return self.recording.evidence

    def loss_db(self, policy: Policy, probes: float) -> float:
        """The mean loss of a policy on a sample of these passes, for choosing among its settings."""
        sample = self.sample
        return float(np.nanmean(loss_db(sample.data, replay(policy, sample, probes).beam)))

    @cached_property
    def sample(self) -> Recording:
        """Evenly spaced passes."""
        whole = self.recording
        labelled = [rows for rows in whole.passes if (whole.data.beam[rows] >= 0).any()]
        count = max(round(len(whole.passes) * self.tuning_frames / len(whole)), 3)
        chosen = np.unique(np.linspace(0, len(labelled) - 1, count).round().astype(int))
        rows = np.concatenate([np.arange(labelled[n].start, labelled[n].stop)[:TUNING_FRAMES] for n in chosen])
        return Recording(whole.data.subset(rows), whole.evidence[rows])
