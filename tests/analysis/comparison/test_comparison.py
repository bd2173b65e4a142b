import numpy as np
import pandas as pd
import pytest
from torch import nn

from beamtwin.analysis.comparison import compare, study
from beamtwin.analysis.evaluation import evaluate
from beamtwin.analysis.prediction import predict
from beamtwin.common.errors import InputError
from beamtwin.learning.loop import repeatable
from beamtwin.learning.predictor import load_predictor
from beamtwin.learning.training import fit, train
from beamtwin.sim.data.splits import make_splits
from beamtwin.sim.data.view import LayerNote


def by_model(results):
    return {row["model"]: row for row in results.rows}


def without_every(data, step, column):
    return data.replace(**{column: np.where(np.arange(len(data))[:, None] % step, data.column(column), np.nan)})


def test_baselines_are_fitted_first_so_that_they_do_not_count_as_work_for_a_worker(toy, monkeypatch):
    fitted, run_fit = [], study.run_fit
    monkeypatch.setattr(study, "run_fit", lambda unit: fitted.append(unit.entry.label) or run_fit(unit))
    listed = [row["model"] for row in compare(toy, "beamnet", workers=1).rows]
    assert listed[0] == "beamnet"
    assert fitted == [*listed[1:], "beamnet"]


def test_with_a_detector_every_frame_is_tested_and_a_miss_is_wrong(toy):
    layer = {"name": "half", "parameters": 1000, "latency_ms": 5.0, "transmitter": "truth"}
    detected = (
        without_every(toy, 2, "box").with_view(layer=LayerNote(**layer)).replace(box_recorded=np.ones(len(toy), bool))
    )
    (row,) = compare(detected, "knn", folds=4).rows
    assert (row["test_frames"], row["coverage"], row["layer"]) == (600, 50, "half")
    assert 40 < row["top1"] <= row["top5"] <= 50
    assert row["total_parameters"] == row["parameters"] + 1000
    assert evaluate(fit("knn", toy.subset(toy.pass_id < 10)), detected).rows[0]["coverage"] == 50


@pytest.mark.parametrize(("model", "split"), [("beamnet", "pass"), ("knn-history@0.5", "frame"), ("bbox-mlp", "pass")])
def test_test_frames_do_not_shape_a_model(make_toy, model, split):
    data = make_toy(passes=10, frames=20)
    (parts,) = make_splits(data, split)
    power = data.power.copy()
    power[parts.test] = np.random.default_rng(0).random((len(parts.test), 16))
    honest, scrambled = (train(one, model, split=split) for one in (data, data.replace(power=power)))
    assert honest.to_bytes() == scrambled.to_bytes()


def test_a_gain_is_over_the_best_baseline_on_the_same_input(toy):
    results = compare(toy, "position-mlp", seeds=2)
    rows = by_model(results)
    assert list(rows) == ["position-mlp", "knn-position", "power-kernel-position", "majority"]
    ours, best = rows["position-mlp"], max(row["top1"] for row in results.rows[1:])
    assert ours["gain_top1"] == pytest.approx(ours["top1"] - best)
    assert any("beats" in note for note in results.notes) == (ours["gain_top1_low"] > 0)
    assert (ours["seeds"], rows["majority"]["seeds"]) == (2, 1)


def test_evaluate_leaves_out_its_training_frames_and_agrees_with_compare(toy):
    predictor = train(toy, "power-kernel")
    (row,), (compared,) = evaluate(predictor, toy).rows, compare(toy, "power-kernel").rows
    assert (row["test_frames"], row["top1"]) == (60, compared["top1"])
    by_frame = toy.pass_id[make_splits(toy, "frame")[0].test]
    unseen = np.isin(by_frame, toy.pass_id[make_splits(toy)[0].test]).sum()
    assert evaluate(predictor, toy, split="frame").rows[0]["test_frames"] == unseen
    with pytest.raises(InputError, match="used in training this model"):
        evaluate(fit("knn", toy), toy)


