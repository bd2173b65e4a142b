"""One base station (BS) with all that it needs to observe the world: its place, its radio and its sensors."""

from dataclasses import dataclass

import numpy as np

from beamtwin.scenes.settings.base import Point
from beamtwin.scenes.settings.camera import CameraSettings, LookSettings
from beamtwin.scenes.settings.gps import GpsSettings
from beamtwin.scenes.settings.lidar import LidarSettings
from beamtwin.scenes.settings.link import (
    ArraySettings,
    CodebookSettings,
    OfdmSettings,
    ReceiverSettings,
    UserArraySettings,
)
from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.settings.radar import RadarSettings
from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.settings.weather import WeatherSettings
from beamtwin.scenes.world import mount_axes


@dataclass(frozen=True)
class Station:
    """`Scenario.station(n)` makes it. Each section is the scenario's, with the station's own keys filled in."""

    number: int
    """Its `station_id`; 0 is `[base_station]`."""
    position_m: Point
    """The array's centre: east, north, up."""
    yaw_deg: float
    """Where the mast faces, anticlockwise from east."""
    has_radio: bool
    radio: RadioSettings
    materials: tuple[MaterialSettings, ...]
    array: ArraySettings
    user_array: UserArraySettings | None
    ofdm: OfdmSettings
    codebook: CodebookSettings
    receiver: ReceiverSettings
    camera: CameraSettings
    lidar: LidarSettings
    look: LookSettings
    gps: GpsSettings
    weather: WeatherSettings
    radar: RadarSettings

    @property
    def array_yaw_deg(self) -> float:
        """Where the array faces, anticlockwise from east."""
        return self.yaw_deg + self.array.yaw_deg

    @property
    def array_axes(self) -> np.ndarray:
        """Rows right, down and forward of the array, in world axes."""
        return mount_axes(self.array_yaw_deg, self.array.tilt_deg)


SECTIONS = (
    *("radio", "materials", "array", "user_array", "ofdm", "codebook", "receiver"),
    *("camera", "look", "gps", "weather", "lidar", "radar"),
)
"""What a sensor may say that it reads."""
