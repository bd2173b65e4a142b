"""For each link in a large site, the few facets and frusta that its paths may use.

The search of `frame_loop` goes through every facet and every frustum, which suits a street. In a city or on terrain it
is given a shortlist of each instead. A shortlist keeps the order of the whole, and all that leads to a path, so the
paths are the same, but for `precomputed.MOST_GROUND_REFLECTORS`. A small site never compiles `draw_up_shortlists`.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import as_tuple, minus, norm, point_at
from beamtwin.sim.radio.bodies import Motion, place_bodies
from beamtwin.sim.radio.buffers import BufferFull
from beamtwin.sim.radio.bundles import cull_bundles
from beamtwin.sim.radio.culling import FRUSTUM_BLOCK, LANES, new_blocks, pack_frusta
from beamtwin.sim.radio.diffraction import add_with_reflection, keller_distance
from beamtwin.sim.radio.frusta import ROOT_FRUSTA, box_meets_frustum
from beamtwin.sim.radio.horizon import Horizon, mark_ue_facets, new_horizon
from beamtwin.sim.radio.marks import is_marked, mark, new_marks, take_marked
from beamtwin.sim.radio.precomputed import LargeSite, Precomputed
from beamtwin.sim.radio.records import (
    CANDIDATE,
    FRUSTUM,
    MAX_DEPTH,
    NONE,
    Geometry,
    ImageTree,
    Record,
    record,
)
from beamtwin.sim.radio.reflectors import height
from beamtwin.sim.radio.ue_visibility import list_wedges

MOST_LINKS = 64
"""Shortlists are drawn up for at most this many links at a time."""
KELLER_MARGIN_M = 0.01
"""A diffraction point this far off the end of its edge is still tried, as it may be in the corner at its foot."""

SHORTLIST = record(
    first_reflector="i8",
    stop_reflector="i8",
    first_frustum="i8",  # a multiple of LANES, so that it starts a block
    level_starts=("i8", (MAX_DEPTH + 2,)),  # as in `ImageTree`, counted from `first_frustum`
)


class Shortlists(NamedTuple):
    """Those of a run of links, end to end."""

    links: np.ndarray
    """SHORTLIST records. A small site has none."""
    reflectors: np.ndarray
    """Indices of the site's facets that the UE may see."""
    frusta: np.ndarray
    """For each link, a tree of its own."""
    blocks: np.ndarray


class ShortlistBuffers(NamedTuple):
    horizon: Horizon
    facet_marks: np.ndarray
    wedge_marks: np.ndarray
    frustum_marks: np.ndarray
    bundle_flags: np.ndarray
    width_sr: np.ndarray
    """About the solid angle of each facet of a list."""
    passed: np.ndarray
    """A list of frusta or wedges."""
    place: np.ndarray
    """(frustum,): where a shortlisted one is in the link's tree."""
    candidate: np.ndarray
    """(1,): a CANDIDATE to try a path in."""


def new_shortlists(links: int, reflectors: int, frusta: int) -> Shortlists:
    blocks = new_blocks(frusta, FRUSTUM_BLOCK)
    return Shortlists(np.zeros(links, SHORTLIST), np.zeros(reflectors, np.int64), np.zeros(frusta, FRUSTUM), blocks)


