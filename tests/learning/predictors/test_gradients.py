"""The networks that learn in NumPy, with torch's autograd and Adam as witnesses."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits
from torch.distributions import StudentT
from torch.nn.functional import cross_entropy

from beamtwin.common.errors import InputError
from beamtwin.learning.array_adam import ArrayAdam
from beamtwin.learning.predictors import beamnet_layers as layers
from beamtwin.learning.predictors.beamnet_gradients import ERROR_DEGREES, Batch, gradients
from beamtwin.learning.predictors.beamnet_training import HEAD, MEMBERS, PRIOR_PRECISIONS
from beamtwin.learning.predictors.mlp import cross_entropy_gradients, dense_layers, he_weights
from beamtwin.learning.predictors.weights import CALIBRATION
from beamtwin.learning.training import fit
from beamtwin.sim.data.dataset import Dataset


def as_tensors(weights):
    return {name: torch.tensor(values, requires_grad=True) for name, values in weights.items()}


def test_beamnets_gradients_are_those_of_its_loss(trained):
    rng, size, num_known = np.random.default_rng(0), 7, 3
    weights = {name: one.astype(float) for name, one in trained("beamnet").weights.items() if name not in CALIBRATION}
    weights |= {name: rng.normal(weights[name], 0.1, (MEMBERS, *weights[name].shape)) for name in HEAD}
    true_index, targets = rng.uniform(0, 15, (MEMBERS, size, 1)), rng.dirichlet(np.ones(16), (MEMBERS, size))
    batch = Batch(rng.normal(size=(MEMBERS, size, 6)), true_index, targets, true_index[:, :num_known] + 0.2)

    live, given = as_tensors(weights), Batch(*map(torch.tensor, batch))

    def head_loss(index, variance):
        # The spline is held fixed by moving the knots along with the index.
        knots = live["knots"] + (index - index.detach()) * live["knots_per_beam"]
        logits = layers.head(torch, live | {"knots": knots}, index, variance).logits
        return -(logits.log_softmax(2) * given.targets[:, : index.shape[1]]).sum() / index.shape[1]

    index, error, variance, _ = layers.locate(torch, live, given.features)
    loss = -StudentT(ERROR_DEGREES, index, error).log_prob(given.true_index).sum() / size
    (loss + head_loss(index, variance) + head_loss(given.known_index, live["known_log_variance"].exp())).backward()
    found = gradients(weights, batch)
    assert found.keys() == PRIOR_PRECISIONS.keys()
    for name, values in found.items():
        np.testing.assert_allclose(values, live[name].grad, atol=1e-9, strict=True, err_msg=name)


def test_the_mlps_gradients_are_those_of_its_loss():
    rng = np.random.default_rng(0)
    weights, values, beam = he_weights(rng, [4, 9, 8, 7, 5]), rng.normal(size=(11, 4)), rng.integers(5, size=11)
    live = as_tensors(weights)
    cross_entropy(dense_layers(torch, live, torch.tensor(values), 3)[-1], torch.tensor(beam)).backward()
    found = cross_entropy_gradients(weights, values, beam, 3)
    for name in weights:
        np.testing.assert_allclose(found[name], live[name].grad, atol=1e-12, strict=True, err_msg=name)


@pytest.mark.parametrize("about_start", [False, True])
def test_adam_steps_as_torchs_does(about_start):
    rng, precisions = np.random.default_rng(0), {"a": 0.3, "b": 0.0}
    start = {name: rng.standard_normal((2, 3), np.float32) for name in ("a", "fixed", "b")}
    live, ours = as_tensors(start), ArrayAdam(start, precisions, about_start, beta2=0.99)
    theirs = torch.optim.Adam(live.values(), 0.05, (0.9, 0.99))
    for _ in range(20):
        slopes = {name: rng.standard_normal((2, 3), np.float32) for name in precisions}
        for name, precision in precisions.items():
            centre = torch.tensor(start[name]) if about_start else 0
            live[name].grad = torch.tensor(slopes[name]) + precision * (live[name].detach() - centre)
        theirs.step()
        ours.step(slopes, 0.05)
    for name in start:
        np.testing.assert_allclose(ours.weights[name], live[name].detach(), atol=1e-5)  # float32's rounding


def test_they_learn_without_loading_torch():
    code = """
import sys, numpy as np, beamtwin
box = np.random.default_rng(0).uniform(0.2, 0.8, (200, 4))
data = beamtwin.Dataset.from_arrays(box=box, beam=(8 * box[:, 0]).astype(int), num_beams=8)
for name in ("beamnet", "bbox-mlp"):
    beamtwin.learning.fit(name, data, effort=0.05).ranked(data)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["beamnet", "bbox-mlp"])
def test_a_model_does_not_depend_on_the_threads_of_blas(name):
    box = np.random.default_rng(0).uniform(0.2, 0.8, (1280, 4))
    data = Dataset.from_arrays(box=box, beam=(256 * box[:, 0]).astype(int), num_beams=256)
    train, val, weights = data.subset(slice(256)), data.subset(slice(256, None)), []
    for threads in (1, 2):
        with threadpool_limits(threads, user_api="blas"):
            weights.append(fit(name, train, val, effort=0.05).weights)
    np.testing.assert_equal(*weights)


def test_a_device_that_is_not_there_is_refused(toy, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no cuda device"):
        fit("beamnet", toy, device="cuda")
