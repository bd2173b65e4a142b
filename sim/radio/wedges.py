"""Find the edges that diffract, and join those that continue each other."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from beamtwin.common.groups import linked_groups
from beamtwin.sim.radio.records import WEDGE
from beamtwin.sim.radio.topology import FLAT_M, Sides, Triangles, dots, group_argmax, group_max, units

LEAST_BEND_RAD = 2e-3
"""Faces that meet at less than this are flat: their edge diffracts next to nothing."""
ALIKE = 1e-3
"""Edges whose directions and angles differ by less than this may be one wedge."""


class ChainLines(NamedTuple):
    """The straight line through each chain of edges."""

    longest_edge: np.ndarray
    start: np.ndarray
    end: np.ndarray
    stray_m: np.ndarray
    """How far the chain's vertices are from the line, at most."""


def find_wedges(
    mesh: Triangles, sides: Sides, facet: np.ndarray, outward_sign: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """WEDGE records in order of facet, and the pairs (facet, wedge) that touch.

    facet, outward_sign: for each triangle, its facet and the sign that turns its normal out of a closed solid, or 0.
    """
    side_0, side_n, opening = _open_angles(sides)
    face_0, face_n = sides.face[side_0], sides.face[side_n]
    normal_0 = np.cross(sides.axis[side_0], sides.inward[side_0])
    # An edge diffracts if it opens to the outside of its solid, and is free or lies between two facets.
    outside = outward_sign[face_0] * dots(mesh.normal[face_0], normal_0) >= 0
    keep = np.flatnonzero(outside & ((facet[face_0] != facet[face_n]) | (side_0 == side_n)))
    if not len(keep):
        return np.zeros(0, WEDGE), np.zeros((0, 2), int)
    side, face_0, face_n, opening = side_0[keep], face_0[keep], face_n[keep], opening[keep]
    outward = _turned(sides.inward[side], sides.axis[side], opening / 2)
    materials = np.sort(mesh.material[np.stack([face_0, face_n], axis=1)], axis=1)
    ends = np.stack([sides.low[side], sides.high[side]], axis=1)

    # Edges that continue each other are one wedge, unless the chain curves: then each edge is a chain of its own.
    chain = _chains(ends, sides.axis[side], np.column_stack([outward, opening, materials]))
    is_straight = _straighten(mesh.vertices[ends], chain).stray_m < FLAT_M
    _, chain = np.unique(np.where(is_straight[chain], chain, len(chain) + np.arange(len(chain))), return_inverse=True)
    longest, start, end, _ = _straighten(mesh.vertices[ends], chain)

    wedges = np.zeros(len(longest), WEDGE)
    axis = units(end - start)
    outward = units(outward[longest] - axis * dots(outward[longest], axis)[:, None])
    wedges["start"], wedges["axis"], wedges["length"] = start, axis, np.linalg.norm(end - start, axis=1)
    wedges["outward"], wedges["n"] = outward, opening[longest] / np.pi
    wedges["normal_0"] = _turned(outward, axis, (np.pi - opening[longest]) / 2)
    wedges["normal_n"] = _turned(outward, axis, (opening[longest] - np.pi) / 2)
    wedges["facet_0"], wedges["facet_n"] = facet[face_0[longest]], facet[face_n[longest]]
    order = np.argsort(wedges["facet_0"], kind="stable")
    wedge_of_edge = np.argsort(order)[chain]
    return wedges[order], np.column_stack([facet[np.concatenate([face_0, face_n])], np.tile(wedge_of_edge, 2)])


def _turned(vectors: np.ndarray, axis: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Vectors turned anticlockwise about unit axes that are perpendicular to them."""
    return vectors * np.cos(angle)[:, None] + np.cross(axis, vectors) * np.sin(angle)[:, None]


def _open_angles(sides: Sides) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the faces round an edge leave over half a turn open: the sides before and after that, and its angle."""
    sides_at_edge = np.bincount(sides.edge)
    stop = np.cumsum(sides_at_edge)
    reference = sides.inward[(stop - sides_at_edge)[sides.edge]]
    angle = np.arctan2(dots(np.cross(sides.axis, reference), sides.inward), dots(reference, sides.inward))
    # Sort each edge's sides round it, and measure the gap from each to the next. The last wraps round to the first.
    order = np.lexsort((angle, sides.edge))
    following = np.arange(1, len(order) + 1)
    following[stop - 1] = stop - sides_at_edge
    gap = angle[order[following]] - angle[order]
    gap[stop - 1] += 2 * np.pi
    wide = gap > np.pi + LEAST_BEND_RAD
    return order[wide], order[following][wide], gap[wide]


def _chains(ends: np.ndarray, axis: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Number the runs of edges that share a vertex, a direction and all their traits."""
    traits = np.column_stack([traits, axis * axis, axis * np.roll(axis, 1, axis=1)])  # the same for either sense
    keys = np.column_stack([ends.ravel(), np.repeat(traits, 2, axis=0)])
    # Keys that are alike are as near along any one direction. That is quick to test, and rules out most of them.
    along = keys.sum(axis=1) / np.sqrt(keys.shape[1])
    order = np.argsort(along)
    close = np.diff(along[order]) < 2 * ALIKE
    tried = order[np.append(close, False) | np.append(False, close)]
    pairs = tried[KDTree(keys[tried]).query_pairs(ALIKE, output_type="ndarray")]
    return linked_groups(len(ends), *(pairs.T // 2))


def _straighten(ends: np.ndarray, chain: np.ndarray) -> ChainLines:
    """ends: (edge, 2, 3), in metres. chain: (edge,), numbered without gaps."""
    step = ends[:, 1] - ends[:, 0]
    longest = group_argmax(chain, dots(step, step))
    points, owner = ends.reshape(-1, 3), np.repeat(chain, 2)
    progress = dots(points, step[longest][owner])
    start, end = points[group_argmax(owner, -progress)], points[group_argmax(owner, progress)]
    stray = np.linalg.norm(np.cross(points - start[owner], units(end - start)[owner]), axis=1)
    return ChainLines(longest, start, end, group_max(owner, stray))
