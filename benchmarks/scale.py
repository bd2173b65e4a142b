"""How generation and training scale: time and peak memory against frames.

python benchmarks/scale.py [--frames 1000000] [--image-frames 20000] [--folder SCRATCH]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def command(*arguments):
    """Seconds, the peak in MB of the memory of the command and its workers together, and their processor seconds."""
    start, peak, busy = time.perf_counter(), 0, {}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = psutil.Popen([sys.executable, "-m", "beamtwin", *map(str, arguments)], **quiet)
    while child.poll() is None:
        try:
            family = [child, *child.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
            busy |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            child.wait(0.25)
        except psutil.Error:
            continue
    if child.returncode:
        sys.exit(f"beamtwin {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start, peak / 1e6, sum(busy.values())


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def sizes(options, data):
    print("| Command | Frames | Seconds | Processor ms per frame | Peak MB | kB per frame |\n|---|---|---|---|---|---|")
    for flag, most, model in (
        ("--no-images", options.frames, "beamnet"),
        ("--images", options.image_frames, "mask-lenet"),
    ):
        for frames in (most // 10, most):
            shutil.rmtree(data)
            seconds, peak, busy = command("simulate", "street", "-o", data, "--frames", frames, flag)
            cells = f"{seconds:.1f} | {1e3 * busy / frames:.2f} | {peak:.0f} | {size(data) / frames / 1e3:.1f}"
            print(f"| `simulate {flag}` | {frames:,} | {cells} |", flush=True)
        seconds, peak, _ = command("train", data, "--model", model, "-o", data / model)
        print(f"| `train --model {model}` | {most:,} | {seconds:.1f} | | {peak:.0f} | |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--image-frames", type=int, default=20_000)
    parser.add_argument("--folder", help="where to put the scratch datasets, which need about 10 GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        command("simulate", "street", "-o", Path(scratch) / "data", "--frames", 2)  # compiles
        sizes(options, Path(scratch) / "data")
