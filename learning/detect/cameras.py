"""Where a simulated station's camera shows a GPS fix or a beam."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.projection import PinholeCamera
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.data.dataset import Dataset

CAR_MIDDLE_M = 0.8
CAR_ROOF_M = 1.5
FAR_M = 20.0
"""The range at which a beam is taken to meet its UE. It matters only to a camera on another station."""


@dataclass(frozen=True, eq=False)
class StationCamera:
    """The camera through which one station's links are seen."""

    links: Dataset
    """That station's frames."""
    mast: Station
    """The station that carries the camera: the same one, but for `seen_from`."""

    @cached_property
    def pinhole(self) -> PinholeCamera:
        return PinholeCamera(self.mast.camera, self.mast.position_m, self.mast.yaw_deg)

    def sight(self, position: np.ndarray, road_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A `Sighting` of cars at GPS positions (n, 2), on a road at the heights (n,)."""
        points_m = np.column_stack([position + self.links.station.position_m[:2], road_m + CAR_MIDDLE_M])
        depth_m = self.pinhole.to_camera(points_m)[:, 2:]
        return self.pinhole.project(points_m), depth_m * self.pinhole.size_px / self.pinhole.focal_px

    def beam_column(self, beam: int) -> float:
        """The image's x at which a beam points."""
        station, camera = self.links.station, self.mast.camera
        beam_deg = station.array_yaw_deg - self.links.codebook.peak_deg[beam]
        target_m = station.position_m + FAR_M * mount_axes(beam_deg, 0.0)[2]
        right, _, forward = mount_axes(self.mast.yaw_deg + camera.yaw_deg, 0.0) @ (target_m - self.mast.position_m)
        angle_rad = np.clip(np.arctan2(right, forward), *np.radians([-85, 85]))
        # The UE's height in the image is unknown, so it is taken in the middle row.
        direction = np.array([np.sin(angle_rad), 0.0, np.cos(angle_rad)]) @ self.pinhole.axes
        return float(np.clip(self.pinhole.project(self.pinhole.position_m + direction)[0], 0, 1))


def station_cameras(data: Dataset) -> dict[tuple[int, int], StationCamera]:
    """By `member_id` and `station_id`. Measured data has none."""
    cameras = {}
    for frames, member in data.members():
        if member.scenario is not None and len(member):
            for number in member.station_numbers:
                mast = member.scenario.station(number if member.view.camera is None else member.view.camera)
                cameras[int(data.member_id[frames[0]]), number] = StationCamera(member.at_station(number), mast)
    return cameras


def road_height_m(data: Dataset, frames: np.ndarray) -> np.ndarray:
    """(frame,): the height of the road under the UE's vehicle, in some frames of one link's pass."""
    try:
        drive, _ = data.drive(frames[0])
    except InputError:  # data without poses, whose vehicle is taken to be a car
        ((_, link),) = data.subset(frames).members()
        return np.nan_to_num(link.true_position[:, 2] + link.station.position_m[2] - CAR_ROOF_M)
    return drive.position_m[drive.steps_at(data.time[frames]), drive.transmitter, 2]
