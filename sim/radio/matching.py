"""Match frusta, `LANES` at a time, with the wedges or reflectors that may lead them on to one target, the UE or the BS.

This is `culling` for many frusta against many things. The things are packed in blocks, with a box round each. One test
finds the frusta that meet a block's box, and each of those is then tested against the whole block.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, dot, larger, minus, norm, plus_scaled, smaller
from beamtwin.sim.radio.culling import (
    FLOATS,
    FRUSTUM_BLOCK,
    LANES,
    NOTE,
    ROUNDING,
    SPHERE_BLOCK,
    Mask,
    Sphere,
    add_note,
    lanes_within,
    lowest_lane,
    magnitude,
    may_meet,
    new_blocks,
    pack_frusta,
    planes_at,
    set_sphere,
    single,
    sphere_at,
    spheres_met,
    with_bit,
    without_lowest_lane,
)
from beamtwin.sim.radio.records import TOUCH_M, VECTOR, Record, record
from beamtwin.sim.radio.shape_culling import box_met

ELEMENT_BLOCK = record(
    element=("i4", (LANES,)),  # the index of the wedge or facet
    bounds=SPHERE_BLOCK,  # round a wedge, or round the target's image in a facet
    axis_x=FLOATS,  # of a wedge, as are the rest
    axis_y=FLOATS,
    axis_z=FLOATS,
    target_along=FLOATS,  # the target's place along the edge, from its middle
    target_distance=FLOATS,  # and from the edge's line
    rounding=FLOATS,  # a bound on the error of those
)
BLOCK_BOX = record(low=VECTOR, high=VECTOR, lanes="i8")
"""The corners of the box round a block's elements, and how many of its lanes they fill."""
MATCH = record(frustum="i4", element="i4")
"""A frustum, by its place in the batch, and a wedge or facet that passes with it."""


class ElementTable(NamedTuple):
    """Wedges or reflectors, with the buffers to match them in. Its size is the number of its blocks that are in use.

    Neighbours should be added in turn, and `start_block` called before any that lie elsewhere.
    """

    blocks: np.ndarray
    """ELEMENT_BLOCK."""
    boxes: np.ndarray
    """BLOCK_BOX: one for each of those."""
    batch: np.ndarray
    """One FRUSTUM_BLOCK."""
    notes: np.ndarray
    """NOTE: which of a block's elements pass with a frustum. Its index is block * LANES + frustum."""
    matches: np.ndarray
    """MATCH: where `match_wedges` and `match_reflectors` list what they find. They return how many that is."""


def new_element_table(elements: int, starts: int) -> ElementTable:
    """starts: the most calls of `start_block`."""
    blocks = new_blocks(elements + starts * LANES, ELEMENT_BLOCK)
    return ElementTable(
        blocks,
        boxes=np.zeros(len(blocks), BLOCK_BOX),
        batch=new_blocks(0, FRUSTUM_BLOCK),
        notes=np.zeros(LANES * len(blocks), NOTE),
        matches=np.zeros(LANES * elements, MATCH),
    )


@precise.inner
def start_block(table: ElementTable, size: int) -> int:
    """Append an empty block to a table. Returns its size."""
    box = table.boxes[size]
    box.lanes = 0
    for axis in range(3):
        box.low[axis], box.high[axis] = np.inf, -np.inf
    return size + 1


@precise.inlined
def _add(table: ElementTable, size: int, element: int, start: Vector, end: Vector) -> tuple[int, int]:
    """Give a lane of the last block to an element that lies between two points. Returns the size and the lane."""
    if table.boxes[size - 1].lanes == LANES:
        size = start_block(table, size)
    box = table.boxes[size - 1]
    lane = box.lanes
    for axis in range(3):
        box.low[axis] = smaller(box.low[axis], smaller(start[axis], end[axis]))
        box.high[axis] = larger(box.high[axis], larger(start[axis], end[axis]))
    table.blocks[size - 1].element[lane], box.lanes = element, lane + 1
    return size, lane


@precise.inlined
def add_reflector(table: ElementTable, size: int, element: int, target_image: Vector) -> int:
    """Append facet number `element` to a table. Returns its size."""
    size, lane = _add(table, size, element, target_image, target_image)
    set_sphere(table.blocks[size - 1].bounds, lane, target_image, 0.0)
    return size


