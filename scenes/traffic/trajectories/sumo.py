"""SUMO's floating-car data (FCD), as XML or as the table that xml2csv and SUMO itself make of it.

SUMO gives the middle of the front bumper, and degrees clockwise from north.
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.tables import Table
from beamtwin.scenes.settings.traffic import TrafficSettings
from beamtwin.scenes.streets.elements import top_elements
from beamtwin.scenes.streets.map_axes import DEGREES
from beamtwin.scenes.streets.plan import SitePlan
from beamtwin.scenes.traffic.trajectories import placing
from beamtwin.scenes.traffic.trajectories.headings import turned_to_true_north
from beamtwin.scenes.traffic.trajectories.kinds import UNKNOWN, Kind, kind_named, kind_set_by_user
from beamtwin.scenes.traffic.trajectories.sumo_run import SumoRun, network_projection, vehicle_types
from beamtwin.scenes.traffic.trajectories.times import clock_seconds, read_times
from beamtwin.scenes.traffic.trajectories.track import Track

TIME_COLUMN = "timestep_time"
TAGS = ("vehicle", "person", "container")
FIRST_SAMPLES = 20_000
"""So many are looked at to tell degrees from metres."""
EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)


class Sample(NamedTuple):
    tag: str
    name: str
    type_name: str
    x: float
    y: float
    z: float
    angle_deg: float
    carrier: str
    """The vehicle that a person rides in, where SUMO was asked to write it."""


class Step(NamedTuple):
    time_s: float
    samples: list[Sample]


def xml_steps(path: Path) -> Iterator[Step]:
    last_s = -math.inf
    for element in top_elements(path, "fcd-export", "a SUMO floating-car file (sumo --fcd-output)"):
        if element.tag != "timestep":
            continue
        where = f"{path}, at time {element.get('time')}"
        try:
            time_s = clock_seconds(element.attrib["time"])
            samples = [_xml_sample(body.tag, body.attrib) for body in element if body.tag in TAGS]
        except KeyError as error:
            raise InputError(f"{where}: {error} is missing. Add it to SUMO's --fcd-output.attributes.") from error
        except ValueError as error:
            raise InputError(f"{where}: {error}. Write numbers like 1234.5.") from error
        if not last_s < time_s < math.inf:
            raise InputError(f"{where}: time does not rise. Keep one run to a file.")
        last_s = time_s
        yield Step(time_s, samples)


def _xml_sample(tag: str, values: dict[str, str]) -> Sample:
    x, y, z = float(values["x"]), float(values["y"]), float(values.get("z", 0))
    angle_deg = float(values.get("angle", math.nan))
    if not math.isfinite(x + y + z) or math.isinf(angle_deg):
        raise ValueError(f"a value of {values['id']} is not finite")
    return Sample(tag, values["id"], values.get("type", ""), x, y, z, angle_deg, values.get("vehicle", ""))


def as_sumo_table(table: Table) -> Table | None:
    """The table with xml2csv's names, if it has those or SUMO's bare attributes. None if it is not SUMO's."""
    names = set(table.columns)
    if TIME_COLUMN in names and any(f"{tag}_x" in names for tag in TAGS):
        return table
    if names >= {"time", "id", "x", "y", "angle", "pos", "lane"}:
        columns = {TIME_COLUMN if name == "time" else f"vehicle_{name}": cells for name, cells in table.columns.items()}
        return replace(table, columns=columns)
    return None


def table_steps(table: Table) -> Iterator[Step]:
    """A row fills the columns of one tag, such as vehicle_x or person_x. That of an empty step has only a time."""
    time_s = read_times(table, TIME_COLUMN, 1.0)
    for row in np.flatnonzero(~np.isfinite(time_s)).tolist():
        raise InputError(f"{table.where(row)} has no {TIME_COLUMN}. Fill it in, or delete the row.")
    samples = {row: sample for tag in TAGS for row, sample in _table_samples(table, tag)}
    usual = ("id", "type", "x", "y", "z", "angle", "vehicle", "speed", "pos", "lane", "edge", "slope")
    table.warn_ignored([TIME_COLUMN, *(f"{tag}_{name}" for tag in TAGS for name in usual)])
    for step_s, rows in groupby(np.argsort(time_s, kind="stable").tolist(), time_s.tolist().__getitem__):
        yield Step(step_s, [samples[row] for row in rows if row in samples])


