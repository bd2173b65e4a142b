"""What lines a procedural street: buildings, trees, lamps and parking bays."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import shapely

from beamtwin.common.seeds import stream
from beamtwin.scenes.settings.site import SiteSettings
from beamtwin.scenes.streets import lines
from beamtwin.scenes.streets.plan import (
    PARKING_WIDTH_M,
    Bay,
    Building,
    Lamp,
    Road,
    SitePlan,
    StreetTree,
    building_height_m,
)
from beamtwin.scenes.streets.roads import CROSSING_M, road_ends

BAY_LENGTH_M = 6.5
LAMP_ARM_M = 1.8
FAR_M = 70.0
BUILDING_DEPTH_M = 14.0
WALLS = {"brick": 0.45, "concrete": 0.45, "glass": 0.1}
"""The share of procedural buildings of each material."""


def _built_up(line: np.ndarray, middle: np.ndarray, extent_m: float) -> tuple[float, float]:
    """The stretch of a line that lies within `extent_m` of its point nearest the street's middle."""
    nearest_m = round(shapely.LineString(line).project(shapely.Point(middle)), 6)
    return max(nearest_m - extent_m, 0.0), min(nearest_m + extent_m, lines.length(line))


def _sides(plan: SitePlan) -> Iterator[tuple[Road, int]]:
    return product(plan.roads, (1, -1))


def _is_left(road: Road, side: int, site: SiteSettings) -> bool:
    """Whether a side of a road is the street's left. A cross street has two left sides."""
    if site.kind != "junction" and site.kind != "lanes":
        return side > 0
    heading = np.radians(site.heading_deg)
    return bool(side * lines.unit(road.centre[-1] - road.centre[0]) @ (np.cos(heading), np.sin(heading)) > -0.5)


def add_buildings(plan: SitePlan, site: SiteSettings, middle: np.ndarray, keep_clear: shapely.Geometry) -> None:
    """Line both sides of each road with buildings, leaving out any that would stand on something else."""
    pavement_m = site.verge_m + site.pavement_m
    taken = [plan.carriageway.buffer(pavement_m - 0.3), keep_clear, *(other.footprint for other in plan.buildings)]
    for index, (road, side) in enumerate(_sides(plan)):
        rng = stream(site.seed, "buildings", index)
        setback_m = site.setback_m[0 if _is_left(road, side, site) else 1]
        front = lines.shifted(road.centre, side * (road.kerb_m(side) + pavement_m + setback_m))
        along_m, end_m = _built_up(front, middle, site.extent_m)
        while along_m < end_m - 3:
            # Far buildings are wider, which spares the tracer facets that hardly matter.
            far = np.linalg.norm(lines.at(front, along_m) - middle) / FAR_M
            width_m = rng.uniform(*site.frontage_m) * np.clip(far**2, 1, 4)
            # Neighbours overlap a little, or rays would slip between them.
            corners = lines.at(front, np.array([along_m - 0.02, along_m + width_m + 0.02]))
            inward = side * lines.left_of(lines.unit(corners[1] - corners[0]))
            corners += inward * rng.uniform(0.0, 0.7)
            footprint = shapely.Polygon([*corners, *(corners[::-1] + inward * BUILDING_DEPTH_M)])
            if shapely.intersects(footprint, taken).any():
                along_m += 0.5
                continue
            floors = rng.integers(site.floors[0], site.floors[1] + 1)
            material = str(rng.choice(list(WALLS), p=list(WALLS.values())))
            plan.buildings.append(Building(footprint, building_height_m(int(floors)), material))
            taken.append(footprint.buffer(-0.1))
            along_m += width_m + site.gap_m * rng.uniform(0.3, 1.7)


def grow_tree(place: np.ndarray, rng: np.random.Generator, height_m: float | None = None) -> StreetTree:
    height_m = height_m or rng.uniform(6.0, 8.0)
    return StreetTree(place, height_m, height_m * rng.uniform(0.27, 0.33))


def stand_lamp(plan: SitePlan, place: np.ndarray) -> Lamp:
    """A lamp whose arm reaches towards the nearest road, or east where there is none."""
    ends = shapely.get_coordinates(shapely.shortest_line(shapely.Point(place), plan.carriageway))
    has_road = len(ends) > 0 and np.any(ends[1] != ends[0])
    return Lamp(place, LAMP_ARM_M * (lines.unit(ends[1] - ends[0]) if has_road else np.array([1.0, 0.0])))


def add_furniture(plan: SitePlan, site: SiteSettings, middle: np.ndarray, facing: np.ndarray) -> None:
    """Stand lamps and trees along the verges. `facing` is the base station's heading, as a unit vector."""
    kerb = plan.carriageway.buffer(0.3)
    walls = shapely.union_all([building.footprint for building in plan.buildings])

    def is_free(place: np.ndarray, radius_m: float) -> bool:
        point, range_m = shapely.Point(place), float(np.linalg.norm(place))
        others = [thing.place for things in (plan.lamps, plan.trees) for thing in things]
        if kerb.contains(point) or walls.distance(point) < 0.5 or range_m < radius_m + 1:
            return False
        if any(np.linalg.norm(place - other) < 3.2 for other in others):
            return False
        in_front = place @ facing > 0.6 * range_m - 1.5 * radius_m
        before_road = shapely.LineString([(0, 0), place]).intersection(plan.carriageway).length < 1
        return not (site.clear_view and in_front and before_road and range_m < 45)

    def places(spacing_m: float, phase: float) -> Iterator[np.ndarray]:
        for road, side in _sides(plan) if spacing_m else ():
            verge = lines.shifted(road.centre, side * (road.kerb_m(side) + max(0.45, site.verge_m / 2)))
            start_m, end_m = _built_up(verge, middle, min(site.extent_m, FAR_M))
            for along_m in np.arange(start_m + (phase + 0.25 * side) % 1 * spacing_m, end_m, spacing_m):
                yield lines.at(verge, along_m)

    for place in places(site.lamp_spacing_m, 0.4):
        if is_free(place, 1.0):
            plan.lamps.append(stand_lamp(plan, place))
    rng = stream(site.seed, "trees")
    for place in places(site.tree_spacing_m, 0.6):
        tree = grow_tree(place, rng)
        if is_free(place, tree.crown_radius_m):
            plan.trees.append(tree)


def add_bays(plan: SitePlan, kerb_side: int) -> None:
    ends = road_ends(plan.roads)
    for road, side in _sides(plan):
        if road.parking[side < 0]:
            strip = lines.shifted(road.centre, side * (road.half_width_m + PARKING_WIDTH_M / 2))
            start_m, end_m = (end.trim_m + CROSSING_M + BAY_LENGTH_M for end in ends[road])
            along_m = np.arange(start_m, lines.length(strip) - end_m, BAY_LENGTH_M)
            east, north = (side * kerb_side * lines.direction(strip, along_m)).T
            plan.bays += map(Bay, *lines.at(strip, along_m).T, np.arctan2(north, east))
