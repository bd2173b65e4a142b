"""Glints: what the rounded corners of vehicles reflect.

A radio hull has flat faces, and a flat face mirrors the link from one place only. Real bodywork is curved, so it has a
specular point wherever the vehicle is. In geometrical optics, metal with the radii a and b there has the bistatic
cross-section pi a b at every angle. The radii are small beside the ranges, so the point is taken as the corner itself.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.scenes.bodies.designs import MODELS
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import Pass, Site, to_world
from beamtwin.sim.paths import Interaction, Paths
from beamtwin.sim.radar.kernels.rays import Poses
from beamtwin.sim.radar.obstacles import behind_bodies, hulls_of, site_facets, site_hits
from beamtwin.sim.radio.doppler import with_doppler
from beamtwin.sim.radio.foliage import through_foliage

if TYPE_CHECKING:
    from beamtwin.sim.tracing import Engine

HEIGHT_SHARE = 0.35
"""Of a vehicle's height: its bumpers and lamps, where every hull has its full length and width."""


class GlintingTracer:
    """An engine's paths, and one more for each vehicle whose glint both ends of the link can see."""

    def __init__(self, engine: "Engine", station: Station, site: Site) -> None:
        self._engine, self._station, self._crowns = engine, station, site.foliage
        self._station_m, self._radio = np.array(station.position_m, float), station.radio
        self._site = site_facets(site.radio, self._station_m, np.inf, self._radio.carrier_hz, station.materials)

    def trace(self, a_pass: Pass) -> Paths:
        return self._with_glints(self._engine.trace(a_pass), a_pass, np.ones(len(a_pass), bool))

    def trace_users(self, a_pass: Pass) -> list[Paths]:
        traced = zip(self._engine.trace_users(a_pass), a_pass.users, strict=True)
        return [self._with_glints(paths, a_pass.to_user(user), a_pass.has_user(user)) for paths, user in traced]

    def trace_points(self, points_m: np.ndarray) -> Paths:
        return self._engine.trace_points(points_m)

    def _with_glints(self, traced: Paths, a_pass: Pass, has_user: np.ndarray) -> Paths:
        """has_user: bool (frame,)."""
        is_vehicle = np.array([body.kind in MODELS for body in a_pass.bodies], bool)
        frame, body = np.nonzero(a_pass.present & is_vehicle & has_user[:, None])
        if not len(frame):
            return traced
        corner_m, glints = _glinting_corners(a_pass, frame, body, self._station_m)
        frame, body, corner_m = frame[glints], body[glints], corner_m[glints]
        seen = self._is_seen(a_pass, frame, corner_m)
        found = self._paths(a_pass, frame[seen], body[seen], corner_m[seen], traced.bodies.shape[1])
        found = through_foliage(found, self._crowns, self._station_m, a_pass.antenna_m, self._radio)
        return _merged(traced, with_doppler(found, a_pass, self._station_m, self._radio.carrier_hz))

    def _is_seen(self, a_pass: Pass, frame: np.ndarray, corner_m: np.ndarray) -> np.ndarray:
        """bool (glint,): whether the site and the bodies leave both of its segments clear."""
        hulls = hulls_of(a_pass, self._radio.carrier_hz, self._station.materials)
        # Every glint's segment from the BS, and then every glint's segment from the UE. Places count from the BS.
        starts_m = np.concatenate([np.zeros_like(corner_m), a_pass.antenna_m[frame] - self._station_m])
        ends_m, frames = np.tile(corner_m - self._station_m, (2, 1)), np.tile(frame, 2)
        hidden = site_hits(self._site, starts_m, ends_m)[1] >= 0
        for moment in np.unique(frame):
            own, there = np.flatnonzero(frames == moment), np.flatnonzero(a_pass.present[moment])
            position_m, yaw = a_pass.position_m[moment, there] - self._station_m, a_pass.yaw_rad[moment, there]
            poses = Poses(there, position_m, np.cos(yaw), np.sin(yaw), np.zeros_like(position_m), np.zeros_like(yaw))
            hidden[own] |= behind_bodies(hulls, poses, starts_m[own], ends_m[own])
        return ~(hidden[: len(frame)] | hidden[len(frame) :])

    def _paths(self, a_pass: Pass, frame: np.ndarray, body: np.ndarray, corner_m: np.ndarray, depth: int) -> Paths:
        """By the bistatic radar equation, with the polarisation that a perfect conductor gives."""
        from_station, station_range_m = _unit_and_length(corner_m - self._station_m)
        from_user, user_range_m = _unit_and_length(corner_m - a_pass.antenna_m[frame])
        normal, _ = _unit_and_length(from_station + from_user)
        mirror = 2 * normal[:, :, None] * normal[:, None, :] - np.eye(3)
        polarisation = np.einsum("pia,pab,pjb->pij", _theta_and_phi(from_user), mirror, _theta_and_phi(from_station))
        wavelength_m = LIGHT_MPS / self._radio.carrier_hz
        spreading = np.sqrt(self._radio.glint_m2 / (4 * np.pi)) / (station_range_m * user_range_m)
        # Close to an antenna that equation fails. A convex corner never returns more than a flat mirror.
        amplitude = wavelength_m / (4 * np.pi) * np.minimum(spreading, 1 / (station_range_m + user_range_m))
        is_first = np.arange(depth) == 0
        return Paths(
            offsets=np.searchsorted(frame, np.arange(len(a_pass) + 1)),
            delay_s=(station_range_m + user_range_m) / LIGHT_MPS,
            station_direction=from_station,
            user_direction=from_user,
            jones=(amplitude[:, None, None] * polarisation).astype(complex),
            radii_m=np.column_stack([station_range_m, station_range_m]),
            radius_angle_rad=np.zeros(len(frame)),
            doppler_hz=np.zeros(len(frame)),
            interactions=np.tile(Interaction.REFLECTION * is_first, (len(frame), 1)).astype(np.int8),
            bodies=np.where(is_first, body[:, None], -1).astype(np.int16),
            points_m=corner_m[:, None] * is_first[:, None],
        )


