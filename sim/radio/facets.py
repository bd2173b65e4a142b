"""Merge coplanar triangles into convex facets, so that the work follows the shape and not its meshing."""

from typing import NamedTuple

import numpy as np
import shapely

from beamtwin.common.groups import linked_groups
from beamtwin.sim.radio.records import FACET, NONE, VERTEX
from beamtwin.sim.radio.topology import (
    FLAT_M,
    Sides,
    Triangles,
    dots,
    group_argmax,
    group_max,
    group_sum,
    spatial_rank,
    units,
)

MAX_VERTICES = 32
LEAST_SLACK_M = 1e-8
"""Above the rounding of double precision at map coordinates."""


class Outlines(NamedTuple):
    """The convex outlines of a mesh's flat regions of several triangles."""

    is_convex: np.ndarray
    """bool (region,): whether its triangles fill a convex polygon. Only these regions have points."""
    normal: np.ndarray
    """(region, 3)."""
    slack_m: np.ndarray
    """(region,): how far the triangles may stray from the polygon."""
    points: np.ndarray
    """(point, 3): the polygons' vertices, each polygon's in order."""
    region_of_point: np.ndarray


def find_facets(mesh: Triangles, sides: Sides, solid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """FACET records in order of solid and place, their VERTEX records, and each triangle's facet.

    A flat region that is not convex keeps its triangles.
    """
    region, rim_m = _flat_regions(mesh, sides)
    has_several = np.bincount(region) > 1
    in_several = has_several[region]
    region = (np.cumsum(has_several) - 1)[region[in_several]]  # of those triangles only
    several = Triangles(mesh.vertices, *(values[in_several] for values in mesh[1:]))
    outlines = _convex_outlines(several, region, rim_m[has_several])

    # The convex regions are the first facets, and every other triangle is one more. `owner` is each point's facet.
    merged = outlines.is_convex
    is_single = ~in_several
    is_single[in_several] = ~merged[region]
    single = np.flatnonzero(is_single)
    facet_of_region = np.cumsum(merged) - 1
    facet = np.zeros(len(mesh.faces), int)
    facet[in_several] = facet_of_region[region]
    facet[single] = merged.sum() + np.arange(len(single))
    points = np.concatenate([outlines.points, mesh.vertices[mesh.faces[single]].reshape(-1, 3)])
    owner = np.concatenate([facet_of_region[outlines.region_of_point], np.repeat(facet[single], 3)])
    normal = np.concatenate([outlines.normal[merged], mesh.normal[single]])
    slack = np.concatenate([outlines.slack_m[merged], np.zeros(len(single))]) + LEAST_SLACK_M

    # Culling works on runs of facets, so neighbours are kept together.
    centre = group_sum(owner, points) / np.bincount(owner)[:, None]
    order = np.lexsort((spatial_rank(centre), group_max(facet, solid)))
    place = np.argsort(order)
    by_facet = np.argsort(place[owner], kind="stable")
    facets, vertices = _records(points[by_facet], place[owner][by_facet], normal[order], slack[order])
    return facets, vertices, place[facet]


def _flat_regions(mesh: Triangles, sides: Sides) -> tuple[np.ndarray, np.ndarray]:
    """Each triangle's connected flat region of one material, and the length of each region's rim."""
    a, b = sides.pairs, sides.pairs + 1
    face_a, face_b = sides.face[a], sides.face[b]
    width = 2 * np.minimum(mesh.area[face_a], mesh.area[face_b]) / sides.length[a]
    bend = np.linalg.norm(sides.inward[a] + sides.inward[b], axis=1)  # in radians, while it is small
    flat = (bend * width < FLAT_M) & (bend < 0.01) & (mesh.material[face_a] == mesh.material[face_b])
    region = linked_groups(len(mesh.faces), face_a[flat], face_b[flat])
    rim = sides.length.copy()
    rim[a[flat]] = rim[b[flat]] = 0
    return region, np.bincount(region[sides.face], rim)


def _convex_outlines(mesh: Triangles, region: np.ndarray, rim_m: np.ndarray) -> Outlines:
    """A region is a convex polygon if it is flat, and has the area and the rim of its own convex hull."""
    # Give each region a plane, and put its triangles in that plane's axes (u, v, normal).
    corners = mesh.vertices[mesh.faces]
    largest = group_argmax(region, mesh.area)
    weight = mesh.area * np.sign(dots(mesh.normal, mesh.normal[largest][region]))
    normal = units(group_sum(region, mesh.normal * weight[:, None]))
    area = np.bincount(region, mesh.area)
    centre = group_sum(region, corners.mean(axis=1) * mesh.area[:, None]) / area[:, None]
    u = units(np.cross(normal, corners[largest, 1] - corners[largest, 0]))
    axes = np.stack([u, np.cross(normal, u), normal], axis=1)
    local = (corners - centre[region, None]) @ axes[region].transpose(0, 2, 1)
    warp = group_max(region, np.abs(local[..., 2]).max(axis=1))

    # Its outline is the convex hull, less vertices that lie on a straight side.
    order = np.argsort(region, kind="stable")
    hull = shapely.convex_hull(
        shapely.linestrings(local[order, :, :2].reshape(-1, 2), indices=np.repeat(region[order], 3))
    )
    outline, shaved = hull.copy(), np.zeros(len(hull))
    many = shapely.get_num_coordinates(hull) > 5  # a ring repeats its first corner
    outline[many] = shapely.simplify(hull[many], FLAT_M)
    shaved[many] = shapely.hausdorff_distance(hull[many], outline[many])
    merged = (
        (warp < FLAT_M)
        & (np.abs(shapely.area(hull) - area) < FLAT_M * rim_m)
        & (np.abs(shapely.length(hull) - rim_m) < 10 * FLAT_M)
        & (shapely.get_num_coordinates(outline) <= MAX_VERTICES + 1)
    )
    flat, owner = shapely.get_coordinates(np.where(merged, outline, None), return_index=True)
    not_closing = np.flatnonzero(owner[:-1] == owner[1:])
    flat, owner = flat[not_closing], owner[not_closing]
    points = centre[owner] + flat[:, :1] * axes[owner, 0] + flat[:, 1:] * axes[owner, 1]
    return Outlines(merged, normal, 2 * warp + shaved, points, owner)


def _records(
    points: np.ndarray, owner: np.ndarray, normal: np.ndarray, slack: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """FACET and VERTEX records. points: (vertex, 3), facet by facet and in order round each. owner: their facets."""
    facets, vertices = np.zeros(len(normal), FACET), np.zeros(len(points), VERTEX)
    count = np.bincount(owner)
    stop = np.cumsum(count)
    following = np.arange(1, len(points) + 1)
    following[stop - 1] = stop - count
    step = points[following] - points
    middle = group_sum(owner, points) / count[:, None]
    inward = units(np.cross(normal[owner], step))
    vertices["point"] = points
    vertices["inward"] = inward * np.sign(dots(inward, middle[owner] - points))[:, None]

    # The bounding rectangle lies along the longest side.
    u = units(step[group_argmax(owner, dots(step, step))])
    facets["centre"] = middle
    for name, axis in (("span_u", u), ("span_v", np.cross(normal, u))):
        extent = dots(points - middle[owner], axis[owner])
        low, high = -group_max(owner, -extent), group_max(owner, extent)
        facets["centre"] += axis * ((low + high) / 2)[:, None]
        facets[name] = axis / ((high - low) / 2 + slack)[:, None]
    facets["radius"] = group_max(owner, np.linalg.norm(points - facets["centre"][owner], axis=1)) + slack
    facets["normal"], facets["offset"], facets["slack"] = normal, dots(normal, middle), slack
    facets["first_vertex"], facets["stop_vertex"], facets["body"] = stop - count, stop, NONE
    return facets, vertices
