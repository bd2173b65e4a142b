"""An exact depth buffer for the view from a frustum's apex: a binary space partition (BSP) with no pixels.

Planes through the apex cut the view into cells. Each leaf cell holds the plane of the nearest occluder that fills it.
A facet is cut into pieces, one for each leaf that it reaches, and each piece is compared with its leaf's plane.
No ray is sampled, so a facet is found however small or far it is. All points are measured from the apex.
"""

from typing import NamedTuple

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
    plus_scaled,
    point_at,
    scaled,
    smaller,
    unit,
)
from beamtwin.sim.radio.buffers import BufferFull
from beamtwin.sim.radio.frusta import clip_polygon, clip_to_frustum, fit_window, side_plane
from beamtwin.sim.radio.records import TOUCH_M, VECTOR, Record, record
from beamtwin.sim.radio.reflectors import height

SKY_M = 1e30
ON_PLANE_M = 1e-6
PARALLEL_COS = 0.9999
UPRIGHT_SIN = 0.1
MOST_WINDOW_WASTE = 3.0
"""Two windows on a facet become one while that is at most this many times the area that they fill."""
ROOT_CELL = 0

CELL = record(normal=VECTOR, distance="f8", front_child="i4", parent="i4")
"""A leaf has `front_child` 0, and its view ends at normal . p = distance. Any other cell is cut by normal . p = 0, into
cell `front_child` on the positive side and the cell after that on the negative side."""

PIECE = record(cell="i8", first="i8", stop="i8")
"""A polygon points[first:stop] that has got as far as `cell` on its way down. The points after it are free."""


class Partition(NamedTuple):
    cells: np.ndarray
    points: np.ndarray
    """(point, 3): the buffer of polygons."""
    pieces: np.ndarray
    """A stack of the PIECE records that wait their turn."""


class LeafPiece(NamedTuple):
    """The polygon points[first:stop] of a facet that lies in one leaf, less what the leaf's occluder hides."""

    leaf: int
    first: int
    stop: int
    in_front: bool
    """It is nearer than the occluder."""
    visible: bool
    """It is in front, or in the occluder's own plane."""


def new_partition(capacity: int) -> Partition:
    return Partition(np.zeros(16 * capacity, CELL), np.zeros((4 * capacity, 3)), np.zeros(capacity, PIECE))


@precise.inner
def clear_partition(cells: np.ndarray) -> int:
    """Leave one leaf, which sees as far as the sky. Returns the number of cells."""
    root = cells[ROOT_CELL]
    assign(root.normal, (0.0, 0.0, 0.0))
    root.distance, root.front_child = SKY_M, 0
    return 1


@precise.inner
def box_may_show(cells: np.ndarray, stack: np.ndarray, box: Record, apex: Vector, home: int) -> tuple[bool, int]:
    """False only if a box is hidden; and the smallest cell that holds it whole. home: a cell that is known to."""
    centre = minus(box.centre, apex)
    index, waiting, straddles = home, 0, False
    while True:
        cell = cells[index]
        middle, reach = dot(cell.normal, centre), box_reach(box.half_size, cell.normal)
        if not cell.front_child:
            if middle - reach < cell.distance:
                return True, home
            if waiting == 0:
                return False, home
            waiting -= 1
            index = stack[waiting].cell
        elif abs(middle) < reach:  # on both sides: the front first, and the back later
            if waiting == len(stack):
                return True, home
            stack[waiting].cell = cell.front_child + 1
            index, waiting, straddles = cell.front_child, waiting + 1, True
        else:
            index = cell.front_child + 1 if middle < 0 else cell.front_child
            if not straddles:
                home = index


@precise.inner
def _height_range(points: np.ndarray, first: int, stop: int, normal: Vector) -> tuple[float, float]:
    """The least and the greatest of normal . p over a polygon."""
    low, high = SKY_M, -SKY_M
    for index in range(first, stop):
        value = dot(normal, point_at(points, index))
        low, high = smaller(low, value), larger(high, value)
    return low, high


@precise.inner
def _push_piece(pieces: np.ndarray, waiting: int, cell: int, first: int, stop: int) -> int:
    """Returns the number of pieces that then wait."""
    if waiting >= len(pieces):
        raise BufferFull
    piece = pieces[waiting]
    piece.cell, piece.first, piece.stop = cell, first, stop
    return waiting + 1


@precise.inner
def _pop_to_leaf(partition: Partition, waiting: int, facet: Record) -> tuple[int, LeafPiece]:
    """Take the top piece of a facet off the stack, and follow it down to a leaf.

    Where a cell's plane cuts it, the front part goes on and the back part joins the stack. Returns the number of pieces
    that then wait, and the part that arrives.
    """
    cells, points, pieces = partition
    waiting -= 1
    index, first, stop = pieces[waiting].cell, pieces[waiting].first, pieces[waiting].stop
    while stop - first >= 3:
        cell = cells[index]
        normal = as_tuple(cell.normal)
        low, high = _height_range(points, first, stop, normal)
        if not cell.front_child:
            in_front = low < cell.distance - TOUCH_M
            if in_front and high > cell.distance:
                first, stop = stop, clip_polygon(points, first, stop, scaled(normal, -1.0), -cell.distance, stop)
            coplanar = low < cell.distance + TOUCH_M and abs(dot(normal, facet.normal)) > PARALLEL_COS
            return waiting, LeafPiece(index, first, stop, in_front, in_front or coplanar)
        if low < -TOUCH_M and high > TOUCH_M:
            back_stop = clip_polygon(points, first, stop, scaled(normal, -1.0), 0.0, stop)
            waiting = _push_piece(pieces, waiting, cell.front_child + 1, stop, back_stop)
            first, stop = back_stop, clip_polygon(points, first, stop, normal, 0.0, back_stop)
            index = cell.front_child
        else:
            index = cell.front_child + 1 if low + high < 0 else cell.front_child
    return waiting, LeafPiece(index, first, stop, False, False)