def is_glint(paths: Paths) -> np.ndarray:
    """bool (path,): one reflection whose wave starts anew at the reflector, where a flat face's starts at an image."""
    is_reflection = (paths.bounces == 1) & (paths.interactions[:, 0] == Interaction.REFLECTION)
    return is_reflection & (paths.radii_m[:, 0] < 0.999 * LIGHT_MPS * paths.delay_s)


def _glinting_corners(
    a_pass: Pass, frame: np.ndarray, body: np.ndarray, station_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame and body: the corner (pair, 3) that glints, and whether any does.

    A rounded corner has the normals between those of its two faces. It glints if one of them bisects the directions to
    the two ends of the link.
    """
    outwards = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    size_m = np.array([one.size_m for one in a_pass.bodies])[body, None]
    position_m, yaw_rad = a_pass.position_m[frame, body, None], a_pass.yaw_rad[frame, body, None]
    corners_m = to_world(size_m * np.column_stack([outwards / 2, np.full(4, HEIGHT_SHARE)]), position_m, yaw_rad)
    to_station, _ = _unit_and_length(station_m - corners_m)
    to_user, _ = _unit_and_length(a_pass.antenna_m[frame, None] - corners_m)
    bisector = to_world(to_station + to_user, np.zeros(3), -yaw_rad)  # in the body's axes
    glints = (bisector[..., :2] * outwards > 0).all(axis=2)
    return corners_m[np.arange(len(frame)), glints.argmax(axis=1)], glints.any(axis=1)


def _unit_and_length(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    length = np.linalg.norm(vectors, axis=-1)
    return vectors / length[..., None], length


def _theta_and_phi(direction: np.ndarray) -> np.ndarray:
    """(path, 2, 3): the unit vectors of growing zenith angle and azimuth, at unit directions (path, 3)."""
    azimuth = np.arctan2(direction[:, 1], direction[:, 0])
    phi = np.column_stack([-np.sin(azimuth), np.cos(azimuth), np.zeros(len(azimuth))])
    return np.stack([np.cross(phi, direction), phi], axis=1)


def _merged(traced: Paths, glints: Paths) -> Paths:
    """Each frame's paths of both kinds, shortest first."""
    both = Paths.concatenate([traced, glints])
    order = np.lexsort((both.delay_s, np.concatenate([traced.frame, glints.frame])))
    in_order = {name: values[order] for name, values in both.per_path().items()}
    return replace(both, offsets=traced.offsets + glints.offsets, **in_order)
