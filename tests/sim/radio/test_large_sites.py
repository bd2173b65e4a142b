"""The search of cities and terrain, against the plain search that a street gets."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from beamtwin.common.errors import InputError
from beamtwin.common.threads import limit_threads
from beamtwin.scenes.world import User
from beamtwin.sim.paths import Interaction
from beamtwin.sim.radio import buffers, image_tree, precomputed

STATION = (-41.0, -7.0, 9.0)


def height_m(east, north):
    return 3 * np.sin(east / 13 + 1) * np.cos(north / 17) + 1.5 * np.sin(east / 7 + north / 9)


def hills(make, cells=24, half_m=60.0, lift_m=0.0, hole=None):
    """hole: whether to leave out a triangle, by its centre (triangle, 3)."""
    east, north = np.meshgrid(*2 * [np.linspace(-half_m, half_m, cells + 1)], indexing="ij")
    vertices = np.stack([east, north, height_m(east, north) + lift_m], axis=-1).reshape(-1, 3)
    corner = np.arange(len(vertices)).reshape(east.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = (corner + np.array([[0, cells + 1, cells + 2], [0, cells + 2, 1]])).reshape(-1, 3)
    return make.of_material(vertices, faces if hole is None else faces[~hole(vertices[faces].mean(axis=1))], "concrete")


def houses(make):
    rng = np.random.default_rng(0)
    places = [(east, north, 0) for east in (-25, 0, 25, 50) for north in (-30, 18, 42)]
    return [make.moved(make.box((-5, -4, -8), (5, 4, rng.uniform(6, 12)), "brick"), at, rng.normal()) for at in places]


def traffic(make, frames):
    """Two vans drive east over the hills, and the first one transmits."""
    east = np.linspace(-50, 45, frames)[:, None] + [0, 8]
    north = np.broadcast_to([-1.0, 2.5], east.shape)
    position = np.stack([east, north, height_m(east, north) + 0.3], axis=-1)
    hulls = [make.box((-2, -0.9, 0.3), (2, 0.9, top), "metal") for top in (1.6, 3.0)]
    return make.drive(hulls, position, np.full(east.shape, 0.1), position[:, 0] + [0.2, 0.1, 1.7], transmitter=0)


@pytest.fixture
def tracers(make, monkeypatch):
    """The tracer of a site that counts as large, and then the plain one."""

    def both(mesh, station=STATION, **radio):
        made = []
        for facets in (0, 10**9):
            monkeypatch.setattr(precomputed, "LARGE_SITE_FACETS", facets)
            made.append(make.tracer(mesh, station, **radio))
        return made

    return both


def assert_identical(one, other):
    for name, values in vars(one).items():
        np.testing.assert_array_equal(values, getattr(other, name), name)


def total_power(paths):
    return np.bincount(paths.frame, (abs(paths.jones) ** 2).sum(axis=(1, 2)), len(paths))


@pytest.mark.parametrize("radio", [{}, {"diffraction": False}, *({"max_depth": depth} for depth in (0, 1, 2, 4))])
def test_a_hilly_town_with_traffic_gets_the_paths_of_the_plain_search(make, tracers, radio):
    large, plain = tracers(make.merge(hills(make), *houses(make)), **radio)
    paths = large.trace(traffic(make, 20))
    assert 0 < paths.line_of_sight.sum() < len(paths)
    assert_identical(paths, plain.trace(traffic(make, 20)))


@pytest.mark.parametrize("ground", ["whole", "with holes", "in two layers"])
def test_the_horizon_hides_nothing_from_above_beneath_or_beside_the_ground(make, tracers, ground):
    sheets = {
        "whole": [hills(make)],
        "with holes": [hills(make, hole=lambda at: np.sin(at[:, 0] / 5) * np.sin(at[:, 1] / 6) > 0.5)],
        "in two layers": [hills(make), hills(make, 16, half_m=30, lift_m=5)],
    }
    large, plain = tracers(make.merge(*sheets[ground], *houses(make)), max_depth=2)
    rng = np.random.default_rng(1)
    east, north = rng.uniform(-70, 70, (2, 100))
    points = np.column_stack([east, north, height_m(east, north) + rng.choice([-2, 0.1, 1.5, 1.5, 7, 40], 100)])
    paths = large.trace_points(points)
    assert (paths.interactions == [Interaction.DIFFRACTION, Interaction.REFLECTION]).all(axis=1).sum() > 500
    assert_identical(paths, plain.trace_points(points))


def test_narrowed_frusta_keep_the_paths_into_corners(make, tracers):
    large, plain = tracers(make.box((0, 0, 0), (8, 8, 4), "metal"), (2, 2, 1), max_depth=4)
    points = [(4, 4, 2), (6, 6, 3), (2, 6, 1), (1, 1, 0.5)]
    assert_identical(large.trace_points(points), plain.trace_points(points))


def test_the_widest_facets_of_the_ground_carry_nearly_all_the_power(make, tracers, monkeypatch):
    monkeypatch.setattr(precomputed, "FINE_GROUND_FACETS", 0)
    monkeypatch.setattr(precomputed, "MOST_GROUND_REFLECTORS", 100)
    paths, exact = (tracer.trace(traffic(make, 40)) for tracer in tracers(make.merge(hills(make, 36), *houses(make))))
    assert set(paths.delay_s) < set(exact.delay_s)
    assert (total_power(paths) / total_power(exact)).mean() > 0.99


def test_past_the_limit_on_frusta_the_narrowest_are_left_out(make, tracers, monkeypatch, caplog):
    town, a_pass = make.merge(hills(make, 60), *houses(make)), traffic(make, 40)
    exact = make.tracer(town, STATION, diffraction=False).trace(a_pass)
    assert not caplog.text
    monkeypatch.setattr(buffers, "MAX_FRUSTA", 40_000)
    monkeypatch.setattr(image_tree, "WAVE", 256)
    traced = []
    for threads in (1, 3):
        with limit_threads(threads), caplog.at_level(logging.INFO, "beamtwin"):
            traced.append(make.tracer(town, STATION, diffraction=False).trace(a_pass))
    assert "weak paths are missed" in caplog.text
    assert_identical(*traced)
    assert set(traced[0].delay_s) <= set(exact.delay_s)
    assert total_power(traced[0]).sum() > 0.99 * total_power(exact).sum()


def test_a_large_site_is_refused_if_wide_frusta_would_be_left_out(make, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_FRUSTA", 10_000)
    dome = trimesh.creation.icosphere(4, radius=10)
    with pytest.raises(InputError, match=r"Lower radio\.max_depth"):
        make.tracer(make.of_material(dome.vertices, dome.faces, "metal"), (1, 2, 3), max_depth=6)


def test_a_link_on_terrain_depends_on_no_other_link_and_no_buffer(make, monkeypatch):
    monkeypatch.setattr(precomputed, "FINE_GROUND_FACETS", 0)
    monkeypatch.setattr(precomputed, "MOST_GROUND_REFLECTORS", 100)
    town = make.merge(hills(make, 48), *houses(make))
    users = (User(0, 0, (0.2, 0.1, 1.7)), User(1, -1, (10.0, -12.0, 5.0)), User(2, 1, (0.0, 0.0, 3.2)))
    a_pass = replace(traffic(make, 30), users=users)
    together = make.tracer(town, STATION).trace_users(a_pass)
    monkeypatch.setattr(buffers, "FIRST_CAPACITY", 64)
    tracer, backwards = make.tracer(town, STATION), np.arange(30)[::-1]
    for user, paths in zip(users, together, strict=True):
        assert_identical(paths.select(backwards), tracer.trace(a_pass.to_user(user).select(backwards)))
