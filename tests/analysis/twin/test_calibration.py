import re

import numpy as np
import pytest

import beamtwin
from beamtwin.analysis.comparison import compare
from beamtwin.analysis.twin.calibration import calibrate
from beamtwin.analysis.twin.tracks import find_lanes, headings
from beamtwin.common.errors import InputError
from beamtwin.scenes.scenario import load
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.data.splits import make_splits
from beamtwin.sim.generation import simulate
from beamtwin.sim.link import Link, PatternCodebook
from beamtwin.sim.link.codebook_files import embed_codebook


@pytest.fixture(scope="module")
def fitted(reality, tmp_path_factory):
    path = tmp_path_factory.mktemp("twin") / "twin.toml"
    return calibrate(reality, path, shots=60, codebook=reality.codebook), path


def agreement(twin, reality):
    """How often the twin, given a GPS reading free of random error, picks within one of the noise-free best beam."""
    height_m = 1.6 - twin.base_station.position_m[2]
    ray = np.column_stack([reality.true_position[:, :2] - twin.gps.bias_m, np.full(len(reality), height_m)])
    sine = ray @ mount_axes(twin.base_station.yaw_deg, 0)[0] / np.linalg.norm(ray, axis=1)
    chosen = Link(twin).codebook.pattern(np.degrees(np.arcsin(sine))).argmax(axis=1)
    return np.mean(np.abs(chosen - reality.true_power.argmax(axis=1)) <= 1)


@pytest.mark.parametrize(("input", "shots"), [("both", 60), ("box", 20)])
def test_hidden_yaw_and_focal_length_are_recovered(reality, input, shots):
    twin, truth = calibrate(reality, shots=shots, input=input, codebook=reality.codebook).scenario, reality.scenario
    assert twin.camera.yaw_deg - twin.array.yaw_deg == pytest.approx(7.0, abs=0.5)
    assert twin.camera.focal_px == pytest.approx(truth.camera.focal_px, rel=0.02)


def test_the_other_hidden_parameters_are_recovered(fitted, reality, found):
    twin, rows = fitted[0].scenario, found(fitted[0])
    assert twin.camera.tilt_deg == pytest.approx(14, abs=2.5)  # the cars are of many shapes, and the outline of one
    assert twin.traffic.transmitter.antenna_m[0] == pytest.approx(-0.7, abs=0.2)
    assert twin.base_station.yaw_deg == pytest.approx(97, abs=3 * rows["array heading"]["std"])
    assert twin.gps.lag_m == pytest.approx(1.5, abs=0.4)
    assert twin.gps.error_m == pytest.approx(0.3, abs=0.15)
    assert twin.receiver.noise_db == pytest.approx(0.3, abs=0.08)
    floor = np.median(0.05 * reality.true_power.max(axis=1))
    assert twin.receiver.noise_floor == pytest.approx(floor, rel=0.4)


def test_the_file_is_a_scenario_that_simulates_like_reality(fitted, reality):
    results, path = fitted
    assert embed_codebook(load(path)) == results.scenario
    assert len(path.read_text().splitlines()) < 120
    assert path.with_suffix(".png").stat().st_size > 10_000
    made = beamtwin.simulate(path, frames=400, images=False, workers=1)
    whole = np.abs(made.box[:, 0] - 0.5) < 0.4
    for column in range(1, 4):
        assert np.median(made.box[whole, column]) == pytest.approx(np.nanmedian(reality.box[:, column]), rel=0.25)
    lines = [
        np.polyfit(data.box[kept, 0], data.beam[kept], 1)
        for data, kept in ((made, whole), (reality, np.abs(reality.box[:, 0] - 0.5) < 0.4))
    ]
    assert np.polyval(lines[0], [0.2, 0.8]) == pytest.approx(np.polyval(lines[1], [0.2, 0.8]), abs=1.5)


def test_the_printout_and_the_report_open_with_the_held_out_score(fitted):
    results = fitted[0]
    title, score, station, *_ = str(results).splitlines()
    assert (title, score) == (results.title, results.sections()[0].paragraphs[0])
    assert 50 <= int(re.search(r"of 60, and one within a beam of it in (\d+)", score)[1]) <= 60
    assert float(station.split()[3]) == pytest.approx(results.scenario.base_station.position_m[2], abs=0.01)
    assert str(results).count(score) == 1


