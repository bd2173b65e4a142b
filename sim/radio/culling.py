"""Culling: test one frustum against thousands of things, or one thing against thousands of frusta.

It runs in single precision on the processor's vector instructions. Culling may pass too much but never too little: its
margins exceed its rounding, and exact tests follow. Items are stored in blocks of `LANES`, with one array for each
quantity, and a block's answers are gathered in a mask of one bit for each item.
"""

from typing import Any, NamedTuple

import numpy as np

from beamtwin.common.jit import precise, trailing_zeros
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, dot, larger, minus, norm, plus_scaled, scaled
from beamtwin.sim.radio.frusta import side_normals
from beamtwin.sim.radio.records import TOUCH_M, Record, record

LANES = 32
ROUNDING = 1e-6
"""Well above the relative error of a short sum in single precision."""
CACHE_LINE_BYTES = 64

single: Any = np.float32
Mask = np.uint32

_FLOATS = ("f4", (LANES,))
SPHERE_BLOCK = record(x=_FLOATS, y=_FLOATS, z=_FLOATS, radius=_FLOATS)
PLANE_BLOCK = record(x=_FLOATS, y=_FLOATS, z=_FLOATS, constant=_FLOATS)
FRUSTUM_BLOCK = record(
    across=PLANE_BLOCK, up=PLANE_BLOCK, ahead=PLANE_BLOCK, near=PLANE_BLOCK, across_rate=_FLOATS, up_rate=_FLOATS
)
"""The fields of `FrustumPlanes`."""
ELEMENT_BLOCK = record(
    element=("i4", (LANES,)),  # the index of the facet or wedge
    bounds=SPHERE_BLOCK,  # round it
    axis_x=_FLOATS,
    axis_y=_FLOATS,
    axis_z=_FLOATS,
    target_along=_FLOATS,  # the target's place along the edge, from its middle
    target_distance=_FLOATS,  # and from the edge's line
    rounding=_FLOATS,  # a bound on the error of those
)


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


class ElementTable(NamedTuple):
    """Reflectors or wedges that may lead to one target, the UE or the BS. Neighbours should be added in turn."""

    blocks: np.ndarray
    """ELEMENT_BLOCK."""
    block_bounds: np.ndarray
    """SPHERE_BLOCK: one sphere round each of those blocks, so that most are culled whole."""
    blocks_met: np.ndarray
    """Working buffer for a list of blocks."""
    masks: np.ndarray
    """Working buffer: for each block in that list, which of its elements pass."""


def new_blocks(items: int, dtype: np.dtype) -> np.ndarray:
    """Zeroed blocks for this many items. They start on a cache line, so that no vector load straddles two."""
    size = (items // LANES + 1) * dtype.itemsize
    memory = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype)


def new_element_table(elements: int) -> ElementTable:
    blocks = new_blocks(elements, ELEMENT_BLOCK)
    return ElementTable(
        blocks, new_blocks(len(blocks), SPHERE_BLOCK), np.zeros(len(blocks), np.int64), np.zeros(len(blocks), Mask)
    )


# Packing


@precise.inner
def _blocks_for(items: int) -> int:
    return (items + LANES - 1) // LANES


@precise.inner
def _magnitude(point: Vector) -> float:
    """What a point's rounding error is proportional to."""
    return abs(point[0]) + abs(point[1]) + abs(point[2])


@precise.inner
def _set_sphere(spheres: Record, lane: int, centre: Vector, radius: float) -> None:
    spheres.x[lane], spheres.y[lane], spheres.z[lane] = centre
    spheres.radius[lane] = radius + ROUNDING * (_magnitude(centre) + radius)


@precise.inner
def _sphere_at(spheres: Record, lane: int) -> Sphere:
    return Sphere(spheres.x[lane], spheres.y[lane], spheres.z[lane], spheres.radius[lane])


@precise.inner
def _set_plane(planes: Record, lane: int, plane: Plane) -> None:
    planes.x[lane], planes.y[lane], planes.z[lane], planes.constant[lane] = plane


@precise.inner
def _plane_at(planes: Record, lane: int) -> Plane:
    return Plane(planes.x[lane], planes.y[lane], planes.z[lane], planes.constant[lane])


@precise.inner
def _plane(normal: Vector, apex: Vector, at_apex: float) -> Plane:
    return Plane(single(normal[0]), single(normal[1]), single(normal[2]), single(at_apex - dot(normal, apex)))


