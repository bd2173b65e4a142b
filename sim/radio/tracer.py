"""The native engine's front: one `Tracer` for a site and a base station (BS), then any number of passes or points."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.common.errors import InputError
from beamtwin.common.packing import Packing
from beamtwin.common.threads import chunks, num_threads, thread_map
from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.world import Pass, RadioMesh
from beamtwin.sim.paths import Paths, split_by_user
from beamtwin.sim.radio.bodies import Motion
from beamtwin.sim.radio.doppler import ue_velocity
from beamtwin.sim.radio.enclosure import is_bs_enclosed, shut_in
from beamtwin.sim.radio.foliage import make_foliage
from beamtwin.sim.radio.frame_loop import Links
from beamtwin.sim.radio.geometry import NO_GEOMETRY, check_range, hull_geometry, join_geometries, mesh_geometry
from beamtwin.sim.radio.precomputed import precompute
from beamtwin.sim.radio.records import Geometry
from beamtwin.sim.radio.selection import Physics
from beamtwin.sim.radio.workspace import Workspace

MAX_TRIANGLES = 2_000_000
MAX_HULL_TRIANGLES = 2_000
MAX_BODIES = 2_000
CHUNK_LINKS = (16, 256)
"""The fewest and the most links, each in one frame, that a thread takes at a time."""


class Tracer:
    """Finds every path between a fixed BS and a user (UE), by the image method and the uniform theory of diffraction.

    mesh: what stands still. station_m: the centre of the array. materials: the user's own.
    foliage: (crown, 6), as in `Site.foliage`.
    Setting up does all the work that depends on those alone. A link's paths never depend on the other frames or users,
    and several threads may share one tracer.
    """

    def __init__(
        self,
        mesh: RadioMesh,
        station_m: ArrayLike,
        radio: RadioSettings,
        materials: Iterable[MaterialSettings] = (),
        foliage: np.ndarray | None = None,
    ) -> None:
        for name in ("scattering", "transmission"):
            if getattr(radio, name):
                raise InputError(f"The native engine has no {name}. Use --engine sionna, or set radio.{name}=false.")
        if len(mesh.faces) > MAX_TRIANGLES:
            raise InputError(
                f"The scene has {len(mesh.faces):,} triangles, and the native engine takes {MAX_TRIANGLES:,}. "
                "Crop or simplify it, or use --engine sionna."
            )
        self.station_m = np.array(station_m, float)
        if self.station_m.shape != (3,) or not np.isfinite(self.station_m).all():
            raise InputError(f"The base station's position must be three finite numbers, not {station_m!r}.")
        self.radio, self.materials = radio, tuple(materials)
        site, topology = mesh_geometry(mesh, self.station_m, radio.carrier_hz, self.materials)
        self._precomputed, self._large_site = precompute(site, topology, radio.max_depth)
        self._physics = Physics(
            wavenumber=2 * math.pi * radio.carrier_hz / LIGHT_MPS,
            max_depth=radio.max_depth,
            diffraction=radio.diffraction,
            least_power_ratio=10 ** (-radio.diffraction_range_db / 10),
            foliage=make_foliage(foliage, self.station_m, radio),
        )
        self._packed_hulls = Packing(partial(_join_hulls, radio.carrier_hz, self.materials))
        self._idle_workspaces: list[Workspace] = []

    def trace(self, a_pass: Pass) -> Paths:
        """The paths to the UE's antenna in each frame, among the pass's bodies, shortest first."""
        links = self._links(np.arange(len(a_pass)), a_pass.antenna_m, ue_velocity(a_pass))
        return self._trace(*self._bodies(a_pass), links)

    def trace_users(self, a_pass: Pass) -> list[Paths]:
        """What `trace` gives for each of the pass's users, in less time. A frame without the user has no paths."""
        # Each of these is (frame, user, ...).
        present = np.stack([a_pass.has_user(user) for user in a_pass.users], axis=1)
        antenna_m = np.stack([a_pass.to_user(user).antenna_m for user in a_pass.users], axis=1)
        velocity = np.stack([ue_velocity(a_pass.to_user(user)) for user in a_pass.users], axis=1)
        frame, _ = np.nonzero(present)
        links = self._links(frame, antenna_m[present], velocity[present])
        return split_by_user(self._trace(*self._bodies(a_pass), links), present)

    def trace_points(self, points_m: ArrayLike) -> Paths:
        """The paths to each of some still points (point, 3), as one frame each, with no bodies about."""
        points = np.atleast_2d(np.asarray(points_m, float))
        one_empty_frame = Motion(
            hull=np.zeros(0, np.int64),
            position=np.zeros((1, 0, 3)),
            yaw_rad=np.zeros((1, 0)),
            velocity=np.zeros((1, 0, 3)),
            present=np.zeros((1, 0), bool),
        )
        links = self._links(np.zeros(len(points), np.int64), points, np.zeros(points.shape))
        return self._trace(NO_GEOMETRY, one_empty_frame, links)

    def _bodies(self, a_pass: Pass) -> tuple[Geometry, Motion]:
        """The pass's hulls, and their poses measured from the BS."""
        hulls, hull_of_body = self._hulls(a_pass)
        motion = Motion(
            hull=hull_of_body,
            position=np.ascontiguousarray(a_pass.position_m - self.station_m),
            yaw_rad=np.array(a_pass.yaw_rad, float, order="C"),
            velocity=np.array(a_pass.velocity_mps, float, order="C"),
            present=np.array(a_pass.present, bool, order="C"),
        )
        check_range(motion.position[motion.present], "The bodies' poses")
        if not np.isfinite(motion.yaw_rad[motion.present]).all():
            raise InputError("The bodies' poses must be finite, but a yaw is not. Check the pass's yaw_rad.")
        return hulls, motion

    def _hulls(self, a_pass: Pass) -> tuple[Geometry, np.ndarray]:
        """Hulls of one solid each, and which of them each of the pass's bodies has."""
        if len(a_pass.bodies) > MAX_BODIES:
            raise InputError(
                f"A pass has {len(a_pass.bodies):,} bodies, and the limit is {MAX_BODIES:,}. Thin the traffic."
            )
        return self._packed_hulls.holding([body.hull for body in a_pass.bodies])

    def _links(self, frame: np.ndarray, points_m: ArrayLike, velocity_mps: np.ndarray) -> Links:
        """frame: (link,). points_m, velocity_mps: (link, 3), of each UE in world axes."""
        points = np.asarray(points_m, float)
        if points.shape != (len(frame), 3):
            raise InputError(f"Points must be {len(frame)} rows of x, y and z, but their shape is {points.shape}.")
        positions = np.ascontiguousarray(points - self.station_m)
        check_range(positions, "The users' positions")
        bs_position = tuple(self.station_m.tolist())
        if (np.abs(positions).max(axis=1) < 1e-3).any():
            raise InputError(
                f"A user is at the base station itself, {bs_position} m, where the gain is infinite. Move one of them."
            )
        return Links(bs_position, np.ascontiguousarray(frame), positions, velocity_mps)

    def _trace(self, hulls: Geometry, motion: Motion, links: Links) -> Paths:
        """One frame of paths for each link."""
        count, threads = len(links.frame), num_threads()
        if count == 0:
            return Paths.empty(0, 0, self.radio.max_depth)
        wanted_chunks = 2 * threads if threads > 1 else 1  # so that a thread with easy frames takes more
        size = int(np.clip(math.ceil(count / wanted_chunks), *CHUNK_LINKS))
        results = thread_map(partial(self._trace_chunk, hulls, motion, links), chunks(count, size))
        paths = Paths.concatenate([part for parts in results for part in parts])
        if not len(paths.delay_s) and is_bs_enclosed(self._precomputed.scene):
            raise shut_in(self.station_m)
        return paths

    def _trace_chunk(self, hulls: Geometry, motion: Motion, links: Links, chunk: slice) -> list[Paths]:
        """Borrows a workspace, so that there are only as many as threads have ever run at once."""
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            workspace = Workspace(self._precomputed, self._large_site, self._physics)
        parts = workspace.trace(hulls, motion, links, chunk)
        self._idle_workspaces.append(workspace)
        return parts


def _join_hulls(carrier_hz: float, materials: tuple[MaterialSettings, ...], hulls: list[RadioMesh]) -> Geometry:
    if any(len(hull.faces) > MAX_HULL_TRIANGLES for hull in hulls):
        raise InputError(f"A body's radio hull has over {MAX_HULL_TRIANGLES:,} triangles. Give it a simpler one.")
    return join_geometries([hull_geometry(hull, carrier_hz, materials) for hull in hulls])