def median_level_db(data):
    """Of the best beam, in the frames that show the whole car."""
    return 10 * np.log10(np.median(data.power[np.abs(data.box[:, 0] - 0.5) < 0.4].max(axis=1)))


@pytest.mark.parametrize("seed", range(3))
def test_the_twin_simulates_the_level_of_the_measured_powers(reality, seed):
    twin = calibrate(reality, seed=seed, codebook=reality.codebook).scenario
    # Few frames of many passes, so that the median does not hang on which lanes were driven.
    made = simulate(twin, frames=600, seed=seed, images=False, overrides={"traffic.frame_rate_hz": 0.5}, workers=1)
    assert median_level_db(made) == pytest.approx(median_level_db(reality), abs=1)


def test_set_says_how_to_read_a_codebook_that_leaves_it_open(reality, street, cli, tmp_path):
    path = tmp_path / "phases.csv"
    np.savetxt(path, np.degrees(np.angle(street.codebook.weights)), delimiter=",")
    command = ("calibrate", street.folder, "-o", tmp_path / "twin.toml", "--shots", 10, "--codebook", path, "--json")
    refused = cli(*command)
    assert (refused.code, "codebook.file_values" in refused.err, "--set" in refused.err) == (2, True, True)
    rows = cli(*command, "--set", "codebook.file_values=phases_deg").json["rows"]
    expected = calibrate(street, shots=10, codebook=street.codebook).scenario.camera.yaw_deg
    assert rows[0]["value"] == pytest.approx(expected, abs=0.05)
    for codebook, key in ((path, "camera.yaw_deg=3"), (None, "codebook.file_beams=rows")):
        with pytest.raises(InputError, match=r"takes only codebook\.file_values"):
            calibrate(reality, codebook=codebook, overrides=[key])


def test_the_twin_records_its_frames_and_none_is_a_test_frame(fitted, reality):
    record = fitted[0].scenario.calibration
    shaped = np.isin(reality.frame_id, np.array([int(one, 16) for one in record.frame_ids], np.uint64))
    assert np.array_equal(np.flatnonzero(~shaped), make_splits(reality)[0].test)
    assert len(record.shot_ids) == 60
    assert set(record.shot_ids) < set(record.frame_ids)


def test_free_responses_are_reported_as_ambiguous_and_still_predict(reality, fitted, found):
    free = calibrate(reality, shots=60)
    assert free.details["ambiguous"]
    assert not fitted[0].details["ambiguous"]
    assert any("Ambiguous" in note for note in free.notes)
    rows = found(free)
    assert rows["camera yaw from the array"]["std"] is None
    assert rows["focal length"]["std"] > 3 * found(fitted[0])["focal length"]["std"]
    assert agreement(free.scenario, reality) > 0.8


@pytest.mark.parametrize("supervision", ["powers", "labels"])
def test_gps_alone_gives_the_beams(reality, supervision, found):
    results = calibrate(reality, shots=40, input="position", supervision=supervision, codebook=reality.codebook)
    assert agreement(results.scenario, reality) > 0.85
    heading = found(results)["array heading"]
    assert heading["value"] == pytest.approx(97, abs=3 * heading["std"])
    assert any("Without boxes" in note for note in results.notes)


@pytest.mark.parametrize("order", ["mirrored", "mirrored without a codebook", "shuffled"])
def test_the_order_of_the_beams_is_found(reality, order):
    beams = np.random.default_rng(0).permutation(64) if order == "shuffled" else np.arange(64)[::-1]
    data = reality.replace(power=reality.power[:, beams])
    results = calibrate(data, shots=100, codebook=reality.codebook if order == "mirrored" else None)
    table = results.scenario.codebook.patterns
    peak_deg = np.array(table.angles_deg)[np.argmax(table.power, axis=1)]
    seen = np.isin(beams, reality.beam)
    assert np.corrcoef(peak_deg[seen], beams[seen])[0, 1] > 0.99
    assert results.details["beam_order"] != "as given"


