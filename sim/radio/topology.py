"""Which triangles of a mesh meet which, and which way is out. Winding is never trusted."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from beamtwin.common.groups import linked_groups
from beamtwin.sim.radio.records import TOUCH_M

FLAT_M = TOUCH_M / 2
"""Points this near to each other, to a line or to a plane are taken to lie on it."""
THINNEST_M = 1e-7
"""A triangle narrower than this has no direction, and is left out."""
MOST_JUNCTION_TESTS = 3_000_000
"""In a soup of long loose triangles, the sides with most vertices about them stay uncut, which bounds the memory."""


class Triangles(NamedTuple):
    """A mesh whose triangles share their vertices."""

    vertices: np.ndarray
    """(vertex, 3), in metres."""
    faces: np.ndarray
    """(triangle, 3): indices of vertices."""
    material: np.ndarray
    normal: np.ndarray
    """(triangle, 3): unit vector, by the triangle's winding."""
    area: np.ndarray


class Sides(NamedTuple):
    """The sides of all triangles, sorted by the edge that they lie on."""

    low: np.ndarray
    """The edge's vertices, the lower number first."""
    high: np.ndarray
    face: np.ndarray
    """The side's triangle."""
    forward: np.ndarray
    """Whether the triangle's winding runs from `low` to `high`."""
    edge: np.ndarray
    """The number of the edge, which sides with the same two vertices share."""
    axis: np.ndarray
    """(side, 3): unit vector from `low` to `high`."""
    length: np.ndarray
    inward: np.ndarray
    """(side, 3): unit vector from the edge into the triangle."""
    pairs: np.ndarray
    """Where exactly two triangles meet: sides `pairs` and `pairs + 1`."""


def dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Dot products over the last axis."""
    return np.einsum("...i,...i->...", a, b)


def units(a: np.ndarray) -> np.ndarray:
    """Vectors (..., 3) scaled to length 1."""
    return a / np.sqrt(dots(a, a))[..., None]


def group_max(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The largest of the values (item,) or (item, column) in each group."""
    if values.ndim > 1:  # NumPy is far quicker at one column
        return np.stack([group_max(group, column) for column in values.T], axis=-1)
    largest = np.full(group.max(initial=-1) + 1, -np.inf)
    np.maximum.at(largest, group, values)
    return largest


