"""Buildings, roads, trees and lamps from a user's map, by OpenStreetMap's tags."""

import logging
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import shapely

from beamtwin.common.constants import METRES_IN
from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.scenes.settings.site import BaseStation, SiteSettings
from beamtwin.scenes.streets import clearance, lines, roads, roadside
from beamtwin.scenes.streets.map_axes import map_projections
from beamtwin.scenes.streets.map_features import Feature
from beamtwin.scenes.streets.mapfiles import read_features
from beamtwin.scenes.streets.plan import FLOOR_HEIGHT_M, Building, Road, SitePlan, building_height_m

DRIVEN = {
    "motorway",
    "trunk",
    "primary",
    "secondary",
    "tertiary",
    "unclassified",
    "residential",
    "living_street",
    "service",
    "road",
}
DESCRIBED = {
    "building",
    "building:part",
    "highway",
    "landuse",
    "leisure",
    "natural",
    "amenity",
    "railway",
    "waterway",
    "barrier",
    "boundary",
    "place",
    "power",
    "man_made",
}
"""A shape with none of these tags, in a file that tags no building or no road, is taken for one."""
WALLS = {"brick": "brick", "glass": "glass", "mirror": "glass", "metal": "metal", "steel": "metal", "wood": "wood"}
FURNITURE_RADIUS_M = 100.0
ROAD_MARGIN_M = 150.0
"""Roads are kept this much further out than buildings."""

_LENGTH = re.compile(r"(\d+(?:[.,]\d+)?)\s*(m|metres|meters|ft|feet|'(?:\s*(\d+)\")?)?")

log = logging.getLogger(__name__)


def add_map(plan: SitePlan, site: SiteSettings, station: BaseStation) -> None:
    outlines, streets, points, crs, bounds = _read(site)
    to_world, plan.from_degrees = map_projections(crs, bounds, site, station)

    def nearby(chosen: list[Feature], radius_m: float) -> list[Feature]:
        placed = shapely.transform(
            np.array([one.shape for one in chosen], object),
            lambda xy: np.round(np.column_stack(to_world.transform(*xy.T)) - plan.origin[:2], 6),
        )
        if not np.isfinite(shapely.get_coordinates(placed)).all():
            raise InputError(f"{site.file} has coordinates that are not on the Earth. Export the map again.")
        near = shapely.dwithin(placed, shapely.Point(0, 0), radius_m)
        return [Feature(chosen[index].tags, placed[index]) for index in np.flatnonzero(near)]

    outlines, streets = nearby(outlines, site.map_radius_m), nearby(streets, site.map_radius_m + ROAD_MARGIN_M)
    if not outlines and not streets:
        raise InputError(
            f"Nothing in {site.file} lies within {site.map_radius_m:g} m of the base station. Set "
            "base_station.location_deg = [latitude, longitude], in that order, or base_station.position_m."
        )
    if site.buildings:
        plan.buildings += [building for outline in outlines for building in _buildings(outline, site)]
    walls = clearance.walls_of(plan.buildings)
    plan.roads = [clearance.narrowed(road, walls) for road in _roads(streets, site)]
    plan.carriageway = roads.carriageway(plan.roads)
    rng = stream(site.seed, "trees")
    for point in nearby(points, min(site.map_radius_m, FURNITURE_RADIUS_M)):
        place = shapely.get_coordinates(point.shape)[0]
        if plan.carriageway.contains(point.shape) or np.hypot(*place) < 0.5:  # the mast may be a mapped lamp
            continue
        if point.tags.get("natural") == "tree":
            plan.trees.append(roadside.grow_tree(place, rng, _metres(point.tags, "height")))
        elif point.tags.get("highway") == "street_lamp":
            plan.lamps.append(roadside.stand_lamp(plan, place))


def middle_of_map(site: SiteSettings) -> tuple[float, float]:
    """East and north, in the axes that the map has without `location_deg`."""
    *_, crs, bounds = _read(site)
    return map_projections(crs, bounds, site, BaseStation())[0].transform(*(bounds[:2] + bounds[2:]) / 2)


def _read(site: SiteSettings) -> tuple[list[Feature], list[Feature], list[Feature], str | None, np.ndarray]:
    """The map's buildings, streets and points; its coordinate system; and its bounds in that."""
    assert site.file is not None
    features, crs = read_features(site.file)
    outlines = _of_kind(features, "building", "Polygon")
    streets = [feature for feature in _of_kind(features, "highway", "LineString") if _is_driven(feature.tags)]
    if not outlines and not streets:
        raise InputError(
            f"{site.file} has no buildings and no roads. Export polygons tagged building and lines tagged highway."
        )
    points = [feature for feature in features if feature.shape.geom_type == "Point"]
    return outlines, streets, points, crs, shapely.total_bounds([feature.shape for feature in outlines or streets])


