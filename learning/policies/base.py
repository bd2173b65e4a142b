"""What a beam-tracking policy is, and all that it may know."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from beamtwin.common.errors import InputError

if TYPE_CHECKING:
    from beamtwin.learning.policies.loop import Training
    from beamtwin.learning.policies.recording import Recording

ROUNDING = 1e-6
"""Added before a fractional budget is rounded down, so that ten frames of 0.1 make one probe."""
KEPT_SHARE = 0.75
"""An overdraft must leave the frames that remain this share of their budget, so that the last ones don't starve."""
EVIDENCE = "frame.evidence"
"""Among the fields that a policy read, it stands for the inputs of the sensors' predictor."""


class Policy:
    """Chooses the beams to probe in each frame, and the beam that serves. Subclass it and write `step`."""

    name = "Policy"
    """What its rows are called; by default, as its class."""
    uses_sensors = False
    """Whether it is meant for data with sensors. A policy that reads one counts as using them, whatever this says."""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def fit(self, training: "Training") -> None:
        """Learn from the training passes, once for all budgets."""

    def tune(self, training: "Training", probes: float) -> None:
        """Prepare for a budget of this many probes a frame. Called after `fit`, before each budget's test."""

    def reset(self) -> None:
        """A new pass begins."""

    def step(self, frame: "Frame") -> int:
        """Probe beams with `frame.probe`, and return the beam that serves. It need not have been probed."""
        raise InputError(f"The policy {self.name} has no `step`. Write step(self, frame), which returns a beam.")


class Frame:
    """The present frame of one link, and the account of its probes. It is valid during `step` alone.

    reserve: probes of each frame's budget that the policy can't spend, since the loop may need them.
    """

    def __init__(self, recording: "Recording", budget: float, reserve: int = 0) -> None:
        self.num_beams = recording.num_beams
        self.budget = budget
        """The mean number of probes a frame that may be spent."""
        self.credit = 0.0
        """The budget so far, this frame's included, less the probes so far. It carries over from pass to pass, and
        may be overdrawn by one sweep."""
        self.time_s = 0.0
        """Since the pass began."""
        self.elapsed_s = 0.0
        """Since the frame before; 0 in a pass's first."""
        self._recording, self._reserve, self._row = recording, reserve, -1
        self._unspent = int(budget * len(recording) + ROUNDING)
        self._probed: list[int] = []
        self._spent = self._allowed = 0
        self._read: set[str] = set()

    @property
    def allowance(self) -> int:
        """The most beams that may still be probed in this frame. It may be 0."""
        return max(self._allowed - self._spent, 0)

    @property
    def evidence(self) -> np.ndarray | None:
        """(beam,): the chance that each beam is the best, by the sensors alone. None where they saw nothing."""
        recording = self._recording
        self._read.add(EVIDENCE)
        return recording.evidence[self._row].copy() if recording.has_evidence[self._row] else None

    def sensed(self, field: str) -> np.ndarray:
        """This frame's value of a sensor's field, as an input names it. "box" and "position" are NaN where absent."""
        self._read.add(field)
        return self._recording.sensed(field, self._row)

    def probe(self, beams: ArrayLike) -> np.ndarray:
        """Measure one beam or several, and return their linear powers. It may be called again in the same frame."""
        chosen = np.asarray(beams)
        listed = chosen.ravel().tolist()
        if not listed:
            return np.empty(0)
        if chosen.dtype.kind not in "iu" or min(listed) < 0 or max(listed) >= self.num_beams:
            raise InputError(f"A policy probed {listed}. Beams are whole numbers from 0 to {self.num_beams - 1}.")
        self._check_allowed(len(listed))
        self._charge(len(listed))
        self._probed += listed
        return self._recording.readings[self._row][chosen]

    def search(self) -> int | None:
        """The beam that a hierarchical search with wide beams finds, at the cost of its trials.

        None where no wide beam can be formed, as on measured data, and where the allowance ran out during the search.
        """
        found = self._recording.wide_beam_search
        if found is None:
            return None
        trials, allowance = int(found.trials[self._row]), self.allowance
        self._charge(min(trials, allowance))
        return int(found.beam[self._row]) if trials <= allowance else None

    # The loop's side.

    def _advance(self, row: int, time_s: float, elapsed_s: float) -> None:
        self._row, self.time_s, self.elapsed_s = row, time_s, elapsed_s
        self._probed, self._spent = [], 0
        self.credit += self.budget
        later_frames = len(self._recording) - row - 1
        reserved = self._reserve + int(max(self._reserve, KEPT_SHARE * self.budget) * later_frames)
        self._allowed = min(int(self.credit + self.num_beams + ROUNDING), self._unspent - reserved)

    def _charge(self, probes: int) -> None:
        self.credit -= probes
        self._unspent -= probes
        self._spent += probes

    def _check_allowed(self, probes: int) -> None:
        if probes > self.allowance:
            raise InputError(
                f"A policy asked for {probes} probes, but its budget of {self.budget:g} a frame allows "
                f"{self.allowance} more. Probe no more than `frame.allowance`, or raise --probes."
            )
