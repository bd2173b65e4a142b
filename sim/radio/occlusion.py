"""Whether anything blocks a segment or a candidate path."""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import cross, dot, larger, minus, plus_scaled, point_at, smaller
from beamtwin.sim.radio.candidates import SHORTEST_SEGMENT_M, segment
from beamtwin.sim.radio.records import NONE, TOUCH_M, Record, Scene
from beamtwin.sim.radio.reflectors import at_zero_height, contains, crossing, height


class Segment(NamedTuple):
    """A straight piece of a path. Against a facet that touches one of its ends, the lifted end is used."""

    start: Vector
    end: Vector
    lifted_start: Vector
    """The start, moved a hair off its own surface into open space."""
    lifted_end: Vector


@precise.inlined
def cuts(facet: Record, vertices: np.ndarray, line: Segment) -> bool:
    """Whether a segment passes through a facet."""
    start, end = line.start, line.end
    start_height, end_height = height(facet, start), height(facet, end)
    if abs(start_height) < TOUCH_M:
        start, start_height = line.lifted_start, height(facet, line.lifted_start)
    if abs(end_height) < TOUCH_M:
        end, end_height = line.lifted_end, height(facet, line.lifted_end)
    if (start_height > 0) == (end_height > 0):
        return False
    return contains(facet, vertices, at_zero_height(start, end, start_height, end_height))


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
def blocker_on(scene: Scene, solid: Record, line: Segment) -> int:
    """A facet of a solid that cuts a segment, or NONE."""
    for index in range(solid.first_facet, solid.stop_facet):
        if cuts(scene.facets[index], scene.vertices, line):
            return index
    return NONE


@precise.inner
def segment_blocker(scene: Scene, line: Segment) -> int:
    """A facet of a body or of the site that cuts a segment, or NONE."""
    inverse = inverse_step(line.start, line.end)
    for solid in scene.solids[scene.site_solids :]:
        if meets_box(solid, 0.0, line.start, inverse):
            facet = blocker_on(scene, solid, line)
            if facet != NONE:
                return facet
    index = 0
    while index < len(scene.nodes):
        node = scene.nodes[index]
        if not meets_box(node, 0.0, line.start, inverse):
            index = node.stop_node  # skip all that is in this box
        elif node.facet > NONE and cuts(scene.facets[node.facet], scene.vertices, line):
            return node.facet
        else:
            index += 1
    return NONE


@precise.inner
def off_edge(wedge: Record, point: Vector) -> Vector:
    """A point of an edge, moved a hair into open space."""
    return plus_scaled(point, wedge.outward, 2 * TOUCH_M)


@precise.inner
def face_probe(wedge: Record, point: Vector, to_face_0: bool) -> Segment:
    """A short segment from just outside a point of an edge to just above one of its faces.

    An edge that lies against another surface, as a wall's foot does, is no wedge. A probe meets that surface.
    """
    normal, sense = (wedge.normal_0, -1.0) if to_face_0 else (wedge.normal_n, 1.0)
    on_face = plus_scaled(point, cross(wedge.axis, normal), 8 * TOUCH_M * sense)
    start, end = off_edge(wedge, point), plus_scaled(on_face, normal, 2 * TOUCH_M)
    return Segment(start, end, start, end)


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
        return off_edge(scene.wedges[candidate.element[step]], point)
    # A reflection moves back along its incoming segment until it is TOUCH_M above the reflector, or half way.
    back = minus(point_at(candidate.points, index - 1), point)
    rise = abs(dot(scene.facets[candidate.element[step]].normal, back))
    return plus_scaled(point, back, smaller(TOUCH_M / rise, 0.5))


@precise.inner
def plainly_blocks(facet: Record, vertices: np.ndarray, candidate: Record) -> bool:
    """Whether a facet cuts a candidate's segment, clear of both of its ends.

    Then `path_blocker` finds one too, since the boxes that it tries first reach past their facets by TOUCH_M or more.
    """
    for index in range(candidate.depth + 1):
        start, end = point_at(candidate.points, index), point_at(candidate.points, index + 1)
        crosses, point = crossing(facet, start, end)
        is_clear_of_ends = smaller(abs(height(facet, start)), abs(height(facet, end))) > TOUCH_M
        if crosses & is_clear_of_ends and contains(facet, vertices, point):
            return True
    return False


@precise.inner
def path_blocker(scene: Scene, candidate: Record) -> int:
    """A facet that cuts one of a candidate's segments or lies against a face of its wedges, or NONE."""
    end, lifted_end = point_at(candidate.points, candidate.depth + 1), _lifted(scene, candidate, candidate.depth + 1)
    for index in range(candidate.depth, -1, -1):  # from the UE, whose segment is the likeliest to be blocked
        start, lifted_start = point_at(candidate.points, index), _lifted(scene, candidate, index)
        facet = segment_blocker(scene, Segment(start, end, lifted_start, lifted_end))
        if facet != NONE:
            return facet
        end, lifted_end = start, lifted_start

    for step in range(candidate.depth):
        if candidate.diffracts[step] and candidate.element[step] < scene.site_wedges:
            wedge, point = scene.wedges[candidate.element[step]], point_at(candidate.points, step + 1)
            for to_face_0 in (True, False):
                facet = segment_blocker(scene, face_probe(wedge, point, to_face_0))
                if facet != NONE:
                    return facet
    return NONE
