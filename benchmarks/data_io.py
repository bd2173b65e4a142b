"""Exports and the DeepSense reader on a simulated street, and on ten times as many frames. Prints Markdown tables.

Times are processor time over all threads, the best of --repeats. Memory is the peak that Python and NumPy allocate.
"""

import argparse
import logging
import shutil
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu_seconds, markdown
from torch.utils.data import DataLoader

import beamtwin
from beamtwin.scenes.world import CLASSES
from beamtwin.sim.data.deepsense.annotations import read_annotations
from beamtwin.sim.data.export import FORMATS, export


def seconds(work, repeats, tidy=lambda: None):
    times = []
    for _ in range(repeats):
        times.append(cpu_seconds(work))
        tidy()
    return min(times)


def peak_mb(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def read_by_hand(folder):
    """The loop over the index that DeepSense's users write."""
    index = pd.read_csv(folder / "scenario0.csv")
    columns = ("unit1_pwr_60ghz", "unit2_loc", "unit1_bbox")
    return [np.array([np.loadtxt(f"{folder}/{path}") for path in index[name].dropna()]) for name in columns]


def shuffled_epoch(data, field):
    for _ in DataLoader(beamtwin.open(data).to_torch([field]), batch_size=32, shuffle=True):
        pass


def transmitter_choices(frames=2000):
    """How the DeepSense reader's rules fare when every vehicle of a simulation has a box, all of one class."""
    quick = {"camera.width_px": 320, "camera.height_px": 180, "radio.max_depth": 0, "radio.diffraction": False}
    data = beamtwin.simulate("street", None, frames=frames, seed=7, overrides=quick | {"traffic.frame_rate_hz": 5})
    objects = [seen[seen["kind"] != CLASSES.index("pedestrian")] for seen in map(data.objects, range(len(data)))]
    lines = [np.column_stack([np.zeros(len(seen)), seen["box"]]) for seen in objects]
    read = read_annotations(lines, data.pass_id, data.time, data.position, [])
    chosen = np.isfinite(read.box[:, 0])
    right = np.zeros(len(data), bool)
    right[read.frame[read.objects["transmitter"] & np.concatenate(objects)["transmitter"]]] = True
    return (
        f"With {np.mean([len(seen) for seen in objects]):.1f} boxes a frame at 5 frames a second, "
        "the reader chose the transmitter in "
        f"{right.mean():.1%} of {len(data):,} frames, another vehicle in {np.mean(~right & chosen):.1%}, "
        f"and none in {np.mean(~chosen):.1%}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100, help="of the smaller dataset")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("beamtwin").setLevel(logging.ERROR)
    sizes = (options.frames, 10 * options.frames)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        folders = [beamtwin.simulate("street", root / f"street{size}", frames=size, seed=3).folder for size in sizes]
        tidy = partial(shutil.rmtree, root / "out")
        rows = []
        for name in FORMATS:
            export(beamtwin.open(folders[0]).subset(slice(4)), name, root / "out")
            tidy()
            jobs = [partial(export, folder, name, root / "out") for folder in folders]
            rows.append([f"Export `{name}`", *(seconds(job, options.repeats, tidy) for job in jobs), peak_mb(jobs[1])])
            tidy()

        copies = [
            export(folder, "deepsense", root / f"copy{size}").parent
            for folder, size in zip(folders, sizes, strict=True)
        ]
        zips = [shutil.make_archive(str(copy), "zip", copy) for copy in copies]
        readers = {
            "Open a DeepSense folder": (beamtwin.open, copies),
            "Open a DeepSense zip": (beamtwin.open, zips),
            "That folder by pandas and `np.loadtxt`": (read_by_hand, copies),
            "A shuffled epoch of images": (partial(shuffled_epoch, field="image"), folders),
            "A shuffled epoch of channels": (partial(shuffled_epoch, field="channel"), folders),
        }
        for name, (read, inputs) in readers.items():
            jobs = [partial(read, path) for path in inputs]
            rows.append([name, *(seconds(job, options.repeats) for job in jobs), peak_mb(jobs[1])])
    header = ["Work", *(f"{size:,} frames (CPU s)" for size in sizes), f"Memory at {sizes[1]:,} (MB)"]
    print(
        markdown(header, [[name, f"{small:.2f}", f"{large:.2f}", f"{peak:.0f}"] for name, small, large, peak in rows])
    )
    print(f"\n{transmitter_choices()}")


if __name__ == "__main__":
    main()
