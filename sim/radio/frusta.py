"""Frusta: pyramids from an image of the source, which bound where a sequence of reflections can lead.

A frustum is often too wide, which does no harm: it only proposes candidate paths, and exact tests follow.
A polygon here is a range points[first:stop] of a buffer (point, 3), measured from the frustum's apex.
"""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import (
    as_tuple,
    assign,
    box_reach,
    dot,
    larger,
    minus,
    mirrored,
    plus_scaled,
    point_at,
    scaled,
    set_point,
    smaller,
)
from beamtwin.sim.radio.buffers import BufferFull
from beamtwin.sim.radio.records import FRUSTUM, NONE, TOUCH_M, Record
from beamtwin.sim.radio.reflectors import EDGE_ON_M, half_sides, height, image_of

ROOT_FRUSTA = 6
"""The frusta straight from a source: one through each face of a cube."""
LEFT, RIGHT, BOTTOM, TOP, NEAR = 1, 2, 4, 8, 16
"""One bit for each of a frustum's planes."""
LEAST_WINDOW = 1e-6
"""Added to a window's width and height, so that neither is zero."""


def root_frusta() -> np.ndarray:
    """Frusta from the origin that cover every direction. They stand upright, as walls do, which keeps windows tight."""
    x, y, z = np.eye(3)
    frusta = np.zeros(ROOT_FRUSTA, FRUSTUM)
    frusta["ahead"] = [x, -x, y, -y, z, -z]
    frusta["across"] = [y, y, x, x, x, x]
    frusta["up"] = [z, z, z, z, y, y]
    frusta["near"] = frusta["ahead"] / EDGE_ON_M
    frusta["reflector"] = frusta["parent"] = NONE
    return frusta


@precise.inner
def side_normals(frustum: Record) -> tuple[Vector, Vector, Vector, Vector]:
    """Inward normals, not of unit length, of a frustum's left, right, bottom and top."""
    return (
        plus_scaled(frustum.ahead, frustum.across, 1.0),
        plus_scaled(frustum.ahead, frustum.across, -1.0),
        plus_scaled(frustum.ahead, frustum.up, 1.0),
        plus_scaled(frustum.ahead, frustum.up, -1.0),
    )


@precise.inner
def side_plane(facet: Record, vertex: Record, apex: Vector, margin: float) -> Vector:
    """The inward normal, not of unit length, of the plane through a point and the side that starts at a vertex.

    margin: the side is moved this many metres out of its facet.
    """
    apex_height = height(facet, apex)
    offset = dot(vertex.inward, minus(vertex.point, apex)) - margin
    return plus_scaled(scaled(vertex.inward, abs(apex_height)), facet.normal, np.copysign(1.0, apex_height) * offset)


@precise.inlined
def box_meets_frustum(box: Record, frustum: Record) -> bool:
    """False only if a box lies outside a frustum."""
    centre = minus(box.centre, frustum.apex)
    least_inside = dot(frustum.near, centre) + box_reach(box.half_size, frustum.near) - 1
    for normal in side_normals(frustum):
        least_inside = smaller(least_inside, dot(normal, centre) + box_reach(box.half_size, normal))
    return least_inside >= 0


@precise.inner
def clip_polygon(points: np.ndarray, first: int, stop: int, normal: Vector, offset: float, free: int) -> int:
    """Write the part of a polygon with normal . p >= offset to points[free:], and return where that part stops.

    This is Sutherland and Hodgman's algorithm (1974).
    """
    if free + 2 * (stop - first) > len(points):
        raise BufferFull
    previous = point_at(points, stop - 1)
    previous_height = dot(normal, previous) - offset
    for index in range(first, stop):
        point = point_at(points, index)
        point_height = dot(normal, point) - offset
        if previous_height * point_height < 0:
            share = previous_height / (previous_height - point_height)
            set_point(points, free, plus_scaled(previous, minus(point, previous), share))
            free += 1
        if point_height >= 0:
            set_point(points, free, point)
            free += 1
        previous, previous_height = point, point_height
    return free


@precise.inner
def clip_to_frustum(facet: Record, vertices: np.ndarray, frustum: Record, points: np.ndarray) -> tuple[int, int]:
    """The part of a facet within a frustum, as the polygon points[first:stop]. It is (0, 0) if there is none."""
    first, stop = 0, facet.stop_vertex - facet.first_vertex
    some_outside, all_outside = 0, LEFT | RIGHT | BOTTOM | TOP | NEAR
    for index in range(stop):
        point = minus(vertices[facet.first_vertex + index].point, frustum.apex)
        set_point(points, index, point)
        x, y, depth = dot(frustum.across, point), dot(frustum.up, point), dot(frustum.ahead, point)
        outside = LEFT * (x < -depth) + RIGHT * (x > depth) + BOTTOM * (y < -depth) + TOP * (y > depth)
        outside += NEAR * (dot(frustum.near, point) < 1)
        some_outside |= outside
        all_outside &= outside
    if all_outside:
        return 0, 0
    if not some_outside:
        return first, stop
    left, right, bottom, top = side_normals(frustum)
    for plane, normal in ((LEFT, left), (RIGHT, right), (BOTTOM, bottom), (TOP, top), (NEAR, as_tuple(frustum.near))):
        if some_outside & plane:
            offset = 1.0 if plane == NEAR else 0.0
            first, stop = stop, clip_polygon(points, first, stop, normal, offset, stop)
            if stop - first < 3:
                return 0, 0
    return first, stop


