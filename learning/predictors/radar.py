"""`radar-cnn` and `radar-gps-cnn`: the beam from the range-angle map, as baselines for the detected objects."""

from typing import Any

import numpy as np
import torch
from torch import nn

from beamtwin.learning.predictors.gps_hint import GpsHead
from beamtwin.learning.predictors.networks import Network
from beamtwin.learning.radar_pictures import SHAPE
from beamtwin.learning.recipe import Recipe
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import station_keys

HARMONICS = 24
NEAR_CELLS = 6
"""`radar-gps-cnn` reads this many of the picture's ranges on each side of the GPS's."""


def radar_cnn(num_beams: int) -> nn.Module:
    """Two convolutions, and then the strongest response at any range, since the beam follows the angle."""
    channels, ranges, angles = SHAPE
    stages = [
        layer
        for before, after in ((channels, 8), (8, 16))
        for layer in (nn.Conv2d(before, after, (3, 5), (2, 1), (1, 2)), nn.BatchNorm2d(after), nn.ReLU())
    ]
    head = [nn.Flatten(), nn.Dropout(0.2), nn.Linear(16 * angles, num_beams)]
    return nn.Sequential(*stages, nn.MaxPool2d((ranges // 4, 1)), *head)


class RadarGpsCnn(nn.Module):
    """Convolutions over the ranges around the GPS's say in which direction to look. The GPS is in range cells."""

    def __init__(self, num_beams: int) -> None:
        super().__init__()
        channels, _, angles = SHAPE
        stages = [
            layer
            for before in (channels, 8)
            for layer in (nn.Conv2d(before, 8, (3, 5), 1, (1, 2)), nn.BatchNorm2d(8), nn.ReLU())
        ]
        self.look = nn.Sequential(*stages, nn.Flatten(1, 2), nn.Conv1d(8 * (2 * NEAR_CELLS + 1), 1, 1), nn.Flatten())
        self.head = GpsHead(torch.asin(2 * torch.arange(angles) / angles - 1), HARMONICS, num_beams)

    def forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        pictures, gps = inputs["radar_scan"], inputs["position"]
        near = gps.norm(dim=1).long()[:, None] + torch.arange(-NEAR_CELLS, NEAR_CELLS + 1, device=gps.device)
        near = near.clamp(0, SHAPE[1] - 1)[:, None, :, None]
        return self.head(self.look(torch.take_along_dim(pictures, near, dim=2)), gps)


class _GpsInRangeCells(Network):
    """A picture spans its radar's whole range, which depends on the waveform."""

    def read(self, data: Dataset) -> Any:
        inputs = super().read(data)
        _, first, radar = np.unique(station_keys(data), return_index=True, return_inverse=True)
        cell_m = np.array([data.radar_scan(frame).settings.max_range_m / SHAPE[1] for frame in first.tolist()])
        return inputs | {"position": (inputs["position"] / cell_m[radar, None]).astype(np.float32)}


MODELS = {
    "radar-cnn": Network(radar_cnn, "radar_scan", "radar-cnn", Recipe(32, 3e-3, 20, (12, 17), weight_decay=1e-4)),
    "radar-gps-cnn": _GpsInRangeCells(
        RadarGpsCnn, "radar_scan,position", "radar-gps-cnn", Recipe(32, 5e-3, 24, (16, 21))
    ),
}
