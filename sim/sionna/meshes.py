"""Our meshes as Sionna needs them: near the origin, one material to a shape, and with their wedges known."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtwin.scenes.materials import Material, plain_name
from beamtwin.scenes.world import Pass, RadioMesh, to_world
from beamtwin.sim.radio.topology import winding_signs

SINGLE_PRECISION_RANGE_M = 500.0
ROUGH_SCATTERING = 0.3
"""The scattering coefficient of a rough material that states none: an assumption, not a measurement."""


class MaterialMesh(NamedTuple):
    """Triangles of one material: vertices (vertex, 3) in metres, and faces (triangle, 3)."""

    vertices: np.ndarray
    faces: np.ndarray


def scene_origin(station_m: np.ndarray | tuple[float, float, float]) -> np.ndarray:
    """The world point that Sionna takes for its origin. Its float32 can't hold map coordinates."""
    station = np.asarray(station_m, float)
    return station.round() if np.abs(station).max() > SINGLE_PRECISION_RANGE_M else np.zeros(3)


def material_properties(material: Material, scattering: bool) -> dict[str, float]:
    """The properties of a Sionna `radio-material` that equals ours at the carrier."""
    coefficient = material.scattering
    if coefficient is None:
        is_smooth = material.conductivity_s_per_m >= 1e4 or plain_name(material.name) == "glass"
        coefficient = ROUGH_SCATTERING if scattering and not is_smooth else 0.0
    return {
        "relative_permittivity": material.permittivity.real,
        "conductivity": material.conductivity_s_per_m,
        "thickness": material.thickness_m,
        "scattering_coefficient": coefficient,
    }


def split_by_material(mesh: RadioMesh) -> dict[str, MaterialMesh]:
    """Sionna finds a wedge only where two triangles of one shape share their vertices and wind the same way."""
    surfaces = {}
    for number in np.unique(mesh.material):
        corners = mesh.vertices[mesh.faces[mesh.material == number]]
        corners = corners[np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).any(axis=1)]
        if len(corners):
            vertices, indices = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
            surfaces[mesh.material_names[number]] = MaterialMesh(vertices, _wind_alike(indices.reshape(-1, 3)))
    return surfaces


_split_hull = lru_cache(maxsize=4096)(split_by_material)


def posed_hulls(a_pass: Pass, frame: int) -> Iterator[tuple[int, str, MaterialMesh]]:
    """Of each body that is present and each of its materials: its number, the name, and the triangles in world axes."""
    for body in a_pass.present[frame].nonzero()[0]:
        pose = a_pass.position_m[frame, body], a_pass.yaw_rad[frame, body]
        for name, (vertices, faces) in _split_hull(a_pass.bodies[body].hull).items():
            yield body, name, MaterialMesh(to_world(vertices, *pose), faces)


def _wind_alike(faces: np.ndarray) -> np.ndarray:
    """Flip triangles (triangle, 3) so that neighbours agree."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()  # of each side; side s is of triangle s // 3
    edge = np.minimum(start, end) * (faces.max() + 1) + np.maximum(start, end)
    by_edge = np.argsort(edge, kind="stable")
    _, first, uses = np.unique(edge[by_edge], return_index=True, return_counts=True)
    one, other = by_edge[first[uses == 2]], by_edge[first[uses == 2] + 1]
    signs = winding_signs(len(faces), one // 3, other // 3, agree=start[one] != start[other])
    return np.where(signs[:, None] > 0, faces[:, ::-1], faces)
