"""The `mobilenetv2` detector's network: timm's pretrained backbone, frozen, under a light head.

Freezing keeps the features that photographs taught, which is what lets a head trained on renders work on real frames.
"""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn
from torch.nn.functional import interpolate, pixel_shuffle

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.learning.backbones import Backbone

FORMAT = 1
BACKBONE = "mobilenetv2_100.ra_in1k"
BACKBONE_PARAMETERS = 1_811_712
LONG_SIDE_PX = 768
"""Frames are scaled to this before detection."""
CELL_PX = 8
MASK_CELL_PX = 2


def _unit(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Head(nn.Module):
    """A feature pyramid. Each 8-pixel cell on a vehicle gives that vehicle's box and a score, as in FCOS (Tian et al.
    2019); each 2-pixel cell says whether it is on any vehicle. A mask is the pixels whose cells give the same box.
    """

    def __init__(self) -> None:
        super().__init__()
        self.inlets = nn.ModuleList(_unit(*sizes, 1) for sizes in ((24, 16), (32, 48), (96, 96), (320, 96)))
        self.context = nn.ModuleList(_unit(96, 96, dilation=dilation) for dilation in (1, 2))
        self.coarse = nn.Sequential(_unit(96, 96), _unit(96, 48, 1))
        self.fine = nn.Sequential(_unit(48, 48), _unit(48, 48))
        self.cells = nn.Conv2d(48, 5, 1)
        self.narrow = _unit(48, 16, 1)
        self.pixels = nn.Sequential(_unit(16, 16), nn.Conv2d(16, 4, 1))
        nn.init.normal_(self.cells.weight, std=0.01)
        self.cells.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))  # vehicles are rare

    def forward(self, features: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Score logits (batch, 1, h, w), pixels from each cell's centre to its box's left, top, right and bottom
        (batch, 4, h, w), and mask logits (batch, 1, 4h, 4w).
        """
        by4, by8, by16, by32 = (inlet(level) for inlet, level in zip(self.inlets, features, strict=True))
        for unit in self.context:
            by32 = by32 + unit(by32)
        by16 = self.coarse(by16 + interpolate(by32, scale_factor=2))
        by8 = self.fine(by8 + interpolate(by16, scale_factor=2))
        cells = self.cells(by8).float()
        pixels = self.pixels(by4 + interpolate(self.narrow(by8), scale_factor=2)).float()
        return cells[:, :1], 24 * cells[:, 1:].clamp(max=4).exp() - CELL_PX / 2, pixel_shuffle(pixels, 2)


def backbone() -> Backbone:
    return Backbone(BACKBONE, (1, 2, 3, 4))


def save_head(head: Head, path: Path, training: dict[str, Any]) -> None:
    state = head.state_dict()
    halved = {
        name: (values.half() if values.ndim == 4 else values).cpu().contiguous() for name, values in state.items()
    }
    record = {"format": FORMAT, "backbone": BACKBONE, "training": training}
    path.write_bytes(safetensors.torch.save(halved, {"beamtwin-detector": json.dumps(record)}))


def load_head(path: StrPath) -> Head:
    head = Head()
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["beamtwin-detector"])
        if record["format"] > FORMAT:
            raise InputError(f"{path} has format {record['format']}, later than this release reads. Upgrade beamtwin.")
        head.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, OSError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a whole detector head. Make one with `beamtwin train-detector`.") from error
    return head
