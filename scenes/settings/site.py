"""Settings of what stands still."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from beamtwin.scenes.settings.base import AS_PAIRS, LatitudeLongitude, Point, Settings, UserFile
from beamtwin.scenes.site_files import scene_file

MAX_LANES = 64
USUAL_STATION_M = (0.0, -18.0, 5.5)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("write the least value first")
    return pair


Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
Place = tuple[Coordinate, Coordinate]
Speed = Annotated[float, Field(ge=1, le=250)]
SpeedRange = Annotated[tuple[Speed, Speed], AfterValidator(_ordered)]
Floors = Annotated[int, Field(ge=1, le=60)]
Frontage = Annotated[float, Field(ge=6, le=200)]
Setback = Annotated[float, Field(ge=0, le=200)]


class LaneSettings(Settings):
    """A lane, driven from its first point to its last."""

    points_m: tuple[Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=3)], ...] = Field(
        min_length=2, max_length=10_000
    )
    """The centre line: east, north and, if it is not 0, the road's height. On a mesh it is laid on the ground."""
    width_m: float = Field(3.5, ge=1, le=20)
    """Lanes that come closer than their width give way to each other."""
    speed_kmh: SpeedRange | None = None
    """Replaces `traffic.speed_kmh` on this lane."""
    spread_m: float | None = Field(None, ge=0, le=10)
    """Replaces `traffic.spread_m` on this lane."""
    weight: float = Field(1.0, gt=0, le=1e6)
    """How often it is driven, relative to the other lanes."""

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        east, north, *_ = self.points_m[0]
        if all(abs(complex(point[0] - east, point[1] - north)) < 1 for point in self.points_m):
            raise ValueError("a lane must be at least 1 m long; move its points apart")
        return self


class BlockSettings(Settings):
    """A building of the user's."""

    footprint_m: tuple[Place, ...] = Field(min_length=3, max_length=1000)
    """Its corners, east and north, in order around it."""
    height_m: float = Field(10.0, gt=0, le=1000)
    """From the ground to its flat roof."""
    material: str = "concrete"
    """The radio material of its walls and roof."""


