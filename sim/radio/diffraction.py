"""Find a frame's candidates by one wedge: alone, or with one reflection before or after it."""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import dot, larger, minus, plus_scaled
from beamtwin.sim.radio.body_frusta import BodyFrusta
from beamtwin.sim.radio.candidates import set_diffraction, set_reflection, start_candidate
from beamtwin.sim.radio.culling import LANES
from beamtwin.sim.radio.frusta import aim_through_facet
from beamtwin.sim.radio.matching import ElementTable, add_wedge, match_wedges, start_block
from beamtwin.sim.radio.records import BS, TOUCH_M, ImageTree, Record, Scene, WedgeIndex
from beamtwin.sim.radio.reflectors import height, image_of, reflection_point
from beamtwin.sim.radio.ue_visibility import SearchBuffers, list_wedges

NOWHERE = (math.nan, math.nan, math.nan)
STANDING_COS = 0.99
"""An edge stands on a reflector if it is this near to the reflector's normal."""


class BsWedges(NamedTuple):
    """The wedges that the BS may see in one frame, which all its users share."""

    table: ElementTable
    size: int


@precise.inner
def in_open_angle(wedge: Record, offset: Vector) -> bool:
    """Whether a point, measured from the wedge's edge, is outside the wedge's material."""
    return larger(dot(wedge.normal_0, offset), dot(wedge.normal_n, offset)) >= -TOUCH_M


@precise.inner
def keller_distance(wedge: Record, source: Vector, target: Vector) -> float:
    """How far along an edge's line the shortest way between two points meets it. All is measured from its start.

    There both rays make the same angle with the edge: Keller's law of diffraction.
    """
    source_along, target_along = dot(wedge.axis, source), dot(wedge.axis, target)
    source_distance = math.sqrt(larger(dot(source, source) - source_along * source_along, 1e-30))
    target_distance = math.sqrt(larger(dot(target, target) - target_along * target_along, 1e-30))
    return (source_along * target_distance + target_along * source_distance) / (source_distance + target_distance)


@precise.inlined
def _diffraction_point(wedge: Record, source: Vector, target: Vector) -> tuple[bool, Vector]:
    """Whether a wedge diffracts from one point to another, and where on its line; NOWHERE if either is inside it."""
    source, target = minus(source, wedge.start), minus(target, wedge.start)
    if not (in_open_angle(wedge, source) and in_open_angle(wedge, target)):
        return False, NOWHERE
    distance = keller_distance(wedge, source, target)
    return 0 <= distance <= wedge.length, plus_scaled(wedge.start, wedge.axis, distance)


@precise.inner
def _above_foot(wedge: Record, facet: Record) -> tuple[bool, Vector]:
    """Whether an edge stands on a facet's plane, on the BS's side; and its point just clear of that plane."""
    rise = dot(facet.normal, wedge.axis)
    if abs(rise) < STANDING_COS:
        return False, NOWHERE
    distance = (np.copysign(TOUCH_M, height(facet, BS)) - height(facet, wedge.start)) / rise
    return 0 <= distance <= wedge.length, plus_scaled(wedge.start, wedge.axis, distance)


@precise.inner
def add_with_reflection(
    scene: Scene, edge: int, reflector: int, reflects_first: bool, ue: Vector, candidates: np.ndarray, count: int
) -> int:
    """Append the candidate by a wedge and a reflector, if there is one. Returns the new count."""
    wedge, facet = scene.wedges[edge], scene.facets[reflector]
    reflected_end, other_end = (BS, ue) if reflects_first else (ue, BS)
    image = image_of(reflected_end, facet)
    valid, point = _diffraction_point(wedge, image, other_end)
    if abs(height(facet, point)) < TOUCH_M:  # never true of NOWHERE
        # If the edge lies in the reflector's plane, the wedge's coefficient holds this reflection already. If it stands
        # on the reflector, this is the corner at its foot. Both orders are one path there, kept as reflected first.
        if not reflects_first:
            return count
        valid, point = _above_foot(wedge, facet)
    if not valid:
        return count
    valid, reflection = reflection_point(facet, scene.vertices, image, point)
    if not valid:
        return count
    candidate = start_candidate(candidates, count, 2, ue)
    set_reflection(candidate, 0 if reflects_first else 1, reflector, reflection)
    set_diffraction(candidate, 1 if reflects_first else 0, edge, point)
    return count + 1


