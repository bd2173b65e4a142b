"""A dataset's radar samples as plain arrays. The users of a moment share a scan, which is written once."""

import zipfile
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.export.pieces import npz_array, npz_whole, pieces
from beamtwin.sim.data.links import station_keys
from beamtwin.sim.data.pictures import shared_scans


class RadarArray(NamedTuple):
    """Scans of one shape: complex64 (scan, antenna, sample, chirp)."""

    shape: tuple[int, ...]
    frames: np.ndarray
    """(scan,): a frame that has each."""
    scan_of_frame: np.ndarray
    """(frame,): each frame's scan, or -1."""

    @property
    def scan_bytes(self) -> int:
        return 8 * int(np.prod(self.shape[1:]))

    def scan(self, data: Dataset, frame: int) -> np.ndarray:
        samples = data.radar(frame)
        if samples.shape != self.shape[1:]:
            raise InputError(
                f"The radar of {data.describe_frame(frame)} has the shape {samples.shape}, unlike its station's first "
                "frame. Export to the deepsense format, which has a file for each."
            )
        return samples


def radar_arrays(data: Dataset) -> dict[str, RadarArray]:
    """`radar` or, where the stations' radars differ in shape, one such as `radar_4x256x128` for each shape."""
    if not data.has_column("radar_recorded"):
        return {}
    recorded = data.column("radar_recorded")
    radar = station_keys(data)
    of_shape: dict[tuple[int, int, int], np.ndarray] = {}
    for number in np.unique(radar[recorded]):
        own = recorded & (radar == number)
        shape = data.radar_scan(int(own.argmax())).settings.shape
        of_shape[shape] = own | of_shape.get(shape, False)
    arrays = {}
    for shape, own in of_shape.items():
        frames, index = shared_scans(data, own)
        name = "radar" if len(of_shape) == 1 else "radar_" + "x".join(map(str, shape))
        arrays[name] = RadarArray((len(frames), *shape), frames, index)
    return arrays


def write_radar(archive: zipfile.ZipFile, data: Dataset) -> None:
    """Into an npz file, a scan at a time."""
    for name, array in radar_arrays(data).items():
        with npz_array(archive, name, array.shape, np.complex64) as append:
            for _, one in pieces(data.subset(array.frames), f"Writing {name}", 1):
                append(array.scan(one, 0))
        npz_whole(archive, f"{name}_index", array.scan_of_frame)


def mat_radar(data: Dataset) -> dict[str, np.ndarray]:
    """The same arrays in memory, for one MAT file's frames."""
    variables = {}
    for name, array in radar_arrays(data).items():
        variables[name] = np.stack([array.scan(data, frame) for frame in array.frames.tolist()])
        variables[f"{name}_index"] = array.scan_of_frame
    return variables
