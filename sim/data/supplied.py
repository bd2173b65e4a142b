"""What a task download says beside its frames: its own split, and the windows that it asks about."""

import numpy as np

from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.schema import Field

PARTS = ("train", "val", "test")
MAX_HORIZON = 62

PART = "supplied_part"
"""A frame's place in `PARTS`, or -1."""
HORIZONS = "supplied_horizons"
"""Bit N is set if the frame is the newest of a window that is asked about the N frames after it."""
BLOCKAGE_UNKNOWN = "blockage_unknown"
"""Whether `line_of_sight` is false only because the download does not say."""
COPIED = "copied_frame_id"
"""Of a measurement that the download holds in two passes, the `frame_id` of its first copy; 0 for any other."""

SUPPLIED_FIELDS = {
    PART: Field("int8", absent=-1),
    HORIZONS: Field("int64"),
    BLOCKAGE_UNKNOWN: Field("bool"),
    COPIED: Field("uint64"),
}
"""A dataset has those of them that its download gave."""


def supplied_horizons(data: Dataset) -> list[int]:
    """The numbers of frames ahead for which the data's source has windows."""
    if not data.has_column(HORIZONS):
        return []
    bits = np.bitwise_or.reduce(Dataset(data.source).column(HORIZONS))
    return [ahead for ahead in range(1, MAX_HORIZON + 1) if bits >> ahead & 1]


def asked_frames(data: Dataset, ahead: int) -> np.ndarray:
    """bool (frame,): the newest frames of the supplied windows for this horizon; all frames, if there are none."""
    asked = np.ones(len(data), bool)
    for frames, member in data.members():
        if ahead in supplied_horizons(member):
            asked[frames] = member.column(HORIZONS) >> ahead & 1
    return asked
