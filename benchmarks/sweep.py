"""Time a sweep beside tracing again in Sionna for each array, and beside one Sionna trace with NumPy for each point.

Sionna and NumPy are timed on a sample of the frames, after warming up, and scaled to all of them. Our times are those
of the whole command, start-up included. Sionna's are those of its paths alone, at its cheapest setting that loses none.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import markdown, run_command
from radio_speed import sionna_seconds_per_frame
from threadpoolctl import threadpool_limits

from beamtwin.scenes.scenario import Scenario
from beamtwin.sim.generation import simulate
from beamtwin.sim.link import Link
from beamtwin.sim.paths import Paths

ANTENNAS = (8, 16, 32, 64, 128, 256)
OVERSAMPLING = (1, 2, 4)


def time_numpy(paths: Paths, scenario: Scenario) -> float:
    """Seconds a frame for all points by matrix products, with plane waves and no squint, which is the cheapest."""
    link = Link(scenario)
    arrivals, frequencies_hz = link.arrivals(paths), scenario.radio.carrier_hz + link.subcarriers_hz
    start = time.perf_counter()
    for antennas in ANTENNAS:
        for factor in OVERSAMPLING:
            elements = np.arange(antennas)
            sines = np.linspace(-1, 1, factor * antennas, endpoint=False)
            weights = np.exp(-1j * np.pi * np.outer(elements, sines)) / np.sqrt(antennas)
            for own in map(slice, paths.offsets[:-1], paths.offsets[1:]):
                tones = arrivals.amplitude[own] * np.exp(-2j * np.pi * np.outer(frequencies_hz, arrivals.delay_s[own]))
                channel = tones @ np.exp(1j * np.pi * np.outer(arrivals.direction[own, 0], elements))
                np.mean(np.abs(channel @ weights) ** 2, axis=0).argmax()
    return (time.perf_counter() - start) / len(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="street")
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--sample", type=int, default=12, help="frames that Sionna traces")
    parser.add_argument("--models", default="beamnet", help="an empty string skips training")
    options = parser.parse_args()
    lists = ["--antennas", ",".join(map(str, ANTENNAS)), "--oversampling", ",".join(map(str, OVERSAMPLING))]
    with tempfile.TemporaryDirectory() as scratch:
        data = simulate(options.scenario, Path(scratch, "data"), frames=options.frames, images=False)
        command = ["sweep", data.folder, *lists]
        run_command("sweep", data.folder, "--antennas", 2)  # fills Numba's cache
        ours = run_command(*command).wall_s
        times = {"`beamtwin sweep`": ours}
        times["with the report"] = run_command(*command, "-o", Path(scratch, "report")).wall_s
        if options.models:
            times[f"with `{options.models}`"] = run_command(*command, "--models", options.models).wall_s
        paths = data.paths(slice(0, None, max(options.frames // 100, 1)))
    rows = [[name, f"{seconds:.1f}", ""] for name, seconds in times.items()]
    with threadpool_limits(1):  # on small matrices, BLAS may be quicker without threads
        numpy_s = time_numpy(paths, data.scenario)
    numpy_s = min(numpy_s, time_numpy(paths, data.scenario))
    trace_s, rays = sionna_seconds_per_frame(data.scenario, options.sample)
    peers = {
        f"Sionna ({rays:,} rays), again for each array": len(ANTENNAS) * trace_s,
        "Sionna once, then NumPy for each point": trace_s + numpy_s,
        "That NumPy alone": numpy_s,
    }
    for name, frame_s in peers.items():
        rows.append([name, f"{frame_s * options.frames:,.1f}", f"{frame_s * options.frames / ours:,.1f}x"])
    print(f"{options.frames:,} frames of `{data.name}`, {len(paths.delay_s) / len(paths):.0f} paths a frame\n")
    print(markdown(["18 points", "Seconds", "Over `beamtwin sweep`"], rows))


if __name__ == "__main__":
    main()
