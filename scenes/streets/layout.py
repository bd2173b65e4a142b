"""From a scenario's settings to the plan of its site."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import shapely

from beamtwin.common.errors import InputError
from beamtwin.common.files import file_version
from beamtwin.common.seeds import stream
from beamtwin.scenes.settings.site import BaseStation, SiteSettings
from beamtwin.scenes.streets import clearance, lines, roads, roadside
from beamtwin.scenes.streets.placement import Placed, check_in_the_open
from beamtwin.scenes.streets.plan import Bay, Building, Road, Route, SitePlan, noting, raise_first

ROAD_REACH_M = 400.0
"""How far a procedural road runs from its middle: far enough that no vehicle reaches its end during a pass."""


def has_ground(site: SiteSettings) -> bool:
    return site.kind != "mesh" if site.ground is None else site.ground


def make_plan(site: SiteSettings, station: BaseStation) -> SitePlan:
    """The plan of a site. It is shared between callers, who must not change it."""
    plan = draft_plan(site, station)
    raise_first(plan.faults)
    return plan


def draft_plan(site: SiteSettings, station: BaseStation) -> SitePlan:
    """The same, even if the base station or a lane is where it can't be. Its `faults` say so."""
    version = file_version(site.file)
    return _lay_out(site, station, (version, *map(file_version, _named_files(site, version))))


@lru_cache(maxsize=8)
def _named_files(site: SiteSettings, version: object) -> list[Path]:
    return site.named_files()


@lru_cache(maxsize=8)
def _lay_out(site: SiteSettings, station: BaseStation, version: object) -> SitePlan:
    plan = SitePlan(np.array([*station.position_m[:2], 0.0]))
    if station.location_deg is not None and site.kind != "map":
        raise InputError("base_station.location_deg needs site.kind = 'map'. Use base_station.position_m instead.")
    plan.routes = [
        Route(_lane_points(plan, lane.points_m), lane.width_m, lane.weight, lane.speed_kmh, lane.spread_m)
        for lane in site.lanes
    ]
    if site.kind == "map":
        from beamtwin.scenes.streets.maps import add_map

        add_map(plan, site, station)
    elif site.kind == "lanes":
        plan.roads = [Road(route.points[:, :2], 1, 0, route.width_m) for route in plan.routes]
        plan.carriageway = roads.carriageway(plan.roads)
    elif site.kind not in ("empty", "mesh"):
        plan.roads = _street(site, _local(plan, site.origin_m))
        plan.carriageway = roads.carriageway(plan.roads)
    _add_users_things(plan, site)
    if site.kind == "mesh":
        from beamtwin.scenes.streets.user_scene import add_mesh

        add_mesh(plan, site, station)
    elif site.kind not in ("empty", "map"):
        _line_the_street(plan, site, station)
    if site.lanes:
        with noting(plan.faults):
            clearance.check_users_lanes(plan, flat_ground=has_ground(site) and site.kind != "mesh")
    else:
        walls = clearance.walls_of(plan.buildings)
        found = roads.find_routes(plan.roads, site.kerb_side, site.kind == "map" and site.through_routes)
        routes = (clearance.clear_part(route, walls) for route in found)
        plan.routes = [route for route in routes if route is not None]
    plan.walkways = _walkways(plan, site)
    with noting(plan.faults):
        check_in_the_open(Placed.base_station(station), plan, has_ground(site))
    return plan


def _local(plan: SitePlan, places: tuple) -> np.ndarray:
    """World coordinates (..., 2) in the plan's axes, rounded so that a site moved far away is the same site."""
    return np.round(np.array(places, float) - plan.origin[:2], 6)


def _lane_points(plan: SitePlan, points_m: tuple[tuple[float, ...], ...]) -> np.ndarray:
    places = _local(plan, tuple(point[:2] for point in points_m))
    return lines.without_repeats(np.column_stack([places, [sum(point[2:]) for point in points_m]]))


