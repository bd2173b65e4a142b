"""What a trained model may claim, and be scored on, in data that is not quite its own."""

import pytest

import beamtwin
from beamtwin import InputError
from beamtwin.analysis import compare, evaluate, predict
from beamtwin.common.outputs import output_folder, started_job
from beamtwin.learning import fit, train

QUICK = {"radio.diffraction": False, "radio.max_depth": 1, "traffic.frame_rate_hz": 3, "traffic.vehicles": 2}


def simulate(frames=200, seed=0, **changes):
    overrides = QUICK | {key.replace("__", "."): value for key, value in changes.items()}
    return beamtwin.simulate("street", frames=frames, seed=seed, images=False, overrides=overrides, workers=1)


@pytest.mark.parametrize(
    "change",
    [{"traffic__frame_rate_hz": 4}, {"traffic__transmitter__antenna_m": [0, 0, 0.2]}, {"traffic__sector_deg": 30}],
)
def test_a_training_drive_is_known_when_it_is_recorded_in_another_way(change):
    model = fit("knn", simulate())
    with pytest.raises(InputError, match="Every test frame"):
        evaluate(model, simulate(100, **change))
    assert evaluate(model, simulate(100, seed=1, **change)).rows[0]["test_frames"] == 100


def test_a_split_by_frame_leaves_the_other_frames_of_a_drive_to_be_scored():
    data = simulate()
    assert evaluate(train(data, "knn", split="frame"), data, split="frame").rows[0]["test_frames"] == 20


def test_beam_sets_make_a_claim_only_under_the_conditions_of_their_training():
    model = train(simulate(900), "knn")
    others = {"seed": 1}, {"seed": 1, "camera__yaw_deg": 5}, {"seed": 1, "traffic__vehicles": 8}
    claims = [predict(model, simulate(20, **other), confidence=0.8).details["confidence_holds"] for other in others]
    assert claims == [True, False, False]


def test_a_baseline_reads_the_same_input_whatever_is_listed_beside_it():
    data = simulate()
    (alone,), beside = (compare(data, models, baselines=False).rows for models in (["knn"], ["knn", "position-mlp"]))
    assert (beside[0]["model"], beside[0]["top1"]) == ("knn", alone["top1"])


def test_saving_models_spares_a_stopped_comparison_and_may_hold_the_results(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "stopped", "compare", False, inputs=()) as output:
        output.begin({})
        (output.state / "unit").touch()
        raise KeyboardInterrupt
    data = simulate()
    with pytest.raises(InputError, match="unfinished work"):
        compare(data, "knn", save_models=tmp_path / "stopped")
    assert started_job(tmp_path / "stopped") is not None
    compare(data, "knn", baselines=False, output=tmp_path / "both/results", save_models=tmp_path / "both")
    assert (tmp_path / "both/results/results.csv").is_file()


@pytest.mark.parametrize("camera", [None, 1])
def test_predictions_for_two_recordings_of_one_drive_keep_their_own_frame_numbers(links, camera):
    first, second = links(), links("receiver.noise_db=2")
    both = beamtwin.open([first, second])[5:]
    assert len(both) == 2 * len(first) - 5
    assert (first.frame_id == second.frame_id).all()
    model = train(first, "knn-position", station=3, split="frame")
    numbers = [row["frame"] for row in predict(model, both, station=3, camera=camera).rows]
    assert numbers == (both.station_id == 3).nonzero()[0].tolist()


def test_predictions_from_a_lent_camera_follow_the_order_of_the_frames_given(links):
    backwards = beamtwin.open([links(), links("receiver.noise_db=2")]).at_station(3)[::-1]
    model = train(links(), "knn-position", station=3, split="frame")
    rows = predict(model, backwards, camera=3).rows
    assert [row["user_id"] for row in rows] == backwards.user_id.tolist()
    assert [row["moment"] for row in rows] == backwards.moment.tolist()
