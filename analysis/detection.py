"""The `detect` command: every vehicle in every frame, and which one transmits."""

from pathlib import Path

import numpy as np

from beamtwin.analysis.columns import as_rows
from beamtwin.analysis.results import Results
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.learning.detect.catalogue import DetectorLike, resolve_detector
from beamtwin.learning.detect.image_files import open_images
from beamtwin.learning.detect.layers import check_name, find_layer, layers_folder
from beamtwin.learning.detect.running import make_layer
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import has_many_links
from beamtwin.sim.data.opening import open_data


@checked
def detect(
    data: Dataset | StrPath,
    detector: DetectorLike = "mobilenetv2",
    *,
    name: str | None = None,
    transmitter: str = "auto",
    output: StrPath | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Results:
    """Find the vehicles and the transmitter in a dataset or a folder of images, and store them as a layer.

    detector: mobilenetv2[:HEAD], yolov7:FILE, hf:NAME, truth[:OPTIONS], module:attribute, or a function from an RGB
        image to boxes (n, 4), scores (n,) and, if it has them, masks (n, height, width).
    name: what `layer=` takes afterwards; by default the detector's.
    transmitter: auto, gps, beam, motion or truth.
    output: a folder for the layer, in place of its usual one.
    The same call finishes a stopped job, or returns the stored result.
    """
    job = Job(output, overwrite, workers, scheduler, device)
    finder = resolve_detector(detector, job.device)
    name = name or finder.name
    check_name(name)
    frames = open_images(data) or open_data(data)
    if frames.is_joined:
        raise InputError(
            f"{frames.quoted} is several datasets. Detect in each under one name, which --layer then finds."
        )
    if not frames.is_whole or frames.view.camera is not None:
        raise InputError(f"A layer covers a whole dataset, and this is a view of {frames.quoted}. Detect, then subset.")
    if output is not None:
        folder = Path(output)
    elif overwrite:
        folder = layers_folder(frames) / name
    else:
        folder = find_layer(frames, name)
    layer = make_layer(frames, finder, name, folder, transmitter, job.executor, job.overwrite)

    found, link_columns = layer.objects, ("station_id", "user_id") if has_many_links(frames) else ()
    images = np.array([label or str(number) for number, label in enumerate(frames.frame_name)], object)
    columns = {
        "image": images[found["frame"]],
        "frame": found["frame"],
        **{key: frames.column(key)[found["frame"]] for key in link_columns},
        "box": found["box"].astype(float).round(6),
        "score": found["score"].astype(float).round(4),
        "track": found["track"],
        "transmitter": found["transmitter"],
    }
    rows = as_rows(columns)
    details = {"data": frames.name, "layer": name, "folder": folder, "frames": len(frames)}
    details |= {key: layer.record[key] for key in ("detector", "parameters", "latency_ms")}
    details |= {"chosen_by": layer.record["transmitter"], "with_transmitter": np.count_nonzero(found["transmitter"])}
    notes = [
        f"{len(rows)} objects; a transmitter in {details['with_transmitter']} of {len(frames)} frames, chosen by "
        f"{details['chosen_by']}.",
        f"Stored in {folder}. Use it with --layer {name if output is None else folder}.",
    ]
    return Results(f"Vehicles that {finder.name} finds in {frames.name}", rows, list(columns), details, notes)
