"""What a radar receives during one pass: the bodies' echoes, directly and off the ground, and the clutter they hide."""

from typing import NamedTuple

import numpy as np

from beamtwin.scenes.angles import wrapped_rad
from beamtwin.scenes.world import Pass
from beamtwin.sim.radar.echoes import Echoes, Legs, echoes
from beamtwin.sim.radar.kernels.posing import pose_scatterers
from beamtwin.sim.radar.kernels.rays import Poses
from beamtwin.sim.radar.obstacles import behind_bodies, hulls_of, site_hits
from beamtwin.sim.radar.scans import SimulatedScan
from beamtwin.sim.radar.scatterers import Scatterers, hull_scatterers
from beamtwin.sim.radar.site import MIN_RANGE_M, RadarSite
from beamtwin.sim.radar.synthesis import still_samples
from beamtwin.sim.radio.topology import dots

FAINTEST = 0.01
"""An echo is left out if, summed over a whole frame, it has less than this share of the noise's power."""
GROUND_TOLERANCE_M = 0.05
"""A bounce needs the site's surface this near to the height of the ground under the radar."""


class _Lit(NamedTuple):
    """Those of a moment's scatterers that the radar reaches by one kind of way."""

    number: np.ndarray
    """Among the moment's scatterers, rising."""
    legs: Legs
    towards: np.ndarray
    """(scatterer, 3): unit vectors from each, back along its leg."""

    def select(self, which: np.ndarray) -> "_Lit":
        return _Lit(self.number[which], self.legs.select(which), self.towards[which])


