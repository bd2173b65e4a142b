"""What a twin may read. The radio's side is copied out of the dataset, so that no other label can reach the fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.learning.readers import ALL_BOXES, reader_of
from beamtwin.sim.data.combined import CombinedSource
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_passes, on_vehicles
from beamtwin.sim.data.splits import Split

INPUTS = ("box", "position")
MIN_FRAMES = 3
MAX_SHOTS = 5000
MAX_UNLABELLED = 3000
"""Whole passes are read, from the first, until they hold this many frames. A long last one is cut at twice that."""
DEEPSENSE_IMAGE_PX = (960, 540)


@dataclass(frozen=True)
class Evidence:
    frames: Dataset
    """Training frames of one station, in order of pass, user and time. Only the shots have a label or powers.
    Their pictures, masks and other objects are the data's own."""
    on_vehicle: np.ndarray
    """bool (frame,). The geometry is that of an antenna on a car, so a fixed UE's shot serves only to fine-tune."""
    image_px: tuple[int, int]
    """Width and height."""
    supervision: str
    camera_is_lent: bool = False
    """Whether the boxes are those of another station's camera."""

    @classmethod
    def read(
        cls, data: Dataset, training: np.ndarray, shots: np.ndarray, supervision: str, inputs: tuple[str, ...] = INPUTS
    ) -> "Evidence":
        """From the frame numbers of the training part, and of the shots in it."""
        frames = np.union1d(_unlabelled(data, training), shots)
        part, is_shot = data.subset(frames), np.isin(frames, shots)
        copied = ("frame_id", "pass_id", "station_id", "user_id", "moment", "time", *inputs)
        columns: dict[str, Any] = {name: part.column(name) for name in copied}
        beam, power = np.full(len(frames), -1), np.full((len(frames), data.num_beams), np.nan)
        beam[is_shot] = part.subset(is_shot).beam
        if supervision == "powers":
            power[is_shot] = np.maximum(part.subset(is_shot).power, 0)
        copy = Dataset.from_arrays(data.name, origin=data.source.about.origin, beam=beam, power=power, **columns)
        located = {name: copy.column(name) for name in INPUTS}
        about = replace(copy.source.about, given_as=data.source.about.given_as)
        copy = Dataset(CombinedSource(about, located, radio=copy, seen=part))
        if part.has_column(ALL_BOXES) or has_input(copy, "box").any():  # read once, for every fit to these frames
            copy = copy.replace(**{ALL_BOXES: reader_of("boxes").stored(part)})
        is_lent = data.view.camera not in (None, *data.station_numbers)
        return cls(copy, on_vehicles(part), _image_px(part), supervision, is_lent)

    @property
    def track_id(self) -> np.ndarray:
        """int (frame,): numbers each UE's part of each pass."""
        return link_passes(self.frames)

    @property
    def is_shot(self) -> np.ndarray:
        return self.frames.beam >= 0

    @property
    def shots(self) -> Dataset:
        return self.frames.subset(self.is_shot)

    @property
    def has_power(self) -> np.ndarray:
        return np.isfinite(self.frames.power).all(axis=1)

    def has(self, input: str) -> np.ndarray:
        """bool (frame,): whether a frame has a vehicle's box, or its position."""
        return has_input(self.frames, input) & self.on_vehicle

    def usable_inputs(self) -> list[str]:
        """The leading one first. Boxes are the more exact, and lead unless most shots lack them."""
        inputs = [name for name in INPUTS if self.has(name).sum() >= MIN_FRAMES]
        if not inputs:
            raise InputError(
                f"{self.frames.quoted} has under {MIN_FRAMES} training frames with a box or a position of a vehicle. "
                "`beamtwin info` says what the data holds, and `beamtwin detect` finds boxes in images."
            )
        shot_has_box = self.has("box")[self.is_shot & self.on_vehicle]
        if len(inputs) == 2 and shot_has_box.sum() < len(shot_has_box) / 2:
            return ["position"]
        return inputs

    def describe(self) -> list[str]:
        """What was read, in words."""
        powers, shots, name = int(self.has_power.sum()), int(self.is_shot.sum()), self.frames.name
        read = [f"{name}: the labels of {shots} frames, and the powers of {powers} of them"] if shots else []
        for input, words in zip(INPUTS, ("boxes", "GPS positions"), strict=True):
            if count := int(self.has(input).sum()):
                read.append(f"{name}: the {words} of {count} training frames, with their passes and times")
        return read


def has_input(data: Dataset, input: str) -> np.ndarray:
    """bool (frame,): whether a frame has a position, a mask, an image, or a box of some size."""
    if input in ("mask", "image"):
        return data.column(f"has_{input}")
    if input == "position":
        return np.isfinite(data.position).all(axis=1)
    return np.isfinite(data.box).all(axis=1) & (data.box[:, 2:] > 0).all(axis=1)


def training_part(data: Dataset, split: Split) -> np.ndarray:
    """The frames for training and validation, less those of a test frame's moment, which split files could hold."""
    frames, moment_id = np.union1d(split.train, split.val), data.moment_id
    return frames[~np.isin(moment_id[frames], moment_id[split.test])]


def shot_pool(data: Dataset, training: np.ndarray, inputs: tuple[str, ...]) -> np.ndarray:
    """The training frames that have a label and the first of the inputs that any labelled frame has."""
    part = data.subset(training)
    for input in inputs:
        usable = has_input(part, input) & (part.beam >= 0)
        if usable.any():
            return training[usable]
    return training[:0]


def draw_shots(pool: np.ndarray, count: int, seed: int, fold: int = 0, consecutive: bool = False) -> np.ndarray:
    """`count` of the frame numbers in `pool`. One seed's smaller draws lie within its larger ones."""
    if not 0 <= count <= min(len(pool), MAX_SHOTS):
        raise InputError(
            f"Can't draw {count} shots: {len(pool)} training frames have both a label and the input, and a fit takes "
            f"at most {MAX_SHOTS}. Ask for 0 to {min(len(pool), MAX_SHOTS)}."
        )
    rng = stream(seed, "shots", fold)
    order = np.roll(pool, -rng.integers(max(len(pool), 1))) if consecutive else rng.permutation(pool)
    return np.sort(order[:count])


def _unlabelled(data: Dataset, training: np.ndarray) -> np.ndarray:
    """The training frames whose inputs are read: those of UEs that are present and on a vehicle."""
    part = data.subset(training)
    is_absent = part.outage & ~has_input(part, "box") & ~has_input(part, "position")
    frames = training[on_vehicles(part) & ~is_absent]
    if len(frames) <= MAX_UNLABELLED:
        return frames
    pass_id = data.pass_id[frames]
    end_of_last_pass = np.flatnonzero(pass_id == pass_id[MAX_UNLABELLED - 1])[-1] + 1
    return frames[: min(end_of_last_pass, 2 * MAX_UNLABELLED)]


def _image_px(data: Dataset) -> tuple[int, int]:
    if data.scenario is not None:
        camera = (data.station if data.view.camera is None else data.scenario.station(data.view.camera)).camera
        return camera.width_px, camera.height_px
    if not data.has_image.any():
        return DEEPSENSE_IMAGE_PX
    height, width, _ = data.image(int(data.has_image.argmax())).shape
    return width, height
