"""The steps of tracing, in order: what a frame's users share, then the search for each user, then writing its paths."""

import math
from collections import namedtuple
from dataclasses import fields
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.paths import Interaction, Paths
from beamtwin.sim.radio.algebra import cross, dot, plus_scaled, point_at, scaled, set_point
from beamtwin.sim.radio.bodies import Motion, place_bodies
from beamtwin.sim.radio.body_frusta import BodyFrusta, GrowthBuffers, grow_body_frusta
from beamtwin.sim.radio.candidates import is_diffracted, segment
from beamtwin.sim.radio.diffraction import (
    BsWedges,
    add_body_wedges,
    find_diffraction_then_reflection,
    find_reflection_then_diffraction,
    find_single_diffraction,
    start_wedge_table,
)
from beamtwin.sim.radio.doppler import doppler_shift
from beamtwin.sim.radio.double_diffraction import find_double_diffraction
from beamtwin.sim.radio.fields import theta_hat
from beamtwin.sim.radio.matching import ElementTable
from beamtwin.sim.radio.precomputed import Precomputed
from beamtwin.sim.radio.records import BS, NONE, Geometry, Record, Scene
from beamtwin.sim.radio.selection import CandidateBuffers, Physics, accept_candidates
from beamtwin.sim.radio.shortlists import Shortlists, shortlisted_tree
from beamtwin.sim.radio.specular import find_specular
from beamtwin.sim.radio.ue_visibility import SearchBuffers, list_ue_reflectors
from beamtwin.sim.radio.visibility import VisibilityBuffers

NO_INTERACTION, REFLECTION, DIFFRACTION = (
    int(Interaction.NONE),
    int(Interaction.REFLECTION),
    int(Interaction.DIFFRACTION),
)

# A kernel cannot take a dataclass, so it gets the arrays of a `Paths` as a named tuple with the same fields.
if TYPE_CHECKING:
    PathArrays = Paths
else:
    PathArrays = namedtuple("PathArrays", [field.name for field in fields(Paths)])


class Links(NamedTuple):
    """What to trace: a link is the BS and one UE in one frame. The links of a frame are next to each other."""

    bs_position: Vector
    """In world axes."""
    frame: np.ndarray
    """(link,): the frame of `Motion` whose bodies are about."""
    ue_position: np.ndarray
    """(link, 3), in metres from the BS."""
    ue_velocity: np.ndarray
    """(link, 3), in m/s."""


class FrameBuffers(NamedTuple):
    visibility: VisibilityBuffers
    growth: GrowthBuffers
    bs_wedge_table: ElementTable
    search: SearchBuffers
    selection: CandidateBuffers
    shortlists: Shortlists
    """Of the links from `first` on, in a large site."""


