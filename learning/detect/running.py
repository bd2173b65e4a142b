"""Running a detector over a dataset, once, and choosing the transmitter."""

import time
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.executor import Executor
from beamtwin.common.files import file_hash
from beamtwin.common.journal import Journal
from beamtwin.common.outputs import other_job, output_folder
from beamtwin.common.threads import chunks
from beamtwin.learning.detect.catalogue import Detector
from beamtwin.learning.detect.fingerprints import data_hash, images_hash, images_stamp
from beamtwin.learning.detect.layers import FORMAT, RECORD, DetectionLayer, read_layer
from beamtwin.learning.detect.transmitter import METHODS, check_method, choose
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.input_files import relative_path
from beamtwin.sim.data.masks import shrink_mask
from beamtwin.sim.data.pictures import first_with_picture
from beamtwin.sim.data.schema import MASK_SIZE

UNIT_FRAMES = {"mobilenetv2": 64, "truth": 256}
SLOW_UNIT_FRAMES = 8
FOUND = ("frame", "box", "score", "small_mask")


def make_layer(
    data: Dataset,
    detector: Detector,
    name: str,
    folder: Path | None,
    transmitter: str = "auto",
    executor: Executor | None = None,
    overwrite: bool = False,
) -> DetectionLayer:
    """Detect into `folder`, resuming or reusing what the same detector left there. None stores nothing."""
    check_method(transmitter)
    first = first_with_picture(data)
    frames = np.unique(first[data.has_image] if detector.reads_images else first)
    if not len(frames):
        raise InputError(f"{data.quoted} has no images to detect in. `beamtwin info` says what the data holds.")
    stored = None
    if folder is not None and (folder / RECORD).is_file():
        with suppress(InputError) if overwrite else nullcontext():  # a damaged layer may be replaced
            stored = read_layer(folder)
        if stored is not None and not overwrite:
            _check_same(stored, folder, data, frames, detector, transmitter)
            return stored

    with output_folder(folder, "detect", overwrite, inputs=[data, detector]) as output:
        record: dict[str, Any] = {"format": FORMAT, "name": name, "detector": detector.name, "job": {}}
        if output is not None:
            record |= _provenance(data, frames, detector, output.folder)
        only_the_choice_differs = (
            stored and stored.record["job"] == record["job"] and stored.record["asked"] != transmitter
        )
        if stored is not None and only_the_choice_differs and not detector.is_opaque:
            found = {key: stored.objects[key] for key in FOUND}
            record |= {key: stored.record[key] for key in ("parameters", "latency_ms")}
        else:
            detector.load()  # a bad model fails before any work is kept
            found, latency_ms = _detect_all(data, frames, detector, Journal(output, record["job"]), executor)
            found = _for_each_link(found, first)
            record |= {"parameters": detector.parameters, "latency_ms": latency_ms if detector.reads_images else None}

        choice = choose(data, found["frame"], found["box"].astype(float), found["score"], transmitter)
        record |= {"asked": transmitter, "transmitter": f"{choice.method} ({METHODS[choice.method]})"}
        record["probes"] = data.rows[choice.probes].tolist()
        chosen = {"frame": data.rows[found["frame"]], "track": choice.track, "transmitter": choice.chosen}
        layer = DetectionLayer(record, found | chosen)
        if output is not None:
            layer.save(output)
    return layer


def with_detections(data: Dataset, detector: Detector) -> Dataset:
    """`data` with the transmitter's boxes and masks, storing nothing."""
    return make_layer(data, detector, detector.name, None).apply(data)


def _for_each_link(found: dict[str, np.ndarray], first: np.ndarray) -> dict[str, np.ndarray]:
    """Give every frame the objects that were found in the `first` frame with its picture."""
    start, stop = np.searchsorted(found["frame"], first), np.searchsorted(found["frame"], first, "right")
    frame = np.repeat(np.arange(len(first)), stop - start)
    place_in_frame = np.arange(len(frame)) - np.searchsorted(frame, frame)
    return {key: values[start[frame] + place_in_frame] for key, values in found.items()} | {"frame": frame}


