"""The bodies' colours, by Gouraud shading: light is worked out at the vertices, and interpolated across each face.

A body is drawn at 2 by 2 samples a pixel, and only the faces that get a sample are coloured.
"""

import numpy as np

from beamtwin.common.jit import fast
from beamtwin.scenes.world import Finish
from beamtwin.sim.camera.arithmetic import (
    Record,
    Vec,
    dot,
    f32,
    i64,
    list_nonzero,
    minus,
    plus_scaled,
    row,
    scaled,
    smoothstep,
    store,
    vec,
)
from beamtwin.sim.camera.buffers import RenderBuffers
from beamtwin.sim.camera.masks import Overlay, inverse_depth_at
from beamtwin.sim.camera.meshes import BodyMeshes, body_triangles
from beamtwin.sim.camera.poses import (
    direction_to_body,
    direction_to_world,
    point_to_body,
    point_to_world,
    viewpoint_to_body,
)
from beamtwin.sim.camera.raster import FRONT_FACES, corners, draw, image_point
from beamtwin.sim.camera.shading import SiteLights, has_sun, level_of, radiance, through_weather
from beamtwin.sim.camera.shadow_boxes import chord_m, reciprocal, shadow_boxes
from beamtwin.sim.camera.textures import value_noise
from beamtwin.sim.camera.viewpoint import Window

_HEADLAMP_RADIANCE = (4.0, 3.8, 3.2)
_TAIL_LAMP_RADIANCE = (2.2, 0.05, 0.03)


@fast.entry
def paint_bodies(
    meshes: BodyMeshes,
    overlay: Overlay,
    lights: SiteLights,
    direct_share: float,
    site_inverse_depth: np.ndarray,
    work: RenderBuffers,
    picture: np.ndarray,
) -> None:
    """Paint the bodies of an overlay whose masks are drawn, from far to near.

    direct_share: how much of the direct light they get. 0 paints them as they look in another's shadow.
    site_inverse_depth: (2 * height, 2 * width), at every sample.
    """
    height, width = overlay.instances.shape
    for track in overlay.tracks:
        extent = overlay.unhidden[track]
        if extent.pixels == 0:
            continue
        # Samples may show the body in the pixels next to its mask.
        left, top = max(extent.left - 1, 0), max(extent.top - 1, 0)
        window = Window(left, top, min(extent.right + 1, width) - left, min(extent.bottom + 1, height) - top)
        triangles = body_triangles(meshes.triangles, meshes.bodies[track])
        view = viewpoint_to_body(overlay.poses[track], overlay.camera)
        draw(triangles, view, window, i64(2), FRONT_FACES, work.projected, work.z_buffer)
        _colour_faces(meshes, overlay.poses, track, window, lights, direct_share, work)
        _blend_samples(overlay, track, window, site_inverse_depth, work, picture)


@fast.inlined
def _colour_faces(
    meshes: BodyMeshes,
    poses: np.ndarray,
    track: int,
    window: Window,
    lights: SiteLights,
    direct_share: float,
    work: RenderBuffers,
) -> None:
    """Fill in `work.face_colours` for each face that has a sample in the z-buffer."""
    vertices, faces = body_triangles(meshes.triangles, meshes.bodies[track])
    for face in range(len(faces)):
        work.has_samples[face + 1] = False
    for sample in range(4 * window.width * window.height):
        work.has_samples[work.z_buffer.face[sample] + 1] = True
    shown_faces = work.shown_faces[: list_nonzero(work.has_samples[1 : len(faces) + 1], work.shown_faces)]
    for vertex in range(len(vertices)):
        work.is_needed[vertex] = False
    for face in shown_faces:
        for vertex in corners(faces, face):
            work.is_needed[vertex] = True

    caster_count = _find_shadow_casters(meshes.bodies, poses, track, lights, work.shadow_casters)
    shadow_casters, colours = work.shadow_casters[:caster_count], work.vertex_colours
    for vertex in work.needed_vertices[: list_nonzero(work.is_needed[: len(vertices)], work.needed_vertices)]:
        store(colours[vertex], _vertex_colour(meshes, poses, track, i64(vertex), shadow_casters, lights, direct_share))
    values = colours.flat  # A loop over all takes many at once. Those of vertices that are not needed are never read.
    for index in range(3 * len(vertices)):
        values[index] = level_of(values[index])
    for face in shown_faces:
        _interpolate(corners(faces, face), work.projected, colours, window, work.face_colours[face + 1])


