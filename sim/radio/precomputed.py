"""Precomputed visibility: what is worked out once for a BS, since neither it nor the site moves."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from beamtwin.sim.radio.geometry import Topology
from beamtwin.sim.radio.ground import Ground
from beamtwin.sim.radio.hierarchy import build_hierarchy
from beamtwin.sim.radio.image_tree import grow_image_tree
from beamtwin.sim.radio.records import Geometry, ImageTree, Scene, WedgeIndex

LARGE_SITE_FACETS = 3000
"""In a site with more, it pays to draw up `shortlists` for each link."""


class Precomputed(NamedTuple):
    scene: Scene
    tree: ImageTree
    wedge_index: WedgeIndex


class LargeSite(NamedTuple):
    """What `shortlists` needs besides."""

    ground: Ground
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
    tree = grow_image_tree(scene, max_depth, is_large)

    # A wedge can be lit only where one of its faces is, and each lit face has made a frustum of one reflection.
    pairs = topology.facet_wedge_pairs
    touching = coo_array((np.ones(len(pairs)), pairs.T), (len(facets), len(wedges))).tocsr()
    wedge_index = WedgeIndex(
        seen_by_bs=np.unique(touching[_level(tree, 1)["reflector"]].indices).astype(np.int64),
        by_facet=touching.indices.astype(np.int64),
        facet_starts=touching.indptr.astype(np.int64),
    )
    precomputed = Precomputed(scene, tree, wedge_index)
    if not is_large:
        return precomputed, None
    second = _level(tree, 2)
    lit = coo_array((np.ones(len(second)), (second["reflector"], second["parent"])), (len(facets), len(tree.frusta)))
    by_wedge = (touching.T @ lit).tocsr()
    lit_by, wedge_starts = by_wedge.indices.astype(np.int64), by_wedge.indptr.astype(np.int64)
    return precomputed, LargeSite(topology.ground, lit_by, tree.frusta["apex"][lit_by], wedge_starts)


def _level(tree: ImageTree, depth: int) -> np.ndarray:
    """The frusta of so many reflections. There are none past the tree's own depth."""
    first, stop = tree.level_starts.take([depth, depth + 1], mode="clip")
    return tree.frusta[first:stop]
