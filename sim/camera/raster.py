"""The rasteriser: a z-buffer of triangles. It draws the site, the bodies and the lights' shadow maps alike.

For each sample it records the nearest face and its inverse depth. A pixel has one sample for masks, and 2 by 2 for
colours, which smooths their edges.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast, trailing_zeros
from beamtwin.scenes.world import VisualMesh
from beamtwin.sim.camera.arithmetic import i64, row
from beamtwin.sim.camera.spans import SIMD_WIDTH, keep_nearer
from beamtwin.sim.camera.viewpoint import ImagePoint, Viewpoint, Window, near_plane_crossing, project

ROWS_AT_ONCE = 32
"""Work on a whole image is shared out, among threads or in time, in bands of this many rows."""

FRONT_FACES, ALL_FACES = np.True_, np.False_
"""For `draw`'s `cull_back_faces`. They are NumPy's, since Numba would compile it again for each of Python's."""

IMAGE_POINT = np.dtype([(name, "f8") for name in ImagePoint._fields], align=True)


class KernelMesh(NamedTuple):
    """A mesh, in the types that the kernels take."""

    vertices: np.ndarray
    """float32 (vertex, 3), metres."""
    faces: np.ndarray
    """int32 (face, 3)."""


class ZBuffer(NamedTuple):
    """What each sample shows. Both arrays are flat while they are drawn into: a window's rows, end to end."""

    inverse_depth: np.ndarray
    """float32, 1 / metres; 0 where there is nothing."""
    face: np.ndarray
    """int32; -1 where there is nothing."""


def triangles_of(mesh: VisualMesh, origin_m: np.ndarray) -> KernelMesh:
    """With the vertices measured from `origin_m`."""
    vertices = np.ascontiguousarray(mesh.vertices - origin_m, np.float32)
    return KernelMesh(vertices, np.ascontiguousarray(mesh.faces, np.int32))


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(face, 3): unit normals, on the side from which a face is anticlockwise."""
    first, second, third = (vertices.take(corner, axis=0) for corner in faces.T)
    normals = np.cross(second - first, third - first)
    return normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20)


def empty_z_buffer(samples: int) -> ZBuffer:
    """A flat z-buffer, not yet cleared, that `draw` can put this many samples in."""
    return ZBuffer(np.empty(samples + SIMD_WIDTH, np.float32), np.empty(samples + SIMD_WIDTH, np.int32))


def rasterise(mesh: KernelMesh, view: Viewpoint, width: int, height: int) -> ZBuffer:
    """A whole image of a mesh of any winding. Both arrays are (height, width)."""
    flat, projected = empty_z_buffer(width * height), np.empty(len(mesh.vertices), IMAGE_POINT)
    draw(mesh, view, Window(0, 0, width, height), 1, ALL_FACES, projected, flat)
    return ZBuffer._make(array[:-SIMD_WIDTH].reshape(height, width) for array in flat)


@fast.entry
def draw(
    mesh: KernelMesh,
    view: Viewpoint,
    window: Window,
    samples_per_side: int,
    cull_back_faces: np.bool_,
    projected: np.ndarray,
    z_buffer: ZBuffer,
) -> None:
    """Clear the z-buffer, and draw the part of a mesh that lies in a window.

    samples_per_side: 1 for a sample at each pixel's centre, or 2 for 2 by 2.
    cull_back_faces: leave out the faces that are clockwise as the camera sees them: the far side of a closed body.
    projected: `IMAGE_POINT` (vertex,). It is left holding the vertices' projections.
    """
    project_vertices(mesh.vertices, view, projected)
    for sample in range(window.width * window.height * samples_per_side * samples_per_side):
        z_buffer.inverse_depth[sample] = 0.0
        z_buffer.face[sample] = -1
    # Most of a body's faces get no sample. They are sorted out 64 at a time, with no branch to mispredict.
    for first in range(0, len(mesh.faces), 64):
        to_draw = np.uint64(0)
        for bit in range(min(64, len(mesh.faces) - first)):
            i, j, k = corners(mesh.faces, first + bit)
            a, b, c = image_point(projected, i), image_point(projected, j), image_point(projected, k)
            to_draw |= np.uint64(_may_show(a, b, c, samples_per_side, cull_back_faces)) << np.uint64(bit)
        while to_draw:
            face = first + i64(trailing_zeros(to_draw))  # type: ignore[call-arg]
            to_draw &= to_draw - np.uint64(1)
            i, j, k = corners(mesh.faces, face)
            a, b, c = image_point(projected, i), image_point(projected, j), image_point(projected, k)
            d, triangles, is_cut = c, 1, min(a.inverse_depth, b.inverse_depth, c.inverse_depth) < 0.0
            if is_cut:
                a, b, c, d, triangles = _cut_at_near_plane(mesh.vertices, view, projected, i, j, k)
            # Cutting off one corner leaves a quadrilateral, which is drawn as a, b, c and then a, c, d. The loop keeps
            # `_fill_triangle` to one compiled copy.
            for _ in range(triangles):
                if not is_cut or _may_show(a, b, c, samples_per_side, cull_back_faces):
                    _fill_triangle(a, b, c, face, window, samples_per_side, z_buffer)
                b, c = c, d


@fast.inlined
def _may_show(a: ImagePoint, b: ImagePoint, c: ImagePoint, samples_per_side: int, cull_back_faces: np.bool_) -> bool:
    """False if a triangle is behind the near plane, is culled, or lies between two rows or columns of samples."""
    anticlockwise = (b.x - a.x) * (c.y - a.y) < (c.x - a.x) * (b.y - a.y)
    has_samples = _has_sample(a.x, b.x, c.x, samples_per_side) & _has_sample(a.y, b.y, c.y, samples_per_side)
    is_cut = min(a.inverse_depth, b.inverse_depth, c.inverse_depth) < 0.0
    is_in_front = max(a.inverse_depth, b.inverse_depth, c.inverse_depth) >= 0.0
    return is_in_front & (is_cut | (has_samples & (anticlockwise | (not cull_back_faces))))


@fast.inlined
def _has_sample(a: float, b: float, c: float, samples_per_side: int) -> bool:
    """Whether a row, or a column, of samples lies between the least and the greatest of three places in pixels."""
    return np.ceil(min(a, b, c) * samples_per_side - 0.5) < max(a, b, c) * samples_per_side - 0.5


@fast.inner
def project_vertices(vertices: np.ndarray, view: Viewpoint, projected: np.ndarray) -> None:
    """Fill in the first `IMAGE_POINT` records of `projected`."""
    values = vertices.flat  # Flat, the compiler knows that vertices are 3 values apart, and takes several at once.
    for vertex in range(len(vertices)):
        point = np.float64(values[3 * vertex]), np.float64(values[3 * vertex + 1]), np.float64(values[3 * vertex + 2])
        target = projected[vertex]
        target.x, target.y, target.inverse_depth = project(view, point)


@fast.inlined
def corners(faces: np.ndarray, face: int) -> tuple[int, int, int]:
    """The numbers of a face's three vertices."""
    return i64(faces[face, 0]), i64(faces[face, 1]), i64(faces[face, 2])


