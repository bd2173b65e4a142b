"""Detectors by name, and users' own."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.files import file_hash
from beamtwin.common.references import imported
from beamtwin.learning.detect import SHIPPED_HEAD
from beamtwin.learning.detect.detections import Detections
from beamtwin.learning.detect.truth import Truth
from beamtwin.sim.data.dataset import Dataset

NAMES = ("mobilenetv2", "yolov7", "hf", "truth")

DetectorLike = str | Callable[[np.ndarray], Any]
"""A name, "module:attribute", or a function from an RGB image to `Detections` or to (boxes, scores[, masks])."""


@dataclass(frozen=True)
class Detector:
    """A detector before it is loaded, so that it is cheap to send to a worker."""

    kind: str
    argument: Any
    name: str
    """The name of its layer, unless the user gives one."""
    identity: str
    """Changes when its results would."""
    device: str = "auto"
    weights: tuple[Path, ...] = ()
    """The user's files that it is loaded from."""

    @property
    def is_opaque(self) -> bool:
        """Whether it can change and keep its identity, as a user's function and a model on the hub can."""
        return self.kind == "own" or (self.kind == "hf" and not self.weights)

    def input_paths(self) -> list[Path]:
        return list(self.weights)

    @property
    def reads_images(self) -> bool:
        return self.kind != "truth"

    @property
    def parameters(self) -> int | None:
        return getattr(self.load(), "parameters", None) if self.kind in NAMES else _own_parameters(self.load())

    def load(self) -> Any:
        return _load(self.kind, self.argument, self.identity, self.device) if self.kind in NAMES else self.argument

    def detect(self, data: Dataset, frame: int) -> Detections:
        if not self.reads_images:
            return self.load().detect(data, frame)
        return _checked(self.load()(data.image(frame)), self.name)


def resolve_detector(detector: DetectorLike, device: str = "auto") -> Detector:
    if not isinstance(detector, str):
        name = getattr(detector, "__name__", type(detector).__name__)
        return Detector("own", detector, _safe(name), name, device)
    kind, _, argument = detector.partition(":")
    kind = kind.lower()
    if kind == "truth":
        truth = _truth(argument)
        changed = truth.model_dump(exclude_defaults=True)
        return Detector(kind, truth, _safe("-".join([kind, *(f"{k}{v:g}" for k, v in changed.items())])), repr(truth))
    if kind == "hf" and argument:
        folder = Path(argument).expanduser().absolute()
        if not (files := sorted(folder.glob("*.safetensors"))):
            return Detector(kind, argument, _safe(Path(argument).name), argument, device)
        files += sorted(folder.glob("*config.json"))
        return Detector(kind, str(folder), _safe(folder.name), "".join(map(file_hash, files)), device, tuple(files))
    if kind in ("mobilenetv2", "yolov7") and argument:
        if not (file := Path(argument).expanduser()).is_file():
            raise InputError(f"There is no file {file}. Write --detector {kind}:FILE with the path of your weights.")
        return Detector(kind, file.absolute(), _safe(file.stem), file_hash(file), device, (file.absolute(),))
    if kind == "mobilenetv2":
        return Detector(kind, SHIPPED_HEAD, kind, file_hash(SHIPPED_HEAD), device)
    if kind in NAMES:
        form = "yolov7:FILE.onnx; docs/how-to/detection.md says how to export it" if kind == "yolov7" else "hf:NAME"
        raise InputError(f"The {kind} detector needs a model. Write --detector {form}.")
    if not argument:
        raise InputError(
            f"There is no detector {detector!r}. {suggest(kind, NAMES)} For yours, write module:attribute."
        )
    return Detector("own", imported(detector), _safe(argument), detector, device)


@lru_cache(maxsize=1)
def _load(kind: str, argument: Any, identity: str, device: str) -> Any:
    """`identity` is here so that a file that has changed is read again."""
    if kind == "mobilenetv2":
        from beamtwin.learning.detect.mobilenet import MobileNetDetector

        return MobileNetDetector(argument, device)
    if kind == "yolov7":
        from beamtwin.learning.detect.yolo import YoloDetector

        return YoloDetector(argument)
    if kind == "hf":
        from beamtwin.learning.detect.hub import HubDetector

        return HubDetector(argument, device)
    return argument


def _truth(options: str) -> Truth:
    pairs = dict(option.strip().partition("=")[::2] for option in options.split(",") if option.strip())
    try:
        return Truth.model_validate(pairs)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"truth:{options}: {fault['loc'][0]}: {fault['msg']}. Write truth:jitter=0.05,misses=0.1,false_boxes=1."
        ) from error


def _own_parameters(detector: Any) -> int | None:
    found = getattr(detector, "parameters", None)
    return sum(parameter.numel() for parameter in found()) if callable(found) else found


def _checked(result: Any, name: str) -> Detections:
    try:
        found = result if isinstance(result, Detections) else Detections(*result)
        boxes, scores = np.asarray(found.boxes, float).reshape(-1, 4), np.asarray(found.scores, float).reshape(-1)
        masks = None if found.masks is None else np.asarray(found.masks, bool)
        if len(scores) != len(boxes) or (masks is not None and len(boxes) and masks.shape[:-2] != scores.shape):
            raise ValueError("their numbers differ")
        if not ((boxes >= 0) & (boxes <= 1)).all():
            raise ValueError("a box is not within [0, 1]")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The detector {name} must return boxes (n, 4) as x_c, y_c, w, h in [0, 1], scores (n,) and, if it has "
            f"them, masks (n, height, width): {error}."
        ) from error
    return Detections(boxes, scores, masks)


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip("-.") or "own"
