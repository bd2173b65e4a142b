"""A dataset's LiDAR points as plain arrays. The users of a moment share a scan, which is written once."""

from collections.abc import Callable

import numpy as np

from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.lidar.scan import read_scan
from beamtwin.sim.data.links import station_keys
from beamtwin.sim.data.pictures import shared_scans

BYTES_PER_POINT = 20

Rows = tuple[Callable[[int], np.ndarray], np.ndarray]
"""A function from a frame to its values, and the frames whose values are written end to end."""


def lidar_rows(data: Dataset) -> tuple[dict[str, Rows], dict[str, np.ndarray]]:
    """`lidar` and `lidar_tracks`; and `lidar_index`, which is each frame's scan or -1. Nothing without a scan."""
    if not data.has_column("lidar_recorded") or not (recorded := data.column("lidar_recorded")).any():
        return {}, {}
    frames, index = shared_scans(data, recorded)
    return {"lidar": (data.lidar, frames), "lidar_tracks": (data.lidar_tracks, frames)}, {"lidar_index": index}


def most_scan_bytes(data: Dataset) -> int:
    """Judged from the first scan of each station, at its fullest."""
    if not data.has_column("lidar_recorded"):
        return 0
    frames = np.flatnonzero(data.column("lidar_recorded"))
    _, firsts = np.unique(station_keys(data)[frames], return_index=True)
    return BYTES_PER_POINT * max((len(read_scan(data, frame).padded) for frame in frames[firsts]), default=0)
