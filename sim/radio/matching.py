"""Match frusta, `LANES` at a time, with the wedges or reflectors that may lead them on to one target, the UE or the BS.

This is `culling` for many frusta against many things. Each step runs over the whole batch before the next begins, and
writes its results without a branch. The processor then overlaps the steps' long chains of arithmetic.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, dot, larger, minus, norm, plus_scaled
from beamtwin.sim.radio.culling import (
    FLOATS,
    FRUSTUM_BLOCK,
    LANES,
    ROUNDING,
    SPHERE_BLOCK,
    Mask,
    Sphere,
    append_places,
    blocks_for,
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
from beamtwin.sim.radio.records import TOUCH_M, Record, record

FEW_BLOCKS = 16
"""So many are quicker to test than to cull as wholes."""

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
BLOCK_MATCH = record(frustum="i4", block="i4", mask="u4")
"""A frustum, by its place in the batch, and which of one block's elements pass with it."""
MATCH = record(frustum="i4", element="i4")


class ElementTable(NamedTuple):
    """Wedges or reflectors, with the buffers to match them in. Neighbours should be added in turn."""

    blocks: np.ndarray
    """ELEMENT_BLOCK."""
    block_bounds: np.ndarray
    """SPHERE_BLOCK: one sphere round each of those blocks."""
    blocks_met: np.ndarray
    """A list of blocks."""
    batch: np.ndarray
    """One FRUSTUM_BLOCK."""
    block_matches: np.ndarray
    matches: np.ndarray
    """MATCH: where `match_wedges` and `match_reflectors` list what they find. They return how many that is."""


def new_element_table(elements: int) -> ElementTable:
    blocks = new_blocks(elements, ELEMENT_BLOCK)
    return ElementTable(
        blocks,
        block_bounds=new_blocks(len(blocks), SPHERE_BLOCK),
        blocks_met=np.zeros(len(blocks), np.int64),
        batch=new_blocks(0, FRUSTUM_BLOCK),
        block_matches=np.zeros(LANES * len(blocks), BLOCK_MATCH),
        matches=np.zeros(LANES * elements, MATCH),
    )


