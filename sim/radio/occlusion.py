"""Whether anything blocks a segment or a candidate path."""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import cross, dot, larger, minus, plus_scaled, point_at, smaller
from beamtwin.sim.radio.candidates import SHORTEST_SEGMENT_M, segment
from beamtwin.sim.radio.records import NONE, TOUCH_M, Record, Scene
from beamtwin.sim.radio.reflectors import contains, height


class Segment(NamedTuple):
    """A straight piece of a path. Against a facet that touches one of its ends, the lifted end is used."""

    start: Vector
    end: Vector
    lifted_start: Vector
    """The start, moved a hair off its own surface into open space."""
    lifted_end: Vector


@precise.inlined
def _cuts(facet: Record, vertices: np.ndarray, line: Segment) -> bool:
    """Whether a segment passes through a facet."""
    start, end = line.start, line.end
    start_height, end_height = height(facet, start), height(facet, end)
    if abs(start_height) < TOUCH_M:
        start, start_height = line.lifted_start, height(facet, line.lifted_start)
    if abs(end_height) < TOUCH_M:
        end, end_height = line.lifted_end, height(facet, line.lifted_end)
    if (start_height > 0) == (end_height > 0):
        return False
    crossing = plus_scaled(start, minus(end, start), start_height / (start_height - end_height))
    return contains(facet, vertices, crossing)


@precise.inner
def inverse_step(start: Vector, end: Vector) -> Vector:
    """The reciprocals of a segment's extent along x, y and z."""
    x, y, z = minus(end, start)
    return 1 / (x if x else 1e-30), 1 / (y if y else 1e-30), 1 / (z if z else 1e-30)


@precise.inner
def meets_box(box: Record, margin: float, start: Vector, inverse: Vector) -> bool:
    """The slab test: whether a segment, given by its start and `inverse_step`, meets a box grown by a margin."""
    enters, leaves = 0.0, 1.0  # as shares of the segment
    for axis in range(3):
        middle = (box.centre[axis] - start[axis]) * inverse[axis]
        half = (box.half_size[axis] + margin) * abs(inverse[axis])
        enters, leaves = larger(enters, middle - half), smaller(leaves, middle + half)
    return enters <= leaves


@precise.inner
def solid_cuts(scene: Scene, solid: Record, line: Segment) -> bool:
    for index in range(solid.first_facet, solid.stop_facet):  # noqa: SIM110 (Numba has no `any` of a generator)
        if _cuts(scene.facets[index], scene.vertices, line):
            return True
    return False


@precise.inner
def is_blocked(scene: Scene, line: Segment, last_blocker: np.ndarray) -> bool:
    """Whether a body or the site cuts a segment.

    last_blocker: (1,), the facet of the site that last cut one. It is tried first, and updated.
    """
    if scene.site_facets > 0 and _cuts(scene.facets[last_blocker[0]], scene.vertices, line):
        return True
    inverse = inverse_step(line.start, line.end)
    for index in range(scene.site_solids, len(scene.solids)):
        solid = scene.solids[index]
        if meets_box(solid, 0.0, line.start, inverse) and solid_cuts(scene, solid, line):
            return True
    index = 0
    while index < len(scene.nodes):
        node = scene.nodes[index]
        if not meets_box(node, 0.0, line.start, inverse):
            index = node.stop_node  # skip all that is in this box
        elif node.facet > NONE and _cuts(scene.facets[node.facet], scene.vertices, line):
            last_blocker[0] = node.facet
            return True
        else:
            index += 1
    return False


@precise.inner
def _lifted(scene: Scene, candidate: Record, index: int) -> Vector:
    """candidate.points[index], moved a hair into open space, so that its own surface does not block it.

    Both of its segments end at this one point, so no path can slip through a surface that touches the reflector.
    """
    point = point_at(candidate.points, index)
    step = index - 1  # the interaction at this point, and the segment that leads to it
    if index == 0:  # the BS
        return plus_scaled(point, segment(candidate, index)[0], SHORTEST_SEGMENT_M / 2)
    if step == candidate.depth:  # the UE
        return plus_scaled(point, segment(candidate, step)[0], -SHORTEST_SEGMENT_M / 2)
    if candidate.diffracts[step]:
        return plus_scaled(point, scene.wedges[candidate.element[step]].outward, 2 * TOUCH_M)
    # A reflection moves back along its incoming segment until it is TOUCH_M above the reflector, or half way.
    back = minus(point_at(candidate.points, index - 1), point)
    rise = abs(dot(scene.facets[candidate.element[step]].normal, back))
    return plus_scaled(point, back, smaller(TOUCH_M / rise, 0.5))


@precise.inner
def is_clear(scene: Scene, candidate: Record, last_blocker: np.ndarray) -> bool:
    """Whether nothing cuts a candidate's segments, and nothing lies against the faces of its wedges."""
    end, lifted_end = point_at(candidate.points, candidate.depth + 1), _lifted(scene, candidate, candidate.depth + 1)
    for index in range(candidate.depth, -1, -1):  # from the UE, whose segment is the likeliest to be blocked
        start, lifted_start = point_at(candidate.points, index), _lifted(scene, candidate, index)
        if is_blocked(scene, Segment(start, end, lifted_start, lifted_end), last_blocker):
            return False
        end, lifted_end = start, lifted_start

    # An edge that lies against another surface, as a wall's foot does, is no wedge. A short probe runs from just
    # outside the edge to just above each face, and meets that surface.
    for step in range(candidate.depth):
        if candidate.diffracts[step] and candidate.element[step] < scene.site_wedges:
            wedge, start = scene.wedges[candidate.element[step]], _lifted(scene, candidate, step + 1)
            for normal, sense in ((wedge.normal_0, -1.0), (wedge.normal_n, 1.0)):
                along_face = cross(wedge.axis, normal)
                on_face = plus_scaled(point_at(candidate.points, step + 1), along_face, 8 * TOUCH_M * sense)
                end = plus_scaled(on_face, normal, 2 * TOUCH_M)
                if is_blocked(scene, Segment(start, end, start, end), last_blocker):
                    return False
    return True
