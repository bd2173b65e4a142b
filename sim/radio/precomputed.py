"""Precomputed visibility: what is worked out once for a BS, since neither it nor the site moves."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from beamtwin.common.threads import thread_map
from beamtwin.sim.radio.bundles import Bundles, bundle_frusta
from beamtwin.sim.radio.covered_wedges import buried_wedges, hidden_from_bs
from beamtwin.sim.radio.culling import FRUSTUM_BLOCK, new_blocks, pack_frusta
from beamtwin.sim.radio.geometry import Topology
from beamtwin.sim.radio.ground import Ground
from beamtwin.sim.radio.hierarchy import build_hierarchy
from beamtwin.sim.radio.image_tree import grow_image_tree
from beamtwin.sim.radio.records import Geometry, ImageTree, Scene, WedgeIndex

LARGE_SITE_FACETS = 3000
"""In a site with more, it pays to draw up `shortlists` for each link."""
FINE_GROUND_FACETS = 10_000
MOST_GROUND_REFLECTORS = 1024
"""If the ground has over FINE_GROUND_FACETS, only the widest so many of them in the UE's view reflect a path that has
met an edge or a body."""


class Precomputed(NamedTuple):
    scene: Scene
    tree: ImageTree
    wedge_index: WedgeIndex


class LargeSite(NamedTuple):
    """What `shortlists` needs besides."""

    ground: Ground
    most_ground_reflectors: int
    shallow_bundles: Bundles
    """The frusta of fewer than `max_depth` reflections."""
    deepest_bundles: Bundles
    lit_by: np.ndarray
    """The frusta of one reflection that may light wedge w are lit_by[wedge_starts[w] : wedge_starts[w + 1]]."""
    lit_from: np.ndarray
    """(place, 3): the apex of each of those."""
    wedge_starts: np.ndarray


def precompute(site: Geometry, topology: Topology, max_depth: int) -> tuple[Precomputed, LargeSite | None]:
    """The site's hierarchy, the BS's frusta through it, and the wedges that the BS lights."""
    facets, vertices, wedges, solids = site
    scene = Scene(*site, build_hierarchy(site), len(facets), len(vertices), len(wedges), len(solids))
    is_large = len(facets) > LARGE_SITE_FACETS
    frusta, level_starts = grow_image_tree(scene, max_depth, is_large)
    packed = frusta[:0] if is_large else frusta  # a large site's are packed in bundles
    tree = ImageTree(frusta, level_starts, new_blocks(len(packed), FRUSTUM_BLOCK))
    pack_frusta(packed, tree.blocks)

    pairs = topology.facet_wedge_pairs
    pairs = pairs[~buried_wedges(scene)[pairs[:, 1]]]
    touching = coo_array((np.ones(len(pairs)), pairs.T), (len(facets), len(wedges))).tocsr()
    # A wedge can be lit only where one of its faces is, and each lit face has made a frustum of one reflection.
    on_lit_facets = np.unique(touching[_level(tree, 1)["reflector"]].indices).astype(np.int64)
    wedge_index = WedgeIndex(
        seen_by_bs=on_lit_facets[~hidden_from_bs(scene, on_lit_facets)],
        by_facet=touching.indices.astype(np.int64),
        facet_starts=touching.indptr.astype(np.int64),
    )
    large_site = _large_site(tree, facets, touching, topology.ground) if is_large else None
    return Precomputed(scene, tree, wedge_index), large_site


def _large_site(tree: ImageTree, facets: np.ndarray, touching: csr_array, ground: Ground) -> LargeSite:
    """touching: (facet, wedge), not zero where the two touch."""
    levels = slice(0, tree.level_starts[-2]), slice(*tree.level_starts[-2:])
    shallow, deepest = thread_map(partial(bundle_frusta, tree.frusta, facets), levels)
    # A frustum of one reflection lights the reflectors of its children.
    second = _level(tree, 2)
    lit = coo_array((np.ones(len(second)), (second["reflector"], second["parent"])), (len(facets), len(tree.frusta)))
    by_wedge = (touching.T @ lit).tocsr()
    lit_by, wedge_starts = by_wedge.indices.astype(np.int64), by_wedge.indptr.astype(np.int64)
    lit_from = tree.frusta["apex"][lit_by]
    most_reflectors = MOST_GROUND_REFLECTORS if ground.has_facet.sum() > FINE_GROUND_FACETS else len(facets)
    return LargeSite(ground, most_reflectors, shallow, deepest, lit_by, lit_from, wedge_starts)


def _level(tree: ImageTree, depth: int) -> np.ndarray:
    """The frusta of so many reflections. There are none past the tree's own depth."""
    first, stop = tree.level_starts.take([depth, depth + 1], mode="clip")
    return tree.frusta[first:stop]
