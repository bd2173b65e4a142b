"""The `mobilenetv2` detector."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from platformdirs import user_cache_path
from scipy.special import expit
from torch import nn

from beamtwin.common.boxes import from_corners, inside_share, overlap, paired_overlap, suppress
from beamtwin.common.files import StrPath, atomic, file_hash
from beamtwin.common.threads import num_threads
from beamtwin.learning.backbones import Backbone, count_parameters
from beamtwin.learning.detect.detections import Detections
from beamtwin.learning.detect.head import (
    BACKBONE_PARAMETERS,
    CELL_PX,
    LONG_SIDE_PX,
    MASK_CELL_PX,
    Head,
    backbone,
    load_head,
)
from beamtwin.learning.detect.runtime import open_session
from beamtwin.learning.loop import pick_device
from beamtwin.learning.onnx_graphs import to_onnx

LEAST_SCORE = 0.42
NESTED_SCORE = 0.26
"""What a box needs on top of that if it lies wholly inside a better one."""
MOST_OVERLAP = 0.45
STRIDE_PX = 32


class MobileNetDetector:
    """On a CPU the network runs through onnxruntime, which is three times as fast there as torch."""

    def __init__(self, head: StrPath, device: str = "auto") -> None:
        chosen, layers = pick_device(device), load_head(head)
        self.parameters = BACKBONE_PARAMETERS + count_parameters(layers)
        self._run = _on_cpu(layers, Path(head)) if chosen.type == "cpu" else _on_device(layers, chosen)

    def __call__(self, image: np.ndarray) -> Detections:
        whole = np.array(image.shape[1::-1])
        width, height = np.maximum(np.rint(whole * LONG_SIDE_PX / whole.max()), 1).astype(int).tolist()
        padded = np.zeros((1, -(-height // STRIDE_PX) * STRIDE_PX, -(-width // STRIDE_PX) * STRIDE_PX, 3), np.uint8)
        padded[0, :height, :width] = Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR)
        logits, reach, pixels = (output[0] for output in self._run(padded))

        centres = (np.indices(logits.shape[1:])[::-1] + 0.5) * CELL_PX
        cell_boxes = np.concatenate([centres - reach[:2], centres + reach[2:]]).transpose(1, 2, 0)
        chances = expit(logits[0]) * (centres[0] < width) * (centres[1] < height)
        corners, scores = _vote(cell_boxes[chances > LEAST_SCORE / 2], chances[chances > LEAST_SCORE / 2])
        boxes = from_corners(corners, (width, height))
        masks = _masks(corners, scores, cell_boxes, Image.fromarray(pixels[0]), (width, height), whole)
        return Detections(boxes, scores, masks)


def _on_device(head: Head, device: torch.device) -> Callable[[np.ndarray], Sequence[np.ndarray]]:
    network = _Whole(head).eval().to(device).requires_grad_(False)
    return lambda image: [output.cpu().numpy() for output in network(torch.from_numpy(image).to(device))]


def _on_cpu(head: Head, head_file: Path) -> Callable[[np.ndarray], Sequence[np.ndarray]]:
    """The network's graph is kept in the user's cache, since loading timm and tracing take seconds in each process."""
    sources = (head_file, Path(__file__), Path(inspect.getfile(Head)), Path(inspect.getfile(Backbone)))
    digest = hashlib.sha256("".join([torch.__version__, *map(file_hash, sources)]).encode()).hexdigest()
    kept = user_cache_path("beamtwin", appauthor=False) / "detectors" / f"{digest[:24]}.onnx"
    if kept.is_file():
        graph = kept.read_bytes()
    else:
        example = torch.zeros((1, 2 * STRIDE_PX, 3 * STRIDE_PX, 3), dtype=torch.uint8)
        any_size = {"image": {1: "height", 2: "width"}}
        graph = to_onnx(_Whole(head), example, input_names=["image"], dynamic_axes=any_size)
        with contextlib.suppress(OSError), atomic(kept) as draft:  # the home folder may be read-only
            draft.write_bytes(graph)
    session_on = cache(lambda threads: open_session(graph))  # once workers join a job, this process has one thread
    return lambda image: session_on(num_threads()).run(None, {"image": image})


class _Whole(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone(), head

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.head(self.backbone(images.permute(0, 3, 1, 2).float() / 255))


def _vote(corners: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One box for each vehicle: the weighted mean of the cells that agree on it."""
    kept = suppress(corners, scores, MOST_OVERLAP)
    kept = kept[scores[kept] > LEAST_SCORE]
    # The far ends of a large vehicle misjudge its size, and give weak boxes that lie mostly inside the good one.
    covered = np.tril(inside_share(corners[kept], corners[kept]), -1).max(axis=1, initial=0)
    kept = kept[scores[kept] > LEAST_SCORE + NESTED_SCORE * covered]
    votes = (overlap(corners[kept], corners) > 0.7) * scores**2
    return votes @ corners / votes.sum(axis=1, keepdims=True), scores[kept]


def _masks(
    corners: np.ndarray,
    scores: np.ndarray,
    cell_boxes: np.ndarray,
    logits: Image.Image,
    size: tuple[int, int],
    whole: np.ndarray,
) -> np.ndarray:
    """Within each box, the vehicle pixels but for those whose cell points to another box that holds them."""
    scale = whole / size
    masks = np.zeros((len(corners), *whole[::-1]), bool)
    for number, box in enumerate(corners):
        start = np.clip(np.floor((box[:2] - 1) * scale), 0, whole - 1).astype(int)
        end = np.clip(np.ceil((box[2:] + 1) * scale), start + 1, whole).astype(int)
        window = np.concatenate([start / scale, np.minimum(end / scale, size)]) / MASK_CELL_PX
        inside = np.asarray(logits.resize(tuple(end - start), Image.Resampling.BILINEAR, tuple(window))) > 0
        rivals = np.flatnonzero(overlap(box[None], corners)[0] > 0)
        if len(rivals) > 1:
            x, y = ((np.arange(start[axis], end[axis]) + 0.5) / scale[axis] for axis in (0, 1))
            columns, rows = (x // CELL_PX).astype(int), (y // CELL_PX).astype(int)
            cells = cell_boxes[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            fit = paired_overlap(corners[rivals, None, None], cells) * scores[rivals, None, None] ** 2
            for rival, better in zip(corners[rivals], fit > fit[rivals == number], strict=True):
                held = ((y > rival[1]) & (y < rival[3]))[:, None] & (x > rival[0]) & (x < rival[2])
                inside &= ~(held & better[rows - rows[0]][:, columns - columns[0]])
        masks[number, start[1] : end[1], start[0] : end[0]] = inside
    return masks