class SiteSettings(Settings):
    """Roads, buildings and street furniture. Left and right are as seen along `heading_deg`."""

    kind: Literal["straight", "curved", "junction", "lanes", "empty", "map", "mesh"] = "straight"
    """`straight`, `curved` and `junction` are procedural streets, and `lanes` is one laid around `lanes`. `empty` is
    bare ground. `map` and `mesh` read `file`."""
    file: UserFile | None = None
    """For `map`, OpenStreetMap (XML or PBF) or GeoJSON; for `mesh`, Sionna XML, a mesh, or the name of a scene of
    Sionna RT's, such as `munich`."""
    material_map: Annotated[tuple[tuple[str, str], ...], AS_PAIRS] = ()
    """For `mesh`: a table from the file's names to radio materials."""
    file_up: Literal["y", "z"] | None = None
    """For `mesh`: the file's upward axis. Unless set, y for glTF and z for the rest."""
    file_scale: float | None = Field(None, gt=0, le=1e6)
    """For `mesh`: metres per unit of the file. Unless set, 1."""
    seed: int = Field(0, ge=0)
    """Chooses the buildings and trees. The run's seed never changes them."""
    origin_m: Place = (0.0, 0.0)
    """The middle of a procedural street: east, north."""
    heading_deg: float = Field(0.0, ge=-360, le=360)
    """The way a procedural street runs at its middle, anticlockwise from east."""
    bend_deg: float = Field(60.0, ge=-150, le=150)
    """How far a `curved` street turns to the left."""
    bend_radius_m: float = Field(60.0, ge=20, le=2000)
    """Radius of a `curved` street's centre line."""
    lanes_each_way: int = Field(2, ge=1, le=4)
    """Of a procedural street."""
    lane_width_m: float = Field(3.5, ge=2.8, le=8)
    """Of a procedural street or a map's roads."""
    drive_on: Literal["right", "left"] = "right"
    """The side that traffic keeps to."""
    parking: Literal["none", "left", "right", "both"] = "left"
    """The sides of a procedural street that have a parking strip."""
    verge_m: float = Field(1.6, ge=0, le=30)
    """Width of the strip between kerb and pavement, where trees and lamps stand."""
    pavement_m: float = Field(3.0, ge=2, le=30)
    """Width of each pavement."""
    surroundings: Literal["grass", "paving", "gravel"] = "grass"
    """How verges and open ground look."""
    buildings: bool = True
    """Whether procedural buildings, or those of a map, stand."""
    extent_m: float = Field(60.0, ge=10, le=300)
    """How far from its middle a procedural street is built up."""
    map_radius_m: float = Field(200.0, ge=20, le=2000)
    """How far from the base station a map's buildings are kept."""
    through_routes: bool = True
    """For `map`: routes turn where they must to start and end 200 m or more from the base station. If false, they only
    go straight on, so vehicles may appear and vanish in view."""
    setback_m: tuple[Setback, Setback] = (0.0, 12.0)
    """From the pavement to the buildings, on the left and on the right."""
    floors: Annotated[tuple[Floors, Floors], AfterValidator(_ordered)] = (3, 6)
    """Least and most floors of a procedural building. Their mean stands in where a map gives no height."""
    frontage_m: Annotated[tuple[Frontage, Frontage], AfterValidator(_ordered)] = (11.0, 20.0)
    """Least and most width of a procedural building. Those over 70 m from the middle are up to 4 times wider."""
    gap_m: float = Field(0.0, ge=0, le=200)
    """Mean gap between procedural buildings."""
    tree_spacing_m: Annotated[float, Field(ge=5, le=500)] | Literal[0] = 17.0
    """Between procedural trees; 0 for none."""
    lamp_spacing_m: Annotated[float, Field(ge=5, le=500)] | Literal[0] = 26.0
    """Between procedural street lamps; 0 for none."""
    clear_view: bool = True
    """Leaves out procedural trees and lamps that would stand between the base station and the road."""
    ground: bool | None = None
    """Whether there is a ground plane at height 0. Unless set, every kind but `mesh` has one."""
    ground_material: str = "asphalt"
    """The radio material of the ground plane."""
    lanes: tuple[LaneSettings, ...] = Field((), max_length=MAX_LANES)
    """Lanes of the user's. They replace those of the street or map."""
    blocks: tuple[BlockSettings, ...] = Field((), max_length=10_000)
    """Further buildings."""
    trees_m: tuple[Place, ...] = Field((), max_length=1000)
    """Further trees: east, north."""
    lamps_m: tuple[Place, ...] = Field((), max_length=1000)
    """Further street lamps: east, north."""
    bays: tuple[tuple[Coordinate, Coordinate, float], ...] = Field((), max_length=1000)
    """Further parking bays: east and north in metres, and heading in degrees."""

    @property
    def kerb_side(self) -> int:
        """1 where traffic keeps left, and -1 where it keeps right."""
        return 1 if self.drive_on == "left" else -1

    def named_files(self) -> list[Path]:
        """The files that `file` names in turn: an XML scene's meshes and includes, or a glTF file's buffers."""
        if self.kind != "mesh" or self.file is None:
            return []
        from beamtwin.scenes.importers.scene import scene_files

        return scene_files(self.file)[1:]

    @field_validator("file", mode="before")
    @classmethod
    def _by_name(cls, value: Any) -> Any:
        return scene_file(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if self.kind in ("map", "mesh") and self.file is None:
            raise ValueError(f"kind = {self.kind!r} needs site.file")
        if self.kind not in ("map", "mesh") and self.file is not None:
            raise ValueError("site.file is read only with site.kind = 'map' or 'mesh'; set one of them")
        if self.kind == "lanes" and not self.lanes:
            raise ValueError("kind = 'lanes' needs at least one [[site.lanes]]")
        return self


class Aimed(Settings):
    """A station's other ways to say where it faces. They become `yaw_deg` when they are read, and replace it."""

    aim_m: Place | None = None
    """A point that it faces: east, north."""
    bearing_deg: float | None = None
    """Where it faces by the compass: clockwise from north."""

    @model_validator(mode="before")
    @classmethod
    def _as_yaw(cls, table: Any) -> Any:
        if not isinstance(table, dict) or (table.get("aim_m") is None and table.get("bearing_deg") is None):
            return table
        rest = {key: value for key, value in table.items() if key not in ("aim_m", "bearing_deg")}
        if "aim_m" in table and "bearing_deg" in table:
            raise ValueError("aim_m and bearing_deg both say where it faces; give one")
        try:
            if "bearing_deg" in table:
                return rest | {"yaw_deg": (270 - float(table["bearing_deg"])) % 360 - 180}
            place_m = (0, 0) if "location_deg" in table else table.get("position_m", USUAL_STATION_M)[:2]
            east, north = (float(aim) - float(own) for aim, own in zip(table["aim_m"], place_m, strict=True))
        except (TypeError, ValueError) as error:
            raise ValueError("bearing_deg is a number, aim_m is [east, north] and position_m has three") from error
        if not (east or north):
            raise ValueError("aim_m is where the station stands; give a point on the road")
        return rest | {"yaw_deg": math.degrees(math.atan2(north, east))}


class BaseStation(Aimed):
    """Station 0. A procedural street is dressed for it, and passes are staged in front of it."""

    location_deg: LatitudeLongitude | None = None
    """Latitude and longitude on a map. The BS is then the world's origin, and `position_m` gives only its height."""
    position_m: Point = Field(USUAL_STATION_M, validate_default=True)
    """The array's centre: east, north, up."""
    yaw_deg: float = 90.0
    """Where the BS faces, anticlockwise from east. The array's and the camera's yaw add to it."""

    @field_validator("position_m")
    @classmethod
    def _at_origin_if_located(cls, position: Point, info: Any) -> Point:
        if max(map(abs, position)) > 1e8:
            raise ValueError("coordinates must lie within 1e8 m of the origin")
        return position if info.data.get("location_deg") is None else (0.0, 0.0, position[2])
