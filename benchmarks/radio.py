"""The native tracer beside Sionna RT: agreement, then speed. It prints its tables in docs/results.md.

python benchmarks/radio.py                     everything
python benchmarks/radio.py street munich       two rows of the speed table
python benchmarks/radio.py links               3 stations and 4 users: agreement and speed
python benchmarks/radio.py paths --size 0.1    a tenth of the frames
"""

import argparse
import importlib

from radio_speed import ROWS, isolated, speed_table

TABLES = ("paths", "wedge", "array", "links")


def table(module: str, function: str, *arguments: float) -> str:
    """Imported in a child process, since a child's peak memory starts from its parent's."""
    return getattr(importlib.import_module(module), function)(*arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join([*TABLES, 'speed', *ROWS])}")
    parser.add_argument("--size", type=float, default=1.0, help="scales the frames and receivers")
    parser.add_argument("--rays", type=int, default=100_000, help="Sionna's rays in the agreement on paths")
    parser.add_argument("--seed", type=int, default=0, help="of the traffic in the agreement on paths")
    parser.add_argument("--small-offset", action="store_true", help="start Sionna's rays ten times nearer to surfaces")
    parser.add_argument("--sample", type=int, default=12, help="frames on which Sionna is tuned and timed")
    parser.add_argument("--full", action="store_true", help="time Sionna on the whole work, which takes hours")
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a machine that is busy")
    options = parser.parse_args()
    parts = options.parts or [*TABLES, "speed"]
    if unknown := set(parts) - {*TABLES, "speed", *ROWS}:
        parser.error(f"unknown part {unknown.pop()!r}")

    jobs = {
        "paths": (
            "radio_agreement",
            "agreement_table",
            round(1000 * options.size),
            options.rays,
            options.seed,
            options.small_offset,
        ),
        "wedge": ("radio_wavefronts", "wedge_tables"),
        "array": ("radio_wavefronts", "array_table", max(round(8 * options.size), 1), 20_000),
        "links": ("radio_links", "links_tables", options.size, options.rays, options.sample, options.cpu_time),
    }
    for name in filter(parts.__contains__, jobs):
        print(isolated(table, *jobs[name]), end="\n\n", flush=True)
    if rows := [name for name in ROWS if name in parts or "speed" in parts]:
        print(speed_table(rows, options.size, options.sample, options.full, options.cpu_time))


if __name__ == "__main__":
    main()
