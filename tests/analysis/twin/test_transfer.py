import numpy as np
import pytest
import torch

import beamtwin
from beamtwin.analysis.twin import transfer as study
from beamtwin.analysis.twin.ablation import ABLATIONS
from beamtwin.analysis.twin.calibration import calibrate
from beamtwin.analysis.twin.evidence import draw_shots
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.analysis.twin.transfer_rows import Ranking, make_results
from beamtwin.common.errors import InputError
from beamtwin.learning.loop import Recipe
from beamtwin.learning.predictor import load_predictor
from beamtwin.learning.predictors.networks import Network
from beamtwin.sim.data.splits import make_splits

QUICK = {"seeds": 1, "ablation": False, "workers": 1}


def by_method(results, shots):
    return {row["method"]: row for row in results.rows if row["shots"] == shots}


def scrambled(data, frames):
    power = data.power.copy()
    power[frames] = np.random.default_rng(0).random(power[frames].shape)
    return data.replace(power=power)


@pytest.fixture
def quick():
    """A user's own network that trains in moments."""
    return Network(
        lambda beams: torch.nn.Linear(4, beams), "box", "mine", Recipe(epochs=1, batch=512, rate=0.01, milestones=())
    )


@pytest.fixture(scope="module")
def studied(reality, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    return transfer(reality, [5], codebook=reality.codebook, output=folder, **QUICK), folder


def test_the_twin_beats_real_only_at_five_shots(studied):
    rows = by_method(studied[0], 5)
    assert list(rows) == ["twin", "real-only", "majority", "knn", "power-kernel", "beamnet"]
    assert rows["real-only"]["top1"] == max(row["top1"] for row in list(rows.values())[2:])
    assert rows["twin"]["gain_top1"] == pytest.approx(rows["twin"]["top1"] - rows["real-only"]["top1"], abs=1e-3)
    assert rows["twin"]["gain_top1"] > 5
    assert rows["twin"]["top3"] > 75
    assert len({row["test_frames"] for row in rows.values()}) == 1


def test_scrambling_all_but_the_shots_changes_neither_twin_nor_model(reality, studied, tmp_path):
    twin = calibrate(reality, shots=5, codebook=reality.codebook).scenario
    shots = np.isin(reality.frame_id, np.array([int(one, 16) for one in twin.calibration.shot_ids], np.uint64))
    test = make_splits(reality)[0].test
    assert not shots[test].any()
    other = scrambled(reality, ~shots)
    box, position = other.box.copy(), other.position.copy()
    box[test], position[test] = box[test][::-1], -position[test]
    other = other.replace(box=box, position=position)
    assert calibrate(other, shots=5, codebook=reality.codebook).scenario == twin
    assert calibrate(scrambled(reality, shots), shots=5, codebook=reality.codebook).scenario != twin

    results = transfer(other, [5], codebook=reality.codebook, output=tmp_path, **QUICK)
    first, second = (
        load_predictor(folder / "models" / "twin-5-shots.safetensors") for folder in (studied[1], tmp_path)
    )
    assert all(np.array_equal(values, second.weights[name]) for name, values in first.weights.items())
    assert by_method(results, 5)["twin"]["top1"] < 15
    assert np.array_equal(np.flatnonzero(~np.isin(reality.frame_id, first.seen)), test)


def test_labels_alone_read_no_power_and_hidden_beams_stay_hidden(reality):
    options = {"shots": 10, "codebook": reality.codebook}
    other = scrambled(reality, slice(None)).replace(beam=reality.beam)
    assert len({calibrate(data, supervision="labels", **options).scenario for data in (reality, other)}) == 1
    power = reality.power.copy()
    power[:, np.arange(64) % 4 != 1] = 1.0
    (twin,) = {calibrate(data, beams=16, **options).scenario for data in (reality, reality.replace(power=power))}
    assert len(twin.codebook.patterns.power) == 16


def test_a_prior_carries_the_testbed_to_another_site_without_shots(reality):
    elsewhere = {"base_station.position_m": [5, -24, 4], "base_station.yaw_deg": 75, "site.seed": 4}
    prior = beamtwin.simulate(reality.scenario, frames=300, seed=8, images=False, overrides=elsewhere, workers=1)
    results = transfer(reality, 0, prior=prior, **QUICK)
    rows = by_method(results, 0)
    assert rows["twin"]["top3"] > 70 > 20 > rows["real-only"]["top3"]
    assert [line.startswith("the prior") for line in results.details["read"] if "labels" in line] == [True]


def test_positions_and_labels_suffice(reality):
    results = transfer(reality, 10, input="position", supervision="labels", beams=16, split="frame", **QUICK)
    twin = by_method(results, 10)["twin"]
    assert (twin["beams"], twin["supervision"], results.details["model"]) == (16, "labels", "beamnet-position")
    assert twin["top1"] > 50


def test_a_given_twin_is_not_tested_on_its_own_frames_and_its_shots_count(reality, quick, monkeypatch):
    twin = calibrate(reality, shots=20, codebook=reality.codebook).scenario
    run, units = study.run_trial, []
    monkeypatch.setattr(study, "run_trial", lambda unit: units.append(unit) or run(unit))
    results = transfer(reality, 3, twin=twin, folds=2, model=quick, **QUICK)
    test = make_splits(reality)[0].test
    assert set(results.tables["predictions"]["frame"]) <= set(test)
    assert results.details["left_out"] > 300
    assert "mine" in by_method(results, 23)
    assert [len(unit.shots) for unit in units] == [23, 23]
    own = {int(one, 16) for one in twin.calibration.shot_ids}
    assert all(own < set(reality.frame_id[unit.shots].tolist()) for unit in units)


def test_real_only_breaks_a_tie_by_power_loss_and_names_stay_text(reality, studied, tmp_path):
    test = reality.subset(reality.beam >= 0)
    order = np.argsort(-test.power, axis=1)[None]
    ranked = {"twin": order[..., :5], "majority": order[..., -5:], "$\\mine$": order[..., 1:6]}
    results = make_results([Ranking(name, 5, beams) for name, beams in ranked.items()], test, studied[0].details)
    assert by_method(results, 5)["real-only"]["best"] == "$\\mine$"
    assert (results.save(tmp_path) / "report.html").is_file()


def test_folds_widen_the_intervals(reality, studied):
    test = reality.subset(reality.beam >= 0)
    right, wrong = (np.argsort(sign * test.power, axis=1)[None, :, :5] for sign in (-1, 1))
    mixed = np.where((test.pass_id % 2 == 0)[:, None], right, wrong)
    rankings = [Ranking("twin", 5, mixed), Ranking("knn", 5, wrong), Ranking("twin", 5, wrong, ablation="a part")]
    plain, folded = (make_results(rankings, test, studied[0].details | {"folds": folds}) for folds in (1, 5))
    for score, factor in (("top1", 1.2), ("gain_top1", 1.7)):
        narrow, wide = (one.rows[0][f"{score}_high"] - one.rows[0][score] for one in (plain, folded))
        assert wide / narrow == pytest.approx(factor, rel=0.05)
    assert folded.details["ablation"][1]["gain_top1_low"] < plain.details["ablation"][1]["gain_top1_low"]


def test_the_ablation_is_reported_and_a_stopped_run_resumes(reality, quick, tmp_path, monkeypatch):
    run, calls = study.run_trial, []

    def stopping(unit):
        calls.append((len(unit.shots), unit.with_ablation))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return run(unit)

    monkeypatch.setattr(study, "run_trial", stopping)
    options = {"model": quick, "seeds": 1, "workers": 1, "output": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        transfer(reality, [5, 8], **options)
    with pytest.raises(InputError, match="other settings"):
        transfer(reality, [5, 8], codebook=reality.codebook, **options)
    other = Network(lambda beams: torch.nn.Linear(4, beams, bias=False), "box", "mine", quick.recipe)
    with pytest.raises(InputError, match="other settings"):
        transfer(reality, [5, 8], **options | {"model": other})
    results = transfer(reality, [5, 8], **options)
    assert calls == [(5, True), (8, False), (8, False)]
    assert [row["without"] for row in results.details["ablation"]] == ["nothing", *ABLATIONS]
    assert "direct ray only" in (tmp_path / "report.html").read_text()


def test_draws_are_nested_uniform_or_consecutive():
    pool = np.arange(0, 400, 2)
    assert set(draw_shots(pool, 5, 1)) < set(draw_shots(pool, 20, 1)) < set(pool)
    assert np.mean([draw_shots(pool, 5, seed) for seed in range(200)]) == pytest.approx(pool.mean(), abs=12)
    assert np.count_nonzero(np.diff(draw_shots(pool, 20, 1, consecutive=True)) != 2) <= 1  # it may wrap round


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": []}, "at least one"),
        ({"seeds": 0}, "at least one"),
        ({"shots": [5, 9999]}, "Can't draw 9999"),
        ({"input": "lidar"}, "box, position, mask or image"),
        ({"input": "image"}, "too few frames"),
        ({"detector": "mobilenetv2"}, "is for --input mask"),
        ({"model": "knn"}, "Give a network"),
        ({"model": "mask-lenet", "input": "box"}, "one frame's"),
        ({"model": "bbox-mlp", "input": "position"}, "one frame's position"),
        ({"twin": "street", "codebook": "beams.csv"}, "used as it is"),
        ({"twin": "crossing", "shots": 0, "seeds": 1, "workers": 1}, "No training frame of .crossing"),
        ({"twin": beamtwin.scenes.load("street", {"codebook.num_beams": 10})}, "has 10 beams"),
    ],
)
def test_bad_calls_name_their_cause(reality, options, message):
    with pytest.raises(InputError, match=message):
        transfer(reality, **options)


def test_the_command_on_deepsense_with_its_published_codebook(deepsense, cli):
    data, codebook = deepsense / "scenario5.zip", deepsense / "codebook" / "published"
    options = ("--shots", 10, "--input", "box", "--seeds", 1, "--no-ablation", "--workers", 1, "--json")
    rows = {row["method"]: row for row in cli("transfer", data, "--codebook", codebook, *options).json["rows"]}
    assert {"shots", "top1", "top2", "top3", "power_loss_db", "parameters", "test_frames"} <= set(rows["real-only"])
    assert rows["twin"]["top1"] > max(38, rows["real-only"]["top1"])
