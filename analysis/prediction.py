"""`beamtwin predict`: a trained model's beams for each frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.analysis.columns import as_rows
from beamtwin.analysis.results import Results
from beamtwin.analysis.scoring import link_columns
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.groups import places_of
from beamtwin.common.job import Job
from beamtwin.common.tables import write_csv
from beamtwin.learning.catalogue import ModelLike
from beamtwin.learning.detect.image_files import open_images
from beamtwin.learning.inputs import CAMERA_INPUTS
from beamtwin.learning.predictor import Predictor, load_predictor
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.scores import rank
from beamtwin.learning.serving import served_groups
from beamtwin.learning.sources import layer_folders, named_files
from beamtwin.learning.tasks.base import Classification, numbered_columns
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.blockage import Blockage
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import has_many_links
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.data.sites import conditions

LINK = ("station_id", "user_id", "moment")


@checked
def predict(
    model: Predictor | StrPath,
    data: Dataset | StrPath,
    *,
    top: int = 3,
    confidence: float = 0.95,
    layer: str | None = None,
    station: int | None = None,
    camera: int | None = None,
    detector: str = "mobilenetv2",
    annotate: StrPath | None = None,
    output: StrPath | None = None,
    overwrite: bool = False,
    network: ModelLike | None = None,
    device: str = "auto",
) -> Results:
    """For each frame, the likeliest beams and the smallest set that holds the best one at the given confidence.

    data: a dataset, an image, or a folder of images in which `detector` finds the UE.
    annotate: an image or GIF file on which to draw the frames with their box and beams.
    output: a CSV file for the rows.
    A model that looks ahead gives, for each frame, the beams that much later. A frame without the input gets no beams.
    A model of your own task gives its classes or values, and needs none of the task's code.
    """
    if top < 1:
        raise InputError(f"--top is {top}; use 1 or more.")
    protocol = Protocol(layer=layer, station=station, camera=camera)
    table_job, picture_job = Job(output, overwrite, device=device), Job(annotate, overwrite)
    if annotate is not None:
        from beamtwin.analysis.animation import picture_format

        picture_format(annotate)
        if output is not None and Path(output).resolve() == Path(annotate).resolve():
            raise InputError(f"{output} is named for both the table and the picture. Give each its own file.")
    inputs = [model, data, *named_files(network, detector), *layer_folders(layer)]
    with table_job.claim_file(inputs=inputs) as table_draft, picture_job.claim_file(inputs=inputs) as picture_draft:
        predictor = load_predictor(model, network, device)
        predictor.set_threshold(confidence)  # refuses a bad confidence before the work
        if picture_draft and not predictor.predicts_beams:
            raise InputError(f"--annotate draws beams, but this model learnt the task {predictor.task.name}. Drop it.")
        whole, groups, notes = _frames_to_predict(predictor, data, protocol, detector)
        table_job.check_apart(whole)
        picture_job.check_apart(whole)
        groups = [predictor.model.prepare(group, live=True) for group in groups]
        top = min(top, predictor.num_beams)
        rows = []
        for frames in groups:
            answers = (
                _beams(predictor, frames, top, confidence) if predictor.predicts_beams else _values(predictor, frames)
            )
            rows += [names | answer for names, answer in zip(_frame_names(frames, whole), answers, strict=True)]
        rows.sort(key=lambda row: row["frame"])
        if table_draft:
            write_csv(
                _flat(rows, top, predictor) if predictor.predicts_beams else _as_columns(rows, list(rows[0])),
                table_draft,
            )
        if picture_draft:
            from beamtwin.analysis.annotation import annotate as draw

            draw(groups[0], predictor.ranked(groups[0], top), picture_draft)

    details: dict[str, Any] = {"model": predictor.name, "data": whole.name, "task": predictor.task.name}
    columns = ["frame", *(["name"] if whole.frame_name.any() else [])]
    if has_many_links(whole):
        columns += LINK
    if predictor.predicts_beams:
        promised, promise = _set_promise(predictor, groups[0], confidence)
        details |= {"beams": predictor.num_beams, "confidence": confidence, "confidence_holds": promised}
        notes.insert(0, f"Beams count from 0. {promise}")
        columns += ["beams", "probabilities", "beam_set"]
    else:
        columns += [key for key in rows[0] if key.startswith(("predicted", "probability"))]
    what = "Beams" if predictor.predicts_beams else f"The {predictor.task.name}"
    title = f"{what} that {predictor.name} predicts for {whole.name}"
    return Results(title, rows, columns, details, [*notes, *_input_notes(predictor, groups)])


def _input_notes(predictor: Predictor, groups: list[Dataset]) -> list[str]:
    source, notes = predictor.model.input, []
    if source.ahead_s:
        notes.append(f"Each row gives the beams for {source.ahead_s:g} s after its frame.")
    if source.ahead:
        notes.append(f"Each row is for {source.ahead} frame{'s' if source.ahead > 1 else ''} after its own.")
    if isinstance(predictor.task, Blockage):
        notes.append(
            f"probability is the chance of blockage within {predictor.task.ahead} frames, and predicted_in_frames is "
            "when it starts if it comes."
        )
    if groups[0].view.layer:
        notes.append(f"Transmitter chosen by: {groups[0].view.layer.transmitter}.")
    if missing := sum(np.count_nonzero(~predictor.model.present(frames)) for frames in groups):
        answer = "beams" if predictor.predicts_beams else "prediction"
        notes.append(f"{missing} frames have no {source.kind}, and get no {answer}.")
    return notes


def _frame_names(frames: Dataset, whole: Dataset) -> list[dict[str, Any]]:
    """Each frame's number in the data as it was given, its name, its link and its moment."""
    return as_rows({"frame": _frame_numbers(frames, whole), "name": frames.frame_name} | link_columns(frames))


