"""Culling: test one frustum against thousands of things, or one thing against thousands of frusta.

It runs in single precision on the processor's vector instructions. Culling may pass too much but never too little: its
margins exceed its rounding, and exact tests follow. Items are stored in blocks of `LANES`, with one array for each
quantity, and a block's answers are gathered in a mask of one bit for each item.
"""

from typing import Any, NamedTuple

import numpy as np

from beamtwin.common.jit import precise, trailing_zeros
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, dot, larger, norm, scaled
from beamtwin.sim.radio.frusta import side_normals
from beamtwin.sim.radio.records import TOUCH_M, Record, record

LANES = 32
ROUNDING = 1e-6
"""Well above the relative error of a short sum in single precision."""
CACHE_LINE_BYTES = 64

single: Any = np.float32
Mask = np.uint32

FLOATS = ("f4", (LANES,))
SPHERE_BLOCK = record(x=FLOATS, y=FLOATS, z=FLOATS, radius=FLOATS)
PLANE_BLOCK = record(x=FLOATS, y=FLOATS, z=FLOATS, constant=FLOATS)
FRUSTUM_BLOCK = record(
    across=PLANE_BLOCK,
    up=PLANE_BLOCK,
    ahead=PLANE_BLOCK,
    near=PLANE_BLOCK,
    across_rate=FLOATS,
    up_rate=FLOATS,
    apex=SPHERE_BLOCK,
)
"""The fields of `FrustumPlanes`, and the apex with its rounding."""
NOTE = record(index="i4", mask="u4")
"""One thing, and the lanes of a block that pass with it."""


class Sphere(NamedTuple):
    x: float
    y: float
    z: float
    radius: float


class Plane(NamedTuple):
    """The function (x, y, z) . p + constant."""

    x: float
    y: float
    z: float
    constant: float


class FrustumPlanes(NamedTuple):
    """A frustum in single precision. It holds p where |across(p)| <= ahead(p), |up(p)| <= ahead(p) and near(p) >= 0."""

    across: Plane
    up: Plane
    ahead: Plane
    near: Plane
    across_rate: float
    """The most that ahead(p) - |across(p)| changes when p moves a metre."""
    up_rate: float


def new_blocks(items: int, dtype: np.dtype) -> np.ndarray:
    """Zeroed blocks for this many items. They start on a cache line, so that no vector load straddles two."""
    size = (items // LANES + 1) * dtype.itemsize
    memory = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype)


# Packing


@precise.inner
def blocks_for(items: int) -> int:
    return (items + LANES - 1) // LANES


@precise.inner
def magnitude(point: Vector) -> float:
    """What a point's rounding error is proportional to."""
    return abs(point[0]) + abs(point[1]) + abs(point[2])


@precise.inner
def rounded_sphere(centre: Vector, radius: float) -> Sphere:
    """A sphere in single precision, grown by a margin for rounding."""
    radius += ROUNDING * (magnitude(centre) + radius)
    return Sphere(single(centre[0]), single(centre[1]), single(centre[2]), single(radius))


@precise.inner
def set_sphere(spheres: Record, lane: int, centre: Vector, radius: float) -> None:
    spheres.x[lane], spheres.y[lane], spheres.z[lane], spheres.radius[lane] = rounded_sphere(centre, radius)


@precise.inner
def sphere_at(spheres: Record, lane: int) -> Sphere:
    return Sphere(spheres.x[lane], spheres.y[lane], spheres.z[lane], spheres.radius[lane])


@precise.inner
def _set_plane(planes: Record, lane: int, plane: Plane) -> None:
    planes.x[lane], planes.y[lane], planes.z[lane], planes.constant[lane] = plane


@precise.inner
def _plane_at(planes: Record, lane: int) -> Plane:
    return Plane(planes.x[lane], planes.y[lane], planes.z[lane], planes.constant[lane])


@precise.inlined
def planes_at(block: Record, lane: int) -> FrustumPlanes:
    """One frustum of a FRUSTUM_BLOCK."""
    across, up = _plane_at(block.across, lane), _plane_at(block.up, lane)
    ahead, near = _plane_at(block.ahead, lane), _plane_at(block.near, lane)
    return FrustumPlanes(across, up, ahead, near, block.across_rate[lane], block.up_rate[lane])


@precise.inner
def plane_through(normal: Vector, apex: Vector, at_apex: float) -> Plane:
    return Plane(single(normal[0]), single(normal[1]), single(normal[2]), single(at_apex - dot(normal, apex)))


