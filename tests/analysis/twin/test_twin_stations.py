"""A twin is of one station, and learns from all of its users."""

import numpy as np
import pytest

import beamtwin
from beamtwin.analysis.twin import given_twin
from beamtwin.analysis.twin.calibration import calibrate
from beamtwin.analysis.twin.evidence import Evidence, training_part
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.common.errors import InputError
from beamtwin.learning.predictor import load_predictor
from beamtwin.scenes.settings.calibration import as_frame_ids
from beamtwin.sim.data.splits import Split, make_splits

CAMERA = {"fov_deg": 85, "yaw_deg": -5, "width_px": 640, "height_px": 480}
STATIONS = [
    {"position_m": [12, -16, 6], "yaw_deg": 105, "codebook": {"num_beams": 32}, "camera": CAMERA},
    {"position_m": [8, -15, 8], "yaw_deg": 100, "radio": False},
]
LINKS = {"stations": STATIONS, "traffic.users": 3, "users": [{"position_m": [3, 10, 9]}]}
FIXED_USER = 3
QUICK = {"seeds": 1, "ablation": False, "workers": 1}


@pytest.fixture(scope="module")
def many(reality):
    return beamtwin.simulate(reality.scenario, frames=200, seed=4, images=False, overrides=LINKS, workers=1)


@pytest.fixture(scope="module")
def of_station_1(many):
    return calibrate(many, shots=40, station=1, codebook=many.at_station(1).codebook)


def test_a_twin_recovers_its_own_station_from_all_its_users(many, of_station_1):
    twin, station = of_station_1.scenario, many.at_station(1).station
    assert twin.camera.yaw_deg == pytest.approx(station.camera.yaw_deg - station.array.yaw_deg, abs=0.5)
    assert twin.camera.focal_px == pytest.approx(station.camera.focal_px, rel=0.02)
    assert (twin.camera.height_px, len(twin.codebook.patterns.power)) == (480, 32)
    # Tracks that were mixed would have neither these times nor this direction.
    assert twin.traffic.frame_rate_hz == 6
    assert twin.gps.lag_m == pytest.approx(1.5, abs=0.4)
    is_shot = np.isin(many.frame_id, as_frame_ids(twin.calibration.shot_ids))
    assert is_shot.sum() == of_station_1.details["shots"] == 40
    assert (set(many.station_id[is_shot]), set(many.user_id[is_shot])) == ({1}, {0, 1, 2})


def test_station_0_is_the_default_and_a_note_says_so(many, of_station_1):
    results = calibrate(many, shots=0)
    assert results.details["station"] == 0
    assert "has 3 stations" in results.notes[0]
    assert not any("stations" in note for note in of_station_1.notes)


@pytest.mark.parametrize("split", ["pass", "frame"])
def test_only_the_shots_and_the_vehicles_training_frames_are_read(many, split):
    options = {"shots": 10, "station": 1, "split": split, "input": "position", "beams": 16}
    twin, station = calibrate(many, **options).scenario, many.at_station(1)
    in_test = np.isin(many.moment_id, station.moment_id[make_splits(station, split)[0].test])
    assert not np.isin(many.moment_id[in_test], as_frame_ids(twin.calibration.frame_ids)).any()
    is_shot = np.isin(many.frame_id, as_frame_ids(twin.calibration.shot_ids))
    unread = in_test | (many.station_id != 1) | (many.user_id == FIXED_USER)
    other = many.replace(
        position=np.where(unread[:, None], 99.0, many.position),
        power=np.where(is_shot[:, None], many.power, 1.0),
        beam=many.beam,
    )
    assert calibrate(other, **options).scenario == twin


def test_absent_users_and_other_links_of_a_test_moment_stay_out(many):
    data = many.at_station(0)
    absent = (data.user_id == 1) & (data.moment % 2 == 0)
    gone = {name: np.where(absent[:, None], np.nan, data.column(name)) for name in ("box", "position")}
    data = data.replace(outage=absent, beam=np.where(absent, -1, data.beam), **gone)
    is_test = (data.user_id == 2) & (data.moment < 50)
    training = training_part(data, Split(np.flatnonzero(~is_test), np.empty(0, int), np.flatnonzero(is_test), "files"))
    read = np.isin(data.frame_id, Evidence.read(data, training, np.empty(0, int), "powers").frames.frame_id)
    assert np.array_equal(read, (data.moment >= 50) & ~absent & (data.user_id != FIXED_USER))


