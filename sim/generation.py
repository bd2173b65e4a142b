"""Generating a dataset: passes, seeded by (seed, pass), grouped into shards for the executor."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.executor import Executor
from beamtwin.common.files import FileVersion, StrPath, file_version
from beamtwin.common.machine import memory_bytes
from beamtwin.common.references import instance_of
from beamtwin.scenes.materials import describe, range_notes
from beamtwin.scenes.scenario import Overrides, Scenario, load
from beamtwin.scenes.scenario_files import file_hashes, files_read, scenario_inputs
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass, num_passes
from beamtwin.scenes.world import Pass
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.input_files import files_to_copy, portable
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.data.shard import Shard, ShardSource
from beamtwin.sim.data.source import About
from beamtwin.sim.diagnosis import diagnosed
from beamtwin.sim.first_run import compile_kernels
from beamtwin.sim.link import Link, embed_codebook
from beamtwin.sim.planning import SHARD_FRAMES, PlannedPass, plan_passes, plan_shards
from beamtwin.sim.recording import Recorder, built_in_sensors, own_fields, ranging_sensors
from beamtwin.sim.sensors import Sensor
from beamtwin.sim.sensors.radio import Propagation

MAX_ROWS = 10**9
MAX_ROWS_IN_MEMORY = 200_000
BYTES_PER_ROW = 20_000
"""While a pass is recorded and written, with the 30 or so paths that a link has in a street."""


@checked
def simulate(
    scenario: Scenario | StrPath = "street",
    output: StrPath | None = None,
    *,
    frames: int = 2000,
    seed: int = 0,
    overrides: Overrides = (),
    images: bool = True,
    engine: str | None = None,
    sensors: Sequence[Sensor | type | str] | Sensor | type | str = (),
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Dataset:
    """Simulate `frames` moments into the folder `output`, or into memory without one. Each link has a row in each.

    sensors: your own, besides the built-in ones: each a `Sensor`, or "module:attribute".
    The same call finishes a job that was stopped. The data does not depend on `workers` or `scheduler`.
    """
    given, scenario = scenario, load(load(scenario, overrides), {"radio.engine": engine} if engine else ())
    inputs = scenario_inputs(given, scenario)
    scenario = embed_codebook(scenario)
    versions = {file: file_version(file) for file in files_read(scenario)}
    _check_length(frames, scenario, in_memory=output is None)
    executor, own = Executor(workers, scheduler), own_sensors(sensors)
    passes: Iterable[PlannedPass] = plan_passes(scenario, seed, frames, executor)
    if num_passes(scenario) is not None:
        passes = list(passes)
        frames = sum(planned.moments for planned in passes)
        logging.getLogger(__name__).info("%s gives %d frames.", scenario.traffic.file, frames)
    if workers != 1 and scheduler is None:
        compile_kernels(scenario, seed, images, workers)
    about = _about(scenario, frames, seed, own)
    ranging = ranging_sensors(scenario)
    recorder = Recorder(scenario, seed, (*built_in_sensors(images), *ranging, *own), about.num_beams)
    make = partial(_record_shard, recorder, versions)
    shard_rows = SHARD_FRAMES[images or bool(ranging)]
    plans = plan_shards(passes, scenario.num_stations, shard_rows)
    light = not own and not ranging and scenario.radio.engine == "native"
    if output is None:
        shard = Shard.concatenate(
            list(executor.map(make, [of_shard for _, of_shard in plans], "Simulating", light=light))
        )
        source = ShardSource(replace(about, num_frames=len(shard)), shard, file_hashes(scenario))
        return diagnosed(Dataset(source))

    from beamtwin.sim.data.writing import write_dataset

    job = {"scenario": portable(scenario, Path(output)), "seed": seed, "frames": frames, "images": images}
    job["sensors"] = list(about.sensors)
    job["copies"] = [file.name for file in files_to_copy(scenario)]
    job["inputs"] = file_hashes(scenario)  # a job must not resume on top of files that have changed
    if overwrite:
        make(list(plan_passes(scenario, seed, 1)))  # bad settings must fail before the old dataset goes
    write_dataset(Path(output), about, job, make, plans, executor, overwrite, inputs, light)
    return diagnosed(open_data(output))


def simulate_moment(scenario: Scenario, seed: int, pass_id: int, moment: Pass, station: int) -> Dataset:
    """One station's rows for one frame of a pass: `simulate`'s paths and true powers, with other noise."""
    scenario = embed_codebook(scenario)
    ranging = ranging_sensors(scenario)
    beams = tuple(Link(one).codebook.num_beams if one.has_radio else 0 for one in scenario.all_stations())
    recorder = Recorder(scenario, seed, (*built_in_sensors(True), *ranging), max(beams), (station,))
    shard = recorder.record_shard([PlannedPass(pass_id, 0, len(moment), len(moment.users), moment)])
    about = About(scenario.name, "simulated", len(shard), max(beams), scenario, seed)
    about = replace(about, own_fields=own_fields(ranging), station_beams=beams if len(beams) > 1 else ())
    return Dataset(ShardSource(about, shard, file_hashes(scenario))).at_station(station)


def own_sensors(sensors: Sequence[Sensor | type | str] | Sensor | type | str) -> tuple[Sensor, ...]:
    """A user's sensors as instances, however they were given."""
    listed = [sensors] if isinstance(sensors, Sensor | type | str) else sensors
    return tuple(instance_of(sensor, Sensor, "sensor") for sensor in listed)


