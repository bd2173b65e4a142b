"""A Sionna scene that follows our world: the site is loaded once, and each frame only moves vertices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from beamtwin.scenes.materials import resolve
from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.world import Pass, RadioMesh
from beamtwin.sim.sionna.meshes import MaterialMesh, material_properties, posed_hulls, scene_origin, split_by_material
from beamtwin.sim.sionna.runtime import load_sionna

_NOTHING = MaterialMesh(np.zeros((3, 3)), np.array([[0, 1, 2]]))
"""A triangle with no area, which no ray hits: Mitsuba allows no empty mesh."""


@dataclass
class ScenePart:
    """One Sionna object: the site's triangles of one material, or those of all bodies."""

    scene_object: Any
    surface: MaterialMesh
    """In world axes."""
    body: np.ndarray
    """(face,): the body that owns each triangle, or -1."""


class SionnaScene:
    """The BS is Sionna's transmitter, and UEs are its receivers. Antennas are isotropic.

    polarization: "V" or "VH". `rt` is the module `sionna.rt`, and `rt_scene` its scene.
    """

    def __init__(
        self,
        mesh: RadioMesh,
        station_m: np.ndarray,
        radio: RadioSettings,
        materials: Sequence[MaterialSettings] = (),
        polarization: str = "VH",
    ) -> None:
        self.rt = rt = load_sionna()
        self.radio, self.materials = radio, materials
        self.origin = scene_origin(station_m)
        self.rt_scene = rt.Scene()
        self.rt_scene.frequency = radio.carrier_hz
        self.rt_scene.tx_array = self.rt_scene.rx_array = rt.PlanarArray(
            num_rows=1, num_cols=1, pattern="iso", polarization=polarization
        )
        self.rt_scene.add(rt.Transmitter("station", (station_m - self.origin).tolist()))
        self.parts: list[ScenePart] = []
        self._moving: dict[str, ScenePart] = {}
        self._add(split_by_material(mesh))

    def place_bodies(self, a_pass: Pass | None, frame: int = 0) -> None:
        """Show the bodies of one frame, or none."""
        posed: dict[str, list[tuple[int, MaterialMesh]]] = {name: [] for name in self._moving}
        if a_pass is not None:
            for body, name, surface in posed_hulls(a_pass, frame):
                posed.setdefault(name, []).append((body, surface))
        new = {name: _NOTHING for name in posed if name not in self._moving}
        self._moving |= zip(new, self._add(new), strict=True)

        parameters, rewired = self.rt_scene.mi_scene_params, []
        for name, part in self._moving.items():
            owners, surfaces = zip(*posed[name] or [(-1, _NOTHING)], strict=True)
            starts = np.cumsum([0] + [len(surface.vertices) for surface in surfaces])
            vertices = np.concatenate([surface.vertices for surface in surfaces])
            faces = np.concatenate([surface.faces + start for surface, start in zip(surfaces, starts, strict=False)])
            key = part.scene_object.mi_mesh.id()
            if not np.array_equal(faces, part.surface.faces):
                parameters[f"{key}.faces"] = faces.astype(np.uint32).ravel()
                rewired.append(part.scene_object.mi_mesh)
            if not np.array_equal(vertices, part.surface.vertices):
                parameters[f"{key}.vertex_positions"] = (vertices - self.origin).astype(np.float32).ravel()
            part.surface, part.body = (
                MaterialMesh(vertices, faces),
                np.repeat(owners, [len(surface.faces) for surface in surfaces]),
            )
        parameters.update()
        for mesh in rewired:
            self.rt.utils.meshes.build_mesh_directed_edges(mesh)

    def place_users(self, points_m: np.ndarray) -> None:
        """Make these (point, 3) Sionna's receivers."""
        receivers = list(self.rt_scene.receivers.values())
        for receiver in receivers[len(points_m) :]:
            self.rt_scene.remove(receiver.name)
        for number, point in enumerate((points_m - self.origin).tolist()):
            if number < len(receivers):
                receivers[number].position = point
            else:
                self.rt_scene.add(self.rt.Receiver(f"user-{number}", point))

    def blocks_all(self, origin_m: np.ndarray, directions: np.ndarray) -> bool:
        """Whether every ray from a point along these directions (ray, 3) meets something."""
        import mitsuba as mi

        rays = mi.Ray3f(mi.Point3f((origin_m - self.origin).tolist()), mi.Vector3f(directions.T))
        return bool(self.rt_scene.mi_scene.ray_test(rays).numpy().all())

    def physics(self) -> dict[str, Any]:
        """The arguments of Sionna's solver for our settings, but for diffuse scattering."""
        radio = self.radio
        return {
            "max_depth": radio.max_depth,
            "refraction": radio.transmission,
            "diffraction": radio.diffraction,
            "edge_diffraction": radio.diffraction,
        }

    def _add(self, surfaces: dict[str, MaterialMesh]) -> list[ScenePart]:
        import mitsuba as mi

        added: list[ScenePart] = []
        for name, surface in surfaces.items():
            label = f"part-{len(self.parts) + len(added)}"
            mesh = mi.Mesh(label, len(surface.vertices), len(surface.faces), has_vertex_normals=False)
            parameters = mi.traverse(mesh)
            parameters["vertex_positions"] = (surface.vertices - self.origin).astype(np.float32).ravel()
            parameters["faces"] = surface.faces.astype(np.uint32).ravel()
            parameters.update()
            values = material_properties(resolve(name, self.radio.carrier_hz, self.materials), self.radio.scattering)
            material = self.rt.RadioMaterial(f"{label}-material", color=(0.5, 0.5, 0.5), **values)
            scene_object = self.rt.SceneObject(mesh, label, radio_material=material)
            added.append(ScenePart(scene_object, surface, np.full(len(surface.faces), -1)))
        if added:
            self.rt_scene.edit(add=[part.scene_object for part in added])
        self.parts += added
        return added
