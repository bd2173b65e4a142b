"""Detection on many links: one look at each picture, and each user's own vehicle in each station's camera."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import beamtwin
from beamtwin.analysis import detect
from beamtwin.analysis.annotation import annotate
from beamtwin.learning.detect import catalogue
from beamtwin.learning.detect.cameras import road_height_m
from beamtwin.learning.detect.layers import with_layer
from beamtwin.learning.detect.running import make_layer, with_detections

SMALL = {"camera.width_px": 160, "camera.height_px": 90, "traffic.frame_rate_hz": 4, "radio.max_depth": 0}
STATIONS = [
    {"position_m": [8, -15, 8], "yaw_deg": 100, "radio": False},
    {"position_m": [-22, -13, 5], "yaw_deg": 120, "camera": {"fov_deg": 50}, "array": {"num_elements": 8}},
    {"position_m": [25, -14, 6], "yaw_deg": 125, "camera": {"enabled": False}},
]
MANY = SMALL | {"stations": STATIONS, "traffic.users": 2, "users": [{"position_m": [3, 10, 1.5]}]}


@pytest.fixture(scope="module")
def boxes_alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    data = beamtwin.simulate("street", folder, frames=150, seed=2, images=False, overrides=MANY)
    detect(data, "truth", workers=1)
    return data


@pytest.fixture(scope="module")
def pictured(tmp_path_factory):
    return beamtwin.simulate("street", tmp_path_factory.mktemp("pictured"), frames=6, seed=2, overrides=MANY)


def test_each_user_gets_its_own_vehicle_in_each_camera(boxes_alone):
    found = with_layer(boxes_alone, "truth")
    for number in (0, 1, 2):
        true, chosen = boxes_alone.at_station(number).box, found.at_station(number).box
        shown, given = np.isfinite(true[:, 0]), np.isfinite(chosen[:, 0])
        right = np.isclose(true, chosen, atol=1e-5).all(axis=1)
        assert right.sum() > 0.8 * shown.sum() and right.sum() > 0.8 * given.sum()
    assert np.isnan(found.box[(found.user_id == 2) | (found.station_id == 3)]).all()
    assert not found.at_station(3).box_recorded.any()


def test_a_layer_combines_with_another_stations_camera_and_with_other_datasets(boxes_alone, tmp_path):
    detect(boxes_alone, "truth:jitter=0.05", name="noisy", transmitter="beam", workers=1)
    found = with_layer(boxes_alone, "noisy")
    for name in ("box", "beam", "power"):
        lent = with_layer(boxes_alone.seen_from(1), "noisy")
        np.testing.assert_array_equal(lent.column(name), found.seen_from(1).column(name))
    other = beamtwin.open(shutil.copytree(boxes_alone.folder, tmp_path / "other"))
    detect(other, "truth:jitter=0.01", name="noisy", overwrite=True, workers=1)
    early = boxes_alone.pass_id == 0
    both = with_layer(beamtwin.open([boxes_alone[early], other[~early]]), "noisy")
    found, own = found[early], with_layer(other, "noisy")[~early]
    np.testing.assert_array_equal(both.box, np.r_[found.box, own.box])
    np.testing.assert_array_equal(both.beam, np.r_[found.beam, own.beam])
    np.testing.assert_array_equal(both.seen_from(1).box, np.r_[found.seen_from(1).box, own.seen_from(1).box])


def test_a_view_is_detected_as_its_whole_is(boxes_alone):
    view = with_detections(boxes_alone.at_station(2), catalogue.resolve_detector("truth"))
    np.testing.assert_array_equal(view.box, with_layer(boxes_alone, "truth").at_station(2).box)


def test_each_picture_is_detected_once(pictured):
    seen = []

    def detector(image):
        seen.append(image.tobytes())
        return [[0.5, 0.5, 0.1, 0.1]], [1.0]

    layer = make_layer(pictured, catalogue.resolve_detector(detector), "own", None)
    assert len(seen) == len(set(seen)) == 3 * 6
    np.testing.assert_array_equal(layer.objects["frame"], np.flatnonzero(pictured.has_image))


def test_a_layer_does_not_say_where_its_weights_lay(pictured, tmp_path):
    (tmp_path / "weights").write_bytes(b"1")
    detector = replace(catalogue.resolve_detector("truth"), weights=(tmp_path / "weights",))
    layer = make_layer(pictured, detector, "own", tmp_path / "layer")
    assert list(layer.record["weights"]) == ["../weights"]


def test_a_raised_road_is_known_from_the_poses(pictured, monkeypatch):
    drive = pictured.source.drive(0)
    monkeypatch.setattr(pictured.source, "drive", lambda row: replace(drive, position_m=drive.position_m + 30))
    np.testing.assert_allclose(road_height_m(pictured, np.arange(3)), 30)


def test_an_annotation_follows_one_link(pictured, tmp_path):
    ranked = np.where((pictured.station_id == 2) & (pictured.user_id == 1), np.arange(len(pictured)) % 8, -1)
    ranked[0] = 3
    annotate(pictured, ranked[:, None], tmp_path / "beams.gif")
    with Image.open(tmp_path / "beams.gif") as gif:
        assert gif.n_frames == 6


def test_a_bus_that_hides_the_user_is_not_taken_for_it(tmp_path):
    keys = {"traffic.frame_rate_hz": 4, "radio.max_depth": 0}
    data = beamtwin.simulate("corridor", tmp_path, frames=150, seed=5, images=False, overrides=keys, workers=1)
    detect(data, "truth", workers=1)
    chosen, hidden = with_layer(data, "truth").box, np.isnan(data.box[:, 0])
    assert hidden.sum() > 20
    assert np.isfinite(chosen[hidden, 0]).mean() < 0.15
    assert np.isclose(chosen, data.box, atol=1e-5).all(axis=1)[~hidden].mean() > 0.9
