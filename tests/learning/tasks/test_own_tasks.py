"""A sensor and tasks from outside the package go through every study, with no edit to it."""

import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from torch import nn

import beamtwin
from beamtwin import InputError, analysis, learning
from beamtwin.analysis.comparison import study
from beamtwin.learning import Classification, Regression
from beamtwin.learning.inputs import named_input
from beamtwin.sim import export

SENSOR = """
import numpy as np
from beamtwin.sim import Field, Sensor

class Pinger(Sensor):
    fields = {"ping": Field("float32", (2,)), "echo": Field("complex64"), "near_m": Field("float32", ragged=True)}

    def observe(self, seen):
        east, north, _ = np.moveaxis(seen.antennas_m - seen.station.position_m, -1, 0)
        noise = [seen.rng("ping", user).normal(0, 0.05, len(seen.drive)) for user in seen.users]
        bodies_m = np.linalg.norm(seen.drive.position_m - seen.station.position_m, axis=-1)
        return {
            "ping": np.stack([east + noise, north], axis=-1),
            "echo": east + 1j * north,
            "near_m": [ranges[ranges < 30] for ranges in bodies_m],
        }
"""
TASK = """
import numpy as np
from beamtwin.learning import Regression

class Range(Regression):
    main_score = "error_m"

    def target(self, data):
        return np.linalg.norm(data.true_position, axis=1)

    def loss(self, outputs, target):
        return (outputs - target).abs().mean()

    def scores(self, predicted, target, data):
        error_m = np.abs(predicted - target)[:, 0]
        return {"error_m": error_m, "within_1m": 100.0 * (error_m < 1)}
"""
OWN = ("--task", "toy_task:Range", "--input", "ping")


class Heading(Classification):
    """Only a window shows it: the toy's lanes are driven opposite ways."""

    def target(self, data):
        return data.pass_id % 2


