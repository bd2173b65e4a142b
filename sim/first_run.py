"""The first simulation compiles the kernels. A second process takes the half of that work which needs no tracer."""

from beamtwin.common.executor import has_room_for_a_worker
from beamtwin.common.jit import is_compiled
from beamtwin.common.workers import run_aside
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.paths import Paths
from beamtwin.sim.radio.frame_loop import trace_links
from beamtwin.sim.sensors import Observation
from beamtwin.sim.sensors.camera import Camera
from beamtwin.sim.sensors.radio import BeamPowers, Propagation


def compile_kernels(scenario: Scenario, seed: int, images: bool, workers: int | None = None) -> None:
    """On a first run with cores to spare, observe one moment: with the tracer here, and with the rest aside."""
    is_first_run = scenario.radio.engine == "native" and not is_compiled(trace_links)
    if is_first_run and has_room_for_a_worker():
        with run_aside(_observe_without_tracing, scenario, seed, images, helpers=workers - 1 if workers else 1):
            station, site = scenario.station(0), build_site(scenario)
            Propagation().tracer(station, site)  # meanwhile the other process compiles the traffic
            Propagation().observe(_first_moment(scenario, seed))


def _observe_without_tracing(scenario: Scenario, seed: int, images: bool) -> None:
    seen = _first_moment(scenario, seed)
    if seen.station.camera.enabled:
        Camera(images).observe(seen)
    no_paths = Paths.empty(1, 0, scenario.radio.max_depth).as_stored()
    seen.recorded["paths"] = [no_paths] * len(seen.users)
    BeamPowers().observe(seen)


def _first_moment(scenario: Scenario, seed: int) -> Observation:
    drive = make_pass(scenario, seed, 0).select(slice(1))
    return Observation(scenario.station(0), build_site(scenario), drive, seed, 0)