def _frame_numbers(frames: Dataset, whole: Dataset) -> np.ndarray:
    """Two recordings of one drive have the same `frame_id`s, so an id tells a frame only within one dataset."""
    if frames.source is whole.source:
        return places_of(frames.rows, whole.rows) if len(frames) < len(whole) else np.arange(len(whole))
    numbers = np.empty(len(frames), int)  # a lent camera's view has rows of its own, and joins the members anew
    for member_id, (places, member) in enumerate(whole.members()):
        own = frames.member_id == member_id
        numbers[own] = places[places_of(frames.frame_id[own], member.frame_id)]
    return numbers


def _beams(predictor: Predictor, frames: Dataset, top: int, confidence: float) -> list[dict[str, Any]]:
    """Each frame's likeliest beams, their probabilities, and its beam set."""
    rows: list[dict[str, Any]] = [{"beams": [], "probabilities": [], "beam_set": []} for _ in range(len(frames))]
    for numbers, logits in predictor.logits(frames):
        probabilities, ranked = predictor.task.estimates(logits), rank(logits, top)
        chances = np.take_along_axis(probabilities, ranked, axis=1).astype(float).round(4).tolist()
        sets = predictor.beam_sets(probabilities, confidence)
        for number, beams, chance, chosen in zip(numbers, ranked.tolist(), chances, sets, strict=True):
            rows[number] = {"beams": beams, "probabilities": chance, "beam_set": chosen.nonzero()[0].tolist()}
    return rows


def _values(predictor: Predictor, frames: Dataset) -> list[dict[str, Any]]:
    """Each frame's class with its probability, or its values; -1 and NaN without the input."""
    estimates = predictor.probabilities(frames)
    if isinstance(predictor.task, Blockage):
        return as_rows(predictor.task.answers(estimates))
    if not isinstance(predictor.task, Classification):
        return as_rows(numbered_columns("predicted", estimates))
    likeliest = np.where(np.isnan(estimates[:, 0]), -1, estimates.argmax(axis=1))
    return as_rows({"predicted": likeliest, "probability": estimates.max(axis=1)})


