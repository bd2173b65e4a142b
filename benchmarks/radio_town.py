"""A town on rolling terrain, with traffic on a road through it."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh
from radio_work import ROADS, Work

from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.world import Pass, RadioMesh, to_world

WAVELENGTHS_M = np.geomspace(80, 600, 12)
PLOT_M = (30, 44)
"""The houses stand on some of 20 by 20 such plots. The road runs between two rows."""


@dataclass(frozen=True)
class Town(Work):
    """relief_m: the hills' root-mean-square height. roughness_m: that of a random step at each vertex."""

    scene: str = "town"
    diffraction: bool = True
    triangles: int = 100_000
    side_m: float = 1000.0
    relief_m: float = 6.0
    roughness_m: float = 0.0
    houses: int = 300
    mast_m: float = 10.0
    seed: int = 1

    def height_m(self, places_m: np.ndarray) -> np.ndarray:
        """Of the hills at places (..., 2): a sum of plane waves, each as steep as the others."""
        azimuth, phase = np.random.default_rng(self.seed).uniform(0, 2 * np.pi, (2, len(WAVELENGTHS_M)))
        wave_vectors = 2 * np.pi / WAVELENGTHS_M * np.array([np.cos(azimuth), np.sin(azimuth)])
        amplitudes_m = self.relief_m * np.sqrt(2) * WAVELENGTHS_M / np.linalg.norm(WAVELENGTHS_M)
        return np.sin(places_m @ wave_vectors + phase) @ amplitudes_m

    @property
    def scenario(self) -> Scenario:
        foot_m = np.array(ROADS["town"][0][:2])
        return super().scenario.override({"base_station.position_m": (*foot_m, self.height_m(foot_m) + self.mast_m)})

    def mesh(self) -> RadioMesh:
        rng = np.random.default_rng([self.seed, 1])
        side = round(np.sqrt(self.triangles / 2)) + 1
        places_m = (np.indices((side, side)).reshape(2, -1).T / (side - 1) - 0.5) * self.side_m
        heights_m = self.height_m(places_m) + rng.normal(0, self.roughness_m, len(places_m))
        corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
        faces = (corner + np.array([[0, side, side + 1], [0, side + 1, 1]])).reshape(-1, 3)
        parts = [trimesh.Trimesh(np.column_stack([places_m, heights_m]), faces, process=False)]

        plots_m = (np.indices((20, 20)).reshape(2, -1).T - 9.5) * PLOT_M
        for place_m in rng.permutation(plots_m)[: self.houses]:
            east, north, up = rng.uniform([5, 5, 6], [10, 10, 18])
            house = trimesh.creation.box(bounds=[(-east, -north, -6), (east, north, up)])
            house.vertices = to_world(house.vertices, np.append(place_m, self.height_m(place_m)), rng.normal(0, 0.15))
            parts.append(house)
        whole = trimesh.util.concatenate(parts)
        is_house = np.arange(len(whole.faces)) >= len(faces)
        return RadioMesh(np.array(whole.vertices), np.array(whole.faces), is_house.astype(int), ("concrete", "brick"))

    def _drive(self, seed: int, index: int) -> Pass:
        level = super()._drive(seed, index)
        lift_m = self.height_m(level.position_m[..., :2])[..., None] * [0, 0, 1]
        return replace(
            level, position_m=level.position_m + lift_m, antenna_m=level.antenna_m + lift_m[:, level.transmitter]
        )
