"""Turn a triangle mesh into the tracer's records: facets, wedges and solids."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.materials import resolve
from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.world import RadioMesh
from beamtwin.sim.radio.facets import find_facets
from beamtwin.sim.radio.ground import NO_GROUND, Ground, find_ground
from beamtwin.sim.radio.records import FACET, SOLID, TOUCH_M, VERTEX, WEDGE, Geometry
from beamtwin.sim.radio.topology import dots, find_sides, find_solids, group_argmax, group_max, weld
from beamtwin.sim.radio.wedges import find_wedges

MAX_RANGE_M = 1e6
SLENDER_M = 1.0
"""A solid that is thinner than this in two directions, such as a pole, hides too little to cull by."""

NO_GEOMETRY = Geometry(np.zeros(0, FACET), np.zeros(0, VERTEX), np.zeros(0, WEDGE), np.zeros(0, SOLID))


class Topology(NamedTuple):
    """How a mesh's records join up."""

    facet_wedge_pairs: np.ndarray
    """(pair, 2): the indices of each facet and wedge that touch."""
    ground: Ground


def check_range(points_m: np.ndarray, what: str) -> None:
    """Refuse points, measured from the BS, that are not numbers or are absurdly far."""
    if not (np.abs(points_m) <= MAX_RANGE_M).all():
        raise InputError(
            f"{what} must be finite and within {MAX_RANGE_M / 1e3:.0f} km of the base station. "
            "Check that both are in metres and in the same axes."
        )


def mesh_geometry(
    mesh: RadioMesh, station_m: np.ndarray | None, carrier_hz: float, materials: tuple[MaterialSettings, ...]
) -> tuple[Geometry, Topology]:
    """The records of a site, measured from its BS, or of a hull (no BS)."""
    is_site = station_m is not None
    corners = np.asarray(mesh.vertices, float).reshape(-1, 3)[np.asarray(mesh.faces, int).reshape(-1, 3)]
    if is_site:
        corners = corners - station_m
    check_range(corners, "The scene's vertices")
    triangles = weld(corners, np.asarray(mesh.material, int)) if len(corners) else None
    if triangles is None or not len(triangles.faces):
        return NO_GEOMETRY, Topology(np.zeros((0, 2), int), NO_GROUND)

    sides = find_sides(triangles)
    solid_of, outward_sign = find_solids(triangles, sides)
    corners = triangles.vertices[triangles.faces]
    low, high = -group_max(solid_of, -corners.min(axis=1)), group_max(solid_of, corners.max(axis=1))
    if is_site:  # a solid round the BS may be a room, so both of its sides reflect
        around_bs = (low.max(axis=1) <= 0) & (high.min(axis=1) >= 0)
        outward_sign = np.where(around_bs[solid_of], 0, outward_sign)

    facets, vertices, facet_of = find_facets(triangles, sides, solid_of)
    largest = group_argmax(facet_of, triangles.area)  # the triangle that speaks for each facet
    flip = np.where(outward_sign[largest] * dots(triangles.normal[largest], facets["normal"]) < 0, -1, 1)
    facets["normal"] *= flip[:, None]
    facets["offset"] *= flip
    facets["one_sided"] = outward_sign[largest] != 0
    facets["occluder"] = (np.median(high - low, axis=1) > SLENDER_M)[solid_of[largest]]
    for number in np.unique(triangles.material[largest]):
        material = resolve(mesh.material_names[number], carrier_hz, materials)
        made_of_it = triangles.material[largest] == number
        facets["permittivity"][made_of_it] = material.permittivity
        facets["thickness"][made_of_it] = material.thickness_m
        facets["specular_amplitude"][made_of_it] = material.specular_amplitude

    wedges, facet_wedge_pairs = find_wedges(triangles, sides, facet_of, outward_sign)
    if is_site:
        solids = _solid_records(low, high, solid_of[largest], wedges)
    else:  # a hull moves as one solid
        solids = _solid_records(low.min(axis=0)[None], high.max(axis=0)[None], np.zeros(len(facets), int), wedges)
    ground = find_ground(triangles, sides, facet_of) if is_site else NO_GROUND
    return Geometry(facets, vertices, wedges, solids), Topology(facet_wedge_pairs, ground)


def _solid_records(low: np.ndarray, high: np.ndarray, solid_of_facet: np.ndarray, wedges: np.ndarray) -> np.ndarray:
    """low, high: (solid, 3), the bounding boxes. Facets and wedges are already in order of solid."""
    solids, numbers = np.zeros(len(low), SOLID), np.arange(len(low) + 1)
    solids["centre"], solids["half_size"] = (low + high) / 2, (high - low) / 2 + TOUCH_M
    facet_starts = np.searchsorted(solid_of_facet, numbers)
    wedge_starts = np.searchsorted(solid_of_facet[wedges["facet_0"]], numbers)
    solids["first_facet"], solids["stop_facet"] = facet_starts[:-1], facet_starts[1:]
    solids["first_wedge"], solids["stop_wedge"] = wedge_starts[:-1], wedge_starts[1:]
    return solids


@lru_cache(maxsize=4096)
def hull_geometry(hull: RadioMesh, carrier_hz: float, materials: tuple[MaterialSettings, ...]) -> Geometry:
    """The records of a body's hull, in the body's axes. It has exactly one solid, even if it is empty."""
    geometry, _ = mesh_geometry(hull, None, carrier_hz, materials)
    return geometry if len(geometry.solids) else geometry._replace(solids=np.zeros(1, SOLID))


def join_geometries(parts: Sequence[Geometry]) -> Geometry:
    """Several geometries end to end, with their indices moved to match."""
    parts = [NO_GEOMETRY, *parts]
    # Joining bytes spares NumPy from comparing the record types, which takes longer than tracing a frame.
    whole = Geometry(*(np.frombuffer(bytearray().join(arrays), arrays[0].dtype) for arrays in zip(*parts, strict=True)))
    sizes = np.array([[len(array) for array in part] for part in parts])
    counts, starts = Geometry(*sizes.T), Geometry(*(np.cumsum(sizes, axis=0) - sizes).T)  # each field is (part,)
    for field in ("first_vertex", "stop_vertex"):
        whole.facets[field] += np.repeat(starts.vertices, counts.facets)
    for field in ("facet_0", "facet_n"):
        whole.wedges[field] += np.repeat(starts.facets, counts.wedges)
    for field in ("first_facet", "stop_facet"):
        whole.solids[field] += np.repeat(starts.facets, counts.solids)
    for field in ("first_wedge", "stop_wedge"):
        whole.solids[field] += np.repeat(starts.wedges, counts.solids)
    return whole