@precise.inner
def _frustum_planes(frustum: Record) -> FrustumPlanes:
    """A frustum, grown by its own margin and by one for rounding."""
    left, right, bottom, top = side_normals(frustum)
    across_rate = np.sqrt(larger(dot(left, left), dot(right, right)))
    up_rate = np.sqrt(larger(dot(bottom, bottom), dot(top, top)))
    apex, start_distance = as_tuple(frustum.apex), 1 / norm(frustum.near)
    margin = ROUNDING * _magnitude(apex) + 2 * TOUCH_M
    widening = np.sqrt(3.0) * frustum.margin_rad  # a ray is at most sqrt(3) times as long as its depth
    return FrustumPlanes(
        _plane(scaled(frustum.across, 1 / (1 + widening * across_rate)), apex, 0.0),
        _plane(scaled(frustum.up, 1 / (1 + widening * up_rate)), apex, 0.0),
        _plane(as_tuple(frustum.ahead), apex, margin * larger(across_rate, up_rate)),
        _plane(scaled(frustum.near, start_distance), apex, margin - start_distance),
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


@precise.inner
def pack_wedge(blocks: np.ndarray, place: int, element: int, wedge: Record, target: Vector) -> None:
    """Put wedge number `element` in a place of an `ElementTable`'s blocks."""
    block, lane = blocks[place // LANES], place % LANES
    middle = plus_scaled(wedge.start, wedge.axis, wedge.length / 2)
    offset = minus(target, middle)
    along = dot(wedge.axis, offset)
    block.element[lane] = element
    _set_sphere(block.bounds, lane, middle, wedge.length / 2 + TOUCH_M)
    block.axis_x[lane], block.axis_y[lane], block.axis_z[lane] = as_tuple(wedge.axis)
    block.target_along[lane] = along
    block.target_distance[lane] = norm(plus_scaled(offset, wedge.axis, -along))
    block.rounding[lane] = ROUNDING * (_magnitude(middle) + _magnitude(target) + wedge.length)


@precise.inner
def element_at(table: ElementTable, place: int) -> int:
    """The index of the facet or wedge in a place of a table."""
    return table.blocks[place // LANES].element[place % LANES]


@precise.inner
def bound_blocks(table: ElementTable, count: int) -> None:
    """Finish a table of `count` elements, by putting a sphere round each block."""
    for index in range(_blocks_for(count)):
        spheres, lanes = table.blocks[index].bounds, min(LANES, count - index * LANES)
        centre, radius = (0.0, 0.0, 0.0), 0.0
        for lane in range(lanes):
            centre = plus_scaled(centre, _sphere_at(spheres, lane), 1 / lanes)
        for lane in range(lanes):
            sphere = _sphere_at(spheres, lane)
            radius = larger(radius, norm(minus(sphere, centre)) + sphere.radius)
        _set_sphere(table.block_bounds[index // LANES], index % LANES, centre, radius)


# Testing. The loops over lanes have no branches (hence `&` for `and`), so that they compile to vector instructions.


@precise.inner
def _at_centre(plane: Plane, sphere: Sphere) -> float:
    return plane.constant + plane.x * sphere.x + plane.y * sphere.y + plane.z * sphere.z


@precise.inner
def _may_meet(frustum: FrustumPlanes, sphere: Sphere) -> bool:
    depth = _at_centre(frustum.ahead, sphere)
    within_width = abs(_at_centre(frustum.across, sphere)) <= depth + sphere.radius * frustum.across_rate
    within_height = abs(_at_centre(frustum.up, sphere)) <= depth + sphere.radius * frustum.up_rate
    return within_width & within_height & (_at_centre(frustum.near, sphere) >= -sphere.radius)


@precise.inner
def _with_bit(mask: Mask, lane: int, passes: bool) -> Mask:
    return Mask(mask | (Mask(1 << lane) if passes else Mask(0)))


@precise.inner
def _append_places(mask: Mask, block: int, first: int, stop: int, passed: np.ndarray, count: int) -> int:
    """Append to passed[:count] those of a block's places that are in first:stop and in its mask. Returns the count."""
    while mask:
        place = block * LANES + np.int64(trailing_zeros(mask))  # type: ignore[call-arg]
        if first <= place < stop:
            passed[count] = place
            count += 1
        mask = Mask(mask & Mask(mask - 1))  # clears the lowest bit
    return count


@precise.inner
def _note_mask(table: ElementTable, kept: int, block: int, mask: Mask) -> int:
    """Append a block and its mask to the table's first `kept`, unless the mask is empty. Returns their number.

    Reading a mask at once would take a branch that the processor mispredicts, and stall the next block's test.
    """
    table.blocks_met[kept], table.masks[kept] = block, mask
    return kept + (mask != 0)


@precise.inner
def _list_elements(table: ElementTable, size: int, kept: int, passed: np.ndarray) -> int:
    """List in `passed` the facets or wedges that the noted masks mark. Returns their number."""
    count = 0
    for note in range(kept):
        count = _append_places(table.masks[note], table.blocks_met[note], 0, size, passed, count)
    for index in range(count):
        passed[index] = element_at(table, passed[index])
    return count


@precise.inner
def _spheres_met(spheres: Record, frustum: FrustumPlanes) -> Mask:
    mask = Mask(0)
    for lane in range(LANES):
        mask = _with_bit(mask, lane, _may_meet(frustum, _sphere_at(spheres, lane)))
    return mask


@precise.inner
def _cull_blocks(block_bounds: np.ndarray, blocks: int, frustum: FrustumPlanes, passed: np.ndarray) -> int:
    """List in `passed` those of a table's first so many blocks that a frustum may meet. Returns their number."""
    count = 0
    for index in range(_blocks_for(blocks)):
        count = _append_places(_spheres_met(block_bounds[index], frustum), index, 0, blocks, passed, count)
    return count


@precise.inner
def cull_frusta(blocks: np.ndarray, first: int, stop: int, centre: Vector, radius: float, passed: np.ndarray) -> int:
    """List in `passed` the packed frusta of first:stop that may meet a sphere. Returns their number."""
    radius += ROUNDING * _magnitude(centre)
    sphere, count = Sphere(single(centre[0]), single(centre[1]), single(centre[2]), single(radius)), 0
    for index in range(first // LANES, _blocks_for(stop)):
        block, mask = blocks[index], Mask(0)
        for lane in range(LANES):
            frustum = FrustumPlanes(
                _plane_at(block.across, lane),
                _plane_at(block.up, lane),
                _plane_at(block.ahead, lane),
                _plane_at(block.near, lane),
                block.across_rate[lane],
                block.up_rate[lane],
            )
            mask = _with_bit(mask, lane, _may_meet(frustum, sphere))
        count = _append_places(mask, index, first, stop, passed, count)
    return count


@precise.inlined
def _blocks_with_edges_met(table: ElementTable, size: int, frustum: FrustumPlanes) -> int:
    """List in `table.blocks_met` the blocks in which a frustum meets some edge's sphere. Returns their number."""
    kept = 0
    for met in range(_cull_blocks(table.block_bounds, _blocks_for(size), frustum, table.blocks_met)):
        index = table.blocks_met[met]
        kept = _note_mask(table, kept, index, _spheres_met(table.blocks[index].bounds, frustum))
    return kept


@precise.inner
def cull_wedges(table: ElementTable, size: int, frustum: Record, passed: np.ndarray) -> int:
    """List in `passed` the wedges that may lead a frustum on to the table's target. Returns their number.

    The diffraction point, between the frustum's apex and the target, must be on the edge and in the frustum.
    """
    planes, kept = _frustum_planes(frustum), 0
    apex_x, apex_y, apex_z = single(frustum.apex[0]), single(frustum.apex[1]), single(frustum.apex[2])
    apex_rounding = single(ROUNDING * _magnitude(as_tuple(frustum.apex)))
    for met in range(_blocks_with_edges_met(table, size, planes)):
        index = table.blocks_met[met]
        block, mask = table.blocks[index], Mask(0)
        for lane in range(LANES):
            # This is `diffraction.keller_distance`, measured from the edge's middle, with a bound on its rounding.
            edge = _sphere_at(block.bounds, lane)
            axis_x, axis_y, axis_z = block.axis_x[lane], block.axis_y[lane], block.axis_z[lane]
            x, y, z = apex_x - edge.x, apex_y - edge.y, apex_z - edge.z
            apex_along = x * axis_x + y * axis_y + z * axis_z
            x, y, z = x - apex_along * axis_x, y - apex_along * axis_y, z - apex_along * axis_z
            apex_distance = np.sqrt(x * x + y * y + z * z)
            # Unfolded about the edge, the path is a straight line (Keller's law).
            slope = (block.target_along[lane] - apex_along) / (apex_distance + block.target_distance[lane])
            along = apex_along + slope * apex_distance
            error = (apex_rounding + block.rounding[lane]) * (single(1) + abs(slope))
            point = Sphere(edge.x + along * axis_x, edge.y + along * axis_y, edge.z + along * axis_z, error)
            mask = _with_bit(mask, lane, (abs(along) <= edge.radius + error) & _may_meet(planes, point))
        kept = _note_mask(table, kept, index, mask)
    return _list_elements(table, size, kept, passed)
