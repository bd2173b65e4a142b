"""A layer: one detector's objects for every frame of a dataset, stored under a name."""

import glob
import json
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_data_path

from beamtwin.common.boxes import overlap, to_corners
from beamtwin.common.errors import InputError, suggest
from beamtwin.common.files import file_hash
from beamtwin.common.outputs import Output
from beamtwin.learning.detect.fingerprints import data_hash, images_hash, images_stamp, sampled_images_hash
from beamtwin.learning.detect.transmitter import choose
from beamtwin.learning.readers import ALL_BOXES, padded_boxes
from beamtwin.sim.data.combined import CombinedSource
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.deepsense.source import DeepSenseSource
from beamtwin.sim.data.links import link_passes
from beamtwin.sim.data.parquet import read_arrays, write_arrays
from beamtwin.sim.data.schema import COLUMNS
from beamtwin.sim.data.source import Source
from beamtwin.sim.data.summary import content_hash
from beamtwin.sim.data.view import LayerNote

log = logging.getLogger(__name__)

FORMAT = 2
RECORD = "layer.json"
OBJECTS = "objects.parquet"
_SHOWN = ("box", "small_mask", "box_recorded", "has_mask", ALL_BOXES)
"""The columns that a layer replaces."""


@dataclass(frozen=True)
class DetectionLayer:
    record: dict[str, Any]
    """format, name, detector, parameters, latency_ms, how the transmitter was chosen, the `probes` whose label that
    read, the `job` that tells one detection from another, the `images_stamp`, and the hashes of the `weights`."""
    objects: dict[str, np.ndarray]
    """For each object, in order of frame: frame, box, score, small_mask, track and transmitter."""
    is_live: bool = False

    @property
    def from_images(self) -> bool:
        """False for the `truth` detector, which alone has no latency."""
        return self.record["latency_ms"] is not None

    def save(self, output: Output) -> None:
        with output.publish("layer") as draft:
            write_arrays(draft / OBJECTS, self.objects)
            (draft / RECORD).write_text(json.dumps(self.record, indent=1), encoding="utf-8")
            for name in (RECORD, OBJECTS):  # so that one detection's record never lies beside another's objects
                (output.folder / name).unlink(missing_ok=True)

    def is_of(self, source: Source) -> bool:
        """Whether it was detected on these frames, whatever has happened to their images since."""
        if self.record["format"] > 1:
            return self.record["job"]["data"] == data_hash(source)
        if self.record["job"]["data"] == content_hash(Dataset(source)):
            return True
        # Format 1's hash covers boxes that release 0.1 chose without their class, so a download is known by content.
        if not isinstance(source, DeepSenseSource) or self.record["job"]["images"] != sampled_images_hash(source):
            return False
        if self.objects["frame"].max(initial=0) >= source.about.num_frames:
            return False
        return any(source.images) or self._repeats_objects_of(source)

    def images_changed(self, source: Source) -> bool:
        if not self.from_images or (source.folder is not None and not (source.folder / "images").exists()):
            return False  # a dataset's images may be deleted once they have served
        if self.record["format"] == 1:
            return self.record["job"]["images"] != sampled_images_hash(source)
        stamp = images_stamp(source)
        if stamp is not None and stamp == self.record["images_stamp"]:
            return False
        return self.record["job"]["images"] != images_hash(source)

    def changed_weights(self, folder: Path) -> list[Path]:
        """The detector's files that hold something else by now. One that was moved or deleted is not among them.

        folder: the layer's, from which its record gives their paths.
        """
        weights = {(folder / path).resolve(): digest for path, digest in self.record.get("weights", {}).items()}
        return [file for file, digest in weights.items() if file.is_file() and file_hash(file) != digest]

    def _repeats_objects_of(self, source: Source) -> bool:
        """Whether this is what `truth` makes of the source's objects. It scores its false boxes below 1."""
        true = np.flatnonzero(self.objects["score"] == 1)
        found = []
        for place in true[:: len(true) // 200 + 1]:
            there = source.objects(self.objects["frame"][place])["box"]
            found.append(overlap(to_corners(self.objects["box"][[place]]), to_corners(there)).max(initial=0) > 0.3)
        return bool(found) and bool(np.mean(found) > 0.9)

    def chosen_live(self, data: Dataset) -> "DetectionLayer":
        """For the passes of `data`, with the transmitter chosen by the same rule, but from no later frame."""
        whole = Dataset(data.source)
        passes = link_passes(whole)
        kept = np.isin(passes[self.objects["frame"]], passes[data.rows])
        objects = {key: values[kept] for key, values in self.objects.items()}
        method, boxes = self.record["transmitter"].split()[0], objects["box"].reshape(-1, 4).astype(float)
        choice = choose(whole, objects["frame"], boxes, objects["score"], method, live=True)
        record = self.record | {"probes": choice.probes.tolist()}
        return replace(self, record=record, objects=objects | {"transmitter": choice.chosen}, is_live=True)

    def apply(self, data: Dataset) -> Dataset:
        """`data` with the chosen transmitter's boxes and masks. Frames whose label chose it lose their label."""
        chosen = np.flatnonzero(self.objects["transmitter"])
        place = np.full(data.source.about.num_frames, -1)
        place[self.objects["frame"][chosen]] = chosen
        place = place[data.rows]
        columns = {name: COLUMNS[name].blank(len(data), 0) for name in ("box", "small_mask")}
        for name, values in columns.items():
            values[place >= 0] = self.objects[name][place[place >= 0]].reshape(-1, *values.shape[1:])
        # A detector has looked wherever there is an image, and `truth` wherever boxes are on record.
        source = Dataset(data.source, data.rows)
        columns["box_recorded"] = (source.has_image if self.from_images else source.box_recorded) | (place >= 0)
        columns["has_mask"] = columns["small_mask"].max(axis=(1, 2)) > 0
        rows, first = np.unique(data.rows, return_inverse=True)
        ours = np.isin(self.objects["frame"], rows)
        frames = np.searchsorted(rows, self.objects["frame"][ours])
        columns[ALL_BOXES] = padded_boxes(frames, self.objects["box"].reshape(-1, 4)[ours], len(rows))[first]
        shown = {key: self.record[key] for key in ("name", "detector", "parameters", "latency_ms", "transmitter")}
        return _replaced(
            data, columns, np.isin(data.rows, self.record["probes"]), LayerNote(**shown, is_live=self.is_live)
        )


def layers_folder(data: Dataset) -> Path:
    """In a beamtwin dataset. For a download or a folder of images, which may be a zip or read-only, in the user's
    data folder under the content hash.
    """
    if data.folder is not None:
        return data.folder / "layers"
    return _user_layers() / data_hash(data.source)[:24]


def _user_layers() -> Path:
    return user_data_path("beamtwin", appauthor=False) / "layers"


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name) or name == "supplied":
        raise InputError(f"{name!r} can't name a layer. Use up to 100 letters, digits, dots, dashes and underscores.")


