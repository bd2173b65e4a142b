"""A dataset's world under other settings. The sensors' declarations say what has to be observed again."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from beamtwin.common.executor import Executor
from beamtwin.common.groups import places_of
from beamtwin.scenes.scenario import WORLD_SECTIONS, Scenario
from beamtwin.scenes.traffic.users import with_users
from beamtwin.sim.data.combined import CombinedSource
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_code
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.data.passes import pass_slices
from beamtwin.sim.data.shard import Shard, ShardSource
from beamtwin.sim.data.source import About
from beamtwin.sim.data.writing import write_dataset
from beamtwin.sim.link.codebook_making import make_codebook
from beamtwin.sim.planning import SHARD_FRAMES, PlannedPass, plan_passes, plan_shards
from beamtwin.sim.recording import RANGING, Recorder, built_in_sensors, own_fields
from beamtwin.sim.sensors import Sensor
from beamtwin.sim.sensors.radio import Propagation


@dataclass(frozen=True, eq=False)
class Declaration:
    """What one sensor of a dataset reads and writes."""

    name: str
    reads: tuple[str, ...]
    fields: tuple[str, ...]
    sensor: Sensor | None
    """None for a user's sensor that was not given again."""
    is_built_in: bool
    is_recorded: bool = True
    """Whether the dataset's values came from this very sensor."""

    def holds(self, before: Scenario, after: Scenario, station: int) -> bool:
        """Whether what it recorded at a station under one scenario is what it would record under the other."""
        if self.sensor is not None and self.sensor in RANGING:
            stations = [one.station(station) for one in (before, after) if station < one.num_stations]
            if not any(map(self.sensor.is_at, stations)):
                return True
        return self.is_recorded and conditions(before, station, self.reads) == conditions(after, station, self.reads)


def declarations(data: Dataset, given: Sequence[Sensor], needs_images: bool = False) -> list[Declaration]:
    """Of the built-in sensors, then of the user's: those that are given, and the rest as the dataset lists them.

    needs_images: if the dataset has none, its camera has to observe again.
    """
    listed, given_fields = data.source.about.sensors, own_fields(given)
    has_images = bool(data.has_image.any())
    found = [
        _declared(sensor, True, has_images or "has_image" not in sensor.fields)
        for sensor in built_in_sensors(has_images or needs_images)
    ]
    found += [_declared(sensor, True, True) for sensor in RANGING]
    found += [_declared(sensor, False, sensor.describe() in listed) for sensor in given]
    for entry in listed:
        if fields := tuple(name for name in entry["fields"] if name not in given_fields):
            found.append(Declaration(entry["name"], tuple(entry["reads"]), fields, None, False))
    return found


def _declared(sensor: Sensor, is_built_in: bool, is_recorded: bool) -> Declaration:
    name = type(sensor).__name__
    return Declaration(name, tuple(sensor.reads), tuple(sensor.fields), sensor, is_built_in, is_recorded)


def to_run(stale: Sequence[Declaration], declared: Sequence[Declaration]) -> list[Declaration]:
    """The sensors that renew the stale ones' fields. A user's may look at what any other has recorded, so all run."""
    if all(one.is_built_in for one in stale):
        return list(stale)
    return [one for one in declared if one.sensor is not None]


def world(scenario: Scenario) -> Hashable:
    """Equal for scenarios with the same site, drives and users."""
    return tuple(getattr(scenario, name) for name in WORLD_SECTIONS)


def conditions(scenario: Scenario, number: int, reads: Sequence[str]) -> Hashable:
    """All that a sensor which reads these sections depends on at a station. None if there is no such station."""
    if number >= scenario.num_stations:
        return None
    station = scenario.station(number)
    sections = tuple(getattr(station, name) for name in reads)
    return world(scenario), number, station.position_m, station.yaw_deg, station.has_radio, sections


def keeps_drives(stored: Scenario, scenario: Scenario) -> bool:
    """Whether the poses that were stored under one scenario serve the other. Its users may differ, but for drones."""
    if stored.traffic.file is not None and scenario.traffic.users > stored.traffic.users:
        return False  # only the file says which of its other vehicles may transmit
    if list(scenario.drones.values()) != list(stored.drones.values()):
        return False
    traffic = scenario.traffic.model_copy(update={"users": stored.traffic.users})
    return world(scenario.model_copy(update={"traffic": traffic, "users": stored.users})) == world(stored)


