"""`lidar-cnn` and `lidar-gps-cnn`: the beam from the raw scan, as baselines for the objects that are detected in it."""

import math

import torch
from torch import nn

from beamtwin.learning.predictors.gps_hint import GpsHead, waves
from beamtwin.learning.predictors.networks import Network
from beamtwin.learning.recipe import Recipe
from beamtwin.sim.data.lidar.panorama import HALF_RANGE_M, SHAPE

HARMONICS = 48
RANGE_SPREAD_M = 3.0
"""Of the weight that a point gets for lying at the GPS's range."""
DIRECTIONS = SHAPE[1] // 2
RECIPE = Recipe(32, 5e-3, 24, (16, 21))


class LidarCnn(nn.Module):
    """Convolutions along the azimuth say where to look, and two layers turn that direction into the outputs.

    So what marks a vehicle is learnt once for all directions.
    """

    waves: torch.Tensor

    def __init__(self, num_beams: int) -> None:
        super().__init__()
        self.less_the_site, self.look = _less_the_site(), _look()
        self.bias = nn.Parameter(torch.zeros(DIRECTIONS))
        self.register_buffer("waves", waves(_azimuths_rad(), HARMONICS), persistent=False)
        self.head = nn.Sequential(nn.Linear(2 * HARMONICS, 64), nn.ReLU(), nn.Linear(64, num_beams))

    def forward(self, panoramas: torch.Tensor) -> torch.Tensor:
        changes = self.less_the_site(panoramas.flatten(1)).unflatten(1, SHAPE)
        attention = torch.softmax(self.look(changes) + self.bias, dim=1)
        return self.head(attention @ self.waves)


class LidarGpsCnn(nn.Module):
    """As `LidarCnn`, but it attends to what lies at the GPS's range and near its bearing."""

    def __init__(self, num_beams: int) -> None:
        super().__init__()
        self.less_the_site, self.look = _less_the_site(), _look()
        self.head = GpsHead(_azimuths_rad(), HARMONICS, num_beams)

    def forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        panoramas, gps_m = inputs["lidar_scan"], inputs["position"]
        changes = self.less_the_site(panoramas.flatten(1)).unflatten(1, SHAPE)
        beyond_m = HALF_RANGE_M * (1 / panoramas.clamp(min=0.01) - 1) - gps_m.norm(dim=1)[:, None, None]
        return self.head(self.look(changes * torch.exp(-0.5 * (beyond_m / RANGE_SPREAD_M) ** 2)), gps_m)


def _less_the_site() -> nn.Module:
    return nn.BatchNorm1d(math.prod(SHAPE), eps=1e-3, affine=False)


def _look() -> nn.Module:
    """From (frame, band, azimuth) to a logit for each of `DIRECTIONS`."""
    stages = [
        layer
        for before, stride, dilation in ((SHAPE[0], 2, 1), (16, 1, 2), (16, 1, 3))
        for layer in (nn.Conv1d(before, 16, 7, stride, 3 * dilation, dilation), nn.BatchNorm1d(16), nn.ReLU())
    ]
    return nn.Sequential(*stages, nn.Conv1d(16, 1, 1), nn.Flatten())


def _azimuths_rad() -> torch.Tensor:
    return torch.arange(DIRECTIONS) * (2 * math.pi / DIRECTIONS)


MODELS = {
    "lidar-cnn": Network(LidarCnn, "lidar_scan", "lidar-cnn", RECIPE),
    "lidar-gps-cnn": Network(LidarGpsCnn, "lidar_scan,position", "lidar-gps-cnn", RECIPE),
}
