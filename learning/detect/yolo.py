"""The `yolov7` detector: the user's own ONNX export, for boxes or for masks."""

from pathlib import Path

import numpy as np
from PIL import Image

from beamtwin.common.boxes import from_corners, suppress, to_corners
from beamtwin.common.errors import InputError, import_extra
from beamtwin.learning.detect.detections import Detections
from beamtwin.learning.detect.runtime import open_session

SIDE_PX = 640
PADDING = 114
ANCHORS = 25200
CLASSES = 80
VEHICLES = (2, 5, 7)
"""COCO's car, bus and truck."""
LEAST_SCORE = 0.25
MOST_OVERLAP = 0.45
PROTOTYPES = (1, 32, 160, 160)
EXPORTS = (
    "Export at 640x640 with `--grid`, with `--grid --end2end --max-wh 640`, or from the segmentation branch; "
    "docs/how-to/detection.md has the steps."
)


class YoloDetector:
    """Outputs are told apart by their shapes, since their names and order differ between exports."""

    def __init__(self, file: Path) -> None:
        onnx = import_extra("onnx", "vision")
        self._file = file
        try:
            graph = onnx.load(file, "protobuf", load_external_data=False).graph
            if any(node.op_type.endswith("_TRT") for node in graph.node):
                raise InputError(f"{file} is a TensorRT export (`--end2end` without `--max-wh`). {EXPORTS}")
            self._session = open_session(str(file))
        except InputError:
            raise
        except Exception as error:  # protobuf's and onnxruntime's errors share no other base
            raise InputError(f"{file} is not a whole ONNX model ({error}). {EXPORTS}") from error
        self.parameters = sum(int(np.prod(weights.dims)) for weights in graph.initializer)
        inlet, *others = self._session.get_inputs()
        self._input, wanted = inlet.name, (1, 3, SIDE_PX, SIDE_PX)
        fits = len(inlet.shape) == 4 and all(
            size == want or not isinstance(size, int) for size, want in zip(inlet.shape, wanted, strict=True)
        )
        if others or not fits or inlet.type != "tensor(float)":
            raise InputError(f"{file} takes {inlet.type} {inlet.shape}, not float32 {list(wanted)}. {EXPORTS}")
        self(np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8))  # refuses other outputs before any work

    def __call__(self, image: np.ndarray) -> Detections:
        whole = np.array(image.shape[1::-1])
        size = np.maximum(np.rint(whole * SIDE_PX / whole.max()), 1).astype(int)
        margin = (SIDE_PX - size) // 2
        canvas = Image.new("RGB", (SIDE_PX, SIDE_PX), (PADDING,) * 3)
        canvas.paste(Image.fromarray(image).resize(tuple(size), Image.Resampling.BILINEAR), tuple(margin))
        pixels = np.asarray(canvas, np.float32).transpose(2, 0, 1)[None] / 255
        outputs = {np.shape(output): output for output in self._session.run(None, {self._input: pixels})}

        corners, scores, mixing = self._decode(outputs)
        kept = suppress(corners, scores, MOST_OVERLAP)
        boxes = from_corners(corners[kept] - np.tile(margin, 2), tuple(size))
        shown = (boxes[:, 2:] > 0).all(axis=1)
        kept, masks = kept[shown], None
        if mixing is not None:
            masks = _masks(np.tensordot(mixing[kept], outputs[PROTOTYPES][0], 1), corners[kept])
            masks = masks[:, margin[1] : margin[1] + size[1], margin[0] : margin[0] + size[0]]
        return Detections(boxes[shown], scores[kept], masks)

    def _decode(self, outputs: dict[tuple[int, ...], np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The likely vehicles' corners, scores and, with prototypes, mask coefficients."""
        with_masks = PROTOTYPES in outputs
        grid = outputs.get((1, ANCHORS, 5 + CLASSES + with_masks * PROTOTYPES[1]))
        if grid is not None:
            rows = grid[0][grid[0, :, 4] > LEAST_SCORE]
            chances = rows[:, 5 : 5 + CLASSES]
            scores = rows[:, 4] * chances.max(axis=1)
            wanted = np.isin(chances.argmax(axis=1), VEHICLES) & (scores > LEAST_SCORE)
            return to_corners(rows[wanted, :4]), scores[wanted], rows[wanted, 5 + CLASSES :] if with_masks else None
        (shape, rows), *others = outputs.items()
        if others or len(shape) != 2 or shape[1] != 7:
            shapes = ", ".join(str(list(shape)) for shape in outputs)
            raise InputError(f"{self._file} is {_name_of(list(outputs))}, with outputs {shapes}. {EXPORTS}")
        rows = rows[np.isin(rows[:, 5], VEHICLES) & (rows[:, 6] > LEAST_SCORE)]
        return rows[:, 1:5], rows[:, 6], None


def _masks(logits: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """bool (object, 640, 640): each object's mix of the prototypes, enlarged and cut to its box."""
    masks = np.zeros((len(corners), SIDE_PX, SIDE_PX), bool)
    for mask, small, box in zip(masks, logits, np.rint(corners).clip(0, SIDE_PX).astype(int), strict=True):
        large = np.asarray(Image.fromarray(small).resize((SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR))
        mask[box[1] : box[3], box[0] : box[2]] = large[box[1] : box[3], box[0] : box[2]] > 0
    return masks


def _name_of(shapes: list[tuple[int, ...]]) -> str:
    if all(len(shape) == 5 for shape in shapes):
        return "an export without `--grid`"
    if any(len(shape) == 3 and shape[1] == ANCHORS for shape in shapes):
        return "a model with other classes than COCO's 80, or without its prototypes"
    if any(len(shape) == 3 and shape[1] < shape[2] for shape in shapes):
        return "a YOLOv8-style export"
    return "an export of an unknown kind"
