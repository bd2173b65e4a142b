"""Images with every object's box, for training detectors: COCO and YOLO."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.progress import task
from beamtwin.scenes.world import CLASSES
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.export.pieces import copy_image, write_frame_table
from beamtwin.sim.data.links import has_many_links
from beamtwin.sim.data.pictures import first_with_picture
from beamtwin.sim.data.splits import make_splits
from beamtwin.sim.data.supplied import PARTS
from beamtwin.sim.data.transmitter.tracking import members

logger = logging.getLogger(__name__)

NAMES = (*(kind for kind in CLASSES if kind != "drone"), "vehicle", "drone")
"""By their numbers in an export. A "vehicle" is a measured box, whose kind is unknown."""


@dataclass(frozen=True)
class _Picture:
    frames: list[int]
    """Of the links that share it."""
    path: Path
    size: tuple[int, int]
    """Width and height."""
    objects: np.ndarray
    """Those that show."""
    user_id: np.ndarray
    """(object,): the UE that each carries; -1 for none."""

    @property
    def frame(self) -> int:
        return self.frames[0]

    @property
    def classes(self) -> list[int]:
        return [NAMES.index(CLASSES[kind] if kind >= 0 else "vehicle") for kind in self.objects["kind"]]


def write_yolo(data: Dataset, folder: Path, home: Path, split: StrPath | None = None, seed: int = 0) -> Path:
    """The layout that YOLOv5, YOLOv7 and Ultralytics read. home: where `folder` will lie.

    Each of the three takes a relative path in data.yaml from another place, so those paths are absolute.
    """
    home = home.resolve()
    if "images" in home.parts:
        logger.warning("YOLOv7 finds no labels below a folder called images. For it, export elsewhere than %s.", home)
    folds, pictures = _folds(data, split, seed), {}
    (folder / "labels").mkdir()
    for picture in _pictures(data, folder):
        boxes = zip(picture.classes, picture.objects["box"].tolist(), strict=True)
        lines = "".join(f"{kind} {' '.join(f'{value:.7f}' for value in box)}\n" for kind, box in boxes)
        (folder / "labels" / f"{picture.path.stem}.txt").write_text(lines)
        pictures[picture.frame] = f"./images/{picture.path.name}\n"
    for ending, parts in folds.items():
        files = {}
        for part, frames in parts.items():
            images = [line for frame, line in pictures.items() if frame in frames]
            (folder / f"{part}{ending}.txt").write_text("".join(images))
            if images:
                files[part] = home / f"{part}{ending}.txt"
        files.setdefault("val", home / f"train{ending}.txt")  # no trainer starts without images to validate on
        settings = [f"{part}: {_yaml_text(file.as_posix())}" for part, file in files.items()]
        settings += [f"nc: {len(_names(data))}", f"names: {json.dumps(_names(data))}"]
        (folder / f"data{ending}.yaml").write_text("\n".join(settings) + "\n")
    return folder / f"data{next(iter(folds))}.yaml"


def write_coco(data: Dataset, folder: Path, split: StrPath | None = None, seed: int = 0) -> Path:
    """annotations.json has every image; train.json, val.json and test.json have their own."""
    folds = _folds(data, split, seed)
    parts = {part + ending: frames for ending, fold in folds.items() for part, frames in fold.items()}
    images: dict[str, list[dict[str, Any]]] = {name: [] for name in ("annotations", *parts)}
    commas, many_links = dict.fromkeys(images, ""), has_many_links(data)
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / f"{name}.json").open("w")) for name in images}
        for file in files.values():
            file.write('{"annotations": [')
        count = 0
        for picture in _pictures(data, folder):
            frame, image = picture.frame, _image_entry(data, picture, many_links)
            # Ids start at 1, since COCO's evaluation takes 0 for "no match".
            found = _annotations(picture, data.source.instance_mask(data.rows[frame]), many_links)
            text = ",".join(json.dumps({"id": number} | one) for number, one in enumerate(found, count + 1))
            count += len(picture.objects)
            for name in ["annotations", *(part for part, frames in parts.items() if frame in frames)]:
                images[name].append(image)
                if text:
                    files[name].write(commas[name] + text)
                    commas[name] = ",\n"
        about = {"description": f"{data.name}: {data.origin} frames, exported by beamtwin"}
        categories = [{"id": number, "name": name} for number, name in enumerate(_names(data), 1)]
        for name, file in files.items():
            rest = json.dumps({"images": images[name], "categories": categories, "info": about, "licenses": []})
            file.write(f"], {rest[1:]}\n")
    return folder / "annotations.json"


def _names(data: Dataset) -> tuple[str, ...]:
    has_drones = any(member.scenario and member.scenario.drones for _, member in data.members())
    return NAMES if has_drones else NAMES[:-1]


def _yaml_text(text: str) -> str:
    """Quoted and in ASCII, since the trainers read the file in the system's encoding."""
    escaped = text.encode("unicode_escape").decode().replace('"', '\\"')
    return f'"{escaped}"'


