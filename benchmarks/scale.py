"""How generation and training scale: time and peak memory against frames.

python benchmarks/scale.py [--frames 1000000] [--image-frames 20000] [--folder SCRATCH]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from harness import folder_bytes, print_header, print_row, run_command, watch_command


def sizes(options, data):
    print_header("Command", "Frames", "Seconds", "Processor ms per frame", "Peak MB", "kB per frame")
    for flag, most, model in (
        ("--no-images", options.frames, "beamnet"),
        ("--images", options.image_frames, "mask-lenet"),
    ):
        for frames in (most // 10, most):
            shutil.rmtree(data)
            seconds, busy, peak = watch_command("simulate", "street", "-o", data, "--frames", frames, flag)
            costs = f"{1e3 * busy / frames:.2f}", f"{peak:.0f}", f"{folder_bytes(data) / frames / 1e3:.1f}"
            print_row(f"`simulate {flag}`", f"{frames:,}", f"{seconds:.1f}", *costs)
        seconds, _, peak = watch_command("train", data, "--model", model, "-o", data / model)
        print_row(f"`train --model {model}`", f"{most:,}", f"{seconds:.1f}", "", f"{peak:.0f}", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--image-frames", type=int, default=20_000)
    parser.add_argument("--folder", help="where to put the scratch datasets, which need about 10 GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        run_command("simulate", "street", "-o", Path(scratch) / "data", "--frames", 2)  # compiles
        sizes(options, Path(scratch) / "data")
