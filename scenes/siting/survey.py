"""A scenario's site as far as it can be laid out, and what is wrong with the places in it."""

from functools import cached_property

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.angles import wrapped_deg
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.site import BaseStation
from beamtwin.scenes.siting.heights import HeightMap
from beamtwin.scenes.streets import lines
from beamtwin.scenes.streets.layout import draft_plan
from beamtwin.scenes.streets.maps import middle_of_map
from beamtwin.scenes.streets.site import place_faults, site_of
from beamtwin.scenes.traffic import make_pass
from beamtwin.scenes.traffic.replay import load_replay

ANTENNA_M = 1.6
"""The height of a car's antenna over the road."""
SPACING_M = 2.0


class Survey:
    """Everything here is in world axes."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, site, station = scenario, scenario.site, scenario.base_station
        self.is_placed = station.location_deg is not None or station.position_m != BaseStation().position_m
        """Whether the user has put the base station somewhere."""
        if site.kind == "map" and not self.is_placed:
            middle_m = np.round(middle_of_map(site))
            if np.hypot(*middle_m) > site.map_radius_m / 2:  # a map in metres, far from their zero
                self.scenario = scenario.override({"base_station.position_m": [*middle_m, station.position_m[2]]})
        self.plan = draft_plan(site, self.scenario.base_station)
        built = site_of(self.plan, site)
        self.mesh, self.foliage = built.radio, built.foliage

    @cached_property
    def faults(self) -> list[InputError]:
        """What `simulate` would refuse. Those that have a place are `Misplaced`."""
        faults: list[InputError] = [*self.plan.faults, *place_faults(self.scenario, self.plan)]
        if not faults:
            try:
                make_pass(self.scenario, 0, 0)
            except InputError as error:
                faults.append(error)
        return faults

    @property
    def has_sound_lanes(self) -> bool:
        return bool(self.plan.routes) and not any(str(fault).startswith("site.lanes") for fault in self.plan.faults)

    @cached_property
    def middle_m(self) -> np.ndarray:
        """(2,): where to look for places: at a mesh's lanes, or at its middle unless the base station stands on it."""
        station_m, imported = self.plan.origin[:2], self.plan.imported
        if imported is None or not len(imported.vertices):
            return station_m
        if self.has_sound_lanes:
            road_m = self.road_points[:, :2]
            return road_m[
                np.linalg.norm(road_m - (station_m if self.is_placed else road_m.mean(axis=0)), axis=1).argmin()
            ]
        low_m, high_m = self.bounds_m
        is_inside = self.is_placed and ((low_m <= station_m) & (station_m <= high_m)).all()
        return station_m if is_inside else np.median(imported.vertices[:, :2], axis=0)

    @cached_property
    def bounds_m(self) -> tuple[np.ndarray, np.ndarray]:
        """The south-west and north-east corners of what stands."""
        places = [self.plan.origin[None, :2] + [[-1], [1]]] if self.plan.imported is None else []
        places += [np.reshape(one.footprint.bounds, (2, 2)) + self.plan.origin[:2] for one in self.plan.buildings]
        if self.plan.imported is not None:
            places.append(self.plan.imported.vertices[:, :2])
        places_m = np.vstack(places)
        return places_m.min(axis=0), places_m.max(axis=0)

    def heights(self, low_m: np.ndarray, high_m: np.ndarray) -> HeightMap:
        """Of a rectangle. A mesh that has no ground plane ends where its triangles do."""
        if self.plan.imported is not None and not self.scenario.site.ground:
            first_m, last_m = np.maximum(low_m, self.bounds_m[0]), np.minimum(high_m, self.bounds_m[1])
            if (first_m < last_m).all():
                return HeightMap.of(self.mesh, first_m, last_m)
        return HeightMap.of(self.mesh, low_m, high_m)

    def location_deg(self, place_m: np.ndarray) -> list[float]:
        """The latitude and longitude of a place on a map that says where it is."""
        assert self.plan.from_degrees is not None
        longitude, latitude = self.plan.from_degrees.transform(place_m[0], place_m[1], direction="INVERSE")
        return [round(latitude, 7), round(longitude, 7)]

    def lanes(self) -> list[np.ndarray]:
        """Each lane's points (point, 3), by its number."""
        return [route.points + self.plan.origin for route in self.plan.routes]

    @cached_property
    def road_points(self) -> np.ndarray:
        """(point, 3): wherever vehicles may drive."""
        if self.scenario.traffic.file is not None and not self.faults:
            count = min(len(load_replay(self.scenario).passes), 20)
            antennas_m = np.vstack([make_pass(self.scenario, 0, index).antenna_m for index in range(count)])
            return np.unique((antennas_m / SPACING_M).round(), axis=0) * SPACING_M - np.array([0, 0, ANTENNA_M])
        ways = self.lanes()
        if self.plan.roads and not self.scenario.site.lanes:  # a map's lanes are those near the base station alone
            ways = [np.pad(road.centre, ((0, 0), (0, 1))) + self.plan.origin for road in self.plan.roads]
        points = [lines.at(way, np.arange(0, lines.length(way), SPACING_M)) for way in ways]
        return np.vstack([np.empty((0, 3)), *points])


def in_sector(scenario: Scenario, mast_m: np.ndarray, yaw_deg: float | np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """bool (..., point): in range of a mast, and in the sector in which it would record passes."""
    traffic = scenario.traffic
    half_deg = min(traffic.sector_deg, traffic.window.width_deg / 2 if traffic.recorded_window else 180)
    east, north = (points_m[:, :2] - mast_m[:2]).T
    off_deg = wrapped_deg(np.degrees(np.arctan2(north, east)) - yaw_deg)
    return (np.abs(off_deg) <= half_deg) & (np.hypot(east, north) <= traffic.max_range_m)
