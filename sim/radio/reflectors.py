"""The geometry of one facet as a reflector: its sides, its outline, and the image method's one step."""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import dot, minus, plus_scaled, scaled
from beamtwin.sim.radio.records import Record

EDGE_ON_M = 1e-7
"""A point this near to a facet's plane is reflected by neither side."""
ROOMY = 1.01
"""A facet's rectangle is scaled by this where rounding must not matter."""


@precise.inner
def height(facet: Record, point: Vector) -> float:
    """The signed distance of a point from a facet's plane."""
    return dot(facet.normal, point) - facet.offset


@precise.inner
def is_facing(facet: Record, point: Vector) -> bool:
    """Whether a facet has a side that can reflect towards a point."""
    above = height(facet, point)
    return above > EDGE_ON_M or (above < -EDGE_ON_M and not facet.one_sided)


@precise.inner
def image_of(point: Vector, facet: Record) -> Vector:
    """A point's mirror image in a facet's plane."""
    return plus_scaled(point, facet.normal, -2.0 * height(facet, point))


@precise.inner
def contains(facet: Record, vertices: np.ndarray, point: Vector) -> bool:
    """Whether a point of the facet's plane is within its outline."""
    for index in range(facet.first_vertex, facet.stop_vertex):
        if dot(vertices[index].inward, minus(point, vertices[index].point)) < -facet.slack:
            return False
    return True


@precise.inner
def near_rectangle(facet: Record, point: Vector) -> bool:
    """Whether a point of the facet's plane is in the rectangle round it, or nearly. It needs no branch."""
    offset = minus(point, facet.centre)
    return (abs(dot(facet.span_u, offset)) <= ROOMY) & (abs(dot(facet.span_v, offset)) <= ROOMY)


@precise.inlined
def at_zero_height(start: Vector, end: Vector, start_height: float, end_height: float) -> Vector:
    """Where a segment meets a plane, from the heights of its ends above it."""
    return plus_scaled(start, minus(end, start), start_height / (start_height - end_height))


@precise.inner
def crossing(facet: Record, start: Vector, end: Vector) -> tuple[bool, Vector]:
    """Whether a segment passes through a facet's plane, and where. If it does not, the point is its end."""
    start_height, end_height = height(facet, start), height(facet, end)
    if start_height * end_height >= 0:
        return False, end
    return True, at_zero_height(start, end, start_height, end_height)


@precise.inner
def reflection_point(facet: Record, vertices: np.ndarray, image: Vector, target: Vector) -> tuple[bool, Vector]:
    """Whether the line from a source's image in a facet to a target passes through that facet, and where."""
    crosses, point = crossing(facet, image, target)
    return crosses and contains(facet, vertices, point), point


@precise.inner
def half_sides(facet: Record) -> tuple[Vector, Vector]:
    """From the centre of the rectangle round a facet to the middles of two of its sides."""
    u, v = facet.span_u, facet.span_v
    return scaled(u, 1 / dot(u, u)), scaled(v, 1 / dot(v, v))
