"""Writing and reading CANDIDATE records."""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import minus, norm, point_at, scaled, set_point, smaller
from beamtwin.sim.radio.buffers import BufferFull
from beamtwin.sim.radio.records import Record

SHORTEST_SEGMENT_M = 1e-6
"""Rounding leaves a shorter segment no direction."""


@precise.inner
def start_candidate(candidates: np.ndarray, index: int, depth: int, ue: Vector) -> Record:
    """Start candidates[index], with `depth` interactions that are yet to be set."""
    if index >= len(candidates):
        raise BufferFull
    candidate = candidates[index]
    candidate.depth, candidate.in_corner = depth, False
    set_point(candidate.points, depth + 1, ue)
    return candidate


@precise.inner
def set_reflection(candidate: Record, step: int, facet: int, point: Vector) -> None:
    candidate.diffracts[step], candidate.element[step] = False, facet
    set_point(candidate.points, step + 1, point)


@precise.inner
def set_diffraction(candidate: Record, step: int, wedge: int, point: Vector) -> None:
    candidate.diffracts[step], candidate.element[step] = True, wedge
    set_point(candidate.points, step + 1, point)


@precise.inner
def is_diffracted(candidate: Record) -> bool:
    """A diffracted path has at most two interactions, so it is enough to look at its first and its last."""
    return candidate.depth > 0 and (candidate.diffracts[0] or candidate.diffracts[candidate.depth - 1])


@precise.inner
def segment_between(points: np.ndarray, index: int) -> tuple[Vector, float]:
    """The unit direction and the length from one of a path's points to the next. Segment n leads to interaction n."""
    offset = minus(point_at(points, index + 1), point_at(points, index))
    length = norm(offset)
    return scaled(offset, 1 / (length + 1e-300)), length


@precise.inner
def measure(candidate: Record) -> float:
    """Set a candidate's segments and its length, once all its points are set. Returns its shortest segment's length."""
    total, shortest = 0.0, np.inf
    for index in range(candidate.depth + 1):
        direction, length = segment_between(candidate.points, index)
        set_point(candidate.directions, index, direction)
        candidate.segment_lengths[index] = length
        total, shortest = total + length, smaller(shortest, length)
    candidate.length = total
    return shortest


@precise.inner
def segment(candidate: Record, index: int) -> tuple[Vector, float]:
    """`segment_between` the points of a candidate that has been measured."""
    return point_at(candidate.directions, index), candidate.segment_lengths[index]
