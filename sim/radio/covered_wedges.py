"""Find the site's wedges that no path can use, wherever the UE is. Many are a wall's foot, or out of sight.

A facet is convex. So if it cuts a segment at both ends of a piece of an edge, it cuts that segment all along the piece.
"""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.sim.radio.algebra import plus_scaled, scaled, unit
from beamtwin.sim.radio.candidates import SHORTEST_SEGMENT_M
from beamtwin.sim.radio.occlusion import Segment, cuts, face_probe, off_edge, segment_blocker
from beamtwin.sim.radio.records import BS, NONE, Record, Scene

PIECES = 8
"""Of an edge. Each may be covered by another facet."""
FACE_0, FACE_N, TO_BS = 0, 1, 2


def buried_wedges(scene: Scene) -> np.ndarray:
    """bool (wedge,): whether each lies against another surface from end to end."""
    every = np.arange(len(scene.wedges))
    return _covered(scene, every, FACE_0) | _covered(scene, every, FACE_N)


def hidden_from_bs(scene: Scene, wedges: np.ndarray) -> np.ndarray:
    """bool: whether the BS sees no part of each of some wedges."""
    return _covered(scene, wedges, TO_BS)


def _covered(scene: Scene, wedges: np.ndarray, way: int) -> np.ndarray:
    is_covered = np.zeros(len(wedges), bool)
    _flag_covered(scene, wedges, way, is_covered)
    return is_covered


@precise.entry
def _flag_covered(scene: Scene, wedges: np.ndarray, way: int, is_covered: np.ndarray) -> None:
    """Whether the segment that leads one way from each wedge is cut, wherever on the edge it starts."""
    for place in range(len(wedges)):
        wedge = scene.wedges[wedges[place]]
        for piece in range(PIECES):
            blocker = segment_blocker(scene, _segment(wedge, piece, way))
            if blocker == NONE or not cuts(scene.facets[blocker], scene.vertices, _segment(wedge, piece + 1, way)):
                break
        else:
            is_covered[place] = True


@precise.inner
def _segment(wedge: Record, pieces: int, way: int) -> Segment:
    """The one that `occlusion.path_blocker` would test, so many pieces along the edge."""
    point = plus_scaled(wedge.start, wedge.axis, wedge.length * pieces / PIECES)
    if way == TO_BS:
        return Segment(BS, point, scaled(unit(point), SHORTEST_SEGMENT_M / 2), off_edge(wedge, point))
    return face_probe(wedge, point, way == FACE_0)
