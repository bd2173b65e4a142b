"""Which facets of a large site the UE may see, by an occlusion horizon (after Downs, Moller and Sequin, 2001).

The view all round is cut into four sectors, and each of those into upright columns. The site's hierarchy of boxes is
swept outwards, ring by ring. A column keeps the slopes that the facets passed so far cover across its whole width, and
a box that is covered in all of its columns is skipped. So some hidden facets are kept, but no visible one is lost.

In a sector, a point's depth is its distance along the sector's axis, and its slope is its rise over its depth.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import box_reach, dot, larger, minus, smaller
from beamtwin.sim.radio.frusta import side_plane
from beamtwin.sim.radio.ground import Ground
from beamtwin.sim.radio.marks import mark
from beamtwin.sim.radio.records import NONE, Record, Scene, record
from beamtwin.sim.radio.reflectors import height, is_facing

SECTOR_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0))
COLUMNS = 256
RINGS = 512
RINGS_PER_ROOT_M = 4.0
"""Ring n starts at a depth of (n / 4) squared metres: it is 5 m wide at 100 m, and the last one starts at 16 km."""
PATCH_FACETS = 8
"""So many facets of the ground are tested as one box."""
CLEAR_M = 1e-3
"""A facet hides nothing from a UE that is this near to its plane."""
FAR = 1e30

COLUMN = record(
    ground="f8",  # the ground hides every slope up to this
    low="f8",  # other facets hide the slopes from low to high
    high="f8",
    rim_depth="f8",  # from here on, a ray may have got beneath the ground
)
RING = record(boxes="i8", occluders="i8")
"""The first node of each of two lists: the boxes that start in the ring, and the facets that ended just before it."""


class Horizon(NamedTuple):
    """Working buffers for one sector."""

    columns: np.ndarray
    rings: np.ndarray
    next_node: np.ndarray
    """(node,): the one after it in its ring's list, or NONE."""
    lows: np.ndarray
    """(column + 1,): the slopes that one facet spans, at each border between columns."""
    highs: np.ndarray


class Sector(NamedTuple):
    ue: Vector
    ahead: Vector
    across: Vector


class Extent(NamedTuple):
    """Bounds on a box as a sector sees it. It has no columns if it is outside the sector."""

    near: float
    far: float
    first_column: int
    stop_column: int
    bottom: float
    """The least slope."""
    top: float


def new_horizon(scene: Scene) -> Horizon:
    columns, rings, next_node = np.zeros(COLUMNS, COLUMN), np.zeros(RINGS, RING), np.zeros(len(scene.nodes), np.int32)
    return Horizon(columns, rings, next_node, np.zeros(COLUMNS + 1), np.zeros(COLUMNS + 1))


@precise.inner
def _ring_at(depth: float) -> int:
    return int(smaller(RINGS_PER_ROOT_M * math.sqrt(larger(depth, 0.0)), RINGS - 1.0))


@precise.inner
def _over_depth(middle: float, reach: float, per_near: float, per_far: float) -> tuple[float, float]:
    """The least and the greatest of a coordinate over the depth, in a box. per_near, per_far: 1 over its depths."""
    low, high = middle - reach, middle + reach
    return smaller(low * per_near, low * per_far), larger(high * per_near, high * per_far)


@precise.inlined
def _extent(box: Record, sector: Sector) -> Extent:
    centre = minus(box.centre, sector.ue)
    depth, reach = dot(sector.ahead, centre), box_reach(box.half_size, sector.ahead)
    near, far = larger(depth - reach, 1 / FAR), larger(depth + reach, 1 / FAR)
    left, right = _over_depth(dot(sector.across, centre), box_reach(box.half_size, sector.across), 1 / near, 1 / far)
    bottom, top = _over_depth(centre[2], box.half_size[2], 1 / near, 1 / far)
    if depth + reach < 0 or left >= 1 or right < -1:
        return Extent(near, far, 0, 0, bottom, top)
    first, last = int((larger(left, -1.0) + 1) * COLUMNS / 2), int((smaller(right, 1.0) + 1) * COLUMNS / 2)
    return Extent(near, far, first, min(last + 1, COLUMNS), bottom, top)


@precise.inner
def _clear(horizon: Horizon, rim: np.ndarray, sector: Sector) -> None:
    """Start a sector with nothing hidden, and with the root of the hierarchy waiting in the first ring."""
    for column in horizon.columns:
        column.ground, column.low, column.high, column.rim_depth = -np.inf, FAR, -FAR, FAR
    for edge in rim:
        extent = _extent(edge, sector)
        for column in horizon.columns[extent.first_column : extent.stop_column]:
            column.rim_depth = smaller(column.rim_depth, extent.near)
    for ring in horizon.rings:
        ring.boxes = ring.occluders = NONE
    horizon.rings[0].boxes, horizon.next_node[0] = 0, NONE


@precise.inlined
def _may_show(columns: np.ndarray, extent: Extent) -> bool:
    for index in range(extent.first_column, extent.stop_column):
        column = columns[index]
        if extent.top > column.ground and (
            extent.top > column.high or larger(extent.bottom, column.ground) < column.low
        ):
            return True
    return False


