"""The pixels that a body covers, found from its outline without drawing its thousands of triangles.

Go down a column of the image, and count the triangles that lie over each pixel. At most edges one triangle ends and its
neighbour begins, so the count stays the same. It changes only at an edge whose two triangles lie on the same side of it
in the image, as at a fold, or that has only one. Those few edges are the outline.

`trace_outline` finds them and projects them to line segments. `mark_outline` writes each segment's change of the count
in the columns that it crosses. A running sum down the columns then gives the count, and the body covers the pixels
where it is not 0. This holds for a mesh of any winding, open or closed.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast, precise
from beamtwin.scenes.world import VisualMesh
from beamtwin.sim.camera.arithmetic import Record, Vec, as_vec, f32, i64, list_nonzero, row, single
from beamtwin.sim.camera.raster import IMAGE_POINT, face_normals, image_point, project_vertices, triangles_of
from beamtwin.sim.camera.viewpoint import ImagePoint, Viewpoint, Window, near_plane_crossing

SEGMENT = np.dtype(
    [
        ("column", "i4"),  # of the image: the first whose centre it crosses
        ("end_column", "i4"),  # just past the last
        ("y", "f8"),  # where it crosses the first, in pixels
        ("slope", "f8"),  # the change of y from one column to the next
        ("change", "f4"),  # how many more triangles lie just below it than just above
    ],
    align=True,
)
"""An edge of the outline, in the image."""


class Edges(NamedTuple):
    """The edges of a mesh that can be on its outline, in metres along the body's axes."""

    vertices: np.ndarray
    """float32 (vertex, 3)."""
    start: np.ndarray
    """uint32 (edge,): the vertex at each end."""
    end: np.ndarray
    planes: np.ndarray
    """float32 (2 triangles, 4, edge): the planes ax + by + cz + d = 0 of the triangles that meet at each edge.

    A camera at (x, y, z) sees the triangle left of the edge, going from `start` to `end`, if that sum is positive. All
    four are 0 where there is no second triangle."""


@dataclass(frozen=True, eq=False)
class OutlineMesh:
    edges: Edges
    low: Vec
    """The corners of its bounding box."""
    high: Vec


class OutlineBuffers(NamedTuple):
    """Working memory, for the body in hand."""

    projected: np.ndarray
    """`IMAGE_POINT` (vertex,)."""
    imbalance: np.ndarray
    """int8 (edge,): how many more of its triangles lie to the left of each edge than to its right."""
    outline: np.ndarray
    """uint32 (edge,): a list of the edges for which that is not 0."""
    segments: np.ndarray
    """`SEGMENT` (2 * edge,): those edges in the image. One that the near plane cuts gives two."""


def make_outline_buffers(vertices: int, edges: int) -> OutlineBuffers:
    return OutlineBuffers(
        projected=np.empty(vertices, IMAGE_POINT),
        imbalance=np.empty(edges, np.int8),
        outline=np.empty(edges, np.uint32),
        segments=np.empty(2 * edges, SEGMENT),
    )


@lru_cache(maxsize=1024)
def outline_mesh(mesh: VisualMesh) -> OutlineMesh:
    """A mesh's edges. The inner cache goes by the geometry's bytes, so meshes that differ only in colour share them."""
    vertices, faces = triangles_of(mesh, np.zeros(3))
    return _outline_mesh(vertices.tobytes(), faces.tobytes())


@lru_cache(maxsize=256)
def _outline_mesh(vertex_bytes: bytes, face_bytes: bytes) -> OutlineMesh:
    # Merge the vertices that coincide, so that parts of different colours share their edges.
    distinct, merged = np.unique(np.frombuffer(vertex_bytes, "V12"), return_inverse=True)  # 12 bytes a vertex
    vertices = distinct.view(np.float32).reshape(-1, 3)
    faces = merged[np.frombuffer(face_bytes, np.int32).reshape(-1, 3)]

    # Planes are rounded, so that the triangles of a flat panel get the very same one.
    normals = face_normals(vertices.astype(float), faces)
    offsets = -np.einsum("fx,fx->f", normals, vertices[faces[:, 0]])
    face_planes = np.column_stack([normals, offsets]).round(4).astype(np.float32)

    # Every face has three sides. Each is taken from its lower vertex to its higher, which flips the plane's sign
    # if the face runs the other way. Sorting then puts the sides that coincide next to each other.
    tails, heads = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    start, end = np.minimum(tails, heads), np.maximum(tails, heads)
    side_planes = np.repeat(face_planes, 3, axis=0) * np.where(tails < heads, np.float32(1), np.float32(-1))[:, None]
    keys = start * len(vertices) + end
    order = np.argsort(keys)
    keys = keys[order]

    # Sides that coincide pair off into edges. One that is left over has a plane of zeros for its partner.
    place_in_run = np.arange(len(keys)) - np.searchsorted(keys, keys)  # 0, 1, 2, ... among equal keys
    leading = np.flatnonzero(place_in_run % 2 == 0)
    paired = np.append(keys[1:] == keys[:-1], False)[leading]
    first = order[leading]
    planes = np.zeros((2, len(first), 4), np.float32)
    planes[0] = side_planes[first]
    planes[1, paired] = side_planes[order[leading[paired] + 1]]

    # An edge inside a flat panel has a triangle on each side, from wherever it is seen, so it is dropped.
    bends = (planes[0] != -planes[1]).any(axis=1)
    kept = first[bends]
    planes = np.ascontiguousarray(planes[:, bends].swapaxes(1, 2))
    edges = Edges(vertices, start[kept].astype(np.uint32), end[kept].astype(np.uint32), planes)
    return OutlineMesh(edges, as_vec(vertices.min(axis=0)), as_vec(vertices.max(axis=0)))


