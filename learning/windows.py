"""The past of each frame. It never reaches into another link, another pass or another part of the split."""

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_passes

HISTORY_FRAMES = 8
MAX_AGE_S = 2.0
"""How much older than the newest allowed moment a frame may be, and still count as recent."""

_PART = "split part"


def with_parts(data: Dataset, part: np.ndarray) -> Dataset:
    """`data` with each frame's part of the split marked, as a whole number from 0."""
    return data.replace(**{_PART: part})


def split_parts(data: Dataset) -> list[np.ndarray]:
    """The frames of each part that `with_parts` marked; without a mark, all are one part."""
    if not data.has_column(_PART):
        return [np.arange(len(data))]
    return _runs(np.argsort(data.column(_PART), kind="stable"), data.column(_PART))


def last_frames(data: Dataset, usable: np.ndarray, count: int) -> np.ndarray:
    """int (frame, count): each usable frame and the usable ones before it, newest first.

    Where there are too few, the oldest is repeated. Any other frame stands alone.
    """
    frames = np.repeat(np.arange(len(data))[:, None], count, axis=1)
    for sequence in _sequences(data, np.flatnonzero(usable)):
        frames[sequence] = sequence[np.maximum(np.arange(len(sequence))[:, None] - np.arange(count), 0)]
    return frames


def shifted_frames(data: Dataset, offset: int) -> np.ndarray:
    """int (frame,): the frame of the same link and pass that is `offset` frames later, or earlier if that is negative.

    It is -1 where there is none, or where that frame is in another part of the split or not in this view.
    """
    if not offset or not len(data):
        return np.arange(len(data))
    whole, shifted = Dataset(data.source), np.full(len(data), -1)
    recorded_step = np.empty(len(whole), int)
    for sequence in _sequences(whole, np.arange(len(whole))):
        recorded_step[sequence] = np.arange(len(sequence))
    for sequence in _sequences(data, np.arange(len(data))):
        step = np.cumsum(np.maximum(np.diff(recorded_step[data.rows[sequence]], prepend=0), 1))
        place = np.minimum(np.searchsorted(step, step + offset), len(step) - 1)
        shifted[sequence] = np.where(step[place] == step + offset, sequence[place], -1)
    return shifted


def timed_history(
    data: Dataset, values: np.ndarray, on_record: np.ndarray, ahead_s: float, live: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The newest finite `values` before each frame, with their ages, and whether any frame of that time is on record.

    Where there are too few, the oldest is repeated.
    """
    time = data.time
    if len(data) and not np.isfinite(time).any():
        raise InputError(f"{data.quoted} has no time stamps, which a history model needs. Use a model without history.")
    history = np.full((len(data), HISTORY_FRAMES, values.shape[1] + 1), np.nan, np.float32)
    recorded = np.zeros(len(data), bool)
    for frames in _sequences(data, np.flatnonzero(np.isfinite(time))):
        target = time[frames] + (ahead_s if live else 0.0)
        oldest, newest = _recent(time[frames], on_record[frames], target - ahead_s)
        recorded[frames] = newest >= oldest
        usable = np.isfinite(values[frames]).all(axis=1)
        oldest, newest = _recent(time[frames], usable, target - ahead_s)
        ready = newest >= oldest
        past = frames[usable][np.maximum(newest[ready, None] - np.arange(HISTORY_FRAMES), oldest[ready, None])]
        history[frames[ready]] = np.dstack([values[past], target[ready, None] - time[past]])
    return history, recorded


def _sequences(data: Dataset, frames: np.ndarray) -> list[np.ndarray]:
    """Some frames, parted by link, pass and part of the split, and each in order of time."""
    sequence = link_passes(data)
    if data.has_column(_PART):
        sequence = sequence * (data.column(_PART).max(initial=0) + 1) + data.column(_PART)
    return _runs(frames[np.lexsort((data.time[frames], sequence[frames]))], sequence)


def _runs(frames: np.ndarray, key: np.ndarray) -> list[np.ndarray]:
    return np.split(frames, np.flatnonzero(np.diff(key[frames])) + 1)


def _recent(time: np.ndarray, usable: np.ndarray, until: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame of a pass, the first and last of the usable frames in the MAX_AGE_S up to its time in `until`."""
    # The microsecond absorbs rounding; counting frames keeps out later ones that share a time stamp.
    newest = np.minimum(np.searchsorted(time[usable], until + 1e-6, "right"), np.cumsum(usable)) - 1
    return np.searchsorted(time[usable], until - MAX_AGE_S), newest
