"""`rgb-resnet`: the beam from the raw frame.

The pretrained ResNet stays frozen, so each frame passes through it once and the baseline trains in a minute or two on a
CPU. Its maps are not pooled, as a classifier's are, since where the car stands is the answer.
"""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import nn

from beamtwin.common.progress import task
from beamtwin.common.seeds import stream
from beamtwin.common.threads import chunks, thread_map
from beamtwin.learning.backbones import Backbone, count_parameters
from beamtwin.learning.inputs import IMAGE
from beamtwin.learning.loop import load_state, module_runner, repeatable, state_of, train_network
from beamtwin.learning.predictors.base import Model, Setup, Weights
from beamtwin.learning.recipe import Recipe
from beamtwin.sim.data.dataset import Dataset

SIZE_PX = (384, 224)
STRIDE_PX = 16
CHANNELS = 96
"""Principal components that are kept of the last two stages' maps."""
MAX_FRAMES = 6000
"""It learns from a uniform sample of at most this many frames, whose features take 400 MB."""
RECIPE = Recipe(batch=32, rate=2e-3, epochs=20, milestones=(13, 17), weight_decay=1e-4)


class _Features(nn.Module):
    """(frame, CHANNELS, height / 16, width / 16)."""

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.backbone = Backbone(name, (3, 4), pretrained)
        self.project = nn.Conv2d(sum(level["num_chs"] for level in self.backbone.body.feature_info[3:]), CHANNELS, 1)
        self.requires_grad_(False)

    def maps(self, images: torch.Tensor) -> torch.Tensor:
        by16, by32 = self.backbone(images)
        return torch.cat([by16, nn.functional.interpolate(by32, scale_factor=2)], dim=1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.project(self.maps(images))

    def fit_projection(self, images: np.ndarray) -> None:
        """Whitened components of how the maps change from frame to frame: the background says nothing of the beam."""
        with torch.no_grad():
            maps = torch.cat([self.maps(part) for part in torch.tensor(images).split(8)])
            changes = (maps - maps.mean(dim=0)).movedim(1, -1).flatten(0, 2)
            variances, directions = torch.linalg.eigh(changes.T @ changes / len(changes))
            weights = (directions / (variances + 1e-3 * variances[-1] + 1e-9).sqrt())[:, -CHANNELS:].T
            state = {"weight": weights[..., None, None], "bias": -weights @ maps.mean(dim=(0, 2, 3))}
            self.project.load_state_dict(state)


class _Head(nn.Module):
    """Maps of what marks the transmitter, then the beam from their strongest value in each column and each row."""

    def __init__(self, num_beams: int) -> None:
        super().__init__()
        layers = (nn.Dropout2d(0.1), nn.Conv2d(CHANNELS, 32, 1), nn.ReLU(), nn.Conv2d(32, 16, 3, padding=1))
        self.marks = nn.Sequential(*layers, nn.BatchNorm2d(16), nn.ReLU())
        cells = 16 * sum(SIZE_PX) // STRIDE_PX
        self.beams = nn.Sequential(nn.Dropout(0.1), nn.Linear(cells, 256), nn.ReLU(), nn.Linear(256, num_beams))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        marks = self.marks(features.float())
        return self.beams(torch.cat([marks.amax(dim=2), marks.amax(dim=3)], dim=2).flatten(1))


@dataclass(frozen=True)
class ResNet(Model):
    name: str
    backbone: str
    input = IMAGE
    chunk = 8

    def read(self, data: Dataset) -> np.ndarray:
        def scaled(frame: int) -> np.ndarray:
            return np.asarray(Image.fromarray(data.image(frame)).resize(SIZE_PX, Image.Resampling.BILINEAR))

        return np.stack(thread_map(scaled, range(len(data)))).transpose(0, 3, 1, 2) / np.float32(255)

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        train, val = _sample(train, MAX_FRAMES, setup.seed), _sample(val, MAX_FRAMES // 5, setup.seed)
        with repeatable(setup.seed):
            features, head = _Features(self.backbone, pretrained=setup.start is None), _Head(train.num_beams)
        network = nn.Sequential(features, head)
        if setup.start is None:
            features.fit_projection(self.read(_sample(train, 48, setup.seed)))
        else:
            load_state(network, setup.start)
        examples = [(self._features(features, part, setup.device), part.beam) for part in (train, val)]
        with repeatable(setup.seed):
            load_state(head, train_network(head, examples[0], examples[1], RECIPE, setup, self.task))
        return state_of(network)

    def module(self, weights: Weights, num_beams: int) -> nn.Module:
        return load_state(nn.Sequential(_Features(self.backbone, pretrained=False), _Head(num_beams)), weights)

    def count(self, weights: Weights) -> int:
        return count_parameters(self.module(weights, len(weights["1.beams.3.bias"])))

    def _features(self, features: nn.Module, data: Dataset, device: str) -> np.ndarray:
        run = module_runner(features, device)
        found = np.empty((len(data), CHANNELS, SIZE_PX[1] // STRIDE_PX, SIZE_PX[0] // STRIDE_PX), np.float16)
        with task(f"Frames through {self.name}", len(data)) as advance:
            for part in chunks(len(data), self.chunk):
                found[part] = run(self.read(data.subset(part)))
                advance(part.stop - part.start)
        return found


def _sample(data: Dataset, limit: int, seed: int) -> Dataset:
    return data.subset(np.sort(stream(seed, "frames").permutation(len(data))[:limit]))


MODELS = {
    "rgb-resnet": ResNet("rgb-resnet", "resnet18.a1_in1k"),
    "rgb-resnet50": ResNet("rgb-resnet50", "resnet50.a1_in1k"),
}
