"""Which frames share a picture: all users of a simulated station are in the one that its camera takes at a moment."""

from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.groups import first_alike

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset


def first_with_picture(data: "Dataset") -> np.ndarray:
    """int (frame,): the first frame that has the same image and objects as this one, which may be itself."""
    first = np.arange(len(data))
    for frames, member in data.members():
        if member.source.about.seed is not None:
            camera = member.station_id if member.view.camera is None else np.zeros(len(member), int)
            picture = member.moment * (camera.max(initial=0) + 1) + camera
            first[frames] = frames[first_alike(picture)]
    return first


def shared_scans(data: "Dataset", recorded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A frame for each distinct scan, and each frame's scan or -1. recorded: bool (frame,), whether it has one.

    Frames share a LiDAR's or a radar's scan as they share a picture.
    """
    scan_of_frame = np.full(len(data), -1)
    frames, scan_of_frame[recorded] = np.unique(first_with_picture(data)[recorded], return_inverse=True)
    return frames, scan_of_frame