def test_a_wrong_codebook_is_corrected_by_the_powers(reality):
    angles, gains = np.linspace(-90, 90, 361), np.random.default_rng(1).lognormal(0, 0.12, 64)
    wrong = PatternCodebook(angles, (reality.codebook.pattern(angles) * gains).T)
    table = calibrate(reality, shots=100, codebook=wrong).scenario.codebook.patterns
    steps = np.diff(np.log(np.max(table.power, axis=1)))[15:45]
    assert steps.std() < 0.35 * np.diff(np.log(gains))[15:45].std()


def test_what_two_neighbouring_shots_cannot_fix_draws_a_warning(reality, fitted):
    few = calibrate(reality, shots=2, consecutive=True, input="box", codebook=reality.codebook)
    assert any("can't fix" in note and "focal length" in note for note in few.notes)
    assert any("extrapolates" in note for note in few.notes)
    assert not any("focal length" in note or "extrapolates" in note for note in fitted[0].notes)


def test_lanes_and_directions_follow_a_bend():
    turn = np.linspace(0, 0.9, 40)
    inner, outer = (radius * np.column_stack([np.cos(turn), np.sin(turn)]) for radius in (40, 44))
    points, pass_id = np.vstack([inner, outer[::-1], inner[:30]]), np.repeat([0, 1, 2], [40, 40, 30])
    expected = np.concatenate([turn + np.pi / 2, turn[::-1] - np.pi / 2, turn[:30] + np.pi / 2])
    assert np.abs(np.angle(np.exp(1j * (headings(points, pass_id) - expected)))).max() < 0.05
    lanes, _ = find_lanes(points, pass_id)
    assert [np.linalg.norm(lane.points_m(), axis=1).mean() for lane in lanes] == pytest.approx([40, 44], abs=0.1)


def test_a_car_that_never_moves_still_gives_a_scenario():
    power = np.tile(np.exp(-0.1 * (np.arange(8) - 2.0) ** 2), (12, 1))
    still = {"box": np.tile([0.4, 0.5, 0.1, 0.1], (12, 1)), "position": np.tile([3.0, 20.0], (12, 1))}
    results = calibrate(Dataset.from_arrays(power=power, pass_id=np.arange(12) // 2, **still))
    assert len(results.scenario.site.lanes) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": 100_000}, "Can't draw"),
        ({"shots": -1}, "Can't draw"),
        ({"input": "mask"}, "box, position or both"),
        ({"supervision": "none"}, "powers or labels"),
        ({"codebook": PatternCodebook(np.array([-9.0, 9.0]), np.eye(2))}, "has 2 beams"),
        ({"codebook": PatternCodebook(np.array([-9.0, 9.0]), np.ones((64, 2)))}, "changes with angle"),
        ({"output": "twin.png"}, "such as twin.toml"),
    ],
)
def test_bad_calls_name_their_cause(reality, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(reality, **options)


def test_data_without_inputs_and_a_prior_of_the_same_frames_are_refused(reality):
    with pytest.raises(InputError, match="box or a position"):
        calibrate(Dataset.from_arrays(power=reality.power, pass_id=reality.pass_id))
    with pytest.raises(InputError, match="shares frames"):
        calibrate(reality, prior=reality.subset(slice(50)))


@pytest.mark.parametrize("options", [{"shots": 0}, {"shots": 1}, {"shots": 8, "supervision": "labels"}])
def test_the_picture_needs_no_powers_and_no_shots_to_hold_out(reality, options):
    (plot,) = calibrate(reality, input="position", **options).sections()[0].plots
    assert ("Held-out error" in plot.figure.axes[2].get_title()) == (options["shots"] > 0)


def test_the_command_writes_once(street, cli, tmp_path):
    path = tmp_path / "twin.toml"
    assert cli("calibrate", street.folder, "-o", path, "--shots", 10, "--json").json["shots"] == 10
    assert load(path).camera.width_px == 480
    again = cli("calibrate", street.folder, "-o", path)
    assert (again.code, "already exists" in again.err) == (2, True)


@pytest.mark.parametrize("number", [5, 7])
def test_gps_does_as_well_on_a_deepsense_preset_as_on_its_site(deepsense, number):
    real = open_data(deepsense / f"scenario{number}.zip")
    preset = simulate(f"deepsense{number}", frames=len(real), images=False, workers=1)
    ours, theirs = (compare(data, "knn-position", folds=5, workers=1).rows[0]["top1"] for data in (preset, real))
    assert ours > 0.75 * theirs
