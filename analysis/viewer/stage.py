"""The 3D half of the view: the site as the radio meets it, bodies, paths and LiDAR points."""

from typing import Any

import numpy as np
import viser
from matplotlib import colormaps
from scipy.spatial.transform import Rotation

from beamtwin.analysis.panels import RANGE_DB, strong_paths
from beamtwin.scenes.station import Station
from beamtwin.scenes.streets.plan import SitePlan
from beamtwin.scenes.streets.solids import triangulate
from beamtwin.scenes.world import Site, mount_axes, to_world
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.lidar.mount import lidar_axes
from beamtwin.sim.lidar.scanner import lidar_position_m

MATERIALS = {"brick": (190, 130, 105), "glass": (140, 180, 205), "metal": (125, 130, 140), "wood": (140, 105, 70)}
OTHER_MATERIAL, GROUND, ROAD, LEAVES = (205, 200, 190), (170, 176, 165), (85, 88, 95), (95, 150, 80)
BODY, USER, LANE, STATION, POINTS = (235, 235, 240), (0, 200, 140), (255, 255, 255), (0, 114, 178), (70, 160, 215)
MARK = (213, 94, 0)
"""Of a lane that is being drawn, and of a measured pass."""
MAST_DEPTH_M = 40.0
"""A mast is drawn this far down from its station. The ground hides the rest."""
LIFT_M = 0.08
"""Roads, and lanes over them, are drawn this far above the ground so that they don't flicker."""
MOST_POINTS = 40_000
KEY = "Green: the user. Paths: dark red is the strongest, yellow the weakest. White: lanes. Blue dots: LiDAR."