@precise.inlined
def _add_if_open(scene: Scene, edge: int, target: Vector, table: ElementTable, size: int) -> int:
    """Append a wedge to a table, unless the target is behind both of its faces. Returns the table's size."""
    wedge = scene.wedges[edge]
    return add_wedge(table, size, edge, wedge, target) if in_open_angle(wedge, minus(target, wedge.start)) else size


@precise.inner
def start_wedge_table(scene: Scene, site_wedges: np.ndarray, target: Vector, table: ElementTable) -> int:
    """Fill a table with those of some of the site's wedges that are open to a target. Returns its size."""
    size = start_block(table, 0)
    for edge in site_wedges:
        size = _add_if_open(scene, edge, target, table, size)
    return size


@precise.inner
def add_body_wedges(scene: Scene, target: Vector, table: ElementTable, site_size: int) -> int:
    """Put the bodies' wedges that are open to a target after the site's in a table. Returns its size."""
    size = site_size
    for body in scene.solids[scene.site_solids :]:
        size = start_block(table, size)
        for edge in range(body.first_wedge, body.stop_wedge):
            size = _add_if_open(scene, edge, target, table, size)
    return size


@precise.inner
def find_single_diffraction(scene: Scene, bs_wedges: BsWedges, ue: Vector, candidates: np.ndarray, count: int) -> int:
    """Append the candidates by one wedge alone. Returns the new count."""
    for block in range(bs_wedges.size):
        for edge in bs_wedges.table.blocks[block].element[: bs_wedges.table.boxes[block].lanes]:
            valid, point = _diffraction_point(scene.wedges[edge], BS, ue)
            if valid:
                set_diffraction(start_candidate(candidates, count, 1, ue), 0, edge, point)
                count += 1
    return count


@precise.inner
def find_reflection_then_diffraction(
    scene: Scene,
    wedge_index: WedgeIndex,
    tree: ImageTree,
    body_frusta: BodyFrusta,
    ue: Vector,
    ue_reflectors: np.ndarray,
    search: SearchBuffers,
    candidates: np.ndarray,
    count: int,
) -> int:
    """Match the BS's frusta of one reflection with the wedges that the UE may see. Returns the new count."""
    table, passed = search.table, search.passed
    site_wedges = list_wedges(wedge_index, ue_reflectors, search.wedge_marks, passed)
    size = add_body_wedges(scene, ue, table, start_wedge_table(scene, passed[:site_wedges], ue, table))
    off_site = tree.frusta[tree.level_starts[1] : tree.level_starts[2]]
    off_bodies = tree.frusta[body_frusta.first : body_frusta.first_order_stop]
    for frusta in (off_site, off_bodies):
        for first in range(0, len(frusta), LANES):
            found = match_wedges(table, size, frusta[first : first + LANES])
            for match in table.matches[:found]:
                reflector = frusta[first + match.frustum].reflector
                count = add_with_reflection(scene, match.element, reflector, True, ue, candidates, count)
    return count


@precise.inner
def find_diffraction_then_reflection(
    scene: Scene,
    bs_wedges: BsWedges,
    ue: Vector,
    ue_reflectors: np.ndarray,
    search: SearchBuffers,
    candidates: np.ndarray,
    count: int,
) -> int:
    """Match a frustum from the UE, off each of its reflectors, with the BS's wedges. Returns the new count."""
    for first in range(0, len(ue_reflectors), LANES):
        reflectors = ue_reflectors[first : first + LANES]
        frusta = search.reflected_frusta[: len(reflectors)]
        for place, reflector in enumerate(reflectors):
            aim_through_facet(frusta[place], scene.facets[reflector], ue)
        found = match_wedges(bs_wedges.table, bs_wedges.size, frusta)
        for match in bs_wedges.table.matches[:found]:
            count = add_with_reflection(scene, match.element, reflectors[match.frustum], False, ue, candidates, count)
    return count