@precise.inlined
def add_wedge(table: ElementTable, size: int, element: int, wedge: Record, target: Vector) -> int:
    """Append wedge number `element` to a table. Returns its size."""
    size, lane = _add(table, size, element, as_tuple(wedge.start), plus_scaled(wedge.start, wedge.axis, wedge.length))
    block, middle = table.blocks[size - 1], plus_scaled(wedge.start, wedge.axis, wedge.length / 2)
    offset = minus(target, middle)
    along = dot(wedge.axis, offset)
    set_sphere(block.bounds, lane, middle, wedge.length / 2 + TOUCH_M)
    block.axis_x[lane], block.axis_y[lane], block.axis_z[lane] = as_tuple(wedge.axis)
    block.target_along[lane] = along
    block.target_distance[lane] = norm(plus_scaled(offset, wedge.axis, -along))
    block.rounding[lane] = ROUNDING * (magnitude(middle) + magnitude(target) + wedge.length)
    return size


@precise.inner
def match_reflectors(table: ElementTable, size: int, batch: Record, frusta: int) -> int:
    """The reflectors in which the target's image may lie within each of a FRUSTUM_BLOCK's first so many frusta."""
    kept = 0
    for index in range(size):
        near = _at_box(table.boxes[index], batch, frusta)
        while near:
            frustum, near = lowest_lane(near), without_lowest_lane(near)
            mask = spheres_met(table.blocks[index].bounds, planes_at(batch, frustum))
            kept = _note(table, kept, frustum, index, mask)
    return _list_matches(table, kept)


@precise.inner
def match_wedges(table: ElementTable, size: int, frusta: np.ndarray) -> int:
    """The wedges that may diffract each of up to `LANES` frusta to the target.

    The diffraction point, between the frustum's apex and the target, must be on the edge and in the frustum.
    """
    pack_frusta(frusta, table.batch)
    batch, kept = table.batch[0], 0
    for index in range(size):
        near = _at_box(table.boxes[index], batch, len(frusta))
        while near:
            frustum, near = lowest_lane(near), without_lowest_lane(near)
            kept = _note(table, kept, frustum, index, _diffraction_points_met(table.blocks[index], batch, frustum))
    return _list_matches(table, kept)


@precise.inlined
def _at_box(box: Record, batch: Record, frusta: int) -> Mask:
    """Which of a batch's first so many frusta may meet a BLOCK_BOX."""
    if box.lanes == 0:
        return Mask(0)
    half_size = plus_scaled((TOUCH_M, TOUCH_M, TOUCH_M), minus(box.high, box.low), 0.5)
    centre = plus_scaled(box.low, minus(box.high, box.low), 0.5)
    return Mask(lanes_within(0, 0, frusta) & box_met(batch, centre, half_size))


@precise.inlined
def _diffraction_points_met(wedges: Record, batch: Record, frustum: int) -> Mask:
    """This is `diffraction.keller_distance` for a block, from each edge's middle, with a bound on its rounding."""
    planes, apex, mask = planes_at(batch, frustum), sphere_at(batch.apex, frustum), Mask(0)
    for lane in range(LANES):
        edge = sphere_at(wedges.bounds, lane)
        axis_x, axis_y, axis_z = wedges.axis_x[lane], wedges.axis_y[lane], wedges.axis_z[lane]
        x, y, z = apex.x - edge.x, apex.y - edge.y, apex.z - edge.z
        apex_along = x * axis_x + y * axis_y + z * axis_z
        x, y, z = x - apex_along * axis_x, y - apex_along * axis_y, z - apex_along * axis_z
        apex_distance = np.sqrt(x * x + y * y + z * z)
        # Unfolded about the edge, the path is a straight line (Keller's law).
        slope = (wedges.target_along[lane] - apex_along) / (apex_distance + wedges.target_distance[lane])
        along = apex_along + slope * apex_distance
        error = (apex.radius + wedges.rounding[lane]) * (single(1) + abs(slope))
        point = Sphere(edge.x + along * axis_x, edge.y + along * axis_y, edge.z + along * axis_z, error)
        mask = with_bit(mask, lane, (abs(along) <= edge.radius + error) & may_meet(planes, point))
    return mask


@precise.inlined
def _note(table: ElementTable, kept: int, frustum: int, block: int, mask: Mask) -> int:
    """`add_note` for the lanes that are in use."""
    in_use = lanes_within(0, 0, table.boxes[block].lanes)
    return add_note(table.notes, kept, block * LANES + frustum, Mask(mask & in_use))


@precise.inner
def _list_matches(table: ElementTable, kept: int) -> int:
    """List a MATCH for each bit of table.notes[:kept]. Returns their number."""
    count = 0
    for note in table.notes[:kept]:
        block, frustum, mask = table.blocks[note.index // LANES], note.index % LANES, note.mask
        while mask:
            table.matches[count].frustum, table.matches[count].element = frustum, block.element[lowest_lane(mask)]
            count, mask = count + 1, without_lowest_lane(mask)
    return count
