"""The native tracer's time and memory beside Sionna RT's at its best.

Sionna gets one merged shape for each material, vertices moved in place, warm kernels, its faster non-deterministic
solver, one polarisation and small path buffers. Its rays are the fewest that lose no path; see `fewest_rays`.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from harness import markdown
from radio_work import Work, outdoor_points

from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.world import Pass
from beamtwin.sim.paths import Paths
from beamtwin.sim.radio import Tracer

RAYS = (10_000, 30_000, 100_000, 300_000, 1_000_000)
FEW_RAYS = 100_000
BATCH = 100

Clock = Callable[[], float]
Unit = tuple[Pass | None, np.ndarray]
"""One solve of Sionna's: a pass of one frame, or none, and the receivers."""


class Peer:
    """Sionna RT, called with nothing of ours in the timed loop but the poses."""

    def __init__(
        self, work: Work, station_m: np.ndarray, clock: Clock = time.perf_counter, polarization: str = "V"
    ) -> None:
        from beamtwin.sim.sionna.runtime import load_sionna
        from beamtwin.sim.sionna.scene import SionnaScene

        self.solver, self.station_m, scenario = load_sionna().PathSolver(), station_m, work.scenario
        start = clock()
        self.scene = SionnaScene(work.mesh(), station_m, scenario.radio, scenario.materials, polarization)
        self.setup_s, self.clock = clock() - start, clock

    def solve(self, unit: Unit, rays: int) -> Any:
        a_pass, users_m = unit
        self.scene.place_bodies(a_pass)
        self.scene.place_users(users_m)
        buffer = min(max(rays // 10, 10_000) * len(users_m), 1_000_000)
        found = self.solver(
            self.scene.rt_scene, samples_per_src=rays, max_num_paths_per_src=buffer, **self.scene.physics()
        )
        for tensor in (*found.a, found.tau, found.theta_t, found.phi_t, found.theta_r, found.phi_r):
            tensor.numpy()
        return found

    def paths(self, units: list[Unit], rays: int) -> Paths:
        from beamtwin.sim.sionna.solver_paths import read_paths

        parts = [read_paths(self.solve(unit, rays), self.scene, self.station_m, unit[1]) for unit in units]
        return Paths.concatenate(parts)

    def seconds_each(self, units: list[Unit], rays: int) -> float:
        """For each receiver, after one solve that compiles the kernels."""
        self.solve(units[0], rays)
        start = self.clock()
        for unit in units:
            self.solve(unit, rays)
        return (self.clock() - start) / sum(len(users_m) for _, users_m in units)


def station(work: Work) -> np.ndarray:
    return np.array(work.scenario.base_station.position_m)


def sample(work: Work, count: int, every: int = 37) -> list[Unit]:
    """Frames spread over passes or, where nothing moves, batches of receivers."""
    if not work.vehicles:
        points = outdoor_points(work.mesh(), count)
        return [(None, points[start : start + BATCH]) for start in range(0, count, BATCH)]
    return [(frame, frame.antenna_m) for frame in work.frames(count, every)]


def fewest_rays(ours: Paths, theirs: dict[int, Paths]) -> tuple[int, float]:
    """The fewest of `RAYS` that lose no path, and the share of paths that `FEW_RAYS` lose. theirs: by their rays.

    Only paths within 40 dB of the strongest count, and only those that both we and Sionna's default of a million rays
    find. Both rules, and a small sample, favour Sionna.
    """
    from radio_pairing import pair_paths, strong

    found = {rays: set(pair_paths(ours, theirs[rays])[0]) for rays in RAYS}
    needed = found[RAYS[-1]] & set(np.flatnonzero(strong(ours)))
    return next(rays for rays in RAYS if needed <= found[rays]), len(needed - found[FEW_RAYS]) / len(needed)


def cheapest_rays(work: Work, count: int) -> tuple[int, float]:
    """`fewest_rays` on `count` frames."""
    peer, units, scenario = Peer(work, station(work)), sample(work, count), work.scenario
    tracer = Tracer(work.mesh(), station(work), scenario.radio, scenario.materials)
    ours = Paths.concatenate([tracer.trace(frame) if frame else tracer.trace_points(users) for frame, users in units])
    return fewest_rays(ours, {rays: peer.paths(units, rays) for rays in RAYS})


def sionna_seconds_per_frame(scenario: Scenario, frames: int = 12) -> tuple[float, int]:
    """Sionna's best time for the paths of one frame of a scenario, and the rays that it needs. For other benchmarks."""
    work = Work(scenario, diffraction=scenario.radio.diffraction)
    rays, _ = cheapest_rays(work, frames)
    return Peer(work, station(work)).seconds_each(sample(work, frames), rays), rays


def time_sionna(work: Work, count: int, rays: int, full: bool, clock: Clock) -> dict[str, float]:
    peer, units = Peer(work, station(work), clock), sample(work, count, every=1 if full else 37)
    best = {"setup_s": peer.setup_s, "each_s": peer.seconds_each(units, rays), "memory_mb": peak_memory_mb()}
    return best | {"few_rays_s": best["each_s"] if rays == FEW_RAYS else peer.seconds_each(units, FEW_RAYS)}


def time_native(work: Work, count: int, clock: Clock = time.perf_counter) -> dict[str, float]:
    """The median of three runs, each with a new tracer, after Numba has loaded its kernels on a small scene."""
    radio, small = work.scenario.radio, Work("simple_street_canyon", diffraction=work.diffraction)
    Tracer(small.mesh(), station(small), radio).trace(small.passes(2)[0])
    passes, points = (work.passes(count), None) if work.vehicles else ([], outdoor_points(work.mesh(), count))
    runs = []
    for _ in range(3):
        start = clock()
        tracer = Tracer(work.mesh(), station(work), radio)
        ready = clock()
        parts = [tracer.trace(a_pass) for a_pass in passes] if points is None else [tracer.trace_points(points)]
        runs.append((ready - start, (clock() - ready) / count))
        paths = sum(len(part.delay_s) for part in parts) / count
        del tracer, parts
    setup_s, each_s = np.median(runs, axis=0)
    return {"setup_s": setup_s, "each_s": each_s, "paths": paths, "memory_mb": peak_memory_mb()}


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


# Each row: its title, the work, the frames or receivers, and whether set-up counts.
ROWS = {
    "street": ("Street, 8 moving cars, specular", Work("simple_street_canyon"), 2000, False),
    "diffraction": ("The same with diffraction", Work("simple_street_canyon", 8, True), 2000, False),
    "crowded": ("With diffraction and 40 vehicles", Work("simple_street_canyon", 40, True), 1000, False),
    "munich": ("Munich, 8 moving cars, specular, set-up counted", Work("munich"), 2000, True),
    "receivers": ("Munich, static receivers, specular, set-up counted", Work("munich", 0), 10_000, True),
}


def speed_table(names: list[str], size: float, frames: int, full: bool, cpu_time: bool) -> str:
    rows, clock = [], time.process_time if cpu_time else time.perf_counter
    for name in names:
        title, work, count, with_setup = ROWS[name]
        count, few = max(round(count * size), 1), frames if work.vehicles else BATCH
        rays, lost = isolated(cheapest_rays, work, few)
        theirs = isolated(time_sionna, work, count if full else few, rays, full, clock)
        ours = isolated(time_native, work, count, clock)
        ours_ms, theirs_ms, few_ms = (
            1e3 * (run[key] + with_setup * run["setup_s"] / count)
            for run, key in ((ours, "each_s"), (theirs, "each_s"), (theirs, "few_rays_s"))
        )
        rows.append(
            [
                title,
                f"{count:,}",
                f"{ours['paths']:.1f}",
                f"{ours_ms:.3f} ({ours['setup_s']:.2f})",
                f"{theirs_ms:.0f} ({rays:,})",
                f"**{theirs_ms / ours_ms:,.0f}x**",
                f"{few_ms / ours_ms:,.0f}x ({lost:.1%})",
                f"{ours['memory_mb']:.0f} / {theirs['memory_mb']:.0f}",
            ]
        )
    header = [
        "Work",
        "Frames or receivers",
        "Paths each",
        "Native, ms each (set-up, s)",
        "Sionna, ms each (rays)",
        "Speed-up",
        f"Over {FEW_RAYS:,} rays (paths they lose)",
        "Peak MB, native / Sionna",
    ]
    scaled = f" Sionna is timed on {frames} frames, or one batch of {BATCH} receivers, and scaled."
    return (
        markdown(header, rows)
        + f"\n\nTimes are {'processor' if cpu_time else 'wall-clock'} times."
        + scaled * (not full)
    )
