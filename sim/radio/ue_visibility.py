"""What the UE may see in one frame: the reflectors and the wedges that a path may end with."""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.culling import LANES
from beamtwin.sim.radio.marks import mark, new_marks, take_marked
from beamtwin.sim.radio.matching import ElementTable, new_element_table
from beamtwin.sim.radio.records import FRUSTUM, Scene, WedgeIndex
from beamtwin.sim.radio.reflectors import is_facing


class SearchBuffers(NamedTuple):
    """Working buffers for the search from the UE's end."""

    reflectors: np.ndarray
    """The result of `list_ue_reflectors`."""
    wedge_marks: np.ndarray
    """For `list_wedges`."""
    reflected_frusta: np.ndarray
    """A batch of frusta from the UE, each off one reflector."""
    table: ElementTable
    """The reflectors, and later the wedges, that may lead to the UE."""
    passed: np.ndarray
    """A list of indices, such as those that pass culling."""


def new_search_buffers(scene: Scene, frusta: int) -> SearchBuffers:
    """frusta: the capacity of the tree."""
    elements = max(len(scene.facets), len(scene.wedges))
    return SearchBuffers(
        reflectors=np.zeros(elements, np.int64),
        wedge_marks=new_marks(scene.site_wedges),
        reflected_frusta=np.zeros(LANES, FRUSTUM),
        table=new_element_table(elements, len(scene.solids) - scene.site_solids + 2),
        passed=np.zeros(max(elements, frusta), np.int64),
    )


@precise.inner
def list_ue_reflectors(
    scene: Scene, ue: Vector, is_shortlisted: bool, shortlist: np.ndarray, reflectors: np.ndarray
) -> int:
    """List in `reflectors` the facets that face the UE, the bodies' first. Returns their number.

    shortlist: those of the site, if it has shortlists.
    """
    count = 0
    for facet in range(scene.site_facets, len(scene.facets)):
        reflectors[count] = facet
        count += is_facing(scene.facets[facet], ue)  # keeps the entry or not, with no branch to mispredict
    if is_shortlisted:
        for place in range(len(shortlist)):
            reflectors[count + place] = shortlist[place]
        return count + len(shortlist)
    for facet in range(scene.site_facets):
        reflectors[count] = facet
        count += is_facing(scene.facets[facet], ue)
    return count


@precise.inner
def list_wedges(index: WedgeIndex, facets: np.ndarray, marks: np.ndarray, listed: np.ndarray) -> int:
    """List the site's wedges that touch some facets, each once. Returns their number. marks: an empty set of wedges."""
    for facet in facets:
        if facet + 1 < len(index.facet_starts):  # the site's
            for place in range(index.facet_starts[facet], index.facet_starts[facet + 1]):
                mark(marks, index.by_facet[place])
    return take_marked(marks, listed)