@fast.inlined
def _interpolate(
    vertices: tuple[int, int, int], projected: np.ndarray, colours: np.ndarray, window: Window, face_colour: Record
) -> None:
    """Fill in a `FACE_COLOUR` with the linear function of the window's samples that has its corners' colours.

    Its origin is the window's first sample. `colours` is (vertex, 3), in levels.
    """
    i, j, k = vertices
    a, b, c = image_point(projected, i), image_point(projected, j), image_point(projected, k)
    colour_a = row(colours, i)
    rise_to_b, rise_to_c = minus(row(colours, j), colour_a), minus(row(colours, k), colour_a)
    bx, by, cx, cy = b.x - a.x, b.y - a.y, c.x - a.x, c.y - a.y
    twice_area = bx * cy - cx * by
    # A sliver, or a face that the near plane cuts, takes one colour. A sample is half a pixel wide.
    regular = min(a.inverse_depth, b.inverse_depth, c.inverse_depth) > 0.0 and abs(twice_area) > 1e-3
    factor = 0.5 / twice_area if regular else 0.0
    per_column = plus_scaled(scaled(rise_to_b, cy * factor), rise_to_c, -by * factor)
    per_row = plus_scaled(scaled(rise_to_c, bx * factor), rise_to_b, -cx * factor)
    columns_to_origin, rows_to_origin = 0.5 - 2.0 * (a.x - window.left), 0.5 - 2.0 * (a.y - window.top)
    at_origin = plus_scaled(plus_scaled(colour_a, per_column, columns_to_origin), per_row, rows_to_origin)
    store(face_colour.at_origin, at_origin)
    store(face_colour.per_column, per_column)
    store(face_colour.per_row, per_row)


@fast.inlined
def _find_shadow_casters(
    bodies: np.ndarray, poses: np.ndarray, track: int, lights: SiteLights, found: np.ndarray
) -> int:
    """List in `found` the other bodies that may stand between this one and the sun, and return their number."""
    count, to_sun = 0, lights.lighting.to_sun
    if has_sun(lights):
        for other in range(len(poses)):
            if other == track or not poses[other].present:
                continue
            # How far the other stands from the ray to the sun, up to where that ray has risen above it.
            offset = minus(vec(poses[other].position_m), vec(poses[track].position_m))
            along_m = min(max(dot(offset, to_sun), 0.0), bodies[other].height_m / to_sun[2])
            east_m, north_m, _ = plus_scaled(offset, to_sun, -along_m)
            clearance_m = bodies[other].half_length_m + bodies[track].half_length_m + 0.5
            if east_m**2 + north_m**2 < clearance_m**2:
                found[count] = other
                count += 1
    return count