@precise.entry
def trace_links(
    site: Precomputed,
    physics: Physics,
    hulls: Geometry,
    motion: Motion,
    links: Links,
    first: int,
    stop: int,
    buffers: FrameBuffers,
    out: PathArrays,
) -> int:
    """Trace links from `first` until `stop`, or until `out` is full. Returns how many were written, one frame each.

    site: a private copy, whose scene and tree have spare capacity for a frame's bodies and their frusta.
    It is one function because every further level of calls adds seconds to compilation.
    """
    visibility, growth, bs_wedge_table, search, selection, shortlists = buffers
    tree, wedge_index, candidates = site.tree, site.wedge_index, selection.candidates
    with_edges = physics.diffraction and physics.max_depth >= 1
    with_edge_and_more = physics.diffraction and physics.max_depth >= 2  # a reflection or a second edge too
    is_shortlisted = len(shortlists.links) > 0
    site_size = start_wedge_table(site.scene, wedge_index.seen_by_bs, BS, bs_wedge_table) if with_edges else 0
    link, rows, body_frusta, site_reflectors = first, 0, BodyFrusta(0, 0, 0, growth.blocks), shortlists.reflectors
    while link < stop:
        # From the BS's end, once for all of a frame's users: pose the bodies, and list what the BS lights on them.
        frame, frame_first = links.frame[link], link
        scene = place_bodies(site.scene, hulls, motion, frame)
        size = add_body_wedges(scene, BS, bs_wedge_table, site_size) if with_edges else 0
        bs_wedges = BsWedges(bs_wedge_table, size)
        bodies_reflect = physics.max_depth >= 1 and len(scene.solids) > scene.site_solids

        while link < stop and links.frame[link] == frame:
            if is_shortlisted:  # each link has a tree of its own
                shortlist = shortlists.links[link - first]
                site_reflectors = shortlists.reflectors[shortlist.first_reflector : shortlist.stop_reflector]
                tree = shortlisted_tree(shortlists, link - first, tree)
            if is_shortlisted or link == frame_first:
                body_frusta = grow_body_frusta(scene, tree, physics.max_depth, is_shortlisted, visibility, growth)

            # From the UE's end: the facets that a path may end with. Reflections off the site alone need no such list.
            ue, facing = point_at(links.ue_position, link), 0
            if bodies_reflect or with_edge_and_more:
                facing = list_ue_reflectors(scene, ue, is_shortlisted, site_reflectors, search.reflectors)
            ue_reflectors = search.reflectors[:facing]

            # candidates[:accepted] are paths, and candidates[accepted:found] wait to be tested. The specular ones come
            # first, as the strongest of them lets a bound on power drop most of the diffracted ones.
            found = find_specular(scene, tree, body_frusta, ue, ue_reflectors, search, candidates)
            accepted, strongest = accept_candidates(scene, physics, selection, 0, found, 0.0)
            if with_edges:
                found = find_single_diffraction(scene, bs_wedges, ue, candidates, accepted)
                if with_edge_and_more:
                    found = find_double_diffraction(scene, ue, search.passed, candidates, found)
                    found = find_reflection_then_diffraction(
                        scene, wedge_index, tree, body_frusta, ue, ue_reflectors, search, candidates, found
                    )
                    found = find_diffraction_then_reflection(
                        scene, bs_wedges, ue, ue_reflectors, search, candidates, found
                    )
                accepted, strongest = accept_candidates(scene, physics, selection, accepted, found, strongest)

            if rows + accepted > len(out.delay_s):
                return link - first
            for index in selection.by_length[:accepted]:
                path = candidates[index]
                # A stronger path may have turned up since a diffracted one was accepted.
                if path.power > strongest * physics.least_power_ratio or not is_diffracted(path):
                    _write_path(scene, path, motion, links, link, physics.wavenumber, out, rows)
                    rows += 1
            link += 1
            out.offsets[link - first] = rows
    return stop - first


@precise.inner
def _write_path(
    scene: Scene, path: Record, motion: Motion, links: Links, link: int, wavenumber: float, out: PathArrays, row: int
) -> None:
    """Write an accepted candidate to one row of every field of `Paths`."""
    departure, arrival = segment(path, 0)[0], segment(path, path.depth)[0]
    out.delay_s[row] = path.length / LIGHT_MPS
    set_point(out.station_direction, row, departure)
    set_point(out.user_direction, row, scaled(arrival, -1.0))
    for entry in range(4):
        out.jones[row, entry // 2, entry % 2] = path.jones[entry]

    out.radii_m[row, 0], out.radii_m[row, 1] = path.first_radius, path.second_radius
    out.radius_angle_rad[row] = 0.0
    if is_diffracted(path):
        theta, axis = theta_hat(departure), path.first_radius_axis
        out.radius_angle_rad[row] = math.atan2(dot(axis, cross(departure, theta)), dot(axis, theta))

    interactions, bodies, points = out.interactions[row], out.bodies[row], out.points_m[row]
    for step in range(path.depth):
        element = path.element[step]
        if path.diffracts[step]:
            interactions[step], bodies[step] = DIFFRACTION, scene.facets[scene.wedges[element].facet_0].body
        else:
            interactions[step], bodies[step] = REFLECTION, scene.facets[element].body
        set_point(points, step, plus_scaled(point_at(path.points, step + 1), links.bs_position, 1.0))
    for step in range(path.depth, len(bodies)):
        interactions[step], bodies[step] = NO_INTERACTION, NONE
        set_point(points, step, (0.0, 0.0, 0.0))

    velocity, ue_velocity = motion.velocity[links.frame[link]], links.ue_velocity[link]
    out.doppler_hz[row] = doppler_shift(path.points, bodies[: path.depth], velocity, ue_velocity, wavenumber)
