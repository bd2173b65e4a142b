"""Making a scenario's passes."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.streets.layout import make_plan
from beamtwin.scenes.streets.plan import SitePlan
from beamtwin.scenes.traffic import bystanders, flow, replay
from beamtwin.scenes.traffic.flights import with_drones
from beamtwin.scenes.traffic.posed_bodies import PosedBodies
from beamtwin.scenes.traffic.staging import Staging
from beamtwin.scenes.traffic.users import with_users
from beamtwin.scenes.world import Pass

MAX_DRAWS = 40

MAX_SIZED_PASSES = 256
_sized: dict[tuple[Staging, SitePlan, int, int], tuple[np.ndarray, PosedBodies]] = {}
"""The vehicles that `pass_size` has driven, kept for `make_pass`, which a job calls soon after."""
_sized_lock = threading.Lock()


class PassSize(NamedTuple):
    moments: int
    users: int


def num_passes(scenario: Scenario) -> int | None:
    """How many passes the scenario's trajectory file holds, or None for simulated traffic, which never runs out."""
    return None if scenario.traffic.file is None else len(replay.load_replay(scenario).passes)


def make_pass(scenario: Scenario, seed: int, index: int) -> Pass:
    """One drive of the transmitter, which is body 0, with at least one frame. It depends on no other pass."""
    if scenario.traffic.file is None:
        drive = _simulated_pass(Staging.of(scenario), seed, index)
        carriers: Sequence[int] = drive.driven
    else:
        drive, carriers = replay.replay_pass(replay.load_replay(scenario), seed, index)
    return with_users(with_drones(drive, scenario, seed, index), carriers, scenario)


def pass_size(scenario: Scenario, seed: int, index: int) -> PassSize:
    """That of `make_pass`, in about half its time."""
    if scenario.traffic.file is not None:  # a recorded pass may have too few vehicles for all users
        drive = make_pass(scenario, seed, index)
        return PassSize(len(drive), len(drive.users))
    key = Staging.of(scenario), make_plan(scenario.site, scenario.base_station), seed, index
    time_s, vehicles = _vehicles(*key)
    with _sized_lock:
        _sized[key] = time_s, vehicles
        if len(_sized) > MAX_SIZED_PASSES:
            del _sized[next(iter(_sized))]  # the oldest
    return PassSize(len(time_s), scenario.num_users)


def _simulated_pass(staging: Staging, seed: int, index: int) -> Pass:
    plan = make_plan(staging.site, staging.base_station)
    traffic, yaw_deg = staging.traffic, staging.base_station.yaw_deg
    key = staging, plan, seed, index
    with _sized_lock:
        sized = _sized.pop(key, None)
    time_s, vehicles = sized or _vehicles(*key)
    groups = [vehicles]
    if traffic.parked and plan.bays:
        rng = stream(seed, "parking", index)
        groups.append(bystanders.parked_cars(plan, yaw_deg, traffic.parked, len(time_s), rng))
    if traffic.pedestrians and plan.walkways:
        rng = stream(seed, "walking", index)
        groups.append(bystanders.pedestrians(plan, yaw_deg, traffic.pedestrians, time_s, rng))
    everyone = PosedBodies.together(groups)
    everyone = everyone.without(everyone.overlapping())  # only bystanders go, since the vehicles come first
    return everyone.to_pass(time_s, plan.origin, driven=tuple(range(len(vehicles.bodies))))


def _vehicles(staging: Staging, plan: SitePlan, seed: int, index: int) -> tuple[np.ndarray, PosedBodies]:
    """The driver model keeps vehicles apart along their lanes, but a long one can sweep into the next in a bend."""
    routes = flow.stage_routes(staging, plan)
    rng = stream(seed, "traffic", index)
    for _ in range(MAX_DRAWS):
        if driven := flow.drive_pass(routes, staging.traffic, rng):
            time_s, vehicles = driven
            if not vehicles.overlapping().any():
                return time_s, vehicles
    raise InputError(
        f"In {MAX_DRAWS} tries, {staging.traffic.vehicles} vehicles always jammed or touched on these lanes. Lower "
        "traffic.vehicles or traffic.spread_m, or move the lanes further apart."
    )
