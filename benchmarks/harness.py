"""What the benchmarks share: timing commands, finding the measured data, and printing Markdown tables."""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class Spent(NamedTuple):
    wall_s: float
    processor_s: float
    """Of the command, and of the workers that it started itself."""
    peak_mb: float | None = None
    """Of the same, together."""


def run_command(*arguments: object, **options: Any) -> Spent:
    """Time `beamtwin ARGUMENTS` from the start of its process, undisturbed. options: of `subprocess.run`."""
    command, before, start = _command(arguments), os.times(), time.perf_counter()
    finished = subprocess.run(command, capture_output=True, text=True, **options)
    wall_s, after = time.perf_counter() - start, os.times()
    if finished.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{finished.stderr}")
    return Spent(wall_s, after.children_user + after.children_system - before.children_user - before.children_system)


def watch_command(*arguments: object, is_done: Callable[[str], bool] | None = None) -> Spent:
    """As `run_command`, but sampling its memory. is_done: whether to end it, given what it has printed so far."""
    command, peak, busy_s = _command(arguments), 0, 0.0
    with tempfile.NamedTemporaryFile() as printed:
        log, start = Path(printed.name), time.perf_counter()
        child = psutil.Popen(command, stdout=printed, stderr=printed, env=os.environ | {"PYTHONUNBUFFERED": "1"})
        for step in itertools.count():
            with suppress(psutil.Error):
                processes = family(child) if step % 10 == 0 else [child]  # finding the workers takes milliseconds
                busy_s = max(busy_s, processor_s(processes))
                peak = max(peak, sum(each.memory_info().rss for each in processes))
            if is_done is not None and is_done(log.read_text()):
                child.terminate()
                child.wait()
                break
            if child.poll() is not None:
                if child.returncode:
                    sys.exit(f"{' '.join(command)} failed:\n{log.read_text()}")
                break
            time.sleep(0.02)
        return Spent(time.perf_counter() - start, busy_s, peak / 1e6)


def _command(arguments: Iterable[object]) -> list[str]:
    return [sys.executable, "-m", "beamtwin", *map(str, arguments)]


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def processor_s(processes: Iterable[psutil.Process], ended_children: bool = True) -> float:
    """Their user and system time, by default with that of their children that have ended."""
    return sum(sum(each.cpu_times()[: 4 if ended_children else 2]) for each in processes)


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    """The processor time of one call, over all threads."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def add_deepsense(parser: argparse.ArgumentParser, required: bool = False) -> None:
    default = os.environ.get("BEAMTWIN_DEEPSENSE")
    help = "The folder of measured data. By default, BEAMTWIN_DEEPSENSE."
    parser.add_argument("--deepsense", type=Path, default=default, required=required and not default, help=help)


def cell(row: dict[str, Any], key: str) -> str:
    """A score of a study's row, with its interval."""
    return f"{row[key]:.1f} [{row[key + '_low']:.1f}, {row[key + '_high']:.1f}]" if key in row else ""


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]] = ()) -> str:
    return "\n".join(map(_line, [header, ["---"] * len(header), *rows]))


def print_header(*names: str) -> None:
    """Start a table whose rows are printed as they are measured."""
    print("\n" + markdown(names), flush=True)


def print_row(*cells: str) -> None:
    print(_line(cells), flush=True)


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |"
