"""Find a frame's candidates by two wedges in turn, as over the roof of a vehicle that blocks the direct line."""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import dot, larger, minus, norm, plus_scaled, smaller, unit
from beamtwin.sim.radio.candidates import set_diffraction, start_candidate
from beamtwin.sim.radio.diffraction import in_open_angle, keller_distance
from beamtwin.sim.radio.occlusion import Segment, blocker_on, inverse_step, meets_box
from beamtwin.sim.radio.records import BS, NONE, TOUCH_M, Record, Scene

NEAR_LINE_M = 0.5
NEAR_DETOUR_M = 0.1
"""An edge grazes the direct line if its solid's box is this near to it, and the way round the edge this much longer."""
VEHICLE_WEDGES = 64
"""A solid of the site with more wedges than this is a block of buildings, and is not tried for two edges."""
MOST_BLOCKERS = 4
"""Edges of two different solids are paired while no more than this many solids cut the direct line."""
SHORTEST_HOP_M = 0.02
"""Two diffraction points nearer than this are at a vertex, where ray theory does not hold."""
SCREEN_N = 1.999
"""A wedge with a larger `n` is the edge of a screen."""


@precise.inner
def _length_slope(first: Record, second: Record, distance: float, ue: Vector) -> tuple[float, Vector, float]:
    """Put the first point this far along its edge, and the second where that makes the path shortest.

    Returns the derivative of the path's length by that distance, the first point, and the second's own distance.
    """
    point = plus_scaled(first.start, first.axis, distance)
    second_distance = keller_distance(second, minus(point, second.start), minus(ue, second.start))
    hop = unit(minus(plus_scaled(second.start, second.axis, second_distance), point))
    return dot(first.axis, minus(unit(point), hop)), point, second_distance


@precise.inner
def _sees(wedge: Record, other: Record) -> bool:
    """Whether any of another edge, but for its very ends, is in a wedge's open angle."""
    start, inset = minus(other.start, wedge.start), min(SHORTEST_HOP_M, other.length / 2)
    if in_open_angle(wedge, plus_scaled(start, other.axis, inset)):
        return True
    return in_open_angle(wedge, plus_scaled(start, other.axis, other.length - inset))


@precise.inner
def _diffraction_points(first: Record, second: Record, ue: Vector) -> tuple[bool, Vector, Vector]:
    """Whether two wedges diffract in turn from the BS to the UE, and where.

    The length is convex in the first point's place, so its slope has one root. The Illinois form of regula falsi finds
    it, between the latest estimate and an older one on the root's other side.
    """
    older, latest = TOUCH_M, first.length - TOUCH_M
    older_slope, point, second_distance = _length_slope(first, second, older, ue)
    if older_slope >= 0:
        return False, ue, ue
    latest_slope, point, second_distance = _length_slope(first, second, latest, ue)
    if latest_slope <= 0:
        return False, ue, ue
    for _ in range(60):
        estimate = (older * latest_slope - latest * older_slope) / (latest_slope - older_slope)
        slope, point, second_distance = _length_slope(first, second, estimate, ue)
        if abs(slope) < 1e-11:
            break
        if slope * latest_slope < 0:
            older, older_slope = latest, latest_slope
        else:
            older_slope /= 2
        latest, latest_slope = estimate, slope
    second_point = plus_scaled(second.start, second.axis, second_distance)
    hop = minus(second_point, point)
    valid = 0 <= second_distance <= second.length and norm(hop) > SHORTEST_HOP_M
    valid = valid and in_open_angle(first, hop) and in_open_angle(second, minus(point, second_point))
    return valid, point, second_point


@precise.inner
def _grazes_direct_line(wedge: Record, ue: Vector) -> bool:
    distance = keller_distance(wedge, minus(BS, wedge.start), minus(ue, wedge.start))
    point = plus_scaled(wedge.start, wedge.axis, smaller(larger(distance, 0.0), wedge.length))
    return norm(point) + norm(minus(ue, point)) - norm(ue) < NEAR_DETOUR_M


@precise.inner
def _add_pairs(wedges: np.ndarray, chosen: np.ndarray, ue: Vector, candidates: np.ndarray, count: int) -> int:
    """Append the candidates by any two of the chosen wedges. Returns the new count."""
    for first_index in chosen:
        first = wedges[first_index]
        if not in_open_angle(first, minus(BS, first.start)):
            continue
        for second_index in chosen:
            second = wedges[second_index]
            if first_index == second_index or not in_open_angle(second, minus(ue, second.start)):
                continue
            if not (_sees(first, second) and _sees(second, first)):
                continue
            valid, first_point, second_point = _diffraction_points(first, second, ue)
            # A hop within a screen's own plane has no one side to run on.
            in_screen = first.n > SCREEN_N and abs(dot(first.normal_0, minus(second_point, first_point))) < TOUCH_M
            if valid and not in_screen:
                candidate = start_candidate(candidates, count, 2, ue)
                set_diffraction(candidate, 0, first_index, first_point)
                set_diffraction(candidate, 1, second_index, second_point)
                count += 1
    return count


@precise.inner
def _is_small_and_near(solid: Record, is_body: bool, inverse: Vector) -> bool:
    """Whether a solid is tried. inverse: the `inverse_step` of the direct line."""
    small = is_body or solid.stop_wedge - solid.first_wedge <= VEHICLE_WEDGES
    return small and meets_box(solid, NEAR_LINE_M, BS, inverse)


@precise.inner
def find_double_diffraction(scene: Scene, ue: Vector, chosen: np.ndarray, candidates: np.ndarray, count: int) -> int:
    """Append the candidates by two wedges, each of which grazes the direct line or is on a solid that cuts it.

    chosen: a working buffer for a list of wedges. Returns the new count.
    """
    direct, inverse = Segment(BS, ue, BS, ue), inverse_step(BS, ue)
    blockers = 0
    for index, solid in enumerate(scene.solids):
        if _is_small_and_near(solid, index >= scene.site_solids, inverse) and blocker_on(scene, solid, direct) != NONE:
            blockers += 1
    size = 0  # chosen[:size] are the wedges that wait to be paired
    for index, solid in enumerate(scene.solids):
        if _is_small_and_near(solid, index >= scene.site_solids, inverse):
            is_blocker = blocker_on(scene, solid, direct) != NONE
            for edge in range(solid.first_wedge, solid.stop_wedge):
                if is_blocker or _grazes_direct_line(scene.wedges[edge], ue):
                    chosen[size] = edge
                    size += 1
            if blockers > MOST_BLOCKERS:  # pair each solid's edges only with each other
                count = _add_pairs(scene.wedges, chosen[:size], ue, candidates, count)
                size = 0
    return _add_pairs(scene.wedges, chosen[:size], ue, candidates, count)
