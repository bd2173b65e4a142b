"""Decide which of a frame's candidates are paths: drop the faint, the repeated and the blocked, cheapest test first."""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.sim.radio.algebra import larger, minus, norm, point_at
from beamtwin.sim.radio.candidates import SHORTEST_SEGMENT_M, is_diffracted, measure, segment
from beamtwin.sim.radio.fields import set_field
from beamtwin.sim.radio.foliage import Foliage, foliage_amplitude
from beamtwin.sim.radio.occlusion import path_blocker, plainly_blocks
from beamtwin.sim.radio.power_bound import power_bound, reflection_bound
from beamtwin.sim.radio.records import CANDIDATE, NONE, Record, Scene

SAME_POINT_M = 2e-3
"""Candidates whose points are all this near are one path: a reflection on a seam, or off two copies of a wall."""
SLOTS = 2**16
SCRAMBLE = 40503
"""Knuth's multiplier for a hash of 16 bits."""


class Physics(NamedTuple):
    """The radio settings, as kernels take them."""

    wavenumber: float
    """2 pi over the wavelength, in rad/m."""
    max_depth: int
    diffraction: bool
    least_power_ratio: float
    """The least power of a diffracted path, over that of the frame's strongest path."""
    foliage: Foliage


class CandidateBuffers(NamedTuple):
    """Working buffers for the candidates of one UE in one frame."""

    candidates: np.ndarray
    """The accepted ones come first. A search appends after them, and those that pass are moved up to join them."""
    by_length: np.ndarray
    """The indices of the accepted ones, shortest first."""
    blockers: np.ndarray
    """The facet that last blocked a candidate of each `_slot`, or NONE if that was clear.

    It only orders the tests, so any facet will do to start with."""


def new_candidate_buffers(capacity: int) -> CandidateBuffers:
    return CandidateBuffers(np.zeros(capacity, CANDIDATE), np.zeros(capacity, np.int64), np.zeros(SLOTS, np.int32))


@precise.inner
def _segments_agree(one: Record, other: Record, index: int) -> bool:
    direction, length = segment(one, index)
    return norm(minus(direction, segment(other, index)[0])) * length < SAME_POINT_M


@precise.inner
def _is_same_path(one: Record, other: Record) -> bool:
    """For two candidates of about the same length."""
    if one.depth != other.depth:
        return False
    farthest = 0.0
    for step in range(one.depth):
        if one.diffracts[step] != other.diffracts[step]:
            return False
        farthest = larger(farthest, norm(minus(point_at(one.points, step + 1), point_at(other.points, step + 1))))
    if farthest < SAME_POINT_M or not (one.in_corner or other.in_corner):
        return farthest < SAME_POINT_M
    # At grazing incidence, the step out of a corner slides the points far along the path. So compare its two ends.
    return _segments_agree(one, other, 0) and _segments_agree(one, other, one.depth)


@precise.inner
def _count_no_longer(candidates: np.ndarray, by_length: np.ndarray, length: float) -> int:
    """How many of the sorted candidates are no longer than this, by bisection."""
    low, high = 0, len(by_length)
    while low < high:
        middle = (low + high) // 2
        if candidates[by_length[middle]].length <= length:
            low = middle + 1
        else:
            high = middle
    return low


@precise.inner
def _is_repeat(candidates: np.ndarray, by_length: np.ndarray, place: int, candidate: Record) -> bool:
    """Whether a candidate, whose length belongs at `place` among the sorted ones, is one of them."""
    while place > 0 and candidate.length - candidates[by_length[place - 1]].length < SAME_POINT_M:
        place -= 1
    while place < len(by_length) and candidates[by_length[place]].length - candidate.length < SAME_POINT_M:
        if _is_same_path(candidates[by_length[place]], candidate):
            return True
        place += 1
    return False


@precise.inner
def _attenuate(candidate: Record, amplitude: float) -> None:
    """Scale a candidate's field, and set its power."""
    candidate.power = 0.0
    for entry in range(4):
        candidate.jones[entry] *= amplitude
        candidate.power += (candidate.jones[entry].real ** 2 + candidate.jones[entry].imag ** 2) / 2


@precise.inner
def _slot(candidate: Record) -> int:
    """A hash of a candidate's wedges and facets. Most candidates come back in the next frame, blocked alike."""
    key = 0
    for step in range(candidate.depth):
        key = (key + 2 * candidate.element[step] + candidate.diffracts[step] + 1) * SCRAMBLE % SLOTS
    return key


@precise.inner
def _is_blocked(scene: Scene, candidate: Record, blockers: np.ndarray, slot: int) -> bool:
    """The slot's last blocker is tried first, and updated."""
    last = blockers[slot]
    if not (NONE < last < len(scene.facets) and plainly_blocks(scene.facets[last], scene.vertices, candidate)):
        blockers[slot] = path_blocker(scene, candidate)
    return blockers[slot] != NONE


@precise.inner
def accept_candidates(
    scene: Scene, physics: Physics, buffers: CandidateBuffers, accepted: int, stop: int, strongest: float
) -> tuple[int, float]:
    """Test candidates[accepted:stop]. Those that are paths get their fields, and join candidates[:accepted].

    strongest: the greatest power so far. Returns the new values of `accepted` and `strongest`.
    """
    candidates, by_length, blockers = buffers
    for index in range(accepted, stop):  # a loop of its own, so that the processor overlaps the square roots
        candidate = candidates[index]
        has_directions = measure(candidate) >= SHORTEST_SEGMENT_M  # false for NaN too
        bound = power_bound(scene, candidate, physics.wavenumber) if is_diffracted(candidate) else np.inf
        candidate.power = bound if has_directions else 0.0
    for index in range(accepted, stop):
        candidate = candidates[index]
        least_power = strongest * physics.least_power_ratio if is_diffracted(candidate) else 0.0
        if not candidate.power > least_power:
            continue
        slot = _slot(candidate)
        was_clear = blockers[slot] == NONE  # then it is likelier to be faint than blocked, and its field comes first
        if not was_clear and _is_blocked(scene, candidate, blockers, slot):
            continue
        if not candidate.power * reflection_bound(scene, candidate, physics.wavenumber) > least_power:
            continue
        place = _count_no_longer(candidates, by_length[:accepted], candidate.length)
        if _is_repeat(candidates, by_length[:accepted], place, candidate):
            continue
        set_field(scene, candidate, physics.wavenumber)
        _attenuate(candidate, 1.0)
        if not candidate.power > least_power or (was_clear and _is_blocked(scene, candidate, blockers, slot)):
            continue
        _attenuate(candidate, foliage_amplitude(physics.foliage, candidate.points, candidate.depth + 1))
        if candidate.power > least_power:
            strongest = larger(strongest, candidate.power)
            for later in range(accepted, place, -1):  # make room in the sorted list
                by_length[later] = by_length[later - 1]
            candidates[accepted], by_length[place] = candidate, accepted
            accepted += 1
    return accepted, strongest
