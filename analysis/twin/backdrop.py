"""The place as its camera sees it: the empty street from real frames, and the light that suits it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from beamtwin.analysis.twin.evidence import DEEPSENSE_IMAGE_PX, Evidence
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.learning.detect.image_files import open_images
from beamtwin.scenes.scenario import Scenario
from beamtwin.sim.data.dataset import Dataset

MEDIAN_FRAMES = 25
FEWEST_FRAMES = 3
NIGHT_LEVEL = 75
"""A picture whose mean level is lower, of 255, was taken at night."""
SODIUM_RED_OVER_BLUE = 1.3


def with_pictures(evidence: Evidence, folder: StrPath | None) -> tuple[Evidence, Dataset | None]:
    """The evidence, and the frames to make a backdrop of: those in a folder, or else its own. None if there are none.

    Without boxes the camera is not fitted, so no picture can be laid on the twin.
    """
    has_camera = "box" in evidence.usable_inputs()
    if folder is None:
        return evidence, evidence.frames if has_camera and evidence.frames.has_image.sum() >= FEWEST_FRAMES else None
    if not has_camera:
        raise InputError(
            f"--images needs a fitted camera, but no boxes of {evidence.frames.quoted} are read. Drop --images, or "
            "give data with boxes and an --input that reads them."
        )
    frames = open_images(folder)
    if frames is None or len(frames) < FEWEST_FRAMES:
        raise InputError(
            f"{folder} is not a folder of at least {FEWEST_FRAMES} images. Give frames from the data's camera, in "
            "which the traffic moves; a dataset's own images need no --images."
        )
    if evidence.image_px == DEEPSENSE_IMAGE_PX and not evidence.frames.has_image.any():  # the size was a guess
        evidence = replace(evidence, image_px=frames.image(0).shape[1::-1])
    return evidence, frames


def resized(frames: Dataset, frame: int, size_px: tuple[int, int]) -> np.ndarray:
    """uint8 (height, width, 3): a frame's image at the twin's size."""
    image, (width_px, height_px) = Image.fromarray(frames.image(frame)), size_px
    if abs(image.width * height_px / (image.height * width_px) - 1) > 0.02:
        raise InputError(
            f"The image of {frames.describe_frame(frame)} is {image.width} x {image.height} pixels, another shape than "
            f"the camera's {width_px} x {height_px}. Give frames from one camera, uncropped."
        )
    return np.asarray(image.resize(size_px))


def make_backdrop(frames: Dataset, scenario: Scenario) -> np.ndarray:
    """uint8 (height, width, 3): each pixel's median over frames far apart, which loses what moves."""
    pictured = np.flatnonzero(frames.has_image)
    chosen = pictured[np.unique(np.linspace(0, len(pictured) - 1, MEDIAN_FRAMES).astype(int))]
    size_px = (scenario.camera.width_px, scenario.camera.height_px)
    images = np.stack([resized(frames, frame, size_px) for frame in chosen], axis=-1)
    return np.sort(images, axis=-1, kind="stable")[..., len(chosen) // 2]


def with_backdrop(scenario: Scenario, backdrop: np.ndarray, file: Path) -> Scenario:
    """Write the backdrop to `file`, as a PNG, and give the scenario that file and the light that it shows."""
    Image.fromarray(backdrop).save(file, "PNG")
    red, green, blue = backdrop.mean(axis=(0, 1))
    look = {"backdrop": str(file)}
    if (red + green + blue) / 3 < NIGHT_LEVEL:
        look |= {"time": "night", "lamps": "sodium" if red > SODIUM_RED_OVER_BLUE * blue else "led"}
    return scenario.override({"look": look})
