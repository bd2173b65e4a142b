"""Passes through every station's sensors, into rows: one for each station, user and moment."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError, suggest
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.station import SECTIONS
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic.users import antenna_on
from beamtwin.scenes.world import Pass, to_world
from beamtwin.sim.data.links import link_code
from beamtwin.sim.data.schema import BUILT_IN, Field, check_new_field
from beamtwin.sim.data.shard import Shard
from beamtwin.sim.paths import Paths
from beamtwin.sim.planning import PlannedPass
from beamtwin.sim.sensors import Observation, Sensor
from beamtwin.sim.sensors.camera import Camera
from beamtwin.sim.sensors.gps import Gps
from beamtwin.sim.sensors.lidar import Lidar
from beamtwin.sim.sensors.radar import Radar
from beamtwin.sim.sensors.radio import BeamPowers, Propagation
from beamtwin.sim.sensors.ranging import RangingSensor
from beamtwin.sim.sensors.rows import as_column, as_ragged

RANGING: tuple[RangingSensor, ...] = (Lidar(), Radar())
"""The built-in sensors that are off by default."""


def built_in_sensors(images: bool) -> tuple[Sensor, ...]:
    return Propagation(), BeamPowers(), Camera(images), Gps()


def ranging_sensors(scenario: Scenario) -> tuple[RangingSensor, ...]:
    """Those that some station has."""
    stations = scenario.all_stations()
    return tuple(sensor for sensor in RANGING if any(map(sensor.is_at, stations)))


def own_fields(sensors: Sequence[Sensor]) -> dict[str, Field]:
    """The fields of ranging sensors and of a user's own, whose declarations are checked here."""
    fields: dict[str, Field] = {}
    for sensor in sensors:
        name = type(sensor).__name__
        declared = getattr(sensor, "fields", None)
        if not isinstance(sensor, Sensor) or not isinstance(declared, Mapping) or not declared:
            raise InputError(f"{sensor!r} is no sensor. Give an instance of a beamtwin.sim.Sensor that has `fields`.")
        if isinstance(sensor.reads, str):
            raise InputError(f"{name} must list what it reads. Write reads = [{sensor.reads!r}].")
        for section in set(sensor.reads) - set(SECTIONS):
            raise InputError(f"{name} reads {section!r}, which a station does not have. {suggest(section, SECTIONS)}")
        for key, field in sensor.fields.items():
            if not isinstance(sensor, RangingSensor):
                check_new_field(key, field, name)
            if key in fields:
                raise InputError(f"Two sensors write the field {key!r}. Rename one.")
            fields[key] = field
    return fields


@dataclass(frozen=True)
class Recorder:
    """A scenario's stations with their sensors. It can be sent to a worker."""

    scenario: Scenario
    seed: int
    sensors: tuple[Sensor, ...]
    num_beams: int
    """Of the station that has most."""
    stations: tuple[int, ...] = ()
    """The numbers of those that observe, if not all do."""

    def record_shard(self, passes: Sequence[PlannedPass]) -> Shard:
        """Rows in order of pass, station, user and moment."""
        site, drives = build_site(self.scenario), [one.drive(self.scenario, self.seed) for one in passes]
        stations = [self.scenario.station(number) for number in self.stations or range(self.scenario.num_stations)]
        by_pass = [
            [Observation(station, site, drive, self.seed, one.pass_id) for station in stations]
            for one, drive in zip(passes, drives, strict=True)
        ]
        # One sensor takes all the passes before the next does, which keeps its code in the processor's cache.
        for sensor, seen in product(self.sensors, chain.from_iterable(by_pass)):
            if sensor.is_at(seen.station):
                seen.recorded.update(_observe(sensor, seen))
        with_paths = any("paths" in seen.recorded for seen in by_pass[0])
        return Shard.concatenate(
            [
                self._rows(seen, one.first_moment, with_paths)
                for one, observations in zip(passes, by_pass, strict=True)
                for seen in observations
            ]
        )

    def _rows(self, seen: Observation, first_moment: int, with_paths: bool) -> Shard:
        """What one station recorded of one pass. with_paths: some station has traced them."""
        drive, users = seen.drive, len(seen.users)
        columns, records, files = _identity(seen, self._first_frame_id(drive, seen.pass_id), first_moment), {}, {}
        for sensor in self.sensors:
            for name, field in sensor.fields.items():
                if field.suffix:
                    files[name] = list(seen.recorded.get(name, [None] * len(drive))) * users
                elif field.ragged:
                    records[name] = as_ragged(name, field, seen)
                else:
                    columns[name] = as_column(name, field, seen, self.num_beams)
        paths = Paths.concatenate(seen.recorded["paths"]) if "paths" in seen.recorded else None
        if paths is None and with_paths:  # a camera alone
            paths = Paths.empty(users * len(drive), 0, seen.station.radio.max_depth).as_stored()
        pictures = list(seen.recorded.get("pictures", ())) * users
        return Shard(columns, paths, pictures, records, {seen.pass_id: drive}, files)

    def _first_frame_id(self, drive: Pass, pass_id: int) -> np.ndarray:
        """It follows from where the pass's own vehicle starts, so it holds for any stations, sensors and users."""
        antenna_m = np.array(antenna_on(drive.bodies[0], self.scenario.traffic))
        start_m = to_world(antenna_m, drive.position_m[0, 0], drive.yaw_rad[0, 0])
        return np.frombuffer(hashlib.sha256(np.append(start_m.round(6), pass_id).tobytes()).digest()[:8], np.uint64)


def _observe(sensor: Sensor, seen: Observation) -> Mapping[str, Any]:
    """A user's sensor works on a copy and adds only its own fields, so that it can change no other's data."""
    if isinstance(sensor, RangingSensor) or not sensor.fields.keys().isdisjoint(BUILT_IN):
        return sensor.observe(seen)
    values = sensor.observe(seen.copy())
    for name in sensor.fields:
        if not isinstance(values, Mapping) or name not in values:
            raise InputError(
                f"{type(sensor).__name__} declares the field {name!r}, but its `observe` did not return it. "
                "Return a dict with each field by its name."
            )
    return {name: copy.deepcopy(values[name]) for name in sensor.fields}  # it may fill the same arrays again


def _identity(seen: Observation, first_id: np.ndarray, first_moment: int) -> dict[str, np.ndarray]:
    """Which link and moment each row is, and where its user truly was."""
    drive, station = seen.drive, seen.station
    step = np.tile(np.arange(len(drive)), len(drive.users))
    user_id = np.repeat([user.number for user in drive.users], len(drive)).astype(np.int32)
    return {
        "frame_id": (first_id + step.astype(np.uint64)) ^ link_code(station.number, user_id),
        "pass_id": np.full(len(step), seen.pass_id),
        "station_id": np.full(len(step), station.number, np.int32),
        "user_id": user_id,
        "moment": first_moment + step,
        "time": drive.time_s[step],
        "true_position": (seen.antennas_m - station.position_m).reshape(-1, 3),
    }
