"""The radio's view of a site: one ground plane, a prism for each building, pole and trunk."""

import numpy as np
import shapely

from beamtwin.scenes.streets.plan import LAMP_HEIGHT_M, LAMP_RADIUS_M, SitePlan
from beamtwin.scenes.world import RadioMesh

GROUND_REACH_M = 1500.0


def triangulate(area: shapely.Geometry, height_m: float) -> np.ndarray:
    """(triangle, 3, 3): a level area, holes and all."""
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(area))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    return np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=height_m)


def edges(area: shapely.Geometry) -> np.ndarray:
    """(edge, 2, 2): the outline of an area, which lies to the left of each edge."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    return np.stack([points[:-1], points[1:]], axis=1)[ring[:-1] == ring[1:]]


def upright(outline: np.ndarray, bottom_m: float, top_m: float) -> np.ndarray:
    """(quad, 4, 3): walls that stand on edges (edge, 2, 2)."""
    heights = np.broadcast_to([[bottom_m], [bottom_m], [top_m], [top_m]], (len(outline), 4, 1))
    return np.concatenate([outline[:, [0, 1, 1, 0]], heights], axis=2)


def cells(grid: np.ndarray) -> np.ndarray:
    """(row - 1, column - 1, 4, 3): the quads between a grid of points (row, column, 3)."""
    return np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)


def halves(quads: np.ndarray) -> np.ndarray:
    """(2 * quad, 3, 3): each quad as two triangles."""
    return quads.reshape(-1, 4, 3)[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)


def _prism(footprint: shapely.Polygon, bottom_m: float, top_m: float) -> np.ndarray:
    """(triangle, 3, 3): a closed solid, of which the tracer need follow only the outside."""
    walls = halves(upright(edges(footprint), bottom_m, top_m))
    return np.concatenate([walls, triangulate(footprint, top_m), triangulate(footprint, bottom_m)])


def _post(place: np.ndarray, radius_m: float, bottom_m: float, top_m: float) -> np.ndarray:
    """A square post that is, on average over directions, as wide as the round one."""
    half_m = radius_m * np.pi / 4
    return _prism(shapely.box(*(place - half_m), *(place + half_m)), bottom_m, top_m)


def radio_mesh(plan: SitePlan, ground_material: str | None) -> RadioMesh:
    """The plan's solids in world axes, after those of its imported scene."""
    parts = []
    if ground_material is not None:
        parts.append((ground_material, triangulate(shapely.box(*[-GROUND_REACH_M] * 2, *[GROUND_REACH_M] * 2), 0.0)))
    parts += [
        (one.material, _prism(one.footprint, one.foot_m + one.base_m, one.foot_m + one.height_m))
        for one in plan.buildings
    ]
    parts += [("wood", _post(tree.place, tree.trunk_radius_m, tree.foot_m, tree.crown[2])) for tree in plan.trees]
    parts += [
        ("metal", _post(lamp.place, LAMP_RADIUS_M, lamp.foot_m, lamp.foot_m + LAMP_HEIGHT_M)) for lamp in plan.lamps
    ]

    base = plan.imported or RadioMesh(np.empty((0, 3)), np.empty((0, 3), int), np.empty(0, int), ())
    if not parts:
        return base
    names = tuple(dict.fromkeys([*base.material_names, *(name for name, _ in parts)]))
    corners = np.concatenate([triangles for _, triangles in parts]).reshape(-1, 3)
    vertices, faces = np.unique(corners, axis=0, return_inverse=True)
    material = np.repeat([names.index(name) for name, _ in parts], [len(triangles) for _, triangles in parts])
    return RadioMesh(
        np.vstack([base.vertices, vertices + plan.origin]),
        np.vstack([base.faces, faces.reshape(-1, 3) + len(base.vertices)]),
        np.concatenate([base.material, material]),
        names,
    )
