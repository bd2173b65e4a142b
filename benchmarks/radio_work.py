"""The scenes and the traffic that the radio benchmarks trace."""

import itertools
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from beamtwin.scenes.bodies import make_body
from beamtwin.scenes.importers.scene import load_scene
from beamtwin.scenes.scenario import Scenario, load, presets
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.scenes.world import Pass, RadioMesh

PASS_FRAMES = 100
CARS = ("saloon", "suv", "saloon", "van")
MIXED = ("saloon", "suv", "van", "saloon", "pickup", "bus", "saloon", "suv", "lorry", "saloon")
ROOFTOP_M = (8.5, 21.0, 27.0)
"""Where Sionna's own examples put a transmitter in Munich."""

# Of Sionna's scenes and the town: the mast, where it faces, and the ends of a road's centre line.
ROADS = {
    "simple_street_canyon": ((-3.0, -8.0, 5.0), 90, (-90, 0.5, -0.03), (90, 0.5, -0.03)),
    "munich": ((30.0, 45.0, 6.0), 80, (-15, 95, 0), (100, 65, 0)),
    "etoile": ((30.0, 10.0, 6.0), 180, (5, -50, 0), (-20, 60, 0)),
    "town": ((5.0, -8.0, 10.0), 90, (-200, 0, 0), (200, 0, 0)),  # of `radio_town`, with heights over its ground
}


@dataclass(frozen=True)
class Work:
    """A scene of Sionna's with `vehicles` driving through it, or a scenario with its own traffic.

    With no vehicles, the station is on a roof and the users stand still.
    """

    scene: str | Scenario
    vehicles: int = 8
    diffraction: bool = False

    @property
    def scenario(self) -> Scenario:
        if isinstance(self.scene, Scenario) or self.scene in presets():
            return load(self.scene, {"radio.diffraction": self.diffraction})
        station_m, yaw_deg, *_ = ROADS[self.scene]
        changes = {
            "base_station.position_m": station_m if self.vehicles else ROOFTOP_M,
            "base_station.yaw_deg": yaw_deg,
        }
        return Scenario().override(changes | {"radio.diffraction": self.diffraction})

    def mesh(self) -> RadioMesh:
        if self.scene in ROADS:
            return load_scene(sionna_file(f"{self.scene}/{self.scene}.xml"))
        return build_site(self.scenario).radio

    def passes(self, frames: int, every: int = 1, seed: int = 0) -> list[Pass]:
        """That many frames in all. With `every`, they are spread thinly over more passes."""
        if not self.vehicles:
            nobody, users_m = np.zeros((frames, 0, 3)), outdoor_points(self.mesh(), frames, seed)
            return [Pass((), np.zeros(frames), nobody, nobody[..., 0], nobody, nobody[..., 0] > 0, -1, users_m)]
        passes, scenario = [], self.scenario
        for index in itertools.count():
            whole = self._drive(seed, index) if self.scene in ROADS else make_pass(scenario, seed, index)
            passes.append(whole.select(np.arange(index % min(every, len(whole)), len(whole), every)[:frames]))
            frames -= len(passes[-1])
            if not frames:
                break
        return passes

    def frames(self, count: int, every: int) -> list[Pass]:
        """Those of `passes`, each as a pass of one frame."""
        return [a_pass.select([frame]) for a_pass in self.passes(count, every) for frame in range(len(a_pass))]

    def _drive(self, seed: int, index: int) -> Pass:
        """Four lanes, each at one speed; a vehicle that leaves the road comes back in at its start."""
        rng = np.random.default_rng([seed, index])
        start, end = np.array(ROADS[str(self.scene)][2:], float)
        length = np.linalg.norm(end - start)
        along = (end - start) / length
        kinds = itertools.cycle(CARS if self.vehicles <= 8 else MIXED)
        bodies = tuple(make_body(next(kinds), rng) for _ in range(self.vehicles))
        if self.scene == "simple_street_canyon" and self.vehicles <= 8:
            hull = load_scene(sionna_file("low_poly_car.ply"), {"*": "itu_metal"})
            bodies = (replace(bodies[0], hull=hull, size_m=(4.4, 1.8, 1.525)),) * self.vehicles

        place, lane = np.divmod(np.arange(self.vehicles), 4)
        spacing = length / (place.max() + 1)
        speed = (rng.uniform(6, 14, 4) * [1, 1, -1, -1])[lane]
        time_s = np.arange(PASS_FRAMES) / 10
        first = rng.uniform(0, length, 4)[lane] + spacing * (place + rng.uniform(0, 0.25, self.vehicles))
        aside = (lane - 1.5)[:, None] * 3.4 * np.array([-along[1], along[0], 0])
        position = start + ((first + speed * time_s[:, None]) % length)[..., None] * along + aside
        yaw = np.tile(np.arctan2(along[1] * speed, along[0] * speed), (PASS_FRAMES, 1))
        velocity = np.tile(speed[:, None] * along, (PASS_FRAMES, 1, 1))
        user = index % 4
        antenna = position[:, user] + [0, 0, bodies[user].size_m[2] + 0.1]
        return Pass(bodies, time_s, position, yaw, velocity, np.ones(yaw.shape, bool), user, antenna)


def sionna_file(name: str) -> Path:
    """A file of the scenes that come with Sionna RT, found without importing it."""
    spec = find_spec("sionna")
    if spec is None or not spec.submodule_search_locations:
        raise SystemExit("This benchmark needs Sionna RT. In beamtwin's folder, run: pip install '.[sionna]'")
    return Path(next(iter(spec.submodule_search_locations)), "rt", "scenes", name)


def outdoor_points(mesh: RadioMesh, count: int, seed: int = 0) -> np.ndarray:
    """(count, 3): at head height under open sky, within 250 m east or north of `ROOFTOP_M`."""
    import shapely

    corners = mesh.vertices[mesh.faces]
    roofs = shapely.STRtree(shapely.polygons(corners[corners[..., 2].min(axis=1) > 1][..., :2]))
    places = ROOFTOP_M[:2] + np.random.default_rng(seed).uniform(-250, 250, (5 * count + 100, 2))
    places = np.delete(places, roofs.query(shapely.points(places), "intersects")[0], axis=0)[:count]
    return np.column_stack([places, np.full(count, 1.5)])
