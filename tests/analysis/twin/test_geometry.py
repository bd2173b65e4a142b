"""The fit under hidden boxes and a wrongly logged station, and whether its errors are honest."""

from itertools import product

import numpy as np
import pytest

import beamtwin
from beamtwin.analysis.twin.box_fit import locate_cars
from beamtwin.analysis.twin.box_tracks import BoxTracks
from beamtwin.analysis.twin.calibration import calibrate
from beamtwin.analysis.twin.evidence import Evidence
from beamtwin.analysis.twin.fitting import fit_twin
from beamtwin.analysis.twin.geometry import Normal
from beamtwin.analysis.twin.held_out import held_out
from beamtwin.analysis.twin.horizon import Traffic, find_horizon
from beamtwin.analysis.twin.knowledge import Knowledge
from beamtwin.analysis.twin.nested_least_squares import Prior, Rows, solve_nested
from beamtwin.common.boxes import from_corners, to_corners
from beamtwin.scenes.world import mount_axes

NO_SHOTS = np.empty(0, int)


def test_buses_in_front_do_not_mislead_the_mast_or_the_tilt(found):
    quick = {"radio.max_depth": 1, "radio.diffraction": False, "traffic.frame_rate_hz": 4}
    data = beamtwin.simulate("blockage", frames=500, images=False, overrides=quick, workers=1)
    rows = found(calibrate(data))
    for name, truth, most in (("mast height", 3.5, 0.3), ("camera tilt", 4.0, 1.0)):
        assert abs(rows[name]["value"] - truth) < min(most, 2 * rows[name]["std"])
        assert rows[name]["std"] < 0.8 * most
    assert "camera east of the array" not in rows


@pytest.mark.parametrize(("vehicles", "mast_m", "most_std_m"), [(10, 2.8, 0.4), (1, 6.0, 5.0)])
def test_one_lane_does_not_pull_the_camera_to_the_ground(found, vehicles, mast_m, most_std_m):
    """With no other traffic the height is open, and its deviation says so."""
    changes = {"radio.max_depth": 0, "radio.diffraction": False, "base_station.position_m": [0, -18, mast_m]}
    changes |= {
        "camera.fov_deg": 110,
        "traffic": {"frame_rate_hz": 3, "vehicles": vehicles, "transmitter": {"lanes": [3]}},
    }
    data = beamtwin.simulate("blockage", frames=300, images=False, overrides=changes, workers=1)
    rows = found(calibrate(data, shots=0))
    assert abs(rows["mast height"]["value"] - mast_m) < 2 * rows["mast height"]["std"] < 2 * most_std_m
    assert abs(rows["camera tilt"]["value"] - 4) < 2 * rows["camera tilt"]["std"]


