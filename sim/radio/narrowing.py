"""Narrow a large site's frusta to the rays that the reflector before really sends them.

A frustum is a rectangle round its reflector, and a slanting triangle fills little of that. Each reflection then lights
several times too many facets, which on terrain makes most of the frusta of three reflections empty.
"""

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.sim.radio.algebra import minus, mirrored, set_point
from beamtwin.sim.radio.frusta import add_reflected_frustum, clip_polygon, fit_window, side_normals, side_plane
from beamtwin.sim.radio.records import NONE, Record, Scene
from beamtwin.sim.radio.visibility import VisibilityBuffers

OUTLINE_MARGIN_M = 0.05
"""The reflector before counts as this much larger, which keeps the rays that run into a corner with it."""


@precise.inner
def _lit_polygon(scene: Scene, frustum: Record, incident: Record, points: np.ndarray) -> tuple[int, int]:
    """The part of a frustum's reflector that is in its window, and that `incident`'s own reflector lights.

    It is the polygon points[first:stop], measured from `incident`'s apex, and has under 3 points if there is none.
    """
    facet, before = scene.facets[frustum.reflector], scene.facets[incident.reflector]
    first, stop = 0, facet.stop_vertex - facet.first_vertex
    for index in range(stop):
        set_point(points, index, minus(scene.vertices[facet.first_vertex + index].point, incident.apex))
    for side in range(before.first_vertex, before.stop_vertex):
        if stop - first >= 3:
            plane = side_plane(before, scene.vertices[side], incident.apex, before.slack + OUTLINE_MARGIN_M)
            first, stop = stop, clip_polygon(points, first, stop, plane, 0.0, stop)
    for normal in side_normals(frustum):
        if stop - first >= 3:
            first, stop = stop, clip_polygon(points, first, stop, mirrored(normal, facet.normal), 0.0, stop)
    return first, stop


@precise.entry
def narrow_frusta(scene: Scene, frusta: np.ndarray, first: int, stop: int, buffers: VisibilityBuffers) -> int:
    """Narrow frusta[first:stop] in place, and close up over those that hold no ray. Returns where they then stop."""
    points, window, count = buffers.partition.points, buffers.windows[0], first
    for index in range(first, stop):
        frustum = frusta[index]
        incident = frusta[frustum.parent]
        if incident.reflector == NONE:
            frusta[count] = frustum
            count += 1
            continue
        first_point, stop_point = _lit_polygon(scene, frustum, incident, points)
        if stop_point - first_point >= 3:
            fit_window(window, incident, points, first_point, stop_point)
            count = add_reflected_frustum(frusta, count, frustum.parent, window, scene.facets, frustum.reflector)
    return count
