"""Which body shows at the centre of each pixel. Ids are written whole, so they never blend."""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast
from beamtwin.sim.camera.arithmetic import i64, vec
from beamtwin.sim.camera.buffers import RenderBuffers
from beamtwin.sim.camera.extents import Extent, describe_object, load_extent, store_extent
from beamtwin.sim.camera.meshes import BodyMeshes, body_triangles
from beamtwin.sim.camera.poses import viewpoint_to_body
from beamtwin.sim.camera.raster import FRONT_FACES, draw
from beamtwin.sim.camera.viewpoint import Viewpoint, Window, box_window


class Overlay(NamedTuple):
    """Bodies that are drawn together over what is there already, which is said to be beneath them.

    A pass's parked bodies are one overlay, with the site beneath. Each frame's moving bodies are another, with the site
    and the parked bodies beneath. Beneath means drawn earlier: it may still be nearer, and hide the overlay.
    """

    camera: Viewpoint
    poses: np.ndarray
    """`POSE` (body,), of every body that is there: those beneath may cast shadows on these."""
    tracks: np.ndarray
    """The overlay's bodies, from far to near."""
    order_of_id: np.ndarray
    """(body + 1,): for each instance id, its index in `tracks`; -1 for the site and for the bodies beneath."""
    inverse_depth_beneath: np.ndarray
    """float32 (height, width): of what is there already."""
    instances: np.ndarray
    """uint16 (height, width): 0 for the site, and track + 1 for a body."""
    unhidden: np.ndarray
    """`EXTENT` (body,): the pixels that each body would have if nothing hid it."""


@fast.inlined
def inverse_depth_at(overlay: Overlay, work: RenderBuffers, y: int, x: int) -> float:
    """The inverse depth of whatever a pixel shows: a body of the overlay, or what is beneath."""
    if overlay.order_of_id[overlay.instances[y, x]] >= 0:
        return work.overlay_inverse_depth[y, x]
    return overlay.inverse_depth_beneath[y, x]


@fast.entry
def draw_masks(meshes: BodyMeshes, overlay: Overlay, work: RenderBuffers) -> None:
    """Add the overlay's bodies to its `instances`, and fill in their `unhidden` extents.

    Each is drawn alone in its own window, where nothing hides it, and then laid on the image.
    """
    height, width = overlay.instances.shape
    for track in overlay.tracks:
        body = meshes.bodies[track]
        view = viewpoint_to_body(overlay.poses[track], overlay.camera)
        window = box_window(view, vec(body.low), vec(body.high), width, height)
        if window.width > 0 and body.face_count > 0:
            draw(
                body_triangles(meshes.triangles, body), view, window, i64(1), FRONT_FACES, work.projected, work.z_buffer
            )
            store_extent(overlay.unhidden[track], _lay_on_image(track, window, overlay, work))


@fast.inlined
def _lay_on_image(track: int, window: Window, overlay: Overlay, work: RenderBuffers) -> Extent:
    """Give a body the pixels at which its z-buffer is the nearest so far. Returns all that it covers, hidden or not."""
    height, width = overlay.instances.shape
    pixels, left, top, right, bottom = 0, width, height, 0, 0  # inside out, so that the first pixel sets every side
    for line in range(window.height):
        inverse_depths = work.z_buffer.inverse_depth[line * window.width : (line + 1) * window.width]
        first, end = 0, window.width
        while first < end and inverse_depths[first] == 0.0:
            first += 1
        while first < end and inverse_depths[end - 1] == 0.0:
            end -= 1
        if first == end:
            continue
        y = window.top + line
        left, right = min(left, window.left + first), max(right, window.left + end)
        top, bottom = min(top, y), y + 1
        for column in range(first, end):
            inverse_depth, x = inverse_depths[column], window.left + column
            pixels += inverse_depth > 0.0
            if inverse_depth > inverse_depth_at(overlay, work, y, x):
                work.overlay_inverse_depth[y, x] = inverse_depth
                overlay.instances[y, x] = track + 1
    return Extent(pixels, left, top, right, bottom)


@fast.entry
def measure_objects(instances: np.ndarray, unhidden: np.ndarray, objects: np.ndarray) -> None:
    """Fill in the `OBJECT` record of each body that has a pixel in `instances`."""
    height, width = instances.shape
    for track in range(len(unhidden)):
        whole = load_extent(unhidden[track])
        if whole.pixels > 0:
            visible = _extent_of_id(instances, track + 1, whole)
            if visible.pixels > 0:
                describe_object(objects[track], visible, whole, width, height)


@fast.inlined
def _extent_of_id(instances: np.ndarray, instance: int, within: Extent) -> Extent:
    """The pixels of a rectangle that have this instance id. The sides start inside out, and grow row by row."""
    pixels, left, top, right, bottom = 0, within.right, within.bottom, within.left, within.top
    for y in range(within.top, within.bottom):
        ids = instances[y, within.left : within.right]
        count = 0
        for column in range(len(ids)):
            count += ids[column] == instance
        if count == 0:
            continue
        # Search inwards from each end, but no further than the rows above have reached.
        first, end = 0, len(ids)
        while within.left + first < left and ids[first] != instance:
            first += 1
        while within.left + end > right and ids[end - 1] != instance:
            end -= 1
        pixels += count
        left, right = within.left + first, within.left + end
        top, bottom = min(top, y), y + 1
    return Extent(pixels, left, top, right, bottom)