def test_transfer_tests_every_user_and_its_model_knows_its_moments(many, tmp_path):
    results = transfer(many, 20, input="position", station=1, beams=16, output=tmp_path, **QUICK)
    assert set(results.tables["predictions"]["user_id"]) == {0, 1, 2, FIXED_USER}
    assert results.rows[0]["top3"] > 60
    seen = load_predictor(tmp_path / "models" / "twin-20-shots.safetensors").seen
    assert np.array_equal(np.flatnonzero(~np.isin(many.moment_id, seen)), make_splits(many)[0].test)


def test_transfer_through_a_lent_camera_names_the_datas_own_frames(many):
    table = transfer(many, 0, input="position", station=1, camera=0, **QUICK).tables["predictions"]
    named = many.subset(table["frame"].to_numpy())
    assert named.station_numbers == (1,)
    assert np.array_equal(named.beam, table["beam"])


def test_a_given_twin_brings_its_station_and_counts_each_shot_once(many, of_station_1):
    results = transfer(many, 0, twin=of_station_1.scenario, **QUICK)
    assert (results.details["station"], results.rows[0]["shots"]) == (1, 40)
    with pytest.raises(InputError, match="--station 1"):
        transfer(many, 0, twin=of_station_1.scenario, station=0)


def test_the_datas_own_scenario_as_a_twin_lends_its_station_and_drives_other_passes(many, monkeypatch):
    monkeypatch.setattr(given_twin, "SIMULATED_FRAMES", 60)
    twin = given_twin.GivenTwin.checked(many.scenario, many.at_station(1), "powers")
    frames = twin.training_frames(seed=4, num_beams=16)  # the seed of `many`
    assert (frames.station_numbers, frames.num_beams) == ((1,), 16)
    assert not np.isin(frames.moment_id, many.moment_id).any()


def test_a_prior_with_many_links_lends_the_station_of_the_same_number(many):
    prior, target = many.subset(many.pass_id < 4), many.subset(many.pass_id >= 4)
    twin = calibrate(target, shots=0, station=1, prior=prior, codebook=many.at_station(1).codebook).scenario
    assert twin.camera.yaw_deg == pytest.approx(-2, abs=0.5)
    assert set(many.station_id[np.isin(many.frame_id, as_frame_ids(twin.calibration.shot_ids))]) == {1}
    with pytest.raises(InputError, match="shares frames"):
        calibrate(many.at_station(1), prior=many.at_station(0))


@pytest.mark.parametrize("input", ["both", "box"])
def test_another_stations_camera_is_found_where_it_stands(many, input, found):
    results = calibrate(many, shots=40, station=1, camera=0, input=input, codebook=many.at_station(1).codebook)
    camera, array = many.scenario.station(0), many.scenario.station(1)
    offset_m, twin = np.subtract(camera.position_m, array.position_m), results.scenario
    assert np.hypot(*twin.camera.offset_m[:2]) == pytest.approx(np.hypot(*offset_m[:2]), abs=1)
    yaw_deg = camera.yaw_deg + camera.camera.yaw_deg - array.yaw_deg - array.array.yaw_deg
    assert abs(twin.camera.yaw_deg - yaw_deg) < 3 * found(results)["camera yaw from the array"]["std"] < 8
    assert twin.camera.height_px == camera.camera.height_px
    if input == "both":  # only the GPS says where north is
        row = found(results)["camera east of the array"]
        assert abs(row["value"] - offset_m[0]) < 3 * row["std"] < 3


@pytest.mark.parametrize("study", [calibrate, transfer])
def test_a_missing_station_and_one_without_a_radio_are_refused(many, study):
    for data, options, message in (
        (many, {"camera": 7}, "no frames of station 7"),
        (many, {"station": 2}, "camera alone"),
        (many, {"station": 7}, "no frames of station 7"),
    ):
        with pytest.raises(InputError, match=message):
            study(data, **options)


def test_data_whose_users_are_all_fixed_is_refused_for_that(many):
    fixed = many.subset(many.user_id == FIXED_USER)
    with pytest.raises(InputError, match="are all fixed"):
        calibrate(fixed, shots=20)
    with pytest.raises(InputError, match="are all fixed"):
        transfer(fixed, shots=[5], **QUICK)
