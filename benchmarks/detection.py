"""The detector's accuracy and speed, and how often the right transmitter is chosen.

python benchmarks/detection.py [simulated] [transmitter] [real]

`real` runs DETR, for the reference boxes and the speed ratio, on BEAMTWIN_DEEPSENSE/scenario5_frames.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import print_header, print_row

import beamtwin
from beamtwin.common.boxes import overlap, to_corners
from beamtwin.learning.detect.catalogue import resolve_detector
from beamtwin.learning.detect.image_files import open_images
from beamtwin.learning.detect.running import make_layer
from beamtwin.learning.detect.transmitter import choose
from beamtwin.scenes import make_pass
from beamtwin.sim.data.schema import vehicles_of

SCENES = (("street", "day"), ("canyon", "dusk"), ("junction", "night"), ("blockage", "day"))
SCENES += (("deepsense5", "night"), ("deepsense7", "day"))
LEAST_WIDTH_PX = 20
LEAST_SHARE = 0.5


def iou(first, second):
    return overlap(to_corners(np.nan_to_num(first)), to_corners(np.nan_to_num(second)))


def simulated(options):
    print(f"\nVehicles at least {LEAST_WIDTH_PX} px wide and {LEAST_SHARE:.0%} visible; IoU 0.5")
    print_header(
        "Scene", "Vehicles", "Recall (%)", "Mask IoU", "Precision (%)", "Recall, however little is visible (%)"
    )
    detector, everything = resolve_detector(options.detector), []
    for name, light in SCENES:
        overrides = {"look.time": light, "traffic.frame_rate_hz": 0.7}
        data = beamtwin.simulate(name, frames=options.frames, seed=options.seed, overrides=overrides)
        found = [judge(detector.detect(data, frame), data, frame) for frame in range(len(data))]
        everything += found
        print_row(f"`{name}`, {light}", *summary(found))
    print_row("All", *summary(everything))


def judge(seen, data, frame):
    """For each true vehicle whether it counts, whether it is found and its mask's IoU; and the number of boxes."""
    true, ids = vehicles_of(data.objects(frame)), data.instance_mask(frame)
    fits, rows = iou(true["box"], seen.boxes), []
    for number in np.argsort(-fits.max(axis=1, initial=0)):
        vehicle, hit, mask_iou = true[number], fits[number].max(initial=0) >= 0.5, np.nan
        if hit:
            best = fits[number].argmax()
            fits[:, best] = 0
            mask = ids == vehicle["track"] + 1
            mask_iou = np.sum(mask & seen.masks[best]) / np.sum(mask | seen.masks[best])
        counts = vehicle["box"][2] * ids.shape[1] >= LEAST_WIDTH_PX and vehicle["visible_share"] >= LEAST_SHARE
        rows.append((counts, hit, mask_iou))
    return np.reshape(rows, (-1, 3)), len(seen.boxes)


def summary(found):
    counts, hit, mask_iou = np.vstack([rows for rows, _ in found]).T
    counts, precision = counts > 0, hit.sum() / sum(boxes for _, boxes in found)
    scores = f"{100 * hit[counts].mean():.1f}", f"{np.nanmean(mask_iou[counts]):.3f}", f"{100 * precision:.1f}"
    return str(counts.sum()), *scores, f"{100 * hit.mean():.1f}"


def transmitter(options):
    print("\nRight transmitter (%), of frames with 3 or more moving vehicles in view and the transmitter half visible")
    print_header("Scene", "Detector", "Frames", "GPS", "GPS, camera unknown", "Beam", "Motion")
    for name in ("street", "canyon", "junction"):
        data = beamtwin.simulate(name, frames=12 * options.frames, seed=options.seed)
        busy = busy_frames(data, options.seed)
        unknown = beamtwin.Dataset.from_arrays(
            **{column: data.column(column) for column in ("power", "position", "pass_id", "time")}
        )
        for detector in map(resolve_detector, ("truth", options.detector)):
            layer, shares = make_layer(data, detector, "benchmark", None), []
            found = [layer.objects[key] for key in ("frame", "box", "score")]
            for view, method in ((data, "gps"), (unknown, "gps"), (data, "beam"), (data, "motion")):
                chosen = replace(layer, objects=layer.objects | {"transmitter": choose(view, *found, method).chosen})
                shares.append(100 * np.mean(iou(chosen.apply(data).box, data.box).diagonal()[busy] >= 0.5))
            print_row(f"`{name}`", detector.name, str(busy.sum()), *(f"{share:.1f}" for share in shares))


def busy_frames(data, seed):
    busy = np.zeros(len(data), bool)
    for index in np.unique(data.pass_id):
        speed = np.linalg.norm(make_pass(data.scenario, seed, int(index)).velocity_mps, axis=2)
        for moment, frame in enumerate(np.flatnonzero(data.pass_id == index)):
            seen = vehicles_of(data.objects(frame))
            shows = (seen["transmitter"] & (seen["visible_share"] >= LEAST_SHARE)).any()
            busy[frame] = shows and np.sum(speed[moment, seen["track"]] > 0.5) >= 3
    return busy


def real(options):
    data = open_images(Path(os.environ["BEAMTWIN_DEEPSENSE"]) / "scenario5_frames")
    boxes = {}
    print_header("Detector", "Parameters", "ms per frame, file to boxes", "Frames with a transmitter")
    for name in (options.detector, "hf:facebook/detr-resnet-50"):
        detector = resolve_detector(name)
        detector.detect(data, 0)
        start = time.perf_counter()
        layer = make_layer(data, detector, "benchmark", None, executor=InProcess())
        each_ms = 1e3 * (time.perf_counter() - start) / len(data)
        boxes[name] = layer.apply(data).box
        print_row(name, f"{detector.parameters:,}", f"{each_ms:.1f}", str(np.isfinite(boxes[name][:, 0]).sum()))
    ours, reference = boxes.values()
    shown = np.isfinite(reference[:, 0])
    agreed = iou(ours, reference).diagonal()[shown] >= 0.5
    print(f"\nSame transmitter as the model-labelled reference (IoU 0.5): {agreed.sum()} of {shown.sum()} frames.")


class InProcess:
    """Both detectors get every core as threads, which is how one frame is answered soonest."""

    def map(self, function, units, description):
        return map(function, units)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, transmitter, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--detector", default="mobilenetv2")
    parser.add_argument("--frames", type=int, default=60, help="for each scene; `transmitter` takes 12 times as many")
    parser.add_argument("--seed", type=int, default=311)
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)
