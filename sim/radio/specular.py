"""Find a frame's specular candidates by the image method.

A frustum that holds the UE names a sequence of reflectors, and its apex is the BS's image in them. The reflection
points follow by tracing back from the UE towards each image in turn.

Frusta that meet a body must be made anew in every frame, and most of them would be those of `max_depth` reflections.
So those are never made. A path's last reflector is found from the UE's end instead: it is one in which the UE's image
lies within the frustum of the reflections before.

In a concave corner, two or three reflections can fall on one point, with no segment between them to order them by or to
carry the field. Such a path is the limit of its neighbours, so it is traced back from a point just beside the UE. It
still ends at the UE, and by Fermat's principle its length is right to second order.
"""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, minus, norm, plus_scaled, smaller
from beamtwin.sim.radio.body_frusta import BodyFrusta
from beamtwin.sim.radio.candidates import SHORTEST_SEGMENT_M, set_reflection, start_candidate
from beamtwin.sim.radio.culling import LANES, cull_frusta
from beamtwin.sim.radio.frusta import ROOT_FRUSTA
from beamtwin.sim.radio.matching import add_reflector, match_reflectors, start_block
from beamtwin.sim.radio.records import NONE, TOUCH_M, ImageTree, Record, Scene
from beamtwin.sim.radio.reflectors import crossing, height, image_of, near_rectangle, reflection_point
from beamtwin.sim.radio.ue_visibility import SearchBuffers

CORNER_M = TOUCH_M / 10
"""A reflection this near to the plane of the reflector before it is in a corner."""
SIDESTEP_M = TOUCH_M / 2
"""How far a path is moved out of a corner. Close to the BS it is less, so that it turns by at most SIDESTEP_RAD."""
SIDESTEP_RAD = 1e-3
SIDESTEPS = ((0.82, 0.21, 0.53), (0.14, -0.69, -0.71), (-0.24, 0.88, -0.41), (-0.72, -0.40, 0.57))
"""The directions to try: towards the vertices of a tetrahedron that is turned to line up with nothing."""


@precise.inner
def _trace_back(
    scene: Scene, frusta: np.ndarray, last_frustum: int, last_reflector: int, aim: Vector, candidate: Record
) -> tuple[bool, float]:
    """Set a candidate's reflections, last first, for the path that arrives at `aim`: the UE, or a point beside it.

    The path runs along frusta[last_frustum], and then off `last_reflector` unless that is NONE.
    Returns whether there is such a path, and a sidestep in metres. That is 0 unless a corner is why there is no path,
    and then it is how far to move the aim to get out of that corner.
    """
    last = frusta[last_frustum]
    if last_reflector == NONE:
        incident, reflector, image = frusta[last.parent], last.reflector, as_tuple(last.apex)
    else:
        incident, reflector, image = last, last_reflector, image_of(last.apex, scene.facets[last_reflector])
    last_image, target, corner_after = image, aim, False
    for step in range(candidate.depth - 1, -1, -1):
        # The frustum `incident` lights `reflector`, in which the BS has `image`. The path goes on to `target`.
        valid, point = reflection_point(scene.facets[reflector], scene.vertices, image, target)
        # Whether this reflection shares a corner with the one before it; `corner_after`, with the one after it.
        corner_before = step > 0 and abs(height(scene.facets[incident.reflector], point)) < CORNER_M
        if corner_after and norm(minus(target, point)) < 2 * SHORTEST_SEGMENT_M:
            valid = False
        if not valid:
            if not (corner_before or corner_after):
                return False, 0.0
            # Turn the ray from the image by this angle, which moves the aim in proportion to the path's length.
            angle = smaller(SIDESTEP_M / norm(minus(point, image)), SIDESTEP_RAD)
            return False, angle * norm(minus(aim, last_image))
        set_reflection(candidate, step, reflector, point)
        if step > 0:
            target, corner_after = point, corner_before
            incident, reflector, image = frusta[incident.parent], incident.reflector, as_tuple(incident.apex)
    return True, 0.0


@precise.inner
def _add_candidate(
    scene: Scene,
    frusta: np.ndarray,
    last_frustum: int,
    last_reflector: int,
    ue: Vector,
    candidates: np.ndarray,
    count: int,
) -> int:
    """Append the path along a frustum, then off `last_reflector` unless that is NONE, if any. Returns the count."""
    depth = 0 if last_reflector == NONE else 1
    ancestor = last_frustum
    while ancestor >= ROOT_FRUSTA:  # one reflection for each frustum back to the root
        depth, ancestor = depth + 1, frusta[ancestor].parent
    candidate = start_candidate(candidates, count, depth, ue)
    found, sidestep = _trace_back(scene, frusta, last_frustum, last_reflector, ue, candidate)
    if sidestep > 0:
        candidate.in_corner = True
        for direction in SIDESTEPS:
            aim = plus_scaled(ue, direction, sidestep)
            found, _ = _trace_back(scene, frusta, last_frustum, last_reflector, aim, candidate)
            if found:
                break
    return count + 1 if found else count


@precise.inlined
def _may_end_on(facets: np.ndarray, frustum: Record, reflector: int, ue: Vector) -> bool:
    """False only if `_trace_back` would give up at its first step, as it mostly would. This is far quicker."""
    facet = facets[reflector]
    crosses, point = crossing(facet, image_of(frustum.apex, facet), ue)
    in_corner = frustum.reflector != NONE and abs(height(facets[frustum.reflector], point)) < CORNER_M
    return (crosses & near_rectangle(facet, point)) | in_corner


@precise.inner
def find_specular(
    scene: Scene,
    tree: ImageTree,
    body_frusta: BodyFrusta,
    ue: Vector,
    ue_reflectors: np.ndarray,
    search: SearchBuffers,
    candidates: np.ndarray,
) -> int:
    """Write the direct path and every specular one, blocked or not, into `candidates`. Returns their number."""
    frusta, table, passed = tree.frusta, search.table, search.passed
    deepest_first, site_stop = tree.level_starts[-2], tree.level_starts[-1]
    start_candidate(candidates, 0, 0, ue)  # the direct path
    count = 1

    # Off the site alone: the site's frusta that hold the UE.
    hits = cull_frusta(tree.blocks, ROOT_FRUSTA, site_stop, ue, 0.0, passed)
    for frustum in passed[:hits]:
        count = _add_candidate(scene, frusta, frustum, NONE, ue, candidates, count)
    if len(scene.solids) == scene.site_solids:  # no bodies
        return count

    # The last reflector from the UE's end. After the site alone it is a body's, and those come first in the table. The
    # site's deepest frusta have no reflection to spare.
    size = start_block(table, 0)
    for reflector in ue_reflectors:
        if reflector >= scene.site_facets:
            size = add_reflector(table, size, reflector, image_of(ue, scene.facets[reflector]))
    on_bodies, size = size, start_block(table, size)
    for reflector in ue_reflectors:
        if reflector < scene.site_facets:
            size = add_reflector(table, size, reflector, image_of(ue, scene.facets[reflector]))
    for blocks, first, stop, reflectors in (
        (tree.blocks, 0, deepest_first, on_bodies),
        (body_frusta.blocks, body_frusta.first, body_frusta.stop, size),
    ):
        for block, start in enumerate(range(first, stop, LANES)):
            found = match_reflectors(table, reflectors, blocks[block], min(LANES, stop - start))
            for match in table.matches[:found]:
                frustum, reflector = start + match.frustum, match.element
                if _may_end_on(scene.facets, frusta[frustum], reflector, ue):
                    count = _add_candidate(scene, frusta, frustum, reflector, ue, candidates, count)
    return count
