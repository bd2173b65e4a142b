"""The wedges that set-up leaves out: those that are buried, and those that the BS can't see."""

import numpy as np
import pytest

from beamtwin.sim.radio import precomputed

STATION = np.array([0.3, -20.0, 4.0])


def middles(tracer, wedges):
    """The middle of each of the site's wedges, in world axes."""
    chosen = tracer._precomputed.scene.wedges[wedges]
    points = chosen["start"] + chosen["axis"] * chosen["length"][:, None] / 2 + tracer.station_m
    return set(map(tuple, points.round(6).tolist()))


def left_out(tracer):
    scene, _, index = tracer._precomputed
    return middles(tracer, np.setdiff1d(np.arange(len(scene.wedges)), index.by_facet))


def seen_by_bs(tracer):
    return middles(tracer, tracer._precomputed.wedge_index.seen_by_bs)


def test_of_a_building_on_the_ground_only_the_feet_of_its_walls_are_left_out(make):
    tracer = make.tracer(make.merge(make.ground(), make.box((-4, -3, 0), (4, 3, 9))), STATION)
    assert left_out(tracer) == {(-4, 0, 0), (4, 0, 0), (0, -3, 0), (0, 3, 0)}


def test_a_foot_that_overhangs_the_ground_by_a_little_is_kept(make):
    tracer = make.tracer(make.merge(make.ground(half=30), make.box((22, -3, 0), (30.1, 3, 9))), STATION)
    assert left_out(tracer) == {(22, 0, 0)}


def test_a_building_a_millimetre_above_the_ground_keeps_every_wedge(make):
    assert not left_out(make.tracer(make.merge(make.ground(), make.box((-4, -3, 1e-3), (4, 3, 9))), STATION))


@pytest.mark.parametrize(("slit_m", "is_seen"), [(0.0, False), (0.02, True)])
def test_an_edge_behind_a_wall_is_kept_if_a_slit_shows_any_of_it(make, slit_m, is_seen):
    """The roof's front edge is 16 m long, and the slit shows 4 cm of it. Its wall shows under the screens."""
    left = make.sheet((-30, -10, 4), (30.7, 0, 0), (0, 0, 20), "wood")
    right = make.sheet((0.7 + slit_m, -10, 4), (30, 0, 0), (0, 0, 20), "wood")
    tracer = make.tracer(make.merge(make.ground(), make.box((-8, 0, 0), (8, 6, 9)), left, right), STATION)
    assert ((0, 0, 9) in seen_by_bs(tracer)) == is_seen
    assert {(-8, 0, 4.5), (8, 0, 4.5)} <= seen_by_bs(tracer)  # the corners, whose lower parts show


@pytest.mark.parametrize("station", [(1, -2, 0.5), (-3, 1, 6), (2, 3, 25)])
def test_leaving_them_out_changes_no_path(make, monkeypatch, station):
    """A courtyard of blocks that touch, overlap and stand on each other, with a screen in it."""
    rng = np.random.default_rng(0)
    site = make.merge(
        make.ground(half=40),
        make.box((-20, -20, 0), (20, -14, 9)),
        make.box((-20, 14, 0), (20, 20, 12), "glass"),
        make.box((-20, -14, 0), (-14, 14, 9), "brick"),
        make.box((14, -16, -1), (19, 8, 6)),
        make.box((-8, 15, 12), (3, 22, 15)),
        make.sheet((-9, 6, 0), (11, 1, 0), (0, 0, 5), "wood"),
    )
    users = rng.uniform((-30, -30, 1), (30, 30, 16), (60, 3))
    tracer = make.tracer(site, station)
    monkeypatch.setattr(precomputed, "buried_wedges", lambda scene: np.zeros(len(scene.wedges), bool))
    monkeypatch.setattr(precomputed, "hidden_from_bs", lambda scene, wedges: np.zeros(len(wedges), bool))
    with_all = make.tracer(site, station)
    assert seen_by_bs(tracer) < seen_by_bs(with_all) - left_out(tracer)
    assert left_out(tracer) > left_out(with_all)

    paths, expected = tracer.trace_points(users), with_all.trace_points(users)
    assert len(paths.delay_s) > 500
    np.testing.assert_array_equal(paths.offsets, expected.offsets)
    np.testing.assert_array_equal(paths.delay_s, expected.delay_s)