def _provenance(data: Dataset, frames: np.ndarray, detector: Detector, folder: Path) -> dict[str, Any]:
    """What a layer's record holds so that a change to its images or its detector is noticed."""
    stamp = images_stamp(data.source)  # before the images are read, so that a change meanwhile shows
    job = {"data": data_hash(data.source), "images": images_hash(data.source) if detector.reads_images else None}
    return {
        "job": job | _detector_job(data, frames, detector),
        "images_stamp": stamp,
        "weights": {relative_path(file, folder): file_hash(file) for file in detector.weights},
    }


def _detector_job(data: Dataset, frames: np.ndarray, detector: Detector) -> dict[str, Any]:
    if detector.is_opaque:
        return {"detector": detector.identity, "answers": _sample_answers(data, frames, detector)}
    return {"detector": detector.identity}


def _check_same(
    stored: DetectionLayer, folder: Path, data: Dataset, frames: np.ndarray, detector: Detector, transmitter: str
) -> None:
    """Refuse to pass a stored layer off as the result of this call."""
    there = stored.record["job"] | {"transmitter": stored.record["asked"]}
    here = there | {"transmitter": transmitter}
    if not stored.is_of(data.source):
        here["data"] = None
    elif stored.images_changed(data.source):
        raise InputError(f"Images of {data.quoted} have changed since {folder} was detected. Pass --overwrite.")
    elif stored.record["format"] == 1 and detector.kind == "hf":  # it knows such a model by its weights or name alone
        here["detector"] = there["detector"] if detector.identity.startswith(there["detector"]) else None
    else:
        here |= _detector_job(data, frames, detector)
    if there != here:
        raise other_job(folder, there, here)


def _detect_all(
    data: Dataset, frames: np.ndarray, detector: Detector, journal: Journal, executor: Executor | None
) -> tuple[dict[str, np.ndarray], float]:
    """Every object's `FOUND`, and the median milliseconds that a frame took."""
    size = UNIT_FRAMES.get(detector.kind, SLOW_UNIT_FRAMES)
    units = [(frames[part], Dataset(data.source, data.rows[frames[part]])) for part in chunks(len(frames), size)]
    parts = journal.map(executor or Executor(), partial(_detect, detector), units, "Detecting")
    found = {key: np.concatenate([part[key] for part in parts]) for key in FOUND}
    return found, 1e3 * float(np.median(np.concatenate([part["seconds"] for part in parts])))


def _detect(detector: Detector, unit: tuple[np.ndarray, Dataset]) -> dict[str, Any]:
    """unit: some frames' numbers, and a view of them. A frame's time runs from its file to its boxes and masks."""
    numbers, data = unit
    detector.load()
    found: dict[str, list[Any]] = {key: [] for key in (*FOUND, "seconds")}
    for frame, number in enumerate(numbers):
        start = time.perf_counter()
        seen = detector.detect(data, frame)
        found["seconds"].append(time.perf_counter() - start)
        found["frame"] += [number] * len(seen.boxes)
        found["box"] += list(seen.boxes)
        found["score"] += list(seen.scores)
        masks = np.zeros((len(seen.boxes), 1, 1), bool) if seen.masks is None else seen.masks
        found["small_mask"] += [shrink_mask(mask) for mask in masks]
    return {
        "frame": np.array(found["frame"], np.int64),
        "box": np.array(found["box"], np.float32).reshape(-1, 4),
        "score": np.array(found["score"], np.float32),
        "small_mask": np.array(found["small_mask"], np.uint8).reshape(-1, MASK_SIZE**2),
        "seconds": np.array(found["seconds"]),
    }


def _sample_answers(data: Dataset, frames: np.ndarray, detector: Detector) -> list[list[float]]:
    """An opaque detector keeps its name when its code or weights change, so it is known by what it finds."""
    found = (detector.detect(data, frame) for frame in frames[:: len(frames) // 3 + 1])
    return [np.append(seen.boxes, seen.scores).round(3).tolist() for seen in found]
