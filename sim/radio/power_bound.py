"""An upper bound on a diffracted candidate's power, far quicker than its field. Most candidates end here."""

import math

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import dot, larger
from beamtwin.sim.radio.candidates import segment
from beamtwin.sim.radio.coefficients import slab_reflection
from beamtwin.sim.radio.culling import ROUNDING, single
from beamtwin.sim.radio.fields import zone_overlap
from beamtwin.sim.radio.records import Record, Scene

BLUNT_N = 1.499
"""A wedge with a smaller `n` is blunter than a right angle."""
FAR_TERM = 0.82
"""The most that a term adds to the sum below when its boundary is a quarter turn away: cot(pi / 6) / (1.5 sqrt(2))."""


@precise.inner
def _term_bound(fresnel: float) -> float:
    """fresnel: pi k L (1 - cos x). On a boundary, |F(x)| <= sqrt(pi x) keeps the term finite."""
    return single(1 + ROUNDING) / np.sqrt(single(larger(fresnel, 1.0)))


@precise.inlined
def _wedge_bound(wedge: Record, incoming: Vector, outgoing: Vector, k: float, distance: float) -> float:
    """No less than the norm of a wedge's UTD coefficient, over the root of `distance`: s s' / (s + s'), as in `fields`.

    With x a term's angle to its boundary, |cot(x / 2n)| / n <= 1 / |sin(x / 2)|, and the transition function is at most
    1. The sine follows from the cosine between the outgoing ray and the direct or reflected one, so no angle is needed.
    """
    cos_beta = dot(wedge.axis, incoming)
    sin_beta_squared = 1 - cos_beta * cos_beta
    off_shadow = 1 - dot(incoming, outgoing)  # 1 - cosine
    off_reflection_0 = off_shadow + 2 * dot(wedge.normal_0, incoming) * dot(wedge.normal_0, outgoing)
    off_reflection_n = off_shadow + 2 * dot(wedge.normal_n, incoming) * dot(wedge.normal_n, outgoing)
    # A sharp wedge's second shadow boundary is at least a quarter turn away.
    quarter_turn = sin_beta_squared * FAR_TERM**-2 if wedge.n > BLUNT_N else 0.0
    off_far_shadow = larger(off_shadow, quarter_turn)
    total = 0.0
    for off_boundary in (off_shadow, off_far_shadow, off_reflection_0, off_reflection_n):
        total += _term_bound(math.pi * k * distance * off_boundary)
    return 0.0 if sin_beta_squared < 1e-12 else total / 2


@precise.inlined
def power_bound(scene: Scene, candidate: Record, k: float) -> float:
    """No less than a diffracted candidate's power, or 0 if it runs along its edge. k is the wavenumber."""
    amplitude = 1 / (2 * k * candidate.length)  # free space; each edge then scales it
    before = 0.0
    two_edges = candidate.depth == 2 and candidate.diffracts[0] and candidate.diffracts[1]
    incoming, length = segment(candidate, 0)
    for step in range(candidate.depth):
        # The lengths before and after an edge run to the path's ends, or to the other edge.
        before = length if two_edges else before + length
        outgoing, length = segment(candidate, step + 1)
        if candidate.diffracts[step]:
            after = length if two_edges else candidate.length - before
            distance = before * after / (before + after)
            amplitude *= _wedge_bound(scene.wedges[candidate.element[step]], incoming, outgoing, k, distance)
        incoming = outgoing
    if two_edges:
        amplitude *= 4 / (1 - zone_overlap(candidate) ** 2)  # covers the joint transition function and the slope term
    return amplitude**2


@precise.inner
def reflection_bound(scene: Scene, candidate: Record, k: float) -> float:
    """The most of its power that a diffracted candidate keeps in its reflection; 1 for any other candidate."""
    if candidate.depth != 2 or candidate.diffracts[0] == candidate.diffracts[1]:
        return 1.0
    step = 1 if candidate.diffracts[0] else 0
    facet = scene.facets[candidate.element[step]]
    te, tm = slab_reflection(facet, abs(dot(facet.normal, segment(candidate, step)[0])), k)
    return larger(te.real**2 + te.imag**2, tm.real**2 + tm.imag**2)
