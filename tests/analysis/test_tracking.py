import json

import numpy as np
import pandas as pd
import pytest

import beamtwin
from beamtwin import InputError
from beamtwin.analysis import track
from beamtwin.analysis.tracking import folds
from beamtwin.analysis.tracking.answers import least_loss, probes_needed
from beamtwin.learning import BeamTracking, Handover, Policy
from beamtwin.learning.handover.a3 import A3
from beamtwin.learning.handover.proactive import Proactive
from beamtwin.learning.policies.recording import Recording


class Fixed(Policy):
    def step(self, frame):
        return 20


def test_the_command_scores_each_policy_and_answers_in_words(cli, street, tmp_path):
    names = "exhaustive,neighbour,predictor"
    found = cli("track", street.folder, "--policies", names, "--probes", "2,64", "-o", tmp_path, "--json").json
    rows = {(row["policy"], row["probes"]): row for row in found["rows"]}
    assert len(rows) == 6
    assert all(row["probes_used"] <= row["probes"] and "handovers" not in row for row in rows.values())
    assert rows["exhaustive", 64]["top1"] > 95
    assert rows["exhaustive", 64]["net_rate"] < rows["predictor", 2]["net_rate"] <= 7.4063
    assert rows["exhaustive", 2]["power_loss_db"] > 3 * rows["predictor", 2]["power_loss_db"]
    assert "How many probes do we gain from the camera and GPS?" in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "results.json").read_text())["rows"] == found["rows"]
    frames = pd.read_csv(tmp_path / "frames.csv").query("policy == 'neighbour' and budget == 2")
    assert 100 * (frames["beam"] == frames["best_beam"]).mean() == pytest.approx(rows["neighbour", 2]["top1"])
    assert cli("track", street.folder, "-o", tmp_path).code == 2


def test_a_fixed_beam_scores_what_the_powers_say(street):
    (row,) = track(street, Fixed, 0, folds=3, workers=1).rows
    power = street.true_power
    assert row["test_frames"] == len(street)
    assert row["top1"] == pytest.approx(100 * (street.beam == 20).mean())
    assert row["power_loss_db"] == pytest.approx((10 * np.log10(power.max(axis=1) / power[:, 20])).mean())
    snr = 10 ** (street.snr_db / 10) * power[:, 20] / power.max(axis=1)
    works = 10 * np.log10(snr) >= street.scenario.receiver.outage_snr_db
    assert row["outage_percent"] == pytest.approx(100 * (~works).mean())
    assert row["net_rate"] == pytest.approx((works * np.minimum(np.log2(1 + snr), 7.40625)).mean())


def test_a_row_is_the_same_whatever_else_is_listed(street):
    alone, among = track(street, "neighbour", 3).rows[0], track(street, "hierarchical,neighbour", [1, 3]).rows[-1]
    np.testing.assert_equal(alone | {"step_ms": 0}, among | {"step_ms": 0})


def test_no_test_pass_is_learnt_from(street):
    learnt = []

    class Nosy(Fixed):
        def fit(self, training):
            learnt.append(set(training.data.pass_id))

    tested = track(street, Nosy, 1, workers=1).tables["frames"]["pass_id"]
    assert learnt == [set(street.pass_id) - set(tested)]


def test_unlike_stations_and_several_users_hand_over():
    class Stay(Handover):
        tracker = "neighbour"

        def step(self, report):
            return report.serving

    stations = [
        {"position_m": [-24, -24, 4], "yaw_deg": 75, "array": {"num_elements": 8}},
        {"position_m": [24, -24, 4], "yaw_deg": 105, "radio": False},
    ]
    overrides = {"stations": stations, "traffic.users": 2, "traffic.frame_rate_hz": 4}
    data = beamtwin.simulate("corridor", frames=160, seed=2, images=False, overrides=overrides)
    results = track(data, ["neighbour", Stay], 4, folds=3, workers=1)
    moving, staying = results.rows
    assert moving["handovers"] > staying["handovers"] == 0
    assert moving["top1"] == staying["top1"]
    frames = results.tables["frames"].query("policy == 'neighbour'")
    assert set(frames["station_id"]) == {0, 1}
    assert (frames.groupby(["moment", "user_id"])["serving"].sum() == 1).all()
    assert frames.query("station_id == 1")["beam"].max() < 32
    assert len(results.sections()[0].plots) == 3


def test_sites_with_unlike_numbers_of_stations_hand_over_together(street, monkeypatch):
    monkeypatch.setattr(Proactive, "tracker", "exhaustive")
    corridor = beamtwin.simulate("corridor", frames=80, seed=2, images=False, overrides={"traffic.frame_rate_hz": 2})
    results = track([street, corridor], "proactive", 8, folds=2, workers=1)
    assert results.tables["frames"].query("station_id > 0")["serving"].any()
    with pytest.raises(InputError, match="one environment for each site"):
        BeamTracking([street, corridor])

    class Held(Policy):
        def __init__(self, beam):
            self.beam = beam

        def step(self, frame):
            return self.beam

    rules = [type(f"On{beam}", (A3,), {"tracker": Held(beam)}) for beam in (10, 40)]
    frames = track(corridor, rules, 1, model="nearest", workers=1).tables["frames"]
    assert frames.groupby("policy")["beam"].mean().tolist() == [10, 40]