@precise.inner
def pack_reflector(blocks: np.ndarray, place: int, element: int, target_image: Vector) -> None:
    """Put facet number `element` in a place of an `ElementTable`'s blocks."""
    block, lane = blocks[place // LANES], place % LANES
    block.element[lane] = element
    set_sphere(block.bounds, lane, target_image, 0.0)


@precise.inner
def pack_wedge(blocks: np.ndarray, place: int, element: int, wedge: Record, target: Vector) -> None:
    """Put wedge number `element` in a place of an `ElementTable`'s blocks."""
    block, lane = blocks[place // LANES], place % LANES
    middle = plus_scaled(wedge.start, wedge.axis, wedge.length / 2)
    offset = minus(target, middle)
    along = dot(wedge.axis, offset)
    block.element[lane] = element
    set_sphere(block.bounds, lane, middle, wedge.length / 2 + TOUCH_M)
    block.axis_x[lane], block.axis_y[lane], block.axis_z[lane] = as_tuple(wedge.axis)
    block.target_along[lane] = along
    block.target_distance[lane] = norm(plus_scaled(offset, wedge.axis, -along))
    block.rounding[lane] = ROUNDING * (magnitude(middle) + magnitude(target) + wedge.length)


@precise.inner
def element_at(table: ElementTable, place: int) -> int:
    """The index of the facet or wedge in a place of a table."""
    return table.blocks[place // LANES].element[place % LANES]


@precise.inner
def bound_blocks(table: ElementTable, finished: int, size: int) -> None:
    """Finish a table of `size` elements, by putting a sphere round each block. finished: its size when last done."""
    if blocks_for(size) <= FEW_BLOCKS:
        return
    for index in range(finished // LANES if blocks_for(finished) > FEW_BLOCKS else 0, blocks_for(size)):
        spheres, lanes = table.blocks[index].bounds, min(LANES, size - index * LANES)
        centre, radius = (0.0, 0.0, 0.0), 0.0
        for lane in range(lanes):
            centre = plus_scaled(centre, sphere_at(spheres, lane), 1 / lanes)
        for lane in range(lanes):
            sphere = sphere_at(spheres, lane)
            radius = larger(radius, norm(minus(sphere, centre)) + sphere.radius)
        set_sphere(table.block_bounds[index // LANES], index % LANES, centre, radius)


@precise.inner
def match_reflectors(table: ElementTable, size: int, batch: Record, frusta: int) -> int:
    """The reflectors in which the target's image may lie within each of a FRUSTUM_BLOCK's first so many frusta."""
    return _list_matches(table, size, _match_spheres(table, size, batch, frusta))


@precise.inner
def match_wedges(table: ElementTable, size: int, frusta: np.ndarray) -> int:
    """The wedges that may diffract each of up to `LANES` frusta to the target.

    The diffraction point, between the frustum's apex and the target, must be on the edge and in the frustum.
    """
    pack_frusta(frusta, table.batch)
    batch, kept = table.batch[0], 0
    for note in range(_match_spheres(table, size, batch, len(frusta))):
        frustum, index = table.block_matches[note].frustum, table.block_matches[note].block
        mask = _diffraction_points_met(table.blocks[index], batch, frustum, as_tuple(frusta[frustum].apex))
        kept = _note(table.block_matches, kept, frustum, index, mask)
    return _list_matches(table, size, kept)


@precise.inner
def _match_spheres(table: ElementTable, size: int, batch: Record, frusta: int) -> int:
    """List in `table.block_matches` the elements whose spheres each frustum may meet. Returns the list's length."""
    blocks, kept = blocks_for(size), 0
    for frustum in range(frusta):
        planes, count = planes_at(batch, frustum), blocks
        if blocks > FEW_BLOCKS:
            count = 0
            for index in range(blocks_for(blocks)):
                mask = spheres_met(table.block_bounds[index], planes)
                count = append_places(mask, index, 0, blocks, table.blocks_met, count)
        for met in range(count):
            index = table.blocks_met[met] if blocks > FEW_BLOCKS else met
            kept = _note(table.block_matches, kept, frustum, index, spheres_met(table.blocks[index].bounds, planes))
    return kept


@precise.inlined
def _diffraction_points_met(wedges: Record, batch: Record, frustum: int, apex: Vector) -> Mask:
    """This is `diffraction.keller_distance` for a block, from each edge's middle, with a bound on its rounding."""
    planes, mask = planes_at(batch, frustum), Mask(0)
    apex_x, apex_y, apex_z = single(apex[0]), single(apex[1]), single(apex[2])
    apex_rounding = single(ROUNDING * magnitude(apex))
    for lane in range(LANES):
        edge = sphere_at(wedges.bounds, lane)
        axis_x, axis_y, axis_z = wedges.axis_x[lane], wedges.axis_y[lane], wedges.axis_z[lane]
        x, y, z = apex_x - edge.x, apex_y - edge.y, apex_z - edge.z
        apex_along = x * axis_x + y * axis_y + z * axis_z
        x, y, z = x - apex_along * axis_x, y - apex_along * axis_y, z - apex_along * axis_z
        apex_distance = np.sqrt(x * x + y * y + z * z)
        # Unfolded about the edge, the path is a straight line (Keller's law).
        slope = (wedges.target_along[lane] - apex_along) / (apex_distance + wedges.target_distance[lane])
        along = apex_along + slope * apex_distance
        error = (apex_rounding + wedges.rounding[lane]) * (single(1) + abs(slope))
        point = Sphere(edge.x + along * axis_x, edge.y + along * axis_y, edge.z + along * axis_z, error)
        mask = with_bit(mask, lane, (abs(along) <= edge.radius + error) & may_meet(planes, point))
    return mask


@precise.inner
def _note(block_matches: np.ndarray, kept: int, frustum: int, block: int, mask: Mask) -> int:
    """Append to block_matches[:kept], unless the mask is empty. Returns the new length."""
    note = block_matches[kept]
    note.frustum, note.block, note.mask = frustum, block, mask
    return kept + (mask != 0)


@precise.inner
def _list_matches(table: ElementTable, size: int, kept: int) -> int:
    """List a MATCH for each bit of table.block_matches[:kept]. Returns their number."""
    count = 0
    for note in table.block_matches[:kept]:
        mask = note.mask
        while mask:
            place = note.block * LANES + lowest_lane(mask)
            if place < size:
                table.matches[count].frustum, table.matches[count].element = note.frustum, element_at(table, place)
                count += 1
            mask = without_lowest_lane(mask)
    return count
