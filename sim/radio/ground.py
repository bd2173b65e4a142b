"""Find a site's ground: its large sheets of triangles that run on in plan, as terrain does.

A ray that starts above a sheet gets beneath it only through the sheet or past its rim. So up to a rim, a facet of the
ground hides all that lies lower behind it, which `horizon` makes use of.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.common.groups import linked_groups
from beamtwin.sim.radio.records import NODE, TOUCH_M
from beamtwin.sim.radio.topology import Sides, Triangles

LEAST_TRIANGLES = 500
"""A smaller sheet is taken for a roof."""
LEAST_RUN = 1e-3
"""A triangle that is within about this many radians of upright has no extent in plan."""


class Ground(NamedTuple):
    has_facet: np.ndarray
    """bool (facet,)."""
    rim: np.ndarray
    """NODE records: a box round each edge at which a sheet ends, folds back or meets a wall."""


NO_GROUND = Ground(np.zeros(0, bool), np.zeros(0, NODE))


def find_ground(mesh: Triangles, sides: Sides, facet: np.ndarray) -> Ground:
    """facet: (triangle,), the facet that each is a part of."""
    # Seen from above, a sheet runs on across an edge that has one triangle to its left and one to its right.
    leftward = sides.axis[:, 0] * sides.inward[:, 1] - sides.axis[:, 1] * sides.inward[:, 0]
    hand = np.sign(leftward) * (np.abs(leftward) > LEAST_RUN)
    seams = sides.pairs[hand[sides.pairs] * hand[sides.pairs + 1] < 0]
    sheet = linked_groups(len(mesh.faces), sides.face[seams], sides.face[seams + 1])
    in_ground = np.bincount(sheet)[sheet] >= LEAST_TRIANGLES

    on_rim = in_ground[sides.face]
    on_rim[seams] = on_rim[seams + 1] = False
    start, end = mesh.vertices[sides.low[on_rim]], mesh.vertices[sides.high[on_rim]]
    rim = np.zeros(len(start), NODE)
    rim["centre"], rim["half_size"] = (start + end) / 2, np.abs(end - start) / 2 + 2 * TOUCH_M
    return Ground(np.bincount(facet, ~in_ground) == 0, rim)
