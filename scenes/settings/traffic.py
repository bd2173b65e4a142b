"""Settings of what moves."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from beamtwin.scenes.settings.base import AS_PAIRS, LatitudeLongitude, Point, Settings, UserFile
from beamtwin.scenes.settings.camera import CameraSettings
from beamtwin.scenes.settings.site import Place, SpeedRange

USUAL_SECTOR_DEG = 45.0
MAX_POSES = 20_000_000
"""In one pass, over all frames and bodies: about 1 GB."""

AMERICAN_NAMES = {"sedan": "saloon", "truck": "lorry"}


def _our_name(name: Any) -> Any:
    return AMERICAN_NAMES.get(name, name) if isinstance(name, str) else name


VehicleName = Literal["saloon", "suv", "van", "pickup", "bus", "lorry"]
Kind = Annotated[VehicleName, BeforeValidator(_our_name)]
FileKind = Annotated[Literal[VehicleName, "car", "tram", "train", "pedestrian", "none"], BeforeValidator(_our_name)]
Size = Annotated[float, Field(ge=0.3, le=25)]
Offset = Annotated[float, Field(ge=-15, le=15)]


class VehicleMix(Settings):
    """Relative shares of each kind among the vehicles that do not transmit. `sedan` and `truck` work too."""

    saloon: float = Field(0.45, ge=0, le=1e6)
    """Share of saloons."""
    suv: float = Field(0.3, ge=0, le=1e6)
    """Share of SUVs."""
    van: float = Field(0.1, ge=0, le=1e6)
    """Share of vans."""
    pickup: float = Field(0.09, ge=0, le=1e6)
    """Share of pickups."""
    bus: float = Field(0.03, ge=0, le=1e6)
    """Share of buses."""
    lorry: float = Field(0.03, ge=0, le=1e6)
    """Share of lorries."""

    @model_validator(mode="before")
    @classmethod
    def _with_our_names(cls, shares: Any) -> Any:
        """A later key wins, so that `truck` replaces the `lorry` of a preset."""
        return {_our_name(name): share for name, share in shares.items()} if isinstance(shares, dict) else shares

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError("every share is 0; give one kind a share, or set traffic.vehicles = 1")
        return self


class TransmitterSettings(Settings):
    """The vehicle that carries the antenna."""

    kinds: tuple[Kind, ...] = ("saloon", "suv")
    """Each pass draws one of these: saloon (or sedan), suv, van, pickup, bus, lorry (or truck)."""
    size_m: tuple[Size, Size, Size] | None = None
    """Length, width and height. Unless set, they vary as those of other vehicles do."""
    antenna_m: tuple[Offset, Offset, Annotated[float, Field(ge=0.01, le=10)]] = (0.0, 0.0, 0.15)
    """The antenna's place: forward and left of the vehicle's middle, and above its highest point."""
    lanes: tuple[Annotated[int, Field(ge=0)], ...] = ()
    """The lanes that it may take, counted from 0. Unless set, all that come into view."""
    ids: tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...] = ()
    """The vehicles of `traffic.file` that transmit, in turn; `*` and `?` are wildcards. Unless set, all but trams and
    trains."""

    @field_validator("kinds")
    @classmethod
    def _not_empty(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        if not kinds:
            raise ValueError("name at least one kind")
        return kinds


class WindowSettings(Settings):
    """The part of the street in which passes are recorded, shaped like a camera's view from the base station.

    A preset's window is what its own camera sees. It stays put when a camera turns, so the drives do too.
    """

    width_deg: float = Field(80.0, gt=1, lt=170)
    """From its left edge to its right."""
    height_share: float | None = Field(None, gt=0)
    """Its height over its width, as of an image. Unless set, it has no top or bottom."""
    yaw_deg: float = Field(0.0, ge=-360, le=360)
    """Anticlockwise (to the left) from the base station's heading."""
    tilt_deg: float = Field(10.0, ge=-89, le=89)
    """Downwards from the horizon."""
    roll_deg: float = Field(0.0, ge=-180, le=180)
    """Lowers its right-hand side."""
    offset_m: Point = (0.0, 0.0, 0.0)
    """Its apex, from the base station's array, in world axes."""

    @classmethod
    def of_camera(cls, camera: CameraSettings) -> Self:
        """The window that this camera on the base station sees."""
        return cls(
            width_deg=camera.fov_deg,
            height_share=camera.height_px / camera.width_px,
            yaw_deg=camera.yaw_deg,
            tilt_deg=camera.tilt_deg,
            roll_deg=camera.roll_deg,
            offset_m=camera.offset_m,
        )


