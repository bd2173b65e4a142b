"""From a trajectory file's coordinates to the plan's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.settings.traffic import TrafficSettings
from beamtwin.scenes.streets.map_axes import DEGREES, axes_about, between
from beamtwin.scenes.streets.plan import SitePlan

if TYPE_CHECKING:
    import pyproj

LOCAL = "local"
"""The world's own metres."""
TOP_SPEED_DEG_S = 0.003
"""No road vehicle crosses more degrees of longitude in a second."""


@dataclass(frozen=True)
class Projection:
    """A file's own word on where it lies: its coordinates plus `offset` are those of `crs`."""

    crs: str
    offset: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Placement:
    """A shift of the file's coordinates, then any changes of coordinate system, then a shift in metres."""

    offset: np.ndarray
    transformers: tuple["pyproj.Transformer", ...]
    shift_m: np.ndarray

    def to_plan(self, places: np.ndarray) -> np.ndarray:
        """For places (place, 2). One that is not on the Earth becomes infinite."""
        places = places + self.offset
        for transformer in self.transformers:
            places = np.column_stack(transformer.transform(*places.T.tolist()))
        return places + self.shift_m

    def box_around_station(self, reach_m: float) -> tuple[float, float, float, float]:
        """West, south, east and north in the file's coordinates, around all that is within reach."""
        corners = reach_m * np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]) - self.shift_m
        for transformer in reversed(self.transformers):
            corners = np.column_stack(transformer.transform(corners[:, 0], corners[:, 1], direction="INVERSE"))
        west, south = (corners.min(axis=0) - self.offset).tolist()
        east, north = (corners.max(axis=0) - self.offset).tolist()
        return west, south, east, north


def is_on_earth(traffic: TrafficSettings, plan: SitePlan) -> bool:
    """Whether the site's latitude and longitude are known."""
    return plan.from_degrees is not None or traffic.file_origin_deg is not None


def look_like_degrees(places: np.ndarray, top_speed: float) -> bool:
    """Whether places (place, 2) are longitudes and latitudes: read as metres, all would creep about one spot."""
    in_range = np.all(np.abs(places) <= (180, 90))
    return bool(in_range and 0 < top_speed < TOP_SPEED_DEG_S and np.ptp(places, axis=0).max() < 2)


def make_placement(traffic: TrafficSettings, plan: SitePlan, stated: Projection | None) -> Placement:
    """`stated` is what the file says of its coordinates, if anything. `traffic.file_crs` overrules it."""
    users_offset, no_offset = np.array(traffic.file_offset_m), np.zeros(2)
    name = traffic.file_crs or (stated.crs if stated else LOCAL)
    if name == LOCAL:
        return Placement(no_offset, (), users_offset - plan.origin[:2])

    import pyproj

    try:
        crs = pyproj.CRS(name)
        to_degrees = between(crs, DEGREES)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"{traffic.file}: {name!r} is not a coordinate system. Set traffic.file_crs to a code such as "
            "'EPSG:32633', or to 'local' for the world's own metres."
        ) from error
    transformers = to_degrees, _from_degrees(traffic, plan)
    if crs.is_geographic:
        return Placement(no_offset, transformers, users_offset - plan.origin[:2])
    offset = np.array(stated.offset) if stated and not traffic.file_crs else users_offset
    return Placement(offset, transformers, -plan.origin[:2])


def _from_degrees(traffic: TrafficSettings, plan: SitePlan) -> "pyproj.Transformer":
    if plan.from_degrees is not None:
        if traffic.file_origin_deg is not None:
            raise InputError("The map already says where on the Earth the site is. Remove traffic.file_origin_deg.")
        return plan.from_degrees
    if traffic.file_origin_deg is None:
        raise InputError(
            f"{traffic.file} gives places on the Earth, such as longitudes and latitudes, but the site has none. Set "
            "traffic.file_origin_deg to the latitude and longitude of the world's (0, 0), or use site.kind = 'map'."
        )
    return between(DEGREES, axes_about(*traffic.file_origin_deg))
