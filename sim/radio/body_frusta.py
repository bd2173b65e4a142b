"""Grow one frame's frusta that have met a body. Those of `max_depth` reflections are never made; see `specular`."""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.sim.radio.algebra import as_tuple
from beamtwin.sim.radio.culling import (
    FRUSTUM_BLOCK,
    LANES,
    NOTE,
    Mask,
    add_note,
    blocks_for,
    lanes_within,
    lowest_lane,
    new_blocks,
    pack_frusta,
    without_lowest_lane,
)
from beamtwin.sim.radio.frusta import add_reflected_frustum, fit_window_to_facet
from beamtwin.sim.radio.records import WINDOW, ImageTree, Scene
from beamtwin.sim.radio.reflectors import is_facing
from beamtwin.sim.radio.shape_culling import box_met, facet_lit
from beamtwin.sim.radio.visibility import VisibilityBuffers, reflect_off_site


class BodyFrusta(NamedTuple):
    """Where one frame's frusta that have met a body lie in `ImageTree.frusta`."""

    first: int
    first_order_stop: int
    """Those of one reflection come first, and stop here."""
    stop: int
    blocks: np.ndarray
    """The same frusta, packed for `culling`."""


class GrowthBuffers(NamedTuple):
    blocks: np.ndarray
    solids_met: np.ndarray
    """NOTE records, as are the next: a solid or a facet, and which frusta of one block reach it."""
    facets_lit: np.ndarray
    window: np.ndarray
    """One WINDOW."""


def new_growth_buffers(scene: Scene, capacity: int) -> GrowthBuffers:
    """capacity: how many frusta can have met a body."""
    solids_met, facets_lit = np.zeros(len(scene.solids), NOTE), np.zeros(len(scene.facets), NOTE)
    return GrowthBuffers(new_blocks(capacity, FRUSTUM_BLOCK), solids_met, facets_lit, np.zeros(1, WINDOW))


class _Parents(NamedTuple):
    """The frusta first:stop of the tree. The first of the blocks in which they are packed starts at `packed_from`."""

    first: int
    stop: int
    blocks: np.ndarray
    packed_from: int


@precise.inner
def grow_body_frusta(
    scene: Scene, tree: ImageTree, max_depth: int, is_large: bool, visibility: VisibilityBuffers, buffers: GrowthBuffers
) -> BodyFrusta:
    """Append to the site's frusta all those of fewer than `max_depth` reflections that have met a body."""
    frusta, site_stop = tree.frusta, tree.level_starts[-1]
    site, bodies = scene.solids[: scene.site_solids], scene.solids[scene.site_solids :]
    first = count = first_order_stop = site_stop
    for depth in range(max_depth - 1):
        # The parents have `depth` reflections: off the site alone, or with a body among them.
        off_site = _Parents(tree.level_starts[depth], tree.level_starts[depth + 1], tree.blocks, 0)
        after_body = _Parents(first, count, buffers.blocks, site_stop)
        count = _reflect_off_solids(scene.facets, bodies, frusta, off_site, count, buffers)
        count = _reflect_off_solids(scene.facets, bodies, frusta, after_body, count, buffers)
        if is_large or depth < max_depth - 2:
            count = reflect_off_site(scene, frusta, after_body.first, after_body.stop, count, visibility)
        else:  # A small site hides few facets, and these frusta get no children. It is quicker to keep them all.
            count = _reflect_off_solids(scene.facets, site, frusta, after_body, count, buffers)
        first = after_body.stop  # the children are the next parents
        full_blocks = (first - site_stop) // LANES
        pack_frusta(frusta[site_stop + full_blocks * LANES : count], buffers.blocks[full_blocks:])
        if depth == 0:
            first_order_stop = count
    return BodyFrusta(site_stop, first_order_stop, count, buffers.blocks)


@precise.inner
def _reflect_off_solids(
    facets: np.ndarray, solids: np.ndarray, frusta: np.ndarray, parents: _Parents, count: int, buffers: GrowthBuffers
) -> int:
    """Append to frusta[:count] the parents' reflections off some solids, hidden or not. Returns the new count."""
    first, stop, window = parents.first - parents.packed_from, parents.stop - parents.packed_from, buffers.window[0]
    for index in range(first // LANES, blocks_for(stop)):
        block, in_use = parents.blocks[index], lanes_within(index, first, stop)
        solids_met = facets_lit = 0
        for place in range(len(solids)):
            mask = Mask(in_use & box_met(block, as_tuple(solids[place].centre), as_tuple(solids[place].half_size)))
            solids_met = add_note(buffers.solids_met, solids_met, place, mask)
        for met in buffers.solids_met[:solids_met]:
            for reflector in range(solids[met.index].first_facet, solids[met.index].stop_facet):
                mask = Mask(met.mask & facet_lit(block, facets[reflector]))
                facets_lit = add_note(buffers.facets_lit, facets_lit, reflector, mask)
        for lit in buffers.facets_lit[:facets_lit]:
            facet, mask = facets[lit.index], lit.mask
            while mask:
                parent, mask = parents.packed_from + index * LANES + lowest_lane(mask), without_lowest_lane(mask)
                if is_facing(facet, frusta[parent].apex) & fit_window_to_facet(window, frusta[parent], facet):
                    count = add_reflected_frustum(frusta, count, parent, window, facets, lit.index)
    return count