class Stage:
    """Places are given in world axes. They are drawn from `origin_m`, as a browser can't hold map coordinates."""

    def __init__(self, server: viser.ViserServer, origin_m: np.ndarray) -> None:
        self.server, self.scene, self.origin_m = server, server.scene, np.array(origin_m, float)
        self.scene.configure_default_lights(cast_shadow=False)
        self.scene.configure_environment_map(None)
        self.scene.add_light_ambient("/light", intensity=1.3)

    def look(self, mast_m: np.ndarray, yaw_deg: float) -> None:
        """From behind and above a station, in browsers that are open and in those to come."""
        ahead, foot = mount_axes(yaw_deg + 15, 0)[2], mast_m - self.origin_m
        cameras: list[Any] = [client.camera for client in self.server.get_clients().values()]
        for camera in (self.server.initial_camera, *cameras):
            camera.position = foot - 17 * ahead + np.array([0, 0, 28])
            camera.look_at = foot + 17 * ahead - np.array([0, 0, 5])

    def show_site(self, site: Site, plan: SitePlan) -> None:
        self.clear("/site")
        mesh = site.radio
        for number, name in enumerate(mesh.material_names):
            corners_m = mesh.vertices[mesh.faces[mesh.material == number]]
            is_level = np.ptp(corners_m[..., 2]) == 0 if len(corners_m) else False
            self._add_solid(f"/site/{number}", corners_m, GROUND if is_level else MATERIALS.get(name, OTHER_MATERIAL))
        if not plan.carriageway.is_empty:
            self._add_solid("/site/road", triangulate(plan.carriageway, LIFT_M) + plan.origin, ROAD)
        for number, (*centre_m, east_m, north_m, up_m) in enumerate(site.foliage.tolist()):
            place = {"position": centre_m - self.origin_m, "scale": (east_m, north_m, up_m)}
            self.scene.add_icosphere(f"/site/tree{number}", color=LEAVES, subdivisions=1, opacity=0.8, **place)
        for number, route in enumerate(plan.routes):
            self.show_line(f"/site/lane{number}", route.points + plan.origin, LANE)

    def show_line(self, name: str, points_m: np.ndarray, colour: tuple[int, int, int]) -> None:
        points = points_m - self.origin_m + np.array([0, 0, 2 * LIFT_M])
        segments = np.stack([points[:-1], points[1:]], axis=1)
        self.scene.add_line_segments(name, segments, colour, thickness=2.0, thickness_units="screen")

    def show_dots(self, name: str, points_m: np.ndarray, colour: tuple[int, int, int], size_m: float) -> None:
        points = (points_m - self.origin_m).astype(np.float32)
        self.scene.add_point_cloud(name, points, colour, point_size=size_m, point_shape="circle", precision="float32")

    def show_station(self, station: Station, parent: str | None = None) -> None:
        """Its camera's view. parent: a node that holds its place and heading, if it can be dragged."""
        camera, name = station.camera, parent or f"/station{station.number}"
        if parent is None:
            place = np.subtract(station.position_m, self.origin_m)
            self.scene.add_frame(name, show_axes=False, position=place, wxyz=turned(station.yaw_deg))
        axes = Rotation.from_matrix(mount_axes(camera.yaw_deg, camera.tilt_deg, camera.roll_deg).T)
        aspect = camera.width_px / camera.height_px
        upright_rad = 2 * np.arctan(np.tan(np.radians(camera.fov_deg) / 2) / aspect)
        look = {"color": STATION, "thickness": 0.08, "wxyz": axes.as_quat(scalar_first=True)}
        self.scene.add_camera_frustum(f"{name}/view", upright_rad, aspect, scale=1.6, **look)
        self.scene.add_line_segments(
            f"{name}/mast", np.array([[[0, 0, 0], [0, 0, -MAST_DEPTH_M]]]), STATION, thickness=0.2
        )
        self.scene.add_label(f"{name}/name", f"BS {station.number}", position=(0, 0, 2.5))

    def show_frame(self, data: Dataset, frame: int, site: Site) -> None:
        """The bodies, paths and LiDAR points of a simulated frame."""
        assert data.scenario is not None
        drive, step = data.drive(frame)
        corners: dict[bool, list[np.ndarray]] = {False: [], True: []}
        for number in np.flatnonzero(drive.present[step]).tolist():
            hull = drive.bodies[number].hull
            placed_m = to_world(hull.vertices, drive.position_m[step, number], drive.yaw_rad[step, number])
            corners[number == drive.transmitter].append(placed_m[hull.faces])
        with self.server.atomic():
            for is_user, parts in corners.items():
                corners_m = np.concatenate([np.empty((0, 3, 3)), *parts])
                self._add_solid("/frame/user" if is_user else "/frame/bodies", corners_m, USER if is_user else BODY)
            self._show_paths(data, frame)
            station = data.scenario.station(int(data.station_id[frame]))
            points = data.lidar(frame)[:, :3] if station.lidar.enabled else np.empty((0, 3))
            if len(points):
                points = points[:: -(-len(points) // MOST_POINTS)] @ lidar_axes(station) + lidar_position_m(
                    station, site
                )
            self.show_dots("/frame/lidar", points, POINTS, 0.12)

    def clear(self, name: str) -> None:
        """Empty a group of things."""
        self.scene.add_frame(name, show_axes=False).remove()
        self.scene.add_frame(name, show_axes=False)

    def _show_paths(self, data: Dataset, frame: int) -> None:
        routes_m, gain_db = strong_paths(data, frame)
        segments = [np.stack([route[:-1], route[1:]], axis=1) - self.origin_m for route in routes_m]
        shades = colormaps["YlOrRd"](1 + 0.75 * gain_db / RANGE_DB, bytes=True)[:, :3]
        colours = np.repeat(shades, [len(part) for part in segments], axis=0)[:, None].repeat(2, axis=1)
        self.scene.add_line_segments(
            "/frame/paths", np.concatenate([np.empty((0, 2, 3)), *segments]), colours, thickness=0.1
        )

    def _add_solid(self, name: str, corners_m: np.ndarray, colour: tuple[int, int, int]) -> None:
        """corners_m: (triangle, 3, 3)."""
        vertices = (corners_m - self.origin_m).reshape(-1, 3).astype(np.float32)
        faces = np.arange(len(vertices), dtype=np.uint32).reshape(-1, 3)
        self.scene.add_mesh_simple(
            name, vertices, faces, color=colour, flat_shading=True, side="double", cast_shadow=False
        )


def turned(yaw_deg: float) -> np.ndarray:
    """A turn about the vertical, as viser's quaternion."""
    return Rotation.from_euler("z", yaw_deg, degrees=True).as_quat(scalar_first=True)


def yaw_of(wxyz: np.ndarray) -> float:
    east, north, _ = Rotation.from_quat(wxyz, scalar_first=True).apply([1, 0, 0])
    return float(np.degrees(np.arctan2(north, east)))