def _record_shard(recorder: Recorder, versions: dict[Path, FileVersion], passes: list[PlannedPass]) -> Shard:
    """versions: of the scenario's files when the job began. Every worker reads those files for itself."""
    shard = recorder.record_shard(passes)
    for file, version in versions.items():
        if file_version(file) != version:
            raise InputError(f"{file} changed during the simulation. Put it back and repeat, or pass --overwrite.")
    return shard


def _check_length(frames: int, scenario: Scenario, in_memory: bool) -> None:
    links = scenario.num_stations * scenario.num_users
    limit = (MAX_ROWS_IN_MEMORY if in_memory else MAX_ROWS) // links
    if in_memory and (scan_bytes := _scan_bytes(scenario)):
        limit = min(limit, max(memory_bytes() // scan_bytes, 1))
    if not 1 <= frames <= limit:
        with_links = f" with {links} links" if links > 1 else ""
        where = " without an output folder" if in_memory else ""
        raise InputError(f"--frames is {frames:,}; use 1 to {limit:,}{with_links}{where}.")


def _scan_bytes(scenario: Scenario) -> int:
    """Of one moment, at all stations."""
    pairs = product(ranging_sensors(scenario), scenario.all_stations())
    return sum(sensor.bytes_per_moment(station) for sensor, station in pairs if sensor.is_at(station))


def _check_memory(links: int, moments: int, scan_bytes: int) -> None:
    """A pass is recorded whole, with all of its links and scans."""
    needed, available = moments * (links * BYTES_PER_ROW + scan_bytes), memory_bytes()
    if needed > available:
        raise InputError(
            f"A pass of {moments:,} moments with {links:,} links needs about {needed / 1e9:.0f} GB of memory, and "
            f"there are {available / 1e9:.0f} GB. Use fewer stations or users, smaller scans, or a lower "
            "traffic.frame_rate_hz."
        )


def _about(scenario: Scenario, frames: int, seed: int, own: Sequence[Sensor]) -> About:
    """Also builds the links, the tracers and one pass, so that bad settings fail before anything is written."""
    fields, site = own_fields([*ranging_sensors(scenario), *own]), build_site(scenario)
    codebooks = {}
    for station in scenario.all_stations():
        if station.has_radio:
            codebooks[station.number] = Link(station).codebook
            Propagation().tracer(station, site)
    beams = tuple(codebooks[n].num_beams if n in codebooks else 0 for n in range(scenario.num_stations))
    first_pass = make_pass(scenario, seed, 0)
    _check_memory(scenario.num_stations * len(first_pass.users), min(frames, len(first_pass)), _scan_bytes(scenario))
    hulls = [body.hull for body in first_pass.bodies]
    names = sorted({name for mesh in [site.radio, *hulls] for name in mesh.material_names})
    materials = (names, scenario.radio.carrier_hz, scenario.materials)
    return About(
        name=scenario.name,
        origin="simulated",
        num_frames=frames * scenario.num_stations * scenario.num_users,
        num_beams=max(beams),
        scenario=scenario,
        seed=seed,
        notes=tuple(range_notes(*materials)),
        details={"codebook": codebooks[0].describe(), "materials": describe(*materials)},
        station_beams=beams if len(beams) > 1 else (),
        own_fields=fields,
        sensors=tuple(sensor.describe() for sensor in own),
    )
