"""Sionna's paths as ours. It gives no wavefront radii, so they follow here from each path's geometry."""

from typing import Any

import numpy as np

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.scenes.streets.lines import unit
from beamtwin.sim.paths import Interaction, Paths, polylines
from beamtwin.sim.sionna.scene import SionnaScene

SAME_POINT_M = 0.01
"""Sionna sometimes returns one path twice. Two that meet the scene this close together are one."""
SAME_POINT_SHARE = 2e-4
"""So are two that are within this share of their length. At grazing incidence, rounding slides a point that far."""

_KINDS = np.zeros(9, np.int8)
_KINDS[[1, 2, 4, 8]] = Interaction.REFLECTION, Interaction.SCATTERING, Interaction.TRANSMISSION, Interaction.DIFFRACTION
"""Our `Interaction` for each of Sionna's interaction flags."""


def read_paths(
    found: Any, scene: SionnaScene, station_m: np.ndarray, users_m: np.ndarray, transmitter: int = 0
) -> Paths:
    """One frame for each receiver of Sionna's `found`, its paths in order of delay. Doppler is left at zero.

    transmitter: which of Sionna's stands at `station_m`.
    """
    depth = scene.radio.max_depth
    valid, delay = found.valid.numpy()[:, transmitter], found.tau.numpy()[:, transmitter]
    user, slot = np.nonzero(valid)
    order = np.lexsort((found.phi_t.numpy()[user, transmitter, slot], delay[user, slot], user))
    user, slot = user[order], slot[order]

    def per_path(tensor: Any) -> np.ndarray:
        return tensor.numpy()[user, transmitter, slot].astype(float)

    def per_interaction(tensor: Any) -> np.ndarray:
        return np.moveaxis(tensor.numpy()[:depth, user, transmitter, slot], 0, 1)

    kinds = _KINDS[per_interaction(found.interactions)]
    points = np.where(kinds[..., None] > 0, per_interaction(found.vertices) + scene.origin, 0)
    objects, faces = per_interaction(found.objects), per_interaction(found.primitives)
    bodies, triangles = np.full(kinds.shape, -1, np.int16), np.zeros((*kinds.shape, 3, 3))
    for part in scene.parts:
        on = (objects == part.scene_object.object_id) & (kinds > 0)
        bodies[on], triangles[on] = part.body[faces[on]], part.surface.vertices[part.surface.faces[faces[on]]]

    amplitude = (found.a[0].numpy() + 1j * found.a[1].numpy())[user, :, transmitter, :, slot]
    jones = np.zeros((len(user), 2, 2), complex)
    jones[:, : amplitude.shape[1], : amplitude.shape[2]] = amplitude
    theta, phi = per_path(found.theta_t), per_path(found.phi_t)
    segments = np.diff(polylines(points, kinds, station_m, users_m[user]), axis=1)
    radii, angle = _wavefronts(segments, kinds, points, triangles, theta, phi)
    paths = Paths(
        offsets=np.searchsorted(user, np.arange(len(users_m) + 1)),
        delay_s=per_path(found.tau),
        station_direction=direction(theta, phi),
        user_direction=direction(per_path(found.theta_r), per_path(found.phi_r)),
        jones=jones,
        radii_m=radii,
        radius_angle_rad=angle,
        doppler_hz=np.zeros(len(user)),
        interactions=kinds,
        bodies=bodies,
        points_m=points,
    )
    return paths.keep(~_repeats(paths))


def direction(theta: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """Unit vectors (..., 3) at zenith angles theta and azimuths phi, in radians."""
    return np.stack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], axis=-1)


def _wavefronts(
    segments: np.ndarray,
    kinds: np.ndarray,
    points: np.ndarray,
    triangles: np.ndarray,
    theta: np.ndarray,
    phi: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The fields `radii_m` and `radius_angle_rad` of `Paths`, by following the wave from the UE to the BS.

    A flat reflector keeps a wave's shape, and a scatterer starts a new sphere. A straight edge starts a new radius
    across itself, and keeps the one along itself.
    segments: (path, depth + 1, 3), from the BS on. kinds, points, triangles: of each interaction, (path, depth, ...).
    theta, phi: (path,), the direction at the BS in radians.
    """
    travelled, heading = np.cumsum(np.linalg.norm(segments, axis=-1), axis=1), unit(segments)
    radii = np.repeat(travelled[:, -1:], 2, axis=1)
    across = np.zeros((len(kinds), 3))
    for step in reversed(range(kinds.shape[1])):
        radii[kinds[:, step] == Interaction.SCATTERING] = travelled[
            kinds[:, step] == Interaction.SCATTERING, step, None
        ]
        on = kinds[:, step] == Interaction.REFLECTION
        normal = unit(heading[on, step + 1] - heading[on, step])
        across[on] -= 2 * np.sum(across[on] * normal, axis=-1, keepdims=True) * normal
        on = kinds[:, step] == Interaction.DIFFRACTION
        radii[on, 0] = travelled[on, step]
        across[on] = np.cross(_nearest_edge(triangles[on, step], points[on, step]), heading[on, step])
    theta_hat, phi_hat = direction(theta + np.pi / 2, phi), direction(np.full_like(phi, np.pi / 2), phi + np.pi / 2)
    return radii, np.arctan2(np.sum(across * phi_hat, axis=-1), np.sum(across * theta_hat, axis=-1))


def _nearest_edge(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(path, 3): the direction of the side of each triangle (path, 3, 3) that its point (path, 3) lies on."""
    edges = unit(np.roll(triangles, -1, axis=1) - triangles)
    distance = np.linalg.norm(np.cross(points[:, None] - triangles, edges), axis=-1)
    return edges[np.arange(len(edges)), distance.argmin(axis=1)]


def _repeats(paths: Paths) -> np.ndarray:
    """bool (path,): whether a path repeats one of the few before it. Copies share a delay, so they are adjacent."""
    repeats = np.zeros(len(paths.delay_s), bool)
    frame, near_m = paths.frame, np.maximum(SAME_POINT_M, SAME_POINT_SHARE * LIGHT_MPS * paths.delay_s)
    for gap in range(1, 5):
        apart = np.abs(paths.points_m[gap:] - paths.points_m[:-gap]).max(axis=(1, 2), initial=0)
        alike = (paths.interactions[gap:] == paths.interactions[:-gap]).all(axis=1)
        repeats[gap:] |= alike & (apart < near_m[gap:]) & (frame[gap:] == frame[:-gap])
    return repeats & ~(paths.interactions == Interaction.SCATTERING).any(axis=1)
