"""One LiDAR scan, and the NumPy file that stores it."""

import io
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.ranging import scan_file

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

RANGE_STEP_M = 0.004
CLOUD_POINTS = 32 * 1024
"""The rays of DeepSense's spinning LiDAR."""
SITE, UNKNOWN = -1, -2
"""In place of a point's track."""


@dataclass(frozen=True, eq=False)
class RangeScan:
    """A simulated scan: a range for each ray of a grid."""

    elevation_deg: np.ndarray
    """(ring,)."""
    azimuth_deg: np.ndarray
    """(ray,), anticlockwise from x."""
    range_steps: np.ndarray
    """uint16 (ring, ray), in steps of 4 mm; 0 where nothing came back."""
    intensity: np.ndarray
    """uint8 (ring, ray), of 255."""
    track: np.ndarray
    """int32 (ring, ray)."""

    @classmethod
    def rounded(
        cls,
        elevation_deg: np.ndarray,
        azimuth_deg: np.ndarray,
        range_m: np.ndarray,
        intensity: np.ndarray,
        track: np.ndarray,
    ) -> "RangeScan":
        steps = np.rint(range_m / np.float32(RANGE_STEP_M)).astype(np.uint16)
        levels = np.rint(255 * intensity).astype(np.uint8)
        return cls(elevation_deg, azimuth_deg, steps, levels, np.where(steps > 0, track, np.int32(SITE)))

    @property
    def range_m(self) -> np.ndarray:
        return self.range_steps * np.float32(RANGE_STEP_M)

    @property
    def padded(self) -> np.ndarray:
        """float32 (ray, 4): x, y, z and intensity, ring by ring from the lowest; zeros where nothing came back."""
        points = np.empty((*self.range_steps.shape, 4), np.float32)
        points[..., :3] = ray_directions(self.elevation_deg, self.azimuth_deg) * self.range_m[..., None]
        points[..., 3] = self.intensity / np.float32(255)
        return points.reshape(-1, 4)

    @property
    def points(self) -> np.ndarray:
        return self.padded.compress(self.range_steps.ravel() > 0, axis=0)

    @property
    def tracks(self) -> np.ndarray:
        return self.track[self.range_steps > 0]


@dataclass(frozen=True, eq=False)
class PointScan:
    """A measured point cloud, whose rays are not known."""

    points: np.ndarray
    """float32 (point, 4): x, y, z and intensity."""

    @property
    def padded(self) -> np.ndarray:
        """With zeros up to `CLOUD_POINTS` rows, or evenly thinned to that many."""
        count = min(len(self.points), CLOUD_POINTS)
        kept = self.points[np.arange(count) * len(self.points) // max(count, 1)]
        return np.pad(kept, ((0, CLOUD_POINTS - count), (0, 0)))

    @property
    def tracks(self) -> np.ndarray:
        return np.full(len(self.points), UNKNOWN, np.int32)


@dataclass(frozen=True, eq=False)
class PlaneScan:
    """A measured 2D scan, which has no intensities."""

    angle_rad: np.ndarray
    """(ray,), taken as anticlockwise from x."""
    range_m: np.ndarray
    """(ray,); 0 where nothing came back."""

    @property
    def points(self) -> np.ndarray:
        return self.padded[self.range_m > 0]

    @property
    def padded(self) -> np.ndarray:
        place = self.range_m * np.exp(1j * self.angle_rad)
        return np.column_stack([place.real, place.imag, np.zeros((len(place), 2))]).astype(np.float32)

    @property
    def tracks(self) -> np.ndarray:
        return np.full(np.count_nonzero(self.range_m), UNKNOWN, np.int32)


Scan = RangeScan | PointScan | PlaneScan


def ray_directions(elevation_deg: np.ndarray, azimuth_deg: np.ndarray) -> np.ndarray:
    """(ring, ray, 3): unit vectors in the sensor's axes."""
    elevation, azimuth = np.radians(elevation_deg)[:, None], np.radians(azimuth_deg)
    x, y = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth)
    return np.stack(np.broadcast_arrays(x, y, np.sin(elevation)), axis=-1)


def encode(scan: Scan) -> bytes:
    file = io.BytesIO()
    np.savez_compressed(file, **vars(scan))
    return file.getvalue()


def decode(file: bytes) -> Scan:
    with np.load(io.BytesIO(file)) as arrays:
        if "points" in arrays:
            return PointScan(**arrays)
        return PlaneScan(**arrays) if "angle_rad" in arrays else RangeScan(**arrays)


def read_scan(data: "Dataset", frame: int) -> Scan:
    file = scan_file(data, "lidar", frame)
    if file is None:
        fix = "Simulate with --set lidar.enabled=true" if data.scenario else "`beamtwin info` says what the data holds"
        raise InputError(f"Frame {frame} of {data.quoted} has no LiDAR scan. {fix}.")
    try:
        return decode(file)
    except (BadZipFile, zlib.error, ValueError, TypeError, EOFError) as error:
        raise InputError(
            f"The LiDAR scan of {data.describe_frame(frame)} is damaged. Copy the dataset again, or make it anew."
        ) from error