def _table_samples(table: Table, tag: str) -> Iterator[tuple[int, Sample]]:
    def words(name: str) -> list[str]:
        return table.columns.get(f"{tag}_{name}", [""] * len(table))

    def numbers(name: str) -> np.ndarray:
        return table.numbers(f"{tag}_{name}") if f"{tag}_{name}" in table.columns else np.full(len(table), np.nan)

    places = np.column_stack([numbers("x"), numbers("y"), np.nan_to_num(numbers("z"))])
    names, type_names, angle_deg, carriers = words("id"), words("type"), numbers("angle"), words("vehicle")
    has_name = np.array(names, object) != ""
    for row in np.flatnonzero(has_name != np.isfinite(places).all(axis=1)).tolist():
        raise InputError(f"{table.where(row)} needs all of {tag}_id, {tag}_x and {tag}_y. Fill them in.")
    for row in np.flatnonzero(has_name).tolist():
        x, y, z = places[row].tolist()
        yield row, Sample(tag, names[row], type_names[row], x, y, z, float(angle_deg[row]), carriers[row])


def read_sumo(steps: Iterator[Step], traffic: TrafficSettings, plan: SitePlan, reach_m: float) -> list[Track]:
    """The tracks within reach of the base station. If there are none, the file's first, to show where it lies."""
    assert traffic.file is not None
    run = SumoRun.of(traffic.file)
    first_steps = _first_steps(steps)
    first_tracks = _follow(first_steps, EVERYWHERE, run, traffic)
    if not first_tracks:
        raise InputError(f"{traffic.file} has no vehicle or person in any timestep. Check SUMO's routes and times.")
    placement = placing.make_placement(traffic, plan, _projection(first_tracks, run, traffic, plan))
    tracks = _follow(chain(first_steps, steps), placement.box_around_station(reach_m), run, traffic) or first_tracks
    for track in tracks:
        track.position_m[:, :2] = placement.to_plan(track.position_m[:, :2])
        if not np.isfinite(track.position_m).all():
            raise InputError(f"{traffic.file}: {track.name} is not on the Earth. Check traffic.file_crs.")
    return turned_to_true_north(tracks) if placement.transformers else tracks


def _first_steps(steps: Iterator[Step]) -> list[Step]:
    first, samples = [], 0
    for step in steps:
        first.append(step)
        samples += len(step.samples)
        if samples > FIRST_SAMPLES and len(first) > 10:
            break
    return first


def _projection(
    tracks: list[Track], run: SumoRun, traffic: TrafficSettings, plan: SitePlan
) -> placing.Projection | None:
    if traffic.file_crs:
        return None
    places = np.concatenate([track.position_m[:, :2] for track in tracks])
    # A run on a network without a projection writes metres even if it is asked for degrees.
    said_degrees = run.is_in_degrees and np.ptp(places, axis=0).max() < 2
    if said_degrees or placing.look_like_degrees(places, max(track.top_speed_mps() for track in tracks)):
        return placing.Projection(DEGREES)
    if placing.is_on_earth(traffic, plan) or traffic.network_file:
        return network_projection(run, traffic)
    return None


def _follow(steps: Iterable[Step], box: tuple[float, ...], run: SumoRun, traffic: TrafficSettings) -> list[Track]:
    """A track, in the file's coordinates, for each time that a body is in the box for steps on end."""
    west, south, east, north = box
    pieces: list[tuple[Sample, array]] = []
    last_step: dict[tuple[str, str], array] = {}
    for step in steps:
        this_step = {}
        for sample in _without_passengers(step.samples):
            if not (west <= sample.x <= east and south <= sample.y <= north):
                continue
            body = sample.tag, sample.name
            if body in this_step:
                raise InputError(f"{run.output}, at time {step.time_s:g}: {sample.name} is listed twice. Delete one.")
            if body in last_step:
                this_step[body] = last_step[body]
            else:
                this_step[body] = array("d")
                pieces.append((sample, this_step[body]))
            this_step[body].extend((step.time_s, sample.x, sample.y, sample.z, sample.angle_deg))
        last_step = this_step

    types = vehicle_types(run)

    @cache
    def kind_of(tag: str, type_name: str) -> Kind:
        # SUMO calls an altered type TYPE@VEHICLE.
        name = (type_name.partition("@")[0] or "unknown") if tag == "vehicle" else tag
        return kind_set_by_user(name, traffic) or types.get(name) or kind_named(name) or replace(UNKNOWN, label=name)

    tracks = []
    for first, values in pieces:
        time_s, x, y, z, angle_deg = np.frombuffer(values).reshape(-1, 5).T
        kind, position = kind_of(first.tag, first.type_name), np.column_stack([x, y, z])
        tracks.append(Track(first.name, kind, time_s, position, np.radians(90 - angle_deg), at_front=True))
    return tracks


def _without_passengers(samples: list[Sample]) -> list[Sample]:
    """SUMO lists those who ride in a vehicle at the very place of that vehicle."""
    vehicles = [sample for sample in samples if sample.tag == "vehicle"]
    if len(vehicles) == len(samples):
        return samples
    seats = {(vehicle.x, vehicle.y) for vehicle in vehicles}
    return [one for one in samples if one.tag == "vehicle" or not (one.carrier or (one.x, one.y) in seats)]