def new_shortlist_buffers(site: Precomputed) -> ShortlistBuffers:
    frusta = len(site.tree.frusta)
    return ShortlistBuffers(
        horizon=new_horizon(site.scene),
        facet_marks=new_marks(site.scene.site_facets),
        wedge_marks=new_marks(site.scene.site_wedges),
        frustum_marks=new_marks(frusta),
        bundle_flags=np.zeros(frusta // LANES + 1, bool),
        width_sr=np.zeros(site.scene.site_facets),
        passed=np.zeros(max(frusta, site.scene.site_wedges), np.int64),
        place=np.zeros(frusta, np.int32),
        candidate=np.zeros(1, CANDIDATE),
    )


@precise.inner
def _mark_reflectors(
    facets: np.ndarray, large: LargeSite, seen: np.ndarray, ue: Vector, buffers: ShortlistBuffers
) -> None:
    """Mark the facets that the UE may see, less the narrowest of the ground's if those are too many."""
    width_sr, count = buffers.width_sr, 0
    for index in seen:
        if large.ground.has_facet[index]:
            facet = facets[index]
            width_sr[count] = facet.radius**2 * abs(height(facet, ue)) / norm(minus(facet.centre, ue)) ** 3
            seen[count] = index
            count += 1
        else:
            mark(buffers.facet_marks, index)
    least_sr = 1e-7
    while count > large.most_ground_reflectors:
        listed, count, least_sr = count, 0, 1.5 * least_sr
        for place in range(listed):
            seen[count], width_sr[count] = seen[place], width_sr[place]
            count += width_sr[place] > least_sr  # keeps the entry or not, with no branch to mispredict
    for index in seen[:count]:
        mark(buffers.facet_marks, index)


@precise.inner
def _mark_with_ancestors(frusta: np.ndarray, frustum: int, marks: np.ndarray) -> None:
    while frustum != NONE and not is_marked(marks, frustum):
        mark(marks, frustum)
        frustum = frusta[frustum].parent


@precise.inner
def _mark_at_ue(frusta: np.ndarray, large: LargeSite, ue: Vector, buffers: ShortlistBuffers) -> None:
    """Mark the root frusta, and those that may hold the UE."""
    for root in range(ROOT_FRUSTA):
        mark(buffers.frustum_marks, root)
    for bundles in (large.shallow_bundles, large.deepest_bundles):
        for frustum in buffers.passed[: cull_bundles(bundles, ue, 0.0, buffers.bundle_flags, buffers.passed)]:
            _mark_with_ancestors(frusta, frustum, buffers.frustum_marks)


@precise.inner
def _mark_at_body(frusta: np.ndarray, large: LargeSite, body: Record, buffers: ShortlistBuffers) -> None:
    """Mark the frusta that may meet a body's solid. The deepest have no reflection to spare for that."""
    centre, radius, passed = as_tuple(body.centre), norm(body.half_size), buffers.passed
    for frustum in passed[: cull_bundles(large.shallow_bundles, centre, radius, buffers.bundle_flags, passed)]:
        if box_meets_frustum(body, frusta[frustum]):
            _mark_with_ancestors(frusta, frustum, buffers.frustum_marks)


@precise.inlined
def _mark_at_wedge(site: Precomputed, large: LargeSite, edge: int, ue: Vector, buffers: ShortlistBuffers) -> None:
    """Mark the frusta of one reflection that a wedge diffracts to the UE, and its faces, so that it is searched."""
    wedge, frusta = site.scene.wedges[edge], site.tree.frusta
    start, target = as_tuple(wedge.start), minus(ue, wedge.start)
    for place in range(large.wedge_starts[edge], large.wedge_starts[edge + 1]):
        along = keller_distance(wedge, minus(point_at(large.lit_from, place), start), target)
        if abs(along - wedge.length / 2) > wedge.length / 2 + KELLER_MARGIN_M:
            continue
        frustum = large.lit_by[place]
        if add_with_reflection(site.scene, edge, frusta[frustum].reflector, True, ue, buffers.candidate, 0):
            _mark_with_ancestors(frusta, frustum, buffers.frustum_marks)
            for facet in (wedge.facet_0, wedge.facet_n):
                if large.ground.has_facet[facet]:
                    mark(buffers.facet_marks, facet)


@precise.inner
def _write_tree(tree: ImageTree, chosen: np.ndarray, place: np.ndarray, shortlist: Record, out: Shortlists) -> None:
    """Copy the chosen frusta, which are in ascending order and include their ancestors, to a link's own tree."""
    frusta = out.frusta[shortlist.first_frustum : shortlist.first_frustum + len(chosen)]
    count = 0
    for depth in range(len(tree.level_starts) - 1):
        while count < len(chosen) and chosen[count] < tree.level_starts[depth + 1]:
            frusta[count], place[chosen[count]] = tree.frusta[chosen[count]], count
            if depth > 0:
                frusta[count].parent = place[frusta[count].parent]
            count += 1
        shortlist.level_starts[depth + 1] = count
    pack_frusta(frusta, out.blocks[shortlist.first_frustum // LANES :])


@precise.entry
def draw_up_shortlists(
    site: Precomputed,
    large: LargeSite,
    with_edge_and_more: bool,
    hulls: Geometry,
    motion: Motion,
    frames: np.ndarray,
    ue_positions: np.ndarray,
    buffers: ShortlistBuffers,
    out: Shortlists,
) -> int:
    """Write the shortlists of as many links as fit, from the first. Returns their number.

    site: its scene has spare capacity for the bodies.
    with_edge_and_more: a path may have a reflection and a diffraction.
    frames, ue_positions: as in `Links`.
    """
    scene, tree, next_reflector, next_frustum = site.scene, site.tree, 0, 0
    for link in range(min(len(frames), len(out.links))):
        shortlist, ue, reflectors = out.links[link], point_at(ue_positions, link), out.reflectors[next_reflector:]
        if len(reflectors) < scene.site_facets:
            return link
        if with_edge_and_more or len(motion.hull) > 0:
            mark_ue_facets(scene, large.ground, ue, buffers.horizon, buffers.facet_marks)
        seen = reflectors[: take_marked(buffers.facet_marks, reflectors)]
        if with_edge_and_more:
            for edge in buffers.passed[: list_wedges(site.wedge_index, seen, buffers.wedge_marks, buffers.passed)]:
                _mark_at_wedge(site, large, edge, ue, buffers)
        _mark_reflectors(scene.facets, large, seen, ue, buffers)
        count = take_marked(buffers.facet_marks, reflectors)

        _mark_at_ue(tree.frusta, large, ue, buffers)
        for body in place_bodies(scene, hulls, motion, frames[link]).solids[scene.site_solids :]:
            _mark_at_body(tree.frusta, large, body, buffers)
        chosen = buffers.passed[: take_marked(buffers.frustum_marks, buffers.passed)]
        if next_frustum + len(chosen) > len(out.frusta):
            if link == 0:
                raise BufferFull
            return link

        shortlist.first_reflector, shortlist.stop_reflector = next_reflector, next_reflector + count
        shortlist.first_frustum = next_frustum
        _write_tree(tree, chosen, buffers.place, shortlist, out)
        next_reflector += count
        next_frustum += (len(chosen) // LANES + 1) * LANES
    return min(len(frames), len(out.links))


@precise.inner
def shortlisted_tree(shortlists: Shortlists, link: int, private: ImageTree) -> ImageTree:
    """A link's own tree, copied into a private one, which has spare capacity for the frusta that meet a body."""
    shortlist = shortlists.links[link]
    for level in range(len(private.level_starts)):
        private.level_starts[level] = shortlist.level_starts[level]
    if private.level_starts[-1] > len(private.frusta):
        raise BufferFull
    for index in range(private.level_starts[-1]):
        private.frusta[index] = shortlists.frusta[shortlist.first_frustum + index]
    return ImageTree(private.frusta, private.level_starts, shortlists.blocks[shortlist.first_frustum // LANES :])
