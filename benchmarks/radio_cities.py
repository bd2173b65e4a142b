"""The native tracer beside Sionna RT at 100,000 rays, in a city and on hills, with diffraction and 8 moving cars.

python benchmarks/radio_cities.py                  the table of speeds
python benchmarks/radio_cities.py munich           one row of it
python benchmarks/radio_cities.py approximations   what the tracer leaves out on hills
"""

import argparse
import time
from unittest.mock import patch

import numpy as np
from harness import markdown
from radio_pairing import pair_paths
from radio_speed import FEW_RAYS, Peer, isolated, sample, station, time_native, time_sionna
from radio_town import Town
from radio_work import Work

from beamtwin.sim.paths import Paths
from beamtwin.sim.radio import Tracer, buffers, precomputed

ROWS = {
    "munich": ("Munich", Work("munich", diffraction=True)),
    "town": ("Town of 300 houses on 100,000 triangles of hills, 10 m mast", Town()),
    "village": ("60 houses on higher hills, 30 m mast", Town(houses=60, relief_m=10.0, mast_m=30.0)),
}
FRAMES = 2000


def found_share(ours: Paths, theirs: Paths) -> np.ndarray:
    """For each frame in which `theirs` has a path: the share of its power that is on paths which `ours` has too."""
    power, shared = np.abs(theirs.jones[:, 0, 0]) ** 2, pair_paths(ours, theirs)[1]
    total = np.bincount(theirs.frame, power, len(theirs))
    return np.bincount(theirs.frame[shared], power[shared], len(theirs))[total > 0] / total[total > 0]


def share_of_sionnas_power(work: Work, frames: int) -> np.ndarray:
    units, tracer = sample(work, frames), Tracer(work.mesh(), station(work), work.scenario.radio)
    ours = Paths.concatenate([tracer.trace(frame) for frame, _ in units])
    return found_share(ours, Peer(work, station(work)).paths(units, FEW_RAYS))


def measure(name: str, size: float = 1.0, sample_frames: int = 24, cpu_time: bool = False) -> dict[str, float]:
    """One of `ROWS`. Times are for a frame, with each side's set-up spread over `size` times `FRAMES`."""
    work, frames = ROWS[name][1], max(round(FRAMES * size), 1)
    clock = time.process_time if cpu_time else time.perf_counter
    theirs = isolated(time_sionna, work, sample_frames, FEW_RAYS, False, clock)
    ours = isolated(time_native, work, frames, clock)
    share = isolated(share_of_sionnas_power, work, sample_frames)
    ours_ms, theirs_ms = (1e3 * (run["each_s"] + run["setup_s"] / frames) for run in (ours, theirs))
    return {
        "native_ms": ours_ms,
        "native_setup_s": ours["setup_s"],
        "native_mb": ours["memory_mb"],
        "sionna_ms": theirs_ms,
        "sionna_setup_s": theirs["setup_s"],
        "sionna_mb": theirs["memory_mb"],
        "speed_up": theirs_ms / ours_ms,
        "mean_share": share.mean(),
        "least_share": share.min(),
    }


def cities_table(results: dict[str, dict[str, float]]) -> str:
    """results: what `measure` gives, by the row's name."""
    header = [
        "Site",
        "Native, ms a frame (set-up, s)",
        "Sionna, ms a frame (set-up, s)",
        "Speed-up",
        "Share of Sionna's power found, mean (least)",
        "Peak MB, native / Sionna",
    ]
    cells = (
        "{native_ms:.2f} ({native_setup_s:.2f})",
        "{sionna_ms:.0f} ({sionna_setup_s:.2f})",
        "**{speed_up:.0f}x**",
        "{mean_share:.2%} ({least_share:.2%})",
        "{native_mb:.0f} / {sionna_mb:.0f}",
    )
    return markdown(header, [[ROWS[name][0], *(cell.format(**row) for cell in cells)] for name, row in results.items()])


def approximations_table(points: int = 300) -> str:
    """The tracer against itself with its two limits lifted, at head height anywhere within 400 m east or north."""
    rows = []
    for title, town in (ROWS["town"], ROWS["village"]):
        assert isinstance(town, Town)
        places_m = np.random.default_rng(0).uniform(-400, 400, (points, 2))
        points_m = np.column_stack([places_m, town.height_m(places_m) + 1.7])
        setting = town.mesh(), station(town), town.scenario.radio
        ours = Tracer(*setting).trace_points(points_m)
        with patch.object(precomputed, "MOST_GROUND_REFLECTORS", 10**9), patch.object(buffers, "MAX_FRUSTA", 10**9):
            exact = Tracer(*setting).trace_points(points_m)
        share, reached = found_share(ours, exact), np.diff(exact.offsets) > 0
        shadowed = 1 - exact.line_of_sight[reached].mean()
        rows.append([title, f"{reached.sum()} ({shadowed:.0%})", f"{share.mean():.2%}", f"{(share < 0.9).sum()}"])
    return markdown(["Site", "Points reached (in shadow)", "Share of power kept, mean", "Points under 90%"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(ROWS)}, approximations")
    parser.add_argument("--size", type=float, default=1.0, help=f"scales the {FRAMES:,} frames")
    parser.add_argument("--sample", type=int, default=24, help="frames on which Sionna is timed and compared")
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a machine that is busy")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*ROWS, "approximations"}:
        parser.error(f"unknown part {unknown.pop()!r}")
    if names := [name for name in ROWS if name in options.parts or not options.parts]:
        print(cities_table({name: measure(name, options.size, options.sample, options.cpu_time) for name in names}))
    if "approximations" in options.parts:
        print(approximations_table())


if __name__ == "__main__":
    main()