def _of_kind(features: list[Feature], tag: str, geom_type: str) -> list[Feature]:
    shapes = [feature for feature in features if geom_type in feature.shape.geom_type and not feature.shape.is_empty]
    if any(tag in feature.tags for feature in shapes):
        return [feature for feature in shapes if feature.tags.get(tag, "no") not in ("no", "false")]
    return [feature for feature in shapes if DESCRIBED.isdisjoint(feature.tags)]


def _metres(tags: dict[str, str], *keys: str) -> float | None:
    """The first of these tags as a positive number, in metres if it is in feet."""
    for key in filter(tags.__contains__, keys):
        if match := _LENGTH.fullmatch(tags[key].partition(";")[0]):
            number, unit, inches = match.groups()
            value = float(number.replace(",", ".")) + float(inches or 0) / 12
            if 0 < value < 3000:
                return value * (METRES_IN["ft"] if unit and unit[0] in "f'" else 1.0)
        elif not tags[key].startswith("-"):  # data sets write -1 for an unknown height
            log.warning("The map's tag %s=%r is not a number or a length, so it is ignored.", key, tags[key])
    return None


def _buildings(outline: Feature, site: SiteSettings) -> list[Building]:
    tags = outline.tags
    if tags.get("location") == "underground":
        return []
    floors = _metres(tags, "building:levels", "levels", "num_floors", "floors")
    is_low = tags.get("building") in ("roof", "garage", "garages", "shed", "carport", "kiosk", "hut")
    usual_floors = 1 if is_low else sum(site.floors) / 2
    height_m = _metres(tags, "height", "building:height") or building_height_m(floors or usual_floors)
    base_m = _metres(tags, "min_height") or (_metres(tags, "building:min_level") or 0) * FLOOR_HEIGHT_M
    if tags.get("building") in ("roof", "carport") or base_m >= height_m:
        base_m = max(height_m - 0.4, 0.0)
    material = WALLS.get(tags.get("building:material", tags.get("material", "")), "concrete")
    parts = shapely.get_parts(
        shapely.make_valid(outline.shape, method="structure", keep_collapsed=False).simplify(0.05)
    )
    return [Building(part, height_m, material, base_m) for part in parts if part.area > 1]


def _is_driven(tags: dict[str, str]) -> bool:
    kind = tags.get("highway", "road").removesuffix("_link")
    hidden = tags.get("tunnel", "no") != "no" or tags.get("area") == "yes"
    return kind in DRIVEN and not hidden and tags.get("service") not in ("parking_aisle", "driveway")


def _lanes(tags: dict[str, str]) -> tuple[int, int]:
    """Along the line and against it."""
    implied = tags.get("junction") in ("roundabout", "circular") or tags.get("highway") == "motorway"
    oneway = tags.get("oneway", "yes" if implied else "no")
    total, forward, backward = (
        min(int(_metres(tags, key) or 0), 12) for key in ("lanes", "lanes:forward", "lanes:backward")
    )
    if oneway in ("yes", "true", "1", "1.0"):
        return max(total, 1), 0
    if oneway in ("-1", "-1.0", "reverse"):
        return 0, max(total, 1)
    backward = max(backward or (total - forward if forward else total // 2), 1)
    return max(forward or total - backward, 1), backward


def _roads(streets: list[Feature], site: SiteSettings) -> list[Road]:
    """The map's lines, cut to the site and split where they share a point."""
    reach_m = site.map_radius_m + ROAD_MARGIN_M
    pieces = [
        (street.tags, lines.without_repeats(shapely.get_coordinates(part)))
        for street in streets
        for part in shapely.get_parts(shapely.clip_by_rect(street.shape, -reach_m, -reach_m, reach_m, reach_m))
    ]
    uses = Counter(roads.node(point) for _, line in pieces for point in line)
    found = []
    for tags, line in pieces:
        forward, backward = _lanes(tags)
        width_m = _metres(tags, "width")
        lane_m = site.lane_width_m if width_m is None else float(np.clip(width_m / (forward + backward), 2.8, 6.0))
        cuts = {0, len(line) - 1, *(index for index, point in enumerate(line) if uses[roads.node(point)] > 1)}
        parts = [line[start : end + 1] for start, end in pairwise(sorted(cuts))]
        found += [Road(lines.rounded(part), forward, backward, lane_m) for part in parts if lines.length(part) > 0.1]
    return found