def _folds(data: Dataset, split: StrPath | None, seed: int) -> dict[str, dict[str, set[int]]]:
    """The frames of each part of each fold, by the ending of the fold's file names. It also refuses data that no
    detector could learn from.
    """
    shown = np.flatnonzero(data.has_image)
    if not len(shown):
        raise InputError(
            f"{data.quoted} has no images, which this format is made of. "
            "Simulate without --no-images, or use a download that holds its camera_data folder."
        )
    if not any(len(data.objects(frame)) for frame in shown.tolist()):
        raise InputError(f"{data.quoted} has images but no boxes, so there is nothing to annotate.")
    if split is None and len(np.unique(data.pass_id)) < len(PARTS):
        logger.warning("%s has too few passes to split, so all images are for training. See --split.", data.name)
        return {"": {"train": set(range(len(data))), "val": set(), "test": set()}}
    made = make_splits(data, split or "pass", seed=seed)
    endings = [f"_fold{number + 1}" for number in range(len(made))] if len(made) > 1 else [""]
    return {
        ending: {part: set(getattr(one, part).tolist()) for part in PARTS}
        for ending, one in zip(endings, made, strict=True)
    }


def _pictures(data: Dataset, folder: Path) -> Iterator[_Picture]:
    """Copy each image once. A frame whose boxes are not on record is unannotated, not empty, and is left out."""
    write_frame_table(data, folder)
    (folder / "images").mkdir()
    recorded = data.unchanged().box_recorded  # the objects are the source's, whatever layer is on
    sharing, left_out = members(first_with_picture(data)), 0
    with task("Writing", len(sharing)) as advance:
        for frames in sharing:
            advance(1)
            frame = int(frames[0])
            objects = data.objects(frame)
            if not data.has_image[frame] or not (recorded[frame] or len(objects)):
                left_out += 1
                continue
            path, size = copy_image(data, frame, folder / "images" / f"{frame:09d}")
            user_id = np.full(len(objects), -1)
            for link in frames:
                user_id[data.objects(link)["transmitter"]] = data.user_id[link]
            shown = (objects["box"][:, 2:] > 0).all(axis=1)
            yield _Picture(frames.tolist(), path, size, objects[shown], user_id[shown])
    if left_out:
        logger.warning("%d frames of %s lack an image or boxes, and are left out.", left_out, data.name)


def _image_entry(data: Dataset, picture: _Picture, many_links: bool) -> dict[str, Any]:
    frame, (width, height) = picture.frame, picture.size
    image: dict[str, Any] = {"id": frame, "file_name": picture.path.name, "width": width, "height": height}
    image["pass_id"] = int(data.pass_id[frame])
    if data.is_joined:
        image["site_id"] = int(data.site_id[frame])
    if not many_links:
        return image | {"beam": int(data.beam[frame])}
    camera = int(data.station_id[frame]) if data.view.camera is None else data.view.camera
    names = ("station_id", "user_id", "beam")
    links = [{"frame": link} | {name: int(data.column(name)[link]) for name in names} for link in picture.frames]
    return image | {"station_id": camera, "moment": int(data.moment[frame]), "links": links}


def _annotations(picture: _Picture, instances: np.ndarray | None, many_links: bool) -> Iterator[dict[str, Any]]:
    runs = None if instances is None or instances.shape != picture.size[::-1] else _column_runs(instances)
    for kind, seen, user_id in zip(picture.classes, picture.objects, picture.user_id.tolist(), strict=True):
        centre, extent = seen["box"].astype(float).reshape(2, 2) * picture.size
        annotation = {
            "image_id": picture.frame,
            "category_id": kind + 1,
            "bbox": np.concatenate([centre - extent / 2, extent]).round(3).tolist(),
            "area": round(float(extent.prod()), 3),
            "iscrowd": 0,
            "track_id": int(seen["track"]),
            "transmitter": user_id >= 0,
        }
        if many_links:
            annotation["user_id"] = user_id
        if runs is not None and (own := np.flatnonzero(runs[1] == seen["track"] + 1)).size:
            edges = runs[0]
            counts = np.diff([0, *np.stack([edges[own], edges[own + 1]], axis=1).ravel().tolist(), edges[-1]])
            annotation["area"] = int(counts[1::2].sum())
            annotation["segmentation"] = {"size": picture.size[::-1], "counts": np.trim_zeros(counts, "b").tolist()}
        yield annotation


def _column_runs(instances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (run + 1,) edges and (run,) ids of the runs down each column in turn, which is COCO's order."""
    height, width = instances.shape
    # Sorting the few changes is far quicker than transposing the image.
    rows, columns = np.divmod(np.flatnonzero(instances[1:] != instances[:-1]), width)
    tops = np.flatnonzero(instances[0, 1:] != instances[-1, :-1]) + 1
    starts = np.sort(np.concatenate([[0], tops * height, columns * height + rows + 1]))
    return np.append(starts, instances.size), instances[starts % height, starts // height]