@precise.inner
def _is_bounded_by(cells: np.ndarray, points: np.ndarray, leaf: int, piece: LeafPiece, plane: Vector) -> bool:
    """Whether a leaf already ends at a plane, as near as matters to a piece.

    A second cut there would leave a crack of no width between two walls, and every box behind them would show in it.
    """
    index = leaf
    while index != ROOT_CELL:
        parent = cells[cells[index].parent]
        sense = 1.0 if parent.front_child == index else -1.0
        if sense * dot(parent.normal, plane) > PARALLEL_COS:
            low, high = _height_range(points, piece.first, piece.stop, plus_scaled(plane, parent.normal, -sense))
            if larger(-low, high) < 2 * TOUCH_M:
                return True
        index = cells[index].parent
    return False


@precise.inner
def _cut_leaf(
    cells: np.ndarray, points: np.ndarray, leaf: int, count: int, piece: LeafPiece, plane: Vector, slack: float
) -> tuple[int, int]:
    """Cut a leaf by a plane through the apex, if a side of the piece lies in that plane.

    plane: its normal, towards the piece. Returns the leaf that then holds the piece, and the number of cells.
    """
    plane = unit(plane)
    on_plane = 0
    for index in range(piece.first, piece.stop):
        if dot(plane, point_at(points, index)) < ON_PLANE_M + slack:
            on_plane += 1
    if on_plane < 2 or _is_bounded_by(cells, points, leaf, piece, plane):
        return leaf, count
    if count + 2 > len(cells):
        raise BufferFull
    for child in (count, count + 1):
        cells[child] = cells[leaf]
        cells[child].parent = leaf
    assign(cells[leaf].normal, plane)
    cells[leaf].front_child = count
    return count, count + 2


@precise.inner
def _occlude(
    partition: Partition, count: int, piece: LeafPiece, facet: Record, vertices: np.ndarray, frustum: Record
) -> int:
    """Cut a piece's leaf down to the piece's outline, and let its facet end the view there. Returns the cell count."""
    cells, points, leaf, apex = partition.cells, partition.points, piece.leaf, as_tuple(frustum.apex)
    apex_height = height(facet, apex)
    normal, distance = scaled(facet.normal, -np.copysign(1.0, apex_height)), abs(apex_height)

    # The outline may end at the facet's own sides. Upright ones go first: they cut the view into columns, which few
    # later facets straddle.
    for upright in (True, False):
        for side in range(facet.first_vertex, facet.stop_vertex):
            if (abs(vertices[side].inward[2]) < UPRIGHT_SIN) == upright:
                plane = side_plane(facet, vertices[side], apex, facet.slack)
                leaf, count = _cut_leaf(cells, points, leaf, count, piece, plane, facet.slack)

    # It may also end where the facet passes behind the leaf's occluder, or behind the frustum's start.
    at_occluder = plus_scaled(normal, cells[leaf].normal, -distance / cells[leaf].distance)
    at_start = plus_scaled(scaled(frustum.near, distance), normal, -1.0)
    for plane in (at_occluder, at_start):
        leaf, count = _cut_leaf(cells, points, leaf, count, piece, plane, facet.slack)

    assign(cells[leaf].normal, normal)
    cells[leaf].distance = distance
    return count


@precise.inner
def add_occluder(
    partition: Partition, count: int, home: int, facet: Record, vertices: np.ndarray, frustum: Record
) -> tuple[int, bool]:
    """Let a facet hide what is behind it. Returns the number of cells, and whether any of the facet is visible.

    count: the number of cells so far. home: a cell that holds the whole facet.
    """
    first, stop = clip_to_frustum(facet, vertices, frustum, partition.points)
    waiting, visible = _push_piece(partition.pieces, 0, home, first, stop), False
    while waiting:
        waiting, piece = _pop_to_leaf(partition, waiting, facet)
        visible |= piece.visible
        if piece.in_front:
            count = _occlude(partition, count, piece, facet, vertices, frustum)
    return count, visible


@precise.inner
def _merge_new_window(windows: np.ndarray, count: int) -> int:
    """Take windows[count] into windows[:count], merged with others where little is wasted. Returns the new count."""
    index = 0
    while index < count:
        new, old = windows[count], windows[index]
        left, right = smaller(new.left, old.left), larger(new.right, old.right)
        bottom, top = smaller(new.bottom, old.bottom), larger(new.top, old.top)
        area, filled_area = (right - left) * (top - bottom), new.filled_area + old.filled_area
        if area <= MOST_WINDOW_WASTE * filled_area:
            # The old one leaves the list. The union becomes the new window, and is tried against all the others.
            count -= 1
            windows[index] = windows[count]
            union = windows[count]
            union.left, union.right, union.bottom, union.top = left, right, bottom, top
            union.filled_area = smaller(filled_area, area)
            index = 0
        else:
            index += 1
    if count + 1 >= len(windows):
        raise BufferFull
    return count + 1


@precise.inner
def find_windows(
    partition: Partition, home: int, facet: Record, vertices: np.ndarray, frustum: Record, windows: np.ndarray
) -> int:
    """Write a few windows that cover the visible parts of a facet, and return their number. home: as above."""
    first, stop = clip_to_frustum(facet, vertices, frustum, partition.points)
    waiting, count = _push_piece(partition.pieces, 0, home, first, stop), 0
    while waiting:
        waiting, piece = _pop_to_leaf(partition, waiting, facet)
        if piece.visible:
            fit_window(windows[count], frustum, partition.points, piece.first, piece.stop)
            count = _merge_new_window(windows, count)
    return count