def passing_cuboids(pose, lanes_m, heights_m):
    """One vehicle a pass, driving east, and a post. The boxes are those of the eight corners."""
    axes, boxes = mount_axes(90.0, pose.tilt_deg, pose.roll_deg), []
    for north_m, height_m in zip(lanes_m, heights_m, strict=True):
        for east_m in np.linspace(-4, 4, 6):
            corners_m = np.array(list(product((-2.2, 2.2), (-0.7, 0.7), (0, height_m))))
            right, down, depth = axes @ (corners_m + np.array([east_m, north_m, -np.exp(pose.log_height)])).T
            image = 0.5 + np.exp(pose.log_focal) * np.array([right, down * 16 / 9]) / depth
            boxes.append([from_corners(np.append(image.min(axis=1), image.max(axis=1))), [0.05, 0.2, 0.01, 0.1]])
    return Traffic(np.array(boxes), np.arange(len(boxes)) // 6, np.arange(len(boxes)) / 5)


def test_traffic_in_several_lanes_shows_the_horizon_and_in_one_lane_does_not(reality):
    evidence = Evidence.read(reality, np.arange(len(reality)), NO_SHOTS, "powers")
    camera, rng = locate_cars(evidence, Normal(np.log(0.74), 1e-4)), np.random.default_rng(0)
    truth = camera.pose._replace(tilt_deg=camera.pose.tilt_deg - 2, log_height=np.log(3.5))
    heights_m = rng.choice([1.45, 1.75, 3.1], 90) * rng.normal(1, 0.02, 90)
    degree = truth.horizon_slopes.tilt_deg
    found = find_horizon(passing_cuboids(truth, rng.choice([12, 16, 20, 24], 90), heights_m), camera)
    assert abs(found.mean - truth.horizon) < found.std < 0.6 * degree
    assert find_horizon(passing_cuboids(truth, np.full(90, 16), heights_m), camera).std > 2 * degree
    assert find_horizon(passing_cuboids(truth, [12, 24], heights_m[:2]), camera) is None


def test_a_car_whose_end_is_hidden_stays_where_it_was(reality):
    corners = to_corners(reality.box)
    behind_wall = (corners[:, 0] < 0.45) & (corners[:, 2] > 0.5)
    corners[behind_wall, 2] = 0.5
    bearings = []
    for data in (reality, reality.replace(box=from_corners(corners))):
        evidence = Evidence.read(data, np.arange(len(data)), NO_SHOTS, "powers")
        east_m, north_m = locate_cars(evidence, Normal(np.log(0.74), 1e-4)).place_m[behind_wall[evidence.has("box")]].T
        bearings.append(np.degrees(np.arctan2(east_m, north_m)))
    box_moved_deg = np.degrees((reality.box[:, 0] - from_corners(corners)[:, 0])[behind_wall] / 0.74)
    assert np.percentile(np.abs(bearings[0] - bearings[1]), 90) < 0.3 < 2 < np.percentile(box_moved_deg, 90)


def test_a_track_ends_where_its_box_jumps_but_not_at_a_gap_in_time():
    time_s = np.array([0, 1, 2, 3, 9, 10, 11, 12, 13, 14, 15, 16]) / 10
    x = 0.1 + 0.2 * time_s + 0.4 * (time_s > 1.25)
    box = np.column_stack([x, np.tile([0.5, 0.1, 0.08], (12, 1))])
    assert BoxTracks.of(box, np.zeros(12, int), time_s, 9 / 16).track.tolist() == [0] * 8 + [1] * 4


@pytest.mark.parametrize("input", ["both", "position"])
def test_a_station_logged_14_m_off_is_found(reality, input, found):
    data = reality.replace(position=reality.position + np.array([10.0, -10.0]))
    rows = found(calibrate(data, shots=30, input=input, codebook=reality.codebook))
    for name, truth in (("GPS bias east", 10), ("GPS bias north", -10), ("array heading", 97)):
        assert abs(rows[name]["value"] - truth) < 3 * rows[name]["std"] < (3 if input == "both" else 12)


def test_held_out_errors_do_not_flatter_labels_that_are_noise(reality):
    shots = np.flatnonzero(np.isfinite(reality.box[:, 0]))[::15]
    scores = []
    for beam in (reality.beam, np.random.default_rng(0).permutation(reality.beam)):
        evidence = Evidence.read(reality.replace(beam=beam), np.arange(len(reality)), shots, "labels")
        scores.append(np.mean(np.abs(held_out(fit_twin(evidence, Knowledge())).beam - beam[shots]) <= 1))
    assert scores[0] > 0.7
    assert scores[1] < 0.25


def test_nested_least_squares_equals_the_dense_solution():
    rng, track = np.random.default_rng(0), np.repeat([0, 1], [4, 3])
    rows = Rows(*(rng.normal(size=(7, 5, *unknowns)) for unknowns in ((), (2,), (3,), (4,))))
    of_tracks, of_shared = (Prior(rng.normal(size=shape), rng.uniform(1, 2, shape)) for shape in ((2, 3), 4))
    design = np.zeros((7, 5, 4 + 6 + 14))
    for frame, own in enumerate(track):
        design[frame, :, :4] = rows.by_shared[frame]
        design[frame, :, 4 + 3 * own : 7 + 3 * own] = rows.by_track[frame]
        design[frame, :, 10 + 2 * frame : 12 + 2 * frame] = rows.by_frame[frame]
    excess, std = (np.append(shared, tracks) for shared, tracks in zip(of_shared, of_tracks, strict=True))
    design = np.vstack([design.reshape(35, -1), np.eye(10, 24) / std[:, None]])
    step = -np.linalg.lstsq(design, np.append(rows.residual, excess / std))[0]

    solution = solve_nested(rows, track, of_tracks, of_shared)
    assert np.append(solution.shared_step, solution.own_step) == pytest.approx(step[:10], abs=1e-5)
    assert np.linalg.inv(solution.shared_precision) == pytest.approx(np.linalg.inv(design.T @ design)[:4, :4], abs=1e-5)