def group_argmax(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The item with the largest value in each group, or the last of several. Groups are numbered without gaps."""
    largest = np.flatnonzero(values == group_max(group, values)[group])
    return group_max(group[largest], largest.astype(float)).astype(int)


def group_sum(group: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The sum of the vectors (item, 3) in each group."""
    return np.stack([np.bincount(group, column) for column in vectors.T], axis=-1)


def spatial_rank(points: np.ndarray) -> np.ndarray:
    """Each point's place in an order that keeps neighbours together."""
    return np.argsort(KDTree(points, leafsize=4).indices)


def _unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each distinct row, and each row's place among those. Several times faster than `np.unique`."""
    order = np.lexsort(rows.T)
    fresh = np.ones(len(rows), bool)
    fresh[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    place = np.empty(len(rows), int)
    place[order] = np.cumsum(fresh) - 1
    return order[fresh], place


def weld(corners: np.ndarray, material: np.ndarray) -> Triangles:
    """Join triangles (face, 3, 3) at their common corners, and leave out the repeated and the degenerate."""
    points = corners.reshape(-1, 3)
    distinct, place = _unique_rows(points)
    vertices = points[distinct]
    cluster = linked_groups(len(vertices), *KDTree(vertices).query_pairs(FLAT_M, output_type="ndarray").T)
    vertices, faces = vertices[np.unique(cluster, return_index=True)[1]], cluster[place].reshape(-1, 3).astype(int)

    spokes = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
    normal = np.cross(spokes[:, 0], spokes[:, 1])
    twice_area = np.linalg.norm(normal, axis=1)
    keep = np.sort(_unique_rows(np.sort(faces, axis=1))[0])
    keep = keep[twice_area[keep] > THINNEST_M * np.linalg.norm(spokes[keep], axis=2).max(axis=1)]
    return Triangles(vertices, faces[keep], material[keep], units(normal[keep]), twice_area[keep] / 2)


def find_sides(mesh: Triangles) -> Sides:
    """Match the triangles' sides. One that ends in the middle of another (a T-junction) cuts that one in two."""
    start, end = mesh.faces.ravel(), np.roll(mesh.faces, -1, axis=1).ravel()
    start, end, origin = _cut_at_junctions(mesh.vertices, start, end)
    low, high = np.minimum(start, end), np.maximum(start, end)
    _, edge, sides_at_edge = np.unique(low * len(mesh.vertices) + high, return_inverse=True, return_counts=True)
    order = np.argsort(edge, kind="stable")
    low, high, face, forward = low[order], high[order], origin[order] // 3, (start < end)[order]
    step = mesh.vertices[high] - mesh.vertices[low]
    length = np.linalg.norm(step, axis=1)
    axis = step / length[:, None]
    inward = np.cross(mesh.normal[face], axis) * np.where(forward, 1, -1)[:, None]
    pairs = (np.cumsum(sides_at_edge) - sides_at_edge)[sides_at_edge == 2]
    return Sides(low, high, face, forward, edge[order], axis, length, inward, pairs)


def _cut_at_junctions(vertices: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut each loose side, which no other matches, at the vertices that lie on it.

    start, end: (side,), indices of vertices. Returns the pieces' starts and ends, and the side that each came from.
    """
    key = np.minimum(start, end) * len(vertices) + np.maximum(start, end)
    _, edge, sides_at_edge = np.unique(key, return_inverse=True, return_counts=True)
    whole, loose = np.arange(len(start)), np.flatnonzero(sides_at_edge[edge] == 1)
    if not len(loose):
        return start, end, whole

    # The vertices that may be on a side are the ends of other loose sides, within the ball that it spans.
    ends = np.union1d(start[loose], end[loose])
    base, step = vertices[start[loose]], vertices[end[loose]] - vertices[start[loose]]
    length = np.linalg.norm(step, axis=1)
    tree, middle, radius = KDTree(vertices[ends]), base + step / 2, np.maximum(length / 2 - FLAT_M, 0)
    crowd = tree.query_ball_point(middle, radius, return_length=True)
    by_crowd = np.argsort(crowd, kind="stable")
    radius[by_crowd[np.cumsum(crowd[by_crowd]) > MOST_JUNCTION_TESTS]] = 0
    near = tree.query_ball_point(middle, radius)
    side = np.repeat(np.arange(len(loose)), [len(found) for found in near])
    vertex = ends[np.concatenate(near).astype(int)]
    offset = vertices[vertex] - base[side]
    share = dots(offset, step[side]) / length[side] ** 2
    on_it = np.linalg.norm(offset - share[:, None] * step[side], axis=1) < FLAT_M

    # Line up each side's start, junctions and end, by their share of the way along it. Neighbours make a piece.
    origin = np.concatenate([whole, loose[side[on_it]], whole])
    order = np.lexsort((np.concatenate([np.zeros(len(whole)), share[on_it], np.ones(len(whole))]), origin))
    chain, origin = np.concatenate([start, vertex[on_it], end])[order], origin[order]
    piece = origin[:-1] == origin[1:]
    return chain[:-1][piece], chain[1:][piece], origin[:-1][piece]


def winding_signs(triangles: int, one: np.ndarray, other: np.ndarray, agree: np.ndarray) -> np.ndarray:
    """(triangle,): +1 or -1, such that flipping those of one sign makes all neighbours wind alike.

    one, other, agree: (pair,), two triangles that share a side, and whether they already wind alike. The sign is 0 on
    a surface with only one side, such as a Moebius strip.
    """
    # Node t is the front of triangle t, and node t + triangles its back. A two-sided surface falls into two skins.
    front, back = np.where(agree, other, other + triangles), np.where(agree, other + triangles, other)
    skin = linked_groups(2 * triangles, np.concatenate([one, one + triangles]), np.concatenate([front, back]))
    return np.sign(skin[:triangles] - skin[triangles:])


def find_solids(mesh: Triangles, sides: Sides) -> tuple[np.ndarray, np.ndarray]:
    """For each triangle: the connected piece that it is in, and the sign that turns its normal out (0 if open)."""
    count = len(mesh.faces)
    same_edge = sides.edge[:-1] == sides.edge[1:]
    solid = linked_groups(count, sides.face[:-1][same_edge], sides.face[1:][same_edge])

    one, other = sides.pairs, sides.pairs + 1
    sign = winding_signs(count, sides.face[one], sides.face[other], sides.forward[one] != sides.forward[other])

    # A solid is closed if exactly two triangles meet at each of its edges, and it has volume. Its signed volume, by the
    # divergence theorem, tells whether its normals now point out or in.
    closed = np.ones(solid.max() + 1, bool)
    unpaired = np.bincount(sides.edge)[sides.edge] != 2
    closed[solid[sides.face[unpaired]]] = False
    volume = np.bincount(solid, sign * mesh.area * dots(mesh.normal, mesh.vertices[mesh.faces[:, 0]])) / 3
    closed &= np.abs(volume) > FLAT_M * np.bincount(solid, mesh.area)
    centre = group_sum(solid, mesh.vertices[mesh.faces[:, 0]]) / np.bincount(solid)[:, None]
    return spatial_rank(centre)[solid], sign * (np.sign(volume) * closed)[solid]