def test_a_trained_model_takes_its_frames_out_of_its_own_row(toy, tmp_path):
    earlier = fit("knn", toy.subset(toy.pass_id < 5))
    results = compare(toy, "bbox-mlp", folds=2, trained=[earlier], baselines=False, save_models=tmp_path)
    assert [row["test_frames"] for row in results.rows] == [600, 450]
    saved = load_predictor(tmp_path / "bbox-mlp.safetensors")
    assert not np.isin(toy.frame_id[make_splits(toy, folds=2)[0].test], saved.seen).any()


def test_an_interrupted_comparison_resumes(toy, tmp_path, monkeypatch):
    calls = []

    def interrupted(*arguments, **options):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    expected = compare(toy, "knn", folds=4).rows[0]["top1"]
    monkeypatch.setattr(study, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        compare(toy, "knn", folds=4, output=tmp_path)
    with pytest.raises(InputError, match="other settings"):
        compare(toy, "knn", folds=5, output=tmp_path)
    compare(toy, "knn", folds=4, output=tmp_path)
    assert len(calls) == 5
    table = pd.read_csv(tmp_path / "predictions.csv")
    assert 100 * (table["predicted1"] == table["beam"]).mean() == pytest.approx(expected)
    assert "<img" in (tmp_path / "report.html").read_text()


def test_a_users_module_is_trained_as_a_copy(toy):
    with repeatable(0):
        module = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 16))
    module.input = "position"
    before = module[0].weight.detach().clone()
    rows = by_model(compare(toy, [module]))
    assert rows["Sequential"]["top1"] > 2 * rows["majority"]["top1"]
    assert module[0].weight.equal(before)
    with pytest.raises(InputError, match="has 16 beams"):
        compare(toy, [nn.Linear(4, 8)])


def test_a_model_that_looks_ahead_predicts_later_beams(trained, parts):
    test = parts[2]
    guesses = np.array([row["beams"][0] for row in predict(trained("beamnet-history@0.5"), test).rows])
    now = np.flatnonzero((test.time > 0.25) & (test.time < 2.4))
    assert np.mean(guesses[now] == test.beam[now + 5]) > 0.85
    assert np.mean(guesses[now] == test.beam[now]) < 0.1


def test_the_commands_train_score_predict_and_export(cli, street, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_net.py").write_text("import torch\ndef build(beams): return torch.nn.Linear(4, beams)\n")
    assert cli("train", street.folder, "--split", "frame", "-o", "model", "--json").json["model"] == "beamnet"
    assert cli("train", street.folder, "-o", "model").code == 2
    (row,) = cli("evaluate", "model", street.folder, "--json").json["rows"]
    assert row["top3"] > 60
    assert 0 < row["rate"] <= row["best_rate"]
    rows = cli("predict", "model", street.folder, "-o", "beams.csv", "--json").json["rows"]
    assert len(rows) == len(pd.read_csv("beams.csv")) == len(street)
    assert all(row["beams"][0] in row["beam_set"] for row in rows if row["beams"])
    assert cli("export-model", "model", "-o", "model.onnx").code == 0
    rows = cli("compare", street.folder, "--models", "own_net:build", "--split", "frame", "--beams", 16, "--json").json
    assert (rows["rows"][0]["model"], rows["rows"][0]["parameters"]) == ("own_net:build", 5 * 16)
    refused = cli("predict", "model", street.folder, "--confidence", 95)
    assert (refused.code, "between 0 and 1" in refused.err) == (2, True)


def test_the_papers_split_of_scenario_5_is_reproduced(cli, deepsense):
    split = deepsense / "paper_split" / "scenario5"
    arguments = ("--models", "bbox-mlp", "--split", split, "--seeds", 5, "--workers", 1, "--json")
    row = cli("compare", deepsense / "scenario5.zip", *arguments).json["rows"][0]
    assert row["test_frames"] == 198
    assert row["top1"] >= 50


def test_worker_processes_give_the_same_predictions(toy):
    alone, shared = (compare(toy, "beamnet", workers=count).tables["predictions"] for count in (1, 2))
    assert alone.equals(shared)
