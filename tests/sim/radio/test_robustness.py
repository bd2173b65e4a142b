"""Faults that users of other tracers have met, bad input, and the limits."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import trimesh

from beamtwin.common.errors import InputError
from beamtwin.common.threads import limit_threads
from beamtwin.scenes.world import RadioMesh
from beamtwin.sim.paths import Paths
from beamtwin.sim.radio import buffers, workspace


def assert_identical(one, other):
    assert np.array_equal(one.offsets, other.offsets)
    for name, values in one.per_path().items():
        assert np.array_equal(values, getattr(other, name)), name


def assert_alike(one, other, metres=1e-8):
    assert np.array_equal(one.offsets, other.offsets)
    assert one.delay_s == pytest.approx(other.delay_s, abs=metres / 3e8)
    assert one.jones == pytest.approx(other.jones, abs=metres / 100)


def test_batched_shuffled_threaded_or_alone_the_paths_are_the_same(make):
    street = make.random_street(0, frames=70)
    tracer = make.tracer(street.mesh, street.station, diffraction_range_db=50)
    whole, order = tracer.trace(street.a_pass), np.random.default_rng(0).permutation(70)
    assert_identical(tracer.trace(street.a_pass.select(order)), whole.select(order))
    with limit_threads(1):
        assert_identical(make.tracer(street.mesh, street.station, diffraction_range_db=50).trace(street.a_pass), whole)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda frame: tracer.trace(street.a_pass.select([frame])), range(70)))
    assert_identical(Paths.concatenate(alone), whole)


@pytest.mark.parametrize("range_db", [50, 300])
def test_whatever_blocker_is_remembered_the_paths_are_the_same(make, monkeypatch, range_db):
    """Each facet in turn stands as every candidate's last blocker, as does none, and one whose body has left."""
    street = make.random_street(1, frames=6)
    street.a_pass.present[::2, 1] = False
    tracer = make.tracer(street.mesh, street.station, diffraction_range_db=range_db)
    trace_links, facets = workspace.trace_links, len(tracer._precomputed.scene.facets) + 6 * len(street.a_pass.bodies)

    def remembering(facet, *arguments):
        frame_buffers = arguments[-2]
        frame_buffers.selection.blockers[:] = facet
        return trace_links(*arguments)

    whole = tracer.trace(street.a_pass)
    for facet in range(-1, facets + 1):
        monkeypatch.setattr(workspace, "trace_links", partial(remembering, facet))
        for frame in reversed(range(len(whole))):
            assert_identical(tracer.trace(street.a_pass.select([frame])), whole.select([frame]))


@pytest.mark.parametrize("above_m", [-1e-3, -1e-9, 0.0, 1e-9, 1e-7, 1e-3])
def test_a_ray_along_a_roof_does_not_depend_on_the_frame_before(make, above_m):
    """In the frame before, the van plainly blocks the ray. So its side is remembered, and is then only grazed."""
    van, height_m = make.box((-1, -2, 0), (1, 2, 2), "metal"), 2 + above_m
    a_pass = make.drive([van], [[(10, 0, 0)]] * 2, [[0]] * 2, [(20, 0, 1), (20, 0, height_m)])
    after, alone = (
        make.tracer(make.ground(), (0, 0, height_m)).trace(a_pass.select(frames)) for frames in ([0, 1], [1])
    )
    assert_identical(after.select([1]), alone)


def test_filling_a_buffer_changes_nothing(make, monkeypatch):
    street = make.random_street(0, frames=20)
    roomy = make.tracer(street.mesh, street.station).trace(street.a_pass)
    monkeypatch.setattr(buffers, "FIRST_CAPACITY", 16)
    assert_identical(make.tracer(street.mesh, street.station).trace(street.a_pass), roomy)


@pytest.mark.parametrize("materials", [("concrete", "concrete"), ("concrete", "glass")])
def test_a_reflection_on_a_shared_edge_counts_once(make, materials):
    corners = [(-5, -5, 0), (5, -5, 0), (5, 5, 0), (-5, 5, 0)]
    halves = [
        make.of_material(corners, [face], name) for face, name in zip([(0, 1, 2), (0, 2, 3)], materials, strict=True)
    ]
    paths = make.tracer(make.merge(*halves), (-2, 2, 3), diffraction=False).trace_points([(2, -2, 3)])
    assert paths.bounces.tolist() == [0, 1]


def test_copies_of_a_wall_and_degenerate_triangles_add_nothing(make):
    wall = make.sheet((-5, 4, 0), (10, 0, 0), (0, 0, 6))
    litter = make.of_material([(0, 1, 1), (1, 1, 1), (2, 1, 1)], [(0, 1, 2), (0, 0, 1), (2, 2, 2)], "wood")
    overlap = make.sheet((-3, 4.00002, 1), (7, 0, 0), (0, 0, 4))
    clean, messy = (
        make.tracer(mesh, (-2, 0, 3), diffraction=False).trace_points([(2, 1, 2)])
        for mesh in (wall, make.merge(wall, wall, litter, overlap))
    )
    assert_alike(clean, messy, 1e-4)