class TrafficSettings(Settings):
    """Vehicles and pedestrians, and the part of each drive that is recorded."""

    frame_rate_hz: float = Field(10.0, ge=0.01, le=1000)
    """Frames recorded per second."""
    dropped_share: float = Field(0.0, ge=0, le=0.9)
    """Share of frames lost at random, which makes their times irregular."""
    vehicles: int = Field(8, ge=1, le=200)
    """Vehicles driving in each pass, the transmitter included."""
    users: int = Field(1, ge=0, le=200)
    """How many of those vehicles carry an antenna: the one whose drive makes the pass, and then others."""
    parked: int = Field(3, ge=0, le=200)
    """Parked cars in each pass, as far as the site has bays."""
    pedestrians: int = Field(3, ge=0, le=200)
    """Pedestrians in each pass, as far as the site has pavements."""
    reach_m: float = Field(30.0, ge=1, le=300)
    """Halfway through a pass, the other vehicles are this near the middle of the recorded stretch, room permitting."""
    mix: VehicleMix = VehicleMix()
    speed_kmh: SpeedRange = (22.0, 38.0)
    """Least and most speed that a driver wishes to keep."""
    headway_s: float = Field(1.2, ge=0.3, le=10)
    """The time gap that drivers keep to the vehicle ahead."""
    stop_share: float = Field(0.06, ge=0, le=1)
    """Share of vehicles that halt once near the base station, for 1 to 3 s."""
    spread_m: float = Field(0.12, ge=0, le=10)
    """Standard deviation of a vehicle's place across its lane, cut at 2.5 times this."""
    transmitter: TransmitterSettings = TransmitterSettings()
    sector_deg: float = Field(USUAL_SECTOR_DEG, gt=0, le=180)
    """A pass is recorded while its vehicle's antenna is within this angle either side of the base station's heading."""
    in_camera: bool | None = None
    """Whether it must also be in `window` and not behind a building. Unless set, a sector over 45 lifts the window."""
    window: WindowSettings = WindowSettings()
    max_range_m: float = Field(70.0, ge=1, le=1000)
    """The greatest distance over the ground at which a pass is recorded."""
    max_pass_s: float = Field(15.0, gt=0, le=600)
    """A pass that lasts longer is cut here."""
    file: UserFile | None = None
    """Trajectories, as a table or SUMO floating-car XML. They replace all vehicles and pedestrians, parked cars too."""
    file_offset_m: Place = (0.0, 0.0)
    """Added to the positions in `file`: east, north. Not used where a SUMO network says where they lie on a map."""
    network_file: UserFile | None = None
    """The SUMO network that `file` was made on. Unless set, the one that `file` names, or the one beside it."""
    file_crs: str | None = None
    """The coordinate system of x and y in `file`, such as `EPSG:32633`, or `local` for the world's own metres."""
    file_origin_deg: LatitudeLongitude | None = None
    """Latitude and longitude of the world's (0, 0), to place `file` on a site that is not a map."""
    file_y: Literal["north", "south"] | None = None
    """Where the y axis of a table points. Unless set, north."""
    file_z: Literal["road", "middle", "ignore"] | None = None
    """What z in `file` is the height of: the `road` or the body's `middle`; or `ignore` it. Unless set, as it shows."""
    file_time_unit: Literal["s", "ms", "us", "ns"] | Annotated[float, Field(gt=0)] | None = None
    """The unit of a table's times (`s`, `ms`, `us`, `ns`), or the seconds per frame. Unless set, as its name says."""
    file_max_gap_s: float | None = Field(None, gt=0)
    """A body is absent between rows of a table that are further apart. Unless set, where it can't have driven on."""
    file_columns: Annotated[tuple[tuple[str, str], ...] | None, AS_PAIRS] = None
    """A table from beamtwin's names for columns, such as `time_ms`, to those in `file`."""
    file_kinds: Annotated[tuple[tuple[str, FileKind], ...] | None, AS_PAIRS] = None
    """A table from the types in `file`, with wildcards, to a vehicle's kind, car, tram, train, pedestrian or none."""

    @field_validator("file_time_unit", mode="wrap")
    @classmethod
    def _with_one_error(cls, unit: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(unit)
        except ValidationError:
            raise ValueError("give 's', 'ms', 'us' or 'ns', or a number of seconds above 0") from None

    @property
    def recorded_window(self) -> WindowSettings | None:
        """The window, if it limits where passes are recorded."""
        applies = self.sector_deg <= USUAL_SECTOR_DEG if self.in_camera is None else self.in_camera
        return self.window if applies else None

    @model_validator(mode="after")
    def _has_its_users(self) -> Self:
        if self.file is None and self.users > self.vehicles:
            raise ValueError(f"users = {self.users} is more than vehicles = {self.vehicles}; raise traffic.vehicles")
        return self

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.frame_rate_hz * self.max_pass_s * (self.vehicles + self.parked + self.pedestrians) > MAX_POSES:
            raise ValueError(f"a pass could hold over {MAX_POSES:,} poses; lower frame_rate_hz or max_pass_s")
        return self
