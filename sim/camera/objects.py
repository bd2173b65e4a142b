"""Every body's box in every frame of a pass, without rendering a picture.

A body's silhouette has the pixels that its rendered mask would have. Only its depth is approximate: at each pixel it is
that of the body's bounding box, which hides and is hidden as the body is, unless something reaches into the box. A
pixel is visible if neither the site nor another body's silhouette is nearer there.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast
from beamtwin.common.packing import Packing
from beamtwin.common.threads import chunks, thread_map
from beamtwin.scenes.world import Pass
from beamtwin.sim.camera.arithmetic import Record, Vec, dot, f32, i64, single, vec
from beamtwin.sim.camera.extents import EXTENT, Extent, describe_object, load_extent, store_extent, unseen_objects
from beamtwin.sim.camera.poses import pass_poses, viewpoint_to_body
from beamtwin.sim.camera.silhouettes import (
    Edges,
    OutlineBuffers,
    OutlineMesh,
    make_outline_buffers,
    mark_outline,
    outline_mesh,
    outline_window,
    trace_outline,
)
from beamtwin.sim.camera.site_raster import SiteRaster
from beamtwin.sim.camera.viewpoint import NEAR_M, PixelRays, Viewpoint, Window, box_window
from beamtwin.sim.data.schema import OBJECT

_FRAMES_AT_ONCE = 64
"""A thread's share. It holds memory only for the bodies that are present in those frames."""
_HIDDEN = f32(1e-9)
"""In a silhouette, the inverse depth of a pixel that the body covers and the site hides.

It is above 0, so the pixel counts towards `full_box`, and too far away to hide any other body.
"""

_SILHOUETTE = np.dtype(
    [
        ("first_vertex", "i8"),  # its part of the packed `Edges`
        ("vertex_count", "i8"),
        ("first_edge", "i8"),
        ("edge_count", "i8"),
        ("low", "f8", 3),  # the corners of the body's bounding box, in its own axes
        ("high", "f8", 3),
        ("first_pixel", "i8"),  # of its part of `_Buffers.silhouettes`
        ("max_pixels", "i8"),
        ("left", "i8"),  # its window in the frame in hand
        ("top", "i8"),
        ("width", "i8"),
        ("height", "i8"),
    ],
    align=True,
)
"""One body, and where its silhouette is."""


class PassObjects(NamedTuple):
    """The objects of all the frames of a pass, end to end, by frame and then by track."""

    frame: np.ndarray
    """int64 (object,): the frame that each record belongs to."""
    objects: np.ndarray
    """`OBJECT` (object,): a record for each body that has a visible pixel in a frame."""


_NO_OBJECTS = PassObjects(np.empty(0, np.int64), np.empty(0, OBJECT))


class _Buffers(NamedTuple):
    silhouettes: np.ndarray
    """float32: each body's window, row after row. A pixel holds the inverse depth, `_HIDDEN`, or 0 beside the body."""
    unhidden: np.ndarray
    """`EXTENT` (body,): the pixels that each silhouette covers."""
    visible: np.ndarray
    """float32: a copy of one silhouette, from which nearer bodies are erased."""
    triangle_counts: np.ndarray
    """float32 (width,): how many triangles lie over each pixel of one row."""
    outline: OutlineBuffers


