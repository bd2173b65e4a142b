"""A user's module gets a dict of tensors, and large inputs are streamed to it."""

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import beamtwin
from beamtwin import InputError, learning
from beamtwin.learning.predictors import networks
from beamtwin.learning.predictors.weights import Setup
from beamtwin.learning.recipe import epochs_of

QUICK = learning.Recipe(batch=64, rate=0.05, epochs=3)


class Named(nn.Module):
    """One layer on all that its dict holds."""

    recipe = QUICK

    def __init__(self, num_beams):
        super().__init__()
        self.layer = nn.LazyLinear(num_beams)

    def forward(self, inputs):
        return self.layer(torch.cat([values.flatten(1) for values in inputs.values()], dim=1))


@pytest.mark.parametrize(
    ("inputs", "shapes"), [("box", {"box": (2, 4)}), ("box,probes:4", {"box": (2, 4), "probes:4": (2, 4)})]
)
def test_a_module_for_a_dict_is_trained_stored_and_exported(toy, tmp_path, inputs, shapes):
    seen = {}

    class Spy(Named):
        def forward(self, inputs):
            seen.update({name: tuple(values.shape[1:]) for name, values in inputs.items()})
            return super().forward(inputs)

    trained = learning.train(toy, Spy, tmp_path / "model", input=inputs, window=2)
    assert seen == shapes
    loaded = learning.load_predictor(tmp_path / "model", Spy)
    np.testing.assert_array_equal(loaded.probabilities(toy), trained.probabilities(toy))
    read = loaded.model.read(toy)
    session = onnxruntime.InferenceSession(learning.export_onnx(loaded, tmp_path / "model.onnx"))
    (exported,) = session.run(None, read if isinstance(read, dict) else {inputs: read})
    np.testing.assert_allclose(exported, loaded(read), atol=1e-4)


def test_streaming_in_pieces_learns_what_whole_batches_do(parts, monkeypatch):
    held = learning.fit(Named, *parts[:2], input="box,mask").probabilities(parts[2])
    monkeypatch.setattr(networks, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(networks, "MOST_BATCH_BYTES", 10 * 4200)
    streamed = learning.fit(Named, *parts[:2], input="box,mask").probabilities(parts[2])
    np.testing.assert_allclose(streamed, held, atol=1e-3)  # gradients are summed in another order


def test_image_sequences_are_decoded_a_few_at_a_time(monkeypatch):
    small = {"camera.width_px": 96, "camera.height_px": 64, "radio.diffraction": False}
    data = beamtwin.simulate("street", frames=12, overrides=small, workers=1)
    monkeypatch.setattr(networks, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(networks, "MOST_BATCH_BYTES", 3 * 4 * (3 * 3 * 64 * 96 + 6))
    sizes = []

    class Spy(Named):
        def forward(self, inputs):
            sizes.append(len(inputs["image"]))
            return super().forward(inputs)

    predictor = learning.fit(Spy, data, input="image,position", window=3, effort=0.3)
    assert max(sizes) == 3
    window = predictor.model.read(data)["image"][5]
    np.testing.assert_allclose(window[2].transpose(1, 2, 0), data.image(3) / 255, atol=1e-6)
    assert np.isfinite(
        learning.fit("beamnet", data, input="image,mask", window=2, effort=0.1).probabilities(data)
    ).all()


def test_a_module_for_one_tensor_is_told_that_it_got_a_dict(toy):
    with pytest.raises(InputError, match="a dict of box,position"):
        learning.fit(lambda num_beams: nn.Linear(6, num_beams), toy, input="box,position")


def test_lenets_pooling_gives_the_values_and_gradients_of_torchs_own():
    maps = torch.tensor(np.random.default_rng(0).integers(0, 3, (5, 6, 10, 14)), dtype=torch.float32)  # with ties
    maps.requires_grad_()
    ours, theirs = networks.lenet(4)[2](maps), nn.functional.max_pool2d(maps, 2)
    assert torch.equal(ours, theirs)
    slopes = torch.arange(theirs.numel(), dtype=torch.float32).reshape(theirs.shape)
    assert torch.equal(*(torch.autograd.grad(pooled, maps, slopes)[0] for pooled in (ours, theirs)))


def test_the_default_recipe_trains_a_small_network_on_a_few_hundred_frames():
    def two_layers(num_beams):
        return nn.Sequential(nn.Linear(4, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, num_beams))

    box = np.random.default_rng(0).uniform(0.05, 0.95, (900, 4))
    data = beamtwin.Dataset.from_arrays(box=box, power=np.eye(16)[(16 * box[:, 0]).astype(int)])
    predictor, test = learning.fit(two_layers, data[:600]), data[600:]
    assert (predictor.ranked(test)[:, 0] == test.beam).mean() > 0.85


def test_the_rate_falls_late_however_many_epochs_are_asked_for():
    rates = [rate for rate, _ in epochs_of(learning.Recipe(rate=1.0, epochs=200), Setup(), 10)]
    assert rates == pytest.approx(120 * [1] + 40 * [0.1] + 40 * [0.01])


def test_the_default_recipe_is_not_lengthened_on_images():
    assert learning.Network(Named, "image,position").recipe.epochs == 50