def _street(site: SiteSettings, middle: np.ndarray) -> list[Road]:
    """The roads of a procedural street, drawn as complex numbers along the real axis and then turned."""
    parking = (site.parking in ("left", "both"), site.parking in ("right", "both"))
    if site.kind == "junction":
        arms = [(np.array([0, ROAD_REACH_M * way]), parking[::step]) for way, step in ((1, 1), (-1, -1))]
        arms += [(np.array([0, ROAD_REACH_M * way]), (False, False)) for way in (1j, -1j)]
    elif site.kind == "curved" and abs(site.bend_deg) > 0.1:
        angles = np.radians(site.bend_deg) * np.linspace(-0.5, 0.5, int(abs(site.bend_deg) / 2) + 3)
        arc = 1j * np.sign(site.bend_deg) * site.bend_radius_m * (1 - np.exp(1j * angles))
        before, after = ROAD_REACH_M * np.exp(1j * angles[[0, -1]])
        arms = [(np.array([arc[0] - before, *arc, arc[-1] + after]), parking)]
    else:
        arms = [(np.array([-ROAD_REACH_M, ROAD_REACH_M]), parking)]
    turned = [(line * np.exp(1j * np.radians(site.heading_deg)), sides) for line, sides in arms]
    count = site.lanes_each_way
    return [
        Road(middle + np.column_stack([line.real, line.imag]), count, count, site.lane_width_m, (sides[0], sides[1]))
        for line, sides in turned
    ]


def _add_users_things(plan: SitePlan, site: SiteSettings) -> None:
    for number, block in enumerate(site.blocks):
        footprint = shapely.Polygon(_local(plan, block.footprint_m))
        if not footprint.is_valid:
            raise InputError(
                f"The outline of site.blocks[{number}] crosses itself. List its corners in order around it."
            )
        plan.buildings.append(Building(footprint, block.height_m, block.material))
    rng = stream(site.seed, "own trees")
    plan.trees += [roadside.grow_tree(_local(plan, place), rng) for place in site.trees_m]
    plan.lamps += [roadside.stand_lamp(plan, _local(plan, place)) for place in site.lamps_m]
    for east, north, heading_deg in site.bays:
        east, north = _local(plan, (east, north))
        plan.bays.append(Bay(east, north, np.radians(heading_deg)))


def _line_the_street(plan: SitePlan, site: SiteSettings, station: BaseStation) -> None:
    facing = np.array([np.cos(np.radians(station.yaw_deg)), np.sin(np.radians(station.yaw_deg))])
    middle, keep_clear = _local(plan, site.origin_m), shapely.Polygon()
    if site.kind == "lanes":
        # The user has placed the lanes and the mast but no building, so the buildings make room for both.
        middle = np.zeros(2)
        near = plan.carriageway.intersection(
            shapely.Point(0, 0).buffer(plan.carriageway.distance(shapely.Point(0, 0)) + 70)
        )
        rim = shapely.get_coordinates(near.segmentize(3.0))
        keep_clear = shapely.MultiLineString([[(0, 0), point] for point in rim]).union(shapely.Point(0, 0).buffer(3))
    if site.buildings:
        roadside.add_buildings(plan, site, middle, keep_clear)
    roadside.add_furniture(plan, site, middle, facing)
    roadside.add_bays(plan, site.kerb_side)


def _walkways(plan: SitePlan, site: SiteSettings) -> list[np.ndarray]:
    if plan.carriageway.is_empty:
        return []
    obstacles = [building.footprint.buffer(0.9) for building in plan.buildings if building.base_m < 2]
    obstacles += [shapely.Point(thing.place).buffer(0.9) for things in (plan.trees, plan.lamps) for thing in things]
    middles = plan.carriageway.buffer(site.verge_m + site.pavement_m / 2).boundary
    clear = middles.intersection(shapely.Point(0, 0).buffer(150)).difference(shapely.union_all(obstacles))
    parts = shapely.get_parts(shapely.line_merge(clear))
    return [lines.without_repeats(shapely.get_coordinates(part)) for part in parts if part.length > 10]