@pytest.mark.parametrize("evenly", [True, False])
def test_subdividing_a_mesh_keeps_the_paths(make, evenly):
    """Uneven subdivision leaves T-junctions."""
    street, rng = make.random_street(4, frames=20), np.random.default_rng(0)
    corners, material = street.mesh.vertices[street.mesh.faces], street.mesh.material
    for _ in range(3):
        split = np.ones(len(corners), bool) if evenly else rng.random(len(corners)) < 0.5
        a, b, c = corners[split].transpose(1, 0, 2)
        ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
        quarters = [np.stack(quarter, axis=1) for quarter in ((a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca))]
        corners, material = (
            np.concatenate([corners[~split], *quarters]),
            np.concatenate([material[~split], *[material[split]] * 4]),
        )
    coarse = make.tracer(street.mesh, street.station, diffraction_range_db=60).trace(street.a_pass)
    for precision, metres in ((np.float64, 1e-8), (np.float32, 1e-4)):
        vertices = corners.reshape(-1, 3).astype(precision).astype(float)
        fine = RadioMesh(vertices, np.arange(len(vertices)).reshape(-1, 3), material, street.mesh.material_names)
        assert_alike(make.tracer(fine, street.station, diffraction_range_db=60).trace(street.a_pass), coarse, metres)


def test_any_winding_gives_the_same_paths(make):
    street, rng = make.random_street(5), np.random.default_rng(0)

    def scrambled(mesh):
        return replace(mesh, faces=rng.permuted(mesh.faces, axis=1))

    bodies = tuple(replace(body, hull=scrambled(body.hull)) for body in street.a_pass.bodies)
    mixed = make.tracer(scrambled(street.mesh), street.station).trace(replace(street.a_pass, bodies=bodies))
    assert_alike(mixed, make.tracer(street.mesh, street.station).trace(street.a_pass))


def test_a_scene_at_map_coordinates_keeps_its_paths(make):
    street, shift = make.random_street(6), np.array([4e5, 3.7e6, 0])
    far = replace(street.a_pass, position_m=street.a_pass.position_m + shift, antenna_m=street.a_pass.antenna_m + shift)
    there = make.tracer(make.moved(street.mesh, shift), street.station + shift).trace(far)
    here = make.tracer(street.mesh, street.station).trace(street.a_pass)
    assert_alike(there, here, 1e-7)
    used = here.interactions > 0
    assert there.points_m[used] - shift == pytest.approx(here.points_m[used], abs=1e-5)


@pytest.mark.parametrize("yaw", [0, 0.7])
def test_nothing_slips_through_the_edges_and_corners_of_a_closed_box(make, yaw):
    """The lattice aims direct rays, and reflections, at every edge, corner and face diagonal."""
    half = np.array([2, 3, 1.0])
    lattice = (
        np.array([point for point in itertools.product(range(-4, 5), repeat=3) if max(map(abs, point)) > 1]) * half
    )
    outside = make.moved(make.of_material(lattice, [], "metal"), (0, 0, 0), yaw).vertices
    room = make.moved(make.box(-half, half, "metal"), (0, 0, 0), yaw)
    paths = make.tracer(room, (0, 0, 0)).trace_points([*outside, (1, 1, 0.5)])  # the last point is in the room
    assert set(paths.frame) == {len(outside)}
    for station in outside[::37]:
        assert len(make.tracer(room, station).trace_points([(0, 0, 0)]).delay_s) == 0


@pytest.mark.parametrize("depth", range(7))
def test_a_room_has_every_image_of_its_lattice(make, depth):
    room = make.box((0, 0, 0), (7, 5, 3), "metal")
    paths = make.tracer(room, (1.13, 2.31, 1.77), max_depth=depth).trace_points([(5.29, 1.41, 1.03)])
    assert np.bincount(paths.bounces).tolist() == [1] + [4 * order**2 + 2 for order in range(1, depth + 1)]


def test_a_station_inside_a_building_is_an_error(make):
    street = make.random_street(0)
    with pytest.raises(InputError, match="inside a wall or building"):
        make.tracer(make.merge(street.mesh, make.box((-1, 7, -1), (1, 9, 8))), (0, 8, 4)).trace(street.a_pass)


def test_no_frames_give_no_paths(make):
    street = make.random_street(0)
    tracer = make.tracer(street.mesh, street.station)
    assert len(tracer.trace(street.a_pass.select(slice(0)))) == len(tracer.trace_points(np.zeros((0, 3)))) == 0


@pytest.mark.parametrize("physics", ["scattering", "transmission"])
def test_physics_that_the_engine_lacks_names_the_one_that_has_it(make, physics):
    with pytest.raises(InputError, match="--engine sionna"):
        make.tracer(make.ground(), (0, 0, 5), **{physics: True})


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([(1, np.nan, 2)], "finite"),
        ([(4e5, 3.7e6, 2)], "same axes"),
        ([(1, 2)], "x, y and z"),
        ([(0, 0, 5)], "base station itself"),
    ],
)
def test_bad_points_are_refused(make, points, message):
    with pytest.raises(InputError, match=message):
        make.tracer(make.ground(), (0, 0, 5)).trace_points(points)


def test_bad_geometry_is_refused(make):
    street = make.random_street(0)
    with pytest.raises(InputError, match="vertices must be finite"):
        make.tracer(make.moved(street.mesh, (np.inf, 0, 0)), street.station)
    with pytest.raises(InputError, match="poses must be finite"):
        make.tracer(street.mesh, street.station).trace(replace(street.a_pass, yaw_rad=street.a_pass.yaw_rad * np.nan))
    with pytest.raises(InputError, match="triangles"):
        make.tracer(replace(street.mesh, faces=np.broadcast_to([0, 1, 2], (3_000_000, 3))), street.station)


def test_a_depth_that_would_explode_is_refused(make, monkeypatch):
    monkeypatch.setattr(buffers, "MAX_FRUSTA", 20_000)
    dome = trimesh.creation.icosphere(3, radius=10)
    with pytest.raises(InputError, match=r"Lower radio\.max_depth"):
        make.tracer(make.of_material(dome.vertices, dome.faces, "metal"), (1, 2, 3), max_depth=6)