@fast.inlined
def _vertex_colour(
    meshes: BodyMeshes,
    poses: np.ndarray,
    track: int,
    vertex: int,
    shadow_casters: np.ndarray,
    lights: SiteLights,
    direct_share: float,
) -> Vec:
    """The linear RGB of a body's vertex: lit by the site's lights, less the shadows of other bodies."""
    body, pose, surfaces = meshes.bodies[track], poses[track], meshes.surfaces
    index = body.first_vertex + vertex
    on_body = row(meshes.triangles.vertices, index)
    forward_m, left_m, up_m = on_body
    albedo, finish = row(surfaces.albedo, index), i64(surfaces.finish[index])
    if finish == Finish.GLASS.value:  # Dim shapes of seats, and of the far windows.
        shapes = value_noise(2.6 * forward_m + 3.0 * left_m, 4.0 * up_m)
        albedo = scaled(albedo, 0.3 + 2.6 * smoothstep(shapes, -0.1, 0.4))
    elif finish == Finish.PAINT.value:  # Road dirt, and less light, low on the body.
        albedo = scaled(albedo, 0.5 + 0.5 * smoothstep(up_m, 0.1, 0.85))

    point, normal = point_to_world(pose, on_body), direction_to_world(pose, row(surfaces.normal, index))
    sky_share = 0.4 + 0.5 * smoothstep(up_m, 0.0, 1.0)
    indirect, direct = radiance(point, normal, albedo, finish, sky_share, lights)
    for other in shadow_casters:
        start = point_to_body(poses[other], point)
        to_sun = direction_to_body(poses[other], lights.lighting.to_sun)
        inside_m = chord_m(shadow_boxes(meshes.bodies[other]), start, reciprocal(to_sun), 1e3)
        direct_share *= smoothstep(inside_m, 0.2, -0.2)

    if body.lamps_on and finish == Finish.HEADLAMP.value:
        indirect = plus_scaled(
            indirect, _HEADLAMP_RADIANCE, lights.lighting.glow * through_weather(lights.lighting, point)
        )
    elif body.lamps_on and finish == Finish.TAIL_LAMP.value:
        indirect = plus_scaled(
            indirect, _TAIL_LAMP_RADIANCE, lights.lighting.glow * through_weather(lights.lighting, point)
        )
    return plus_scaled(indirect, direct, direct_share)


@fast.inner
def _blend_samples(
    overlay: Overlay,
    track: int,
    window: Window,
    site_inverse_depth: np.ndarray,
    work: RenderBuffers,
    picture: np.ndarray,
) -> None:
    """Mix a body into the picture. Each of a pixel's four samples that shows it replaces a quarter of the colour."""
    inverse_depth, faces = work.z_buffer
    samples_per_row = 2 * window.width
    order = overlay.order_of_id[track + 1]
    for line in range(window.height):
        y = window.top + line
        for column in range(window.width):
            upper = 2 * line * samples_per_row + 2 * column
            lower = upper + samples_per_row
            # The pixel's samples are `upper`, `lower` and the one after each.
            if max(faces[upper], faces[upper + 1], faces[lower], faces[lower + 1]) < 0:
                continue

            # A body that is painted already may hide this one here. One that comes later will paint over it.
            x = window.left + column
            owner, hider_inverse_depth = overlay.instances[y, x], f32(0.0)
            if owner != 0 and overlay.order_of_id[owner] < order:
                hider_inverse_depth = inverse_depth_at(overlay, work, y, x)

            total, coverage = (f32(0), f32(0), f32(0)), f32(0)
            for down in range(2):
                for across in range(2):
                    sample = upper + down * samples_per_row + across
                    site = site_inverse_depth[2 * y + down, 2 * x + across]
                    weight = f32(0.25) * f32(inverse_depth[sample] > max(hider_inverse_depth, site))
                    face_colour = work.face_colours[faces[sample] + 1]
                    colour = _colour_at(face_colour, f32(2 * column + across), f32(2 * line + down))
                    total = plus_scaled(total, colour, weight)
                    coverage += weight

            pixel = picture[y, 3 * x :]
            red, green, blue = plus_scaled(total, (f32(pixel[0]), f32(pixel[1]), f32(pixel[2])), f32(1) - coverage)
            pixel[0], pixel[1], pixel[2] = _to_byte(red), _to_byte(green), _to_byte(blue)


@fast.inlined
def _colour_at(face_colour: Record, column: float, line: float) -> Vec:
    """A face's RGB levels at one sample of the window."""
    return plus_scaled(plus_scaled(face_colour.at_origin, face_colour.per_column, column), face_colour.per_row, line)


@fast.inlined
def _to_byte(level: float) -> int:
    return min(max(np.int32(level + f32(0.5)), 0), 255)  # type: ignore[return-value]