def read_layer(folder: Path) -> DetectionLayer:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{folder} has a later format than this release reads. Upgrade beamtwin.")
    except (json.JSONDecodeError, KeyError) as error:
        raise InputError(
            f"{folder / RECORD} is damaged. Delete that folder and run `beamtwin detect` again."
        ) from error
    return DetectionLayer(record, read_arrays(folder / OBJECTS))


def find_layer(data: Dataset, name: str) -> Path:
    """Where the data's layer of this name lies, or would be stored."""
    folder = layers_folder(data) / name
    if data.folder is None and not folder.exists() and Path(name).name == name:
        for record in sorted(_user_layers().glob(f"*/{glob.escape(name)}/{RECORD}")):  # format 1 has other hashes
            with suppress(InputError, ValueError, KeyError):  # another dataset's layer may be damaged
                if json.loads(record.read_bytes())["format"] == 1 and read_layer(record.parent).is_of(data.source):
                    return record.parent
    return folder


def _with_members_layers(data: Dataset, name: str, live: bool) -> Dataset:
    members = data.members()
    layered = [with_layer(member, name, live=live) for _, member in members]
    order = np.argsort(np.concatenate([frames for frames, _ in members]))
    columns = {key: np.concatenate([member.column(key) for member in layered])[order] for key in (*_SHOWN, "beam")}
    was_probed = (columns.pop("beam") < 0) & (data.beam >= 0)
    return _replaced(data, columns, was_probed, layered[0].view.layer)


def _with_lent_layer(data: Dataset, source: CombinedSource, name: str, live: bool) -> Dataset:
    """For a view from `seen_from`: the boxes are those of the lending station's frames."""
    links = source.radio.subset(data.rows)
    seen = with_layer(source.seen.subset(data.rows), name, live=live)
    was_probed = with_layer(links, name, live=live).beam != links.beam
    return _replaced(data, {key: seen.column(key) for key in _SHOWN}, was_probed, seen.view.layer)


def _replaced(data: Dataset, columns: dict[str, np.ndarray], was_probed: np.ndarray, note: LayerNote | None) -> Dataset:
    """was_probed: bool (frame,), whether its label chose a transmitter. Such a frame loses its label."""
    if was_probed.any():
        power, beam = np.where(was_probed[:, None], np.nan, data.power), np.where(was_probed, -1, data.beam)
        columns = columns | {"power": power, "beam": beam}
    return data.replace(**columns).with_view(layer=note)


def with_layer(data: Dataset, name: str, *, live: bool = False) -> Dataset:
    """`data` with the boxes and masks of a layer, given by its name or its folder.

    live: choose the user's box in each frame from no later frame, as a policy needs. Otherwise the whole pass decides.
    """
    if data.is_joined:
        return _with_members_layers(data, name, live)
    if isinstance(data.source, CombinedSource) and data.view.camera is not None:
        return _with_lent_layer(data, data.source, name, live)
    named = find_layer(data, name)
    folder = named if named.is_dir() else Path(name)
    if not (folder / RECORD).is_file():
        known = [path.parent.name for path in layers_folder(data).glob(f"*/{RECORD}")]
        if named.is_dir():
            fix = "Repeat `beamtwin detect` to finish it."
        elif known:
            fix = suggest(name, known)
        else:
            fix = "Make one with `beamtwin detect`, as is needed again once the data has changed."
        raise InputError(f"{data.quoted} has no finished layer {name!r}. {fix}")
    layer = read_layer(folder)
    again = "Repeat `beamtwin detect` with --overwrite."
    if not layer.is_of(data.source):
        raise InputError(f"{folder} was detected on other data than {data.quoted}. Run `beamtwin detect` on this data.")
    if layer.images_changed(data.source):
        raise InputError(f"Images of {data.quoted} have changed since the layer {name!r} was detected. {again}")
    if changed := layer.changed_weights(folder):
        raise InputError(f"The detector's file {changed[0]} has changed since the layer {name!r} was detected. {again}")
    if live:
        return layer.chosen_live(data).apply(data)
    if layer.record["format"] == 1 and data.scenario is None and layer.record["transmitter"].startswith("gps"):
        log.warning(
            "The layer %r chose its transmitters with a camera fitted to passes that may be tested. %s", name, again
        )
    return layer.apply(data)