def test_trackers_without_sensors_train_no_predictor(street, monkeypatch):
    monkeypatch.delattr(folds, "fit")
    assert track(street, "exhaustive", 64, workers=1).rows[0]["top1"] > 95


def test_a_simulation_keeps_its_probes_noise_beside_measured_data(street):
    measured = beamtwin.Dataset.from_arrays(power=street.power, pass_id=street.pass_id)
    readings = Recording(beamtwin.Dataset.join([street, measured])).readings
    np.testing.assert_array_equal(readings, np.concatenate([Recording(street).readings, street.power]))
    assert (readings[: len(street)] != street.power).all()


def test_a_policy_reads_any_sensor_by_its_name_as_an_input(street):
    recording, row = Recording(street), int(np.isfinite(street.box[:, 0]).argmax())
    assert np.isclose(recording.sensed("boxes", row)[:, :4], street.box[row]).all(axis=1).any()
    np.testing.assert_allclose(255 * recording.sensed("image", row).transpose(1, 2, 0), street.image(row), atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policies": "filtre"}, "There is no policy"),
        ({"policies": "a3"}, "no two with a radio"),
        ({"probes": [-1]}, "0 or more"),
        ({"probes": [float("nan")]}, "0 or more"),
        ({"split": "frame"}, "whole passes"),
        ({"input": "box,probes:8"}, "probes alone"),
        ({"model": "knn", "input": "box,position"}, "Give --input box"),
        ({"policies": [Fixed, Fixed()]}, "Two policies"),
    ],
)
def test_wrong_calls_are_named(street, options, message):
    with pytest.raises(InputError, match=message):
        track(street, **options)


def test_a_baseline_of_one_input_tracks_by_the_box(street):
    results = track(street, "predictor", 3, model="knn", workers=1)
    assert (results.details["model"], results.details["inputs"]) == ("knn", ["box"])
    assert results.rows[0]["top1"] > 30


def test_one_test_pass_claims_no_interval(street):
    results = track(street.subset(street.pass_id < 4), "neighbour", 3, workers=1)
    assert "One test pass gives no intervals. `track --folds 4` tests every pass." in str(results)
    assert "95%" not in str(results)


def test_a_tie_names_no_winner():
    rows = [{"policy": name, "probes": 6, "power_loss_db": loss} for name, loss in (("mine", 0), ("neighbour", 1e-5))]
    assert least_loss(rows) == "With 6 probes a frame, mine loses 0.000 dB, the same as neighbour."
    assert least_loss([rows[0], rows[1] | {"power_loss_db": 0.2}]).endswith("the least of 2 policies.")
    assert least_loss([rows[0] | {"probes": 1}]) == "With 1 probe a frame, mine loses 0.000 dB."


def test_labels_alone_cannot_be_replayed():
    data = beamtwin.Dataset.from_arrays(beam=np.arange(40) % 8, num_beams=8, pass_id=np.arange(40) // 8)
    with pytest.raises(InputError, match="power of every beam"):
        track(data)


def test_a_flawless_policys_interval_allows_for_a_lost_pass():
    power = np.tile(np.where(np.arange(32) == 20, 1.0, 0.01), (60, 1))
    (row,) = track(beamtwin.Dataset.from_arrays(power=power, pass_id=np.arange(60) // 10), Fixed, 0, folds=3).rows
    assert row["power_loss_db"] == 0
    assert row["power_loss_db_high"] == pytest.approx(-10 * np.log10(power.mean()) / 6)


def test_the_probes_needed_lie_on_the_curve():
    rows = [{"probes": k, "probes_used": k, "power_loss_db": 0.9 / k**2} for k in (1, 2, 5)]
    assert probes_needed(rows, 0.1) == pytest.approx(3)
    assert probes_needed(rows, 1.0) == 1
    assert probes_needed(rows, 0.01) == np.inf


class ByEvidence(Policy):
    def step(self, frame):
        return 0 if frame.evidence is None else int(frame.evidence.argmax())


class ByPosition(Policy):
    def step(self, frame):
        return 20 + int(frame.sensed("position")[0] > 0)


@pytest.mark.parametrize(("policy", "sensors"), [(ByEvidence, "the camera"), (ByPosition, "GPS")])
def test_a_policy_counts_as_using_the_sensors_that_it_reads(street, tmp_path, policy, sensors):
    results = track(street, [policy, Fixed], 1, model="knn", workers=1, output=tmp_path)
    assert [row["uses_sensors"] for row in results.rows] == [True, False]
    assert f"dB with {sensors}, and Fixed" in results.answers[0]


def test_any_rule_may_read_the_cover_and_then_counts_as_using_the_sensors():
    class Stay(Handover):
        tracker = "exhaustive"

        def step(self, report):
            return report.serving

    class LeastCovered(Stay):
        def step(self, report):
            return int(report.cover[:, 0].argmin())

    corridor = beamtwin.simulate("corridor", frames=80, seed=2, images=False, overrides={"traffic.frame_rate_hz": 2})
    rows = track(corridor, [LeastCovered, Stay], 8, workers=1).rows
    assert [row["uses_sensors"] for row in rows] == [True, False]
