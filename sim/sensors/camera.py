"""A station's camera: every object's box, and with images the picture and its masks."""

import io
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from beamtwin.common.files import file_version
from beamtwin.common.threads import thread_map
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import User
from beamtwin.sim.camera import PassRenderer, Renderer
from beamtwin.sim.data.masks import MaskRuns, shrink_instance
from beamtwin.sim.data.schema import COLUMNS, Field, built_in
from beamtwin.sim.data.shard import Picture, Ragged
from beamtwin.sim.sensors.base import Observation, Sensor


class _Photograph(NamedTuple):
    picture: Picture
    objects: np.ndarray
    small_masks: np.ndarray
    """(user, 32, 32)."""


@dataclass
class Camera(Sensor):
    """With `images`, it returns `pictures` besides its fields: a `Picture` for each moment."""

    images: bool = True

    @property
    def reads(self) -> tuple[str, ...]:  # type: ignore[override]
        """Weather changes the images, but not the true boxes."""
        return ("camera", "look", "weather") if self.images else ("camera", "look")

    @property
    def fields(self) -> dict[str, Field]:  # type: ignore[override]
        pictured = ("has_image", "small_mask", "has_mask") if self.images else ()
        return built_in("box", "box_recorded", "objects", *pictured)

    def is_at(self, station: Station) -> bool:
        return station.camera.enabled

    def observe(self, seen: Observation) -> dict[str, Any]:
        station, moments = seen.station, len(seen.drive)
        backdrop = file_version(station.look.backdrop)
        renderer = self.built_once(station, seen.site, lambda: Renderer(station, seen.site), backdrop)
        if not self.images:
            moment, objects = renderer.objects(seen.drive)
            return _boxes(Ragged(np.searchsorted(moment, np.arange(moments + 1)), objects), seen.users)

        frames = renderer.shots(seen.drive, seen.seed, seen.pass_id)
        taken = thread_map(partial(_photograph, frames, seen.users, station.camera.jpeg_quality), range(moments))
        boxes = _boxes(Ragged.of([photograph.objects for photograph in taken]), seen.users)
        return boxes | {
            "pictures": [photograph.picture for photograph in taken],
            "has_image": np.ones(moments, bool),
            "small_mask": np.stack([photograph.small_masks for photograph in taken], axis=1),
            "has_mask": np.isfinite(boxes["box"][..., 0]),
        }


def _boxes(objects: Ragged, users: tuple[User, ...]) -> dict[str, Any]:
    """For each user, the objects with its own vehicle marked, and that vehicle's box."""
    moment = objects.frame
    box = np.full((len(users), len(objects), 4), np.nan)
    marked = []
    for place, user in enumerate(users):
        records = objects.values.copy()
        records["transmitter"] = is_own = records["track"] == user.body
        box[place, moment[is_own]] = records["box"][is_own]
        marked.append(Ragged(objects.offsets, records))
    return {"box": box, "box_recorded": np.ones(len(objects), bool), "objects": Ragged.concatenate(marked)}


def _photograph(frames: PassRenderer, users: tuple[User, ...], quality: int, moment: int) -> _Photograph:
    frame = frames.render(moment)
    depth = io.BytesIO()
    if frame.depth is not None:
        Image.fromarray(frame.depth).save(depth, "TIFF", compression="tiff_adobe_deflate")
    image = simplejpeg.encode_jpeg(frame.rgb, quality, colorsubsampling="420", fastdct=True)
    small_masks = COLUMNS["small_mask"].blank(len(users), 0)
    for place, user in enumerate(users):
        if len(boxes := frame.objects["box"][frame.objects["track"] == user.body]):
            small_masks[place] = shrink_instance(frame.instances, user.body + 1, boxes[0])
    picture = Picture(image, ".jpg", MaskRuns.encode(frame.instances), depth.getvalue() or None)
    return _Photograph(picture, frame.objects, small_masks)
