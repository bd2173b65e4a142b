"""The world's axes on the Earth: lengths and angles about the base station are true."""

from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.settings.site import BaseStation, SiteSettings

if TYPE_CHECKING:
    import pyproj

DEGREES = "OGC:CRS84"
"""Longitude and latitude in WGS 84."""


def map_projections(
    name: str | None, bounds: np.ndarray, site: SiteSettings, station: BaseStation
) -> tuple["pyproj.Transformer", "pyproj.Transformer | None"]:
    """To the world's metres: from the map's coordinates, and from longitude and latitude if the map says where it is.

    name: the map's coordinate system, if it gives one. bounds: west, south, east and north, in its coordinates.
    """
    import pyproj

    unchanged = pyproj.Transformer.from_pipeline("+proj=noop")
    if name is None and np.any(np.abs(bounds) > (180, 90, 180, 90)):
        if station.location_deg is not None:
            raise InputError(f"{site.file} is not in degrees and names no crs. Place the base station with position_m.")
        return unchanged, None
    try:
        crs = pyproj.CRS(name or DEGREES)
        east, north = (bounds[:2] + bounds[2:]) / 2
        longitude, latitude = between(crs, DEGREES).transform(east, north, errcheck=True)
        if crs.is_projected and station.location_deg is None:
            scale = pyproj.Proj(crs).get_factors(longitude, latitude).parallel_scale
            if abs(scale / crs.axis_info[0].unit_conversion_factor - 1) > 0.005:
                raise InputError(
                    f"{site.file} is in {crs.name}, whose unit is not a true metre. Set base_station.location_deg."
                )
            return unchanged, between(DEGREES, crs)
        local = axes_about(*station.location_deg or (latitude, longitude))
        return between(crs, local), between(DEGREES, local)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"{site.file}: its coordinates can't be read as {name!r}. Export it in WGS 84.") from error


def axes_about(latitude: float, longitude: float) -> "pyproj.CRS":
    """Metres east and north of a place."""
    import pyproj

    return pyproj.CRS(proj="aeqd", lat_0=latitude, lon_0=longitude, datum="WGS84")


def between(source: "pyproj.CRS | str", target: "pyproj.CRS | str") -> "pyproj.Transformer":
    import pyproj

    return pyproj.Transformer.from_crs(source, target, always_xy=True)