def _as_columns(rows: list[dict[str, Any]], keys: Sequence[str]) -> dict[str, list[Any]]:
    return {key: [row[key] for row in rows] for key in keys}


def _set_promise(predictor: Predictor, data: Dataset, confidence: float) -> tuple[bool, str]:
    """Whether the beam sets can be said to hold at this confidence, and a sentence on it."""
    training = predictor.training
    if not predictor.set_threshold(confidence):
        return False, (
            "beam_set lists every beam, since too few passes were held out from training to vouch for fewer. "
            "Train on more passes, or lower --confidence."
        )
    if not {"held_out_by", "conditions"} <= training.keys():
        return False, "How often beam_set holds the best beam is not known for this model file. Train it again."
    if training["origin"] != data.origin:
        return (
            False,
            f"How often beam_set holds the best beam is not known: the model learnt {training['origin']} data.",
        )
    new_station = not set(data.station_numbers) <= set(training["stations"])
    if new_station or not set(conditions(data)) <= set(training["conditions"]):
        return False, (
            f"How often beam_set holds the best beam is not known: the model learnt {training['data']}, whose site, "
            "settings or detector are not this data's. Train it on this data."
        )
    if training["held_out_by"] == "frame" and not np.isin(data.moment_id, predictor.seen).any():
        return False, "How often beam_set holds the best beam in new passes is not known. Train with --split pass."
    return True, (
        f"On data like the model's own, beam_set holds the best beam in at least {100 * confidence:g}% of the frames "
        "that get beams."
    )


def _flat(rows: list[dict[str, Any]], top: int, predictor: Predictor) -> dict[str, list[Any]]:
    """The rows as columns of single values, and what `score` must know of the model."""
    columns = _as_columns(rows, ("frame", "name"))
    for order in range(top):
        columns[f"predicted{order + 1}"] = [row["beams"][order] if row["beams"] else -1 for row in rows]
        columns[f"probability{order + 1}"] = [row["probabilities"][order] if row["beams"] else np.nan for row in rows]
    columns |= {"beam_set": [" ".join(map(str, row["beam_set"])) for row in rows]} | _as_columns(rows, LINK)
    source, is_thinned = predictor.model.input, predictor.codebook["thinned_from"] is not None
    unusual = {"ahead": source.ahead, "ahead_s": source.ahead_s, "num_beams": is_thinned and predictor.num_beams}
    return columns | {name: [value] * len(rows) for name, value in unusual.items() if value}


def _frames_to_predict(
    predictor: Predictor, data: Dataset | StrPath, protocol: Protocol, detector: str
) -> tuple[Dataset, list[Dataset], list[str]]:
    """The data as it was given, the groups of its stations that the model serves, and a note on each other group."""
    images = open_images(data, predictor.num_beams)
    if images is not None:
        frames = _with_boxes(predictor, images, protocol, detector)
        return frames, [frames], []
    whole = open_data(data)
    view = protocol.open(whole)
    # Another task may be predicted at every station, since no target is needed.
    groups = protocol.groups(view, BEAM) if predictor.predicts_beams else [view]
    served, notes = served_groups(predictor, groups)
    if cameras := len(view) - sum(map(len, groups)):
        notes.append(f"{cameras} frames are of stations that are a camera alone, and get no row.")
    return whole, served, notes


def _with_boxes(predictor: Predictor, images: Dataset, protocol: Protocol, detector: str) -> Dataset:
    source = predictor.model.input
    if source.suffix or any(part.kind not in CAMERA_INPUTS for part in source.parts):
        raise InputError(
            f"{predictor.name} needs GPS, time stamps or other fields, which bare images don't have. Give it a dataset."
        )
    if protocol.layer is not None or not source.detected:
        return protocol.open(images)
    from beamtwin.learning.detect.catalogue import resolve_detector
    from beamtwin.learning.detect.running import with_detections

    return with_detections(images, resolve_detector(detector, predictor.device))
