"""Building a scenario's site."""

from functools import lru_cache, partial

import numpy as np

from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.site import SiteSettings
from beamtwin.scenes.streets import placement
from beamtwin.scenes.streets.layout import has_ground, make_plan
from beamtwin.scenes.streets.looks import visual_mesh
from beamtwin.scenes.streets.placement import Placed
from beamtwin.scenes.streets.plan import Misplaced, SitePlan, noting, raise_first
from beamtwin.scenes.streets.solids import radio_mesh
from beamtwin.scenes.world import Site


def build_site(scenario: Scenario) -> Site:
    """What stands still in a scenario. It depends on `site` and `base_station` alone, and is built once per process.

    Further stations and fixed users shape nothing: one that stands where it can't is refused.
    """
    plan = make_plan(scenario.site, scenario.base_station)
    if scenario.stations or scenario.users:
        raise_first(place_faults(scenario, plan))
    return site_of(plan, scenario.site)


@lru_cache(maxsize=4)
def place_faults(scenario: Scenario, plan: SitePlan) -> list[Misplaced]:
    """Of the further stations and the fixed users."""
    stations, radios = [], [Placed.base_station(scenario.base_station)]
    for number, station in enumerate(scenario.stations, 1):
        stations.append(Placed(f"Station {number}", f"stations.{number}.position_m", station.position_m))
        if station.radio:
            radios.append(stations[-1])
    users = [
        Placed(f"Fixed user {number}", "its position_m under [[users]]", position_m)
        for number, position_m in scenario.fixed_users.items()
    ]
    faults: list[Misplaced] = []
    for placed in (*stations, *users):
        with noting(faults):
            check_place(placed, plan, scenario)
    for user in users:
        with noting(faults):
            placement.check_apart(user, radios)
    return faults


def check_place(placed: Placed, plan: SitePlan, scenario: Scenario) -> None:
    """Refuse a place where no antenna can be."""
    site = scenario.site
    placement.check_in_the_open(placed, plan, has_ground(site))
    placement.check_outside_posts(placed, plan)
    if plan.imported is not None:
        placement.check_outside_mesh(placed, plan.imported, site)
    if site.kind == "map":
        placement.check_on_the_map(placed, plan, site)
    if scenario.traffic.file is None:
        placement.check_off_the_lanes(placed, plan)


@lru_cache(maxsize=4)
def site_of(plan: SitePlan, site: SiteSettings) -> Site:
    return Site(
        radio_mesh(plan, site.ground_material if has_ground(site) else None),
        partial(visual_mesh, plan, site),
        np.reshape([tree.crown for tree in plan.trees], (-1, 6)) + np.pad(plan.origin, (0, 3)),
        np.reshape([lamp.light for lamp in plan.lamps], (-1, 3)) + plan.origin,
    )
