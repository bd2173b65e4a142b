"""The blockage task: whether the line of sight will be blocked in any of the next frames, and in which first."""

from collections.abc import Mapping

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.learning.tasks.base import Classification
from beamtwin.learning.windows import shifted_frames
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.supplied import BLOCKAGE_UNKNOWN, SUPPLIED_FIELDS, asked_frames

ALARM_CHANCE = 0.5
"""A prediction is an alarm if it gives blockage more than this chance."""


class Blockage(Classification):
    """Class 0 is "clear throughout", and class k is "first blocked k frames from now"."""

    spans_horizon = True
    ahead = 5
    window = 8
    forbidden_inputs = tuple(SUPPLIED_FIELDS)

    @property
    def num_classes(self) -> int:  # type: ignore[override]
        return self.ahead + 1

    def target(self, data: Dataset) -> np.ndarray:
        """Of a task download, only the windows that it supplies for this horizon have one."""
        return np.where(asked_frames(data, self.ahead), first_blocked(blocked_within(data, self.ahead)), -1)

    def scores(self, predicted: np.ndarray, target: np.ndarray, data: Dataset) -> Mapping[str, np.ndarray]:
        alarm, comes = chance_of(predicted) > ALARM_CHANCE, target > 0
        warning_frames, warning_s = _warning(alarm, target, data)
        scores = {
            "accuracy": 100.0 * (alarm == comes),
            "hit_share": np.where(alarm | comes, alarm & comes, np.nan),
            "false_alarms": np.where(comes, np.nan, 100.0 * alarm),
            "warning_frames": warning_frames,
            "warning_s": warning_s,
            "timing_error_frames": np.where(comes, np.abs(frames_until(predicted) - target), np.nan),
        }
        if np.isnan(data.time).all():
            del scores["warning_s"]
        return scores

    def reported(self, score: str, means: np.ndarray) -> tuple[str, np.ndarray]:
        """With J = TP / (TP + FP + FN), the mean of `hit_share`, F1 is 2J / (1 + J)."""
        if score != "hit_share":
            return score, means
        share = np.clip(means, 0, 1)
        return "f1", 2 * share / (1 + share)

    def bounds(self, score: str) -> tuple[float, float]:
        if score in ("hit_share", "f1"):
            return 0, 1
        if score.endswith("_frames"):
            return 0, self.ahead
        return (0, np.inf) if score == "warning_s" else (0, 100)

    def columns(self, predicted: np.ndarray, data: Dataset) -> dict[str, np.ndarray]:
        target = self.targets(data)
        return {"target": np.minimum(target, 1), "target_in_frames": target} | self.answers(predicted)

    def answers(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """Whether there is an alarm, the chance of blockage, and when it starts if it comes. NaN gives -1."""
        chance = chance_of(predicted)
        return {
            "predicted": np.where(np.isnan(chance), -1, chance > ALARM_CHANCE),
            "probability": chance,
            "predicted_in_frames": np.where(np.isnan(chance), -1, frames_until(predicted)),
        }


BLOCKAGE = Blockage()


def blocked_within(data: Dataset, ahead: int) -> np.ndarray:
    """int8 (frame, step): whether any of the next 1, 2, ... frames is blocked.

    It is -1 from the first frame that is unknown, or that is past the end of the pass or in another part of the split.
    """
    blocked, following = blocked_now(data), shifted_frames(data, 1)
    within = np.empty((len(data), ahead), np.int8)
    frame, so_far = np.arange(len(data)), np.zeros(len(data), np.int8)
    for step in range(ahead):
        frame = following[frame]
        unknown = (so_far < 0) | (frame < 0) | (blocked[frame] < 0)
        within[:, step] = so_far = np.where(unknown, -1, np.maximum(so_far, blocked[frame]))
    return within


def blocked_now(data: Dataset) -> np.ndarray:
    """int8 (frame,): 1 for blocked, 0 for clear, and -1 where that is unknown or the station has no radio."""
    blocked = (~data.line_of_sight).astype(np.int8)
    for frames, member in data.members():
        if not member.knows_line_of_sight:
            raise InputError(
                f"{member.quoted} does not say which frames are blocked, so it has no blockage to predict. Use a "
                "simulation, or a download with blockage labels such as DeepSense's scenarios 17 to 22."
            )
        if beams := member.source.about.station_beams:
            blocked[frames[np.array(beams)[member.station_id] == 0]] = -1
    if data.has_column(BLOCKAGE_UNKNOWN):
        blocked[data.column(BLOCKAGE_UNKNOWN)] = -1
    return blocked


def first_blocked(within: np.ndarray) -> np.ndarray:
    """The task's classes from `blocked_within`, or -1 unless every step is known."""
    return np.where(within[:, -1] > 0, within.argmax(axis=1) + 1, within[:, -1])


def chance_of(predicted: np.ndarray) -> np.ndarray:
    """(frame,): the chance of blockage, from the probabilities of the task's classes."""
    return 1 - predicted[:, 0]


def frames_until(predicted: np.ndarray) -> np.ndarray:
    """(frame,): the median number of frames until blockage, given that it comes."""
    so_far = np.cumsum(predicted[:, 1:], axis=1)
    return 1 + (so_far < so_far[:, -1:] / 2).sum(axis=1)


def _warning(alarm: np.ndarray, target: np.ndarray, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """For how many frames and seconds the alarm has been on without a break when a blockage starts; 0 for a miss.

    Each blockage counts once, at the last clear frame before it. Other frames get NaN. Only alarms within the horizon
    count, since an earlier one is false.
    """
    previous, clear = shifted_frames(data, -1), blocked_now(data) < 1
    last_clear = np.flatnonzero((target == 1) & clear)
    warned, frame, is_on = np.zeros(len(last_clear)), last_clear, np.ones(len(last_clear), bool)
    for step in range(1, target.max(initial=0) + 1):
        is_on &= (frame >= 0) & alarm[frame] & clear[frame] & (target[frame] == step)
        warned += is_on
        frame = previous[frame]
    frames = np.full(len(data), np.nan)
    frames[last_clear] = warned
    periods_s = (data.time - data.time[previous])[previous >= 0]
    periods_s = periods_s[np.isfinite(periods_s)]
    return frames, frames * (np.median(periods_s) if len(periods_s) else np.nan)