class RadarPass:
    def __init__(self, site: RadarSite, drive: Pass) -> None:
        self.site, self.drive = site, drive
        self._hulls = hulls_of(drive, site.carrier_hz, site.materials)
        own = [hull_scatterers(body.kind, body.hull, site.carrier_hz, site.materials) for body in drive.bodies]
        self._scatterers = Scatterers(*map(np.concatenate, zip(*own, strict=True)))
        self._body = np.repeat(np.arange(len(own)), [len(part.normal) for part in own])
        self._starts = np.searchsorted(self._body, np.arange(len(own) + 1))
        self._radius_m = np.array([np.linalg.norm(body.size_m) for body in drive.bodies])
        self._yaw_rate = _yaw_rates(drive)
        self._clutter_starts_m = np.zeros_like(site.clutter_m)

    def scan(self, moment: int, seed: int) -> SimulatedScan:
        """seed: of its noise."""
        site, radar = self.site, self.site.settings
        poses = self._poses(moment)
        found = self._echoes(poses)
        shadowed = site.clutter.select(behind_bodies(self._hulls, poses, self._clutter_starts_m, site.clutter_m))
        at_rest = found.speed_mps == 0
        changes = Echoes.concatenate([found.select(at_rest), shadowed._replace(amplitude=-shadowed.amplitude)])
        still = site.clutter_samples + still_samples(radar, changes)
        return SimulatedScan(radar, still, found.select(~at_rest).as_table(), seed)

    def body_echoes(self, moment: int) -> Echoes:
        """Each scatterer's direct echo, and those that bounce off the ground on one or both of their legs."""
        return self._echoes(self._poses(moment))

    def _echoes(self, poses: Poses) -> Echoes:
        radar = self.site.settings
        scatterers, velocity_mps, body = self._posed(poses)

        def between(out: _Lit, back: _Lit, ways: int = 1) -> Echoes:
            rcs_m2 = ways**2 * scatterers.select(out.number).rcs_m2(out.towards, back.towards)
            return echoes(radar, out.legs, back.legs, rcs_m2, body[out.number])

        direct = self._direct(scatterers, velocity_mps, poses)
        parts = [between(direct, direct)]
        if self.site.ground is not None:
            bounced = self._bounced(scatterers, velocity_mps, poses)
            _, of_direct, of_bounced = np.intersect1d(direct.number, bounced.number, True, return_indices=True)
            # Out one way and back the other, or the reverse: both are equally long, so their amplitudes add.
            parts += [between(bounced, bounced), between(direct.select(of_direct), bounced.select(of_bounced), ways=2)]
        found = Echoes.concatenate(parts)
        is_heard = np.abs(found.amplitude) ** 2 * np.prod(radar.shape) > FAINTEST * radar.noise_mw
        return found.select(np.flatnonzero(is_heard & (found.range_m < radar.max_range_m)))

    def _poses(self, moment: int) -> Poses:
        """The bodies that are within reach."""
        position_m, yaw = self.drive.position_m[moment] - self.site.position_m, self.drive.yaw_rad[moment]
        is_near = np.sqrt(dots(position_m, position_m)) < self.site.settings.max_range_m + self._radius_m
        near = np.flatnonzero(self.drive.present[moment] & is_near & (position_m @ self.site.axes[2] > -self._radius_m))
        motion = self.drive.velocity_mps[moment, near], self._yaw_rate[moment, near]
        return Poses(near, position_m[near], np.cos(yaw[near]), np.sin(yaw[near]), *motion)

    def _posed(self, poses: Poses) -> tuple[Scatterers, np.ndarray, np.ndarray]:
        """Those of their scatterers that face the radar or its image, each one's velocity, and its body."""
        own, ground = self._scatterers, self.site.ground
        posed, kept = np.empty((3, len(self._body), 3)), np.empty(len(self._body), np.int64)
        image_depth_m = 0.0 if ground is None else 2 * ground.depth_m
        count = pose_scatterers(own.position_m, own.normal, self._starts, poses, image_depth_m, posed, kept)
        (position_m, normal, velocity_mps), kept = posed[:, :count], kept[:count]
        return (
            Scatterers(position_m, normal, own.diffuse_m2[kept], own.specular_m2[kept]),
            velocity_mps,
            self._body[kept],
        )

    def _direct(self, scatterers: Scatterers, velocity_mps: np.ndarray, poses: Poses) -> _Lit:
        points_m = scatterers.position_m
        number = np.flatnonzero((dots(scatterers.normal, points_m) < 0) & (points_m @ self.site.axes[2] > MIN_RANGE_M))
        ends_m = points_m[number]
        number = number[self._is_clear(np.zeros_like(ends_m), ends_m, poses)]
        ends_m = points_m[number]
        return self._lit(number, [np.zeros_like(ends_m), ends_m], ends_m, velocity_mps)

    def _bounced(self, scatterers: Scatterers, velocity_mps: np.ndarray, poses: Poses) -> _Lit:
        """By the method of images: the leg seems to come from the radar's mirror image under the ground."""
        ground = self.site.ground
        assert ground is not None
        image_m = np.array([0, 0, -2 * ground.depth_m])
        from_image_m = scatterers.position_m - image_m
        number = np.flatnonzero((dots(scatterers.normal, from_image_m) < 0) & (from_image_m[:, 2] > ground.depth_m))
        from_image_m, ends_m = from_image_m[number], scatterers.position_m[number]
        bounce_m = image_m + from_image_m * (ground.depth_m / from_image_m[:, 2:])
        radar_m = np.zeros_like(bounce_m)

        # The first thing that the ray meets must be the ground, at that height.
        overshoot = 1 + GROUND_TOLERANCE_M / ground.depth_m
        share, facet = site_hits(self.site.facets, radar_m, overshoot * bounce_m)
        is_open = (facet >= 0) & ((1 - share * overshoot) * ground.depth_m < GROUND_TOLERANCE_M)
        is_open &= ~behind_bodies(self._hulls, poses, radar_m, bounce_m)
        is_open &= self._is_clear(np.add(bounce_m, (0, 0, GROUND_TOLERANCE_M)), ends_m, poses)

        corners_m = [points_m[is_open] for points_m in (radar_m, bounce_m, ends_m)]
        lit = self._lit(number[is_open], corners_m, from_image_m[is_open], velocity_mps)
        return lit._replace(legs=lit.legs._replace(field=lit.legs.field * ground.reflection(-lit.towards[:, 2])))

    def _is_clear(self, starts_m: np.ndarray, ends_m: np.ndarray, poses: Poses) -> np.ndarray:
        _, facet = site_hits(self.site.facets, starts_m, ends_m)
        return (facet < 0) & ~behind_bodies(self._hulls, poses, starts_m, ends_m)

    def _lit(
        self, number: np.ndarray, corners_m: list[np.ndarray], way_m: np.ndarray, velocity_mps: np.ndarray
    ) -> _Lit:
        """way_m: (scatterer, 3), each leg unfolded into a straight line that arrives as the leg does."""
        length_m = np.sqrt(dots(way_m, way_m))
        heading = way_m / length_m[:, None]
        legs = self.site.legs(np.stack(corners_m, axis=1), length_m, dots(heading, velocity_mps[number]))
        return _Lit(number, legs, -heading)


def _yaw_rates(drive: Pass) -> np.ndarray:
    """(moment, body), in rad/s. Each looks back to the moment before, so that where a pass is cut changes nothing."""
    turn = wrapped_rad(np.diff(drive.yaw_rad, axis=0))
    is_moving = drive.velocity_mps[1:].any(axis=2) & drive.present[1:] & drive.present[:-1]
    rates = np.where(is_moving, turn / np.diff(drive.time_s)[:, None], 0)
    return np.vstack([np.zeros(len(drive.bodies)), rates])