@fast.inner
def trace_outline(edges: Edges, body: Record, view: Viewpoint, within: Window, buffers: OutlineBuffers) -> int:
    """List in `buffers.segments` a body's outline in the columns of the window `within`, and return their number.

    body: says which of the `edges` are its own. `view` is in its axes.
    """
    vertices = edges.vertices[body.first_vertex : body.first_vertex + body.vertex_count]
    project_vertices(vertices, view, buffers.projected)
    first_edge, edge_count, camera = body.first_edge, body.edge_count, single(view.origin)
    for edge in range(edge_count):
        at = first_edge + edge
        buffers.imbalance[edge] = _side(edges.planes, i64(0), at, camera) + _side(edges.planes, i64(1), at, camera)
    found = list_nonzero(buffers.imbalance[:edge_count], buffers.outline)

    segments, count = buffers.segments, i64(0)
    first_cut, is_cut = ImagePoint(0.0, 0.0, 0.0), False
    for index in range(found):
        edge = buffers.outline[index]
        i, j = i64(edges.start[first_edge + edge]), i64(edges.end[first_edge + edge])
        start, end = image_point(buffers.projected, i), image_point(buffers.projected, j)
        imbalance = f32(buffers.imbalance[edge])
        if start.inverse_depth < 0.0 and end.inverse_depth < 0.0:
            continue
        if start.inverse_depth < 0.0 or end.inverse_depth < 0.0:
            # The near plane cuts the outline open. It is closed again by joining every cut to the first one.
            cut = near_plane_crossing(view, row(vertices, i), row(vertices, j))
            if not is_cut:
                first_cut, is_cut = cut, True
            if start.inverse_depth < 0.0:
                start, end, imbalance = end, start, -imbalance
            count = _add_segment(cut, first_cut, imbalance, within, segments, count)
            end = cut
        count = _add_segment(start, end, imbalance, within, segments, count)
    return count


@precise.inlined
def _side(planes: np.ndarray, triangle: int, edge: int, camera: Vec) -> int:
    """1 if the camera sees a triangle to the left of its edge, -1 if to the right, and 0 if there is none.

    It is `precise`, since a triangle that is seen edge-on must get the same answer at each of its three edges.
    """
    x, y, z = camera
    along_normal = planes[triangle, 0, edge] * x + planes[triangle, 1, edge] * y + planes[triangle, 2, edge] * z
    offset = planes[triangle, 3, edge]
    return np.int8(along_normal > -offset) - np.int8(along_normal < -offset)  # type: ignore[return-value]


@fast.inlined
def _add_segment(
    start: ImagePoint, end: ImagePoint, imbalance: float, within: Window, segments: np.ndarray, count: int
) -> int:
    """Append to a list of `count` segments, and return its new length: the same if no column's centre is crossed."""
    column = within.left + _pixels_before(min(start.x, end.x), within.left, within.width)
    end_column = within.left + _pixels_before(max(start.x, end.x), within.left, within.width)
    slope = (end.y - start.y) / (end.x - start.x)
    segment = segments[count]
    segment.column, segment.end_column = column, end_column
    segment.y, segment.slope = start.y + (column + 0.5 - start.x) * slope, slope
    # The left-hand side of an edge that runs leftwards is below it. That of one that runs rightwards is above.
    segment.change = imbalance * f32(math.copysign(1.0, start.x - end.x))
    return count + (column < end_column)


@fast.inlined
def outline_window(segments: np.ndarray, within: Window) -> Window:
    """The part of a window whose pixels' centres lie in the rectangle around an outline."""
    if len(segments) == 0:
        return Window(within.left, within.top, i64(0), i64(0))
    left, right, min_y, max_y = within.left + within.width, within.left, 1e9, -1e9
    for index in range(len(segments)):
        segment = segments[index]
        last_y = segment.y + (segment.end_column - 1 - segment.column) * segment.slope
        left, right = min(left, segment.column), max(right, segment.end_column)
        min_y, max_y = min(min_y, segment.y, last_y), max(max_y, segment.y, last_y)
    top = within.top + _pixels_before(min_y, within.top, within.height)
    bottom = within.top + _pixels_before(max_y, within.top, within.height)
    return Window(left, top, right - left, bottom - top)


@fast.inner
def mark_outline(segments: np.ndarray, window: Window, changes: np.ndarray) -> None:
    """For each pixel of a window, find how many more of a body's triangles lie over it than over the pixel above.

    segments: the body's outline. They are used up.
    changes: float32, for the result: the window's rows end to end, and one more row for all that lies below it.
    """
    for pixel in range(window.width * (window.height + 1)):
        changes[pixel] = 0.0
    # In each round, every segment marks the pixel below it in its first column, and gives up that column. Most cross
    # only a few, so a loop along each segment would spend its time on mispredicted branches.
    count = len(segments)
    while count > 0:
        unfinished = 0
        for index in range(count):
            segment, rest = segments[index], segments[unfinished]
            column, end_column = segment.column, segment.end_column
            y, slope, change = segment.y, segment.slope, segment.change
            line = _pixels_before(y, window.top, window.height)
            changes[line * window.width + column - window.left] += change
            rest.column, rest.end_column = column + 1, end_column
            rest.y, rest.slope, rest.change = y + slope, slope, change
            unfinished += column + 1 < end_column
        count = unfinished


@fast.inlined
def _pixels_before(place_px: float, start: int, size: int) -> int:
    """How many of the `size` pixels from `start`, along a row or a column, have their centres before a place."""
    return math.ceil(min(max(place_px - 0.5 - start, 0.0), size))
