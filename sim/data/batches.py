"""Fields of many frames as plain arrays, for the adapters and the exports."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.threads import thread_map
from beamtwin.sim.data.lidar.scan import read_scan

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

LAZY_FIELDS = ("image", "instance_mask", "depth", "channel", "mimo_channel", "lidar", "radar")
"""Fields that are read or computed for each frame, and never held for all."""


def read_field(data: "Dataset", name: str) -> np.ndarray:
    """A column or one of `LAZY_FIELDS`, for all frames of `data`."""
    if name in ("channel", "mimo_channel"):
        return getattr(data, name)()
    if name in LAZY_FIELDS:
        read = partial(_padded_points, data) if name == "lidar" else getattr(data, name)
        pictures = thread_map(read, range(len(data)))
        if len({picture.shape for picture in pictures}) > 1:
            what = {"radar": "radar frames", "lidar": "LiDAR scans"}.get(name, "images")
            raise InputError(f"The {what} of {data.quoted} differ in size. Take one station or dataset, or scale them.")
        return np.stack(pictures)
    return data.column(name).astype(str) if name == "frame_name" else data.column(name)


def _padded_points(data: "Dataset", frame: int) -> np.ndarray:
    """A batch needs equally many points in each frame."""
    return read_scan(data, frame).padded


def read_batch(data: "Dataset", names: Sequence[str], frames: np.ndarray) -> dict[str, np.ndarray]:
    """Fields of some frames, in types that learning libraries take. Time stays in double precision."""
    part = data.subset(frames) if not set(names).isdisjoint(LAZY_FIELDS) else data
    narrow = {"float64": np.float32, "complex128": np.complex64, "uint16": np.int32, "uint64": np.int64}
    batch = {}
    for name in names:
        values = read_field(part, name) if name in LAZY_FIELDS else data.column(name)[frames]
        batch[name] = (
            values if name == "time" else values.astype(narrow.get(values.dtype.name, values.dtype), copy=False)
        )
    return batch
