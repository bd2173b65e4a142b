"""Whole commands beside release 0.1, scaling over workers, and cities beside Sionna RT. Run it on an idle machine.

python benchmarks/speed.py [first-run] [no-images] [images] [demo] [workers] [dask] [cities] [--seed N] [--repeats N]

Release 0.1 comes from this repository's history. Both releases run in this environment, in turn, each with a kernel
cache of its own. With all parts it takes about a quarter of an hour on two cores, and 4 GB of scratch space.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from harness import Spent, print_header, print_row, processor_s, run_command

REPOSITORY = Path(__file__).parents[1]
RELEASE_0_1 = "3521ee5"
PARTS = ("first-run", "no-images", "images", "demo", "workers", "dask", "cities")
SMALL_DASK_FRAMES = 20_000
PROJECTED_FRAMES, PROJECTED_WORKERS = 100_000_000, 500


@dataclass(frozen=True)
class Release:
    """One release, laid out as it installs, in a folder that comes first on Python's path."""

    folder: Path

    @classmethod
    def installed(cls, source: Path, folder: Path) -> "Release":
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source / "src" / "beamtwin", folder / "beamtwin", ignore=skipped)
        for package in ("scenes", "sim", "learning", "analysis"):
            shutil.copytree(source / package, folder / "beamtwin" / package, ignore=skipped)
        compileall.compile_dir(folder, quiet=1)
        return cls(folder)

    def run(self, *arguments: object, first_run: bool = False) -> Spent:
        """Time a command that writes a folder. first_run: with an empty kernel cache."""
        kernels, output = self.folder / "kernels", self.folder / "output"
        if first_run:
            shutil.rmtree(kernels, ignore_errors=True)
        environment = os.environ | {"PYTHONPATH": str(self.folder), "NUMBA_CACHE_DIR": str(kernels)}
        spent = run_command(*arguments, "-o", output, env=environment, cwd=self.folder)
        shutil.rmtree(output)
        return spent

    def compile(self) -> None:
        for images in ("--images", "--no-images"):
            self.run("simulate", "street", "--frames", 20, images)


def beside_0_1(old: Release, new: Release, options: argparse.Namespace) -> None:
    works = {
        "first-run": [("simulate", "street", "--frames", 20)],
        "demo": [("run", "street")],
        "no-images": [("simulate", preset, "--frames", 20_000, "--no-images") for preset in ("street", "junction")],
        "images": [("simulate", preset, "--frames", 3000) for preset in ("street", "junction")],
    }
    parts = [part for part in works if part in options.parts]
    if parts:
        print_header("Command", "Kernel cache", "Release 0.1 (s)", "This release (s)", "Speed-up")
    for part in parts:
        first_run = part in ("first-run", "demo")
        if not first_run:
            old.compile()
            new.compile()
        for arguments in works[part]:
            runs = [
                [release.run(*arguments, "--seed", options.seed, first_run=first_run).wall_s for release in (old, new)]
                for _ in range(options.repeats)
            ]
            old_s, new_s = map(min, zip(*runs, strict=True))
            times = f"{old_s:.1f}", f"{new_s:.1f}", f"**{old_s / new_s:.2f}x**"
            print_row(f"`{' '.join(map(str, arguments))}`", "Empty" if first_run else "Filled", *times)


def two_workers(new: Release, options: argparse.Namespace) -> None:
    arguments = ("simulate", "street", "--frames", 50_000, "--no-images", "--seed", options.seed)
    runs = [[new.run(*arguments, "--workers", count).wall_s for count in (1, 2)] for _ in range(options.repeats)]
    one_s, two_s = map(min, zip(*runs, strict=True))
    print_header("Work", "One worker (s)", "Two workers (s)", "Ratio")
    print_row("50,000 frames of `street`, `--no-images`", f"{one_s:.1f}", f"{two_s:.1f}", f"**{one_s / two_s:.2f}x**")


def dask_shares(new: Release, options: argparse.Namespace) -> None:
    """The command and the scheduler are the serial part. What grows with the job is its excess over a small one."""
    from distributed import LocalCluster

    frames = options.dask_frames
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        here = psutil.Process()  # which runs the scheduler
        own_s = partial(processor_s, ended_children=False)

        def job(frames: int) -> dict[str, float]:
            workers = here.children(recursive=True)
            scheduler_s, workers_s = own_s([here]), own_s(workers)
            arguments = ("simulate", "street", "--frames", frames, "--no-images", "--seed", options.seed)
            command = new.run(*arguments, "--scheduler", cluster.scheduler_address)
            return {
                "The workers": own_s(workers) - workers_s,
                "The scheduler": own_s([here]) - scheduler_s - idle_share * command.wall_s,
                "The command": command.processor_s,
            }

        idle_from_s = own_s([here])
        time.sleep(10)
        idle_share = (own_s([here]) - idle_from_s) / 10  # a scheduler uses that with no job at all
        job(4000)  # the workers import and compile
        small, large = job(SMALL_DASK_FRAMES), job(frames)
    growth = {name: (large[name] - small[name]) / (frames - SMALL_DASK_FRAMES) for name in large}
    print_header(
        f"{frames:,} frames on two Dask workers", "Processor time (s)", "Share", "Each further frame (µs)", "Share"
    )
    for name in large:
        whole = f"{large[name]:.2f}", f"{large[name] / sum(large.values()):.2%}"
        print_row(name, *whole, f"{1e6 * growth[name]:.2f}", f"{growth[name] / sum(growth.values()):.2%}")
    workers_s, scheduler_s, command_s = (PROJECTED_FRAMES * each_s for each_s in growth.values())
    if min(scheduler_s, command_s) <= 0:
        print("\nNo projection: a serial part is lost in this machine's noise. Repeat it with more --dask-frames.")
        return
    print(
        f"\nProjected for {PROJECTED_FRAMES:,} frames on {PROJECTED_WORKERS} workers: "
        f"{workers_s / PROJECTED_WORKERS:.0f} s on each worker, {scheduler_s:.0f} s in the scheduler and "
        f"{command_s:.0f} s in the command."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--seed", type=int, default=41)
    parser.add_argument("--repeats", type=int, default=1, help="runs of each command, of which the quickest counts")
    parser.add_argument("--dask-frames", type=int, default=500_000)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run(["git", "archive", "-o", scratch / "0.1.zip", RELEASE_0_1], cwd=REPOSITORY, check=True)
        shutil.unpack_archive(scratch / "0.1.zip", scratch / "source")
        old = Release.installed(scratch / "source", scratch / "old")
        new = Release.installed(REPOSITORY, scratch / "new")
        beside_0_1(old, new, options)
        for part, measure in (("workers", two_workers), ("dask", dask_shares)):
            if part in options.parts:
                new.compile()
                measure(new, options)
    if "cities" in options.parts:
        print(flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name("radio_cities.py")], check=True)


if __name__ == "__main__":
    main()