class Centre(Regression):
    def target(self, data):
        return data.box[:, :2]


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr("beamtwin.learning.predictors.generic.LEAST_STEPS", 300)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder, with both modules and a dataset."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "toy_sensor.py").write_text(SENSOR)
    (folder / "toy_task.py").write_text(TASK)
    overrides = {"radio.diffraction": False, "traffic.users": 2, "traffic.frame_rate_hz": 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        options = {"frames": 400, "images": False, "overrides": overrides, "workers": 1}
        beamtwin.simulate("street", folder / "data", sensors=["toy_sensor:Pinger"], **options)
        yield folder


def test_they_are_short_and_the_field_is_exported(home, tmp_path):
    assert max(len(text.splitlines()) for text in (SENSOR, TASK)) < 40
    arrays = np.load(export(home / "data", "npz", tmp_path))
    np.testing.assert_array_equal(arrays["ping"], beamtwin.open(home / "data").column("ping"))


def test_compare_resumes_and_reports_the_tasks_scores(home, cli, tmp_path, monkeypatch):
    fits = []

    def stop_once(*arguments, **options):
        fits.append(arguments[0].name)
        if len(fits) == 2:
            raise KeyboardInterrupt
        return learning.fit(*arguments, **options)

    monkeypatch.setattr(study, "fit", stop_once)
    command = ("compare", home / "data", *OWN, "-o", tmp_path, "--workers", 1, "--json")
    assert cli(*command).code
    mlp, nearest, constant = cli(*command).json["rows"]
    assert fits == ["nearest", "constant", "constant", "mlp"]
    assert max(mlp["error_m"], nearest["error_m"]) < constant["error_m"] / 2
    assert mlp["error_m_low"] < mlp["error_m"] < mlp["error_m_high"]
    assert mlp["gain_error_m"] == pytest.approx(nearest["error_m"] - mlp["error_m"], abs=1e-4)
    table = pd.read_csv(tmp_path / "predictions.csv").query("model == 'mlp (ping)'")
    assert (table["predicted"] - table["target"]).abs().mean() == pytest.approx(mlp["error_m"], rel=1e-3)
    page = (tmp_path / "report.html").read_text()
    assert "within_1m" in page
    assert "<img" in page


def test_a_model_file_predicts_without_the_tasks_code_and_is_scored_with_it(home, cli, tmp_path):
    data, model = home / "data", tmp_path / "model"
    assert cli("train", data, *OWN, "--window", 3, "-o", model, "--json").json["input"] == "ping-last3"
    del sys.modules["toy_task"]
    rows = cli("predict", model, data, "-o", tmp_path / "out.csv", "--json").json["rows"]
    refused = cli("evaluate", model, data)
    assert "toy_task" not in sys.modules
    assert "--task" in refused.err
    predicted = np.array([row["predicted"] for row in rows], float)
    assert np.nanmedian(abs(predicted - np.linalg.norm(beamtwin.open(data).true_position, axis=1))) < 1
    assert {"station_id", "user_id", "moment", "predicted"} < set(pd.read_csv(tmp_path / "out.csv"))
    (row,) = cli("evaluate", model, data, "--task", "toy_task:Range", "--json").json["rows"]
    assert row["error_m_low"] < row["error_m"] < 3


@pytest.mark.parametrize("fields", ["echo", "ping,box", "ping,near_m"])
def test_the_beam_is_learnt_from_any_fields(home, fields):
    nearest, majority = analysis.compare(home / "data", "nearest,majority", input=fields, folds=3, workers=1).rows
    assert nearest["input"] == fields
    assert nearest["top3"] > majority["top3"]


def test_a_window_shows_what_one_frame_does_not(toy):
    data = toy.replace(x=toy.box[:, 0])
    one, three = (analysis.compare(data, task=Heading, input="x", window=n, workers=1).rows[0] for n in (1, 3))
    assert one["accuracy"] < 75 < 90 < three["accuracy"]


def test_a_frame_without_the_input_gets_the_blind_guess(toy):
    hidden = np.arange(len(toy)) % 2 == 0
    data = toy.replace(box=np.where(hidden[:, None], np.nan, toy.box), box_recorded=np.ones(len(toy), bool))
    (row,) = analysis.compare(data, "nearest", task=Heading(), folds=2, workers=1).rows
    assert (row["test_frames"], row["coverage"]) == (len(toy), 50)
    assert 60 < row["accuracy"] < 85


def test_a_users_network_learns_a_users_task(toy, tmp_path):
    def linear(outputs):
        return nn.Linear(4, outputs)

    network = learning.Network(linear, recipe=learning.Recipe(rate=0.05))
    learning.train(toy, network, tmp_path / "model", task=Centre)
    assert analysis.evaluate(tmp_path / "model", toy, task=Centre, network=linear).rows[0]["error"] < 0.05


@pytest.mark.parametrize(("name", "task"), [("mlp", Centre), ("nearest", Heading), ("constant", Centre)])
def test_generic_models_export_to_onnx(parts, tmp_path, name, task):
    predictor = learning.fit(name, *parts[:2], task=task, input="box,position", effort=0.1)
    session = onnxruntime.InferenceSession(learning.export_onnx(predictor.save(tmp_path / "m"), tmp_path / "m.onnx"))
    (exported,) = session.run(None, {predictor.model.input.kind: predictor.model.read(parts[2])})
    np.testing.assert_allclose(exported, predictor.probabilities(parts[2]), atol=1e-4)


def test_a_window_stays_in_its_link(home):
    data = beamtwin.open(home / "data")
    past = named_input("frame_number", 4).read(data.replace(frame_number=np.arange(len(data))))[..., 0].astype(int)
    for column in (data.pass_id, data.user_id):
        assert (column[past] == column[:, None]).all()
    assert (np.diff(past, axis=1) <= 0).all()
    assert past[5].tolist() == [5, 4, 3, 2]


def test_no_window_or_target_reaches_across_a_split_by_frame(toy):
    class Next(Regression):
        def target(self, data):
            return np.roll(data.column("number"), -1)

    class Spy(learning.predictors.base.Model):
        name, input, task = "spy", named_input("number", 3), Next()

        def read(self, data):
            read = np.append(super().read(data), self.task.targets(data))
            assert len(set(part[read.astype(int)])) == 1
            parts_read.add(part[int(read[0])])
            return super().read(data)

        def fit(self, train, val, setup):
            self.read(train), self.read(val)
            return {}

        def module(self, weights, num_beams):
            return nn.Sequential(nn.Flatten(), nn.Linear(3, 1))

    (split,), part, parts_read = beamtwin.sim.make_splits(toy, "frame"), np.zeros(len(toy), int), set()
    part[split.val], part[split.test] = 1, 2
    analysis.compare(toy.replace(number=np.arange(len(toy))), Spy(), split="frame", baselines=False, workers=1)
    assert parts_read == {0, 1, 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "bean"}, "Did you mean 'beam'"),
        ({"task": Regression}, "target"),
        ({"input": "boxx"}, "Did you mean 'box'"),
        ({"input": "box,power"}, "gives the target"),
        ({"models": "mlp", "input": "image,box"}, "reads no images"),
        ({"window": 0}, "use 1 to"),
        ({"models": "bbox-mlp", "window": 3}, "reads no window"),
        ({"models": "beamnet", "task": Heading}, "learns the task beam"),
        ({"task": type("Many", (Classification,), {"target": lambda self, data: data.beam})}, "num_classes"),
        ({"task": type("Short", (Regression,), {"target": lambda self, data: [1.0]})}, "frames first"),
        ({"models": "constant", "task": type("Odd", (Centre,), {"main_score": "loss"})}, "main_score"),
    ],
)
def test_a_wrong_task_or_input_is_told_what_is_wrong(toy, options, message):
    with pytest.raises(InputError, match=message):
        analysis.compare(toy, workers=1, **options)
