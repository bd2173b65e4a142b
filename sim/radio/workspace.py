"""The buffers that one thread traces in. They grow when a frame needs it, and are then kept."""

import numpy as np

from beamtwin.sim.paths import Paths
from beamtwin.sim.radio import buffers
from beamtwin.sim.radio.bodies import Motion
from beamtwin.sim.radio.body_frusta import new_growth_buffers
from beamtwin.sim.radio.buffers import BufferFull, extended, too_many_reflections
from beamtwin.sim.radio.frame_loop import FrameBuffers, Links, PathArrays, trace_links
from beamtwin.sim.radio.matching import new_element_table
from beamtwin.sim.radio.precomputed import LargeSite, Precomputed
from beamtwin.sim.radio.records import FRUSTUM, Geometry
from beamtwin.sim.radio.selection import Physics, new_candidate_buffers
from beamtwin.sim.radio.shortlists import MOST_LINKS, draw_up_shortlists, new_shortlist_buffers, new_shortlists
from beamtwin.sim.radio.ue_visibility import new_search_buffers
from beamtwin.sim.radio.visibility import new_visibility_buffers


class Workspace:
    """A private copy of the precomputed site, with spare capacity for a frame's bodies, frusta and candidates."""

    def __init__(self, precomputed: Precomputed, large_site: LargeSite | None, physics: Physics) -> None:
        self._precomputed, self._large_site, self._physics = precomputed, large_site, physics
        self._capacity = buffers.FIRST_CAPACITY
        # The bodies' facets, vertices, wedges and solids that fit. Below zero, so that the first call allocates.
        self._body_capacity = np.full(len(Geometry._fields), -1)

    def trace(self, hulls: Geometry, motion: Motion, links: Links, chunk: slice) -> list[Paths]:
        """The paths of a chunk of the links, in one or more parts."""
        needed = _records_of_bodies(hulls, motion.hull)
        if (needed > self._body_capacity).any():
            self._body_capacity = np.maximum(self._body_capacity, 2 * needed)
            self._allocate()

        parts = []
        first, stop = chunk.start, chunk.stop
        while first < stop:
            # Any one link's paths fit, and usually those of many links.
            out = Paths.empty(stop - first, 2 * self._capacity, self._physics.max_depth)
            arrays = PathArrays(**vars(out))
            try:
                ready = self._shortlist(hulls, motion, links, first, stop)
                done = trace_links(self._site, self._physics, hulls, motion, links, first, ready, self._buffers, arrays)
            except BufferFull:
                if self._capacity >= buffers.MAX_CAPACITY:
                    raise too_many_reflections(self._physics.max_depth) from None
                self._capacity *= buffers.GROWTH
                self._allocate()
                continue
            written = {name: values[: out.offsets[done]].copy() for name, values in out.per_path().items()}
            parts.append(Paths(out.offsets[: done + 1], **written))
            first += done
        return parts

    def _shortlist(self, hulls: Geometry, motion: Motion, links: Links, first: int, stop: int) -> int:
        """In a large site, draw up the shortlists of some of the links first:stop. Returns where those stop."""
        if self._large_site is None:
            return stop
        return first + draw_up_shortlists(
            self._precomputed._replace(scene=self._site.scene),
            self._large_site,
            self._physics.diffraction and self._physics.max_depth >= 2,
            hulls,
            motion,
            links.frame[first:stop],
            links.ue_position[first:stop],
            self._shortlist_buffers,
            self._buffers.shortlists,
        )

    def _allocate(self) -> None:
        site, tree, wedge_index = self._precomputed
        facets, vertices, body_wedges, solids = self._body_capacity
        scene = site._replace(
            facets=extended(site.facets, facets),
            vertices=extended(site.vertices, vertices),
            wedges=extended(site.wedges, body_wedges),
            solids=extended(site.solids, solids),
        )
        if self._large_site is None:
            tree, shortlists = tree._replace(frusta=extended(tree.frusta, 2 * self._capacity)), new_shortlists(0, 0, 0)
        else:  # the private tree holds one link's shortlist at a time
            tree = tree._replace(frusta=np.zeros(4 * self._capacity, FRUSTUM), level_starts=tree.level_starts.copy())
            shortlists = new_shortlists(MOST_LINKS, 2 * site.site_facets, 4 * self._capacity)
            self._shortlist_buffers = new_shortlist_buffers(self._precomputed)
        self._site = Precomputed(scene, tree, wedge_index)
        self._buffers = FrameBuffers(
            new_visibility_buffers(scene, self._capacity),
            new_growth_buffers(scene, min(len(tree.frusta), 4 * self._capacity)),
            new_element_table(len(scene.wedges), solids + 1),
            new_search_buffers(scene, len(tree.frusta)),
            new_candidate_buffers(self._capacity),
            shortlists,
        )


def _records_of_bodies(hulls: Geometry, hull_of_body: np.ndarray) -> np.ndarray:
    """How many facets, vertices, wedges and solids the bodies have in all."""
    solids = hulls.solids[hull_of_body]
    vertex_starts = np.append(hulls.facets["first_vertex"], len(hulls.vertices))
    facets = solids["stop_facet"] - solids["first_facet"]
    vertices = vertex_starts[solids["stop_facet"]] - vertex_starts[solids["first_facet"]]
    wedges = solids["stop_wedge"] - solids["first_wedge"]
    return np.array([facets.sum(), vertices.sum(), wedges.sum(), len(solids)])