@precise.inlined
def _frustum_planes(frustum: Record) -> FrustumPlanes:
    """A frustum, grown by its own margin and by one for rounding."""
    left, right, bottom, top = side_normals(frustum)
    across_rate = np.sqrt(larger(dot(left, left), dot(right, right)))
    up_rate = np.sqrt(larger(dot(bottom, bottom), dot(top, top)))
    apex, start_distance = as_tuple(frustum.apex), 1 / norm(frustum.near)
    margin = ROUNDING * magnitude(apex) + 2 * TOUCH_M
    widening = np.sqrt(3.0) * frustum.margin_rad  # a ray is at most sqrt(3) times as long as its depth
    return FrustumPlanes(
        plane_through(scaled(frustum.across, 1 / (1 + widening * across_rate)), apex, 0.0),
        plane_through(scaled(frustum.up, 1 / (1 + widening * up_rate)), apex, 0.0),
        plane_through(as_tuple(frustum.ahead), apex, margin * larger(across_rate, up_rate)),
        plane_through(scaled(frustum.near, start_distance), apex, margin - start_distance),
        single(across_rate),
        single(up_rate),
    )


@precise.entry
def pack_frusta(frusta: np.ndarray, blocks: np.ndarray) -> None:
    """Fill FRUSTUM_BLOCK records."""
    for index in range(len(frusta)):
        planes, block, lane = _frustum_planes(frusta[index]), blocks[index // LANES], index % LANES
        _set_plane(block.across, lane, planes.across)
        _set_plane(block.up, lane, planes.up)
        _set_plane(block.ahead, lane, planes.ahead)
        _set_plane(block.near, lane, planes.near)
        block.across_rate[lane], block.up_rate[lane] = planes.across_rate, planes.up_rate
        set_sphere(block.apex, lane, as_tuple(frusta[index].apex), 0.0)


# Testing. The loops over lanes have no branches (hence `&` for `and`), so that they compile to vector instructions.


@precise.inner
def at_centre(plane: Plane, sphere: Sphere) -> float:
    return plane.constant + plane.x * sphere.x + plane.y * sphere.y + plane.z * sphere.z


@precise.inner
def may_meet(frustum: FrustumPlanes, sphere: Sphere) -> bool:
    depth = at_centre(frustum.ahead, sphere)
    within_width = abs(at_centre(frustum.across, sphere)) <= depth + sphere.radius * frustum.across_rate
    within_height = abs(at_centre(frustum.up, sphere)) <= depth + sphere.radius * frustum.up_rate
    return within_width & within_height & (at_centre(frustum.near, sphere) >= -sphere.radius)


@precise.inner
def with_bit(mask: Mask, lane: int, passes: bool) -> Mask:
    return Mask(mask | (Mask(1 << lane) if passes else Mask(0)))


@precise.inner
def lowest_lane(mask: Mask) -> int:
    return np.int64(trailing_zeros(mask))  # type: ignore[call-arg, return-value]


@precise.inner
def without_lowest_lane(mask: Mask) -> Mask:
    return Mask(mask & Mask(mask - 1))


@precise.inner
def add_note(notes: np.ndarray, count: int, index: int, mask: Mask) -> int:
    """Append a NOTE to notes[:count], unless the mask is empty. Returns the new count.

    It has no branch, so the processor starts on the next test before this one's answer is known.
    """
    notes[count].index, notes[count].mask = index, mask
    return count + (mask != 0)


@precise.inlined
def spheres_met(spheres: Record, frustum: FrustumPlanes) -> Mask:
    mask = Mask(0)
    for lane in range(LANES):
        mask = with_bit(mask, lane, may_meet(frustum, sphere_at(spheres, lane)))
    return mask


@precise.inner
def lanes_within(block: int, first: int, stop: int) -> Mask:
    """Those of a block whose places are in first:stop."""
    low, high = max(first - block * LANES, 0), min(stop - block * LANES, LANES)
    return Mask((1 << high) - (1 << low))


@precise.inner
def cull_frusta(blocks: np.ndarray, first: int, stop: int, centre: Vector, radius: float, passed: np.ndarray) -> int:
    """List in `passed` the packed frusta of first:stop that may meet a sphere. Returns their number."""
    sphere, count = rounded_sphere(centre, radius), 0
    for index in range(first // LANES, blocks_for(stop)):
        block, mask = blocks[index], Mask(0)
        for lane in range(LANES):
            mask = with_bit(mask, lane, may_meet(planes_at(block, lane), sphere))
        mask = Mask(mask & lanes_within(index, first, stop))
        while mask:
            passed[count] = index * LANES + lowest_lane(mask)
            count, mask = count + 1, without_lowest_lane(mask)
    return count
