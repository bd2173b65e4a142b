"""Glints from the rounded corners of vehicles."""

import numpy as np
import pytest
from scipy.constants import speed_of_light

from beamtwin.scenes.bodies import make_body
from beamtwin.scenes.scenario import load
from beamtwin.scenes.world import Pass, RadioMesh, Site, User
from beamtwin.sim.glints import is_glint
from beamtwin.sim.paths import Paths
from beamtwin.sim.tracing import make_tracer

STATION_M, USER_M = np.array([0.0, 0.0, 1.0]), np.array([0.0, 20.0, 1.0])
WAVELENGTH_M = speed_of_light / 60e9


def traced(places_m, wall=((90, 0), (90, 1)), station_m=STATION_M, user_m=USER_M, **radio) -> Paths:
    """Cars that head east at 10 m/s, at (frame, car, 2), beside one wall."""
    corners = np.array([[*wall[0], 0], [*wall[1], 0], [*wall[1], 5], [*wall[0], 5]], float)
    site = Site(RadioMesh(corners, np.array([[0, 1, 2], [0, 2, 3]]), np.zeros(2, int), ("concrete",)), lambda: None)
    position_m = np.pad(np.array(places_m, float), [(0, 0), (0, 0), (0, 1)])
    frames, count, _ = position_m.shape
    cars = (make_body("saloon", np.random.default_rng(0), (4.0, 2.0, 1.5)),) * count
    motion = np.zeros((frames, count)), np.tile([10.0, 0, 0], (frames, count, 1)), np.ones((frames, count), bool)
    users = (User(0, -1, tuple(user_m)),)
    drive = Pass(cars, np.arange(frames) / 10, position_m, *motion, -1, np.tile(user_m, (frames, 1)), users=users)
    settings = {f"radio.{key}": value for key, value in ({"glint_m2": 2.0} | radio).items()}
    scenario = load("crossing", settings | {"base_station.position_m": station_m.tolist()})
    (paths,) = make_tracer(scenario, site).trace_users(drive)
    return paths


def glints(*arguments, **options) -> Paths:
    paths = traced(*arguments, **options)
    return paths.keep(is_glint(paths))


def test_a_glint_is_as_strong_as_a_metal_spheres_reflection():
    """A sphere of radius a reflects a wave whose power, r from it, is (a / 2r)^2 of that which fell on it."""
    found, corner_m = glints([[(-8, 6)]]), np.array([-6, 7, 0.525])
    near_m, far_m = np.linalg.norm(corner_m - STATION_M), np.linalg.norm(corner_m - USER_M)
    radius_m = np.sqrt(2.0 / np.pi)
    np.testing.assert_allclose(found.points_m[:, 0], [corner_m])
    expected = WAVELENGTH_M / (4 * np.pi * far_m) * radius_m / (2 * near_m)
    np.testing.assert_allclose(np.linalg.svd(found.jones[0])[1], expected)
    assert found.delay_s[0] * speed_of_light == pytest.approx(near_m + far_m)


def test_beside_an_antenna_a_glint_is_no_stronger_than_a_flat_mirror():
    found = glints([[(-2.3, 18.7)]], glint_m2=100.0)
    free_space = WAVELENGTH_M / (4 * np.pi * speed_of_light * found.delay_s[0])
    np.testing.assert_allclose(np.linalg.svd(found.jones[0])[1], free_space)


def test_a_glint_has_the_polarisation_of_the_flat_face_beside_it():
    """Near the link's middle, the corner's normal is nearly that of the car's front, which the tracer reflects."""
    ends = {"station_m": np.array([0, 0, 0.525]), "user_m": np.array([0, 20, 0.525]), "diffraction": False}
    flat = traced([[(-8, 10.99)]], **ends, glint_m2=0.0)
    mirrored = flat.jones[flat.bodies[:, 0] == 0][0]
    (glint,) = glints([[(-8, 11.01)]], **ends).jones
    np.testing.assert_allclose(glint / abs(glint[0, 0]), mirrored / abs(mirrored[0, 0]), atol=0.01)


def test_doppler_is_the_rate_at_which_the_glint_shortens():
    found = glints([[(-8, 6)], [(-8 + 1e-3, 6)]])
    shortening_mps = -np.diff(found.delay_s)[0] * speed_of_light / 1e-4
    assert found.doppler_hz[0] == pytest.approx(shortening_mps / WAVELENGTH_M, rel=1e-3)


def test_walls_and_other_vehicles_hide_a_glint():
    assert glints([[(-8, 6)]], wall=((-5, 2), (-1, 2))).offsets.tolist() == [0, 0]
    seen = glints([[(-8, 6), (-60, 2)], [(-8, 6), (-3.5, 2.5)]])
    assert (seen.bodies[seen.frame == 0, 0] == 0).sum() == 1
    assert (seen.bodies[seen.frame == 1, 0] == 0).sum() == 0
    assert not len(glints([[(0, 6)]]).delay_s)  # across the link, no corner is seen from both ends


def test_glints_leave_the_other_paths_as_they_are_and_in_order():
    places_m = [[(x, 6), (-x, 14)] for x in (-12, -7, -3, 0, 5)]
    plain, both = traced(places_m, glint_m2=0.0), traced(places_m)
    assert not is_glint(plain).any()
    assert is_glint(both).sum() == 8
    for name, values in both.keep(~is_glint(both)).per_path().items():
        np.testing.assert_array_equal(values, plain.per_path()[name])
    assert (np.diff(both.delay_s)[np.diff(both.frame) == 0] > -1e-15).all()
    assert not traced(places_m, max_depth=0).bounces.any()
