"""The working memory of one thread. Kernels create no arrays, so all that they write on the way is made here."""

from typing import NamedTuple

import numpy as np

from beamtwin.sim.camera.meshes import BodyMeshes
from beamtwin.sim.camera.raster import IMAGE_POINT, ZBuffer, empty_z_buffer

FACE_COLOUR = np.dtype(
    [
        ("at_origin", "f4", 3),  # RGB levels at the window's first sample, were the face to reach so far
        ("per_column", "f4", 3),  # their change from one sample to the next
        ("per_row", "f4", 3),
    ],
    align=True,
)
"""The colour of a face, which is linear across the image."""


class RenderBuffers(NamedTuple):
    """Bodies are drawn one at a time, and the fields down to `shadow_casters` are those of the body in hand."""

    projected: np.ndarray
    """`IMAGE_POINT` (vertex,)."""
    z_buffer: ZBuffer
    """Of the body's window."""
    has_samples: np.ndarray
    """int8 (face + 1,), laid out as `face_colours`."""
    shown_faces: np.ndarray
    """uint32 (face,): a list of those that have."""
    is_needed: np.ndarray
    """int8 (vertex,): whether it is a corner of one of those."""
    needed_vertices: np.ndarray
    """uint32 (vertex,): a list of those that are."""
    vertex_colours: np.ndarray
    """float32 (vertex, 3): RGB levels."""
    face_colours: np.ndarray
    """`FACE_COLOUR` (face + 1,). Face n is at n + 1, so that a sample with no face (-1) needs no test."""
    shadow_casters: np.ndarray
    """int64 (body,): a list of the bodies that may cast a shadow on it."""
    overlay_inverse_depth: np.ndarray
    """float32 (height, width). It is set only where a body of the overlay in hand shows."""
    row_amounts: np.ndarray
    """float32 (width,): how much shadow, or lamplight, falls on each pixel of one row."""
    row_kept_shares: np.ndarray
    """float32 (width,): the share of its light that each pixel of one row keeps in a contact shadow."""


def make_render_buffers(meshes: BodyMeshes, width: int, height: int) -> RenderBuffers:
    vertices = meshes.bodies["vertex_count"].max(initial=0)
    faces = meshes.bodies["face_count"].max(initial=0)
    return RenderBuffers(
        projected=np.empty(vertices, IMAGE_POINT),
        z_buffer=empty_z_buffer(4 * width * height),
        has_samples=np.empty(faces + 1, np.int8),
        shown_faces=np.empty(faces, np.uint32),
        is_needed=np.empty(vertices, np.int8),
        needed_vertices=np.empty(vertices, np.uint32),
        vertex_colours=np.zeros((vertices, 3), np.float32),
        face_colours=np.zeros(faces + 1, FACE_COLOUR),
        shadow_casters=np.empty(len(meshes.bodies), np.int64),
        overlay_inverse_depth=np.empty((height, width), np.float32),
        row_amounts=np.empty(width, np.float32),
        row_kept_shares=np.empty(width, np.float32),
    )