def observe_again(
    data: Dataset,
    scenario: Scenario,
    sensors: Sequence[Declaration],
    stations: Sequence[int],
    *,
    moments: int | None = None,
    folder: Path | None = None,
    executor: Executor | None = None,
    keep_pictures: bool = False,
) -> Dataset:
    """Every link of some stations in the passes of `data`, with the fields of these sensors alone.

    The traffic is driven again only if the scenario has other drives, and then for as many moments.

    moments: leaves out the passes that start after so many.
    folder: a scratch place for the result, which is otherwise in memory. The same call finishes a stopped one.
    """
    about, executor = data.source.about, executor or Executor(1)
    assert about.seed is not None
    assert about.scenario is not None
    moments = moments or int(data.moment.max()) + 1
    if keeps_drives(about.scenario, scenario):
        passes = _stored_passes(data, about.scenario, scenario, moments)
    else:
        passes = plan_passes(scenario, about.seed, moments, executor)
    running = tuple(one.sensor for one in sensors if one.sensor is not None)
    beams = _num_beams(scenario, stations)
    keep_drives = any(isinstance(sensor, Propagation) for sensor in running)  # an array on the user turns with it
    recorder = Recorder(scenario, about.seed, running, beams, tuple(stations))
    record = partial(_record, recorder, keep_pictures, keep_drives)
    ranging = [sensor for sensor in running if sensor in RANGING]
    is_bulky = keep_pictures or any(sensor.is_at(scenario.station(n)) for sensor in ranging for n in stations)
    plans = plan_shards(passes, len(stations), SHARD_FRAMES[is_bulky])
    fields = own_fields(ranging + [one.sensor for one in sensors if one.sensor is not None and not one.is_built_in])
    scratch = About(about.name, about.origin, moments * len(stations) * scenario.num_users, beams, seed=about.seed)
    scratch = replace(scratch, own_fields=fields)
    if folder is None:
        shard = Shard.concatenate(list(executor.map(record, (shard for _, shard in plans))))
        return Dataset(ShardSource(replace(scratch, num_frames=len(shard)), shard))
    job = {"seed": about.seed} | ({"scenario": scenario.to_dict()} if keep_drives else {})
    write_dataset(folder, scratch, job, record, plans, executor)
    return open_data(folder)


def same_frames(observed: Dataset, data: Dataset) -> Dataset:
    """The frames of `observed` that have the links and moments of those of `data`, in their order."""
    has, wanted = (link_code(one.station_id, one.user_id) | one.moment.astype(np.uint64) for one in (observed, data))
    return observed.subset(places_of(wanted, has))


class Renewed(CombinedSource):
    """The frames of `data`, with the fields `names` from the same frames of `observed`."""

    def __init__(self, data: Dataset, observed: Dataset, names: Collection[str]) -> None:
        super().__init__(data.source.about, {}, data, observed if "objects" in names else data)
        self.observed, self.names = observed, names
        fields = {**data.source.about.own_fields, **observed.source.about.own_fields}
        self.about = replace(self.about, own_fields=fields)

    def column(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._holder(name).column(name)[rows]

    def records(self, name: str, row: int) -> np.ndarray | None:
        holder = self._holder(name)
        return holder.source.records(name, holder.rows[row])

    def _holder(self, name: str) -> Dataset:
        return self.observed if name in self.names else self.radio


def _num_beams(scenario: Scenario, stations: Sequence[int]) -> int:
    radios = [station for station in map(scenario.station, stations) if station.has_radio]
    return max((make_codebook(station).num_beams for station in radios), default=1)


def _stored_passes(data: Dataset, stored: Scenario, scenario: Scenario, moments: int) -> Iterator[PlannedPass]:
    whole = Dataset(data.source)
    wanted = set(np.unique(data.pass_id).tolist())
    for first in (rows.start for rows in pass_slices(whole.pass_id)):
        pass_id, first_moment = int(whole.pass_id[first]), int(whole.moment[first])
        if pass_id in wanted and first_moment < moments:
            drive = data.source.drive(first)
            if world(scenario) != world(stored):
                carriers = [user.body for user in drive.users if user.number < stored.traffic.users]
                drive = with_users(drive, carriers if scenario.traffic.file else drive.driven, scenario)
            yield PlannedPass(pass_id, first_moment, len(drive), len(drive.users), drive)


def _record(recorder: Recorder, keep_pictures: bool, keep_drives: bool, passes: list[PlannedPass]) -> Shard:
    shard = recorder.record_shard(passes)
    return replace(shard, pictures=shard.pictures if keep_pictures else (), drives=shard.drives if keep_drives else {})
