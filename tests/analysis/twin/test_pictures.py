"""Masks and images go through a twin."""

import numpy as np
import pytest
from torch import nn

import beamtwin
from beamtwin.analysis.twin import training_frames
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.common.errors import InputError
from beamtwin.learning.loop import Recipe
from beamtwin.learning.predictors.networks import Network, lenet

QUICK = {"shots": 4, "seeds": 1, "ablation": False, "workers": 1, "beams": 8}
SIZE_PX = (128, 72)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    overrides = {
        "camera": {"width_px": SIZE_PX[0], "height_px": SIZE_PX[1]},
        "traffic": {"vehicles": 1, "parked": 0, "pedestrians": 0, "frame_rate_hz": 4},
        "radio": {"max_depth": 1, "diffraction": False},
    }
    return beamtwin.simulate("street", tmp_path_factory.mktemp("filmed"), frames=300, overrides=overrides, workers=1)


@pytest.fixture(autouse=True)
def _few_frames(monkeypatch):
    monkeypatch.setattr(training_frames, "FILMED_FRAMES", 100)


@pytest.fixture(scope="module")
def empty_street(filmed):
    return np.median([filmed.image(frame) for frame in range(0, 300, 13)], axis=0)


def test_the_twins_masks_come_from_the_layers_detector(filmed, empty_street):
    calls = []

    def changed(image):
        """It finds a car only on this street, so the twin must show the real backdrop."""
        mask = np.abs(image - empty_street).max(axis=2) > 35
        calls.append(mask.mean())
        if not mask.any():
            return np.empty((0, 4)), [], None
        corners = np.array([np.percentile(axis, [0, 100]) for axis in mask.nonzero()[::-1]]).T + np.array([[0], [1]])
        return [np.append(corners.mean(axis=0), corners[1] - corners[0]) / np.tile(SIZE_PX, 2)], [1.0], [mask]

    beamtwin.analysis.detect(filmed, changed, transmitter="motion", workers=1)
    with pytest.raises(InputError, match=r"same detector.*--detector"):
        transfer(filmed.folder, input="mask", layer="changed", **QUICK)
    calls.clear()
    model = Network(lenet, "mask", recipe=Recipe(32, 3e-3, 8))
    results = transfer(filmed.folder, model=model, layer="changed", detector=changed, codebook=filmed.codebook, **QUICK)
    assert len(calls) == 100
    assert 0 < np.median(calls) < 0.05
    rows = {row["method"]: row for row in results.rows}
    assert rows["twin"]["top1"] > rows["nearest"]["top1"] + 15


def test_an_image_model_learns_from_the_twin(filmed, empty_street):
    class Columns(Network):
        def read(self, data):
            """How much each column of the image differs from the empty street."""
            return np.abs(super().read(data) - empty_street.transpose(2, 0, 1) / 255).max(axis=(1, 2)).astype("f4")

    model = Columns(lambda beams: nn.Linear(SIZE_PX[0], beams), "image", "columns", Recipe(32, 3e-2, 10))
    results = transfer(filmed, model=model, codebook=filmed.codebook, **QUICK)
    assert results.title.endswith("from images")
    assert results.rows[0]["top1"] > results.rows[1]["top1"] + 15
