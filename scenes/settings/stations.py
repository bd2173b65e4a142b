"""Settings of further base stations (BS)."""

import json
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, ValidationInfo

from beamtwin.scenes.settings.base import Settings
from beamtwin.scenes.settings.camera import CameraSettings
from beamtwin.scenes.settings.lidar import LidarSettings
from beamtwin.scenes.settings.link import ArraySettings, CodebookSettings, ReceiverSettings
from beamtwin.scenes.settings.radar import RadarSettings
from beamtwin.scenes.settings.site import Aimed, Coordinate

MAX_STATIONS = 64

OWN_SECTIONS: dict[str, type[Settings]] = {
    "array": ArraySettings,
    "codebook": CodebookSettings,
    "receiver": ReceiverSettings,
    "camera": CameraSettings,
    "lidar": LidarSettings,
    "radar": RadarSettings,
}
"""The sections in which a station may differ from the scenario. All share the carrier, the waveform and the light."""
_DEFINE_BEAMS = ("file", "patterns", "weights", "oversampling", "num_beams", "num_rows", "sector_deg")
_SHAPE_STEERED_BEAMS = ("oversampling", "sector_deg", "vertical_sector_deg", "phase_bits")
"""A station that defines its own beams takes only these keys of the scenario's codebook, and not its tables."""


def _given_keys(section: type[Settings], value: Any, info: ValidationInfo) -> str:
    """Check a station's table as the section, and keep only the keys that it gives: as JSON, which is hashable."""
    checked = section.model_validate(value, context={**(info.context or {}), "partial": True})
    return json.dumps(checked.model_dump(mode="json", exclude_unset=True, exclude_none=True), sort_keys=True)


_AS_TABLE = PlainSerializer(json.loads)
OwnArray = Annotated[str, BeforeValidator(partial(_given_keys, ArraySettings)), _AS_TABLE]
OwnCodebook = Annotated[str, BeforeValidator(partial(_given_keys, CodebookSettings)), _AS_TABLE]
OwnReceiver = Annotated[str, BeforeValidator(partial(_given_keys, ReceiverSettings)), _AS_TABLE]
OwnCamera = Annotated[str, BeforeValidator(partial(_given_keys, CameraSettings)), _AS_TABLE]
OwnLidar = Annotated[str, BeforeValidator(partial(_given_keys, LidarSettings)), _AS_TABLE]
OwnRadar = Annotated[str, BeforeValidator(partial(_given_keys, RadarSettings)), _AS_TABLE]


class StationSettings(Aimed):
    """A further station. The first one listed is station 1, since `[base_station]` is station 0."""

    position_m: tuple[Coordinate, Coordinate, Coordinate]
    """The array's centre: east, north, up."""
    yaw_deg: float
    """Where the BS faces, anticlockwise from east."""
    radio: bool = True
    """False makes it a camera alone, whose rows have no paths, powers or label."""
    array: OwnArray | None = None
    """The keys of `[array]` in which this station differs."""
    codebook: OwnCodebook | None = None
    """Likewise of `[codebook]`."""
    receiver: OwnReceiver | None = None
    """Likewise of `[receiver]`."""
    camera: OwnCamera | None = None
    """Likewise of `[camera]`."""
    lidar: OwnLidar | None = None
    """Likewise of `[lidar]`."""
    radar: OwnRadar | None = None
    """Likewise of `[radar]`."""

    def own_keys(self, section: str) -> dict[str, Any]:
        return json.loads(getattr(self, section) or "{}")

    def section(self, name: str, shared: Settings) -> Settings:
        """The scenario's section of this name, with this station's keys in place of its own."""
        own = self.own_keys(name)
        if not own:
            return shared
        kept = dict(shared)
        if name == "codebook" and not own.keys().isdisjoint(_DEFINE_BEAMS):
            kept = {key: value for key, value in kept.items() if key in _SHAPE_STEERED_BEAMS}
        return type(shared).model_validate(kept | own)
