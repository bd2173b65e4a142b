"""`culling` of a block of frusta by one box or one facet. A sphere round either would be far too loose."""

from typing import NamedTuple

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, box_reach
from beamtwin.sim.radio.culling import (
    LANES,
    ROUNDING,
    FrustumPlanes,
    Mask,
    Plane,
    Sphere,
    at_centre,
    magnitude,
    plane_through,
    planes_at,
    rounded_sphere,
    single,
    sphere_at,
    with_bit,
)
from beamtwin.sim.radio.records import Record
from beamtwin.sim.radio.reflectors import half_sides


class Reach(NamedTuple):
    """For each of a frustum's planes, the most that its function differs over a shape from that at the centre."""

    across: float
    up: float
    ahead: float
    near: float


@precise.inner
def _singles(vector: Vector) -> Vector:
    return single(vector[0]), single(vector[1]), single(vector[2])


@precise.inner
def _over_box(plane: Plane, half_size: Vector) -> float:
    return box_reach(half_size, (plane.x, plane.y, plane.z))


@precise.inner
def _over_rectangle(plane: Plane, u: Vector, v: Vector) -> float:
    return abs(plane.x * u[0] + plane.y * u[1] + plane.z * u[2]) + abs(plane.x * v[0] + plane.y * v[1] + plane.z * v[2])


@precise.inlined
def _may_meet_shape(frustum: FrustumPlanes, centre: Sphere, reach: Reach) -> bool:
    """centre: its radius covers the rounding."""
    depth = at_centre(frustum.ahead, centre) + reach.ahead
    within_width = abs(at_centre(frustum.across, centre)) - reach.across <= depth + centre.radius * frustum.across_rate
    within_height = abs(at_centre(frustum.up, centre)) - reach.up <= depth + centre.radius * frustum.up_rate
    return within_width & within_height & (at_centre(frustum.near, centre) + reach.near >= -centre.radius)


@precise.inlined
def box_met(block: Record, middle: Vector, half_size: Vector) -> Mask:
    """Which frusta of a FRUSTUM_BLOCK may meet an axis-aligned box."""
    centre, half, mask = rounded_sphere(middle, ROUNDING * magnitude(half_size)), _singles(half_size), Mask(0)
    for lane in range(LANES):
        planes = planes_at(block, lane)
        reach = Reach(
            _over_box(planes.across, half),
            _over_box(planes.up, half),
            _over_box(planes.ahead, half),
            _over_box(planes.near, half),
        )
        mask = with_bit(mask, lane, _may_meet_shape(planes, centre, reach))
    return mask


@precise.inlined
def facet_lit(block: Record, facet: Record) -> Mask:
    """Which frusta of a FRUSTUM_BLOCK may meet the rectangle round a facet, from a side that reflects."""
    half_u, half_v = half_sides(facet)
    centre = rounded_sphere(as_tuple(facet.centre), ROUNDING * (magnitude(half_u) + magnitude(half_v)))
    u, v, face = (
        _singles(half_u),
        _singles(half_v),
        plane_through(as_tuple(facet.normal), (0.0, 0.0, 0.0), -facet.offset),
    )
    two_sided, mask = not facet.one_sided, Mask(0)
    for lane in range(LANES):
        planes, apex = planes_at(block, lane), sphere_at(block.apex, lane)
        reach = Reach(
            _over_rectangle(planes.across, u, v),
            _over_rectangle(planes.up, u, v),
            _over_rectangle(planes.ahead, u, v),
            _over_rectangle(planes.near, u, v),
        )
        is_facing = two_sided | (at_centre(face, apex) >= -apex.radius - centre.radius)
        mask = with_bit(mask, lane, is_facing & _may_meet_shape(planes, centre, reach))
    return mask