@precise.inner
def fit_window(window: Record, frustum: Record, points: np.ndarray, first: int, stop: int) -> None:
    """Set a window to the rectangle round a polygon, as the frustum's apex sees it."""
    left, right, bottom, top = 1.0, -1.0, 1.0, -1.0
    for index in range(first, stop):
        point = point_at(points, index)
        inverse_depth = 1 / larger(dot(frustum.ahead, point), 1e-30)
        x, y = dot(frustum.across, point) * inverse_depth, dot(frustum.up, point) * inverse_depth
        left, right, bottom, top = smaller(left, x), larger(right, x), smaller(bottom, y), larger(top, y)
    window.left, window.right, window.bottom, window.top = left, right, bottom, top
    window.filled_area = (right - left) * (top - bottom)


@precise.inner
def _seen_by(frustum: Record, offset: Vector) -> Vector:
    """An offset's parts across, up and ahead."""
    return dot(frustum.across, offset), dot(frustum.up, offset), dot(frustum.ahead, offset)


@precise.inlined
def fit_window_to_facet(window: Record, frustum: Record, facet: Record) -> bool:
    """Set a window to cover all of a facet that is within a frustum. False only if none of it is.

    It goes by the facet's rectangle, which is looser than its clipped outline but several times quicker.
    """
    offset, (half_u, half_v) = minus(facet.centre, frustum.apex), half_sides(facet)
    centre, u, v = _seen_by(frustum, offset), _seen_by(frustum, half_u), _seen_by(frustum, half_v)
    left, right, bottom, top = -1.0, 1.0, -1.0, 1.0
    if centre[2] > abs(u[2]) + abs(v[2]) + EDGE_ON_M:  # every corner is ahead of the apex
        left, right, bottom, top = np.inf, -np.inf, np.inf, -np.inf
        for along_u, along_v in ((-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)):
            corner = plus_scaled(plus_scaled(centre, u, along_u), v, along_v)
            x, y, _ = scaled(corner, 1 / corner[2])
            left, right, bottom, top = smaller(left, x), larger(right, x), smaller(bottom, y), larger(top, y)
    window.left, window.right = larger(left, -1.0), smaller(right, 1.0)
    window.bottom, window.top = larger(bottom, -1.0), smaller(top, 1.0)
    is_past_start = dot(frustum.near, offset) + abs(dot(frustum.near, half_u)) + abs(dot(frustum.near, half_v)) >= 1
    return is_past_start & (window.left <= window.right) & (window.bottom <= window.top)


@precise.inlined
def add_reflected_frustum(
    frusta: np.ndarray, count: int, parent: int, window: Record, facets: np.ndarray, reflector: int
) -> int:
    """Append to frusta[:count] a window of frusta[parent], reflected in facets[reflector]. Returns the count."""
    if count >= len(frusta):
        raise BufferFull
    frustum, incident, facet = frusta[count], frusta[parent], facets[reflector]
    # Centre the axes on the window, and scale them so that it fills [-1, 1].
    across = plus_scaled(incident.across, incident.ahead, -(window.left + window.right) / 2)
    across = scaled(across, 2 / (abs(window.right - window.left) + LEAST_WINDOW))
    up = plus_scaled(incident.up, incident.ahead, -(window.bottom + window.top) / 2)
    up = scaled(up, 2 / (abs(window.top - window.bottom) + LEAST_WINDOW))
    apex_height = height(facet, incident.apex)
    assign(frustum.apex, image_of(incident.apex, facet))
    assign(frustum.across, mirrored(across, facet.normal))
    assign(frustum.up, mirrored(up, facet.normal))
    assign(frustum.ahead, mirrored(as_tuple(incident.ahead), facet.normal))
    assign(frustum.near, scaled(facet.normal, 1 / (apex_height + np.copysign(TOUCH_M, apex_height))))
    frustum.reflector, frustum.parent = reflector, parent

    # A frustum starts TOUCH_M in front of its reflector. So the incident one misses a strip of that width on a facet
    # that forms a corner with its reflector, and this one and its children lack the rays from that strip.
    frustum.margin_rad = 0.0
    if incident.reflector != NONE:
        least_range = larger(abs(apex_height), abs(height(facets[incident.reflector], incident.apex)))
        frustum.margin_rad = larger(incident.margin_rad, 2 * TOUCH_M / least_range)
    return count + 1


@precise.inner
def aim_through_facet(frustum: Record, facet: Record, source: Vector) -> None:
    """Set a frustum to hold all that a whole facet reflects from a point."""
    source_height = height(facet, source)
    distance = abs(source_height)
    image, ahead = image_of(source, facet), scaled(facet.normal, np.copysign(1.0, source_height))
    centre = minus(facet.centre, image)
    assign(frustum.apex, image)
    assign(frustum.across, plus_scaled(scaled(facet.span_u, distance), ahead, -dot(facet.span_u, centre)))
    assign(frustum.up, plus_scaled(scaled(facet.span_v, distance), ahead, -dot(facet.span_v, centre)))
    assign(frustum.ahead, ahead)
    assign(frustum.near, scaled(ahead, 1 / distance))