def find_objects(site: SiteRaster, a_pass: Pass) -> PassObjects:
    """Each thread takes some frames, and calls `_find_objects` for the bodies that are present in them."""
    poses, identities, rays = pass_poses(a_pass, site.camera.position_m), unseen_objects(a_pass), site.rays

    def find(frames: slice) -> PassObjects:
        tracks = np.flatnonzero(a_pass.present[frames].any(axis=0))
        if len(tracks) == 0:
            return _NO_OBJECTS
        some_poses = np.ascontiguousarray(poses[frames].take(tracks, axis=1))
        (shapes, edges), shape = _outlines.holding([outline_mesh(a_pass.bodies[track].visual) for track in tracks])
        bodies = shapes.take(shape)
        _size_silhouettes(site.view, some_poses, *site.camera.size_px, bodies)
        buffers = _make_buffers(bodies, site.camera.size_px[0])
        objects = identities.take(np.tile(tracks, (len(some_poses), 1)))  # (frame, body)
        _find_objects(site.view, rays, site.inverse_depth, some_poses, bodies, edges, buffers, objects)
        seen = np.flatnonzero(objects["visible_share"])
        return PassObjects(frames.start + seen // len(tracks), objects.take(seen))

    parts = [_NO_OBJECTS, *thread_map(find, chunks(len(a_pass), _FRAMES_AT_ONCE))]
    return PassObjects(np.concatenate([part.frame for part in parts]), np.concatenate([part.objects for part in parts]))


def _pack_edges(meshes: list[OutlineMesh]) -> tuple[np.ndarray, Edges]:
    """A `_SILHOUETTE` record for each of these meshes, and their edges end to end."""
    shapes = np.zeros(len(meshes), _SILHOUETTE)
    shapes["low"] = [mesh.low for mesh in meshes]
    shapes["high"] = [mesh.high for mesh in meshes]
    shapes["vertex_count"] = [len(mesh.edges.vertices) for mesh in meshes]
    shapes["first_vertex"] = np.cumsum(shapes["vertex_count"]) - shapes["vertex_count"]
    shapes["edge_count"] = [len(mesh.edges.start) for mesh in meshes]
    shapes["first_edge"] = np.cumsum(shapes["edge_count"]) - shapes["edge_count"]
    edges = Edges(
        np.concatenate([mesh.edges.vertices for mesh in meshes]),
        np.concatenate([mesh.edges.start for mesh in meshes]),
        np.concatenate([mesh.edges.end for mesh in meshes]),
        np.concatenate([mesh.edges.planes for mesh in meshes], axis=-1),
    )
    return shapes, edges


_outlines = Packing(_pack_edges)


def _make_buffers(bodies: np.ndarray, width: int) -> _Buffers:
    return _Buffers(
        silhouettes=np.empty(bodies["max_pixels"].sum(), np.float32),
        unhidden=np.zeros(len(bodies), EXTENT),
        visible=np.empty(bodies["max_pixels"].max(), np.float32),
        triangle_counts=np.empty(width, np.float32),
        outline=make_outline_buffers(bodies["vertex_count"].max(), bodies["edge_count"].max()),
    )


@fast.entry
def _size_silhouettes(camera: Viewpoint, poses: np.ndarray, width: int, height: int, bodies: np.ndarray) -> None:
    """Allot each body the pixels of its largest window in any frame, and a margin for `mark_outline`'s extra row."""
    allotted = 0
    for track in range(len(bodies)):
        body = bodies[track]
        for frame in range(len(poses)):
            if poses[frame, track].present:
                view = viewpoint_to_body(poses[frame, track], camera)
                window = box_window(view, vec(body.low), vec(body.high), width, height)
                body.max_pixels = max(body.max_pixels, (window.width + 1) * (window.height + 2))
        body.first_pixel = allotted
        allotted += body.max_pixels


@fast.entry
def _find_objects(
    camera: Viewpoint,
    rays: PixelRays,
    site_inverse_depth: np.ndarray,
    poses: np.ndarray,
    bodies: np.ndarray,
    edges: Edges,
    buffers: _Buffers,
    objects: np.ndarray,
) -> None:
    """Fill in the `OBJECT` records (frame, body) of the bodies that are seen. `poses` has the same shape."""
    height, width = site_inverse_depth.shape
    for frame in range(len(poses)):
        for track in range(len(bodies)):
            pose, body = poses[frame, track], bodies[track]
            if frame > 0 and _same_pose(pose, poses[frame - 1, track]):
                continue  # It keeps its silhouette.
            view = viewpoint_to_body(pose, camera)
            window = box_window(view, vec(body.low), vec(body.high), width, height)
            if not pose.present or window.width == 0:
                body.width, body.height, buffers.unhidden[track].pixels = 0, 0, 0
                continue
            segment_count = trace_outline(edges, body, view, window, buffers.outline)
            segments = buffers.outline.segments[:segment_count]
            window = outline_window(segments, window)
            body.left, body.top, body.width, body.height = window
            silhouette = buffers.silhouettes[body.first_pixel : body.first_pixel + body.max_pixels]
            mark_outline(segments, window, silhouette)
            _fill_silhouette(body, view, rays, site_inverse_depth, buffers.triangle_counts, silhouette)
            store_extent(buffers.unhidden[track], _extent_above(f32(0), silhouette, window))

        for track in range(len(bodies)):
            unhidden = load_extent(buffers.unhidden[track])
            if unhidden.pixels > 0:
                visible = _visible_extent(track, bodies, buffers.silhouettes, buffers.visible)
                if visible.pixels > 0:
                    describe_object(objects[frame, track], visible, unhidden, width, height)


@fast.inlined
def _same_pose(a: Record, b: Record) -> bool:
    same_yaw = a.cos_yaw == b.cos_yaw and a.sin_yaw == b.sin_yaw
    return same_yaw and a.present == b.present and vec(a.position_m) == vec(b.position_m)


@fast.inlined
def _fill_silhouette(
    body: Record,
    view: Viewpoint,
    rays: PixelRays,
    site_inverse_depth: np.ndarray,
    triangle_counts: np.ndarray,
    silhouette: np.ndarray,
) -> None:
    """Sum the changes that `mark_outline` left in `silhouette` down each column, and overwrite them with its pixels.

    A pixel gets the inverse depth at which its ray enters the bounding box, `_HIDDEN`, or 0 if no triangle covers it.
    """
    front_or_back = _box_face(body, view, i64(0))
    left_or_right = _box_face(body, view, i64(1))
    top_or_bottom = _box_face(body, view, i64(2))
    left, top, width = body.left, body.top, body.width
    is_straight = view.k1 == 0 and view.k2 == 0  # then one row and one column of the rays do, and stay in the cache
    for column in range(width):
        triangle_counts[column] = 0.0
    for line in range(body.height):
        y = top + line
        for column in range(width):
            x, pixel = left + column, line * width + column
            ray = (rays.x[0, x], rays.y[y, 0], f32(1)) if is_straight else (rays.x[y, x], rays.y[y, x], f32(1))
            # A ray enters a box through the furthest of the three faces that look towards the camera.
            inverse_depth = min(dot(front_or_back, ray), dot(left_or_right, ray), dot(top_or_bottom, ray))
            if inverse_depth <= site_inverse_depth[y, x]:
                inverse_depth = _HIDDEN
            count = triangle_counts[column] + silhouette[pixel]
            triangle_counts[column] = count
            silhouette[pixel] = inverse_depth if count != 0 else f32(0)


@fast.inlined
def _box_face(body: Record, view: Viewpoint, axis: int) -> Vec:
    """Of the bounding box's two faces across an axis, the one that looks towards the camera.

    Returns a vector whose dot product with (x, y, 1), on the normalised image plane, is the inverse depth at which that
    ray meets the face's plane: the ray's advance along the axis for each metre of depth, over the distance to go.
    """
    camera_m = view.origin[axis]
    distance_m = min(max(camera_m, body.low[axis]), body.high[axis]) - camera_m
    if abs(distance_m) < 1e-3:  # The camera is between the two, so it is taken as near, and decides nothing.
        return f32(0), f32(0), f32(1 / NEAR_M)
    return single((view.right[axis] / distance_m, view.down[axis] / distance_m, view.forward[axis] / distance_m))


@fast.inlined
def _visible_extent(track: int, bodies: np.ndarray, silhouettes: np.ndarray, visible: np.ndarray) -> Extent:
    """The pixels of a body's silhouette that neither the site nor another body hides. `visible` is working memory."""
    body = bodies[track]
    window, first_pixel = Window(body.left, body.top, body.width, body.height), body.first_pixel
    is_copied = False
    for other_track in range(len(bodies)):
        other = bodies[other_track]
        left, right = max(body.left, other.left), min(body.left + body.width, other.left + other.width)
        top, bottom = max(body.top, other.top), min(body.top + body.height, other.top + other.height)
        if other_track == track or left >= right or top >= bottom:
            continue
        if not is_copied:
            for pixel in range(window.width * window.height):
                visible[pixel] = silhouettes[first_pixel + pixel]
            is_copied = True
        for y in range(top, bottom):
            own_start = (y - body.top) * body.width + left - body.left
            other_start = other.first_pixel + (y - other.top) * other.width + left - other.left
            for column in range(right - left):
                own = visible[own_start + column]
                visible[own_start + column] = f32(0) if silhouettes[other_start + column] > own else own
    return _extent_above(_HIDDEN, visible if is_copied else silhouettes[first_pixel:], window)


@fast.inner
def _extent_above(threshold: float, values: np.ndarray, window: Window) -> Extent:
    """The pixels of a window whose values, given row after row, are above a threshold."""
    pixels = 0
    for pixel in range(window.width * window.height):
        pixels += values[pixel] > threshold
    if pixels == 0:
        return Extent(pixels, window.left, window.top, window.left, window.top)
    # Move each side of the window inwards until it meets such a pixel.
    width = window.width
    left, top, right, bottom = i64(0), i64(0), width, window.height
    while not _any_above(threshold, values, top * width, i64(1), width):
        top += 1
    while not _any_above(threshold, values, (bottom - 1) * width, i64(1), width):
        bottom -= 1
    while not _any_above(threshold, values, top * width + left, width, bottom - top):
        left += 1
    while not _any_above(threshold, values, top * width + right - 1, width, bottom - top):
        right -= 1
    return Extent(pixels, window.left + left, window.top + top, window.left + right, window.top + bottom)


@fast.inlined
def _any_above(threshold: float, values: np.ndarray, first: int, stride: int, count: int) -> bool:
    """Among `count` values that are `stride` apart: a row of a window, or a column."""
    found = False
    for step in range(count):
        found |= values[first + step * stride] > threshold
    return found
