"""Keeping lanes out of a plan's buildings and above its ground."""

from dataclasses import replace

import numpy as np
import shapely

from beamtwin.scenes.streets import lines, terrain
from beamtwin.scenes.streets.plan import TALLEST_M, Building, Misplaced, Road, Route, SitePlan

CLEARANCE_M = 1.6
"""From the middle of a lane to a wall: half a bus, and how far it strays from the middle."""
OVERHANG_M = 6.0
"""How far a bus reaches past the end of its lane."""
SHORTEST_M = 30.0
"""A shorter stretch between two buildings is not driven."""
NARROWEST_M = 2.8
LOWEST_PASSAGE_M = 3.0
"""A lane of the user's may lead under a building that is this far above it."""


def check_users_lanes(plan: SitePlan, flat_ground: bool) -> None:
    """Refuse a lane that leads through one of the plan's buildings, or under its flat ground."""
    footprints = shapely.STRtree([building.footprint for building in plan.buildings])
    for number, route in enumerate(plan.routes):
        if flat_ground and route.points[:, 2].min() < -terrain.KERB_M:
            raise Misplaced(
                f"site.lanes[{number}] lies {-route.points[:, 2].min():g} m below the ground, which is at height 0. "
                "Leave the heights out of its points_m, or set site.ground = false."
            ).at(route.points[route.points[:, 2].argmin()] + plan.origin)
        way = terrain.densified(route.points)
        for step, index in footprints.query(lines.segments(way), "intersects").T:
            building, (east, north, up) = plan.buildings[index], way[step] + plan.origin
            if building.base_m - LOWEST_PASSAGE_M < up - building.foot_m < building.height_m - terrain.KERB_M:
                raise Misplaced(
                    f"site.lanes[{number}] leads through a building at ({east:.1f}, {north:.1f}). Move its points_m, "
                    "or remove the building from site.blocks or with site.buildings = false."
                ).at((east, north))


def walls_of(buildings: list[Building]) -> shapely.STRtree:
    """The footprints of those that a lorry can't pass under."""
    return shapely.STRtree([building.footprint for building in buildings if building.base_m < TALLEST_M])


def narrowed(road: Road, walls: shapely.STRtree) -> Road:
    """The road with its lanes as much narrower as the nearest wall needs, if they then still hold a vehicle."""
    gaps = road.forward + road.backward - 1
    _, distance_m = walls.query_nearest(shapely.LineString(road.centre), road.half_width_m + 1, return_distance=True)
    if gaps == 0 or len(distance_m) == 0:
        return road
    width_m = 2 * (distance_m[0] - CLEARANCE_M - 0.01) / gaps
    return replace(road, lane_width_m=width_m) if NARROWEST_M <= width_m < road.lane_width_m else road


def clear_part(route: Route, walls: shapely.STRtree) -> Route | None:
    """A road's route, or its stretch nearest the base station along which no vehicle touches a wall."""
    length_m = lines.length(route.points)
    ends = np.array([0, length_m])
    bumpers = route.points[[0, -1], :2] + [[-OVERHANG_M], [OVERHANG_M]] * lines.direction(route.points, ends)
    swept = np.vstack([bumpers[0], route.points[:, :2], bumpers[1]])
    if len(walls.query(shapely.LineString(swept), "dwithin", CLEARANCE_M)) == 0:
        return route

    along_m = np.arange(0, length_m + 2 * OVERHANG_M) - OVERHANG_M
    points = lines.at(swept, along_m + OVERHANG_M)
    steps = lines.segments(points)
    clear = ~np.isin(np.arange(len(steps)), walls.query(steps, "dwithin", CLEARANCE_M)[0])
    stretches = [(start, end) for start, end in lines.runs(clear) if end - start > SHORTEST_M]
    if not stretches:
        return None
    start, end = min(stretches, key=lambda stretch: np.hypot(*points[slice(*stretch)].T).min())
    start_m, end_m = along_m[start] + OVERHANG_M, along_m[end] - OVERHANG_M
    junctions_m = tuple((near - start_m, far - start_m) for near, far in route.junctions_m)
    return replace(route, points=lines.cut(route.points, start_m, end_m), junctions_m=junctions_m)