@precise.inlined
def _span_slopes(horizon: Horizon, facet: Record, vertices: np.ndarray, sector: Sector, extent: Extent) -> None:
    """Set `horizon.lows` and `highs` at the borders of a facet's columns. Where it is absent, low is above high."""
    borders = range(extent.first_column, extent.stop_column + 1)
    for border in borders:
        horizon.lows[border], horizon.highs[border] = -FAR, FAR
    for side in range(facet.first_vertex, facet.stop_vertex):
        # The facet lies where plane . (ahead + x across + slope up) >= 0, so each side bounds the slope by a line in x.
        plane = side_plane(facet, vertices[side], sector.ue, 0.0)
        rise = plane[2] if plane[2] else 1 / FAR
        at_middle, rate = -dot(plane, sector.ahead) / rise, -dot(plane, sector.across) / rise
        for border in borders:
            slope = at_middle + rate * (border * (2 / COLUMNS) - 1)
            if rise > 0:
                horizon.lows[border] = larger(horizon.lows[border], slope)
            else:
                horizon.highs[border] = smaller(horizon.highs[border], slope)


@precise.inlined
def _raise_horizon(horizon: Horizon, extent: Extent, is_ground: bool) -> None:
    """Let the facet of `_span_slopes` hide what it covers. It is convex, so a column's borders decide that."""
    lows, highs = horizon.lows, horizon.highs
    for index in range(extent.first_column, extent.stop_column):
        if lows[index] > highs[index] or lows[index + 1] > highs[index + 1]:
            continue
        column = horizon.columns[index]
        low, high = larger(lows[index], lows[index + 1]), smaller(highs[index], highs[index + 1])
        if low <= column.ground or (is_ground and extent.far <= column.rim_depth):
            column.ground = larger(column.ground, high)
        elif low <= high and low <= column.high and high >= column.low:
            column.low, column.high = smaller(column.low, low), larger(column.high, high)
        elif high - low > larger(column.high - column.low, 0.0):  # apart from what is covered: keep the taller
            column.low, column.high = low, high


@precise.inlined
def _visit_leaf(scene: Scene, ground: Ground, sector: Sector, horizon: Horizon, index: int, seen: np.ndarray) -> None:
    """Unless a leaf's facet is hidden, mark it and queue it as an occluder."""
    node, ue = scene.nodes[index], sector.ue
    facet, is_ground = scene.facets[node.facet], ground.has_facet[node.facet]
    if is_ground and height(facet, ue) * np.copysign(1.0, facet.normal[2]) > CLEAR_M:
        mark(seen, node.facet)  # a slope that faces the UE hides no more than the crest that ends it
        return
    extent = _extent(node, sector)
    if not _may_show(horizon.columns, extent):
        return
    if is_facing(facet, ue):
        mark(seen, node.facet)
    east, north, _ = minus(ue, node.centre)
    if is_ground and abs(east) <= node.half_size[0] and abs(north) <= node.half_size[1]:
        for column in horizon.columns:  # the UE may be beneath the ground, as in a tunnel
            column.rim_depth = 0.0
    ring_after = _ring_at(extent.far) + 1
    may_fill_a_column = extent.stop_column - extent.first_column > 2
    if may_fill_a_column and ring_after < RINGS and abs(height(facet, ue)) > CLEAR_M:
        ring = horizon.rings[ring_after]
        horizon.next_node[index], ring.occluders = ring.occluders, index


@precise.inlined
def _visit_box(scene: Scene, ground: Ground, sector: Sector, horizon: Horizon, index: int, seen: np.ndarray) -> None:
    """Unless a node is hidden, queue its two halves; or visit its leaves, if it is one or a small patch of ground."""
    nodes, stop = scene.nodes, scene.nodes[index].stop_node
    extent = _extent(nodes[index], sector)
    if not _may_show(horizon.columns, extent):
        return
    if stop == index + 1 or (stop - index < 2 * PATCH_FACETS and ground.has_facet[nodes[stop - 1].facet]):
        for leaf in range(index, stop):
            if nodes[leaf].facet != NONE:
                _visit_leaf(scene, ground, sector, horizon, leaf, seen)
        return
    for child in (index + 1, np.int64(nodes[index + 1].stop_node)):
        box = nodes[child]
        near = dot(sector.ahead, minus(box.centre, sector.ue)) - box_reach(box.half_size, sector.ahead)
        ring = horizon.rings[max(_ring_at(near), _ring_at(extent.near))]
        horizon.next_node[child], ring.boxes = ring.boxes, child


@precise.inner
def mark_ue_facets(scene: Scene, ground: Ground, ue: Vector, horizon: Horizon, seen: np.ndarray) -> None:
    """Mark in `seen` the site's facets that face the UE, less most of those that the site hides."""
    for ahead in SECTOR_AXES:
        sector = Sector(ue, ahead, (-ahead[1], ahead[0], 0.0))
        _clear(horizon, ground.rim, sector)
        for ring in horizon.rings:
            while ring.occluders != NONE:
                node = scene.nodes[ring.occluders]
                ring.occluders = horizon.next_node[ring.occluders]
                extent = _extent(node, sector)
                _span_slopes(horizon, scene.facets[node.facet], scene.vertices, sector, extent)
                _raise_horizon(horizon, extent, ground.has_facet[node.facet])
            while ring.boxes != NONE:
                index = ring.boxes
                ring.boxes = horizon.next_node[index]
                _visit_box(scene, ground, sector, horizon, index, seen)
