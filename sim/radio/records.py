"""The records that the tracer's kernels work on. Lengths are in metres, and the BS is at the origin.

Records refer to each other by index. A pair `first_x`, `stop_x` is the range first_x:stop_x of the array of x.
"""

from typing import Any, NamedTuple

import numpy as np

Record = Any
"""One element of a structured array. In a kernel its fields are attributes, and setting one changes the array."""

BS = (0.0, 0.0, 0.0)
MAX_DEPTH = 6
TOUCH_M = 2e-4
"""Surfaces nearer than this are in contact. It covers the rounding of single-precision meshes a kilometre across."""
NONE = -1
"""An index that refers to nothing."""

VECTOR = ("f8", (3,))


def record(**fields: object) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


FACET = record(
    normal=VECTOR,
    offset="f8",  # the plane is normal . p = offset
    slack="f8",  # the outline counts as this much larger, which seals the seams between facets
    first_vertex="i4",
    stop_vertex="i4",
    body="i4",  # of the pass; NONE for the site
    one_sided="?",  # part of a closed solid, with the normal pointing out
    occluder="?",  # large enough to be worth culling what lies behind it
    centre=VECTOR,  # the facet lies within the rectangle |span . (p - centre)| <= 1, for both spans
    span_u=VECTOR,
    span_v=VECTOR,
    radius="f8",  # and within this distance of the centre
    permittivity="c16",  # relative
    thickness="f8",
    specular_amplitude="f8",  # the share of the reflected amplitude that roughness leaves
)
"""A flat convex polygon of one material. It reflects and blocks."""

VERTEX = record(point=VECTOR, inward=VECTOR)
"""A vertex of a facet. `inward` is the unit normal, in the facet's plane, of the side that starts there."""

WEDGE = record(
    start=VECTOR,
    axis=VECTOR,  # unit vector along the edge
    length="f8",
    normal_0=VECTOR,  # open space runs anticlockwise about the axis, from face 0 to face n
    normal_n=VECTOR,
    outward=VECTOR,  # halfway between them
    n="f8",  # the open angle over pi: 1.5 for a box's edge, 2 for a screen's
    facet_0="i4",
    facet_n="i4",
)
"""A straight convex edge with its two faces. It diffracts."""

SOLID = record(centre=VECTOR, half_size=VECTOR, first_facet="i4", stop_facet="i4", first_wedge="i4", stop_wedge="i4")
"""A connected piece of the site, or a body's hull, with its axis-aligned bounding box."""

NODE = record(centre=VECTOR, half_size=VECTOR, facet="i4", stop_node="i4")
"""A box of the bounding-volume hierarchy. Nodes are in depth-first order, so a node's subtree runs from itself up to
`stop_node`. A leaf holds one facet, and other nodes NONE."""

FRUSTUM = record(
    apex=VECTOR,  # the image of the source
    across=VECTOR,  # with d = p - apex, the four sides are |across . d| <= ahead . d and |up . d| <= ahead . d
    up=VECTOR,
    ahead=VECTOR,  # a unit vector
    near=VECTOR,  # it starts at its reflector: near . d >= 1
    margin_rad="f8",  # rays out of a corner may lie this far outside its sides; see `add_reflected_frustum`
    reflector="i4",  # the facet of the last reflection; NONE for a frustum straight from the source
    parent="i4",  # the frustum that lit that facet
)
"""A pyramid that holds the rays of one sequence of reflections."""

WINDOW = record(left="f8", right="f8", bottom="f8", top="f8", filled_area="f8")
"""A rectangle of a frustum's cross-section, which is [-1, 1] squared, and how much of it is known to be lit."""

CANDIDATE = record(
    depth="i4",  # the number of interactions
    diffracts=("i1", (MAX_DEPTH,)),  # for each interaction: 1 at a wedge, and 0 at a facet
    in_corner="?",  # two of its reflections coincide, and have been moved apart; see `specular`
    element=("i4", (MAX_DEPTH,)),  # the index of each interaction's wedge or facet
    points=("f8", (MAX_DEPTH + 2, 3)),  # the BS, the interactions and the UE: interaction n is point n + 1
    directions=("f8", (MAX_DEPTH + 1, 3)),  # of the segments between the points; see `candidates.measure`
    segment_lengths=("f8", (MAX_DEPTH + 1,)),
    length="f8",
    jones=("c16", (4,)),  # the matrix of `Paths.jones`, row by row
    power="f8",  # linear gain, the mean over both polarisations; before the field is known, a bound on it
    first_radius="f8",  # the wavefront's principal radii at the BS
    second_radius="f8",
    first_radius_axis=VECTOR,  # the direction along which the first radius curves
)
"""A candidate path: it obeys the laws of reflection and diffraction, but may be blocked, repeated or too faint."""


class Geometry(NamedTuple):
    """Arrays of FACET, VERTEX, WEDGE and SOLID: a site, a hull, or several hulls end to end."""

    facets: np.ndarray
    vertices: np.ndarray
    wedges: np.ndarray
    solids: np.ndarray


class Scene(NamedTuple):
    """The geometry of one frame. Each array holds the site's records first, and then those of the bodies."""

    facets: np.ndarray
    vertices: np.ndarray
    wedges: np.ndarray
    solids: np.ndarray
    nodes: np.ndarray
    """NODE records over the site's facets."""
    site_facets: int
    """How many of the facets are the site's; and likewise below."""
    site_vertices: int
    site_wedges: int
    site_solids: int


class ImageTree(NamedTuple):
    """The BS's frusta. Those that the site alone makes come first, by depth; then those of one frame's bodies."""

    frusta: np.ndarray
    level_starts: np.ndarray
    """The site's frusta of d reflections are level_starts[d]:level_starts[d + 1], for d from 0 to `max_depth`."""
    blocks: np.ndarray
    """The site's frusta again, packed for `culling`. A large site has `bundles` instead."""


class WedgeIndex(NamedTuple):
    """Lists of indices into `Scene.wedges`, which find the site's wedges by where they are seen."""

    seen_by_bs: np.ndarray
    """Those that the BS may see. No list holds a buried wedge; see `covered_wedges`."""
    by_facet: np.ndarray
    """Facet f touches the wedges by_facet[facet_starts[f] : facet_starts[f + 1]]."""
    facet_starts: np.ndarray