@fast.inlined
def image_point(projected: np.ndarray, vertex: int) -> ImagePoint:
    point = projected[vertex]
    return ImagePoint(point.x, point.y, point.inverse_depth)


@fast.inlined
def _cut_at_near_plane(
    vertices: np.ndarray, view: Viewpoint, projected: np.ndarray, i: int, j: int, k: int
) -> tuple[ImagePoint, ImagePoint, ImagePoint, ImagePoint, int]:
    """What is left of a face in front of the near plane: four corners, and whether they make 1 triangle or 2."""
    while projected[i].inverse_depth < 0.0 or projected[k].inverse_depth > 0.0:  # until i is in front and k behind
        i, j, k = j, k, i
    first, last = image_point(projected, i), near_plane_crossing(view, row(vertices, i), row(vertices, k))
    if projected[j].inverse_depth > 0.0:
        return first, image_point(projected, j), near_plane_crossing(view, row(vertices, j), row(vertices, k)), last, 2
    return first, near_plane_crossing(view, row(vertices, i), row(vertices, j)), last, last, 1


@fast.inlined
def _fill_triangle(
    a: ImagePoint, b: ImagePoint, c: ImagePoint, face: int, window: Window, samples_per_side: int, z_buffer: ZBuffer
) -> None:
    """Draw one triangle, row by row. A sample on an edge belongs to the triangle right of it, so there are no gaps."""
    # Sort the corners from the top down.
    if a.y > b.y:
        a, b = b, a
    if b.y > c.y:
        b, c = c, b
    if a.y > b.y:
        a, b = b, a

    # From here on, x and y count the window's samples, which lie at whole numbers.
    width, height = window.width * samples_per_side, window.height * samples_per_side
    ay = (a.y - window.top) * samples_per_side - 0.5
    by = (b.y - window.top) * samples_per_side - 0.5
    cy = (c.y - window.top) * samples_per_side - 0.5
    top, bottom = math.ceil(max(ay, 0.0)), math.ceil(min(cy, height))
    if top >= bottom:
        return
    ax = (a.x - window.left) * samples_per_side - 0.5
    bx = (b.x - window.left) * samples_per_side - 0.5
    cx = (c.x - window.left) * samples_per_side - 0.5
    twice_area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
    if twice_area == 0.0 or max(ax, bx, cx) <= 0.0 or min(ax, bx, cx) >= width:
        return

    # The gradient of the inverse depth, and each edge's change of x from row to row.
    rise_to_b, rise_to_c = b.inverse_depth - a.inverse_depth, c.inverse_depth - a.inverse_depth
    per_column = (rise_to_b * (cy - ay) - rise_to_c * (by - ay)) / twice_area
    per_row = (rise_to_c * (bx - ax) - rise_to_b * (cx - ax)) / twice_area
    slope_ac = (cx - ax) / (cy - ay)
    slope_ab = (bx - ax) / max(by - ay, 1e-12)
    slope_bc = (cx - bx) / max(cy - by, 1e-12)

    inverse_depth, face_ids = z_buffer
    for y in range(top, bottom):
        # A row runs between the edge from a to c, and whichever of the two shorter edges is beside it.
        long_side = ax + (y - ay) * slope_ac
        short_side = ax + (y - ay) * slope_ab if y < by else bx + (y - by) * slope_bc
        x = math.ceil(min(max(min(long_side, short_side), 0.0), width))
        end = math.ceil(min(max(long_side, short_side, 0.0), width))
        at_row_start = a.inverse_depth + (y - ay) * per_row - ax * per_column
        # Most spans fit one step, which is quicker to take than to ask whether the span is empty.
        keep_nearer(inverse_depth, face_ids, y * width + x, end - x, at_row_start + x * per_column, per_column, face)
        while end - x > SIMD_WIDTH:
            x += SIMD_WIDTH
            keep_nearer(
                inverse_depth, face_ids, y * width + x, end - x, at_row_start + x * per_column, per_column, face
            )
